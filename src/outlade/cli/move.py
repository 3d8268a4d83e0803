"""outlade move"""

from dataclasses import asdict
from pathlib import Path

import click

from outlade.cli.display import print_json, showing_progress
from outlade.cli.options import PATH, config_option, json_option
from outlade.progress import counted


@click.command("move")
@config_option
@click.option(
    "--to",
    metavar="FILE",
    type=PATH,
    required=True,
    help="The new settings, with their database and store.",
)
@click.option("--keep", is_flag=True, help="Leave the old copy, which no erasure will reach.")
@json_option
def command(config: Path | None, to: Path, keep: bool, as_json: bool) -> None:
    """Move an embedded installation to PostgreSQL and S3. Stop it first."""
    from outlade.config.file import load_config
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.moving import move

    earlier, later = load_config(config), load_config(to)
    with showing_progress() as progress:
        moved = move(earlier, later, COMMAND_LINE.key_id, progress, keep=keep)
    if as_json:
        print_json(asdict(moved))
        return
    files = f"{counted(moved.files, 'file')} ({counted(moved.bytes, 'byte')})"
    print(f"Moved {counted(moved.rows, 'row')}, {files} and {counted(moved.tasks, 'queued task')}.")
    print(f"Start the servers and workers with --config {to}, all with the same signing key.")
