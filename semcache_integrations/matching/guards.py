"""Cheap checks for the details that a verifier can overlook.

A guard takes two wordings, and says what it found or returns None. Its name is the reason's name.
To add one, write it here and list it in `GUARDS`.
"""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

from ..types import Reason
from . import english
from .words import PICTURE, Kind, Word, Wording

Guard = Callable[[Wording, Wording], str | None]

_OPERATORS = frozenset("+-*/^<>=×÷")
_SPOKEN = frozenset("$£€¥₹%#&/°~@+")
"""Signs that people also write as words, or leave out."""
_SMALL_NUMBERS = {
    "0": {"zero", "no"},
    "1": {"one", "first", "once", "a", "an", "single", "i"},
    "2": {"two", "second", "twice", "both", "double", "couple", "ii"},
}
_CHINESE_GRAMMAR = "的了吗呢我你是该怎么如何样才能可以要请"
_UNIVERSAL = frozenset({"all", "every", "each"})
_OPENS_YES_OR_NO = frozenset({"is", "are", "was", "were", "do", "does", "did", "can", "will"})
_ASKS_OPENLY = frozenset({"what", "which", "who", "where", "when", "why", "how", "me"})
_ARTICLES = frozenset({"a", "an", "the"})
_LISTING = frozenset({"and", "or", "vs", "versus", "&", "/"})
_NEGATED = re.compile("^(?:un|dis|de|en|in|im|non|anti)")


def numbers(a: Wording, b: Wording) -> str | None:
    """30 and 300. Whether a number that only one gives matters is left to the verifier."""
    return _replaced(_unshared_numbers(a, b), _unshared_numbers(b, a))


def _unshared_numbers(one: Wording, other: Wording) -> list[Word]:
    said = {word.text.lower() for word in other.words}
    lacking = one.lacking_in(other, Kind.NUMBER)
    return [word for word in lacking if said.isdisjoint(_SMALL_NUMBERS.get(word.key, ()))]


def codes(a: Wording, b: Wording) -> str | None:
    """S3 and EC2, C and C++, .env and .envrc."""
    x, y = (one.lacking_in(other, Kind.CODE) for one, other in ((a, b), (b, a)))
    for code, rest in ((x, b.lacking_in(a, Kind.WORD)), (y, a.lacking_in(b, Kind.WORD))):
        stems = {word.key.strip("+#._") for word in code}
        if found := _replaced(code, [word for word in rest if word.key in stems]):
            return found
    return _replaced(x, y)


def names(a: Wording, b: Wording) -> str | None:
    """Dr. Ames and Dr. Ito, or an acronym that only one has. The verifier reads no capitals."""
    x, y = _unshared_names(a, b), _unshared_names(b, a)
    lone = next((word.text for word in x + y if word.text.isupper()), None)
    return _replaced(x, y) or (lone and f"only one has {lone!r}")


def _unshared_names(one: Wording, other: Wording) -> list[Word]:
    if one.text.isupper() or one.text.istitle():
        return []
    return [
        word
        for word in one.lacking_in(other, Kind.WORD)
        # A capital that opens a sentence marks nothing.
        if (re.search(rf"\w {re.escape(word.text)}", one.text) or not word.text.istitle())
        and word.text[1:] != ""
        and word.text != word.text.lower()
        and word.text[:4].lower() not in other.text.lower()
    ]


def quantifier(a: Wording, b: Wording) -> str | None:
    """Whether all rooms have a view is not which do, nor whether any does."""
    for one, other in ((a, b), (b, a)):
        x, y = ({word.text.lower() for word in each.words} for each in (one, other))
        is_closed = x and one.words[0].text.lower() in _OPENS_YES_OR_NO and not x & _ASKS_OPENLY
        if is_closed and x & _UNIVERSAL and not y & _UNIVERSAL and "at all" not in one.text:
            return f"only one asks about {min(x & _UNIVERSAL)!r}"
    return None


def symbols(a: Wording, b: Wording) -> str | None:
    """+ and -, -a and -A, $ and €. In arithmetic, order and brackets count too."""
    x, y = a.lacking_in(b, Kind.SYMBOL), b.lacking_in(a, Kind.SYMBOL)
    if x and y:
        return _replaced(x, y)
    if lone := [w for w in x + y if w.text not in _SPOKEN and not PICTURE.match(w.text)]:
        return f"only one has {lone[0].text!r}"
    if all(_formula(each) for each in (a, b)) and _formula(a) != _formula(b):
        return "the formulas differ"
    return None


def _formula(wording: Wording) -> set[str]:
    operand = r"\(*(?:\d[\d.]*+|\b[a-z]\b)\)*"
    found = re.findall(rf"{operand}(?: ?[-+*/^<>=×÷]+ ?{operand})+", wording.text)
    return {each.replace(" ", "").rstrip(".") for each in found}


def quoted_text(a: Wording, b: Wording) -> str | None:
    x, y = set(a.quotes), set(b.quotes)
    return _instead(min(x - y), min(y - x)) if x - y and y - x else None


