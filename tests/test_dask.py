"""Grid searches of both workflows on a local Dask cluster give the serial results."""

import os

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

from shmkit import AEStatFeatures, AHSMMRegressor, MinMaxWindower, PCAResidualQ
from shmkit.metrics import coverage_scorer, crps_scorer, spectral_scorer
from tests.common.cases import CASES, assert_same, histories, output, two_states

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # Without a dashboard, the scheduler still serves HTTP, by default on port 8787.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def assert_cluster_gives_serial_results(client, model, grid, scorers, cv, X, y):
    scoring = {**scorers, "process": lambda model, X, y=None: os.getpid()}
    search = GridSearchCV(
        model, grid, scoring=scoring, refit=next(iter(scorers)), cv=cv, error_score="raise"
    )
    serial = clone(search).fit(X, y)
    with joblib.parallel_config(backend="dask"):
        search.set_params(n_jobs=-1).fit(X, y)

    workers = set(client.run(os.getpid).values())
    assert len(workers - {os.getpid()}) == 2
    for fold in range(2):
        assert set(search.cv_results_[f"split{fold}_test_process"]) <= workers
        for name in scorers:
            key = f"split{fold}_test_{name}"
            # BLAS may round differently on the workers' single thread.
            np.testing.assert_allclose(search.cv_results_[key], serial.cv_results_[key], rtol=1e-6)
    assert len(set(serial.cv_results_[f"mean_test_{search.refit}"])) == 2
    assert search.best_params_ == serial.best_params_
    assert_same(output(search, X[:1]), output(serial, X[:1]))


def test_prognostics(client):
    model = make_pipeline(
        AEStatFeatures(window=20, domains="time"),
        PCAResidualQ(healthy=100),
        AHSMMRegressor(max_iter=5, tol=0, random_state=0),
    )
    grid = {"ahsmmregressor__n_states": [2, 3]}
    scorers = {"crps": crps_scorer, "coverage": coverage_scorer}
    assert_cluster_gives_serial_results(client, model, grid, scorers, KFold(2), *histories())


def test_translation(client):
    (network,) = (case.new() for case in CASES if case.name == "StarGANTranslator")
    model = make_pipeline(MinMaxWindower(64), network)
    grid = {"stargantranslator__lambda_freq": [1, 15]}
    scorers = {"spectral": spectral_scorer}
    cv = StratifiedKFold(2)
    assert_cluster_gives_serial_results(client, model, grid, scorers, cv, *two_states())
