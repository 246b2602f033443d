"""Which objects are attached, and how their methods come to the cache.

The object's class is swapped for a subclass. Nothing that it shares with others is touched, and a
copy of it never answers from the original's retriever.
"""

import inspect
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, update_wrapper
from typing import Any

from pydantic import BaseModel

from ..adapters.subclasses import original, subclass_of
from ..cache import SemanticCache
from ..primitives import steps
from ..primitives.steps import Steps


@dataclass(frozen=True)
class Attachment:
    cache: SemanticCache
    version: str | None = None
    """Set when the app vouches for the corpus, so that no evidence is compared."""
    corpus: str = field(default="", compare=False)
    sources: tuple[str, ...] = ()
    schemas: dict[str, type[BaseModel]] = field(default_factory=dict, compare=False)
    """The output classes seen so far. Stored data never names a class to import."""


@dataclass(frozen=True)
class MethodCall:
    owner: Any
    name: str
    method: Callable[..., Any]
    """As the object's own class has it."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    is_async: bool

    def proceed(self) -> Steps[Any]:
        return (yield steps.Invoke(lambda: self.method(*self.args, **self.kwargs)))


Wrappers = Callable[[type], Mapping[str, Callable[[MethodCall], Steps[Any]]]]
"""Says what stands in for each method of a class."""

# By id, because Pydantic models can't be hashed.
_attachments: dict[int, Attachment] = {}


def attachment_of(target: object) -> Attachment | None:
    return _attachments.get(id(target))


def attached_caches() -> set[SemanticCache]:
    return {each.cache for each in list(_attachments.values())}


def register(target: object, attachment: Attachment) -> None:
    if id(target) not in _attachments:
        weakref.finalize(target, _attachments.pop, id(target), None)
    _attachments[id(target)] = attachment


def unregister(target: object) -> None:
    _attachments.pop(id(target), None)
    if type(target) is not original(target):
        object.__setattr__(target, "__class__", original(target))


def intercept(target: object, wrappers: Wrappers) -> None:
    object.__setattr__(target, "__class__", _subclass(original(target), wrappers))


@cache
def _subclass(kind: type[Any], wrappers: Wrappers) -> type:
    subclass: type = subclass_of(kind, __slots__=())
    # Set afterwards, or LlamaIndex would open a second span around each.
    for name, wrapper in wrappers(kind).items():
        if hasattr(kind, name):
            setattr(subclass, name, _method(kind, name, wrapper))
    return subclass


def _method(kind: type, name: str, wrapper: Callable[[MethodCall], Steps[Any]]) -> Any:
    # By its name, since a decorator may hide that a method is a coroutine.
    is_async = name.lstrip("_").startswith("a")

    def begin(owner: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[Any]:
        # Spans learn their instance only from a method that is bound to it.
        bound = inspect.getattr_static(kind, name).__get__(owner, kind)
        return wrapper(MethodCall(owner, name, bound, args, kwargs, is_async))

    def method(owner: object, /, *args: Any, **kwargs: Any) -> Any:
        return steps.run(begin(owner, args, kwargs))

    async def amethod(owner: object, /, *args: Any, **kwargs: Any) -> Any:
        return await steps.arun(begin(owner, args, kwargs))

    return update_wrapper(amethod if is_async else method, getattr(kind, name), updated=())
