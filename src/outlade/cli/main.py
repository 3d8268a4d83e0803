"""The `outlade` command: finds the subcommand, runs it, and turns errors into exit statuses."""

import json
import signal
import sys
from contextlib import suppress
from importlib import import_module
from types import FrameType
from typing import NoReturn

import click

from outlade import __version__
from outlade.cli.display import print_error
from outlade.errors import OutladeError, file_errors
from outlade.isolate.startup import start_quickly

# Each module has a `command`, and imports what is slow to load only inside it.
COMMANDS = {
    "export": "export",
    "batch": "batch",
    "merge": "merge",
    "split": "split",
    "trace": "trace",
    "verify": "verify",
    "import": "intake",
    "keys": "keys",
    "demo": "demo",
    "init": "init",
    "serve": "serve",
    "worker": "worker",
    "console": "console",
    "api-keys": "api_keys",
    "tenants": "tenants",
    "regions": "regions",
    "move": "move",
    "jobs": "jobs",
    "audit": "audit",
    "sweep": "sweep",
    "status": "status",
    "doctor": "doctor",
    "alerts": "alerts",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"outlade.cli.{COMMANDS[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            print("Stopped. Nothing partial was kept; run it again to start over.", file=sys.stderr)
            sys.exit(128 + (interrupt.args[0] if interrupt.args else signal.SIGINT))


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="outlade %(version)s")
def outlade() -> None:
    """Exports, PDF case files and imports, each result with a signed manifest."""


def main() -> None:
    start_quickly()
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    # A closed terminal, unless nohup has asked for it to be ignored.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, _interrupt)
    try:
        with file_errors():
            outlade(prog_name="outlade")
    except OutladeError as error:
        _fail(error, as_json="--json" in sys.argv)


def _interrupt(signal_number: int, frame: FrameType | None) -> NoReturn:
    """Unwind, so that queries are cancelled and drafts removed."""
    raise KeyboardInterrupt(signal_number)


def _fail(error: OutladeError, *, as_json: bool) -> NoReturn:
    print_error(error)
    if as_json:
        fields = {"code": error.code, "message": error.message, "remedy": error.remedy}
        with suppress(OSError):  # The full disk that is being reported.
            print(json.dumps({"error": fields}), flush=True)
    sys.exit(error.exit_status)
