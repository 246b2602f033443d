"""The providers' real clients, against a loopback server."""

import operator
from functools import reduce

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import (
    ProviderStrategy,
    StructuredOutputValidationError,
    ToolStrategy,
)
from langchain.chat_models import init_chat_model
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import BaseCallbackHandler, get_usage_metadata_callback
from langchain_core.documents import Document
from langchain_core.globals import set_llm_cache
from langchain_core.outputs import Generation
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import create_retriever_tool
from langchain_ollama import ChatOllama, OllamaLLM
from langchain_openai import AzureChatOpenAI, ChatOpenAI, OpenAI
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, create_model

from semcache_integrations.langchain import LangChainCache, cached
from tests.langchain.models import OTHER, QUESTION, REWORDED, Shelf, reasons, text
from tests.provider_server import ProviderServer, Reply

CHAT = {
    "openai": (ChatOpenAI, {"api_key": "test"}),
    "responses": (ChatOpenAI, {"api_key": "test", "use_responses_api": True}),
    "anthropic": (ChatAnthropic, {"api_key": "test"}),
    "ollama": (ChatOllama, {}),
}
ALL = {**CHAT, "completions": (OpenAI, {"api_key": "test"}), "ollama text": (OllamaLLM, {})}


def client(provider, server, **options):
    kind, needed = ALL[provider]
    return kind(**{"model": "m", "base_url": server.url, **needed, **options})


class Steps(BaseModel):
    """What to do."""

    first: str


def population(city: str) -> str:
    """How many people live in a city."""
    return "700,000"


@pytest.mark.parametrize("provider", ALL)
async def test_equal_clients_share_and_others_do_not(server, provider):
    model = client(provider, server)
    first = text(model.invoke(QUESTION))
    assert text(await client(provider, server).ainvoke(REWORDED)) == first
    model.model_copy(update={"top_p": 0.5}).invoke(QUESTION)
    client(provider, server, model="other").invoke(QUESTION)
    model.temperature = 0.2
    model.invoke(QUESTION)
    assert server.calls == 4


@pytest.mark.parametrize("provider", ALL)
def test_an_endpoint_from_the_environment_counts(server, provider, monkeypatch):
    kind, needed = ALL[provider]
    with ProviderServer() as other:
        for each in (server, other):
            for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"):
                monkeypatch.setenv(name, each.url)
            kind(model="m", **needed).invoke(QUESTION)
        assert (server.calls, other.calls) == (1, 1)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "completions"])
def test_retries_timeouts_and_streaming_do_not_count_and_the_key_does(server, provider):
    client(provider, server).invoke(QUESTION)
    client(provider, server, max_retries=7, timeout=9, streaming=True).invoke(QUESTION)
    assert server.calls == 1
    client(provider, server, api_key="new").invoke(QUESTION)
    assert server.calls == 2


def test_no_secret_or_header_reaches_the_store(server, make_cache, tmp_path):
    cache = make_cache(tmp_path / "a.db")
    set_llm_cache(LangChainCache(cache))
    options = {"default_headers": {"X-Token": "hunter2"}, "include_response_headers": True}
    model = client("responses", server, api_key="hunter3", **options)
    assert model.invoke(QUESTION).response_metadata["headers"]
    assert "headers" not in model.invoke(QUESTION).response_metadata
    cache.close()
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"Answer 1." in stored
    assert not any(word in stored for word in (b"hunter", b"request-1"))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("provider", ALL)
def test_a_truncated_answer_is_not_stored(server, cache, events, provider, streamed):
    server.script(Reply("Open the", finish="length"))
    model = cached(client(provider, server), cache)
    list(model.stream(QUESTION)) if streamed else model.invoke(QUESTION)
    assert reasons(events, "not_stored") == ["truncated"]


@pytest.mark.parametrize("version", ["v0", "v1"])
@pytest.mark.parametrize("provider", ["openai", "responses", "anthropic"])
def test_a_refusal_is_not_stored(server, events, provider, version):
    server.script(Reply("That is off limits.", finish="refusal"))
    client(provider, server, output_version=version).invoke(QUESTION)
    assert reasons(events, "not_stored") == ["refused"]


