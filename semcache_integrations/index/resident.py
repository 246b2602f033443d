"""The indexes that a process holds, kept in step with the store's log."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from ..errors import StoreError
from ..primitives.forks import after_fork
from ..types import Change, Ticket, Vector

if TYPE_CHECKING:
    from .vectors import VectorIndex

PAGE = 2048
INLINE_PAGES = 6
"""How much a request reads from the store for its index. The rest is read in the background."""
RESIDENT = 1024
"""How many indexes stay in memory. Those of a page or more stay regardless, being slow to load."""


class Source(Protocol):
    """The part of a store from which indexes are derived."""

    def vectors(self, space: str, after: int, limit: int) -> tuple[list[int], Vector]: ...
    def changes(self, since: Ticket, limit: int) -> tuple[Ticket, list[Change]] | None: ...


class _Space:
    def __init__(self) -> None:
        self.index: VectorIndex | None = None
        self.newest = 0
        self.complete = False

    def add(self, ids: Sequence[int], vectors: Vector) -> None:
        # Ids grow, so one at or below the newest has been loaded already, or is gone.
        if ids and ids[0] > self.newest:
            if self.index is None:
                # Importing FAISS takes a while, and exact hits and the commands don't need it.
                from .vectors import VectorIndex

                self.index = VectorIndex(vectors.shape[1])
            self.index.add(ids, vectors)
            self.newest = ids[-1]


class Indexes:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._lock = threading.Lock()
        self._spaces: OrderedDict[str, _Space] = OrderedDict()
        self._position = Ticket("", 0)

    def search(self, name: str, vector: Vector, count: int, floor: float, at: Ticket) -> list[int]:
        """Nominate the ids nearest to `vector`, having caught up with the store as it was `at`."""
        with self._lock:
            if self._position.epoch != at.epoch or self._position.sequence < at.sequence:
                self._follow()
            if not self._spaces:
                self._position = at
            space = self._spaces.get(name) or self._load(name)
            self._spaces.move_to_end(name)
            return space.index.search(vector, count, floor) if space.index else []

    def follow(self) -> None:
        """Catch up while idle, so that the next request has little to replay."""
        with self._lock:
            self._follow()

    def warm_up(self) -> None:
        import_module(".vectors", __package__)

    def drop(self) -> None:
        self._spaces = OrderedDict()

    def _follow(self) -> None:
        for _ in range(INLINE_PAGES if self._spaces else 0):
            page = self._source.changes(self._position, PAGE)
            if page is None:
                self._spaces.clear()
                return
            position, changes = page
            for id, name, vector in changes:
                if (space := self._spaces.get(name)) is None:
                    continue
                if vector is None and space.index:
                    space.index.remove(id)
                elif vector is not None and space.complete:
                    space.add([id], vector[None])
            moved, self._position = position != self._position, position
            if not (moved and len(changes) > PAGE // 2):
                return

    def _load(self, name: str) -> _Space:
        space = _Space()
        if not self._read_rest(name, space):
            threading.Thread(
                target=self._keep_loading, args=(name, space), name="semcache-index", daemon=True
            ).start()
        if len(self._spaces) >= RESIDENT:
            small = (other for other, held in self._spaces.items() if len(held.index or ()) < PAGE)
            self._spaces.pop(next(small, ""), None)
        self._spaces[name] = space
        return space

    def _read_rest(self, name: str, space: _Space) -> bool:
        """Under the lock, so that no addition is replayed between the last page and `complete`."""
        for _ in range(INLINE_PAGES):
            ids, vectors = self._source.vectors(name, space.newest, PAGE)
            space.add(ids, vectors)
            if len(ids) < PAGE:
                space.complete = True
                break
        return space.complete

    def _keep_loading(self, name: str, space: _Space) -> None:
        with suppress(StoreError):
            while not space.complete:
                ids, vectors = self._source.vectors(name, space.newest, PAGE)
                with self._lock:
                    if self._spaces.get(name) is not space:
                        return
                    space.add(ids, vectors)
                    if len(ids) < PAGE:
                        self._read_rest(name, space)
            return
        # The next request starts again, and reports the fault if it lasts.
        with self._lock:
            self._spaces.pop(name, None)
