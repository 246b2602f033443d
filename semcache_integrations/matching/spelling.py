"""English words: their dictionary forms, and what a typo was meant to be."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice
from string import ascii_lowercase

import Stemmer  # type: ignore[import-not-found]

_IRREGULAR = {"gone": "go", "left": "left", "data": "data", "media": "media"}
_LOWER_CASE_WORD = re.compile(r"(?<![\w./\\-])[a-z]{4,20}\b(?![./\\-]\w)")


@cache
def _dictionary() -> Mapping[str, str]:
    # An import runs once however many threads arrive together, which `cache` does not ensure.
    from .dictionary import FORMS

    return FORMS


def lemma(word: str) -> str | None:
    """The dictionary form of a lower-case word. None for most names, jargon and typos."""
    return _IRREGULAR.get(word) or _dictionary().get(word)


def is_proper(word: str) -> bool:
    return word.capitalize() in _dictionary()


def stem(word: str) -> str:
    # A stemmer can't be shared between threads, and costs little to make.
    stemmed: str = Stemmer.Stemmer("english", 0).stemWord(word)
    return stemmed


def respell(text: str) -> str:
    """Guess at typos, for the embedder. A wrong guess only nominates: guards see the original."""
    unknown = (w for w in _LOWER_CASE_WORD.findall(text) if not lemma(w) and not is_proper(w))
    guesses = {word: _guess(word) for word in islice(unknown, 3)}
    return _LOWER_CASE_WORD.sub(lambda m: guesses.get(m[0], m[0]), text) if guesses else text


@lru_cache(maxsize=4096)
def _guess(word: str) -> str:
    return next(filter(lemma, _slips(word)), word)


def _slips(word: str) -> Iterator[str]:
    """What the word would be without one slip of the fingers, likeliest first."""
    cuts = [(word[:at], word[at:]) for at in range(1, len(word))]
    yield from (left + right[1] + right[0] + right[2:] for left, right in cuts[:-1])
    yield from (left + right[1:] for left, right in cuts if left[-1] == right[0])
    yield from (left + left[-1] + right for left, right in cuts)
    if len(word) > 5:
        yield from (left + letter + right for letter in ascii_lowercase for left, right in cuts)
        yield from (left + vowel + right[1:] for vowel in "aeiou" for left, right in cuts)
