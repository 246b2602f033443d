"""Who is asking, read from wherever an app says so, and what they ask of the cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig

from ..adapters.question import Variables
from ..errors import ConfigurationError
from ..scope import Mode, as_scope, scope_in
from ..types import Request
from .internals import runtime_context
from .templates import variables_of

ScopeFrom = Callable[[RunnableConfig], Mapping[str, object] | None]


def callers_request(
    around: Request, configs: Sequence[RunnableConfig], scope_from: ScopeFrom | None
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
    mode = _mode(config.get("metadata") or {}, around.mode)
    return replace(around, scope=scope, mode=mode, parts=overruled)


def named_values(configs: Sequence[RunnableConfig]) -> Variables:
    """The values that an app may have written into a prompt without a template."""
    values: dict[str, str] = {}
    for config in reversed(configs):
        for place in _places(config):
            fields = place if isinstance(place, Mapping) else _fields(place)
            values.update(variables_of(dict(fields)))
    return values


def _places(config: RunnableConfig) -> Iterator[object]:
    places = config.get("metadata"), config.get("configurable"), runtime_context(config)
    return (place for place in places if place is not None)


def _fields(context: object) -> Mapping[str, object]:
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
