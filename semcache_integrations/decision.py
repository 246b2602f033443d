"""What the cache decided about a request, and why."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .entry import Candidate, Entry
from .reason import Reason


class Layer(StrEnum):
    EXACT = "exact"
    SEMANTIC = "semantic"


@dataclass(frozen=True, slots=True)
class Hit:
    entry: Entry
    layer: Layer
    reason: Reason
    similarity: float
    age: float
    """Seconds since the answer was made."""
    id: str
    """Names this match of question and entry, for `SemanticCache.report_wrong`."""

    def metadata(self) -> dict[str, Any]:
        """What adapters put under the key "semcache"."""
        return {
            "id": self.id,
            "layer": self.layer.value,
            "reason": self.reason.name,
            "similarity": self.similarity,
            "entry_id": self.entry.id,
            "age": self.age,
        }


@dataclass(frozen=True, slots=True)
class Miss:
    """Call the model, then pass this to `admit` with the answer, or to `abandon`."""

    reason: Reason
    nearest: Candidate | None = None
    """The closest entry, which was turned down."""
    withheld: Hit | None = None
    """The hit that shadow mode or an audit kept back."""
    claim: Any = field(default=None, repr=False, compare=False)
    """The core's own: the ticket, and what else the write will need."""


@dataclass(frozen=True, slots=True)
class Bypass:
    """Call the model. Nothing will be stored."""

    reason: Reason


@dataclass(frozen=True, slots=True)
class Confirmed:
    """An adapter's yes to an entry, with the ids that its documents go by now."""

    sources: Collection[str]


Decision = Hit | Miss | Bypass
