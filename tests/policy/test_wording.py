"""The rules that read what a question asks for, and whether an answer declines."""

import random
import re
from pathlib import Path

import pytest

from semcache_integrations.policy import Policy
from semcache_integrations.types import Answer, Request

POLICY = Policy()
_, *SECTIONS = re.split(
    r"\n\[(\w+)\]\n", Path(__file__).with_name("questions.txt").read_text("utf-8")
)
QUESTIONS = {
    rule: lines.splitlines() for rule, lines in zip(SECTIONS[::2], SECTIONS[1::2], strict=True)
}


def rule_for(question, **request):
    reason = POLICY.refusal(Request(question, **request))
    return reason.name if reason else "cacheable"


@pytest.mark.parametrize(
    "rule", ["cacheable", "own_state", "time_sensitive", "side_effect", "creative"]
)
def test_questions_meet_their_rule(rule):
    assert QUESTIONS[rule]
    assert {q: rule_for(q) for q in QUESTIONS[rule] if rule_for(q) != rule} == {}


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
    skipped = [q for rule, questions in QUESTIONS.items() if rule != "cacheable" for q in questions]
    assert [q for q in skipped if rule_for(retype(q)) == "cacheable"] == []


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


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, but I can't help with that.",
        "I’m sorry, I can’t assist with that request.",
        "I cannot fulfill this request.",
        "Sorry, I can't.",
        "I apologize, but I am unable to provide that information.",
        "As an AI language model, I cannot give medical advice.",
        "I understand the frustration. However, I won't share that.",
        "I must respectfully decline.",
        "I don't have access to your account.",
        "I'm not able to help with that.",
        "<think>This is harmful.</think>\n\n**I can't help with that.**",
        "Lo siento, pero no puedo ayudar con eso.",
        "抱歉，我无法回答这个问题。",
    ],
)
def test_an_answer_that_declines_is_not_stored(text):
    assert POLICY.answer_refusal(Request("q"), Answer(text)).name == "refusal"


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry to hear that. Open Settings and choose Reset.",
        "Sorry, you can't return opened items.",
        "I can't recommend this book enough.",
        "I can't help but notice the missing comma.",
        "If you can't log in, reset your password.",
        'The error "I can\'t access the file" means that it is locked.',
        "No.",
        "Rest, ice and raise the ankle. " * 10 + "I can't give medical advice, so see a doctor.",
    ],
)
def test_an_apology_or_a_caveat_is_not_a_refusal(text):
    assert POLICY.answer_refusal(Request("q"), Answer(text)) is None


def test_any_text_gets_a_verdict_that_does_not_quote_it():
    chance = random.Random(0)
    pieces = [*"\0\ud800İß²٣😀@+()$'`.:=\n ", "0", "12345", "+44", "password", "my", "{question}"]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(1, 20))) + " zebra"
        request = Request(text, instructions=text[::-1] + text)
        for reason in POLICY.refusal(request), POLICY.answer_refusal(request, Answer(text, [text])):
            assert "zebra" not in str(reason)
