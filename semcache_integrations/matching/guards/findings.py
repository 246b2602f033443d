"""How a guard words what it found."""

from collections.abc import Callable

from ..difference import Difference
from ..reading import Word


def instead(a: str, b: str) -> str:
    return f"one has {a!r} where the other has {b!r}"


def unshared(d: Difference, matters: Callable[[Word], bool]) -> str | None:
    a, b = ([word.text for word in words if matters(word)] for words in (d.only_a, d.only_b))
    if a and b:
        return instead(a[0], b[0])
    return f"only one of them has {(a or b)[0]!r}" if a or b else None
