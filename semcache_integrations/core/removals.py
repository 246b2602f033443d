"""Pauses and removals. Until the store has taken one, this process holds to it by itself."""

import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from ..errors import StoreError
from ..primitives.forks import after_fork
from ..scope import Scope, as_scope
from ..stores import Store
from ..stores.base import Snapshot
from ..stores.breaker import check_writable
from ..telemetry.events import Event
from ..telemetry.recorder import Recorder
from ..types import HitId, Reason
from . import keys
from .pending import Lookup
from .tenancy import HAS_TENANTS

PAUSED = Reason("paused", "the kill switch is on: resume the cache to use it")
UNWRITTEN = Reason("removal_pending", "its removal has yet to be written to the store")


class _Removal(NamedTuple):
    write: Callable[[], int]
    tags: frozenset[str]
    together: bool = False
    """It covers what has all of the tags, not any."""
    reason: Reason = UNWRITTEN


class Removals:
    def __init__(self, store: Store, recorder: Recorder) -> None:
        self._store = store
        self._recorder = recorder
        self._unwritten: dict[object, _Removal] = {}
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._pausing = threading.RLock()
        self._writers: dict[_Removal, object] = {}
        """Who is writing each, since a second write would take from the first one's count."""

    def by_sources(self, sources: Iterable[str]) -> int:
        tags = frozenset(keys.source_tags(sources))
        return self._now(tags, _Removal(lambda: self._counted("source", self._erase(tags)), tags))

    def by_scope(self, spelled: Scope) -> int:
        tags = frozenset(keys.scope_tags(as_scope(spelled)))
        # Format 1 tagged entries with the app's own spelling.
        forms = {tags, frozenset(keys.scope_tag(*each) for each in spelled.items())}

        def write() -> int:
            return self._counted("scope", sum(self._erase(form, True) for form in forms))

        return self._now(tags, _Removal(write, tags, together=True))

    def by_entry(self, entry_id: int) -> int:
        return self._now(entry_id, self._of_entry(entry_id))

    def clear(self) -> int:
        removal = _Removal(lambda: self._counted("clear", self._store.clear()), frozenset(), True)
        return self._now("clear", removal)

    def reject(self, hit: HitId) -> bool:
        def write() -> int:
            return self._store.reject(hit.pair, hit.key, hit.entry_id)

        return bool(self._now(hit, _Removal(write, frozenset([str(hit.entry_id)]))))

    def pause(self, target: str) -> None:
        tags = frozenset([keys.pause_tag(target)])

        def write() -> int:
            with self._pausing:
                if tags not in self._unwritten:
                    return 0
                self._store.set_paused(target, True)
            # Refuses the answers that are being made, even if they come after a resume.
            return self._erase(tags)

        self._now(tags, _Removal(write, tags, reason=PAUSED))

    def resume(self, target: str) -> None:
        with self._pausing:
            self._store.set_paused(target, False)
            self._unwritten.pop(frozenset([keys.pause_tag(target)]), None)

    def discard(self, entry_ids: Iterable[int]) -> None:
        """Stop serving these at once, and leave the write to `retry`."""
        self._unwritten.update({id: self._of_entry(id) for id in entry_ids})

    def discard_key(self, key: str, clock: Callable[[], float]) -> None:
        """Likewise, for the entry that a key leads to."""

        def write() -> int:
            entry = self._store.read(key, clock()).entry
            return self._of_entry(entry.id).write() if entry else 0

        self._unwritten["key", key] = _Removal(write, frozenset([key]))

    def retry(self) -> None:
        with suppress(StoreError):
            for name, removal in self._unwritten.copy().items():
                if self._writers.setdefault(removal, mine := object()) is mine:
                    self._write(name, removal, again=True)

    def stop(self, lookup: Lookup, snapshot: Snapshot) -> Reason | None:
        """Why the request must go around the cache, or may not have the entry in the snapshot."""
        paused = snapshot.paused - {HAS_TENANTS}
        if paused and not paused.isdisjoint(lookup.pause_targets()):
            return PAUSED
        if not self._unwritten:
            return None
        tags = {lookup.address.key, *lookup.pause_tags(), *keys.scope_tags(lookup.scope.whole)}
        if entry := snapshot.entry:
            tags |= {str(entry.id), entry.key, *keys.source_tags(entry.sources)}
        return self.holding(tags)

    def holding(self, tags: set[str]) -> Reason | None:
        for removal in self._unwritten.copy().values():
            if removal.tags <= tags if removal.together else not removal.tags.isdisjoint(tags):
                return removal.reason
        return None

    def _now(self, name: object, removal: _Removal) -> int:
        self._writers[removal] = self
        self._unwritten[name] = removal
        try:
            return self._write(name, removal)
        except StoreError as error:
            raise StoreError(
                f"{error} Until it can be written, it holds only in this process, which will keep "
                "trying for as long as it runs."
            ) from error

    def _write(self, name: object, removal: _Removal, again: bool = False) -> int:
        try:
            if again:
                if self._unwritten.get(name) is not removal:
                    return 0
                check_writable(self._store)
            count = removal.write()
            if self._unwritten.get(name) is removal:
                self._unwritten.pop(name, None)
            return count
        finally:
            self._writers.pop(removal, None)

    def _of_entry(self, id: int) -> _Removal:
        return _Removal(
            lambda: self._counted("entry", self._store.remove(id)), frozenset([str(id)])
        )

    def _erase(self, tags: Collection[str], together: bool = False) -> int:
        return self._store.invalidate(tags, together=together)

    def _counted(self, reason: str, count: int) -> int:
        self._recorder.emit(Event("invalidated", reason, count=count))
        return count
