"""Searching the folders of a service that is running."""

from contextlib import suppress


def files_holding(folder, text):
    """A worker removes its scratch files after its job shows as finished, so any may vanish."""
    holds = {}
    for path in (path for path in folder.rglob("*") if path.is_file()):
        with suppress(FileNotFoundError):
            holds[path] = text.encode() in path.read_bytes()
    assert holds, f"{folder} has no files"
    return [path for path in holds if holds[path]]
