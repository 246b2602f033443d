"""All that storing an answer would write, as text for the detectors."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..primitives.text import plain
from ..types import Answer

_NUMBER_SIZE = 8
_ESCAPES = {"\\n": "\n", "\\t": " ", '\\"': '"', "\\_": "_", "%40": "@", "&#64;": "@"}
_MACHINE_FIELD = re.compile(
    r"(?:^|[_-])(?:u?u?ids?|hash(?:es)?|at|ns|duration|seed|created|updated)$|Ids?$|time"
)


class StoredText(NamedTuple):
    prose: str
    """The answer, and the payload's strings of several words."""
    whole: str
    """Also the payload's other values and the sources, as lines of "name: value"."""


def stored_text(answer: Answer, limit: int) -> StoredText | None:
    """Return None, without reading on, once there are `limit` characters."""
    prose = [answer.text]
    fields: list[str] = []
    seen = {("", answer.text)}
    size = len(answer.text)
    pending: list[tuple[str, object]] = [("", answer.payload), ("source_id", answer.sources)]
    while pending and size < limit:
        name, value = pending.pop()
        if isinstance(value, Mapping):
            size += 1 + len(value)
            # A key can be data too, as in a table of people by email address.
            pending += [("", key) for key in value]
            pending += [(str(key)[-64:], inner) for key, inner in value.items()]
        elif isinstance(value, list | tuple):
            size += 1 + len(value)
            pending += [(name, inner) for inner in value[:limit]]
        elif not isinstance(value, str | int):
            size += _NUMBER_SIZE
        elif (text := str(value)) != answer.text and (name, text) not in seen:
            seen.add((name, text))
            size += len(text)
            if not (text.isdigit() and _MACHINE_FIELD.search(name)):
                (prose if " " in text else fields).append(f"{name}: {text}")
            # One long number in ten passes a card's checksum, and "#" says that it is no phone's.
            elif len(text) <= 12:
                fields.append(f"{name}: #{text}")
    if size >= limit:
        return None
    return StoredText(unescaped("\n".join(prose)), unescaped("\n".join(prose + fields)))


def unescaped(text: str) -> str:
    """Undo what copying from a page, a URL or a JSON string does to text."""
    text = plain(text)
    for escaped, character in _ESCAPES.items():
        text = text.replace(escaped, character)
    return text
