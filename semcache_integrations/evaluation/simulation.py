"""Sends a log through a real cache, on the log's own clock."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import nlargest
from itertools import accumulate
from statistics import fmean
from typing import Any

from ..adapters import replies
from ..adapters.conversation import Turn, request_for
from ..adapters.fingerprint import fingerprint
from ..adapters.question import Question
from ..adapters.tools import step_text, tool_refusal
from ..cache import SemanticCache
from ..errors import ConfigurationError, SemcacheError
from ..primitives.digest import digest
from ..scope import Mode, as_scope, scope_in
from ..telemetry.events import Event
from ..types import Answer, Candidate, Hit, Miss, Reason, Request
from .caveats import caveats
from .display import with_progress
from .messages import reply_in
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
    listed, table = read_traffic(traffic, {**needless, **(columns or {})})
    for call in listed:
        costs.of(call)  # A missing price should fail before the slow part.
    calls = _in_order(listed, shuffle)
    replayer = _Replayer(calls, as_scope(scope or {}))
    options |= {"ttl": ttl, "clock": lambda: replayer.now, "on_event": replayer.hear}
    with SemanticCache(**{"ttl_jitter": 0, **options}) as cache:
        cache.warm_up()
        for number in with_progress(range(len(calls)), "requests", progress):
            replayer.send(cache, number)
            if options.get("max_error") is not None:
                cache.drain()  # A replay is faster than live traffic, and would outrun the judge.
        stats = cache.stats()

    span = (calls[-1].timestamp or 0) - (calls[0].timestamp or 0)
    lookup_seconds, hit = replayer.seconds / len(calls), replayer.hit
    # The exact layer also serves rewordings that were verified earlier.
    exact = [p for p in replayer.served if wording(p.question) == wording(p.cached_question)]
    semantic = [p for p in replayer.served if wording(p.question) != wording(p.cached_question)]
    wrong = [pair for pair in replayer.served if pair.same_label is False]
    return Replay(
        requests=len(calls),
        distinct_questions=len({wording(call.question) for call in calls}),
        exact=_hits(exact),
        semantic=_hits(semantic),
        misses=stats.misses,
        bypasses=stats.bypasses,
        not_stored=stats.not_stored,
        advice=stats.advice,
        warm_hit_rate=fmean(hit[len(calls) * 3 // 4 :]),
        mean_lookup_seconds=lookup_seconds,
        savings=savings(costs, calls, hit, lookup_seconds, span),
        least_similar_hits=_top(semantic, lambda pair: -pair.similarity),
        most_similar_misses=_top(replayer.refused, lambda pair: pair.similarity),
        wrong_hits=_top(wrong, lambda pair: pair.similarity),
        columns=table.columns if table else {},
        unread_columns=table.unread if table else (),
        notes=tuple(caveats(listed, calls, span, ttl, len(table.rows) if table else len(calls))),
    )


class _Replayer:
    """Does for each logged call what an adapter does for a live one."""

    def __init__(self, calls: Sequence[LoggedCall], scope: Mapping[str, str]) -> None:
        self._calls, self._scope = calls, scope
        self._faults: list[Event] = []
        # A log of requests alone still shows a reply, in the history of the call after it.
        self._later = {point: turn for call in calls for point, turn in _replies_before(call)}
        self._cached: dict[str, Turn] = {}
        """The reply that the cache holds for each point of a chat."""
        self.now = calls[0].timestamp or 0.0
        self.seconds = 0.0
        self.hit: list[bool] = []
        self.served: list[ReplayedPair] = []
        self.refused: list[ReplayedPair] = []

    def hear(self, event: Event) -> None:
        if event.kind == "error":
            self._faults.append(event)

    def send(self, cache: SemanticCache, number: int) -> None:
        call = self._calls[number]
        self.now, point = call.timestamp or 0.0, _points(call)[-1]
        start = time.perf_counter()
        decision = cache.lookup(self._request(cache, call), wait=False)
        self._cached.pop(point, None)
        if isinstance(decision, Hit):
            entry = decision.entry
            self._cached[point] = self._reply(self._calls[entry.payload])
            self.served.append(self._pair(call, Candidate(entry, decision.similarity), decision))
        elif isinstance(decision, Miss):
            if cache.admit(decision, _answer(cache, call, self._reply(call), number)) is not None:
                self._cached[point] = self._reply(call)
            if decision.nearest:
                self.refused.append(self._pair(call, decision.nearest, decision))
        self.seconds += time.perf_counter() - start
        self.hit.append(isinstance(decision, Hit))
        # A live cache carries on without its model. Here that would pass for a low hit rate.
        for fault in self._faults:
            raise SemcacheError(f"The replay stopped, as the cache failed: {fault.detail}")

    def _request(self, cache: SemanticCache, call: LoggedCall) -> Request:
        settings = {**call.settings, "model": call.model, "temperature": call.temperature}
        tools = None if _fills_schema(call) else settings.pop("tools", None)
        model = fingerprint(None, settings, ignore=cache.options.ignore)
        is_structured = model.wants_json or _fills_schema(call)
        own = {"tenant_id": call.tenant or None, "user_id": call.user or None}
        request = Request(
            "",
            parts=model.parts | ({"tools": repr(tools)} if tools else {}),
            scope={**self._scope, **as_scope({**own, **scope_in(call.metadata)})},
            mode=Mode.USE,
            model=call.model,
            temperature=model.temperature,
            uncacheable=model.uncacheable,
            exact_only=Reason("structured_output") if is_structured else None,
            is_data=is_structured and not tools,
        )
        turns = [Turn("system", call.instructions)] if call.instructions else []
        for point, turn in zip(_points(call), call.turns, strict=False):
            # After a hit, the chat would have gone on from the cached reply, not the logged one.
            cached = self._cached.get(point, turn) if turn.role == "assistant" else turn
            calls = [a._replace(id=b.id) for a, b in zip(cached.calls, turn.calls, strict=False)]
            turns.append(cached._replace(calls=calls))
        return request_for(
            turns if call.turns else [*turns, Turn("user", call.question)],
            request,
            cache,
            question=None if call.turns else Question(call.question.strip(), is_named=True),
            values={k: value for k, value in call.metadata.items() if isinstance(value, str)},
            read_only_tools=cache.options.read_only_tools,
        )

    def _reply(self, call: LoggedCall) -> Turn:
        unknown = digest(call.label or call.question)
        return reply_in(call.answer or self._later.get(_points(call)[-1], unknown))

    def _pair(self, call: LoggedCall, match: Candidate, decision: Hit | Miss) -> ReplayedPair:
        cached, reason = self._calls[match.entry.payload], decision.reason.name
        same_label = call.label == cached.label if call.label and cached.label else None
        return ReplayedPair(call.question, cached.question, match.similarity, reason, same_label)


def _answer(cache: SemanticCache, call: LoggedCall, reply: Turn, number: int) -> Answer:
    flaw = replies.FAILED if call.answer is None else replies.flaw(call.answer)
    calls = [] if _fills_schema(call) else reply.calls
    flaw = flaw or tool_refusal(reply.text, calls, cache.options.read_only_tools)
    return Answer(step_text(reply.text, reply.calls), number, flaw=flaw, is_tool_call=bool(calls))


def _fills_schema(call: LoggedCall) -> bool:
    """Frameworks get structured output by forcing a call to one made-up tool."""
    return "'name'" in repr(call.settings.get("tool_choice"))


def _points(call: LoggedCall) -> list[str]:
    """Name the chat as it stood before each turn, and after the last."""
    said = (f"{turn.text}{turn.calls}" * (turn.role != "system") for turn in call.turns)
    start = repr(
        (call.tenant, call.user, scope_in(call.metadata), not call.turns and call.question)
    )
    return list(accumulate(said, digest, initial=start))


def _replies_before(call: LoggedCall) -> Iterable[tuple[str, Turn]]:
    turns = zip(_points(call), call.turns, strict=False)
    return ((point, turn) for point, turn in turns if turn.role == "assistant")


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
