import json

import pytest
from llama_index.core.agent.workflow import (
    AgentStream,
    AgentWorkflow,
    CodeActAgent,
    FunctionAgent,
    ReActAgent,
)
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.tools import FunctionTool, QueryEngineTool, RetrieverTool
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import OTHER, QUESTION, REWORDING, document, make_engine, make_llm
from tests.provider_server import Reply

KINDS = [FunctionAgent, ReActAgent]
FOLLOW_UP = "Does that work on a phone?"


def using(server, name):
    """The model calls that tool for each question, and answers once it has the result."""

    def respond(body):
        turns = body.get("messages") or body["input"]
        last, is_react = json.dumps(turns[-1]), "Action Input" in str(turns[0])
        if not (is_react or body.get("tools")):
            return "The engine says so."
        if any(sign in last for sign in ('"tool"', "tool_result", "call_output", "Observation:")):
            answer = f"Reply {server.calls}."
            return f"Thought: I can answer.\nAnswer: {answer}" if is_react else answer
        if is_react:
            return f'Thought: I need a tool.\nAction: {name}\nAction Input: {{"input": "password"}}'
        return Reply(tool=(name, {"input": "password"}))

    server.respond = respond


@pytest.fixture
def llm(llm, cache):
    return attach(llm, cache)


@pytest.fixture
def search(index, server):
    using(server, "search")
    return RetrieverTool.from_defaults(VectorIndexRetriever(index), name="search")


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("kind", KINDS)
async def test_a_rewording_costs_no_call_while_the_tool_returns_the_same(
    llm, server, index, search, cache, kind, streaming
):
    agent = kind(tools=[search], llm=llm, streaming=streaming, system_prompt="Be brief.")
    first, again = await agent.run(QUESTION), await agent.run(REWORDING)
    assert (str(first), str(again), server.calls) == ("Reply 2.", "Reply 2.", 2)
    assert first.tool_calls[0].tool_id != again.tool_calls[0].tool_id
    index.update_ref_doc(document("password", "Reset a password by post."))
    assert str(await agent.run(REWORDING)) == "Reply 3."
    assert cache.invalidate(sources=["password"]) == 2


async def test_a_provider_accepts_a_replayed_step_in_its_history(
    server, index, search, cache, other_llm
):
    streaming = "Responses" not in type(other_llm).__name__
    agent = FunctionAgent(tools=[search], llm=attach(other_llm, cache), streaming=streaming)
    assert str(await agent.run(QUESTION)) == str(await agent.run(REWORDING)) == "Reply 2."
    index.update_ref_doc(document("password", "Reset a password by post."))
    assert str(await agent.run(QUESTION)) == "Reply 3."
    assert "by post" in str(server.requests[-1])


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("kind", KINDS)
async def test_another_tool_is_replayed_only_if_it_is_named(
    server, make_cache, events, kind, named
):
    using(server, "look_up")
    cache = make_cache(read_only_tools=["look_up"] if named else [], on_event=events.append)
    runs = []
    tool = FunctionTool.from_defaults(lambda input: runs.append(input) or "Settings.", "look_up")
    agent = kind(tools=[tool], llm=attach(make_llm(server.url), cache))
    await agent.run(QUESTION)
    await agent.run(REWORDING)
    refused = [event.detail for event in events if event.reason == "tool_call"]
    assert len(runs) == 2
    if named:
        assert (server.calls, refused) == (2, [])
    else:
        assert ["'look_up'" in detail for detail in refused] == [True, True]


async def test_a_retriever_tool_with_a_call_of_its_own_may_act(llm, index, search, cache):
    class Notifying(RetrieverTool):
        async def acall(self, *args, **kwargs):
            return await super().acall(*args, **kwargs)

    tool = Notifying(VectorIndexRetriever(index), search.metadata)
    await FunctionAgent(tools=[tool], llm=llm).run(QUESTION)
    assert cache.stats().not_stored == {"tool_call": 1}


async def test_code_that_an_agent_writes_is_never_replayed(llm, server, cache):
    server.script("<execute>reset()</execute>", Reply("Done", finish="length"))
    await CodeActAgent(code_execute_fn=lambda code: "ok", llm=llm).run(QUESTION)
    assert (cache.stats().entries, cache.stats().not_stored["tool_call"]) == (0, 1)


@pytest.mark.parametrize(
    "reply", ["Thought: Hmm.", "Thought: I cannot answer with these tools.\nAnswer: Ask support."]
)
async def test_a_react_step_that_is_no_answer_is_not_stored(llm, server, search, reply):
    server.script(reply)
    for _ in range(2):
        answer = await ReActAgent(tools=[search], llm=llm).run(QUESTION)
    assert "Reply" in str(answer)
    assert sum(len(body["messages"]) == 2 for body in server.requests) == 2


