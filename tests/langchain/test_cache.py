import subprocess
import sys

import pytest
from langchain_core.caches import BaseCache
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import (
    FakeListChatModel,
    FakeListLLM,
    FakeMessagesListChatModel,
    GenericFakeChatModel,
)
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, Generation
from langchain_tests.integration_tests import AsyncCacheTestSuite, SyncCacheTestSuite

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.langchain import LangChainCache
from tests.langchain.models import QUESTION, REWORDED, Chat, reasons, text


@pytest.mark.usefixtures("alone")
class TestSyncSuite(SyncCacheTestSuite):
    @pytest.fixture
    def cache(self, make_cache):
        return LangChainCache(make_cache())


@pytest.mark.usefixtures("alone")
class TestAsyncSuite(AsyncCacheTestSuite):
    @pytest.fixture
    async def cache(self, make_cache):
        return LangChainCache(make_cache())


def test_a_rewording_is_answered_without_the_model(model):
    assert text(model.invoke(QUESTION)) == text(model.invoke(REWORDED))
    assert model.calls == 1


async def test_sync_and_async_calls_share_answers(model):
    first = text(await model.ainvoke(QUESTION))
    assert first == text(await model.ainvoke(REWORDED)) == text(model.invoke(QUESTION))


@pytest.mark.parametrize(
    "pair",
    [
        ("How do I enable deletion protection?", "How do I disable deletion protection?"),
        ("How much is the annual plan?", "How much is the monthly plan?"),
        ("How do I set the timeout to 30 seconds?", "How do I set the timeout to 300 seconds?"),
        ("How do I submit to the FNAL queue?", "How do I submit to the CERN queue?"),
        ("How do I reset my password?", "How do I reset my password manager?"),
        ("How do I get from Paris to Rome?", "How do I get from Rome to Paris?"),
    ],
)
def test_one_changed_detail_reaches_the_model(pair):
    model = Chat()
    assert model.invoke(pair[0]).text != model.invoke(pair[1]).text


@pytest.mark.parametrize(
    "make",
    [
        lambda a, b: FakeListChatModel(responses=[a, b]),
        lambda a, b: FakeListLLM(responses=[a, b]),
        lambda a, b: FakeMessagesListChatModel(responses=[AIMessage(a), AIMessage(b)]),
        lambda a, b: GenericFakeChatModel(messages=iter([a, b])),
    ],
)
def test_langchains_fake_models_hit_and_stay_apart(make):
    one, other = make("Red.", "Green."), make("Blue.", "Black.")
    replies = [text(model.invoke(QUESTION)) for model in (one, other, one, other)]
    assert replies == ["Red.", "Blue.", "Red.", "Blue."]


def test_a_hit_is_marked_and_costs_no_tokens(cache):
    usage = {"input_tokens": 5, "output_tokens": 3, "total_tokens": 8}
    model = Chat(script=[AIMessage("Open settings.", id="first", usage_metadata=usage)])
    assert model.invoke(QUESTION).response_metadata["semcache"]["outcome"] == "miss"
    exact, semantic = model.invoke(QUESTION), model.invoke(REWORDED)
    assert exact.response_metadata["semcache"]["layer"] == "exact"
    mark = semantic.response_metadata["semcache"]
    assert mark["layer"] == "semantic" and 0.8 < mark["similarity"] < 1 and mark["age"] >= 0
    assert len({"first", exact.id, semantic.id}) == 3
    assert [semantic.usage_metadata[name] for name in usage] == [0, 0, 0]
    assert cache.stats().input_tokens_saved == 10
    assert cache.invalidate(entry=mark["entry_id"]) == 1


def test_the_id_in_a_hit_reports_it_wrong(cache):
    model = Chat()
    first = model.invoke(QUESTION)
    cache.report_wrong(model.invoke(REWORDED).response_metadata["semcache"]["id"])
    assert model.invoke(REWORDED).text != first.text


