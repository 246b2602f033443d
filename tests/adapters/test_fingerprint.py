"""Which models share their answers, through their real clients."""

import os
import subprocess
import sys
from itertools import count
from typing import Any, ClassVar

import httpx
import pytest
from botocore.config import Config
from google.genai import types
from langchain.agents import create_agent
from langchain_core.language_models import (
    FakeListChatModel,
    FakeListLLM,
    FakeMessagesListChatModel,
    GenericFakeChatModel,
    SimpleChatModel,
)
from langchain_core.messages import AIMessage
from langchain_openai import AzureChatOpenAI
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_completion_callback
from pydantic import BaseModel, Field, PrivateAttr

from semcache_integrations.adapters.fingerprint import fingerprint
from semcache_integrations.langchain import cached
from tests.adapters.providers import (
    MODELS,
    QUESTION,
    EditingServer,
    ask,
    boto_client,
    openai_client,
    query,
)

OTHER = "Which countries do you ship to?"
UNCALLED = "http://127.0.0.1:9"
KEYED = [n for n in MODELS if not any(word in n for word in ("ollama", "bedrock", "converse"))]

_numbers = count(1)


def shares(cache, *models):
    """For each model after the first, whether it was served the first one's answer."""
    first, *others = (ask(model, cache) for model in models)
    return [answer == first for answer in others]


@pytest.mark.parametrize("name", MODELS)
def test_equal_clients_share_and_another_endpoint_does_not(provider, cache, name):
    with EditingServer() as other:
        other.script("From elsewhere.")
        models = [MODELS[name](server.url) for server in (provider, provider, other)]
        assert shares(cache, *models, models[0]) == [True, False, True]


@pytest.mark.parametrize("name", KEYED)
def test_two_keys_do_not_share_and_neither_shows(provider, cache, name):
    models = [MODELS[name](provider.url, api_key=key) for key in ("hunter2", "hunter3", "hunter2")]
    assert shares(cache, *models) == [False, True]
    assert "hunter" not in repr(fingerprint(models[0]))


def store(name):
    search = types.FileSearch(file_search_store_names=[name])
    return types.GenerateContentConfig(tools=[types.Tool(file_search=search)])


def tenant(value):
    return {"X-Tenant": value}


DIFFERENCES = {
    "boto endpoint": ("converse", lambda url, v: {"client": boto_client(f"{url}/{v}")}),
    "boto key": ("converse", lambda url, v: {"client": boto_client(url, aws_access_key_id=v)}),
    "aws key": ("bedrock claude", lambda url, v: {"aws_access_key_id": v}),
    "header": ("openai", lambda url, v: {"default_headers": tenant(v)}),
    "query": ("openai", lambda url, v: {"default_query": {"tenant": v}}),
    "organisation": ("openai", lambda url, v: {"organization": v}),
    "body": ("openai", lambda url, v: {"extra_body": {"metadata": {"index": v}}}),
    "http header": ("groq", lambda url, v: {"http_client": httpx.Client(headers=tenant(v))}),
    "http auth": ("groq", lambda url, v: {"http_client": httpx.Client(auth=(v, "secret"))}),
    "http cookie": ("groq", lambda url, v: {"http_client": httpx.Client(cookies={"user": v})}),
    "ollama header": ("ollama", lambda url, v: {"client_kwargs": {"headers": tenant(v)}}),
    "gemini header": ("gemini", lambda url, v: {"additional_headers": tenant(v)}),
    "file store": ("llama gemini", lambda url, v: {"generation_config": store(v)}),
    "http options": (
        "llama gemini",
        lambda url, v: {"http_options": {"base_url": url, "headers": tenant(v)}},
    ),
    "client endpoint": (
        "llama openai",
        lambda url, v: {"openai_client": openai_client(f"{url}/{v}")},
    ),
    "client key": ("llama openai", lambda url, v: {"openai_client": openai_client(url, api_key=v)}),
    "client project": (
        "llama responses",
        lambda url, v: {"openai_client": openai_client(url, project=v)},
    ),
    "private header": ("llama anthropic", lambda url, v: {"default_headers": tenant(v)}),
}


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_what_only_the_client_holds_counts(provider, cache, difference):
    name, options = DIFFERENCES[difference]
    models = [MODELS[name](provider.url, **options(provider.url, value)) for value in "aba"]
    assert shares(cache, *models) == [False, True]


