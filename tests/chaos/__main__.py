"""python -m tests.chaos [--jobs N] [--seed S] [--embedded] [--soak]"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from tests.chaos.run import run_chaos
from tests.chaos.soak import run_soak
from tests.support.postgres import running_postgres
from tests.support.s3 import running_s3
from tests.support.service import Source


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos")
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--embedded", action="store_true", help="on SQLite and a folder")
    parser.add_argument("--soak", action="store_true", help="no faults: watch for growth instead")
    asked = parser.parse_args()
    # Unwind, so that no process or mounted disk is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="outlade-chaos-"))
    os.environ["OUTLADE_HOME"] = str(folder / "home")
    say = partial(print, flush=True)
    say(f"Seed {asked.seed}. The logs are in {folder}, and stay there if anything is wrong.")
    with running_postgres() as postgres, nullcontext() if asked.embedded else running_s3() as s3:
        arguments = (folder, Source(postgres.create_database()), s3, asked.jobs, asked.seed, say)
        problems = run_soak(*arguments) if asked.soak else _show(run_chaos(*arguments))
    for problem in problems:
        say(f"PROBLEM: {problem}")
    if problems:
        sys.exit(1)
    shutil.rmtree(folder)
    say("Every check holds.")


def _show(report):
    tallies = {"Jobs": report.jobs, "Faults": report.faults, "Attempts ended by": report.attempts}
    for title, tally in tallies.items():
        print(f"{title}: {', '.join(f'{name} {count:,}' for name, count in sorted(tally.items()))}")
    print(f"Tenants erased meanwhile: {report.erased_tenants}")
    return report.problems


if __name__ == "__main__":
    main()
