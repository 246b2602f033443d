import pytest
from langchain_core.globals import set_llm_cache

from semcache_integrations.langchain import LangChainCache
from tests.langchain.models import Chat, Text
from tests.provider_server import ProviderServer


@pytest.fixture
def cache(make_cache, events):
    return make_cache(on_event=events.append)


@pytest.fixture(autouse=True)
def _installed(request, caplog):
    if "alone" not in request.fixturenames:
        set_llm_cache(LangChainCache(request.getfixturevalue("cache")))
    yield
    set_llm_cache(None)
    # LangChain only logs an error in a callback.
    logged = caplog.get_records("call")
    assert not [r.getMessage() for r in logged if r.name.startswith("langchain_core.callbacks")]


@pytest.fixture
def alone():
    """Ask for this to go without the global cache."""


@pytest.fixture
def server():
    with ProviderServer() as server:
        yield server


@pytest.fixture(params=[Chat, Text])
def model(request):
    return request.param()
