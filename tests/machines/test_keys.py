"""Every process signs with the same key, and that key can still be replaced."""

import pytest

from outlade.config.file import Config
from outlade.errors import InputError
from outlade.evidence.keys import SigningKey
from outlade.service.audit import verify_chains
from outlade.service.startup import open_service
from outlade.service.tenants import change_tenant, ensure_tenant


def write_key(path):
    key = SigningKey.generate()
    path.write_bytes(key.private_pem())
    return key


def trusted(service):
    return {key.fingerprint for key in service.reload_keys()}


@pytest.fixture
def on_new_machine(clustered, monkeypatch, tmp_path_factory):
    """Opens the service with this key, in a home that has seen no other."""

    def opening(key_file):
        monkeypatch.setenv("OUTLADE_HOME", str(tmp_path_factory.mktemp("machine")))
        signing = {"key": clustered.folder / key_file}
        return open_service(Config(service=clustered.service.settings, signing=signing))

    return opening


def test_a_server_or_worker_with_another_key_does_not_start(clustered):
    own = clustered.service.signing.key.public.fingerprint
    clustered.env["OUTLADE_HOME"] = str(clustered.folder / "another-machine")
    for command in (["serve", "--port", 0], ["worker"]):
        refusal = clustered.run(*command, expect=2).stderr
        assert "keys_differ" in refusal
        assert own in refusal


def test_old_and_new_keys_work_side_by_side_until_the_old_is_retired(clustered, on_new_machine):
    old, new = (write_key(clustered.folder / name) for name in ("old.pem", "new.pem"))
    both = {old.public.fingerprint, new.public.fingerprint}
    clustered.configure({"signing": {"key": "old.pem"}})
    running = clustered.service
    ensure_tenant(running, "acme", "test")
    with pytest.raises(InputError, match="not the one"), on_new_machine("new.pem"):
        pass

    clustered.run("keys", "rotate", "--to", clustered.folder / "new.pem")
    with on_new_machine("old.pem") as restarted:
        assert trusted(restarted) == both
    with on_new_machine("new.pem") as deployed:
        for service in (deployed, running, deployed):
            change_tenant(service, "acme", "test", paused=True)
        assert trusted(deployed) == both
        assert not any(chain.problem for chain in verify_chains(deployed, deployed.public_keys))
    assert not clustered.sql("select * from audit_events where type = 'head_rejected'")
    with pytest.raises(InputError, match="has been replaced"), on_new_machine("old.pem"):
        pass


def test_a_key_written_into_the_database_is_not_trusted(embedded):
    service, stranger = embedded.service, SigningKey.generate().public
    embedded.sql(
        "insert into signing_keys"
        " select :fingerprint, :pem, 0, in_use, vouches, 0 from signing_keys",
        fingerprint=stranger.fingerprint,
        pem=stranger.pem,
    )
    assert trusted(service) == {service.signing.key.public.fingerprint}
