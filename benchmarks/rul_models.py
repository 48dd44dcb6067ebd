"""Every RUL model on every data set, on specimens left out.

Name data sets or models to run only those, as in ``rul_models.py virkler stack path``.
"""

import sys

import histories
import numpy as np
import pandas as pd
from common import data_path, show
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline

import shmkit

MODELS = {
    "stack": shmkit.StackedRULRegressor(),
    "path": shmkit.DegradationPathRegressor(),
    "ahsmm": shmkit.AHSMMRegressor(),
    "hmm": shmkit.HMMRegressor(),
    "conformal": shmkit.ConformalRULRegressor(),
    "lstm": shmkit.LSTMRULRegressor(random_state=0),
}
FUSION = [shmkit.HealthIndexFusion()]
LOG_Q = [shmkit.PCAResidualQ(healthy=10_000)]


def engines(subset):
    return list(shmkit.datasets.load_cmapss(data_path("cmapss"), subset).X_train)


def twice_as_fast(engine, start=20):
    """From the cycle ``start`` on, every second row is dropped and the cycles are renumbered."""
    rows = pd.concat([engine.iloc[:start], engine.iloc[start:][::-2][::-1]])
    return rows.reset_index(drop=True)


def fd001():
    """Each fold's test engines come as they are, and again with the faster degradation."""
    X = engines("FD001")
    cv = [(train, np.r_[test, test + len(X)]) for train, test in KFold(5).split(X)]
    return X + [twice_as_fast(engine) for engine in X], None, cv


def lasers():
    """One fold for each of the three failures, with the censored lasers always trained on."""
    X, y = histories.gaas_laser()
    return X, y, [fold for fold in LeaveOneOut().split(X) if y["event"][fold[1]].all()]


def shuffled(n_folds):
    """The crack data come sorted by lifetime."""
    return KFold(n_folds, shuffle=True, random_state=0)


# The steps before the regressor, and a loader of X, y and cv.
DATA = {
    "fd001": (FUSION, fd001),
    "fd002": (FUSION, lambda: (engines("FD002"), None, KFold(2))),
    "himap": (FUSION, histories.himap_example),
    "virkler": (FUSION, lambda: (*histories.virkler(), shuffled(4))),
    "alloy": (FUSION, lambda: (*histories.alloy_a(), shuffled(4))),
    "lasers": (FUSION, lasers),
    "remap": (FUSION, lambda: (*histories.remap(), LeaveOneOut())),
    "remap-q": (LOG_Q, lambda: (*histories.remap(), LeaveOneOut())),
    "campaign": ([shmkit.AEStatFeatures(500), *LOG_Q], lambda: histories.campaign(0)),
}


def score(data, model_names):
    steps, load = DATA[data]
    X, y, cv = load()
    models = {name: make_pipeline(*steps, MODELS[name]) for name in model_names}
    if model_names == ["lstm"] and isinstance(cv, LeaveOneOut):
        cv = KFold(3)
    table = shmkit.compare_models(models, X, y, cv=cv, per_specimen=True).drop("mean")
    is_faster = (data == "fd001") & (table.index >= len(X) // 2)
    for faster, part in table.groupby(is_faster):
        show(data + " twice as fast" * faster, part.mean().unstack("metric"))


if __name__ == "__main__":
    asked = sys.argv[1:]
    if unknown := set(asked) - {*DATA, *MODELS}:
        sys.exit(f"Unknown {sorted(unknown)}; choose from {[*DATA, *MODELS]}.")
    names = [name for name in MODELS if name in asked] or list(MODELS)
    for data in [name for name in DATA if name in asked] or DATA:
        # The LSTM is slow to fit, and runs apart so that it can take fewer folds.
        for group in ([n for n in names if n != "lstm"], [n for n in names if n == "lstm"]):
            if group:
                score(data, group)
