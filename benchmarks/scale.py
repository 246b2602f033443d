"""A miss at a million entries, and in 100,000 namespaces, beside a miss at 10,000 entries.

python -m benchmarks.scale banking77/train.csv banking77/test.csv xquad.en.json

The first 10,000 vectors are real questions'. The rest are blends of three of them, which crowds
the same topics far more than real traffic would. Linux only; it needs 6 GB of temporary disk.
"""

import argparse
import gc
import logging
import multiprocessing
import os
import random
import re
import tempfile
import threading
import time
from contextlib import ExitStack, nullcontext
from multiprocessing.managers import BaseManager
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.peers import ANSWER
from benchmarks.timing import header, in_turns, one_core_busy, ratio, row, spread, timed
from semcache_integrations import Answer, Entry, Miss, Request, SemanticCache
from semcache_integrations.core import keys
from semcache_integrations.matching import Matcher
from semcache_integrations.primitives.digest import digest
from semcache_integrations.stores.base import Draft

BASE = 10_000
NAMESPACES = 100_000
FLOOR = 0.8


def request(question, namespace=0):
    return Request(question, scope={"user": str(namespace)})


def space_of(cache, namespace=0):
    asked = request("", namespace)
    return cache._pipeline.classes["default"].space(keys.address(asked, asked.scope, "").namespace)


def blends(real, count):
    """Yield the same blocks each time: the real vectors, then blends."""
    rng = np.random.default_rng(0)
    yield real
    for _ in range(count // BASE - 1):
        block = sum(weight * real[rng.permutation(BASE)] for weight in (1.0, 0.6, 0.4))
        block += 0.02 * rng.standard_normal(block.shape, np.float32)
        yield block / np.linalg.norm(block, axis=1, keepdims=True)


def write(path, questions, real, count, namespaces=1):
    """Straight into the store, so that an entry's id is its row number plus one."""
    with SemanticCache(path) as cache:
        store, ticket = cache._pipeline.store, cache.ticket()
        vectors = (vector for block in blends(real, count) for vector in block)
        for n, vector in enumerate(vectors):
            entry = Entry(digest(str(n)), questions[n % BASE], ANSWER, None, (), time.time(), None)
            store.put(Draft(entry, (), space_of(cache, n % namespaces), vector, None), ticket)


def megabytes(name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


class Worker:
    """One store in a process of its own, which shares no memory or memo with the others."""

    def __init__(self, path, namespaces):
        logging.getLogger("semcache_integrations").setLevel(logging.ERROR)
        self.namespaces, self.chance = namespaces, random.Random(0)
        self.cache = SemanticCache(path, max_entries=None)
        self.cache.warm_up()
        gc.collect()
        self.models = megabytes("VmRSS")

    def load(self):
        started = time.perf_counter()
        first, _ = timed(self.cache.lookup, request("What is a tardigrade?"))
        for thread in threading.enumerate():
            if thread.name == "semcache-index":
                thread.join()
        return f"first lookup {first:.2f} s; index loaded in {time.perf_counter() - started:.1f} s"

    def nominate(self, probes):
        search, at = self.cache._pipeline.indexes.search, self.cache.ticket()
        return [search(space_of(self.cache), probe, 5, FLOOR - 0.1, at) for probe in probes]

    def miss(self, question):
        """Return the seconds of the lookup, and with the write. None if it found a candidate."""
        asked = request(question, self.chance.randrange(self.namespaces))
        lookup, decision = timed(self.cache.lookup, asked)
        if not isinstance(decision, Miss) or decision.reason.name != "no_candidate":
            return None
        return lookup, lookup + timed(self.cache.admit, decision, Answer(ANSWER))[0]

    def footprint(self):
        resident = len(self.cache._pipeline.indexes._spaces)
        return (
            f"{resident} indexes; peak {megabytes('VmHWM') - self.models:.0f} MB above the models"
        )


class Workers(BaseManager):
    pass


Workers.register("Worker", Worker)


def set_cached(path, cached):
    """Put a file into the system's page cache, or take it out."""
    with path.open("rb") as file:
        if cached:
            while file.read(1 << 24):
                pass
        else:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compare(state, workers, questions):
    results = in_turns([worker.miss for worker in workers.values()], questions)
    rounds = [[result for _, result in each] for each in zip(*results, strict=True)]
    times = np.array([each for each in rounds if all(each)])
    header(state, "lookup, median / p99 ms", "ratio", "with its write", "ratio")
    for n, name in enumerate(workers):
        cells = [(spread(times[:, n, k]), ratio(times[:, n, k], times[:, 0, k])) for k in (0, 1)]
        row(name, *cells[0], *cells[1])


def measure(stores, far, probes, nearest):
    with ExitStack() as stack:
        workers = {}
        for name, (path, namespaces) in stores.items():
            process = stack.enter_context(Workers(ctx=multiprocessing.get_context("spawn")))
            workers[name] = process.Worker(path, namespaces)
            print(f"{name}: {path.stat().st_size / 1e6:.0f} MB on disk; {workers[name].load()}")
        _, large, many = workers.values()
        found = large.nominate(probes)
        recalled = [id in ids for ids, right in zip(found, nearest, strict=True) for id in right]
        print(f"candidate recall {np.mean(recalled):.4f} of {len(recalled)}")

        for third, state in enumerate(("idle", "busy", "idle, files not cached")):
            for path, _ in stores.values():
                set_cached(path, "not cached" not in state)
            with one_core_busy() if state == "busy" else nullcontext():
                compare(state, workers, far[third::3])

        for question in far * 4:
            many.miss(question)
        print()
        for name, worker in workers.items():
            print(f"{name}: {worker.footprint()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "unrelated"):
        parser.add_argument(name)
    parser.add_argument("--entries", type=int, default=1_000_000)
    args = parser.parse_args()
    banking = datasets.banking77(args.train) + datasets.banking77(args.test)
    questions = [each.text for each in datasets.replay_order(banking)][: BASE + 1000]
    far = [each.text for each in datasets.replay_order(datasets.xquad(args.unrelated))]
    real, probes = np.split(np.array(list(map(Matcher().embed, questions))), [BASE])

    # The truth: each probe's three nearest at FLOOR or above, by brute force.
    near = [[] for _ in probes]
    for n, block in enumerate(blends(real, args.entries)):
        scores = probes @ block.T
        for probe, at in zip(*np.nonzero(scores >= FLOOR), strict=True):
            near[probe].append((-scores[probe, at], n * BASE + int(at) + 1))
    nearest = [[id for _, id in sorted(each)[:3]] for each in near]

    sizes = {
        f"{BASE:,} entries": (BASE, 1),
        f"{args.entries:,} entries in one namespace": (args.entries, 1),
        f"{NAMESPACES:,} namespaces": (3 * NAMESPACES, NAMESPACES),
    }
    with tempfile.TemporaryDirectory() as folder:
        stores = {}
        for n, (name, (count, namespaces)) in enumerate(sizes.items()):
            stores[name] = (Path(folder, f"{n}.db"), namespaces)
            write(stores[name][0], questions, real, count, namespaces)
        os.sync()
        measure(stores, far, probes, nearest)


if __name__ == "__main__":
    main()
