"""The example application, started by the manual's own commands and used in a browser."""

import os
import re
import signal
import subprocess
import zipfile
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

import outlade
from outlade.pipeline.sample import SAMPLE_ROWS, contracts
from tests.support.browser import running_chromium
from tests.support.service import csv_rows
from tests.support.tools import OUTLADE, ROOT, free_port
from tests.support.waiting import wait_for

(COMMANDS,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "client.md").read_text(), re.S)


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url).is_success


@pytest.fixture
def application(tmp_path):
    service_port, port = free_port(), free_port()
    script = COMMANDS.replace(":8642", f":{service_port}").replace(":8000", f":{port}")
    script = script.replace("outlade serve", f"outlade serve --port {service_port}")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(OUTLADE).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "UVICORN_PORT": str(port)}
    command = ["bash", "-ec", f"trap wait EXIT; trap : TERM\n{script}"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True) as shell:
        try:
            wait_for(lambda: answers(f"http://127.0.0.1:{port}") or shell.poll() is not None)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(shell.pid, signal.SIGTERM)


def test_the_export_button(application, tmp_path):
    def export(state, formats):
        page.get_by_label("Status").select_option(state)
        page.get_by_label("Format").select_option(formats)
        with page.expect_download(timeout=120_000) as download:
            page.get_by_role("button", name="Export").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
        return tmp_path / download.value.suggested_filename

    with running_chromium() as browser:
        page = browser.new_page()
        page.goto(application)
        small = export("Voided", "CSV")
        package = export("All", "CSV and PDF")
        expect(page.get_by_role("listitem").last).to_have_text(
            "Your export succeeded.", timeout=60_000
        )

    voided = [str(row[0]) for row in contracts() if row[4] == "voided"]
    assert [row[0] for row in csv_rows(small.read_bytes())[1:]] == voided
    assert outlade.verify(package).ok
    assert len(csv_rows(zipfile.Path(package, "contracts.csv").read_bytes())) == SAMPLE_ROWS + 1
