"""`cached`: a model with its own cache, streams included, or a retriever that helps it hit."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import (
    RunnableConfigurableAlternatives,
    RunnableConfigurableFields,
)

from ..adapters.subclasses import original, subclass_of
from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..primitives import steps
from .cache import LangChainCache
from .caller import ScopeFrom
from .internals import is_configurable_model, streams, wrapping_each_model
from .retrievers import WordingSearch
from .streaming import CachedStream

R = TypeVar("R", bound=Runnable[Any, Any])

_STATE = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")


def cached(model: R, cache: SemanticCache | LangChainCache | None = None) -> R:
    """Return the model or retriever, using the cache. The one passed in stays as it was.

    A model answers from the cache, also when it streams. A retriever searches with the wording in
    which a question was first asked, so that a rewording gets the same documents, and can get the
    same answer. The result is of the same class, so `bind_tools` and agents work as before.
    """
    adapter = cache if isinstance(cache, LangChainCache) else LangChainCache(cache)
    wrap: Callable[[Any], Any] = lambda inner: cached(inner, adapter)  # noqa: E731
    if isinstance(model, RunnableBindingBase):
        return model.model_copy(update={"bound": wrap(model.bound)})
    if isinstance(model, RunnableConfigurableFields):
        return model.model_copy(update={"default": wrap(model.default)})
    if isinstance(model, RunnableConfigurableAlternatives):
        choices = {
            name: wrap(each) if isinstance(each, Runnable) else lambda make=each: wrap(make())
            for name, each in model.alternatives.items()
        }
        update = {"default": wrap(model.default), "alternatives": choices}
        return model.model_copy(update=update)
    if isinstance(model, RunnableWithFallbacks):
        first, *others = map(wrap, model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    if is_configurable_model(model):
        return cast(R, wrapping_each_model(model, wrap))
    if not isinstance(model, BaseChatModel | BaseLLM | BaseRetriever):
        raise ConfigurationError(
            f"cached() got a {type(model).__name__}. Pass the retriever or the model itself, "
            "and build the chain on the result."
        )
    twin: Any = object.__new__(_subclass(original(model), adapter.cache, adapter.scope_from))
    # Shared and not copied, so that the two stay one object.
    for name in _STATE:
        object.__setattr__(twin, name, getattr(model, name))
    return cast(R, twin)


@lru_cache(maxsize=32)
def _subclass(kind: Any, cache: SemanticCache, scope_from: ScopeFrom | None) -> Any:
    adapter = LangChainCache(cache, scope_from=scope_from)
    is_retriever = issubclass(kind, BaseRetriever)
    methods = _retriever_methods if is_retriever else _model_methods
    subclass = subclass_of(kind, **methods(kind, adapter))
    if not is_retriever:
        # A property outranks the field, whose value the two models share.
        subclass.cache = property(lambda _: adapter)
    return subclass


def _model_methods(kind: Any, adapter: LangChainCache) -> dict[str, Any]:
    def stream(self: Any, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if not streams(self, kwargs, asynchronous=False):
            return kind.stream(self, input, config, **kwargs)
        return CachedStream(self, adapter, input, config, kwargs).run(kind.stream)

    def astream(self: Any, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if not streams(self, kwargs, asynchronous=True):
            return kind.astream(self, input, config, **kwargs)
        return CachedStream(self, adapter, input, config, kwargs).arun(kind.astream)

    return {"stream": stream, "astream": astream}


def _retriever_methods(kind: Any, adapter: LangChainCache) -> dict[str, Any]:
    def invoke(self: Any, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        search = WordingSearch(self, kind.invoke, adapter, kwargs, asynchronous=False)
        return steps.run(search.steps(input, config))

    async def ainvoke(
        self: Any, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        search = WordingSearch(self, kind.ainvoke, adapter, kwargs, asynchronous=True)
        return await steps.arun(search.steps(input, config))

    return {"invoke": invoke, "ainvoke": ainvoke}