def test_changing_a_reply_does_not_change_the_next_hit():
    model = Chat(script=[AIMessage([{"type": "text", "text": "Open settings."}])])
    for _ in range(3):
        reply = model.invoke(QUESTION)
        assert reply.text == "Open settings."
        reply.content[0]["text"] = "changed"


def test_an_answer_that_cannot_be_saved_still_reaches_the_app(events):
    model = Chat(script=[AIMessage("Open settings.", additional_kwargs={"raw": object()})])
    assert model.invoke(QUESTION).text == "Open settings."
    assert reasons(events, "not_stored") == ["unstorable"]


def test_an_enormous_prompt_bypasses(model, events):
    model.invoke("word " * 300_000)
    assert len(reasons(events, "bypass")) == 1 and not reasons(events, "stored")


def test_answers_outlive_the_process(tmp_path, make_cache):
    script = f"""
from langchain_core.globals import set_llm_cache
from semcache_integrations import SemanticCache
from semcache_integrations.langchain import LangChainCache
from tests.langchain.models import Chat
with SemanticCache({str(tmp_path / "a.db")!r}) as cache:
    set_llm_cache(LangChainCache(cache))
    print(Chat().invoke("Translate: good morning").text, end="")
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    set_llm_cache(LangChainCache(make_cache(tmp_path / "a.db")))
    model = Chat()
    assert model.invoke("Translate: good morning").text == run.stdout
    assert model.calls == 0


def test_an_app_can_look_up_chat_prompts_itself(cache):
    adapter = LangChainCache(cache)
    answer = [ChatGeneration(message=AIMessage("Open settings."))]
    adapter.update(dumps([HumanMessage(QUESTION)]), "model a", answer)
    assert adapter.lookup(dumps([HumanMessage(REWORDED)]), "model a")[0].text == "Open settings."
    assert adapter.lookup(dumps([HumanMessage(QUESTION)]), "model b") is None


def test_an_llm_string_that_names_no_model_bypasses(cache, events):
    adapter, vague = LangChainCache(cache), "[('_type', 'ollama-llm'), ('stop', None)]"
    adapter.update(QUESTION, vague, [Generation(text="Open settings.")])
    assert adapter.lookup(QUESTION, vague) is None
    assert reasons(events, "bypass") == ["unknown_call"] * 2


class Wrapping(BaseCache):
    def __init__(self, inner, suffix=""):
        self.inner, self.suffix = inner, suffix

    def lookup(self, prompt, llm_string):
        return self.inner.lookup(prompt, llm_string + self.suffix)

    def update(self, prompt, llm_string, return_val):
        self.inner.update(prompt, llm_string + self.suffix, return_val)

    def clear(self):
        self.inner.clear()


def test_what_a_wrapping_cache_adds_is_part_of_the_key(cache, model):
    wrapping = Wrapping(LangChainCache(cache), "a")
    set_llm_cache(wrapping)
    first = text(model.invoke(QUESTION))
    assert text(model.invoke(QUESTION)) == first
    wrapping.suffix = "b"
    assert text(model.invoke(QUESTION)) != first


async def test_a_call_that_a_wrapping_cache_hides_bypasses(cache, model, events):
    set_llm_cache(Wrapping(LangChainCache(cache)))
    assert text(await model.ainvoke(QUESTION)) != text(await model.ainvoke(QUESTION))
    assert reasons(events, "bypass") == ["unknown_call"] * 2


def test_a_path_in_place_of_a_cache_says_what_to_pass():
    with pytest.raises(ConfigurationError, match="SemanticCache"):
        LangChainCache("answers.db")


def test_importing_without_langchain_names_the_extra():
    script = (
        "import sys; sys.modules['langchain_core'] = None; import semcache_integrations.langchain"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "MissingExtraError" in run.stderr and "[langchain]" in run.stderr


def test_a_deep_copy_of_a_model_keeps_its_cache(cache, alone):
    model = Chat(cache=LangChainCache(cache))
    copy = model.model_copy(deep=True)
    assert model.invoke(QUESTION).text == copy.invoke(QUESTION).text
