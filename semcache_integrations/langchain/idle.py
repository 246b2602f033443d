"""Keeps a stream that nobody reads from holding up those who ask the same question."""

import asyncio
import threading
from collections.abc import Callable

IDLE_SECONDS = 0.5


class IdleWatch:
    """Calls `release` once a chunk has lain with the reader from one look to the next.

    The reader may have stopped for good, or may be waiting for the very callers that wait on it.
    """

    def __init__(
        self, release: Callable[[], None], loop: asyncio.AbstractEventLoop | None = None
    ) -> None:
        self._release, self._loop = release, loop
        self.with_reader: object = None
        """The chunk that was handed over, until the reader asks for the next."""
        self._closed = False
        self._look(None)

    def close(self) -> None:
        self._closed = True
        self._timer.cancel()

    def _look(self, before: object) -> None:
        if before is not None and before is self.with_reader:
            self._release()
        elif not self._closed:
            self._timer: asyncio.TimerHandle | threading.Timer
            if self._loop:
                self._timer = self._loop.call_later(IDLE_SECONDS, self._look, self.with_reader)
            else:
                self._timer = threading.Timer(IDLE_SECONDS, self._look, [self.with_reader])
                self._timer.daemon = True
                self._timer.start()
