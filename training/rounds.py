"""Each round draws pairs and learns from them. Later ones keep those that the model finds hard."""

import math
import random
import time
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.datasets import Pair
from semcache_integrations.matching.models.published import TRAINED_SCORE

from . import model
from .noise import as_typed
from .sources import Source

RATE = 1.5e-3
PLAIN = 0.5
"""The share of the rounds that take pairs as they come. Mining too soon teaches only doubt."""
DRAWN = 2
"""After those, pairs scored for each that is kept."""
EASY = 0.15
"""The weight of a pair that the model already gets right, against 1 more for one it gets wrong."""
CONSENT = 0.3
"""The least score at which a coarse label's "same" is believed."""
SAME = 0.45
ERRORS = 0.003


def train(
    verifier: model.Verifier,
    sources: Sequence[Source],
    rounds: int,
    size: int,
    chance: random.Random,
    *,
    is_new: bool,
) -> None:
    rates = _rates(rounds * math.ceil(size / model.BATCH), RATE if is_new else RATE / 5)
    for number in range(rounds):
        started = time.monotonic()
        # A model that has learned nothing yet can't tell which coarse labels to believe.
        usable = [each for each in sources if number or not (is_new and each.coarse)]
        unit, hard = size / sum(each.share for each in usable), number >= PLAIN * rounds
        pairs = [p for s in usable for p in _draw(s, int(s.share * unit), verifier, hard, chance)]
        chance.shuffle(pairs)
        loss = verifier.learn(pairs, rates, chance)
        seconds = time.monotonic() - started
        print(f"Round {number + 1} of {rounds}: loss {loss:.3f}, {seconds:.0f} s", flush=True)


def calibrate(verifier: model.Verifier, pairs: Sequence[Pair]) -> None:
    """Move the scores, so that the default lets `ERRORS` of the close traps through."""
    traps = verifier.log_odds([pair for pair in pairs if not pair.same])
    verifier.shift(math.log(TRAINED_SCORE / (1 - TRAINED_SCORE)) - np.quantile(traps, 1 - ERRORS))


def _rates(steps: int, peak: float) -> Iterator[float]:
    for step in range(steps):
        yield peak * min((step + 1) / (0.05 * steps), 1, (steps - step) / (0.8 * steps))


def _draw(
    source: Source, count: int, verifier: model.Verifier, hard: bool, chance: random.Random
) -> list[Pair]:
    mined = []
    for same, share in ((True, SAME), (False, 1 - SAME)):
        pool, wanted = [pair for pair in source.pairs if pair.same == same], int(count * share)
        if not (pool and wanted):
            continue
        doubted = source.coarse and same
        drawn = chance.choices(pool, k=wanted * (DRAWN if hard or doubted else 1))
        drawn = [_retyped(pair, chance) for pair in drawn]
        weights = np.ones(len(drawn))
        if hard or doubted:
            score = 1 / (1 + np.exp(-verifier.log_odds(drawn)))
            weights = (EASY + abs(same - score)) * (score >= CONSENT if doubted else 1)
        # Weighted sampling without replacement.
        keys = weights / np.array([chance.expovariate(1) for _ in drawn])
        mined += [drawn[at] for at in np.argsort(-keys)[:wanted] if keys[at]]
    return mined


def _retyped(pair: Pair, chance: random.Random) -> Pair:
    a, b = chance.sample(pair[:2], 2)
    if a == b or chance.random() < 0.3:
        a = as_typed(a, chance)
    return Pair(a, as_typed(b, chance) if chance.random() < 0.3 else b, pair.same)
