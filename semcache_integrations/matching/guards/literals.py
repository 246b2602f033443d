"""Guards on what has no synonym: numbers, signs, names, codes and quotations."""

from .. import english
from ..difference import Difference
from ..reading import Kind, Reading
from .findings import instead, unshared

_OPERATORS = frozenset("+-*/^<>=×÷")


def numbers(d: Difference) -> str | None:
    return unshared(d, lambda word: word.kind is Kind.NUMBER)


def symbols(d: Difference) -> str | None:
    if d.a.marks != d.b.marks:
        return "they differ in punctuation that is part of the question"
    return unshared(d, lambda word: word.kind is Kind.SYMBOL)


def names(d: Difference) -> str | None:
    return unshared(d, lambda word: word.kind is Kind.NAME)


def quoted_text(d: Difference) -> str | None:
    for one, other in ((d.a, d.b), (d.b, d.a)):
        if any(quote not in (other.quotes or other.text) for quote in one.quotes):
            return "the quoted text differs"
    return None


def formula(d: Difference) -> str | None:
    """In arithmetic, order, repeats and brackets all count."""
    if all(any(w.text[0] in _OPERATORS for w in r.of(Kind.SYMBOL)) for r in (d.a, d.b)):
        return "the formulas differ" if _formula(d.a) != _formula(d.b) else None
    a, b = (sorted(word.concept for word in r.of(Kind.NUMBER)) for r in (d.a, d.b))
    return "a number is repeated in only one" if a != b and set(a) == set(b) else None


def _formula(reading: Reading) -> list[str]:
    return [
        word.text if word.text in "()" else word.concept
        for word in reading.words
        if word.kind in (Kind.NUMBER, Kind.SYMBOL)
        or word.text in "()"
        or (word.kind is Kind.NAME and len(word.text) == 1)
    ]


def letter_case(d: Difference) -> str | None:
    """Mb and MB, or userId and userID. Whoever mixes capitals like that means them."""
    a, b = ({word.text for word in r.words if not word.text.islower()} for r in (d.a, d.b))
    theirs = {text.lower(): text for text in b - a}
    for text in sorted(a - b):
        other = theirs.get(text.lower())
        if other and not (d.a.text.isupper() or d.b.text.isupper()):
            plain = sum(t.istitle() or t.isupper() for t in (text, other))
            if len(text) <= 2 or not plain:
                return instead(text, other)
    return None if d.is_long else _capital(d.a, d.b) or _capital(d.b, d.a)


def _capital(one: Reading, other: Reading) -> str | None:
    """Turkey and turkey. Whoever starts with a capital would have given a name one too."""
    if not other.text[:1].isupper():
        return None
    ordinary = {word.text for word in other.of(Kind.WORD)} - {word.text for word in one.words}
    for before, word, after in zip(one.words, one.words[1:], [*one.words[2:], None], strict=False):
        # In "the App" and "Hudson River" the capital is a matter of style.
        styled = before.lemma in english.DEFINITE or Kind.NAME in (
            before.kind,
            after and after.kind,
        )
        low = word.text.lower()
        if (
            word.kind is Kind.NAME
            and word.text.istitle()
            and not styled
            and low in ordinary - english.NAMED_TIMES
        ):
            return instead(word.text, low)
    return None
