import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from shmkit import RULDistribution

GRID = np.linspace(-5, 60, 130_001)


def random_distribution(seed):
    """Three rows, with a jump and a flat stretch."""
    rng = np.random.default_rng(seed)
    knots = np.sort(rng.uniform(0, 50, (3, 7)))
    probabilities = np.c_[np.zeros(3), np.sort(rng.random((3, 5))), np.ones(3)]
    knots[:, 2], probabilities[:, 5] = knots[:, 1], probabilities[:, 4]
    return RULDistribution([1, 2, 3], knots, probabilities)


def test_matches_a_closed_form():
    truth = stats.gamma(np.array([[2.0], [9.0]]), scale=10)
    rul = RULDistribution.from_quantiles([1, 2], truth.ppf)
    assert_allclose(rul.mean(), [20, 90], rtol=1e-3)
    assert_allclose(rul.interval(0.9), np.array(truth.interval(0.9))[..., 0], rtol=1e-3)
    assert_allclose(rul.reliability([30, 70]), truth.sf([[30], [70]])[:, 0], atol=1e-4)
    assert_allclose(rul.to_frame()["median"], truth.median()[:, 0], rtol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_mean_and_crps_are_integrals_of_the_cdf(seed):
    rul, truth = random_distribution(seed), np.array([-2.0, 20.0, 55.0])
    cdf = rul.cdf(GRID[:, None])
    assert_allclose(rul.mean(), np.trapezoid(1 - cdf, GRID, axis=0) - 5, atol=1e-3)
    expected = np.trapezoid((cdf - (GRID[:, None] >= truth)) ** 2, GRID, axis=0)
    assert_allclose(rul.crps(truth), expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_quantile_is_the_first_rul_to_reach_a_probability(seed):
    rul = random_distribution(seed)
    for q in (0.05, 0.3, 0.6, 0.99):
        assert_allclose(rul.quantile(q), GRID[(rul.cdf(GRID[:, None]) >= q).argmax(0)], atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_mixture_and_cap_keep_every_probability(seed):
    a, b, at = random_distribution(seed), random_distribution(seed + 9), GRID[::97, None]
    mixed = RULDistribution.mixture([a, b], [0.3, 0.7])
    assert_allclose(mixed.cdf(at), 0.3 * a.cdf(at) + 0.7 * b.cdf(at), atol=1e-12)
    assert_allclose(a.capped(25).cdf(at), np.where(at >= 25, 1, a.cdf(at)), atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rul: rul.interval(95), "between 0 and 1"),
        (lambda rul: rul.quantile(-0.1), "between 0 and 1"),
        (lambda rul: rul.cdf([1, 2]), r"grid\[:, None\]"),
        (lambda rul: rul.reliability(np.nan), "NaN"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(random_distribution(0))
