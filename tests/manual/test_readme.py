import json
import os
import re
import subprocess
from pathlib import Path

from outlade.pipeline.sample import contracts
from tests.support.tools import OUTLADE, ROOT


def test_the_first_commands_work_as_written(tmp_path):
    _, commands = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    environment = {**os.environ, "PATH": f"{Path(OUTLADE).parent}{os.pathsep}{os.environ['PATH']}"}
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
    done = subprocess.run(["sh", "-ec", commands], **options)
    assert done.returncode == 0, done.stderr
    assert "report: verified" in done.stdout
    assert "is page 9 of contracts.pdf" in done.stdout
    rows = map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines())
    assert [row["amount"] for row in rows] == [row[5] for row in contracts()]
