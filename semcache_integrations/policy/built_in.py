"""The rules that `disabled_rules` can name, in the order in which they run. Add a new one here."""

from collections.abc import Callable
from typing import NamedTuple

from ..types import Answer, Request
from .creative import is_creative, sets_creative_task
from .likely_secrets import has_likely_secret
from .non_answer import is_non_answer, is_refusal
from .own_state import is_about_the_asker
from .personal_data import has_personal_data
from .secrets import has_secret
from .side_effect import has_side_effect
from .stored_text import StoredText
from .time_sensitive import is_time_sensitive
from .wording import Wording

HIGH_TEMPERATURE = 0.9


class BuiltInRule(NamedTuple):
    name: str
    detail: str
    gate: Callable[[Request], bool] | None = None
    """Runs before every lookup, so it reads no text."""
    question: Callable[[Request, Wording], bool] | None = None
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
        question=lambda _, asked: has_side_effect(asked),
        spares_data=True,
    ),
    BuiltInRule(
        "time_sensitive",
        "the answer changes with time",
        question=lambda _, asked: is_time_sensitive(asked),
        spares_data=True,
        spares_tools=True,
    ),
    BuiltInRule(
        "creative",
        "it asks for something new each time",
        question=lambda request, asked: (
            is_creative(asked) or sets_creative_task(request.instructions)
        ),
    ),
    BuiltInRule(
        "own_state",
        "it is about the asker's own affairs, and no user scope is set",
        # An empty id is what a missing header turns into, and all such callers would share it.
        question=lambda request, asked: (
            not request.scope.get("user", "").strip() and is_about_the_asker(asked)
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
        answer=lambda _, answer, __: not answer.is_tool_call and is_refusal(answer.text),
    ),
    BuiltInRule(
        "non_answer",
        "the model said that it doesn't know, or that something failed",
        answer=lambda _, answer, __: not answer.is_tool_call and is_non_answer(answer.text),
    ),
)
