"""What the core asks of a store."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from ..types import Alias, Entry, Note, Ticket, Vector
from ..types import Change as Change


class Snapshot(NamedTuple):
    """All that a lookup needs first, from one round trip."""

    ticket: Ticket
    paused: frozenset[str]
    entry: Entry | None = None
    alias: Alias | None = None
    """Set when the key led to `entry` through an alias."""


class Draft(NamedTuple):
    """An entry to be written, with what the store files it under."""

    entry: Entry
    tags: Collection[str]
    """Hashes of its sources and its scope's dimensions."""
    space: str | None
    """Hash of its namespace and embedder: vectors are compared inside one. None with no vector."""
    vector: Vector | None
    keep_until: float | None
    """When the store forgets it: later than `entry.expires_at` if stale answers may be served."""
    guards: Collection[str] = ()
    """Tags that are only checked, and not kept: its question's, and those of the pauses over it."""
    guarded_from: int = 0
    """The sequence after which a stamp on one of `guards` refuses the write."""


class Culled(NamedTuple):
    expired: int = 0
    over_capacity: int = 0


class Totals(NamedTuple):
    entries: int
    counters: Mapping[str, float]


class Store(Protocol):
    """The truth, shared by threads, processes and forks.

    Each method is atomic, waits a bounded time, and raises `StoreError` when it fails. An entry is
    live while `now` is before its `keep_until`. Its aliases, tags and notes go when it does.
    """

    def read(self, key: str, now: float) -> Snapshot:
        """Find the live entry with this key, or else the one that it is an alias of."""

    def entries(self, ids: Sequence[int], now: float) -> list[tuple[Entry, Vector | None]]:
        """Return those that are live."""

    def put(self, draft: Draft, ticket: Ticket) -> int | None:
        """Replace any entry or alias with this key, as the most recently used. Return the new id.

        Refuse, with None, if the epoch has changed or one of the tags was stamped after `ticket`,
        or one of the guards after `guarded_from`.
        """

    def retag(self, entry: Entry, tags: Collection[str]) -> bool:
        """Give a stored entry more tags, and the `sources` of `entry`. Return whether it stands.

        It is removed if one of the tags was stamped, or may have been, after it was written. Tags
        that would take it past `TAG_LIMIT` are only checked.
        """

    def alias(self, key: str, entry_id: int, alias: Alias) -> None:
        """Point a key at an entry, unless that is gone. Replaces an earlier alias."""

    def cull(self, used: Sequence[int], max_entries: int | None, now: float) -> Culled:
        """Mark `used` as recent, last the most. Remove expired notes, dead entries and then the
        least recently used above `max_entries`: at most `CULL_LIMIT`, so that the call stays short.
        """

    def invalidate(self, tags: Collection[str], *, together: bool = False) -> int:
        """Stamp each tag. Remove and count the entries with any of them, or all if `together`."""

    def stamp(self, tags: Collection[str]) -> int:
        """Stamp each tag, and remove nothing. Return the stamp's sequence."""

    def remove(self, entry_id: int) -> int:
        """Remove one entry, leaving none of its text. Return 1 if it was there, else 0."""

    def clear(self) -> int:
        """Remove and count all entries, drop all notes, and start a new epoch.

        Pauses, rejections and counters stay.
        """

    def vectors(self, space: str, after: int, limit: int) -> tuple[list[int], Vector]:
        """Return the next ids above `after`, rising, and their vectors as the rows of a matrix."""

    def changes(self, since: Ticket, limit: int) -> tuple[Ticket, list[Change]] | None:
        """Return up to `limit` changes in order, and the ticket to go on from.

        An addition whose entry has since gone may be left out. None means a gap: the epoch has
        changed, or the log no longer goes back that far.
        """

    def lease(self, key: str, owner: str, seconds: float) -> bool:
        """Claim a key for some real seconds. False while another owner's lease runs."""

    def release(self, key: str, owner: str) -> None:
        """End the lease, if it is still this owner's."""

    def set_paused(self, target: str, paused: bool) -> None: ...

    def reject(self, pair: str, key: str, entry_id: int) -> bool:
        """Remember a wrong match for good, and drop the alias from `key` to the entry.

        Return whether the pair was new.
        """

    def rejected(self, pairs: Sequence[str]) -> set[str]:
        """Return those of `pairs` that were rejected."""

    def regroup(self, entry_id: int, group: int) -> None:
        """Set an entry's group, unless it is gone."""

    def add_notes(self, notes: Sequence[Note], keep: int) -> None:
        """Append those whose entry is still there. Keep the newest `keep` of their kinds."""

    def notes(self, kind: str, now: float, after: int = 0) -> list[Note]:
        """Return those with ids above `after`, oldest first, but for expired ones."""

    def add_counts(self, counts: Mapping[str, float]) -> None: ...

    def totals(self, now: float) -> Totals:
        """Return the number of live entries, and the sums of all processes' counts."""

    def close(self) -> None: ...


CULL_LIMIT = 1000
TAG_LIMIT = 512
"""`retag` adds none beyond this, since some retrievers make new ids for every query."""
ALIAS_LIMIT = 256
"""Aliases for one entry. Further paraphrases are verified each time."""
