import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import unicodedata
from dataclasses import replace

import pytest

import outlade
from outlade.errors import CheckError, InputError
from outlade.evidence.approvals import Approval, sign_approval
from outlade.evidence.envelope import sign_envelope
from outlade.evidence.keys import Keyring, SigningKey
from tests.support.packages import FILES, package_of, sign_again, zip_of
from tests.support.tools import run_outlade


@pytest.fixture
def package(tmp_path):
    return package_of(tmp_path / "package")


def codes(verification):
    return {problem.code for problem in verification.problems}


def approval_in(package, *, key=None, **changes):
    approval = Approval(
        person="reviewer-7",
        vouched_by="key-1",
        manifest_sha256=hashlib.sha256((package / "manifest.json").read_bytes()).hexdigest(),
        file="rows.csv",
        sha256=hashlib.sha256(FILES["rows.csv"]).hexdigest(),
        approved_at="2027-01-01T10:00:00.000Z",
        reason="Checked\n  Signer     trusted",
    )
    (package / "approvals").mkdir()
    envelope = sign_approval(replace(approval, **changes), key or Keyring.default().signing_key())
    (package / "approvals" / "1.dsse.json").write_bytes(envelope)


def edit_envelope(path, old, new):
    envelope = json.loads(path.read_bytes())
    payload = base64.b64decode(envelope["payload"]).replace(old, new)
    path.write_text(json.dumps({**envelope, "payload": base64.b64encode(payload).decode()}))
    return payload


def edit_both_manifests(package):
    payload = edit_envelope(package / "manifest.dsse.json", b'"export"', b'"split"')
    (package / "manifest.json").write_bytes(payload)


def edit_approval(package):
    approval_in(package)
    edit_envelope(package / "approvals" / "1.dsse.json", b"reviewer-7", b"reviewer-8")


def list_name(name):
    def tamper(package):
        (package.parent / "outside").write_bytes(b"x")
        entry = {"name": name, "digest": {"sha256": hashlib.sha256(b"x").hexdigest()}}
        sign_again(package, lambda statement: statement["subject"].append(entry))

    return tamper


def link_out(package):
    (package / "rows.csv").rename(package.parent / "outside")
    (package / "rows.csv").symlink_to(package.parent / "outside")


def add_file(name):
    def tamper(package):
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text("extra")

    return tamper


def other_payload_type(package):
    manifest = (package / "manifest.json").read_bytes()
    envelope = sign_envelope(manifest, Keyring.default().signing_key(), "text/plain")
    (package / "manifest.dsse.json").write_bytes(envelope)


def strip_signatures(package):
    path = package / "manifest.dsse.json"
    path.write_text(json.dumps({**json.loads(path.read_bytes()), "signatures": []}))


MUST_FAIL = {
    "changed byte": (lambda p: (p / "rows.csv").write_bytes(b"id\r\n2\r\n"), "file_changed"),
    "cut file": (lambda p: (p / "rows.csv").write_bytes(b""), "file_changed"),
    "changed instructions": (lambda p: (p / "VERIFY.txt").write_text("fine"), "file_changed"),
    "missing file": (lambda p: (p / "rows.csv").unlink(), "file_missing"),
    "missing manifest": (lambda p: (p / "manifest.json").unlink(), "file_missing"),
    "missing envelope": (lambda p: (p / "manifest.dsse.json").unlink(), "envelope_missing"),
    "extra file": (add_file("more.csv"), "file_unlisted"),
    "extra hidden file": (add_file(".more"), "file_unlisted"),
    "extra nested file": (add_file("inner/more.csv"), "file_unlisted"),
    "extra among approvals": (add_file("approvals/more.csv"), "approval_invalid"),
    "edited manifest": (lambda p: (p / "manifest.json").write_text("{}"), "manifest_changed"),
    "edited manifest and payload": (edit_both_manifests, "signature_invalid"),
    "no signature": (strip_signatures, "signature_invalid"),
    "envelope of nonsense": (lambda p: (p / "manifest.dsse.json").write_text("[]"), "bad_envelope"),
    "other payload type": (other_payload_type, "bad_statement"),
    "other predicate type": (
        lambda p: sign_again(p, lambda s: s.update(predicateType="urn:other")),
        "bad_statement",
    ),
    "signed by a key that is not enclosed": (
        lambda p: sign_again(p, lambda s: None, SigningKey.generate()),
        "signature_invalid",
    ),
    "name that climbs": (list_name("../outside"), "name_unsafe"),
    "name that climbs on Windows": (list_name("..\\outside"), "name_unsafe"),
    "absolute name": (list_name("/outside"), "name_unsafe"),
    "name listed twice": (list_name("ROWS.csv"), "name_unsafe"),
    "incomplete": (
        lambda p: sign_again(p, lambda s: s["predicate"].update(complete=False)),
        "incomplete",
    ),
    "edited approval": (edit_approval, "approval_invalid"),
    "stranger's approval": (
        lambda p: approval_in(p, key=SigningKey.generate()),
        "approval_invalid",
    ),
    "approval of other bytes": (lambda p: approval_in(p, sha256="0" * 64), "approval_invalid"),
    "approval of another manifest": (
        lambda p: approval_in(p, manifest_sha256="0" * 64),
        "approval_invalid",
    ),
}


