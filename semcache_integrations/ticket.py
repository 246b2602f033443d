"""A position in a store's history."""

from typing import NamedTuple


class Ticket(NamedTuple):
    """Taken before an answer is made. Its write is refused if an invalidation came in between."""

    epoch: str
    """Changes when the store is cleared or loses its data. Never comes back."""
    sequence: int
    """Grows with each change to the store's entries."""
