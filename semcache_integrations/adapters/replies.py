"""What a provider says about its own reply. LlamaIndex passes that on untranslated, in `raw`."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..types import Reason

TRUNCATED = Reason("truncated", "the LLM's reply was cut short")
REFUSED = Reason("refused", "the LLM or its provider refused")

_NESTED = ("choices", "candidates", "message", "delta", "response", "output", "content")
_ENDINGS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status", "type")
_FLAWS = {
    **dict.fromkeys(
        ("length", "max_tokens", "model_length", "model_context_window_exceeded"), TRUNCATED
    ),
    **dict.fromkeys(("incomplete", "cancelled", "failed", "error"), TRUNCATED),
    **dict.fromkeys(("refusal", "content_filter", "content_filtered", "safety"), REFUSED),
    **dict.fromkeys(
        ("guardrail_intervened", "recitation", "prohibited_content", "blocklist", "spii"), REFUSED
    ),
}
_USAGE_NAMES = (
    ("prompt_tokens", "completion_tokens"),
    ("input_tokens", "output_tokens"),
    ("inputTokens", "outputTokens"),
    ("prompt_eval_count", "eval_count"),
    ("prompt_token_count", "candidates_token_count"),
)


def flaw(reply: Any) -> Reason | None:
    """Say why a reply, or one chunk of it, is not a whole answer."""
    for part in _parts(reply):
        if _field(part, "refusal"):
            return REFUSED
        for name in _ENDINGS:
            ending = _field(part, name)
            if isinstance(ending, str) and ending.lower() in _FLAWS:
                return _FLAWS[ending.lower()]
    return None


def finishes(chunk: Any) -> bool | None:
    """Say whether an OpenAI-style chunk ends its stream. None for any other kind."""
    choices = _field(chunk.raw, "choices")
    return bool(_field(choices[0], "finish_reason")) if choices else None


def tokens(reply: Any) -> tuple[int, int]:
    """Return the input and output tokens, or zeros where the LLM doesn't give them."""
    for part in _parts(reply):
        for usage in (part, _field(part, "usage"), _field(part, "usage_metadata")):
            for names in _USAGE_NAMES:
                read, written = (_field(usage, name) for name in names)
                if isinstance(read, int) and isinstance(written, int):
                    return read, written
    return 0, 0


def _parts(reply: Any) -> Iterator[Any]:
    level = [reply.additional_kwargs, reply.raw]
    for _ in range(4):
        level = [
            part
            for value in level
            for part in (value if isinstance(value, list) else [value])
            if part is not None and not isinstance(part, str)
        ]
        yield from level
        level = [_field(part, name) for part in level for name in _NESTED]


def _field(value: Any, name: str) -> Any:
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return fields.get(name)
