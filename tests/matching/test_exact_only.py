import pytest

from semcache_integrations.matching import Matcher


@pytest.mark.parametrize(
    ("reason", "question"),
    [
        ("code", '{"user": "a", "active": true}'),
        ("code", 'Is this valid? {"retries": 3}'),
        ("code", "What does this do?\n```\nls\n```"),
        ("code", "Why does this fail?\nif x:\n    pass"),
        ("code", "What does len(items) return?"),
        ("code", "SELECT name FROM users WHERE id = 1"),
        ("code", "name: web\nreplicas: 3"),
        ("too_long", "Why is it so? " * 70),
        ("too_long", "x" * 1_000_000),
        ("unknown_language", "What is \ud800?"),
        ("wording_task", "Translate to French: I bought a car"),
        ("wording_task", "Could you please summarise the plot?"),
        ("wording_task", "Proofread my cover letter"),
        ("wording_task", "Fix the grammar: he go to school"),
        ("wording_task", "Count the words in this line"),
        ("wording_task", "How many letters are in colour?"),
        ("wording_task", "How do you say big in German?"),
        ("wording_task", "Does this sound rude: send it by Friday"),
        ("wording_task", "Are there any typos in this sentence? We recieved it."),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_text_whose_wording_matters_matches_exactly(reason, question):
    assert Matcher().exact_only(question).name == reason


@pytest.mark.parametrize(
    "question",
    [
        "How do I count rows in SQL?",
        "How do I extract a zip file?",
        "How do I filter tasks by label?",
        "How many credits is this course?",
        "how do i configure nginx with certbot on ubuntu",
        "reset pasword",
        "Is the café open on holidays (and weekends)?",
        "I have two questions:\n- Is it open?\n- Is it free?",
    ],
)
def test_an_ordinary_question_matches_by_meaning(question):
    assert Matcher().exact_only(question) is None


def test_instructions_can_set_a_wording_task():
    assert Matcher().exact_only("I bought a car", "Correct the text.").name == "wording_task"
    assert Matcher().exact_only("I bought a car", "Answer briefly.") is None
