"""`attach` and `detach`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.base import BaseLLM

from ..cache import SemanticCache
from ..core.functions import as_sources
from ..errors import ConfigurationError
from . import private_api
from .agents import agents_in
from .attachments import Attachment, attachment_of, intercept, register, unregister
from .callback import install
from .engine_methods import engine_methods
from .fingerprint import corpus_digest
from .llm_methods import llm_methods
from .retriever_methods import retriever_methods

Target = TypeVar("Target")


def attach(
    engine: Target,
    cache: SemanticCache,
    *,
    corpus_version: str | int | None = None,
    sources: str | Iterable[str] = (),
) -> Target:
    """Cache the answers of a query engine, chat engine, LLM or agent, and return the same object.

    An engine's answer is served only while it still retrieves the text that it was made from. With
    `corpus_version` nothing is retrieved for a hit, and an answer lasts until it expires, is
    invalidated, or the version changes. `sources` are further tags for `cache.invalidate`, such as
    the names of tables. Attaching again replaces the earlier arguments.

    An attached retriever searches with the stored wording of a question, so that an attached LLM
    gets one prompt for all its wordings.
    """
    if not isinstance(cache, SemanticCache):
        raise ConfigurationError(
            f"The cache is a {type(cache).__name__}. Call attach(engine, SemanticCache())."
        )
    if not isinstance(corpus_version, str | int | None) or corpus_version == "":
        raise ConfigurationError('corpus_version must be a string or a number, such as "2026-01".')
    version = None if corpus_version is None else str(corpus_version)
    attachment = Attachment(cache, version, sources=as_sources(sources))
    llms = [engine] if isinstance(engine, BaseLLM) else [each.llm for each in agents_in(engine)]
    is_engine = not (llms or isinstance(engine, BaseRetriever))
    if version is not None and not is_engine:
        raise ConfigurationError(
            "Only an engine takes a corpus_version. An LLM's entries are keyed by the passages in "
            "its prompt, and a retriever always searches, so attach them without one."
        )
    if attachment_of(engine) == attachment:
        return engine
    for llm in llms:
        intercept(llm, llm_methods)
    if isinstance(engine, BaseRetriever):
        intercept(engine, retriever_methods)
    register(engine, _prepare_engine(engine, attachment) if is_engine else attachment)
    install()
    return engine


def detach(engine: Target) -> Target:
    """Stop caching its answers, and return it. Its entries stay in the cache."""
    unregister(engine)
    return engine


def _prepare_engine(engine: object, attachment: Attachment) -> Attachment:
    inner = private_api.condensed_engine(engine) or engine
    if not isinstance(inner, BaseQueryEngine) and not private_api.is_context_chat(inner):
        raise ConfigurationError(
            f"{type(engine).__name__} can't be attached. Pass an LLM, an agent, a retriever, a "
            "query engine, or LlamaIndex's own condense-question, context or condense-plus-context "
            "chat engine. For an index, pass index.as_query_engine(). For a workflow or any other "
            "code, pass the LLM that it calls, such as Settings.llm."
        )
    if attachment.version is not None:
        attachment = replace(attachment, corpus=corpus_digest(inner))
    elif isinstance(inner, BaseQueryEngine):
        # Raises now, and not on each query, if one can't be checked.
        list(private_api.probes(inner))
    install(getattr(inner, "callback_manager", None))
    intercept(engine, engine_methods)
    return attachment
