"""Why something was decided."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Reason:
    """A `name` from a small fixed set, fit for a metric label, and a `detail` in plain words."""

    name: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}" if self.detail else self.name
