"""Chooses or checks a strictness on labelled pairs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ..errors import ConfigurationError
from ..types import Strictness
from . import confidence
from .calibration_result import Calibration, ScoredPair, ScoredSetting
from .confidence import Mask
from .display import with_progress
from .errors import require_extra
from .explanation import PairExplainer
from .pairs import PairSource, read_pairs

# Fixed beforehand: a grid that followed the sample would void the confidence.
SIMILARITIES = (0.99, 0.98, 0.97, 0.95, 0.925, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.5, 0.4)
# Not 0, which would switch the verifier off for every kind of trap that the sample lacks.
ENTAILMENTS = (0.995, 0.99, 0.98, 0.97, 0.95, 0.9, 0.8, 0.7, 0.5)
_WORST_SHOWN = 10


def calibrate(
    pairs: PairSource,
    *,
    max_wrong: float = 0.01,
    check: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Calibration:
    """Find the setting with the most right hits whose wrong-hit rate is shown to be in bounds.

    `pairs` is a file, or `(a, b, same)` tuples. The rate is the share of the pairs that a setting
    serves which are labelled different, and it must be under `max_wrong` with 95% confidence.
    A looser setting is chosen only for a gain that the sample shows. With `check`, only the setting
    in use is tested. `options` are those of `explain`.
    """
    if not isinstance(max_wrong, int | float) or not 0 < max_wrong < 1:
        raise ConfigurationError(
            f"max_wrong is {max_wrong!r}. Pass a share above 0 and below 1, such as 0.01 for 1%. "
            "No sample can show a rate of 0."
        )
    require_extra("scipy")
    comparer = PairExplainer(**options)
    labelled, notes, exported = read_pairs(pairs, columns)
    if not labelled:
        raise ConfigurationError("There is no pair of differently worded questions to learn from.")
    scored = []
    for pair in with_progress(labelled, "pairs", progress):
        found = comparer.compare(pair.a, pair.b, admitted=exported)
        objection = found.objection.name if found.objection else None
        scored.append(ScoredPair(*pair, found.similarity, found.entailment, objection))
    return choose(scored, comparer.strictness, max_wrong, check, notes)


def choose(
    scored: Sequence[ScoredPair],
    in_use: Strictness,
    max_wrong: float,
    check: bool = False,
    notes: Sequence[str] = (),
) -> Calibration:
    """The statistics of `calibrate`, on pairs that the models have already scored."""
    assert in_use.similarity is not None and in_use.entailment is not None
    similarities = sorted({in_use.similarity, *(() if check else SIMILARITIES)}, reverse=True)
    entailments = sorted({in_use.entailment, *(() if check else ENTAILMENTS)}, reverse=True)
    here = entailments.index(in_use.entailment), similarities.index(in_use.similarity)

    served, same = _served(scored, similarities, entailments), np.array([p.same for p in scored])
    right, wrong = (served & same).sum(-1), (served & ~same).sum(-1)
    risk = confidence.shares((len(entailments), len(similarities)), here)

    # An export has no pairs far under the threshold, so it can't vouch for serving those.
    lowest = min([in_use.similarity, *(p.similarity for p in scored if p.similarity is not None)])
    covered = np.array(similarities) >= lowest

    def passing(scale: float = 1.0) -> Mask:
        return covered & confidence.passing(wrong * scale, (right + wrong) * scale, max_wrong, risk)

    passed = passing()
    grid = {
        (e, s): ScoredSetting(x, y, int(right[e, s]), int(wrong[e, s]), bool(passed[e, s]))
        for (e, y), (s, x) in product(enumerate(entailments), enumerate(similarities))
    }
    # Of settings that the sample can't tell apart, the strictest risks least on other traffic.
    ranked = sorted(grid.values(), key=lambda s: (-s.right, s.wrong, -s.entailment, -s.similarity))
    correct = {setting: served[at] == same for at, setting in grid.items()}
    chosen = _best([setting for setting in ranked if setting.passed], grid[here], correct)
    needed = None if chosen else confidence.pairs_needed(len(scored), lambda k: passing(k).any())
    shown = chosen or grid[here]
    strictness = replace(in_use, similarity=shown.similarity, entailment=shown.entailment)
    false_hits = [pair for pair in scored if not pair.same and shown.serves(pair)]
    false_hits.sort(key=lambda p: (p.similarity or 0) * (p.entailment or 0), reverse=True)
    return Calibration(
        max_wrong=max_wrong,
        checked=check,
        same_pairs=sum(pair.same for pair in scored),
        different_pairs=sum(not pair.same for pair in scored),
        in_use=grid[here],
        chosen=chosen,
        strictness=strictness if chosen else None,
        more_pairs_needed=needed and needed - len(scored),
        curve=_frontier(ranked),
        worst_false_hits=tuple(false_hits[:_WORST_SHOWN]),
        never_served=dict(Counter(pair.objection for pair in scored if pair.objection)),
        notes=tuple(notes),
        scored=tuple(scored),
    )


def _served(
    pairs: Sequence[ScoredPair], similarities: Sequence[float], entailments: Sequence[float]
) -> Mask:
    """By entailment, similarity and pair."""
    scores = [(-1, -1) if p.objection else (p.similarity, p.entailment) for p in pairs]
    similarity, entailment = np.array(scores, dtype=float).T
    near = similarity >= np.array(similarities)[:, None]
    return np.asarray(near & (entailment >= np.array(entailments)[:, None, None]))


def _best(
    passed: Sequence[ScoredSetting], in_use: ScoredSetting, correct: Mapping[ScoredSetting, Mask]
) -> ScoredSetting | None:
    """The first that is shown to beat the setting in use, and each with fewer wrong hits."""
    tried = len({(setting.right, setting.wrong) for setting in passed})

    def beats(new: ScoredSetting, old: ScoredSetting) -> bool:
        return confidence.shows_gain(correct[new], correct[old], tried)

    if in_use.passed:
        passed = [s for s in passed if s.right > in_use.right and beats(s, in_use)] or [in_use]
    return next((s for s in passed if all(beats(s, t) for t in passed if t.wrong < s.wrong)), None)


def _frontier(ranked: Sequence[ScoredSetting]) -> tuple[ScoredSetting, ...]:
    """The settings that none with more right hits matches in wrong-hit rate, strictest first."""
    kept: list[ScoredSetting] = []
    for setting in ranked:
        if setting.right and (not kept or (setting.wrong_rate or 0) < (kept[-1].wrong_rate or 0)):
            kept.append(setting)
    return tuple(reversed(kept))
