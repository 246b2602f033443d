"""RedisStore on a server that loses data, fails over, fills up or stops."""

from contextlib import suppress

import pytest
from redis.exceptions import OutOfMemoryError

from semcache_integrations.errors import StoreError
from semcache_integrations.primitives.digest import digest
from semcache_integrations.stores import open_store
from semcache_integrations.types import Alias, Note
from tests.core.asking import eventually
from tests.redis_server import HOST, RedisServer, require_server
from tests.stores.contract import NOW, draft, find, hashed, present, put, ticket


@pytest.fixture
def server(tmp_path):
    require_server()
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def store(server):
    return open_store(f"{server.url}?socket_timeout=10")


def paused(store):
    return store.read(digest(""), NOW).paused


def test_a_flush_refuses_earlier_writes_and_ids_keep_growing(server, store):
    first, before = put(store, "a", "x"), ticket(store)
    store.add_notes([Note("kind", 1)], 5)
    (note,) = store.notes("kind", NOW)
    store.invalidate(hashed("x"))
    server.admin.flushall()
    newcomer = open_store(server.url)
    assert store.put(draft("b", "x"), before) is None
    assert store.changes(before, 10) is None
    assert put(newcomer, "c") > first
    newcomer.add_notes([Note("kind", 2)], 5)
    assert [later.body for later in store.notes("kind", NOW, after=note.id)] == [2]


def test_the_loss_of_any_one_key_drops_the_answers(server, store):
    def use():
        id = put(store, "a", "x")
        store.add_notes([Note("kind", 1, id, NOW + 9)], 5)
        store.reject(digest("pair"), digest("p"), id)
        store.set_paused("tenant:one", True)
        store.set_paused("tenant:two", False)
        before = ticket(store)
        store.invalidate(hashed("y"))
        return before

    use()
    keys = set(server.admin.keys()) - {b"semcache:{semcache}:witnesses"}
    assert len(keys) == 11
    for key in keys:
        before = use()
        assert server.admin.delete(key)
        newcomer = open_store(server.url)
        assert newcomer.put(draft("b", "y"), before) is None, key
        assert present(newcomer, "ab") == "", key
        assert paused(store) == {"tenant:one"}, key


def test_real_eviction_never_leaves_an_entry_that_cannot_be_invalidated(server, store):
    server.admin.config_set("maxmemory-policy", "allkeys-random")
    server.admin.config_set("maxmemory", server.admin.info("memory")["used_memory"] + 400_000)
    for n in range(300):
        # A server that frees memory in the background is full until that is done.
        with suppress(StoreError, OutOfMemoryError):
            put(store, f"kept {n}", text="long " * 1000)
            put(store, "q", "x")
            server.admin.set(f"neighbour {n % 3}", "." * 30_000)
        store.invalidate(hashed("x"))
        assert find(store, "q") is None
    assert server.admin.info("stats")["evicted_keys"] > 3


def test_an_old_snapshot_brings_no_answer_back_even_to_a_new_process(server, store):
    put(store, "a", "x")
    store.set_paused("all", True)
    store.reject(digest("pair"), digest("p"), 1)
    store.add_counts({"hits": 3})
    server.admin.save()
    before = ticket(store)
    store.invalidate(hashed("x"))
    last = put(store, "b")
    server.restart()
    assert server.admin.exists("semcache:{semcache}:records")

    newcomer = open_store(server.url)
    assert find(newcomer, "a") is None
    assert store.put(draft("a", "x"), before) is None
    assert put(newcomer, "c") > last
    assert paused(newcomer) == {"all"}
    assert newcomer.rejected([digest("pair")]) == {digest("pair")}
    assert newcomer.totals(NOW).counters == {
        "hits": 3,
        "error:redis_data_lost": 1,
        "evicted:redis_restarted": 1,
    }


def test_keys_restored_by_hand_are_noticed_by_a_running_process(server, store):
    put(store, "a", "x")
    backup = {key: server.admin.dump(key) for key in server.admin.scan_iter()}
    store.invalidate(hashed("x"))
    server.admin.flushall()
    for key, value in backup.items():
        server.admin.restore(key, 0, value)
    assert find(store, "a") is None


def test_failover_to_a_lagging_replica_brings_no_answer_back(server, store, tmp_path):
    with RedisServer(tmp_path / "replica") as replica:
        replica.follow(server)
        put(store, "a", "x")
        eventually(lambda: replica.admin.exists("semcache:{semcache}:records"))
        with pytest.raises(StoreError, match="primary"):
            find(open_store(replica.url), "a")

        bystander = open_store(server.url)
        replica.admin.replicaof("NO", "ONE")
        store.invalidate(hashed("x"))
        # The old primary takes the lagging data and is promoted again, under an open connection.
        server.follow(replica)
        server.admin.replicaof("NO", "ONE")
        for promoted in (server, replica):
            assert promoted.admin.exists("semcache:{semcache}:records")
        assert find(bystander, "a") is None
        assert find(open_store(replica.url), "a") is None


def test_a_running_process_restores_the_pauses_that_a_restart_lost(server, store):
    open_store(server.url).set_paused("tenant:one", True)
    store.set_paused("all", True)
    server.restart()
    newcomer = open_store(server.url)
    assert paused(store) == paused(newcomer) == {"all", "tenant:one"}


@pytest.mark.parametrize("resumed_first", [True, False])
def test_an_idle_process_does_not_undo_a_resume(server, store, resumed_first):
    store.set_paused("all", True)
    operator = open_store(server.url)
    if resumed_first:
        operator.set_paused("all", False)
        operator.clear()
    else:
        server.restart()
        operator.set_paused("all", False)
    assert paused(store) == set()


def test_a_full_server_refuses_entries_and_does_everything_else(server, store):
    ids = {name: put(store, name, name) for name in "abcd"}
    server.admin.config_set("maxmemory", 1)
    server.admin.script_flush()
    for write in (
        lambda: put(store, "a"),
        lambda: store.alias(digest("p"), ids["a"], Alias(0.9, "proof")),
        lambda: store.add_notes([Note("kind", 1)], 5),
    ):
        with pytest.raises(StoreError, match="Lower max_entries"):
            write()
    assert present(store, "abcd") == "abcd"
    assert (store.invalidate(hashed("a")), store.remove(ids["b"])) == (1, 1)
    assert store.cull([ids["c"]], 1, NOW) == (0, 1)
    assert present(store, "abcd") == "c"
    assert store.lease(digest("q"), "me", 60)
    assert store.reject(digest("pair"), digest("p"), ids["c"])
    store.add_counts({"hits": 1})
    store.set_paused("all", True)
    assert paused(store) == {"all"}
    store.set_paused("all", False)
    assert store.clear() == 1


def test_a_server_that_is_down_at_first_is_used_once_it_is_up(server):
    server.kill()
    store = open_store(server.url)
    for action in (lambda: find(store, "q"), lambda: open_store(server.url, create=False)):
        with pytest.raises(StoreError, match=f"{HOST}:{server.port}"):
            action()
    server.start()
    assert put(store, "q")


def test_a_call_to_a_hung_server_is_sent_once_and_its_late_reply_is_not_read(server):
    store = open_store(server.url)
    put(store, "q")
    server.hang()
    with pytest.raises(StoreError, match="Timeout"):
        store.add_counts({"hits": 1})
    server.wake()
    assert find(store, "q").question == "q"
    assert store.totals(NOW).counters == {"hits": 1}
