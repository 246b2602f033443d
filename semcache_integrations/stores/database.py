"""Opens a SQLite database of ours, and lends its connections to one thread at a time."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..errors import StoreError
from ..primitives.forks import around_fork
from .codec import FORMAT_VERSION

APPLICATION_ID = int.from_bytes(b"semc")
REQUEST_TIMEOUT = 1.0
"""Seconds that a request waits for a lock before it goes on without the cache."""
PATIENT_TIMEOUT = 15.0
"""For what must not be dropped, such as an invalidation."""

_TURNS = 5
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class _Line:
    """A connection, opened on first use, and the lock on it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.connection: sqlite3.Connection | None = None
        self.inode: int | None = None
        self.successes = 0

    def hang_up(self) -> None:
        connection, self.connection = self.connection, None
        if connection is not None:
            connection.close()


class Database:
    def __init__(self, path: Path | None, create: bool) -> None:
        self._path = path
        self._create = create
        self._closed = False
        self._writer = _Line()
        # A file has a second connection, so that reads go on while a write waits for the lock.
        self._reader = self._writer if path is None else _Line()
        self._lines = list(dict.fromkeys([self._writer, self._reader]))
        around_fork(self)
        try:
            with self._reader.lock:
                self._connection(self._reader)
        except (OSError, sqlite3.Error) as error:
            # A full disk or a lock must not keep the app from starting. Each use tries again.
            if not (create and _code(error) in _PASSING):
                raise self._failure("open", error, " Check the path.") from error

    def __str__(self) -> str:
        return str(self._path or "the store in memory")

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run one statement, which sees one state of the database."""
        line = self._reader
        self._take(line, REQUEST_TIMEOUT)
        try:
            rows = self._connection(line).execute(sql, values).fetchall()
            line.successes += 1
            return rows
        except (OSError, sqlite3.Error) as error:
            raise self._failure("read", error) from error
        finally:
            line.lock.release()

    @contextmanager
    def transaction(
        self, timeout: float = REQUEST_TIMEOUT, scrub: bool = False
    ) -> Iterator[sqlite3.Connection]:
        line = self._writer
        deadline = time.monotonic() + timeout
        self._take(line, timeout)
        try:
            # BEGIN comes inside, so that a Ctrl-C just after it still rolls back and unlocks.
            with self._connection(line) as connection:
                _when_free(connection, "BEGIN IMMEDIATE", deadline)
                yield connection
            if scrub:
                _empty_wal(connection)
            line.successes += 1
        except (OSError, sqlite3.Error) as error:
            raise self._failure("write to", error) from error
        finally:
            line.lock.release()

    def erasure(self) -> AbstractContextManager[sqlite3.Connection]:
        """A patient transaction, after which the WAL is emptied of the deleted text."""
        return self.transaction(PATIENT_TIMEOUT, scrub=True)

    def close(self) -> None:
        self._closed = True
        for line in self._lines:
            # A signal handler that closes the cache may have interrupted the lock's holder.
            if line.lock.acquire(timeout=REQUEST_TIMEOUT):
                line.hang_up()
                line.lock.release()

    def _failure(self, action: str, error: Exception, advice: str = "") -> StoreError:
        if _code(error) == sqlite3.SQLITE_CORRUPT:
            return _damaged(self)
        return StoreError(f"Cannot {action} {self}: {error}.{advice}")

    def _take(self, line: _Line, timeout: float) -> None:
        # The lock isn't fair. To be passed over while others succeed is no fault of the store.
        for _ in range(_TURNS):
            before = line.successes
            if line.lock.acquire(timeout=timeout):
                return
            if line.successes == before:
                break
        raise StoreError(f"Cannot use {self}: another thread has held it for {timeout:g} s.")

    def _connection(self, line: _Line) -> sqlite3.Connection:
        # Once the file is deleted or replaced, other processes' invalidations go to the new one.
        if self._path and line.inode != _inode(self._path):
            line.hang_up()
        if line.connection is None:
            if self._closed:
                raise StoreError("The cache is closed. Make a new one.")
            if self._path is None:
                line.connection = _connect(":memory:")
                line.connection.executescript(_schema())
            else:
                _prepare(self._path, self._create)
                line.inode = _inode(self._path)
                # The writer waits in `_when_free` instead.
                timeout = 0 if line is self._writer else REQUEST_TIMEOUT
                line.connection = _connect(f"{self._path.as_uri()}?mode=rw", timeout)
        return line.connection

    def _pause(self) -> None:
        for line in self._lines:
            line.lock.acquire()
            # SQLite's file locks go wrong in a child that inherits a connection, even unused.
            if self._path is not None:
                line.hang_up()

    def _resume(self) -> None:
        for line in self._lines:
            line.lock.release()


def _damaged(store: object) -> StoreError:
    return StoreError(
        f"{store} is damaged, or was truncated, as by a copy that did not finish. Restore a "
        "backup, or delete it with its -wal and -shm files to start with an empty cache."
    )


def _connect(uri: str, timeout: float = REQUEST_TIMEOUT) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, uri=True, timeout=REQUEST_TIMEOUT, isolation_level=None, check_same_thread=False
    )
    try:
        # NORMAL loses nothing when a process dies. Only a power cut can undo the last commits.
        connection.executescript(
            f"""PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
            PRAGMA journal_size_limit = 16777216; PRAGMA busy_timeout = {timeout * 1000:.0f};"""
        )
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _prepare(path: Path, create: bool) -> None:
    """Make sure that the file is a store of our format, and write to no other."""
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
    elif not path.exists():
        raise StoreError(f"There is no store at {path}. Check the path.")
    foreign = StoreError(f"{path} is not a semcache store, and was left alone. Use another path.")
    # Closing a writable connection would fold someone else's WAL into their file.
    mode = "ro" if path.stat().st_size and Path(f"{path}-wal").exists() else "rw"
    try:
        with closing(_connect(f"{path.as_uri()}?mode={mode}")) as connection:
            if create and _pragma(connection, "page_count") == 0:
                _adopt(connection, path)
            if _pragma(connection, "application_id") != APPLICATION_ID:
                raise foreign
            if (version := _pragma(connection, "user_version")) != FORMAT_VERSION:
                raise StoreError(
                    f"{path} has format {version}, and this release reads format "
                    f"{FORMAT_VERSION}. Upgrade semcache-integrations, or use another path."
                )
            _when_free(connection, "PRAGMA journal_mode = WAL", time.monotonic() + REQUEST_TIMEOUT)
    except sqlite3.Error as error:
        if _code(error) == sqlite3.SQLITE_NOTADB:
            raise foreign from None
        raise


def _schema() -> str:
    return (
        files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
        + f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
    )


def _adopt(connection: sqlite3.Connection, path: Path) -> None:
    """Lay out an empty file, unless a worker that started with this one gets there first."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if path.stat().st_size > 0:
            connection.rollback()
            return
        path.chmod(0o600)
        # Not `executescript`, which would end the transaction.
        statement = ""
        for piece in _schema().split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement):
                connection.execute(statement)
                statement = ""


def _empty_wal(connection: sqlite3.Connection) -> None:
    """A reader keeps it from being emptied, but ours read for only a moment."""
    with suppress(sqlite3.Error):
        for _ in range(50):
            if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                return
            time.sleep(0.002)


def _inode(path: Path) -> int | None:
    try:
        return os.stat(path).st_ino  # noqa: PTH116  # On every lookup, and Path.stat is slower.
    except FileNotFoundError:
        return None


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


def _when_free(connection: sqlite3.Connection, sql: str, deadline: float) -> None:
    """Retry often. SQLite's own handler backs off to 100 ms, and starves beside a busy writer."""
    pause = 0.0002
    while True:
        try:
            connection.execute(sql)
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(pause * 2, 0.004)
