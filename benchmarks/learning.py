"""Replays labelled traffic through a cache that learns, and plots hits and errors over time.

python -m benchmarks.learning BANKING77_TRAIN_CSV ADVISING_JSON --plot learning.png

The label is the answer. Audits count as model calls. The models' outputs are memoised by text.
"""

import argparse
import functools
import logging
import random
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Question
from semcache_integrations import Answer, Hit, Miss, Request, SemanticCache
from semcache_integrations.matching import Matcher

MAX_ERROR = 0.03
MODEL, RIGHT, WRONG = range(3)

# Model-written. They say one thing, so a perfect judge would find any two alike.
WORDINGS = (
    "The answer is in our guide to {}.",
    "Our guide to {} has the answer.",
    "You will find the answer in our guide to {}.",
    "See our guide to {} for the answer.",
    "You can find the answer in our {} guide.",
    "Our {} guide answers this.",
    "This is answered in our guide on {}.",
    "For the answer, please read our guide on {}.",
)


class Variant(NamedTuple):
    drain: bool = True
    """Wait for the judge after each request."""
    judge_errs: float = 0.0
    errs_alike: bool = False
    """The judge repeats its mistake when it is asked again."""
    worded: bool = False
    """Answers vary in wording, and the default judge compares them."""


VARIANTS = {
    "equality": Variant(),
    "undrained": Variant(drain=False),
    "erring": Variant(judge_errs=0.05),
    "stubborn": Variant(judge_errs=0.05, errs_alike=True),
    "worded": Variant(worded=True),
}

TRAFFIC = {
    "banking": ["Banking77"],
    "advising": ["Advising"],
    "banking-advising": ["Banking77", "Advising"],
    "advising-banking": ["Advising", "Banking77"],
}


class Run(NamedTuple):
    outcomes: np.ndarray
    audits: int = 0
    judge_calls: int = 0


def memoise_models() -> None:
    """Every cache here has the default models, so one matcher's answers hold for all."""
    for name in ("embed", "entailment", "verdict", "exact_only", "objection", "contradiction"):
        shared = functools.partial(getattr(Matcher, name), Matcher())
        setattr(Matcher, name, staticmethod(functools.cache(shared)))


def replay(
    cache: SemanticCache, stream: Sequence[Question], word: Callable[[str], str], drain: bool
) -> Run:
    outcomes = np.full(len(stream), MODEL)
    with cache, cache.scope(user="benchmark"):
        for at, (text, label) in enumerate(stream):
            decision = cache.lookup(Request(text))
            if isinstance(decision, Hit):
                outcomes[at] = RIGHT if decision.entry.payload == label else WRONG
            elif isinstance(decision, Miss):
                cache.admit(decision, Answer(word(label), payload=label))
            if drain:
                cache.drain()
        stats = cache.stats()
    if stats.errors:
        raise SystemExit(f"The cache met faults, so its figures would mislead: {stats.errors}")
    return Run(outcomes, stats.audits, stats.judge_calls)


def learning(stream: Sequence[Question], variant: Variant, seed: int) -> Run:
    chance = random.Random(seed)

    def judge(question: str, cached: str, fresh: str) -> bool:
        case = repr((seed, question, sorted((cached, fresh))))
        luck = random.Random(case) if variant.errs_alike else chance
        return (cached == fresh) != (luck.random() < variant.judge_errs)

    def word(label: str) -> str:
        # Advising's labels are SQL, too long for the default judge, so a number stands for each.
        sql = label.startswith("SELECT")
        topic = f"topic {zlib.crc32(label.encode()) % 10**7}" if sql else label.replace("_", " ")
        return chance.choice(WORDINGS).format(topic.lower().rstrip("?"))

    cache = SemanticCache(max_error=MAX_ERROR, judge=None if variant.worded else judge)
    cache._pipeline.learner.draw = random.Random(seed).random
    return replay(cache, stream, word if variant.worded else str, variant.drain)


def best_threshold(stream: Sequence[Question]) -> tuple[float, Run]:
    """The plain cosine threshold with the most right hits, of those that kept to the budget."""
    matcher = Matcher()
    vectors = np.array([matcher.embed(question.text) for question in stream])
    labels = [question.label for question in stream]
    thresholds = np.arange(80, 101) / 100
    outcomes = np.full((len(thresholds), len(stream)), MODEL)
    for at in range(1, len(stream)):
        similarities = vectors[:at] @ vectors[at]
        near = np.flatnonzero(similarities >= thresholds[0])
        for other in near[np.argsort(similarities[near])]:
            serves = (outcomes[:, other] == MODEL) & (similarities[other] >= thresholds)
            outcomes[serves, at] = RIGHT if labels[other] == labels[at] else WRONG
    rights = [right(row) if wrong(row) <= MAX_ERROR else -1 for row in outcomes]
    best = int(np.argmax(rights))
    return float(thresholds[best]), Run(outcomes[best])


