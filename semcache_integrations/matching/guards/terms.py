"""Guards on ordinary words that one question has and the other lacks."""

from functools import cache
from itertools import pairwise

from .. import english
from ..difference import Difference
from ..reading import CONTENT, PAUSE, Kind, Reading, Word, are_synonyms, concept_of, read
from .findings import instead, unshared


@cache
def _alternatives() -> dict[str, set[int]]:
    """The sets of alternatives that each concept is in."""
    sets: dict[str, set[int]] = {}
    for number, words in enumerate(english.ALTERNATIVES):
        for word in words:
            sets.setdefault(concept_of(word.replace("_", " ")), set()).add(number)
    return sets


@cache
def _decisive() -> frozenset[str]:
    phrases = "more than,less than,at least,at most,till,max".split(",")
    return frozenset(map(concept_of, [*english.DECISIVE, *phrases]))


def opposites(d: Difference) -> str | None:
    sets = _alternatives()
    for x in d.only_a:
        for y in d.only_b:
            short, long = sorted((x.lemma, y.lemma), key=len)
            prefixed = long.removesuffix(short) in english.NEGATING_PREFIXES
            if prefixed or not sets.get(x.concept, set()).isdisjoint(sets.get(y.concept, ())):
                return instead(x.text, y.text)
    return None


def conditions(d: Difference) -> str | None:
    # The next Monday is Monday, unless the other question says "this".
    coming = not any(word.lemma == "this" for word in (*d.a.words, *d.b.words))
    decisive = {
        word.concept
        for reading in (d.a, d.b)
        for word, after in pairwise((*reading.words, reading.words[0]) if reading.words else ())
        if (
            word.concept in _decisive()
            and not (coming and word.lemma == "next" and after.lemma in english.NAMED_TIMES)
        )
        or (word.lemma in ("over", "under") and after.kind in (Kind.NUMBER, Kind.SYMBOL))
    }
    return unshared(d, lambda word: word.concept in decisive)


def degree(d: Difference) -> str | None:
    """Cheap, cheaper and cheapest."""
    a, b = ({word.concept: word for word in r.of(Kind.WORD)} for r in (d.a, d.b))
    for concept, word in a.items():
        if concept in b and word.lemma == b[concept].lemma and _degree(word) != _degree(b[concept]):
            return instead(word.text, b[concept].text)
    return None


def _degree(word: Word) -> str:
    text = word.text.lower()
    if text == word.lemma or " " in text:
        return ""
    return "most" if text.endswith("st") else "more" if text.endswith(("er", "worse")) else ""
