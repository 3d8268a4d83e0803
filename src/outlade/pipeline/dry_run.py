"""What a merge would meet in its inputs, without writing anything."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from outlade.casefile.inspection import Inspection, inspect_pdf
from outlade.casefile.profiles import Profile
from outlade.casefile.request import Document
from outlade.errors import InputError, file_errors
from outlade.pipeline.case_options import asked_trust, listed
from outlade.pipeline.merge import MergeWork, requested_documents, requested_profile
from outlade.pipeline.verify import KeySource
from outlade.progress import Progress, no_progress


def dry_run(
    documents: Iterable[str | Path | Document] = (),
    *,
    list_file: str | Path | None = None,
    profile: str | Path | Profile | None = None,
    passwords: str | Iterable[str] = (),
    amend: str | Path | None = None,
    after: str | None = None,
    keys: KeySource | Iterable[KeySource] = (),
    fingerprint: str | Iterable[str] | None = None,
    progress: Progress = no_progress,
) -> list[Inspection]:
    """One inspection for each input. A file that would fail does not hide the others."""
    work = MergeWork(
        requested_documents(documents, list_file),
        profile=requested_profile(profile),
        amend=None if amend is None else Path(amend),
        after=after,
        passwords=listed(passwords),
        trust=asked_trust(keys, fingerprint),
    )
    with file_errors(), TemporaryDirectory() as scratch:
        settings, _ = work.settle(Path(scratch), progress)
    remove = settings.profile.remove if settings.profile else ()
    found = []
    for done, document in enumerate(work.documents):
        progress("inspect", done, len(work.documents))
        name = document.shown_name
        try:
            with file_errors():
                path = document.unlocked or document.path
                found.append(inspect_pdf(path, name=name, passwords=work.passwords, remove=remove))
        except InputError as error:
            found.append(Inspection(name, refusal=error))
    return found
