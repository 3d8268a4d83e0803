"""The manual's checks without Outlade, run as they are written."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from outlade.evidence.keys import Keyring, SigningKey
from tests.support.packages import package_of
from tests.support.tools import ROOT, tool

MANUAL = (ROOT / "docs" / "verification.md").read_text()
OPENSSL, COSIGN = re.findall(r"```sh\n(.*?)```", MANUAL, re.S)
FILES = {"contracts.csv": b"id\r\n1\r\n", "Склад _B_ 📦.pdf": b"pages"}


def passes(recipe, package, programs):
    trusted = Keyring.default().signing_key().public
    (package.parent / "sender.pem").write_text(trusted.pem)
    path = os.pathsep.join([*os.get_exec_path(), *(str(Path(tool(p)).parent) for p in programs)])
    environment = {"PATH": path, "HOME": str(package.parent), "FINGERPRINT": trusted.fingerprint}
    done = subprocess.run(["sh", "-c", recipe], cwd=package, env=environment, timeout=60)
    return done.returncode == 0


def change_a_byte(out):
    (package_of(out, FILES) / "contracts.csv").write_bytes(b"id\r\n2\r\n")


def edit_the_manifest(out):
    manifest = package_of(out, FILES) / "manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'"export"', b'"merged"'))


def sign_with_another_key(out):
    package_of(out, FILES, key=SigningKey.generate())


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda out: package_of(out, FILES), True),
        (change_a_byte, False),
        (edit_the_manifest, False),
        (sign_with_another_key, False),
        (lambda out: (package_of(out, FILES) / "contracts.csv").unlink(), False),
        (lambda out: package_of(out, FILES, complete=False), False),
    ],
)
def test_openssl_jq_and_sha256sum(tmp_path, make, expected):
    make(tmp_path / "package")
    assert passes(OPENSSL, tmp_path / "package", ["openssl", "jq", "sha256sum"]) is expected


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda out: package_of(out, FILES), True),
        (change_a_byte, False),
        (sign_with_another_key, False),
    ],
)
def test_cosign(tmp_path, make, expected):
    make(tmp_path / "package")
    assert passes(COSIGN, tmp_path / "package", ["cosign"]) is expected


def test_the_package_carries_the_manuals_recipe(tmp_path):
    instructions = (package_of(tmp_path / "package") / "VERIFY.txt").read_text()
    assert textwrap.indent(OPENSSL, "    ") in instructions
