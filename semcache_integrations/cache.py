"""`SemanticCache`: what apps and adapters call. The pipeline itself is in `lookup`."""

import asyncio
import inspect
import os
import time
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, Self, TypeVar, cast

from .core import admission, keys
from .core import functions as values
from .core.lookup import Lookup
from .core.parts import Asker, assemble
from .core.singleflight import Caller
from .errors import ConfigurationError, StoreError
from .matching import Matcher
from .options import Options, as_names, chosen_strictness
from .policy import Policy, RequestClass, Rule
from .primitives import steps
from .primitives.workers import Lane, Workers
from .scope import Mode, as_scope, folded, in_mode, scoped, seeded
from .stores import Location, Store
from .telemetry.events import Event, Hook
from .telemetry.recorder import Prices
from .telemetry.samples import KINDS, Sample
from .telemetry.stats import Stats, summarise
from .types import (
    Answer,
    Bypass,
    Confirmed,
    Decision,
    Entry,
    Hit,
    Miss,
    Reason,
    Request,
    Strictness,
    Ticket,
)

T = TypeVar("T")


class SemanticCache:
    """A cache of answers, in memory, in a SQLite file or on Redis. Times are in seconds.

    A fault of the store or a model never fails a request. The calls that change or inspect the
    store, such as `invalidate` and `stats`, raise `StoreError` when they cannot.
    """

    def __init__(
        self,
        store: Location | Store = None,
        *,
        ttl: float | None = 86400,
        ttl_jitter: float = 0.1,
        stale_while_revalidate: float = 0,
        max_entries: int | None = 100_000,
        threshold: float | None = None,
        strictness: Strictness | str | os.PathLike[str] | None = None,
        embedder: Any = None,
        verifier: Any = None,
        require_tenant: bool = False,
        ignore: Iterable[str] = (),
        read_only_tools: Iterable[str] = (),
        rules: Iterable[Rule] = (),
        disabled_rules: Iterable[str] = (),
        classes: Iterable[RequestClass] = (),
        shadow: bool = False,
        max_wait: float = 30.0,
        on_event: Hook | Iterable[Hook] | None = None,
        prices: Prices | None = None,
        max_error: float | None = None,
        judge: Any = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.options = settings = Options(
            ttl=ttl,
            ttl_jitter=ttl_jitter,
            stale_while_revalidate=stale_while_revalidate,
            max_entries=max_entries,
            max_wait=max_wait,
            shadow=shadow,
            strictness=chosen_strictness(strictness, threshold),
            prices={} if prices is None else prices,
            hooks=tuple(on_event if isinstance(on_event, Iterable) else filter(None, [on_event])),
            max_error=max_error,
            judge=judge,
            ignore=frozenset(map(folded, as_names(ignore, "ignore"))),
            read_only_tools=as_names(read_only_tools, "read_only_tools"),
        )
        if not callable(clock):
            raise ConfigurationError("clock is wrong. Pass a function, such as time.time.")
        policy = Policy(rules, disabled_rules, classes, require_tenant)
        self._parts = parts = assemble(store, settings, policy, Matcher(embedder, verifier), clock)
        self._lookup = Lookup(parts)
        self._workers = Workers(False)
        weakref.finalize(self, parts.housekeeper.stop_soon)

    # For apps

    def get_or_compute(
        self,
        question: str,
        compute: Callable[[], T],
        *,
        model: str = "",
        sources: str | Iterable[str] = (),
        instructions: str = "",
        temperature: float | None = None,
        context: Any = None,
        ticket: Ticket | None = None,
    ) -> T:
        """Return the stored answer, or else call `compute` and store its text or JSON value.

        The question is matched by meaning. `model`, `instructions` (the system prompt),
        `temperature`, `sources` and `context` (JSON) are matched exactly. Read the sources inside
        `compute`, or else pass a `ticket()` taken before you read them.
        """
        if not callable(compute) or inspect.iscoroutinefunction(compute):
            raise TypeError("compute must be a plain function. Or use aget_or_compute.")
        tags = values.as_sources(sources)
        request = values.as_request(
            question, model, instructions, temperature, context, tags, ticket
        )
        decision = self.lookup(request)
        if isinstance(decision, Hit):
            return cast(T, values.value_of(decision.entry))
        try:
            value = compute()
            self.admit(decision, values.as_answer(value, tags))
        finally:
            self.abandon(decision)
        return value

    async def aget_or_compute(
        self,
        question: str,
        compute: Callable[[], Awaitable[T] | T],
        *,
        model: str = "",
        sources: str | Iterable[str] = (),
        instructions: str = "",
        temperature: float | None = None,
        context: Any = None,
        ticket: Ticket | None = None,
    ) -> T:
        """Like `get_or_compute`, for a `compute` that may return an awaitable."""
        if not callable(compute):
            raise TypeError("compute must be a function, such as lambda: call_model(question).")
        tags = values.as_sources(sources)
        request = values.as_request(
            question, model, instructions, temperature, context, tags, ticket
        )
        decision = await self.alookup(request)
        if isinstance(decision, Hit):
            return cast(T, values.value_of(decision.entry))
        try:
            made = compute()
            value: T = await made if inspect.isawaitable(made) else made
            await self.aadmit(decision, values.as_answer(value, tags))
        finally:
            self.abandon(decision)
        return value

    def scope(self, **dimensions: object) -> AbstractContextManager[None]:
        """Keep the calls inside apart from those with another tenant, user or any other value."""
        return scoped(**dimensions)

    def skip(self) -> AbstractContextManager[None]:
        """The calls inside neither read nor write the cache."""
        return in_mode(Mode.SKIP)

    def refresh(self) -> AbstractContextManager[None]:
        """The calls inside go to the model, and their answers replace the stored ones."""
        return in_mode(Mode.REFRESH)

    def seed(self, answer: str) -> AbstractContextManager[None]:
        """The model call inside gets this approved answer, which is stored for its question."""
        if not isinstance(answer, str) or not answer.strip():
            raise ConfigurationError("seed needs the approved answer, as text that isn't blank.")
        return seeded(answer)

    def invalidate(
        self,
        sources: str | Iterable[str] | None = None,
        *,
        scope: Mapping[str, object] | None = None,
        entry: int | None = None,
    ) -> int:
        """Remove the entries that rest on any of `sources`, those within `scope`, or one `entry`.

        Return how many went. Answers that are being made for those sources or that scope are not
        stored.
        """
        store = self._parts.store
        if sum(each is not None for each in (sources, scope, entry)) != 1:
            raise ConfigurationError("Pass one of sources, scope and entry, or call clear().")
        if sources is not None:
            tags = keys.source_tags(values.as_sources(sources))
            return self._went("source", store.invalidate(tags))
        if scope is None:
            return self._went("entry", store.remove(keys.HitId.parse(entry).entry_id))
        # A None would drop out, and widen the scope to other people's entries.
        if not isinstance(scope, Mapping) or not scope or None in scope.values():
            raise ConfigurationError('Pass the scope as in scope={"tenant": "acme"}, with no None.')
        tags = keys.scope_tags(as_scope(scope))
        return self._went("scope", store.invalidate(tags, together=True))

    def clear(self) -> int:
        """Remove every entry, whatever the current scope. Return how many went."""
        return self._went("clear", self._parts.store.clear())

    def pause(self, tenant: object = None, request_class: str | None = None) -> None:
        """Make every process bypass the cache: for one tenant, one request class, or all."""
        # A cache with no classes may be an operator's handle on another process's store.
        if self._parts.policy.classes and request_class not in (None, *self._parts.terms):
            known = ", ".join(self._parts.terms)
            raise ConfigurationError(f"There is no request class {request_class!r}, only {known}.")
        self._parts.store.set_paused(keys.pause_target(tenant, request_class), True)

    def resume(self, tenant: object = None, request_class: str | None = None) -> None:
        """Undo the `pause` that had the same arguments."""
        self._parts.store.set_paused(keys.pause_target(tenant, request_class), False)

    def report_wrong(self, hit_id: str) -> None:
        """Never match that hit's two questions again. If they were the same, remove the entry."""
        parts, (entry_id, key, pair) = self._parts, keys.HitId.parse(hit_id)
        if parts.store.reject(pair, key, entry_id) if pair else self.invalidate(entry=entry_id):
            parts.recorder.emit(Event("reported_wrong", "semantic" if pair else "exact"))
            if parts.chooser and pair:
                parts.chooser.reported_wrong(hit_id)

    def stats(self) -> Stats:
        from .learning import measured_error

        parts, now = self._parts, self._parts.clock()
        entries, counts = parts.housekeeper.counts()
        paused = parts.store.read("", now).paused
        return summarise(counts, entries, paused, measured_error(parts.store, now))

    def samples(self) -> list[Sample]:
        """Return the recent semantic hits, withheld hits and near misses, oldest first."""
        parts, now = self._parts, self._parts.clock()
        parts.housekeeper.flush()
        notes = [note for kind in KINDS for note in parts.store.notes(kind, now)]
        ids = list({note.entry_id or 0 for note in notes})
        live = {entry.id for entry, _ in parts.store.entries(ids, now)}
        found = [Sample(**note.body) for note in notes if note.entry_id in live]
        return sorted(found, key=lambda sample: sample.at)

    def warm_up(self) -> None:
        """Load the models now, not in the first request. Raises `ModelError` if they won't."""
        self._parts.matcher.warm_up()
        self._parts.indexes.warm_up()

    def drain(self) -> None:
        """Wait for the background work so far: the judge, the counters and the sample."""
        if self._parts.learner:
            self._parts.learner.drain()
        self._parts.housekeeper.flush()

    def close(self) -> None:
        """Write the counters and let go of the store. Later requests go to the model."""
        parts = self._parts
        if parts.learner:
            parts.learner.close()
        parts.housekeeper.close()
        parts.indexes.drop()
        parts.store.close()
        self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # For adapters

    def ticket(self) -> Ticket | None:
        """Take one before retrieval, and put it in the request. None if the store is out."""
        with suppress(StoreError):
            return self._parts.store.read("", 0.0).ticket
        return None

    def lookup(
        self,
        request: Request,
        *,
        wait: bool = True,
        confirm: Callable[[Entry], Confirmed | bool] | None = None,
    ) -> Decision:
        """Decide. Follow a miss with `admit` or `abandon`, since others may be waiting on it.

        With `wait=False` the caller neither waits for others nor keeps them waiting. `confirm` may
        turn down an entry that would be served, or name its sources anew.
        """
        asker = Asker(Caller.this_thread() if wait else None, confirm)
        return steps.run(self._lookup.steps(request, asker))

    def peek(self, request: Request) -> Entry | None:
        """The entry that answers this very wording, by its key or an alias, or else None.

        It uses no model, counts nothing and never raises.
        """
        parts = self._parts
        with suppress(StoreError):
            key = keys.address(request, parts.policy.fingerprint).key
            return parts.store.read(key, parts.clock()).entry
        return None

    def bypass(self, reason: Reason) -> Bypass:
        """Count a model call that went around the cache. Never blocks."""
        return cast(Bypass, self.lookup(Request("", uncacheable=reason)))

    def admit(self, decision: Decision, answer: Answer) -> int | None:
        """Store the answer to a miss, unless a rule forbids it. Return the entry's id, or None."""
        return (
            admission.admit(self._parts, decision, answer) if isinstance(decision, Miss) else None
        )

    def abandon(self, decision: Decision) -> None:
        """Free those who wait for this answer. Never blocks, and is harmless beside `admit`."""
        if isinstance(decision, Miss):
            decision.claim.land()

    async def aticket(self) -> Ticket | None:
        return await self.offload(self.ticket)

    async def alookup(
        self,
        request: Request,
        *,
        wait: bool = True,
        confirm: Callable[[Entry], Awaitable[Confirmed | bool] | Confirmed | bool] | None = None,
    ) -> Decision:
        asker = Asker(Caller.this_task() if wait else None, confirm)
        return await steps.arun(self._lookup.steps(request, asker), self._workers, self.abandon)

    async def aadmit(self, decision: Decision, answer: Answer) -> int | None:
        # The answer is paid for, so it is stored even if the caller is cancelled now.
        admitting = self._workers.submit(Lane.OTHER, self.admit, decision, answer)
        return await asyncio.shield(asyncio.wrap_future(admitting))

    async def offload(self, function: Callable[..., T], *args: Any) -> T:
        """Run blocking work on the cache's bounded executor."""
        return await asyncio.wrap_future(self._workers.submit(Lane.OTHER, function, *args))

    def _went(self, reason: str, count: int) -> int:
        self._parts.recorder.emit(Event("invalidated", reason, count=count))
        return count
