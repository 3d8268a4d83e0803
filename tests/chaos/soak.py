"""The same work over and over, with a short retention: nothing but the records may grow."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from random import Random

import psutil

from tests.chaos.cluster import running_cluster
from tests.chaos.orders import Application, add_tenant, make_order
from tests.support.waiting import wait_for

WAVES = 6
# Pools of threads, connections and children fill as the load happens to ask for them.
_SLACK = {"megabytes": 30, "handles": 40, "largest_child_megabytes": 60}


@dataclass(frozen=True)
class Sample:
    """The server and the worker together, at rest after a wave."""

    jobs: int
    megabytes: int
    handles: int
    largest_child_megabytes: int
    stored_files: int
    disk_bytes: int


def run_soak(folder, source, s3, jobs, seed, say=lambda line: None):
    """The problems found. Two waves fill the pools and caches, and the last must be like them."""
    random, samples = Random(seed), []
    tenants = [add_tenant(source, random) for _ in range(3)]
    settings = {"retention_seconds": 1, "upload_retention_seconds": 3600, "sweep_seconds": 1}
    with (
        running_cluster(folder, source, s3, machines=1, **settings) as cluster,
        closing(Application(cluster)) as application,
        ThreadPoolExecutor(4) as pool,
    ):
        for _ in range(WAVES):
            orders = [make_order(random.choice(tenants), random) for _ in range(jobs // WAVES)]
            list(pool.map(application.send, orders))
            _wait_until_swept(cluster)
            samples.append(_sample(cluster))
            say(samples[-1])
        problems = list(application.faulty_answers)
        if failed := cluster.count("jobs where state = 'failed'"):
            problems.append(f"{failed} jobs failed.")
    warm, last = samples[1], samples[-1]
    for name in (*_SLACK, "stored_files", "disk_bytes"):
        before, after = getattr(warm, name), getattr(last, name)
        if after > before + _SLACK.get(name, 0):
            problems.append(f"{name} grew from {before} to {after}.")
    return problems


def _wait_until_swept(cluster):
    left = cluster.unfinished()
    while left:
        wait_for(lambda before=left: cluster.unfinished() < before, "a job to end")
        left = cluster.unfinished()
    # An upload has to outlive the wait for its job's admission, however slow that is.
    cluster.site.sql(
        "update artifacts set expires_at = 0 where kind = 'upload' and state = 'stored'"
    )
    wait_for(lambda: not cluster.count("artifacts where deleted_at is null"), "the sweep")
    wait_for(lambda: not cluster.count("attempts where ended_at is null"), "the attempts")


def _sample(cluster):
    (machine,) = cluster.machines
    own = [psutil.Process(each.popen.pid) for each in (machine.server, machine.worker)]
    children = [child for process in own for child in process.children()]
    # Not SQLite's own: the records of finished jobs are meant to stay.
    files = (path for path in machine.home.rglob("*") if not path.name.startswith("outlade.db"))
    return Sample(
        jobs=cluster.count("jobs"),
        megabytes=sum(process.memory_info().rss for process in own) >> 20,
        # Less the two pipes to each child.
        handles=sum(process.num_fds() for process in own) - 2 * len(children),
        largest_child_megabytes=max(child.memory_info().rss for child in children) >> 20,
        stored_files=len(cluster.site.stored()),
        disk_bytes=sum(path.stat().st_size for path in files if path.is_file()),
    )
