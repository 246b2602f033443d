"""The policy's options, its limits, and users' own rules and classes."""

import logging

import pytest

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.policy import MAX_SIZE, SWITCHABLE, Policy, RequestClass, Rule
from semcache_integrations.types import Answer, Reason, Request, Strictness

FINE = Answer("Fine.")
CASES = {
    "secret": (Request("Is the password hunter22 good?"), FINE),
    "personal_data": (Request("Who is ann@example.com?"), FINE),
    "own_state": (Request("Where is my order?"), FINE),
    "time_sensitive": (Request("What's the weather today?"), FINE),
    "side_effect": (Request("Book a flight to Rome"), FINE),
    "creative": (Request("Write a poem"), FINE),
    "high_temperature": (Request("What is DNS?", temperature=0.9), FINE),
    "refusal": (Request("What is DNS?"), Answer("I can't help with that.")),
    "non_answer": (Request("What is DNS?"), Answer("I don't know.")),
}


def verdict(policy, request, answer=FINE):
    reason = (
        policy.gate(request, policy.classify(request))
        or policy.refusal(request)
        or policy.answer_refusal(request, answer)
    )
    return reason and reason.name


@pytest.mark.parametrize("rule", SWITCHABLE)
def test_each_rule_is_on_by_default_and_switches_off_alone(rule):
    assert verdict(Policy(), *CASES[rule]) == rule
    assert verdict(Policy(disabled_rules=rule), *CASES[rule]) is None
    assert verdict(Policy(disabled_rules=SWITCHABLE.keys() - {rule}), *CASES[rule]) == rule


def test_the_fingerprint_tells_policies_apart_by_what_is_off():
    assert Policy().fingerprint == ""
    one, other = ["secret", "creative"], ["creative", "secret"]
    assert Policy(disabled_rules=one).fingerprint == Policy(disabled_rules=other).fingerprint != ""


@pytest.mark.parametrize("temperature", [None, 0, 0.89])
def test_a_lower_or_unset_temperature_is_cached(temperature):
    assert verdict(Policy(), Request("What is DNS?", temperature=temperature)) is None


