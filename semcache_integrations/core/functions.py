"""The adapter for plain functions: arguments to a request, and a JSON value to an answer."""

import json
from collections.abc import Iterable
from typing import Any

from ..adapters.conversation import LATER_TURN
from ..options import Options
from ..primitives.digest import digest
from ..scope import as_id
from ..types import Answer, Entry, Reason, Request, Ticket
from .ignored import texts_in
from .keys import plain_context

NOT_JSON = Reason("not_json", "the result would not come back the same from JSON")


def as_sources(sources: str | Iterable[str]) -> tuple[str, ...]:
    """A bare string is one id, not one for each letter."""
    many = isinstance(sources, Iterable) and not isinstance(sources, str | bytes)
    given: tuple[object, ...] = tuple(sources) if many else (sources,)
    return tuple(as_id(source, "A source") for source in given)


def as_request(
    question: str,
    model: str,
    instructions: str,
    temperature: float | None,
    context: Any,
    sources: tuple[str, ...],
    ticket: Ticket | None,
    options: Options,
) -> Request:
    for name, text in (("question", question), ("model", model), ("instructions", instructions)):
        if not isinstance(text, str):
            raise TypeError(f"The {name} is a {type(text).__name__}. Pass a string.")
    ignored: dict[str, Any] = {}
    if options.ignore and isinstance(context, dict):
        ignored = {name: value for name, value in context.items() if options.ignores(str(name))}
        context = {name: value for name, value in context.items() if name not in ignored}
    try:
        rest = "" if context is None else json.dumps(context, sort_keys=True)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The context must be made of JSON values: {error}") from None
    return Request(
        question,
        # An answer that rests on other sources is another answer, and misses their invalidation.
        digest(plain_context(model, instructions, temperature), rest, *sorted(set(sources))),
        model=model,
        instructions=instructions,
        temperature=temperature,
        ticket=ticket,
        ignored=tuple(texts_in(list(ignored.values()))) if ignored else (),
        read_only=LATER_TURN if ignored.get("history") else None,
    )


def as_answer(value: Any, sources: tuple[str, ...]) -> Answer:
    if type(value) is str:
        return Answer(value, sources=sources)
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        same = _is_same(json.loads(text), value)
    except (TypeError, ValueError, RecursionError):
        same = False
    if not same:
        return Answer("", flaw=NOT_JSON)
    # Zero and False are answers. None and empty containers are not.
    is_empty = value is None or value in ([], {})
    return Answer("" if is_empty else text, payload=[value], sources=sources)


def value_of(entry: Entry) -> Any:
    return entry.text if entry.payload is None else entry.payload[0]


def _is_same(loaded: Any, value: Any) -> bool:
    """Unlike ==, tells an enum or a defaultdict from the plain value that it would come back as."""
    if type(loaded) is not type(value):
        return False
    if isinstance(value, dict):
        return list(loaded) == list(value) and all(map(_is_same, loaded.values(), value.values()))
    return all(map(_is_same, loaded, value)) if isinstance(value, list) else True
