"""The public models that the defaults rest on."""

from pathlib import Path

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
BASE_VERIFIER = "cross-encoder/nli-deberta-v3-xsmall"

# Stored vectors and the verifier's update rest on these very weights.
REVISIONS = {
    DEFAULT_EMBEDDER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    BASE_VERIFIER: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
}

UPDATE = "update.safetensors"
"""In a trained verifier's folder: how it differs from `BASE_VERIFIER`."""
SHIPPED = Path(__file__).parent / "same-answer"
TRAINED_SCORE = 0.95
"""What a hit needs by default. Training ends by moving the scores to suit it."""
