import random
import re

import numpy as np
import pytest

from benchmarks import datasets
from benchmarks.datasets import Pair
from semcache_integrations.matching import Matcher
from semcache_integrations.matching.models.published import SHIPPED
from training import model, noise, rounds, sources
from training.__main__ import main

OURS = [
    Pair("How do I archive a project?", "How do I shelve a project?", False),
    Pair("How do I open a ticket?", "How do I raise a flag?", True),
]


@pytest.fixture(scope="module")
def verifier():
    return model.Verifier(SHIPPED)


def test_the_shipped_graph_scores_as_the_model_that_was_trained(verifier):
    long = " ".join(f"Step {number} moves the parcel to shelf {number * 7}." for number in range(9))
    pairs = [*OURS, Pair(long, long.replace("moves", "takes"), True)]
    shipped = np.array([Matcher().entailment(*pair[:2]) for pair in pairs])
    # In log-odds, whose range is about 12. The graph's 8 bits account for the rest.
    assert verifier.in_torch(pairs) == pytest.approx(np.log(shipped / (1 - shipped)), abs=1)


def test_a_users_pairs_are_learned_and_the_result_loads(verifier, tmp_path, monkeypatch):
    monkeypatch.setenv("SEMCACHE_HOME", str(tmp_path / "exports"))
    monkeypatch.setattr(model, "BATCH", 4)
    rounds.train(verifier, [sources.users(OURS)], 1, 120, random.Random(0), is_new=False)
    verifier.save(tmp_path / "ours")
    before, after = Matcher(), Matcher(verifier=tmp_path / "ours")
    assert after.verifier_id != before.verifier_id
    for a, b, same, _ in OURS:
        assert (after.entailment(a, b) > before.entailment(a, b)) is same


def test_no_wording_that_is_set_aside_is_trained_on():
    train, *set_aside = (
        {
            re.sub(r"\W", "", text.lower())
            for domain in datasets.families(part)
            for text, _ in domain
        }
        for part in ("train", "dev", "test", "hard")
    )
    assert all(each and not train & each for each in set_aside)


def test_noise_leaves_numbers_and_names_alone():
    chance = random.Random(0)
    for _ in range(200):
        typed = noise.as_typed("Can you refund 1,250 dollars to Montenegro?", chance)
        assert "1,250" in typed and "Montenegro" in typed


def test_the_command_writes_a_verifier_from_a_users_file(tmp_path, monkeypatch):
    for part in ("train", "dev"):
        lines = min((datasets.FAMILIES / part).iterdir()).read_text("utf-8").splitlines()[:9]
        (tmp_path / part).mkdir()
        (tmp_path / part / "few.txt").write_text("\n".join(lines), "utf-8")
    monkeypatch.setattr(datasets, "FAMILIES", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEMCACHE_HOME", "exports")
    rows = [f"{a};{b};{'same' if same else 'different'}" for a, b, same, _ in OURS]
    (tmp_path / "pairs.csv").write_text("\n".join(["a;b;label", *rows]))
    command = "training ours --pairs pairs.csv --rounds 1 --size 40"
    monkeypatch.setattr("sys.argv", command.split())
    main()
    ours = Matcher(verifier="ours")
    assert ours.entailment("How do I reset my password?", "How can I reset a password?") > 0.9
    assert ours.entailment("How do I enable backups?", "How do I disable backups?") < 0.5
