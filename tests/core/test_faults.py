"""The cache under crashes, forks, threads and a broken store."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import pytest

from semcache_integrations import Answer, ModelError, Request, SemanticCache, StoreError
from semcache_integrations.stores import database
from tests.core.asking import QUESTION, REWORDED, HashedEmbeddings, Model, eventually, never

forking = multiprocessing.get_context("fork")


def in_child(work):
    """Return what `work` returns in a forked process."""
    receiver, sender = forking.Pipe(duplex=False)
    child = forking.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(60), "The child hangs."
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def write_until_killed(path, round, acknowledge):
    cache = SemanticCache(path, embedder=HashedEmbeddings())
    for n in count():
        question = f"What is item {n} of round {round}?"
        cache.get_or_compute(question, lambda: f"It is {question}")  # noqa: B023
        acknowledge.send(question)


def test_every_acknowledged_write_survives_kill_9(make_cache, tmp_path):
    rng, acknowledged = random.Random(0), []
    for round in range(20):
        receiver, sender = forking.Pipe(duplex=False)
        writer = forking.Process(target=write_until_killed, args=(tmp_path / "a.db", round, sender))
        writer.start()
        sender.close()
        acknowledged.append(receiver.recv())
        time.sleep(rng.uniform(0, 0.04))
        os.kill(writer.pid, signal.SIGKILL)
        writer.join()
        with pytest.raises(EOFError):
            while True:
                acknowledged.append(receiver.recv())
    cache = make_cache(tmp_path / "a.db")
    assert all(cache.get_or_compute(each, never) == f"It is {each}" for each in acknowledged)
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("file", [None, "a.db"])
def test_sixteen_threads_leave_store_and_indexes_in_agreement(make_cache, tmp_path, file):
    cache = make_cache(file and tmp_path / file, embedder=HashedEmbeddings(), max_entries=40)

    def work(seed):
        rng = random.Random(seed)
        for _ in range(80):
            tenant, item, roll = rng.choice("abc"), rng.randrange(40), rng.random()
            if roll < 0.05:
                cache.invalidate(f"source {item % 4}")
            elif roll < 0.052:
                cache.clear()
            else:
                right = f"{tenant} has item {item}."
                with cache.scope(tenant=tenant):
                    question, source = f"What is item {item}?", f"source {item % 4}"
                    assert cache.get_or_compute(question, right.strip, sources=source) == right

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    assert cache.stats().errors == {}
    store, indexes = cache._pipeline.store, cache._pipeline.indexes
    indexes.follow()
    assert indexes._spaces
    for name, space in indexes._spaces.items():
        assert sorted(space.index.ids() if space.index else []) == store.vectors(name, 0, 100)[0]


COLD_BURST = """
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch
from simplemma.strategies import DefaultDictionaryFactory as Factory
from semcache_integrations import SemanticCache

cache = SemanticCache()
spy = patch.object(Factory, "get_dictionary", autospec=True, side_effect=Factory.get_dictionary)
with spy as loads, ThreadPoolExecutor(16) as pool:
    list(pool.map(lambda n: cache.get_or_compute(f"Where is gate {n}?", str), range(16)))
