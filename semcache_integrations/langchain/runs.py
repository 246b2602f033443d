"""What happened in a chain around its model call: templates filled, documents retrieved."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self
from uuid import UUID

from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig

from ..adapters.question import Variables
from ..adapters.recent import Recent
from ..adapters.second_tries import Asked, GivenAnswer
from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..types import Ticket
from .call import CallOrigin
from .documents import documents_in
from .internals import enclosing_config

Sources = str | Document | Iterable[str | Document]
Chore = tuple[SemanticCache, Callable[[], object]]
"""Work on a cache's store, which must stay off the event loop."""

watched_caches: weakref.WeakValueDictionary[int, SemanticCache] = weakref.WeakValueDictionary()


def caches_in_use() -> list[SemanticCache]:
    # Unlike iteration, copying the references is safe while another thread adds a cache.
    return [cache for ref in watched_caches.valuerefs() if (cache := ref())]


class Trace:
    """What one root run has seen. Parallel branches share it, so a prompt picks out its own."""

    def __init__(self, inputs: Variables) -> None:
        self.inputs = inputs
        self.values = dict(inputs)
        """The inputs, and the variables that its templates were given beforehand."""
        self.tickets: dict[SemanticCache, Ticket | None] = {}
        self.fills: Recent[str, Variables] = Recent(1024)
        """The variables of a template, by the text that they made."""
        self.queries: deque[str] = deque(maxlen=256)
        self.replies: deque[str] = deque(maxlen=16)
        self.retrievals: deque[list[Document]] = deque(maxlen=256)
        self.asked = Asked()
        self.wordings: list[tuple[SemanticCache, int]] = []
        """The entries with whose wording `cached(retriever)` searched."""
        self.run_ids: set[UUID] = set()

    @property
    def condensed(self) -> str | None:
        """The one query that a model wrote, in place of a question and its history."""
        written = {query.strip() for query in list(self.queries)}.intersection(list(self.replies))
        return written.pop() if len(written) == 1 else None

    def note_documents(self, value: object) -> None:
        found = documents_in(value)
        # Steps hand the same documents on and on.
        recent = ([*map(id, each)] for each in list(self.retrievals)[-8:])
        if found and [*map(id, found)] not in recent:
            self.retrievals.append(found)

    def take_tickets(self) -> list[Chore]:
        return [(cache, partial(self._take_ticket, cache)) for cache in caches_in_use()]

    def _take_ticket(self, cache: SemanticCache) -> None:
        self.tickets[cache] = cache.ticket()


class Answering(Trace):
    """The question that a block of code answers, and what its answer rests on."""

    def __init__(self, question: str) -> None:
        super().__init__({})
        self.question = question
        self.names: set[str] = set()
        self.documents: list[Document] = []

    def add_sources(self, sources: Sources) -> None:
        """Name documents, ids or source names whose invalidation removes the answer."""
        given = [sources] if isinstance(sources, str | Document) else list(sources)
        for source in given:
            if isinstance(source, Document):
                self.documents.append(source)
            elif isinstance(source, str | int | UUID):
                self.names.add(str(source))
            else:
                raise ConfigurationError(
                    f"A source is a {type(source).__name__}. Pass Documents, ids or source names."
                )
        self.note_documents([source for source in given if isinstance(source, Document)])

    def __enter__(self) -> Self:
        do_chores(self.take_tickets())
        self._token = _answering.set(self)
        return self

    async def __aenter__(self) -> Self:
        await ado_chores(self.take_tickets())
        self._token = _answering.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _answering.reset(self._token)

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


@dataclass(slots=True)
class ChainRun:
    trace: Trace
    parent: "ChainRun | None"
    inputs: Any = field(repr=False)
    kind: str | None
    """Such as "prompt" or "parser"."""
    config: RunnableConfig | None = field(repr=False)
    """Retrievers and classic chains hand only its callbacks on to the models that they call."""
    batch: object
    graph: object
    task: str
    """The graph's node or task that it is part of."""
    answers: set[GivenAnswer] = field(default_factory=set)
    """Those that were made or used here, or in a run below."""
    has_failed: bool = False

    @property
    def lineage(self) -> "list[ChainRun]":
        return [self, *self.parent.lineage] if self.parent else [self]


runs: dict[UUID | None, ChainRun] = {}
origins: Recent[UUID | None, CallOrigin] = Recent(16_384)
"""Of the chat model calls that have started, and have yet to look up."""
# For `model.invoke(template.invoke(...))`, where the two runs have no root in common.
lone_fills: Recent[str, Variables] = Recent(128)
_answering: ContextVar[Answering | None] = ContextVar("semcache_answering", default=None)
models_called: ContextVar[list[object] | None] = ContextVar("semcache_called", default=None)
"""Gathers the model calls that start in this context."""

run_of = runs.get
current_answering = _answering.get


def answering(question: str, sources: Sources = ()) -> Answering:
    """Name the question in the prompts that a block builds by hand, and their sources.

    Use it in `with` or `async with`. Retrievers that run inside add their documents on their own.
    """
    if not isinstance(question, str):
        raise ConfigurationError(f"The question is a {type(question).__name__}. Pass its text.")
    block = Answering(question)
    block.add_sources(sources)
    return block


def configs_around(config: RunnableConfig, run: ChainRun | None) -> list[RunnableConfig]:
    """A call's own config, then those of the steps around it."""
    around = [enclosing_config(), *(each.config for each in (run.lineage if run else ()))]
    return [config, *filter(None, around)]


def do_chores(chores: list[Chore]) -> None:
    for _, chore in chores:
        chore()


async def ado_chores(chores: list[Chore]) -> None:
    for cache, chore in chores:
        await cache.offload(chore)
