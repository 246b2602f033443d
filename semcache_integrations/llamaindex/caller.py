"""Who is asking: by the scope, the tracing tags, and what each workflow around the call holds."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from llama_index.core.workflow import Context, StartEvent, Workflow
from llama_index_instrumentation.dispatcher import active_instrument_tags

from ..errors import ConfigurationError
from ..scope import Mode, current_scope, in_mode, scope_in, scoped
from ..types import Reason, Request
from .attachments import attached_caches
from .private_api import state_of
from .runs import Span

_INNER = ("state", "metadata", "context")
_DURABLE = Reason(
    "no_tenant",
    "the workflow keeps its state outside memory, where a tenant can't be read. Run it inside "
    "cache.scope(tenant=...), with any fixed name if there is only one.",
)


def callers_request(spans: Iterable[Span]) -> Request:
    scope, overruled = dict(current_scope()), dict[str, str]()
    found = [*scope_in(active_instrument_tags.get()).items()]
    places = list(_places(spans))
    # A workflow's "route" is as likely the branch that it has taken.
    found += [each for p in places for each in scope_in(p).items() if each[0] != "route"]
    for name, value in dict.fromkeys(found):
        if scope.setdefault(name, value) != value:
            overruled[f"scope:{name}"] = overruled.get(f"scope:{name}", "") + repr(value)
    is_unknown = not current_scope() and any(each is None for each in places)
    return Request("", scope=scope, parts=overruled, uncacheable=_DURABLE if is_unknown else None)


def announce_caller(spans: Iterable[Span]) -> None:
    """The caches learn of a caller now, since it may be lost before any LLM is called."""
    with suppress(ConfigurationError):
        if scope := callers_request(spans).scope:
            for cache in attached_caches():
                cache.scope(**scope)


def for_this_caller(stream: Any, spans: Iterable[Span]) -> Any:
    """A synthesizer's stream calls the LLM on its first read, which may be in any other context."""
    try:
        caller = callers_request(spans)
    except ConfigurationError:
        caller = Request("", mode=Mode.SKIP)
    mode = Mode.SKIP if caller.uncacheable or caller.parts else caller.mode
    if not caller.scope and mode is Mode.USE:
        return stream

    def read() -> Iterator[Any]:
        with scoped(**caller.scope), in_mode(mode):
            first = list(islice(stream, 1))
        yield from first
        yield from stream

    async def aread() -> AsyncIterator[Any]:
        with scoped(**caller.scope), in_mode(mode):
            first = await anext(stream, None)
        if first is not None:
            yield first
        async for item in stream:
            yield item

    return aread() if hasattr(stream, "__anext__") else read()


def _places(spans: Iterable[Span]) -> Iterator[object]:
    """None stands for a state that can't be read."""
    for span in spans:
        for each in (*span.arguments, span.instance):
            if isinstance(each, StartEvent | Context | Workflow):
                holder: Any = state_of(each) if isinstance(each, Context) else each
                fields = dict(holder.items() if hasattr(type(holder), "items") else ())
                fields |= getattr(holder, "__dict__", {})
                yield None if holder is None else fields
                yield from (fields[name] for name in _INNER if fields.get(name) is not None)
