"""What the verifier is shown of two questions, in training and in use."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

MARKS = 6
"""A token is in the first or second question. The other one lacks it, has it, or has it after the
same token."""


def encode_pair(tokenizer: Any, a: str, b: str) -> tuple[list[int], list[int]]:
    """Return the token ids and their marks. With these a small model misses no changed word."""
    # In an order that doesn't depend on who asked first, so that one pass is enough.
    pair = tokenizer.encode(*sorted((a.lower(), b.lower()), key=lambda text: (len(text), text)))
    ids, cut = pair.ids, pair.type_ids.count(0)
    first, second = ids[:cut], [ids[0], *ids[cut:]]
    return ids, [0, *_marks(first, second), *(3 + mark for mark in _marks(second, first))]


def _marks(ids: Sequence[int], other: Sequence[int]) -> list[int]:
    tokens, runs = set(other), set(pairwise(other))
    return [(run[1] in tokens) + (run in runs) for run in pairwise(ids)]
