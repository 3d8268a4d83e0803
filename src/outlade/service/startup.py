"""Opening the service: nothing needs to be set up first."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from outlade.config.file import Config, load_config
from outlade.errors import OutladeError, PassingError
from outlade.service.loops import log_fault
from outlade.service.runtime import Service
from outlade.service.signing_keys import agree_on_key
from outlade.service.store_addresses import agree_on_stores
from outlade.service.tenants import ensure_installation


@contextmanager
def open_service(
    config: Config | Path | None,
    *,
    queues: bool = False,
    clock: Callable[[], float] = time.time,
    any_key: bool = False,
    any_store: bool = False,
) -> Iterator[Service]:
    """Whatever queues work needs `queues`. They take a second to load, so the rest do without.

    A signing key or a store that is not the installation's is refused, but for `any_key` and
    `any_store`.
    """
    settings = config if isinstance(config, Config) else load_config(config)
    with closing(Service(settings, clock)) as service:
        service.database.migrate()
        ensure_installation(service)
        if not any_key:
            agree_on_key(service)
        if not any_store:
            agree_on_stores(service)
        service.reload_keys()
        if queues:
            # Now, because DBOS migrates its tables, which it cannot do inside a change.
            _ = service.engine
        yield service


def check_regions(service: Service, names: list[str]) -> None:
    """Refuse to start on settings that the first job would fail on."""
    for region in map(service.region, names):
        _ = region.catalog
        try:
            region.store.probe()
        except PassingError as error:  # An outage is no fault in the settings.
            log_fault(f"the store of the region {region.name}", error)
    if service.config.templates:
        from outlade.service.kinds.batch import check_templates

        check_templates(service.config)


def check_ready(service: Service) -> None:
    with service.database.read() as connection:
        connection.exec_driver_sql("select 1")
    # One region's loss must not take the server away from the others.
    faults = []
    for name in service.region_names:
        try:
            return service.region(name).store.check()
        except OutladeError as error:
            faults.append(error)
    raise PassingError(faults[0].code, faults[0].message, faults[0].remedy)
