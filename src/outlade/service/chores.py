"""What a server does besides answering, so also while no worker is alive."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from outlade.service.courier import Courier
from outlade.service.leases import CHECKS_PER_LEASE, Lookout
from outlade.service.loops import Loops
from outlade.service.operations.duties import start_duties
from outlade.service.runtime import Service
from outlade.service.scratch import clear_scratch
from outlade.service.supervisor import Supervisor
from outlade.service.sweep import sweep_if_due
from outlade.service.thumbnails import AGE_SECONDS, recent_pictures

_OUTBOX_SECONDS = 0.25


@contextmanager
def running_chores(service: Service, config: Path | None, workers: list[str]) -> Iterator[None]:
    """`workers` has the region of each worker to keep running."""
    settings, loops = service.settings, Loops()
    with ExitStack() as stack:
        # Closed last, so that its sends end while the workers drain.
        courier = Courier(service)
        stack.callback(courier.close)
        supervisor = Supervisor(service, config, workers)
        stack.callback(supervisor.stop)
        stack.callback(loops.stop)
        loops.every(1, "supervision", supervisor.check)
        loops.every(settings.lease_seconds / CHECKS_PER_LEASE, "lookout", Lookout(service).check)
        loops.every(_OUTBOX_SECONDS, "outbox", courier.send_due)
        # On each machine, whichever server's turn it is to sweep.
        loops.every(min(settings.sweep_seconds, 30), "scratch", lambda: clear_scratch(service))
        loops.every(settings.sweep_seconds / 4, "sweep", lambda: sweep_if_due(service))
        loops.every(AGE_SECONDS, "pictures", recent_pictures(service).age)
        start_duties(service, config, stack, workers=bool(workers))
        yield
