"""Runs the judge's work off the request's path, and drops it rather than fall behind."""

import atexit
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakSet

from ..primitives.forks import after_fork


class Job(NamedTuple):
    run: Callable[[], None]
    otherwise: Callable[[], None]
    """Called instead if the job is dropped, or afterwards if it fails."""


CAPACITY = 64
PATIENCE = 10.0
"""Seconds after which a job counts as hung: another thread takes over, and `drain` gives up."""
MAX_THREADS = 4
_GRACE = 0.5

_open: "WeakSet[Backlog]" = WeakSet()


class Backlog:
    """Jobs run in order, one at a time unless one hangs. No thread waits idle."""

    def __init__(
        self, on_error: Callable[[BaseException], None], on_overflow: Callable[[], None]
    ) -> None:
        self._on_error = on_error
        self._on_overflow = on_overflow
        self.closed = False
        self._after_fork()
        after_fork(self)
        _open.add(self)

    def _after_fork(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[Job] = deque()
        self._started: dict[threading.Thread, float] = {}

    def submit(self, run: Callable[[], None], otherwise: Callable[[], None] = lambda: None) -> None:
        """When it is full the oldest job goes, since recent evidence is worth more."""
        with self._changed:
            self._waiting.append(Job(run, otherwise))
            full = self.closed or len(self._waiting) > CAPACITY
            dropped = self._waiting.popleft() if full else None
            if not self.closed:
                self._staff()
        if dropped:
            dropped.otherwise()
            if not self.closed:
                self._on_overflow()

    def drain(self) -> None:
        with self._changed:
            while (left := self._patience_left()) > 0:
                self._changed.wait(left)

    def close(self) -> None:
        with self._changed:
            # A quick judge finishes what is waiting, so that a short script keeps what it learned.
            self._changed.wait_for(lambda: self.closed or not self._started, _GRACE)
            self.closed = True
            dropped, self._waiting = self._waiting, deque()
            self._changed.wait_for(lambda: not self._started, _GRACE)
        for job in dropped:
            job.otherwise()

    def _patience_left(self) -> float:
        latest = max(self._started.values(), default=float("-inf"))
        return latest + PATIENCE - time.monotonic()

    def _staff(self) -> None:
        if self._patience_left() <= 0 and len(self._started) < MAX_THREADS:
            # Not an executor: the interpreter joins those at exit, and a judge may never return.
            thread = threading.Thread(target=self._work, name="semcache-judge", daemon=True)
            thread.start()
            self._started[thread] = time.monotonic()

    def _work(self) -> None:
        while job := self._next():
            try:
                job.run()
            except BaseException as error:  # Or this thread would end and stay on the roll.
                job.otherwise()
                if not self.closed:
                    self._on_error(error)

    def _next(self) -> Job | None:
        with self._changed:
            if self._waiting:
                self._started[threading.current_thread()] = time.monotonic()
                return self._waiting.popleft()
            del self._started[threading.current_thread()]
            self._changed.notify_all()
            return None


@atexit.register
def _close_all() -> None:
    # A daemon thread that is inside a native model when the interpreter ends can abort the process.
    for backlog in list(_open):
        backlog.close()
