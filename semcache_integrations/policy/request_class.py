"""Settings for one kind of request."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Real
from os import PathLike
from types import EllipsisType

from ..errors import ConfigurationError
from ..scope import as_scope
from ..types import Request, Strictness
from .rule import require_name, require_predicate


class RequestClass:
    """Gives the requests that meet all of `scope`, `route` and `when` their own settings.

    `route="x"` is short for `scope={"route": "x"}`. `strictness` and `ttl` are the cache's unless
    given, and `ttl=None` never expires.
    """

    __slots__ = ("cache", "exact_only", "name", "scope", "strictness", "ttl", "when")

    def __init__(
        self,
        name: str,
        scope: Mapping[str, object] | None = None,
        route: str | None = None,
        when: Callable[[Request], object] | None = None,
        strictness: Strictness | str | PathLike[str] | None = None,
        ttl: float | EllipsisType | None = ...,
        exact_only: bool = False,
        cache: bool = True,
    ) -> None:
        require_name(name, "request class")
        require_predicate(when, f"The `when` of the request class {name!r}")
        if isinstance(strictness, str | PathLike):
            strictness = Strictness.load(strictness)
        self.name = name
        self.scope = _selected_scope(name, scope, route)
        self.when = when
        self.strictness: Strictness | None = strictness
        self.ttl = ttl
        self.exact_only = exact_only
        self.cache = cache
        self._validate()

    def matches(self, request: Request) -> bool:
        in_scope = self.scope.items() <= request.scope.items()
        return in_scope and (self.when is None or bool(self.when(request)))

    def ttl_or(self, default: float | None) -> float | None:
        return default if isinstance(self.ttl, EllipsisType) else self.ttl

    def __repr__(self) -> str:
        return f"RequestClass({self.name!r})"

    def _validate(self) -> None:
        owner = f"The request class {self.name!r}"
        if not isinstance(self.strictness, Strictness | None):
            raise ConfigurationError(
                f"{owner} has strictness={self.strictness!r}. Pass Strictness(similarity=...), "
                "or the path of a file that `semcache calibrate` saved."
            )
        ttl: object = self.ttl_or(None)
        if ttl is not None and (
            isinstance(ttl, bool) or not isinstance(ttl, Real) or not 0 <= float(ttl) <= inf
        ):
            raise ConfigurationError(
                f"{owner} has ttl={ttl!r}. Pass seconds, zero or more, or None to never expire."
            )
        if not (isinstance(self.exact_only, bool) and isinstance(self.cache, bool)):
            raise ConfigurationError(f"{owner} needs True or False for `exact_only` and `cache`.")


def _selected_scope(
    name: str, scope: Mapping[str, object] | None, route: str | None
) -> dict[str, str]:
    # A scope drops None, and the class would then take the requests of every tenant.
    if scope is not None and (not isinstance(scope, Mapping) or None in scope.values()):
        raise ConfigurationError(
            f"The request class {name!r} needs its scope as a mapping with no None in it, "
            'such as scope={"tenant": "acme"}.'
        )
    selected = as_scope(scope or {})
    for dimension, value in as_scope({"route": route}).items():
        if selected.setdefault(dimension, value) != value:
            raise ConfigurationError(
                f"The request class {name!r} names two routes. Make one class for each."
            )
    return selected
