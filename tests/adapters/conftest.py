import ssl

import pytest

_TLS = ssl.create_default_context()


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # No test here speaks TLS, and loading certificates for each client would be most of its time.
    monkeypatch.setattr(ssl, "create_default_context", lambda *_, **__: _TLS)


@pytest.fixture
def provider(monkeypatch):
    from llama_index.llms.anthropic import utils
    from llama_index.llms.openai import OpenAI, OpenAIResponses

    from tests.adapters.providers import EditingServer

    # The integration calls this type, which newer releases of the client have made a union.
    monkeypatch.setattr(utils, "MessageParam", dict)
    # The real one is downloaded.
    for kind in (OpenAI, OpenAIResponses):
        monkeypatch.setattr(kind, "_tokenizer", None)
    with EditingServer() as server:
        yield server
