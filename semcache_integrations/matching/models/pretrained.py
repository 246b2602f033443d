"""Any other model or device, through sentence-transformers."""

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...types import Reason
from .window import unreadable


class SentenceEmbedder:
    def __init__(self, model: Any) -> None:
        if isinstance(model, str):
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer(model)
        self._model = model
        # A transformers tokenizer changes its own settings on each call.
        self._lock = threading.Lock()

    def unreadable(self, text: str) -> Reason | None:
        tokenizer = self._model.tokenizer
        if not callable(tokenizer):
            return None
        with self._lock:
            ids = tokenizer(text, verbose=False)["input_ids"]
        return unreadable(ids, self._model.max_seq_length, tokenizer.unk_token_id)

    def embed(self, text: str) -> ArrayLike:
        with self._lock:
            vector: ArrayLike = self._model.encode(text, show_progress_bar=False)
        return vector


class CrossVerifier:
    """An entailment model, or a cross-encoder with one output that says "the same"."""

    def __init__(self, model: Any) -> None:
        if isinstance(model, str):
            from sentence_transformers import CrossEncoder

            # Half precision, in which some are published, is slow on a CPU.
            model = CrossEncoder(model, model_kwargs={"dtype": "float32"})
        self._model = model
        self._lock = threading.Lock()
        labels = {label.lower(): index for index, label in model.config.id2label.items()}
        if len(labels) > 1 and "entailment" not in labels:
            raise ValueError(f"A verifier needs the label 'entailment'. It has {sorted(labels)}.")
        self._label = labels.get("entailment")
        # Multilingual vocabularies have 250,000 tokens, and the largest English ones 128,000.
        self.multilingual = len(model.tokenizer) > 200_000

    def entailment(self, a: str, b: str) -> float:
        import torch

        activation = torch.nn.Sigmoid() if self._label is None else torch.nn.Softmax(-1)
        with self._lock:
            ids = self._model.tokenizer(a, b, verbose=False)["input_ids"]
            if len(ids) > self._model.max_seq_length:
                return 0.0
            scores = self._model.predict(
                [(a, b), (b, a)], activation_fn=activation, show_progress_bar=False
            )
        return float(np.reshape(scores, (2, -1))[:, self._label or 0].min())
