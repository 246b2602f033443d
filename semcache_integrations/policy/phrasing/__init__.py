"""Tells what kind of text this is from its phrases, with weights that `training.phrasing` learns.

Each label gets the score of the sentence that speaks for it most. So one sentence can set a task in
a long prompt, and one with a real answer outweighs a caveat. No model needs to be loaded.
"""

import json
import re
from functools import cache, lru_cache
from itertools import compress, pairwise
from pathlib import Path

from ...primitives.text import QUESTION_SLOT, plain, spelled_out

LABELS = {
    "questions": (
        "cacheable", "side_effect", "time_sensitive", "creative", "own_state", "wording_task",
    ),
    "instructions": ("ordinary", "wording_task"),
    "replies": ("answer", "refusal", "non_answer"),
}  # fmt: skip
"""For each kind of text. The first is the label of one that no rule applies to."""
BIAS = ""
EDGE = 4000
"""Characters. No more than this is read from either end."""
_DOUBT = 150
"""A label applies too if it is this near the best. Scores are hundredths of log-odds."""
_PLAINLY = 200
_LEAD = 12

_BREAK = re.compile(r"(?i)(?<=[.!?;。])\s|\n|\b(?=(?:but|however|(?:al)?though)\b)")
_TOKEN = re.compile(r"[\u3040-\u9fff]|\w++|[?:\"`{/$€£]")
_DIGITS = re.compile(r"\d++")


def labels_of(kind: str, text: str) -> frozenset[str]:
    """The labels that fit the text better than its kind's first."""
    return _labels(kind, text if len(text) <= 2 * EDGE else f"{text[:EDGE]}\n{text[-EDGE:]}")


@lru_cache(maxsize=256)
def _labels(kind: str, text: str) -> frozenset[str]:
    weights = _weights(kind)
    rows = []
    for phrases in passages(text):
        known = [weights[each] for each in phrases if each in weights] or [[0] * len(weights[BIAS])]
        sums = zip(weights[BIAS], *known, strict=True)
        rows.append([bias + sum(each) * damping(phrases) for bias, *each in sums])
    scores = [max(each) for each in zip(*rows, strict=True)]
    if kind == "instructions":
        # A long prompt's facts and rules must not drown a task that opens or closes it.
        scores = next(
            (row for row in (*rows[:2], *rows[-2:]) if row[1] - row[0] > _PLAINLY), scores
        )
    least = max(scores[0], max(scores) - _DOUBT)
    return frozenset(compress(LABELS[kind], (score > least for score in scores)))


def passages(text: str) -> list[set[str]]:
    """The phrases of each sentence, and then of the opening ones together."""
    text = _DIGITS.sub("0", spelled_out(plain(text).replace(QUESTION_SLOT, " _ ").lower()))
    tokens = filter(None, map(_TOKEN.findall, _BREAK.split(text.lower())))
    sentences = [*map(_phrases, tokens)] or [_phrases([])]
    return [*sentences, set().union(*sentences[:_LEAD])] if len(sentences) > 1 else sentences


def damping(phrases: set[str]) -> float:
    return float(len(phrases) ** -0.25)


def stem(word: str) -> str:
    return word[:6]


def _phrases(tokens: list[str]) -> set[str]:
    words = ["<", *map(stem, tokens), ">"]
    found = {*words, *map(" ".join, pairwise(words)), f"#{min(len(tokens), 30) // 3}"}
    for a, b, c in zip(words, words[1:], words[2:], strict=False):
        found.update((f"{a} {b} {c}", f"{a} * {c}"))
    return found


def weights_file(kind: str) -> Path:
    return Path(__file__).with_name(f"{kind}.json")


@cache
def _weights(kind: str) -> dict[str, list[int]]:
    return dict(json.loads(weights_file(kind).read_bytes()))
