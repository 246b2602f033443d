"""A burst of async questions beside mneme-cache and GPTCache: throughput, and what it holds up.

python -m benchmarks.burst banking77/train.csv banking77/test.csv

Each cache looks up the same new questions at once, and stores those that miss. Meanwhile one task
keeps asking a stored question, and another measures how late the event loop wakes it. The peers
have no async path of their own here, so they run through `asyncio.to_thread`.
"""

import argparse
import asyncio
import logging
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.peers import ANSWER, GPTCache, Mneme, Ours, encoder
from benchmarks.timing import header, row

TICK = 0.005


def ours(folder, stored):
    peer = Ours(folder / "ours.db")
    for question in stored:
        peer.ask(question)
    peer.cache.drain()

    async def ask(question):
        await peer.cache.aget_or_compute(question, lambda: ANSWER)

    return ask, lambda: sum(peer.cache.stats().errors.values())


def mneme(folder, stored):
    peer = Mneme(folder / "mneme.db")
    peer.fill(stored, encoder().encode(stored, normalize_embeddings=True))
    return lambda question: asyncio.to_thread(peer.ask, question), int


def gptcache(folder, stored):
    from gptcache.adapter.api import put

    peer = GPTCache(folder / "gptcache")
    peer.fill(stored, encoder().encode(stored, normalize_embeddings=True))

    def ask(question):
        if peer.ask(question) == "miss":
            put(question, ANSWER, cache_obj=peer.cache)

    return lambda question: asyncio.to_thread(ask, question), int


async def burst(ask, questions, repeat):
    """Return the burst's seconds and failures, each repeat's seconds, and each stall's."""
    await ask(repeat)
    started = time.perf_counter()
    everyone = asyncio.gather(*map(ask, questions), return_exceptions=True)

    async def keep_timing(action):
        seconds = []
        while not everyone.done():
            before = time.perf_counter()
            await action()
            seconds.append(time.perf_counter() - before)
        return np.array(seconds)

    async def ask_again():
        await asyncio.sleep(TICK)
        await ask(repeat)

    watching = asyncio.gather(keep_timing(ask_again), keep_timing(lambda: asyncio.sleep(TICK)))
    failed = sum(isinstance(each, Exception) for each in await everyone)
    seconds = time.perf_counter() - started
    repeats, stalls = await watching
    return seconds, failed, repeats - TICK, stalls - TICK


def main():
    caches = {"ours": ours, "mneme": mneme, "gptcache": gptcache}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--entries", type=int, default=1000)
    parser.add_argument("--burst", type=int, default=200)
    parser.add_argument("--caches", nargs="+", choices=caches, default=list(caches))
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    def texts(path, count):
        return [each.text for each in datasets.replay_order(datasets.banking77(path))[:count]]

    repeat = "How do I reset my password?"
    stored = [repeat, *texts(options.train, options.entries)]
    questions = texts(options.test, options.burst)
    times = "exact hit, ms: median / p99 / longest"
    header("cache", "questions a second", times, "longest loop stall, ms", "errors")
    for name in options.caches:
        with tempfile.TemporaryDirectory() as folder:
            ask, errors = caches[name](Path(folder), stored)
            seconds, failed, repeats, stalls = asyncio.run(burst(ask, questions, repeat))
            spread = " / ".join(f"{ms:.1f}" for ms in np.percentile(repeats, [50, 99, 100]) * 1000)
            rate, stall = len(questions) / seconds, stalls.max() * 1000
            row(name, f"{rate:.0f}", spread, f"{stall:.0f}", failed + errors())


if __name__ == "__main__":
    main()
