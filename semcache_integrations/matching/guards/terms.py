"""Guards on ordinary words that one question has and the other lacks."""

from collections import defaultdict
from functools import cache
from itertools import pairwise, product

from .. import english
from ..difference import Difference
from ..reading import CONTENT, Kind, Reading, Word, concept_of
from .findings import instead, unshared


@cache
def _alternatives() -> dict[str, set[int]]:
    """The sets of alternatives that each concept is in."""
    sets: dict[str, set[int]] = {}
    for number, words in enumerate(english.ALTERNATIVES):
        for word in words:
            sets.setdefault(concept_of(word), set()).add(number)
    return sets


@cache
def _decisive() -> frozenset[str]:
    return frozenset(map(concept_of, english.DECISIVE))


def opposites(d: Difference) -> str | None:
    sets = _alternatives()
    for x in d.only_a:
        for y in d.only_b:
            short, long = sorted((x.lemma, y.lemma), key=len)
            prefixed = long.removesuffix(short) in english.NEGATING_PREFIXES
            if prefixed or not sets.get(x.concept, set()).isdisjoint(sets.get(y.concept, ())):
                return instead(x.text, y.text)
    return _opposite_framing(d)


def _opposite_framing(d: Difference) -> str | None:
    """I give and I get are opposites, though you give and I get are not."""
    a, b = (
        {(before.concept, w.lemma) for before, w in pairwise(r.words) if w.kind is Kind.FRAMING}
        for r in (d.a, d.b)
    )
    for (before, x), (also_before, y) in product(sorted(a - b), sorted(b - a)):
        if before == also_before and {x, y} in english.OPPOSITE_FRAMING:
            return instead(x, y)
    return None


def conditions(d: Difference) -> str | None:
    def is_decisive(word: Word) -> bool:
        following = [b for r in (d.a, d.b) for a, b in pairwise(r.words) if a is word]
        if word.lemma in ("over", "under"):
            return any(after.kind in (Kind.NUMBER, Kind.SYMBOL) for after in following)
        # Next Monday is Monday, unless the other question says "this".
        if word.lemma == "next" and any(after.lemma in english.NAMED_TIMES for after in following):
            return any(each.lemma == "this" for each in (*d.a.words, *d.b.words))
        return word.concept in _decisive()

    return unshared(d, is_decisive)


def plural(d: Difference) -> str | None:
    """The largest lake and the largest lakes. "A lake" and "lakes" can both mean any."""
    a, b = _particular(d.a), _particular(d.b)
    for lemma, ours in a.items():
        theirs = b.get(lemma, ours)
        if len(ours | theirs) == 2 and not ours & theirs and lemma in ours | theirs:
            return instead(min(ours), min(theirs))
    return None


def _particular(reading: Reading) -> dict[str, set[str]]:
    """The forms of each noun that ends a phrase such as "my old card"."""
    forms, opened = defaultdict(set), False
    for word, after in pairwise([*reading.words, None]):
        assert word
        opened = word.lemma in english.DEFINITE or (opened and word.kind in CONTENT)
        ends = not after or after.kind not in CONTENT
        text = word.text.lower()
        if opened and ends and word.kind is Kind.WORD and (text == word.lemma or text[-1] == "s"):
            forms[word.lemma].add(text)
    return forms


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
