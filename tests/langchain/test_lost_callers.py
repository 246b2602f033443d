"""A caller who is named, but not where the model is called."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from types import SimpleNamespace

import pytest
from langchain.agents import AgentState, create_agent
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph

from semcache_integrations.langchain import cached
from tests.langchain.models import QUESTION, Chat, reasons


def test_a_tenant_that_a_run_names_and_a_thread_pool_loses_is_not_shared(events):
    with ThreadPoolExecutor(1) as pool:
        chain = RunnableLambda(lambda question: pool.submit(Chat().invoke, question).result().text)
        answers = {chain.invoke(QUESTION, {"configurable": {"tenant_id": each}}) for each in "ab"}
    assert len(answers) == 2 and reasons(events, "bypass") == ["no_tenant"] * 2


def test_a_stream_that_loses_its_user_is_not_shared_by_the_tenant_in_its_config(cache):
    chain, answers = cached(Chat(), cache) | StrOutputParser(), set()
    for user in ("ann", "bob"):
        with cache.scope(user=user):
            stream = chain.stream(QUESTION, {"metadata": {"tenant_id": "acme"}})
        answers.add("".join(stream))
    assert len(answers) == 2


@pytest.mark.parametrize(("name", "bypasses"), [("customer_id", 1), ("account", 1), ("route", 0)])
def test_a_caller_under_another_name_is_missed_too(cache, events, name, bypasses):
    with cache.scope(**{name: "acme"}):
        Context().run(Chat().invoke, QUESTION)
    assert reasons(events, "bypass") == ["no_tenant"] * bypasses


def test_an_id_in_an_agents_state_keeps_callers_apart_and_can_be_erased(cache):
    class State(AgentState):
        user_id: str

    agent = create_agent(Chat(), [], state_schema=State)
    replies = [agent.invoke({"messages": QUESTION, "user_id": each}) for each in "abab"]
    texts = [each["messages"][-1].text for each in replies]
    assert texts[0] != texts[1] and texts[:2] == texts[2:]
    assert cache.invalidate(scope={"user": "a"}) == 1


@pytest.mark.parametrize(
    "context",
    [
        lambda name: SimpleNamespace(auth=SimpleNamespace(tenant_id=name)),
        lambda name: {"user": {"id": 1, "organization": {"id": name}}},
    ],
)
def test_a_tenant_inside_another_record_is_read(cache, context):
    graph = StateGraph(MessagesState).add_node(
        "ask", lambda _: {"messages": Chat().invoke(QUESTION)}
    )
    graph = graph.add_edge(START, "ask").compile()
    for name in "aba":
        graph.invoke({"messages": []}, context=context(name))
    assert (cache.stats().entries, cache.invalidate(scope={"tenant": "a"})) == (2, 1)
