"""What a sample shows about a wrong-hit rate, when many settings are tried on it.

Given how many pairs a setting serves, the number of wrong ones is binomial, so each setting has an
exact test. Trying a hundred at 5% each would pass a bad one by luck. They share one 5% instead, and
a setting that passes hands its share on to the next looser one: the fallback form of a
fixed-sequence test. The chance that any setting over the target passes is then at most 5%,
whichever is picked afterwards.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

RISK = 0.05

Grid = NDArray[np.float64]
"""One value for each setting: a row per entailment and a column per similarity, strictest first."""
Mask = NDArray[np.bool_]


def upper_bound(wrong: int, hits: int) -> float:
    """The one-sided 95% Clopper-Pearson bound for a setting that was fixed beforehand."""
    from scipy.special import betaincinv

    return float(betaincinv(wrong + 1, hits - wrong, 1 - RISK)) if wrong < hits else 1.0


def fewest_hits(target: float) -> int:
    """How many hits, none of them wrong, put that bound under the target."""
    return math.ceil(math.log(RISK) / math.log1p(-target))


def shares(shape: tuple[int, int], favourite: tuple[int, int]) -> Grid:
    """Give half of the risk to the setting in use, so that a small sample can still confirm it."""
    risk = np.full(shape, RISK / 2 / math.prod(shape))
    risk[favourite] += RISK / 2
    return risk


def passing(wrong: Grid, hits: Grid, target: float, risk: Grid) -> Mask:
    """Mark the settings shown to be under `target`. `risk` must not depend on the sample."""
    luck = _chance_of_so_few(wrong, hits, target)
    rows, columns = risk.shape
    held = risk.copy()
    for row, column in np.ndindex(rows, columns):
        if luck[row, column] <= held[row, column]:
            looser = [(row + 1, column), (row, column + 1)]
            heirs = [(r, c) for r, c in looser if r < rows and c < columns]
            for heir in heirs:
                held[heir] += held[row, column] / len(heirs)
    return luck <= held


def shows_gain(new: Mask, old: Mask, tried: int) -> bool:
    """McNemar's exact test, on the pairs that each of two settings decides correctly."""
    wins, losses = (new & ~old).sum(dtype=float), (old & ~new).sum(dtype=float)
    return bool(_chance_of_so_few(np.array(losses), np.array(wins + losses), 0.5) <= RISK / tried)


def pairs_needed(pairs: int, enough: Callable[[float], object]) -> int | None:
    """The least sample that passes, if its counts grow in proportion. None if no sample would."""
    low, high = pairs, 10**9
    if not enough(high / pairs):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle / pairs) else (middle, high)
    return high


def _chance_of_so_few(wrong: Grid, hits: Grid, rate: float) -> Grid:
    from scipy.special import betainc

    # The binomial distribution function, in the form that also takes scaled, fractional counts.
    right = np.maximum(hits - wrong, 1e-12)
    return np.where(hits > wrong, betainc(right, wrong + 1, 1 - rate), 1.0)
