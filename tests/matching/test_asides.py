import pytest

from semcache_integrations.matching.asides import asides, shows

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
    ],
)
def test_an_answer_that_repeats_a_name_or_backstory_is_known(message, answer):
    assert shows(answer, asides(message, QUESTION))
    assert not shows("Open Settings to reset your password.", asides(message, QUESTION))
    assert not asides(QUESTION, message)


@pytest.mark.parametrize(
    "message",
    [
        "What are the steps for changing a password?",
        "Good morning all, how can I reset my password please? Thanks!",
        "password reset",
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
