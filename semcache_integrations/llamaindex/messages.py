"""An LLM's messages as plain turns, and its replies as JSON and back."""

import base64
import re
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

from llama_index.core.base.llms.types import (
    CachePoint,
    ChatMessage,
    ChatResponse,
    CompletionResponse,
    TextBlock,
    ThinkingBlock,
    ToolCallBlock,
)
from pydantic import BaseModel
from pydantic_core import from_json, to_jsonable_python

from ..adapters.conversation import Turn
from ..adapters.tools import ToolCall
from ..primitives.clients import is_library
from ..primitives.fingerprint import describe
from .responses import words_of

Reply = ChatResponse | CompletionResponse

_ROLES = {"developer": "system", "model": "assistant", "chatbot": "assistant", "function": "tool"}
_OF_ONE_CALL = re.compile(r"\w*tokens|usage|thinking_delta|semcache")
_BOOKKEEPING = ("tool_call_id", "thought_signatures", "stop_reason", "cache_control", "session_id")
_REACT_ANSWER = re.compile(r"^Answer:", re.MULTILINE)
_MOST_CHUNKS = 500
"""Each chunk of a stream repeats all the text before it."""


def turn_of(message: ChatMessage, llm: object = None) -> Turn:
    role, extra = _ROLES.get(message.role.value, message.role.value), message.additional_kwargs
    calls = calls_in(ChatResponse(message=message), llm)
    read = *_BOOKKEEPING, "tool_calls" if all(c.arguments is not None for c in calls) else ""
    rest: list[object] = [
        describe((name, value))
        for name, value in sorted(extra.items())
        if value and name not in read and not _OF_ONE_CALL.fullmatch(name)
    ]
    for place, block in enumerate(message.blocks):
        if not isinstance(block, TextBlock | ToolCallBlock | ThinkingBlock | CachePoint):
            path = getattr(block, "path", None)
            rest.append(describe((place, block, path and Path(path).read_bytes())))
    text = message.content or ""
    if role == "assistant" and (answer := final_answer(text)) != text:
        # A ReAct agent remembers all the steps of a turn as one message.
        rest, text = [*rest, text], answer
    return Turn(role, text, rest, calls, extra.get("tool_call_id") if role == "tool" else None)


def final_answer(text: str) -> str:
    """Return what a ReAct agent's reply says to the user. Any other text comes back whole."""
    is_react = text.lstrip().startswith("Thought:") and _REACT_ANSWER.search(text)
    return _REACT_ANSWER.split(text)[-1].strip() if is_react else text


def text_in(reply: Reply) -> str:
    return reply.text if isinstance(reply, CompletionResponse) else reply.message.content or ""


def calls_in(reply: Reply, llm: Any) -> list[ToolCall]:
    message = getattr(reply, "message", reply)
    if blocks := [b for b in getattr(message, "blocks", ()) if isinstance(b, ToolCallBlock)]:
        return [ToolCall(b.tool_name, _arguments(b.tool_kwargs), b.tool_call_id) for b in blocks]
    if not any(map(message.additional_kwargs.get, ("tool_calls", "function_call"))):
        return []
    try:
        found = llm.get_tool_calls_from_response(reply, error_on_no_tool_call=True)
    except Exception:
        found = []
    calls = [ToolCall(each.tool_name, each.tool_kwargs, each.tool_id) for each in found]
    return calls or [ToolCall("(unnamed)", None)]


def plain_reply(text: str, chats: bool) -> Reply:
    if chats:
        return ChatResponse(message=ChatMessage(text, role="assistant"))
    return CompletionResponse(text=text)


def pack(reply: Reply) -> Any:
    """Leave out `raw`, which may repeat the prompt, and what only this one call cost."""
    reply = reply.model_copy(update={"raw": None, "delta": None})
    if isinstance(reply, ChatResponse):
        reply.message = reply.message.model_copy()
    for holder in (reply, getattr(reply, "message", reply)):
        extra = holder.additional_kwargs
        holder.additional_kwargs = {k: extra[k] for k in extra if not _OF_ONE_CALL.fullmatch(k)}
    return _encode(reply)


def unpack(value: Any) -> Any:
    if isinstance(value, list):
        return [unpack(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "$bytes" in value:
        return base64.b64decode(value["$bytes"])
    if "$class" not in value:
        return {name: unpack(each) for name, each in value.items()}
    # Stored data imports nothing and runs no constructor.
    module, name = value["$class"]
    kind = vars(sys.modules[module])[name]
    if not (is_library(kind) and issubclass(kind, BaseModel | Enum)):
        raise ValueError("Only a library's plain data is rebuilt.")
    held = unpack(value["value"])
    return kind(held) if issubclass(kind, Enum) else kind.model_construct(**held)


def chunks_of(reply: Reply) -> Iterator[Reply]:
    """Stream a stored reply. Its tool calls come with the last chunk."""
    words = words_of(text_in(reply))
    size, said = len(words) // _MOST_CHUNKS + 1, ""
    *deltas, last = ["".join(words[i : i + size]) for i in range(0, len(words), size)] or [""]
    for delta in deltas:
        said += delta
        chunk = plain_reply(said, isinstance(reply, ChatResponse))
        chunk.delta, chunk.additional_kwargs = delta, dict(reply.additional_kwargs)
        yield chunk
    yield reply.model_copy(update={"delta": last})


def _encode(value: Any) -> Any:
    kind: type = type(value)
    if isinstance(value, BaseModel | Enum) and is_library(kind):
        held = value.value if isinstance(value, Enum) else dict(value)
        return {"$class": [kind.__module__, kind.__name__], "value": _encode(held)}
    if isinstance(value, dict):
        return {str(name): _encode(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(each) for each in value]
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    return to_jsonable_python(value, fallback=str)


def _arguments(given: object) -> object:
    try:
        return from_json(given or "{}") if isinstance(given, str) else given
    except ValueError:
        return given
