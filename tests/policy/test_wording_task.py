"""A task about the message itself matches exactly, and any other by meaning."""

import pytest

from semcache_integrations.policy import Policy, asks_about_wording
from semcache_integrations.types import Answer, Request
from training.phrasing import examples

INSTRUCTIONS = examples("instructions", "required")
MESSAGE = "hi, how do i cancle my subscription?"
REPLY = 'Open **Settings** → **Billing**, and click "Cancel subscription".'


def shows_task(answer, instructions="Do as we agreed.", message=MESSAGE):
    return bool(Policy().exact_answer(Request(message, instructions=instructions), Answer(answer)))


def is_exact(instructions):
    return asks_about_wording(MESSAGE, instructions) or shows_task(REPLY, instructions)


def test_a_task_about_the_message_matches_exactly():
    assert {is_exact(text) for text, label in INSTRUCTIONS if label == "wording_task"} == {True}


@pytest.mark.parametrize("layout", ["{task}\n{facts}", "{facts}\n{task}"])
def test_a_long_prompt_does_not_hide_its_task(layout):
    facts = "The shop opens at nine. Parcels go out on weekdays, and arrive within a week. " * 30
    assert is_exact(layout.format(task="Fix the spelling in the user's message.", facts=facts))
    assert not is_exact(layout.format(task="Answer the user's question.", facts=facts))


def test_an_ordinary_prompt_matches_by_meaning():
    assert [text for text, label in INSTRUCTIONS if label == "ordinary" and is_exact(text)] == []


def test_the_stock_answering_prompts_of_llamaindex_match_by_meaning():
    from llama_index.core.agent.react.prompts import REACT_CHAT_SYSTEM_HEADER
    from llama_index.core.chat_engine import condense_plus_context, context
    from llama_index.core.prompts import chat_prompts, default_prompts
    from llama_index.core.query_engine.citation_query_engine import CITATION_QA_TEMPLATE

    templates = [
        REACT_CHAT_SYSTEM_HEADER,
        context.DEFAULT_CONTEXT_TEMPLATE,
        context.DEFAULT_REFINE_TEMPLATE,
        condense_plus_context.DEFAULT_CONTEXT_PROMPT_TEMPLATE,
        CITATION_QA_TEMPLATE.get_template(),
        chat_prompts.CHAT_TEXT_QA_PROMPT.get_template(),
        chat_prompts.CHAT_REFINE_PROMPT.get_template(),
        default_prompts.DEFAULT_TEXT_QA_PROMPT_TMPL,
        default_prompts.DEFAULT_TREE_SUMMARIZE_TMPL,
        default_prompts.DEFAULT_TEXT_TO_SQL_TMPL,
    ]
    assert [t for t in templates if is_exact(t.replace("{query_str}", "{question}"))] == []


@pytest.mark.parametrize(
    ("instructions", "answer"),
    [
        ("It is billing, tech or sales.", "Billing."),
        ("Queues:\n- Account access\n- Refund request\n", "**Refund request**"),
        ("We use CALM and UPSET.", "CALM: nothing suggests that they are in a hurry to leave us."),
        ("We use low/high.", '{"reason": "They ask how it is done, no more.", "risk": "low"}'),
        ("We use 'keep' or 'drop'.", "Label: keep"),
    ],
)
def test_a_label_from_the_instructions_shows_the_task(instructions, answer):
    assert shows_task(answer, instructions)
    assert not shows_task(answer, "Answer from the handbook.")


@pytest.mark.parametrize(
    "answer",
    [
        "No mistakes.",
        "Your message is polite, though a little informal for a first contact with a company.",
        "The customer seems calm.",
        "“cancle” should be spelled with the e first.",
        "Hi, how do I cancel my subscription?",
        f'You said "{MESSAGE}", which is seven words.',
    ],
)
def test_an_answer_about_the_message_shows_the_task(answer):
    assert shows_task(answer)


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        ("Can I return an opened item?", "You can return an opened item."),
        ("Where are the Settings?", "Go to **Settings** → **General**."),
        ("How do I change the language?", "Choose Language in the menu."),
        ("How long do refunds take?", "14 days"),
        ("Is there a free plan?", "Thanks for your message! Yes, there is."),
    ],
)
def test_an_answer_that_shares_words_with_the_prompt_shows_no_task(message, answer):
    assert not shows_task(answer, "Answer from these facts. Refunds: 14 days.", message)


def test_an_earlier_turn_can_set_the_task():
    assert asks_about_wording("Translate all that I say into French.")
    assert asks_about_wording("From now on, point out my mistakes.")
    assert not asks_about_wording("My message won't send. What should I do?")


@pytest.mark.parametrize(("answer", "hits"), [("billing", False), ("Open Settings.", True)])
def test_a_label_is_served_for_its_exact_text_only(make_cache, answer, hits):
    cache = make_cache()

    def ask(question, reply):
        instructions = "Answer customers' questions. We have two desks: billing or tech."
        return cache.get_or_compute(question, lambda: reply, instructions=instructions)

    ask("How do I reset my password?", answer)
    assert ask("How do I reset my password?", "fresh") == answer
    assert (ask("how can I reset my password", "fresh") == answer) is hits
