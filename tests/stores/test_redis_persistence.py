"""Which of a server's everyday events keep the answers, and which must drop them."""

import multiprocessing
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from semcache_integrations.errors import StoreError
from semcache_integrations.primitives.digest import digest
from semcache_integrations.stores import open_store
from tests.core.asking import QUESTION, REWORDED, eventually, never
from tests.redis_server import HOST, RedisServer, require_server, wait_until
from tests.stores.contract import NOW, draft, find, hashed, present, put, ticket

WITNESSES = "semcache:{semcache}:witnesses"
NO_INFO = ("--user", "app", "on", ">secret", "~*", "+@all", "-info")


@pytest.fixture
def server(tmp_path):
    require_server()
    # At its default, Redis puts a write off while the disk is busy, and a kill then loses it.
    whole_file = ("--appendonly", "yes", "--appendfsync", "always")
    with RedisServer(tmp_path, *whole_file, *NO_INFO) as server:
        yield server


@pytest.fixture(autouse=True)
def quick_removals(request, monkeypatch):
    if "outlasts" not in request.node.name:
        monkeypatch.setattr("semcache_integrations.stores.redis.server._FSYNC_LAG", 0)


def connect(server, user=""):
    return open_store(f"redis://{user}{HOST}:{server.port}?socket_timeout=10")


def dropped(store):
    counters = store.totals(NOW).counters
    return {name.partition(":")[2]: n for name, n in counters.items() if "evicted" in name}


def back_up_file(server):
    """Return a function that crashes the server, and loses all that it wrote after now."""
    live, copy = server.folder / "appendonlydir", server.folder / "copy"
    server.admin.ping()
    shutil.copytree(live, copy, dirs_exist_ok=True)

    def lose_tail():
        server.kill()
        shutil.copytree(copy, live, dirs_exist_ok=True)
        server.start()

    return lose_tail


def run_in_child(job):
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.parametrize("user", ["", "app:secret@"], ids=["with INFO", "without"])
def test_backups_and_new_replicas_keep_the_answers(server, tmp_path, user, caplog):
    store = connect(server, user)
    put(store, "a")
    before = ticket(store)
    client = shutil.which("redis-cli") or shutil.which("valkey-cli")
    backup = [client, "-h", HOST, "-p", str(server.port), "--rdb", tmp_path / "backup.rdb"]
    subprocess.run(backup, check=True, capture_output=True)
    assert find(connect(server, user), "a")
    with RedisServer(tmp_path / "replica", *NO_INFO) as replica:
        replica.follow(server)
        assert store.put(draft("b"), before)
        with pytest.raises(StoreError, match=r"primary|read only"):
            find(connect(replica, user), "a")
    assert (present(store, "ab"), dropped(store), caplog.text) == ("ab", {}, "")


@pytest.mark.parametrize("stop", ["shut_down", "kill"])
@pytest.mark.parametrize("stays_open", [True, False])
def test_a_restart_from_a_whole_file_keeps_the_answers(server, stop, stays_open):
    store = connect(server)
    put(store, "a", "x")
    last, before = put(store, "b"), ticket(store)
    store.invalidate(hashed("x"))
    for _ in range(2):
        if not stays_open:
            store.close()
        getattr(server, stop)()
        server.start()
        store = store if stays_open else connect(server)
        assert (present(store, "ab"), dropped(store)) == ("b", {})
    assert store.put(draft("a", "x"), before) is None
    assert put(store, "c") > last


def test_a_process_that_exits_without_closing_is_not_waited_for(server):
    kept = []
    run_in_child(lambda: (kept.append(connect(server)), put(kept[0], "a")))
    server.restart()
    assert find(connect(server), "a")


def test_idle_workers_report_by_themselves(server, make_cache):
    one, two = make_cache(server.url), make_cache(server.url)
    for cache in (one, two):
        assert cache.get_or_compute(QUESTION, lambda: "first") == "first"
    server.shut_down()
    server.start()
    three = make_cache(f"{server.url}?socket_timeout=10")
    assert three.get_or_compute(REWORDED, never) == "first"


@pytest.mark.parametrize("remover", ["reports first", "reports last", "has gone"])
def test_a_lost_tail_brings_no_answer_back(server, remover, caplog):
    store, bystander = connect(server), connect(server)
    put(bystander, "a", "x")
    lose_tail = back_up_file(server)
    store.invalidate(hashed("x"))
    if remover == "has gone":
        store.close()
    lose_tail()
    with ThreadPoolExecutor() as pool:
        if remover == "reports first":
            ticket(store)
        found = pool.submit(find, bystander, "a")
        if remover == "reports last":
            wait_until(lambda: server.admin.zcount(WITNESSES, 0, 0) == 1)
            ticket(store)
        assert found.result() is None
    cause = "redis_unconfirmed" if remover == "has gone" else "redis_rewound"
    assert dropped(bystander) == {cause: 1}
    assert f"{cause}: 1 " in caplog.text


def test_a_loss_is_noticed_late_though_new_writes_have_covered_it(server):
    with closing(connect(server)) as store:
        put(store, "a", "x")
    lose_tail = back_up_file(server)
    store = connect(server)
    store.invalidate(hashed("x"))
    lose_tail()
    newcomer = connect(server)
    for name in "bcdef":
        put(newcomer, name)
    assert find(store, "a") is find(newcomer, "a") is None


