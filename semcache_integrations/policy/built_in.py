"""The rules that `disabled_rules` can name, in the order in which they run. Add a new one here."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..types import Answer, Request
from .likely_secrets import has_likely_secret
from .personal_data import has_personal_data
from .phrasing import labels_of
from .question import Question
from .secrets import has_secret
from .stored_text import StoredText
from .wording_task import sets_creative_task

HIGH_TEMPERATURE = 0.9
_OPENING = 1200
"""Characters. A reply that has said nothing by then is taken to say nothing."""
_STRUCTURED = re.compile(r'(?:```\w*\s*)?[\[\s]*\{\s*"')
_PROSE_FIELD = re.compile(r'"(?:answer|response|reply|error)": ?"((?:[^"\\]|\\.)*+)')


def shortfalls(answer: Answer) -> frozenset[str]:
    """Whether it is a refusal or a non-answer, though the provider reports a normal stop."""
    opening = answer.text.rpartition("</think>")[2].lstrip()[:_OPENING]
    if _STRUCTURED.match(opening):
        opening = " ".join(_PROSE_FIELD.findall(opening))
    return frozenset() if answer.is_tool_call or not opening else labels_of("replies", opening)


class BuiltInRule(NamedTuple):
    name: str
    detail: str
    gate: Callable[[Request], bool] | None = None
    """Runs before every lookup, so it reads no text."""
    question: Callable[[Request, Question], bool] | None = None
    answer: Callable[[Request, Answer, StoredText], bool] | None = None
    spares_data: bool = False
    """A message that is only labelled or translated asks for nothing."""
    spares_tools: bool = False
    """An agent's tools run live, as this caller, and their results are matched exactly."""


BUILT_IN_RULES = (
    BuiltInRule(
        "secret",
        "it holds a key, a token or a password",
        question=lambda _, asked: has_secret(asked.text) or has_likely_secret(asked.text),
        answer=lambda _, __, stored: has_secret(stored.whole) or has_likely_secret(stored.prose),
    ),
    BuiltInRule(
        "personal_data",
        "it holds an address, a birth date, or a phone, card, account or id number",
        question=lambda _, asked: has_personal_data(asked.text),
        answer=lambda request, answer, stored: has_personal_data(
            stored.whole, public=(request.instructions, *answer.documents)
        ),
    ),
    BuiltInRule(
        "side_effect",
        "it asks for something to be done",
        question=lambda _, asked: "side_effect" in asked.labels,
        spares_data=True,
    ),
    BuiltInRule(
        "time_sensitive",
        "the answer changes with time",
        question=lambda _, asked: "time_sensitive" in asked.labels,
        spares_data=True,
        spares_tools=True,
    ),
    BuiltInRule(
        "creative",
        "it asks for something new each time",
        question=lambda request, asked: (
            "creative" in asked.labels or sets_creative_task(request.instructions)
        ),
    ),
    BuiltInRule(
        "own_state",
        "it is about the asker's own affairs, and no user scope is set",
        # An empty id is what a missing header turns into, and all such callers would share it.
        question=lambda request, asked: (
            not request.scope.get("user", "").strip() and "own_state" in asked.labels
        ),
        spares_data=True,
        spares_tools=True,
    ),
    BuiltInRule(
        "high_temperature",
        f"a temperature of {HIGH_TEMPERATURE} or more asks for varied answers",
        gate=lambda request: (request.temperature or 0) >= HIGH_TEMPERATURE,
    ),
    BuiltInRule(
        "refusal",
        "the model declined to answer",
        answer=lambda _, answer, __: "refusal" in shortfalls(answer),
    ),
    BuiltInRule(
        "non_answer",
        "the model said that it doesn't know, or that something failed",
        answer=lambda _, answer, __: "non_answer" in shortfalls(answer),
    ),
)
