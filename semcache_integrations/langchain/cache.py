"""The cache that `set_llm_cache` takes."""

import asyncio
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.callbacks import BaseRunManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGenerationChunk, Generation

from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..scope import Mode, current_mode, current_scope
from .answers import chunks_of
from .call import Call, Callbacks, find_call, find_callbacks
from .exchange import Exchange, Unanswered
from .runs import output_formats, watch_runs
from .translation import refusal_for, request_from_strings

# The last miss of an app that calls `lookup` itself, with all that identifies it.
_last_miss: ContextVar[tuple[object, Exchange] | None] = ContextVar("semcache_miss", default=None)


class LangChainCache(BaseCache):
    """Answers LangChain's chat and text models from a `SemanticCache`, by default a new one."""

    def __init__(self, cache: SemanticCache | None = None) -> None:
        if cache is not None and not isinstance(cache, SemanticCache):
            raise ConfigurationError(
                f"LangChainCache got a {type(cache).__name__}. Pass it a SemanticCache, "
                'as in LangChainCache(SemanticCache("answers.db")).'
            )
        self.cache = SemanticCache() if cache is None else cache
        watch_runs(self.cache)

    def __deepcopy__(self, memo: object) -> "LangChainCache":
        """A deep copy of a model keeps answering from the same cache."""
        return self

    def lookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        exchange, call = self._begin(prompt, llm_string)
        generations = exchange.lookup()
        if generations is None:
            self._keep(exchange, call, prompt, llm_string)
        elif call:
            for run, chunk in _tokens(call, generations, asynchronous=False):
                run.on_llm_new_token(chunk.message.content, chunk=chunk)
        return generations

    async def alookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        exchange, call = self._begin(prompt, llm_string)
        generations = await exchange.alookup()
        if generations is None:
            self._keep(exchange, call, prompt, llm_string)
            if call and call.run_id and (task := asyncio.current_task()):
                # Each chat prompt has a task of its own. LangChain reports its failure only when
                # the whole batch is done, and a duplicate in that batch is waiting for the news.
                task.add_done_callback(lambda _: exchange.close())
        elif call:
            for run, chunk in _tokens(call, generations, asynchronous=True):
                await run.on_llm_new_token(chunk.message.content, chunk=chunk)
        return generations

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        exchange, is_new = self._resume(prompt, llm_string)
        if exchange:
            if is_new:
                exchange.lookup()
            exchange.admit(return_val)

    async def aupdate(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        exchange, is_new = self._resume(prompt, llm_string)
        if exchange:
            if is_new:
                await exchange.alookup()
            await exchange.aadmit(return_val)

    def clear(self, **kwargs: Any) -> None:
        if kwargs:
            raise ConfigurationError(
                "clear() removes everything and takes no options. "
                "To remove some answers, call SemanticCache.invalidate."
            )
        self.cache.clear()

    async def aclear(self, **kwargs: Any) -> None:
        await self.cache.offload(lambda: self.clear(**kwargs))

    def _begin(self, prompt: str, llm_string: str) -> tuple[Exchange, Call | None]:
        try:
            call = find_call(prompt, llm_string)
            if call is None:
                return Exchange(self.cache, *request_from_strings(prompt, llm_string)), None
        except Exception as error:
            return Exchange(self.cache, refusal_for(error)), None
        call.output_format = output_formats.pop(call.run_id)
        return Exchange.of(self.cache, call), call

    def _keep(self, exchange: Exchange, call: Call | None, prompt: str, llm_string: str) -> None:
        if call is None:
            _last_miss.set((self._signature(prompt, llm_string), exchange))
            return
        if not (unanswered := _unanswered(call.callbacks)):
            call.callbacks.handlers.append(unanswered := Unanswered())
        unanswered.exchanges.setdefault((id(self), prompt), []).append(exchange)

    def _resume(self, prompt: str, llm_string: str) -> tuple[Exchange | None, bool]:
        """Return the exchange that an answer belongs to, and whether it has yet to look up."""
        try:
            if callbacks := find_callbacks():
                unanswered = _unanswered(callbacks)
                waiting = unanswered and unanswered.exchanges.get((id(self), prompt))
                return (waiting.pop(0) if waiting else None), False
            # This raises when LangChain calls unseen, as it did for the lookup.
            find_call(prompt, llm_string)
            last = _last_miss.get()
            if last and last[0] == self._signature(prompt, llm_string):
                _last_miss.set(None)
                return last[1], False
            request, reading = request_from_strings(prompt, llm_string)
        except Exception:
            # The lookup met the same fault, and counted it.
            return None, False
        if request.mode is Mode.USE:
            request = replace(request, mode=Mode.REFRESH)
        return Exchange(self.cache, request, reading), True

    def _signature(self, prompt: str, llm_string: str) -> object:
        return self, prompt, llm_string, dict(current_scope()), current_mode()


def _unanswered(callbacks: Callbacks) -> Unanswered | None:
    return next((h for h in callbacks.handlers if isinstance(h, Unanswered)), None)


def _tokens(
    call: Call, generations: Sequence[Generation], *, asynchronous: bool
) -> Iterator[tuple[Any, ChatGenerationChunk]]:
    """Replay a hit to those who would have heard the model's tokens, such as an agent's UI."""
    model, run = call.model, call.callbacks
    message = getattr(generations[0], "message", None)
    if not (isinstance(run, BaseRunManager) and isinstance(message, AIMessage)):
        return
    assert isinstance(model, BaseChatModel)
    how: dict[str, Any] = {**call.arguments, "async_api": asynchronous, "run_manager": run}
    # LangChain replays its newer protocol's events itself.
    if model._should_stream(**how) and not model._should_use_protocol_streaming(**how):
        # LangGraph knows by the id that it has already sent this message.
        message.id = f"lc_run--{call.run_id}"
        yield from ((run, chunk) for chunk in chunks_of(message))
