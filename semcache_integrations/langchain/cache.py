"""The cache that `set_llm_cache` takes."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseRunManager
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGenerationChunk, Generation

from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..scope import Mode, current_mode, current_scope
from ..types import Request
from .answers import chunks_of
from .call import Callbacks, ModelCall
from .caller import ScopeFrom
from .internals import find_call, find_callbacks, sends_tokens
from .lookup import ModelLookup, PendingLookups, is_slow_to_read
from .runs import origins
from .translation import translate, translate_strings, unreadable
from .watcher import WatchedCache

_Begin = Callable[[], ModelLookup]

# The last miss of an app that calls `lookup` itself, with all that identifies it.
_last_miss: ContextVar[tuple[object, ModelLookup] | None] = ContextVar("semcache", default=None)


class LangChainCache(WatchedCache):
    """Answers LangChain's chat and text models from a `SemanticCache`, by default a new one.

    `scope_from` gets each call's config, and returns scope values such as `{"tenant": ...}`. It is
    for apps that keep them under names or in places that aren't read by default.
    """

    def __init__(
        self, cache: SemanticCache | None = None, *, scope_from: ScopeFrom | None = None
    ) -> None:
        if cache is not None and not isinstance(cache, SemanticCache):
            raise ConfigurationError(
                f"LangChainCache got a {type(cache).__name__}. Pass it a SemanticCache, "
                'as in LangChainCache(SemanticCache("answers.db")).'
            )
        if scope_from is not None and not callable(scope_from):
            raise ConfigurationError(
                'scope_from must be a function, such as lambda config: {"tenant": ...}.'
            )
        super().__init__(SemanticCache() if cache is None else cache)
        self.scope_from = scope_from

    def __deepcopy__(self, memo: object) -> "LangChainCache":
        """A deep copy of a model keeps answering from the same cache."""
        return self

    def lookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        call, begin = self._find(prompt, llm_string)
        lookup = begin()
        generations = lookup.lookup()
        if generations is None:
            self._keep(lookup, call, prompt, llm_string)
        elif call:
            for run, chunk in _tokens(call, generations, asynchronous=False):
                run.on_llm_new_token(chunk.message.content, chunk=chunk)
        return generations

    async def alookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        call, begin = self._find(prompt, llm_string)
        is_slow = call is None or is_slow_to_read(call)
        lookup = await self.cache.offload(begin) if is_slow else begin()
        generations = await lookup.alookup()
        if generations is None:
            self._keep(lookup, call, prompt, llm_string)
            if call and call.run_id and (task := asyncio.current_task()):
                # Each chat prompt has a task of its own. LangChain reports its failure only when
                # the whole batch is done, and a duplicate in that batch is waiting for the news.
                task.add_done_callback(lambda _: lookup.close())
        elif call:
            for run, chunk in _tokens(call, generations, asynchronous=True):
                await run.on_llm_new_token(chunk.message.content, chunk=chunk)
        return generations

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        found = self._resume(prompt, llm_string)
        if callable(found):
            found = found()
            found.lookup()
        if found:
            found.admit(return_val)

    async def aupdate(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        found = self._resume(prompt, llm_string)
        if callable(found):
            found = await self.cache.offload(found)
            await found.alookup()
        if found:
            await found.aadmit(return_val)

    def clear(self, **kwargs: Any) -> None:
        if kwargs:
            raise ConfigurationError(
                "clear() removes everything and takes no options. "
                "To remove some answers, call SemanticCache.invalidate."
            )
        self.cache.clear()

    async def aclear(self, **kwargs: Any) -> None:
        await self.cache.offload(lambda: self.clear(**kwargs))

    def _find(self, prompt: str, llm_string: str) -> tuple[ModelCall | None, _Begin]:
        """Read the frames now. The rest may be done in another thread."""
        cache = self.cache
        try:
            call = find_call(prompt, llm_string)
        except Exception as error:
            return None, partial(ModelLookup, cache, unreadable(error))
        if call is None:
            return None, self._from_strings(prompt, llm_string, Request(""))
        call.origin = call.origin or origins.get(call.run_id)
        return call, lambda: ModelLookup(cache, translate(call, cache, self.scope_from), call)

    def _from_strings(self, prompt: str, llm_string: str, around: Request) -> _Begin:
        cache = self.cache
        return lambda: ModelLookup(cache, translate_strings(prompt, llm_string, around, cache))

    def _keep(
        self, lookup: ModelLookup, call: ModelCall | None, prompt: str, llm_string: str
    ) -> None:
        if call is None:
            _last_miss.set((self._signature(prompt, llm_string), lookup))
            return
        if not (pending := _pending(call.callbacks)):
            call.callbacks.handlers.append(pending := PendingLookups())
        pending.lookups.setdefault((id(self), prompt), []).append(lookup)

    def _resume(self, prompt: str, llm_string: str) -> ModelLookup | _Begin | None:
        """Return the lookup that an answer belongs to, or how to begin one if there was none."""
        try:
            if callbacks := find_callbacks():
                pending = _pending(callbacks)
                waiting = pending and pending.lookups.get((id(self), prompt))
                return waiting.pop(0) if waiting else None
            # This raises when LangChain calls unseen, as it did for the lookup.
            find_call(prompt, llm_string)
        except Exception:
            # The lookup met the same fault, and counted it.
            return None
        last = _last_miss.get()
        if last and last[0] == self._signature(prompt, llm_string):
            _last_miss.set(None)
            return last[1]
        mode = Mode.REFRESH if current_mode() is Mode.USE else current_mode()
        return self._from_strings(prompt, llm_string, Request("", mode=mode))

    def _signature(self, prompt: str, llm_string: str) -> object:
        return self, prompt, llm_string, dict(current_scope()), current_mode()


def _pending(callbacks: Callbacks) -> PendingLookups | None:
    return next((h for h in callbacks.handlers if isinstance(h, PendingLookups)), None)


def _tokens(
    call: ModelCall, generations: Sequence[Generation], *, asynchronous: bool
) -> Iterator[tuple[Any, ChatGenerationChunk]]:
    """Replay a hit to those who would have heard the model's tokens, such as an agent's UI."""
    run, message = call.callbacks, getattr(generations[0], "message", None)
    is_chat = isinstance(run, BaseRunManager) and isinstance(message, AIMessage)
    if message and is_chat and sends_tokens(call, asynchronous=asynchronous):
        # LangGraph knows by the id that it has already sent this message.
        message.id = f"lc_run--{call.run_id}"
        yield from ((run, chunk) for chunk in chunks_of(message))
