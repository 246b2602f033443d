import json
import random
from pathlib import Path

import pytest

from semcache_integrations import Strictness
from semcache_integrations.errors import ConfigurationError
from semcache_integrations.evaluation import FileError, calibrate, explain
from semcache_integrations.evaluation.calibration import choose
from semcache_integrations.evaluation.calibration_result import ScoredPair
from semcache_integrations.evaluation.pairs import read_pairs

IN_USE = Strictness(0.8, 0.9, "embedder", "verifier")
PAIRS = read_pairs(Path(__file__).parents[2] / "notebooks/data/pairs.csv")[0]


def scored(count, same, similarity=0.97, entailment=0.97, objection=None):
    return [ScoredPair("$a^$", "b\x1b[2J", same, 2, similarity, entailment, objection)] * count


def test_the_setting_is_loosened_as_far_as_the_evidence_goes_and_no_further():
    pairs = scored(2000, True) + scored(500, True, 0.76) + scored(500, False, 0.72)
    result = choose(pairs, IN_USE, 0.01)
    assert result.strictness == Strictness(0.75, 0.97, "embedder", "verifier")
    assert (result.chosen.right, result.chosen.wrong, result.in_use.right) == (2500, 0, 2000)


@pytest.mark.parametrize(
    ("right", "wrong", "moves"),
    [(0, 0, False), (3, 3, False), (3, 0, False), (9, 5, False), (12, 0, True), (30, 4, True)],
)
def test_the_setting_in_use_is_left_only_for_a_gain_that_the_sample_shows(right, wrong, moves):
    added = scored(right, True, entailment=0.85) + scored(wrong, False, entailment=0.85)
    result = choose(scored(400, True) + added, IN_USE, 0.1)
    assert (result.chosen != result.in_use) == moves == ("no gain" not in result.verdict)
    assert result.strictness.entailment == (0.8 if moves else 0.9)


def test_a_real_gain_does_not_carry_an_even_trade_along_with_it():
    gain = scored(50, True, entailment=0.85)
    even = scored(6, True, entailment=0.6) + scored(6, False, entailment=0.6)
    chosen = choose(scored(400, True) + gain + even, IN_USE, 0.1).chosen
    assert (chosen.right, chosen.wrong) == (450, 0)


def test_pairs_that_are_right_by_the_toss_of_a_coin_rarely_move_the_setting():
    pick, moved = random.Random(0), 0
    for _ in range(60):
        pairs = scored(300, True)
        for _ in range(40):
            pairs += scored(1, pick.random() < 0.5, pick.uniform(0.5, 1), pick.uniform(0.5, 0.9))
        result = choose(pairs, IN_USE, 0.2)
        moved += result.chosen != result.in_use
    assert moved <= 3


def test_similarity_is_not_lowered_past_the_least_similar_pair():
    pairs = scored(2000, True) + scored(500, True, 0.72) + scored(50, True, 0.69)
    assert choose(pairs, IN_USE, 0.01).chosen.similarity == 0.7


def test_a_setting_in_use_that_is_too_loose_is_tightened_and_fails_a_check():
    pairs = scored(2000, True) + scored(100, False, 0.9) + scored(1, False, 0.96)
    assert choose(pairs, IN_USE, 0.01).chosen.wrong == 0
    checked = choose(pairs, IN_USE, 0.01, check=True)
    assert (checked.passed, checked.more_pairs_needed) == (False, None)
    assert checked.worst_false_hits[0].similarity == 0.96
    assert "\x1b" not in str(checked)


def test_the_rate_is_a_share_of_hits_so_easy_negatives_do_not_dilute_it():
    pairs = scored(1000, True) + scored(30, False) + scored(10_000, False, 0.1, 0.0)
    assert not choose(pairs, IN_USE, 0.01).passed


@pytest.mark.parametrize(("check", "hits"), [(True, 299), (False, 367)])
def test_a_small_sample_is_told_how_many_more_pairs_would_do(check, hits):
    small = choose(scored(100, True), IN_USE, 0.01, check)
    assert small.more_pairs_needed == hits - 100
    assert "too small" in small.verdict
    assert choose(scored(hits, True), IN_USE, 0.01, check).passed
    assert not choose(scored(hits - 1, True), IN_USE, 0.01, check).passed


def test_a_small_sample_that_is_over_the_target_is_told_both():
    verdict = choose(scored(19, True) + scored(1, False), IN_USE, 0.01).verdict
    assert verdict.startswith("Not met") and "too small: that target takes 299 hits" in verdict


def test_pairs_that_are_never_served_show_nothing(tmp_path):
    result = choose(scored(1000, True, None, None, "secret"), IN_USE, 0.01)
    assert (result.passed, result.never_served) == (False, {"secret": 1000})
    result.plot(tmp_path / "curve.png")
    with pytest.raises(ConfigurationError, match="no setting to save"):
        result.save(tmp_path / "settings.json")


@pytest.mark.parametrize(("name", "write"), [("out.json", "save"), ("out.svg", "plot")])
def test_an_output_replaces_its_own_kind_and_nothing_else(tmp_path, name, write):
    write, path = getattr(choose(scored(400, True), IN_USE, 0.01), write), tmp_path / name
    write(path)
    write(path)
    path.write_text('{"a": "x", "b": "y", "label": 1}')
    with pytest.raises(FileError, match="exists"):
        write(path)
    assert json.loads(path.read_text())["label"] == 1


@pytest.mark.parametrize("max_wrong", [0, 1, 5, float("nan"), "1%"])
def test_a_target_that_is_no_share_is_refused(max_wrong):
    with pytest.raises(ConfigurationError, match=r"such as 0\.01"):
        calibrate(PAIRS, max_wrong=max_wrong)


def test_a_live_cache_with_the_saved_settings_serves_the_pairs_counted(make_cache, tmp_path):
    pairs = [
        *PAIRS[:30],
        ("What's the weather today?", "What is the weather today?", True),
        ("Translate to French: good day", "Translate into French: good day", True),
    ]
    result = calibrate(pairs, max_wrong=0.4)
    result.save(tmp_path / "settings.json")
    assert result.strictness.embedder and result.strictness.verifier
    cache = make_cache(strictness=tmp_path / "settings.json")
    for pair in result.scored:
        with cache.scope(pair=pair.line):
            cache.get_or_compute(pair.b, lambda: "An answer.")
            calls = []
            cache.get_or_compute(pair.a, lambda calls=calls: calls.append(1) or "Another.")
        hit = explain(pair.a, pair.b, strictness=tmp_path / "settings.json").hit
        assert (not calls) == result.chosen.serves(pair) == hit, pair