@pytest.mark.parametrize("form", [str, zip_of], ids=["folder", "zip"])
@pytest.mark.parametrize(("tamper", "code"), MUST_FAIL.values(), ids=MUST_FAIL)
def test_a_tampered_package_fails(package, tamper, code, form):
    assert outlade.verify(package).ok
    tamper(package)
    found = outlade.verify(form(package))
    assert codes(found) == {code}
    assert not found
    with pytest.raises(CheckError, match="does not verify"):
        found.require()


@pytest.mark.parametrize("tamper", [link_out, lambda p: os.mkfifo(p / "pipe")])
def test_only_plain_files_count(package, tamper):
    tamper(package)
    assert "name_unsafe" in codes(outlade.verify(package))


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["rows.csv", "../up.txt", "__MACOSX/../up.txt", "/Thumbs.db"])
def test_a_zip_entry_that_repeats_or_climbs_fails(package, name):
    archive = zip_of(package, extra=[(name, FILES["rows.csv"])])
    assert codes(outlade.verify(archive)) == {"name_unsafe"}


@pytest.mark.parametrize(
    "rename",
    [str, "Export 3/{}".format, "Export\\{}".format, lambda n: unicodedata.normalize("NFD", n)],
)
def test_a_zip_as_people_make_it_verifies(package, rename):
    litter = [(name, "") for name in ("__MACOSX/._rows.csv", ".DS_Store", rename("Thumbs.db"))]
    assert outlade.verify(zip_of(package, rename, litter)).ok


def test_a_damaged_zip_is_named(package):
    archive = zip_of(package)
    archive.write_bytes(archive.read_bytes()[:-40])
    assert "bad_zip" in run_outlade("verify", archive, expect=1).stderr


def test_a_stranger_must_be_given_the_key_or_its_fingerprint(package, tmp_path, monkeypatch):
    (tmp_path / "key.pem").write_text(run_outlade("keys", "public").stdout)
    fingerprint = run_outlade("keys", "fingerprint").stdout.strip()
    monkeypatch.setenv("OUTLADE_HOME", str(tmp_path / "stranger"))

    untrusted = run_outlade("verify", package, expect=1).stdout
    assert "intact, signer not trusted" in untrusted
    assert fingerprint in untrusted
    run_outlade("verify", package, "--key", tmp_path / "key.pem")
    run_outlade("verify", package, "--fingerprint", bytes.fromhex(fingerprint).hex(":").upper())
    assert not (tmp_path / "stranger").exists()


def test_naming_a_key_ends_trust_in_our_own(package):
    for trust in ({"keys": SigningKey.generate().public}, {"fingerprint": "0" * 64}):
        found = outlade.verify(package, **trust)
        assert (found.intact, found.trusted, found.ok) == (True, False, False)


def test_part_of_a_fingerprint_is_refused(package):
    with pytest.raises(InputError, match="64 hexadecimal"):
        outlade.verify(package, fingerprint=outlade.verify(package).fingerprint[:16])


def test_a_config_that_came_with_a_package_earns_no_trust(tmp_path):
    key = SigningKey.generate()
    files = {"outlade.toml": b'[signing]\nkey = "own.pem"\n', "own.pem": key.private_pem()}
    package = package_of(tmp_path / "package", files, key=key)
    assert "not trusted" in run_outlade("verify", ".", cwd=package, expect=1).stdout


def test_one_file_verifies_against_the_envelope_alone(package, tmp_path):
    envelope = shutil.copy(package / "manifest.dsse.json", tmp_path)
    fingerprint = outlade.verify(package).fingerprint

    def check(name, data):
        (tmp_path / name).write_bytes(data)
        return outlade.verify(tmp_path / name, manifest=envelope, fingerprint=fingerprint)

    assert check("rows.csv", FILES["rows.csv"]).ok
    assert list(check("rows (1).csv", FILES["rows.csv"]).require().files) == ["rows.csv"]
    assert codes(check("rows.csv", FILES["Übersicht.txt"])) == {"file_changed"}
    assert codes(check("other.csv", b"other")) == {"file_unlisted"}


def test_approvals_are_listed_as_text(package):
    approval_in(package)
    shown = run_outlade("verify", package).stdout
    assert "reviewer-7 (vouched for by key key-1) approved rows.csv" in shown
    assert "Checked\\n  Signer" in shown


def test_json_reports_files_signature_and_trust_apart(package):
    (package / "rows.csv").write_text("changed")
    found = json.loads(run_outlade("verify", package, "--json", expect=1).stdout)
    apart = (found["files"]["intact"], found["signature"]["valid"], found["trust"]["trusted"])
    assert (found["ok"], *apart) == (False, False, True, True)
    assert [problem["name"] for problem in found["problems"]] == ["rows.csv"]


def test_verify_loads_no_heavy_library(package):
    command = [sys.executable, "-X", "importtime", "-m", "outlade", "verify", package]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in imports.splitlines()}
    assert "cryptography" in loaded
    assert not loaded & {"pyarrow", "numpy", "pikepdf", "pyhanko", "fastapi", "httpx", "pydantic"}
