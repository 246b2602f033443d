"""A store's history: a position in it, and one step."""

from typing import NamedTuple

from .entry import Vector


class Ticket(NamedTuple):
    """Taken before an answer is made. Its write is refused if an invalidation came in between."""

    epoch: str
    """Changes when the store is cleared or loses its data. Never comes back."""
    sequence: int
    """Grows with each change to the store's entries."""


class Change(NamedTuple):
    """An entry with a vector was added, or (with `vector` None) removed."""

    id: int
    space: str
    vector: Vector | None
