import os
import subprocess
import sys

import pytest
from llama_index.core import PromptTemplate
from llama_index.core.prompts import RichPromptTemplate
from pydantic import create_model

from semcache_integrations.llamaindex import attach
from semcache_integrations.llamaindex.fingerprint import EngineFingerprint
from tests.llamaindex.corpus import QUESTION, REWORDING, make_engine, make_llm, mark

URL = "http://127.0.0.1:9"
"""Only described, never called."""
GREETING = RichPromptTemplate("{{ context_str }} {{ query_str }} For age {{ user.age }}.")


class User:
    def __init__(self, age):
        self.age = age


def namespace(index, url=URL, llm=None, **options):
    engine = make_engine(index, make_llm(url, **llm or {}), **options)
    return repr(EngineFingerprint(engine, None, QUESTION, frozenset(), checked=True).parts)


def template(text, **options):
    return {"text_qa_template": PromptTemplate("{context_str}\n{query_str}\n" + text, **options)}


def test_whatever_shapes_the_answer_has_its_own_namespace(index):
    variants = [
        {},
        {"url": URL + "/other"},
        {"llm": {"model": "gpt-4o"}},
        {"llm": {"temperature": 0}},
        {"llm": {"max_tokens": 50}},
        {"llm": {"system_prompt": "Be brief."}},
        {"llm": {"additional_kwargs": {"seed": 1}}},
        {"llm": {"default_headers": {"X-Model": "small"}}},
        {"llm": {"completion_to_prompt": lambda prompt: prompt + "!"}},
        {"llm": {"completion_to_prompt": lambda prompt: prompt + "?"}},
        {"llm": {"api_key": "another"}},
        {"top_k": 3},
        {"response_mode": "refine"},
        {"response_mode": "tree_summarize"},
        {"output_cls": create_model("Steps", first=str)},
        {"output_cls": create_model("Steps", first=int)},
        template("In verse."),
        *({"text_qa_template": GREETING.partial_format(user=User(age))} for age in (9, 40)),
        template("In {style}.", style="verse"),
        template("In {style}.", style="prose"),
    ]
    assert len({namespace(index, **variant) for variant in variants}) == len(variants)


def test_timeouts_and_trace_headers_are_no_part_of_it(index):
    noise = {"timeout": 5, "default_headers": {"X-Request-Id": "17"}}
    assert namespace(index, llm=noise) == namespace(index)


def test_another_process_hits_and_the_store_holds_no_key(tmp_path, index, server, make_cache):
    path = tmp_path / "answers.db"
    cache = make_cache(path)
    attach(make_engine(index, make_llm(server.url, api_key="hunter2")), cache).query(QUESTION)
    cache.close()
    code = f"""
from semcache_integrations import SemanticCache
from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import *
llm = make_llm({server.url!r}, api_key="hunter2")
with SemanticCache({str(path)!r}) as cache:
    print(attach(make_engine(make_index(), llm), cache).query(QUESTION))
"""
    environment = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"Answer 1.\n"
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"hunter2" not in stored
    assert b"settings page" not in stored


def test_changes_after_attaching_count(engine, llm):
    engine.query(QUESTION)
    llm.temperature = 0.3
    assert str(engine.query(QUESTION)) == "Answer 2."
    prompt = PromptTemplate("{context_str} {query_str} Be brief.")
    engine.update_prompts({"response_synthesizer:text_qa_template": prompt})
    assert str(engine.query(QUESTION)) == "Answer 3."


def test_a_change_during_the_call_is_not_stored(engine, llm, server, cache):
    server.respond = lambda body: setattr(llm, "system_prompt", "Be brief.") or "Call us."
    engine.query(QUESTION)
    assert cache.stats().not_stored == {"settings_changed": 1}


def test_what_a_prompt_hook_returns_counts(index, llm, cache):
    user = {"plan": "free"}
    options = template("Plan: {plan}", function_mappings={"plan": lambda **_: user["plan"]})
    engine = attach(make_engine(index, llm, **options), cache)
    engine.query(QUESTION)
    assert mark(engine.query(REWORDING))
    user["plan"] = "gold"
    assert not mark(engine.query(QUESTION))


def test_scopes_keep_callers_apart(engine, cache):
    def answer(tenant):
        with cache.scope(tenant=tenant):
            return str(engine.query(QUESTION))

    assert [answer(tenant) for tenant in "abab"] == ["Answer 1.", "Answer 2."] * 2


@pytest.mark.parametrize(
    ("options", "cached"),
    [
        ({"temperature": 0.9}, False),
        ({"additional_kwargs": {"temperature": 1.2}}, False),
        ({"model": "o3-mini"}, True),
    ],
)
def test_only_a_temperature_that_the_app_set_bypasses(index, server, cache, options, cached):
    engine = attach(make_engine(index, make_llm(server.url, **options)), cache)
    engine.query(QUESTION)
    assert bool(mark(engine.query(QUESTION))) == cached


def test_a_task_set_by_the_instructions_matches_exactly(index, server, llm, cache):
    task = "Translate the user's message into French."
    for engine in (
        make_engine(index, make_llm(server.url, system_prompt=task)),
        make_engine(index, llm, **template(task)),
    ):
        attach(engine, cache).query(QUESTION)
        assert mark(engine.query(QUESTION))
        assert not mark(engine.query(REWORDING))
