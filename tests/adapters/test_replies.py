"""What is stored of each provider's replies, through its real client."""

import pytest
from google.genai.types import FinishReason, Tool
from llama_index.core.llms import CompletionResponse
from pydantic import BaseModel

from semcache_integrations.adapters import replies
from semcache_integrations.langchain import cached
from tests.adapters.providers import MODELS, QUESTION, ask, query
from tests.provider_server import INPUT_TOKENS, OUTPUT_TOKENS

both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])

OPENAI = ("openai", "openai text", "groq", "llama openai")
ANTHROPIC = ("anthropic", "bedrock claude", "llama anthropic")
RESPONSES = ("responses", "llama responses")
GEMINI = ("gemini", "llama gemini")
BEDROCK = ("bedrock claude", "bedrock mistral", "bedrock text")
ENDINGS = {
    OPENAI: {
        "length": "truncated",
        "content_filter": "refused",
        "insufficient_system_resource": "provider_failed",
        "abort": "provider_failed",
        "malformed_model_output": "provider_failed",
        "next_years_ending": "unknown_ending",
    },
    ("mistral",): {"length": "truncated", "model_length": "truncated", "error": "provider_failed"},
    ANTHROPIC: {
        "max_tokens": "truncated",
        "pause_turn": "truncated",
        "model_context_window_exceeded": "truncated",
        "refusal": "refused",
        "server_timeout": "provider_failed",
        "schema_enforcement_failed": "provider_failed",
        "compaction": "unknown_ending",
    },
    RESPONSES: {"incomplete": "truncated", "cancelled": "provider_failed"},
    # LlamaIndex's client raises on these itself.
    ("gemini",): {
        "MAX_TOKENS": "truncated",
        "MODEL_ARMOR": "refused",
        "CONTINUATION": "unknown_ending",
        "OTHER": "unknown_ending",
    },
    ("converse",): {
        "max_tokens": "truncated",
        "guardrail_intervened": "refused",
        "malformed_model_output": "provider_failed",
    },
    ("bedrock mistral", "bedrock text"): {"length": "truncated"},
    ("ollama", "ollama text", "llama ollama"): {"length": "truncated", "unload": "unknown_ending"},
}


@pytest.fixture
def cache(make_cache, events):
    return make_cache(on_event=events.append)


def kept_out(events):
    return [event.reason for event in events if event.kind in ("not_stored", "bypass")]


@both_ways
@pytest.mark.parametrize("name", MODELS)
def test_a_whole_reply_is_stored_with_its_tokens(provider, cache, name, streamed):
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    if name in ("groq", "mistral"):
        # These two send a stream's usage with its ending.
        last = {"usage": usage, "x_groq": {"usage": usage}}
        provider.edit = lambda r: (
            "'finish_reason': 'stop'" in str(r.get("choices")) and r.update(last)
        )
    model = MODELS[name](provider.url)
    assert [ask(model, cache, streamed=streamed) for _ in range(2)] == ["Answer 1."] * 2
    stats = cache.stats()
    # LangChain keeps a text model's usage apart from its generations.
    if "text" not in name:
        saved = stats.input_tokens_saved, stats.output_tokens_saved
        assert saved == (INPUT_TOKENS, OUTPUT_TOKENS)


@both_ways
@pytest.mark.parametrize(
    ("name", "endings"),
    [pytest.param(name, endings, id=name) for names, endings in ENDINGS.items() for name in names],
)
def test_no_other_ending_is_stored(provider, cache, events, name, endings, streamed):
    model = MODELS[name](provider.url)
    for provider.ending in endings:
        ask(model, cache, streamed=streamed)
    assert kept_out(events) == list(endings.values())


def test_of_all_geminis_endings_only_stop_is_whole():
    whole = [ending for ending in FinishReason if not replies.flaw({"finish_reason": ending})]
    assert whole == [FinishReason.STOP]


@pytest.mark.parametrize("name", ["openai", "llama openai"])
@pytest.mark.parametrize("ending", ["eos", "end_turn", None])
def test_a_compatible_servers_own_word_for_whole_or_none_is_stored(provider, cache, name, ending):
    provider.edit = lambda r: (
        "finish_reason" in r and r.update(finish_reason=ending, stop_reason="#")
    )
    model = MODELS[name](provider.url)
    assert ask(model, cache) == ask(model, cache)


@pytest.mark.parametrize("name", MODELS)
def test_a_stream_that_never_finishes_is_not_stored(provider, cache, name):
    model = MODELS[name](provider.url)
    provider.is_cut = True
    try:
        ask(model, cache, streamed=True)
    except Exception as error:
        # Some clients notice it themselves.
        assert "incomplete" in str(error).lower()
    provider.is_cut = False
    assert ask(model, cache, streamed=True) == "Answer 2."


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ollama", {}),
        ("ollama text", {}),
        *((name, {"streaming": True}) for name in ("groq", "mistral", "gemini", "openai text")),
        *((name, {"streaming": True}) for name in ("bedrock mistral", "bedrock text")),
        ("openai", {"streaming": True, "require_finish_signal": False}),
    ],
)
def test_nor_is_one_that_the_client_joins_up(provider, cache, events, name, options):
    provider.is_cut = True
    ask(MODELS[name](provider.url, **options), cache)
    assert kept_out(events) == ["truncated"]


