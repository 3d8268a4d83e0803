"""The `outlade` command: finds the subcommand, runs it, and turns errors into exit statuses."""

import json
import os
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import Annotated, NoReturn

import typer

from outlade import __version__
from outlade.errors import OutladeError, file_errors

# Each module has an `app`, and imports what is slow to load only inside its commands.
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
    "api-keys": "api_keys",
    "tenants": "tenants",
    "jobs": "jobs",
    "audit": "audit",
    "sweep": "sweep",
    "status": "status",
    "doctor": "doctor",
    "alerts": "alerts",
}


def build_app(wanted: str | None = None) -> typer.Typer:
    """The command tree, or just one branch of it, which starts sooner."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_root)
    for module in [COMMANDS[wanted]] if wanted in COMMANDS else COMMANDS.values():
        app.add_typer(import_module(f"outlade.cli.{module}").app)
    return app


def main() -> None:
    arguments = sys.argv[1:]
    # numpy's linear algebra is never used, and its threads spin while we start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    received = _interrupt_on_signals()
    try:
        with file_errors():
            build_app(arguments[0] if arguments else None)(prog_name="outlade")
    except OutladeError as error:
        _fail(error, as_json="--json" in arguments)
    except (KeyboardInterrupt, SystemExit):
        if not received:
            raise
        print("Stopped. Nothing partial was kept; run it again to start over.", file=sys.stderr)
        sys.exit(128 + received[0])


def _interrupt_on_signals() -> list[int]:
    """Have SIGTERM unwind as Ctrl-C does, so that queries are cancelled and drafts removed."""
    received: list[int] = []

    def interrupt(signal_number: int, frame: FrameType | None) -> NoReturn:
        received.append(signal_number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    return received


def _fail(error: OutladeError, *, as_json: bool) -> NoReturn:
    if as_json:
        fields = {"code": error.code, "message": error.message, "remedy": error.remedy}
        print(json.dumps({"error": fields}))
    print(f"Error ({error.code}): {error.message}\n{error.remedy}", file=sys.stderr)
    sys.exit(error.exit_status)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"outlade {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print it."),
    ] = False,
) -> None:
    """Exports, PDF case files and imports, each result with a signed manifest."""
