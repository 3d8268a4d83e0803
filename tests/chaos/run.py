"""One run of chaos: rounds of work with a fault in each, then the checks."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from random import Random

from tests.chaos import checks
from tests.chaos.cluster import LEASE_SECONDS, running_cluster
from tests.chaos.faults import EMBEDDED_FAULTS, FAULTS
from tests.chaos.orders import Application, add_tenant, make_order
from tests.support.waiting import wait_for

_JOBS_PER_ROUND = 25
_TENANTS = 5
_ROUNDS_PER_ERASURE = 4
_SETTINGS = {
    "lease_seconds": LEASE_SECONDS,
    "drain_seconds": 0.1,
    "sweep_seconds": 4,
    "retry_seconds": 0.1,
    "delivery_retry_seconds": 0.2,
    # So many that no job may fail: every fault here passes.
    "max_attempts": 20,
}


@dataclass
class Report:
    jobs: Counter = field(default_factory=Counter)
    faults: Counter = field(default_factory=Counter)
    attempts: Counter = field(default_factory=Counter)
    """Those that a fault ended, by their error."""
    erased_tenants: int = 0
    problems: list = field(default_factory=list)


def run_chaos(folder, source, s3, jobs, seed, say=lambda line: None):
    """The seed fixes the work and the faults. Where exactly each fault strikes is up to chance."""
    random, report = Random(seed), Report()
    tenants = [add_tenant(source, random) for _ in range(_TENANTS)]
    orders = [make_order(random.choice(tenants), random) for _ in range(jobs)]
    kinds = FAULTS if s3 else EMBEDDED_FAULTS
    passes = max(jobs // (_JOBS_PER_ROUND * len(kinds)), 1)
    faults = [fault for _ in range(passes) for fault in random.sample(kinds, len(kinds))]
    erased = []
    with (
        running_cluster(folder, source, s3, **_SETTINGS) as cluster,
        closing(Application(cluster)) as application,
    ):
        for number, fault in enumerate(faults):
            say(f"Round {number + 1} of {len(faults)}: {fault.__name__}")
            own = orders[number :: len(faults)]
            if (number + seed) % _ROUNDS_PER_ERASURE:
                _round(cluster, application, own, fault, random, None)
            else:
                erased.append(add_tenant(source, random))
                _round(cluster, application, own, fault, random, erased[-1])
            report.faults[fault.__name__] += 1
        say("Checking")
        report.problems = list(_problems(cluster, application, orders, erased))
        sql = cluster.site.sql
        report.jobs.update(f"{job.kind} {job.state}" for job in sql("select kind, state from jobs"))
        for table in ("attempts", "chunk_attempts"):
            ended = sql(f"select error_code from {table} where error_code is not null")
            report.attempts.update(row.error_code for row in ended)
        report.erased_tenants = len(erased)
    return report


def _round(cluster, application, orders, fault, random, doomed):
    """The fault strikes while some jobs run, others arrive, and perhaps a tenant is erased."""
    with ThreadPoolExecutor(4) as pool:
        if doomed:
            list(pool.map(application.send, [make_order(doomed, random) for _ in range(3)]))
        half = len(orders) // 2
        list(pool.map(application.send, orders[:half]))
        calls = [pool.submit(application.erase, doomed)] if doomed else []
        for order in orders[half:]:
            calls.append(pool.submit(_send_later, application, order, random.uniform(0, 0.8)))
        time.sleep(random.uniform(0, 0.2))
        fault(cluster, random)
        for call in calls:
            call.result()
    wait_for(lambda: cluster.unfinished() <= _JOBS_PER_ROUND, "the backlog to shrink")


def _send_later(application, order, seconds):
    time.sleep(seconds)
    application.send(order)


def _problems(cluster, application, orders, erased):
    def settled():
        busy = cluster.unfinished() or cluster.count("outbox where state = 'pending'")
        return not busy and not cluster.count("attempts where ended_at is null")

    # What never settles is named by the checks.
    with suppress(AssertionError):
        wait_for(settled)
        wait_for(lambda: not any(checks.temporary_files(cluster)))
    yield from checks.jobs_ended_once(cluster, orders)
    yield from checks.temporary_files(cluster)
    yield from checks.packages_hold(cluster, application, orders)
    yield from checks.nothing_is_erased_in_part(cluster, erased)
    yield from checks.no_orphans(cluster)
    yield from checks.audit_holds(cluster)
    yield from checks.logs_are_clean(cluster)
    yield from (f"A call was answered wrongly. {each}" for each in application.faulty_answers)
