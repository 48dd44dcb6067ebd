from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from shmkit.metrics import monotonicity, prognosability, trendability


@pytest.mark.parametrize("seed", range(3))
def test_against_the_equations(seed):
    X = np.random.default_rng(seed).normal(0.1, 1, (4, 50)).cumsum(axis=1).round()
    spearman = [abs(stats.spearmanr(x, np.arange(50)).statistic) for x in X]
    pearson = [abs(stats.pearsonr(a, b).statistic) for a, b in combinations(X, 2)]
    ratio = X[:, -1].std(ddof=1) / np.abs(X[:, 0] - X[:, -1]).mean()
    assert monotonicity(list(X)) == pytest.approx(np.mean(spearman))
    assert trendability(list(X)) == pytest.approx(min(pearson))
    assert prognosability(list(X)) == pytest.approx(np.exp(-ratio))


@pytest.mark.parametrize("score", [monotonicity, prognosability, trendability])
def test_one_shape_at_any_length_is_perfect_and_a_constant_is_worthless(score):
    X = [np.c_[np.linspace(0, 1, n) ** 2, np.full(n, 0.1)] for n in (30, 70, 200)]
    np.testing.assert_allclose(score(X), [1, 0], atol=1e-4)
