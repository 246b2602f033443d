"""Entries as JSON and vectors as little-endian floats: the stored format."""

import json
from collections.abc import Sequence

import numpy as np

from ..errors import StoreError
from ..types import Entry, Vector

FORMAT_VERSION = 1

_FIELDS = (
    "key",
    "question",
    "text",
    "payload",
    "sources",
    "created_at",
    "expires_at",
    "input_tokens",
    "output_tokens",
    "seconds",
)


def encode(entry: Entry) -> str:
    """Leave out the id and the group, which the store keeps."""
    return json.dumps({name: getattr(entry, name) for name in _FIELDS}, separators=(",", ":"))


def decode(body: str | bytes, id: int, group: int) -> Entry:
    try:
        fields = json.loads(body)
        fields["sources"] = tuple(fields["sources"])
        return Entry(**fields, id=id, group=group)
    except (ValueError, TypeError, KeyError):
        raise StoreError(
            f"Entry {id} is damaged. Remove it with cache.invalidate(entry={id})."
        ) from None


def encode_vector(vector: Vector) -> bytes:
    return vector.astype("<f4", copy=False).tobytes()


def decode_vector(blob: bytes) -> Vector:
    return np.frombuffer(blob, dtype="<f4")


def decode_vectors(blobs: Sequence[bytes]) -> Vector:
    return decode_vector(b"".join(blobs)).reshape(len(blobs), -1 if blobs else 0)
