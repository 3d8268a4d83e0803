"""What goes wrong. Each fault strikes a cluster, lasts a while, and is mended before it returns."""

import signal
import time
from contextlib import contextmanager, suppress

import psutil

from tests.chaos.cluster import LEASE_SECONDS
from tests.support.waiting import PATIENCE_SECONDS


def kill_worker(cluster, random):
    machine = _busy_machine(cluster, random)
    machine.worker.send(signal.SIGKILL)  # Its children must go by themselves.
    machine.worker.popen.wait()
    machine.start_worker()
    machine.wait_until_up()


def kill_server(cluster, random):
    machine = random.choice(cluster.machines)
    machine.server.kill()
    machine.start_server()
    machine.wait_until_up()


def kill_renderers(cluster, random):
    for child in _busy_machine(cluster, random).worker.children():
        with suppress(psutil.NoSuchProcess):
            child.kill()


def pause_worker(cluster, random):
    _pause(_busy_machine(cluster, random).worker, LEASE_SECONDS * random.uniform(1.8, 2.5))


def pause_server(cluster, random):
    _pause(random.choice(cluster.machines).server, LEASE_SECONDS * random.uniform(0.5, 1.5))


def restart_postgres(cluster, random):
    cluster.database.stop()  # With no checkpoint, as in a crash.
    _last(random)
    cluster.database.start()


def fail_store(cluster, random):
    with cluster.store_relay.cut():
        _last(random)


def fail_source(cluster, random):
    with cluster.source_relay.cut():
        _last(random)


def fill_disk(cluster, random):
    room = random.choice([0, 4096, 16_384])
    with (_ballast if cluster.disk_is_own else _file_size_limit)(cluster, room):
        _last(random)


def deploy(cluster, random):
    """Every worker is told to drain, and replaced."""
    earlier = [machine.worker for machine in cluster.machines]
    for machine, worker in zip(cluster.machines, earlier, strict=True):
        worker.send(signal.SIGTERM)
        machine.start_worker()
    for machine, worker in zip(cluster.machines, earlier, strict=True):
        assert worker.popen.wait(PATIENCE_SECONDS) == 0, worker.log
        machine.wait_until_up()


FAULTS = (
    *(kill_worker, kill_server, kill_renderers, pause_worker, pause_server),
    *(restart_postgres, fail_store, fail_source, fill_disk, deploy),
)


EMBEDDED_FAULTS = tuple(fault for fault in FAULTS if fault not in (restart_postgres, fail_store))


def _busy_machine(cluster, random):
    """One whose worker is in the middle of an attempt, if any is."""
    sql = "select pid from workers join attempts on worker_id = id where ended_at is null"
    busy = {row.pid for row in cluster.site.sql(sql)}
    shuffled = random.sample(cluster.machines, len(cluster.machines))
    return max(shuffled, key=lambda machine: machine.worker.popen.pid in busy)


def _pause(process, seconds):
    process.send(signal.SIGSTOP)
    time.sleep(seconds)
    process.send(signal.SIGCONT)


def _last(random):
    time.sleep(random.uniform(1.5, 3))


@contextmanager
def _ballast(cluster, room):
    """Fill the machines' small disk, all but `room` bytes."""
    ballast = cluster.disk / "ballast"
    with ballast.open("wb", buffering=0) as file:
        with suppress(OSError):
            while file.write(bytes(1 << 20)):
                pass
        file.truncate(file.tell() - room)
    try:
        yield
    finally:
        ballast.unlink()


@contextmanager
def _file_size_limit(cluster, room):
    """For those who may not mount a disk: no file of the workers' can grow past `room` bytes."""

    def limit(size):
        for machine in cluster.machines:
            for process in (psutil.Process(machine.worker.popen.pid), *machine.worker.children()):
                with suppress(psutil.NoSuchProcess):
                    process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    limit(room)
    try:
        yield
    finally:
        limit(psutil.RLIM_INFINITY)
