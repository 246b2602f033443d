import numpy as np
import pytest
from scipy.stats import binom

from semcache_integrations.evaluation import confidence

SHAPE = 9, 14


def grid_counts(cells):
    return cells.cumsum(0).cumsum(1).astype(float)


@pytest.mark.parametrize("rates", ["just over", "rising", "uneven"])
def test_a_setting_over_the_target_passes_in_at_most_one_sample_of_twenty(rates):
    """Pairs fall in the grid's cells, and a setting serves all cells at least as strict."""
    pick, target, trials = np.random.default_rng(0), 0.05, 1500
    weights = pick.dirichlet(np.ones(SHAPE).ravel())
    wrong_by_cell = {
        "just over": np.full(SHAPE, target * 1.001),
        "rising": np.add.outer(np.linspace(0, 0.1, 9), np.linspace(0, 0.1, 14)),
        "uneven": pick.uniform(0, 2 * target, SHAPE),
    }[rates]
    mass = weights.reshape(SHAPE)
    bad = grid_counts(mass * wrong_by_cell) / grid_counts(mass) > target
    risk, fooled, fooled_naively = confidence.shares(SHAPE, (4, 10)), 0, 0
    for _ in range(trials):
        cells = pick.multinomial(5000, weights).reshape(SHAPE)
        hits, wrong = grid_counts(cells), grid_counts(pick.binomial(cells, wrong_by_cell))
        fooled += (confidence.passing(wrong, hits, target, risk) & bad).any()
        fooled_naively += ((binom.cdf(wrong, hits, target) <= 0.05) & bad).any()
    assert fooled / trials <= 0.05 < fooled_naively / trials


def test_the_settings_share_exactly_the_stated_risk():
    assert confidence.shares(SHAPE, (0, 3)).sum() == pytest.approx(0.05)


def test_a_setting_that_passes_helps_the_next_looser_one():
    hits, risk = np.array([[400.0, 400.0]]), np.array([[0.049, 0.001]])
    assert confidence.passing(np.array([[0.0, 0.0]]), hits, 0.01, risk).all()
    assert not confidence.passing(np.array([[9.0, 0.0]]), hits, 0.01, risk).any()


@pytest.mark.parametrize(
    ("wrong", "hits", "bound"), [(0, 299, 0.00997), (5, 100, 0.10225), (0, 0, 1)]
)
def test_the_bound_is_clopper_pearsons(wrong, hits, bound):
    assert confidence.upper_bound(wrong, hits) == pytest.approx(bound, abs=1e-5)
