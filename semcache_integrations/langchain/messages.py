"""Messages, reduced to what shapes an answer."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ..adapters.conversation import Turn
from ..adapters.tools import ToolCall
from ..primitives.fingerprint import describe

_ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}
# These repeat `tool_calls`, each in its provider's form.
_TOOL_BLOCKS = frozenset({"tool_use", "tool_call", "function_call"})
_OF_ONE_RUN = frozenset({"id", "index", "signature", "encrypted_content", "extras"})


def turns_of(prompt: Sequence[BaseMessage] | str) -> list[Turn]:
    return [Turn("user", prompt)] if isinstance(prompt, str) else list(map(_turn, prompt))


def calls_in(message: object) -> list[ToolCall]:
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    return [ToolCall(call["name"] or "", call["args"], call["id"]) for call in calls]


def _turn(message: BaseMessage) -> Turn:
    rest: list[object] = [("name", message.name)] if message.name else []
    extras, call_id = message.additional_kwargs, None
    if isinstance(message, HumanMessage):
        role = "user"
    elif isinstance(message, SystemMessage):
        role = "system"
    elif isinstance(message, AIMessage):
        role = "assistant"
        extras = {name: extras[name] for name in ("function_call", "audio") if name in extras}
    elif isinstance(message, ToolMessage):
        role, call_id = "tool", message.tool_call_id
        rest.append(message.status)
    else:
        given = getattr(message, "role", message.type)
        role = _ROLES.get(given, given)
        rest.append(given)
    if extras:
        rest.append(extras)
    text = message.content
    if not isinstance(text, str):
        text = _gather(text, role == "assistant", rest)
    return Turn(role, text, [describe(rest)] if rest else [], calls_in(message), call_id)


def _gather(blocks: Sequence[Any], from_model: bool, rest: list[object]) -> str:
    """Return the blocks' text, and add the other blocks to `rest` with their places."""
    texts: list[str] = []
    for block in blocks:
        kind = "text" if isinstance(block, str) else block.get("type")
        if kind == "text":
            texts.append(block if isinstance(block, str) else block["text"])
        elif not from_model:
            # LangChain makes up ids that start so. Any other id may name a file.
            made_up = str(block.get("id")).startswith("lc_")
            rest.append((len(texts), {**block, "id": None} if made_up else block))
        elif kind in ("reasoning", "thinking"):
            rest.append({name: value for name, value in block.items() if name not in _OF_ONE_RUN})
        elif kind not in _TOOL_BLOCKS:
            rest.append({name: value for name, value in block.items() if name != "index"})
    return ("" if from_model else "\n").join(texts)
