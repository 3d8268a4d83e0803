"""python -m bench [SUITE...]: each module in bench/suites yields figures from `run(folder)`."""

import compileall
import os
import pkgutil
import sys
import tempfile
from dataclasses import astuple
from importlib import import_module
from pathlib import Path

import outlade
from bench import suites
from bench.harness import busy_cores


def main() -> None:
    names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if (busy := busy_cores()) > 0.3:
        print(f"{busy:.1f} cores are busy with other work: expect noise.", file=sys.stderr)
    # An installed wheel is compiled, as the peers are; an editable install may not be.
    compileall.compile_dir(Path(outlade.__file__).parent, quiet=1)
    print("| Work | Outlade | Peer | Measured | Target | Met |\n" + "| --- " * 6 + "|")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="outlade-bench-") as folder:
            os.environ["OUTLADE_HOME"] = str(Path(folder) / "home")
            for figure in import_module(f"bench.suites.{name}").run(Path(folder)):
                cells = [*astuple(figure)[:-1], "yes" if figure.met else "**no**"]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
