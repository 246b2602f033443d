import multiprocessing
import sqlite3
import stat
from contextlib import closing

import pytest

from semcache_integrations.errors import ConfigurationError, StoreError
from semcache_integrations.stores import SQLiteStore, open_store, sqlite
from tests.stores.contract import StoreContract, draft, find, hashed, put, ticket


class TestInMemory(StoreContract):
    @pytest.fixture
    def store(self):
        with closing(SQLiteStore()) as store:
            yield store

    @pytest.fixture
    def reopen(self, store):
        return lambda: store


class TestOnDisk(StoreContract):
    @pytest.fixture
    def reopen(self, tmp_path):
        opened = []
        yield lambda: opened.append(SQLiteStore(tmp_path / "a?b #%.db")) or opened[-1]
        for store in opened:
            store.close()

    @pytest.fixture
    def store(self, reopen):
        return reopen()


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("exists", [False, True])
def test_only_the_owner_can_read_the_files(tmp_path, exists):
    if exists:
        (tmp_path / "a.db").touch(0o644)
    with closing(SQLiteStore(tmp_path / "a.db")) as store:
        put(store, "q")
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("my notes\n" * 200), "not a semcache store"),
        (lambda path: path.write_text("x"), "not a semcache store"),
        (lambda path: run_sql(path, "CREATE TABLE entries (a)"), "not a semcache store"),
        (lambda path: run_sql(path, "PRAGMA journal_mode = WAL"), "not a semcache store"),
        (
            lambda path: (SQLiteStore(path).close(), run_sql(path, "PRAGMA user_version = 99")),
            "format 99.*Upgrade",
        ),
    ],
)
def test_a_foreign_or_newer_file_is_refused_and_left_untouched(tmp_path, make, message):
    path = tmp_path / "a.db"
    make(path)
    before = path.read_bytes(), path.stat().st_mode
    with pytest.raises(StoreError, match=message):
        SQLiteStore(path)
    assert (path.read_bytes(), path.stat().st_mode) == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_store_is_not_created_unless_asked(tmp_path):
    with pytest.raises(StoreError, match="no store at"):
        open_store(tmp_path / "a.db", create=False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "location",
    [
        "postgres://u:hunter2@h/db",
        "redis:/:hunter2@h",
        ":hunter2@h:6379/0",
        "localhost:6379",
        "",
        " ",
    ],
)
def test_an_unknown_location_is_refused_without_repeating_it(location):
    with pytest.raises(ConfigurationError, match="Pass a file path") as error:
        open_store(location)
    assert "hunter2" not in str(error.value)


def test_history_is_bounded_and_what_is_older_fails_safe(monkeypatch):
    monkeypatch.setattr(sqlite, "HISTORY", 5)
    store = SQLiteStore()
    old = ticket(store)
    store.invalidate(hashed("x"))
    for n in range(10):
        put(store, f"q{n}")
    store.invalidate(hashed("y"))
    assert store.changes(old, 100) is None
    assert store.put(draft("late", "x"), old) is None


def open_and_write(path, name, barrier):
    barrier.wait()
    put(SQLiteStore(path), name)


def test_workers_that_start_together_share_one_new_file(tmp_path):
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(6)
    path = tmp_path / "new" / "a.db"
    workers = [context.Process(target=open_and_write, args=(path, n, barrier)) for n in "abcdef"]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
    with closing(SQLiteStore(path)) as store:
        assert all(find(store, name) for name in "abcdef")
