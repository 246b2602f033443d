"""Keeps each pool's evidence in the store, and a copy of it at hand."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..entry import Entry, Note
from ..forks import after_fork
from ..stores.base import Store
from .evidence import Evidence, Match, Outcome

_LIFETIME = 7 * 86400.0
_POOLS_AT_HAND = 128
_REREAD_SECONDS = 10.0
_REREAD_MATCHES = 1000


@dataclass
class _Copy:
    evidence: Evidence
    lock: threading.Lock = field(default_factory=threading.Lock)
    newest: int = 0
    """The id of the last note read, or 0 if all must be read."""
    read_at: float = 0.0
    added: int = 0


class Ledger:
    def __init__(self, store: Store, max_error: float, clock: Callable[[], float]) -> None:
        self._store = store
        self._max_error = max_error
        self._memory = Evidence(max_error).memory
        self._clock = clock
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._lock = threading.Lock()
        self._copies: OrderedDict[str, _Copy] = OrderedDict()

    def record(self, pool: str, entry: Entry, match: Match, pair: str = "") -> None:
        """`pair` names a served hit's two questions, as a report would."""
        note = note_on(entry, _kind(pool), [pair, *match], self._clock())
        self._store.add_notes([note], self._memory)

    def forget(self) -> None:
        """Drop the copies, so that the next decision sees the store as it is."""
        with self._lock:
            self._copies.clear()

    @contextmanager
    def evidence(self, pool: str) -> Iterator[Evidence]:
        with self._lock:
            copy = self._copies.pop(pool, None) or _Copy(Evidence(self._max_error))
            self._copies[pool] = copy
            if len(self._copies) > _POOLS_AT_HAND:
                self._copies.popitem(last=False)
        with copy.lock:
            self._catch_up(_kind(pool), copy)
            yield copy.evidence

    def _catch_up(self, kind: str, copy: _Copy) -> None:
        now = self._clock()
        # Only reading all again shows which notes have gone, and which hits others have reported.
        if copy.newest and now - copy.read_at < _REREAD_SECONDS and copy.added < _REREAD_MATCHES:
            notes = self._store.notes(kind, now, after=copy.newest - 1)
            # If the newest note has gone, as after `clear`, the rest can't be trusted either.
            if notes and notes[0].id == copy.newest:
                if added := notes[1:]:
                    copy.evidence.extend([_match(note) for note in added])
                    copy.newest, copy.added = notes[-1].id, copy.added + len(added)
                return
        notes = self._store.notes(kind, now)
        evidence = Evidence(self._max_error)
        evidence.extend(self._with_reports(notes))
        copy.evidence, copy.read_at, copy.added = evidence, now, 0
        copy.newest = notes[-1].id if notes else 0

    def _with_reports(self, notes: Sequence[Note]) -> list[Match]:
        reported = self._store.rejected([note.body[0] for note in notes if note.body[0]])
        return [_match(note, note.body[0] in reported) for note in notes]


def note_on(entry: Entry, kind: str, body: object, now: float) -> Note:
    """Evidence lasts as long as its entry, and a week at most."""
    week = now + _LIFETIME
    return Note(kind, body, entry.id, min(entry.expires_at or week, week))


def _kind(pool: str) -> str:
    return f"match:{pool}"


def _match(note: Note, reported: bool = False) -> Match:
    _, entry, risk, servable, features, outcome, fresh_entry = note.body
    outcome = Outcome.REPORTED if reported else Outcome(outcome)
    return Match(entry, risk, servable, features, outcome, fresh_entry)
