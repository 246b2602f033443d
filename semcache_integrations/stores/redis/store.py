"""The Store protocol in terms of the script's operations. Long jobs go in short steps."""

import json
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from multiprocessing.util import Finalize
from typing import Any, TypeVar

from ...types import Alias, Entry, Note, Ticket, Vector
from ..base import ALIAS_LIMIT, CULL_LIMIT, TAG_LIMIT, Change, Culled, Draft, Snapshot, Totals
from ..codec import decode, decode_vector, encode, encode_vector
from .address import parse_address
from .server import Argument, Server

T = TypeVar("T")

STEP = 250
"""Items in one call to the server, which serves nobody else meanwhile."""
_NO_LIMIT = 2**53


class RedisStore:
    """A store at `redis://[user:password@]host[:port][/db][?prefix=name]`, or `rediss://`.

    The hosts may be nodes of a cluster, or with `?sentinel=name` sentinels.

    A server that is down doesn't fail construction, unless `create` is false. One that answers
    and turns us away does, since waiting won't mend that.
    """

    def __init__(self, url: str, create: bool = True) -> None:
        address = parse_address(url)
        self._label = address.label
        self._server = Server(address)
        self._pid = 0
        self._last = Snapshot(Ticket("", 0), frozenset())
        self._run("open" if create else "find", if_up=create)

    def __repr__(self) -> str:
        return f"RedisStore({self._label!r})"

    def read(self, key: str, now: float) -> Snapshot:
        last = self._last
        reading = self._read(key, now)
        if reading.ticket.epoch != last.ticket.epoch and (lost := last.paused - reading.paused):
            # A flush or a restart must not undo the kill switch.
            for targets in _steps(lost):
                self._run("restore_pauses", last.ticket.sequence, *targets)
            reading = self._read(key, now)
        self._last = Snapshot(reading.ticket, reading.paused)
        return reading

    def entries(self, ids: Sequence[int], now: float) -> list[tuple[Entry, Vector | None]]:
        return [
            (_entry(entry_id, body, group), _vector(vector))
            for step in _steps(map(_id, ids))
            for entry_id, body, group, vector in self._run("entries", _time(now), *step)
        ]

    def put(self, draft: Draft, ticket: Ticket) -> int | None:
        entry_id: int | None = self._run(
            "put",
            *ticket,
            draft.entry.key,
            encode(draft.entry),
            draft.space or "",
            b"" if draft.vector is None else encode_vector(draft.vector),
            _time(draft.keep_until),
            json.dumps(list(draft.guards)),
            draft.guarded_from,
            *draft.tags,
        )
        return entry_id

    def retag(self, entry: Entry, tags: Collection[str]) -> bool:
        return bool(self._run("retag", _id(entry.id), encode(entry), TAG_LIMIT, *tags))

    def alias(self, key: str, entry_id: int, alias: Alias) -> None:
        record = json.dumps([float(alias.similarity), alias.proof])
        self._run("alias", key, _id(entry_id), record, ALIAS_LIMIT)

    def cull(self, used: Sequence[int], max_entries: int | None, now: float) -> Culled:
        for step in _steps(map(_id, used)):
            self._run("touch", *step)
        expired = self._drain("expire", CULL_LIMIT, _time(now))
        self._drain("expire_notes", _NO_LIMIT, _time(now))
        # While dead entries remain, they are what is over the cap.
        if max_entries is None or expired == CULL_LIMIT:
            return Culled(expired)
        return Culled(expired, self._drain("evict", CULL_LIMIT, max_entries))

    def invalidate(self, tags: Collection[str], *, together: bool = False) -> int:
        removed = 0
        for step in _steps(tags, len(tags) if together else STEP):
            stamp, cursor = "", ["", ""]
            while cursor:
                count, stamp, *cursor = self._run(
                    "invalidate", int(together), stamp, *cursor, *step
                )
                removed += count
        return removed

    def stamp(self, tags: Collection[str]) -> int:
        return int(self._run("stamp", *tags))

    def remove(self, entry_id: int) -> int:
        return int(self._run("remove", _id(entry_id)))

    def clear(self) -> int:
        return int(self._run("clear"))

    def vectors(self, space: str, after: int, limit: int) -> tuple[list[int], Vector]:
        ids: list[int] = []
        blobs: list[bytes] = []
        while wanted := min(STEP, limit - len(ids)):
            names, vectors = self._run("vectors", space, _id(ids[-1] if ids else after), wanted)
            step = [int(name) for name in names.split()]
            ids += step
            blobs.append(vectors)
            if len(step) < wanted:
                break
        return ids, decode_vector(b"".join(blobs)).reshape(len(ids), -1 if ids else 0)

    def changes(self, since: Ticket, limit: int) -> tuple[Ticket, list[Change]] | None:
        changes: list[Change] = []
        has_more = True
        while has_more and len(changes) < limit:
            reply = self._run("changes", *since, min(STEP, limit - len(changes)))
            if reply is None:
                return None
            sequence, has_more, rows = reply
            since = Ticket(since.epoch, sequence)
            changes += [
                Change(int(entry_id), _text(space), _vector(vector))
                for entry_id, space, vector in rows
            ]
        return since, changes

    def lease(self, key: str, owner: str, seconds: float) -> bool:
        milliseconds = math.ceil(min(max(seconds * 1000, 1), _NO_LIMIT))
        return bool(self._run("lease", owner, milliseconds, key=f"lease:{key}"))

    def release(self, key: str, owner: str) -> None:
        self._run("release", owner, key=f"lease:{key}")

    def set_paused(self, target: str, paused: bool) -> None:
        self._run("pause" if paused else "resume", target)
        self.read("", 0)  # Reading is how a handle learns the pauses that it may have to restore.

    def reject(self, pair: str, key: str, entry_id: int) -> bool:
        return bool(self._run("reject", pair, key, _id(entry_id)))

    def rejected(self, pairs: Sequence[str]) -> set[str]:
        flags = chain.from_iterable(self._run("rejected", *step) for step in _steps(pairs))
        return {pair for pair, flag in zip(pairs, flags, strict=True) if flag}

    def regroup(self, entry_id: int, group: int) -> None:
        self._run("regroup", _id(entry_id), int(group))

    def add_notes(self, notes: Sequence[Note], keep: int) -> None:
        for step in _steps(notes):
            self._run("add_notes", *chain.from_iterable(map(_note_arguments, step)))
        for kind in {note.kind for note in notes}:
            self._drain("trim_notes", _NO_LIMIT, kind, keep)

    def notes(self, kind: str, now: float, after: int = 0) -> list[Note]:
        notes: list[Note] = []
        while rows := self._run("notes", kind, _id(notes[-1].id if notes else after), STEP):
            notes += [Note(kind, **json.loads(note), id=int(note_id)) for note_id, note in rows]
        return [note for note in notes if note.expires_at is None or now < note.expires_at]

    def add_counts(self, counts: Mapping[str, float]) -> None:
        pairs = ((name, repr(float(count))) for name, count in counts.items())
        self._run("add_counts", *chain.from_iterable(pairs))

    def totals(self, now: float) -> Totals:
        entries, flat = self._run("totals", _time(now))
        names, values = map(_text, flat[::2]), map(float, flat[1::2])
        return Totals(entries, dict(zip(names, values, strict=True)))

    def close(self) -> None:
        self._server.close()

    def _run(self, operation: str, *arguments: Argument, **options: Any) -> Any:
        if self._pid != os.getpid():
            self._pid = os.getpid()
            # Unlike atexit, this also runs in multiprocessing's children. It comes after upkeep's.
            Finalize(self, self._server.leave, exitpriority=-1)
        return self._server.run(operation, *arguments, **options)

    def _read(self, key: str, now: float) -> Snapshot:
        epoch, sequence, paused, *found = self._run("read", key, _time(now))
        return Snapshot(
            Ticket(_text(epoch), sequence),
            frozenset(map(_text, paused)),
            _entry(*found[0]) if found else None,
            Alias(*json.loads(found[1])) if len(found) > 1 else None,
        )

    def _drain(self, operation: str, limit: int, *arguments: Argument) -> int:
        total, has_more = 0, True
        while has_more:
            count, has_more = self._run(operation, limit - total, *arguments)
            total += count
        return total


def _steps(items: Iterable[T], size: int = STEP) -> Iterator[list[T]]:
    remaining = iter(items)
    while step := list(islice(remaining, size)):
        yield step


def _id(number: int) -> str:
    return f"{number:016d}"


def _time(moment: float | None) -> str:
    return "inf" if moment is None else repr(float(moment))


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def _vector(blob: bytes | None) -> Vector | None:
    return None if blob is None else decode_vector(blob)


def _entry(entry_id: bytes, body: bytes, group: bytes | None) -> Entry:
    return decode(body, int(entry_id), int(group or entry_id))


def _note_arguments(note: Note) -> tuple[str, str, str, str]:
    fields = {"body": note.body, "entry_id": note.entry_id, "expires_at": note.expires_at}
    return note.kind, _id(note.entry_id or 0), _time(note.expires_at), json.dumps(fields)
