"""The simulated inputs of the breadth benchmark, at each of its sizes."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from shmkit import LifetimeRegressor
from shmkit.datasets import make_fatigue_campaign, make_grandstand

SIZES = {"small": 0.2, "usual": 1, "10x": 10}
FS = 1024.0

_folder = tempfile.TemporaryDirectory()


@cache
def hits(size):
    """Usually 5 coupons of 40,000 hits."""
    per_life = int(40_000 * SIZES[size])
    return list(make_fatigue_campaign(5, 0, hits_per_life=per_life, random_state=7).unimpacted)


@cache
def sensors(size):
    """Usually 20 specimens of about 200 rows and 24 noisy sensors of one exponential decay."""
    rng = np.random.default_rng(7)
    gains = rng.normal(size=24)

    def specimen(life):
        time = np.arange(1.0, life + 1)
        wear = rng.normal(0, 0.05) + np.exp((time - life) / rng.uniform(40, 70))
        values = np.outer(wear, gains) + rng.normal(0, 0.3, (life, len(gains)))
        return pd.DataFrame(values, pd.Index(time, name="time")).add_prefix("s")

    return [specimen(life) for life in rng.integers(130, 280, int(20 * SIZES[size]))]


@cache
def indicators(size):
    return [history.abs().mean(axis=1).to_frame("wear") for history in sensors(size)]


@cache
def prediction(size):
    """The true RUL and a distribution of usually 1,000 rows."""
    life = int(1000 * SIZES[size])
    model = LifetimeRegressor().fit([np.zeros(int(life * share)) for share in (0.8, 1, 1.3)])
    rul = model.predict_distribution([np.zeros(life)])[0]
    return life - rul.time, rul


@cache
def structure(size):
    """Four states under one excitation, usually of 32,768 samples and 12 sensors."""
    n_times = int(32_768 * SIZES[size])
    return make_grandstand(12, n_times, states=range(4), excitation="shared", random_state=7)


@cache
def recordings(size):
    time = pd.Index(np.arange(structure(size).recordings.shape[1]) / FS, name="time")
    return [pd.DataFrame(x, time).add_prefix("a") for x in structure(size).recordings]


def arrays(frames):
    return [frame.to_numpy() for frame in frames]


def scratch(*parts):
    """A path in a folder that is removed at exit."""
    path = Path(_folder.name, *parts)
    path.parent.mkdir(exist_ok=True)
    return path
