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
from semcache_integrations.primitives.text import QUESTION_SLOT

from ..noise import as_typed
from . import Example, examples

STEPS, RATE, DECAY, DROPOUT = 200, 0.15, 0.05, 0.5
SMALLEST = 0.2
"""A phrase whose weights are all smaller is left out of the file."""
LEAN = {"questions": 1.0, "instructions": -0.3, "replies": 0.0}
"""Log-odds in favour of keeping a text out. A false alarm on instructions costs a whole app."""
_CLINC = {
    "stable": "cacheable", "action": "side_effect", "live": "time_sensitive",
    "creative": "creative", "personal": "own_state", "spelling": "wording_task",
    "translate": "wording_task",
}  # fmt: skip
_PERSONAL_OR_DENIED = re.compile(r"(?i)\b(?:i|my|me|you|we|not?)\b|'t")
_HOW = ("How do I do that?", "how can i do it", "Can you explain how?", "What are the steps?")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.phrasing", description=__doc__)
    parser.add_argument("data", type=Path, help="holds clinc150/data_full.json")
    data, chance = parser.parse_args().data, random.Random(0)
    sets = {kind: examples(kind, "train") for kind in LABELS}
    sets["instructions"] = [Example(_as_filled(t), label) for t, label in sets["instructions"]]
    asked = [text for domain in datasets.families("train") for text, _ in domain]
    meanings = word_meanings(asked + 3 * [text for each in sets.values() for text, _ in each])
    plain = plain_texts(sets, asked, chance)
    sets["questions"] += more_questions(sets, data, chance)
    for kind, ordinary in sets.items():
        ordinary += [Example(text, LABELS[kind][0]) for text in plain[kind]]
        required = examples(kind, "required")
        if kind == "questions":
            required += [Example(retyped, label) for t, label in required for retyped in _typed(t)]
        weights = fit(kind, ordinary, required, meanings)
        rows = (f"{json.dumps(k)}:{json.dumps(v, separators=',:')}" for k, v in weights.items())
        weights_file(kind).write_text("{\n" + ",\n".join(rows) + "\n}\n")
        print(f"{kind}: {len(weights):,} phrases, from {len(ordinary):,} examples")


def more_questions(sets: dict[str, list[Example]], data: Path, chance: random.Random) -> list:
    own = sets["questions"]
    more = [Example(as_typed(text, chance), label) for text, label in own if chance.random() < 0.5]
    # A wish that ends in a how-to question asks for nothing to be done.
    wishes = [text for text, _ in own if re.match(r"(?i)i(?:'d| would| want| need)[^?]+$", text)]
    more += [Example(f"{text.rstrip('.')}. {chance.choice(_HOW)}", "cacheable") for text in wishes]
    # A user can set a task for the rest of a chat.
    tasks = (each for each in sets["instructions"] if each.label == "wording_task")
    more += [each for each in tasks if re.search(r"(?i)\b(?:i|me|my)\b", each.text[:100])]
    for text, intent, kind in datasets.clinc(data / "clinc150/data_full.json", "train"):
        label = _CLINC.get(intent) or _CLINC.get(kind)
        more += [Example(text, label)] if label else []
    return more


def plain_texts(
    sets: dict[str, list[Example]], asked: list[str], chance: random.Random
) -> dict[str, list[str]]:
    """Most real texts are like no example. One with no sign of a label must get none."""
    own = {kind: [t for t, label in sets[kind] if label == LABELS[kind][0]] for kind in sets}
    impersonal = [text for text in asked if not _PERSONAL_OR_DENIED.search(text)]
    prompts = [text for text in own["instructions"] if len(text) > 150]
    plain = {
        "questions": chance.sample(asked, 30_000) + [t for t in own["replies"] if "\n" in t],
        "instructions": [text for text in own["replies"] if len(text) > 80],
        "replies": chance.sample(impersonal, 3_000) + prompts,
    }
    for kind, texts in plain.items():
        words = " ".join(own[kind]).split()
        texts += [" ".join(chance.sample(words, chance.randint(1, 4))) for _ in range(1_500)]
    return plain


def _as_filled(template: str) -> str:
    """As the adapters give it: with one slot for the question, and without the documents."""
    asked = re.sub(r"\{(?:query\w*|input|text|message|user_\w+)\}", QUESTION_SLOT, template)
    return re.sub(r"\{(?!question\})\w+\}", "\n", asked)


def _typed(text: str) -> list[str]:
    return [text.rstrip("?"), f"Hi, {text} Thanks!" if text.endswith("?") else f"Please {text}"]


def word_meanings(texts: list[str]) -> dict[str, np.ndarray]:
    """The embedder's vector for each stem, so that a word borrows from those that are like it."""
    embedder, vectors = TunedEmbedder(), defaultdict(list)
    for word, count in Counter(re.findall(r"[a-z]+", " ".join(texts).lower())).items():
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
    lean = torch.tensor([0.0] + [LEAN[kind]] * (width - 1))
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
