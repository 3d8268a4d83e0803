"""outlade demo"""

from itertools import count
from pathlib import Path

import click

from outlade.cli.options import PATH

_FOLDER = "outlade-demo"


@click.command("demo")
@click.option("--out", metavar="DIR", type=PATH, help=f"A new folder.  [default: {_FOLDER}]")
def command(out: Path | None) -> None:
    """Run the service on sample data. It exports, bundles, splits and verifies."""
    from outlade.cli.tour import take_tour
    from outlade.pipeline.publish import refuse_occupied

    folders = (Path(f"{_FOLDER}-{number}" if number > 1 else _FOLDER) for number in count(1))
    out = out or next(folder for folder in folders if not folder.exists())
    refuse_occupied(out)
    take_tour(out)
