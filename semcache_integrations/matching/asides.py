"""What a message says beside its question: a name, or some backstory.

The verifier accepts a rewording that adds or drops these. An answer that repeats them is still
only for the one who said them.
"""

import re
from collections.abc import Set

from .english import GRAMMAR

_WORD = re.compile(r"[^\W_]+")
_COURTESY = frozenset(
    """hi hello hey hiya good morning afternoon evening all team dear please pls thanks thank thx
    cheers sorry quick question help ok okay well um erm s t m d re ve ll im ive dont cant not no
    u tell know wondering need want like""".split()  # noqa: SIM905
)
# People leave out the commas, so a clause also begins where a question or a speaker does.
_CLAUSE_BREAK = re.compile(
    r"[.,;:!?()\n—–]| - |\b(?:because|since|but|so|and|btw)\b"
    r"|\b(?=(?:how|what|why|where|when|i['’]?m|i am|my name|this is|as an?"
    r"|(?:can|could|do|should) (?:i|you|we))\b)",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"\W*(?:i['’]?m|i am|my name|this is|as an?)\b", re.IGNORECASE)
_SENTENCE_BREAK = re.compile(r"[.!?:\n]")


def telling_words(text: str) -> frozenset[str]:
    """The words that could tell one asker from another."""
    return frozenset(_WORD.findall(text.casefold())) - GRAMMAR - _COURTESY


def asides(text: str, other: str) -> frozenset[str]:
    """Return the names and the words of backstory that `text` has and `other` lacks."""
    if text == other:
        return frozenset()
    known = telling_words(other)
    found = set(_names(text))
    clauses = [(c, words) for c in _CLAUSE_BREAK.split(text) if (words := telling_words(c))]
    # The clause most like the other message is the question, however it is worded.
    asking = max(
        clauses,
        key=lambda each: (not _INTRODUCTION.match(each[0]), len(each[1] & known) / len(each[1])),
        default=None,
    )
    for clause in clauses:
        if clause is not asking:
            found |= clause[1]
    return frozenset(found) - known


def shows(answer: str, words: Set[str]) -> bool:
    return bool(words) and not words.isdisjoint(_WORD.findall(answer.casefold()))


def _names(text: str) -> frozenset[str]:
    """Words with a digit, and capitalised ones that don't begin a sentence."""
    sentences = (_WORD.findall(sentence) for sentence in _SENTENCE_BREAK.split(text))
    marked = (
        word
        for words in sentences
        for position, word in enumerate(words)
        if (position and word.istitle()) or any(map(str.isdigit, word))
    )
    return telling_words(" ".join(marked))
