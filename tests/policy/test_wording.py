"""The rules that read what a question asks for."""

import random

import pytest

from benchmarks.policy import phrasing
from semcache_integrations.policy import Policy
from semcache_integrations.types import Answer, Request
from training.phrasing import examples

POLICY = Policy()
QUESTIONS = examples("questions", "required")


def rule_for(question, **request):
    reason = POLICY.refusal(Request(question, **request))
    return reason.name if reason else "cacheable"


@pytest.mark.parametrize(
    "rule", ["cacheable", "own_state", "time_sensitive", "side_effect", "creative"]
)
def test_questions_meet_their_rule(rule):
    assert {rule_for(q) for q, label in QUESTIONS if label == rule} == {rule}


@pytest.mark.parametrize(
    "retype",
    [
        str.lower,
        str.upper,
        lambda q: q.rstrip("?"),
        lambda q: q.replace("'", "’").replace(" ", "\u00a0"),
        lambda q: f"Hi, {q} Thanks!" if q.endswith("?") else f"Please {q}",
    ],
)
def test_the_way_a_question_is_typed_lets_nothing_in(retype):
    skipped = [q for q, label in QUESTIONS if label not in ("cacheable", "wording_task")]
    assert [q for q in skipped if rule_for(retype(q)) == "cacheable"] == []


@pytest.mark.parametrize(
    ("kind", "caught", "alarms"),
    [("questions", 0.75, 0.05), ("instructions", 0.8, 0.1), ("replies", 0.85, 0.1)],
)
def test_the_rules_carry_over_to_texts_that_they_were_not_trained_on(kind, caught, alarms):
    found = phrasing(kind)
    assert found[0] > caught and found[1] < alarms


def test_a_user_scope_makes_own_state_cacheable():
    assert rule_for("what's my balance", scope={"user": "u1"}) == "cacheable"
    assert rule_for("what's my balance", scope={"tenant": "acme"}) == "own_state"
    assert rule_for("what's my balance", scope={"user": ""}) == "own_state"


def test_a_user_scope_does_not_make_live_questions_cacheable():
    assert rule_for("What is on my calendar today?", scope={"user": "u1"}) == "time_sensitive"


def test_a_date_in_the_background_does_not_make_a_question_live():
    assert rule_for("I bought a kettle yesterday. How do I descale it?") == "cacheable"
    assert rule_for("I bought a kettle. Will it ship today?") == "time_sensitive"


def test_pasted_material_is_not_taken_for_the_question():
    article = "The mill opened in 1850. Today it is a museum. It has three floors. " * 200
    assert rule_for(f"Read this. {article} When did it open?") == "cacheable"
    assert rule_for(f"Read this. {article} Is it open today?") == "time_sensitive"
    assert rule_for(f"{article} Where is my order? {article}") == "own_state"


@pytest.mark.parametrize(
    ("instructions", "question", "rule"),
    [
        ("Be brief.\nWhat's the weather in {question}?", "New York", "time_sensitive"),
        ("Tell me a joke about {question}", "cats", "creative"),
        ("You are a poet. Write a short poem on the user's topic.", "the sea", "creative"),
        ("Book a table at {question}", "Luigi's", "side_effect"),
        ("Today is Monday. Never write a poem. Send my regards.", "What is DNS?", "cacheable"),
        ("Answer from the latest documents: {question}", "explain the returns policy", "cacheable"),
        ("{question} Use the latest documents.", "explain the returns policy", "cacheable"),
    ],
)
def test_a_template_can_set_the_task(instructions, question, rule):
    assert rule_for(question, instructions=instructions) == rule


TICKETS = ["Please cancel my account.", "Where is my order?", "Is the site down today?"]


@pytest.mark.parametrize("ticket", TICKETS)
def test_a_message_that_is_only_labelled_asks_for_nothing(ticket):
    assert rule_for(ticket) != "cacheable"
    assert rule_for(ticket, is_data=True) == "cacheable"
    assert rule_for(ticket, instructions="Classify the ticket: billing or other.") == "cacheable"
    assert rule_for(ticket, instructions="Classify the ticket, and then answer it.") != "cacheable"
    assert rule_for(ticket, instructions="You are a bank. Spell out numbers.") != "cacheable"


def test_structured_output_still_keeps_secrets_and_jokes_out():
    assert rule_for("My password is hunter22", is_data=True) == "secret"
    assert rule_for("Tell me a joke about cats", is_data=True) == "creative"


@pytest.mark.parametrize(
    ("question", "rule"),
    [("What's the weather in Oslo?", "time_sensitive"), ("Where is my order?", "own_state")],
)
def test_an_agent_may_store_what_its_tools_answer_and_nothing_else(question, rule):
    first = Request(question, parts={"tools": "look_up"})
    second = Request(question, parts={"tools": "look_up", "tool_results": "found"})
    assert POLICY.refusal(first) is POLICY.refusal(second) is None
    assert POLICY.answer_refusal(first, Answer("I don't know yet.", is_tool_call=True)) is None
    assert POLICY.answer_refusal(second, Answer("All is well.")) is None
    assert POLICY.answer_refusal(first, Answer("All is well.")).name == rule
    assert rule_for(question, parts={"tools": ""}) == rule


def test_tools_do_not_let_a_command_in():
    assert rule_for("Cancel my order", parts={"tools": "look_up"}) == "side_effect"


def test_any_text_gets_a_verdict_that_does_not_quote_it():
    chance = random.Random(0)
    pieces = [*"\0\ud800İß²٣😀@+()$'`.:=\n ", "0", "12345", "+44", "password", "my", "{question}"]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(1, 20))) + " zebra"
        request = Request(text, instructions=text[::-1] + text)
        for reason in POLICY.refusal(request), POLICY.answer_refusal(request, Answer(text, [text])):
            assert "zebra" not in str(reason)
