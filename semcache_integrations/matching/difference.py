"""What each of two questions says that the other doesn't."""

from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import OSA

from . import english, spelling
from .reading import CONTENT, Kind, Reading, Word, are_synonyms, read

_LONG = 7
"""Shared words of substance, from which the verifier stops noticing their order."""


class Difference(NamedTuple):
    a: Reading
    b: Reading
    """In both, a word and its synonym have been given one concept."""
    only_a: list[Word]
    only_b: list[Word]

    @property
    def same_words(self) -> bool:
        """They differ at most in courtesies, contractions, typos and idle capitals."""
        a, b = _spoken(self.a), _spoken(self.b)
        if self.a.text.islower() or self.b.text.islower():
            return [text.lower() for text in a] == [text.lower() for text in b]
        return a == b

    @property
    def same_terms(self) -> bool:
        """They name the same things, and neither has put one verb in the place of another."""
        a, b = ({word.concept for word in r.of(Kind.FRAMING)} for r in (self.a, self.b))
        return not self.only_a and not self.only_b and (a <= b or b <= a)

    @property
    def is_long(self) -> bool:
        return len(self.shared_in_order()[0]) >= _LONG

    @property
    def is_shuffled(self) -> bool:
        """What they share comes in different orders, even where a word is only repeated."""
        a, b = self.shared_in_order()
        return a != b if len(a) == len(b) else list(dict.fromkeys(a)) != list(dict.fromkeys(b))

    def shared_in_order(self) -> tuple[list[str], list[str]]:
        """Without the items of lists, whose order is free."""
        a, b = ([word.concept for word in r.of(*CONTENT, Kind.FRAMING)] for r in (self.a, self.b))
        shared = (set(a) & set(b)) - (self.a.listed & self.b.listed)
        return [c for c in a if c in shared], [c for c in b if c in shared]


def _spoken(reading: Reading) -> list[str]:
    words = [
        word.lemma if word.kind is Kind.NUMBER or word.text == "i" else word.text
        for word in reading.words
    ]
    while words and not words[-1].strip(".?!"):
        words.pop()
    return [w.lower() if at == 0 or w == "I" else w for at, w in enumerate(words)]


def compare(first: str, second: str) -> Difference:
    a, b = read(first), read(second)
    a, b = _respelled(a, b), _respelled(b, a)
    a = _with_synonyms(a, b)
    b = _with_synonyms(b, a)
    only_a, only_b = _missing(a, b), _missing(b, a)
    return Difference(a, b, only_a or _displaced(a, b, only_b), only_b or _displaced(b, a, only_a))


def _displaced(reading: Reading, other: Reading, extra: list[Word]) -> list[Word]:
    """The framing noun whose place an extra word took: "the name of", "the nickname of"."""
    theirs = [word.concept for word in other.words]
    for at, word in enumerate(reading.words[: len(theirs)]):
        if word.concept != theirs[at]:
            is_noun = word.lemma in english.FRAMING_NOUNS and word.concept not in theirs
            return [word] if is_noun and other.words[at] in extra else []
    return []


def _missing(reading: Reading, other: Reading) -> list[Word]:
    present = {word.concept for word in other.words}
    return list({w.concept: w for w in reading.of(*CONTENT) if w.concept not in present}.values())


def _with_synonyms(reading: Reading, other: Reading) -> Reading:
    """Pair each word that the other lacks with a synonym that this one lacks."""
    mine = {word.concept for word in reading.words}
    spare = [word for word in other.words if word.concept not in mine]
    paired = {}
    for word in _missing(reading, other):
        if synonym := next((w for w in spare if are_synonyms(word, w)), None):
            paired[word.concept] = synonym.concept
    if not paired:
        return reading
    words = (w._replace(concept=paired.get(w.concept, w.concept)) for w in reading.words)
    return reading._replace(words=tuple(words))


def _respelled(reading: Reading, other: Reading) -> Reading:
    """Mend the typos and split compounds that the other question spells out."""
    mine, theirs = ({word.text.lower() for word in r.words} for r in (reading, other))
    text = reading.text
    for left, right in pairwise(reading.words):
        joined = (left.text + right.text).lower()
        # "A part" is not "apart", nor "re-sign" "resign".
        if (
            joined in theirs
            and joined not in mine
            and joined.isalpha()
            and left.lemma not in ("a", "re")
        ):
            for gap in " -":
                text = text.replace(left.text + gap + right.text, joined)
    for word in reading.of(Kind.NAME):
        if word.text.lower() not in theirs and _could_be_typo(word.text):
            meant = [w for w in other.words if w.text.lower() not in mine and _slip(word.text, w)]
            text = text.replace(word.text, meant[0].text) if meant else text
    if text == reading.text:
        return reading
    return read(text)._replace(quotes=reading.quotes, marks=reading.marks)


def _could_be_typo(text: str) -> bool:
    low = text.lower()
    plain = text.isascii() and text.isalpha() and text[1:].islower()
    return plain and not spelling.lemma(low) and not spelling.is_proper(low)


def _slip(typed: str, meant: Word) -> bool:
    # Names that are one letter apart are different names, and so are short words.
    typed, spelled = typed.lower(), meant.text.lower()
    if meant.kind is Kind.NAME or typed[0] != spelled[0]:
        return False
    # One letter in place of another makes a new term as often as a typo: ethanol, ethanal.
    swapped = sorted(typed) == sorted(spelled)
    plausible = swapped or (len(spelled) > 4 and len(typed) != len(spelled))
    return plausible and OSA.distance(typed, spelled, score_cutoff=1) == 1
