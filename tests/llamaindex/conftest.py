import pytest
from llama_index.core import Settings

from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import make_engine, make_index, make_llm, make_responses_llm
from tests.provider_server import ProviderServer


@pytest.fixture
def server():
    with ProviderServer() as server:
        yield server


@pytest.fixture
def llm(server, monkeypatch):
    llm = make_llm(server.url)
    # Some engines fall back on it even when they are given one.
    monkeypatch.setattr(Settings, "_llm", llm)
    return llm


@pytest.fixture(params=["responses", "anthropic", "ollama"])
def other_llm(request, server, monkeypatch):
    """Each provider's module is slow to import, so only the tests that use one do."""
    if request.param == "responses":
        return make_responses_llm(server.url)
    if request.param == "ollama":
        from llama_index.llms.ollama import Ollama

        return Ollama("llama3", base_url=server.url, context_window=4096)
    from llama_index.llms.anthropic import Anthropic, utils

    # The integration calls this type, which newer releases of the client have made a union.
    monkeypatch.setattr(utils, "MessageParam", dict)
    return Anthropic("claude-sonnet-5", base_url=server.url, api_key="test")


@pytest.fixture
def index():
    return make_index()


@pytest.fixture
def engine(index, llm, cache):
    return attach(make_engine(index, llm), cache)


@pytest.fixture(params=["sync", "async"])
def ask(request):
    """Query an engine either way, read any stream, and return the text and the response."""

    async def ask(engine, question):
        if request.param == "sync":
            response = engine.query(question)
        else:
            response = await engine.aquery(question)
        if hasattr(type(response), "async_response_gen"):
            return "".join([token async for token in response.async_response_gen()]), response
        return str(response), response

    return ask
