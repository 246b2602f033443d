import anthropic
import ollama
import openai
import pytest
from llama_index.core.llms import CompletionResponse

from semcache_integrations.adapters import replies
from tests.provider_server import INPUT_TOKENS, OUTPUT_TOKENS, Reply

ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
# Each as its LlamaIndex integration puts it in `raw`.
RAW = {
    "anthropic": lambda url: dict(
        anthropic.Anthropic(base_url=url, api_key="test").messages.create(max_tokens=9, **ASKED)
    ),
    "ollama": lambda url: dict(ollama.Client(url).chat(**ASKED)),
    "responses": lambda url: openai.OpenAI(base_url=url + "/v1", api_key="test").responses.create(
        model="m", input="Hello"
    ),
}


@pytest.mark.parametrize("provider", RAW)
def test_other_providers_endings_and_usage_are_read(server, provider):
    server.script(*(Reply("Hi", finish=finish) for finish in ("stop", "length", "refusal")))
    read = [CompletionResponse(text="Hi", raw=RAW[provider](server.url)) for _ in range(3)]
    assert list(map(replies.flaw, read)) == [None, replies.TRUNCATED, replies.REFUSED]
    assert replies.tokens(read[0]) == (INPUT_TOKENS, OUTPUT_TOKENS)
