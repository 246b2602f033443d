"""Pass a miss's tokens on as they come, and store the answer once it has been read to the end."""

import asyncio
import threading
import time
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ..cache import SemanticCache
from ..decision import Miss
from ..request import Answer
from .runs import Run

IDLE_SECONDS = 1.0
"""How long others wait on a stream that nobody is reading."""

_END: Any = object()


class Relay:
    """Stands between the LLM's stream and its reader.

    The LLM is only called when the stream is read. Its owner may have stopped reading, or may be
    waiting for the very callers that wait on it, as in `gather(aquery(q), aquery(q))`. So a stream
    that lies idle lets them go.
    """

    def __init__(
        self, cache: SemanticCache, miss: Miss, run: Run, answer: Callable[[str], Answer]
    ) -> None:
        self._cache, self._miss, self._run, self._answer = cache, miss, run, answer
        self._tokens: list[str] = []
        self._idle_since: float | None = time.monotonic()
        self._over = False
        self._watch()

    def relay(self, source: Generator[str, None, None]) -> Generator[str, None, None]:
        try:
            while True:
                self._idle_since = None
                # The reader's context knows nothing of the run, and must not keep it.
                with self._run.active():
                    token = next(source, _END)
                if token is _END:
                    break
                yield self._note(token)
            self._cache.admit(self._miss, self._answer("".join(self._tokens)))
        finally:
            self._end()
            if hasattr(source, "close"):
                source.close()

    async def arelay(self, source: AsyncGenerator[str, None]) -> AsyncGenerator[str, None]:
        try:
            while True:
                self._idle_since = None
                with self._run.active():
                    token = await anext(source, _END)
                if token is _END:
                    break
                yield self._note(token)
            await self._cache.aadmit(self._miss, self._answer("".join(self._tokens)))
        finally:
            self._end()
            if hasattr(source, "aclose"):
                await source.aclose()

    def _note(self, token: str) -> str:
        self._tokens.append(token or "")
        self._idle_since = time.monotonic()
        return token

    def _end(self) -> None:
        self._over = True
        self._cache.abandon(self._miss)

    def _watch(self) -> None:
        # Held weakly, so that dropping the response frees the others at once.
        look = weakref.WeakMethod(self._look)

        def later() -> None:
            if method := look():
                method()

        try:
            asyncio.get_running_loop().call_later(IDLE_SECONDS, later)
        except RuntimeError:
            timer = threading.Timer(IDLE_SECONDS, later)
            timer.daemon = True
            timer.start()

    def _look(self) -> None:
        if self._over:
            return
        since = self._idle_since
        if since is None or time.monotonic() - since < IDLE_SECONDS / 2:
            self._watch()
        else:
            self._cache.abandon(self._miss)
