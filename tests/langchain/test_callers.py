"""The tenant and the user are read wherever an app puts them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from langchain_core.documents import Document
from langchain_core.globals import set_llm_cache
from langchain_core.output_parsers import StrOutputParser
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import get_runtime
from pydantic import BaseModel

from semcache_integrations.errors import ConfigurationError
from semcache_integrations.langchain import LangChainCache, cached
from tests.langchain.models import QUESTION, Chat, reasons, text


@dataclass
class Context:
    tenant_id: str


class Session(BaseModel):
    orgId: str


def graph_of(ask):
    def answer(state):
        return {"messages": [("ai", ask(state["messages"][-1].text))]}

    return StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()


def by_graph(ask, *args, **options):
    return graph_of(ask).invoke({"messages": [QUESTION]}, *args, **options)["messages"][-1].text


def assert_apart_and_erasable(cache, ask, name="tenant"):
    a, b = ask("a"), ask("b")
    assert (ask("a"), ask("b")) == (a, b) and a != b
    assert cache.invalidate(scope={name: "a"}) == 1
    assert ask("a") != a and ask("b") == b


@pytest.mark.parametrize("place", ["metadata", "configurable"])
@pytest.mark.parametrize("name", ["tenant", "tenant_id", "tenantId", "org_id", "user", "userID"])
def test_the_usual_names_keep_callers_apart(cache, model, place, name):
    def ask(who):
        return text(model.invoke(QUESTION, {place: {name: who}}))

    assert_apart_and_erasable(cache, ask, "user" if "user" in name else "tenant")


@pytest.mark.parametrize("context", [Context, lambda t: Session(orgId=t), lambda t: {"tenant": t}])
def test_a_graphs_runtime_context_names_the_tenant(cache, model, context):
    def ask(who):
        return by_graph(lambda q: text(model.invoke(q)), context=context(who))

    assert_apart_and_erasable(cache, ask)


def test_an_async_call_and_a_stream_read_configurable_too(cache, model):
    def ask(who):
        config = {"configurable": {"tenant_id": who}}
        first = text(asyncio.run(model.ainvoke(QUESTION, config)))
        assert "".join(map(text, cached(model, cache).stream(QUESTION, config))) == first
        return first

    assert_apart_and_erasable(cache, ask)


def test_steps_with_a_configurable_of_their_own_do_not_hide_the_tenant(cache, model):
    inner = RunnableLambda(lambda q: text(model.invoke(q, {"configurable": {"depth": 2}})))

    def ask(who):
        config = {"configurable": {"tenant_id": who}}
        return by_graph(lambda q: inner.invoke(q, {"configurable": {"depth": 1}}), config)

    assert_apart_and_erasable(cache, ask)


def test_a_retriever_that_hands_on_only_its_callbacks_does_not_hide_the_tenant(cache, model):
    class Rewriting(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document(text(model.invoke(query, {"callbacks": run_manager.get_child()})))]

    def ask(who):
        return Rewriting().invoke(QUESTION, {"configurable": {"tenant_id": who}})[0].page_content

    assert_apart_and_erasable(cache, ask)


def test_two_places_that_disagree_both_count():
    model = Chat()
    replies = {
        model.invoke(QUESTION, {"metadata": {"tenant": a}, "configurable": {"tenant": b}}).text
        for a, b in ("aa", "ab", "ba", "bb")
    }
    assert len(replies) == 4


def test_scope_from_reads_any_other_place(cache, model):
    def scope_from(config):
        return {"tenant": config["configurable"]["account"]["number"]}

    set_llm_cache(LangChainCache(cache, scope_from=scope_from))
    assert_apart_and_erasable(
        cache,
        lambda who: text(model.invoke(QUESTION, {"configurable": {"account": {"number": who}}})),
    )


def test_scope_from_may_read_the_runtime_and_reaches_a_cached_models_streams(cache, alone):
    adapter = LangChainCache(cache, scope_from=lambda _: {"tenant": get_runtime().context["shop"]})
    model = cached(Chat(), adapter)

    def ask(who):
        return by_graph(lambda q: "".join(map(text, model.stream(q))), context={"shop": who})

    assert_apart_and_erasable(cache, ask)


@pytest.mark.parametrize("scope_from", [lambda config: config["configurable"]["x"], lambda _: "a"])
def test_a_scope_from_that_fails_bypasses_and_is_named(cache, events, scope_from):
    set_llm_cache(LangChainCache(cache, scope_from=scope_from))
    mark = Chat().invoke(QUESTION).response_metadata["semcache"]
    assert mark["outcome"] == "bypass" and "scope_from" in mark["detail"]
    with pytest.raises(ConfigurationError, match="must be a function"):
        LangChainCache(cache, scope_from="tenant")


def test_a_scope_that_a_thread_pool_or_a_late_stream_loses_bypasses(cache, events):
    model = cached(Chat(), cache)
    with cache.scope(tenant="a"), ThreadPoolExecutor(1) as pool:
        pool.submit(model.invoke, QUESTION).result()
        stream = (model | StrOutputParser()).stream(QUESTION)
    assert "".join(stream)
    assert len(reasons(events, "bypass")) == 2 and cache.stats().entries == 0


def test_custom_models_that_keep_their_own_turns_stay_apart():
    class Remembering(Chat):
        messages: list = []  # noqa: RUF012

        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            self.messages.append(messages[-1].text)
            return super()._generate(messages)

    ann, bob = Remembering(), Remembering()
    ann.invoke("I use Windows.")
    bob.invoke("I use Linux.")
    assert ann.invoke(QUESTION).text != bob.invoke(QUESTION).text


def test_a_user_that_a_thread_pool_loses_is_missed_though_the_tenant_is_passed(cache, events):
    with cache.scope(user="ann"), ThreadPoolExecutor(1) as pool:
        pool.submit(Chat().invoke, QUESTION, {"metadata": {"tenant": "a"}}).result()
    assert reasons(events, "bypass") == ["no_tenant"]


def asking(model):
    graph = StateGraph(MessagesState).add_node(
        "ask", lambda _: {"messages": model.invoke(QUESTION)}
    )
    return graph.add_edge(START, "ask").compile()


def own_stream(model):
    yield model.invoke(QUESTION)


STREAMS = {
    "chain": lambda model: (model | StrOutputParser()).stream(QUESTION),
    "graph": lambda model: asking(model).stream({"messages": []}),
    "async graph": lambda model: asking(model).astream({"messages": []}),
    "generator": own_stream,
}


@pytest.mark.parametrize("asks_first", [False, True])
@pytest.mark.parametrize("stream_of", STREAMS.values(), ids=STREAMS)
async def test_a_stream_that_outlives_its_users_block_is_not_the_tenants(
    cache, events, stream_of, asks_first
):
    model = cached(Chat(), cache)
    with cache.scope(tenant="acme"):
        with cache.scope(user="ann"):
            if asks_first:
                model.invoke("How do I export a report?")
            stream = stream_of(model)
        assert [each async for each in stream] if hasattr(stream, "__aiter__") else list(stream)
    assert reasons(events, "bypass") == ["no_tenant"]


def test_a_call_after_a_users_block_is_the_tenants(cache, events):
    graph = asking(Chat())
    with cache.scope(tenant="acme"):
        with cache.scope(user="ann"):
            graph.invoke({"messages": []})
        for _ in range(2):
            graph.invoke({"messages": []})
    assert [e.kind for e in events if e.kind != "stored"] == ["miss", "miss", "hit"]
