import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from typing import ClassVar

import pytest
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata, MockLLM
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.query_engine import CustomQueryEngine
from pydantic import PrivateAttr

from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import OTHER, QUESTION, REWORDING, call, make_engine, make_llm, mark


class Local(CustomLLM):
    tone: str = "dry"
    house: ClassVar[str] = "plain"
    _model: object = PrivateAttr(None)

    @property
    def metadata(self):
        return LLMMetadata()

    def reply(self, prompt):
        return f"A {self.tone} answer."

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=self.reply(prompt))

    @llm_completion_callback()
    def stream_complete(self, prompt, formatted=False, **kwargs):
        text = self.reply(prompt)
        yield CompletionResponse(text=text, delta=text)


class Counting(Local):
    calls: int = 0

    def reply(self, prompt):
        self.calls += 1
        return "An answer."


class Remembering(Local):
    messages: list = []  # noqa: RUF012

    def reply(self, prompt):
        self.messages.append(prompt)
        return f"You have said {len(self.messages)} things."


@dataclass
class Prefix:
    word: str

    def add(self, prompt):
        return self.word + prompt


def prefixing(words):
    return lambda prompt: words[0] + prompt


def holding(model):
    llm = Local()
    llm._model = model
    return llm


def saying(words):
    class Made(Local):
        @llm_completion_callback()
        def complete(self, prompt, formatted=False, **kwargs):
            return CompletionResponse(text=words)

    return Made()


@pytest.mark.parametrize(
    "make",
    [
        lambda word: Local(tone=word),
        holding,
        lambda word: holding({"style": [word]}),
        lambda word: holding(make_llm("http://127.0.0.1:9", system_prompt=word)),
        saying,
        lambda word: Local(completion_to_prompt=prefixing([word])),
        lambda word: Local(completion_to_prompt=Prefix(word).add),
    ],
)
def test_custom_llms_share_answers_only_if_they_are_alike(index, cache, make):
    engines = [attach(make_engine(index, make(word)), cache) for word in ("a", "b", "a", "b")]
    assert [bool(mark(each.query(QUESTION))) for each in engines] == [False, False, True, True]


def test_an_edit_under_llamaindexs_decorator_makes_another_llm(cache, monkeypatch):
    source = """
class Edited(Local):
    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text={!r})
"""
    for words in ("Call us.", "Write to us."):
        exec(source.format(words), names := dict(globals()))
        monkeypatch.setitem(globals(), "Edited", names["Edited"])
        assert attach(names["Edited"](), cache).complete(QUESTION).text == words


def test_an_object_that_cannot_be_read_equals_only_itself(index, cache):
    first, second = (attach(make_engine(index, holding(object())), cache) for _ in range(2))
    first.query(QUESTION)
    assert mark(first.query(QUESTION))
    assert not mark(second.query(QUESTION))


def test_what_the_app_changes_between_calls_counts(index, cache, monkeypatch):
    llm = Local()
    engine = attach(make_engine(index, llm), cache)
    engine.query(QUESTION)
    llm.tone = "warm"
    assert str(engine.query(QUESTION)) == "A warm answer."
    monkeypatch.setattr(Local, "house", "ornate")
    assert not mark(engine.query(QUESTION))


def test_an_llm_that_keeps_the_conversation_hears_every_turn(cache):
    for llm in (attach(Remembering(), cache), attach(Remembering(), cache)):
        llm.complete(QUESTION)
        assert llm.complete(OTHER).text == "You have said 2 things."
    assert cache.stats().not_stored == {"settings_changed": 4}


async def test_a_counter_that_is_ignored_causes_no_misses(index, make_cache, ask):
    llm = Counting()
    engine = attach(make_engine(index, llm), make_cache(ignore=["calls"]))
    for question in (QUESTION, OTHER, REWORDING):
        await ask(engine, question)
    assert llm.calls == 2


@pytest.mark.parametrize("method", ["chat", "achat", "stream_chat", "astream_chat"])
async def test_a_call_that_passes_through_several_methods_counts_once(cache, method):
    llm = attach(Local(), cache)
    for question in (QUESTION, REWORDING):
        assert (await call(llm, method, question))[0] == "A dry answer."
    assert (cache.stats().requests, cache.stats().entries) == (2, 1)


def test_a_stream_of_bare_deltas_is_stored_whole(cache):
    class Bare(Local):
        def stream_complete(self, prompt, formatted=False, **kwargs):
            return (CompletionResponse(text=word, delta=word) for word in ("Call ", "us."))

    llm = attach(Bare(), cache)
    list(llm.stream_complete(QUESTION))
    assert llm.complete(QUESTION).text == "Call us."


def test_a_class_made_in_a_function_hits_in_another_process(tmp_path, index, make_cache):
    path = tmp_path / "answers.db"
    attach(make_engine(index, saying("Hello.")), make_cache(path)).query(QUESTION)
    code = f"""
from semcache_integrations import SemanticCache
from tests.llamaindex.corpus import make_index
from tests.llamaindex.test_custom_llms import *
engine = attach(make_engine(make_index(), saying("Hello.")), SemanticCache({str(path)!r}))
assert mark(engine.query(QUESTION))
"""
    environment = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


def test_a_custom_engines_settings_count(cache):
    class Rows(CustomQueryEngine):
        limit: int = 1

        def custom_query(self, query_str):
            return f"{self.limit} rows."

    engine = attach(Rows(), cache, corpus_version=1)
    engine.query(QUESTION)
    assert mark(engine.query(REWORDING))
    engine.limit = 2
    assert str(engine.query(QUESTION)) == "2 rows."


def test_a_pickled_engine_comes_back_uncached(index, cache):
    engine = attach(make_engine(index, MockLLM(max_tokens=3)), cache)
    engine.query(QUESTION)
    revived = pickle.loads(pickle.dumps(engine))
    assert not mark(revived.query(QUESTION))
    assert mark(attach(revived, cache).query(QUESTION))
