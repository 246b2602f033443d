"""What the matcher says about a pair of questions."""

from dataclasses import dataclass

from ..types import Reason


@dataclass(frozen=True, slots=True)
class Verdict:
    accepted: bool
    reason: Reason
    entailment: float | None = None
    """None when a cheaper stage decided."""


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    passed: bool
    score: float | None
    detail: str
    reason: str = ""
    """The name of the reason, where this stage decides."""


@dataclass(frozen=True, slots=True)
class Explanation:
    accepted: bool
    stages: tuple[Stage, ...]
    similarity: float
    entailment: float | None
    objection: Reason | None
    """What turns the pair down at any strictness: a guard, or an exact-only question."""
