import pytest

from semcache_integrations.matching.asides import asides, shows
from semcache_integrations.types import Answer

QUESTION = "How do I reset my password?"


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        (f"Hi, I'm Alice. {QUESTION}", "Hi Alice, open Settings."),
        ("this is alice how do i reset my password", "Sure, Alice."),
        ("how do i reset my password im alice btw", "Sure, Alice."),
        (f"{QUESTION} Thanks, Zoë", "Open Settings, ZOË."),
        ("How does Priya reset her password?", "Priya's password is under Settings."),
        (f"My mother is in hospital. {QUESTION}", "I hope your mother is well."),
        ("How do I reset my password while I'm abroad?", "It works abroad too."),
        ("how do i reset my password after my divorce", "Sorry about the divorce."),
        ("how can my daughter reset my password", "Your daughter can open Settings."),
        ("how do i reset the password for priya", "Priya can open Settings."),
        ("how do i reset my password as a dialysis patient", "Dialysis changes nothing."),
    ],
)
def test_an_answer_that_repeats_a_name_or_backstory_is_known(message, answer):
    assert shows(Answer(answer), asides(message, QUESTION))
    assert not shows(Answer("Open Settings to reset your password."), asides(message, QUESTION))
    assert not asides(QUESTION, message)


@pytest.mark.parametrize(
    "message",
    [
        "What are the steps for changing a password?",
        "Good morning all, how can I reset my password please? Thanks!",
        "password reset",
        "How do I reset the password for my account?",
        "how exactly do i reset my pasword online",
        "I've forgotten my password. What should I do?",
        "My login won't let me in. How do I fix that?",
        "What details do I need when I reset a password?",
    ],
)
def test_other_words_for_the_question_are_no_aside(message):
    assert not asides(message, QUESTION)


def test_a_misspelt_topic_is_no_aside_but_a_similar_name_is():
    assert not asides("How do I sort a list in Python?", "sort list pyhton")
    assert asides(f"I'm Daniel. {QUESTION}", f"I'm Daniela. {QUESTION}") == {"daniel"}


@pytest.mark.parametrize(
    "payload",
    [
        {"content": [{"type": "thinking", "thinking": "Alice is locked out."}]},
        {"content": [{"type": "reasoning", "summary": [{"text": "Alice is locked out."}]}]},
        {"blocks": [{"block_type": "thinking", "content": "Alice is locked out."}]},
        {"additional_kwargs": {"reasoning_content": "Alice is locked out."}},
    ],
)
def test_a_models_reasoning_is_part_of_its_answer(payload):
    assert shows(Answer("Open Settings.", payload), {"alice"})
    assert not shows(Answer("Open Settings.", payload), {"bob", "thinking"})
