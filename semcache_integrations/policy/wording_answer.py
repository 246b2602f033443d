"""Answers which show that the task was about the message itself."""

import re

from rapidfuzz.fuzz import ratio

from ..primitives.text import plain
from ..types import Answer, Request
from .wording import Phrases, words
from .wording_task import QUALITY, TEXT, WRITER, grades_documents

_OPENING = 600
_ABOUT_THE_MESSAGE = Phrases(
    f"(?:your|the|this|that) (?:{TEXT}|question|english|tone|spelling|grammar) (?:(?:is|was|seems"
    f"|looks|has|contains|appears) (?:_ ){{0,3}}(?:{QUALITY}|correct|errors?|written|\\d+ words)"
    "|sounds|reads|comes across)",
    f"(?:you|the {WRITER}|they) (?:sounds?|seems?|appears?|comes? across) (?:_ ){{0,3}}"
    f"(?:{QUALITY}|calm|friendly|neutral)|you (?:wrote|typed|misspel\\w+|spelled|spelt)",
    "^(?:there (?:is|are) |i (?:found|see|spotted) )?(?:no|an?|one|two|three|\\d+) (?:_ ){0,3}"
    "(?:mistake|typo|correction|(?:spelling|gramma\\w+) error)s?|^no errors(?: found)? $",
    "^(?:correct(?:ed|ion)(?: _)?|(?:_ )?(?:tone|sentiment)|(?:detected )?language|word count) $",
    "(?:is|are) misspel\\w+|should be (?:spel|capitali)\\w+|^\\d+ (?:words|characters) $",
)
_TERMS = Phrases(f"(?!(?:sound|seem|feel|length|register|native|capital)s? ){QUALITY}")
_QUOTED = re.compile(r"""(?<!\w)["'`*«„]{1,2} ?([^"'`*«»\n]{1,80}?) ?["'`*»]{1,2}(?!\w)""")
_CORRECTS = re.compile(r" ?(?:should (?:be|read)|needs an?|is (?:a typo|missing|spel))")
_LABEL = re.compile(
    r"""\W{0,9}(?:\w{1,20}"?: ?\W{0,4})?(\w[\w /&-]{0,39}?)(?:[.,:!"'*}\]\n]| - |$)"""
)
_JSON_VALUE = re.compile(r'": ?\[?"([\w /&-]{1,40}+)"')
_BEFORE_A_LABEL = r"""(?:[,/|"'`*(\[]|\b(?:or|as|else|otherwise)|\n[ \d]{0,4}[-•.]) ?"""
_AFTER_A_LABEL = r"""(?: ?[,/|"'`*):\].\n]| - |$)"""
_FIRST_OF_SEVERAL = r"(?: or | if | ?[/|]|, \w++(?:,| or))"


def answers_about_wording(request: Request, answer: Answer) -> bool:
    """Whether the answer is a label, talks about the message, quotes it or puts it right."""
    message = plain(request.question[:_OPENING]).strip().lower()
    text = plain(answer.text.rpartition("</think>")[2].strip()[:_OPENING])
    said = words(text.replace("_", " "))
    if _ABOUT_THE_MESSAGE.occur_in(said) or _corrects(text.lower(), message):
        return True
    # A brief verdict, in terms that the message did not bring up.
    is_verdict = len(text) < 80 and _TERMS.occur_in(said) and not _TERMS.occur_in(words(message))
    labels = (
        [] if grades_documents(request.instructions) else [text, *_JSON_VALUE.findall(text)[:4]]
    )
    return bool(request.instructions) and (
        is_verdict
        or any(_repeats(each.lower(), message) for each in [text, *text.split('"')[1::2]])
        or any(_is_label(each, request.instructions) for each in labels)
    )


def _corrects(text: str, message: str) -> bool:
    """Whether it quotes the message to put it right. "Click 'Cancel'" only shares a word."""
    quotes = list(_QUOTED.finditer(text))
    return any(
        _CORRECTS.match(text, quote.end())
        or any(75 <= ratio(quote[1], other[1]) < 100 for other in quotes)
        for quote in quotes
        if quote[1] in message
    )


def _is_label(text: str, instructions: str) -> bool:
    found = _LABEL.match(text)
    if not found or found[1].strip().lower() not in instructions.lower():
        return False
    label = re.escape(found[1].strip())
    # A word in capitals is a label wherever it stands, even with a reason after it.
    if found[1].isupper() and len(label) > 2 and re.search(rf"\b{label}\b", instructions):
        return True
    listed = rf"{_BEFORE_A_LABEL}{label}{_AFTER_A_LABEL}|\b{label}{_FIRST_OF_SEVERAL}"
    return len(text) - found.end() < 30 and bool(re.search(listed, instructions, re.IGNORECASE))


def _repeats(text: str, message: str) -> bool:
    if message in text:
        return text == message
    # An answer may reuse the question's words, but it doesn't begin as the question does.
    return ratio(text[:6], message[:6]) >= 65 and ratio(text, message) >= 85
