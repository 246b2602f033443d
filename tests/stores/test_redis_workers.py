"""Several SemanticCaches on one server, as an app's workers would use them."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from semcache_integrations.errors import StoreError
from tests.redis_server import HOST, RedisServer, require_server

QUESTION = "How do I reset my password?"
REWORDED = "how can I reset my password"
PASSWORD = "hunter2"


@pytest.fixture
def server(tmp_path):
    require_server()
    with RedisServer(tmp_path, password=PASSWORD) as server:
        yield server


@pytest.fixture
def worker(server, make_cache):
    def start(**options):
        return make_cache(f"redis://:{PASSWORD}@{HOST}:{server.port}", **options)

    return start


def ask(cache, answer, question=QUESTION):
    return cache.get_or_compute(question, lambda: answer, model="m", sources=["faq"])


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_share_hits_but_tenants_do_not(worker):
    one, two = worker(), worker()
    assert ask(two, "Use the export menu.", "How do I export a report?") == "Use the export menu."
    ask(one, "first")
    assert ask(two, "second") == ask(two, "second", REWORDED) == "first"
    with two.scope(tenant="acme"):
        assert ask(two, "acme's own") == "acme's own"
    one.drain()
    assert (two.stats().hits, two.stats().requests) == (2, 5)


def test_a_closed_cache_does_not_connect_again(server, worker):
    cache = worker()
    ask(cache, "cached")
    cache.close()
    assert ask(cache, "live") == "live"
    with pytest.raises(StoreError, match="closed"):
        cache.invalidate(sources="faq")
    eventually(lambda: len(server.admin.client_list()) == 1)


def test_an_invalidation_reaches_other_workers_and_answers_in_the_making(worker):
    one, two = worker(), worker()
    ask(one, "old")
    assert ask(one, "new", REWORDED) == "old"
    assert two.invalidate(sources="faq") == 1

    def overtaken():
        two.invalidate(sources="faq")
        return "overtaken"

    assert one.get_or_compute(REWORDED, overtaken, model="m", sources=["faq"]) == "overtaken"
    assert ask(one, "new", REWORDED) == "new"


def test_the_kill_switch_reaches_other_workers_and_outlives_a_flush(server, worker):
    one, two = worker(), worker()
    ask(one, "cached")
    two.pause()
    assert ask(one, "live") == "live"
    server.admin.flushall()
    assert [ask(one, "a"), ask(one, "b")] == ["a", "b"]
    two.resume()
    assert [ask(one, "c"), ask(one, "d")] == ["c", "c"]


def test_workers_that_ask_one_question_make_one_model_call(worker):
    caches, calls, together = [worker() for _ in range(4)], [], threading.Barrier(12)

    def model():
        calls.append(1)
        time.sleep(0.2)
        return "the answer"

    def ask_together(cache):
        together.wait()
        return cache.get_or_compute(QUESTION, model, model="m")

    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(ask_together, caches * 3)) == {"the answer"}
    assert len(calls) == 1


def test_the_lease_of_a_killed_worker_expires(server, worker):
    cache = worker(max_wait=600)
    cache.warm_up()

    def die_in_the_model_call():
        cache.get_or_compute(QUESTION, lambda: os.kill(os.getpid(), signal.SIGKILL), model="m")

    leader = multiprocessing.get_context("fork").Process(target=die_in_the_model_call, daemon=True)
    leader.start()
    leader.join(30)
    assert leader.exitcode == -signal.SIGKILL
    (lease,) = server.admin.keys("*:lease:*")
    assert 0 < server.admin.pttl(lease) <= 5000
    assert cache.get_or_compute(QUESTION, lambda: "survivor's", model="m") == "survivor's"


def test_a_hung_server_is_waited_for_once_and_used_again_when_it_wakes(server, worker, events):
    cache = worker(on_event=events.append)
    ask(cache, "cached")
    server.hang()
    assert [ask(cache, f"live {n}") for n in range(20)] == [f"live {n}" for n in range(20)]
    lookups = [event for event in events if event.kind == "bypass"]
    assert len(lookups) == 20
    assert sum(event.seconds >= 0.5 for event in lookups) <= 1
    with pytest.raises(StoreError):
        cache.invalidate(sources="other")
    server.wake()
    eventually(lambda: ask(cache, "live") == "cached")


def test_a_restart_from_an_old_snapshot_fails_no_call_and_revives_nothing(
    server, worker, events, caplog
):
    caplog.set_level(logging.DEBUG)
    one = worker(on_event=events.append)
    ask(one, "old")
    assert ask(one, "unused", REWORDED) == "old"
    server.admin.save()
    one.invalidate(sources="faq")
    server.kill()
    two = worker()
    assert ask(one, "live") == ask(two, "live") == "live"
    server.start()

    def one_hits_what_two_stored():
        assert ask(two, "new") == ask(one, "new") == "new"
        return events[-1].kind == "hit"

    eventually(one_hits_what_two_stored)
    assert ask(one, "unused", REWORDED) == "new"
    assert str(server.port) in caplog.text
    assert PASSWORD not in caplog.text + repr(events) + repr(one) + repr(one.stats())
