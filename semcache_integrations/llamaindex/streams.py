"""Pass a miss's tokens on as they come, and store the answer once it has been read to the end."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator
from functools import partial
from typing import Any

from ..adapters.idle import IdleWatch
from ..cache import SemanticCache
from ..types import Answer, Miss
from .runs import Run

_END: Any = object()


class Relay:
    """Stands between the LLM's stream and its reader. The LLM is only called once it is read."""

    def __init__(
        self,
        cache: SemanticCache,
        miss: Miss,
        run: Run,
        answer: Callable[[str], Answer],
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._cache, self._miss, self._run, self._answer = cache, miss, run, answer
        self._tokens: list[str] = []
        self._watch = IdleWatch(partial(cache.abandon, miss), loop)
        self._watch.readers_turn()

    def relay(self, source: Generator[str, None, None]) -> Generator[str, None, None]:
        try:
            while True:
                self._watch.models_turn()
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
                self._watch.models_turn()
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
        self._watch.readers_turn()
        return token

    def _end(self) -> None:
        self._watch.close()
        self._cache.abandon(self._miss)
