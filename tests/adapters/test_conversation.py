import random

import pytest

from semcache_integrations.adapters.conversation import Turn, request_for
from semcache_integrations.adapters.question import is_greeting, points_back
from semcache_integrations.adapters.tools import ToolCall
from semcache_integrations.types import Answer, Hit, Request

QUESTION, REWORDED = "How do I reset my password?", "how can I reset my password"


def chat(*texts):
    return [Turn(("user", "assistant")[i % 2], text) for i, text in enumerate(texts)]


def read(turns, cache, **options):
    return request_for(turns, Request("", parts={"model": "m"}), cache, **options)


def ask(cache, turns, fresh):
    decision = cache.lookup(read(turns, cache))
    if isinstance(decision, Hit):
        return decision.entry.text
    cache.admit(decision, Answer(fresh))
    return fresh


@pytest.mark.parametrize(
    "text",
    [
        "hi",
        "Hiii!! 👋",
        "Good morning, team.",
        "ok thanks a lot",
        "Hello! How can I help you today?",
    ],
)
def test_a_greeting_counts_as_nothing(cache, text):
    assert read(chat(text, "Welcome.", QUESTION), cache) == read(chat(QUESTION), cache)


@pytest.mark.parametrize(
    "text", ["", "ok", "no thanks", "Hi, I'm Ann", "Hola", "thanks, cancel it"]
)
def test_anything_more_or_less_is_no_greeting(text):
    assert not is_greeting(text)


def test_a_name_in_a_greetings_reply_keeps_out_the_answer_that_repeats_it(cache):
    ask(cache, chat("hi", "Welcome back, Ann!", QUESTION), "Open Settings, Ann.")
    assert ask(cache, chat(QUESTION), "Open Settings.") == "Open Settings."


def test_a_question_after_a_code_sample_is_no_tool_result(cache):
    assert read(chat("Show me one", '{"action": "deploy"}', QUESTION), cache).question == QUESTION


def test_a_short_id_is_not_taken_out_of_a_prompt_that_no_template_made(make_cache):
    cache = make_cache(ignore=["user_id"])
    first, second = (
        read([Turn("system", f"Plan {n}."), *chat(QUESTION)], cache, values={"user_id": n})
        for n in "12"
    )
    assert first.parts != second.parts


def test_a_greetings_reply_counts_if_the_next_turn_answers_it(cache):
    first, second = (read(chat("hi", f"Is it about {x}?", "Yes"), cache) for x in ("bills", "mail"))
    assert first.parts != second.parts


@pytest.mark.parametrize(
    ("question", "needs_history"),
    [
        ("How much is it?", True),
        ("And on Android?", True),
        ("What about the annual plan?", True),
        ("What did I ask?", True),
        ("Why?", True),
        ("Does the warranty cover it?", True),
        ("Is it free?", True),
        ("Which one is cheaper?", True),
        ("How long does that take?", True),
        ("I bought some presets, how do I install them?", False),
        ("Is it safe to use a plan that has expired?", False),
        ("How long does it take to get a refund?", False),
        ("Is there a free plan?", False),
    ],
)
def test_a_question_that_points_back_is_known(question, needs_history):
    assert points_back(question) == needs_history


@pytest.mark.parametrize("first", [0, 1])
def test_a_word_that_only_one_chat_said_reaches_no_other(cache, first):
    """The two openings are rewordings, and the model repeats the word in which they differ."""
    openings = ["How do I reset my forgotten password?", "How do I reset my lost password?"]
    for opening in openings:
        assert ask(cache, chat(opening), "Open Settings.") == "Open Settings."
    cache.stored_wording = lambda *_: openings[0]
    for i in (first, 1 - first):
        own = f"You said {openings[i].split()[-2]}."
        assert ask(cache, chat(openings[i], "Open Settings.", "Which word came fifth?"), own) == own


def test_call_ids_do_not_count_but_which_result_answers_which_call_does(cache):
    def step(ids, order):
        calls = [ToolCall("search", {"page": n}, id) for n, id in enumerate(ids)]
        results = [Turn("tool", text, call_id=ids[i]) for i, text in zip(order, "xy", strict=True)]
        return read([*chat(QUESTION), Turn("assistant", "", calls=calls), *results], cache)

    assert step("ab", (0, 1)) == step("cd", (0, 1)) != step("ab", (1, 0))
    assert step("ab", (0, 1)).question == QUESTION and not step("ab", (0, 1)).exact_only


def test_a_welcome_does_not_make_the_first_question_a_later_turn(make_cache):
    turns = [Turn("assistant", "Ask me about Mail."), *chat(QUESTION)]
    assert not read(turns, make_cache(ignore=["history"])).read_only


def test_two_prompts_make_one_request_only_if_they_read_the_same(cache):
    chance, seen = random.Random(0), {}
    pieces = ["a", "b", " ", "a b", "{question}", "\n", "?"]

    def text():
        return "".join(chance.choices(pieces, k=chance.randint(1, 3)))

    for _ in range(3000):
        variables = {"question": text(), "context": text(), "plan": text()}
        order = chance.sample([*variables.values(), text()], k=chance.randint(1, 4))
        turns = [Turn("system", text(), variables=variables)] * chance.randint(0, 1)
        turns.append(Turn("user", "".join(order), variables=variables))
        request = read(turns, cache)
        said = [turn.text.strip() for turn in turns]
        assert seen.setdefault((request.question, *sorted(request.parts.items())), said) == said


def test_an_empty_or_enormous_conversation_bypasses(cache):
    assert read([], cache).uncacheable and read(chat("word " * 300_000), cache).uncacheable


@pytest.mark.parametrize(
    ("reply", "counts"),
    [
        ("Hi! Your insulin order is delayed.", True),
        ("Hello, you owe $40.", True),
        ("Hey, I see you cancelled your plan.", True),
        ("Hello! Hope you're well. Let me know if you have questions about your account.", False),
        ("Hi, I'm the Mail assistant. What do you need?", False),
    ],
)
def test_a_greetings_reply_counts_if_it_tells_of_the_user(cache, reply, counts):
    assert ("history" in read(chat("hi", reply, QUESTION), cache).parts) == counts


def test_a_task_that_an_earlier_turn_set_outlasts_ignoring_the_history(make_cache):
    cache = make_cache(ignore=["history"])
    turns = chat("Translate everything I say into French.", "Sure.", QUESTION)
    assert read(turns, cache).parts != read(chat(QUESTION), cache).parts
