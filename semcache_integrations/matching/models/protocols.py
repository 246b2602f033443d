"""What the matcher asks of a loaded model."""

from typing import Protocol

from numpy.typing import ArrayLike

from ...reason import Reason


class Embedder(Protocol):
    def unreadable(self, text: str) -> Reason | None:
        """Why the model would not see all of this text."""

    def embed(self, text: str) -> ArrayLike: ...


class Verifier(Protocol):
    @property
    def multilingual(self) -> bool: ...

    def entails(self, premise: str, hypothesis: str) -> float:
        """From 0 to 1. A pair that the model can't see whole scores 0."""
