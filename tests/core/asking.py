"""Small parts that the core's tests share."""

import time
import zlib

import numpy as np

QUESTION = "How do I reset my password?"
REWORDED = "how can I reset my password"


class Model:
    """Gives a new answer each time, so that a repeated answer shows a hit."""

    def __init__(self):
        self.calls = 0

    def __call__(self):
        self.calls += 1
        return f"Answer {self.calls}."


class HashedEmbeddings:
    """An embeddings object under which different texts are far apart, at no cost."""

    def __init__(self, dimensions=64):
        self.model = f"hashed-{dimensions}"
        self.dimensions = dimensions

    def embed_query(self, text):
        rng = np.random.default_rng(zlib.crc32(text.encode()))
        return rng.standard_normal(self.dimensions).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def never():
    raise AssertionError("The model was called.")


def decisions(events):
    return [(e.kind, e.reason) for e in events if e.kind in ("hit", "miss", "bypass")]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.02)
