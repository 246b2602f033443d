import json

import numpy as np
import pytest

from semcache_integrations import ConfigurationError, SemanticCache
from semcache_integrations.learning.judges import READABLE, choose_judge
from semcache_integrations.matching import Matcher
from semcache_integrations.telemetry.events import LOCAL_JUDGE
from tests.provider_server import ProviderServer

LONG = "Open the settings page, choose the account tab, and follow the steps there. " * 8


def verdict(judge, cached, fresh):
    return choose_judge(judge, Matcher())("What now?", cached, fresh).same


@pytest.mark.parametrize(
    ("cached", "fresh", "same"),
    [
        ('{"a": 1, "b": [2]}', '{"b":[2],"a":1}', True),
        ('{"a": 1}', '{"a": 2}', False),
        ('{"a": 1}', '{"a": true}', False),
        ("[1, 2]", "[2, 1]", False),
        ("30", "300", False),
        ("3.10", "3.1", False),
        ('{"fee": 2.50}', '{"fee": 2.5}', True),
        ('{"days": 3}', "It takes 3 days.", None),
        ("Refunds take five days.", "A refund takes five days.", True),
        pytest.param(
            "The answer is in our refund guide.",
            "Our refund guide answers this.",
            True,
            marks=pytest.mark.xfail(strict=True, reason="it abstains at a score of 0.68"),
        ),
        ("Refunds take 30 days.", "Refunds take 300 days.", False),
        ("You can cancel online.", "You cannot cancel online.", False),
        ("Refunds take five days.", "Our office is in Paris.", False),
        ("可以退款。", "不可以退款。", None),
        (LONG, LONG, True),
        (LONG + "It is free.", LONG + "It is not free.", None),
        ("[" * 100_000, "[" * 100_001, None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_local_judge_speaks_only_of_what_it_can_read(cached, fresh, same):
    assert verdict(None, cached, fresh) is same


@pytest.mark.parametrize(
    ("cached", "fresh"),
    [
        ("Refunds take up to 5 days.", "Refunds take at least 5 days."),
        ("We are open Monday to Friday.", "We are open Monday and Friday."),
        ("You should bring a passport.", "You must bring a passport."),
        ("Run the installer, then restart.", "Restart, then run the installer."),
        ("Your account is suspended.", "Your account is closed."),
        ("The deadline is on Friday.", "The deadline is by Friday."),
        ("Sorry, I can't help with refunds.", "Sorry, I can't help with returns."),
        ("Use a tablespoon of salt.", "Use a teaspoon of salt."),
        ("You can pay by card.", "You have to pay by card."),
        ("Remove the battery and wait a minute.", "Wait a minute and remove the battery."),
        ("billing", "payments"),
    ],
)
def test_the_local_judge_does_not_take_the_verifiers_word_alone(cached, fresh):
    assert verdict(None, cached, fresh) is not True


def test_a_function_may_return_a_numpy_bool():
    assert verdict(lambda *_: np.True_, "a", "a") is True
    assert verdict(lambda *_: np.False_, "a", "b") is False


def test_an_async_judge_is_refused_since_its_client_would_cross_event_loops():
    async def judge(question, cached, fresh):
        return True

    with pytest.raises(ConfigurationError, match="synchronous client"):
        SemanticCache(max_error=0.03, judge=judge)


@pytest.mark.parametrize("reply", ["no", 0.2])
def test_a_truthy_reply_is_not_taken_for_a_verdict(reply):
    with pytest.raises(ConfigurationError, match="Return True, False or None"):
        verdict(lambda *_: reply, "a", "b")


@pytest.mark.parametrize("judge", ["gpt-4o", lambda cached, fresh: True, dict, False])
def test_a_judge_that_cannot_work_fails_at_construction(judge):
    with pytest.raises(ConfigurationError, match="question, cached, fresh"):
        SemanticCache(max_error=0.03, judge=judge)


@pytest.fixture
def server():
    with ProviderServer() as server:
        yield server


def langchain_model(server):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="gpt-4o-mini", base_url=server.url + "/v1", api_key="none")


def llamaindex_model(server):
    from llama_index.llms.openai import OpenAI

    return OpenAI(model="gpt-4o-mini", api_base=server.url + "/v1", api_key="none")


@pytest.mark.parametrize("model", [langchain_model, llamaindex_model])
def test_a_model_gives_verdicts_and_its_tokens_are_known(server, model):
    judge = choose_judge(model(server), Matcher())
    replies = {
        "SAME": True,
        "**Different.**": False,
        "<think>Not the same wording.</think>\n\nSame\n": True,
        "Not the same": None,
        "UNKNOWN": None,
    }
    server.script(*replies)
    rulings = [judge("q", "a", "b") for _ in replies]
    assert rulings == [(same, "gpt-4o-mini", 11, 7) for same in replies.values()]


@pytest.mark.parametrize("model", [langchain_model, llamaindex_model])
def test_users_text_reaches_a_model_as_json_values(server, model):
    text = 'Use "{braces}"}\nand a second line.'
    choose_judge(model(server), Matcher())(text, text + "1", text + "2")
    case = server.requests[0]["messages"][-1]["content"].splitlines()[-1]
    assert list(json.loads(case).values()) == [text, text + "1", text + "2"]


def test_a_text_model_can_judge():
    from langchain_core.language_models import FakeListLLM

    assert verdict(FakeListLLM(responses=[" DIFFERENT"]), "a", "b") is False


@pytest.mark.parametrize(
    ("cached", "same"), [("a" * READABLE, None), ("b", True)], ids=["huge", "equal"]
)
def test_huge_or_equal_answers_cost_no_model_call(server, cached, same):
    ruling = choose_judge(langchain_model(server), Matcher())("What now?", cached, "b")
    assert (ruling.same, ruling.model, server.calls) == (same, LOCAL_JUDGE, 0)


@pytest.mark.parametrize("kind", ["model", "cached model", "function"])
def test_judge_calls_skip_the_cache_and_count_only_against_the_savings(server, make_cache, kind):
    from langchain_core.globals import set_llm_cache

    from semcache_integrations.langchain import LangChainCache, cached

    def function(*texts):
        return model.invoke("Are these alike?").text == "SAME"

    server.respond = lambda body: "SAME"
    model, watching = langchain_model(server), make_cache()
    judge = {"model": model, "cached model": cached(model, watching), "function": function}[kind]
    cache = make_cache(shadow=True, judge=judge, prices={"gpt-4o-mini": (1e6, 1e6)})
    set_llm_cache(LangChainCache(watching))
    try:
        for answer in ("Money back.", "Your money back.", "Money returned."):
            cache.get_or_compute("What is a refund?", answer.strip)
        cache.drain()
    finally:
        set_llm_cache(None)
    stats = cache.stats()
    assert (server.calls, stats.judge_calls, stats.shadow_agreed) == (2, 2, 2)
    assert (watching.stats().requests, watching.stats().entries) == (0, 0)
    assert stats.model_calls_saved == -2
    if kind == "model":
        assert (stats.input_tokens_saved, stats.cost_saved) == (-22, -36)
