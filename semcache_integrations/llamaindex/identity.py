"""What an app's own LLM class adds to LlamaIndex's: its attributes, public or private."""

import re
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from inspect import isasyncgen, isgenerator
from typing import Any

from llama_index.core.base.llms.base import BaseLLM
from pydantic import BaseModel

from ..adapters.classes import ANSWERING, class_key, class_settings, is_double, reach
from ..adapters.fields import FieldReader
from ..adapters.state import shared

_TRANSPORT = re.compile(
    r"token|(.*[_-])?((api|access|secret|subscription)[_-]?key(_id)?|secret|password|credentials?"
    r"|(access|ad|api|auth|hf|session)[_-]token|authorization|cookie|timeout|retries|client"
    r"|keep_alive)",
    re.IGNORECASE,
)
# A client may be all that says which model is called, and these bare words need not be keys.
_MAY_BE_SETTING = re.compile(r".*client|_?(secret|password|token)")
_RECORD = re.compile(r"(.*_)?(calls|count|counter|prompts|log|seen)|_?last_.*")
_USERINFO = re.compile(r"(?<=://)[^/@\s]*@")


class _Call:
    """Stands for one call of an LLM."""


class Identity(FieldReader):
    def __init__(self, kind: type) -> None:
        super().__init__(kind)
        self._inner: list[BaseLLM] = []
        self._open: dict[str, _Call] = {}

    def describe(self, llm: BaseLLM) -> list[Any]:
        """Return the description, and then each LLM that this one holds."""
        with shared.lock:
            fields = self._read(llm)
            return [repr((class_key(self._kind), class_settings(self._kind), fields)), *self._inner]

    def span_began(self, llm: BaseLLM, span: str) -> None:
        # A fault here shows as a bypass at the next lookup.
        with shared.lock, suppress(Exception):
            self._read(llm)
            self.call_began(self._open.setdefault(span, _Call()))

    def span_ended(self, llm: BaseLLM, span: str, result: object = None) -> None:
        if call := self._open.pop(span, None):
            if isgenerator(result) or isasyncgen(result):
                # A stream goes on writing after its span has closed.
                weakref.finalize(result, self.call_ended, llm, call)
            else:
                self.call_ended(llm, call)

    def _read(self, model: Any) -> object:
        attributes = {**vars(model), **(model.__pydantic_extra__ or {})}
        attributes |= model.__pydantic_private__ or {}
        own = {name: v for name, v in attributes.items() if _is_own(self._kind, name)}
        doubtful = {name: v for name, v in own.items() if _MAY_BE_SETTING.fullmatch(name)}
        with shared.lock:
            self._inner = []
            fields = self._fields(None, without_transport(own) | doubtful, self._object)
            self._state.turn()
        return fields

    def _object(self, value: object) -> object:
        if isinstance(value, BaseLLM):
            self._inner.append(value)
            return "llm"
        return super()._object(value)


# By id, because Pydantic models can't be hashed.
_identities: dict[int, Identity] = {}


def identity_of(llm: BaseLLM) -> Identity:
    if id(llm) not in _identities:
        weakref.finalize(llm, _identities.pop, id(llm), None)
        _identities.setdefault(id(llm), Identity(type(llm)))
    return _identities[id(llm)]


def known_identity(instance: object) -> Identity | None:
    """Return it only for an LLM that an attached engine has used."""
    return _identities.get(id(instance))


def is_provided(kind: type, name: str) -> bool:
    """Whether an attribute is LlamaIndex's or its provider's, and not the app's own."""
    return _is_library(kind) or name in _declared(kind)


def without_transport(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out how a service is reached, so that a new key or timeout keeps the entries."""
    kept: dict[str, Any] = {}
    for name, value in fields.items():
        if name.endswith("headers") and isinstance(value, Mapping | None):
            kept[name] = without_transport(value or {})
        elif not _TRANSPORT.fullmatch(name):
            kept[name] = _USERINFO.sub("", value) if isinstance(value, str) else value
    return kept


@lru_cache(maxsize=4096)
def _is_own(kind: type, name: str) -> bool:
    derived = any(isinstance(vars(base).get(name), cached_property) for base in kind.__mro__)
    if derived or is_provided(kind, name):
        return False
    # Unlike a script of replies, a record of calls says nothing even by how it starts.
    return not (_RECORD.fullmatch(name) and name in reach(kind, ANSWERING).written)


def _is_library(kind: type) -> bool:
    return kind.__module__.startswith("llama_index.") and not is_double(kind)


@lru_cache(maxsize=256)
def _declared(kind: type) -> frozenset[str]:
    return frozenset(
        name
        for base in kind.__mro__
        if issubclass(base, BaseModel) and _is_library(base)
        for name in (*base.model_fields, *base.__private_attributes__)
    )
