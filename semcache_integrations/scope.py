"""The scope and mode that surround a call.

They belong to the caller, not to one cache, so a tenant set once holds for every cache in the app.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from functools import lru_cache
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from pathlib import PurePath
from types import FrameType, MappingProxyType
from uuid import UUID

from .errors import ConfigurationError

Scope = Mapping[str, str]

_Id = str | int | float | UUID | PurePath
_IDENTITY = re.compile(
    "(?:x|current|active|auth|end|langfuse|langgraphauth)?"
    "(?:(?P<tenant>tenant)|(?P<organisation>org|organi[sz]ation)|(?P<workspace>workspace)"
    "|(?P<user>user))"
    "(?:u?u?id|guid|identifier|(name|slug|code|key|email))?"
)
_CALLER = re.compile("^(?:tenant|user)$|^(?:customer|account|client|company|team|member)")
"""The names in a `cache.scope` whose loss would let one caller have another's answers."""


class Mode(StrEnum):
    """What one call wants of the cache."""

    USE = "use"
    SKIP = "skip"
    """Neither read nor write."""
    REFRESH = "refresh"
    """Call the model, and replace what was stored."""
    JUDGE = "judge"
    """The cache's own call to a judge: skipped, and not counted as the app's traffic."""


@dataclass(eq=False, slots=True)
class _Block:
    """One `with` block."""

    scope: Scope
    mode: Mode
    spelled: Scope
    seed: str | None = None
    outer: "_Block | None" = None
    in_generator: bool = False
    ended_early: bool = False
    inner: "dict[str, set[_Block]]" = field(default_factory=dict)
    """The open blocks within it, in any context, by the tenant's or user's name that they set."""
    was_asked: bool = False
    ended: frozenset[str] = frozenset()
    """Such names of the blocks that have ended within it."""
    lost: frozenset[str] = frozenset()
    """Those whose work may run on here: a block made no call, or a stream was read after it."""


_TOP = _Block(MappingProxyType({}), Mode.USE, MappingProxyType({}))
_block: ContextVar[_Block] = ContextVar("semcache_block", default=_TOP)
# A generator has no context of its own: after a `yield` it runs in that of whoever resumes it. A
# web server may do so in a new one each time, and the tenant would be lost in mid-stream.
_in_generators: dict[FrameType, _Block] = {}


def current_scope() -> Scope:
    notice_stream()
    return _current().scope


def notice_stream() -> None:
    """A stream that is read after a user's block may have been opened in it."""
    block, is_stream = _current(), False
    frame: FrameType | None = sys._getframe() if block.ended - block.lost else None
    while frame and frame not in _in_generators:
        is_stream |= _is_generator(frame) and not str(_module(frame)).startswith(f"{__package__}.")
        # A graph's `invoke` reads its own stream, at once.
        is_stream &= frame.f_code.co_name not in ("invoke", "ainvoke")
        frame = frame.f_back
    if is_stream:
        block.lost |= block.ended


def out_of_reach(outermost: set[str]) -> list[str]:
    """The names for who is asking that blocks within this one have set, and a call may lack."""
    block = _current()
    lost = outermost.copy() if block is _TOP else block.lost
    return [*lost, *(name for name, blocks in list(block.inner.items()) if blocks)]


def note_call() -> None:
    for block in _outwards(_current()):
        block.was_asked = True


def current_spelling() -> Scope:
    return _current().spelled


def current_mode() -> Mode:
    return _current().mode


