"""How much risk the evidence allows, and how often to check."""

import numpy as np

from .evidence import CEILING, Evidence, Outcome
from .risk import Floats

AUDIT_SHARE = 0.05
MAX_UNCHECKED = 100
"""After this many hits with no verdict from the judge, each would-be hit is an audit."""

_CUTS = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, CEILING])
"""The cuts on risk to choose from, as multiples of `max_error`."""
_Z = 0.674
"""One-sided 75%."""
_LEAST_TRIALS = 1.6 * np.maximum(_CUTS, 1)
"""Over `max_error`. At 1.6, a rate at the budget shows no error only 1 time in 5. A cut that admits
matches which are over the budget by their own estimate needs more, in proportion."""


def wilson(rate: Floats, trials: Floats, z: float) -> Floats:
    """The upper end of the Wilson interval, or the lower for a negative `z`."""
    spread = z * np.sqrt(trials * rate * (1 - rate) + z * z / 4)
    return np.asarray((trials * rate + z * z / 2 + spread) / (trials + z * z))


def allowed_risk(evidence: Evidence, oldest_neighbour: int) -> float:
    """Return the loosest cut on risk whose wrong-hit rate is shown to be in budget, or 0.

    It must be shown twice. Once by all the evidence, so that a fresh start is no second chance.
    And once by the trials since the last drift and since the oldest neighbour was stored, because
    earlier ones say nothing of this region: a new topic starts as cautiously as a new cache.
    """
    rows, dates, recency = evidence.rows, evidence.rows["fresh_entry"], evidence.recency()
    earlier = np.flatnonzero((dates > 0) & (dates < oldest_neighbour))
    recent = max(len(rows) - evidence.since_drift, earlier[-1] + 1 if len(earlier) else 0)
    cuts = np.minimum(_CUTS * evidence.max_error, evidence.ceiling)
    shown = np.ones(len(cuts), bool)
    for start in {0, recent}:
        bounds, trials = _upper_bounds(rows[start:], recency[start:], cuts)
        shown &= (bounds <= evidence.max_error) & (trials * evidence.max_error >= _LEAST_TRIALS)
    return float(cuts[shown].max(initial=0.0))


def audit_share(evidence: Evidence) -> float:
    if evidence.unchecked >= MAX_UNCHECKED:
        return 1.0
    # Each error brings more audits for a while, which confirm or dismiss drift quickly.
    return float(AUDIT_SHARE ** (1 - evidence.suspicion))


def _upper_bounds(rows: np.ndarray, recency: Floats, cuts: Floats) -> tuple[Floats, Floats]:
    """Bound the wrong-hit rate of serving all matches under each cut, and count its trials."""
    bands = len(cuts) + 1
    band = np.where(rows["servable"], np.searchsorted(cuts, rows["risk"]), len(cuts))
    cell = rows["outcome"] * bands + band

    def table(weights: Floats) -> Floats:
        return np.bincount(cell, weights, len(Outcome) * bands).reshape(-1, bands).astype(float)

    counts, squares = table(recency), table(recency**2)
    traffic = counts.sum(axis=0)
    judged = counts[Outcome.RIGHT :].sum(axis=0)
    # All misses are judged but few hits, so a trial stands for its band's unjudged matches too.
    stands_for = traffic / np.maximum(judged, 1e-9)

    def share(per_band: Floats) -> Floats:
        return np.asarray(np.cumsum(per_band) / np.maximum(np.cumsum(traffic), 1e-9))[:-1]

    spread = np.cumsum(stands_for**2 * squares[Outcome.RIGHT :].sum(axis=0))[:-1]
    trials = np.cumsum(traffic * (judged > 0))[:-1] ** 2 / np.maximum(spread, 1e-9)
    wrong = share(stands_for * counts[Outcome.WRONG] + traffic * (judged == 0))
    unknown = share(stands_for * counts[Outcome.UNKNOWN])

    # Leaving out "unknown" would hide every error from a judge that seldom says "different".
    # Either count them all as wrong, or scale up by how often it speaks on matches that are risky.
    worst = wilson(np.minimum(wrong + unknown, 1), trials, _Z)
    caught, passed = counts[Outcome.WRONG, -1], counts[Outcome.UNKNOWN, -1]
    speaks = wilson(caught / max(caught + passed, 1e-9), caught + passed, -_Z)
    scaled = wilson(np.minimum(wrong, 1), trials, _Z) / np.maximum(speaks, 1e-9)
    # A judge that abstains more on close matches than on risky ones may be seeing small errors.
    excess = np.maximum(wilson(np.minimum(unknown, 1), trials, -_Z) - (1 - speaks), 0)
    return np.minimum(worst, scaled + excess) + share(counts[Outcome.REPORTED]), trials
