"""Which of a model's tool calls may be replayed.

A replayed call still runs, live, as the new caller. So it may be stored if running it for a
question that only resembles the first can do no harm, which is when the tool only reads.
"""

import json
import re
import secrets
import string
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from ..types import Reason

_NAME = r"([A-Za-z_][\w.-]{0,63})"
_ARGUMENTS = r"""["'](?:arguments|args|parameters|params|input|(?:action|tool)_input)["']\s*:"""
_WRITTEN_CALL = re.compile(
    "|".join(
        (
            # ReAct
            rf"^[ \t*]*(?:Action|Tool)(?: \d+)?[ *]*:[ \t*`]*{_NAME}`?(?:[(\[]|: |[ \t\r]*$)",
            r"^[ \t*]*Action(?: \d+)?[ *]*:[ \t*]*(\w[^\n]{0,63})\n\s{0,9}\**Action(?: \d+)? Input",
            # A labelled call, and a reply that is only a call
            rf"^[ \t*]*(?i:(?:tool|function|use)[ _](?:call|tool)|call)[ *]*:?[ \t*`]*{_NAME} ?\{{",
            rf"^[ \t*]*(?i:(?:tool|function|use)[ _](?:call|tool)|call:)[ *:`]*{_NAME}(?:\(|$)",
            rf"\A\s*\[?(?=[a-z]+_){_NAME}\([^\n]*\)\]?\s*\Z",
            # JSON
            rf"""["'](?:action|tool|tool_name|function|function_name)["']\s*:\s*["']{_NAME}["']""",
            rf"""["']name["']\s*:\s*["']{_NAME}["']\s*,\s*{_ARGUMENTS}""",
            rf"""\}}\s*,\s*["']name["']\s*:\s*["']{_NAME}["']\s*\}}""",
            # Markup, and the special tokens of open models whose server failed to parse them
            rf"<(?:tool|tool_name)>\s*{_NAME}",
            rf"""<(?:function=|(?:\w+:)?(?:invoke|function|tool|tool_call) name=)["']?{_NAME}""",
            rf"(?:\[TOOL_CALLS\]|<\|python_tag\|>|```tool_code)\s*{_NAME}",
        )
    ),
    re.MULTILINE,
)
_CALL_MARKUP = re.compile(r"<\|?(?:tool_call|function_call|tool_use|python_tag)|\[TOOL_CALLS\]")
_NO_TOOL = frozenset({"final answer", "final_answer", "finish", "none"})
_ID_PREFIX = re.compile(r"[a-z]+_")


class ToolCall(NamedTuple):
    name: str
    arguments: object
    """Plain data."""
    id: str | None = None


def written_calls(text: str, offered: Iterable[str] = ()) -> list[str]:
    """Name the tools that a reply calls in its text. `offered` are those that it was given."""
    names = [found[found.lastindex or 0].strip() for found in _WRITTEN_CALL.finditer(text)]
    for name in offered:
        if name in text and re.search(rf"""(?<!\w){re.escape(name)}(?:[(\[{{>]|["'])""", text):
            names.append(name)
    if not names and _CALL_MARKUP.search(text):
        names.append("(unnamed)")
    return [name for name in dict.fromkeys(names) if name.lower() not in _NO_TOOL]


def tool_refusal(
    text: str, calls: Iterable[ToolCall], read_only: Collection[str], offered: Iterable[str] = ()
) -> Reason | None:
    """Say why a reply with this text and these calls must not be stored."""
    for name in [*(call.name for call in calls), *written_calls(text, offered)]:
        if name not in read_only:
            return Reason(
                "tool_call",
                f"the answer calls the tool {name!r}; if it only reads, "
                f"pass SemanticCache(read_only_tools=[{name!r}])",
                part=name,
            )
    return None


def is_marked_read_only(annotations: object) -> bool:
    """Whether an MCP tool's annotations, as a mapping or an object, say that it only reads."""
    fields = (
        annotations if isinstance(annotations, Mapping) else getattr(annotations, "__dict__", {})
    )
    return fields.get("readOnlyHint", fields.get("read_only_hint")) is True


def step_text(text: str, calls: Iterable[ToolCall]) -> str:
    """A reply as rules and reviewers read it: its words, then each call's arguments."""
    arguments = [json.dumps(call.arguments, ensure_ascii=False, default=str) for call in calls]
    return "\n".join(filter(None, [text, *arguments]))


def with_new_call_ids(payload: Any, ids: Iterable[str | None]) -> Any:
    """Copy a stored reply, giving each of its calls a new id wherever the old one stands.

    Providers refuse a history in which two calls have one id.
    """
    new = {old: _new_id(old) for old in ids if old}

    def copy(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {new.get(key, key): copy(inner, key) for key, inner in value.items()}
        if isinstance(value, list):
            return [copy(inner, name) for inner in value]
        is_id = isinstance(value, str) and name.lower().endswith("id")
        return new.get(value, value) if is_id else value

    return copy(payload, "")


def _new_id(old: str) -> str:
    # Mistral takes nine letters or digits and nothing else.
    prefix = found[0] if (found := _ID_PREFIX.match(old)) else ""
    letters = string.ascii_letters + string.digits
    return prefix + "".join(secrets.choice(letters) for _ in range(max(9, len(old) - len(prefix))))
