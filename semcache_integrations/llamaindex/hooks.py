"""How an attached engine's methods come to the cache.

The engine's class is swapped for a subclass. Nothing that it shares with other engines is touched,
and a copy of it never answers from the original's retriever.
"""

import inspect
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.schema import QueryBundle

from . import seams
from .calls import Attachment, Call
from .evidence import Nodes, Probe, contents
from .responses import MARK
from .runs import active_runs

Method = Callable[..., Any]

# By id, because engines that are Pydantic models can't be hashed.
_attachments: dict[int, Attachment] = {}


@dataclass
class _Turn:
    """One call to a chat engine."""

    engine: object
    attachment: Attachment
    retrieval_query: str = ""
    response: Any = None


_turn: ContextVar[_Turn | None] = ContextVar("semcache_llamaindex_turn", default=None)


def attachment_of(engine: object) -> Attachment | None:
    return _attachments.get(id(engine))


def hook(engine: object, attachment: Attachment) -> None:
    if id(engine) not in _attachments:
        weakref.finalize(engine, _attachments.pop, id(engine), None)
    _attachments[id(engine)] = attachment
    _swap(engine)


def unhook(engine: object) -> None:
    _attachments.pop(id(engine), None)
    if type(engine) is not seams.original(engine):
        object.__setattr__(engine, "__class__", seams.original(engine))


def _swap(engine: object) -> None:
    object.__setattr__(engine, "__class__", _subclass(seams.original(engine)))


@cache
def _subclass(kind: type[Any]) -> type:
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "__slots__": ()}
    subclass: type = type(kind)(kind.__name__, (kind,), names)  # type: ignore[misc]
    wrappers: dict[str, Callable[[Method], Method]]
    if issubclass(kind, BaseQueryEngine):
        wrappers = dict(zip(seams.query_methods(kind), (_query, _aquery), strict=True))
    else:
        wrappers = dict(zip(seams.CHAT_METHODS, (_chat, _chat, _achat, _achat), strict=True))
        if hasattr(kind, seams.GET_SYNTHESIZER):
            wrappers[seams.GET_NODES], wrappers[seams.AGET_NODES] = _get_nodes, _aget_nodes
            wrappers[seams.GET_SYNTHESIZER] = _get_synthesizer
    # Set afterwards, or LlamaIndex would open a second span around each.
    for name, wrap in wrappers.items():
        setattr(subclass, name, wrap(partial(_bound, kind, name)))
    subclass.__semcache_original__ = kind  # type: ignore[attr-defined]
    subclass.__reduce_ex__ = _reduce  # type: ignore[method-assign, assignment]
    return subclass


def _reduce(engine: object, protocol: int) -> tuple[Any, ...]:
    """Pickle the engine as one of its own class, since the subclass can't be imported."""
    kind = seams.original(engine)
    make, arguments, *rest = kind.__reduce_ex__(engine, max(protocol, 2))
    if arguments[:1] == (type(engine),):
        return kind.__new__, (kind, *arguments[1:]), *rest
    return make, arguments, *rest


def _bound(kind: type, name: str, engine: object) -> Any:
    # Spans learn their instance only from a method that is bound to it.
    return inspect.getattr_static(kind, name).__get__(engine, kind)


