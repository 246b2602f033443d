import random

import faiss
import numpy as np
import pytest

from semcache_integrations.index import Indexes, resident
from semcache_integrations.index import vectors as vectors_module
from semcache_integrations.index.vectors import VectorIndex
from semcache_integrations.stores import SQLiteStore
from tests.core.asking import eventually
from tests.stores.contract import SPACE, draft, put, ticket


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("dimensions", [100, 384])
def test_a_near_vector_is_found_until_it_is_removed(dimensions, monkeypatch):
    monkeypatch.setattr(vectors_module, "FEW", 300)
    rng = np.random.default_rng(0)
    vectors = unit(rng.standard_normal((1000, dimensions)))
    index, live = VectorIndex(dimensions), set()
    for step in range(3 * len(vectors)):
        id = int(rng.integers(len(vectors)))
        # It grows until it needs sign bits, and shrinks again.
        if id not in live and step < len(vectors):
            index.add([id], vectors[id : id + 1])
            live.add(id)
        elif step >= len(vectors) or step % 7 == 0:
            index.remove(id)
            live.discard(id)
        query = unit(vectors[id] + 0.6 * unit(rng.standard_normal(dimensions)))
        assert index.search(query, 3, 0.7) == [id] * (id in live)
    assert set(index.ids()) == live


def test_vectors_that_all_lean_one_way_are_told_apart():
    rng = np.random.default_rng(0)
    vectors = unit(rng.random((6000, 384)))
    index = VectorIndex(384)
    index.add(range(6000), vectors)
    for id in range(0, 6000, 100):
        assert index.search(unit(vectors[id] + 0.01 * rng.standard_normal(384)), 1, 0.9) == [id]


def test_the_thread_setting_of_the_app_is_left_alone():
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(3)
    VectorIndex(8).search(unit(np.ones(8)), 1, 0)
    after = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(before)
    assert after == 3


def nearest(indexes, store, name, space=SPACE):
    return indexes.search(space, draft(name).vector, 3, 0.98, ticket(store))


def test_an_index_follows_the_store_and_rebuilds_after_a_gap():
    store = SQLiteStore()
    indexes = Indexes(store)
    assert nearest(indexes, store, "a") == []
    a = put(store, "a")
    assert nearest(indexes, store, "a") == [a]
    store.clear()
    b = put(store, "b")
    assert (nearest(indexes, store, "a"), nearest(indexes, store, "b")) == ([], [b])


def test_a_large_index_loads_in_the_background_and_misses_no_change(monkeypatch):
    monkeypatch.setattr(resident, "PAGE", 8)
    store, rng = SQLiteStore(), random.Random(0)
    ids = {f"q{n}": put(store, f"q{n}") for n in range(1000)}
    indexes = Indexes(store)
    for _ in range(200):
        name = rng.choice(list(ids))
        nearest(indexes, store, name)
        ids[name] = put(store, name)
    eventually(lambda: all(id in nearest(indexes, store, name) for name, id in ids.items()))


def test_resident_indexes_are_bounded(monkeypatch):
    monkeypatch.setattr(resident, "RESIDENT", 4)
    store = SQLiteStore()
    indexes = Indexes(store)
    ids = {name: put(store, name, space=name) for name in "abcdefgh"}
    for name in "abcdefgh" * 2:
        assert nearest(indexes, store, name, space=name) == [ids[name]]
    assert list(indexes._spaces) == list("efgh")
