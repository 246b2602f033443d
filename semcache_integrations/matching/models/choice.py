"""Turns what a user passes as `embedder` or `verifier` into a model."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...errors import ConfigurationError, MissingExtraError
from ...types import Reason
from .identity import folder_identity, model_name, object_identity
from .loading import Model
from .pretrained import CrossVerifier, SentenceEmbedder
from .protocols import Embedder, Verifier
from .published import DEFAULT_EMBEDDER, SHIPPED, UPDATE
from .tuned import TunedEmbedder, TunedVerifier
from .window import TOO_LONG


def choose_embedder(choice: Any) -> Model[Embedder]:
    if choice is None or isinstance(choice, str | os.PathLike):
        return _named_embedder(*_locate(DEFAULT_EMBEDDER if choice is None else choice, "embedder"))
    if not isinstance(choice, type):
        if hasattr(choice, "encode") and hasattr(choice, "max_seq_length"):
            return _given(choice, lambda: SentenceEmbedder(choice))
        for method in ("embed_query", "get_query_embedding"):
            if hasattr(choice, method):
                return _given(choice, lambda: _FrameworkEmbedder(getattr(choice, method)))  # noqa: B023
    raise ConfigurationError(
        f"The embedder is a {type(choice).__name__}. Pass a sentence-transformers name, folder "
        "or model, or a LangChain or LlamaIndex embeddings object."
    )


def choose_verifier(choice: Any) -> tuple[Model[Verifier], bool]:
    """Return the model, and whether it was trained for this job, by us or with our recipe."""
    if choice is None or isinstance(choice, str | os.PathLike):
        identity, source = _shipped() if choice is None else _locate(choice, "verifier")
        is_trained = Path(source, UPDATE).is_file()
        return _named_verifier(identity, source, is_trained), is_trained
    if not isinstance(choice, type):
        if hasattr(choice, "predict") and hasattr(choice, "tokenizer"):
            return _given(choice, lambda: CrossVerifier(choice)), False
        if callable(choice) and not hasattr(choice, "encode"):
            return _given(choice, lambda: _FunctionVerifier(choice)), False
    raise ConfigurationError(
        f"The verifier is a {type(choice).__name__}. Pass a cross-encoder's name, folder or "
        "model, or a function of two questions that returns a score from 0 to 1."
    )


def _locate(choice: str | os.PathLike[str], role: str) -> tuple[str, str]:
    """Return the identity of a name or folder, and what to load."""
    name = os.fspath(choice)
    if not name.strip():
        raise ConfigurationError(f"The {role}'s name is empty. Pass None for the default model.")
    if (folder := Path(name).expanduser()).is_dir():
        return folder_identity(folder), str(folder.resolve())
    if not isinstance(choice, str):
        raise ConfigurationError(f"There is no folder {name}. Pass the {role}'s folder or name.")
    if name == DEFAULT_EMBEDDER.split("/")[1]:
        name = DEFAULT_EMBEDDER
    return name, name


@cache
def _named_embedder(identity: str, source: str) -> Model[Embedder]:
    if source == DEFAULT_EMBEDDER:
        return Model(identity, identity, TunedEmbedder)
    _require_sentence_transformers()
    return Model(identity, identity, lambda: SentenceEmbedder(source))


@cache
def _shipped() -> tuple[str, str]:
    return _locate(SHIPPED, "verifier")


@cache
def _named_verifier(identity: str, source: str, is_trained: bool) -> Model[Verifier]:
    if is_trained:
        return Model(identity, identity, lambda: TunedVerifier(Path(source, UPDATE)))
    _require_sentence_transformers()
    return Model(identity, identity, lambda: CrossVerifier(source))


def _require_sentence_transformers() -> None:
    if find_spec("sentence_transformers") is None:
        raise MissingExtraError("sentence-transformers")


def _given(choice: object, load: Callable[[], Any]) -> Model[Any]:
    return Model(object_identity(choice), model_name(choice), load)


@dataclass(frozen=True)
class _FrameworkEmbedder:
    embed_query: Callable[[str], ArrayLike]

    def unreadable(self, text: str) -> Reason | None:
        # Its window can't be asked for, so assume the smallest in common use: 128 tokens.
        return TOO_LONG if len(text.encode()) > 400 else None

    def embed(self, text: str) -> ArrayLike:
        return self.embed_query(text)


@dataclass(frozen=True)
class _FunctionVerifier:
    score: Callable[[str, str], float]
    multilingual = True

    def entailment(self, a: str, b: str) -> float:
        return float(np.min([self.score(a, b), self.score(b, a)]))
