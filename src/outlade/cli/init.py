"""outlade init"""

from pathlib import Path

import click

from outlade.cli.display import print_json
from outlade.cli.options import config_option, json_option
from outlade.errors import InputError


@click.command("init")
@config_option
@json_option
def command(config: Path | None, as_json: bool) -> None:
    """Write a first outlade.toml over sample data. Also set up the key and the database."""
    from outlade.config.file import DEFAULT_PATH
    from outlade.pipeline.sample import SAMPLE_DATABASE, write_sample_project
    from outlade.service.startup import open_service

    path = config or DEFAULT_PATH
    if path.exists():
        raise InputError(
            "config_exists", f"{path} already exists.", "Edit it, or name another with --config."
        )
    write_sample_project(path)
    with open_service(path) as service:
        home, fingerprint = service.folder.parent, service.signing.key.public.fingerprint
    if as_json:
        print_json({"config": str(path), "home": str(home), "fingerprint": fingerprint})
        return
    option = f" --config {path}" if config else ""
    print(f"Wrote {path}, with one dataset over the sample data in {SAMPLE_DATABASE}.")
    print(f"The signing key, jobs and files are kept in {home}.")
    print(f"Next: outlade api-keys create{option}, then outlade serve{option}.")
