"""Agents on real provider clients: steps are replayed, and tools always run."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.documents import Document
from langchain_core.globals import set_llm_cache
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool, create_retriever_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from semcache_integrations.langchain import LangChainCache, cached
from tests.langchain.models import OTHER, QUESTION, REWORDED, Chat, Shelf, reasons
from tests.langchain.test_providers import CHAT, client
from tests.provider_server import Reply

SEARCH = Reply(tool=("search", {"query": "password reset"}))


@pytest.fixture
def shelf():
    return Shelf(documents=[Document("Open Settings.", id="reset")])


@pytest.fixture
def search(shelf):
    return create_retriever_tool(shelf, "search", "Searches the help centre.")


def function(shelf, **options):
    def search(query: str) -> str:
        """Searches the help centre."""
        return shelf.invoke(query)[0].page_content

    return StructuredTool.from_function(search, **options)


def loop(model, tools, node=ToolNode):
    bound = model.bind_tools(tools)
    graph = StateGraph(MessagesState).add_node("tools", node(tools))
    graph.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    graph.add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile()


def own_node(tools):
    return lambda state: {
        "messages": [tools[0].invoke(c) for c in state["messages"][-1].tool_calls]
    }


AGENTS = {
    "create_agent": create_agent,
    "ToolNode": loop,
    "own node": lambda model, tools: loop(model, tools, own_node),
}


def ask(agent, question, config=None):
    return agent.invoke({"messages": [question]}, config)["messages"]


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize("provider", CHAT)
async def test_a_rewording_costs_no_call_while_the_tool_returns_the_same(
    server, shelf, search, provider, kind
):
    server.script(SEARCH, "Open Settings.")
    agent = AGENTS[kind](client(provider, server), [search])
    first = ask(agent, QUESTION)
    second = (await agent.ainvoke({"messages": [REWORDED]}))["messages"]
    assert (second[-1].text, server.calls, len(shelf.queries)) == ("Open Settings.", 2, 2)
    new_id = second[1].tool_calls[0]["id"]
    assert second[2].tool_call_id == new_id != first[1].tool_calls[0]["id"]

    shelf.documents = [Document("Call the help desk.", id="reset")]
    third = ask(agent, REWORDED)
    assert (third[-1].text, server.calls) == ("Answer 3.", 3)
    sent = json.dumps(server.requests[-1])
    assert json.dumps(first[1].tool_calls[0]["id"]) not in sent
    assert provider == "ollama" or sent.count(third[1].tool_calls[0]["id"]) == 2


@pytest.mark.parametrize("kind", ["create_agent", "ToolNode"])
@pytest.mark.parametrize("hint", [True, False, None])
def test_an_mcp_tool_is_replayed_only_if_it_says_that_it_only_reads(server, shelf, kind, hint):
    server.script(SEARCH, "Open Settings.", SEARCH)
    agent = AGENTS[kind](
        client("openai", server), [function(shelf, metadata={"readOnlyHint": hint})]
    )
    assert ask(agent, QUESTION)[-1].text == ask(agent, REWORDED)[-1].text
    assert server.calls == (2 if hint else 3)


def test_another_tool_is_named_and_is_replayed_only_where_it_is_declared(
    server, shelf, make_cache, tmp_path
):
    agent = create_agent(client("openai", server), [function(shelf)])
    server.respond = lambda body: SEARCH if len(body["messages"]) == 1 else "Open Settings."
    set_llm_cache(LangChainCache(make_cache(tmp_path / "a.db", read_only_tools=["search"])))
    ask(agent, QUESTION)
    ask(agent, REWORDED)
    assert server.calls == 2
    set_llm_cache(LangChainCache(make_cache(tmp_path / "a.db")))
    mark = ask(agent, QUESTION)[1].response_metadata["semcache"]
    assert mark["outcome"] == "miss" and "read_only_tools=['search']" in mark["not_stored"]


def test_a_step_that_also_calls_another_tool_is_not_stored(search, events):
    calls = [{"name": name, "args": {}, "id": name} for name in ("search", "send_mail")]
    Chat(script=[AIMessage("", tool_calls=calls)]).invoke(QUESTION, tools=[search])
    assert ["send_mail" in e.detail for e in events if "stored" in e.kind] == [True]


def test_a_tool_that_only_borrows_a_retrievers_schema_is_not_replayed(
    server, shelf, search, events
):
    server.script(SEARCH)
    ask(
        create_agent(client("openai", server), [function(shelf, args_schema=search.args_schema)]),
        QUESTION,
    )
    assert reasons(events, "not_stored") == ["tool_call"]


def test_the_tool_runs_as_each_caller_and_their_results_stay_apart(server, make_cache):
    set_llm_cache(LangChainCache(make_cache(read_only_tools=["search"])))
    shelf = Shelf(documents=[])
    server.script(SEARCH)
    agent = create_agent(client("openai", server), [function(shelf)])

    def as_role(role):
        shelf.documents = [Document(f"The steps for {role}.")]
        return ask(agent, QUESTION)[-1].text

    assert [as_role(role) for role in ("staff", "guests", "staff")] == [
        "Answer 2.", "Answer 3.", "Answer 2.",
    ]  # fmt: skip


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_replayed_step_streams_as_a_live_one_does(server, cache, search, provider):
    server.script(SEARCH, "Open Settings.")
    agent = create_agent(cached(client(provider, server), cache), [search])

    async def heard(question):
        stream = agent.astream({"messages": [question]}, stream_mode="messages")
        chunks = [message async for message, _ in stream if message.type != "tool"]
        calls = [call for chunk in chunks for call in chunk.tool_call_chunks]
        return "".join(c.text for c in chunks), json.loads("".join(c["args"] for c in calls))

    assert await heard(QUESTION) == await heard(REWORDED) == ("Open Settings.", SEARCH.tool[1])
    assert server.calls == 2


def test_a_replayed_step_waits_for_approval_and_resumes_from_its_checkpoint(server, shelf, search):
    server.script(SEARCH, "Open Settings.")
    agent = create_agent(
        client("openai", server),
        [search],
        middleware=[HumanInTheLoopMiddleware({"search": True})],
        checkpointer=InMemorySaver(),
    )
    for runs, question in enumerate((QUESTION, REWORDED)):
        config = {"configurable": {"thread_id": question}}
        assert "__interrupt__" in agent.invoke({"messages": [question]}, config)
        assert len(shelf.queries) == runs
        state = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
        assert state["messages"][-1].text == "Open Settings."
    assert server.calls == 2


def test_two_agent_chats_that_began_with_rewordings_share_a_follow_up(server, search):
    server.script(SEARCH, "Open Settings.")
    agent = create_agent(client("openai", server), [search], checkpointer=InMemorySaver())
    for opening in (QUESTION, REWORDED):
        config = {"configurable": {"thread_id": opening}}
        ask(agent, opening, config)
        assert ask(agent, OTHER, config)[-1].text == "Answer 3."


def test_a_tool_that_raises_on_a_replayed_call_drops_the_step(server, cache, shelf, search):
    server.script(SEARCH, "Open Settings.")
    agent = loop(client("openai", server), [search], own_node)
    ask(agent, QUESTION)
    shelf.during = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        ask(agent, REWORDED)
    assert cache.stats().entries == 1


@pytest.mark.parametrize("declared", [True, False])
def test_a_loop_whose_calls_are_text_follows_the_same_rules(make_cache, declared):
    set_llm_cache(LangChainCache(make_cache(read_only_tools=["search"] if declared else [])))
    action = "Thought: I should look.\nAction: search\nAction Input: password"
    model = Chat(script=[action, "Open Settings.", *([] if declared else [action])])

    def run(question, result):
        chat = [("system", "You have the tool search."), HumanMessage(question)]
        chat += [model.invoke(chat), HumanMessage(f"Observation: {result}")]
        return model.invoke(chat).text

    assert run(QUESTION, "Use the Settings page.") == run(REWORDED, "Use the Settings page.")
    assert model.calls == (2 if declared else 3)
    model.probe.script = [] if declared else [action]
    assert run(QUESTION, "use the settings page") != "Open Settings."


@pytest.mark.parametrize(
    ("task", "calls"),
    [
        ("You are a grader assessing relevance of a retrieved document to a user question.", 0),
        ("Say if the document is relevant to the question, and if the user is angry.", 1),
    ],
)
def test_agentic_rag_that_formats_its_own_prompts_serves_a_rewording(server, search, task, calls):
    model = client("openai", server)
    schema = {"title": "Grade", "type": "object", "properties": {"score": {"type": "string"}}}

    def prompt(words, state):
        question, *_, found = state["messages"]
        return f"{words}\nContext: {found.text}\nQuestion: {question.text}"

    def answer(state):
        model.with_structured_output(schema).invoke(prompt(f"{task} Say 'yes' or 'no'.", state))
        return {"messages": [model.invoke(prompt("Answer from the context.", state))]}

    def decide(state):
        return {"messages": [model.bind_tools([search]).invoke(state["messages"])]}

    steps = [decide, ("tools", ToolNode([search])), answer]
    graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "decide").compile()
    server.script(SEARCH, '{"score": "yes"}', "Open Settings.", '{"score": "yes"}')
    assert ask(graph, QUESTION)[-1].text == ask(graph, REWORDED)[-1].text == "Open Settings."
    assert server.calls == 3 + calls
