"""Values as plain data, whose repr is the same in every process and differs when the value does."""

import sys
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import fields as dataclass_fields
from dataclasses import is_dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, lru_cache, reduce, singledispatch
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any
from uuid import UUID, uuid4

from pydantic import BaseModel, SecretStr

from .recent import Recent

SCALARS = frozenset({str, int, float, bool, type(None)})
MOST_ITEMS = 100
"""A longer log or table, such as a tokenizer's vocabulary, is too slow to read on every call."""
_CLIENTS = frozenset({"openai", "anthropic", "ollama", "httpx"})
_PRINTABLE = (str, int, float, bytes, Enum, PurePath, UUID, date, timedelta, Decimal)
_MACHINERY = frozenset({"_thread", "threading", "asyncio", "logging"})

Describe = Callable[[Any], object]

_tokens: dict[int, str] = {}
# These take no weak reference. Holding one keeps its id from being reused.
_held: Recent[int, tuple[object, str]] = Recent(256)


def plain(value: Any, other: Describe) -> object:
    """Describe a value, leaving objects to `other`."""
    if type(value) in SCALARS:
        return value
    if isinstance(value, Mapping):
        return {_key(k, other): plain(v, other) for k, v in list(value.items())}
    if isinstance(value, list | tuple | deque):
        return [plain(item, other) for item in list(value)]
    if isinstance(value, set | frozenset):
        return sorted(repr(plain(item, other)) for item in list(value))
    if isinstance(value, SecretStr) or package_of(type(value)) in _MACHINERY:
        # A new API key asks the same model.
        return type(value).__name__
    if isinstance(value, _PRINTABLE):
        return repr(value)
    if isinstance(value, type) and issubclass(value, BaseModel):
        return _schema(value)
    return other(value)


def outline(value: object) -> object:
    """Describe any object, without following it into others that we can't read whole."""
    if name := name_of(value):
        return name
    if is_client(value):
        return endpoint_of(value)
    if (parts := record_fields(value)) is not None:
        return type(value).__qualname__, plain(parts, outline)
    attributes = public_attributes(value).items()
    return token_of(value), [(name, v) for name, v in attributes if type(v) in SCALARS]


def public_attributes(value: object) -> dict[str, Any]:
    return {
        name: len(v) if isinstance(v, list | deque | dict | set) and len(v) > MOST_ITEMS else v
        for name, v in dict(getattr(value, "__dict__", {})).items()
        if name[0] != "_" and not isinstance(getattr(type(value), name, None), cached_property)
    }


def is_client(value: object) -> bool:
    return package_of(type(value)) in _CLIENTS


def endpoint_of(client: object) -> str:
    """Where a provider's client sends its calls, which may have come from the environment."""
    for holder in (client, getattr(client, "_client", None)):
        if url := getattr(holder, "base_url", None):
            return str(url)
    return type(client).__qualname__


@singledispatch
def record_fields(value: object) -> dict[str, Any] | None:
    """Return the fields of an object that is no more than its fields."""
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclass_fields(value)}
    return None


def name_of(value: object) -> str | None:
    """Name a module, class or function, if the name leads to it and to no other."""
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type | FunctionType):
        module: object = sys.modules.get(value.__module__)
        path = value.__qualname__.split(".")
        if reduce(lambda holder, name: getattr(holder, name, None), path, module) is value:
            return f"{value.__module__}.{value.__qualname__}"
    return None


def token_of(value: object) -> str:
    """Stand for this very object, in this process."""
    if token := _tokens.get(id(value)):
        return token
    try:
        weakref.finalize(value, _tokens.pop, id(value), None)
    except TypeError:
        held = _held.pop(id(value)) or (value, uuid4().hex)
        _held.put(id(value), held)
        return held[1]
    return _tokens.setdefault(id(value), uuid4().hex)


def package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _key(key: object, other: Describe) -> object:
    return key if type(key) is str else (repr(plain(key, other)),)


@lru_cache(maxsize=256)
def _schema(kind: type[BaseModel]) -> str:
    return repr(kind.model_json_schema())
