import hashlib
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

import outlade
from outlade.errors import InputError
from outlade.evidence.keys import Keyring
from tests.support.packages import package_of
from tests.support.tools import run_outlade, run_tool


def openssl_key(path, curve="P-256"):
    options = ["-algorithm", "EC", "-pkeyopt", f"ec_paramgen_curve:{curve}"]
    run_tool("openssl", "genpkey", *options, "-out", path)
    return path


def test_the_key_is_made_once_and_only_its_owner_can_read_it(tmp_path):
    keyring = Keyring(tmp_path / "home" / "keys")
    assert keyring.public_keys() == []
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: keyring.signing_key().public.fingerprint, range(8)))
    assert len(made) == 1
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"home": 0o700, "keys": 0o700, "signing.pem": 0o600}


def test_packages_from_before_a_rotation_still_verify(tmp_path, outlade_home):
    before = package_of(tmp_path / "before")
    old_private = (outlade_home / "keys" / "signing.pem").read_bytes()
    run_outlade("keys", "rotate")
    after = package_of(tmp_path / "after")

    signers = [outlade.verify(package).require().fingerprint for package in (after, before)]
    assert run_outlade("keys", "list").stdout.split() == signers
    assert len(set(signers)) == 2
    assert all(path.read_bytes() != old_private for path in outlade_home.rglob("*.pem"))


def test_a_supplied_key_signs_and_stays_trusted_once_replaced(tmp_path, monkeypatch, outlade_home):
    key = openssl_key(tmp_path / "own.pem")
    der = run_tool("openssl", "pkey", "-in", key, "-pubout", "-outform", "DER", text=False)
    monkeypatch.setenv("OUTLADE_SIGNING_KEY", str(key))
    package = package_of(tmp_path / "package")
    openssl_key(key)

    assert outlade.verify(package).require().fingerprint == hashlib.sha256(der).hexdigest()
    assert not (outlade_home / "keys" / "signing.pem").exists()
    assert "key_is_supplied" in run_outlade("keys", "rotate", expect=2).stderr


def test_the_config_can_supply_the_key(tmp_path):
    key = openssl_key(tmp_path / "own.pem")
    (tmp_path / "outlade.toml").write_text('[signing]\nkey = "own.pem"\n')
    printed = run_outlade("keys", "public", "--config", tmp_path / "outlade.toml").stdout
    assert printed == run_tool("openssl", "pkey", "-in", key, "-pubout")


def test_a_key_on_another_curve_is_refused(tmp_path):
    with pytest.raises(InputError, match="P-256"):
        Keyring.default(openssl_key(tmp_path / "own.pem", "P-384")).signing_key()
