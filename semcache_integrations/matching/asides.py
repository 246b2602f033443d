"""What a message says beside its question: a name, or some backstory.

The verifier accepts a rewording that adds or drops these. An answer that repeats them is still
only for the one who said them.
"""

import re
from collections.abc import Set
from difflib import get_close_matches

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
_STEM = 4


def telling_words(text: str) -> frozenset[str]:
    """The words that could tell one asker from another."""
    return frozenset(_WORD.findall(text.casefold())) - GRAMMAR - _COURTESY


def asides(text: str, other: str) -> frozenset[str]:
    """Return the names and the words of backstory that `text` has and `other` lacks."""
    if text == other:
        return frozenset()
    known = telling_words(other)
    stems = _stems(known)
    clauses = [(c, words) for c in _CLAUSE_BREAK.split(text) if (words := telling_words(c))]
    # "The locker is full. What now?" has no aside: its question needs the rest.
    asks_without_them = 2 * len(_stems(telling_words(text)) & stems) >= len(stems) or any(
        _ASKS.match(clause) and len(words) > 1 and not _REFERS.search(clause)
        for clause, words in clauses
    )
    # A name that the other message only misspells is one that both gave.
    names = names_in(text) - known
    found = {n for n in names if not (n.isalpha() and get_close_matches(n, known, 1, 0.8))}
    for clause, words in clauses if len(clauses) > 1 else ():
        is_apart = not _ASKS.match(clause) and stems.isdisjoint(_stems(words))
        is_name = len(words) <= 2 and _INTRODUCES.match(clause)
        if is_name or (is_apart and (asks_without_them or len(words) == 1)):
            found |= words
    return frozenset(found) - known


def shows(answer: str, words: Set[str]) -> bool:
    return bool(words) and not words.isdisjoint(_WORD.findall(answer.casefold()))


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