def right(outcomes: np.ndarray) -> float:
    return float(np.mean(outcomes == RIGHT))


def wrong(outcomes: np.ndarray) -> float:
    return float(np.sum(outcomes == WRONG) / max(np.sum(outcomes != MODEL), 1))


def row(traffic: str, name: str, runs: Sequence[Run], start: int = 0) -> None:
    def spread(measure: Callable[[np.ndarray], float]) -> str:
        each = [100 * measure(run.outcomes[start:]) for run in runs]
        return f"{np.mean(each):.1f} ({min(each):.1f} to {max(each):.1f})"

    requests = sum(len(run.outcomes) for run in runs)
    audits = 100 * sum(run.audits for run in runs) / requests
    calls = sum(run.judge_calls for run in runs) / requests
    costs = " | " if start else f"{audits:.1f} | {calls:.2f}"
    print(f"| {traffic} | {name} | {spread(right)} | {spread(wrong)} | {costs} |", flush=True)


def plot(panels: dict[str, dict[str, Run]], switches: dict[str, int], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.6 * len(panels), 6), layout="constrained")
    axes = figure.subplots(2, len(panels), sharex="col", sharey="row", squeeze=False)
    for (title, runs), (hits, errors) in zip(panels.items(), axes.T, strict=True):
        for name, run in runs.items():
            last = [np.convolve(run.outcomes == kind, np.ones(1000)) for kind in (RIGHT, WRONG)]
            size = len(run.outcomes)
            hits.plot(100 * last[0][:size] / np.minimum(np.arange(size) + 1, 1000), label=name)
            served = np.cumsum(run.outcomes != MODEL)
            share = 100 * np.cumsum(run.outcomes == WRONG) / np.maximum(served, 1)
            errors.plot(np.where(served >= 100, share, np.nan))
        errors.axhline(100 * MAX_ERROR, color="black", linestyle=":")
        errors.set(xlabel="requests")
        hits.set(title=title)
        hits.legend(loc="upper left", fontsize="small")
        for axis in (hits, errors) if title in switches else ():
            axis.axvline(switches[title], color="grey", linewidth=0.8)
    axes[0, 0].set(ylabel="right hits, % of last 1,000 requests", ylim=(0, 100))
    axes[1, 0].set(ylabel="wrong, % of all hits so far", ylim=(0, None))
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("banking77")
    parser.add_argument("advising")
    parser.add_argument("--shuffles", type=int, default=5)
    parser.add_argument("--traffic", nargs="*", choices=TRAFFIC, default=list(TRAFFIC))
    parser.add_argument("--variants", nargs="*", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--plot", help="a PNG of the first shuffle, with the baselines")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    memoise_models()

    sets = {
        "Banking77": datasets.banking77(options.banking77),
        "Advising": datasets.advising(options.advising),
    }
    panels: dict[str, dict[str, Run]] = {}
    switches: dict[str, int] = {}
    print("| traffic | variant | right % | wrong % | audits % | judge calls per request |")
    print("|---|---|---|---|---|---|")
    for names in (TRAFFIC[name] for name in options.traffic):
        title = ", then ".join(names)
        streams = [
            [question for name in names for question in datasets.replay_order(sets[name], seed)]
            for seed in range(options.shuffles)
        ]
        if len(names) > 1:
            switches[title] = len(datasets.replay_order(sets[names[0]]))
        panels[title] = {}
        for name in options.variants:
            if title in switches and name != "equality":
                continue
            runs = [learning(stream, VARIANTS[name], seed) for seed, stream in enumerate(streams)]
            row(title, name, runs)
            if title in switches:
                row("... after the switch", name, runs, switches[title])
            if name == "equality":
                panels[title]["learning"] = runs[0]
        if options.plot:
            threshold, run = best_threshold(streams[0])
            fixed = replay(SemanticCache(), streams[0], str, drain=False)
            baselines = {"fixed matcher": fixed, f"best threshold, {threshold:.2f}": run}
            for name, run in baselines.items():
                row(title, f"{name}, first shuffle", [run])
            panels[title] |= baselines
    if options.plot:
        plot(panels, switches, options.plot)


if __name__ == "__main__":
    main()
