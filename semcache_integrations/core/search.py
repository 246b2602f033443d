"""The search by meaning: embed the question, nominate its neighbours, and verify them."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from ..errors import ModelError
from ..index import Indexes
from ..matching import Matcher
from ..matching.asides import asides, shows
from ..matching.models.loading import bounded_wait
from ..stores import Store
from ..telemetry.recorder import Recorder
from ..types import Answer, Candidate, Entry, Reason, Vector
from . import keys
from .pending import Lookup, Match

if TYPE_CHECKING:
    from ..learning import Learner

NEAR = 0.1
"""How far under the threshold an entry still counts as a near miss."""
SPARE = 2
"""Extra nominations, in case some have expired or the index's rounding reordered them."""

REPORTED = Reason("reported_wrong", "this match was reported as wrong")
PERSONAL = Reason("personal_answer", "the answer repeats a name or an aside that one asker gave")


class Search:
    def __init__(
        self,
        store: Store,
        indexes: Indexes,
        matcher: Matcher,
        chooser: "Learner | None",
        recorder: Recorder,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._indexes, self._matcher = store, indexes, matcher
        self._chooser, self._recorder, self._clock = chooser, recorder, clock

    def chooser_for(self, lookup: Lookup) -> "Learner | None":
        return None if lookup.request.internal else self._chooser

    def match(self, lookup: Lookup, vector_only: bool) -> Match:
        question, vector = lookup.address.question, None
        try:
            # A seed is stored so that rewordings find it, which is worth any wait.
            with nullcontext() if lookup.request.seed else bounded_wait():
                if reason := self._matcher.exact_only(question, lookup.request.instructions):
                    return Match(reason, found_nothing=True)
                vector = self._matcher.embed(question)
                candidates = [] if vector_only else self._candidates(lookup, vector)
                return self._verified(lookup, vector, candidates)
        except ModelError as error:
            # The exact layer needs no model, so the answer is still worth storing.
            return Match(self._recorder.fault(error), vector)

    def replaceable(
        self, lookup: Lookup, old: Candidate | None, answer: Answer
    ) -> tuple[Entry, Vector | None] | None:
        """The entry of another wording, if it is still there and the answer can stand for it."""
        if old is None or old.entry.key == lookup.address.key or self.chooser_for(lookup):
            return None
        if shows(answer, asides(lookup.address.question, old.entry.question)):
            return None
        return next(iter(self._store.entries([old.entry.id], self._clock())), None)

    def _candidates(self, lookup: Lookup, vector: Vector) -> list[Candidate]:
        options, chooser, now = lookup.options, self.chooser_for(lookup), self._clock()
        count = chooser.neighbours if chooser else self._matcher.candidates
        floor = chooser.floor if chooser else (options.strictness.similarity or 0.0) - NEAR
        namespace, at = lookup.address.namespace, lookup.snapshot.ticket
        ids = self._indexes.search(options.space(namespace), vector, count + SPARE, floor, at)
        found = [
            # Rounded, so that equal vectors reach a threshold of 1.
            Candidate(entry, min(1.0, round(float(stored @ vector), 6)))
            for entry, stored in (self._store.entries(ids, now) if ids else ())
            if stored is not None and options.is_fresh(entry, now)
            # If the store was swapped for a backup, an id in our index may now be another tenant's.
            if entry.key == keys.entry_key(namespace, entry.question)
        ]
        return sorted(found, key=lambda each: -each.similarity)[:count]

    def _verified(self, lookup: Lookup, vector: Vector, candidates: list[Candidate]) -> Match:
        question, options = lookup.address.question, lookup.options
        if not candidates:
            return Match(self._matcher.no_candidate(question), vector, found_nothing=True)
        # Its neighbours may hold the same wrong answer, so one report rules them all out.
        if self._store.rejected([keys.pair(question, each.entry.question) for each in candidates]):
            return Match(REPORTED, vector)
        if chooser := self.chooser_for(lookup):
            choice = chooser.choose(
                lookup.request,
                candidates,
                options.strictness,
                request_class=options.name,
                strict=options.is_chosen,
            )
            if choice.candidate and _is_personal(choice.candidate.entry, question):
                return Match(PERSONAL, vector, candidates)
            return Match(choice.reason, vector, candidates, choice.candidate, choice)
        refusals = []
        for each, verdict in self._matcher.verdicts(question, candidates, options.strictness):
            if verdict.accepted and not _is_personal(each.entry, question):
                return Match(verdict.reason, vector, candidates, each)
            refusals.append(PERSONAL if verdict.accepted else verdict.reason)
        return Match(refusals[0], vector, candidates, found_nothing=True)


def _is_personal(entry: Entry, question: str) -> bool:
    return shows(entry, asides(entry.question, question))
