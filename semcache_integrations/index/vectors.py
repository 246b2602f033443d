"""The vectors of one namespace.

Vectors are held as 8-bit codes. Once there are many, a search scans 256 sign bits of each, and
rescores the nearest from their codes. That needs no clustering, so recall holds as traffic drifts.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from ..types import Vector

SIGN_BITS = 256
"""FAISS scans 256 bits several times faster than 384, for which it has no kernel."""
FEW = 2048
"""Up to here, scanning the codes themselves is as quick."""

_BY_ID = faiss.DirectMap.Hashtable  # type: ignore[attr-defined]  # Missing from FAISS's stubs.


class VectorIndex:
    """Not safe for threads: FAISS crashes on an add during a search."""

    def __init__(self, dimensions: int) -> None:
        self._codes: Any = faiss.clone_index(_blank_codes(dimensions))
        self._signs: Any = None
        self._centre = np.zeros(dimensions, np.float32)

    def __len__(self) -> int:
        return int(self._codes.ntotal)

    def add(self, ids: Sequence[int], vectors: Vector) -> None:
        with _one_thread():
            self._codes.add_with_ids(vectors, np.asarray(ids, np.int64))
            if self._signs is None and len(self) > FEW:
                self._signs = _blank_signs()
                ids = self.ids()
                vectors = self._codes.reconstruct_batch(np.asarray(ids, np.int64))
                self._centre = vectors.mean(axis=0)
            if self._signs is not None:
                self._signs.add_with_ids(self._signs_of(vectors), np.asarray(ids, np.int64))

    def remove(self, id: int) -> None:
        ids = np.array([id], np.int64)
        selector = faiss.IDSelectorArray(ids)
        self._codes.remove_ids(selector)
        if self._signs is not None:
            self._signs.remove_ids(selector)

    def ids(self) -> list[int]:
        if not len(self):
            return []
        return list(faiss.rev_swig_ptr(self._codes.invlists.get_ids(0), len(self)).tolist())

    def search(self, vector: Vector, count: int, floor: float) -> list[int]:
        """Return the nearest ids, best first, whose cosine is about `floor` or more."""
        query = vector[None]
        with _one_thread():
            if self._signs is None or len(self) <= FEW:
                (scores,), (ids,) = self._codes.search(query, count)
            else:
                # The more vectors, the more have near sign bits by chance.
                shortlist = 64 + len(self) // 4096
                _, (ids,) = self._signs.search(self._signs_of(query), shortlist)
                scores = np.einsum("ij,j->i", self._codes.reconstruct_batch(ids), vector)
        return [int(ids[at]) for at in np.argsort(-scores)[:count] if scores[at] >= floor]

    def _signs_of(self, vectors: Vector) -> NDArray[np.uint8]:
        # Centred and rotated, since some embedders' vectors all lean one way, or are mostly zero.
        return np.packbits(_rotation(len(self._centre)).apply(vectors - self._centre) > 0, axis=1)


# Both are inverted files with one list: the only kind of FAISS index that removes without a scan.


@cache
def _blank_codes(dimensions: int) -> Any:
    index: Any = faiss.index_factory(dimensions, "IVF1,SQ8", faiss.METRIC_INNER_PRODUCT)
    index.by_residual = False
    index.quantizer.add(np.zeros((1, dimensions), np.float32))
    with _one_thread():
        index.train(np.repeat(np.array([[-1], [1]], np.float32), dimensions, axis=1))
    index.set_direct_map_type(_BY_ID)
    return index


def _blank_signs() -> Any:
    centre = faiss.IndexBinaryFlat(SIGN_BITS)
    centre.add(np.zeros((1, SIGN_BITS // 8), np.uint8))
    index: Any = faiss.IndexBinaryIVF(centre, SIGN_BITS, 1)
    index.set_direct_map_type(_BY_ID)
    return index


@cache
def _rotation(dimensions: int) -> Any:
    rotation: Any = faiss.RandomRotationMatrix(dimensions, SIGN_BITS)
    rotation.init(0)
    return rotation


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenMP's threads hang a forked child. The setting is this thread's own, and is put back."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
