"""Accuracy of the AHSMM on held-out specimens, beside age only, its variants and the LSTM."""

import argparse

import histories
import numpy as np
import pandas as pd
from common import data_path, show
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from shmkit import (
    AEStatFeatures,
    AHSMMRegressor,
    HealthIndexFusion,
    HMMRegressor,
    LSTMRULRegressor,
    PCAResidualQ,
    compare_models,
)
from shmkit.datasets import load_cmapss, make_fatigue_campaign

SEEDS, N_COUPONS = range(5), 11
MARKOV = {
    "AHSMM": AHSMMRegressor(),
    "AHSMM, change_prior=0": AHSMMRegressor(change_prior=0.0),
    "paper's AHSMM": AHSMMRegressor(adaptation="paper", measure="paper", calibrate=False),
    "paper's adaptation, calibrated": AHSMMRegressor(adaptation="paper"),
    "plain HSMM, calibrated": AHSMMRegressor(adaptation=None),
    "HMM, calibrated": HMMRegressor(),
}
WITH_LSTM = MARKOV | {"LSTM": LSTMRULRegressor(random_state=0)}


def report(title, table):
    gain = 1 - table["crps"] / table.loc["age only", "crps"]
    show(title, table.assign(**{"crps below age only (%)": 100 * gain}))


def behind(step, models):
    return {name: make_pipeline(step, model) for name, model in models.items()}


def remap():
    table = compare_models(behind(PCAResidualQ(), WITH_LSTM), *histories.remap())
    report("ReMAP, one panel left out", table)


def virkler():
    report("Virkler, 5 folds", compare_models(MARKOV, *histories.virkler(), cv=KFold(5)))


def fd001():
    engines = load_cmapss(data_path("cmapss"), "FD001").X_train
    models = behind(HealthIndexFusion(), MARKOV)
    report("FD001, 5 folds", compare_models(models, engines, cv=KFold(5)))


def campaign_indicators(seed):
    """ln Q and lifetimes of the training coupons, and of each set of test coupons."""
    coupons = make_fatigue_campaign(2 * N_COUPONS, N_COUPONS, random_state=seed)
    train, others = np.split(coupons.unimpacted, 2)
    lives, other_lives = np.split(coupons.unimpacted_lifetimes, 2)
    ln_q = make_pipeline(AEStatFeatures(window=500), PCAResidualQ(healthy=10_000)).fit(train)
    tests = {"impacted": (ln_q.transform(coupons.impacted), coupons.impacted_lifetimes)}
    for hits, impacts in zip(coupons.impacted, coupons.impacts, strict=True):
        hits.attrs["healthy"] = impacts[0]
    tests["impacted, healthy until the first impact"] = (
        ln_q.transform(coupons.impacted),
        coupons.impacted_lifetimes,
    )
    tests["unimpacted"] = (ln_q.transform(others), other_lives)
    return (ln_q.transform(train), lives), tests


def campaign():
    tables, split = {}, [np.split(np.arange(2 * N_COUPONS), 2)]
    for seed in SEEDS:
        train, tests = campaign_indicators(seed)
        fitted = {name: FrozenEstimator(model.fit(*train)) for name, model in WITH_LSTM.items()}
        for name, test in tests.items():
            X, y = map(np.concatenate, zip(train, test, strict=True))
            tables.setdefault(name, []).append(compare_models(fitted, X, y, cv=split))
    for name, by_seed in tables.items():
        report(f"Campaign, {name}", sum(by_seed) / len(by_seed))
        print("AHSMM coverage by seed:", np.round([t.loc["AHSMM", "coverage"] for t in by_seed], 3))


def ceiling():
    """How well ln Q can be read by a forest that, unlike the models, has seen impacted coupons."""

    def rows(ln_q, life):
        time, level = ln_q.index.to_numpy(), ln_q.to_numpy()[:, 0]
        added = pd.Series(np.log(np.diff(np.exp(level), prepend=0)))
        recent = np.transpose([added.ewm(span=span).mean() for span in (3, 10, 30)])
        inputs = np.c_[time, level, level - np.log(time), recent, recent - level[:, None]]
        second_half = (time >= life / 2) & (time < life)
        return inputs, life - time, np.full(len(time), 1 / len(time)), second_half

    def impacted(seeds):
        sets = [campaign_indicators(seed)[1]["impacted"] for seed in seeds]
        return [rows(*coupon) for X, y in sets for coupon in zip(X, y, strict=True)]

    *train, _ = map(np.concatenate, zip(*impacted(range(100, 110)), strict=True))
    forest = ExtraTreesRegressor(min_samples_leaf=15, random_state=0).fit(*train)
    errors = [(forest.predict(x) - rul)[late] for x, rul, _, late in impacted(SEEDS)]
    rmse = np.mean([np.sqrt(np.mean(error**2)) for error in errors])
    show("Campaign, impacted", {"rmse_second_half": {"forest trained on 110 impacted": rmse}})


def main():
    parts = {part.__name__: part for part in (remap, virkler, fd001, campaign, ceiling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        parts[name]()


if __name__ == "__main__":
    main()