@pytest.mark.parametrize("provider", CHAT)
def test_a_tool_call_is_not_stored_and_tools_count(server, cache, provider, alone):
    server.script(Reply(tool=("population", {"city": "Oslo"})))
    model = cached(client(provider, server), cache)
    with_tools = model.bind_tools([population])
    assert with_tools.invoke(QUESTION).tool_calls
    assert with_tools.invoke(QUESTION).text == with_tools.invoke(REWORDED).text == "Answer 2."
    assert model.invoke(QUESTION).text == "Answer 3."


@pytest.mark.parametrize(
    ("provider", "method"),
    [(provider, method) for provider in CHAT for method in ("function_calling", "json_schema")],
)
def test_structured_output_is_stored_by_schema_and_matches_exactly(server, cache, provider, method):
    as_tool = Reply(tool=("Steps", {"first": "Settings"}))
    server.respond = lambda body: as_tool if body.get("tools") else '{"first": "Settings"}'
    model = cached(client(provider, server), cache)
    steps = model.with_structured_output(Steps, method=method)
    assert steps.invoke(QUESTION) == steps.invoke(QUESTION) == Steps(first="Settings")
    assert list(steps.stream(QUESTION))[-1] == Steps(first="Settings")
    assert server.calls == 1
    steps.invoke(REWORDED)
    namesake = create_model("Steps", first=(str, ...), then=(str | None, None))
    model.with_structured_output(namesake, method=method).invoke(QUESTION)
    assert server.calls == 3


@pytest.mark.parametrize("provider", CHAT)
def test_a_streamed_hit_adds_up_to_the_answer_and_uses_no_tokens(server, cache, provider, alone):
    model = cached(client(provider, server), cache)
    first = reduce(operator.add, model.stream(QUESTION))
    with get_usage_metadata_callback() as usage:
        hit = reduce(operator.add, model.stream(REWORDED))
    assert hit.text == first.text == "Answer 1."
    assert (hit.id == first.id) == (provider == "responses")
    assert hit.response_metadata["semcache"]["layer"] == "semantic"
    assert sum(each["total_tokens"] for each in usage.usage_metadata.values()) == 0


@pytest.mark.parametrize("provider", CHAT)
def test_an_agent_hits_on_every_turn_and_keeps_them_all(server, provider):
    agent = create_agent(client(provider, server), [population], checkpointer=InMemorySaver())

    def converse(thread, *questions):
        for question in questions:
            state = agent.invoke({"messages": [question]}, {"configurable": {"thread_id": thread}})
        return [str(message.text) for message in state["messages"][1::2]]

    assert converse("a", QUESTION, OTHER, QUESTION) == ["Answer 1.", "Answer 2.", "Answer 3."]
    assert converse("b", QUESTION, OTHER, REWORDED) == ["Answer 1.", "Answer 2.", "Answer 3."]


def test_an_agent_runs_its_tools_again_and_reuses_only_the_final_answer(server):
    call = Reply(tool=("population", {"city": "Oslo"}))
    server.script(call, "About 700,000.", call)
    agent = create_agent(client("openai", server), [population])
    for _ in range(2):
        final = agent.invoke({"messages": ["How many people live in Oslo?"]})["messages"][-1]
    assert final.text == "About 700,000." and "semcache" in final.response_metadata
    assert server.calls == 3


async def test_an_agents_hit_streams_to_its_listeners_once(server):
    agent = create_agent(client("openai", server), [population])
    await agent.ainvoke({"messages": [QUESTION]})
    asked = {"messages": [REWORDED]}
    events = [e async for e in agent.astream_events(asked) if e["event"] == "on_chat_model_stream"]
    assert "".join(event["data"]["chunk"].text for event in events) == "Answer 1."
    assert "".join(m.text for m, _ in agent.stream(asked, stream_mode="messages")) == "Answer 1."
    assert server.calls == 1


def test_an_agents_retriever_tool_tags_the_final_answer(server, cache):
    server.script(Reply(tool=("search", {"query": "reset"})))
    shelf = Shelf(documents=[Document("Open Settings.", id="reset")])
    agent = create_agent(client("openai", server), [create_retriever_tool(shelf, "search", "Help")])
    agent.invoke({"messages": [QUESTION]})
    assert cache.invalidate(sources="reset") == 1


def test_two_azure_deployments_stay_apart(server):
    options = {"azure_endpoint": server.url, "api_version": "1", "api_key": "test", "model": "m"}
    for deployment in "aba":
        AzureChatOpenAI(azure_deployment=deployment, **options).invoke(QUESTION)
    assert server.calls == 2


