"""What tells one model from another.

This is what LangChain makes `llm_string` from (fields, identifying parameters and arguments), read
from the live model, less the noise and plus what `llm_string` leaves out. It is only ever hashed.
"""

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields as dataclass_fields
from dataclasses import is_dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, lru_cache
from pathlib import PurePath
from types import FunctionType
from typing import Any
from uuid import UUID, uuid4

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, SecretStr

from .call import Model, UncacheableError

# How a call is made, retried or traced. None of it shapes the answer.
_NOISE = frozenset({
    "cache", "callbacks", "callback_manager", "verbose", "tags", "metadata", "profile",
    "rate_limiter", "custom_get_token_ids", "require_finish_signal",
    "max_retries", "timeout", "request_timeout", "default_request_timeout", "keep_alive",
    "stream", "streaming", "disable_streaming", "stream_usage", "stream_options",
    "stream_chunk_timeout", "include_response_headers", "validate_model_on_init",
    "http_client", "http_async_client", "http_socket_options",
})  # fmt: skip
_SCALARS = frozenset({str, int, float, bool, type(None)})
_CLIENTS = frozenset({"openai", "anthropic", "ollama", "httpx"})
_PRINTABLE = (str, int, float, bytes, Enum, PurePath, UUID, date, timedelta, Decimal)
_MACHINERY = frozenset({"_thread", "threading", "asyncio", "logging"})

Describe = Callable[[object], object]


class Identity:
    """One model's settings, told apart from the state that it changes as it runs.

    A custom model may declare no parameters, so all its fields count. But a field that changes
    during the model's own call (a counter, a log) would then make every call miss. Such a field
    keeps the value that it had before.
    """

    def __init__(self, model: Model) -> None:
        kind = type(model)
        self._kind = _named(kind) or _token(kind)
        self._provided, self._unread = _fields_of(kind)
        self._seen: dict[str, object] = {}
        self._state: dict[str, object] = {}
        self._shared = _shared_state(kind)
        self._held: dict[int, tuple[object, str]] = {}
        self._calls: weakref.WeakSet[Any] = weakref.WeakSet()

    def describe(self, model: Model, arguments: Mapping[str, Any]) -> str:
        fields = self._read(model)
        own = [(k, v) for k, v in {**fields, **self._state}.items() if v is not None]
        provided = [
            (name, _plain(value, _endpoint if self._is_client(model, name) else self._opaque))
            for name, value in _attributes(model).items()
            if value is not None and name in self._provided
        ]
        declared = _settings(model._identifying_params, self._opaque)
        passed = _settings(arguments, _refuse)
        return repr((self._kind, model._llm_type, sorted(own), provided, declared, passed))

    def call_began(self, call: object) -> None:
        self._calls.add(call)

    def call_ended(self, model: Model, call: object) -> None:
        if call in self._calls:
            # A fault here has shown already, or will, as a bypass at lookup.
            with suppress(Exception):
                self._read(model)
            self._calls.discard(call)

    def _read(self, model: Model) -> dict[str, object]:
        before = self._seen
        attributes = _attributes(model)
        for name, (value, first) in list(self._shared.items()):
            if attributes.get(name) is value:
                self._state.setdefault(name, first)
        fields = {
            name: _plain(value, self._opaque)
            for name, value in attributes.items()
            if name not in self._unread and name not in self._state
        }
        for name, value in fields.items() if self._calls else ():
            first = before.get(name)
            # The app may change a setting during a call. State doesn't start as a word or a rate.
            if value != first and not (first and isinstance(first, str | float)):
                self._state.setdefault(name, first)
                if type(attributes[name]) not in _SCALARS:
                    self._shared[name] = (attributes[name], self._state[name])
        self._seen = fields
        return fields

    @staticmethod
    def _is_client(model: Model, name: str) -> bool:
        return "client" in name or name in _excluded(type(model))

    def _opaque(self, value: object) -> object:
        """An object that we can't read equals only itself, and only while it looks the same."""
        if _package(type(value)) in _CLIENTS:
            return _endpoint(value)
        try:
            token = _token(value)
        except TypeError:
            # It takes no weak reference. Holding it keeps its id from being reused.
            token = self._held.setdefault(id(value), (value, uuid4().hex))[1]
        attributes = dict(getattr(value, "__dict__", {})).items()
        return token, [(k, v) for k, v in attributes if type(v) in _SCALARS and k[0] != "_"]


_identities: dict[int, Identity] = {}
_tokens: dict[int, str] = {}


def identity_of(model: Model) -> Identity:
    return _identities.get(id(model)) or assign_identity(model, Identity(model))


