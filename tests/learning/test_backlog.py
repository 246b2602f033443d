import os
import threading

import pytest

from semcache_integrations.learning import backlog as module
from semcache_integrations.learning.backlog import CAPACITY, MAX_THREADS, Backlog


@pytest.fixture
def faults():
    return []


@pytest.fixture
def backlog(faults):
    made = Backlog(faults.append, lambda: faults.append("overflow"))
    yield made
    made.close()


@pytest.fixture
def gate(backlog):
    gate = threading.Event()
    yield gate
    gate.set()


def block(backlog, gate):
    entered = threading.Event()
    backlog.submit(lambda: (entered.set(), gate.wait()))
    assert entered.wait(5)


def test_jobs_run_in_order_on_another_thread(backlog):
    ran = []
    for n in range(20):
        backlog.submit(lambda n=n: ran.append((n, threading.get_ident())))
    backlog.drain()
    assert [n for n, _ in ran] == list(range(20))
    assert threading.get_ident() not in {thread for _, thread in ran}


def test_a_full_backlog_drops_its_oldest_jobs_and_tells_them(backlog, gate, faults):
    ran, dropped = [], []
    block(backlog, gate)
    for n in range(CAPACITY + 5):
        backlog.submit(lambda n=n: ran.append(n), lambda n=n: dropped.append(n))
    gate.set()
    backlog.drain()
    assert (dropped, ran) == (list(range(5)), list(range(5, CAPACITY + 5)))
    assert faults == ["overflow"] * 5


@pytest.mark.parametrize("error", [ValueError(), SystemExit()])
def test_a_failed_job_does_not_stop_the_next(backlog, faults, error):
    def fail():
        raise error

    ran = []
    backlog.submit(fail, lambda: ran.append("otherwise"))
    backlog.submit(lambda: ran.append("next"))
    backlog.drain()
    assert (faults, ran) == ([error], ["otherwise", "next"])


def test_another_thread_takes_over_from_a_hung_job_but_threads_are_bounded(
    backlog, gate, monkeypatch
):
    monkeypatch.setattr(module, "PATIENCE", 0.02)
    for _ in range(MAX_THREADS):
        block(backlog, gate)
        backlog.drain()
    ran = threading.Event()
    backlog.submit(ran.set)
    assert not ran.wait(0.1)
    gate.set()
    assert ran.wait(5)


def test_close_leaves_a_hung_job_behind_and_drops_the_rest(backlog, gate):
    dropped = []
    block(backlog, gate)
    backlog.submit(pytest.fail, lambda: dropped.append("before"))
    backlog.close()
    backlog.submit(pytest.fail, lambda: dropped.append("after"))
    assert dropped == ["before", "after"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_runs_its_own_jobs_and_not_its_parents(backlog, gate):
    ran = []
    block(backlog, gate)
    backlog.submit(lambda: ran.append("parent"))
    if not (child := os.fork()):
        try:
            backlog.submit(lambda: ran.append("child"))
            backlog.drain()
        finally:
            os._exit(ran != ["child"])
    assert os.waitpid(child, 0)[1] == 0
