"""From a model's generations to a stored answer, and back."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, Generation
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from ..types import Answer, Hit, Reason
from .structured import OutputFormat

_TRUNCATED = Reason("truncated", "the model was cut off")
_REFUSED = Reason("refused", "the model or its provider refused")
_FAILED = Reason("model_error", "the provider reported a failure")
_TOOL_CALL = Reason("tool_call", "the answer calls a tool")

_FINISH_FIELDS = (
    "normalized_finish_reason",
    "finish_state",
    "finish_reason",
    "stop_reason",
    "done_reason",
    "status",
)
_FINISH_FLAWS = (
    (re.compile("length|max_|limit|incomplete|exceeded|suspended|in_progress|queued"), _TRUNCATED),
    (re.compile("refus|filter|safety|block|prohibited|recitation|guardrail|spii"), _REFUSED),
    (re.compile("error|fail|cancel|abort|malformed"), _FAILED),
)
# These describe the original call. Ollama's "context" is the prompt itself, as tokens.
_OF_ONE_CALL = frozenset({
    "id", "headers", "token_usage", "usage", "usage_metadata", "prompt_eval_count", "eval_count",
    "context", "semcache",
})  # fmt: skip
_PIECE = re.compile(r"\s*\S+\s*|\s+")


def text_of(message: BaseMessage) -> str:
    calls = getattr(message, "tool_calls", ())
    arguments = [json.dumps(call["args"], ensure_ascii=False, default=str) for call in calls]
    return "\n".join(filter(None, [str(message.text), *arguments]))


def to_answer(generations: Sequence[Generation], output_format: OutputFormat | None) -> Answer:
    messages = [getattr(generation, "message", None) for generation in generations]
    texts = [text_of(m) if m else g.text for g, m in zip(generations, messages, strict=True)]
    text = "\n".join(texts) if all(text.strip() for text in texts) else ""
    for generation in generations:
        if flaw := _flaw(generation, output_format):
            return Answer(text, flaw=flaw)
    # With several generations, each one repeats the usage of the whole call.
    usage = getattr(messages[0], "usage_metadata", None) or {} if messages else {}
    return Answer(
        text,
        {"generations": from_json(to_json([_dump(generation) for generation in generations]))},
        input_tokens=usage.get("input_tokens", 0),
        output_tokens=usage.get("output_tokens", 0),
    )


def to_generations(hit: Hit, response_format: object = None) -> list[Generation]:
    """Build new objects for each hit, since LangChain and apps change the ones they get."""
    generations: list[Generation] = []
    for stored in from_json(to_json(hit.entry.payload["generations"])):
        if "message" not in stored:
            generations.append(Generation(text=stored["text"], generation_info=stored["info"]))
            continue
        # Not the original's id: LangGraph would overwrite the earlier turn that has it.
        message = AIMessage(
            **stored["message"],
            usage_metadata={"input_tokens": 0, "output_tokens": 0, "total_tokens": 0},
        )
        message.response_metadata["semcache"] = hit.metadata()
        extras = message.additional_kwargs
        if extras.get("parsed") and isinstance(response_format, type(BaseModel)):
            extras["parsed"] = response_format.model_validate_json(json.dumps(extras["parsed"]))
        generations.append(ChatGeneration(message=message, generation_info=stored["info"]))
    return generations


def pieces_of(text: str) -> list[str]:
    return _PIECE.findall(text)


def chunks_of(message: AIMessage) -> Iterator[ChatGenerationChunk]:
    """Cut a message into chunks that add up to it."""
    whole = message.content
    for piece in pieces_of(whole) if isinstance(whole, str) else _block_pieces(whole):
        yield ChatGenerationChunk(message=AIMessageChunk(content=piece, id=message.id))
    calls = [
        tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=i)
        for i, call in enumerate(message.tool_calls)
    ]
    last = AIMessageChunk(
        content="" if isinstance(whole, str) else [],
        id=message.id,
        additional_kwargs=message.additional_kwargs,
        response_metadata=message.response_metadata,
        usage_metadata=message.usage_metadata,
        tool_call_chunks=calls,
        chunk_position="last",
    )
    yield ChatGenerationChunk(message=last)


def _block_pieces(blocks: Sequence[Any]) -> Iterator[list[Any]]:
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            block = {"type": "text", "text": block}
        if block.get("type") != "text" or not block["text"]:
            yield [{**block, "index": index}]
            continue
        first, *rest = pieces_of(block["text"])
        yield [{**block, "text": first, "index": index}]
        yield from ([{"type": "text", "text": piece, "index": index}] for piece in rest)


def _dump(generation: Generation) -> dict[str, Any]:
    info = generation.generation_info and _lasting(generation.generation_info)
    if not isinstance(generation, ChatGeneration):
        return {"text": generation.text, "info": info}
    message = generation.message
    extras = dict(message.additional_kwargs)
    if isinstance(extras.get("parsed"), BaseModel):
        # What the model wrote, so that the schema's validators run on it once, as on a miss.
        extras["parsed"] = json.loads(message.text)
    fields = {
        "content": message.content,
        "name": message.name,
        "tool_calls": getattr(message, "tool_calls", []),
        "additional_kwargs": extras,
        "response_metadata": _lasting(message.response_metadata),
    }
    return {"message": fields, "info": info}


def _lasting(details: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in details.items() if name not in _OF_ONE_CALL}


def _flaw(generation: Generation, output_format: OutputFormat | None) -> Reason | None:
    message = getattr(generation, "message", None)
    details = {
        **(generation.generation_info or {}),
        **(message.response_metadata if message else {}),
    }
    finish = " ".join(str(details.get(name) or "") for name in _FINISH_FIELDS).lower()
    for pattern, flaw in _FINISH_FLAWS:
        if pattern.search(finish):
            return flaw
    if message is None:
        return None
    extras = message.additional_kwargs
    kinds = [block.get("type", "") for block in message.content if isinstance(block, dict)]
    if extras.get("refusal") or "refusal" in kinds or _wraps_refusal(message):
        return _REFUSED
    calls = getattr(message, "tool_calls", [])
    if getattr(message, "invalid_tool_calls", None) or extras.get("function_call"):
        return _TOOL_CALL
    if calls:
        return None if output_format and output_format.is_output(calls) else _TOOL_CALL
    # Tools that the provider ran itself, such as web search.
    if extras.get("tool_calls") or any(kind.endswith(("_call", "tool_use")) for kind in kinds):
        return _TOOL_CALL
    return None


def _wraps_refusal(message: BaseMessage) -> bool:
    """With `output_version="v1"`, a refusal is the value of a non-standard block."""
    values = [block.get("value") for block in message.content if isinstance(block, dict)]
    return any(isinstance(value, dict) and value.get("type") == "refusal" for value in values)
