"""The pairs to learn from. Each source is a pool, of which a round takes its share."""

import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Pair, Question

from .noise import traps

Embed = Callable[[list[str]], np.ndarray]
NEIGHBOURS = 3
"""How many of its nearest mistakes each question is paired with."""
_VOTERS = 8


class Source(NamedTuple):
    name: str
    share: float
    pairs: list[Pair]
    coarse: bool = False
    """One label covers questions with different answers, so "same" needs the model's consent."""


def searched(groups: Sequence[Sequence[Question]], embed: Embed, count: int) -> list[Pair]:
    """The rewordings in each group, and the mistakes that a search of it would offer."""
    return [
        pair
        for group in groups
        for pair in datasets.close_pairs(group, embed([each.text for each in group]), count)
    ]


def own(embed: Embed, chance: random.Random) -> list[Source]:
    families = searched(datasets.families("train"), embed, NEIGHBOURS)
    rewordings = [pair for pair in families if pair.same]
    files = sorted((Path(__file__).parent / "pairs").glob("*.csv"))
    copies = [Pair(text, text, True) for text in dict.fromkeys(p.asked for p in rewordings)]
    return [
        Source("families", 58, families),
        Source("near copies", 10, [pair for pair in families if _is_near_copy(pair)]),
        Source("pairs", 1, [pair for path in files for pair in datasets.labelled_pairs(path)]),
        Source("copies", 6, copies + traps(rewordings, chance)),
    ]


def _is_near_copy(pair: Pair) -> bool:
    """Where a word or two decide. Live traffic has far more of these than the families."""
    a, b = (set(re.findall(r"\w+", text.lower())) for text in pair[:2])
    return len(a ^ b) <= 3


def users(pairs: list[Pair]) -> Source:
    """A third of each round. The rest keeps the model from forgetting other questions."""
    return Source("user", 38, pairs)


def public(data: Path, embed: Embed) -> list[Source]:
    spider = datasets.spider(data / "spider-syn/train_spider.json", "train")
    support = datasets.banking77(data / "banking77/train.csv")
    support = [each for each in support if datasets.part_of(each.text) == "train"]
    return [
        Source("spider", 7, searched(spider, embed, 2)),
        Source("paws", 7, datasets.paws_part(data / "paws/dev.tsv", "train")),
        Source("banking77", 11, _intents(datasets.replay_order(support), embed), coarse=True),
    ]


def _intents(questions: list[Question], embed: Embed) -> list[Pair]:
    """Near pairs, without the questions whose neighbours dispute their label."""
    vectors = embed([question.text for question in questions])
    labels = np.array([question.label for question in questions])
    nearest = np.argsort(-vectors @ vectors.T)[:, 1 : 2 * _VOTERS]
    trusted = (labels[nearest[:, :_VOTERS]] == labels[:, None]).mean(1) >= 0.25
    near = {(min(a, b), max(a, b)) for a, row in enumerate(nearest) for b in row}
    return [
        Pair(questions[a].text, questions[b].text, bool(labels[a] == labels[b]))
        for a, b in sorted(near)
        if trusted[a] and trusted[b]
    ]
