"""Is the LSTM trained long enough? Its held-out error against the number of updates."""

import numpy as np
from common import data_path, show
from sklearn.pipeline import make_pipeline

from shmkit import (
    AEStatFeatures,
    HealthIndexFusion,
    LSTMRULRegressor,
    PCAResidualQ,
    compare_models,
)
from shmkit.datasets import load_cmapss, make_fatigue_campaign

UPDATES = (1_000, 3_000, 9_000)


def training_curve(indicator, X, n_train):
    X = indicator.fit(X[:n_train]).transform(X)
    per_epoch = np.ceil(sum(map(len, X[:n_train])) / LSTMRULRegressor().batch_size)
    models = {
        f"{n} updates": LSTMRULRegressor(max_epochs=int(n // per_epoch), n_draws=20, random_state=0)
        for n in UPDATES
    }
    split = [np.split(np.arange(len(X)), [n_train])]
    return compare_models(models, X, cv=split)[["rmse", "rmse_second_half"]]


def main():
    coupons = make_fatigue_campaign(33, 0, random_state=100).unimpacted
    ln_q = make_pipeline(AEStatFeatures(), PCAResidualQ(healthy=10_000))
    show("Campaign: 11 unimpacted coupons, tested on 22 more", training_curve(ln_q, coupons, 11))
    engines = load_cmapss(data_path("cmapss"), "FD001").X_train
    show("FD001: 80 engines, tested on 20", training_curve(HealthIndexFusion(), engines, 80))


if __name__ == "__main__":
    main()
