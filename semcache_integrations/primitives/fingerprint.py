"""Describes any object by all that it holds, apart from what is known not to matter.

Objects are mutable, so they are read afresh each time. Equal objects get one description in every
process. One that can't be read, such as a connection, equals only itself.
"""

import inspect
import re
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from enum import Enum
from functools import cached_property, lru_cache, reduce
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, cast
from uuid import uuid4

from .clients import (
    LAZY,
    client_view,
    essential,
    framework_view,
    is_library,
    is_machinery,
    is_tracing,
)
from .digest import digest

MAX_OBJECTS = 10_000

View = Callable[[Any], Mapping[str, Any] | None]
"""Chooses the attributes of an object that count. None leaves all of them."""

_SCALARS = frozenset({str, int, float, bool, type(None)})
_DATA = _SCALARS | {list, tuple, dict, set, frozenset}
# Mappings whose keys name settings. Anywhere else "timeout" is data, such as a schema's property.
_SETTINGS = (
    *("model_kwargs", "additional_kwargs", "client_kwargs", "client_args"),
    *("stream_options", "http_options", "_identifying_params"),
)
_PLUMBING = frozenset({"_abc_impl", "model_config", "model_fields", "model_computed_fields"})


class TooLargeError(ValueError):
    """The object leads to too many others to read them all on each call."""


def describe(
    value: object, *, ignores: Callable[[str], bool] | None = None, view: View | None = None
) -> str:
    """Return a hash that differs when the value does."""
    return digest(repr(Describer(ignores, view).value(value)))


class Describer:
    """One reading. It turns values into plain data, and notes those that `ignores` took out."""

    def __init__(self, ignores: Callable[[str], bool] | None = None, view: View | None = None):
        self._ignores, self._view = ignores, view
        self._seen: dict[int, tuple[object, object]] = {}
        self.ignored: list[object] = []

    def value(self, value: Any) -> object:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if kind is dict:
            return self._mapping(value)
        if kind is list or kind is tuple or kind is deque:
            return [each if type(each) in _SCALARS else self.value(each) for each in list(value)]
        if kind is set or kind is frozenset:
            return "set", sorted(repr(self.value(each)) for each in list(value))
        if known := self._seen.get(id(value)):
            return known[1]
        if len(self._seen) >= MAX_OBJECTS:
            raise TooLargeError
        # Holding the value keeps its id from being reused.
        self._seen[id(value)] = value, ("cycle", len(self._seen))
        found = self._object(value)
        found = (digest(repr(found)),) if type(found) is tuple else found
        self._seen[id(value)] = value, found
        return found

    def held(self, value: object) -> dict[str, object]:
        """Describe each attribute of an object."""
        self._seen.setdefault(id(value), (value, ("cycle",)))
        chosen = self._view(value) if self._view else None
        return self.settings(attributes(value) if chosen is None else chosen)

    def settings(self, values: Mapping[str, Any]) -> dict[str, object]:
        """Describe named values. One that comes to nothing is the same as one not given."""
        found: dict[str, object] = {}
        for name, value in values.items():
            if value is None or (type(value) is dict and not value):
                continue
            if self._ignores and self._ignores(name):
                self.ignored.append(value)
            elif type(value) in _SCALARS:
                found[name] = value
            elif (described := self._named(name, value)) is not None and described != {}:
                found[name] = described
        return found

    def _named(self, name: str, value: Any) -> object:
        if type(value) is dict and all(type(key) is str for key in value):
            if name.endswith("headers"):
                return self.settings({k: value[k] for k in sorted(value) if not is_tracing(k)})
            if name.endswith(_SETTINGS):
                return self.settings(essential(value))
        return self.value(value)

    def _mapping(self, values: Mapping[Any, Any], of_schema: bool = False) -> object:
        found: dict[object, object] = {}
        for key, value in list(values.items()):
            if type(key) is not str:
                found[(repr(self.value(key)),)] = self.value(value)
            elif self._ignores and not of_schema and self._ignores(key):
                self.ignored.append(value)
            elif type(value) is dict:
                found[key] = self._mapping(value, key == "properties")
            else:
                found[key] = value if type(value) in _SCALARS else self.value(value)
        return found

    def _object(self, value: Any) -> object:
        kind: type = type(value)
        if client := client_view(kind):
            held = client(value)
            return self.settings(held) if type(held) is dict else self.value(held)
        if isinstance(value, type):
            return class_name(value), _schema(value)
        if isinstance(value, FunctionType):
            return _code(value), self.settings(_captured(value))
        if isinstance(value, MethodType):
            return self.value(value.__func__), self.value(value.__self__)
        if isinstance(value, ModuleType | Enum | bytes):
            return (getattr(value, "__name__", None) or repr(value),)
        if isinstance(value, ContextVar):
            return value.name, self.value(value.get(None))
        layout = _layout(kind)
        if layout.is_machinery:
            return None
        if isinstance(value, Mapping):
            return layout.name, self._mapping(value), self.held(value)
        if hasattr(kind, "state_dict") and hasattr(kind, "parameters"):
            # Reading every weight would take seconds, and training moves all of them.
            weights = [each.flatten()[:16].tolist() for each in value.parameters()]
            public = {name: each for name, each in vars(value).items() if name[0] != "_"}
            return layout.name, weights, self.settings(public)
        if isinstance(value, Iterator):
            return _token(value), self.held(value)
        return layout.name, self.held(value), self._native(value) if layout.is_native else None

    def _native(self, value: Any) -> object:
        """The state of an object written in C shows only in how it would be pickled."""
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        try:
            recipe = value.__reduce_ex__(4) if type(value) is not object else None
        except Exception:
            recipe = None
        if not isinstance(recipe, tuple):
            return recipe or _token(value)
        return self.value([list(p) if isinstance(p, Iterator) else p for p in recipe])


