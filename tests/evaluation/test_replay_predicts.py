"""A replay of an app's log, made without a cache, against the same app with the adapter."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.globals import set_llm_cache
from langchain_core.messages import HumanMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from semcache_integrations.evaluation import replay
from semcache_integrations.langchain import LangChainCache
from tests.provider_server import ProviderServer, Reply

RESET, REWORDED = "How do I reset my password?", "how can I reset my password"
SSO, SSO_REWORDED = "How do I set up single sign-on?", "how can I set up single sign-on"
FOLLOW_UP = "How long does that take?"
CHATS = [
    ("acme", [RESET, FOLLOW_UP]),
    ("acme", [REWORDED, FOLLOW_UP]),
    ("acme", ["Hi", RESET]),
    ("acme", ["What is a sprint?", RESET, FOLLOW_UP]),
    ("other", [RESET, "What is the weather today?"]),
    ("acme", [SSO]),
    ("acme", [SSO_REWORDED]),
    *[("acme", ["What does the whole handbook say?"])] * 2,
]


class Ticket(BaseModel):
    kind: str


def search(query: str) -> str:
    """Search the help pages."""
    return "Open Settings, then Security."


def respond(body):
    last = body["messages"][-1]
    if "tool_choice" in body:
        return Reply(tool=("Ticket", {"kind": "cancellation"}))
    if "sign-on" in last["content"]:
        return Reply(tool=("search", {"query": last["content"]}))
    # No two answers are alike, as with a real model.
    text = f"See page {len(json.dumps(body))} of the guide."
    return Reply(text, finish="length" if "handbook" in last["content"] else "stop")


def run_app():
    """Return the model's runs, as LangChain's tracer makes them for LangSmith."""
    tracer = RunCollectorCallbackHandler(_schema_format="original+chat")
    with ProviderServer(respond) as server:
        model = ChatOpenAI(model="m", base_url=server.url + "/v1", api_key="test")
        agent = create_agent(model, [search], system_prompt="You support Tracker's customers.")
        for tenant, questions in CHATS:
            config, messages = {"callbacks": [tracer], "metadata": {"tenant_id": tenant}}, []
            for question in questions:
                state = agent.invoke({"messages": [*messages, HumanMessage(question)]}, config)
                messages = state["messages"]
        classifier = model.with_structured_output(Ticket, method="function_calling")
        for text in "Cancel my account.", "Cancel my account.", "cancel my account":
            classifier.invoke(text, config)
    runs = list(tracer.traced_runs)
    for run in runs:
        runs += run.child_runs
    fields = {"run_type", "start_time", "inputs", "outputs", "extra", "error"}
    return [run.model_dump(include=fields) for run in runs]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "runs.jsonl"
    path.write_text("".join(json.dumps(run, default=str) + "\n" for run in run_app()))
    return path


@pytest.mark.parametrize(
    ("options", "hits"),
    [({}, 4), ({"read_only_tools": ["search"]}, 6), ({"ignore": ["history"]}, 5)],
    ids=str,
)
def test_a_replay_of_the_log_gives_the_adapters_figures(log, make_cache, options, hits):
    cache = make_cache(**options)
    set_llm_cache(LangChainCache(cache))
    try:
        run_app()
    finally:
        set_llm_cache(None)
    live, replayed = cache.stats(), replay(log, **options)
    assert (replayed.requests, replayed.hit_rate) == (live.requests, live.hit_rate)
    assert (replayed.bypasses, replayed.not_stored) == (live.bypasses, live.not_stored)
    assert live.hits == hits
