"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="A new folder for the package.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Settings. [default: ./outlade.toml]"),
]
TrustedKeys = Annotated[
    list[Path] | None,
    typer.Option("--key", metavar="PUBLIC.pem", help="A key to trust. [default: our own]"),
]
Fingerprints = Annotated[
    list[str] | None,
    typer.Option("--fingerprint", metavar="HEX", help="Trust the enclosed key if it has this one."),
]
