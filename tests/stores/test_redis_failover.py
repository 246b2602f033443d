"""RedisStore behind Sentinel and on Redis Cluster."""

import traceback
from contextlib import suppress

import pytest

from semcache_integrations.errors import StoreError
from semcache_integrations.stores import open_store
from tests.redis_server import (
    HOST,
    RedisServer,
    cluster,
    require_server,
    sentinel_group,
    wait_until,
)
from tests.stores.contract import NOW, find, hashed, present, put

RECORDS = "semcache:{semcache}:records"


@pytest.fixture(autouse=True)
def needs_a_server():
    require_server()


def once_it_works(action):
    results = []

    def attempt():
        with suppress(StoreError):
            results.append(action())
        return results

    wait_until(attempt)
    return results[0]


def make_lag(replica, primary):
    wait_until(lambda: replica.admin.keys(RECORDS))
    primary.cut_off_replicas()


def test_a_sentinel_failover_to_a_lagging_replica_is_followed(tmp_path, caplog):
    with sentinel_group(tmp_path) as (url, _, primary, replica):
        store = open_store(url)
        put(store, "a", "x")
        make_lag(replica, primary)
        assert store.invalidate(hashed("x")) == 1
        primary.kill()
        newcomer = open_store(url)
        assert once_it_works(lambda: present(newcomer, "a")) == ""
        assert once_it_works(lambda: put(store, "b")) == find(newcomer, "b").id
        assert store.totals(NOW).counters["evicted:redis_replaced"] == 1
        assert "failed over" in caplog.text


def test_a_former_primary_that_still_answers_is_left_before_an_invalidation_returns(tmp_path):
    with sentinel_group(tmp_path) as (url, sentinel, primary, replica):
        store = open_store(url)
        put(store, "a", "x")
        sentinel.fail_over()
        wait_until(replica.is_primary)
        operator = open_store(url)
        once_it_works(lambda: operator.invalidate(hashed("x")))
        assert primary.admin.exists(RECORDS)
        assert find(store, "a") is None


def test_sentinels_have_their_own_password_and_a_dead_one_is_passed_over(tmp_path):
    with (
        sentinel_group(tmp_path, "hunter2") as (_, sentinel, primary, _),
        RedisServer(tmp_path / "dead") as dead,
    ):
        dead.kill()
        url = f"redis://{HOST}:{dead.port},{HOST}:{sentinel.port}/2?sentinel=main"
        assert put(open_store(f"{url}&sentinel_password=hunter2"), "a")
        assert list(primary.admin.info("keyspace")) == ["db2"]
        for mistake, advice in [
            ("&sentinel_password=hunter22", "sentinel_password"),
            ("&sentinel_password=hunter2&sentinel=other", "knows no primary"),
        ]:
            with pytest.raises(StoreError, match=advice) as raised:
                open_store(f"{sentinel.url}?sentinel=main{mistake}")
            assert "hunter2" not in "".join(traceback.format_exception_only(raised.value))
        with pytest.raises(StoreError, match=r"\?sentinel=NAME"):
            open_store(f"redis://:hunter2@{HOST}:{sentinel.port}")


def test_several_plain_servers_are_refused(tmp_path):
    with (
        RedisServer(tmp_path / "a") as one,
        RedisServer(tmp_path / "b") as two,
        pytest.raises(StoreError, match="Several hosts need a cluster"),
    ):
        open_store(f"redis://{HOST}:{one.port},{HOST}:{two.port}")


def test_any_node_of_a_cluster_leads_to_the_cache_also_after_its_slot_moves(tmp_path):
    with cluster(tmp_path) as (owner, replica, target, other):
        stores = [open_store(node.url) for node in (owner, replica, target)]
        put(stores[0], "a", "x")
        put(stores[1], "b")
        assert stores[2].lease("q", "me", 60)
        assert stores[2].invalidate(hashed("x")) == 1
        assert [present(store, "ab") for store in stores] == ["b"] * 3
        with pytest.raises(StoreError, match=r"cluster mode|DB index"):
            open_store(f"redis://{HOST}:{owner.port}/1")

        slot = owner.cluster("KEYSLOT", RECORDS)
        target.cluster("SETSLOT", slot, "IMPORTING", owner.cluster("MYID"))
        owner.cluster("SETSLOT", slot, "MIGRATING", target.cluster("MYID"))
        owner.admin.migrate(HOST, target.port, owner.cluster("GETKEYSINSLOT", slot, 99), 0, 9000)
        for node in (target, owner, other):
            node.cluster("SETSLOT", slot, "NODE", target.cluster("MYID"))
        put(stores[0], "c")
        assert [present(store, "ac") for store in stores] == ["c"] * 3
        assert target.admin.exists(RECORDS)


def test_a_cluster_failover_to_a_lagging_replica_is_followed(tmp_path):
    with cluster(tmp_path) as (owner, replica, other, _):
        store = open_store(owner.url)
        put(store, "a", "x")
        make_lag(replica, owner)
        assert store.invalidate(hashed("x")) == 1
        owner.kill()
        newcomer = open_store(f"redis://{HOST}:{owner.port},{HOST}:{other.port}")
        assert once_it_works(lambda: present(newcomer, "a")) == ""
        assert once_it_works(lambda: put(store, "b")) == find(newcomer, "b").id
        assert store.totals(NOW).counters["evicted:redis_replaced"] == 1
