"""The search of `cached(retriever)`.

Two wordings of a question find different documents at the tail of the list, and so make different
prompts. Searching with the first wording makes the lists equal, and is still live.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.vectorstores import VectorStoreRetriever

from ..adapters.fingerprint import fingerprint
from ..matching.asides import asides
from ..primitives.digest import digest
from ..primitives.fingerprint import class_name
from ..primitives.steps import Invoke, Steps
from ..scope import Mode
from ..types import Answer, Hit, Miss, Request
from .cache import LangChainCache
from .caller import callers_request
from .runs import configs_around, current_answering, models_called, run_of

WIDER, LEAST, MOST = 10, 50, 200
"""The passages noted around a question: so many times the retriever's own, within these bounds."""
_NOT_FOR_SIMILARITY = frozenset({"k", "fetch_k", "lambda_mult", "score_threshold"})


class WordingSearch:
    def __init__(
        self,
        retriever: BaseRetriever,
        invoke: Callable[..., Any],
        adapter: LangChainCache,
        arguments: Mapping[str, Any],
        *,
        asynchronous: bool,
    ) -> None:
        self._retriever, self._adapter, self._asynchronous = retriever, adapter, asynchronous
        self._search = partial(invoke, retriever, **arguments)
        self._store = retriever.vectorstore if isinstance(retriever, VectorStoreRetriever) else None
        self._arguments = {**(getattr(retriever, "search_kwargs", None) or {}), **arguments}
        self._k: int = self._arguments.get("k") or 4

    def steps(self, question: Any, config: RunnableConfig | None) -> Steps[Any]:
        """Return what the stored wording finds, or in any doubt what the question itself does."""
        wording, best, decision, entry_id = question, list[Any](), None, None
        cache, config = self._adapter.cache, ensure_config(config)
        self._run = run_of(getattr(config.get("callbacks"), "parent_run_id", None))
        lookup = partial(cache.alookup if self._asynchronous else cache.lookup, wait=False)
        with suppress(Exception):
            if isinstance(question, str):
                decision = yield Invoke(lookup, self._request(question, config))
            if isinstance(decision, Hit):
                entry_id = decision.entry.id
                stored = yield from self._wording(question, decision)
                if stored != question and self._store is None:
                    unseen: RunnableConfig = {**config, "callbacks": [], "run_id": None}
                    best, called = yield from self._watched(question, unseen)
                    if called:
                        cache.discard([entry_id])
                        return best
                wording = stored
        found, called = yield from self._watched(wording, config)
        # A search that calls a model is not worth making twice, so its wording is not kept.
        if isinstance(decision, Miss) and not decision.withheld and not called:
            with suppress(Exception):
                near = yield from self._passages(question, min(max(WIDER * self._k, LEAST), MOST))
                answer = Answer("A wording to search with.", {"passage_hashes": sorted(near)})
                admit = cache.aadmit if self._asynchronous else cache.admit
                entry_id = yield Invoke(admit, decision, answer)
        if self._run and entry_id:
            self._run.trace.wordings.append((cache, entry_id))
        # Any other retriever can't show what lay near the question, only what it finds best now.
        if best and best[0].page_content not in (each.page_content for each in found):
            return (yield Invoke(self._search, question, config))
        return found

    def _watched(self, query: Any, config: RunnableConfig) -> Steps[tuple[Any, bool]]:
        """Search, and tell whether that called a model."""
        token = models_called.set(called := list[object]())
        try:
            return (yield Invoke(self._search, query, config)), bool(called)
        finally:
            models_called.reset(token)

    def _wording(self, question: str, hit: Hit) -> Steps[str]:
        stored = hit.entry.question
        # The query shows in traces, and may steer the search towards its first asker.
        if stored == question.strip() or asides(stored, question):
            return question
        # Documents carry no date, so one that wasn't near the question back then may be new.
        found = yield from self._passages(question, self._k)
        new = found.difference(hit.entry.payload["passage_hashes"])
        if new and not new <= (yield from self._passages(stored, self._k)):
            return question
        for trace in (self._run.trace if self._run else None, current_answering()):
            if trace:
                trace.queries.append(question)
        return stored

    def _request(self, question: str, config: RunnableConfig) -> Request:
        adapter, configs = self._adapter, configs_around(config, self._run)
        request = callers_request(Request(question, seed=None), configs, adapter.scope_from)
        names = {k: v for k, v in getattr(self._store, "__dict__", {}).items() if type(v) is str}
        read = fingerprint(
            None,
            {**names, **self._arguments},
            ignore=adapter.cache.options.ignore,
            kind="retriever",
        )
        return replace(
            request,
            parts={**request.parts, **read.parts, "retriever": class_name(type(self._retriever))},
            # A refresh must reach the prompt that the stored answer was made from.
            mode=Mode.USE if request.mode is Mode.REFRESH else request.mode,
            uncacheable=read.uncacheable,
            internal=True,
        )

    def _passages(self, query: str, k: int) -> Steps[set[str]]:
        if (store := self._store) is None:
            return set()
        search = store.asimilarity_search if self._asynchronous else store.similarity_search
        options = {n: v for n, v in self._arguments.items() if n not in _NOT_FOR_SIMILARITY}
        found = yield Invoke(partial(search, query, k=k, **options))
        return {digest(document.page_content)[:8] for document in found}
