"""What a message says beside its question: a name, or some backstory.

The verifier accepts a rewording that adds or drops these. An answer that repeats them is still
only for the one who said them.
"""

import re
from collections.abc import Iterator, Mapping, Set
from difflib import get_close_matches

from ..types import Answer, Entry
from .english import GRAMMAR

_WORD = re.compile(r"[^\W_]+")
_COURTESY = frozenset(
    """hi hello hey hiya good morning afternoon evening all team dear please pls thanks thank thx
    cheers sorry quick question help ok okay well um erm s t m d re ve ll im ive dont cant not no
    u tell know wondering need want like understand curious explain get idea
    don doesn didn isn won now steps""".split()  # noqa: SIM905
)
_SPEAKER = r"(?:i['’]?m|i am|my name|this is|call me)\b"
# People leave out the commas, so a clause also begins where a speaker or a question does.
_CLAUSE_BREAK = re.compile(
    rf"[.,;:!?](?!\d)|[()\n—–]| - |\b(?:because|since|but|so|and|btw)\b|\b(?={_SPEAKER}"
    r"|(?:how|what|why|where|when) (?:do|does|can|is|are|should|long|much|many)\b)",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"\W*(?:how|wh(?:at|y|ere|en|ich|o)|can|could|do|does|did|is|are|should|will|would)\b", re.I
)
_INTRODUCES = re.compile(rf"\W*{_SPEAKER}", re.IGNORECASE)
_REFERS = re.compile(r"\b(?:it|that|this|they|them|he|she|one)\b", re.IGNORECASE)
# Backstory within the asking clause: "... after my divorce", "can my son ...", "... as a nurse".
_CIRCUMSTANCE = re.compile(
    r"\b(?:(?:after|before|during|while|when|if|as|now that|until|for|from|with|at) (?:my|our|i|we)"
    r"|as an?|my(?= (?:\w+ )?(?:wife|husband|partner|ex|son|daughter|child|kid|baby|m[ou]m|mother"
    r"|dad|father|brother|sister|grand\w+|\w*friend|boss|colleague)s?\b))\b(?=([^.,;:!?]{1,80}))",
    re.IGNORECASE,
)
_REASONING = re.compile("reasoning|think|thought")
_STEM = 4


def telling_words(text: str) -> frozenset[str]:
    """The words that could tell one asker from another."""
    return frozenset(_WORD.findall(text.casefold())) - GRAMMAR - _COURTESY


def asides(text: str, other: str) -> frozenset[str]:
    """Return the names and the words of backstory that `text` has and `other` lacks."""
    if text == other:
        return frozenset()
    said, known = telling_words(text), telling_words(other)
    stems = _stems(known)
    clauses = [(c, words) for c in _CLAUSE_BREAK.split(text) if (words := telling_words(c))]
    # "The locker is full. What now?" has no aside: its question needs the rest.
    asks_without_them = 2 * len(_stems(said) & stems) >= len(stems) or any(
        _ASKS.match(clause) and len(words) > 1 and not _REFERS.search(clause)
        for clause, words in clauses
    )
    # A name that the other message only misspells is one that both gave.
    names = names_in(text) - known
    # Where it says all that the other does, its further words stand in for none of the other's.
    if stems <= _stems(said):
        from .dictionary import FORMS

        names |= {word for word in said - known if len(word) > 2 and word not in FORMS}
        for words in map(telling_words, _CIRCUMSTANCE.findall(text)):
            names |= {word for word in words if word[:_STEM] not in stems} - {"account"}
    found = {n for n in names if not (n.isalpha() and get_close_matches(n, known, 1, 0.8))}
    for clause, words in clauses if len(clauses) > 1 else ():
        is_apart = not _ASKS.match(clause) and stems.isdisjoint(_stems(words))
        is_name = len(words) <= 2 and _INTRODUCES.match(clause)
        if is_name or (is_apart and (asks_without_them or len(words) == 1)):
            found |= words
    return frozenset(found) - known


def shows(answer: Answer | Entry, words: Set[str]) -> bool:
    """Whether any of the words is in the answer, or in the reasoning that is kept with it."""
    texts = [answer.text, *_reasoning(answer.payload)] if words else []
    return any(not words.isdisjoint(_WORD.findall(text.casefold())) for text in texts)


def _reasoning(value: object, is_inside: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        kind = value.get("type") or value.get("block_type")
        for name, inner in value.items():
            yield from _reasoning(inner, is_inside or bool(_REASONING.search(f"{kind} {name}")))
    elif isinstance(value, list):
        for inner in value:
            yield from _reasoning(inner, is_inside)
    elif is_inside and isinstance(value, str) and " " in value:
        yield value


def names_in(text: str) -> frozenset[str]:
    """Long numbers, and capitalised words that don't begin a sentence."""
    sentences = (_WORD.findall(sentence) for sentence in re.split(r"[.!?:\n]", text))
    marked = (
        word
        for words in sentences
        for position, word in enumerate(words)
        if (position and word.istitle() and word[1:].isalpha()) or sum(map(str.isdigit, word)) > 3
    )
    return telling_words(" ".join(marked))


def _stems(words: Set[str]) -> set[str]:
    return {word[:_STEM] for word in words}
