"""Messages, reduced to what shapes an answer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from .plain import as_data

_ROLES = {"user": "human", "assistant": "ai", "developer": "system"}
# These repeat `tool_calls`, each in its provider's form.
_TOOL_BLOCKS = frozenset({"tool_use", "tool_call", "function_call"})
_OF_ONE_RUN = frozenset({"id", "index", "signature", "encrypted_content", "extras"})


class Turn(NamedTuple):
    role: str
    text: str
    rest: Sequence[object] = ()
    """Media, names and tool calls. No ids, usage or response metadata: they differ by run."""


def turns_of(prompt: Sequence[BaseMessage] | str) -> list[Turn]:
    if isinstance(prompt, str):
        return [Turn("human", prompt)]
    call_numbers: dict[object, int] = {}
    return [_turn(message, call_numbers) for message in prompt]


def _turn(message: BaseMessage, call_numbers: dict[object, int]) -> Turn:
    rest: list[object] = [("name", message.name)] if message.name else []
    extras = message.additional_kwargs
    if isinstance(message, HumanMessage):
        role = "human"
    elif isinstance(message, SystemMessage):
        role = "system"
    elif isinstance(message, AIMessage):
        role = "ai"
        extras = {name: extras[name] for name in ("function_call", "audio") if name in extras}
        for call in [*message.tool_calls, *message.invalid_tool_calls]:
            call_numbers[call["id"]] = len(call_numbers)
            rest.append((call["name"], call["args"]))
    elif isinstance(message, ToolMessage):
        role = "tool"
        rest.append((call_numbers.get(message.tool_call_id, message.tool_call_id), message.status))
    else:
        given = getattr(message, "role", message.type)
        role = _ROLES.get(given, given)
        rest.append(given)
    if extras:
        rest.append(extras)
    text = message.content
    if not isinstance(text, str):
        text = _gather(text, role == "ai", rest)
    return Turn(role, text, [as_data(item) for item in rest])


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
