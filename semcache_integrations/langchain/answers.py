"""From a model's generations to a stored answer, and back."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call, tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, Generation
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from ..adapters import replies
from ..adapters.tools import step_text, tool_refusal, with_new_call_ids, written_calls
from ..types import Answer, Hit, Reason
from .documents import cites_by_position
from .messages import calls_in
from .translation import TranslatedCall

EndingCheck = Callable[[object], Reason | None]

_BAD_CALL = Reason("invalid_tool_call", "the answer lacks a tool call that can be used as it is")
# These describe the original call. Ollama's "context" is the prompt itself, as tokens.
_OF_ONE_CALL = frozenset({"id", "headers", "context", "semcache"})
_USAGE = frozenset({"token_usage", "usage", "usage_metadata", "prompt_eval_count", "eval_count"})
_PIECE = re.compile(r"\s*\S+\s*|\s+")


def text_of(reply: Generation | BaseMessage) -> str:
    message = getattr(reply, "message", reply)
    return step_text(str(message.text), calls_in(message))


def to_answer(
    generations: Sequence[Generation], call: TranslatedCall, check: EndingCheck
) -> Answer:
    texts = list(map(text_of, generations))
    text = "\n".join(texts) if all(text.strip() for text in texts) else ""
    for generation in generations:
        if flaw := check(generation) or _flaw(generation, call):
            return Answer(text, flaw=flaw)
    payload = {"generations": from_json(to_json(list(map(_dump, generations))))}
    # The Responses API can go on from a reply by its id. What it recalls must be fit to share.
    reply_id = str(getattr(getattr(generations[0], "message", None), "id", "")) if texts else ""
    if reply_id.startswith("resp_") and not call.request.ignored:
        payload["response_id"] = reply_id
    if call.documents.order and cites_by_position(text):
        payload["order"] = call.documents.order
    # With several generations, each one repeats the usage of the whole call.
    read, written = replies.tokens(generations[0]) if generations else (0, 0)
    return Answer(
        text,
        payload,
        call.documents.sources,
        call.documents.texts,
        read,
        written,
        is_tool_call=bool(generations) and all(_calls_tools(g, call) for g in generations),
    )


def to_generations(hit: Hit, call: TranslatedCall, *, is_chat: bool) -> list[Generation]:
    """Build new objects for each hit, since LangChain and apps change the ones they get."""
    payload, generations = hit.entry.payload, list[Generation]()
    for stored in payload["generations"] if payload else [_seeded(hit.entry.text, call, is_chat)]:
        ids = [each["id"] for each in stored.get("message", {}).get("tool_calls", ())]
        stored = with_new_call_ids(stored, ids) if ids else from_json(to_json(stored))
        if "message" not in stored:
            generations.append(Generation(text=stored["text"], generation_info=stored["info"]))
            continue
        response_id = (payload or {}).get("response_id")
        message = AIMessage(
            **stored["message"],
            # LangGraph would overwrite an earlier turn that has the same id.
            id=(not (call.run and call.run.graph) and response_id) or f"lc_run--{uuid4()}",
            usage_metadata={"input_tokens": 0, "output_tokens": 0, "total_tokens": 0},
        )
        message.response_metadata["semcache"] = hit.metadata()
        message.response_metadata |= {"id": response_id} if response_id else {}
        extras, schema = message.additional_kwargs, call.response_format
        if extras.get("parsed") and isinstance(schema, type(BaseModel)):
            extras["parsed"] = schema.model_validate_json(json.dumps(extras["parsed"]))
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
    kept = {name: value for name, value in details.items() if name not in _OF_ONE_CALL}
    return kept | {name: _zeroed(kept[name]) for name in _USAGE.intersection(kept)}


def _zeroed(usage: object) -> object:
    """A hit costs nothing, and apps still read these fields."""
    if isinstance(usage, Mapping):
        return {name: _zeroed(value) for name, value in usage.items()}
    return 0 if isinstance(usage, int | float) else usage if isinstance(usage, str) else None


def _seeded(text: str, call: TranslatedCall, is_chat: bool) -> dict[str, Any]:
    """Put an approved answer in the form that the call's parser looks for."""
    if not is_chat:
        return {"text": text, "info": None}
    fields: dict[str, Any] = {"content": text}
    if (wanted := call.output_format) and text.startswith("{") and not replies.invalid_json(text):
        if wanted.needs_tool:
            made = tool_call(name=wanted.tool_names[0], args=json.loads(text), id="call_")
            fields = {"content": "", "tool_calls": [made]}
        else:
            fields["additional_kwargs"] = {"parsed": json.loads(text)}
    return {"message": fields, "info": None}


def _calls_tools(generation: Generation, call: TranslatedCall) -> bool:
    if calls := calls_in(getattr(generation, "message", None)):
        return not (call.output_format and call.output_format.is_carried_by(calls))
    return bool(written_calls(_free_text(generation, call), call.tools.names))


def _free_text(generation: Generation, call: TranslatedCall) -> str:
    """Where no tools are on offer, a schema's field named "action" calls nothing."""
    return "" if call.output_format and not call.tools.names else generation.text


def _flaw(generation: Generation, call: TranslatedCall) -> Reason | None:
    message, wanted = getattr(generation, "message", None), call.output_format
    calls, extras = calls_in(message), message.additional_kwargs if message else {}
    if calls and wanted and wanted.is_carried_by(calls):
        is_sound = not getattr(message, "invalid_tool_calls", ()) and wanted.is_valid(calls)
        return None if is_sound else _BAD_CALL
    text, tools = _free_text(generation, call), call.tools
    if refusal := tool_refusal(text, calls, tools.read_only, tools.names):
        return refusal
    # Without the call that should carry it, structured output is parsed as None.
    is_due = (
        (wanted and wanted.needs_tool) or extras.get("function_call") or extras.get("tool_calls")
    )
    if (is_due and not calls) or getattr(message, "invalid_tool_calls", ()):
        return _BAD_CALL
    return replies.invalid_json(generation.text) if call.wants_json and not calls else None
