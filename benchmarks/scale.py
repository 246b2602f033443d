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
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.peers import ANSWER
from benchmarks.timing import header, in_turns, one_core_busy, ratio, row, spread, timed
from semcache_integrations import Answer, Entry, Miss, Request, SemanticCache, keys
from semcache_integrations.digest import digest
from semcache_integrations.matching import Matcher
from semcache_integrations.stores.base import Draft

BASE = 10_000
NAMESPACES = 100_000
FLOOR = 0.8


def request(question, namespace=0):
    return Request(question, scope={"user": str(namespace)})


def space_of(cache, namespace=0):
    return cache._parts.terms["default"].space(keys.address(request("", namespace), "").namespace)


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
        store, ticket = cache._parts.store, cache.ticket()
        vectors = (vector for block in blends(real, count) for vector in block)
        for n, vector in enumerate(vectors):
            entry = Entry(digest(str(n)), questions[n % BASE], ANSWER, None, (), time.time(), None)
            store.put(Draft(entry, (), space_of(cache, n % namespaces), vector, None), ticket)


def megabytes(name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def opened(path):
    """Return the cache with its index loaded, the first lookup's seconds, and the load's."""
    cache = SemanticCache(path, max_entries=None)
    started = time.perf_counter()
    first, _ = timed(cache.lookup, request("What is a tardigrade?"))
    for thread in threading.enumerate():
        if thread.name == "semcache-index":
            thread.join()
    return cache, first, time.perf_counter() - started


def miss(cache, question, namespace):
    """Return the seconds of the lookup, and with the write. None if it found a candidate."""
    lookup, decision = timed(cache.lookup, request(question, namespace))
    if not isinstance(decision, Miss) or decision.reason.name != "no_candidate":
        return None
    return lookup, lookup + timed(cache.admit, decision, Answer(ANSWER))[0]


def measure(folder, far, probes, nearest):
    """In a process of its own, so that its memory is the cache's alone."""
    logging.getLogger("semcache_integrations").setLevel(logging.ERROR)
    SemanticCache().warm_up()
    gc.collect()
    models = megabytes("VmRSS")
    large, first, load = opened(folder / "large.db")
    print(f"first lookup {first * 1000:.0f} ms; whole index loaded in {load:.1f} s")

    search, at = large._parts.indexes.search, large.ticket()
    found = [search(space_of(large), probe, 5, FLOOR - 0.1, at) for probe in probes]
    recalled = [id in ids for ids, right in zip(found, nearest, strict=True) for id in right]
    print(f"candidate recall {np.mean(recalled):.4f} of {len(recalled)}")

    base, many = opened(folder / "base.db")[0], opened(folder / "many.db")[0]
    rng = random.Random(0)
    asks = [
        lambda question: miss(base, question, 0),
        lambda question: miss(large, question, 0),
        lambda question: miss(many, question, rng.randrange(NAMESPACES)),
    ]
    for half, (state, busy) in enumerate({"idle": nullcontext, "busy": one_core_busy}.items()):
        with busy():
            results = in_turns(asks, far[half::2])
        rounds = [[result for _, result in each] for each in zip(*results, strict=True)]
        times = np.array([each for each in rounds if all(each)])
        header(state, "lookup, median / p99 ms", "ratio", "with its write", "ratio")
        for n, name in enumerate(["10,000 entries", "large", "100,000 namespaces"]):
            cells = [
                (spread(times[:, n, k]), ratio(times[:, n, k], times[:, 0, k])) for k in (0, 1)
            ]
            row(name, *cells[0], *cells[1])

    for namespace in rng.sample(range(NAMESPACES), 5000):
        many.lookup(request(far[0], namespace))
    print(f"\nresident indexes after 5,000 more namespaces: {len(many._parts.indexes._spaces)}")
    print(f"peak memory above the models, all three stores: {megabytes('VmHWM') - models:.0f} MB")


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

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder / "base.db", questions, real, BASE)
        write(folder / "many.db", questions, real, 3 * NAMESPACES, NAMESPACES)
        write(folder / "large.db", questions, real, args.entries)
        print(
            f"{args.entries:,} entries: {(folder / 'large.db').stat().st_size / 1e6:.0f} MB on disk"
        )
        os.sync()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(measure, folder, far, probes, nearest).result()


if __name__ == "__main__":
    main()