@pytest.mark.parametrize("difference", [d for d, (n, _) in DIFFERENCES.items() if "llama " in n])
def test_it_counts_inside_a_query_engine_too(provider, cache, difference):
    name, options = DIFFERENCES[difference]
    models = [MODELS[name](provider.url, **options(provider.url, value)) for value in "aba"]
    assert [query(model, cache) for model in models] == ["Answer 1.", "Answer 2.", "Answer 1."]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("openai", lambda model: model.model_kwargs.update(seed=1)),
        ("openai", lambda model: setattr(model.root_client, "api_key", "other")),
        (
            "openai",
            lambda model: setattr(model.root_client, "base_url", f"{model.openai_api_base}/b"),
        ),
        ("anthropic", lambda model: setattr(model._client, "api_key", "other")),
        ("mistral", lambda model: model.client.headers.update(tenant("b"))),
        ("llama gemini", lambda model: model._generation_config.update(top_k=1)),
    ],
)
def test_a_change_in_place_counts_at_once(provider, cache, name, change):
    model = MODELS[name](provider.url)
    assert shares(cache, model, model) == [True]
    change(model)
    assert ask(model, cache) == "Answer 2."


TRACED = {"x-request-id": "1", "traceparent": "00-1-2-01", "X-Correlation-ID": "3"}
INCIDENTAL = [
    ("openai", {"timeout": 3, "max_retries": 9, "streaming": True, "tags": ["a"]}),
    ("openai", {"default_headers": TRACED}),
    ("anthropic", {"timeout": 3, "max_retries": 9, "default_headers": TRACED}),
    ("gemini", {"timeout": 3, "max_retries": 9, "additional_headers": TRACED}),
    ("groq", {"timeout": 3, "http_client": httpx.Client(timeout=4)}),
    ("mistral", {"timeout": 3, "max_retries": 9}),
    ("ollama", {"keep_alive": 5, "client_kwargs": {"timeout": 3}}),
    ("converse", {"config": Config(read_timeout=3, retries={"max_attempts": 9})}),
    ("llama openai", {"timeout": 3, "max_retries": 9, "default_headers": TRACED}),
    ("llama anthropic", {"timeout": 3, "max_retries": 9, "default_headers": TRACED}),
    ("llama ollama", {"request_timeout": 3}),
]


@pytest.mark.parametrize(("name", "options"), INCIDENTAL)
def test_timeouts_retries_and_trace_headers_do_not_count(provider, cache, name, options):
    plain = MODELS[name](provider.url, **{"config": None} if "config" in options else {})
    assert shares(cache, plain, MODELS[name](provider.url, **options)) == [True]


def test_nor_does_a_trace_header_of_one_call(provider, cache):
    model = MODELS["openai"](provider.url)
    assert len({ask(model, cache, extra_headers={"X-Request-Id": n}) for n in "12"}) == 1
    assert len({ask(model, cache, extra_headers=tenant(n)) for n in "12"}) == 2


def test_nor_does_a_token_provider(provider, cache):
    def tokens():
        issued = []
        return lambda: issued.append(1) or f"token-{next(_numbers)}"

    azure = {"azure_endpoint": provider.url, "api_version": "1", "model": "m"}
    models = [
        AzureChatOpenAI(azure_ad_token_provider=tokens(), azure_deployment=deployment, **azure)
        for deployment in "aab"
    ]
    assert shares(cache, *models, models[0]) == [True, False, True]
    models = [MODELS["openai"](provider.url, api_key=tokens()) for _ in range(2)]
    assert shares(cache, *models, models[0]) == [True, True]


