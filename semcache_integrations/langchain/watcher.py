"""The handler that joins every run in the process, with no change to the app."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache as once
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.caches import BaseCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.globals import get_llm_cache
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langchain_core.prompt_values import PromptValue
from langchain_core.tracers.context import register_configure_hook

from ..adapters.recent import Recent
from ..adapters.second_tries import Asked, GivenAnswer, answer_in, given
from ..cache import SemanticCache
from ..errors import ConfigurationError
from ..scope import Mode, current_mode, notice_stream
from ..types import Reason, Request
from .answers import text_of
from .caller import callers_request
from .internals import (
    InlineHandler,
    asked_by_coroutine,
    enclosing_config,
    find_origin,
    find_run_origin,
    is_a,
    is_interruption,
)
from .runs import (
    ChainRun,
    Chore,
    Trace,
    ado_chores,
    caches_in_use,
    current_answering,
    do_chores,
    lone_fills,
    models_called,
    origins,
    runs,
    watched_caches,
)
from .templates import fills, inputs_of, variables_of

STREAMED = Reason(
    "streamed", "LangChain's .stream() goes around set_llm_cache; use model = cached(model, cache)"
)

# What each thread's latest graph run has used and asked. Resumed, it is the same run.
_threads: Recent[str, tuple[set[GivenAnswer], Asked]] = Recent(2048)


class WatchedCache(BaseCache):
    """A LangChain cache for which runs are watched."""

    def __init__(self, cache: SemanticCache) -> None:
        self.cache = watched_caches[id(cache)] = cache
        _install()


def note_answer(cache: SemanticCache, entry_id: int, text: str, run: ChainRun | None) -> None:
    """Remember who had this entry, so that it goes if they fail."""
    answer = given(cache, entry_id, text)
    for each in run.lineage if run else ():
        each.answers.add(answer)


@once
def _install() -> None:
    # As the default, the watcher is there in every thread and task.
    watcher: BaseCallbackHandler = _RunWatcher()
    register_configure_hook(ContextVar("semcache_runs", default=watcher), inheritable=True)


def _with_chores(event: Callable[..., list[Chore]]) -> Any:
    """Make an event do its chores inline for sync runs, and await them for async ones."""

    def inline(*args: Any, **kwargs: Any) -> None:
        do_chores(event(*args, **kwargs))

    async def awaited(*args: Any, **kwargs: Any) -> None:
        await ado_chores(event(*args, **kwargs))

    return property(lambda self: partial(awaited if asked_by_coroutine() else inline, self))


class _RunWatcher(InlineHandler):
    ignore_custom_event = True

    def _start(
        self,
        serialized: Mapping[str, Any] | None,
        inputs: Any,
        /,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: Mapping[str, Any] | None = None,
        run_type: str | None = None,
        **_: Any,
    ) -> list[Chore]:
        parent, (batch, graph, config) = runs.get(parent_run_id), find_run_origin()
        trace = parent.trace if parent else Trace(inputs_of(inputs))
        if not parent:
            # Its steps may run in other threads, where no one can see who is reading.
            notice_stream()
            _announce(config)
        else:
            batch = batch if parent.batch is None else parent.batch
            graph = parent.graph if graph is None else graph
        is_template, metadata = run_type == "prompt", metadata or {}
        config, task = config or enclosing_config(), metadata.get("langgraph_checkpoint_ns", "")
        run = ChainRun(trace, parent, inputs, run_type, config, batch, graph, task)
        runs[run_id] = run
        trace.run_ids.add(run_id)
        trace.note_documents(inputs)
        if is_template:
            template = (serialized or {}).get("kwargs", {})
            trace.values.update(variables_of(template.get("partial_variables")))
            if isinstance(inputs, str):
                run.inputs = {(template.get("input_variables") or ["input"])[0]: inputs}
        elif parent and parent.graph:
            if not (parent.parent and parent.parent.graph) and "langgraph_step" in metadata:
                trace.asked.reach(metadata["langgraph_step"])
        elif graph and (thread := _thread(config, metadata)):
            thread += repr(list(getattr(graph, "nodes", ())))
            if inputs is None or is_a(inputs, "Command"):
                answers, trace.asked = _threads.pop(thread) or (set(), Asked(is_resumed=True))
                # A command takes up the very step that was interrupted.
                trace.asked.next_step -= inputs is not None
                for each in run.lineage:
                    each.answers |= answers
            _threads.put(thread, (run.answers, trace.asked))
        # At the root, since a step may search a vector store without any retriever.
        return [] if parent or is_template else trace.take_tickets()

    def _start_retriever(self, serialized: Any, query: Any, **details: Any) -> list[Chore]:
        chores = self._start(serialized, None, **details)
        if isinstance(query, str):
            runs[details["run_id"]].trace.queries.append(query)
        return chores

    def _end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if not (run := _finish(run_id)):
            return
        if run.kind == "parser" and outputs is None and "inputs" in details:
            # In a stream, a parser that can't read its input gives nothing, and doesn't raise.
            if answer := _answer_in(details["inputs"]):
                answer.discard()
        elif run.kind == "prompt" and isinstance(outputs, PromptValue):
            for text, variables in fills(run.inputs, outputs):
                (run.trace.fills if run.parent else lone_fills).put(text, variables)
        else:
            # A graph's node may wrap its update in a Command.
            update = getattr(outputs, "update", None)
            outputs = update if isinstance(update, dict) else outputs
            run.trace.note_documents(outputs)
            if block := current_answering():
                block.note_documents(outputs)

    def _end_tool(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        # Some tools, such as the one that runs SQL, give the error in place of raising it.
        text, status = getattr(output, "content", output), getattr(output, "status", "")
        failed = status == "error" or (isinstance(text, str) and text.startswith("Error:"))
        if failed and (run := runs.get(run_id)):
            for answer in run.lineage[-1].answers.copy():
                answer.discard()
        self._end(output, run_id=run_id, **details)

    def _fail(self, error: BaseException, *, run_id: UUID, **details: Any) -> list[Chore]:
        if not (run := _finish(run_id)):
            return []
        if is_a(error, "GraphInterrupt"):
            run.trace.asked.forget(run.task)
        if is_interruption(error):
            return []
        run.has_failed, answers = True, set(run.answers)
        # A streamed step learns its input only at the end.
        if answer := _answer_in(details.get("inputs", run.inputs)):
            answers.add(answer)
        for each in run.lineage:
            each.answers -= answers
        return [(cache, a.drop) for a in answers if isinstance(cache := a.cache(), SemanticCache)]

    def _start_model(self, *_: Any, run_id: UUID, **details: Any) -> None:
        if (called := models_called.get()) is not None:
            called.append(run_id)
        origin = find_origin()
        if origin.method in ("generate", "agenerate"):
            origin.options = details.get("options") or {}
            origins.put(run_id, origin)
        elif origin.model is not None:
            _count_going_around(origin.model, origin.method)

    def _end_model(self, outcome: object, *, run_id: UUID, **details: Any) -> None:
        origins.pop(run_id)
        run = runs.get(details.get("parent_run_id"))
        if run and isinstance(outcome, LLMResult):
            run.trace.replies.extend(g.text.strip() for each in outcome.generations for g in each)

    on_chat_model_start = on_llm_start = _start_model
    on_llm_end = on_llm_error = _end_model  # type: ignore[assignment]
    on_chain_start = on_tool_start = _with_chores(_start)
    on_retriever_start = _with_chores(_start_retriever)
    on_chain_end = on_retriever_end = _end  # type: ignore[assignment]
    on_tool_end = _end_tool
    on_chain_error = on_tool_error = on_retriever_error = _with_chores(_fail)


def _answer_in(handed: object) -> GivenAnswer | None:
    return answer_in(text_of(handed) if isinstance(handed, AIMessage) else handed)


def _announce(config: Any) -> None:
    """The caches learn of a caller now, since it may be lost before any model is called."""
    with suppress(ConfigurationError):
        if config and (scope := callers_request(Request(""), [config], None).scope):
            for cache in caches_in_use():
                cache.scope(**scope)


def _thread(config: Any, metadata: Mapping[str, Any]) -> str:
    # Older LangGraph leaves an id that is a UUID out of the metadata.
    configurable = (config or {}).get("configurable") or {}
    return str(metadata.get("thread_id", configurable.get("thread_id", "")))


def _count_going_around(model: Any, method: str) -> None:
    # The streams of `cached(model)` have had their lookup.
    if method in ("stream", "astream") and hasattr(type(model), "__semcache_original__"):
        return
    cache = get_llm_cache() if model.cache in (None, True) else model.cache
    if isinstance(cache, WatchedCache) and current_mode() is not Mode.JUDGE:
        cache.cache.bypass(STREAMED)


def _finish(run_id: UUID) -> ChainRun | None:
    run = runs.pop(run_id, None)
    if run:
        run.trace.run_ids.discard(run_id)
        if not run.parent:
            # A cancelled retriever or tool never reports its end.
            for child in list(run.trace.run_ids):
                runs.pop(child, None)
    return run
