"""Reads a custom model's attributes, which are all that tells it from another of its class."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .classes import ANSWERING, reach
from .plain import (
    Describe,
    is_client,
    name_of,
    outline,
    plain,
    public_attributes,
    record_fields,
    token_of,
)
from .state import State, shared


class FieldReader(ABC):
    """One for each model. It is told of the model's calls, to pass over what they write."""

    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._state = State()

    def call_began(self, call: object) -> None:
        self._state.calls.add(call)

    def call_ended(self, model: Any, call: object) -> None:
        if call in self._state.calls:
            with shared.lock:
                with suppress(Exception):
                    self._read(model)
                self._state.calls.discard(call)

    @abstractmethod
    def _read(self, model: Any) -> object:
        """Under `shared.lock`, pass the model's attributes to `_fields`, then turn the state."""

    def _fields(
        self, owner: object | None, values: Mapping[str, Any], other: Describe
    ) -> list[tuple[str, object]]:
        if not values:
            return []
        written, mentioned = reach(self._kind, ANSWERING)
        if owner is not None:
            kind: type = type(owner)
            written |= reach(kind, mentioned).written
        described = (
            (name, self._state.given(owner, name, v) if name in written else plain(v, other))
            for name, v in sorted(values.items())
        )
        return [(name, value) for name, value in described if value is not None]

    def _object(self, value: object) -> object:
        if name_of(value) or is_client(value):
            return outline(value)
        if (parts := record_fields(value)) is not None:
            return type(value).__qualname__, self._fields(value, parts, self._object)
        # An object that we can't read whole equals only itself, and only while it looks the same.
        return token_of(value), self._fields(value, public_attributes(value), outline)
