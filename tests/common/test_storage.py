"""Every way of storing a fitted model gives identical predictions afterwards."""

import pickle

import joblib
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

import shmkit
from tests.common.cases import assert_same, each, output


def stored_copies(model, file):
    yield pickle.loads(pickle.dumps(model))
    joblib.dump(model, file)
    yield joblib.load(file)
    shmkit.save(model, file)
    yield shmkit.load(file)


def first_output(model, X, y=None):
    """A score for any estimator."""
    return float(output(model, X)[0].mean())


@each()
def test_alone(case, tmp_path):
    for model in stored_copies(case.fitted, tmp_path / "model"):
        assert_same(output(model, case.X[:2]), case.expected)
        assert repr(model.get_params()) == repr(case.fitted.get_params())


@each()
def test_in_a_pipeline_in_a_search(case, tmp_path):
    pipeline = Pipeline([("scale", "passthrough"), ("model", case.new())])
    grid = {"scale": [shmkit.Rowwise(MaxAbsScaler())]}
    everything = np.arange(len(case.X))
    search = GridSearchCV(pipeline, grid, cv=[(everything, everything)], error_score="raise")
    if not hasattr(pipeline, "score") or case.y is None:
        search.set_params(scoring=first_output)
    search.fit(case.X, case.y)
    assert np.isfinite(search.best_score_)
    expected = output(search, case.X[:2])
    for model in (search, search.best_estimator_):
        shmkit.save(model, tmp_path / "model.shm")
        loaded = shmkit.load(tmp_path / "model.shm", trusted=[first_output])
        assert_same(output(loaded, case.X[:2]), expected)
    assert_same(output(pickle.loads(pickle.dumps(search)), case.X[:2]), expected)
