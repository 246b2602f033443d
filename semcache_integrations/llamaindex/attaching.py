"""`attach` and `detach`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from llama_index.core.base.base_query_engine import BaseQueryEngine

from ..cache import SemanticCache
from ..core.functions import as_sources
from ..errors import ConfigurationError
from . import hooks, seams
from .callback import install
from .calls import Attachment
from .namespace import CorpusSurvey

Engine = TypeVar("Engine")


def attach(
    engine: Engine,
    cache: SemanticCache,
    *,
    corpus_version: str | int | None = None,
    sources: str | Iterable[str] = (),
) -> Engine:
    """Cache the answers of a query or chat engine, and return the same engine.

    An answer is served only while the engine still retrieves the text that it was made from. With
    `corpus_version` nothing is retrieved for a hit, and an answer lasts until it expires, is
    invalidated, or the version changes. `sources` are further tags for `cache.invalidate`, such as
    the names of tables. Attaching again replaces the earlier arguments.
    """
    if not isinstance(cache, SemanticCache):
        raise ConfigurationError(
            f"The cache is a {type(cache).__name__}. Call attach(engine, SemanticCache())."
        )
    if not isinstance(corpus_version, str | int | None) or corpus_version == "":
        raise ConfigurationError('corpus_version must be a string or a number, such as "2026-01".')
    inner = seams.condensed_engine(engine) or engine
    if not isinstance(inner, BaseQueryEngine) and not seams.is_context_chat(inner):
        raise ConfigurationError(
            f"{type(engine).__name__} can't be attached. Pass a query engine, or LlamaIndex's own "
            "condense-question, context or condense-plus-context chat engine. For an index, pass "
            "index.as_query_engine(). For an agent, attach the query engine of each tool."
        )
    version = None if corpus_version is None else str(corpus_version)
    attachment = Attachment(cache, version, sources=as_sources(sources))
    if hooks.attachment_of(engine) == attachment:
        return engine
    if version is not None:
        attachment = replace(attachment, corpus=CorpusSurvey().digest(inner))
    elif isinstance(inner, BaseQueryEngine):
        list(seams.probes(inner))  # Raises now, and not on each query, if one can't be checked.
    install(getattr(inner, "callback_manager", None))
    hooks.hook(engine, attachment)
    return engine


def detach(engine: Engine) -> Engine:
    """Stop caching the engine's answers, and return it. Its entries stay in the cache."""
    hooks.unhook(engine)
    return engine
