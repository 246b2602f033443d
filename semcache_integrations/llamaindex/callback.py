"""The handlers that watch LlamaIndex work. They can't return an answer, so they only record."""

import warnings
from inspect import BoundArguments
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.callbacks.base_handler import BaseCallbackHandler
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events import llm as events
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import BaseTool
from llama_index.core.workflow import StopEvent
from llama_index_instrumentation import get_dispatcher

from ..errors import ConfigurationError
from . import runs
from .agents import read_only_names
from .caller import announce_caller, for_this_caller
from .private_api import SEARCHES, STEPS, is_output_tool, swallowed_error
from .recording import active_recordings, passages_in, sources_of, unchecked_recordings, veto
from .responses import STREAMS

_Payload = dict[str, Any] | None
_CHUNKS = (events.LLMChatInProgressEvent, events.LLMCompletionInProgressEvent)
_ENDS = (events.LLMChatEndEvent, events.LLMCompletionEndEvent)
_USE_ATTACH = (
    "SemanticCacheCallback caches nothing by itself, since a callback can't answer for an LLM. "
    "Call attach(Settings.llm, cache) or attach(engine, cache), from "
    "semcache_integrations.llamaindex. That adds this callback where it is needed."
)


class SemanticCacheCallback(BaseCallbackHandler):
    """Tags each new entry with the nodes that were retrieved, and vetoes answers that failed.

    `attach` installs it. It keeps no state, and ignores engines that aren't attached.
    """

    def __init__(self, cache: object = None) -> None:
        if cache is not None:
            raise ConfigurationError(_USE_ATTACH)
        super().__init__(event_starts_to_ignore=[], event_ends_to_ignore=[])

    def on_event_start(
        self, event_type: CBEventType, payload: _Payload = None, *_: Any, **given: Any
    ) -> str:
        if event_type is CBEventType.LLM and not _has(get_dispatcher().span_handlers, _Spans):
            warnings.warn(_USE_ATTACH, stacklevel=1)
        self.on_event_end(event_type, payload)
        return str(given.get("event_id", ""))

    def on_event_end(
        self, event_type: CBEventType, payload: _Payload = None, *_: Any, **__: Any
    ) -> None:
        if payload and EventPayload.EXCEPTION in payload:
            veto(payload[EventPayload.EXCEPTION])
        elif payload and event_type is CBEventType.RETRIEVE:
            for recording in active_recordings():
                recording.sources |= sources_of(payload.get(EventPayload.NODES, ()))

    def start_trace(self, *_: Any, **__: Any) -> None:
        """Traces are shared between callers, so they say nothing about an answer."""

    end_trace = start_trace


class _Spans(NullSpanHandler):
    """Sees what the callback can't: runs, swallowed errors, parts with another callback manager."""

    def span_enter(self, id_: str, bound_args: BoundArguments, *_: Any, **given: Any) -> None:
        instance = given["instance"]
        span = runs.open_span(id_, instance, bound_args.arguments, given["parent_id"])
        if not span.parent:
            announce_caller([span])
        if isinstance(instance, BaseLLM):
            for recording in active_recordings():
                recording.asked_model = True
        elif isinstance(instance, BaseTool):
            for recording in unchecked_recordings():
                recording.tools |= {instance.metadata.get_name()} - read_only_names([instance])
        elif isinstance(instance, BaseSynthesizer) and "nodes" in bound_args.arguments:
            query, nodes = bound_args.arguments["query"], bound_args.arguments["nodes"]
            runs.note_retrieval(runs.Retrieval(str(query), list(nodes), is_final=True))

    def span_exit(self, id_: str, bound_args: BoundArguments, *_: Any, **given: Any) -> None:
        instance, result = given["instance"], given["result"]
        method = id_.rpartition(".")[2].partition("-")[0]
        queries = [v for v in bound_args.arguments.values() if isinstance(v, str | QueryBundle)]
        error = None
        try:
            if queries:
                _note(instance, method, queries[0], result)
            if error := swallowed_error(instance, result):
                veto(error)
            if isinstance(result, StopEvent):
                announce_caller(runs.open_spans())
            elif isinstance(instance, BaseSynthesizer) and isinstance(result, STREAMS):
                result.response_gen = for_this_caller(result.response_gen, runs.open_spans())
        finally:
            runs.close_span(id_, error)

    def span_drop(self, id_: str, *_: Any, **given: Any) -> None:
        # Early releases try an output class with a bare value before they try it with names.
        if not is_output_tool(given["instance"]):
            veto(given["err"])
        runs.close_span(id_, given["err"])


def _note(instance: object, method: str, query: str | QueryBundle, result: Any) -> None:
    retrieved = isinstance(instance, BaseRetriever) and method in ("retrieve", "aretrieve")
    if retrieved:
        runs.note_retrieval(runs.Retrieval(str(query), list(result)))
    for recording in active_recordings():
        if retrieved:
            recording.sources |= sources_of(result)
            recording.passages |= passages_in(result)
        elif method in SEARCHES and isinstance(query, QueryBundle):
            recording.searches[id(instance), str(query)] = instance, query, SEARCHES[method]
        elif method == "aget_query_embedding":
            recording.embeddings[id(instance), str(query)] = result
        elif method in STEPS and recording.on_step:
            recording.on_step(instance, query, result)


class _Replies(BaseEventHandler):
    def handle(self, event: Any, **kwargs: Any) -> None:
        for recording in active_recordings():
            if isinstance(event, _CHUNKS):
                recording.streams[event.span_id].add(event.response)
            elif isinstance(event, _ENDS) and event.response is not None:
                recording.add_reply(event.response)


def install(manager: CallbackManager | None = None) -> None:
    """Add whichever handlers are missing. Apps replace these lists, so each call does this."""
    root = get_dispatcher()
    wanted: list[tuple[list[Any], type]] = [
        (root.span_handlers, _Spans),
        (root.event_handlers, _Replies),
        (manager.handlers if manager else [], SemanticCacheCallback),
    ]
    for handlers, kind in wanted:
        if not _has(handlers, kind):
            handlers.append(kind())


def _has(handlers: list[Any], kind: type) -> bool:
    return any(isinstance(handler, kind) for handler in handlers)
