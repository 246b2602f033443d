"""Lets a refresh win over older calls for other wordings, which the store cannot relate to it."""

import time
from collections import deque

from ..types import Vector
from .pending import Lookup

REMEMBERED = 256


class Refreshes:
    def __init__(self) -> None:
        self._latest: deque[tuple[float, str, str, Vector | None]] = deque(maxlen=REMEMBERED)

    def begin(self, lookup: Lookup, vector: Vector | None) -> None:
        namespace, key, _ = lookup.address
        self._latest.append((time.perf_counter(), namespace, key, vector))

    def overtook(self, lookup: Lookup, since: float, vector: Vector | None) -> bool:
        """Whether this process has since begun to refresh the question, or one near it."""
        floor = lookup.options.strictness.similarity or 0.0
        for at, namespace, key, other in self._latest.copy():
            if at > since and namespace == lookup.address.namespace:
                is_near = vector is not None and other is not None and other @ vector >= floor
                # Refreshes of related questions, as in one batch, must not refuse each other.
                if key == lookup.address.key or (is_near and not lookup.replaces):
                    return True
        return False