@pytest.mark.parametrize("kind", KINDS)
async def test_a_query_engine_tool_and_the_agent_both_hit(llm, server, index, cache, kind):
    using(server, "help")
    tool = QueryEngineTool.from_defaults(attach(make_engine(index, llm), cache), "help")
    workflow = AgentWorkflow([kind(tools=[tool], llm=llm)], initial_state={"plan": "gold"})
    assert str(await workflow.run(QUESTION)) == str(await workflow.run(REWORDING)) == "Reply 3."
    assert server.calls == 3


async def test_a_hand_off_is_replayed(llm, server, search):
    server.script(Reply(tool=("handoff", {"to_agent": "desk", "reason": "It knows."})), "Call us.")
    agents = [FunctionAgent(name, name, tools=[search], llm=llm) for name in ("triage", "desk")]
    workflow = AgentWorkflow(agents, root_agent="triage")
    await workflow.run(QUESTION)
    hit = await workflow.run(REWORDING)
    assert (str(hit), hit.current_agent_name, server.calls) == ("Call us.", "desk", 2)


async def test_a_replayed_answer_streams(llm, search):
    agent = FunctionAgent(tools=[search], llm=llm)
    await agent.run(QUESTION)
    handler = agent.run(REWORDING)
    deltas = [e.delta async for e in handler.stream_events() if isinstance(e, AgentStream)]
    assert (list(filter(None, deltas)), str(await handler)) == (["Reply ", "2."], "Reply 2.")


@pytest.mark.parametrize("kind", KINDS)
async def test_reworded_chats_share_a_follow_up_and_others_do_not(llm, server, search, kind):
    agent = kind(tools=[search], llm=llm)

    async def follow_up(opening):
        memory = ChatMemoryBuffer.from_defaults()
        await agent.run(opening, memory=memory)
        return str(await agent.run(FOLLOW_UP, memory=memory))

    assert await follow_up(QUESTION) == await follow_up(REWORDING) == "Reply 4."
    assert await follow_up(OTHER) == "Reply 8."


async def test_a_replayed_step_still_waits_for_a_person(server, make_cache):
    async def look_up(ctx: Context, input: str) -> str:
        asking = InputRequiredEvent(prefix="May I?")
        return (await ctx.wait_for_event(HumanResponseEvent, asking, "may-i")).response

    using(server, "look_up")
    llm = attach(make_llm(server.url), make_cache(read_only_tools=["look_up"]))
    agent, asked = FunctionAgent(tools=[look_up], llm=llm), 0
    for question in (QUESTION, REWORDING):
        handler = agent.run(question)
        async for event in handler.stream_events():
            if isinstance(event, InputRequiredEvent):
                asked += 1
                handler.ctx.send_event(HumanResponseEvent(response="Settings."))
        assert str(await handler) == "Reply 2."
    assert asked == 2


async def test_an_attached_agent_leaves_its_llm_uncached_for_others(server, search, cache):
    llm = make_llm(server.url)
    agent = attach(FunctionAgent(tools=[search], llm=llm), cache)
    assert str(await agent.run(QUESTION)) == str(await agent.run(REWORDING)) == "Reply 2."
    assert str(await FunctionAgent(tools=[search], llm=llm).run(QUESTION)) == "Reply 4."


async def test_tenants_share_no_step(llm, server, search, cache):
    agent = FunctionAgent(tools=[search], llm=llm)
    for tenant in "abab":
        with cache.scope(tenant=tenant):
            await agent.run(QUESTION)
    assert server.calls == 4


@pytest.mark.parametrize("only_reads", [False, True])
async def test_an_mcp_tool_is_replayed_if_its_server_marks_it_read_only(llm, server, only_reads):
    mcp_tools = pytest.importorskip("llama_index.tools.mcp")
    from mcp import Client
    from mcp.server import MCPServer
    from mcp.types import ToolAnnotations

    desk = MCPServer("desk")

    @desk.tool(annotations=ToolAnnotations(read_only_hint=only_reads))
    def look_up(input: str) -> str:
        return "Settings."

    using(server, "look_up")
    async with Client(desk) as client:
        tools = await mcp_tools.McpToolSpec(client).to_tool_list_async()
        for question in (QUESTION, REWORDING):
            await FunctionAgent(tools=tools, llm=llm).run(question)
    assert sum(body["messages"][-1]["role"] == "user" for body in server.requests) == 2 - only_reads
