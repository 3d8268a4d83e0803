"""The one signing key that all of an installation's processes share, and how it is replaced.

The job database lists the public keys in order. Whoever can write to it must not gain a trusted
key, so a process trusts only its own keys and those that a trusted key has vouched for.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import sqlalchemy as sa

from outlade.errors import InputError
from outlade.evidence.envelope import signed_bytes
from outlade.evidence.keys import PublicKey, SigningKey
from outlade.service.ledger import INSTALLATION, Change, changing
from outlade.service.schema import Row, signing_keys

if TYPE_CHECKING:
    from outlade.service.runtime import Service

_VOUCH_TYPE = "application/vnd.outlade.trusted-key.v1+pem"
_ALL = sa.select(signing_keys).order_by(signing_keys.c.number)


def agree_on_key(service: Service) -> None:
    """The first process names the key. The first to start with its successor retires it."""
    own = service.signing.key
    rows = _read(service)
    if not rows or not _require_listed(rows, own.public).in_use:
        with changing(service, INSTALLATION) as change:
            if not change.execute(_ALL).first():
                _append(change, own, service.public_keys)
            _require_listed(change.execute(_ALL).all(), own.public)
            change.execute(_update(own.public).values(in_use=True))


def check_key(service: Service) -> None:
    if rows := _read(service):
        _require_listed(rows, service.signing.key.public)


def announce_successor(service: Service, successor: SigningKey, key_id: str) -> None:
    """Both keys vouch for each other, so old and new processes can run side by side."""
    own = service.signing.key
    if successor.public.fingerprint == own.public.fingerprint:
        raise InputError(
            "key_is_current", "That is the key in use already.", "Give a new private key."
        )
    trusted = service.reload_keys()
    with changing(service, INSTALLATION) as change:
        _append(change, successor, trusted)
        _vouch(change, own, successor.public)
        facts = {"earlier": own.public.fingerprint, "signer": successor.public.fingerprint}
        change.audit("signing_key_announced", None, key_id, None, **facts)


def adopt_key(service: Service, key_id: str) -> list[str]:
    """Make this process's key the installation's, unvouched. Returns those that it now trusts."""
    own = service.signing.key
    listed = [PublicKey.from_pem(row.public_key.encode()) for row in _read(service)]
    service.public_keys = trusted = [*service.public_keys, *listed]
    earlier = sorted({key.fingerprint for key in trusted} - {own.public.fingerprint})
    with changing(service, INSTALLATION) as change:
        _append(change, own, trusted)
        change.execute(_update(own.public).values(in_use=True))
        facts = {"earlier": earlier, "signer": own.public.fingerprint}
        change.audit("signing_key_adopted", None, key_id, None, **facts)
    return earlier


def trusted_keys(connection: sa.Connection, known: Iterable[PublicKey]) -> list[PublicKey]:
    """These keys, and every listed key that a chain of vouches leads to from them."""
    rows = connection.execute(_ALL).all()
    trusted = list(known)
    for voucher in trusted:  # It grows as it is walked.
        for row in rows:
            signature = row.vouches.get(voucher.fingerprint)
            if not signature or any(key.pem == row.public_key for key in trusted):
                continue
            pem = row.public_key.encode()
            if voucher.verifies(bytes.fromhex(signature), signed_bytes(_VOUCH_TYPE, pem)):
                trusted.append(PublicKey.from_pem(pem))
    return trusted


def _require_listed(rows: Sequence[Row], key: PublicKey) -> Row:
    """The key in use, or one that was announced after it."""
    current = max((row for row in rows if row.in_use), key=lambda row: row.number, default=rows[-1])
    own = next((row for row in rows if row.fingerprint == key.fingerprint), None)
    if own and own.number >= current.number:
        return own
    how = "has been replaced" if own else "is not the one that this installation signs with"
    raise InputError(
        "keys_differ",
        f"The signing key here ({key.fingerprint}) {how}. That is {current.fingerprint}.",
        "Give every server, worker and command the same key file, in [signing] key or"
        " OUTLADE_SIGNING_KEY. To change it use `outlade keys rotate`, or if it is lost"
        " `outlade keys adopt`.",
    )


def _append(change: Change, key: SigningKey, earlier: Iterable[PublicKey]) -> None:
    """List a key last, vouching for the earlier ones."""
    insert = change.service.database.insert(signing_keys).on_conflict_do_nothing()
    for each in (*earlier, key.public):
        row = {"fingerprint": each.fingerprint, "public_key": each.pem, "added_at": change.now}
        change.execute(insert, {**row, "number": 0, "in_use": False, "vouches": {}})
        _vouch(change, key, each)
    last = change.execute(sa.select(sa.func.max(signing_keys.c.number))).scalar_one()
    change.execute(_update(key.public).values(number=last + 1, in_use=False))


def _vouch(change: Change, voucher: SigningKey, key: PublicKey) -> None:
    signature = voucher.sign(signed_bytes(_VOUCH_TYPE, key.pem.encode()))
    row = change.execute(_ALL.where(signing_keys.c.fingerprint == key.fingerprint)).one()
    vouches = {**row.vouches, voucher.public.fingerprint: signature.hex()}
    change.execute(_update(key).values(vouches=vouches))


def _update(key: PublicKey) -> sa.Update:
    return signing_keys.update().where(signing_keys.c.fingerprint == key.fingerprint)


def _read(service: Service) -> Sequence[Row]:
    with service.database.read() as connection:
        return connection.execute(_ALL).all()
