"""The budget against traffic whose true error rates are known, with no store and no models."""

import random

import numpy as np
import pytest

from semcache_integrations.learning import budget, risk
from semcache_integrations.learning.evidence import Evidence, Outcome, PastMatch

MAX_ERROR = 0.03


def matches(outcome, count, risk_=0.01, servable=True, fresh_entry=1000):
    return [PastMatch(1, risk_, servable, [0.0] * len(risk.PRIOR), outcome, fresh_entry)] * count


def evidence_of(*batches):
    mixed = [match for batch in batches for match in batch]
    random.Random(0).shuffle(mixed)
    evidence = Evidence(MAX_ERROR)
    evidence.extend(mixed)
    return evidence


def allowed(evidence, oldest_neighbour=1):
    return budget.allowed_risk(evidence, oldest_neighbour)


def test_a_few_good_trials_are_not_enough():
    assert allowed(Evidence(MAX_ERROR)) == allowed(evidence_of(matches(Outcome.RIGHT, 50))) == 0
    assert allowed(evidence_of(matches(Outcome.RIGHT, 60))) == MAX_ERROR


def test_the_cut_stops_below_the_matches_that_would_break_the_budget():
    safe = matches(Outcome.RIGHT, 400)
    risky = matches(Outcome.RIGHT, 300, 0.08) + matches(Outcome.WRONG, 30, 0.08)
    assert 0.01 < allowed(evidence_of(safe, risky)) < 0.08 < allowed(evidence_of(safe))


def test_an_audit_stands_for_the_hits_that_were_not_audited():
    audits = matches(Outcome.RIGHT, 95) + matches(Outcome.WRONG, 5)
    misses = matches(Outcome.RIGHT, 400, 0.025)
    assert allowed(evidence_of(audits, misses)) > 0
    assert allowed(evidence_of(audits, misses, matches(Outcome.SERVED, 1900))) == 0


def test_matches_that_could_not_be_served_prove_nothing():
    assert allowed(evidence_of(matches(Outcome.RIGHT, 500, servable=False))) == 0


def test_trials_from_before_a_region_existed_do_not_count_for_it():
    evidence = evidence_of(matches(Outcome.RIGHT, 500, fresh_entry=10))
    assert allowed(evidence, oldest_neighbour=11) == 0 < allowed(evidence, oldest_neighbour=9)


def test_a_judge_that_says_unknown_for_different_cannot_hide_errors():
    near = matches(Outcome.RIGHT, 900) + matches(Outcome.UNKNOWN, 100)
    assert allowed(evidence_of(near, matches(Outcome.UNKNOWN, 500, 0.9))) == 0


def test_a_judge_that_abstains_at_random_still_lets_the_cache_serve():
    near = matches(Outcome.RIGHT, 800) + matches(Outcome.UNKNOWN, 200) + matches(Outcome.WRONG, 4)
    far = matches(Outcome.WRONG, 400, 0.9) + matches(Outcome.UNKNOWN, 100, 0.9)
    assert allowed(evidence_of(near, far)) > 0


def test_a_judge_that_abstains_only_on_close_matches_cannot_hide_errors():
    near = matches(Outcome.RIGHT, 900) + matches(Outcome.UNKNOWN, 100)
    assert allowed(evidence_of(near, matches(Outcome.WRONG, 500, 0.9))) == 0


def test_a_judge_that_turns_to_saying_unknown_stops_the_hits():
    evidence = evidence_of(matches(Outcome.RIGHT, 2000), matches(Outcome.WRONG, 2000, 0.9))
    evidence.extend((matches(Outcome.SERVED, 20) + matches(Outcome.UNKNOWN, 1)) * 5)
    assert budget.audit_share(evidence) == 1


def test_scattered_reports_spend_the_budget():
    history = matches(Outcome.RIGHT, 200) + matches(Outcome.WRONG, 3) + matches(Outcome.SERVED, 900)
    assert allowed(evidence_of(history)) > 0
    assert allowed(evidence_of(history, matches(Outcome.REPORTED, 22))) == 0


@pytest.mark.parametrize("outcome", [Outcome.WRONG, Outcome.REPORTED])
def test_a_run_of_errors_outweighs_any_amount_of_history(outcome):
    evidence = evidence_of(matches(Outcome.RIGHT, 5000))
    evidence.extend(matches(outcome, 2))
    assert budget.audit_share(evidence) > 3 * budget.AUDIT_SHARE
    evidence.extend(matches(outcome, 3))
    assert allowed(evidence) == 0


def test_evidence_is_bounded():
    evidence = evidence_of(matches(Outcome.RIGHT, 10_000))
    assert len(evidence.rows) == evidence.memory < 10_000


def serve(true_rate, seed, requests=1000):
    """Count the hits when every match looks safe, and `true_rate` of them are wrong."""
    chance, evidence, hits = random.Random(seed), Evidence(MAX_ERROR), 0
    for _ in range(requests):
        outcome = Outcome.WRONG if chance.random() < true_rate else Outcome.RIGHT
        if allowed(evidence) >= 0.01 and chance.random() >= budget.audit_share(evidence):
            outcome, hits = Outcome.SERVED, hits + 1
        evidence.extend(matches(outcome, 1))
    return hits / requests


def test_traffic_is_served_by_its_true_rate_and_not_by_how_safe_it_looks():
    assert np.mean([serve(0.005, seed) for seed in range(5)]) > 0.75
    assert np.mean([serve(0.09, seed, 500) for seed in range(10)]) < 0.05


def test_the_risk_model_unlearns_a_prior_that_is_far_wrong():
    rows = np.tile([1, 2.5, 2, -8, 0, 1, 0, 2.5], (200, 1)).astype(float)
    fitted = risk.fit(rows, np.arange(200) % 2.0, np.ones(200))
    assert risk.predict(risk.PRIOR, rows[0]) < 0.001
    assert risk.predict(fitted, rows[0]) == pytest.approx(0.5, abs=0.05)
