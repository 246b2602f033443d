"""Right and wrong hits of the cache at its defaults, beside plain cosine thresholds.

python -m benchmarks.matching DATA [--only advising paws ...] [--embedder NAME --verifier NAME]

DATA holds advising/, banking77/, paws/ and xquad/, with the publishers' files.
"""

import argparse
import csv
import logging
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.timing import header, row
from semcache_integrations import SemanticCache
from semcache_integrations.matching.models import choose_embedder

PAIRS = Path(__file__).parent / "pairs"
THRESHOLDS = (0.9, 0.92, 0.95)


def labelled_pairs(name):
    with (PAIRS / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))[1:]
    return [datasets.Pair(a, b, label == "same", kind) for a, b, label, kind in rows]


def sets(data):
    return {
        "advising": lambda: datasets.advising(data / "advising/advising.json"),
        "banking77-train": lambda: datasets.banking77(data / "banking77/train.csv"),
        "banking77-test": lambda: datasets.banking77(data / "banking77/test.csv"),
        "xquad-en": lambda: datasets.xquad(data / "xquad/xquad.en.json"),
        "xquad-de": lambda: datasets.xquad(data / "xquad/xquad.de.json"),
        "xquad-zh": lambda: datasets.xquad(data / "xquad/xquad.zh.json"),
        "paws": lambda: datasets.paws(data / "paws/dev.tsv"),
        "tuning": lambda: labelled_pairs("tuning"),
        "details": lambda: labelled_pairs("details"),
        "unseen": lambda: labelled_pairs("unseen"),
        "languages": lambda: labelled_pairs("languages"),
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
    parser.add_argument("--only", nargs="+", choices=sets(Path()))
    parser.add_argument("--embedder")
    parser.add_argument("--verifier")
    parser.add_argument("--show", type=int, default=0, help="how many wrong hits to print a set")
    args = parser.parse_args()
    logging.getLogger("semcache_integrations").setLevel(logging.ERROR)
    embedder = choose_embedder(args.embedder)

    def embed(texts):
        """The text as it came, as a plain threshold cache would embed it."""
        vectors = np.array(embedder.run(lambda model: [model.embed(text) for text in texts]))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    header("set", "this cache", *(f"cosine >= {threshold}" for threshold in THRESHOLDS))
    for name in args.only or sets(args.data):
        items = sets(args.data)[name]()
        measure = ask_pairs if isinstance(items[0], datasets.Pair) else replay
        with SemanticCache(embedder=args.embedder, verifier=args.verifier) as cache:
            cells, wrong = measure(cache, embed, items)
            if errors := cache.stats().errors:
                raise SystemExit(f"The cache met errors, so its figures mean nothing: {errors}")
        row(name, *cells)
        for mistake in wrong[: args.show]:
            print("   ", mistake)


if __name__ == "__main__":
    main()
