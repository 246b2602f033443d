"""RedisStore on a healthy server: the contract, and what is particular to sharing a server."""

import json
import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from semcache_integrations.errors import StoreError
from semcache_integrations.primitives.digest import digest
from semcache_integrations.stores import SQLiteStore, open_store
from semcache_integrations.stores.codec import FORMAT_VERSION
from semcache_integrations.types import Alias, Note
from tests.core.asking import QUESTION, never
from tests.redis_server import RedisServer, require_server
from tests.stores.contract import (
    NOW,
    SPACE,
    StoreContract,
    draft,
    find,
    hashed,
    present,
    put,
    ticket,
)

META = "semcache:{semcache}:meta"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    require_server()
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def server(running):
    running.admin.flushall()
    return running


@pytest.fixture
def reopen(server):
    return lambda: open_store(f"{server.url}?socket_timeout=10")


@pytest.fixture
def store(reopen):
    return reopen()


def contents(server):
    return {key: server.admin.dump(key) for key in server.admin.keys()}  # noqa: SIM118


def fill(store, count, tags=()):
    start = ticket(store)
    return [store.put(draft(f"{tags}{n}", tags), start) for n in range(count)]


def count_calls(server, action):
    """Return what `action` gives, its round trips, and the commands that they ran."""
    server.admin.config_resetstat()
    result = action()
    calls = {name: row["calls"] for name, row in server.admin.info("commandstats").items()}
    return result, calls["cmdstat_evalsha"], sum(calls.values())


class TestContract(StoreContract):
    pass


def test_random_use_gives_what_sqlite_gives_and_leaves_nothing_behind(server, store):
    def history(store):
        rng, ids, seen = random.Random(1), [put(store, "first")], []
        for step in range(500):
            name, now = rng.choice("abcdefghijklmnop"), NOW + step
            tags, id = rng.sample("uvwxyz", rng.randrange(1, 4)), rng.choice(ids[-9:])
            match rng.randrange(12):
                case 0:
                    seen.append(store.invalidate(hashed(tags), together=rng.random() < 0.7))
                case 1:
                    seen.append(store.remove(id))
                case 2:
                    seen.append(store.cull([id], 6, now))
                case 3 | 4:
                    store.alias(digest(name.upper()), id, Alias(0.5, f"proof {step}"))
                case 5:
                    store.add_notes([Note("kind", step, id, rng.choice([None, now + 9]))], 3)
                case _:
                    ids.append(put(store, name, tags, keep_until=rng.choice([None, now + 20])))
            readings = [store.read(digest(key), now) for key in (name, name.upper())]
            seen.append([(r.entry and ids.index(r.entry.id), r.alias) for r in readings])
            seen.append([note.body for note in store.notes("kind", now)])
        return seen

    assert history(store) == history(SQLiteStore())
    store.cull([], 0, NOW)
    store.close()
    assert {key.rpartition(b":")[2] for key in contents(server)} == {b"meta", b"log", b"stamps"}


def test_a_read_is_one_round_trip(server, store):
    store.alias(digest("p"), put(store, "q"), Alias(0.9, "proof"))
    store.set_paused("tenant:acme", True)
    reading, round_trips, _ = count_calls(server, lambda: store.read(digest("p"), NOW))
    assert (reading.entry.question, reading.paused, round_trips) == ("q", {"tenant:acme"}, 1)


def test_keys_carry_the_prefix_and_one_hash_tag(server):
    store = open_store(f"{server.url}?prefix=app:v1")
    put(store, "q", "x")
    store.lease(digest("q"), "me", 60)
    store.add_counts({"hits": 1})
    assert {key[:16] for key in contents(server)} == {b"app:v1:{app:v1}:"}


def test_clear_touches_only_its_own_keys(server, store):
    neighbour = open_store(f"{server.url}?prefix=semcache:other")
    put(neighbour, "q")
    server.admin.set("semcache:unrelated", "kept")
    put(store, "q")
    assert store.clear() == 1
    assert find(neighbour, "q")
    assert server.admin.get("semcache:unrelated") == b"kept"


def test_a_missing_store_is_not_created_when_told_so(server):
    with pytest.raises(StoreError, match="no semcache store"):
        open_store(server.url, create=False)
    assert contents(server) == {}
    open_store(server.url)
    assert open_store(server.url, create=False).totals(NOW).entries == 0


