"""The part of a prompt that says what it asks for."""

import re
from typing import NamedTuple

from ..primitives.text import QUESTION_SLOT
from .phrasing import labels_of
from .stored_text import unescaped

_SENTENCE = re.compile(r"[^.?!\n。]++[.?!。]?")
_ASKS = re.compile(r"\?$|\b(?:my|me|I|please)\b", re.IGNORECASE)
_CODE_BLOCK = re.compile(r"```[^`]*+```|`[^`\n]*+`")
_LONG = 500
"""Characters past which a prompt is taken to hold pasted material."""


class Question(NamedTuple):
    text: str
    labels: frozenset[str]
    """Of its phrasing, within its template's sentence and without pasted material."""


def read(question: str, instructions: str = "") -> Question:
    typed = unescaped(question)
    text = _CODE_BLOCK.sub(" code ", _in_template(typed, instructions))
    if len(text) > _LONG:
        # Most of a long prompt is pasted material, whose "today" is not the asker's.
        sentences = [each for each in _SENTENCE.findall(text) if not each.isspace()]
        middle = filter(_ASKS.search, sentences[1:-1])
        text = "\n".join([*sentences[:1], *middle, *sentences[-1:]])
    return Question(typed, labels_of("questions", text))


def _in_template(question: str, instructions: str) -> str:
    """The template's sentence around the question: "Paris" may stand for the weather in Paris."""
    before, slot, after = instructions.partition(QUESTION_SLOT)
    if not slot:
        return question
    opening = re.split(r"[.?!\n]", before[-_LONG:])[-1]
    closing = re.split(r"[.?!\n]|^ [A-Z]", after[:_LONG])[0]
    # "Answer from the latest documents: ..." introduces a question, and is no part of it.
    if question.rstrip().endswith("?") or (opening.rstrip().endswith(":") and " " in question):
        return question
    return opening + question + closing
