"""The embedder and the verifier: what users may pass for each, and how it is loaded and run."""

from .choice import choose_embedder, choose_verifier
from .protocols import Embedder, Verifier
from .published import DEFAULT_EMBEDDER
from .window import TOO_LONG, UNKNOWN_CHARACTERS

__all__ = [
    "DEFAULT_EMBEDDER",
    "TOO_LONG",
    "UNKNOWN_CHARACTERS",
    "Embedder",
    "Verifier",
    "choose_embedder",
    "choose_verifier",
]
