"""Who is asking: by the scope, the tracing tags, and what each workflow around the call holds."""

from collections.abc import Iterable, Iterator
from typing import Any

from llama_index.core.workflow import Context, StartEvent, Workflow
from llama_index_instrumentation.dispatcher import active_instrument_tags

from ..scope import current_scope, scope_in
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
    """A run's result may be a stream that calls the LLM only later, when its caller is lost."""
    if scope := callers_request(spans).scope:
        for cache in attached_caches():
            cache.scope(**scope)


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
