"""Finds the words in which two questions differ."""

import re
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|\S")


class TextSpan(NamedTuple):
    text: str
    differs: bool


def marked(a: str, b: str) -> tuple[list[TextSpan], list[TextSpan]]:
    """Split two questions into the stretches that they share and those that differ."""
    changes = SequenceMatcher(None, _WORD.findall(a), _WORD.findall(b)).get_opcodes()
    changes = [change for change in changes if change[0] != "equal"]
    return _spans(a, [c[1:3] for c in changes]), _spans(b, [c[3:5] for c in changes])


def _spans(text: str, changes: list[tuple[int, int]]) -> list[TextSpan]:
    words, cuts = list(_WORD.finditer(text)), [0]
    for first, end in changes:
        if first < end:
            cuts += words[first].start(), words[end - 1].end()
    pieces = enumerate(pairwise([*cuts, len(text)]))
    return [TextSpan(text[start:end], differs=number % 2 == 1) for number, (start, end) in pieces]