@both_ways
@pytest.mark.parametrize("name", BEDROCK)
@pytest.mark.parametrize(("action", "reasons"), [("INTERVENED", ["refused"]), ("NONE", [])])
def test_a_guardrails_words_are_not_stored(
    provider, cache, events, name, action, reasons, streamed
):
    def edit(record):
        if "outputs" in record or str(record.get("type")).startswith("message"):
            record["amazon-bedrock-guardrailAction"] = action

    provider.edit = edit
    model = MODELS[name](
        provider.url, guardrails={"guardrailIdentifier": "g", "guardrailVersion": "1"}
    )
    assert ask(model, cache, streamed=streamed) == "Answer 1."
    assert kept_out(events) == reasons


async def test_bedrocks_endings_are_heard_in_async_calls_too(provider, cache, events):
    model = cached(MODELS["bedrock mistral"](provider.url), cache)
    for provider.ending in ("length", None):
        await model.ainvoke(QUESTION)
        assert [chunk async for chunk in model.astream(QUESTION)]
    assert (kept_out(events), provider.calls) == (["truncated"] * 2, 3)


async def test_a_reply_whose_ending_cannot_be_heard_is_not_stored(provider, cache, events):
    provider.ending = "length"
    await cached(MODELS["bedrock text"](provider.url, streaming=True), cache).ainvoke(QUESTION)
    assert kept_out(events) == ["unknown_ending"]


def test_the_apps_own_calls_to_that_client_are_as_before(provider, cache):
    model = MODELS["bedrock mistral"](provider.url)
    ask(model, cache)
    reply = model.client.invoke_model_with_response_stream(modelId=model.model_id, body="{}")
    assert type(reply["body"]).__name__ == "EventStream"


def beside(key, **fields):
    """Add these fields to each object that has the key."""
    return lambda record: key in record and record.update(fields)


def first_in(key, item):
    return lambda record: record.get(key) and record[key].insert(0, item)


def output_item(item):
    def edit(record):
        first_in("output", item)(record)
        if record.get("type") == "response.output_item.done":
            record.update(item=item, output_index=1)

    return edit


def anthropic_block(block):
    def edit(record):
        first_in("content", block)(record)
        # The stream's text block becomes the call, and its first piece the call's arguments.
        if "content_block" in record:
            record["content_block"] = block
        if record.get("text") == "Answer ":
            record.clear()
            record.update(type="input_json_delta", partial_json="{}")

    return edit


CITATION = {"url": "https://a.example", "title": "A", "start_index": 0, "end_index": 1}
MCP = {"id": "1", "name": "pay", "arguments": "{}", "server_label": "bank"}
SEARCH = {"id": "1", "status": "completed", "action": {"type": "search", "query": "a"}}
RAN = {"executed_tools": [{"index": 0, "type": "search", "arguments": "{}", "output": "a"}]}
USE = {"id": "1", "name": "web_search", "input": {}}
TOOLS = {
    "gemini search": (GEMINI, beside("content", groundingMetadata={"webSearchQueries": ["a"]})),
    "gemini code": (
        GEMINI,
        first_in("parts", {"executableCode": {"language": "PYTHON", "code": "1"}}),
    ),
    "groq": (("groq", "llama openai"), beside("role", **RAN)),
    "citation": (
        ("llama openai",),
        beside("role", annotations=[{"type": "url_citation", "url_citation": CITATION}]),
    ),
    "web search": (RESPONSES, output_item({"type": "web_search_call", **SEARCH})),
    "mcp": (RESPONSES, output_item({"type": "mcp_call", **MCP})),
    "mcp approval": (RESPONSES, output_item({"type": "mcp_approval_request", **MCP})),
    "server tool": (ANTHROPIC, anthropic_block({"type": "server_tool_use", **USE})),
    "anthropic mcp": (
        ("anthropic", "bedrock claude"),
        anthropic_block({"type": "mcp_tool_use", "server_name": "a", **USE}),
    ),
}


@both_ways
@pytest.mark.parametrize(
    ("tool", "name"), [(tool, name) for tool, (names, _) in TOOLS.items() for name in names]
)
def test_a_tool_that_the_provider_ran_is_not_replayed(
    provider, cache, events, tool, name, streamed
):
    provider.edit = TOOLS[tool][1]
    ask(MODELS[name](provider.url), cache, streamed=streamed)
    assert kept_out(events) == ["provider_tool"]


