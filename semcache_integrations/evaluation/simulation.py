"""Sends a log through a real cache, on the log's own clock."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import nlargest
from statistics import fmean
from typing import Any

from ..cache import SemanticCache
from ..errors import ConfigurationError, SemcacheError
from ..primitives.digest import digest
from ..scope import Mode, as_scope
from ..telemetry.events import Event
from ..types import Answer, Bypass, Hit, Miss, Request
from .caveats import caveats
from .display import with_progress
from .pairs import wording
from .replay_result import HitCounts, Replay, ReplayedPair
from .savings import Costs, savings
from .traffic import LoggedCall, TrafficSource, read_traffic

_SHOWN = 5
_OUR_OPTIONS = {"store", "clock", "on_event", "shadow"}


def replay(
    traffic: TrafficSource,
    *,
    columns: Mapping[str, str] | None = None,
    costs: Costs | None = None,
    shuffle: bool = False,
    scope: Mapping[str, object] | None = None,
    ttl: float | None = 86_400,
    progress: bool | None = None,
    **options: Any,
) -> Replay:
    """Find what a cache would have saved on a log: a file, questions, or `LoggedCall` values.

    Calls go in time order, or else as listed, or with `shuffle` in a fixed random order. `scope`
    surrounds them all. `ttl` and `options` go to a new `SemanticCache` in memory.
    """
    if ours := options.keys() & _OUR_OPTIONS:
        raise ConfigurationError(f"A replay makes its own cache. Leave out {min(ours)}.")
    costs = costs or Costs()
    needless = {} if costs.prices else {"input_tokens": "", "output_tokens": ""}
    listed, headings, unread = read_traffic(traffic, {**needless, **(columns or {})})
    for call in listed:
        costs.of(call)  # A missing price should fail before the slow part.
    calls = _in_order(listed, shuffle)
    tally = _ReplayCounter(calls, as_scope(scope or {}))
    options = {"ttl_jitter": 0, **options}
    with SemanticCache(ttl=ttl, clock=lambda: tally.now, on_event=tally.hear, **options) as cache:
        cache.warm_up()
        for number in with_progress(range(len(calls)), "requests", progress):
            tally.send(cache, number)
            if options.get("max_error") is not None:
                cache.drain()  # A replay is faster than live traffic, and would outrun the judge.

    span = (calls[-1].timestamp or 0) - (calls[0].timestamp or 0)
    lookup_seconds = tally.seconds / len(calls)
    served = [*tally.exact, *tally.semantic]
    return Replay(
        requests=len(calls),
        distinct_questions=len({wording(call.question) for call in calls}),
        exact=_hits(tally.exact),
        semantic=_hits(tally.semantic),
        misses=dict(tally.misses),
        bypasses=dict(tally.bypasses),
        not_stored=dict(tally.not_stored),
        warm_hit_rate=fmean(tally.hit[len(calls) * 3 // 4 :]),
        mean_lookup_seconds=lookup_seconds,
        savings=savings(costs, calls, tally.hit, lookup_seconds, span),
        least_similar_hits=_top(tally.semantic, lambda each: -each.similarity),
        most_similar_misses=_top(tally.refused, lambda each: each.similarity),
        wrong_hits=_top((m for m in served if m.same_label is False), lambda m: m.similarity),
        columns=headings,
        unread_columns=tuple(unread),
        notes=tuple(caveats(listed, calls, span, ttl, tally.bypasses)),
    )


class _ReplayCounter:
    def __init__(self, calls: Sequence[LoggedCall], scope: Mapping[str, str]) -> None:
        self._calls, self._scope = calls, scope
        self._faults: list[Event] = []
        self.now = calls[0].timestamp or 0.0
        self.seconds = 0.0
        self.hit: list[bool] = []
        self.exact: list[ReplayedPair] = []
        self.semantic: list[ReplayedPair] = []
        self.refused: list[ReplayedPair] = []
        self.misses: Counter[str] = Counter()
        self.bypasses: Counter[str] = Counter()
        self.not_stored: Counter[str] = Counter()

    def hear(self, event: Event) -> None:
        if event.kind == "error":
            self._faults.append(event)
        elif event.kind == "not_stored":
            self.not_stored[event.reason] += 1

    def send(self, cache: SemanticCache, number: int) -> None:
        call = self._calls[number]
        self.now = call.timestamp or 0.0
        own = as_scope({"tenant": call.tenant or None, "user": call.user or None})
        request = Request(
            call.question,
            context=repr((call.model, call.instructions, call.temperature)),
            scope={**self._scope, **own},
            mode=Mode.USE,
            model=call.model,
            instructions=call.instructions,
            temperature=call.temperature,
        )
        start = time.perf_counter()
        decision = cache.lookup(request, wait=False)
        if isinstance(decision, Miss):
            text = call.answer or digest(call.label or call.question)
            cache.admit(decision, Answer(text, payload=number))
        self.seconds += time.perf_counter() - start
        # A live cache carries on without its model. Here that would pass for a low hit rate.
        if self._faults:
            raise SemcacheError(
                f"The replay stopped, as the cache failed: {self._faults[0].detail}"
            )

        self.hit.append(isinstance(decision, Hit))
        reason = decision.reason.name
        match decision:
            case Hit(entry=entry, similarity=similarity):
                pair = _pair(call, self._calls[entry.payload], similarity, reason)
                # The exact layer also serves rewordings that were verified earlier.
                repeat = wording(pair.question) == wording(pair.cached_question)
                (self.exact if repeat else self.semantic).append(pair)
            case Miss(nearest=nearest):
                self.misses[reason] += 1
                if nearest:
                    cached = self._calls[nearest.entry.payload]
                    self.refused.append(_pair(call, cached, nearest.similarity, reason))
            case Bypass():
                self.bypasses[reason] += 1


def _pair(call: LoggedCall, cached: LoggedCall, similarity: float, reason: str) -> ReplayedPair:
    same_label = call.label == cached.label if call.label and cached.label else None
    return ReplayedPair(call.question, cached.question, similarity, reason, same_label)


def _in_order(calls: list[LoggedCall], shuffle: bool) -> list[LoggedCall]:
    timed = calls[0].timestamp is not None
    if shuffle and timed:
        raise ConfigurationError(
            "A log with timestamps is replayed in time order. "
            "To shuffle it, also pass --timestamp-column ''."
        )
    if shuffle:
        return random.Random(0).sample(calls, len(calls))
    return sorted(calls, key=lambda call: call.timestamp or 0)


def _hits(pairs: Sequence[ReplayedPair]) -> HitCounts:
    verdicts = Counter(pair.same_label for pair in pairs)
    return HitCounts(len(pairs), verdicts[True] + verdicts[False], verdicts[False])


def _top(
    pairs: Iterable[ReplayedPair], key: Callable[[ReplayedPair], float]
) -> tuple[ReplayedPair, ...]:
    distinct: dict[tuple[str, str], ReplayedPair] = {}
    for pair in pairs:
        distinct.setdefault((pair.question, pair.cached_question), pair)
    return tuple(nlargest(_SHOWN, distinct.values(), key=key))
