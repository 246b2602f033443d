"""What a custom model's class tells: which names it writes as it answers, and who it is."""

import dis
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ..primitives.digest import digest
from .plain import SCALARS, name_of, plain, token_of

ANSWERING = frozenset({
    "_generate", "_agenerate", "_call", "_acall", "_stream", "_astream",
    "complete", "acomplete", "stream_complete", "astream_complete",
    "chat", "achat", "stream_chat", "astream_chat",
    "predict", "apredict", "structured_predict", "astructured_predict",
})  # fmt: skip
"""Where a model of either framework answers."""
_FRAMEWORKS = ("langchain_core.", "llama_index.core.", "pydantic.")
_MUTATORS = frozenset({
    "append", "appendleft", "extend", "insert", "add", "update", "setdefault",
    "pop", "popleft", "remove", "discard", "clear",
})  # fmt: skip
_BY_STRING = frozenset({"setattr", "__setattr__", "__dict__"})
# A model that keeps the conversation itself answers from it.
_MEMORY = frozenset({"history", "chat_history", "memory", "conversation"})
_OF_EVERY_CLASS = frozenset({"_abc_impl", "model_config", "model_post_init"})


class Reach(NamedTuple):
    """The names that some methods write and mention, with all that they call in turn."""

    written: frozenset[str]
    mentioned: frozenset[str]


@lru_cache(maxsize=256)
def reach(kind: type, methods: frozenset[str]) -> Reach:
    bases = [vars(base) for base in kind.__mro__ if not _is_framework(base)]
    waiting: list[object] = [base.get(name) for base in bases for name in methods]
    done: set[FunctionType] = set()
    written: set[str] = set()
    mentioned = {"__call__"}
    while waiting:
        function = _function(waiting.pop())
        if function is None or function in done:
            continue
        done.add(function)
        waiting += _closure(function).values()
        for code in _codes(function.__code__):
            written.update(_written(code))
            mentioned.update(code.co_names)
            for name in code.co_names:
                waiting += (base.get(name) for base in bases)
                nearby = _function(function.__globals__.get(name))
                if nearby and nearby.__globals__ is function.__globals__:
                    waiting.append(nearby)
    kept = frozenset(name for name in written if name.lstrip("_") not in _MEMORY)
    return Reach(kept, frozenset(mentioned))


@lru_cache(maxsize=256)
def class_key(kind: type) -> object:
    """A class's name. One made by a function shares its name, so add what it was made from."""
    if name := name_of(kind):
        return name
    written = reach(kind, ANSWERING).written

    def captured(name: str, value: object, within: tuple[object, ...]) -> object:
        if any(value is outer for outer in within):
            return None
        # A decorator's wrapper holds the method that it wraps.
        if isinstance(value, FunctionType) and not name_of(value):
            return made_from(value, (*within, value))
        # Any other object may come to differ from one that equals it now.
        if type(value) in SCALARS or name in written:
            return plain(value, _itself)
        return _itself(value)

    def made_from(function: FunctionType, within: tuple[object, ...]) -> object:
        values = {**_closure(function), **(function.__kwdefaults__ or {})}
        values |= {str(i): value for i, value in enumerate(function.__defaults__ or ())}
        # Two lambdas can share a line.
        code = [
            (c.co_qualname, c.co_firstlineno, c.co_code, c.co_names, _constants(c))
            for c in _codes(function.__code__)
        ]
        return code, [captured(name, value, within) for name, value in values.items()]

    members = [
        (name, made_from(f, (kind,)) if (f := _function(item)) else captured(name, item, (kind,)))
        for name, item in vars(kind).items()
        if name not in _OF_EVERY_CLASS and (_function(item) or not name.startswith("__"))
    ]
    bases = [*map(class_key, kind.__bases__)]
    return kind.__module__, kind.__qualname__, digest(repr(members)), bases


def class_settings(kind: type) -> dict[str, object]:
    """Return the class attributes that are plain values, but for those that its answers write."""
    written = reach(kind, ANSWERING).written
    return {
        name: value
        for base in reversed(kind.__mro__)
        if not _is_framework(base)
        for name, value in list(vars(base).items())
        if type(value) in SCALARS and not name.startswith("__") and name not in written
    }


def _constants(code: CodeType) -> object:
    return plain([c for c in code.co_consts if not isinstance(c, CodeType)], repr)


def _itself(value: object) -> str:
    return name_of(value) or token_of(value)


def is_double(kind: type) -> bool:
    """A framework's stand-ins for tests keep state as an app's own models do."""
    return "fake" in kind.__module__ or "mock" in kind.__module__


def _is_framework(kind: type) -> bool:
    return kind.__module__.startswith(_FRAMEWORKS) and not is_double(kind)


def _function(member: object) -> FunctionType | None:
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, classmethod | staticmethod):
        member = member.__func__
    return member if isinstance(member, FunctionType) else None


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A variable that has no value yet.
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _written(code: CodeType) -> Iterator[str]:
    # The parts of `self.log[key].append` all start at one place in the source.
    last_name: dict[object, str] = {}
    aliases: dict[str, str] = {}
    for before, step in pairwise(dis.get_instructions(code)):
        start = step.positions and (step.positions.lineno, step.positions.col_offset)
        loads = step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_DEREF")
        if step.opname in ("STORE_ATTR", "STORE_DEREF"):
            yield step.argval
        elif step.opname == "STORE_SUBSCR" or (loads and step.argval in _MUTATORS):
            yield last_name.get(start, "")
        elif loads:
            last_name[start] = step.argval
        elif step.opname == "STORE_FAST" and before.opname == "LOAD_ATTR":
            aliases[step.argval] = before.argval
        elif step.opname.startswith("LOAD_FAST") and step.argval in aliases:
            last_name[start] = aliases[step.argval]
    if _BY_STRING.intersection(code.co_names):
        yield from (constant for constant in code.co_consts if isinstance(constant, str))
