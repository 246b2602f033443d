"""Engines that are made of other engines."""

import json
from contextlib import suppress

import openai
import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.base_selector import BaseSelector, SelectorResult, SingleSelection
from llama_index.core.query_engine import RouterQueryEngine, SubQuestionQueryEngine
from llama_index.core.question_gen import LLMQuestionGenerator
from llama_index.core.response_synthesizers import get_response_synthesizer
from llama_index.core.selectors import LLMMultiSelector
from llama_index.core.tools import QueryEngineTool

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import (
    OTHER,
    QUESTION,
    REWORDING,
    document,
    make_engine,
    make_index,
    mark,
    texts,
)
from tests.provider_server import Reply


class ByRole(BaseSelector):
    choice = 0

    def _select(self, choices, query):
        return SelectorResult(selections=[SingleSelection(index=self.choice, reason="role")])

    async def _aselect(self, choices, query):
        return self._select(choices, query)

    def _get_prompts(self):
        return {}

    def _update_prompts(self, prompts):
        pass


@pytest.fixture
def indexes():
    return {name: make_index([document(name)]) for name in ("password", "refund")}


@pytest.fixture
def tools(indexes, llm):
    return [
        QueryEngineTool.from_defaults(make_engine(index, llm), name, f"About each {name}")
        for name, index in indexes.items()
    ]


def plan(*tools):
    questions = {"password": "Where are passwords reset?", "refund": OTHER, "unknown": OTHER}
    items = [{"sub_question": questions[tool], "tool_name": tool} for tool in tools]
    return json.dumps({"items": items})


def choose(*numbers):
    return json.dumps([{"choice": number, "reason": "It fits."} for number in numbers])


def sub_questions(tools, llm, **options):
    generator = LLMQuestionGenerator.from_defaults(llm)
    synthesizer = get_response_synthesizer(llm)
    return SubQuestionQueryEngine(generator, synthesizer, tools, verbose=False, **options)


@pytest.mark.parametrize("use_async", [False, True])
async def test_sub_questions_hit_with_no_llm_call(
    tools, indexes, llm, server, cache, ask, use_async
):
    engine = attach(sub_questions(tools, llm, use_async=use_async), cache)
    server.script(plan("password", "refund"))
    text, first = await ask(engine, QUESTION)
    again, hit = await ask(engine, REWORDING)
    assert (again, texts(hit), server.calls) == (text, texts(first), 4)
    indexes["refund"].update_ref_doc(document("refund", "Refunds have ended."))
    server.script(plan("password", "refund"))
    assert "Refunds have ended." in texts((await ask(engine, QUESTION))[1])
    assert cache.invalidate(sources=["refund"]) >= 1


@pytest.mark.parametrize(
    "script", [[plan("password", "unknown")], [plan("password", "refund"), Reply(status=400)]]
)
def test_an_answer_that_lost_a_sub_question_is_not_stored(tools, llm, server, cache, script):
    server.script(*script)
    # Early releases raise, and later ones answer without it.
    with suppress(KeyError, openai.BadRequestError):
        attach(sub_questions(tools, llm), cache).query(QUESTION)
        assert cache.stats().not_stored == {"run_failed": 1}
    assert cache.stats().entries == 0


@pytest.mark.parametrize("choices", [(1,), (1, 2)])
async def test_a_router_hits_with_no_llm_call(tools, indexes, llm, server, cache, ask, choices):
    engine = attach(RouterQueryEngine(LLMMultiSelector.from_defaults(llm), tools, llm), cache)
    server.script(choose(*choices))
    text, first = await ask(engine, QUESTION)
    calls = server.calls
    again, hit = await ask(engine, REWORDING)
    assert (again, texts(hit), server.calls) == (text, texts(first), calls)
    assert hit.metadata["selector_result"] == first.metadata["selector_result"]
    assert not mark(tools[0].query_engine.query(QUESTION))
    indexes["password"].delete_ref_doc("password")
    server.script(choose(*choices))
    assert not mark((await ask(engine, QUESTION))[1])


async def test_an_apps_own_selector_is_asked_again(tools, llm, cache, ask):
    selector = ByRole()
    engine = attach(RouterQueryEngine(selector, tools, llm), cache)
    await ask(engine, QUESTION)
    assert mark((await ask(engine, REWORDING))[1])
    selector.choice = 1
    assert (await ask(engine, QUESTION))[0] == "Answer 2."


async def test_a_router_streams_what_its_engine_streams(index, llm, cache, ask):
    tool = QueryEngineTool.from_defaults(make_engine(index, llm, streaming=True))
    engine = attach(RouterQueryEngine(ByRole(), [tool], llm), cache)
    _, first = await ask(engine, QUESTION)
    text, hit = await ask(engine, QUESTION)
    assert (text, type(hit)) == ("Answer 1.", type(first))


def test_a_reported_hit_does_not_live_on_in_an_outer_entry(tools, llm, cache):
    attach(tools[0].query_engine, cache).query(QUESTION)
    engine = attach(RouterQueryEngine(ByRole(), tools, llm), cache)
    cache.report_wrong(mark(engine.query(REWORDING))["id"])
    assert str(engine.query(REWORDING)) == "Answer 2."


def test_one_engine_that_cannot_be_checked_refuses_the_whole(tools, llm, cache):
    with pytest.raises(ConfigurationError, match="object"):
        attach(
            RouterQueryEngine(ByRole(), [*tools, QueryEngineTool.from_defaults(object())], llm),
            cache,
        )


async def test_an_agents_tool_hits_inside_the_callers_scope(engine, llm, server, cache):
    agent = FunctionAgent(tools=[QueryEngineTool.from_defaults(engine, "help")], llm=llm)

    def respond(body):
        last = body["messages"][-1]
        if "tools" not in body:
            return f"Answer {server.calls}."
        if last["role"] == "tool":
            return last["content"]
        return Reply(tool=("help", {"input": last["content"]}))

    async def answer(tenant, question):
        with cache.scope(tenant=tenant):
            return str(await agent.run(question))

    server.respond = respond
    assert await answer("a", QUESTION) == await answer("a", REWORDING) == "Answer 2."
    assert await answer("b", QUESTION) != "Answer 2."


def test_an_attached_llm_keeps_a_plan_of_sub_questions(tools, llm, server, cache):
    engine = sub_questions(tools, attach(llm, cache), use_async=False)
    server.script(plan("password", "refund"))
    assert str(engine.query(QUESTION)) == str(engine.query(QUESTION))
    assert server.calls == 4
