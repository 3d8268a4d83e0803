"""Outside programs that read what we write."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
OUTLADE = str(Path(sys.executable).with_name("outlade"))

_SEARCH_PATH = os.pathsep.join(
    [
        *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)),
        *os.get_exec_path(),
        "/usr/sbin",
        str(ROOT / ".tools" / "bin"),
    ]
)


def unavailable(what):
    """Skip on a contributor's machine. CI skips nothing."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and CI may skip no test")
    pytest.skip(f"{what} is missing")


def tool(name):
    """The path of an outside program."""
    return shutil.which(name, path=_SEARCH_PATH) or unavailable(name)


def run_tool(name, *arguments, **options):
    """Run an outside program that must succeed, and return what it printed."""
    options = {"capture_output": True, "text": True, "timeout": 240, **options}
    done = subprocess.run([tool(name), *map(str, arguments)], **options)
    assert done.returncode == 0, f"{name} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def run_outlade(*arguments, expect=0, **options):
    """Run the real command in its own process."""
    options = {"capture_output": True, "text": True, "timeout": 240, **options}
    done = subprocess.run([OUTLADE, *map(str, arguments)], **options)
    assert done.returncode == expect, f"exit {done.returncode}:\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in str(done.stderr)
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
