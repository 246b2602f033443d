"""The guards for languages other than English, which need no dictionary."""

import re
from difflib import SequenceMatcher

from ..difference import Difference
from .findings import instead

# Scripts without spaces are compared character by character.
_UNIT = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")
_LONG_WORD = re.compile(r"[^\W\d\u0e00-\u0eff\u3040-\u9fff]{5,}")
_IDEOGRAPH = re.compile(r"[\u4e00-\u9fff]")
_CHINESE_GRAMMAR = "的了吗呢我你是该怎么如何样才能可以要请"
_NAME = re.compile(r"[A-Z]{2,}|(?<=[\u3040-\u9fff]) ?[A-Za-z]+|[A-Za-z]+(?= ?[\u3040-\u9fff])|\d+")


def codes(d: Difference) -> str | None:
    a, b = ([found.strip() for found in _NAME.findall(r.text)] for r in (d.a, d.b))
    return "their numbers, codes or acronyms differ" if a != b else None


def replaced_word(d: Difference) -> str | None:
    a, b = (
        _unshared(d.a.text.lower(), d.b.text.lower()),
        _unshared(d.b.text.lower(), d.a.text.lower()),
    )
    return instead(a[0], b[0]) if a and b else None


def _unshared(text: str, other: str) -> list[str]:
    # A word's first letters are enough, which allows for most inflections.
    words = [word for word in _LONG_WORD.findall(text) if word[:4] not in other]
    # Most Chinese words have two characters.
    characters = [c for c in _IDEOGRAPH.findall(text) if c not in other + _CHINESE_GRAMMAR]
    return words + (["".join(characters)] if len(characters) > 1 else [])


def one_detail(d: Difference) -> str | None:
    """A rewording changes more than one spot, and does more than shuffle."""
    a, b = (_UNIT.findall(reading.text.lower()) for reading in (d.a, d.b))
    if a != b and sorted(a) == sorted(b):
        return "the same words stand in another order"
    edits = [
        op for op in SequenceMatcher(None, a, b, autojunk=False).get_opcodes() if op[0] != "equal"
    ]
    if len(edits) == 1:
        _, start_a, end_a, start_b, end_b = edits[0]
        return instead(" ".join(a[start_a:end_a]), " ".join(b[start_b:end_b]))
    return None