@pytest.mark.parametrize("bad", [Reply(tool=("Steps", {"last": "x"})), "Open Settings."])
def test_output_that_fails_its_schema_is_asked_for_again_even_with_include_raw(server, bad):
    server.script(bad, Reply(tool=("Steps", {"first": "x"})))
    model = client("anthropic", server)
    steps = model.with_structured_output(Steps, method="function_calling", include_raw=True)
    assert [steps.invoke(QUESTION)["parsed"] for _ in range(3)] == [None, *[Steps(first="x")] * 2]


@pytest.mark.parametrize("include_raw", [False, True])
def test_streamed_json_that_fails_its_schema_is_asked_for_again(server, cache, include_raw):
    server.script('{"last": "x"}', '{"first": "x"}')
    model = cached(client("openai", server), cache)
    steps = model.with_structured_output(Steps, method="json_mode", include_raw=include_raw)
    *_, last = (list(steps.stream(QUESTION)) for _ in range(3))
    assert (repr(Steps(first="x")) in repr(last), server.calls) == (True, 2)


@pytest.mark.parametrize("provider", CHAT)
async def test_an_agents_structured_output_is_stored_and_matches_exactly(server, provider):
    server.respond = lambda _: Reply(tool=("Steps", {"first": "Settings"}))
    model = client(provider, server)
    agent = create_agent(model, [population], response_format=ToolStrategy(Steps))
    await agent.ainvoke({"messages": [QUESTION]})
    assert agent.invoke({"messages": [QUESTION]})["structured_response"] == Steps(first="Settings")
    assert server.calls == 1
    agent.invoke({"messages": [REWORDED]})
    assert server.calls == 2


def test_an_agent_with_structured_output_still_runs_its_tools(server, events):
    server.script(
        Reply(tool=("population", {"city": "Oslo"})), Reply(tool=("Steps", {"first": "x"}))
    )
    agent = create_agent(client("openai", server), [population], response_format=Steps)
    agent.invoke({"messages": [QUESTION]})
    assert [e.kind for e in events if "stored" in e.kind] == ["not_stored", "stored"]


@pytest.mark.parametrize("as_tool", [True, False])
def test_an_agents_invalid_output_is_not_served_again(server, as_tool):
    for name in ("last", "first"):
        server.script(Reply(tool=("Steps", {name: "x"})) if as_tool else f'{{"{name}": "x"}}')
    strategy = ToolStrategy(Steps, handle_errors=False) if as_tool else ProviderStrategy(Steps)
    agent = create_agent(client("openai", server), response_format=strategy)
    with pytest.raises(StructuredOutputValidationError):
        agent.invoke({"messages": [QUESTION]})
    assert agent.invoke({"messages": [QUESTION]})["structured_response"] == Steps(first="x")


@pytest.mark.parametrize(
    ("provider", "options"),
    [
        ("ollama", {"format": "json"}),
        ("openai", {"model_kwargs": {"response_format": {"type": "json_object"}}}),
    ],
)
def test_json_asked_for_in_a_field_matches_exactly(server, events, provider, options):
    client(provider, server, **options).invoke(QUESTION)
    assert reasons(events, "miss") == ["structured_output"]


def test_a_conversation_that_the_provider_keeps_bypasses(server, events):
    client("responses", server).invoke(QUESTION, conversation="conv_1")
    client("responses", server).invoke(QUESTION, previous_response_id="resp_1")
    client("responses", server, use_previous_response_id=True).invoke(QUESTION)
    assert reasons(events, "bypass") == ["provider_history"] * 3


@pytest.mark.parametrize(
    ("reply", "options", "reason"),
    [
        ("Here it is: {", {"response_format": {"type": "json_object"}}, "invalid_json"),
        ("I don't know.", {}, None),
        ("The provided context does not contain that information.", {}, None),
        ("Sorry, something went wrong.", {}, None),
    ],
)
def test_what_answers_nothing_is_asked_for_again(server, reply, options, reason):
    server.script(reply)
    model = client("openai", server).bind(**options)
    mark = model.invoke(QUESTION).response_metadata["semcache"]
    assert not mark["stored"] and mark.get("not_stored", "").startswith(reason or "")
    assert model.invoke(QUESTION).text == "Answer 2."


