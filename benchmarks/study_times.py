"""Table 1: the time to reach all 30 joints, for every translator and the four damage indices.

python benchmarks/study_times.py [--size full] [--qugs FOLDER]

A translator takes one 256 × 30 window to every state. An index scores every joint from the modes.
"""

import numpy as np
import pandas as pd
from common import cpu_time, show
from study_common import load, parser

from shmkit import (
    SSI,
    CycleGANTranslator,
    DamageLocator,
    SpectralTranslator,
    StarGANTranslator,
    translate_all,
)

TABLE_1 = {"CycleGAN": 9179.04, "vanilla": 315.16, "paper": 313.45}
TABLE_1 |= {"sensitivity": 12.67, "flexibility": 8.29, "dlv": 2.02, "mac": 0.25}


def translators(fs):
    """Time does not depend on the weights, so the networks are trained for one step or none."""
    untrained = {"fs": fs, "max_epochs": 0, "random_state": 0}
    yield "spectral", SpectralTranslator(fs=fs)
    yield "fast, network idle", StarGANTranslator(**untrained)
    yield (
        "fast, network on every state",
        StarGANTranslator(fs=fs, keep_best=False, max_time=1e-9, random_state=0),
    )
    for architecture in ("vanilla", "paper"):
        yield architecture, StarGANTranslator(architecture=architecture, **untrained)
    yield "CycleGAN", CycleGANTranslator(**untrained)


def timed(work, repeats):
    work()
    times = [1000 * cpu_time(work, 1) for _ in range(repeats)]
    return {"median": np.median(times), "standard deviation": np.std(times)}


def main(options):
    data = load(options, n_joints=30, states=range(31))
    quick, rows = options.size == "quick", {}
    train, window = data.recordings[:, : 8192 if quick else None], data.recordings[:1, -256:]
    for name, model in translators(data.fs):
        model.fit(train, data.states)
        repeats = 100 if not quick else 2 if name == "paper" else 7
        rows[name] = timed(lambda model=model: translate_all(model, window, source=0), repeats)
    healthy, damaged = (SSI(data.fs).fit([x]).modes_ for x in data.recordings[[0, 6]])
    for method in ("sensitivity", "flexibility", "dlv", "mac"):
        locator = DamageLocator(data.fs, method, connectivity=data.get("connectivity"))
        locator.fit_modes(healthy)
        rows[method] = timed(lambda locator=locator: locator.score_modes(damaged), 100)
    table = pd.DataFrame(rows).T.assign(**{"the paper, on a GPU": pd.Series(TABLE_1)})
    show("Milliseconds of processor time", table)


if __name__ == "__main__":
    main(parser(__doc__).parse_args())
