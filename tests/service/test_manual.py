"""The Export button page, and the operator's commands."""

import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

from tests.support.service import Desk, csv_rows
from tests.support.tools import OUTLADE, ROOT, free_port, run_outlade, tool


def test_the_export_button_page_works_as_written(tmp_path):
    page = (ROOT / "docs" / "export-button.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.S)).replace("8642", str(free_port()))
    folders = [Path(program).parent for program in (OUTLADE, tool("curl"), tool("jq"))]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", f"trap 'kill $!; wait' EXIT\n{script}"],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert {row[3] for row in csv_rows((tmp_path / "voided.csv").read_bytes())[1:]} == {"voided"}
    with zipfile.ZipFile(tmp_path / "package.zip") as package:
        assert len(csv_rows(package.read("contracts.csv"))) == 18_241
        assert package.read("contracts.pdf").startswith(b"%PDF")
    assert "config_exists" in run_outlade("init", cwd=tmp_path, expect=2).stderr


def test_an_operator_can_do_it_all_with_no_server_running(embedded):
    def answer(*arguments):
        return json.loads(embedded.run(*arguments, "--json").stdout)

    desk = Desk(embedded)
    job_id = desk.submit()
    assert answer("jobs", "cancel", job_id)["state"] == "cancelled"
    assert answer("jobs", "retry", job_id)["state"] == "accepted"
    desk.attempt(job_id)
    assert "contracts.csv" in embedded.run("jobs", "hold", job_id, "--reason", "Matter 4").stdout
    assert [job["id"] for job in answer("jobs", "list", "--tenant", desk.tenant)] == [job_id]
    assert "Matter 4" in embedded.run("audit", "list", "--job", job_id).stdout
    assert "legal_hold" in embedded.run("tenants", "erase", desk.tenant, expect=2).stderr
    assert not answer("jobs", "hold", job_id, "--lift")["held"]

    key = embedded.run("api-keys", "create", "--tenant", desk.tenant).stdout.strip()
    revoked = answer("api-keys", "revoke", key)["id"]
    assert [each["id"] for each in answer("api-keys", "list") if each["revoked_at"]] == [revoked]
    (heads := embedded.folder / "heads").write_text(embedded.run("audit", "head").stdout)
    assert answer("tenants", "erase", desk.tenant)["signatures"]
    assert answer("audit", "verify", "--heads", heads)["ok"]
    assert (answer("tenants", "list"), embedded.stored()) == ([], [])
