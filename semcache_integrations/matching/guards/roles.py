"""Guards on words that both questions have, in different parts."""

from collections import defaultdict
from itertools import combinations, pairwise

from .. import english
from ..difference import Difference
from ..reading import CONTENT, PAUSE, Kind, Reading, Word
from .findings import instead

Place = tuple[str, ...]
"""The preposition over a word; or the word before it, and the preposition between the two."""
Link = tuple[Place, str]

_SAME_PREPOSITION = {"into": "to", "onto": "to", "on": "in", "at": "in"}
# By Friday is not on Friday, and for 3 days is not in 3 days.
_UNLIKE_FOR_POINTS = ({"by", "on"}, {"by", "in"}, {"from", "at"}, {"to", "at"}, {"for", "in"})


def roles(d: Difference) -> str | None:
    """Two words have each taken the other's place. Moving a whole clause does not do that."""
    a, b = _links(d.a), _links(d.b)
    lost: defaultdict[str, set[Place]] = defaultdict(set)
    gained: defaultdict[str, set[Place]] = defaultdict(set)
    for links, changes in ((a - b, lost), (b - a, gained)):
        for place, concept in links:
            changes[concept].add(place)
    moved = lost.keys() & gained.keys()
    # "I" is the subject wherever it stands. Only "me" puts the asker in another part.
    if not any(word.lemma in ("me", "us") for word in (*d.a.words, *d.b.words)):
        moved.discard("i")
    for x, y in combinations(sorted(moved), 2):
        if {x, y} <= d.a.listed:
            continue
        if lost[x] & gained[y] and lost[y] & gained[x]:
            texts = {word.concept: word.text for word in d.a.words}
            return f"{texts.get(x, x)!r} and {texts.get(y, y)!r} have changed places"
    return (
        _reversed_compound(d)
        or _turned_passive(a, b)
        or _asker_turned_passive(d)
        or _recounted(d)
        or _asks_other_party(d)
    )


def _links(reading: Reading) -> set[Link]:
    links: set[Link] = set()
    previous, between, listed = "", "", False
    governing: str | None = ""
    for word in reading.words:
        concept = english.PERSONS.get(word.concept, word.concept)
        if concept in english.PREPOSITIONS:
            between = governing = _SAME_PREPOSITION.get(concept, concept)
            listed = False
        elif concept in ("and", "or", PAUSE):
            listed = True
            governing = None if concept == PAUSE else governing
        elif word.kind is not Kind.GRAMMAR or word.concept in english.PERSONS:
            if governing is not None:
                links.add(((governing,), concept))
            # The items of a list can come in any order.
            if not listed:
                links.add(((previous, between), concept))
            previous, between, listed = concept, "", False
        elif concept not in english.DETERMINERS:
            governing = ""
    return links


def _reversed_compound(d: Difference) -> str | None:
    """A race horse and a horse race, but not a missing parcel and a parcel missing."""
    a, b = _compounds(d.a), _compounds(d.b)
    for before, x, y in sorted(a - b):
        if (before, y, x) in b - a:
            return f"one has '{x} {y}' where the other has '{y} {x}'"
    return None


def _compounds(reading: Reading) -> set[tuple[str, str, str]]:
    def is_noun(word: Word) -> bool:
        return word.kind in (Kind.WORD, Kind.NAME) and not word.text.endswith(("ed", "ing", "ly"))

    words = reading.words
    return {
        (before.concept, x.lemma, y.lemma)
        for before, x, y in zip(words, words[1:], words[2:], strict=False)
        if is_noun(x)
        and is_noun(y)
        and (before.kind is Kind.GRAMMAR and Kind.WORD in (x.kind, y.kind))
    }


def _turned_passive(a: set[Link], b: set[Link]) -> str | None:
    """Does heat cause rust, and is heat caused by rust."""
    for active, passive in ((a, b), (b, a)):
        for place, concept in passive - active:
            if place[1:] == ("by",) and ((place[0], ""), concept) in active - passive:
                return "who does what to whom is reversed"
    return None


def _asker_turned_passive(d: Difference) -> str | None:
    """How much do I owe, and how much am I owed."""
    a, b = (
        {
            verb.concept: auxiliary.lemma in ("do", "did")
            for auxiliary, who, verb in zip(r.words, r.words[1:], r.words[2:], strict=False)
            if who.lemma in ("i", "we")
            and auxiliary.lemma in english.TENSES
            and (auxiliary.lemma in ("do", "did") or _is_participle(verb))
        }
        for r in (d.a, d.b)
    )
    if any(a[verb] != b[verb] for verb in a.keys() & b.keys()):
        return "who does what to whom is reversed"
    return None


def _is_participle(word: Word) -> bool:
    return word.text != word.lemma and word.text.endswith("d")


def _asks_other_party(d: Difference) -> str | None:
    """What does stress cause, against what causes stress or the causes of stress."""
    for one, other in ((d.a.words, d.b.words), (d.b.words, d.a.words)):
        opening = [word.lemma for word in one[:3]]
        if len(one) < 4 or opening[0] not in ("who", "what"):
            continue
        if opening[1] in ("do", "does", "did"):
            verbs = {word.concept for word in one[3:] if word.kind is Kind.WORD}
            for before, word, after in zip(other, other[1:], other[2:], strict=False):
                acts = before is other[0] and before.lemma in ("who", "what")
                is_agent = after.lemma == "of" and word.lemma in english.AGENTS
                if opening[2] in english.PERSONS:
                    acts, is_agent = acts and after.lemma in english.PERSONS, False
                if word.concept in verbs and (acts or is_agent):
                    return f"they ask about opposite ends of {word.text!r}"
    return None


def _recounted(d: Difference) -> str | None:
    """5 miles in kilometers, and 5 kilometers to miles."""
    a, b = (
        {
            number.concept: word
            for number, word in pairwise(reading.words)
            if number.kind is Kind.NUMBER and word.kind is Kind.WORD and word.text != word.lemma
        }
        for reading in (d.a, d.b)
    )
    for number, word in a.items():
        other = b.get(number, word)
        if other.concept != word.concept and word.text[-1] == other.text[-1] == "s":
            return instead(f"{number} {word.text}", f"{number} {other.text}")
    return None


def prepositions(d: Difference) -> str | None:
    """To Canada and from Canada; check in and check out."""
    a, b = _small_words(d.a), _small_words(d.b)
    for (before, after), ours in a.items():
        theirs = b.get((before, after), ours)
        if not _alike(ours, theirs) or (_is_point(after) and {ours, theirs} in _UNLIKE_FOR_POINTS):
            return instead(ours, theirs)
    return None


def _is_point(concept: str) -> bool:
    return (len(concept) < 3 and concept.isdigit()) or concept.endswith("day")


def _small_words(reading: Reading) -> dict[tuple[str, str], str]:
    """The preposition between two words, the direction before one, or the particle after one."""
    found = {}
    words = [word for word in reading.words if word.concept not in english.DETERMINERS]
    for before, word, after in zip(words, words[1:], [*words[2:], None], strict=False):
        following = after.concept if after and after.kind in CONTENT else ""
        if word.concept in english.PARTICLES and before.kind in CONTENT:
            found[before.concept, ""] = word.concept
        if word.concept in english.PREPOSITIONS and following:
            found[before.concept, following] = word.concept
            if word.concept in ("from", "to"):
                found["", following] = word.concept
    return found


def _alike(a: str, b: str) -> bool:
    return a == b or any(a in like and b in like for like in english.LIKE_PREPOSITIONS)
