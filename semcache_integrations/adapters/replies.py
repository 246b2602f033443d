"""What a provider says about its own reply: how it ended, what tools it ran, and what it cost.

A reply is a LangChain generation or message, a LlamaIndex response, or a provider's own JSON.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..types import Reason
from .bedrock import BedrockListener

TRUNCATED = Reason("truncated", "the model's reply was cut short")
REFUSED = Reason("refused", "the model or its provider refused")
FAILED = Reason("provider_failed", "the provider reported a failure")
PROVIDER_TOOL = Reason("provider_tool", "the provider runs a tool, which a hit would skip")
_UNKNOWN = Reason("unknown_ending", "the reply ended in a way that isn't known to be whole")
_INVALID_JSON = Reason("invalid_json", "JSON was asked for, and the reply isn't JSON")

_ENDINGS = frozenset({
    "finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "completionReason",
    "native_finish_reason", "normalized_finish_reason", "finish_state",
})  # fmt: skip
# LangChain joins the chunks' metadata, so an ending that is sent twice reads "stopstop".
_WHOLE = re.compile(
    r"(stop_sequence|stop_criteria_met|stop|end_turn|eos_token|eos|endoftext|finished|finish"
    r"|completed|complete|tool_calls?|tool_use|function_call|requires_action)+"
)
# These only choose the reason. An ending that none of them knows is kept out too.
_CAUSES = (
    (re.compile("length|max_|exceeded|incomplete|pause|suspended|in_progress|queued"), TRUNCATED),
    (re.compile("refus|filter|safety|block|prohibited|recitation|guardrail|spii|armor"), REFUSED),
    (re.compile("error|fail|cancel|abort|malformed|timeout|insufficient"), FAILED),
)
_ALWAYS_END = frozenset({
    "openai", "anthropic", "groq", "mistralai", "google_genai", "bedrock_converse",
})  # fmt: skip

_NESTED = frozenset({
    "generation_info", "response_metadata", "additional_kwargs", "raw", "message", "choices",
    "candidates", "outputs", "generations", "results", "delta", "response", "messageStop",
    "x_groq", "output", "content", "parts", "item", "content_block", "value", "annotations",
    "toolUse", "kwargs",
})  # fmt: skip
_BLOCKS = frozenset({"content", "output", "item", "content_block", "value", "toolUse"})
# What the model wrote itself. The calls among these are to the app's own tools.
_OWN_WORK = frozenset({
    "message", "text", "output_text", "text-plain", "non_standard", "reference", "guard_content",
    "reasoning", "reasoning_text", "reasoning_content", "thinking", "redacted_thinking",
    "tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call", "input_json_delta",
    "function_call", "custom_tool_call", "image", "image_url", "audio", "video", "file", "media",
})  # fmt: skip
_TOOL_TRACES = frozenset({
    "executed_tools", "tool_outputs", "built_in_tool_calls", "search_results", "toolResult",
    "executable_code", "code_execution_result", "tool_call", "tool_response", "function_response",
    "grounding_metadata", "url_context_metadata",
})  # fmt: skip
_FOUND_BY_TOOLS = ("url_citation", "file_citation", "container_file_citation")
_FENCE = re.compile(r"\A```(json)?|```\Z")

# The names of the input tokens, then of the output tokens. Each group adds up.
_USAGE = (
    (("prompt_tokens",), ("completion_tokens",)),
    (
        ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        ("output_tokens",),
    ),
    (("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"), ("outputTokens",)),
    (("prompt_eval_count",), ("eval_count",)),
    (("prompt_token_count",), ("candidates_token_count", "thoughts_token_count")),
)

Record = Mapping[str, Any]


def flaw(*replies: object) -> Reason | None:
    """Say why a reply, or one chunk of it, must not be stored."""
    found = [reason for place, record in _records(*replies) for reason in _flaws(place, record)]
    return min(found, key=lambda reason: (reason != REFUSED, reason == _UNKNOWN), default=None)


def watch(model: object) -> Callable[[object], Reason | None]:
    """Call this before a LangChain model runs. The result is `flaw` for its whole reply.

    It knows the clients that lose an ending on the way, or let a stream stop without one.
    """
    listener = BedrockListener(model)
    modules = " ".join(kind.__module__ for kind in type(model).__mro__)

    def check(reply: object) -> Reason | None:
        records = [record for _, record in _records(reply)]
        if "langchain_ollama." in modules:
            unfinished = not any(record.get("done") for record in records)
        elif "langchain_openai.llms." in modules:
            is_streamed = vars(model).get("streaming") or type(reply).__name__.endswith("Chunk")
            unfinished = bool(is_streamed) and not any(r.get("finish_reason") for r in records)
        else:
            # A reply that came in one piece has the field, even from a server that leaves it null.
            unfinished = any(r.get("model_provider") in _ALWAYS_END for r in records) and not any(
                "status" in record or not _ENDINGS.isdisjoint(record) for record in records
            )
        # BedrockLLM's async calls leave the context, and so can't be heard.
        if listener.missed() and not any(e for r in records for e in _endings("", r)):
            return _UNKNOWN
        overheard = Stream()
        for body in listener.heard:
            overheard.add(body)
        return flaw(reply) or overheard.flaw() or (TRUNCATED if unfinished else None)

    return check


class Stream:
    """Reads every chunk, since the ending and the tools each come in another."""

    def __init__(self) -> None:
        self._flaw: Reason | None = None
        self._marks_end = self._has_ended = False

    def add(self, chunk: object) -> None:
        self._flaw = self._flaw or flaw(chunk) or _hidden_tool(chunk)
        for place, record in _records(chunk):
            self._has_ended |= record.get("done") is True or any(_endings(place, record))
            self._marks_end |= (
                not _ENDINGS.isdisjoint(record)
                or not {"done", "contentBlockDelta"}.isdisjoint(record)
                or str(record.get("type")).startswith(("response.", "content_block_"))
            )

    def flaw(self) -> Reason | None:
        return self._flaw or (TRUNCATED if self._marks_end and not self._has_ended else None)


def invalid_json(text: str) -> Reason | None:
    """Both frameworks' parsers take JSON inside a code fence too."""
    try:
        json.loads(_FENCE.sub("", text.strip()))
    except (ValueError, RecursionError):
        return _INVALID_JSON
    return None


