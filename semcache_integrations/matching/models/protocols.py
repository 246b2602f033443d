"""What the matcher asks of a loaded model."""

from typing import Protocol

from numpy.typing import ArrayLike

from ...types import Reason


class Embedder(Protocol):
    def unreadable(self, text: str) -> Reason | None:
        """Why the model would not see all of this text."""

    def embed(self, text: str) -> ArrayLike: ...


class Verifier(Protocol):
    @property
    def multilingual(self) -> bool: ...

    def entailment(self, a: str, b: str) -> float:
        """From 0 to 1, in either order. A pair that the model can't see whole scores 0."""