def attributes(value: Any) -> dict[str, Any]:
    """Return what an object holds, private and on its class too, less what can't matter."""
    kind: type = type(value)
    layout = _layout(kind)
    keeps_clients = layout.lazy and getattr(value, "__dict__", {}).get("reuse_client", True)
    for name, unset, fill in layout.lazy if keeps_clients else ():
        # Or the first call would change the description, by building the client that it uses.
        with suppress(Exception):
            if getattr(value, name) == unset and callable(method := getattr(value, fill)):
                method()
    held = {
        name: each
        for base in layout.own_classes
        for name, each in list(vars(base).items())
        if type(each) in _DATA and not name.startswith("__") and name not in _PLUMBING
    }
    for name in layout.slots:
        held[name] = getattr(value, name, None)
    held.update(getattr(value, "__dict__", ()))
    if layout.is_pydantic:
        held.update(value.__pydantic_private__ or ())
        held.update(value.__pydantic_extra__ or ())
    return layout.tidy(essential(held, layout.unread))


def class_name(kind: type) -> str:
    return _layout(kind).name


class _Layout(NamedTuple):
    name: str
    own_classes: tuple[type, ...]
    slots: tuple[str, ...]
    unread: frozenset[str]
    lazy: tuple[tuple[str, object, str], ...]
    tidy: Callable[[dict[str, Any]], dict[str, Any]]
    is_pydantic: bool
    is_native: bool
    is_machinery: bool


