"""What happens while one answer is made, or one retrieval.

LlamaIndex's handlers are in effect global, so a ContextVar tells whose recording an event is for.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle

from ..adapters import replies
from ..primitives.digest import digest
from ..primitives.steps import Steps
from ..types import Reason

Nodes = list[NodeWithScore]

_FAILED = Reason("run_failed", "the LLM, or another step, failed while the answer was made")
_COSTLY = Reason(
    "check_needs_llm",
    "a retriever or planner inside this engine calls an LLM, so checking the answer could cost "
    "more than it saves; attach the LLM, or the engines inside this one",
)
_SOURCE_NAMES = ("source", "file_name", "filename", "file_path", "url", "URL")

_current: ContextVar["Recording | None"] = ContextVar("semcache_recording", default=None)


@dataclass(eq=False)
class Recording:
    owner: object = None
    """The engine or LLM that is answering. None for a retrieval."""
    on_step: Callable[[object, Any, Any], None] | None = None
    """Told who was asked, the query and the result, for each engine or planner inside."""
    retrieve: Callable[..., Steps[Nodes]] | None = None
    """Runs each retrieval of an engine inside."""
    repeated: Sequence[object] = ()
    """The steps that each check of this answer will repeat, and that a miss then runs again."""
    lends: Any = None
    """The engine's attachment, if its LLM's calls are to be cached in its place."""
    parent: "Recording | None" = field(default_factory=_current.get)
    sources: set[str] = field(default_factory=set)
    passages: set[str] = field(default_factory=set)
    """What the retrievers found, before any postprocessor."""
    searches: dict[tuple[int, str], tuple[Any, QueryBundle, bool]] = field(default_factory=dict)
    """Each retriever that has searched, for what, and whether asynchronously."""
    embeddings: dict[tuple[int, str], list[float]] = field(default_factory=dict)
    flaws: list[Reason] = field(default_factory=list)
    tools: set[str] = field(default_factory=set)
    """Those that have run, and may do more than read."""
    asked_model: bool = False
    ended: dict[int, Any] = field(default_factory=dict)
    """The LLM's replies, by identity: an LLM that wraps another reports the same one twice."""
    streams: defaultdict[object, replies.Stream] = field(
        default_factory=lambda: defaultdict(replies.Stream)
    )

    def add_reply(self, reply: Any) -> None:
        self.ended.setdefault(id(reply.raw or reply), reply)

    def flaw(self) -> Reason | None:
        found = [replies.flaw(*self.ended.values()), *(s.flaw() for s in self.streams.values())]
        return next(filter(None, [*self.flaws, *found]), None)

    def tokens(self) -> dict[str, Any]:
        usage = [replies.tokens(reply) for reply in self.ended.values()]
        read, written = map(sum, zip((0, 0), *usage, strict=True))
        return {"input_tokens": read, "output_tokens": written}

    def note_cost(self, step: object) -> None:
        """That step has called an LLM."""
        if any(step is other for other in self.repeated):
            self.flaws.append(_COSTLY)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


def current_recording() -> Recording | None:
    return _current.get()


def active_recordings() -> Iterator[Recording]:
    """Yield the caller's recording, and those of the attached engines around it."""
    recording = _current.get()
    while recording is not None:
        yield recording
        recording = recording.parent


def unchecked_recordings() -> Iterator[Recording]:
    """Yield those up to the nearest retrieval, which every check of an answer runs again."""
    return takewhile(lambda each: each.owner is not None, active_recordings())


def veto(error: BaseException | None) -> None:
    # The collector can close somebody else's forgotten stream in the middle of this answer.
    if not isinstance(error, GeneratorExit):
        for recording in active_recordings():
            recording.flaws.append(_FAILED)


def sources_of(nodes: Iterable[NodeWithScore]) -> set[str]:
    # Node ids change with each ingestion. Document ids and source names need not.
    return {
        str(name)
        for node in (scored.node for scored in nodes)
        for name in (node.node_id, node.ref_doc_id, *map(node.metadata.get, _SOURCE_NAMES))
        if isinstance(name, str | int)
    }


def passages_in(nodes: Iterable[NodeWithScore]) -> set[str]:
    return {digest(scored.node.get_content(MetadataMode.LLM))[:12] for scored in nodes}
