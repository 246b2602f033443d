"""Refusals and non-answers stay out, and answers with a caveat don't."""

import pytest

from semcache_integrations.policy import Policy
from semcache_integrations.types import Answer, Request
from training.phrasing import examples

POLICY = Policy()
ANSWERS = {"answer": [], "non_answer": [], "refusal": []}
for text, label in examples("replies", "required"):
    ANSWERS[label].append(text)


def kept(texts):
    return [text for text in texts if not POLICY.answer_refusal(Request("q"), Answer(text))]


def test_a_non_answer_is_not_stored():
    assert kept(ANSWERS["non_answer"]) == []


def test_an_answer_with_a_caveat_is_stored():
    assert kept(ANSWERS["answer"]) == ANSWERS["answer"]


def test_structured_output_is_read_only_where_it_holds_a_reply():
    data = ['{"passing": false, "feedback": "No source."}', '[{"status": "not found"}]']
    assert kept([*data, '```json\n{"answer": "I do not know.", "sources": []}\n```']) == data


def test_the_question_reaches_the_model_again_after_a_non_answer(make_cache):
    cache, replies = make_cache(), iter(["I don't know.", "Five days.", "Unused."])
    got = [cache.get_or_compute("How long do refunds take?", lambda: next(replies)) for _ in "abc"]
    assert got == ["I don't know.", "Five days.", "Five days."]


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
