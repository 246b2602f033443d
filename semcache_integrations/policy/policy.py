"""The order in which rules run, and the options that switch them."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from ..errors import ConfigurationError
from ..types import Answer, Reason, Request
from .built_in import BUILT_IN_RULES
from .question import read
from .request_class import RequestClass
from .rule import Rule
from .stored_text import stored_text
from .wording_answer import answers_about_wording
from .wording_task import WORDING_TASK, is_only_data

T = TypeVar("T")

MAX_SIZE = 2**20
"""A prompt or an answer of this many characters is not cached."""

SWITCHABLE = {rule.name: rule.detail for rule in BUILT_IN_RULES}
"""The built-in rules that `disabled_rules` can name."""
_FIXED = {
    "too_large": f"it has {MAX_SIZE:,} characters or more",
    "empty_question": "there is no question",
    "empty_answer": "the model said nothing",
}
_REASONS = {name: Reason(name, detail) for name, detail in (SWITCHABLE | _FIXED).items()}
_DEFAULT_CLASS = RequestClass("default")


class Policy:
    """Decides what stays out of the cache. Its reasons never quote a question or an answer."""

    def __init__(
        self,
        rules: Iterable[Rule] = (),
        disabled_rules: Iterable[str] = (),
        classes: Iterable[RequestClass] = (),
    ) -> None:
        self._own = _all_of(Rule, rules, "rules")
        self.classes = _all_of(RequestClass, classes, "classes")
        disabled = set(_all_of(str, disabled_rules, "disabled_rules"))
        if unknown := disabled - SWITCHABLE.keys():
            raise ConfigurationError(
                f"disabled_rules names {', '.join(map(repr, sorted(unknown)))}. "
                f"The rules that can be switched off are {', '.join(SWITCHABLE)}."
            )
        self._on = [rule for rule in BUILT_IN_RULES if rule.name not in disabled]
        _require_distinct(
            [*_FIXED, *(r.name for r in self._on), *(r.name for r in self._own)], "rules"
        )
        _require_distinct([each.name for each in self.classes], "request classes")
        _require_reachable(self.classes)

        self.fingerprint = ",".join(sorted(disabled))
        """Part of the namespace, so that no exact hit serves what a laxer policy let in."""

    def classify(self, request: Request) -> RequestClass:
        return next((each for each in self.classes if each.matches(request)), _DEFAULT_CLASS)

    def gate(self, request: Request, request_class: RequestClass) -> Reason | None:
        """The rules that run before the exact layer. No built-in one reads the text."""
        question = request.question
        if len(question) + len(request.instructions) >= MAX_SIZE:
            return _REASONS["too_large"]
        if not question or question.isspace():
            return _REASONS["empty_question"]
        for rule in self._on:
            if rule.gate and rule.gate(request):
                return _REASONS[rule.name]
        if not request_class.cache:
            return Reason("uncached_class", f"the request class {request_class.name!r} is uncached")
        return next((r.reason for r in self._own if r.check is not None and r.check(request)), None)

    def refusal(self, request: Request) -> Reason | None:
        """The rules that read the question. What they refuse is never stored, so never a hit."""
        return self._question_refusal(request, _has_part(request, "tools", "tool_results"))

    def answer_refusal(self, request: Request, answer: Answer) -> Reason | None:
        """The rules that run before an answer is stored."""
        if answer.flaw:
            return answer.flaw
        stored = stored_text(answer, MAX_SIZE)
        if stored is None:
            return _REASONS["too_large"]
        if not answer.text.strip():
            return _REASONS["empty_answer"]
        for rule in self._on:
            if rule.answer and rule.answer(request, answer, stored):
                return _REASONS[rule.name]
        # The question was let in because a tool could answer it, and the model used none.
        used_tools = answer.is_tool_call or _has_part(request, "tool_results")
        unused = _has_part(request, "tools") and not used_tools
        if unused and (refusal := self._question_refusal(request, by_tools=False)):
            return refusal
        objecting = (
            r for r in self._own if r.check_answer is not None and r.check_answer(request, answer)
        )
        return next((rule.reason for rule in objecting), None)

    def exact_answer(self, request: Request, answer: Answer) -> Reason | None:
        """Why this answer may be stored for its question's exact text only."""
        is_exact = not answer.is_tool_call and answers_about_wording(request, answer)
        return WORDING_TASK if is_exact else None

    def _question_refusal(self, request: Request, by_tools: bool) -> Reason | None:
        asked = read(request.question, request.instructions)
        for rule in self._on:
            if not rule.question or (by_tools and rule.spares_tools):
                continue
            if rule.question(request, asked) and not (rule.spares_data and is_only_data(request)):
                return _REASONS[rule.name]
        return None


def _has_part(request: Request, *kinds: str) -> bool:
    return any(value and name.partition(":")[0] in kinds for name, value in request.parts.items())


def _all_of(kind: type[T], given: Iterable[T], option: str) -> tuple[T, ...]:
    items = (given,) if isinstance(given, kind) or not isinstance(given, Iterable) else tuple(given)
    for item in items:
        if not isinstance(item, kind):
            raise ConfigurationError(
                f"{option} holds a {type(item).__name__}. Pass a list of {kind.__name__} values."
            )
    return items


def _require_distinct(names: list[str], kind: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ConfigurationError(f"Two {kind} are named {name!r}. Give yours another name.")


def _require_reachable(classes: tuple[RequestClass, ...]) -> None:
    for position, later in enumerate(classes):
        for earlier in classes[:position]:
            if earlier.when is None and earlier.scope.items() <= later.scope.items():
                raise ConfigurationError(
                    f"No request can reach the class {later.name!r}, since {earlier.name!r} comes "
                    "first and takes them all. Put the narrower class first."
                )
