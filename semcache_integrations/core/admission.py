"""What happens to the model's answer after a miss."""

import time
from dataclasses import replace

from ..stores.base import Draft
from ..telemetry.events import Event
from ..telemetry.samples import Sample
from ..types import Answer, Entry, Hit, Layer, Miss, Reason
from . import keys
from .functions import as_sources
from .lookup import REFRESH, SHADOW, saving
from .parts import Claim, Parts

OVERTAKEN = Reason("invalidated", "its source or scope was invalidated while it was being made")


def admit(parts: Parts, miss: Miss, answer: Answer) -> int | None:
    claim: Claim = miss.claim
    if claim.settled:
        return claim.entry_id
    claim.settled = True
    try:
        answer = replace(answer, sources=as_sources(answer.sources))
        if miss.reason is SHADOW and miss.withheld:
            parts.recorder.emit(saving("withheld", miss.withheld, claim.request.model))
        refusal = (
            claim.request.read_only
            or parts.policy.answer_refusal(claim.request, answer)
            or _keep(parts, miss, answer)
        )
        if refusal and miss.reason is REFRESH:
            _drop_replaced(parts, claim)
    except Exception as error:
        refusal = parts.recorder.fault(error)
    finally:
        claim.land()
        parts.flights.release()
    if refusal:
        parts.recorder.emit(Event("not_stored", refusal.name, refusal.detail))
    return claim.entry_id


def _drop_replaced(parts: Parts, claim: Claim) -> None:
    """The app asked for a new answer. That it can't be stored makes the old one no better."""
    if entry := parts.store.read(claim.address.key, parts.clock()).entry:
        parts.recorder.emit(Event("invalidated", "entry", count=parts.store.remove(entry.id)))


def _keep(parts: Parts, miss: Miss, answer: Answer) -> Reason | None:
    claim: Claim = miss.claim
    # Shadow mode stores what serving would have stored, so that its hit rate is the real one.
    if miss.reason is not SHADOW:
        claim.entry_id = parts.store.put(_draft(claim, answer, parts.clock()), claim.ticket)
        if claim.entry_id is None:
            return OVERTAKEN
        parts.recorder.emit(Event("stored"))
        parts.housekeeper.used(claim.entry_id)
        parts.housekeeper.make_room()
    if parts.chooser and claim.choice:
        parts.chooser.observe(claim.request, claim.choice, claim.candidates, answer, claim.entry_id)
    question, now = claim.address.question, parts.clock()
    if hit := miss.withheld:
        sample = Sample.of("audit" if claim.entry_id else "shadow", question, hit, hit.reason, now)
        # The sample goes with the hit's entry, which must then go with the fresh answer's sources.
        others = keys.source_tags(set(answer.sources) - set(hit.entry.sources))
        if others:
            parts.store.retag(hit.entry, others)
        _review(parts, replace(sample, fresh_answer=answer.text), hit, answer)
    elif miss.nearest:
        # Without the fresh answer, which would outlive an invalidation of its own sources.
        sample = Sample.of("near_miss", question, miss.nearest, miss.reason, now)
        parts.recorder.keep(sample.as_note(miss.nearest.entry.id))
    return None


def _draft(claim: Claim, answer: Answer, now: float) -> Draft:
    expires_at, keep_until = claim.terms.lifetime(now)
    entry = Entry(
        key=claim.address.key,
        question=claim.address.question,
        text=answer.text,
        payload=answer.payload,
        sources=answer.sources,
        created_at=now,
        expires_at=expires_at,
        input_tokens=answer.input_tokens,
        output_tokens=answer.output_tokens,
        seconds=time.perf_counter() - claim.missed_at,
    )
    tags = keys.source_tags(answer.sources) | keys.scope_tags(claim.request.scope)
    space = None if claim.vector is None else claim.terms.space(claim.address.namespace)
    return Draft(entry, tags, space, claim.vector, keep_until)


def _review(parts: Parts, sample: Sample, hit: Hit, answer: Answer) -> None:
    def done(agreed: bool | None) -> None:
        if agreed is not None:
            parts.recorder.emit(Event("graded", "agreed" if agreed else "disagreed"))
        # Repeats would crowd out the rewordings, which are what needs a review.
        if hit.layer is Layer.SEMANTIC or agreed is False:
            parts.recorder.keep(replace(sample, agreed=agreed).as_note(hit.entry.id))

    # The learner judges its audits itself.
    if parts.learner and sample.outcome == "shadow":
        parts.learner.grade(sample.question, hit.entry, answer, done)
    else:
        done(None)
