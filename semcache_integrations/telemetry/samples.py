"""Pairs of questions that are kept for a person to review."""

from dataclasses import asdict, dataclass, replace
from typing import Literal, get_args

from ..types import Candidate, Hit, Note, Reason

Outcome = Literal["hit", "shadow", "audit", "near_miss"]

KEPT = 500
"""The newest of each outcome."""
LIFETIME = 7 * 86400.0
LONGEST = 2000
"""Characters of each text."""

KINDS = tuple(f"sample:{outcome}" for outcome in get_args(Outcome))


@dataclass(frozen=True)
class Sample:
    outcome: Outcome
    question: str
    cached_question: str
    cached_answer: str
    fresh_answer: str | None
    similarity: float
    reason: str
    hit_id: str | None
    at: float
    agreed: bool | None = None
    """Whether the judge, if there is one, found the two answers the same."""

    @classmethod
    def of(
        cls, outcome: Outcome, question: str, match: Hit | Candidate, reason: Reason, at: float
    ) -> "Sample":
        entry, hit_id = match.entry, match.id if isinstance(match, Hit) else None
        cached = entry.question, entry.text
        return cls(outcome, question, *cached, None, match.similarity, reason.name, hit_id, at)

    def as_note(self, entry_id: int) -> Note:
        short = replace(
            self,
            question=self.question[:LONGEST],
            cached_question=self.cached_question[:LONGEST],
            cached_answer=self.cached_answer[:LONGEST],
            fresh_answer=self.fresh_answer and self.fresh_answer[:LONGEST],
        )
        return Note(f"sample:{self.outcome}", asdict(short), entry_id, self.at + LIFETIME)