def test_an_ignored_header_is_shared_across_unless_the_answer_shows_it(provider, make_cache):
    cache = make_cache(ignore=["x-user-name"])
    provider.script("Open Settings, Annika.", "Open Settings.")
    models = [
        MODELS["openai"](provider.url, default_headers={"X-User-Name": user})
        for user in ("Annika", "Bruno", "Chiara")
    ]
    assert [ask(model, cache) for model in models][1:] == ["Open Settings."] * 2


@pytest.mark.parametrize(
    ("name", "options", "arguments"),
    [
        ("responses", {}, {"previous_response_id": "resp_0"}),
        ("responses", {}, {"conversation": "conv_1"}),
        ("responses", {"use_previous_response_id": True}, {}),
        ("responses", {"model_kwargs": {"conversation": {"id": "conv_1"}}}, {}),
        ("llama responses", {"previous_response_id": "resp_0"}, {}),
        ("llama responses", {"track_previous_responses": True}, {}),
        ("llama responses", {"additional_kwargs": {"conversation": "conv_1"}}, {}),
        ("llama responses", {}, {"previous_response_id": "resp_0"}),
    ],
)
def test_a_history_that_the_provider_keeps_bypasses(provider, cache, name, options, arguments):
    for _ in range(2):
        ask(MODELS[name](provider.url, **options), cache, **arguments)
    assert (provider.calls, cache.stats().bypasses) == (2, {"provider_history": 2})


@pytest.mark.parametrize(
    "options", [{"previous_response_id": "resp_0"}, {"track_previous_responses": True}]
)
def test_so_does_a_query_engine_on_such_a_history(provider, cache, options):
    for _ in range(2):
        query(MODELS["llama responses"](provider.url, **options), cache)
    assert (provider.calls, cache.stats().bypasses) == (2, {"provider_history": 2})


THINKING = {"type": "enabled", "budget_tokens": 1024}


@pytest.mark.parametrize(
    ("name", "options", "temperature"),
    [
        *((name, {}, None) for name in MODELS),
        *((name, {"temperature": 0.9}, 0.9) for name in MODELS),
        ("groq", {"temperature": 0}, 0),
        ("groq", {"temperature": 0.7}, 0.7),
        ("openai", {"temperature": 1}, 1),
        ("openai", {"model": "o1"}, None),
        ("openai", {"model": "gpt-5", "temperature": 1}, None),
        ("openai", {"model": "gpt-5-chat-latest", "temperature": 1}, 1),
        ("openai", {"extra_body": {"temperature": 1.5}}, 1.5),
        ("anthropic", {"temperature": 1, "thinking": THINKING}, None),
        ("anthropic", {"temperature": 1, "thinking": {"type": "disabled"}}, 1),
        (
            "converse",
            {"temperature": 1, "additional_model_request_fields": {"thinking": THINKING}},
            None,
        ),
        ("bedrock claude", {"model_kwargs": {"temperature": 1, "thinking": THINKING}}, None),
        ("llama openai", {"model": "o3-mini"}, None),
        ("llama openai", {"model": "gpt-5-chat-latest"}, None),
        ("llama openai", {"additional_kwargs": {"temperature": 1.2}}, 1.2),
        ("llama anthropic", {"thinking_dict": THINKING}, None),
        ("llama gemini", {"generation_config": types.GenerateContentConfig(temperature=1.2)}, 1.2),
    ],
)
def test_the_temperature_is_the_one_that_the_app_chose(name, options, temperature):
    assert fingerprint(MODELS[name](UNCALLED, **options)).temperature == temperature


def test_a_calls_temperature_outranks_the_models():
    model = MODELS["ollama"](UNCALLED, temperature=0.9)
    assert fingerprint(model, {"options": {"temperature": 0}}).temperature == 0


def test_a_wrapper_tells_of_the_model_inside_it():
    class Steps(BaseModel):
        first: str

    inner = MODELS["llama responses"](UNCALLED, temperature=0.9, track_previous_responses=True)
    found = fingerprint(inner.as_structured_llm(Steps))
    assert (found.model, found.temperature) == ("gpt-4o-mini", 0.9)
    assert found.uncacheable.name == "provider_history"