def test_a_second_restart_does_not_hide_what_the_first_lost(server):
    store, other = connect(server), open_store(f"{server.url}?socket_timeout=0.2")
    put(store, "a", "x")
    lose_tail = back_up_file(server)
    store.invalidate(hashed("x"))
    lose_tail()
    with pytest.raises(StoreError, match="waiting for other workers"):
        ticket(other)
    server.restart()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(find, (store, other), "aa")) == [None, None]


def test_a_lost_pause_is_put_back(server):
    store = connect(server)
    lose_tail = back_up_file(server)
    store.set_paused("all", True)
    lose_tail()
    assert store.read(digest(""), NOW).paused == {"all"}


def test_a_new_processs_removal_outlasts_the_time_in_which_a_crash_could_lose_the_process(server):
    with closing(connect(server)) as store:
        put(store, "a", "x")
    lose_tail = back_up_file(server)
    script = connect(server)
    with ThreadPoolExecutor() as pool:
        removal = pool.submit(script.invalidate, hashed("x"))
        wait_until(lambda: not server.admin.exists("semcache:{semcache}:records"))
        lose_tail()
        if isinstance(removal.exception(), StoreError):  # The crash cut it short, and it says so.
            script.invalidate(hashed("x"))
    assert find(connect(server), "a") is None


def test_a_killed_worker_is_forgotten_after_a_while(server):
    run_in_child(lambda: (store := connect(server), put(store, "a"), os._exit(0)))
    ((name, last_call),) = server.admin.zrange(WITNESSES, 0, -1, withscores=True)
    server.admin.zadd(WITNESSES, {name: last_call - 11e6})
    store = connect(server)
    server.restart()
    assert find(store, "a")


def test_waiting_for_reports_costs_a_request_one_timeout(server):
    silent, store = connect(server), open_store(f"{server.url}?socket_timeout=0.2")
    put(silent, "a")
    server.restart()
    with pytest.raises(StoreError, match="waiting for other workers"):
        find(store, "a")
    assert find(silent, "a") == find(store, "a") is not None


@pytest.mark.parametrize("event", ["restart", "failover"])
def test_without_info_a_new_process_is_served_no_invalidated_answer(server, tmp_path, event):
    with RedisServer(tmp_path / "replica", *NO_INFO) as replica:
        replica.follow(server)
        with closing(connect(server, "app:secret@")) as store:
            put(store, "a", "x")
        wait_until(lambda: replica.admin.exists("semcache:{semcache}:records"))
        replica.admin.replicaof("NO", "ONE")
        lose_tail = back_up_file(server)
        with closing(connect(server, "app:secret@")) as store:
            assert store.invalidate(hashed("x")) == 1
        lose_tail()
        newcomer = connect(server if event == "restart" else replica, "app:secret@")
        assert (find(newcomer, "a"), dropped(newcomer)) == (None, {"redis_replaced": 1})
        assert put(newcomer, "b") == find(newcomer, "b").id


def test_a_server_that_has_no_info_command_works(tmp_path):
    require_server()
    with RedisServer(tmp_path, "--rename-command", "INFO", "") as server:
        put(connect(server), "a")
        assert find(connect(server), "a")


@pytest.mark.parametrize("users", [("", "app:secret@"), ("app:secret@", "")])
def test_users_with_and_without_info_share_the_answers(server, users):
    stores = []
    for name, user in zip("ab", users, strict=True):
        stores.append(connect(server, user))
        put(stores[-1], name)
    assert [present(store, "ab") for store in stores] == ["ab", "ab"]


def test_flushing_the_scripts_keeps_the_answers(server):
    store = connect(server)
    put(store, "a")
    server.admin.script_flush()
    assert find(connect(server), "a") == find(store, "a") is not None


def test_a_loss_shows_in_the_log_and_the_stats_and_a_clear_does_not(server, make_cache, caplog):
    cache = make_cache(server.url)
    connect(server).clear()
    cache.get_or_compute(QUESTION, lambda: "first")
    assert not caplog.text
    server.admin.delete("semcache:{semcache}:links")
    assert cache.get_or_compute(QUESTION, lambda: "second") == "second"
    stats = cache.stats()
    assert (stats.evictions, stats.errors) == ({"redis_key_lost": 1}, {"redis_data_lost": 1})
    server.admin.flushall()
    eventually(lambda: cache.stats().errors == {"redis_data_lost": 1})
    assert [caplog.text.count(cause) for cause in ("redis_key_lost", "redis_emptied")] == [1, 1]


def test_no_run_of_crashes_brings_an_invalidated_answer_back(server):
    rng, stores, valid = random.Random(3), [connect(server) for _ in range(3)], set()
    lose_tail, hits = back_up_file(server), 0
    with ThreadPoolExecutor(3) as pool:
        for _ in range(150):
            store, name, roll = rng.choice(stores), rng.choice("abcd"), rng.random()
            if roll < 0.45:
                put(store, name, name)
                valid.add(name)
            elif roll < 0.65:
                store.invalidate(hashed(name))
                valid.discard(name)
            elif roll < 0.8:
                lose_tail = back_up_file(server)
            else:
                rng.choice([server.restart, lose_tail])()
                for found in pool.map(present, rng.sample(stores, 3), ["abcd"] * 3):
                    assert set(found) <= valid
                    hits += len(found)
    assert hits
