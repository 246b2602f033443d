"""Lets a refresh win over older calls for other wordings, which the store cannot relate to it."""

import time
from collections import deque
from typing import NamedTuple

from ..types import Vector
from .pending import Lookup

REMEMBERED = 256


class _Refresh(NamedTuple):
    at: float
    namespace: str
    key: str
    vector: Vector | None


class Refreshes:
    def __init__(self) -> None:
        self._latest: deque[_Refresh] = deque(maxlen=REMEMBERED)

    def begin(self, lookup: Lookup, vector: Vector | None) -> None:
        namespace, key, _ = lookup.address
        self._latest.append(_Refresh(time.perf_counter(), namespace, key, vector))

    def overtook(self, lookup: Lookup, since: float, vector: Vector | None) -> bool:
        """Whether this process has since begun to refresh the question, or one near it."""
        namespace, key, _ = lookup.address
        later = [r for r in self._latest.copy() if r.at > since and r.namespace == namespace]
        # Refreshes of related questions, as in one batch, must not refuse each other.
        if vector is not None and not lookup.replaces:
            floor = lookup.options.strictness.similarity or 0.0
            if any(each.vector is not None and each.vector @ vector >= floor for each in later):
                return True
        return any(each.key == key for each in later)
