"""What the path model, the conformal wrapper and the stack do with awkward histories."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

import shmkit
from shmkit import ConformalRULRegressor, DegradationPathRegressor, StackedRULRegressor

MODELS = {
    "path": DegradationPathRegressor("power"),
    "conformal": ConformalRULRegressor(DecisionTreeRegressor(max_depth=5), random_state=0),
    "stack": StackedRULRegressor(
        [DegradationPathRegressor("power"), shmkit.LifetimeRegressor()], cv=2
    ),
}


def history(life):
    return np.linspace(0, 1, life) ** 2 + np.random.default_rng(life).normal(0, 0.02, life)


TRAIN = [history(life) for life in (50, 60, 70, 90, 100, 110)]
TEST = history(80)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return clone(MODELS[request.param]).fit(TRAIN)


def assert_sensible(rul, longest=1000):
    lower, upper = rul.interval()
    assert np.all((lower >= 0) & (lower < upper) & (upper < longest))
    assert rul.mean().min() > 0.05


def test_it_is_causal(model):
    whole, part, one_row = model.predict([TEST, TEST[:37], TEST[:1]])
    np.testing.assert_allclose(part, whole[:37])
    np.testing.assert_allclose(one_row, whole[:1])


@pytest.mark.parametrize("spike", [1e12, -40, 1.0])
def test_one_spike_does_not_end_a_life(model, spike):
    spiked = np.where(np.arange(80) == 30, spike, TEST)
    calm, disturbed = model.predict([TEST, spiked])
    assert np.all(disturbed[30:60] > 0.6 * calm[30:60])


def test_a_spike_in_training_changes_little(model):
    spiked = [np.where(np.arange(50) == 20, 1e9, TRAIN[0]), *TRAIN[1:]]
    assert clone(model).fit(spiked).predict([TEST])[0][60] == pytest.approx(19, abs=8)


def test_long_lives_stay_uncertain(model):
    beyond_failure = np.r_[TEST, np.linspace(1, 5, 250)]
    for rul in model.predict_distribution([history(330), beyond_failure, np.zeros(330)]):
        assert_sensible(rul)


@pytest.mark.parametrize(
    "train",
    [TRAIN[1::2], [np.full(len(x), -3.0) for x in TRAIN], [history(80)] * 3],
    ids=["three", "constant", "equal"],
)
def test_poor_training_sets(model, train):
    rul = clone(model).fit(train).predict_distribution([TEST])[0]
    assert np.isfinite(rul.knots).all()
    assert 20 < rul.mean()[30] < 90
    assert rul.mean().min() > 0.05


def test_units_only_rescale_the_answer(model):
    def in_other_units(x):
        return pd.Series(-7 + 1e-4 * x, index=250.0 * np.arange(1, len(x) + 1))

    other = clone(model).fit([in_other_units(x) for x in TRAIN])
    rescaled = other.predict([in_other_units(TEST)])[0] / 250
    np.testing.assert_allclose(rescaled, model.predict([TEST])[0], rtol=2e-3)


def test_it_survives_pickle_and_save(model, tmp_path):
    shmkit.save(model, tmp_path / "model")
    for restored in (pickle.loads(pickle.dumps(model)), shmkit.load(tmp_path / "model")):
        np.testing.assert_array_equal(restored.predict([TEST])[0], model.predict([TEST])[0])
