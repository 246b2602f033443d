import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from semcache_integrations import Answer, Miss, Request
from semcache_integrations.core import singleflight as flights
from tests.core.asking import QUESTION, Model

# With this long to wait, a caller that is not freed fails its test's own time limit.
PATIENT = {"max_wait": 600}


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor(32)
    yield pool
    pool.shutdown(wait=False)


@pytest.mark.parametrize("handles", [1, 4])
def test_32_threads_make_one_model_call(make_cache, tmp_path, pool, handles):
    caches = [make_cache(tmp_path / "a.db", **PATIENT) for _ in range(handles)]
    model, barrier = Model(), threading.Barrier(32)

    def ask(n):
        barrier.wait()
        return caches[n % handles].get_or_compute(QUESTION, lambda: time.sleep(0.1) or model())

    assert set(pool.map(ask, range(32), timeout=60)) == {"Answer 1."}


async def test_waiting_tasks_hold_no_thread(make_cache):
    cache, model, go = make_cache(**PATIENT), Model(), asyncio.Event()

    async def slow():
        await go.wait()
        return model()

    async def quick():
        return "Quick."

    tasks = [asyncio.create_task(cache.aget_or_compute(QUESTION, slow)) for _ in range(100)]
    async with asyncio.timeout(60):
        await asyncio.sleep(0.1)
        assert await cache.aget_or_compute("What is a cache?", quick) == "Quick."
        go.set()
        assert set(await asyncio.gather(*tasks)) == {"Answer 1."}


@pytest.mark.parametrize("handles", [1, 2])
@pytest.mark.parametrize("ending", ["abandoned", "not stored", "dropped"])
def test_a_leader_without_an_answer_frees_all_the_others(
    make_cache, tmp_path, pool, ending, handles
):
    caches = [make_cache(tmp_path / "a.db", **PATIENT) for _ in range(handles)]
    miss = caches[0].lookup(Request(QUESTION))
    waiters = [pool.submit(caches[-1].lookup, Request(QUESTION)) for _ in range(4)]
    time.sleep(0.3)
    assert not any(waiter.done() for waiter in waiters)
    if ending == "abandoned":
        caches[0].abandon(miss)
    elif ending == "not stored":
        caches[0].admit(miss, Answer(""))
    else:
        del miss
    assert all(isinstance(waiter.result(30), Miss) for waiter in waiters)


@pytest.mark.parametrize("pause", [0, 0.001, 0.2])
async def test_a_cancelled_leader_frees_the_others(make_cache, pause):
    cache = make_cache(**PATIENT)

    async def answer():
        return "Mine."

    leader = asyncio.create_task(cache.aget_or_compute(QUESTION, asyncio.Event().wait))
    await asyncio.sleep(pause)
    leader.cancel()
    assert await asyncio.wait_for(cache.aget_or_compute(QUESTION, answer), 30) == "Mine."
    assert leader.cancelled()


async def test_a_cancelled_waiter_disturbs_nobody(make_cache):
    cache = make_cache(**PATIENT)
    miss = await cache.alookup(Request(QUESTION))
    quitter, waiter = (asyncio.create_task(cache.alookup(Request(QUESTION))) for _ in range(2))
    await asyncio.sleep(0.1)
    quitter.cancel()
    await asyncio.sleep(0.1)
    await cache.aadmit(miss, Answer("Shared."))
    assert (await asyncio.wait_for(waiter, 30)).entry.text == "Shared."


def test_a_wait_is_bounded(make_cache, pool):
    cache = make_cache(max_wait=0.1)
    leader = cache.lookup(Request(QUESTION))
    assert isinstance(pool.submit(cache.lookup, Request(QUESTION)).result(30), Miss)
    assert cache.admit(leader, Answer("Late."))


def test_nobody_waits_for_a_flight_that_they_keep_from_landing(make_cache, pool):
    cache = make_cache(**PATIENT)

    async def nested():
        leader = await cache.alookup(Request(QUESTION))
        return leader, await cache.alookup(Request(QUESTION)), cache.lookup(Request(QUESTION))

    assert all(isinstance(each, Miss) for each in pool.submit(asyncio.run, nested()).result(30))


def test_a_lease_is_renewed_while_the_model_is_slow(make_cache, tmp_path, pool, monkeypatch):
    monkeypatch.setattr(flights, "LEASE", 1.5)
    first, second = (make_cache(tmp_path / "a.db", **PATIENT) for _ in range(2))
    miss = first.lookup(Request(QUESTION))
    waiter = pool.submit(second.lookup, Request(QUESTION))
    time.sleep(2)
    first.admit(miss, Answer("Slow."))
    assert waiter.result(30).entry.text == "Slow."
