"""Tampering with the audit trail is found."""

import pytest

from outlade.service import ledger
from outlade.service.audit import signed_heads, verify_chains
from tests.support.service import Desk

OWN = "tenant_id = :id"


def append(desk, count=1):
    for number in range(count):
        with ledger.changing(desk.service, desk.caller.tenant.id) as change:
            change.audit("downloaded", None, "key", "alice", bytes=number)


def problem(desk, heads=()):
    service = desk.service
    (report,) = verify_chains(service, service.public_keys, desk.caller.tenant.id, heads)
    return report.problem


def cut_tail(installation, tenant_id, keep):
    installation.sql(f"delete from audit_events where {OWN} and sequence > {keep}", id=tenant_id)
    last = f"(select hash from audit_events where {OWN} and sequence = {keep})"
    head = f"audit_sequence = {keep}, audit_hash = {last}"
    installation.sql(f"update tenants set {head} where id = :id", id=tenant_id)


@pytest.mark.parametrize(
    ("statements", "found"),
    [
        (["update audit_events set details = '{}' where sequence = 3"], "details of event 3"),
        (["update audit_events set actor = 'bob' where sequence = 3"], "details of event 3"),
        (["update audit_events set key_id = 'other' where sequence = 3"], "Event 3 was edited"),
        (["update audit_events set milliseconds = 1 where sequence = 5"], "Event 5 was edited"),
        (
            ["update audit_events set details=null, salt=null, actor=null where sequence = 2"],
            "details of event 2",
        ),
        (["delete from audit_events where sequence = 3"], "Event 3 was removed"),
        (["delete from audit_events where sequence = 5"], "after 4 were removed"),
        (["delete from audit_events where sequence > 0"], "after 0 were removed"),
        (
            [
                "update audit_events set sequence = sequence + 100 where sequence in (2, 3)",
                "update audit_events set sequence = 105 - sequence where sequence > 100",
            ],
            "Event 2 was edited or moved",
        ),
    ],
)
def test_an_edited_removed_or_reordered_event_is_found(desk, quiet, statements, found):
    append(desk, 4)
    assert problem(desk) is None
    for statement in statements:
        quiet.sql(f"{statement} and {OWN}", id=desk.caller.tenant.id)
    assert found in problem(desk)


def test_a_head_moved_back_is_found_even_after_the_service_has_signed_again(desk, quiet):
    append(desk, 4)
    cut_tail(quiet, desk.caller.tenant.id, keep=3)
    assert "not signed" in problem(desk)
    append(desk)
    assert "not signed" in problem(desk)


def test_a_roll_back_to_a_real_head_is_found_with_a_head_saved_elsewhere(desk, quiet):
    tenant_id = desk.caller.tenant.id
    append(desk, 2)
    ((signature,),) = quiet.sql("select audit_signature from tenants where id = :id", id=tenant_id)
    append(desk, 2)
    saved = signed_heads(desk.service)
    assert problem(desk, saved) is None
    cut_tail(quiet, tenant_id, keep=3)
    quiet.sql(
        "update tenants set audit_signature = :old where id = :id", old=signature, id=tenant_id
    )
    assert problem(desk) is None
    assert "after 3 were removed" in problem(desk, saved)
    append(desk, 3)
    assert "saved earlier" in problem(desk, saved)


def test_the_command_passes_across_a_new_key_and_fails_on_an_edit(embedded):
    desk = Desk(embedded)
    embedded.run("keys", "rotate")
    embedded.run("tenants", "pause", desk.tenant)
    append(desk)
    assert "Intact" in embedded.run("audit", "verify").stdout
    embedded.sql("update audit_events set type = 'other' where type = 'tenant_changed'")
    assert f"{desk.tenant}: Event 2" in embedded.run("audit", "verify", expect=1).stdout
