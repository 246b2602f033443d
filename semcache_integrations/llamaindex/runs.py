"""The run that a call is part of: a workflow, an agent's turn, or any other outermost span."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from llama_index.core.instrumentation.span import active_span_id

from ..adapters.second_tries import Asked, GivenAnswer, answer_in
from .private_api import is_restored
from .recording import Nodes

# Not imported, since they have moved between releases of the workflows package.
_INTERRUPTS = ("WaitingForEvent", "WorkflowCancelledByUser", "WorkflowDone")


class Retrieval(NamedTuple):
    query: str
    nodes: Nodes
    is_final: bool = False
    """These went to a synthesizer."""


@dataclass(eq=False)
class Run:
    asked: Asked = field(default_factory=Asked)
    retrievals: deque[Retrieval] = field(default_factory=lambda: deque(maxlen=32))


@dataclass(eq=False)
class Span:
    instance: object
    arguments: Iterable[object]
    parent: "Span | None"
    run: Run
    answers: set[GivenAnswer] = field(default_factory=set)
    """Those that were made or served inside it."""


_open: dict[str | None, Span] = {}
# Plain code retrieves and then prompts with no span around the two, and streams outlive theirs.
_latest: ContextVar[tuple[Retrieval, ...]] = ContextVar("semcache_retrievals", default=())


def open_span(
    id_: str, instance: object, arguments: Mapping[str, object], parent_id: str | None
) -> Span:
    parent = _open.get(parent_id)
    span = _open[id_] = Span(instance, arguments.values(), parent, parent.run if parent else Run())
    span.run.asked.is_resumed |= is_restored(arguments)
    return span


def close_span(id_: str, error: BaseException | None = None) -> None:
    """What failed may have failed on one of its answers, so they all go."""
    span = _open.pop(id_, None)
    if span and isinstance(error, Exception) and type(error).__name__ not in _INTERRUPTS:
        # A parser may have no span in common with the call whose answer it was handed.
        for answer in filter(None, [*span.answers.copy(), *map(answer_in, span.arguments)]):
            answer.discard()


def open_spans() -> Iterator[Span]:
    """Yield the spans around the caller, innermost first."""
    span = _open.get(active_span_id.get())
    while span:
        yield span
        span = span.parent


def note_retrieval(retrieval: Retrieval) -> None:
    _latest.set((*_latest.get()[-3:], retrieval))
    if span := next(open_spans(), None):
        span.run.retrievals.append(retrieval)


def latest_retrievals() -> tuple[Retrieval, ...]:
    """Those of this thread or task, which may have been for an earlier request."""
    return _latest.get()
