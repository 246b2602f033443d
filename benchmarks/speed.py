"""Lookup times beside mneme-cache, GPTCache and LangChain's SQLiteCache, in one run.

python -m benchmarks.speed banking77/train.csv banking77/test.csv xquad.en.json
"""

import argparse
import atexit
import logging
import random
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from langchain_community.cache import SQLiteCache
from langchain_openai import ChatOpenAI

from benchmarks import datasets
from benchmarks.peers import ANSWER, MODEL, GPTCache, Mneme, Ours, encoder
from benchmarks.timing import header, in_turns, one_core_busy, ratio, row, spread, timed
from semcache_integrations.langchain import LangChainCache
from semcache_integrations.scope import scoped
from tests.provider_server import ProviderServer

ENTRIES = 10_000
STATES = {"idle": nullcontext, "busy": one_core_busy}

OUR_START = """
import sys
from semcache_integrations import SemanticCache
layers = []
cache = SemanticCache(on_event=lambda event: layers.append(event.layer))
for question in ("How do I reset my password?", "What are the steps to reset my password?"):
    cache.get_or_compute(question, lambda: "Answer.")
cache.warm_up()
assert cache.stats().errors == {} and "torch" not in sys.modules
"""
THEIR_START = f"""
from sentence_transformers import SentenceTransformer
SentenceTransformer("{MODEL}", local_files_only=True).encode("How do I reset my password?")
"""


def compare(name, ours, peer_name, peer, questions, outcomes=None):
    """Count only the questions on which both did what the row is about."""
    pairs = [
        (mine, theirs)
        for (mine, did), (theirs, they_did) in zip(*in_turns([ours, peer], questions), strict=True)
        if outcomes in (None, (did, they_did))
    ]
    mine, theirs = zip(*pairs, strict=True)
    row(name, len(pairs), spread(mine), peer_name, spread(theirs), ratio(mine, theirs))


def fill(folder, questions):
    ours, mneme = Ours(folder / "ours.db"), Mneme(folder / "mneme.db")
    gptcache = GPTCache(folder / "gptcache")
    # At this threshold nearly every question is a miss, and is stored.
    filler, stored = Ours(folder / "ours.db", threshold=1.0), []
    with filler.cache:
        while len(stored) < ENTRIES:
            if filler.ask(question := questions.pop()) == "miss":
                stored.append(question)
    vectors = list(encoder().encode(stored, normalize_embeddings=True))
    mneme.fill(stored, vectors)
    gptcache.fill(stored, vectors)
    return ours, mneme, gptcache, stored


def through_langchain(folder, questions):
    """Return two models that hold `questions`, and whose server has gone: a miss would raise."""
    ours = Ours(folder / "ours.db", threshold=1.0)
    peer = SQLiteCache(str(folder / "langchain.db"))
    with ProviderServer(lambda body: ANSWER) as server:
        options = {"model": "m", "base_url": f"{server.url}/v1", "api_key": "-", "max_retries": 0}
        models = [ChatOpenAI(cache=each, **options) for each in (LangChainCache(ours.cache), peer)]
        for question in questions:
            for model in models:
                model.invoke(question)
    return models


def start_times():
    def run(program):
        subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)

    runs = [[timed(run, program)[0] for program in (OUR_START, THEIR_START)] for _ in range(3)]
    mine, theirs = zip(*runs, strict=True)
    row(
        "start",
        len(runs),
        spread(mine),
        "sentence-transformers",
        spread(theirs),
        ratio(mine, theirs),
    )


def replay(folder, questions):
    asks = [Ours(folder / "replay-ours.db").ask, Mneme(folder / "replay-mneme.db").ask]
    mine, theirs = (np.sum([seconds for seconds, _ in own]) for own in in_turns(asks, questions))
    row(
        "replay, in all",
        len(questions),
        f"{mine:.1f} s",
        "mneme",
        f"{theirs:.1f} s",
        ratio(mine, theirs),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "unrelated"):
        parser.add_argument(name)
    parser.add_argument("--states", nargs="+", choices=STATES, default=list(STATES))
    parser.add_argument("--replay", nargs="*", default=["idle", "busy"], help="when to run it")
    args = parser.parse_args()
    logging.getLogger("semcache_integrations").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", PendingDeprecationWarning)
    root = Path(tempfile.mkdtemp())
    # Registered first, so that it runs after GPTCache has saved its index at exit.
    atexit.register(shutil.rmtree, root)

    train = datasets.banking77(args.train)
    traffic = [each.text for each in datasets.replay_order(train)]
    near = [each.text for each in datasets.replay_order(train + datasets.banking77(args.test))]
    far = [each.text for each in datasets.replay_order(datasets.xquad(args.unrelated))]
    ours, mneme, gptcache, stored = fill(root, near)
    repeats = random.Random(0).choices(stored, k=5000)
    models = through_langchain(root, stored[:500])

    for half, state in enumerate(args.states):
        header(state, "n", "ours, median / p99 ms", "peer", "median / p99 ms", "ratio")
        with STATES[state]():
            compare("exact hit", ours.ask, "mneme", mneme.ask, repeats, ("exact", "exact"))
            invoke, peer_invoke = (model.invoke for model in models)
            compare("exact hit in LangChain", invoke, "SQLiteCache", peer_invoke, stored[:500] * 2)
            missed = ("miss", "miss")
            compare("miss and write", ours.ask, "mneme", mneme.ask, far[half::2], missed)
            hit = ("semantic", "semantic")
            # A rewording is verified only once, so each row has its own.
            compare("semantic hit", ours.ask, "mneme", mneme.ask, near[half::4], hit)
            compare("semantic hit", ours.ask, "GPTCache", gptcache.ask, near[half + 2 :: 4], hit)
            start_times()
            if state in args.replay:
                (root / state).mkdir()
                replay(root / state, traffic)


if __name__ == "__main__":
    with scoped(user="benchmark"):
        main()
