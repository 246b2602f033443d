"""Names the part that kept a request from a near question in another namespace of its tenant.

Only hashes are kept: of each part, and of the question's vector, as the signs of its numbers.
"""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ..errors import StoreError
from ..primitives.digest import digest
from ..primitives.forks import after_fork
from ..scope import role
from ..stores import Store
from ..telemetry.recorder import Recorder
from ..telemetry.samples import LIFETIME
from ..types import Entry, Note, Reason, Vector
from .pending import Lookup

NEAR = 0.8
"""The cosine from which two questions are taken for one. No verifier is asked."""
RECENT = 256
FOLLOW_SECONDS = 1.0
_KIND = "question_hashes"
_MOST_NAMED = 4


class _Question(NamedTuple):
    key: str
    namespace: str
    tenant: str
    signs: int
    parts: Mapping[str, int]


class RecentQuestions:
    """The last `RECENT` that any process stored."""

    def __init__(
        self, store: Store, recorder: Recorder, policy: str, clock: Callable[[], float]
    ) -> None:
        self._store, self._recorder, self._policy, self._clock = store, recorder, policy, clock
        self._questions: dict[str, _Question] = {}
        self._newest_note, self._follow_at = 0, 0.0
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._lock = threading.Lock()

    def add(self, lookup: Lookup, entry: Entry, vector: Vector | None) -> None:
        hashes = _tenant(lookup), _signs(entry.question, vector), self._parts(lookup)
        question = _Question(entry.key, lookup.address.namespace, *hashes)
        self._hold(question)
        self._recorder.keep(Note(_KIND, question, entry.id, entry.created_at + LIFETIME))

    def difference(self, lookup: Lookup, vector: Vector | None) -> Reason | None:
        if lookup.request.internal:
            return None
        with suppress(StoreError):
            self._follow()
            near = self._near(lookup, vector)
            parts = self._parts(lookup) if near else {}
            # An agent's steps, and an engine that it calls, share a question and are no lost hit.
            kinds = {"tool_results", "engine"}
            alike = [q for q in near if kinds.intersection(q.parts) == kinds.intersection(parts)]
            differences = [(_differing(parts, each.parts), each.key) for each in alike[:-5:-1]]
            for names, key in sorted(differences, key=lambda each: len(each[0]))[:2]:
                if names and self._store.read(key, self._clock()).entry:
                    named = ", ".join(names[:_MOST_NAMED])
                    detail = f"a near question is stored, but this differs: {named}"
                    return Reason("namespace_differs", detail, named)
        return None

    def _near(self, lookup: Lookup, vector: Vector | None) -> list[_Question]:
        signs, namespace = _signs(lookup.address.question, vector), lookup.address.namespace
        # The share of signs that differ is the angle between the vectors, over pi.
        angle = math.acos(max(NEAR, lookup.options.strictness.similarity or 0.0))
        most = 0 if vector is None else int(len(vector) * angle / math.pi)
        with self._lock:
            near = [q for q in self._questions.values() if (q.signs ^ signs).bit_count() <= most]
        tenant = _tenant(lookup) if near else ""
        return [q for q in near if q.tenant == tenant and q.namespace != namespace]

    def _parts(self, lookup: Lookup) -> dict[str, int]:
        request = lookup.request
        temperature = request.temperature
        named = request.parts or {
            "system_prompt": request.instructions,
            "model:name": request.model,
            "model:temperature": "" if temperature is None else repr(float(temperature)),
        }
        scope = {f"scope:{name}": value for name, value in lookup.scope.keyed.items()}
        parts = {**named, **scope, "context": request.context, "disabled_rules": self._policy}
        return {
            name: crc32(value.encode(errors="replace")) for name, value in parts.items() if value
        }

    def _follow(self) -> None:
        if time.monotonic() >= self._follow_at:
            self._follow_at = time.monotonic() + FOLLOW_SECONDS
            for note in self._store.notes(_KIND, self._clock(), self._newest_note):
                self._hold(_Question(*note.body))
                self._newest_note = note.id

    def _hold(self, question: _Question) -> None:
        with self._lock:
            self._questions[question.key] = question
            if len(self._questions) > RECENT:
                del self._questions[next(iter(self._questions))]


def _tenant(lookup: Lookup) -> str:
    scope = lookup.scope.whole
    return digest(*sorted({value for name, value in scope.items() if role(name) == "tenant"}))


def _signs(question: str, vector: Vector | None) -> int:
    """With no vector, bits that only the very same question shares."""
    if vector is None:
        return int(digest(question), 16)
    return int.from_bytes(np.packbits(vector > 0).tobytes())


def _differing(ours: Mapping[str, int], theirs: Mapping[str, int]) -> list[str]:
    names = sorted({name for name, _ in ours.items() ^ theirs.items()})
    # The context may cover the named parts too, so it is only blamed when nothing else is.
    return [name for name in names if name != "context"] or names
