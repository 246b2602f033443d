"""`cached`: one model with its own cache, which also answers `.stream()` and `.astream()`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import closing
from contextvars import copy_context
from functools import lru_cache
from typing import Any, TypeVar, cast

from langchain_core.caches import BaseCache
from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.language_models import LLM, BaseChatModel, BaseLLM
from langchain_core.language_models.chat_models import _format_ls_structured_output
from langchain_core.outputs import (
    ChatGenerationChunk,
    ChatResult,
    Generation,
    GenerationChunk,
    LLMResult,
)
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableWithFallbacks,
    ensure_config,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import RunnableConfigurableFields

from ..adapters.idle import IdleWatch
from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..scope import Mode, Scope, current_mode, current_scope, in_mode, scoped
from .answers import chunks_of, pieces_of
from .cache import LangChainCache
from .call import Call, Model
from .exchange import Exchange
from .identity import assign_identity, identity_of
from .structured import declared_format

M = TypeVar("M", bound=Runnable[Any, Any])


def cached(model: M, cache: SemanticCache | LangChainCache | None = None) -> M:
    """Return the model, answering from the cache. The one passed in stays uncached.

    The result is an instance of the model's own class, so `bind_tools`, `with_structured_output`
    and agents work as before.
    """
    adapter = cache if isinstance(cache, LangChainCache) else LangChainCache(cache)
    if isinstance(model, RunnableBindingBase):
        return model.model_copy(update={"bound": cached(model.bound, adapter)})
    if isinstance(model, RunnableConfigurableFields):
        return model.model_copy(update={"default": cached(model.default, adapter)})
    if isinstance(model, RunnableWithFallbacks):
        first, *others = (cached(each, adapter) for each in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    if not isinstance(model, BaseChatModel | BaseLLM):
        raise ConfigurationError(
            f"cached() got a {type(model).__name__}. Pass the chat or text model itself, "
            "and build the chain on the result."
        )
    kind = type(model)
    twin: Any = object.__new__(
        _streaming_class(vars(kind).get("__uncached__", kind), adapter.cache)
    )
    # Shared and not copied, so that the two stay one model.
    for part in (
        "__dict__",
        "__pydantic_fields_set__",
        "__pydantic_extra__",
        "__pydantic_private__",
    ):
        object.__setattr__(twin, part, getattr(model, part))
    assign_identity(twin, identity_of(model))
    return cast(M, twin)


@lru_cache(maxsize=32)
def _streaming_class(kind: Any, cache: SemanticCache) -> Any:
    def stream(
        self: Model, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        if not _streams(self, kwargs, asynchronous=False):
            return kind.stream(self, input, config, **kwargs)  # type: ignore[no-any-return]
        return _Stream(self, kind, cache, input, config, kwargs).run()

    def astream(
        self: Model, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        if not _streams(self, kwargs, asynchronous=True):
            return kind.astream(self, input, config, **kwargs)  # type: ignore[no-any-return]
        return _Stream(self, kind, cache, input, config, kwargs).arun()

    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "__uncached__": kind}
    subclass = type(kind)(kind.__name__, (kind,), {**names, "stream": stream, "astream": astream})
    adapter: BaseCache = LangChainCache(cache)
    # A property outranks the field, whose value the two models share.
    subclass.cache = property(lambda _: adapter)
    return subclass


def _streams(model: Model, arguments: dict[str, Any], *, asynchronous: bool) -> bool:
    """If not, LangChain falls back on `invoke`, which is cached already."""
    if isinstance(model, BaseChatModel):
        return model._should_stream(async_api=asynchronous, **{**arguments, "stream": True})
    kind = type(model)
    return kind._stream != BaseLLM._stream or (asynchronous and kind._astream != BaseLLM._astream)


class _Stream(BaseCallbackHandler):
    """One streamed call. As a handler, it hears the whole answer only if the stream is drained."""

    run_inline = True

    def __init__(
        self,
        model: Model,
        kind: Any,
        cache: SemanticCache,
        input: Any,
        config: RunnableConfig | None,
        arguments: dict[str, Any],
    ) -> None:
        self._model, self._kind, self._cache = model, kind, cache
        self._input, self._config, self._arguments = input, ensure_config(config), arguments
        # A web framework reads a stream after the handler that set the scope has returned.
        self._opened_in = copy_context()
        self._generations: Sequence[Generation] = ()

    def run(self) -> Iterator[Any]:
        with closing(self._exchange()) as exchange:
            if hit := exchange.lookup():
                yield from self._replay(hit).stream(self._input, self._config)
                return
            with closing(IdleWatch(exchange.release)) as watch:
                for chunk in self._live(self._kind.stream):
                    watch.readers_turn()
                    yield chunk
                    watch.models_turn()
            exchange.admit(self._generations)

    async def arun(self) -> AsyncIterator[Any]:
        with closing(self._exchange()) as exchange:
            hit = await exchange.alookup()
            chunks: Any = (
                self._replay(hit).astream(self._input, self._config)
                if hit
                else self._live(self._kind.astream)
            )
            with closing(IdleWatch(exchange.release, asyncio.get_running_loop())) as watch:
                async for chunk in chunks:
                    watch.readers_turn()
                    yield chunk
                    watch.models_turn()
            await exchange.aadmit(self._generations)

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        pass

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self._generations = response.generations[0]

    def _exchange(self) -> Exchange:
        model, arguments = self._model, dict(self._arguments)
        prompt = model._convert_input(self._input)
        output_format = arguments.pop("ls_structured_output_format", None)
        callbacks = CallbackManager.configure(
            self._config.get("callbacks"),
            inheritable_tags=self._config.get("tags"),
            inheritable_metadata=self._config.get("metadata"),
            local_metadata=model.metadata,
        )
        call = Call(
            model,
            prompt.to_messages() if isinstance(model, BaseChatModel) else prompt.to_string(),
            arguments,
            callbacks,
            declared_format(_format_ls_structured_output(output_format)),
        )
        return self._opened_in.run(self._translate, call, current_scope(), current_mode())

    def _translate(self, call: Call, readers_scope: Scope, readers_mode: Mode) -> Exchange:
        mode = readers_mode if current_mode() is Mode.USE else current_mode()
        with scoped(**{**readers_scope, **current_scope()}), in_mode(mode):
            return Exchange.of(self._cache, call)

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
        return kind(hit=hit[0], callbacks=model.callbacks, tags=model.tags, metadata=model.metadata)


class _ChatReplay(BaseChatModel):
    hit: Any

    @property
    def _llm_type(self) -> str:
        return "semcache"

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        return ChatResult(generations=[self.hit])

    def _stream(self, *_: Any, **__: Any) -> Iterator[ChatGenerationChunk]:
        return chunks_of(self.hit.message)

    async def _astream(self, *_: Any, **__: Any) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in self._stream():
            yield chunk


class _TextReplay(LLM):
    hit: Any

    @property
    def _llm_type(self) -> str:
        return "semcache"

    def _call(self, *_: Any, **__: Any) -> str:
        return str(self.hit.text)

    def _stream(self, *_: Any, run_manager: Any = None, **__: Any) -> Iterator[GenerationChunk]:
        for piece in pieces_of(self.hit.text):
            chunk = GenerationChunk(text=piece)
            if run_manager:
                run_manager.on_llm_new_token(piece, chunk=chunk)
            yield chunk
