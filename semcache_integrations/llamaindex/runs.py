"""What happens while an engine makes one answer.

LlamaIndex's handlers are in effect global, so a ContextVar tells whose run an event belongs to.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle

from ..primitives.digest import digest
from ..types import Reason

FAILED = Reason("run_failed", "the LLM, or another step, failed while the answer was made")
_SOURCE_NAMES = ("source", "file_name", "filename", "file_path", "url", "URL")

_current: ContextVar["Run | None"] = ContextVar("semcache_llamaindex_run", default=None)


@dataclass(eq=False)
class Run:
    engine: object
    on_step: Callable[[object, Any, Any], None] | None = None
    """Told who was asked, the query and the result, for each engine or planner inside."""
    on_search: Callable[[object, QueryBundle], None] | None = None
    """Told of each retriever that has searched, and for what."""
    parent: "Run | None" = field(default_factory=_current.get)
    sources: set[str] = field(default_factory=set)
    passages: set[str] = field(default_factory=set)
    """What the retrievers found, before any postprocessor."""
    flaws: list[Reason] = field(default_factory=list)
    asked_model: bool = False
    replies: dict[int, Any] = field(default_factory=dict)
    """The LLM's replies, by identity: an LLM that wraps another reports the same one twice."""
    streams: dict[str | None, bool] = field(default_factory=dict)
    """Whether each of the provider's streams has said that it is finished."""

    def tag(self, nodes: Iterable[NodeWithScore]) -> None:
        # Node ids change with each ingestion. Document ids and source names need not.
        for scored in nodes:
            node = scored.node
            names = (node.node_id, node.ref_doc_id, *map(node.metadata.get, _SOURCE_NAMES))
            self.sources.update(str(name) for name in names if isinstance(name, str | int))

    def active(self) -> AbstractContextManager[None]:
        return _within(self)


def outside_runs() -> AbstractContextManager[None]:
    return _within(None)


@contextmanager
def _within(run: Run | None) -> Iterator[None]:
    token = _current.set(run)
    try:
        yield
    finally:
        _current.reset(token)


def passages_in(nodes: Iterable[NodeWithScore]) -> set[str]:
    return {digest(scored.node.get_content(MetadataMode.LLM))[:12] for scored in nodes}


def active_runs() -> Iterator[Run]:
    """Yield the caller's run, and those of the attached engines around it."""
    run = _current.get()
    while run is not None:
        yield run
        run = run.parent


def veto(error: BaseException | None) -> None:
    # The collector can close somebody else's forgotten stream in the middle of this run.
    if not isinstance(error, GeneratorExit):
        for run in active_runs():
            run.flaws.append(FAILED)
