"""Guards on the small words: what is asked, of whom, about when, and whether it is denied."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise

from .. import english
from ..difference import Difference
from ..reading import CONTENT, PAUSE, Kind, Reading
from .findings import instead, unshared

_START = r"(?:^|(?<=[,.?!] ))"
_KINDS = {
    "how many": r"how many|what number|(?:what is the|total) (?:number|quantity|count) of",
    "how much": r"how (?:much(?! time| longer)|high)",
    "how long": r"how (?:long|much|soon|quickly|fast)",
    "how often": r"how (?:often|frequently)",
    "why": r"why|how come|what caused|reasons?",
    "when": r"when(?= (?:is|are|will|do|does|can|was|were|did|should|must|to)\b)"
    r"|what (?:time|date|day|year)s?",
    "where to go": r"where(?= (?:\w+ ){2}go to)",
    "where": r"where",
    "what kind": r"(?:what|which) (?:kind|type|sort)s? of",
    "who": rf"(?:{_START}|by )who|whom|who is",
    "whose": r"whose",
    "how": r"how|(?:ways?|steps?|process|procedure) (?:to|for|of)"
    r"|what (?:\w+ ){1,4}do",
    "what": rf"what|(?:{_START}|(?:in|at|on|for|to|by) )which",
    "for a way": r"is there (?:a|any) way(?: to)?",
    "whether": rf"{_START}(?:is|are|am|was|were|do|does|did|has|have|may|must|should"
    r"|(?:can|could|will|would)(?! you))",
}
_ASKING = re.compile(rf"\b(?:{'|'.join(f'({p})' for p in _KINDS.values())})\b", re.I)
_PUZZLEMENT = re.compile(r"\bnot (?:know|understand|sure|figure out) (?:why|how|what)\b", re.I)
_NAMED_SUBJECT = [[verb, article] for verb in ("can", "must", "may") for article in ("my", "the")]
_WHAT_IT_IS = re.compile(r"what (?:is|are) ", re.I)
_WHAT_IT_DOES = re.compile(r"what do(?:es)? (?!i |we |you ).* do\b", re.I)
_ANY = re.compile(r"\b(?:are there|any)\b", re.I)
# "What" can open nearly any kind: what is the price, what is the cause, what is the place.
_LIKE_KINDS = [
    *({"what", kind} for kind in _KINDS if kind not in ("how many", "whether")),
    {"how many", "how much"},
    {"how long", "when"},
    *({"where to go", kind} for kind in ("how", "where")),
    *({"for a way", kind} for kind in ("how", "whether")),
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
        a, b = a - {"what", "what kind"}, b - {"what", "what kind"}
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
    if asked and tenses == {"present", "future"} and _is_undated(d.a) and _is_undated(d.b):
        return "only one of them is about the future"
    return None


def _is_undated(reading: Reading) -> bool:
    """It asks how things are, and only its tense says when: "who will be mayor"."""
    lemmas = {word.lemma for word in reading.words}
    dating = english.DECISIVE | {"this", "upcoming", "when", "if"}
    return bool(lemmas & {"is", "are", "be"}) and not lemmas & dating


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
    asked = _asks(d.a)
    if asked and asked == _asks(d.b) and not asked & {"how", "where", "why"}:
        a, b = _modals(d.a), _modals(d.b)
        # "When must I" and "when should I" both ask for the rule.
        if a and b and not a & b and ("whether" in asked or "can" in a | b):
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


def aspect(d: Difference) -> str | None:
    """What an error means, what causes it and how to fix it are three questions."""
    for one, other in ((d.a, d.b), (d.b, d.a)):
        bare = not (d.only_a or d.only_b or other.of(Kind.FRAMING))
        if bare and _WHAT_IT_DOES.match(one.text) and _WHAT_IT_IS.match(other.text):
            return "one asks what it is, and the other what it does"
    asks_why = "why" in _asks(d.a) | _asks(d.b) and not any(map(_asks_meaning, (d.a, d.b)))
    return unshared(
        d, lambda w: w.lemma in english.ASPECTS and not (w.lemma == "cause" and asks_why)
    )


def _asks_meaning(reading: Reading) -> bool:
    return any(word.lemma in ("mean", "meaning") for word in reading.words)


def person(d: Difference) -> str | None:
    """My name and your name; can I see them, and can they see me."""
    he, she = ({"he", "him", "his"}, {"she", "her"})
    for one, other in ((d.a, d.b), (d.b, d.a)):
        ours, theirs = ({word.lemma for word in r.words} for r in (one, other))
        if ours & he and not theirs & he and theirs & she:
            return instead("he", "she")
    a, b = _owners(d.a), _owners(d.b)
    for concept in a.keys() & b.keys():
        if not a[concept] & b[concept] and "i" in a[concept] | b[concept]:
            return "they are about different people"
    return None


def _owners(reading: Reading) -> dict[str, set[str]]:
    """Who does each verb, and who has each noun."""
    kinds = _asks(reading)
    # In "how do you boil an egg", "you" is anyone.
    anyone = "how" in kinds or ("whether" in kinds and "if" not in reading.text.lower().split())
    words = [word for word in reading.words if word.lemma not in ("else", "'s")]
    owners = defaultdict(set)
    for at, (before, word) in enumerate(pairwise(words)):
        owner = english.OWNERS.get(before.lemma)
        opening = [each.lemma for each in words[max(at - 2, 0) : at]]
        # Can my landlord enter
        if before.kind is Kind.WORD and opening in _NAMED_SUBJECT and word.text == word.lemma:
            owner = "they"
        if owner == "you" and (anyone or word.kind is Kind.FRAMING):
            continue
        if owner and word.kind in (*CONTENT, Kind.FRAMING):
            owners[word.concept].add(owner)
    return owners
