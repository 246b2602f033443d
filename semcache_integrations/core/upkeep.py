"""The work that no request should wait for."""

import atexit
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import parent_process
from multiprocessing.util import Finalize
from weakref import WeakSet

from ..errors import StoreError
from ..index import Indexes
from ..primitives.forks import after_fork
from ..stores.base import CULL_LIMIT
from ..stores.breaker import Breaker
from ..telemetry.events import Event
from ..telemetry.recorder import Recorder
from .singleflight import Flights

TICK = 0.2
CLOSE_TIMEOUT = 3.0
IDLE_CULL = 60.0
"""Seconds between looks for expired entries when there is no traffic."""


class Housekeeper:
    """It culls only after the first request, so a script that invalidates evicts nothing."""

    def __init__(
        self,
        breaker: Breaker,
        indexes: Indexes,
        flights: Flights,
        recorder: Recorder,
        chores: Sequence[Callable[[], None]],
        max_entries: int | None,
        clock: Callable[[], float],
    ) -> None:
        self._breaker = breaker
        self._indexes = indexes
        self._flights = flights
        self._recorder = recorder
        self._chores = chores
        self._max_entries = max_entries
        self._clock = clock
        self._stopping = False
        self._after_fork()
        after_fork(self)
        _unclosed.add(self)

    def _after_fork(self) -> None:
        self._lock = threading.RLock()
        self._flushing = threading.RLock()
        self._used: dict[int, None] = {}
        self._thread: threading.Thread | None = None
        self._cull_due = self._is_serving = False

    def saw_request(self) -> None:
        self._cull_due = self._is_serving = True
        self.start()

    def start(self) -> None:
        if self._thread is None:
            with self._lock:
                if self._thread is None:
                    self._thread = threading.Thread(target=self._work, name="semcache", daemon=True)
                    self._thread.start()
                    # Its children leave without running `atexit`.
                    if parent_process():
                        Finalize(None, _flush_at_exit, exitpriority=0)

    def used(self, entry_id: int) -> None:
        with self._lock:
            self._used.pop(entry_id, None)
            self._used[entry_id] = None

    def make_room(self) -> None:
        """After a write, so that the cap holds at once. If it fails, the next tick tries again."""
        self._cull_due = True
        with suppress(StoreError):
            self._cull_due = self._cull()

    def _cull(self) -> bool:
        """Remove a bounded batch of entries. Return whether more may be due."""
        with self._lock:
            used, self._used = list(self._used), {}
        culled = self._breaker.store.cull(used, self._max_entries, self._clock())
        for reason, count in zip(("expired", "capacity"), culled, strict=True):
            if count:
                self._recorder.emit(Event("evicted", reason, count=count))
        return CULL_LIMIT in culled

    def flush(self, batches: int = 1_000_000) -> None:
        store = self._breaker.store
        with self._flushing:
            try:
                self._breaker.probe()
                for chore in self._chores:
                    chore()
                for _ in range(batches):
                    due, self._cull_due = self._cull_due, False
                    if not (due and self._cull()):
                        break
                    self._cull_due = True
                self._recorder.flush(store.add_counts, store.add_notes)
            except Exception as error:
                self._recorder.log_fault(error)

    def counts(self) -> tuple[int, dict[str, float]]:
        """Return the number of entries, and the store's counters plus any it could not take."""
        with self._flushing:
            self.flush()
            entries, stored = self._breaker.store.totals(self._clock())
            counts = self._recorder.pending()
        return entries, counts | {name: n + counts.get(name, 0) for name, n in stored.items()}

    def stop_soon(self) -> None:
        """For a finaliser, which may run in any thread and so must not take a lock."""
        self._stopping = True

    def close(self) -> None:
        """May run in a signal handler, on top of a request that holds any of the cache's locks."""
        self._stopping = True
        self._flights.land_all()
        if self._flushing.acquire(timeout=CLOSE_TIMEOUT):
            try:
                if self in _unclosed:
                    _unclosed.discard(self)
                    self.flush(batches=1)
            finally:
                self._flushing.release()

    def _work(self) -> None:
        culled_at = time.monotonic()
        while True:
            time.sleep(TICK)
            if self._stopping:
                return self.close()
            if self._is_serving and time.monotonic() - culled_at > IDLE_CULL:
                culled_at, self._cull_due = time.monotonic(), True
            try:
                self._flights.renew()
                self.flush(batches=1)
                self._indexes.follow()
                if self._is_serving:
                    # A Redis that has restarted keeps its answers only if its workers check in.
                    self._breaker.store.read("", 0.0)
            except Exception as error:
                if not self._stopping:
                    self._recorder.log_fault(error)


_unclosed: WeakSet[Housekeeper] = WeakSet()


@atexit.register
def _flush_at_exit() -> None:
    for housekeeper in list(_unclosed):
        housekeeper.close()
