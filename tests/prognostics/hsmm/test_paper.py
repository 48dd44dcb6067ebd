"""Eqs. 3-7 of the prognostics paper on worked cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gamma
from scipy.stats import weibull_min

from shmkit import AHSMMRegressor
from shmkit.prognostics._hsmm._paper import adapt_next_scale, prognostic_measure, stages
from shmkit.prognostics._hsmm._sojourns import Sojourns


def sample_eq_4(shape, scale, spent, n=200_000):
    """RUL in the first of these states, drawn term by term."""
    rng = np.random.default_rng(0)
    current = weibull_min(shape[0], scale=scale[0])
    d_ii = current.sf(spent)
    rest = current.isf(d_ii * rng.random(n)) - spent
    later = rng.weibull(shape[1:], (n, len(shape) - 1)) @ scale[1:]
    return (rng.random(n) < d_ii) * rest + later + rng.normal(1, 0.5, n)


def test_eq_3_by_hand():
    # E₁ = 40 Γ(1.5) = 35.449 and E₂ = 30 Γ(4/3) = 26.789, so T₁ = 20 gives R_f = 0.56419
    # and β₂* = 26.789 × 0.56419 / Γ(4/3) = 16.926.
    trained = Sojourns(np.array([2.0, 3.0, 1.5]), np.array([40.0, 30.0, 20.0]))
    adapted = adapt_next_scale(trained, finished=0, sojourn=20)
    assert_allclose(adapted.scale, [40, 16.926, 20], atol=1e-3)
    assert_allclose(adapted.shape, trained.shape)


@pytest.mark.parametrize(("state", "spent"), [(0, 1), (0, 90), (1, 50), (2, 30)])
def test_eqs_4_to_6_against_draws(state, spent):
    shape, scale = np.array([2.0, 3.0, 1.5]), np.array([100.0, 75.0, 50.0])
    (pmf,) = prognostic_measure(Sojourns(shape, scale), state, np.array([spent]), horizon=1500)
    draws, at = sample_eq_4(shape[state:], scale[state:], spent), np.arange(5, 400, 20)
    assert pmf.sum() == pytest.approx(1)
    assert_allclose(pmf.cumsum()[at], [np.mean(draws < a + 0.5) for a in at], atol=0.01)


def test_a_stage_needs_two_rows_and_is_never_left_backwards():
    likeliest = [0, 0, 2, 0, 1, 1, 0, 1, 2, 2]
    found = stages(np.eye(3)[likeliest], np.arange(1, 11))
    assert list(found) == [(slice(0, 5), 0, 1, 0), (slice(5, 9), 1, 5, 4), (slice(9, 10), 2, 9, 4)]


def test_the_estimator_follows_eqs_3_to_7():
    rng = np.random.default_rng(0)
    X = [np.repeat([0.0, 1, 2], ([40, 60, 30] * rng.weibull(4, 3)).astype(int)) for _ in range(30)]
    model = AHSMMRegressor(3, "paper", "paper", calibrate=False, time_step=1).fit(X)
    shape, scale = model.sojourn_shape_, model.sojourn_scale_

    # The first state lasted 20 steps, and the second has lasted 25 so far.
    rul = model.predict_distribution([np.repeat([0.0, 1], [20, 25])])[0][-1]

    factor = 20 / (scale[0] * gamma(1 + 1 / shape[0]))
    draws, horizons = sample_eq_4(shape[1:], scale[1:] * [factor, 1], 25), np.arange(10, 60, 5)
    reliability = [np.mean(draws > horizon) for horizon in horizons]
    assert_allclose(rul.reliability(horizons[:, None])[:, 0], reliability, atol=0.012)