def _call(engine: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    turn = _turn.get()
    lent = turn is not None and seams.condensed_engine(turn.engine) is engine
    attachment = turn.attachment if turn and lent else attachment_of(engine)
    given = [*args, *kwargs.values()]
    if attachment is None or len(given) != 1 or not isinstance(given[0], str | QueryBundle):
        return None
    # An engine that calls itself would wait on its own flight.
    if any(run.engine is engine for run in active_runs()):
        return None
    bundle = QueryBundle(given[0]) if isinstance(given[0], str) else given[0]
    synthesizer, probes = seams.synthesizer_of(engine), partial(seams.probes, engine)
    return Call(attachment, engine, bundle.query_str, bundle, synthesizer, probes)


def _query(bind: Method) -> Method:
    def query(engine: object, *args: Any, **kwargs: Any) -> Any:
        compute = partial(bind(engine), *args, **kwargs)
        call = _call(engine, args, kwargs)
        return call.serve(compute) if call else compute()

    return query


def _aquery(bind: Method) -> Method:
    async def aquery(engine: object, *args: Any, **kwargs: Any) -> Any:
        compute = partial(bind(engine), *args, **kwargs)
        call = _call(engine, args, kwargs)
        return await (call.aserve(compute) if call else compute())

    return aquery


@contextmanager
def _taking_turn(engine: object) -> Iterator[_Turn | None]:
    attachment = attachment_of(engine)
    turn = _Turn(engine, attachment) if attachment else None
    # Its query engine is cached for the length of the turn, and not for others who use it.
    if turn and (inner := seams.condensed_engine(engine)) is not None:
        _swap(inner)
    token = _turn.set(turn)
    try:
        yield turn
    finally:
        _turn.reset(token)


def _chat(bind: Method) -> Method:
    def chat(engine: object, *args: Any, **kwargs: Any) -> Any:
        with _taking_turn(engine) as turn:
            return _complete(bind(engine)(*args, **kwargs), turn)

    return chat


def _achat(bind: Method) -> Method:
    async def achat(engine: object, *args: Any, **kwargs: Any) -> Any:
        with _taking_turn(engine) as turn:
            return _complete(await bind(engine)(*args, **kwargs), turn)

    return achat


def _complete(reply: Any, turn: _Turn | None) -> Any:
    """Give the chat engine's reply the nodes that were retrieved late, and a hit's mark."""
    if turn is None or not reply.sources:
        return reply
    source = reply.sources[0]
    response = source.raw_output
    if turn.response is not None:
        response = turn.response
        reply.source_nodes = source.raw_output = response.source_nodes
        source.content = str(response.source_nodes)
    if hit := (getattr(response, "metadata", None) or {}).get(MARK):
        reply.metadata = {**(getattr(reply, "metadata", None) or {}), MARK: hit}
    elif not hasattr(reply, "metadata"):
        reply.metadata = None
    return reply


def _turn_of(engine: object) -> _Turn | None:
    turn = _turn.get()
    return turn if turn and turn.engine is engine and turn.response is None else None


def _put_off(engine: object, message: str) -> bool:
    """A context chat engine retrieves first. That must wait for the lookup and its ticket."""
    if turn := _turn_of(engine):
        turn.retrieval_query = message
    return turn is not None


def _get_nodes(bind: Method) -> Method:
    def get_nodes(engine: object, message: str) -> Any:
        return [] if _put_off(engine, message) else bind(engine)(message)

    return get_nodes


def _aget_nodes(bind: Method) -> Method:
    async def aget_nodes(engine: object, message: str) -> Any:
        return [] if _put_off(engine, message) else await bind(engine)(message)

    return aget_nodes


def _get_synthesizer(bind: Method) -> Method:
    def get_synthesizer(engine: object, *args: Any, **kwargs: Any) -> Any:
        synthesizer = bind(engine)(*args, **kwargs)
        turn = _turn_of(engine)
        return _TurnSynthesizer(turn, synthesizer) if turn else synthesizer

    return get_synthesizer


@dataclass
class _TurnSynthesizer:
    """Stands in for the synthesizer that a context chat engine builds from one turn's history."""

    turn: _Turn
    synthesizer: Any

    def synthesize(self, message: str, fallback: Nodes) -> Any:
        call, probe = self._call(message, fallback)
        return self._keep(
            call.serve(lambda: self.synthesizer.synthesize(message, probe.ask(call.bundle)))
        )

    async def asynthesize(self, message: str, fallback: Nodes) -> Any:
        call, probe = self._call(message, fallback)

        async def compute() -> Any:
            return await self.synthesizer.asynthesize(message, await probe.aask(call.bundle))

        return self._keep(await call.aserve(compute))

    def _call(self, message: str, fallback: Nodes) -> tuple[Call, Probe]:
        engine = self.turn.engine
        probe = seams.chat_probe(engine, fallback)
        call = Call(
            self.turn.attachment,
            engine,
            message,
            QueryBundle(self.turn.retrieval_query),
            self.synthesizer,
            lambda: [probe],
            instructions=seams.chat_instructions(engine, self.synthesizer),
            given=contents(fallback),
        )
        return call, probe

    def _keep(self, response: Any) -> Any:
        self.turn.response = response
        return response
