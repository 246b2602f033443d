"""The handlers that watch a run. They can't return an answer, so they only record."""

from inspect import BoundArguments
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.callbacks.base_handler import BaseCallbackHandler
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events import llm as events
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.schema import QueryBundle
from llama_index_instrumentation import get_dispatcher

from ..adapters import replies
from .identity import known_identity
from .runs import active_runs, passages_in, veto
from .seams import SEARCHES, STEPS

_CHUNKS = (events.LLMChatInProgressEvent, events.LLMCompletionInProgressEvent)
_ENDS = (events.LLMChatEndEvent, events.LLMCompletionEndEvent)


class SemanticCacheCallback(BaseCallbackHandler):
    """Tags each new entry with the nodes that were retrieved, and vetoes runs that failed.

    `attach` installs it. It keeps no state, and ignores engines that aren't attached.
    """

    def __init__(self) -> None:
        super().__init__(event_starts_to_ignore=[], event_ends_to_ignore=[])

    def on_event_start(
        self,
        event_type: CBEventType,
        payload: dict[str, Any] | None = None,
        event_id: str = "",
        parent_id: str = "",
        **kwargs: Any,
    ) -> str:
        if payload and EventPayload.EXCEPTION in payload:
            veto(payload[EventPayload.EXCEPTION])
        return event_id

    def on_event_end(
        self,
        event_type: CBEventType,
        payload: dict[str, Any] | None = None,
        event_id: str = "",
        **kwargs: Any,
    ) -> None:
        if payload and EventPayload.EXCEPTION in payload:
            veto(payload[EventPayload.EXCEPTION])
        elif payload and event_type is CBEventType.RETRIEVE:
            for run in active_runs():
                run.tag(payload.get(EventPayload.NODES, ()))

    def start_trace(self, trace_id: str | None = None) -> None:
        """Traces are shared between callers, so they say nothing about a run."""

    def end_trace(
        self, trace_id: str | None = None, trace_map: dict[str, list[str]] | None = None
    ) -> None:
        """See `start_trace`."""


class _Spans(NullSpanHandler):
    """Sees what the callback can't: swallowed errors, and parts with another callback manager."""

    def span_enter(
        self,
        id_: str,
        bound_args: BoundArguments,
        instance: Any = None,
        parent_id: str | None = None,
        tags: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        # Also outside a run: an agent or an uncached engine may share the LLM.
        if identity := known_identity(instance):
            identity.span_began(instance, id_)

    def span_exit(
        self,
        id_: str,
        bound_args: BoundArguments,
        instance: Any = None,
        result: Any = None,
        **kwargs: Any,
    ) -> None:
        if identity := known_identity(instance):
            identity.span_ended(instance, id_, result)
        for run in active_runs():
            method = id_.rpartition(".")[2].partition("-")[0]
            if isinstance(instance, BaseRetriever) and method in ("retrieve", "aretrieve"):
                run.tag(result)
                run.passages |= passages_in(result)
            elif method in SEARCHES and run.on_search:
                for value in bound_args.arguments.values():
                    if isinstance(value, QueryBundle):
                        run.on_search(instance, value)
            elif method in STEPS and run.on_step:
                for value in bound_args.arguments.values():
                    if isinstance(value, str | QueryBundle):
                        run.on_step(instance, value, result)

    def span_drop(
        self,
        id_: str,
        bound_args: BoundArguments,
        instance: Any = None,
        err: BaseException | None = None,
        **kwargs: Any,
    ) -> None:
        if identity := known_identity(instance):
            identity.span_ended(instance, id_)
        veto(err)


class _Replies(BaseEventHandler):
    """Reads every chunk, since the last one often holds only the usage."""

    def handle(self, event: Any, **kwargs: Any) -> None:
        for run in active_runs():
            if isinstance(event, events.LLMPredictStartEvent):
                run.asked_model = True
            elif isinstance(event, _CHUNKS + _ENDS) and (reply := event.response) is not None:
                if flaw := replies.flaw(reply):
                    run.flaws.append(flaw)
                if isinstance(event, _ENDS):
                    run.replies.setdefault(id(reply.raw or reply), reply)
                elif (finishes := replies.finishes(reply)) is not None:
                    run.streams[event.span_id] = finishes or run.streams.get(event.span_id, False)


def install(manager: CallbackManager | None) -> None:
    """Add whichever handlers are missing. Apps replace these lists, so each run calls this."""
    root = get_dispatcher()
    wanted: list[tuple[list[Any], type]] = [
        (root.span_handlers, _Spans),
        (root.event_handlers, _Replies),
        (manager.handlers if manager else [], SemanticCacheCallback),
    ]
    for handlers, kind in wanted:
        if not any(isinstance(handler, kind) for handler in handlers):
            handlers.append(kind())