@both_ways
@pytest.mark.parametrize("version", ["v0", "v1"])
@pytest.mark.parametrize(
    ("tool", "name"),
    [("mcp approval", "responses"), ("web search", "responses"), ("gemini code", "gemini")],
)
def test_nor_in_another_output_version(provider, cache, events, tool, name, version, streamed):
    provider.edit = TOOLS[tool][1]
    ask(MODELS[name](provider.url, output_version=version), cache, streamed=streamed)
    assert kept_out(events) == ["provider_tool"]


@both_ways
@pytest.mark.parametrize(
    ("name", "tool", "ending", "reason"),
    [
        ("llama gemini", "gemini search", None, "provider_tool"),
        ("llama responses", "mcp", None, "provider_tool"),
        ("llama anthropic", "server tool", None, "provider_tool"),
        ("llama anthropic", None, "pause_turn", "truncated"),
        ("llama openai", None, "abort", "provider_failed"),
    ],
)
def test_a_query_engine_keeps_the_same_replies_out(
    provider, cache, events, name, tool, ending, reason, streamed
):
    provider.edit, provider.ending = tool and TOOLS[tool][1], ending
    query(MODELS[name](provider.url), cache, streaming=streamed)
    assert kept_out(events) == [reason]


def weather(city: str) -> str:
    """The weather in a city."""
    return "Rain."


@pytest.mark.parametrize(
    ("name", "options", "arguments"),
    [
        ("openai", {"model": "gpt-4o-search-preview"}, {}),
        ("openai", {"model": "sonar-pro"}, {}),
        ("openai", {}, {"web_search_options": {}}),
        ("openai", {"extra_body": {"plugins": [{"id": "web"}]}}, {}),
        ("openai", {"extra_body": {"data_sources": [{"type": "azure_search"}]}}, {}),
        ("gemini", {}, {"tools": [{"url_context": {}}]}),
        ("llama openai", {"additional_kwargs": {"web_search_options": {}}}, {}),
        ("llama gemini", {}, {"generation_config": {"tools": [weather]}}),
    ],
)
def test_nor_a_tool_that_leaves_no_trace(provider, cache, events, name, options, arguments):
    ask(MODELS[name](provider.url, **options), cache, **arguments)
    assert kept_out(events) == ["provider_tool"]


@both_ways
@pytest.mark.parametrize("tool", [{"url_context": {}}, Tool(url_context={})], ids=["dict", "Tool"])
def test_nor_one_that_is_bound_beside_the_apps_own(provider, cache, events, tool, streamed):
    model = cached(MODELS["gemini"](provider.url), cache).bind_tools([weather, tool])
    list(model.stream(QUESTION)) if streamed else model.invoke(QUESTION)
    assert kept_out(events) == ["provider_tool"]


@pytest.mark.parametrize("name", GEMINI)
def test_a_search_that_gemini_did_not_make_is_no_flaw(provider, cache, name):
    provider.edit = beside("content", groundingMetadata={})
    model = MODELS[name](provider.url)
    assert ask(model, cache) == ask(model, cache)


JSON_OBJECT = {"response_format": {"type": "json_object"}}


@both_ways
@pytest.mark.parametrize(
    ("name", "options", "arguments"),
    [
        *((name, {}, JSON_OBJECT) for name in ("openai", "groq", "mistral", "llama openai")),
        ("openai", {"model_kwargs": JSON_OBJECT}, {}),
        ("responses", {}, {"text": {"format": {"type": "json_object"}}}),
        ("gemini", {"response_mime_type": "application/json"}, {}),
        ("ollama", {"format": "json"}, {}),
        ("ollama text", {"format": "json"}, {}),
        ("llama ollama", {"json_mode": True}, {}),
        ("llama gemini", {}, {"generation_config": {"response_mime_type": "application/json"}}),
    ],
)
def test_only_valid_json_is_stored_where_json_was_asked_for(
    provider, cache, events, name, options, arguments, streamed
):
    provider.script('{"step": "Settings"', '{"step": "Settings"}')
    model = MODELS[name](provider.url, **options)
    for _ in range(3):
        ask(model, cache, streamed=streamed, **arguments)
    assert (kept_out(events), provider.calls) == (["invalid_json"], 2)


@both_ways
@pytest.mark.parametrize("name", GEMINI)
def test_thinking_counts_among_the_saved_tokens(provider, cache, name, streamed):
    total = INPUT_TOKENS + OUTPUT_TOKENS + 400
    provider.edit = beside("totalTokenCount", thoughtsTokenCount=400, totalTokenCount=total)
    for _ in range(2):
        ask(MODELS[name](provider.url), cache, streamed=streamed)
    assert cache.stats().output_tokens_saved == OUTPUT_TOKENS + 400


def test_an_apps_own_output_is_not_taken_for_an_ending():
    class Ticket(BaseModel):
        status: str = "failed"
        type: str = "error"

    assert replies.flaw(CompletionResponse(text="{}", raw=Ticket())) is None


def test_a_logged_reply_is_read_as_plain_json():
    logged = {
        "generations": [[{"text": "Open the", "generation_info": {"finish_reason": "length"}}]]
    }
    assert replies.flaw(logged) == replies.TRUNCATED
