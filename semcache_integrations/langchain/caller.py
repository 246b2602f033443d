"""Who is asking, read from wherever an app says so, and what they ask of the cache."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.runnables import RunnableConfig

from ..adapters.question import Variables
from ..errors import ConfigurationError
from ..scope import Mode, as_scope, folded, scope_in
from ..types import Request
from .internals import runtime_context
from .templates import variables_of

ScopeFrom = Callable[[RunnableConfig], Mapping[str, object] | None]
_HOLDERS = frozenset({"auth", "session", "identity", "principal", "claims", "caller", "context"})
"""Records that may hold who is asking, as in `context.auth.tenant_id`."""


def callers_request(
    around: Request,
    configs: Sequence[RunnableConfig],
    scope_from: ScopeFrom | None,
    states: Iterable[object] = (),
) -> Request:
    """Begin a request with its scope and mode. The call's own config comes first.

    A step that passes a `configurable` of its own hides the one around it, so those count too.
    """
    config, *enclosing = configs
    scope: dict[str, str] = {}
    overruled: dict[str, str] = {}
    chosen = _chosen_by(scope_from, configs) if scope_from else {}
    for given in (chosen, *map(scope_in, _places(config)), around.scope):
        for name, value in given.items():
            if scope.setdefault(name, value) != value:
                overruled[f"scope:{name}"] = overruled.get(f"scope:{name}", "") + repr(value)
    for place in {id(p): p for each in enclosing for p in _places(each)}.values():
        scope = scope_in(place) | scope
    for state in states:
        # A state's "user" or "organisation" is as likely a message, or a name that was extracted.
        ids = {k: v for k, v in _fields(state).items() if _is_id_in_state(k, v)}
        scope = scope_in(ids) | scope
    mode = _mode(config.get("metadata") or {}, around.mode)
    return replace(around, scope=scope, mode=mode, parts=overruled)


def named_values(configs: Sequence[RunnableConfig]) -> Variables:
    """The values that an app may have written into a prompt without a template."""
    values: dict[str, str] = {}
    for config in reversed(configs):
        for place in _places(config):
            values.update(variables_of(dict(_fields(place))))
    return values


def _places(config: RunnableConfig) -> Iterator[object]:
    places = config.get("metadata"), config.get("configurable"), runtime_context(config)
    for place in (each for each in places if each is not None):
        yield place
        yield from (v for k, v in _fields(place).items() if folded(str(k)) in _HOLDERS)


def _is_id_in_state(name: object, value: object) -> bool:
    is_plain = isinstance(name, str) and isinstance(value, str | int | UUID)
    return is_plain and folded(str(name)).endswith(("id", "tenant"))


def _fields(context: object) -> Mapping[str, object]:
    if isinstance(context, Mapping):
        return context
    names = (*getattr(context, "__dict__", ()), *getattr(context, "__match_args__", ()))
    return {name: getattr(context, name, None) for name in names}


def _chosen_by(scope_from: ScopeFrom, configs: Sequence[RunnableConfig]) -> dict[str, str]:
    configurable = {k: v for c in reversed(configs) for k, v in c.get("configurable", {}).items()}
    try:
        chosen = scope_from({**configs[0], "configurable": configurable})
    except Exception as error:
        raise ConfigurationError(f"scope_from raised {type(error).__name__}.") from error
    if not isinstance(chosen, Mapping | None):
        raise ConfigurationError('scope_from must return a mapping, such as {"tenant": "acme"}.')
    return as_scope(chosen or {})


def _mode(metadata: Mapping[str, Any], around: Mode) -> Mode:
    asked = metadata.get("semcache")
    if asked and asked not in (Mode.SKIP, Mode.REFRESH):
        raise ConfigurationError('The metadata key "semcache" takes "skip" or "refresh".')
    # Metadata can't bring back a call that its surroundings keep away from the cache.
    return Mode(asked) if asked and around in (Mode.USE, Mode.REFRESH) else around
