"""Keeps each pool's evidence in the store, and a copy of it at hand."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..primitives.forks import after_fork
from ..stores.base import Store
from ..types import Entry, Note
from .evidence import Evidence, Outcome, PastMatch

_LIFETIME = 7 * 86400.0
_POOLS_AT_HAND = 128
_REPORTS_SECONDS = 10.0
_REREAD_SECONDS = 300.0
_REREAD_MATCHES = 1000


@dataclass
class _Copy:
    evidence: Evidence
    lock: threading.Lock = field(default_factory=threading.Lock)
    newest: int = 0
    """The id of the last note read, or 0 if all must be read."""
    read_at: float = 0.0
    added: int = 0
    unreported: set[str] = field(default_factory=set)
    """The pairs of the served hits that nobody had reported by `checked_at`."""
    checked_at: float = 0.0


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

    def record(self, pool: str, entry: Entry, match: PastMatch, pair: str = "") -> None:
        """`pair` names a served hit's two questions, as a report would."""
        note = note_on(entry, _kind(pool), [pair, *match], self._clock())
        self._store.add_notes([note], self._memory)

    def expect_report(self) -> None:
        """Make the next decision in each pool look for reports."""
        with self._lock:
            for copy in self._copies.values():
                copy.checked_at = -math.inf

    @contextmanager
    def evidence(self, pool: str) -> Iterator[Evidence]:
        with self._lock:
            copy = self._copies.pop(pool, None) or _Copy(Evidence(self._max_error))
            self._copies[pool] = copy
            if len(self._copies) > _POOLS_AT_HAND:
                self._copies.popitem(last=False)
        with copy.lock:
            now = self._clock()
            if not self._catch_up(_kind(pool), copy, now):
                self._reread(_kind(pool), copy, now)
            yield copy.evidence

    def _catch_up(self, kind: str, copy: _Copy, now: float) -> bool:
        """Add the new notes. Return False if all must be read again, which takes far longer."""
        # Only reading all again shows which notes have gone.
        if (
            not copy.newest
            or now - copy.read_at >= _REREAD_SECONDS
            or copy.added >= _REREAD_MATCHES
        ):
            return False
        notes = self._store.notes(kind, now, after=copy.newest - 1)
        # If the newest note has gone, as after `clear`, the rest can't be trusted either.
        if not notes or notes[0].id != copy.newest:
            return False
        added = notes[1:]
        copy.unreported |= _pairs(added)
        if now - copy.checked_at >= _REPORTS_SECONDS:
            if self._store.rejected(list(copy.unreported)):
                return False
            copy.checked_at = now
        if added:
            copy.evidence.extend([_match(note) for note in added])
            copy.newest, copy.added = added[-1].id, copy.added + len(added)
        return True

    def _reread(self, kind: str, copy: _Copy, now: float) -> None:
        notes = self._store.notes(kind, now)
        pairs = _pairs(notes)
        reported = self._store.rejected(list(pairs))
        copy.evidence = Evidence(self._max_error)
        copy.evidence.extend([_match(note, note.body[0] in reported) for note in notes])
        copy.unreported, copy.checked_at = pairs - reported, now
        copy.newest, copy.read_at, copy.added = notes[-1].id if notes else 0, now, 0


def note_on(entry: Entry, kind: str, body: object, now: float) -> Note:
    """Evidence lasts as long as its entry, and a week at most."""
    week = now + _LIFETIME
    return Note(kind, body, entry.id, min(entry.expires_at or week, week))


def _kind(pool: str) -> str:
    return f"match:{pool}"


def _pairs(notes: list[Note]) -> set[str]:
    return {note.body[0] for note in notes if note.body[0]}


def _match(note: Note, reported: bool = False) -> PastMatch:
    _, entry, risk, servable, features, outcome, fresh_entry = note.body
    outcome = Outcome.REPORTED if reported else Outcome(outcome)
    return PastMatch(entry, risk, servable, features, outcome, fresh_entry)