print(loads.call_count)
"""


def test_a_burst_at_start_up_loads_the_dictionary_once():
    assert subprocess.check_output([sys.executable, "-c", COLD_BURST], text=True).strip() == "1"


@pytest.mark.parametrize("file", [None, "a.db"])
def test_a_forked_worker_can_use_a_warm_cache(make_cache, tmp_path, file):
    cache = make_cache(file and tmp_path / file)
    cache.warm_up()
    cache.get_or_compute(QUESTION, lambda: "Parent's.")

    def child():
        cache.get_or_compute("What is a fork?", lambda: "Child's.")
        return cache.get_or_compute(REWORDED, never), cache.stats().requests

    cache.drain()
    assert in_child(child) == ("Parent's.", 3)
    seen = cache.get_or_compute("What's a fork?", lambda: "Parent's.")
    assert seen == ("Child's." if file else "Parent's.")


def test_a_locked_store_still_serves_fails_no_call_and_recovers(
    make_cache, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(database, "PATIENT_TIMEOUT", database.REQUEST_TIMEOUT / 10)
    cache, model = make_cache(tmp_path / "a.db"), Model()
    cache.get_or_compute(QUESTION, model)
    with closing(sqlite3.connect(tmp_path / "a.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert cache.get_or_compute(REWORDED, never) == "Answer 1."
        for n in range(2, 6):
            assert cache.get_or_compute("What is a lock?", model) == f"Answer {n}."
        with pytest.raises(StoreError):
            cache.invalidate("faq")
        assert cache.stats().not_stored == {"store_error": 4}
    assert len(caplog.records) == 1
    eventually(lambda: len({cache.get_or_compute("What is a lock?", model) for _ in "ab"}) == 1)


def test_a_full_disk_fails_no_call(make_cache, tmp_path):
    cache = make_cache(tmp_path / "a.db")
    cache.get_or_compute(QUESTION, lambda: "Stored.")

    def child():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**17, 2**17))
        answers = {cache.get_or_compute(QUESTION, Model(), model=str(n)) for n in range(20)}
        return answers, cache.get_or_compute(QUESTION, never), cache.stats().not_stored

    answers, stored, not_stored = in_child(child)
    assert (answers, stored) == ({"Answer 1."}, "Stored.")
    assert not_stored["store_error"] > 0


@pytest.mark.parametrize("role", ["embedder", "verifier"])
def test_a_model_that_will_not_load_leaves_the_exact_layer(make_cache, tmp_path, caplog, role):
    (tmp_path / "config.json").write_text("{")
    cache, model = make_cache(**{role: str(tmp_path)}), Model()
    other = "What are the steps to reset my password?"
    answers = [cache.get_or_compute(each, model) for each in (QUESTION, other, QUESTION)]
    assert answers == ["Answer 1.", "Answer 2.", "Answer 1."]
    assert cache.stats().errors["model_error"] >= 1
    assert [record.name for record in caplog.records].count("semcache_integrations") == 1
    with pytest.raises(ModelError):
        cache.warm_up()


def test_an_app_starts_on_a_full_disk_and_caches_once_there_is_room(tmp_path):
    def child():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        cache, model = SemanticCache(tmp_path / "a.db", embedder=HashedEmbeddings()), Model()
        first = cache.get_or_compute(QUESTION, model)
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: len({cache.get_or_compute(QUESTION, model) for _ in "ab"}) == 1)
        return first

    assert in_child(child) == "Answer 1."


def test_a_running_cache_follows_its_file_when_that_is_deleted(make_cache, tmp_path):
    cache, model = make_cache(tmp_path / "a.db"), Model()
    cache.get_or_compute(QUESTION, model)
    for file in tmp_path.iterdir():
        file.unlink()
    assert cache.get_or_compute(QUESTION, model) == "Answer 2."
    assert make_cache(tmp_path / "a.db").clear() == 1


def test_a_restored_backup_gives_no_tenant_the_ids_of_another(make_cache, tmp_path):
    make_cache(tmp_path / "a.db").close()
    shutil.copy(tmp_path / "a.db", tmp_path / "backup.db")
    cache, backup = make_cache(tmp_path / "a.db"), make_cache(tmp_path / "backup.db")
    with cache.scope(tenant="acme"):
        for _ in range(2):
            cache.get_or_compute(REWORDED, lambda: "Acme's.")
        cache.get_or_compute("What is a backup?", Model())
    with backup, backup.scope(tenant="globex"):
        for question in (QUESTION, "What is a backup?"):
            backup.get_or_compute(question, lambda: "Globex's.")
    for file in tmp_path.glob("a.db*"):
        file.unlink()
    (tmp_path / "backup.db").rename(tmp_path / "a.db")
    with cache.scope(tenant="acme"):
        assert cache.get_or_compute(QUESTION, lambda: "Fresh.") == "Fresh."


@pytest.mark.parametrize("by", ["sources", "entry"])
@pytest.mark.parametrize("erased", ["enable", "disable"])
def test_invalidated_text_is_in_no_file_not_even_in_a_sample(make_cache, tmp_path, by, erased):
    cache, ids = make_cache(tmp_path / "a.db"), {}
    for verb in ("enable", "disable"):
        miss = cache.lookup(Request(f"How do I {verb} deletion protection?"))
        ids[verb] = cache.admit(miss, Answer(f"Tick {verb}.", sources=(verb,)))
    assert [sample.cached_answer for sample in cache.samples()] == ["Tick enable."]
    cache.invalidate(**{by: erased if by == "sources" else ids[erased]})
    assert not any(erased.encode() in file.read_bytes() for file in tmp_path.iterdir())
    assert cache.samples() == []


def refresh(cache):
    with cache.refresh(), cache.scope(tenant="acme"):
        cache.get_or_compute(QUESTION, lambda: "New.", sources="faq")


@pytest.mark.parametrize(
    "remove",
    [
        lambda cache: cache.pause(tenant="acme"),
        lambda cache: cache.invalidate("faq"),
        lambda cache: cache.invalidate(scope={"tenant": "acme"}),
        lambda cache: cache.invalidate(entry=1),
        refresh,
    ],
)
def test_a_removal_holds_on_a_full_disk_and_is_written_later(make_cache, tmp_path, remove):
    def ask(cache, answer):
        served = []
        for tenant, source in (("acme", "faq"), ("globex", "guide")):
            with cache.scope(tenant=tenant):
                served.append(cache.get_or_compute(QUESTION, lambda: answer, sources=source))
        return served

    def child():
        cache = SemanticCache(tmp_path / "a.db", embedder=HashedEmbeddings())
        ask(cache, "Old.")
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        with suppress(StoreError):
            remove(cache)
        meanwhile = ask(cache, "Fresh.")
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        cache.drain()
        return meanwhile

    assert in_child(child) == ["Fresh.", "Old."]
    later = make_cache(tmp_path / "a.db", embedder=HashedEmbeddings())
    assert ask(later, "Fresh.") == ["Fresh.", "Old."]


@pytest.mark.parametrize("size", [50, 3000, 20_000, -4096])
def test_a_truncated_store_names_the_cause_and_the_cure(make_cache, tmp_path, size):
    make_cache(tmp_path / "a.db").close()
    (tmp_path / "cut.db").write_bytes((tmp_path / "a.db").read_bytes()[:size])
    with pytest.raises(StoreError, match=r"truncated.*delete it"):
        make_cache(tmp_path / "cut.db")


def test_a_closed_cache_sends_requests_to_the_model(make_cache, tmp_path):
    with make_cache(tmp_path / "a.db") as cache:
        cache.get_or_compute(QUESTION, lambda: "Stored.")
    assert cache.get_or_compute(QUESTION, lambda: "Fresh.") == "Fresh."
    assert make_cache(tmp_path / "a.db").stats().requests == 1
