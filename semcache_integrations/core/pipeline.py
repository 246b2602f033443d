"""One request's way through the cache: the lookup, and after a miss the admission of its answer."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import StoreError
from ..index import Indexes
from ..matching import Matcher
from ..matching.asides import shows
from ..options import Options
from ..policy import Policy, RequestClass
from ..primitives.steps import Invoke, Steps
from ..primitives.workers import QUEUE_DEPTH, Lane, Workers
from ..scope import Mode
from ..stores import Store
from ..stores.base import Draft, Snapshot
from ..stores.breaker import Breaker
from ..telemetry.events import Event, event_of, saving
from ..telemetry.recorder import Recorder
from ..types import (
    Alias,
    Answer,
    Bypass,
    Candidate,
    Confirmed,
    Decision,
    Entry,
    Hit,
    Layer,
    Miss,
    Reason,
    Request,
    Ticket,
)
from . import keys
from .class_options import ClassOptions
from .differences import RecentQuestions
from .functions import as_sources
from .ignored import shown_value
from .pending import Lookup, Match, PendingMiss
from .refreshes import Refreshes
from .removals import UNWRITTEN, Removals
from .review import Reviewer
from .search import PERSONAL, Search
from .singleflight import Caller, Flight, Flights
from .tenancy import Tenancy
from .upkeep import Housekeeper

if TYPE_CHECKING:
    from ..learning import Learner

Confirm = Callable[[Entry], Any]

_log = logging.getLogger("semcache_integrations")

SAME = Reason("same_question", "this question was answered before")
ALIAS = Reason("alias", "this wording was verified before")
STALE = Reason("stale", "the answer has expired, and a new one is being made")
SEEDED = Reason("seeded", "the app gave this answer")
SKIPPED = Reason("skipped", "the app asked to skip the cache")
REFRESH = Reason("refresh", "the app asked for a new answer")
EXPIRED = Reason("expired", "the answer has expired")
BUSY = Reason("busy", f"{QUEUE_DEPTH} other lookups were waiting for the models")
CHANGED = Reason("evidence_changed", "the documents behind the answer have changed")
GONE = Reason("entry_gone", "the entry went while it was being verified")
SHADOW = Reason("shadow", "a hit was withheld, since shadow mode is on")
AUDIT = Reason("audit", "a hit was withheld, so that the judge can check it")
OVERTAKEN = Reason("invalidated", "an invalidation, a refresh or a pause came while it was made")


class Pipeline:
    def __init__(
        self,
        open_store: Callable[[], Store],
        options: Options,
        policy: Policy,
        matcher: Matcher,
        workers: Workers,
        clock: Callable[[], float],
    ) -> None:
        self.options, self.policy, self.matcher = options, policy, matcher
        self.workers, self.clock = workers, clock
        self.classes = {
            each.name: ClassOptions(options, each, matcher)
            for each in (RequestClass("default"), *policy.classes)
        }
        # Only now, so that a wrong option creates no file.
        breaker = Breaker(open_store())
        self.store = store = breaker.store
        self.recorder = recorder = Recorder(options.hooks, options.prices)
        self.learner = _learner(options, store, matcher, recorder, clock)
        self.chooser = None if options.max_error is None else self.learner
        """The learner, if it picks the hits. Otherwise it only grades shadow mode."""
        self.indexes = Indexes(store)
        self.flights = Flights(store, options.max_wait)
        self.removals = Removals(store, recorder)
        self.tenancy = Tenancy(store, options)
        self.refreshes = Refreshes()
        self.search = Search(store, self.indexes, matcher, self.chooser, recorder, clock)
        self.recent = RecentQuestions(store, recorder, policy.fingerprint, clock)
        self.reviewer = Reviewer(store, recorder, self.learner, clock)
        chores = self.flights.release, self.removals.retry, self.tenancy.save
        self.housekeeper = Housekeeper(
            breaker, self.indexes, self.flights, recorder, chores, options.max_entries, clock
        )

    # The lookup

    def lookup(
        self, request: Request, caller: Caller | None, confirm: Confirm | None
    ) -> Steps[Decision]:
        """Decide, and record the decision. A fault on the way becomes a bypass.

        `caller` is None if it may neither wait nor be waited for.
        """
        if request.mode is Mode.JUDGE:
            return Bypass(SKIPPED)
        started = time.perf_counter()
        if self.options.shadow:
            caller = None
        try:
            self.housekeeper.saw_request()
            decision = yield from self._decide(request, caller, confirm)
            if isinstance(decision, Request):
                decision = yield from self._decide(decision, caller, confirm, CHANGED)
            if isinstance(decision, Request):
                decision = Bypass(CHANGED)
        except Exception as error:
            decision = Bypass(self.recorder.fault(error))
        if request.internal or (request.seed and request.admits_seed):
            return decision
        if request.seed:
            return (yield from self._seed(request.seed, decision, confirm))
        self.recorder.emit(event_of(decision, request.model, time.perf_counter() - started))
        return decision

    def _decide(
        self,
        request: Request,
        caller: Caller | None,
        confirm: Confirm | None,
        sent_on: Reason | None = None,
    ) -> Steps[Decision | Request]:
        """A request comes back if `confirm` says to look there instead."""
        lookup = self._open(request)
        if lookup is UNWRITTEN:
            yield Lane.WRITE
            self.removals.retry()
            lookup = self._open(request)
        if isinstance(lookup, Reason):
            return Bypass(lookup)
        found = yield from self._exact(lookup, lookup.snapshot, confirm)
        if isinstance(found, Hit | Request):
            return self._conclude(lookup, found, None, None)

        yield Lane.WRITE
        # Only now, since what these rules refuse was never stored.
        if reason := self.policy.refusal(lookup.as_shared):
            return Bypass(reason)
        flight = match = None
        try:
            if caller and not lookup.replaces:
                flight, found = yield from self._single_flight(lookup, found, caller, confirm)
            if not isinstance(found, Hit | Request):
                # A miss that is final already only needs its vector, for the write.
                match = yield from self._by_meaning(lookup, vector_only=found is not None)
                found = found or (yield from self._semantic(lookup, match, confirm, sent_on))
            return self._conclude(lookup, found, match, flight)
        except BaseException:
            if flight:
                flight.land()
            raise

    def _open(self, request: Request) -> Lookup | Reason:
        """Find where the request belongs and read what is there, or say why it must bypass."""
        scope = self.tenancy.resolve(request.scope, request.spelled_scope)
        if request.mode is Mode.SKIP or request.uncacheable:
            return request.uncacheable or SKIPPED
        if scope.whole != request.scope:
            request = replace(request, scope=scope.whole)
        request_class = self.policy.classify(request)
        if reason := self.policy.gate(request, request_class):
            return reason
        address = keys.address(request, scope.keyed, self.policy.fingerprint)
        try:
            snapshot = self.store.read(address.key, self.clock())
        except StoreError:
            if request.mode is Mode.REFRESH:
                self.removals.discard_key(address.key, self.clock)
            raise
        lookup = Lookup(request, scope, address, self.classes[request_class.name], snapshot)
        if snapshot.entry is None and not request.parts and scope.respells(request.spelled_scope):
            lookup = self._respelled(lookup)
        lost = self.tenancy.refusal(scope, snapshot)
        return lost or self.removals.stop(lookup, lookup.snapshot) or lookup

    def _respelled(self, lookup: Lookup) -> Lookup:
        """Move here an entry that format 1 filed under the app's own spelling of the scope."""
        request, now = lookup.request, self.clock()
        former = keys.address(request, request.spelled_scope, self.policy.fingerprint)
        ticket, _, entry, alias = self.store.read(former.key, now)
        if entry is None or alias:
            return lookup
        ids, vectors = self.store.vectors(lookup.options.space(former.namespace), entry.id - 1, 1)
        vector = vectors[0] if ids == [entry.id] else None
        # Its id is when it was written, so an erasure of the tenant since then refuses it.
        moved = lookup.draft(replace(entry, key=lookup.address.key), vector)
        self.store.put(moved, Ticket(ticket.epoch, entry.id))
        self.store.remove(entry.id)
        return lookup._replace(snapshot=self.store.read(lookup.address.key, now))

    def _exact(
        self, lookup: Lookup, snapshot: Snapshot, confirm: Confirm | None
    ) -> Steps[Hit | Request | Miss | None]:
        """A miss from here is final: what is stored for this very question must be replaced."""
        entry, alias, now = snapshot.entry, snapshot.alias, self.clock()
        if lookup.replaces and lookup.request.mode is not Mode.REFRESH:
            return Miss(SEEDED)
        if entry is None or (alias and not self._alias_holds(lookup, entry, alias)):
            return None
        if not lookup.options.is_fresh(entry, now):
            return None if alias else Miss(EXPIRED)
        objection = yield from self._objection(lookup, entry, confirm)
        if isinstance(objection, Request):
            return objection
        if objection:
            return None if alias else Miss(objection)
        candidate = Candidate(entry, alias.similarity if alias else 1.0)
        if lookup.replaces:
            return Miss(REFRESH, nearest=candidate)
        return lookup.hit(candidate, Layer.EXACT, ALIAS if alias else SAME, now)

    def _alias_holds(self, lookup: Lookup, entry: Entry, alias: Alias) -> bool:
        # The learner can tighten, so it decides each time.
        if lookup.exact_only or self.search.chooser_for(lookup):
            return False
        pair = keys.pair(lookup.address.question, entry.question)
        return alias.proof == lookup.options.proof and not self.store.rejected([pair])

    def _single_flight(
        self, lookup: Lookup, miss: Miss | None, caller: Caller, confirm: Confirm | None
    ) -> Steps[tuple[Flight | None, Hit | Request | Miss | None]]:
        """Take the lead on this question, or have the answer of whoever has it."""
        key, before = lookup.address.key, lookup.snapshot
        grace = self.options.stale_while_revalidate
        entry = before.entry if miss and miss.reason is EXPIRED else None
        if entry and lookup.options.is_fresh(entry, self.clock(), grace):
            flight = self.flights.lead(key, caller)
            # The leader goes to the model, and meanwhile the others have the expired answer.
            if flight or (yield from self._objection(lookup, entry, confirm)):
                return flight, miss
            return None, lookup.hit(Candidate(entry, 1.0), Layer.EXACT, STALE, self.clock())
        flight = yield from self.flights.lead_or_wait(key, caller)
        try:
            # The answer may have come while we waited, or just before we took the lead.
            after = self.store.read(key, self.clock())
            is_same = (after.entry, after.alias) == (before.entry, before.alias)
            if is_same or self.removals.stop(lookup, after):
                return flight, miss
            return flight, (yield from self._exact(lookup, after, confirm))
        except BaseException:
            if flight:
                flight.land()
            raise

    def _by_meaning(self, lookup: Lookup, vector_only: bool) -> Steps[Match]:
        if lookup.exact_only:
            return Match(lookup.exact_only, found_nothing=True)
        with self.workers.place_in_queue() as has_room:
            if not (has_room or lookup.replaces):
                return Match(BUSY)
            yield Lane.MODEL
            return self.search.match(lookup, vector_only)

    def _semantic(
        self, lookup: Lookup, match: Match, confirm: Confirm | None, sent_on: Reason | None
    ) -> Steps[Hit | Request | Miss]:
        if match.accepted is None:
            reason = match.reason
            if match.found_nothing:
                reason = sent_on or self.recent.difference(lookup, match.vector) or reason
            return Miss(reason, nearest=match.nearest)
        entry = match.accepted.entry
        if confirm:
            yield Lane.WRITE
        if objection := (yield from self._objection(lookup, entry, confirm)):
            return objection if isinstance(objection, Request) else Miss(objection)
        if lookup.replaces:
            return Miss(REFRESH, nearest=match.accepted)
        # The wait for the models may have outlasted the entry, or a pause may have come.
        after, now = self.store.read(entry.key, self.clock()), self.clock()
        stands = after.entry and after.entry.id == entry.id and lookup.options.is_fresh(entry, now)
        if (stopped := self.removals.stop(lookup, after)) or not stands:
            return Miss(stopped or GONE)
        hit = lookup.hit(match.accepted, Layer.SEMANTIC, match.reason, now)
        if match.choice and match.choice.audit:
            return Miss(AUDIT, withheld=hit)
        self._remember(lookup, match.accepted)
        return hit

    def _objection(
        self, lookup: Lookup, entry: Entry, confirm: Confirm | None
    ) -> Steps[Reason | Request | None]:
        """Why an entry that answers the question is not for this caller."""
        if shows(entry, lookup.request.unshared):
            return PERSONAL
        if confirm is None:
            return None
        reply = yield Invoke(confirm, entry)
        if not reply or isinstance(reply, Reason | Request):
            return reply or CHANGED
        return None if self._stands(entry, reply) else GONE

    def _stands(self, entry: Entry, reply: object) -> bool:
        # A re-ingestion gives the same text new ids, which an invalidation may have named, or may.
        new = set(reply.sources) - set(entry.sources) if isinstance(reply, Confirmed) else ()
        if new:
            renamed = replace(entry, sources=(*entry.sources, *sorted(new)))
            tags = keys.source_tags(new)
            return not self.removals.holding(tags) and self.store.retag(renamed, tags)
        # The adapter's retrieval may have outlasted an invalidation.
        return bool(self.store.entries([entry.id], self.clock()))

    def _remember(self, lookup: Lookup, served: Candidate) -> None:
        """Make a verified wording an exact key of its entry, and of the turn that they form."""
        entry, alias = served.entry, Alias(served.similarity, lookup.options.proof)
        try:
            if not self.search.chooser_for(lookup):
                self.store.alias(lookup.address.key, entry.id, alias)
            turn = keys.turn_key(lookup.scope.keyed, lookup.address.question, entry.text)
            self.store.alias(turn, entry.id, alias)
        except StoreError as error:
            self.recorder.fault(error)

    def _conclude(
        self,
        lookup: Lookup,
        found: Hit | Request | Miss,
        match: Match | None,
        flight: Flight | None,
    ) -> Decision | Request:
        if flight and not isinstance(found, Miss):
            flight.land()
            self.flights.release()
        if isinstance(found, Request):
            # The caller may reuse what it retrieved on the way here.
            return replace(found, ticket=lookup.ticket)
        if isinstance(found, Hit):
            self.housekeeper.used(found.entry.id)
            if self.options.shadow and not lookup.request.internal:
                return PendingMiss(SHADOW, withheld=found, lookup=lookup, match=match)
            if match and not lookup.request.internal:
                if self.chooser and match.choice:
                    # A fault here is a bypass: a hit that isn't on record is outside the budget.
                    self.chooser.served(found.id, match.choice)
                self.reviewer.served(lookup, found)
            return found
        if lookup.replaces:
            return self._overtake(lookup, found.nearest if found.reason is REFRESH else None, match)
        reason, nearest, withheld = found.reason, found.nearest, found.withheld
        return PendingMiss(reason, nearest, withheld, flight, lookup=lookup, match=match)

    def _overtake(self, lookup: Lookup, replaced: Candidate | None, match: Match | None) -> Miss:
        """Make sure that no call that began before a refresh or a seed stores its answer after."""
        self.refreshes.begin(lookup, match.vector if match else None)
        stamp = None
        # A store that takes no stamp won't take the answer either, and the write will say so.
        with suppress(StoreError):
            stamp = self.store.stamp(lookup.question_tags(replaced))
        return PendingMiss(REFRESH, lookup=lookup, match=match, replaced=replaced, stamp=stamp)

    def _seed(self, text: str, miss: Decision, confirm: Confirm | None) -> Steps[Hit]:
        """The call gets the approved answer, whether or not it may be stored."""
        # It is the app's own text, like a document, so the contact details in it are public.
        answer = Answer(text, documents=(text,))
        kept = self._admit(miss, answer) if isinstance(miss, PendingMiss) else miss.reason
        if isinstance(kept, Reason):
            _log.warning("A seeded answer was not stored. %s", kept)
            self.recorder.emit(Event("not_stored", kept.name, kept.detail))
            unstored = Entry("", "", text, None, (), self.clock(), None)
            return Hit(unstored, Layer.EXACT, kept, 1.0, 0.0, "0")
        assert kept
        if confirm:
            try:
                self._stands(kept, (yield Invoke(confirm, kept)))
            except Exception as error:
                self.recorder.fault(error)
        return Hit(kept, Layer.EXACT, SEEDED, 1.0, 0.0, str(kept.id))

    # The admission

    def admit(self, miss: PendingMiss, answer: Answer) -> int | None:
        if not miss.admitted.acquire(blocking=False):
            return None
        kept = self._admit(miss, answer)
        if isinstance(kept, Reason) and not miss.lookup.request.internal:
            self.recorder.emit(Event("not_stored", kept.name, kept.detail, part=kept.part))
        return kept.id if isinstance(kept, Entry) else None

    def _admit(self, miss: PendingMiss, answer: Answer) -> Entry | Reason | None:
        """Return the new entry, or why there is none. A shadow hit has neither."""
        lookup, seconds = miss.lookup, time.perf_counter() - miss.missed_at
        kept: Entry | Reason | None = None
        try:
            answer = replace(answer, sources=as_sources(answer.sources))
            if miss.reason is SHADOW and miss.withheld:
                self.recorder.emit(saving("withheld", miss.withheld, lookup.request.model))
            kept = self._refusal(miss, answer)
            # Shadow mode stores what serving would have, so that its hit rate is the real one.
            if kept is None and miss.reason is not SHADOW:
                kept = self._write(miss, self._draft(miss, answer, seconds))
            if not (isinstance(kept, Reason) or lookup.replaces or lookup.request.internal):
                self._learn(miss, answer, kept)
        except Exception as error:
            fault = self.recorder.fault(error)
            kept = kept or fault
        finally:
            miss.abandon()
            self.flights.release()
        if lookup.request.mode is Mode.REFRESH:
            # That the new answer could not take its place makes the old one no better.
            taken = kept.key if isinstance(kept, Entry) else None
            self.removals.discard(old.id for old in miss.outdated if old.key != taken)
            self.removals.retry()
        return kept

    def _refusal(self, miss: PendingMiss, answer: Answer) -> Reason | None:
        lookup, request = miss.lookup, miss.lookup.request
        reason = request.read_only or self.policy.answer_refusal(lookup.as_shared, answer)
        if request.seed:
            # "We can't do that" may be the approved answer, and no caller's details went into it.
            return None if reason and reason.name in ("refusal", "non_answer") else reason
        if reason is None and shows(answer, request.unshared):
            return PERSONAL
        return reason or shown_value(answer, (*request.ignored, *lookup.scope.ignored), request)

    def _write(self, miss: PendingMiss, draft: Draft) -> Entry | Reason:
        lookup = miss.lookup
        if reason := self.removals.holding({*draft.tags, *draft.guards}):
            return reason
        overtaken = self.refreshes.overtook(lookup, miss.missed_at, draft.vector)
        if overtaken or (id := self.store.put(draft, lookup.ticket)) is None:
            return OVERTAKEN
        entry = replace(draft.entry, id=id, group=id)
        if miss.replaced and entry.key != lookup.address.key:
            self._remember(lookup, miss.replaced._replace(entry=entry))
        if not lookup.request.internal:
            self.recorder.emit(Event("stored"))
            self.recent.add(lookup, entry, draft.vector)
        self.tenancy.save()
        self.housekeeper.used(id)
        self.housekeeper.make_room()
        return entry

    def _draft(self, miss: PendingMiss, answer: Answer, seconds: float) -> Draft:
        lookup, request, now = miss.lookup, miss.lookup.request, self.clock()
        _, key, question = lookup.address
        vector = miss.match.vector if miss.match else None
        if vector is not None and not request.seed and self.policy.exact_answer(request, answer):
            vector = None
        elif old := self.search.replaceable(lookup, miss.replaced, answer):
            # Under the old entry's wording, so that all who matched that one match this one.
            key, question, vector = old[0].key, old[0].question, old[1]
        entry = Entry(
            key=key,
            question=question,
            text=answer.text,
            payload=answer.payload,
            sources=answer.sources,
            created_at=now,
            expires_at=lookup.options.expiry(now),
            input_tokens=answer.input_tokens,
            output_tokens=answer.output_tokens,
            seconds=seconds,
        )
        return lookup.draft(entry, vector)._replace(
            guards=lookup.question_tags(miss.replaced) | lookup.pause_tags(),
            guarded_from=miss.stamp or lookup.snapshot.ticket.sequence,
        )

    def _learn(self, miss: PendingMiss, answer: Answer, entry: Entry | None) -> None:
        request, match = miss.lookup.request, miss.match
        # A match that was turned down after the learner chose it says nothing of that choice.
        is_trial = match and (match.accepted is None or miss.withheld)
        choice = match.choice if match and is_trial else None
        if self.chooser and match and choice and not self.policy.exact_answer(request, answer):
            entry_id = entry.id if entry else None
            self.chooser.observe(request, choice, match.candidates, answer, entry_id)
        self.reviewer.answered(miss, answer, entry)


def _learner(
    options: Options, store: Store, matcher: Matcher, recorder: Recorder, clock: Callable[[], float]
) -> "Learner | None":
    if not options.shadow and options.max_error is None and options.judge is None:
        return None
    from ..learning import Learner

    return Learner(
        store,
        matcher,
        max_error=options.max_error,
        judge=options.judge,
        clock=clock,
        emit=recorder.emit,
        shadow=options.shadow,
    )