def tokens(reply: object) -> tuple[int, int]:
    """Return the input and the output tokens, with thinking, or zeros where none are given."""
    counts = [(0, 0)]
    for _, record in _records(reply):
        for usage in map(fields_of, (record.get("usage_metadata"), record.get("usage"), record)):
            for names in _USAGE:
                if isinstance(usage.get(names[0][0]), int):
                    read, written = (sum(usage.get(n) or 0 for n in group) for group in names)
                    # Some providers count thinking only in the total.
                    counts.append((read, max(written, (usage.get("total_tokens") or 0) - read)))
    return max(counts, key=sum)


def _flaws(place: str, record: Record) -> Iterator[Reason]:
    for ending in _endings(place, record):
        if not _WHOLE.fullmatch(ending):
            yield next((reason for words, reason in _CAUSES if words.search(ending)), _UNKNOWN)
    kind = record.get("type")
    guardrail = str(record.get("amazon-bedrock-guardrailAction"))
    if record.get("refusal") or kind == "refusal" or "INTERVENED" in guardrail:
        yield REFUSED
    if (kind == "error" and "sequence_number" in record) or (
        place == "x_groq" and record.get("error")
    ):
        yield FAILED
    if isinstance(kind, str) and place in _BLOCKS and kind not in _OWN_WORK:
        yield PROVIDER_TOOL
    traces = [record[name] for name in _TOOL_TRACES.intersection(record)]
    # Gemini sends an empty record for a search that it chose not to make.
    if kind in _FOUND_BY_TOOLS or any(
        any(f.values()) if (f := fields_of(t)) else t for t in traces
    ):
        yield PROVIDER_TOOL


def _endings(place: str, record: Record) -> Iterator[str]:
    names = set(_ENDINGS.intersection(record))
    if "finish_reason" in names:
        # LangChain's word for an ending that it doesn't know, and vLLM's for the stop string.
        if record.get("normalized_finish_reason") == "other":
            names.remove("normalized_finish_reason")
        if place == "choices":
            names.discard("stop_reason")
    # Only OpenAI's Responses API, and its like, mean an ending by "status".
    if record.get("object") in ("response", "interaction") or place == "response_metadata":
        is_starting = place == "response" and record.get("status") in ("in_progress", "queued")
        names.update(() if is_starting else ["status"])
    for name in sorted(names):
        ending = getattr(record.get(name), "name", record.get(name))
        if isinstance(ending, str) and ending not in ("", "null"):
            yield ending.lower()


def _hidden_tool(chunk: Any) -> Reason | None:
    """Of a tool that Anthropic runs, LlamaIndex's stream shows only arguments without a call."""
    delta = fields_of(fields_of(getattr(chunk, "raw", None)).get("delta"))
    if delta.get("type") != "input_json_delta":
        return None
    blocks = getattr(getattr(chunk, "message", None), "blocks", ())
    return None if any(block.block_type == "tool_call" for block in blocks) else PROVIDER_TOOL


def _records(*replies: object) -> Iterator[tuple[str, Record]]:
    """Yield each record in these replies, and the name under which it lies."""
    level: list[tuple[str, object]] = [("", reply) for reply in replies]
    for _ in range(8):
        records = [
            (place, fields)
            for place, value in level
            for item in _items(value)
            if (fields := fields_of(item))
        ]
        yield from records
        level = [(name, r[name]) for _, r in records for name in sorted(_NESTED.intersection(r))]


def _items(value: object) -> list[object]:
    return [item for inner in value for item in _items(inner)] if type(value) is list else [value]


def fields_of(value: object) -> Record:
    if isinstance(value, Mapping):
        return value
    fields: Record = getattr(value, "__dict__", {})
    # Where a client keeps the fields that it doesn't know.
    extra = getattr(value, "__pydantic_extra__", None)
    return {**fields, **extra} if extra else fields
