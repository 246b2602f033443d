"""Trains the verifier, on a GPU if there is one. README.md in this folder has the recipe."""

import argparse
import random
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from benchmarks import datasets
from semcache_integrations import SemcacheError
from semcache_integrations.evaluation.pairs import read_pairs
from semcache_integrations.matching.models.published import DEFAULT_EMBEDDER, REVISIONS, SHIPPED

from . import rounds, sources
from .model import Verifier

ROUNDS, SIZE = 55, 5_000
USER_ROUNDS, USER_SIZE = 3, 2_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write, which verifier= then takes")
    parser.add_argument("--data", type=Path, help="holds banking77/, paws/ and spider-syn/")
    parser.add_argument("--pairs", help="your labelled pairs, to train the shipped weights further")
    parser.add_argument("--rounds", type=int, help=f"{ROUNDS}, or {USER_ROUNDS} with --pairs")
    parser.add_argument("--size", type=int, help=f"pairs a round: {SIZE}, or {USER_SIZE}")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if not (args.data or args.pairs):
        parser.error("pass --data to rebuild the weights, or --pairs to fit them to your own")
    own = _users_pairs(args.pairs, parser) if args.pairs else []

    chance = random.Random(args.seed)
    torch.manual_seed(args.seed)
    embedder = SentenceTransformer(DEFAULT_EMBEDDER, revision=REVISIONS[DEFAULT_EMBEDDER])

    def embed(texts: list[str]) -> np.ndarray:
        return embedder.encode(texts, normalize_embeddings=True)

    pools = sources.own(embed, chance) + (sources.public(args.data, embed) if args.data else [])
    pools += [sources.users(own)] if own else []
    verifier = Verifier(SHIPPED if own else None)
    count, size = (USER_ROUNDS, USER_SIZE) if own else (ROUNDS, SIZE)
    rounds.train(verifier, pools, args.rounds or count, args.size or size, chance, is_new=not own)
    rounds.calibrate(verifier, sources.searched(datasets.families("dev"), embed, 1))
    verifier.save(args.out)
    print(f"Use it with SemanticCache(verifier={str(args.out)!r}).")


def _users_pairs(path: str, parser: argparse.ArgumentParser) -> list[datasets.Pair]:
    try:
        pairs = [datasets.Pair(each.a, each.b, each.same) for each in read_pairs(path).pairs]
    except SemcacheError as error:
        parser.error(str(error))
    if len({pair.same for pair in pairs}) < 2:
        parser.error(f"{path} needs pairs of both kinds: the same, and different")
    return pairs


if __name__ == "__main__":
    main()
