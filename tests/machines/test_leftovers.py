"""What killed processes leave behind goes, however large the installation."""

import os

from outlade.service import sweep
from outlade.service.scratch import clear_scratch, scratch_folder
from outlade.service.tenants import ensure_tenant


def test_scheduled_sweeps_take_turns_through_the_tenants(embedded, monkeypatch):
    monkeypatch.setattr(sweep, "_SEARCHED_TENANTS", 2)
    service = embedded.service
    tenant_ids = [ensure_tenant(service, name, "test").id for name in "abcde"]
    for _ in range(2):
        for tenant_id in tenant_ids:
            (service.folder / "store" / tenant_id / "job.1.result").mkdir(parents=True)
        assert [sweep.sweep(service, thorough=False)["orphans"] for _ in range(3)] == [2, 2, 1]


def test_a_requests_folder_goes_once_no_process_holds_it(embedded):
    service = embedded.service
    with scratch_folder(service, ensure_tenant(service, "acme", "test").id) as in_use:
        (abandoned := in_use.with_name("request-of-a-killed-server")).mkdir()
        for folder in (in_use, abandoned):
            os.utime(folder, (0, 0))
        clear_scratch(service)
        assert embedded.scratch() == [in_use]
