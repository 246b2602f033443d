"""Guards on words that both questions have, in different parts."""

from collections import Counter
from itertools import combinations, pairwise
from typing import NamedTuple

from .. import english
from ..difference import Difference
from ..reading import CONTENT, PAUSE, Kind, Reading
from .findings import instead

_JOINERS = ("and", "or", PAUSE, "vs", "versus")


class Place(NamedTuple):
    position: int
    text: str
    preposition: str
    """The one that governs the word's phrase."""
    before: str
    after: str
    """The next word, if it is in the same phrase."""
    anchor: str
    """The last word of substance before it."""


def _places(reading: Reading) -> dict[str, Place]:
    """Where each concept stands, for those that occur once."""
    places, counts = {}, Counter[str]()
    preposition = before = anchor = ""
    words = [word for word in reading.words if word.concept not in english.DETERMINERS]
    for position, word in enumerate(words):
        concept = english.PERSONS.get(word.concept, word.concept)
        if word.kind in CONTENT or word.concept in english.PERSONS:
            following = words[position + 1 : position + 2]
            after = following[0].concept if following and following[0].kind in CONTENT else ""
            places[concept] = Place(position, word.text, preposition, before, after, anchor)
            counts[concept] += 1
        elif concept not in ("and", "or"):
            preposition = concept if concept in english.PREPOSITIONS else ""
        if word.kind is not Kind.GRAMMAR:
            anchor = concept
        before = concept
    return {concept: place for concept, place in places.items() if counts[concept] == 1}


def _shared(d: Difference) -> list[tuple[Place, Place]]:
    a, b = _places(d.a), _places(d.b)
    return [(place, b[concept]) for concept, place in a.items() if concept in b]


def roles(d: Difference) -> str | None:
    # Pairs of words, but of a bounded text: longer questions are matched exactly.
    for (xa, xb), (ya, yb) in combinations(_shared(d), 2):
        if _exchanged(xa, xb, ya, yb):
            return f"{xa.text!r} and {ya.text!r} have changed places"
    return None


def _exchanged(xa: Place, xb: Place, ya: Place, yb: Place) -> bool:
    """X comes before Y in question A."""
    inverted = yb.position < xb.position
    # From Paris to Rome / from Rome to Paris
    if (
        _alike(xa.preposition, yb.preposition)
        and _alike(ya.preposition, xb.preposition)
        and not _alike(xa.preposition, xb.preposition)
        and not _alike(ya.preposition, yb.preposition)
    ):
        return True
    # 2 adults and 3 children / 3 adults and 2 children
    if xa.after and ya.after and (xa.after, ya.after) == (yb.after, xb.after):
        return True
    # Does X cause Y / is X caused by Y
    if not inverted:
        return (
            {ya.before, yb.before} > {"by"}
            and "" in (ya.preposition, yb.preposition)
            and ya.anchor == yb.anchor
            and ya.anchor in (xa.after, xb.after)
        )
    # A race horse / a horse race, but not a missing refund / a refund missing
    if ya.position - xa.position == 1 == xb.position - yb.position:
        verbal = any(place.text.endswith(("ed", "ing")) for place in (xa, xb, ya, yb))
        return bool(xa.after and yb.after) and xa.before == yb.before and not verbal
    # Did Google buy Fitbit / did Fitbit buy Google
    if ya.before == xb.before and ya.before not in _JOINERS:
        return xa.before == yb.before or xa.after == yb.after == ya.before
    return False


def _alike(a: str, b: str) -> bool:
    return a == b or any(a in like and b in like for like in english.LIKE_PREPOSITIONS)


def prepositions(d: Difference) -> str | None:
    """To Canada and from Canada; check in and check out."""
    for a, b in _shared(d):
        if a.before == a.preposition != "" and b.before == b.preposition != "":
            opposed = {a.before, b.before} == {"from", "to"}
            if opposed or (a.anchor == b.anchor and not _alike(a.before, b.before)):
                return instead(f"{a.before} {a.text}", f"{b.before} {b.text}")
    ours, theirs = (
        {
            w.concept: p.lemma
            for w, p in pairwise(r.words)
            if p.lemma in english.PARTICLES and w.kind is not Kind.GRAMMAR
        }
        for r in (d.a, d.b)
    )
    for concept, particle in ours.items():
        other = theirs.get(concept, particle)
        if other != particle and {other, particle} not in (
            {"in", "on"},
            {"up", "in"},
            {"up", "on"},
        ):
            return instead(particle, other)
    return None
