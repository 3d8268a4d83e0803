import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from outlade.errors import InputError, LimitError, PassingError
from outlade.isolate.pool import Cancelled, Pool
from tests.support.tools import ROOT
from tests.support.waiting import wait_for


def refuse():
    raise InputError("bad_thing", "It is bad.", "Mend it.")


def hoard():
    kept = b"x" * (200 << 20)
    time.sleep(60)
    return len(kept)


def report_and_ask(word, *, progress, shout):
    print("noise on standard output")
    progress("render", 1, 2)
    progress("render", 2, 2)
    return shout(word) + "!"


def report_pid_and_wait(*, progress):
    progress("render", os.getpid(), None)
    time.sleep(60)


@pytest.fixture
def pool():
    with Pool(2, memory_mb=150) as pool:
        yield pool


def test_a_child_is_reused_and_sees_no_secret(pool, monkeypatch):
    monkeypatch.setenv("APP_DATABASE_URL", "secret")
    assert pool.run(os.getpid) == pool.run(os.getpid) != os.getpid()
    assert pool.run(os.getenv, "APP_DATABASE_URL") is None


def test_progress_and_callbacks_run_in_the_parent(pool):
    seen = []
    callbacks = {"shout": lambda word: word.upper()}
    result = pool.run(report_and_ask, "go", progress=lambda *r: seen.append(r), callbacks=callbacks)
    assert (result, seen) == ("GO!", [("render", 1, 2), ("render", 2, 2)])


def test_errors_cross_whole(pool):
    with pytest.raises(InputError) as caught:
        pool.run(refuse)
    assert (caught.value.code, caught.value.remedy) == ("bad_thing", "Mend it.")


@pytest.mark.parametrize(
    ("call", "seconds", "kind", "code"),
    [
        ((time.sleep, 60), 0.3, LimitError, "time_limit"),
        ((hoard,), None, LimitError, "memory_limit"),
        ((os._exit, 9), None, PassingError, "child_crashed"),
    ],
)
def test_a_fault_ends_one_child_and_the_pool_goes_on(pool, call, seconds, kind, code):
    first = pool.run(os.getpid)
    with pytest.raises(kind) as caught:
        pool.run(*call, seconds=seconds)
    assert caught.value.code == code
    assert not psutil.pid_exists(first)
    assert pool.run(abs, -1) == 1


def test_cancelling_kills_the_child(pool):
    pids = []
    with pytest.raises(Cancelled):
        pool.run(
            report_pid_and_wait,
            progress=lambda stage, pid, total: pids.append(pid),
            cancelled=lambda: bool(pids),
        )
    assert not psutil.pid_exists(pids[0])


def test_many_threads_share_no_more_children_than_the_size(pool):
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda _: pool.run(os.getpid), range(40)))) <= 2


def test_a_busy_child_exits_when_its_parent_is_killed():
    script = (
        "from outlade.isolate.pool import Pool\n"
        "from tests.isolate.test_pool import report_pid_and_wait as wait\n"
        "Pool(1).run(wait, progress=lambda stage, pid, total: print(pid, flush=True))"
    )
    command, environment = [sys.executable, "-c", script], {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.send_signal(signal.SIGKILL)
    wait_for(lambda: not is_working(child), "the child to end", seconds=30)


def is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
