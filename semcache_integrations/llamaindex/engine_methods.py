"""What stands in for the methods of an attached query or chat engine."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.schema import QueryBundle

from ..adapters.conversation import Turn
from ..primitives import steps
from ..primitives.steps import Invoke, Steps
from . import private_api
from .attachments import Attachment, MethodCall, attachment_of, intercept
from .cached_call import MARK
from .engine_call import EngineCall, EngineInput
from .evidence import Probe
from .llm_call import PromptOrigin
from .messages import turn_of
from .recording import Nodes, active_recordings, current_recording


@dataclass
class _ChatTurn:
    """One call to a chat engine."""

    engine: object
    attachment: Attachment
    retrieval_query: str = ""
    response: Any = None


_turn: ContextVar[_ChatTurn | None] = ContextVar("semcache_chat_turn", default=None)


def engine_methods(kind: type) -> dict[str, Callable[[MethodCall], Steps[Any]]]:
    if issubclass(kind, BaseQueryEngine):
        return {
            **dict.fromkeys(private_api.query_methods(kind), _query),
            **dict.fromkeys(("retrieve", "aretrieve"), _retrieve),
            **dict.fromkeys(("synthesize", "asynthesize"), _synthesize),
        }
    return {
        **dict.fromkeys(private_api.CHAT_METHODS, _chat),
        **dict.fromkeys(private_api.CONDENSE, _condense),
        **dict.fromkeys(private_api.GET_NODES, _get_nodes),
        private_api.GET_SYNTHESIZER: _get_synthesizer,
    }


def _attachment(engine: object) -> Attachment | None:
    # An engine that calls itself would wait on its own flight.
    if any(recording.owner is engine for recording in active_recordings()):
        return None
    turn = _turn.get()
    is_lent = turn is not None and private_api.condensed_engine(turn.engine) is engine
    return turn.attachment if turn and is_lent else attachment_of(engine)


def attached_query(call: MethodCall) -> tuple[Attachment, QueryBundle] | None:
    given, attachment = [*call.args, *call.kwargs.values()], _attachment(call.owner)
    if attachment is None or len(given) != 1 or not isinstance(given[0], str | QueryBundle):
        return None
    return attachment, _bundle(given[0])


def _query(call: MethodCall) -> Steps[Any]:
    if not (attached := attached_query(call)):
        return call.proceed()
    engine, (attachment, bundle) = call.owner, attached
    synthesizer = private_api.synthesizer_of(engine)
    asked = EngineInput(bundle.query_str, bundle, synthesizer, partial(_probes, engine))
    return EngineCall(attachment, engine, asked, call.is_async).serve(call.proceed)


def _probes(engine: object) -> Iterator[Probe]:
    for probe in private_api.probes(engine):
        if probe.retrieves:
            # An engine inside stays uncached, but its retrievals must be seen.
            intercept(probe.owner, engine_methods)
        yield probe


def _retrieve(call: MethodCall) -> Steps[Any]:
    recording = current_recording()
    if recording is None or recording.retrieve is None:
        return call.proceed()
    return recording.retrieve(call.owner, call.proceed(), call.is_async)


def _synthesize(call: MethodCall) -> Steps[Any]:
    engine = call.owner
    attachment, probe = _attachment(engine), private_api.retrieval_probe(engine, call.name)
    if attachment is None or probe is None:
        return call.proceed()
    names = ("query_bundle", "nodes", "additional_source_nodes")
    given = dict(zip(names, call.args, strict=False)) | call.kwargs
    query, nodes, others = map(given.get, names)
    if query is None or nodes is None:
        return call.proceed()
    bundle, prepare = _bundle(query), probe.prepare
    at_hand = replace(
        probe,
        ask=lambda _: nodes,
        aask=lambda _: nodes,
        prepare=lambda found: [*prepare(found), *(others or ())],
    )
    synthesizer = private_api.synthesizer_of(engine)
    asked = EngineInput(bundle.query_str, bundle, synthesizer, lambda: [at_hand], retrieves=False)
    return EngineCall(attachment, engine, asked, call.is_async).serve(call.proceed)


def _bundle(query: str | QueryBundle) -> QueryBundle:
    return QueryBundle(query) if isinstance(query, str) else query


def _chat(call: MethodCall) -> Steps[Any]:
    attachment = attachment_of(call.owner)
    turn = _ChatTurn(call.owner, attachment) if attachment else None
    # Its query engine is cached for the length of the turn, and not for others who use it.
    if turn and (inner := private_api.condensed_engine(call.owner)) is not None:
        intercept(inner, engine_methods)
    token = _turn.set(turn)
    try:
        reply = yield from call.proceed()
    finally:
        _turn.reset(token)
    if turn and reply.sources:
        _complete(reply, turn)
    return reply


def _complete(reply: Any, turn: _ChatTurn) -> None:
    """Give the chat engine's reply the nodes that were retrieved late, and the decision."""
    source = reply.sources[0]
    response = source.raw_output
    if turn.response is not None:
        response = turn.response
        reply.source_nodes = source.raw_output = response.source_nodes
        source.content = str(response.source_nodes)
    decision = (getattr(response, "metadata", None) or {}).get(MARK)
    reply.metadata = {**(getattr(reply, "metadata", None) or {}), MARK: decision}


