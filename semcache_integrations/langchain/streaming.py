"""A model's `.stream()` and `.astream()`, which LangChain never takes to a cache."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import closing
from contextvars import copy_context
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import CallbackManager
from langchain_core.language_models import LLM, BaseChatModel
from langchain_core.outputs import (
    ChatGenerationChunk,
    ChatResult,
    Generation,
    GenerationChunk,
    LLMResult,
)
from langchain_core.runnables import RunnableConfig, ensure_config
from pydantic import BaseModel

from ..adapters.idle import IdleWatch
from ..scope import Mode
from ..types import Request
from .answers import chunks_of, pieces_of
from .cache import LangChainCache
from .call import CallOrigin, Model, ModelCall
from .internals import InlineHandler, prompt_for, traced_options
from .lookup import ModelLookup, is_slow_to_read
from .translation import translate


class CachedStream(InlineHandler):
    """One streamed call. As a handler, it hears the whole answer only if the stream is drained."""

    def __init__(
        self,
        model: Model,
        adapter: LangChainCache,
        input: Any,
        config: RunnableConfig | None,
        arguments: dict[str, Any],
    ) -> None:
        self._model, self._adapter = model, adapter
        self._input, self._config, self._arguments = input, ensure_config(config), arguments
        # A web framework reads a stream after the handler that set the scope has returned.
        self._opened_in, self._opener = copy_context(), Request("")
        self._generations: Sequence[Generation] = ()
        self._is_marked = False

    def run(self, stream: Callable[..., Any]) -> Iterator[Any]:
        with closing(self._begin(self._call())) as lookup:
            if hit := lookup.lookup():
                yield from self._replay(hit).stream(self._input, self._config)
                return
            with closing(IdleWatch(lookup.release)) as watch:
                for chunk in self._live(stream):
                    watch.readers_turn()
                    yield self._marked(chunk, lookup)
                    watch.models_turn()
            lookup.admit(self._generations)

    async def arun(self, stream: Callable[..., Any]) -> AsyncIterator[Any]:
        call, offload = self._call(), self._adapter.cache.offload
        lookup = await offload(self._begin, call) if is_slow_to_read(call) else self._begin(call)
        with closing(lookup):
            hit = await lookup.alookup()
            chunks: Any = (
                self._replay(hit).astream(self._input, self._config) if hit else self._live(stream)
            )
            with closing(IdleWatch(lookup.release, asyncio.get_running_loop())) as watch:
                async for chunk in chunks:
                    watch.readers_turn()
                    yield self._marked(chunk, lookup)
                    watch.models_turn()
            await lookup.aadmit(self._generations)

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self._generations = response.generations[0]

    def _call(self) -> ModelCall:
        model, arguments = self._model, dict(self._arguments)
        origin = CallOrigin(config=self._config, options=traced_options(arguments))
        callbacks = CallbackManager.configure(
            self._config.get("callbacks"),
            inheritable_metadata=self._config.get("metadata"),
            local_metadata=model.metadata,
        )
        opener, reader = self._opener, Request("")
        around = replace(
            opener,
            scope={**reader.scope, **opener.scope},
            mode=reader.mode if opener.mode is Mode.USE else opener.mode,
        )
        prompt = prompt_for(model, self._input)
        return ModelCall(model, prompt, arguments, callbacks, origin, around=around)

    def _begin(self, call: ModelCall) -> ModelLookup:
        cache, scope_from = self._adapter.cache, self._adapter.scope_from
        return ModelLookup(cache, self._opened_in.run(translate, call, cache, scope_from), call)

    def _marked(self, chunk: Any, lookup: ModelLookup) -> Any:
        # Only one chunk, since LangChain adds up the chunks' metadata.
        if lookup.mark and not self._is_marked and getattr(chunk, "chunk_position", "") == "last":
            chunk.response_metadata["semcache"], self._is_marked = lookup.mark, True
        return chunk

    def _live(self, stream: Callable[..., Any]) -> Any:
        callbacks = self._config.get("callbacks") or []
        if isinstance(callbacks, list):
            callbacks = [*callbacks, self]
        else:
            callbacks = callbacks.copy()
            callbacks.add_handler(self, inherit=False)
        config = {**self._config, "callbacks": callbacks}
        return stream(self._model, self._input, config, **self._arguments)

    def _replay(self, hit: Sequence[Generation]) -> Model:
        """A stand-in that streams the hit as a run of its own, so that tracers see it."""
        model = self._model
        kind = _ChatReplay if isinstance(model, BaseChatModel) else _TextReplay
        self._config.setdefault("run_name", model.get_name())
        traced = {name: getattr(model, name) for name in ("callbacks", "tags", "metadata")}
        return kind(hit=hit[0], original=model, cache=False, **traced)


class _Replay(BaseModel):
    hit: Any
    original: Any

    @property
    def _llm_type(self) -> str:
        return "semcache"

    def _get_ls_params(self, *args: Any, **kwargs: Any) -> Any:
        return self.original._get_ls_params(*args, **kwargs)


class _ChatReplay(_Replay, BaseChatModel):
    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        return ChatResult(generations=[self.hit])

    def _stream(self, *_: Any, **__: Any) -> Iterator[ChatGenerationChunk]:
        return chunks_of(self.hit.message)

    async def _astream(self, *_: Any, **__: Any) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in self._stream():
            yield chunk


class _TextReplay(_Replay, LLM):
    def _call(self, *_: Any, **__: Any) -> str:
        return str(self.hit.text)

    def _stream(self, *_: Any, run_manager: Any = None, **__: Any) -> Iterator[GenerationChunk]:
        for piece in pieces_of(self.hit.text):
            chunk = GenerationChunk(text=piece)
            if run_manager:
                run_manager.on_llm_new_token(piece, chunk=chunk)
            yield chunk
