"""What happened in a chain before its model call: templates filled, documents retrieved."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache as once
from functools import partial
from typing import Any, Self
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.prompt_values import PromptValue
from langchain_core.tracers.context import register_configure_hook

from ..adapters.recent import Recent
from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..types import Ticket
from . import rejections
from .call import asked_by_coroutine, find_starter
from .documents import documents_in
from .identity import identity_of
from .structured import OutputFormat, agent_format, declared_format
from .templates import Variables, fills, variables_of

Sources = str | Document | Iterable[str | Document]
Chore = tuple[SemanticCache, Callable[[], object]]
"""Work on a cache's store, which must stay off the event loop."""

_caches: weakref.WeakValueDictionary[int, SemanticCache] = weakref.WeakValueDictionary()


class Trace:
    """What one root run has seen. Parallel branches share it, so a prompt picks out its own."""

    def __init__(self, inputs: Variables) -> None:
        self.inputs = inputs
        self.tickets: dict[SemanticCache, Ticket | None] = {}
        self.fills: Recent[str, Variables] = Recent(1024)
        """The variables of a template, by the text that they made."""
        self.queries: deque[str] = deque(maxlen=256)
        self.retrievals: deque[list[Document]] = deque(maxlen=256)
        self.run_ids: set[UUID] = set()

    def note_documents(self, value: object) -> None:
        found = documents_in(value)
        # Steps hand the same documents on and on.
        if found and found not in list(self.retrievals)[-8:]:
            self.retrievals.append(found)

    def take_tickets(self) -> list[Chore]:
        return [(cache, partial(self._take_ticket, cache)) for cache in _watched()]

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
        _do(self.take_tickets())
        self._token = _answering.set(self)
        return self

    async def __aenter__(self) -> Self:
        await _ado(self.take_tickets())
        self._token = _answering.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _answering.reset(self._token)

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


@dataclass(slots=True)
class Run:
    trace: Trace
    is_root: bool
    is_retry: bool
    inputs: Any = field(repr=False)
    is_template: bool = False


_runs: dict[UUID | None, Run] = {}
_answering: ContextVar[Answering | None] = ContextVar("semcache_answering", default=None)
# For `model.invoke(template.invoke(...))`, where the two runs have no root in common.
lone_fills: Recent[str, Variables] = Recent(64)
output_formats: Recent[UUID | None, OutputFormat] = Recent(4096)

run_of = _runs.get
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


def watch_runs(cache: SemanticCache) -> None:
    _caches[id(cache)] = cache
    _install()


def is_retry(tags: Iterable[str] | None) -> bool:
    return any(tag.startswith("retry:attempt:") for tag in tags or ())


@once
def _install() -> None:
    # As the default, the watcher is there in every thread and task.
    watcher: BaseCallbackHandler = _Watcher()
    register_configure_hook(ContextVar("semcache_runs", default=watcher), inheritable=True)


def _watched() -> list[SemanticCache]:
    # Unlike iteration, copying the references is safe while another thread adds a cache.
    return [cache for ref in _caches.valuerefs() if (cache := ref())]


def _do(chores: list[Chore]) -> None:
    for _, chore in chores:
        chore()


async def _ado(chores: list[Chore]) -> None:
    for cache, chore in chores:
        await cache.offload(chore)


def _with_chores(event: Callable[..., list[Chore]]) -> Any:
    """Make an event do its chores inline for sync runs, and await them for async ones."""

    def inline(*args: Any, **kwargs: Any) -> None:
        _do(event(*args, **kwargs))

    async def awaited(*args: Any, **kwargs: Any) -> None:
        await _ado(event(*args, **kwargs))

    return property(lambda self: partial(awaited if asked_by_coroutine() else inline, self))


class _Watcher(BaseCallbackHandler):
    """Joins every run in the process, with no change to the app."""

    run_inline = True
    ignore_custom_event = True

    def _start(
        self,
        serialized: Mapping[str, Any] | None,
        inputs: Any,
        /,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        tags: list[str] | None = None,
        run_type: str | None = None,
        **_: Any,
    ) -> list[Chore]:
        parent = _runs.get(parent_run_id)
        trace = parent.trace if parent else Trace(variables_of(inputs))
        retry = is_retry(tags) or bool(parent and parent.is_retry)
        run = _runs[run_id] = Run(trace, not parent, retry, inputs, run_type == "prompt")
        trace.run_ids.add(run_id)
        trace.note_documents(inputs)
        if run.is_template and isinstance(inputs, str):
            names = (serialized or {}).get("kwargs", {}).get("input_variables") or ["input"]
            run.inputs = {names[0]: inputs}
        # At the root, since a step may search a vector store without any retriever.
        return trace.take_tickets() if run.is_root and not run.is_template else []

    def _start_retriever(self, serialized: Any, query: Any, **details: Any) -> list[Chore]:
        chores = self._start(serialized, None, **details)
        if isinstance(query, str):
            _runs[details["run_id"]].trace.queries.append(query)
        return chores

    def _end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        if not (run := _finish(run_id)):
            return
        if run.is_template and isinstance(outputs, PromptValue):
            for text, variables in fills(run.inputs, outputs):
                (lone_fills if run.is_root else run.trace.fills).put(text, variables)
        else:
            # A graph's node may wrap its update in a Command.
            update = getattr(outputs, "update", None)
            outputs = update if isinstance(update, dict) else outputs
            run.trace.note_documents(outputs)
            if block := _answering.get():
                block.note_documents(outputs)

    def _fail(self, error: BaseException, *, run_id: UUID, **details: Any) -> list[Chore]:
        run = _finish(run_id)
        # A streamed step learns its input only at the end.
        inputs = details.get("inputs", run and run.inputs)
        return rejections.evictions(error, run_id, inputs)

    def _start_model(self, *_: Any, run_id: UUID, **details: Any) -> None:
        model, strategy = find_starter()
        if model is not None:
            identity_of(model).run_started(model)
        # Neither of these is in sight at the lookup.
        if output_format := declared_format(details.get("options") or {}) or agent_format(strategy):
            output_formats.put(run_id, output_format)

    on_chat_model_start = on_llm_start = _start_model
    on_chain_start = on_tool_start = _with_chores(_start)
    on_retriever_start = _with_chores(_start_retriever)
    on_chain_end = on_tool_end = on_retriever_end = _end  # type: ignore[assignment]
    on_chain_error = on_tool_error = on_retriever_error = _with_chores(_fail)


def _finish(run_id: UUID) -> Run | None:
    run = _runs.pop(run_id, None)
    if run:
        run.trace.run_ids.discard(run_id)
        if run.is_root:
            # A cancelled retriever or tool never reports its end.
            for child in list(run.trace.run_ids):
                _runs.pop(child, None)
    return run