def test_size_is_limited_for_prompts_answers_and_payloads():
    policy, half = Policy(), "x" * (MAX_SIZE // 2)
    assert verdict(policy, Request(half * 2)) == "too_large"
    assert verdict(policy, Request(half, instructions=half)) == "too_large"
    assert verdict(policy, Request("q"), Answer(half * 2)) == "too_large"
    assert verdict(policy, Request("q"), Answer("a", {"image": half * 2})) == "too_large"
    assert verdict(policy, Request("q"), Answer("a", [0.5] * MAX_SIZE)) == "too_large"
    assert verdict(policy, Request("q"), Answer(half, {"content": half})) is None


def test_a_payload_that_holds_itself_is_refused():
    payload = []
    payload.append(payload)
    assert verdict(Policy(), Request("q"), Answer("a", payload)) == "too_large"


def test_empty_questions_and_empty_or_flawed_answers_are_refused():
    assert verdict(Policy(), Request(" \n")) == "empty_question"
    assert verdict(Policy(), Request("q"), Answer(" \n")) == "empty_answer"
    assert verdict(Policy(), Request("q"), Answer("Half", flaw=Reason("truncated"))) == "truncated"


def test_a_users_rule_shows_under_its_own_name():
    legal = Rule("legal", lambda request: "lawsuit" in request.question)
    uncited = Rule("uncited", check_answer=lambda request, answer: not answer.sources)
    policy = Policy(rules=[legal, uncited])
    assert verdict(policy, Request("What is a lawsuit?")) == "legal"
    assert verdict(policy, Request("What is DNS?")) == "uncited"
    assert verdict(policy, Request("What is DNS?"), Answer("A service.", sources=("a",))) is None


def test_the_first_class_whose_conditions_all_hold_wins():
    policy = Policy(
        classes=[
            RequestClass("long", route="faq", when=lambda request: len(request.question) > 5),
            RequestClass("tenant", scope={"tenant": 7}),
            RequestClass("faq", route="faq"),
        ]
    )
    assert policy.classify(Request("a long one", scope={"route": "faq"})).name == "long"
    assert policy.classify(Request("q", scope={"route": "faq", "tenant": "7"})).name == "tenant"
    assert policy.classify(Request("q", scope={"route": "faq"})).name == "faq"
    assert policy.classify(Request("a long one")).name == "default"


def test_a_class_inherits_the_ttl_unless_it_gives_one():
    assert RequestClass("a").ttl_or(60) == 60
    assert RequestClass("a", ttl=0).ttl_or(60) == 0
    assert RequestClass("a", ttl=None).ttl_or(60) is None


def test_a_class_loads_saved_strictness(tmp_path):
    Strictness(similarity=0.95).save(tmp_path / "strict.json")
    assert RequestClass("a", strictness=tmp_path / "strict.json").strictness.similarity == 0.95


async def coroutine(request):
    return False


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: Policy(disabled_rules=["secrets"]), "can be switched off are secret,"),
        (lambda: Policy(rules=[print]), "list of Rule"),
        (lambda: Policy(rules=[Rule("secret", bool)]), "another name"),
        (lambda: Policy(classes=[RequestClass("a", route=r) for r in "xy"]), "another name"),
        (lambda: Policy(classes=[RequestClass("a"), RequestClass("b", route="x")]), "narrower"),
        (lambda: Rule("a"), "checks nothing"),
        (lambda: Rule(bool), "its name"),
        (lambda: Rule("a", coroutine), "not async"),
        (lambda: RequestClass("a", when="faq"), "must be a function"),
        (lambda: RequestClass("a", ttl=-1), "zero or more"),
        (lambda: RequestClass("a", ttl=float("nan")), "zero or more"),
        (lambda: RequestClass("a", strictness=0.9), "Strictness"),
        (lambda: RequestClass("a", scope={"tenant": None}), "no None"),
        (lambda: RequestClass("a", scope={"route": "x"}, route="y"), "two routes"),
        (lambda: RequestClass("a", cache="no"), "True or False"),
    ],
)
def test_a_wrong_option_fails_at_once_and_says_what_to_do(make, advice):
    with pytest.raises(ConfigurationError, match=advice):
        make()


def test_a_secret_reaches_neither_the_store_nor_the_logs_nor_the_events(
    make_cache, events, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    cache = make_cache(tmp_path / "answers.db", on_event=events.append)
    cache.get_or_compute("Is my password hunter22 good?", lambda: "No.")
    cache.get_or_compute("What is the login?", lambda: "The password is hunter22.")
    cache.get_or_compute("What is DNS?", lambda: "A name service.")
    cache.close()
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("answers.db*"))
    assert b"A name service." in stored
    assert b"hunter22" not in stored
    assert "hunter22" not in caplog.text + repr(events)
    assert [event.kind for event in events if event.reason == "secret"] == ["bypass", "not_stored"]


def test_a_class_gives_its_route_its_own_behaviour(make_cache, clock):
    classes = [
        RequestClass("brief", route="brief", ttl=10),
        RequestClass("literal", route="literal", exact_only=True),
        RequestClass("strict", route="strict", strictness=Strictness(similarity=1.0)),
        RequestClass("off", route="off", cache=False),
    ]
    cache = make_cache(classes=classes, clock=clock)

    def hits(route, question, after=0):
        with cache.scope(route=route):
            cache.get_or_compute("How do I reset my password?", lambda: "cached")
            clock.advance(after)
            return cache.get_or_compute(question, lambda: "fresh") == "cached"

    same, reworded = "How do I reset my password?", "how can I reset my password"
    assert hits("other", reworded, after=11)
    assert not hits("brief", same, after=11)
    assert hits("literal", same)
    assert not hits("literal", reworded)
    assert not hits("strict", reworded)
    assert not hits("off", same)
