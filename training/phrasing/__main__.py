"""Learns the weights of the rules that read phrasing. The README above has the recipe."""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array

from benchmarks import datasets
from semcache_integrations.matching.models.tuned import TunedEmbedder
from semcache_integrations.policy.phrasing import (
    BIAS,
    LABELS,
    damping,
    passages,
    stem,
    weights_file,
)

from . import Example, texts

STEPS, RATE, DECAY, DROPOUT = 200, 0.15, 0.05, 0.5
SMALLEST = 0.2
"""A phrase whose weights are all smaller is left out of the file."""
LEAN = {"questions": (0, 0, 0.9, 0.7, 1.0, 0.7), "instructions": (0, -0.3), "replies": (0, 0, 0)}
"""Log-odds in favour of each label. A false alarm on instructions costs a whole app its hits."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.phrasing", description=__doc__)
    parser.add_argument("data", type=Path, help="holds clinc150/data_full.json")
    data, chance = parser.parse_args().data, random.Random(0)
    sets = texts.written()
    asked = [text for domain in datasets.families("train") for text, _ in domain]
    meanings = word_meanings(asked + 3 * [text for each in sets.values() for text, _ in each])
    plain = texts.plain_texts(sets, asked, chance)
    sets["questions"] += texts.more_questions(sets, asked, data, chance)
    for kind, ordinary in sets.items():
        ordinary += [Example(text, LABELS[kind][0]) for text in plain[kind]]
        weights = fit(kind, ordinary, texts.required(kind), meanings)
        rows = (f"{json.dumps(k)}:{json.dumps(v, separators=',:')}" for k, v in weights.items())
        weights_file(kind).write_text("{\n" + ",\n".join(rows) + "\n}\n")
        print(f"{kind}: {len(weights):,} phrases, from {len(ordinary):,} examples")


def word_meanings(given: list[str]) -> dict[str, np.ndarray]:
    """The embedder's vector for each stem, so that a word borrows from those that are like it."""
    embedder, vectors = TunedEmbedder(), defaultdict(list)
    for word, count in Counter(re.findall(r"[a-z]+", " ".join(given).lower())).items():
        if count >= 3:
            vector = embedder.embed(word)
            vectors[stem(word)].append(vector / np.linalg.norm(vector))
    return {name: np.mean(each, axis=0) for name, each in vectors.items()}


def fit(
    kind: str, ordinary: list[Example], required: list[Example], meanings: dict[str, np.ndarray]
) -> dict[str, list[int]]:
    """Logistic regression on each label's best passage, with phrases dropped at random."""
    given, width = [*required, *ordinary], len(LABELS[kind])
    read = [passages(text) for text, _ in given]
    counts = Counter(phrase for each in read for phrase in sorted(set().union(*each)))
    common = {phrase for phrase, count in counts.items() if count >= 3}
    phrases = [*meanings, *sorted(common - meanings.keys())]
    column = {phrase: at for at, phrase in enumerate(phrases)}
    rows = [passage for each in read for passage in each]
    cells = [(at, column[p]) for at, row in enumerate(rows) for p in sorted(row) if p in column]
    values = [damping(rows[at]) for at, _ in cells]
    features = csr_array((values, np.transpose(cells)), (len(rows), len(phrases)), np.float32)
    owner = torch.tensor([[at] * width for at, each in enumerate(read) for _ in each])
    labels = torch.tensor([LABELS[kind].index(label) for _, label in given])
    vectors = torch.tensor(np.array([*meanings.values()]))
    vectors = 2 * (vectors - vectors.mean(0))

    own, shared, bias = parameters = [
        torch.zeros(size, width, requires_grad=True) for size in (len(phrases), vectors.shape[1], 1)
    ]
    lean = torch.tensor(LEAN[kind])
    optimiser, stress = torch.optim.Adam(parameters), torch.ones(len(given))
    chance, checked = np.random.default_rng(0), len(required)

    def best(scores: torch.Tensor) -> torch.Tensor:
        empty = torch.zeros(len(given), width)
        return bias + empty.scatter_reduce(0, owner, scores, "amax", include_self=False)

    for step in range(STEPS):
        weights = own.index_add(0, torch.arange(len(vectors)), vectors @ shared)
        kept = (weights * (weights.abs().amax(1, keepdim=True) >= SMALLEST)).detach()
        if step >= STEPS / 3 and step % 5 == 0:
            # The required examples weigh more and more, until each is right with room to spare.
            scores = best(torch.tensor(features @ kept.numpy())) + lean
            sure = scores.softmax(1)[torch.arange(checked), labels[:checked]] > 0.85
            stress[:checked] *= torch.where(sure, 1, 1.6)
        thinned = features.copy()
        thinned.data *= (chance.random(features.nnz) > DROPOUT) / (1 - DROPOUT)
        scores = torch.tensor(thinned @ weights.detach().numpy(), requires_grad=True)
        losses = torch.nn.functional.cross_entropy(best(scores), labels, reduction="none")
        (losses @ stress).backward()
        # scipy multiplies sparse matrices far quicker than torch, so this gradient is by hand.
        pull = (weights * torch.tensor(thinned.T @ scores.grad.numpy())).sum()
        (pull + DECAY * (own.square().sum() + shared.square().sum())).backward()
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        optimiser.step()
        optimiser.zero_grad()

    table = (100 * torch.cat([bias + lean, kept])).round().int().tolist()
    return {key: row for key, row in sorted(zip([BIAS, *phrases], table, strict=True)) if any(row)}


if __name__ == "__main__":
    main()