def test_what_the_first_release_wrote_opens_whole(server, make_cache, clock, caplog):
    for line in Path(__file__).with_name("format-1.redis.jsonl").read_text().splitlines():
        server.admin.execute_command(*(word.encode("latin-1") for word in json.loads(line)))
    # As if it had been written on this server.
    server.admin.hset(META, "lineage", server.admin.info("replication")["master_replid"])
    cache = make_cache(f"{server.url}?socket_timeout=10", clock=clock)
    stats = cache.stats()
    assert (stats.entries, stats.requests, stats.paused) == (2, 4, ("tenant:globex",))
    assert [sample.cached_question for sample in cache.samples()] == [QUESTION] * 2
    assert cache.get_or_compute("What are the plans?", never) == {"plans": ["monthly", "annual"]}
    with cache.scope(tenant="acme"):
        for question in (QUESTION, "Please, how do I reset my password?"):
            answer = cache.get_or_compute(question, never, model="m", sources="faq")
            assert answer == "Choose Forgot password."
        reported = "how can I reset my password"
        assert cache.get_or_compute(reported, lambda: "live", model="m") == "live"
    assert cache.invalidate("faq") == 1
    assert "dropped" not in caplog.text


def test_a_newer_format_is_refused_and_left_untouched(server, store, reopen):
    put(store, "q")
    server.admin.hset(META, mapping={"format": FORMAT_VERSION + 1, "lineage": "another server"})
    before = contents(server)
    for action in (reopen, store.clear, lambda: find(store, "q")):
        with pytest.raises(StoreError, match=r"newer format.*Upgrade"):
            action()
    assert contents(server) == before


@pytest.mark.parametrize("command", [("SET", META, "theirs"), ("HSET", META, "their", "field")])
def test_another_programs_key_is_refused_and_left_untouched(server, reopen, command):
    server.admin.execute_command(*command)
    before = contents(server)
    with pytest.raises(StoreError, match="not that of a semcache store"):
        reopen()
    assert contents(server) == before


def test_big_jobs_are_done_in_short_steps(server, store):
    start = ticket(store)
    ids = fill(store, 600, "xy") + fill(store, 600, "y")
    fill(store, 700, "x")
    page, matrix = store.vectors(SPACE, 0, 1200)
    assert page == ids
    assert np.array_equal(matrix[-1], draft("y599").vector)
    assert [change.id for change in store.changes(start, 1200)[1]] == ids
    assert [entry.id for entry, _ in store.entries(ids, NOW)] == ids

    for removed, job in [
        (600, lambda: store.invalidate(hashed("xy"), together=True)),
        (600, lambda: store.invalidate(hashed([*map(str, range(300)), "y"]))),
        (600, lambda: store.cull([], 100, NOW).over_capacity),
        (100, store.clear),
    ]:
        count, round_trips, commands = count_calls(server, job)
        assert count == removed
        assert commands / round_trips < 2100


def test_an_invalidation_ends_though_new_entries_keep_coming(store, reopen):
    fill(store, 500, "x")
    run, writer = store._run, reopen()

    def run_then_write(*arguments):
        reply = run(*arguments)
        put(writer, "new", "x")
        return reply

    store._run = run_then_write
    assert store.invalidate(hashed("x")) == 500
    assert (writer.totals(NOW).entries, find(writer, "new").question) == (1, "new")


def test_an_entry_may_have_more_sources_than_lua_can_unpack(store):
    sources = [str(n) for n in range(9000)]
    put(store, "q", sources)
    assert store.invalidate(hashed(sources), together=True) == 1


def test_stamps_are_bounded_and_a_dropped_one_still_refuses(server, store):
    before = ticket(store)
    store.invalidate(hashed("x"))
    store.invalidate(hashed(map(str, range(10_500))))
    assert server.admin.zcard("semcache:{semcache}:stamps") == 10_000
    assert store.put(draft("q", "x"), before) is None
    assert put(store, "q", "x")


def test_the_log_is_bounded_and_says_when_it_has_a_gap(server, store):
    log, before = "semcache:{semcache}:log", ticket(store)
    # Writing 50,000 entries would take too long.
    server.admin.eval(
        "for n = 1, 50000 do redis.call('XADD', KEYS[1], ARGV[1] .. n, 'change', '') end",
        *(1, log, f"{before.sequence + 1}-"),
    )
    server.admin.hincrby(META, "keys")
    server.admin.hincrby(META, "sequence")
    recent = ticket(store)
    id = put(store, "q")
    assert recent.epoch == before.epoch
    assert server.admin.xlen(log) == 50_000
    assert store.changes(before, 10) is None
    assert [change.id for change in store.changes(recent, 10)[1]] == [id]


def test_threads_and_forks_each_get_their_own_replies(store):
    def work(name):
        for _ in range(40):
            assert put(store, name) == find(store, name).id

    work("a")
    children = [multiprocessing.get_context("fork").Process(target=work, args=n) for n in "bc"]
    for child in children:
        child.start()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "defg"))
    for child in children:
        child.join(30)
    assert [child.exitcode for child in children] == [0, 0]
    assert present(store, "abcdefg") == "abcdefg"
