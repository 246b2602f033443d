"""Right and wrong hits of the cache at its defaults, beside plain cosine thresholds.

python -m benchmarks.matching DATA [--only advising paws ...] [--embedder NAME --verifier NAME]

DATA holds advising/, banking77/, paws/, spider-syn/ and xquad/, with the publishers' files.
"""

import argparse
import logging
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.timing import header, row
from semcache_integrations import SemanticCache
from semcache_integrations.matching import guards
from semcache_integrations.matching.models import choose_embedder

PAIRS = Path(__file__).parent / "pairs"
THRESHOLDS = (0.9, 0.92, 0.95)


def sets(data, embed):
    """None of these played a part in training or tuning."""

    def close(groups):
        return [p for g in groups for p in datasets.close_pairs(g, embed([q.text for q in g]))]

    return {
        "families": lambda: close(datasets.families("test")),
        "hard": lambda: close(datasets.families("hard")),
        "spider": lambda: close(datasets.spider(data / "spider-syn/train_spider.json", "test")),
        "paws": lambda: datasets.paws_part(data / "paws/dev.tsv", "test"),
        "unseen": lambda: datasets.labelled_pairs(PAIRS / "unseen.csv"),
        "languages": lambda: datasets.labelled_pairs(PAIRS / "languages.csv"),
        "banking77": lambda: datasets.banking77(data / "banking77/test.csv"),
        "advising": lambda: datasets.advising(data / "advising/advising.json"),
        "xquad-de": lambda: datasets.xquad(data / "xquad/xquad.de.json"),
        "xquad-zh": lambda: datasets.xquad(data / "xquad/xquad.zh.json"),
    }


def served(cache, texts):
    """For each text, the position of the one whose answer it got: its own, on a miss."""
    return [int(cache.get_or_compute(text, lambda at=at: str(at))) for at, text in enumerate(texts)]


def served_by_threshold(vectors, threshold):
    stored, positions, result = np.empty_like(vectors), [], []
    for at, vector in enumerate(vectors):
        scores = stored[: len(positions)] @ vector
        if positions and scores.max() >= threshold:
            result.append(positions[scores.argmax()])
        else:
            stored[len(positions)] = vector
            positions.append(at)
            result.append(at)
    return result


def replay(cache, embed, questions):
    """Return the table's cells, and our wrong hits."""
    questions = datasets.replay_order(questions)
    texts = [question.text for question in questions]
    with cache.scope(user="benchmark"):
        runs = [served(cache, texts)]
    vectors = embed(texts)
    runs += [served_by_threshold(vectors, threshold) for threshold in THRESHOLDS]
    cells, mistakes = [], []
    for run in runs:
        hits = [(questions[at], questions[source]) for at, source in enumerate(run) if at != source]
        wrong = [(asked, stored) for asked, stored in hits if asked.label != stored.label]
        right = (len(hits) - len(wrong)) / len(questions)
        cells.append(f"{right:.1%} / {len(wrong) / max(len(hits), 1):.1%} ({len(wrong)})")
        mistakes.append(wrong)
    return cells, mistakes[0]


def ask_pairs(cache, embed, pairs):
    ours = []
    for number, pair in enumerate(pairs):
        with cache.scope(user="benchmark", pair=number):
            ours.append(served(cache, [pair.stored, pair.asked]) == [0, 0])
    cosines = (embed([p.stored for p in pairs]) * embed([p.asked for p in pairs])).sum(1)
    same = np.array([pair.same for pair in pairs])
    cells = [
        f"{hit[same].mean():.1%} / {hit[~same].mean():.1%} ({hit[~same].sum()})"
        for hit in (np.array(ours), *(cosines >= threshold for threshold in THRESHOLDS))
    ]
    return cells, [pair for pair, hit in zip(pairs, ours, strict=True) if hit and not pair.same]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=sets(Path(), None))
    parser.add_argument("--embedder")
    parser.add_argument("--verifier")
    parser.add_argument("--show", type=int, default=0, help="how many wrong hits to print a set")
    parser.add_argument("--without", nargs="+", default=[], help="guards to leave out")
    args = parser.parse_args()
    guards.GUARDS = tuple(each for each in guards.GUARDS if each.__name__ not in args.without)
    logging.getLogger("semcache_integrations").setLevel(logging.ERROR)
    embedder = choose_embedder(args.embedder)

    def embed(texts):
        """The text as it came, as a plain threshold cache would embed it."""
        vectors = np.array(embedder.run(lambda model: [model.embed(text) for text in texts]))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    header("set", "this cache", *(f"cosine >= {threshold}" for threshold in THRESHOLDS))
    for name in args.only or sets(args.data, embed):
        items = sets(args.data, embed)[name]()
        measure = ask_pairs if isinstance(items[0], datasets.Pair) else replay
        with SemanticCache(embedder=args.embedder, verifier=args.verifier) as cache:
            cache.warm_up()
            cells, wrong = measure(cache, embed, items)
            if errors := cache.stats().errors:
                raise SystemExit(f"The cache met errors, so its figures mean nothing: {errors}")
        row(name, *cells)
        for mistake in wrong[: args.show]:
            print("   ", mistake)


if __name__ == "__main__":
    main()
