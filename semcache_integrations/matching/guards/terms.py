"""Guards on ordinary words that one question has and the other lacks."""

from functools import cache

from .. import english
from ..difference import Difference
from ..reading import CONTENT, PAUSE, Kind, Reading, Word, are_synonyms, concept_of, read
from .findings import instead, unshared


@cache
def _alternatives() -> dict[str, set[int]]:
    sets: dict[str, set[int]] = {}
    for number, words in enumerate(english.ALTERNATIVES):
        for word in words:
            sets.setdefault(concept_of(word), set()).add(number)
    return sets


@cache
def _decisive() -> frozenset[str]:
    phrases = "over,under,more than,less than,at least,at most,prior,till,max,min,each".split(",")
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
    return unshared(d, lambda word: word.concept in _decisive())


def substitution(d: Difference) -> str | None:
    """The verifier takes "invoice" for "receipt" and "merge" for "rebase", so it isn't asked."""
    if d.only_a and d.only_b:
        return instead(d.only_a[0].text, d.only_b[0].text)
    return None


def qualifier(d: Difference) -> str | None:
    """An extra word that narrows its neighbour: "admin password", "password manager"."""
    for reading, extra in d.sides():
        concepts = {word.concept for word in extra}
        for at, word in enumerate(reading.words):
            if word.concept in concepts and _narrows(reading, at, concepts):
                return f"only one of them has {word.text!r}"
    return None


def _narrows(reading: Reading, at: int, extra: set[str]) -> bool:
    after = reading.words[at + 1 : at + 2]
    return bool(after) and after[0].kind in CONTENT and after[0].concept not in extra


def degree(d: Difference) -> str | None:
    """Cheap, cheaper and cheapest."""
    a, b = ({word.concept: word for word in r.of(Kind.WORD)} for r in (d.a, d.b))
    for concept, word in a.items():
        if concept in b and _degree(word) != _degree(b[concept]):
            return instead(word.text, b[concept].text)
    return None


def _degree(word: Word) -> str:
    text = word.text.lower()
    if text == word.lemma or " " in text:
        return ""
    return "most" if text.endswith("st") else "more" if text.endswith(("er", "worse")) else ""
