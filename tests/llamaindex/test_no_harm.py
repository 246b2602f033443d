"""The cache adds no LLM call, and takes no event from a tracer."""

import random
from types import SimpleNamespace

import pytest
from llama_index.core import PromptTemplate, Settings
from llama_index.core.callbacks import CallbackManager
from llama_index.core.chat_engine import ContextChatEngine
from llama_index.core.indices.query.query_transform import HyDEQueryTransform
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.span_handlers import SimpleSpanHandler
from llama_index.core.postprocessor import LLMRerank
from llama_index.core.query_engine import (
    CitationQueryEngine,
    RetrieverQueryEngine,
    TransformQueryEngine,
)
from llama_index.core.retrievers import QueryFusionRetriever, VectorIndexRetriever

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.llamaindex import SemanticCacheCallback, attach
from tests.llamaindex.corpus import QUESTION, REWORDING, TEXTS, decision, make_engine, make_llm


def fusion(index, llm):
    return QueryFusionRetriever([VectorIndexRetriever(index)], llm)


def reranked(index, llm):
    return make_engine(index, llm, 4, node_postprocessors=[LLMRerank(llm, top_n=1)])


ENGINES = {
    "fusion": lambda index, llm: RetrieverQueryEngine.from_args(fusion(index, llm), llm),
    "citations": lambda index, llm: CitationQueryEngine(fusion(index, llm), llm),
    "chat": lambda index, llm: ContextChatEngine.from_defaults(fusion(index, llm), llm=llm),
    "reranker": reranked,
    "transform": lambda index, llm: TransformQueryEngine(
        reranked(index, llm), HyDEQueryTransform(llm)
    ),
}


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("kind", ENGINES)
async def test_no_request_costs_more_when_retrieval_calls_an_llm(
    index, llm, server, cache, kind, asynchronous
):
    rng = random.Random(0)

    def respond(body):
        if "Relevance:" in str(body):
            return f"Doc: {rng.randint(1, 2)}, Relevance: 9"
        return rng.choice(list(TEXTS.values()))

    async def cost(engine, question):
        before = server.calls
        if kind == "chat":
            engine.reset()
        ask = getattr(engine, "a" * asynchronous + ("chat" if kind == "chat" else "query"))
        await ask(question) if asynchronous else ask(question)
        return server.calls - before

    server.respond = respond
    uncached = await cost(ENGINES[kind](index, llm), QUESTION)
    engine = attach(ENGINES[kind](index, llm), cache)
    costs = [await cost(engine, question) for question in [QUESTION, QUESTION, REWORDING] * 3]
    assert max(costs) == uncached
    if kind == "transform":
        assert cache.stats().not_stored == {"check_needs_llm": 9}
    else:
        assert min(costs) == 1


@pytest.mark.parametrize("llm_too", [False, True])
def test_a_prompt_function_that_calls_an_llm_is_found_out_at_once(
    index, llm, server, cache, llm_too
):
    def summary(context_str="", **_):
        return context_str and llm.complete(f"Summarize these notes.\n{context_str}").text

    prompt = PromptTemplate(
        "{context_str}\n{query_str}", function_mappings={"context_str": summary}
    )
    server.respond = lambda body: "Call us."
    engine = attach(make_engine(index, llm, text_qa_template=prompt), cache)
    if llm_too:
        attach(llm, cache)
    for _ in range(2):
        engine.query(QUESTION)
    calls = server.calls
    assert "Attach the LLM" in decision(engine.query(QUESTION))["detail"]
    assert server.calls - calls == (0 if llm_too else 2)


def test_with_the_llm_attached_too_those_repeats_cost_nothing(index, llm, server, cache):
    server.respond = lambda body: "Doc: 1, Relevance: 9" if "Relevance:" in str(body) else "Call."
    for kind in ("fusion", "transform"):
        engine = attach(ENGINES[kind](index, attach(llm, cache)), cache)
        engine.query(QUESTION)
        calls = server.calls
        engine.query(QUESTION)
        assert server.calls == calls


@pytest.mark.parametrize("streaming", [False, True])
async def test_on_a_miss_tracers_get_the_events_and_spans_that_they_got_before(
    index, llm, cache, ask, monkeypatch, streaming
):
    async def trace(engine):
        events, spans = [], SimpleSpanHandler()
        handler = SimpleNamespace(handle=lambda event: events.append(type(event)))
        monkeypatch.setattr(get_dispatcher(), "event_handlers", [handler])
        monkeypatch.setattr(get_dispatcher(), "span_handlers", [spans])
        await ask(engine, QUESTION)
        return events, [span.id_.partition("-")[0] for span in spans.completed_spans]

    engine = make_engine(index, llm, streaming=streaming)
    before = await trace(engine)
    assert await trace(attach(engine, cache)) == before
    assert (cache.stats().entries, all(before)) == (1, True)


def test_the_callback_alone_says_what_to_call(server, cache, monkeypatch):
    with pytest.raises(ConfigurationError, match=r"attach\(Settings.llm, cache\)"):
        SemanticCacheCallback(cache)
    monkeypatch.setattr(get_dispatcher(), "span_handlers", [])
    monkeypatch.setattr(Settings, "_llm", make_llm(server.url))
    monkeypatch.setattr(Settings, "_callback_manager", CallbackManager([SemanticCacheCallback()]))
    with pytest.warns(UserWarning, match=r"attach\(Settings.llm, cache\)"):
        Settings.llm.complete(QUESTION)


def test_a_loop_over_a_responses_metadata_finds_only_its_nodes(engine):
    for outcome in ("miss", "hit"):
        metadata = engine.query(QUESTION).metadata
        assert [each["file_name"] for each in metadata.values()] == ["password.md", "login.md"]
        assert "semcache" in metadata and metadata["semcache"]["outcome"] == outcome