def letter_case(a: Wording, b: Wording) -> str | None:
    """Mb and MB, userId and userID, US and us. The verifier reads no capitals."""
    # Only those who use capitals, and sparingly, mean something by them.
    if any(each.text.isupper() or each.text.islower() for each in (a, b)):
        return None
    x, y = ({word.text for word in each.words} for each in (a, b))
    theirs = {text.lower(): text for text in y - x}
    for text in sorted(x - y):
        if other := theirs.get(text.lower()):
            pair = {text, other}
            is_mixed = not any(t.islower() or t.istitle() or t.isupper() for t in pair)
            is_unit = len(text) == 2 and text.lower() not in pair
            if is_mixed or is_unit or pair in ({"US", "us"}, {"IT", "it"}, {"WHO", "who"}):
                return _instead(text, other)
    if a.bare() == b.bare():
        # Turkey and turkey. In "the App" the capital is a matter of style.
        for before, p, q in zip(a.words, a.words[1:], b.words[1:], strict=False):
            is_common = p.kind is Kind.WORD and english.lemma(p.text.lower()) == p.text.lower()
            if is_common and p.text != q.text and before.key not in (*_ARTICLES, "my", "your"):
                return _instead(p.text, q.text)
    return None


def roles(a: Wording, b: Wording) -> str | None:
    """Paris to Rome and Rome to Paris: two parts have changed places, and all else stands."""
    x, y = ([word.key for word in each.words if word.key not in _ARTICLES] for each in (a, b))
    if x == y or sorted(x) != sorted(y):
        return None
    while x[0] == y[0]:
        x, y = x[1:], y[1:]
    while x[-1] == y[-1]:
        x, y = x[:-1], y[:-1]
    for first in range(1, min(len(x), 5)):
        for last in range(1, min(len(x) - first, 5)):
            left, middle, right = x[:first], x[first:-last], x[-last:]
            if y == right + middle + left and not set(middle) <= _LISTING:
                return f"{' '.join(left)!r} and {' '.join(right)!r} have changed places"
    return None


def negation(a: Wording, b: Wording) -> str | None:
    """Is and isn't, where no other word differs. Pin and unpin, enable and disable, anywhere."""
    x, y = a.lacking_in(b, Kind.WORD), b.lacking_in(a, Kind.WORD)
    if any(word.key in english.NEGATIONS for word in x + y):
        return f"only one has {(x + y)[0].text!r}" if len(x + y) == 1 else None
    roots = {root: word for word in x for root in _roots(word)}
    found = ((roots[root], word) for word in y for root in _roots(word) if root in roots)
    return next((_instead(one.text, other.text) for one, other in found), None)


def _roots(word: Word) -> list[str]:
    return [root for root in (word.key, _NEGATED.sub("", word.key)) if len(root) > 2]


def lone_word(a: Wording, b: Wording) -> str | None:
    """Shipped and delivered, cost and price, in the very same sentence.

    No general model knows which near-synonyms a field keeps apart, and those who reword a question
    seldom change just that.
    """
    x, y = ([word for word in each.words if word.key not in _ARTICLES] for each in (a, b))
    if len(x) != len(y):
        return None
    changed = [(p, q) for p, q in zip(x, y, strict=True) if p.text.lower() != q.text.lower()]
    if len(changed) != 1 or any(word.kind is not Kind.WORD for word in changed[0]):
        return None
    one, other = (word.text.lower() for word in changed[0])
    is_plural = changed[0][0].key == changed[0][1].key and one.endswith("s") != other.endswith("s")
    is_known = all(english.lemma(word) or english.is_proper(word) for word in (one, other))
    # A word that the dictionary lacks may be a typo, which the verifier can read.
    return _instead(one, other) if is_known and not is_plural else None


def one_detail(a: Wording, b: Wording) -> str | None:
    """In a language whose grammar we don't know, a rewording changes more than one spot."""
    x, y = ([word.text.lower() for word in each.words] for each in (a, b))
    if x != y and sorted(x) == sorted(y):
        return "the same words stand in another order"
    edits = [op for op in SequenceMatcher(None, x, y, False).get_opcodes() if op[0] != "equal"]
    if len(edits) == 1:
        _, start_x, end_x, start_y, end_y = edits[0]
        return _instead(" ".join(x[start_x:end_x]), " ".join(y[start_y:end_y]))
    return None


def replaced_word(a: Wording, b: Wording) -> str | None:
    """Verifiers that weren't trained for this job take "invoice" for "receipt"."""
    x, y = _new_terms(a, b), _new_terms(b, a)
    return _instead(x[0], y[0]) if x and y else None


def _new_terms(one: Wording, other: Wording) -> list[str]:
    known = other.text.lower() + _CHINESE_GRAMMAR
    # A word's first letters allow for inflections.
    new = [word.text for word in one.of(Kind.WORD) if word.text[:4].lower() not in known]
    # Short words are grammar in any language, and most Chinese words have two characters.
    ideographs = "".join(text for text in new if "\u4e00" <= text <= "\u9fff")
    return [text for text in new if len(text) > 4] + [ideographs] * (len(ideographs) > 1)


GUARDS: tuple[Guard, ...] = (
    numbers,
    codes,
    symbols,
    quoted_text,
    letter_case,
    roles,
    negation,
    quantifier,
    names,
    lone_word,
)


def first_objection(guards: tuple[Guard, ...], a: Wording, b: Wording) -> Reason | None:
    for guard in guards:
        if found := guard(a, b):
            return Reason(guard.__name__, found)
    return None


def _replaced(x: list[Word], y: list[Word]) -> str | None:
    return _instead(x[0].text, y[0].text) if x and y else None


def _instead(one: str, other: str) -> str:
    return f"one has {one!r} where the other has {other!r}"