def current_seed() -> str | None:
    return _current().seed


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """One form for every spelling: `tenant_id`, `tenantId` and `X-Tenant-ID` are `tenantid`."""
    return re.sub(r"^x-|[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def dimension(name: str) -> str:
    """What a scope calls this name: `tenant`, `organisation`, `workspace`, `user`, or as given."""
    found = _IDENTITY.fullmatch(folded(name))
    # A user's name is not the user's id, and ignoring the one must not drop the other.
    return found.lastgroup if found and found.lastgroup else name


@lru_cache(maxsize=4096)
def role(name: str) -> str:
    """`tenant` or `user` for any name that tells who is asking. Otherwise the name as given."""
    found = _IDENTITY.fullmatch(folded(name))
    return name if not found else "user" if found["user"] else "tenant"


def as_id(value: object, what: str) -> str:
    """Turn an id to text, so that tenant 7 is tenant "7"."""
    value = value.value if isinstance(value, Enum) else value
    # Two other objects can print alike, and their owners would then share answers.
    if not isinstance(value, _Id):
        raise ConfigurationError(
            f"{what} is a {type(value).__name__}. Pass its id as a string, a number or a UUID."
        )
    return str(value)


def as_ids(dimensions: Mapping[str, object]) -> dict[str, str]:
    """Leave out the dimensions that are None."""
    given = {name: value for name, value in dimensions.items() if value is not None}
    return {name: as_id(value, f"The scope's {name}") for name, value in given.items()}


def as_scope(dimensions: Mapping[str, object]) -> dict[str, str]:
    """Like `as_ids`, with the usual names in place of their other spellings."""
    ids = as_ids(dimensions)
    scope: dict[str, str] = {}
    for name in sorted(ids, key=lambda name: (name != dimension(name), name)):
        # Two spellings that disagree both keep callers apart.
        if scope.setdefault(dimension(name), ids[name]) != ids[name]:
            scope[name] = ids[name]
    return scope


def scope_in(source: object) -> dict[str, str]:
    """Read who is asking, and the route, from a mapping or an object, under the usual names.

    Raises `ConfigurationError` for a tenant or a user that has no id.
    """
    found: dict[str, object] = {}
    for name, value in _identities(source).items():
        if not isinstance(value, _Id | Enum | None):
            # A user's record has the id, and often the tenant's too.
            ids = {key: _id_of(each) for key, each in _identities(value).items()}
            inner = {key: each for key, each in ids.items() if each is not None}
            value = inner.get(name, value) if _id_of(value) is None else _id_of(value)
            found = inner | found
            if not isinstance(value, _Id | Enum) and role(name) in map(role, inner):
                continue
        found[name] = value
    if isinstance(route := _field(source, "route"), _Id | Enum):
        found["route"] = route
    return as_scope(found)


def _id_of(value: object) -> object:
    ids = value, *(_field(value, key) for key in ("id", "identity", "sub"))
    return next((each for each in ids if isinstance(each, _Id | Enum)), None)


def _identities(source: object) -> dict[str, object]:
    names = source if isinstance(source, Mapping) else dir(source)
    usual = (name for name in names if isinstance(name, str) and role(name) in ("tenant", "user"))
    return {name: _field(source, name) for name in usual}


def _field(source: object, name: str) -> object:
    return source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)


def scoped(lost: set[str] | None = None, /, **dimensions: object) -> AbstractContextManager[None]:
    """Keep the calls inside apart from those with other values. Scopes nest and merge.

    If an outermost block ends without a call, `lost` gets its names for who is asking.
    """
    return _entered(as_ids(dimensions), Mode.USE, lost=lost)


def in_mode(mode: Mode) -> AbstractContextManager[None]:
    return _entered({}, mode)


def seeded(text: str) -> AbstractContextManager[None]:
    return _entered({}, Mode.USE, text)


@contextmanager
def _entered(
    dimensions: Scope, mode: Mode, seed: str | None = None, lost: set[str] | None = None
) -> Iterator[None]:
    outer, generator = _current(), _entering_generator()
    # What was told to stay out of the cache stays out.
    if mode is Mode.USE or (mode is Mode.REFRESH and outer.mode is not Mode.USE):
        mode = outer.mode
    named = as_scope(dimensions)
    scope = MappingProxyType({**outer.scope, **named})
    spelled = MappingProxyType({**outer.spelled, **dimensions})
    block = _Block(scope, mode, spelled, seed or outer.seed, outer, bool(generator))
    _block.set(block)
    identities = [name for name in named if _CALLER.search(folded(role(name)))]
    listings = [each.inner.setdefault(n, set()) for each in _outwards(outer) for n in identities]
    for listing in listings:
        listing.add(block)
    enclosing = None
    if generator:
        enclosing = _in_generators.get(generator)
        _in_generators[generator] = block
    try:
        yield
    finally:
        for listing in listings:
            listing.discard(block)
        if outer is not _TOP:
            outer.ended |= block.ended.union(identities)
            outer.lost = outer.lost.union(() if block.was_asked else identities)
        elif lost is not None and not block.was_asked:
            lost.update(identities)
        if generator and enclosing:
            _in_generators[generator] = enclosing
        elif generator:
            _in_generators.pop(generator, None)
        if _block.get() is block:
            while outer.ended_early and outer.outer:
                outer = outer.outer
            _block.set(outer)
        else:
            block.ended_early = True


def _current() -> _Block:
    """The context's block, unless a running generator opened one that the context has lost."""
    found = _block.get()
    # A block that ended in another context, as a generator's can, must not live on in this one.
    while found.in_generator and found.ended_early and found.outer:
        found = found.outer
    frame: FrameType | None = sys._getframe() if _in_generators else None
    while frame and not (own := _in_generators.get(frame)):
        frame = frame.f_back
    if not (frame and own):
        return found
    innermost = next((each for each in _outwards(found) if each.in_generator), None)
    return found if innermost is own else own


def _outwards(block: _Block | None) -> Iterator[_Block]:
    while block:
        yield block
        block = block.outer


def _entering_generator() -> FrameType | None:
    """The frame of the `with` statement, if a generator's, past any `@contextmanager` between."""
    frame: FrameType | None = sys._getframe(1)
    while frame and "contextlib" in (_module(frame), _module(frame.f_back)):
        frame = frame.f_back
    return frame if frame and _is_generator(frame) else None


def _is_generator(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR))


def _module(frame: FrameType | None) -> str | None:
    return frame.f_globals.get("__name__") if frame else None
