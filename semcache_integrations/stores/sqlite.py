"""The store for one host: SQLite, in memory or in a file."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from ..types import Alias, Entry, Note, Ticket, Vector
from . import codec
from .base import ALIAS_LIMIT, CULL_LIMIT, TAG_LIMIT, Change, Culled, Draft, Snapshot, Totals
from .database import PATIENT_TIMEOUT, Database

HISTORY = 100_000
"""How many changes the log and the stamps go back."""

# One parameter carries a list of any length.
_LIST = "(SELECT value FROM json_each(?))"
_OVERTAKEN = f"""SELECT epoch != coalesce(?1, epoch) OR stamp_floor > ?2
    OR EXISTS (SELECT 1 FROM stamps WHERE +sequence > ?2 AND tag IN {_LIST}) FROM state"""
_TAG = "INSERT OR IGNORE INTO tags SELECT value, ? FROM json_each(?)"


class SQLiteStore:
    """See `Store` for what each method promises."""

    def __init__(self, path: str | os.PathLike[str] | None = None, create: bool = True) -> None:
        self._db = Database(None if path is None else Path(path).expanduser().resolve(), create)

    def __repr__(self) -> str:
        return f"<SQLiteStore: {self._db}>"

    def read(self, key: str, now: float) -> Snapshot:
        ((epoch, sequence, paused, id, group, body, similarity, proof),) = self._db.query(
            """SELECT epoch, sequence, paused, e.id, e.grp, e.body, a.similarity, a.proof
               FROM state LEFT JOIN aliases a ON a.key = ?1
               LEFT JOIN entries e ON e.keep_until > ?2
                   AND e.id = coalesce(a.entry, (SELECT id FROM entries WHERE key = ?1))""",
            (key, now),
        )
        if id is None:
            return Snapshot(Ticket(epoch, sequence), _targets(paused))
        alias = None if proof is None else Alias(similarity, proof)
        entry = codec.decode(body, id, group)
        return Snapshot(Ticket(epoch, sequence), _targets(paused), entry, alias)

    def entries(self, ids: Sequence[int], now: float) -> list[tuple[Entry, Vector | None]]:
        rows = self._db.query(
            f"SELECT id, grp, body, vector FROM entries WHERE id IN {_LIST} AND keep_until > ?",
            (_as_list(ids), now),
        )
        return [(codec.decode(body, id, group), _vector(blob)) for id, group, body, blob in rows]

    def put(self, draft: Draft, ticket: Ticket) -> int | None:
        key, body, tags = draft.entry.key, codec.encode(draft.entry), _as_list(draft.tags)
        blob = None if draft.vector is None else codec.encode_vector(draft.vector)
        keep_until = math.inf if draft.keep_until is None else draft.keep_until
        with self._db.transaction() as db:
            if db.execute(_OVERTAKEN, (*ticket, tags)).fetchone()[0]:
                return None
            guarded = None, draft.guarded_from, _as_list(draft.guards)
            if draft.guards and db.execute(_OVERTAKEN, guarded).fetchone()[0]:
                return None
            db.execute("DELETE FROM entries WHERE key = ?", (key,))
            db.execute("DELETE FROM aliases WHERE key = ?", (key,))
            id: int = db.execute("SELECT sequence + 1 FROM state").fetchone()[0]
            db.execute(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
                (id, key, draft.space, keep_until, id, body, blob),
            )
            db.execute(_TAG, (id, tags))
            db.execute("DELETE FROM log WHERE sequence <= ?", (id - HISTORY,))
            return id

    def retag(self, entry: Entry, tags: Collection[str]) -> bool:
        id, listed = entry.id, _as_list(tags)
        with self._db.transaction() as db:
            if not db.execute("SELECT 1 FROM entries WHERE id = ?", (id,)).fetchone():
                return False
            if db.execute(_OVERTAKEN, (None, id, listed)).fetchone()[0]:
                db.execute("DELETE FROM entries WHERE id = ?", (id,))
                return False
            held = {tag for (tag,) in db.execute("SELECT tag FROM tags WHERE entry = ?", (id,))}
            if len(held.union(tags)) <= TAG_LIMIT:
                db.execute(_TAG, (id, listed))
                db.execute("UPDATE entries SET body = ? WHERE id = ?", (codec.encode(entry), id))
            return True

    def alias(self, key: str, entry_id: int, alias: Alias) -> None:
        with self._db.transaction() as db:
            # `read` follows an alias first, so one must not hide an entry with the same key.
            db.execute(
                """INSERT OR REPLACE INTO aliases SELECT ?1, id, ?3, ?4 FROM entries WHERE id = ?2
                   AND NOT EXISTS (SELECT 1 FROM entries WHERE key = ?1)
                   AND (SELECT count(*) FROM aliases WHERE entry = ?2 AND key != ?1) < ?5""",
                (key, entry_id, *alias, ALIAS_LIMIT),
            )

    def cull(self, used: Sequence[int], max_entries: int | None, now: float) -> Culled:
        with self._db.transaction() as db:
            db.executemany(
                "INSERT OR REPLACE INTO recency (entry) SELECT id FROM entries WHERE id = ?",
                [(id,) for id in used],
            )
            db.execute("DELETE FROM notes WHERE expires_at <= ?", (now,))
            expired = db.execute(
                """DELETE FROM entries
                   WHERE id IN (SELECT id FROM entries WHERE keep_until <= ? LIMIT ?)""",
                (now, CULL_LIMIT),
            ).rowcount
            size = db.execute("SELECT size FROM state").fetchone()[0]
            # While dead entries remain, they are what is over the cap.
            if max_entries is None or size <= max_entries or expired == CULL_LIMIT:
                return Culled(expired)
            evicted = db.execute(
                """DELETE FROM entries
                   WHERE id IN (SELECT entry FROM recency ORDER BY position LIMIT ?)""",
                (min(size - max_entries, CULL_LIMIT),),
            ).rowcount
            return Culled(expired, evicted)

    def invalidate(self, tags: Collection[str], *, together: bool = False) -> int:
        listed = _as_list(tags)
        with self._db.erasure() as db:
            _stamp(db, listed)
            return db.execute(
                f"""DELETE FROM entries WHERE id IN (SELECT entry FROM tags WHERE tag IN {_LIST}
                    GROUP BY entry HAVING count(*) >= ?)""",
                (listed, len(set(tags)) if together else 1),
            ).rowcount

    def stamp(self, tags: Collection[str]) -> int:
        with self._db.transaction() as db:
            return _stamp(db, _as_list(tags))

    def remove(self, entry_id: int) -> int:
        with self._db.erasure() as db:
            return db.execute("DELETE FROM entries WHERE id = ?", (entry_id,)).rowcount

    def clear(self) -> int:
        with self._db.erasure() as db:
            removed = db.execute("DELETE FROM entries").rowcount
            for table in ("notes", "log", "stamps"):
                db.execute(f"DELETE FROM {table}")
            db.execute("UPDATE state SET epoch = hex(randomblob(16))")
            return removed

    def vectors(self, space: str, after: int, limit: int) -> tuple[list[int], Vector]:
        rows = self._db.query(
            "SELECT id, vector FROM entries WHERE space = ? AND id > ? ORDER BY id LIMIT ?",
            (space, after, limit),
        )
        return [id for id, _ in rows], codec.decode_vectors([blob for _, blob in rows])

    def changes(self, since: Ticket, limit: int) -> tuple[Ticket, list[Change]] | None:
        # The state is read on both sides of the log: first as the end of what is reported, then to
        # see that nothing was trimmed or cleared in between.
        ((head,),) = self._db.query("SELECT sequence FROM state")
        rows = self._db.query(
            """SELECT sequence, entry, log.space, vector FROM log LEFT JOIN entries ON id = entry
               WHERE sequence > ? AND sequence <= ? AND log.space IS NOT NULL
               ORDER BY sequence LIMIT ?""",
            (since.sequence, head, limit),
        )
        ((epoch, latest),) = self._db.query("SELECT epoch, sequence FROM state")
        if epoch != since.epoch or not latest - HISTORY <= since.sequence <= latest:
            return None
        reached = rows[-1][0] if len(rows) == limit else head
        changes = [Change(id, space, _vector(blob)) for _, id, space, blob in rows]
        return Ticket(epoch, reached), changes

    def lease(self, key: str, owner: str, seconds: float) -> bool:
        with self._db.transaction() as db:
            now = time.time()
            db.execute("DELETE FROM leases WHERE until <= ?", (now,))
            taken = db.execute(
                """INSERT INTO leases VALUES (?1, ?2, ?3)
                   ON CONFLICT (key) DO UPDATE SET until = ?3 WHERE owner = ?2""",
                (key, owner, now + seconds),
            )
            return taken.rowcount == 1

    def release(self, key: str, owner: str) -> None:
        with self._db.transaction() as db:
            db.execute("DELETE FROM leases WHERE key = ? AND owner = ?", (key, owner))

    def set_paused(self, target: str, paused: bool) -> None:
        with self._db.transaction(PATIENT_TIMEOUT) as db:
            targets = _targets(db.execute("SELECT paused FROM state").fetchone()[0])
            targets = targets | {target} if paused else targets - {target}
            db.execute("UPDATE state SET paused = ?", (_as_list(targets),))

    def reject(self, pair: str, key: str, entry_id: int) -> bool:
        with self._db.transaction(PATIENT_TIMEOUT) as db:
            db.execute("DELETE FROM aliases WHERE key = ? AND entry = ?", (key, entry_id))
            return db.execute("INSERT OR IGNORE INTO rejections VALUES (?)", (pair,)).rowcount == 1

    def rejected(self, pairs: Sequence[str]) -> set[str]:
        sql = f"SELECT pair FROM rejections WHERE pair IN {_LIST}"
        return {pair for (pair,) in self._db.query(sql, (_as_list(pairs),))}

    def regroup(self, entry_id: int, group: int) -> None:
        with self._db.transaction() as db:
            db.execute("UPDATE entries SET grp = ? WHERE id = ?", (group, entry_id))

    def add_notes(self, notes: Sequence[Note], keep: int) -> None:
        rows = [
            (note.kind, note.entry_id, note.expires_at, json.dumps(note.body)) for note in notes
        ]
        with self._db.transaction() as db:
            db.executemany(
                """INSERT INTO notes (kind, entry, expires_at, body) SELECT ?1, ?2, ?3, ?4
                   WHERE ?2 IS NULL OR EXISTS (SELECT 1 FROM entries WHERE id = ?2)""",
                rows,
            )
            db.executemany(
                """DELETE FROM notes WHERE kind = ?1 AND id <=
                   (SELECT id FROM notes WHERE kind = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)""",
                {(note.kind, keep) for note in notes},
            )

    def notes(self, kind: str, now: float, after: int = 0) -> list[Note]:
        rows = self._db.query(
            """SELECT body, entry, expires_at, id FROM notes
               WHERE kind = ? AND id > ? AND (expires_at IS NULL OR expires_at > ?) ORDER BY id""",
            (kind, after, now),
        )
        return [Note(kind, json.loads(body), *rest) for body, *rest in rows]

    def add_counts(self, counts: Mapping[str, float]) -> None:
        with self._db.transaction() as db:
            db.executemany(
                """INSERT INTO counters VALUES (?, ?)
                   ON CONFLICT (name) DO UPDATE SET value = value + excluded.value""",
                counts.items(),
            )

    def totals(self, now: float) -> Totals:
        ((live,),) = self._db.query(
            "SELECT size - (SELECT count(*) FROM entries WHERE keep_until <= ?) FROM state", (now,)
        )
        return Totals(live, dict(self._db.query("SELECT name, value FROM counters")))

    def close(self) -> None:
        self._db.close()


def _stamp(db: sqlite3.Connection, listed: str) -> int:
    db.execute("UPDATE state SET sequence = sequence + 1")
    sequence: int = db.execute("SELECT sequence FROM state").fetchone()[0]
    dropped = db.execute("DELETE FROM stamps WHERE sequence <= ?", (sequence - HISTORY,))
    if dropped.rowcount:
        db.execute("UPDATE state SET stamp_floor = ?", (sequence - HISTORY,))
    db.execute(
        "INSERT OR REPLACE INTO stamps SELECT value, ? FROM json_each(?)",
        (sequence, listed),
    )
    return sequence


def _as_list(values: Collection[str] | Collection[int]) -> str:
    return json.dumps(list(values))


def _vector(blob: bytes | None) -> Vector | None:
    return None if blob is None else codec.decode_vector(blob)


@lru_cache(maxsize=8)
def _targets(paused: str) -> frozenset[str]:
    return frozenset(json.loads(paused))