def assign_identity(model: Model, identity: Identity) -> Identity:
    weakref.finalize(model, _identities.pop, id(model), None)
    return _identities.setdefault(id(model), identity)


def plain(value: object) -> object:
    """Return data whose repr is the same in every process, and differs when the value does."""
    return _plain(value, _refuse)


def explicit_temperature(model: Model, arguments: Mapping[str, Any]) -> float | None:
    fields = vars(model)
    chosen = fields if "temperature" in model.model_fields_set else None
    for place in (arguments, arguments.get("options"), chosen, fields.get("model_kwargs")):
        if isinstance(place, dict) and isinstance(place.get("temperature"), int | float):
            return float(place["temperature"])
    return None


def model_name(model: Model, arguments: Mapping[str, Any]) -> str:
    fields = vars(model)
    names = (arguments.get("model"), *map(fields.get, ("model", "model_name", "model_id")))
    return next((name for name in names if isinstance(name, str)), model._llm_type)


def _attributes(model: Model) -> dict[str, Any]:
    return {**vars(model), **(model.__pydantic_extra__ or {}), **(model.__pydantic_private__ or {})}


@lru_cache(maxsize=256)
def _fields_of(kind: type[Model]) -> tuple[frozenset[str], frozenset[str]]:
    """Return a provider's settings, which are never state, and all that isn't the app's own."""
    provided: set[str] = set()
    derived: set[str] = set()
    for base in kind.__mro__:
        is_fake = "fake" in base.__module__
        if _package(base).startswith("langchain_") and issubclass(base, BaseModel) and not is_fake:
            provided.update(base.model_fields, base.__private_attributes__)
        derived.update(k for k, v in vars(base).items() if isinstance(v, cached_property))
    return frozenset(provided - _NOISE), frozenset(provided | derived | _NOISE)


@lru_cache(maxsize=256)
def _shared_state(kind: type[Model]) -> dict[str, tuple[object, object]]:
    """A log or a meter that several models write to, by field, with the value it first had."""
    return {}


@lru_cache(maxsize=256)
def _excluded(kind: type[Model]) -> frozenset[str]:
    fields = kind.model_fields.items()
    return frozenset({*(name for name, f in fields if f.exclude), *kind.__private_attributes__})


def _settings(values: Mapping[str, Any], opaque: Describe) -> list[tuple[str, object]]:
    return sorted(
        (name, _plain(value, opaque))
        for name, value in values.items()
        if value is not None and name not in _NOISE
    )


def _plain(value: Any, opaque: Describe) -> object:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Mapping):
        return {_key(k, opaque): _plain(v, opaque) for k, v in list(value.items())}
    if isinstance(value, list | tuple):
        return [_plain(item, opaque) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_plain(item, opaque)) for item in list(value))
    if isinstance(value, SecretStr) or _package(type(value)) in _MACHINERY:
        # A new API key asks the same model.
        return type(value).__name__
    if isinstance(value, _PRINTABLE):
        return repr(value)
    if isinstance(value, BaseChatModel | BaseLLM):
        return [identity_of(value).describe(value, {})]
    if isinstance(value, type) and issubclass(value, BaseModel):
        return _schema(value)
    if isinstance(value, BaseTool) or (
        opaque is _refuse and isinstance(value, type | FunctionType)
    ):
        return repr(convert_to_openai_tool(value))
    if isinstance(value, BaseModel):
        return (type(value).__qualname__, _plain(dict(value), opaque))
    if is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, field.name) for field in dataclass_fields(value)]
        return (type(value).__qualname__, _plain(parts, opaque))
    return _named(value) or opaque(value)


def _key(key: object, opaque: Describe) -> object:
    return key if type(key) is str else (repr(_plain(key, opaque)),)


@lru_cache(maxsize=256)
def _schema(kind: type[BaseModel]) -> str:
    return repr(kind.model_json_schema())


def _named(value: object) -> str | None:
    """Name a class or function, unless it is local: two of those can share a name."""
    if isinstance(value, type | FunctionType) and "<" not in value.__qualname__:
        return f"{value.__module__}.{value.__qualname__}"
    return None


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _token(value: object) -> str:
    if id(value) not in _tokens:
        weakref.finalize(value, _tokens.pop, id(value), None)
    return _tokens.setdefault(id(value), uuid4().hex)


def _endpoint(client: object) -> str:
    """Where a provider's client sends its calls, which may have come from the environment."""
    for holder in (client, getattr(client, "_client", None)):
        if url := getattr(holder, "base_url", None):
            return str(url)
    return type(client).__qualname__


def _refuse(value: object) -> object:
    raise UncacheableError(
        f"The call holds a {type(value).__name__}, which can't be compared with another. "
        "Pass plain data instead."
    )
