"""What a store keeps."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
"""Of unit length, so that a dot product is the cosine."""


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    """Hash of the namespace and the question. A store holds one entry for a key."""
    question: str
    text: str
    payload: Any
    sources: tuple[str, ...]
    created_at: float
    expires_at: float | None
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    """How long the model took."""
    id: int = 0
    """Given by the store. Ids grow, and are never reused."""
    group: int = 0
    """Shared by entries that are known to have one answer. At first, the entry's own id."""

    def is_fresh(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at


class Alias(NamedTuple):
    """How a paraphrase was verified. It is an exact key for its entry, and never a candidate."""

    similarity: float
    proof: str
    """Names the models and strictness that accepted it. Under others it must be verified anew."""


class Candidate(NamedTuple):
    """A live entry near the question, in its namespace."""

    entry: Entry
    similarity: float


@dataclass(frozen=True, slots=True)
class Note:
    """A record beside the entries: a sample for review, or evidence for the learner."""

    kind: str
    body: Any
    """JSON."""
    entry_id: int | None = None
    """The note goes when this entry does. A note that holds anyone's text must name one."""
    expires_at: float | None = None
    id: int = 0
    """Given by the store, growing."""
