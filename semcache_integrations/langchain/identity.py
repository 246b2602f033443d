"""What tells one model from another.

This is what LangChain makes `llm_string` from (fields, identifying parameters and arguments), read
from the live model, less the noise and plus what `llm_string` leaves out. It is only ever hashed.
"""

import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel

from ..adapters.classes import class_key
from ..adapters.fields import FieldReader
from ..adapters.plain import (
    Describe,
    endpoint_of,
    name_of,
    outline,
    package_of,
    plain,
    record_fields,
)
from ..adapters.state import shared
from .call import Model
from .plain import data_only

# How a call is made, retried or traced. None of it shapes the answer.
_NOISE = frozenset({
    "cache", "callbacks", "callback_manager", "verbose", "tags", "metadata",
    "rate_limiter", "custom_get_token_ids", "require_finish_signal",
    "max_retries", "timeout", "request_timeout", "default_request_timeout", "keep_alive",
    "stream", "streaming", "disable_streaming", "stream_usage", "stream_options",
    "stream_chunk_timeout", "include_response_headers", "validate_model_on_init",
    "http_client", "http_async_client", "http_socket_options",
})  # fmt: skip


class Identity(FieldReader):
    """A custom model may declare no parameters, so all its fields count, apart from its state."""

    def __init__(self, model: Model) -> None:
        kind = vars(type(model)).get("__uncached__", type(model))
        super().__init__(kind)
        self._names = _names_in(kind)

    def describe(self, model: Model, arguments: Mapping[str, Any]) -> str:
        declared = settings(model._identifying_params, outline)
        fields = self._read(model)
        return repr((class_key(self._kind), model._llm_type, fields, declared, settings(arguments)))

    def run_started(self, model: Model) -> None:
        """Unless a lookup follows, this run skips the cache, as `.stream()` does."""
        if not self._state.is_empty:
            # A fault here has shown already, or will, as a bypass at lookup.
            with shared.lock, suppress(Exception):
                self._read(model)
                self._state.ran_unseen = True

    def _read(self, model: Model) -> list[tuple[str, object]]:
        names = self._names
        with shared.lock:
            attributes = {**vars(model), **(model.__pydantic_extra__ or {})}
            attributes |= model.__pydantic_private__ or {}
            own = {name: value for name, value in attributes.items() if name not in names.not_own}
            fields = self._fields(None, own, self._object) + [
                (name, plain(value, self._client if name in names.clients else self._object))
                for name, value in attributes.items()
                if value is not None and name in names.provided
            ]
            self._state.turn()
            return fields

    def _object(self, value: object) -> object:
        if isinstance(value, Model):
            inner = identity_of(value)
            description = inner.describe(value, {})
            self._state.include(inner._state)
            return [description]
        return super()._object(value)

    def _client(self, value: object) -> object:
        is_readable = name_of(value) or record_fields(value) is not None
        return self._object(value) if is_readable else endpoint_of(value)


_identities: dict[int, Identity] = {}


def identity_of(model: Model) -> Identity:
    return _identities.get(id(model)) or assign_identity(model, Identity(model))


def assign_identity(model: Model, identity: Identity) -> Identity:
    weakref.finalize(model, _identities.pop, id(model), None)
    return _identities.setdefault(id(model), identity)


def settings(values: Mapping[str, Any], other: Describe = data_only) -> list[tuple[str, object]]:
    return sorted(
        (name, plain(value, other))
        for name, value in values.items()
        if value is not None and name not in _NOISE
    )


def chosen_settings(model: Model, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What the app set, wherever it did so, with a call's arguments over the model's fields."""
    fields = vars(model)
    given = {name: fields.get(name) for name in model.model_fields_set}
    places = (fields.get("model_kwargs"), given, arguments.get("options"), arguments)
    return {k: v for p in places if isinstance(p, dict) for k, v in p.items() if v is not None}


def model_name(model: Model, arguments: Mapping[str, Any]) -> str:
    fields = vars(model)
    names = (arguments.get("model"), *map(fields.get, ("model", "model_name", "model_id")))
    return next((name for name in names if isinstance(name, str)), model._llm_type)


class _Names(NamedTuple):
    provided: frozenset[str]
    """A provider's settings, which are never state."""
    clients: frozenset[str]
    not_own: frozenset[str]


@lru_cache(maxsize=256)
def _names_in(kind: type[Model]) -> _Names:
    provided: set[str] = set()
    unread = {*_NOISE, "profile"} if issubclass(kind, BaseChatModel) else set(_NOISE)
    for base in kind.__mro__:
        is_fake = "fake" in base.__module__
        if (
            package_of(base).startswith("langchain_")
            and issubclass(base, BaseModel)
            and not is_fake
        ):
            provided.update(base.model_fields, base.__private_attributes__)
    provided -= unread
    for base in kind.__mro__:
        unread.update(k for k, v in vars(base).items() if isinstance(v, cached_property))
    hidden = {name for name, f in kind.model_fields.items() if f.exclude or "client" in name}
    clients = frozenset({*hidden, *kind.__private_attributes__})
    return _Names(frozenset(provided), clients, frozenset(provided | unread))
