"""Both adapters give an object a subclass of its own class, which passes for that class."""

from typing import Any


def original(target: object) -> Any:
    return vars(type(target)).get("__semcache_original__", type(target))


def subclass_of(kind: Any, **members: Any) -> Any:
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    subclass = type(kind)(kind.__name__, (kind,), names | members)
    subclass.__semcache_original__, subclass.__reduce_ex__ = kind, _reduce
    return subclass


def _reduce(target: object, protocol: int) -> tuple[Any, ...]:
    """Pickle the object as one of its own class, since the subclass can't be imported."""
    kind = original(target)
    make, arguments, *rest = kind.__reduce_ex__(target, max(protocol, 2))
    if arguments[:1] == (type(target),):
        return kind.__new__, (kind, *arguments[1:]), *rest
    return make, arguments, *rest