@lru_cache(maxsize=1024)
def _layout(kind: type) -> _Layout:
    kind = vars(kind).get("__semcache_original__", kind)
    bases = kind.__mro__[-2::-1] if kind is not object else ()
    own = tuple(base for base in bases if not is_library(base))
    members = {name: member for base in bases for name, member in vars(base).items()}
    slots = [n for n, m in members.items() if inspect.ismemberdescriptor(m) and n[:2] != "__"]
    derived = {name for name, member in members.items() if isinstance(member, cached_property)}
    clients = sorted(name for name in derived if name.endswith("client"))
    lazy: list[tuple[str, object, str]] = [(name, None, name) for name in clients]
    if any(base.__module__.startswith("llama_index.llms.") for base in bases):
        lazy += [entry for entry in LAZY if entry[2] in members]
    unread, tidy = framework_view(kind, own)
    is_native = any(isinstance(vars(base).get("__new__"), BuiltinFunctionType) for base in bases)
    name = f"{kind.__module__}.{kind.__qualname__}"
    return _Layout(
        f"{name}#{digest(*map(_members, own))}" if own else name,
        own,
        tuple(slots),
        frozenset(unread | derived.difference(clients)),
        tuple(lazy),
        tidy,
        "__pydantic_private__" in members,
        is_native or not ("__dict__" in members or "__slots__" in members),
        is_machinery(kind),
    )


def _members(kind: type) -> str:
    """An edited class is another class. So is each one that a function makes from other values."""
    members = {
        name: getattr(member, "fget", None) or getattr(member, "__func__", member)
        for name, member in vars(kind).items()
        if isinstance(member, FunctionType | property | classmethod | staticmethod)
    }
    if _is_importable(kind):
        # A decorator that doesn't say what it wraps still holds it.
        own = list(filter(inspect.isfunction, members.values()))
        held = (value for function in own for value in _captured(function).values())
        return repr([*members, *map(_code, [*own, *filter(inspect.isfunction, held)])])
    return repr([(name, _fixed(member, (kind,))) for name, member in members.items()])


def _fixed(value: Any, within: tuple[object, ...]) -> object:
    """Describe once for all: an object that may change stands for itself."""
    if type(value) in _SCALARS:
        return value
    if type(value) is tuple:
        return [_fixed(each, within) for each in value]
    if any(value is outer for outer in within):
        return None
    if isinstance(value, ModuleType) or _is_importable(value):
        return getattr(value, "__module__", ""), value.__name__
    if isinstance(value, FunctionType):
        return _code(value), [_fixed(v, (*within, value)) for v in _captured(value).values()]
    return _token(value)


def _is_importable(value: object) -> bool:
    if not isinstance(value, type | FunctionType):
        return False
    module: object = sys.modules.get(value.__module__)
    path = value.__qualname__.split(".")
    return reduce(lambda holder, name: getattr(holder, name, None), path, module) is value


def _code(function: Any) -> str:
    """Every lambda has one name, so the app's functions go by a hash of their code."""
    name = f"{function.__module__}.{getattr(function, '__qualname__', '')}"
    # LlamaIndex's decorators set `__wrapped__` to True.
    inner = inspect.unwrap(function, stop=lambda each: cast(Any, each).__wrapped__ is True)
    code = getattr(inner, "__code__", None)
    return name if code is None or is_library(function) else name + _code_digest(code)


@lru_cache(maxsize=1024)
def _code_digest(code: CodeType) -> str:
    constants = [_code_digest(c) if type(c) is CodeType else describe(c) for c in code.co_consts]
    return digest(code.co_code.hex(), *code.co_names, *constants)


def _captured(function: FunctionType) -> dict[str, Any]:
    values = {"defaults": function.__defaults__, **(function.__kwdefaults__ or {})}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A variable that has no value yet.
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


@lru_cache(maxsize=256)
def _schema(kind: Any) -> str:
    """What a class says as an output format."""
    with suppress(Exception):
        return repr(kind.model_json_schema())
    members = list(kind) if issubclass(kind, Enum) else None
    return repr((kind.__doc__, getattr(kind, "__annotations__", None), members))


_tokens: dict[int, str] = {}
# These take no weak reference. Holding one keeps its id from being reused.
_kept: deque[object] = deque()


def _token(value: object) -> str:
    """Stand for this very object, in this process."""
    if token := _tokens.get(id(value)):
        return token
    try:
        weakref.finalize(value, _tokens.pop, id(value), None)
    except TypeError:
        _kept.append(value)
        if len(_kept) > 256:
            oldest = _kept.popleft()
            _tokens.pop(id(oldest), None)
    return _tokens.setdefault(id(value), uuid4().hex)
