"""Machines that share a job database must share each region's store too.

A worker with another store would report files that no server can send, and that no sweep or
erasure would ever remove.
"""

import sqlalchemy as sa

from outlade.errors import InputError
from outlade.service.ledger import INSTALLATION, changing
from outlade.service.runtime import Service
from outlade.service.schema import stores


def adopt_store(service: Service, region: str, key_id: str) -> str:
    """Record that the region's files now lie where this process's settings say."""
    address = service.region(region).store_name
    with changing(service, INSTALLATION) as change:
        earlier = change.execute(
            stores.delete().where(stores.c.region == region).returning(stores.c.address)
        ).scalar()
        change.execute(stores.insert().values(region=region, address=address))
        facts = {"region": region, "earlier": earlier, "store": address}
        change.audit("store_adopted", None, key_id, None, **facts)
    return address


def agree_on_stores(service: Service) -> None:
    """The first process to know a region names its store."""
    if service.database.is_sqlite:  # It has one machine, whose home folder may be moved.
        return
    own = {name: service.region(name).store_name for name in service.region_names}
    if new := own.keys() - _recorded(service).keys():
        rows = [{"region": name, "address": own[name]} for name in sorted(new)]
        with service.database.write() as connection:
            connection.execute(service.database.insert(stores).on_conflict_do_nothing(), rows)
    for name, address in _recorded(service).items():
        if own.get(name, address) != address:
            raise InputError(
                "stores_differ",
                f"The store of the region {name} is {own[name]} here, but the installation's is"
                f" {address}.",
                "Give every server, worker and command the same `store`. If you have copied the"
                f" files to a new one, run `outlade regions adopt {name}`.",
            )


def _recorded(service: Service) -> dict[str, str]:
    with service.database.read() as connection:
        return {row.region: row.address for row in connection.execute(sa.select(stores))}
