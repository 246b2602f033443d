import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar

import pytest
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata, MockLLM
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.query_engine import CustomQueryEngine
from pydantic import PrivateAttr

from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import OTHER, QUESTION, REWORDING, make_engine, make_llm, mark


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
    n: int = 0
    prompts: list = []  # noqa: RUF012
    last: str = ""
    total: ClassVar[int] = 0
    _seen: dict = PrivateAttr(default_factory=dict)
    _lock: object = PrivateAttr(default_factory=threading.Lock)

    def reply(self, prompt):
        with self._lock:
            self.n += 1
            self.prompts.append(prompt)
            self.last = self._seen[self.n] = prompt
            Counting.total += 1
        time.sleep(0.02)
        return "An answer."


class Scripted(Local):
    script: list

    def reply(self, prompt):
        return self.script.pop(0)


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
        lambda word: Scripted(script=[word]),
        saying,
        lambda word: Local(completion_to_prompt=prefixing([word])),
        lambda word: Local(completion_to_prompt=Prefix(word).add),
    ],
)
def test_custom_llms_share_answers_only_if_they_are_alike(index, cache, make):
    engines = [attach(make_engine(index, make(word)), cache) for word in ("a", "b", "a", "b")]
    assert [bool(mark(each.query(QUESTION))) for each in engines] == [False, False, True, True]


def test_an_object_that_cannot_be_read_equals_only_itself(index, cache):
    first, second = (attach(make_engine(index, holding(object())), cache) for _ in range(2))
    first.query(QUESTION)
    assert mark(first.query(QUESTION))
    assert not mark(second.query(QUESTION))


def test_what_the_app_changes_between_calls_counts(index, cache, monkeypatch):
    llm = Scripted(script=["One.", "Unused."])
    engine = attach(make_engine(index, llm), cache)
    assert str(engine.query(QUESTION)) == str(engine.query(QUESTION)) == "One."
    llm.script = ["Two.", "Three."]
    assert str(engine.query(QUESTION)) == "Two."
    monkeypatch.setattr(Local, "house", "ornate")
    assert str(engine.query(QUESTION)) == "Three."


@pytest.mark.parametrize("streaming", [False, True])
async def test_counters_and_logs_cause_no_misses(index, cache, ask, streaming):
    llm = Counting()
    engine = attach(make_engine(index, llm, streaming=streaming), cache)
    await ask(engine, QUESTION)
    await ask(engine, OTHER)
    await ask(make_engine(index, llm, streaming=streaming), QUESTION)
    assert mark((await ask(engine, REWORDING))[1])
    assert llm.n == 3
    assert mark(attach(make_engine(index, Counting()), cache).query(OTHER))


def test_a_count_of_calls_may_start_anywhere_and_be_reset(index, cache):
    class Metered(Local):
        calls: int = 5

        def reply(self, prompt):
            self.calls += 1
            return "An answer."

    llm = Metered()
    engine = attach(make_engine(index, llm), cache)
    engine.query(QUESTION)
    llm.calls = 0
    assert mark(engine.query(QUESTION))


def test_threads_make_one_call_to_an_llm_that_keeps_a_log(index, cache):
    llm = Counting()
    engine = attach(make_engine(index, llm), cache)
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(engine.query, [QUESTION, OTHER] * 16))
    assert llm.n == 2


def test_a_class_made_in_a_function_hits_in_another_process(tmp_path, index, make_cache):
    path = tmp_path / "answers.db"
    attach(make_engine(index, saying("Hello.")), make_cache(path)).query(QUESTION)
    code = f"""
from semcache_integrations import SemanticCache
from tests.llamaindex.corpus import make_index
from tests.llamaindex.test_identity import *
engine = attach(make_engine(make_index(), saying("Hello.")), SemanticCache({str(path)!r}))
assert mark(engine.query(QUESTION))
"""
    environment = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


def test_a_custom_engines_settings_count_and_its_log_does_not(cache):
    class Rows(CustomQueryEngine):
        limit: int = 1
        last: str = ""

        def custom_query(self, query_str):
            self.last = query_str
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
