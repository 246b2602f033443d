"""The sample of pairs that is kept for review, and the grading of shadow hits."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ..scope import role
from ..stores import Store
from ..telemetry.events import Event
from ..telemetry.recorder import Recorder
from ..telemetry.samples import KINDS, LONGEST, Outcome, Sample
from ..types import Answer, Entry, Hit, Layer
from . import keys
from .pending import Lookup, PendingMiss

if TYPE_CHECKING:
    from ..learning import Learner


class Reviewer:
    def __init__(
        self,
        store: Store,
        recorder: Recorder,
        learner: "Learner | None",
        clock: Callable[[], float],
    ) -> None:
        self._store, self._recorder, self._learner, self._clock = store, recorder, learner, clock

    def served(self, lookup: Lookup, hit: Hit) -> None:
        whole, _, ignored, roles = lookup.scope
        # It would go with another user's entry, where erasing this user could not reach it.
        if any(role(name) in roles and value in ignored for name, value in whole.items()):
            return
        sample = Sample.of("hit", lookup.address.question, hit, hit.reason, self._clock())
        self._recorder.keep(sample.as_note(hit.entry.id))

    def answered(self, miss: PendingMiss, answer: Answer, entry: Entry | None) -> None:
        question, hit, now = miss.lookup.address.question, miss.withheld, self._clock()
        if hit:
            outcome: Outcome = "audit" if entry else "shadow"
            sample = Sample.of(outcome, question, hit, hit.reason, now)
            sample = replace(sample, fresh_answer=answer.text)
            if entry:
                self._keep_with(entry, sample, hit.entry)
            else:
                self._grade(sample, hit, answer)
        elif entry and miss.nearest and miss.match:
            sample = Sample.of("near_miss", question, miss.nearest, miss.match.reason, now)
            self._keep_with(entry, sample, miss.nearest.entry)

    def samples(self) -> list[Sample]:
        now = self._clock()
        notes = [note for kind in KINDS for note in self._store.notes(kind, now)]
        ids = {id for note in notes for id in (note.entry_id, note.body.get("cached")) if id}
        live = {entry.id: entry for entry, _ in self._store.entries(list(ids), now)}
        found = []
        for note in notes:
            cached = live.get(note.body.pop("cached", note.entry_id))
            if cached and note.entry_id in live:
                question, answer = cached.question[:LONGEST], cached.text[:LONGEST]
                texts = {"cached_question": question, "cached_answer": answer}
                found.append(Sample(**note.body | texts))
        return sorted(found, key=lambda sample: sample.at)

    def _keep_with(self, entry: Entry, sample: Sample, cached: Entry) -> None:
        """It holds the text of one entry and the id of the other, so erasing either leaves none."""
        note = replace(sample, cached_question="", cached_answer="").as_note(entry.id)
        self._recorder.keep(replace(note, body=note.body | {"cached": cached.id}))

    def _grade(self, sample: Sample, hit: Hit, answer: Answer) -> None:
        def done(agreed: bool | None) -> None:
            if agreed is not None:
                self._recorder.emit(Event("graded", "agreed" if agreed else "disagreed"))
            # Repeats would crowd out the rewordings, which are what needs a review.
            if hit.layer is Layer.SEMANTIC or agreed is False:
                self._recorder.keep(replace(sample, agreed=agreed).as_note(hit.entry.id))

        # The sample goes with the hit's entry, which must then go with the fresh answer's sources.
        if others := keys.source_tags(set(answer.sources) - set(hit.entry.sources)):
            self._store.retag(hit.entry, others)
        if self._learner:
            self._learner.grade(sample.question, hit.entry, answer, done)
