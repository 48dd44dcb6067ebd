"""What synthetic recordings are good for: unmeasured damage, few damaged records, dead sensors.

python benchmarks/translation_uses.py --study unmeasured few dead dead_frame
"""

import argparse

import numpy as np
import pandas as pd
from common import cpu_time, show
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from translation_fidelity import load_frame

from shmkit import (
    SensorReconstructor,
    SpectralFeatures,
    SpectralTranslator,
    TransferTranslator,
    augment,
)
from shmkit.datasets import make_grandstand
from shmkit.metrics import mmsc

FS, BAND = 1024, (10, 260)
STATES = [0, *range(1, 31, 2)]  # healthy, and every other joint loose


def clips(recordings, states, length, step=None):
    starts = [range(0, len(x) - length + 1, step or length) for x in recordings]
    X = [x[k : k + length] for x, each in zip(recordings, starts, strict=True) for k in each]
    return X, np.repeat(states, [len(each) for each in starts])


def accuracy(train, test):
    """Of logistic regression on standardised log spectra; the rotation only makes it faster."""
    wide = len(train[0]) < 500
    rotation = PCA(svd_solver="full") if wide else "passthrough"
    classifier = LogisticRegression(class_weight="balanced", max_iter=200)
    features = SpectralFeatures(FS, band=BAND)
    return make_pipeline(features, StandardScaler(), rotation, classifier).fit(*train).score(*test)


def unmeasured_damage(seed, severity, every, mismatches):
    def simulate(n_times, states, random_state, **sister):
        settings = {"severity": severity, "structure_seed": seed, "random_state": random_state}
        data = make_grandstand(30, n_times, states=states, **settings, **sister)
        return data.recordings[..., ::every]

    model = simulate(32_768, STATES, 0)
    closed_form = SpectralTranslator(paired=False).fit(model, STATES)
    transfer = TransferTranslator().fit(model, STATES)
    for mismatch in mismatches:
        healthy = simulate(32_768, [0], 1, mismatch=mismatch)
        test = clips(simulate(16_384, STATES, 2, mismatch=mismatch), STATES, 4096)
        trained_on = {
            "the model's data": clips(model, STATES, 4096),
            "SpectralTranslator": augment(closed_form, healthy, length=4096),
            "TransferTranslator": augment(transfer.adapt(healthy), healthy, length=4096),
        }
        yield mismatch, {name: accuracy(train, test) for name, train in trained_on.items()}


def unmeasured(seeds):
    rows = {
        (severity, len(range(0, 30, every)), mismatch, seed): row
        for severity, every in [(0.2, 1), (0.07, 1), (0.07, 2), (0.07, 4)]
        for seed in seeds
        for mismatch, row in unmeasured_damage(seed, severity, every, (0.03, 0.08))
    }
    table = pd.DataFrame(rows).T.rename_axis(["severity", "sensors", "mismatch", "seed"])
    show("Unmeasured damage (simulated): accuracy", table.groupby(level=[0, 1, 2]).mean())


def few_records(seed, severity, every):
    def simulate(n_times, states, random_state):
        settings = {"severity": severity, "structure_seed": seed, "random_state": random_state}
        return list(
            make_grandstand(30, n_times, states=states, **settings).recordings[..., ::every]
        )

    X = simulate(32_768, [0], 0) + simulate(2 * FS, STATES[1:], 1)
    test = clips(simulate(16_384, STATES, 2), STATES, 512)
    # Real data get their best use: overlapping clips. The healthy state has enough without.
    healthy, damaged = clips(X[:1], [0], 512), clips(X[1:], STATES[1:], 512, 64)
    real, labels = np.array(healthy[0] + damaged[0]), np.r_[healthy[1], damaged[1]]
    rng = np.random.default_rng(seed)

    def with_copies(disturb):
        return np.concatenate([real, disturb(), disturb()]), np.tile(labels, 3)

    def with_translations(translator):
        synthetic, states = augment(translator.fit(X, STATES), X[:1], length=512)
        return [*real, *synthetic[states > 0]], np.r_[labels, states[states > 0]]

    trained_on = {
        "real alone": (real, labels),
        "jitter": with_copies(lambda: rng.normal(real, 0.03 * X[0].std(axis=0))),
        "scaling": with_copies(lambda: real * rng.normal(1, 0.1, (len(real), 1, 1))),
        "SpectralTranslator": with_translations(SpectralTranslator()),
        "TransferTranslator": with_translations(TransferTranslator()),
    }
    return {name: 1 - accuracy(train, test) for name, train in trained_on.items()}


def few(seeds):
    rows = {
        (severity, len(range(0, 30, every))): pd.DataFrame(
            [few_records(k, severity, every) for k in seeds]
        ).mean()
        for severity, every in [(0.2, 1), (0.07, 1), (0.07, 4)]
    }
    table = pd.DataFrame(rows).T.rename_axis(["severity", "sensors"])
    show("Two seconds of each damaged state (simulated): error", table)


def fill_both_ways(train, x, missing):
    live = np.setdiff1d(range(x.shape[1]), missing)
    rows = np.concatenate(train).astype(float)
    regression = LinearRegression().fit(rows[:, live], rows[:, missing])
    filled = SensorReconstructor(missing).fit(train).transform([x])[0]
    return {"same instant": regression.predict(x[:, live]), "reconstructor": filled[:, missing]}


def relative_error(filled, truth):
    return np.mean(np.sqrt(np.mean((filled - truth) ** 2, axis=0)) / truth.std(axis=0))


def dead(seeds):
    rows = []
    for seed in seeds:
        data = make_grandstand(30, 32_768, states=[0, 0, 12], structure_seed=seed, random_state=0)
        train, *tests = data.recordings
        for draw in range(3):
            missing = np.random.default_rng([seed, draw]).choice(30, 5, replace=False)
            for state, x in zip(["healthy", "damaged since"], tests, strict=True):
                for name, filled in fill_both_ways([train], x, missing).items():
                    coherence = mmsc(filled, x[:, missing], fs=FS, band=data.band)
                    rows.append((state, name, coherence, relative_error(filled, x[:, missing])))
    table = pd.DataFrame(rows, columns=["state", "method", "MMSC", "relative RMS error"])
    summary = table.groupby(["state", "method"]).agg(["mean", "min", "max"])
    show("5 of 30 sensors missing (simulated)", summary)
    model = SensorReconstructor(missing)
    times = {"fit": lambda: model.fit([train]), "transform": lambda: model.transform([train])}
    show("32,768 x 30: seconds", [{name: cpu_time(work) for name, work in times.items()}])


def dead_frame(seeds):
    rows = []
    for case, x in load_frame().items():
        for first in range(6):
            missing = [2 * first, (2 * first + 5) % 12]  # every sensor once
            fills = fill_both_ways([x[:16_000]], x[16_000:], missing)
            errors = {k: relative_error(v, x[16_000:, missing]) for k, v in fills.items()}
            rows.append({"case": case, **errors})
    table = pd.DataFrame(rows).assign(ratio=lambda t: t["reconstructor"] / t["same instant"])
    title = "2 of 12 sensors missing on the six-storey frame (measured): relative RMS error"
    show(title, table.groupby("case").agg(["mean", "max"]))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (unmeasured, few, dead, dead_frame)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--seeds", nargs="+", type=int, default=[11, 12], help="of the structures")
    options = parser.parse_args()
    for name in options.study:
        studies[name](options.seeds)
