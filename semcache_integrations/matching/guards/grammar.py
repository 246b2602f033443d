"""Guards on the small words: what is asked, of whom, about when, and whether it is denied."""

import re
from functools import lru_cache
from itertools import pairwise

from .. import english
from ..difference import Difference
from ..reading import CONTENT, PAUSE, Kind, Reading
from .findings import instead

_START = r"(?:^|(?<=[,.?!] ))"
_KINDS = {
    "how many": r"how many|what number|(?:what is the|total) (?:number|quantity|count) of",
    "how much": r"how (?:much|high)",
    "how long": r"how (?:long|soon|quickly|fast)",
    "how often": r"how (?:often|frequently)",
    "why": r"why|how come|what caused|reasons?",
    "when": r"when(?= (?:is|are|will|do|does|can|was|were|did|should|must|to)\b)"
    r"|what (?:time|date|day|year)s?",
    "where": r"where(?! (?:\w+ ){2}go to)",
    "who": rf"(?:{_START}|by )who|whom|whose|who is",
    "how": r"how|where(?= (?:\w+ ){2}go to)|(?:ways?|steps?|process|procedure) (?:to|for|of)"
    r"|what (?:\w+ ){1,4}do",
    "what": rf"what|(?:{_START}|(?:in|at|on|for|to|by) )which",
    "whether": rf"{_START}(?:is|are|am|was|were|do|does|did|has|have|may|must|should"
    r"|(?:can|could|will|would)(?! you))(?! there (?:a|any) way)",
}
_ASKING = re.compile(rf"\b(?:{'|'.join(f'({p})' for p in _KINDS.values())})\b", re.I)
_PUZZLEMENT = re.compile(r"\bnot (?:know|understand|sure|figure out) (?:why|how|what)\b", re.I)
_ANY = re.compile(r"\b(?:are there|any)\b", re.I)
# "What" can open nearly any kind: what is the price, what is the cause, what is the place.
_LIKE_KINDS = [
    *({"what", kind} for kind in _KINDS if kind not in ("how many", "whether")),
    {"how many", "how much"},
    {"how long", "when"},
]


def _asks(reading: Reading) -> set[str]:
    return _kinds_in(reading.text)


@lru_cache(maxsize=2048)
def _kinds_in(text: str) -> set[str]:
    """Empty for a statement or a command."""
    kinds = list(_KINDS)
    asked = {kinds[(found.lastindex or 1) - 1] for found in _ASKING.finditer(text)}
    # With no other question in sight, "which" is the question, wherever it stands.
    return asked or ({"what"} if " which " in text and text.endswith("?") else set())


def question_type(d: Difference) -> str | None:
    a, b = _asks(d.a), _asks(d.b)
    # Whoever asks if there are any wants to know which.
    if any(k == {"whether"} and _ANY.search(r.text) for r, k in ((d.a, a), (d.b, b))):
        a, b = a - {"what"}, b - {"what"}
    if a and b and not any(x == y or {x, y} in _LIKE_KINDS for x in a for y in b):
        return f"one asks {min(a)}, and the other {min(b)}"
    return None


def negation(d: Difference) -> str | None:
    a, b = _negations(d.a), _negations(d.b)
    if bool(a) != bool(b):
        return "only one of them is negated"
    if a != b and not d.only_a and not d.only_b:
        return "one of them negates more than the other"
    return None


def _negations(reading: Reading) -> int:
    # "I don't know why it failed" denies nothing about the failure.
    return len(reading.of(Kind.NEGATION)) - len(_PUZZLEMENT.findall(reading.text))


def tense(d: Difference) -> str | None:
    tenses = {_tense(d.a), _tense(d.b)}
    # "Why was I charged" and "why am I charged" are one complaint.
    asked = _asks(d.a) & _asks(d.b) - {"why"}
    if tenses in ({"past", "future"}, {"perfect", "future"}) or (
        asked and tenses == {"past", "present"}
    ):
        return "only one of them is about the past"
    return None


def _tense(reading: Reading) -> str | None:
    """Of the first verb, where that shows."""
    for at, word in enumerate(reading.words):
        before = reading.words[at - 1] if at else None
        if word.kind is Kind.GRAMMAR and word.lemma in english.TENSES:
            return english.TENSES[word.lemma]
        if word.lemma in ("has", "have"):
            return None if before and before.kind is not Kind.GRAMMAR else "perfect"
        if word.lemma in ("can", "could", "should", "would", PAUSE):
            return None
        if before and before.lemma == "who" and word.kind is not Kind.GRAMMAR:
            return "present" if word.text.split()[0].endswith("s") else "past"
    return None


def modality(d: Difference) -> str | None:
    """May I, must I and should I are three questions. "How should I" is just "how"."""
    if _asks(d.a) == _asks(d.b) == {"whether"}:
        a, b = _modals(d.a), _modals(d.b)
        if a and b and not a & b:
            return instead(min(a), min(b))
    return None


def _modals(reading: Reading) -> set[str]:
    text = reading.text.lower().replace("have to", "must").replace("has to", "must")
    return {english.MODALS[word] for word in re.findall(r"\w+", text) if word in english.MODALS}


def logic(d: Difference) -> str | None:
    a, b = ({word.lemma for word in r.of(Kind.GRAMMAR)} for r in (d.a, d.b))
    for x, y in (("and", "or"), ("if", "because")):
        if (x in a - b and y in b - a) or (y in a - b and x in b - a):
            return instead(x, y)
    return None


def person(d: Difference) -> str | None:
    """My name and your name; if I cancel and if you cancel."""
    he, she = ({"he", "him", "his"}, {"she", "her"})
    for one, other in ((d.a, d.b), (d.b, d.a)):
        ours, theirs = ({word.lemma for word in r.words} for r in (one, other))
        if ours & he and not theirs & he and theirs & she:
            return instead("he", "she")
    a, b = _owners(d.a), _owners(d.b)
    for concept, owner in a.items():
        if b.get(concept, owner) != owner:
            return "they are about different people"
    return None


def _owners(reading: Reading) -> dict[str, str]:
    # In "how do you boil an egg", "you" is anyone.
    kinds = _asks(reading)
    anyone = "how" in kinds or ("whether" in kinds and "if" not in reading.text.lower().split())
    return {
        word.concept: english.OWNERS[before.lemma]
        for before, word in pairwise(reading.words)
        if word.kind in CONTENT
        and before.lemma in english.OWNERS
        and not (anyone and before.lemma in ("you", "your"))
    }