def _open_turn(engine: object) -> _ChatTurn | None:
    turn = _turn.get()
    return turn if turn and turn.engine is engine and turn.response is None else None


def _condense(call: MethodCall) -> Steps[Any]:
    """The engine prints the history into one prompt. An attached LLM is shown it turn by turn."""
    if not _open_turn(call.owner) or len(call.args) != 2:
        return call.proceed()
    history, message = call.args
    task = Turn("system", private_api.condensing_template(call.owner))
    turns = [task, *map(turn_of, history), Turn("user", message)]
    return PromptOrigin(private_api.llm_of(call.owner), turns=turns).around(call)


def _get_nodes(call: MethodCall) -> Steps[Any]:
    """A context chat engine retrieves first. That must wait for the lookup and its ticket."""
    if not (turn := _open_turn(call.owner)):
        return (yield from call.proceed())
    [turn.retrieval_query] = [*call.args, *call.kwargs.values()]
    return []


def _get_synthesizer(call: MethodCall) -> Steps[Any]:
    synthesizer = yield from call.proceed()
    turn, history = _open_turn(call.owner), call.args[0] if call.args else ()
    return _TurnSynthesizer(turn, synthesizer, list(history)) if turn else synthesizer


@dataclass
class _TurnSynthesizer:
    """Stands in for the synthesizer that a context chat engine builds from one turn's history."""

    turn: _ChatTurn
    synthesizer: Any
    history: Sequence[ChatMessage]

    def synthesize(self, message: str, fallback: Nodes) -> Any:
        return steps.run(self._serve(message, fallback, False))

    async def asynthesize(self, message: str, fallback: Nodes) -> Any:
        return await steps.arun(self._serve(message, fallback, True))

    def _serve(self, message: str, fallback: Nodes, is_async: bool) -> Steps[Any]:
        turn, synthesizer = self.turn, self.synthesizer
        probe = private_api.chat_probe(turn.engine, fallback)
        bundle = QueryBundle(turn.retrieval_query)
        asked = EngineInput(message, bundle, synthesizer, lambda: [probe], self.history, fallback)
        call = EngineCall(turn.attachment, turn.engine, asked, is_async)

        def fetch() -> Steps[Any]:
            return (yield Invoke(probe.aask if is_async else probe.ask, bundle))

        def compute() -> Steps[Any]:
            nodes = yield from call.retrieve(turn.engine, fetch(), is_async)
            synthesize = synthesizer.asynthesize if is_async else synthesizer.synthesize
            return (yield Invoke(synthesize, message, probe.prepare(nodes)))

        turn.response = yield from call.serve(compute)
        return turn.response
