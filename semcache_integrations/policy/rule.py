"""A user's own reason not to cache."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from inspect import iscoroutinefunction

from ..errors import ConfigurationError
from ..types import Answer, Reason, Request


@dataclass(frozen=True, slots=True)
class Rule:
    """Keeps a request out of the cache when `check` or `check_answer` returns true."""

    name: str
    """Shows in decisions, logs and metrics."""
    check: Callable[[Request], object] | None = None
    """Runs on every request, before the exact layer."""
    _: KW_ONLY
    check_answer: Callable[[Request, Answer], object] | None = None
    """Runs on every answer that is about to be stored."""

    def __post_init__(self) -> None:
        require_name(self.name, "rule")
        if self.check is None and self.check_answer is None:
            raise ConfigurationError(
                f"The rule {self.name!r} checks nothing. Pass check=lambda request: ..., "
                "or check_answer=lambda request, answer: ..."
            )
        require_predicate(self.check, f"The check of the rule {self.name!r}")
        require_predicate(self.check_answer, f"The check_answer of the rule {self.name!r}")

    @property
    def reason(self) -> Reason:
        return Reason(self.name, "one of the app's own rules")


def require_name(name: object, kind: str) -> None:
    if not isinstance(name, str) or not name.strip():
        raise ConfigurationError(f"A {kind}'s first argument is its name. Pass a non-empty string.")


def require_predicate(predicate: object, what: str) -> None:
    # A coroutine that nobody awaits is true, so an async predicate would match every request.
    if predicate is not None and (not callable(predicate) or iscoroutinefunction(predicate)):
        raise ConfigurationError(f"{what} must be a function that returns a bool, and not async.")
