"""Turns events into counters, and counters into `Stats`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from .advice import Advice, advise, parts_of
from .events import LOCAL_JUDGE, Event

BINS = 50
"""Of similarity, between 0 and 1."""


@dataclass(frozen=True)
class ErrorRate:
    """The share of semantic hits that were wrong, with its interval."""

    rate: float
    low: float
    high: float
    judged: int


@dataclass(frozen=True)
class Stats:
    """Totals of every process that has used the store. Savings are net of the judge's calls."""

    entries: int
    requests: int
    hits: int
    exact_hits: int
    semantic_hits: int
    hit_rate: float
    misses: dict[str, int]
    bypasses: dict[str, int]
    not_stored: dict[str, int]
    errors: dict[str, int]
    invalidations: dict[str, int]
    evictions: dict[str, int]
    similarity_hits: dict[float, int]
    similarity_misses: dict[float, int]
    lookup_seconds: float
    mean_lookup_seconds: float
    model_calls: int
    model_calls_saved: int
    input_tokens_saved: int
    output_tokens_saved: int
    seconds_saved: float
    cost_saved: float
    false_hits_reported: int
    shadow_hits: int
    shadow_tokens: int
    """What the shadow hits would have saved. So are the two below."""
    shadow_seconds: float
    shadow_cost: float
    shadow_agreed: int
    shadow_disagreed: int
    audits: int
    judge_calls: int
    paused: tuple[str, ...]
    wrong_hit_rate: ErrorRate | None
    differing_parts: dict[str, int]
    """The misses that had a near question in another namespace, by the part that differed."""
    advice: tuple[Advice, ...]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def tally(counts: defaultdict[str, float], event: Event) -> None:
    """Add an event to the counters. Their names are stored data."""
    kind = event.kind
    counts[f"{kind}:{event.layer if kind == 'hit' else event.reason}"] += event.count
    if event.part:
        for part in event.part.split(", "):
            counts[f"part:{kind}:{event.reason}:{part}"] += 1
    if kind in ("hit", "miss", "bypass"):
        counts["lookup_seconds"] += event.seconds
        if event.similarity is not None and event.layer != "exact":
            at = max(0, min(int(event.similarity * BINS), BINS - 1))
            # A hit that shadow mode withheld is what the histogram of hits is there to show.
            counts[f"similarity_{'hit' if event.layer else 'miss'}:{at}"] += 1
    if kind == "judged" and event.model != LOCAL_JUDGE:
        counts["judge_model_calls"] += 1
    if kind == "withheld":
        counts["shadow_tokens"] += event.input_tokens + event.output_tokens
        counts["shadow_seconds"] += event.model_seconds
        counts["shadow_cost"] += event.cost
    if kind in ("hit", "judged"):
        sign = 1 if kind == "hit" else -1
        counts["input_tokens"] += sign * event.input_tokens
        counts["output_tokens"] += sign * event.output_tokens
        counts["seconds"] += sign * event.model_seconds
        counts["cost"] += sign * event.cost


def summarise(
    counts: Mapping[str, float], entries: int, paused: frozenset[str], wrong: ErrorRate | None
) -> Stats:
    by: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for name, value in sorted(counts.items(), key=lambda item: -item[1]):
        kind, _, reason = name.partition(":")
        by[kind][reason] = round(value)

    def total(*kinds: str) -> int:
        return sum(sum(by[kind].values()) for kind in kinds)

    def histogram(kind: str) -> dict[float, int]:
        return dict(sorted((int(at) / BINS, n) for at, n in by[kind].items()))

    requests, lookup_seconds = total("hit", "miss", "bypass"), counts.get("lookup_seconds", 0.0)
    return Stats(
        entries=entries,
        requests=requests,
        hits=total("hit"),
        exact_hits=by["hit"].get("exact", 0),
        semantic_hits=by["hit"].get("semantic", 0),
        hit_rate=total("hit") / max(requests, 1),
        misses=by["miss"],
        bypasses=by["bypass"],
        not_stored=by["not_stored"],
        errors=by["error"],
        invalidations=by["invalidated"],
        evictions=by["evicted"],
        similarity_hits=histogram("similarity_hit"),
        similarity_misses=histogram("similarity_miss"),
        lookup_seconds=lookup_seconds,
        mean_lookup_seconds=lookup_seconds / max(requests, 1),
        model_calls=total("miss", "bypass"),
        model_calls_saved=total("hit") - total("judge_model_calls"),
        input_tokens_saved=total("input_tokens"),
        output_tokens_saved=total("output_tokens"),
        seconds_saved=counts.get("seconds", 0.0),
        cost_saved=counts.get("cost", 0.0),
        false_hits_reported=total("reported_wrong"),
        shadow_hits=by["miss"].get("shadow", 0),
        shadow_tokens=total("shadow_tokens"),
        shadow_seconds=counts.get("shadow_seconds", 0.0),
        shadow_cost=counts.get("shadow_cost", 0.0),
        shadow_agreed=by["graded"].get("agreed", 0),
        shadow_disagreed=by["graded"].get("disagreed", 0),
        audits=by["miss"].get("audit", 0),
        judge_calls=total("judged"),
        paused=tuple(sorted(paused)),
        wrong_hit_rate=wrong,
        differing_parts=parts_of(by, "miss", "namespace_differs"),
        advice=advise(by),
    )
