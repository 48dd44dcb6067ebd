"""The windower and the fidelity metrics beside their peers, and how the linear models scale."""

import numpy as np
import pandas as pd
from common import cpu_time, peak_memory, show
from scipy import signal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from shmkit import (
    MinMaxWindower,
    SensorReconstructor,
    SpectralTranslator,
    TransferTranslator,
    translate,
)
from shmkit.datasets import make_grandstand
from shmkit.metrics import mmsc, spectral_distance


def beside_peers():
    a, b = make_grandstand(30, 262_144, states=[0, 1], random_state=0).recordings

    def scipy_distance():
        first, second = (signal.welch(x, 1024, nperseg=512, axis=0)[1] for x in (a, b))
        return np.sqrt(np.mean((10 * np.log10(first / second)) ** 2))

    def sklearn_scaling():
        scaler = MinMaxScaler((-1, 1)).partial_fit(a).partial_fit(b)
        return scaler.transform(a), scaler.transform(b)

    rivals = {
        "mmsc": (
            lambda: mmsc(a, b, fs=1024),
            lambda: signal.coherence(a, b, 1024, nperseg=256, noverlap=168, axis=0)[1].mean(),
        ),
        "spectral_distance": (lambda: spectral_distance(a, b, fs=1024), scipy_distance),
        "MinMaxWindower": (lambda: MinMaxWindower().fit_transform([a, b]), sklearn_scaling),
    }
    times = {name: [1000 * cpu_time(work) for work in pair] for name, pair in rivals.items()}
    table = pd.DataFrame(times, ["shmkit", "peer"]).T
    show("Two recordings of 262,144 x 30: ms", table.assign(ratio=table.peer / table.shmkit))


def scaling():
    rows = {}
    for n_times in (4096, 65_536, 655_360):
        X = make_grandstand(12, n_times, states=[0, 1, 2], random_state=0).recordings
        frames = [pd.DataFrame(x, np.arange(n_times) / 1024) for x in X]

        def run(model, X):
            return lambda: translate(model.fit(X, range(3)), X[:1], target=1)

        jobs = {
            "SpectralTranslator": run(SpectralTranslator(), X),
            "in a Pipeline, frames": run(
                make_pipeline(MinMaxWindower(), SpectralTranslator()), frames
            ),
            "TransferTranslator": run(TransferTranslator(), X),
            "SensorReconstructor": lambda X=X: SensorReconstructor([2]).fit(X).transform(X[:1]),
        }
        rows["MB", n_times] = {name: peak_memory(work) / 1e6 for name, work in jobs.items()}
        rows["s", n_times] = {name: cpu_time(work, 1) for name, work in jobs.items()}
    show(
        "Fit on three recordings of 12 sensors, transform one",
        pd.DataFrame(rows).sort_index(axis=1),
    )


if __name__ == "__main__":
    beside_peers()
    scaling()
