"""Reads a logged prompt or reply as turns, in the forms of providers, LangSmith and Langfuse."""

from typing import Any

from ..adapters.conversation import Turn
from ..adapters.tools import ToolCall
from .table import as_typed_alike, decoded

_ROLES = {
    "human": "user", "ai": "assistant", "model": "assistant", "developer": "system",
    "function": "tool",
}  # fmt: skip
_WRAPPERS = (
    "messages", "message", "data", "choices", "generations", "contents", "candidates", "content",
    "prompts", "prompt", "question", "query", "output", "answer", "input", "text",
)  # fmt: skip


def turns_in(value: Any, role: str) -> list[Turn]:
    """`role` is that of a bare text. Empty if any of it is in a form that is not known."""
    try:
        return _turns(value, role)
    except (ValueError, AttributeError, TypeError, RecursionError):
        return []


def reply_in(value: Any) -> Turn:
    turns = [value] if isinstance(value, Turn) else turns_in(value, "assistant")
    text = "".join(turn.text for turn in turns) if turns else str(value or "")
    return Turn("assistant", text, calls=[call for turn in turns for call in turn.calls])


def _turns(value: Any, role: str) -> list[Turn]:
    match value:
        case str():
            return [Turn(role, value)]
        case list():
            return [turn for each in value for turn in _turns(each, role)]
        case {"id": [*_, str(kind)], "kwargs": dict(fields)}:
            return _message(fields.get("role") or kind.partition("Message")[0], fields)
        case {"type": "reasoning" | "thinking"}:
            return []
        case {"type": "function_call"}:
            return [Turn("assistant", "", [], [_call(value)])]
        case {"type": "function_call_output", "call_id": call_id, "output": result}:
            return [Turn("tool", str(result), [], [], call_id)]
        case {"role": "tool", "content": dict(tool)} if "tool_call_id" not in value:
            # Langfuse lists the tools that were on offer as messages.
            return [Turn("tools", "", [tool])]
        case {"role": str(role)} | {"type": str(role), "content": _}:
            return _message(role, value)
        case dict() if key := next((key for key in _WRAPPERS if value.get(key)), None):
            return _turns(value[key], role)
    raise ValueError("no messages")


def _message(role: str, fields: dict[str, Any]) -> list[Turn]:
    role = _ROLES.get(role := as_typed_alike(role), role)
    content = fields.get("content") or fields.get("parts") or fields.get("blocks") or []
    turns, texts, uses, rest = [], [], [], []
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case {"type": "tool_use"}:
                uses.append(block)
            case {"type": "tool_result", "tool_use_id": call_id}:
                turns.append(Turn("tool", str(block.get("content")), [], [], call_id))
            case _ if role != "assistant":
                rest.append(block)
    calls = [_call(call) for call in fields.get("tool_calls") or uses]
    text = ("" if role == "assistant" else "\n").join(texts)
    own = Turn(role, text, rest, calls, fields.get("tool_call_id"))
    return turns if turns and not (text or rest) else [*turns, own]


def _call(fields: dict[str, Any]) -> ToolCall:
    call = fields.get("function") or fields
    arguments = call.get("args") or call.get("input") or decoded(call.get("arguments") or {})
    return ToolCall(str(call.get("name")), arguments, fields.get("call_id") or fields.get("id"))
