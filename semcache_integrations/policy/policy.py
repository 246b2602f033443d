"""The order in which rules run, and the options that switch them."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from ..errors import ConfigurationError
from ..types import Answer, Reason, Request
from .creative import is_creative, sets_creative_task
from .likely_secrets import has_likely_secret
from .own_state import is_about_the_asker
from .personal_data import has_personal_data
from .non_answer import is_refusal
from .request_class import RequestClass
from .rule import Rule
from .secrets import has_secret
from .side_effect import has_side_effect
from .stored_text import stored_text, unescaped
from .time_sensitive import is_time_sensitive
from .wording import read

T = TypeVar("T")

MAX_SIZE = 2**20
"""A prompt or an answer of this many characters is not cached."""
HIGH_TEMPERATURE = 0.9

SWITCHABLE = {
    "secret": "it holds a key, a token or a password",
    "personal_data": "it holds an address, a birth date, or a phone, card, account or id number",
    "own_state": "it is about the asker's own affairs, and no user scope is set",
    "time_sensitive": "the answer changes with time",
    "side_effect": "it asks for something to be done",
    "creative": "it asks for something new each time",
    "high_temperature": f"a temperature of {HIGH_TEMPERATURE} or more asks for varied answers",
    "refusal": "the model declined to answer",
}
"""The built-in rules that `disabled_rules` can name."""
_FIXED = {
    "too_large": f"it has {MAX_SIZE:,} characters or more",
    "empty_question": "there is no question",
    "empty_answer": "the model said nothing",
    "no_tenant": "require_tenant is on, and no tenant is set: use cache.scope(tenant=...)",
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
        require_tenant: bool = False,
    ) -> None:
        own_rules = _all_of(Rule, rules, "rules")
        self.classes = _all_of(RequestClass, classes, "classes")
        disabled = set(_all_of(str, disabled_rules, "disabled_rules"))
        if unknown := disabled - SWITCHABLE.keys():
            raise ConfigurationError(
                f"disabled_rules names {', '.join(map(repr, sorted(unknown)))}. "
                f"The rules that can be switched off are {', '.join(SWITCHABLE)}."
            )
        if not isinstance(require_tenant, bool):
            raise ConfigurationError(f"require_tenant is {require_tenant!r}. Pass True or False.")
        self._on = SWITCHABLE.keys() - disabled
        _require_distinct([*self._on, *_FIXED, *(rule.name for rule in own_rules)], "rules")
        _require_distinct([each.name for each in self.classes], "request classes")
        _require_reachable(self.classes)

        self.fingerprint = ",".join(sorted(disabled))
        """Part of the namespace, so that no exact hit serves what a laxer policy let in."""
        self._require_tenant = require_tenant
        self._request_checks = [(r.check, r.reason) for r in own_rules if r.check is not None]
        self._answer_checks = [
            (r.check_answer, r.reason) for r in own_rules if r.check_answer is not None
        ]

    def classify(self, request: Request) -> RequestClass:
        for request_class in self.classes:
            if request_class.matches(request):
                return request_class
        return _DEFAULT_CLASS

    def gate(self, request: Request, request_class: RequestClass) -> Reason | None:
        """The rules that run before the exact layer. No built-in one reads the text."""
        question = request.question
        if len(question) + len(request.instructions) >= MAX_SIZE:
            return _REASONS["too_large"]
        if not question or question.isspace():
            return _REASONS["empty_question"]
        if self._require_tenant and not _has(request, "tenant"):
            return _REASONS["no_tenant"]
        if (request.temperature or 0) >= HIGH_TEMPERATURE and "high_temperature" in self._on:
            return _REASONS["high_temperature"]
        if not request_class.cache:
            return Reason("uncached_class", f"the request class {request_class.name!r} is uncached")
        for check, reason in self._request_checks:
            if check(request):
                return reason
        return None

    def refusal(self, request: Request) -> Reason | None:
        """The rules that read the question. What they refuse is never stored, so never a hit."""
        on, question = self._on, unescaped(request.question)
        if "secret" in on and (has_secret(question) or has_likely_secret(question)):
            return _REASONS["secret"]
        if "personal_data" in on and has_personal_data(question):
            return _REASONS["personal_data"]
        wording = read(question, request.instructions)
        if "side_effect" in on and has_side_effect(wording):
            return _REASONS["side_effect"]
        if "time_sensitive" in on and is_time_sensitive(wording):
            return _REASONS["time_sensitive"]
        if "creative" in on and (is_creative(wording) or sets_creative_task(request.instructions)):
            return _REASONS["creative"]
        if "own_state" in on and not _has(request, "user") and is_about_the_asker(wording):
            return _REASONS["own_state"]
        return None

    def answer_refusal(self, request: Request, answer: Answer) -> Reason | None:
        """The rules that run before an answer is stored."""
        if answer.flaw:
            return answer.flaw
        stored = stored_text(answer, MAX_SIZE)
        if stored is None:
            return _REASONS["too_large"]
        if not answer.text.strip():
            return _REASONS["empty_answer"]
        on, everything = self._on, "\n".join(stored)
        if "secret" in on and (has_secret(everything) or has_likely_secret(stored.prose)):
            return _REASONS["secret"]
        public = (request.instructions, *answer.documents)
        if "personal_data" in on and has_personal_data(everything, public):
            return _REASONS["personal_data"]
        if "refusal" in on and is_refusal(answer.text):
            return _REASONS["refusal"]
        for check, reason in self._answer_checks:
            if check(request, answer):
                return reason
        return None


def _has(request: Request, dimension: str) -> bool:
    # An empty id is what a missing header turns into, and all such callers would share it.
    return bool(request.scope.get(dimension, "").strip())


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
