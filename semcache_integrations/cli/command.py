"""What a command returns, and the argument types that commands share."""

from argparse import ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ConfigurationError


class Output(NamedTuple):
    text: str
    data: dict[str, Any]
    """Printed in place of `text` with --json."""
    status: int = 0


def filled(text: str) -> str:
    # An unset shell variable must not widen a command from one tenant to all.
    if not text.strip():
        raise ArgumentTypeError("it is empty")
    return text


def assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name.strip() or not value.strip():
        raise ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.strip(), value


def require_distinct(flag: str, file: Path | str, *others: str | None) -> None:
    if Path(file).resolve() in [Path(other).resolve() for other in others if other]:
        raise ConfigurationError(f"{file} is named twice. Give {flag} a file of its own.")


def scope_of(assignments: Iterable[tuple[str, str]]) -> dict[str, str]:
    scope: dict[str, str] = {}
    for name, value in assignments:
        if scope.setdefault(name, value) != value:
            raise ConfigurationError(f"--scope gives {name} two values. Run once for each.")
    return scope
