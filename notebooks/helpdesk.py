"""The notebooks' help centre, and the questions that its customers ask."""

import csv
import random
from functools import cache
from pathlib import Path

from semcache_integrations.matching import Matcher


def _rows(name):
    with (Path(__file__).parent / "data" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


ARTICLES = {row["id"]: row["text"] for row in _rows("articles.csv")}

ANSWERS = {row["question"]: row["text"] for row in _rows("articles.csv")}
"""For each question, the text of the article that answers it."""
ANSWERS |= {row["a"]: ANSWERS[row["b"]] for row in _rows("pairs.csv") if row["label"] == "same"}

TRAFFIC = random.Random(0).sample(sorted(ANSWERS), len(ANSWERS))
"""No text comes twice, so an exact cache would save nothing. Half the questions are rewordings."""

POPULAR = [each for each in TRAFFIC if ANSWERS[each] in list(ARTICLES.values())[:60]]
"""The half of the traffic that asks about the first 60 articles."""

_matcher = Matcher()


@cache
def embed(text):
    """The cache's own small embedder, borrowed so that retrieval needs no key."""
    return _matcher.embed(text).tolist()
