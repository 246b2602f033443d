"""Keeps requests from waiting, one after another, on a store that hangs."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from ..errors import ConfigurationError, StoreError
from .base import Store

SLOW = 0.05
"""A failure quicker than this costs a request nothing, so the next one may simply try again."""

_READS = ("read", "entries", "vectors", "changes", "rejected", "notes")
_WRITES = (
    *("put", "retag", "alias", "stamp", "cull", "lease", "release"),
    *("regroup", "add_notes", "add_counts"),
)


def check_writable(store: Store) -> None:
    """Fail soon, where a write that must not be dropped would wait long for a lock."""
    store.release("", "")


class _Circuit:
    def __init__(self, probe: Callable[[], object]) -> None:
        self._probe = probe
        self._fault: str | None = None

    def around(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            if self._fault is not None:
                raise StoreError(self._fault)
            started = time.monotonic()
            try:
                return method(*args, **kwargs)
            except StoreError as error:
                if time.monotonic() - started > SLOW:
                    self._fault = str(error)
                raise

        return guarded

    def probe(self) -> None:
        if self._fault is not None:
            with suppress(StoreError):
                self._probe()
                self._fault = None


class Breaker:
    """After a slow failure, reads or writes through `store` fail at once until `probe` succeeds.

    They trip apart, since a locked file can still be read. Invalidations and the like always try.
    """

    def __init__(self, store: Store) -> None:
        if not all(hasattr(store, name) for name in _READS + _WRITES):
            raise ConfigurationError(
                f"The store is a {type(store).__name__}. Pass a file path, a redis:// URL, "
                "or nothing for a cache in memory."
            )
        self._inner = store
        self._circuits = {
            _READS: _Circuit(lambda: store.read("", 0.0)),
            _WRITES: _Circuit(lambda: check_writable(store)),
        }
        for names, circuit in self._circuits.items():
            for name in names:
                setattr(self, name, circuit.around(getattr(store, name)))
        self.store = cast(Store, self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def probe(self) -> None:
        for circuit in self._circuits.values():
            circuit.probe()
