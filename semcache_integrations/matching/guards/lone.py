"""The guard on two short questions that are the same but for one spot.

Models score such a pair high whatever stands in the spot, yet nobody rewords a question just by
changing "at" to "to". So here a change must be known to be harmless.
"""

from itertools import dropwhile

from .. import english
from ..difference import Difference
from ..reading import CONTENT, PAUSE, Kind, Reading, Word, are_synonyms, concept_of
from .findings import instead

_WIDEST = 2
"""Words. A wider change is a rewording, which the verifier reads well."""


def lone_change(d: Difference) -> str | None:
    """Roast it at and roast it to; my knee and my knees; my laptop and my laptop screen."""
    if d.is_long:
        return None
    a, b = _telling(d.a), _telling(d.b)
    # The same spot counts after "how do I reset" in one and "the steps for resetting" in the other.
    x, y = (list(dropwhile(lambda word: word.kind not in CONTENT, side)) for side in (a, b))
    if x[1:] and y[1:] and x[0].concept == y[0].concept and (found := _spot(x[1:], y[1:])):
        return found
    return _spot(a, b)


def _telling(reading: Reading) -> list[Word]:
    return [w for w in reading.words if w.lemma != PAUSE and w.lemma not in english.IDLE]


def _spot(a: list[Word], b: list[Word]) -> str | None:
    for end in (-1, 0):
        while a and b and _role(a[end]) == _role(b[end]):
            a, b = (a[:-1], b[:-1]) if end else (a[1:], b[1:])
    if not (_is_shuffle(a, b) or (max(len(a), len(b)) <= _WIDEST and _matters(a, b))):
        return None
    texts = [" ".join(word.text for word in side) for side in (a, b) if side]
    return instead(*texts) if a and b else f"only one of them has {texts[0]!r}"


def _role(word: Word) -> str:
    text = word.text.lower()
    if word.kind is Kind.NUMBER and not text.endswith(("st", "nd", "rd", "th")):
        return word.lemma
    return english.INTERCHANGEABLE.get(text, text)


def _is_shuffle(a: list[Word], b: list[Word]) -> bool:
    """Chocolate milk and milk chocolate; make a bucket public and make a public bucket."""
    plain = 0 < len(a) <= _WIDEST + 1 and all(word.kind in CONTENT for word in a)
    return plain and sorted(map(_role, a)) == sorted(map(_role, b))


def _matters(a: list[Word], b: list[Word]) -> bool:
    both = a + b
    if both and all(word.lemma in english.PREPOSITIONS | english.PARTICLES for word in both):
        return True
    if not a or not b:
        return any(word.kind in CONTENT or word.lemma in english.NARROWING for word in both)
    if len(both) > 2:
        return False
    x, y = both
    if any({_role(x), _role(y)} <= words for words in english.CONTRASTS):
        return True
    # The verifier can't tell make from take, nor turn off from turn down.
    if x.kind is y.kind is Kind.FRAMING or x.text.split()[0] == y.text.split()[0]:
        return x.concept != y.concept and not are_synonyms(x, y)
    # A replaced word is left to the synonyms and the models. They overlook a changed ending.
    same_root = concept_of(x.text.lower()) == concept_of(y.text.lower())
    return x.kind in CONTENT and (same_root or x.kind is y.kind is Kind.NUMBER)
