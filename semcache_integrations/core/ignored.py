"""Keeps out an answer that shows a value which `ignore=` left out of its namespace."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ..primitives.unicode import nfc
from ..types import Answer, Reason, Request

SHOWN = Reason("ignored_value", "the answer shows a value that ignore= leaves out of the key")

# Scripts that put no spaces between words are read a character at a time.
_WORD = re.compile(r"[0-9A-Za-z\u00c0-\u052f]+|[^\W_]")
_NAME_WORDS = 4


def shown_value(answer: Answer, values: Sequence[str], request: Request) -> Reason | None:
    """A value shows if it is there whole, or by a telling word, as "Ann Lee" does in "Hi Ann"."""
    if not values:
        return None
    words = _words(" ".join(texts_in([answer.text, answer.payload])))
    shown = f" {' '.join(words).casefold()} "
    names = {word.casefold() for word in words if not word.islower()}
    names -= {word.casefold() for word in _words(request.question)}
    for value in values:
        pieces = value.partition("@")[0].split()
        is_short = len(pieces) <= _NAME_WORDS
        # Without capitals, only its place in a short value says that a word is a name.
        caseless = [p for p in pieces if is_short and p.isalpha() and p.lower() == p.upper()]
        phrases = (" ".join(_words(each)).casefold() for each in (value, *caseless))
        if any(phrase and f" {phrase} " in shown for phrase in phrases):
            return SHOWN
        telling = (w for piece in pieces for w in _words(piece) if is_short or not w.islower())
        if any(len(word) > 1 + word.isdigit() and word.casefold() in names for word in telling):
            return SHOWN
    return None


def _words(text: str) -> list[str]:
    return _WORD.findall(nfc(text))


def texts_in(payload: object) -> Iterator[str]:
    pending = [payload]
    while pending:
        value = pending.pop()
        if isinstance(value, Mapping):
            pending += [*value.keys(), *value.values()]
        elif isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, str | int | float) and not isinstance(value, bool):
            yield str(value)
