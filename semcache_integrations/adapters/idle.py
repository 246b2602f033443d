"""Keeps a stream that nobody reads from holding up those who ask the same question."""

import asyncio
import threading
import weakref
from collections.abc import Callable

IDLE_SECONDS = 0.5


class IdleWatch:
    """Calls `release` once the stream has waited for its reader from one look to the next.

    The reader may have stopped for good, or may be waiting for the very callers that wait on it,
    as in `gather(aquery(q), aquery(q))`.
    """

    def __init__(
        self, release: Callable[[], None], loop: asyncio.AbstractEventLoop | None = None
    ) -> None:
        self._release, self._loop = release, loop
        self._turn: object = None
        self._closed = False
        self._look(None)

    def readers_turn(self) -> None:
        self._turn = object()

    def models_turn(self) -> None:
        self._turn = None

    def close(self) -> None:
        self._closed = True
        self._timer.cancel()

    def _look(self, before: object) -> None:
        if before is not None and before is self._turn:
            self._release()
        elif not self._closed:
            # Held weakly, so that dropping the stream drops its miss, which frees the others.
            arguments = weakref.WeakMethod(self._look), self._turn
            self._timer: asyncio.TimerHandle | threading.Timer
            if self._loop:
                self._timer = self._loop.call_later(IDLE_SECONDS, _if_alive, *arguments)
            else:
                self._timer = threading.Timer(IDLE_SECONDS, _if_alive, arguments)
                self._timer.daemon = True
                self._timer.start()


def _if_alive(method: Callable[[], Callable[[object], None] | None], turn: object) -> None:
    if look := method():
        look(turn)
