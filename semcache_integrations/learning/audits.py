"""The wrong-hit rate that audits have measured, over all pools."""

import numpy as np

from ..stores.base import Store
from ..telemetry.stats import ErrorRate
from ..types import Entry
from .budget import wilson
from .ledger import note_on

_KIND = "audit"
_KEPT = 2000
_Z = 1.96


def record_audit(store: Store, entry: Entry, same: bool | None, chance: float, now: float) -> None:
    store.add_notes([note_on(entry, _KIND, [same, chance], now)], _KEPT)


def measured_error(store: Store, now: float) -> ErrorRate | None:
    """The share of audited hits judged wrong, with a 95% interval. None before any verdict.

    The interval allows for every "unknown" to have been right, and to have been wrong.
    """
    audits = [note.body for note in store.notes(_KIND, now)]
    wrong = np.array([same is False for same, _ in audits])
    known = np.array([same is not None for same, _ in audits])
    if not known.any():
        return None
    # An audit drawn with a chance of 1 in 10 stands for ten would-be hits.
    weights = np.array([1 / chance for _, chance in audits])
    weights /= weights.sum()
    trials = 1 / (weights @ weights)
    least, most = np.clip([weights @ wrong, weights @ (wrong | ~known)], 0, 1)
    rate = min(float(least / (weights @ known)), 1.0)
    low = float(np.clip(wilson(least, trials, -_Z), 0, rate))
    high = float(np.clip(wilson(most, trials, _Z), rate, 1))
    return ErrorRate(rate, low, high, int(known.sum()))
