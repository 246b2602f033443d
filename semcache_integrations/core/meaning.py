"""The lookup's second half: embed, nominate, verify, and let the store confirm."""

from collections.abc import Iterator
from dataclasses import replace

from ..errors import ModelError, StoreError
from ..primitives.steps import Invoke, Steps
from ..telemetry.samples import Sample
from ..types import Alias, Candidate, Confirmed, Entry, Hit, Layer, Miss, Reason, Ticket, Vector
from . import keys
from .parts import Asker, Claim, Parts

NEAR = 0.1
"""How far under the threshold an entry still counts as a near miss."""
SPARE = 2
"""Extra nominations, in case some have expired or the index's rounding reordered them."""

EXACT_CLASS = Reason("exact_only", "its request class matches exactly")
NO_CANDIDATE = Reason("no_candidate", "no stored question is near it")
REPORTED = Reason("reported_wrong", "this match was reported as wrong")
CHANGED = Reason("evidence_changed", "the documents behind the answer have changed")
GONE = Reason("entry_gone", "the entry went while it was being verified")
AUDIT = Reason("audit", "a hit was withheld, so that the judge can check it")


def search(
    parts: Parts, claim: Claim, at: Ticket, settled: Miss | None, asker: Asker
) -> Steps[Hit | Miss]:
    """A miss that is `settled` already only needs its vector, for the write."""
    embedded = embed(parts, claim)
    if settled:
        return settled
    if isinstance(embedded, Reason):
        return Miss(embedded)
    claim.candidates = candidates = _candidates(parts, claim, embedded, at)
    if not candidates:
        return Miss(NO_CANDIDATE)
    # Its neighbours may hold the same wrong answer, so one report rules them all out.
    pairs = [keys.pair(claim.address.question, each.entry.question) for each in candidates]
    if parts.store.rejected(pairs):
        return Miss(REPORTED)
    try:
        return (yield from _first_accepted(parts, claim, asker))
    except ModelError as error:
        return Miss(parts.recorder.fault(error))


def embed(parts: Parts, claim: Claim) -> Vector | Reason:
    """Give the claim its vector, or return why it can only match exactly."""
    request, question = claim.request, claim.address.question
    if claim.terms.exact_only or request.is_data:
        return EXACT_CLASS
    try:
        if reason := request.exact_only or parts.matcher.exact_only(question, request.instructions):
            return reason
        claim.vector = parts.matcher.embed(question)
    except ModelError as error:
        # The exact layer needs no model, so the answer is still worth storing.
        return parts.recorder.fault(error)
    return claim.vector


def objection(parts: Parts, asker: Asker, entry: Entry) -> Steps[Reason | None]:
    """Ask the adapter about an entry that would be served."""
    if asker.confirm is None:
        return None
    reply = yield Invoke(asker.confirm, entry)
    if not reply:
        return CHANGED
    # A re-ingestion gives the same text new ids, which an invalidation may have named or may yet.
    new = sorted(set(reply.sources) - set(entry.sources)) if isinstance(reply, Confirmed) else []
    if new:
        renamed = replace(entry, sources=(*entry.sources, *new))
        return None if parts.store.retag(renamed, keys.source_tags(new)) else GONE
    # The adapter's retrieval may have outlasted an invalidation.
    return None if parts.store.entries([entry.id], parts.clock()) else GONE


def served(parts: Parts, claim: Claim, hit: Hit) -> None:
    if parts.chooser and claim.choice:
        # If this fails the request is a bypass: a hit that isn't on record is outside the budget.
        parts.chooser.served(hit.id, claim.choice)
    sample = Sample.of("hit", claim.address.question, hit, hit.reason, parts.clock())
    parts.recorder.keep(sample.as_note(hit.entry.id))


def _candidates(parts: Parts, claim: Claim, vector: Vector, at: Ticket) -> list[Candidate]:
    terms, chooser, now = claim.terms, parts.chooser, parts.clock()
    count = chooser.neighbours if chooser else parts.matcher.candidates
    floor = chooser.floor if chooser else (terms.strictness.similarity or 0.0) - NEAR
    namespace = claim.address.namespace
    ids = parts.indexes.search(terms.space(namespace), vector, count + SPARE, floor, at)
    found = [
        # Rounded, so that equal vectors reach a threshold of 1.
        Candidate(entry, min(1.0, round(float(stored @ vector), 6)))
        for entry, stored in (parts.store.entries(ids, now) if ids else ())
        if stored is not None and terms.is_fresh(entry, now)
        # If the store was swapped for a backup, an id in our index may now be another tenant's.
        if entry.key == keys.entry_key(namespace, entry.question)
    ]
    return sorted(found, key=lambda each: -each.similarity)[:count]


def _first_accepted(parts: Parts, claim: Claim, asker: Asker) -> Steps[Hit | Miss]:
    refusals = []
    for candidate, reason in _verdicts(parts, claim):
        if candidate is None:
            refusals.append(reason)
        elif refusal := (yield from objection(parts, asker, candidate.entry)):
            claim.choice = None
            return Miss(refusal)
        elif not _is_still_there(parts, claim, candidate):
            claim.choice = None
            refusals.append(GONE)
        else:
            hit = claim.hit(candidate, Layer.SEMANTIC, reason, parts.clock())
            if claim.choice and claim.choice.audit:
                return Miss(AUDIT, withheld=hit)
            _remember(parts, claim, candidate)
            return hit
    return Miss(refusals[0], nearest=claim.candidates[0])


def _verdicts(parts: Parts, claim: Claim) -> Iterator[tuple[Candidate | None, Reason]]:
    """Yield an accepted candidate or None, with the reason. Each is verified on demand."""
    terms = claim.terms
    if parts.chooser:
        claim.choice = choice = parts.chooser.choose(
            claim.request,
            claim.candidates,
            terms.strictness,
            request_class=terms.name,
            strict=terms.is_chosen,
        )
        yield choice.candidate, choice.reason
        return
    for each in claim.candidates:
        verdict = parts.matcher.verdict(
            claim.address.question, each.entry.question, each.similarity, terms.strictness
        )
        yield each if verdict.accepted else None, verdict.reason


def _is_still_there(parts: Parts, claim: Claim, candidate: Candidate) -> bool:
    now = parts.clock()
    entry = candidate.entry
    return claim.terms.is_fresh(entry, now) and bool(parts.store.entries([entry.id], now))


def _remember(parts: Parts, claim: Claim, candidate: Candidate) -> None:
    if parts.chooser is None:
        alias = Alias(candidate.similarity, claim.terms.proof)
        try:
            parts.store.alias(claim.address.key, candidate.entry.id, alias)
        except StoreError as error:
            parts.recorder.fault(error)
