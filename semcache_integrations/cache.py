"""`SemanticCache`: what apps and adapters call. The pipeline itself is in `core.pipeline`."""

import asyncio
import inspect
import os
import time
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, Self, TypeVar, cast

from .core import functions as values
from .core import keys
from .core.pending import PendingMiss
from .core.pipeline import Pipeline
from .core.removals import Removals
from .core.singleflight import Caller
from .core.tenancy import HAS_TENANTS
from .errors import ConfigurationError, StoreError
from .matching import Matcher
from .options import Options, as_names, chosen_strictness
from .policy import Policy, RequestClass, Rule
from .primitives import steps
from .primitives.workers import Lane, Workers
from .scope import Mode, Scope, as_ids, folded, in_mode, scoped, seeded
from .stores import Location, Store, open_store
from .telemetry.events import Event, Hook
from .telemetry.recorder import Prices
from .telemetry.samples import Sample
from .telemetry.stats import Stats, summarise
from .types import (
    Answer,
    Bypass,
    Confirmed,
    Decision,
    Entry,
    Hit,
    HitId,
    Reason,
    Request,
    Strictness,
    Ticket,
)

Confirmation = Confirmed | Reason | Request | bool
T = TypeVar("T")


class SemanticCache:
    """A cache of answers, in memory, in a SQLite file or on Redis. Times are in seconds.

    A fault of the store or a model never fails a request. The calls that change or inspect the
    store, such as `invalidate` and `stats`, raise `StoreError` when they cannot. A pause or a
    removal then holds in this process, until it can be written.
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
        require_tenant: bool | None = None,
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
        self.options = Options(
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
            require_tenant=require_tenant,
            ignore=frozenset(map(folded, as_names(ignore, "ignore"))),
            read_only_tools=as_names(read_only_tools, "read_only_tools"),
        )
        if not callable(clock):
            raise ConfigurationError("clock is wrong. Pass a function, such as time.time.")
        models = embedder, verifier
        self._workers = Workers(all(isinstance(each, str | os.PathLike | None) for each in models))
        self._pipeline = Pipeline(
            lambda: open_store(store) if isinstance(store, str | os.PathLike | None) else store,
            self.options,
            Policy(rules, disabled_rules, classes),
            Matcher(embedder, verifier),
            self._workers,
            clock,
        )
        weakref.finalize(self, self._pipeline.housekeeper.stop_soon)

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
            question, model, instructions, temperature, context, tags, ticket, self.options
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
            question, model, instructions, temperature, context, tags, ticket, self.options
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
        tenancy = self._pipeline.tenancy
        if roles := tenancy.resolve(as_ids(dimensions), {}).roles:
            self._pipeline.housekeeper.start()
        return scoped(None if "tenant" in roles else tenancy.lost, **dimensions)

    def skip(self) -> AbstractContextManager[None]:
        """The calls inside neither read nor write the cache."""
        return in_mode(Mode.SKIP)

    def refresh(self) -> AbstractContextManager[None]:
        """The calls inside go to the model, and their answers replace those they would get."""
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
        if sum(each is not None for each in (sources, scope, entry)) != 1:
            raise ConfigurationError("Pass one of sources, scope and entry, or call clear().")
        if sources is not None:
            return self._removals().by_sources(values.as_sources(sources))
        if scope is None:
            return self._removals().by_entry(HitId.parse(entry).entry_id)
        # A None would drop out, and widen the scope to other people's entries.
        if not isinstance(scope, Mapping) or not scope or None in scope.values():
            raise ConfigurationError('Pass the scope as in scope={"tenant": "acme"}, with no None.')
        return self._removals().by_scope(as_ids(scope))

    def clear(self) -> int:
        """Remove every entry, whatever the current scope. Return how many went."""
        return self._removals().clear()

    def pause(self, tenant: object = None, request_class: str | None = None) -> None:
        """Make every process bypass the cache: for one tenant, one request class, or all."""
        classes = self._pipeline.classes
        # A cache with no classes may be an operator's handle on another process's store.
        if self._pipeline.policy.classes and request_class not in (None, *classes):
            known = ", ".join(classes)
            raise ConfigurationError(f"There is no request class {request_class!r}, only {known}.")
        self._removals().pause(keys.pause_target(tenant, request_class))

    def resume(self, tenant: object = None, request_class: str | None = None) -> None:
        """Undo the `pause` that had the same arguments."""
        self._removals().resume(keys.pause_target(tenant, request_class))

    def report_wrong(self, hit_id: str) -> None:
        """Never match that hit's two questions again. If they were the same, remove the entry."""
        pipeline, hit = self._pipeline, HitId.parse(hit_id)
        if self._removals().reject(hit) if hit.pair else self.invalidate(entry=hit.entry_id):
            pipeline.recorder.emit(Event("reported_wrong", "semantic" if hit.pair else "exact"))
            if pipeline.chooser and hit.pair:
                pipeline.chooser.reported_wrong(hit_id)

    def stats(self) -> Stats:
        from .learning import measured_error

        store, now = self._pipeline.store, self._pipeline.clock()
        entries, counts = self._pipeline.housekeeper.counts()
        paused = store.read("", now).paused - {HAS_TENANTS}
        return summarise(counts, entries, paused, measured_error(store, now))

    def samples(self) -> list[Sample]:
        """Return the recent semantic hits, withheld hits and near misses, oldest first."""
        self._pipeline.housekeeper.flush()
        return self._pipeline.reviewer.samples()

    def warm_up(self) -> None:
        """Load the models now, however long it takes. Raises `ModelError` if they won't."""
        self._pipeline.matcher.warm_up()
        self._pipeline.indexes.warm_up()

    def drain(self) -> None:
        """Wait for the background work so far: the judge, the counters and the sample."""
        if self._pipeline.learner:
            self._pipeline.learner.drain()
        self._pipeline.housekeeper.flush()

    def close(self) -> None:
        """Write the counters and let go of the store. Later requests go to the model."""
        pipeline = self._pipeline
        if pipeline.learner:
            pipeline.learner.close()
        pipeline.housekeeper.close()
        pipeline.indexes.drop()
        pipeline.store.close()
        self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # For adapters

    def ticket(self) -> Ticket | None:
        """Take one before retrieval, and put it in the request. None if the store is out."""
        with suppress(StoreError):
            return self._pipeline.store.read("", 0.0).ticket
        return None

    def lookup(
        self,
        request: Request,
        *,
        wait: bool = True,
        confirm: Callable[[Entry], Confirmation] | None = None,
    ) -> Decision:
        """Decide. Follow a miss with `admit` or `abandon`, since others may be waiting on it.

        With `wait=False` the caller neither waits for others nor keeps them waiting. `confirm` may
        turn down an entry that would be served, name its sources anew, or give, once, another
        request to look up instead.
        """
        caller = Caller.this_thread() if wait else None
        return steps.run(self._pipeline.lookup(request, caller, confirm))

    def admit(self, decision: Decision, answer: Answer) -> int | None:
        """Store the answer to a miss, unless a rule forbids it. Return the entry's id, or None."""
        return self._pipeline.admit(decision, answer) if isinstance(decision, PendingMiss) else None

    def abandon(self, decision: Decision) -> None:
        """Free those who wait for this answer. Never blocks, and is harmless beside `admit`."""
        if isinstance(decision, PendingMiss):
            decision.abandon()

    def bypass(self, reason: Reason) -> Bypass:
        """Count a model call that went around the cache. Never blocks."""
        self.lookup(Request("", uncacheable=reason, seed=None))
        return Bypass(reason)

    def discard(self, entry_ids: Iterable[int]) -> None:
        """Stop serving these entries at once, and remove them in the background. Never blocks."""
        self._removals().discard(entry_ids)

    def stored_wording(self, question: str, answer: str, scope: Scope) -> str | None:
        """If `question` was served `answer` as a rewording, the question that it was stored for.

        It uses no model, counts nothing, and gives None if the store is out.
        """
        pipeline = self._pipeline
        keyed = pipeline.tenancy.resolve(scope, {}).keyed
        with suppress(StoreError):
            found = pipeline.store.read(keys.turn_key(keyed, question, answer), pipeline.clock())
            return found.entry.question if found.entry else None
        return None

    async def aticket(self) -> Ticket | None:
        return await asyncio.wrap_future(self._workers.submit(Lane.READ, self.ticket))

    async def alookup(
        self,
        request: Request,
        *,
        wait: bool = True,
        confirm: Callable[[Entry], Awaitable[Confirmation] | Confirmation] | None = None,
    ) -> Decision:
        lookup = self._pipeline.lookup(request, Caller.this_task() if wait else None, confirm)
        return await steps.arun(lookup, self._workers, self.abandon)

    async def aadmit(self, decision: Decision, answer: Answer) -> int | None:
        if not isinstance(decision, PendingMiss):
            return None
        # The answer is paid for, so it is stored even if the caller is cancelled now.
        admitting = self._workers.submit(Lane.WRITE, self.admit, decision, answer)
        return await asyncio.shield(asyncio.wrap_future(admitting))

    async def offload(self, function: Callable[..., T], *args: Any) -> T:
        """Run blocking work on threads of the cache's that no lookup needs."""
        return await asyncio.wrap_future(self._workers.submit(Lane.OTHER, function, *args))

    def _removals(self) -> Removals:
        # What can't be written now is left to the housekeeper.
        self._pipeline.housekeeper.start()
        return self._pipeline.removals
