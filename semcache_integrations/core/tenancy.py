"""Who is asking: which scope names key an answer, and whether a scope has been lost."""

from contextlib import suppress
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from ..errors import StoreError
from ..options import Options
from ..scope import Scope, as_scope, dimension, folded, note_call, out_of_reach, role
from ..stores import Store
from ..stores.base import Snapshot
from ..stores.breaker import check_writable
from ..types import Reason

HAS_TENANTS = "scoped"
"""Kept among the store's pauses, so that every process learns it from its first read."""

_Pairs = tuple[tuple[str, str], ...]

_HOW = (
    "A scope does not follow a call into a thread pool, out of a FastAPI `def` dependency (make it "
    "`async def`), or into a stream that is read after its block. Enter cache.scope(tenant=...) "
    "where the model is called."
)
_REQUIRED = Reason("no_tenant", f"require_tenant is on, and no tenant is set. {_HOW}")
_LOST = Reason(
    "no_tenant",
    f"this cache has had a tenant or a user, and this call has neither. {_HOW} If such calls may "
    "share answers, pass SemanticCache(require_tenant=False).",
)
_PARTLY_LOST = Reason(
    "no_tenant",
    f"a cache.scope names a caller who did not reach this call. {_HOW} If it is "
    "not this call's, give this call a cache.scope of its own.",
)


class ResolvedScope(NamedTuple):
    whole: Scope
    """Every name, for rules, request classes, pauses and erasure."""
    keyed: Scope
    """What goes into the namespace."""
    ignored: tuple[str, ...]
    """The values of the names that don't."""
    roles: set[str]
    """Whether it tells of a "tenant", a "user", both or neither."""

    def respells(self, spelled: Scope) -> bool:
        """Whether it keys answers by just those values, under other names."""
        return spelled != self.keyed and _with_tenant(as_scope(spelled)) == self.keyed


class Tenancy:
    def __init__(self, store: Store, options: Options) -> None:
        self._store = store
        self._required = options.require_tenant
        self._ignored = options.ignore.union(map(dimension, options.ignore))
        self._has_tenants = self._is_saved = False
        self.lost: set[str] = set()
        """Names that a block gave to no call. Its stream may get a tenant from somewhere else."""

    def resolve(self, scope: Scope, spelled: Scope) -> ResolvedScope:
        resolved = _resolved(tuple(scope.items()), tuple(spelled.items()), self._ignored)
        if resolved.roles and self._required is not False:
            self._has_tenants = True
        return resolved

    def refusal(self, scope: ResolvedScope, snapshot: Snapshot) -> Reason | None:
        self._is_saved = HAS_TENANTS in snapshot.paused
        note_call()
        if self._required is False:
            return None
        if self._required and "tenant" not in scope.roles:
            return _REQUIRED
        if not scope.roles and (self._has_tenants or self._is_saved):
            return _LOST
        names = out_of_reach(self.lost)
        return _PARTLY_LOST if any(name not in scope.whole for name in names) else None

    def save(self) -> None:
        """Tell other processes, and this one after a restart."""
        if self._has_tenants and not self._is_saved:
            with suppress(StoreError):
                check_writable(self._store)
                self._store.set_paused(HAS_TENANTS, True)
                self._is_saved = True


@lru_cache(maxsize=1024)
def _resolved(given: _Pairs, spelled: _Pairs, ignore: frozenset[str]) -> ResolvedScope:
    named = as_scope(dict(given))
    ignored = {name: value for name, value in named.items() if folded(name) in ignore}
    kept = {name: value for name, value in named.items() if name not in ignored}
    whole = {**dict(spelled), **dict(given), **named, **_with_tenant(named)}
    # An empty id is what a missing header turns into, and all such callers would share it.
    roles = {role(name) for name, value in named.items() if value.strip()} & {"tenant", "user"}
    scopes = MappingProxyType(whole), MappingProxyType(_with_tenant(kept))
    return ResolvedScope(*scopes, tuple(ignored.values()), roles)


def _with_tenant(scope: Scope) -> Scope:
    """Where no tenant is named, the organisation is the tenant, or else the workspace."""
    for name in ("tenant", "organisation", "workspace"):
        if name in scope:
            return {"tenant" if key == name else key: value for key, value in scope.items()}
    return scope
