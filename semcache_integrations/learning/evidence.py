"""What is known about one pool's recent matches. Values only: `ledger` does the I/O."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from . import risk
from .risk import Floats


class Outcome(IntEnum):
    SERVED = 0
    """Nobody saw what the model would have said."""
    REPORTED = 1
    """Served, and a user said that it was wrong."""
    RIGHT = 2
    WRONG = 3
    UNKNOWN = 4

    @classmethod
    def of(cls, same: bool | None) -> "Outcome":
        return cls.UNKNOWN if same is None else cls.RIGHT if same else cls.WRONG


class PastMatch(NamedTuple):
    """A question and the entry that would answer it, scored before the outcome was known."""

    entry: int
    risk: float
    servable: bool
    """Whether a low risk would have been enough to serve it."""
    features: Sequence[float]
    outcome: Outcome = Outcome.SERVED
    fresh_entry: int = 0
    """The id given to the fresh answer, which dates a trial against the entries, or 0."""


_ROW = np.dtype(
    [
        ("entry", int),
        ("risk", float),
        ("servable", bool),
        ("features", float, len(risk.PRIOR)),
        ("outcome", int),
        ("fresh_entry", int),
    ]
)
CEILING = 5
"""The most risk that one match may carry, as a multiple of `max_error`."""
_REFIT_EVERY = 25
_DRIFT_ODDS = 4.0
_DRIFT_ALARM = 6.0


@dataclass
class _Drift:
    """A CUSUM test of whether the odds of a wrong answer have risen `_DRIFT_ODDS` times."""

    level: float = 0.0

    def alarmed_by(self, wrong: bool, expected: float) -> bool:
        surprise = wrong * math.log(_DRIFT_ODDS) - math.log1p((_DRIFT_ODDS - 1) * expected)
        self.level = max(0.0, self.level + surprise)
        if self.level < _DRIFT_ALARM:
            return False
        self.level = 0.0
        return True


@dataclass
class Evidence:
    max_error: float
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, _ROW))
    """The matches, oldest first."""
    since_drift: int = 0
    """How many of the newest rows came after the last alarm."""
    unchecked: int = 0
    """Hits served since the judge last gave a verdict."""
    _coefficients: Floats = field(default_factory=risk.PRIOR.copy)
    _unfitted: int = 0
    _in_trials: _Drift = field(default_factory=_Drift)
    _in_reports: _Drift = field(default_factory=_Drift)

    @property
    def memory(self) -> int:
        """How many matches are kept. A smaller budget takes more of them to confirm."""
        return int(min(max(200 / self.max_error, 1000), 20_000))

    @property
    def ceiling(self) -> float:
        """No match riskier than this is served, however much of the budget is left."""
        return min(CEILING * self.max_error, 0.5)

    @property
    def suspicion(self) -> float:
        """From 0 to 1: how near to an alarm the latest outcomes have come."""
        return max(self._in_trials.level, self._in_reports.level) / _DRIFT_ALARM

    def recency(self) -> Floats:
        return np.exp2(np.arange(1 - len(self.rows), 1) / (self.memory / 3))

    def upsets(self, entries: Sequence[int]) -> float:
        """Count these entries' wrong matches, each by how unexpected it was."""
        outcome = self.rows["outcome"]
        wrong = self.rows[(outcome == Outcome.WRONG) | (outcome == Outcome.REPORTED)]
        return float(np.sum(1 - wrong["risk"][np.isin(wrong["entry"], entries)]))

    def risk_of(self, features: Sequence[float]) -> float:
        return float(risk.predict(self._coefficients, np.array(features)))

    def extend(self, matches: Sequence[PastMatch]) -> None:
        for match in matches:
            self.since_drift = 0 if self._shows_drift(match) else self.since_drift + 1
            decided = match.outcome in (Outcome.RIGHT, Outcome.WRONG)
            self.unchecked = 0 if decided else self.unchecked + (match.outcome <= Outcome.REPORTED)
            self._unfitted += decided
        added = np.array([tuple(match) for match in matches], _ROW)
        self.rows = np.concatenate([self.rows, added])[-self.memory :]
        if self._unfitted >= _REFIT_EVERY:
            self._refit()

    def _shows_drift(self, match: PastMatch) -> bool:
        if match.outcome <= Outcome.REPORTED:
            return self._in_reports.alarmed_by(match.outcome is Outcome.REPORTED, self.max_error)
        if match.outcome is Outcome.UNKNOWN or not match.servable or match.risk > self.ceiling:
            return False
        expected = max(match.risk, self.max_error / 2)
        return self._in_trials.alarmed_by(match.outcome is Outcome.WRONG, expected)

    def _refit(self) -> None:
        outcome = self.rows["outcome"]
        judged = (outcome == Outcome.RIGHT) | (outcome == Outcome.WRONG)
        wrong = (outcome[judged] == Outcome.WRONG).astype(float)
        self._coefficients = risk.fit(self.rows["features"][judged], wrong, self.recency()[judged])
        self._unfitted = 0
