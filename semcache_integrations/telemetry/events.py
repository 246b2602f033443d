"""One thing that the cache did."""

from collections.abc import Callable
from typing import Literal, NamedTuple

Kind = Literal[
    "hit",
    "miss",
    "bypass",
    "stored",
    "not_stored",
    "withheld",
    "error",
    "invalidated",
    "evicted",
    "reported_wrong",
    "judged",
    "graded",
]

LOCAL_JUDGE = "local"
"""The `model` of a "judged" event that cost time, but no call to a provider."""


class Event(NamedTuple):
    """Each request gives exactly one "hit", "miss" or "bypass"."""

    kind: Kind
    reason: str = ""
    """From a small fixed set, and the names of the app's own rules."""
    detail: str = ""
    """In plain words. For a miss it may quote the words in which two questions differ."""
    layer: str | None = None
    similarity: float | None = None
    """Of the entry served, or for a miss of the nearest one."""
    seconds: float = 0.0
    """How long the lookup took, or for "judged" the judge."""
    count: int = 1  # type: ignore[assignment]  # Nobody needs tuple.count here.
    hit_id: str | None = None
    model: str = ""
    input_tokens: int = 0
    """Saved by a hit, forgone by one "withheld", or spent by the judge. So are the three below."""
    output_tokens: int = 0
    model_seconds: float = 0.0
    cost: float = 0.0


Hook = Callable[[Event], object]