@pytest.mark.parametrize("options", [{"model": "o1"}, {"model": "o3-mini", "temperature": 1}])
def test_a_temperature_that_the_model_demands_does_not_bypass(server, options):
    model = client("openai", server, **options)
    assert model.invoke(QUESTION).text == model.invoke(REWORDED).text


def test_a_message_that_is_only_data_to_label_hits_whatever_it_asks_for(server):
    server.respond = lambda _: '{"first": "billing", "action": "refund"}'
    label = client("openai", server).with_structured_output(Steps)
    for ticket in ["Please cancel my account.", "Where is my order?"] * 2:
        assert label.invoke(ticket) == Steps(first="billing")
    assert server.calls == 2


@pytest.mark.parametrize("method", ["function_calling", "json_schema"])
def test_structured_output_can_be_seeded(server, cache, method):
    steps = client("openai", server).with_structured_output(Steps, method=method)
    with cache.seed('{"first": "Settings"}'):
        steps.invoke(QUESTION)
    assert steps.invoke(QUESTION) == Steps(first="Settings") and not server.calls


async def test_a_configurable_model_is_cached_by_what_it_builds(server, cache, alone):
    options = {"model_provider": "openai", "base_url": server.url, "api_key": "test"}
    model = cached(init_chat_model(configurable_fields=["model"], **options), cache)

    def ask(model, name):
        chunks = model.stream(QUESTION, {"configurable": {"model": name}})
        return "".join(map(text, chunks))

    assert [ask(model, name) for name in "aba"] == ["Answer 1.", "Answer 2.", "Answer 1."]
    chosen = model.bind_tools([population]).with_config(configurable={"model": "a"})
    assert chosen.invoke(QUESTION).text == (await chosen.ainvoke(REWORDED)).text == "Answer 3."


def test_an_llm_string_from_the_app_loses_its_noise_and_keeps_its_settings(server, cache):
    adapter = LangChainCache(cache)

    def string(**options):
        return client("openai", server, **{"model": "a---b", **options})._get_llm_string()

    for options in ({}, {"temperature": 1}):
        adapter.update(QUESTION, string(**options), [Generation(text="Open Settings.")])
    assert adapter.lookup(QUESTION, string(max_retries=7, timeout=9))
    for options in ({"model": "a---c"}, {"temperature": 0}, {"temperature": 1}):
        assert adapter.lookup(QUESTION, string(**options)) is None


def test_a_hit_has_the_fields_that_apps_read(server):
    model = client("openai", server)
    usage = [model.invoke(QUESTION).response_metadata["token_usage"] for _ in range(2)]
    assert (
        usage[0].keys() == usage[1].keys()
        and usage[0]["total_tokens"] > usage[1]["total_tokens"] == 0
    )


def test_a_conversation_at_the_provider_can_go_on_from_a_hit(server):
    model = client("responses", server)
    first, hit = (model.invoke(QUESTION) for _ in range(2))
    assert (hit.id, hit.response_metadata["id"], server.calls) == (first.id, first.id, 1)


def test_but_not_from_one_that_was_made_for_someone_by_name(server, make_cache):
    set_llm_cache(LangChainCache(make_cache(ignore=["name"])))
    prompt = ChatPromptTemplate([("system", "You help {name}."), ("human", "{question}")])
    chain = prompt | client("responses", server)
    first, hit = (chain.invoke({"name": name, "question": QUESTION}) for name in ("Ann", "Bob"))
    assert hit.id != first.id and server.calls == 1


def test_a_listener_hears_the_tokens_of_an_ollama_hit(server):
    class Listener(BaseCallbackHandler):
        def on_llm_new_token(self, token, **_):
            heard.append(token)

    heard = []
    for _ in range(2):
        client("ollama", server).invoke(QUESTION, {"callbacks": [Listener()]})
    assert ("".join(heard), server.calls) == ("Answer 1." * 2, 1)


def test_tracers_are_told_the_model_of_a_streamed_hit(server, cache):
    class Tracer(BaseCallbackHandler):
        def on_chat_model_start(self, *_, metadata, **__):
            named.append(metadata["ls_model_name"])

    named, model = [], cached(client("openai", server), cache)
    for _ in range(2):
        list(model.stream(QUESTION, {"callbacks": [Tracer()]}))
    assert (named, server.calls) == (["m", "m"], 1)
