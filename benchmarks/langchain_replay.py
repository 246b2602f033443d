"""Replay Banking77 through `set_llm_cache`, beside a plain cosine threshold.

    python -m benchmarks.langchain_replay banking77/test.csv

The model answers each question with its label, so a hit is right when it returns the asker's label.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import faiss
from langchain_core.caches import BaseCache
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import SimpleChatModel
from tqdm import tqdm

from benchmarks.datasets import Question, banking77, replay_order
from semcache_integrations import SemanticCache
from semcache_integrations.langchain import LangChainCache
from semcache_integrations.matching import Matcher

THRESHOLD = 0.92

called_at: list[float] = []
"""When each call began, which is when its lookup ended."""


class Oracle(SimpleChatModel):
    @property
    def _llm_type(self) -> str:
        return "oracle"

    def _call(self, messages, stop=None, run_manager=None, **kwargs) -> str:
        called_at.append(time.perf_counter())
        return run_manager.metadata["label"]


class ThresholdCache(BaseCache):
    """Serves the nearest question above a cosine, with the same embedder and nothing else."""

    def __init__(self) -> None:
        self._matcher = Matcher()
        self._index = faiss.IndexFlatIP(len(self._matcher.embed("warm up")))
        self._answers = []

    def lookup(self, prompt, llm_string):
        self._vector = self._matcher.embed(json.loads(prompt)[-1]["kwargs"]["content"])[None]
        similarities, positions = self._index.search(self._vector, 1)
        return self._answers[positions[0, 0]] if similarities[0, 0] >= THRESHOLD else None

    def update(self, prompt, llm_string, return_val):
        self._index.add(self._vector)
        self._answers.append(return_val)

    def clear(self, **kwargs):
        self._index.reset()
        self._answers.clear()


def replay(name: str, cache: BaseCache, questions: list[Question]) -> str:
    set_llm_cache(cache)
    model, right, wrong, seconds = Oracle(), 0, 0, []
    for text, label in tqdm(questions, name, leave=False, disable=None):
        calls, start = len(called_at), time.perf_counter()
        answer = model.invoke(text, {"metadata": {"user_id": "replay", "label": label}}).text
        if len(called_at) > calls:
            seconds.append(called_at[-1] - start)
        else:
            seconds.append(time.perf_counter() - start)
            right += answer == label
            wrong += answer != label
    set_llm_cache(None)
    p99 = sorted(seconds)[int(0.99 * len(seconds))]
    return (
        f"| {name} | {right / len(questions):.1%} ({right}) "
        f"| {wrong / max(right + wrong, 1):.1%} ({wrong}) "
        f"| {1000 * statistics.median(seconds):.1f} | {1000 * statistics.mean(seconds):.1f} "
        f"| {1000 * p99:.1f} |"
    )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, help="Banking77's test.csv or train.csv")
    questions = replay_order(banking77(parser.parse_args(argv).path))
    print(f"{len(questions):,} questions from Banking77 (Casanueva et al. 2020, CC BY 4.0)\n")
    print("| cache | right, of requests | wrong, of hits | lookup ms: median | mean | p99 |")
    print("|---|---|---|---|---|---|")
    with SemanticCache() as cache:
        cache.warm_up()
        print(replay("LangChainCache", LangChainCache(cache), questions))
    print(replay(f"cosine >= {THRESHOLD}", ThresholdCache(), questions))


if __name__ == "__main__":
    main()
