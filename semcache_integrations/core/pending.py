"""What is known about a request on its way through the pipeline."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from ..scope import Mode, role
from ..stores.base import Draft, Snapshot
from ..types import Candidate, Entry, Hit, HitId, Layer, Miss, Reason, Request, Ticket, Vector
from . import keys
from .class_options import ClassOptions
from .singleflight import Flight
from .tenancy import ResolvedScope

if TYPE_CHECKING:
    from ..learning import Choice

_EXACT_CLASS = Reason("exact_only", "its request class matches exactly")
_DATA = Reason("structured_output", "the message is data to label or extract from")


class Lookup(NamedTuple):
    """A request that may use the cache, where it belongs, and what the store held there."""

    request: Request
    scope: ResolvedScope
    address: keys.EntryAddress
    options: ClassOptions
    snapshot: Snapshot

    @property
    def replaces(self) -> bool:
        """Whether it brings a new answer, whatever is stored."""
        request = self.request
        return request.mode is Mode.REFRESH or (bool(request.seed) and not request.internal)

    @property
    def as_shared(self) -> Request:
        """For the rules on what may be shared, to which an ignored user is no user."""
        return replace(self.request, scope=self.scope.keyed) if self.scope.ignored else self.request

    @property
    def ticket(self) -> Ticket:
        return self.request.ticket or self.snapshot.ticket

    @property
    def exact_only(self) -> Reason | None:
        if self.options.exact_only:
            return _EXACT_CLASS
        return self.request.exact_only or (_DATA if self.request.is_data else None)

    def pause_targets(self) -> set[str]:
        tenants = [value for name, value in self.scope.whole.items() if role(name) == "tenant"]
        own_class = keys.pause_target(request_class=self.options.name)
        return {keys.pause_target(), own_class, *map(keys.pause_target, tenants)}

    def pause_tags(self) -> set[str]:
        return set(map(keys.pause_tag, self.pause_targets()))

    def question_tags(self, replaced: Candidate | None) -> set[str]:
        return {self.address.key, replaced.entry.key} if replaced else {self.address.key}

    def hit(self, match: Candidate, layer: Layer, reason: Reason, now: float) -> Hit:
        entry, (_, key, question) = match.entry, self.address
        id = HitId(entry.id)
        if entry.key != key:
            id = HitId(entry.id, key, keys.pair(question, entry.question))
        age = max(0.0, now - entry.created_at)
        return Hit(entry, layer, reason, match.similarity, age, str(id))

    def draft(self, entry: Entry, vector: Vector | None) -> Draft:
        tags = keys.source_tags(entry.sources) | keys.scope_tags(self.scope.whole)
        space = None if vector is None else self.options.space(self.address.namespace)
        return Draft(entry, tags, space, vector, self.options.keep_until(entry))


class Match(NamedTuple):
    """What the search by meaning came to."""

    reason: Reason
    vector: Vector | None = None
    candidates: Sequence[Candidate] = ()
    accepted: Candidate | None = None
    choice: "Choice | None" = None
    """The learner's, if it picks the hits."""
    found_nothing: bool = False
    """No entry here answers the question, as opposed to a fault, a report or a budget."""

    @property
    def nearest(self) -> Candidate | None:
        return self.candidates[0] if self.candidates else None


@dataclass(frozen=True, eq=False)
class PendingMiss(Miss):
    """A miss, with all that the write of its answer will need."""

    lookup: Lookup = field(kw_only=True, repr=False)
    match: Match | None = field(kw_only=True, repr=False)
    flight: Flight | None = field(default=None, repr=False)
    replaced: Candidate | None = field(default=None, repr=False)
    """The entry that a refresh would have been served."""
    stamp: int | None = None
    """The sequence at which a refresh overtook the calls before it."""
    missed_at: float = field(default_factory=time.perf_counter)
    admitted: threading.Lock = field(default_factory=threading.Lock, repr=False)
    """Taken, for good, by the first answer."""

    @property
    def outdated(self) -> list[Entry]:
        """The entries that a refresh was asked to be rid of."""
        snapshot = self.lookup.snapshot
        if self.replaced:
            return [self.replaced.entry]
        return [snapshot.entry] if snapshot.entry and not snapshot.alias else []

    def abandon(self) -> None:
        if self.flight:
            self.flight.land()

    # Whoever drops a miss, such as an abandoned stream, frees those who wait on it.
    __del__ = abandon
