"""What the lookup and the admission of an answer share."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..index import Indexes
from ..matching import Matcher
from ..options import Options, Terms
from ..policy import Policy, RequestClass
from ..stores import Location, Store, open_store
from ..stores.breaker import Breaker
from ..telemetry.recorder import Recorder
from ..types import Candidate, Entry, Hit, Layer, Reason, Request, Ticket, Vector
from .keys import Address, HitId, pair
from .singleflight import Caller, Flight, Flights
from .upkeep import Housekeeper

if TYPE_CHECKING:
    from ..learning import Choice, Learner


@dataclass(frozen=True)
class Parts:
    settings: Options
    terms: Mapping[str, Terms]
    """By the name of the request class."""
    policy: Policy
    matcher: Matcher
    learner: "Learner | None"
    chooser: "Learner | None"
    """The learner, if it picks the hits. Otherwise it only grades shadow mode."""
    store: Store
    indexes: Indexes
    flights: Flights
    recorder: Recorder
    housekeeper: Housekeeper
    clock: Callable[[], float]


def assemble(
    location: Location | Store,
    settings: Options,
    policy: Policy,
    matcher: Matcher,
    clock: Callable[[], float],
) -> Parts:
    classes = (RequestClass("default"), *policy.classes)
    terms = {each.name: Terms(settings, each, matcher) for each in classes}
    if location is None or isinstance(location, str | os.PathLike):
        location = open_store(location)
    breaker = Breaker(location)
    store = breaker.store
    recorder = Recorder(settings.hooks, settings.prices)
    indexes, flights = Indexes(store), Flights(store, settings.max_wait)
    learner = None
    if settings.shadow or settings.max_error is not None or settings.judge is not None:
        from ..learning import Learner

        learner = Learner(
            store,
            matcher,
            max_error=settings.max_error,
            judge=settings.judge,
            clock=clock,
            emit=recorder.emit,
            shadow=settings.shadow,
        )
    return Parts(
        settings=settings,
        terms=terms,
        policy=policy,
        matcher=matcher,
        learner=learner,
        chooser=None if settings.max_error is None else learner,
        store=store,
        indexes=indexes,
        flights=flights,
        recorder=recorder,
        housekeeper=Housekeeper(breaker, indexes, flights, recorder, settings.max_entries, clock),
        clock=clock,
    )


class Asker(NamedTuple):
    """What the caller of a lookup can do."""

    caller: Caller | None
    """None if it may neither wait nor be waited for."""
    confirm: Callable[[Entry], Any] | None = None


@dataclass(slots=True)
class Claim:
    """One request's way through the cache. A miss carries it from the lookup to the write."""

    request: Request
    address: Address
    terms: Terms
    ticket: Ticket
    flight: Flight | None = None
    vector: Vector | None = None
    candidates: list[Candidate] = field(default_factory=list)
    choice: "Choice | None" = None
    missed_at: float = field(default_factory=time.perf_counter)
    settled: bool = False
    entry_id: int | None = None

    def hit(self, match: Candidate, layer: Layer, reason: Reason, now: float) -> Hit:
        entry, (_, key, question) = match.entry, self.address
        id = HitId(entry.id)
        if entry.key != key:
            id = HitId(entry.id, key, pair(question, entry.question))
        return Hit(
            entry, layer, reason, match.similarity, max(0.0, now - entry.created_at), str(id)
        )

    def land(self) -> None:
        if self.flight:
            self.flight.land()

    # Whoever drops a miss, such as an abandoned stream, frees those who wait on it.
    __del__ = land