class Holding(BaseModel):
    messages: list = Field(default_factory=list)
    history: list = Field(default_factory=list)
    remembers: str = ""
    connection: Any = None
    house_style: ClassVar[str] = "plain"
    _private: Any = PrivateAttr(None)

    def reply(self, prompt):
        if self.remembers:
            getattr(self, self.remembers).append(prompt)
        return f"Here is reply {next(_numbers)}."


class OwnChat(Holding, SimpleChatModel):
    _llm_type: ClassVar[str] = "own"

    def _call(self, messages, stop=None, run_manager=None, **kwargs):
        return self.reply(messages[-1].text)


class OwnLLM(Holding, CustomLLM):
    metadata: ClassVar[LLMMetadata] = LLMMetadata()

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=self.reply(prompt))

    def stream_complete(self, prompt, formatted=False, **kwargs):
        raise NotImplementedError


own_models = pytest.mark.parametrize("kind", [OwnChat, OwnLLM])


@own_models
@pytest.mark.parametrize("memory", ["messages", "history"])
def test_models_that_keep_their_own_turns_do_not_share(make_cache, kind, memory):
    cache = make_cache(ignore=["history"])
    first, second = kind(remembers=memory), kind(remembers=memory)
    with cache.skip():
        ask(first, cache, "My plan is Gold.")
        ask(second, cache, "My plan is Free.")
    assert shares(cache, first, second, first) == [False, False]


@own_models
def test_a_log_counts_until_it_is_ignored(make_cache, kind):
    model = kind(remembers="messages")
    assert shares(make_cache(), model, model) == [False]
    assert shares(make_cache(ignore=["messages"]), model, model) == [True]


@own_models
def test_private_and_class_attributes_count(cache, kind, monkeypatch):
    models = [kind(), kind(), kind(), kind(connection="postgres:///b")]
    models[2]._private = {"style": ["pirate"]}
    assert shares(cache, *models) == [True, False, False]
    before = ask(models[0], cache)
    monkeypatch.setattr(Holding, "house_style", "ornate")
    assert ask(models[0], cache) != before


@own_models
def test_a_model_that_holds_too_much_bypasses_until_that_is_ignored(make_cache, kind):
    model, cache = kind(connection=[Exception() for _ in range(20_000)]), make_cache()
    assert shares(cache, model, model) == [False]
    assert cache.stats().bypasses == {"unreadable_model": 2}
    assert shares(make_cache(ignore=["connection"]), model, model) == [True]


@pytest.mark.parametrize(
    "make",
    [
        lambda replies: FakeListLLM(responses=replies),
        lambda replies: FakeListChatModel(responses=replies),
        lambda replies: FakeMessagesListChatModel(responses=[*map(AIMessage, replies)]),
        lambda replies: GenericFakeChatModel(messages=iter(replies)),
    ],
)
def test_a_fakes_replies_count_and_its_place_in_them_does_not(cache, make):
    model = make(["Red.", "Green.", "Blue."])
    answers = [ask(model, cache, question) for question in (QUESTION, OTHER) * 2]
    assert answers == ["Red.", "Green."] * 2
    assert ask(make(["Pink."]), cache) == "Pink."


def test_a_ready_reply_that_an_agent_signs_is_still_the_same_setting(cache):
    model = FakeMessagesListChatModel(responses=[AIMessage("Red."), AIMessage("Green.")])
    agent = create_agent(cached(model, cache), name="helper")
    answers = [agent.invoke({"messages": [QUESTION]})["messages"][-1].text for _ in range(2)]
    assert answers == ["Red."] * 2


def every_fingerprint():
    models = [OwnChat(), OwnLLM(), *(make(UNCALLED) for make in MODELS.values())]
    return repr([fingerprint(model).parts for model in models])


def test_another_process_gets_the_same_fingerprints():
    code = f"from {__name__} import every_fingerprint; print(every_fingerprint())"
    environment = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == every_fingerprint()
