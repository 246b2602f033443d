"""The scope and mode that surround a call.

They belong to the caller, not to one cache, so a tenant set once holds for every cache in the app.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from types import MappingProxyType
from typing import TypeVar
from uuid import UUID

from .errors import ConfigurationError

Scope = Mapping[str, str]
T = TypeVar("T")


class Mode(StrEnum):
    """What one call wants of the cache."""

    USE = "use"
    SKIP = "skip"
    """Neither read nor write."""
    REFRESH = "refresh"
    """Call the model, and replace what was stored."""
    JUDGE = "judge"
    """The cache's own call to a judge: skipped, and not counted as the app's traffic."""


_scope: ContextVar[Scope] = ContextVar("semcache_scope", default=MappingProxyType({}))
_mode: ContextVar[Mode] = ContextVar("semcache_mode", default=Mode.USE)


def current_scope() -> Scope:
    return _scope.get()


def current_mode() -> Mode:
    return _mode.get()


def as_scope(dimensions: Mapping[str, object]) -> dict[str, str]:
    """Turn values to text, so that tenant 7 is tenant "7". None leaves a dimension unset."""
    for name, value in dimensions.items():
        # Two other objects can print alike, and their owners would then share answers.
        if not isinstance(value, str | int | float | UUID | None):
            raise ConfigurationError(
                f"The scope's {name} is a {type(value).__name__}. "
                "Pass its id as a string, a number or a UUID."
            )
    return {name: str(value) for name, value in dimensions.items() if value is not None}


@contextmanager
def scoped(**dimensions: object) -> Iterator[None]:
    """Keep the calls inside apart from those with other values. Scopes nest and merge."""
    with _setting(_scope, MappingProxyType({**_scope.get(), **as_scope(dimensions)})):
        yield


@contextmanager
def in_mode(mode: Mode) -> Iterator[None]:
    with _setting(_mode, mode):
        yield


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
