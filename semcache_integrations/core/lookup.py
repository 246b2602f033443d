"""The pipeline: policy, the exact key, one flight for each question, then meaning."""

import time
from dataclasses import replace
from typing import Any

from ..policy import RequestClass
from ..primitives.steps import Steps
from ..scope import Mode
from ..stores.base import Reading
from ..telemetry.events import Event, Kind
from ..types import (
    Alias,
    Answer,
    Bypass,
    Candidate,
    Decision,
    Entry,
    Hit,
    Layer,
    Miss,
    Reason,
    Request,
)
from . import keys, meaning
from .parts import Asker, Claim, Parts

SAME = Reason("same_question", "this question was answered before")
ALIAS = Reason("alias", "this wording was verified before")
STALE = Reason("stale", "the answer has expired, and a new one is being made")
SKIPPED = Reason("skipped", "the app asked to skip the cache")
PAUSED = Reason("paused", "the kill switch is on: resume the cache to use it")
REFRESH = Reason("refresh", "the app asked for a new answer")
EXPIRED = Reason("expired", "the answer has expired")
SHADOW = Reason("shadow", "a hit was withheld, since shadow mode is on")


class Lookup:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def steps(self, request: Request, asker: Asker) -> Steps[Decision]:
        """Decide, and record the decision. A fault on the way becomes a bypass."""
        if request.mode is Mode.JUDGE:
            return Bypass(SKIPPED)
        parts, started = self._parts, time.perf_counter()
        if parts.settings.shadow:
            asker = asker._replace(caller=None)
        try:
            parts.housekeeper.saw_request()
            decision = yield from self._decide(request, asker)
        except Exception as error:
            decision = Bypass(parts.recorder.fault(error))
        parts.recorder.emit(_event(decision, request.model, time.perf_counter() - started))
        return decision

    def _decide(self, request: Request, asker: Asker) -> Steps[Decision]:
        parts, policy = self._parts, self._parts.policy
        if request.mode is Mode.SKIP or request.uncacheable:
            return Bypass(request.uncacheable or SKIPPED)
        request_class = policy.classify(request)
        if reason := policy.gate(request, request_class):
            return Bypass(reason)
        address = keys.address(request, policy.fingerprint)
        reading = parts.store.read(address.key, parts.clock())
        if reading.paused and _is_paused(reading.paused, request, request_class):
            return Bypass(PAUSED)
        terms = parts.terms[request_class.name]
        claim = Claim(request, address, terms, request.ticket or reading.ticket)
        if request.seed:
            from .admission import _draft

            meaning.embed(parts, claim)
            draft = _draft(claim, Answer(request.seed), parts.clock())
            entry = replace(draft.entry, id=parts.store.put(draft, claim.ticket) or 0)
            return claim.hit(Candidate(entry, 1.0), Layer.EXACT, Reason("seeded"), parts.clock())
        found = yield from self._exact(claim, reading, asker)
        if not isinstance(found, Hit):
            # Only now, since what these rules refuse was never stored.
            if reason := policy.refusal(request):
                return Bypass(reason)
            try:
                found = yield from self._in_flight(claim, reading, found, asker)
                if not isinstance(found, Hit):
                    found = yield from meaning.search(parts, claim, reading.ticket, found, asker)
            except BaseException:
                claim.land()
                raise
        return self._conclude(claim, found)

    def _exact(self, claim: Claim, reading: Reading, asker: Asker) -> Steps[Hit | Miss | None]:
        """A miss from here is final: what is stored for this question must be replaced."""
        entry, alias, now = reading.entry, reading.alias, self._parts.clock()
        if claim.request.mode is Mode.REFRESH:
            return Miss(REFRESH)
        if entry is None or (alias and not self._alias_holds(claim, entry, alias)):
            return None
        if not claim.terms.is_fresh(entry, now):
            return None if alias else Miss(EXPIRED)
        if refusal := (yield from meaning.objection(self._parts, asker, entry)):
            return None if alias else Miss(refusal)
        similarity, reason = (alias.similarity, ALIAS) if alias else (1.0, SAME)
        return claim.hit(Candidate(entry, similarity), Layer.EXACT, reason, now)

    def _alias_holds(self, claim: Claim, entry: Entry, alias: Alias) -> bool:
        parts, terms = self._parts, claim.terms
        # The learner can tighten, so it decides each time.
        if parts.chooser or terms.exact_only or claim.request.exact_only:
            return False
        pair = keys.pair(claim.address.question, entry.question)
        return alias.proof == terms.proof and not parts.store.rejected([pair])

    def _in_flight(
        self, claim: Claim, before: Reading, miss: Miss | None, asker: Asker
    ) -> Steps[Hit | Miss | None]:
        """Take the lead on this question, or have the answer of whoever has it."""
        parts, key, entry = self._parts, claim.address.key, before.entry
        if asker.caller is None or claim.request.mode is Mode.REFRESH:
            return miss
        grace = parts.clock() - parts.settings.stale_while_revalidate
        if entry and miss and miss.reason is EXPIRED and claim.terms.is_fresh(entry, grace):
            claim.flight = parts.flights.lead(key, asker.caller)
            # The leader goes to the model, and meanwhile the others have the expired answer.
            if claim.flight or (yield from meaning.objection(parts, asker, entry)):
                return miss
            return claim.hit(Candidate(entry, 1.0), Layer.EXACT, STALE, parts.clock())
        claim.flight = yield from parts.flights.lead_or_wait(key, asker.caller)
        # The answer may have come while we waited, or just before we took the lead.
        reading = parts.store.read(key, parts.clock())
        if (reading.entry, reading.alias) == (entry, before.alias):
            return miss
        return (yield from self._exact(claim, reading, asker))

    def _conclude(self, claim: Claim, found: Hit | Miss) -> Hit | Miss:
        parts = self._parts
        if isinstance(found, Hit):
            parts.housekeeper.used(found.entry.id)
            if claim.flight:
                claim.land()
                parts.flights.release()
            if not parts.settings.shadow:
                if found.layer is Layer.SEMANTIC:
                    meaning.served(parts, claim, found)
                return found
            found = Miss(SHADOW, withheld=found)
        claim.missed_at = time.perf_counter()
        return Miss(found.reason, found.nearest, found.withheld, claim)


def _is_paused(paused: frozenset[str], request: Request, request_class: RequestClass) -> bool:
    tenant = keys.pause_target(tenant=request.scope.get("tenant"))
    own_class = keys.pause_target(request_class=request_class.name)
    return not paused.isdisjoint((keys.pause_target(), tenant, own_class))


def _event(decision: Decision, model: str, seconds: float) -> Event:
    name, detail = decision.reason.name, decision.reason.detail
    if isinstance(decision, Bypass):
        return Event("bypass", name, detail, seconds=seconds)
    if isinstance(decision, Miss):
        near, hit = decision.nearest, decision.withheld
        if hit:
            return Event("miss", name, detail, hit.layer.value, hit.similarity, seconds, 1, hit.id)
        return Event("miss", name, detail, None, near.similarity if near else None, seconds)
    return saving(
        "hit",
        decision,
        model,
        reason=name,
        detail=detail,
        layer=decision.layer.value,
        similarity=decision.similarity,
        seconds=seconds,
    )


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
