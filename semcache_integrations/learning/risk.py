"""How likely it is that a candidate's answer is wrong for a question.

The estimate only ranks matches. What is served is decided by `budget`, from judged outcomes.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..types import Candidate

FLOOR = 0.55
"""Entries less similar than this are not neighbours."""
NEIGHBOURS = 8

Floats = NDArray[np.float64]

# The log-odds of a wrong answer for each of `features`, before there is any evidence.
PRIOR = np.array([0.3, -1.7, -0.2, 0.9, 0.6, -3.0, 1.2, 1.9])
_PRIOR_WEIGHT = 2.0
_REACH = 0.07
"""A neighbour's vote falls by a factor of e for each such step down in similarity."""


def features(
    chosen: Candidate,
    neighbours: Sequence[Candidate],
    *,
    objected: bool,
    entailment: float,
    upsets: float,
) -> list[float]:
    """Describe a match by numbers that hold nobody's text.

    `upsets` is how often the near members of its group were wrong when they looked right.
    """
    own = [n.similarity for n in neighbours if n.entry.group == chosen.entry.group]
    rivals = [n.similarity for n in neighbours if n.entry.group != chosen.entry.group]
    # Questions that nobody has asked yet vote too, as one rival at the floor.
    against = sum(math.exp(s / _REACH) for s in (*rivals, FLOOR))
    support = sum(math.exp(s / _REACH) for s in own)
    closeness = math.log(0.25 / (1.02 - min(chosen.similarity, 1.0)))
    row = [
        1.0,
        closeness,
        math.log(len(own)),
        math.log(against / support),
        float(objected),
        entailment,
        math.log1p(upsets),
        # Closeness adds little to the verifier's word. Counted twice, it makes a match look sure.
        closeness * entailment,
    ]
    return [round(value, 3) for value in row]


def predict(coefficients: Floats, rows: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(rows @ coefficients / 2))


def fit(rows: Floats, wrong: Floats, weights: Floats) -> Floats:
    """Logistic regression, pulled towards `PRIOR`."""

    def loss(coefficients: Floats) -> float:
        odds = rows @ coefficients
        pull = _PRIOR_WEIGHT / 2 * np.sum((coefficients - PRIOR) ** 2)
        return float(weights @ (np.logaddexp(0, odds) - wrong * odds) + pull)

    best, least = PRIOR, loss(PRIOR)
    for _ in range(20):
        risk = predict(best, rows)
        slope = rows.T @ (weights * (risk - wrong)) + _PRIOR_WEIGHT * (best - PRIOR)
        curve = (rows.T * (weights * risk * (1 - risk))) @ rows + _PRIOR_WEIGHT * np.eye(len(best))
        step = np.linalg.solve(curve, slope)
        if slope @ step < 0.01:
            break
        # A full Newton step overshoots when the evidence is far from the prior.
        while (reached := loss(best - step)) > least:
            step /= 2
        best, least = best - step, reached
    return best
