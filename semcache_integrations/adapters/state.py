"""Fields that a model writes as it answers, such as a counter, a log or a script of replies.

If they counted as settings, every call would miss. So each stands in the key as what the app last
put there, and only a change during the model's own call is passed over.
"""

import threading
import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from ..primitives.forks import after_fork
from .plain import MOST_ITEMS, SCALARS, outline, plain, token_of
from .recent import Recent


@dataclass(eq=False)
class _Tally:
    given: object
    mark: object
    """Shows whether the field has changed since it was last read."""
    writers: weakref.WeakSet["State"] = field(default_factory=weakref.WeakSet)


class _Shared:
    """Several models may write to one log or meter, in turn or at once."""

    def __init__(self) -> None:
        self.tallies: Recent[object, tuple[_Tally, object]] = Recent(256)
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self.lock = threading.RLock()


shared = _Shared()


class State:
    """One model's written fields. Hold `shared.lock` from reading their values to `turn`."""

    def __init__(self) -> None:
        self.calls: weakref.WeakSet[Any] = weakref.WeakSet()
        self.ran_unseen = False
        self.is_empty = False
        self._tallies: dict[object, _Tally] = {}
        self._found: dict[object, _Tally] = {}

    def given(self, owner: object | None, name: str, value: object) -> object:
        """Describe a field of the model, or of an `owner` that the model holds."""
        place = name if owner is None else (token_of(owner), name)
        container = value if isinstance(value, list | deque | dict | set) else None
        address = place if container is None else id(container)
        known = shared.tallies.pop(address)
        tally, mark = self._tallies.get(place) or (known and known[0]), _mark(value)
        if not tally:
            # A field can come into being during a call.
            tally = _Tally(None if self.calls else plain(value, outline), mark)
        elif mark != tally.mark:
            running = any(each.calls or each.ran_unseen for each in tally.writers)
            # State doesn't start as a word or a rate.
            if not running or (tally.given and isinstance(tally.given, str | float)):
                tally.given = plain(value, outline)
        tally.mark = mark
        tally.writers.add(self)
        if address != name:
            # Holding the container keeps its id from being reused.
            shared.tallies.put(address, (tally, container))
        self._found[place] = tally
        return tally.given

    def include(self, inner: "State") -> None:
        """A model may run another that it holds without going through LangChain."""
        for tally in inner._tallies.values():
            tally.writers.add(self)
            self._found[tally] = tally

    def turn(self) -> None:
        """End a reading of the model, and forget the fields that it no longer has."""
        self._tallies, self._found = self._found, {}
        self.is_empty, self.ran_unseen = not self._tallies, False


def _mark(value: object) -> object:
    """Cheap to take, however long a log has grown."""
    if isinstance(value, list | deque):
        latest = list(value)[-MOST_ITEMS:]
        return len(value), [item if type(item) in SCALARS else id(item) for item in latest]
    if isinstance(value, dict | set) and len(value) > MOST_ITEMS:
        return len(value)
    return plain(value, outline)
