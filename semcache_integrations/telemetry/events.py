"""One thing that the cache did."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ..types import Bypass, Decision, Hit, Miss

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
    part: str = ""
    """What the reason is about, by name: a tool, or the parts that differ, with commas between."""


Hook = Callable[[Event], object]


def event_of(decision: Decision, model: str, seconds: float) -> Event:
    name, detail, part = decision.reason.name, decision.reason.detail, decision.reason.part
    if isinstance(decision, Bypass):
        return Event("bypass", name, detail, seconds=seconds, part=part)
    if isinstance(decision, Miss):
        near, hit = decision.nearest, decision.withheld
        if hit:
            return Event("miss", name, detail, hit.layer.value, hit.similarity, seconds, 1, hit.id)
        similarity = near.similarity if near else None
        return Event("miss", name, detail, None, similarity, seconds, part=part)
    how = {"layer": decision.layer.value, "similarity": decision.similarity, "seconds": seconds}
    return saving("hit", decision, model, reason=name, detail=detail, **how)


def saving(kind: Kind, hit: Hit, model: str, **more: Any) -> Event:
    """An event that says what a hit saved, or would have."""
    entry = hit.entry
    return Event(
        kind,
        hit_id=hit.id,
        model=model,
        input_tokens=entry.input_tokens,
        output_tokens=entry.output_tokens,
        model_seconds=entry.seconds,
        **more,
    )
