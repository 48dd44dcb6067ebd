"""SSI and FDD with default settings, against simulated truth and on measured structures.

python benchmarks/modal_accuracy.py [--seeds 10] [--first-seed 0] [--no-real]
"""

import argparse

import numpy as np
import pandas as pd
from common import data_path, show
from scipy.signal import lfilter

from shmkit import FDD, SSI, Modes, pair_modes
from shmkit.datasets import make_grandstand
from shmkit.datasets._frame import poles

FS, N_TIMES, N_SENSORS, NOISE = 1024.0, 262_144, 30, 0.05
QUANTITIES = ("frequency", "damping")
TOLERANCES = {SSI: (0.2, 10), FDD: (0.5, 20)}  # in per cent
MEASURED = {
    "Palisaden": ("palisaden/first_45_minutes.npy", 100, [1.88, 2.42, 2.68]),
    "Frame": ("six_storey_frame/Case1.npy", 200, [1.17, 3.61, 6.25, 9.18, 12.11, 14.26]),
}


def with_noise(x, rng):
    return x + NOISE * x.std(axis=0) * rng.standard_normal(x.shape, np.float32)


def respond(modes, forces):
    """Accelerations under modal forces (n_modes, n_times), each held over its sample."""
    motion = np.empty(forces.shape, np.float32)
    for m, pole in enumerate(poles(modes)):
        decay = np.exp(pole / FS)
        gain = (decay - 1) * pole / pole.imag
        below = np.poly([decay, decay.conj()]).real
        above = below + np.array([0, gain.imag, -(gain * decay.conj()).imag])
        motion[m] = lfilter(above, below, forces[m])
    return motion.T @ modes.shapes.T.astype(np.float32)


def one_shaker(seed):
    data = make_grandstand(
        N_SENSORS, N_TIMES, states=[0], noise=NOISE, structure_seed=seed, random_state=seed
    )
    return data.recordings[0], data.modes[0], data.modes[0].shapes[[data.shaker]].T


def ambient(seed):
    """The grandstand with a force of its own on every joint."""
    rng = np.random.default_rng(seed)
    modes = make_grandstand(N_SENSORS, 1, states=[0], structure_seed=seed).modes[0]
    drive = modes.shapes.T
    forces = drive.astype(np.float32) @ rng.standard_normal((N_SENSORS, N_TIMES), np.float32)
    return with_noise(respond(modes, forces), rng), modes, drive


def close_pairs(seed):
    """Twelve modes of random shapes, with two pairs 1% apart, under three forces."""
    rng = np.random.default_rng(seed)
    frequency = np.geomspace(8, 300, 10) * rng.uniform(0.88, 1.12, 10)
    frequency = np.append(frequency, 1.01 * rng.choice(frequency, 2, replace=False))
    modes = Modes(frequency, rng.uniform(0.005, 0.04, 12), rng.standard_normal((N_SENSORS, 12)))
    drive = rng.standard_normal((12, 3))
    forces = drive @ rng.standard_normal((3, N_TIMES))
    return with_noise(respond(modes, forces), rng), modes, drive


def is_well_excited(x, modes, drive):
    """At its own frequency a mode has a tenth of the power, and ten times that of the noise."""
    ratio = modes.frequency[:, None] / modes.frequency
    gain = np.abs(ratio**2 / (1 - ratio**2 + 2j * modes.damping * ratio)) ** 2
    shapes = modes.shapes / x[::8].std(axis=0)[:, None]
    power = gain * np.sum(drive**2, axis=1) * np.sum(shapes**2, axis=0)
    # The mean square of the scaled channels fixes the level of the forces.
    area = np.diag(power) @ (np.pi * modes.damping * modes.frequency) / (FS / 2)
    peak = np.diag(power) * N_SENSORS / area
    return (np.diag(power) >= 0.1 * power.sum(axis=1)) & (peak >= 10 * NOISE**2)


def is_separated(modes):
    """No other mode lies within three times the sum of the two half-widths."""
    width = modes.damping * modes.frequency
    near = np.abs(modes.frequency - modes.frequency[:, None]) < 3 * (width + width[:, None])
    return near.sum(axis=1) == 1


def cramer_rao(modes, drive, duration):
    """Standard errors of frequency and damping in per cent, and the mean of 1 − MAC.

    They hold for an observer who sees every modal state without noise, so no record has lower
    ones. With ż = Λ z + w, the error of entry (n, m) of Λ has the variance Q[n, n] P⁻¹[m, m] / T,
    where Q is the intensity of w and P the covariance of z.
    """
    n = len(modes)
    pole = np.append(poles(modes), poles(modes).conj())
    intensity = np.tile(drive @ drive.T, (2, 2))
    spread = np.diag(np.linalg.inv(-intensity / (pole[:, None] + pole.conj())))[:n].real / duration
    frequency = 100 * np.sqrt(np.diag(intensity)[:n] * spread / 2) / np.abs(pole[:n])
    # An acceleration is Im(λ² z) / Im λ, so mode k leaks into the shape of mode m by this much.
    leaks = np.abs(pole[:n] / pole[:n, None]) / (pole[:n, None] - pole[:n] + np.diag([np.inf] * n))
    mismatch = np.empty(n)
    for m, shape in enumerate(modes.shapes.T):
        across = modes.shapes - np.outer(shape, shape @ modes.shapes) / (shape @ shape)
        mismatch[m] = np.linalg.norm(across * leaks[m] @ drive) ** 2 / (shape @ shape)
    return frequency, frequency / modes.damping, mismatch * spread / 2


def judge(method, x, truth, drive):
    """One row for each true mode, and the number of spurious ones."""
    found = method(FS).fit([x]).modes_
    table = pair_modes(truth, found, min_mac=0, max_shift=0.01)
    spurious = table["mode"].isna().sum()
    table = table.dropna(subset="mode").set_index("mode").sort_index()
    *limits, mismatch = cramer_rao(truth, drive, len(x) / FS)
    errors = found.to_frame().reindex(table["other_mode"].astype(float))
    for name, limit, tolerance in zip(QUANTITIES, limits, TOLERANCES[method], strict=True):
        error = table[f"{name}_difference"].abs()
        table[f"{name}_ok"] = error <= np.maximum(tolerance, 3 * limit)
        table[f"{name}_z"] = error / 100 * table[name] / errors[f"{name}_std"].to_numpy()
        table[f"{name}_ratio"] = error / limit
    table["mac_ok"] = 1 - table["mac"] < np.maximum(0.01, 3**2 * mismatch)
    table["mac_ratio"] = (1 - table["mac"]) / mismatch
    table["excited"], table["separated"] = is_well_excited(x, truth, drive), is_separated(truth)
    return table, spurious


def summarise(method, runs):
    modes = pd.concat([table for table, _ in runs], keys=range(len(runs))).query("excited")
    clean = pd.Series([spurious == 0 for _, spurious in runs])
    held = modes if method is SSI else modes.query("separated")
    passes = held["frequency_ok"] & held["damping_ok"] & (held["mac_ok"] | (method is FDD))
    found = held.query("paired")
    return {
        "well-excited modes": len(modes),
        "found": modes["paired"].sum(),
        "spurious": sum(spurious for _, spurious in runs),
        "records: all found, none spurious": (modes["paired"].groupby(level=0).all() & clean).sum(),
        "modes held to the tolerances": len(held),
        "frequency within": held["frequency_ok"].sum(),
        "damping within": held["damping_ok"].sum(),
        "MAC within": held["mac_ok"].sum(),
        "MAC above 0.99": (held["mac"] > 0.99).sum(),
        "records: all within, none spurious": (passes.groupby(level=0).all() & clean).sum(),
        "worst frequency (%)": found["frequency_difference"].abs().max(),
        "worst damping (%)": found["damping_difference"].abs().max(),
        "worst MAC": found["mac"].min(),
        "RMS frequency error / limit": np.sqrt(np.mean(found["frequency_ratio"] ** 2)),
        "RMS damping error / limit": np.sqrt(np.mean(found["damping_ratio"] ** 2)),
        "frequencies within 2 std": (found["frequency_z"] < 2).mean(),
        "dampings within 2 std": (found["damping_z"] < 2).mean(),
    }


def simulated(seeds):
    columns = {}
    for simulate in (one_shaker, ambient, close_pairs):
        runs = {SSI: [], FDD: []}
        for seed in seeds:
            case = simulate(seed)
            for method in runs:
                runs[method].append(judge(method, *case))
        columns |= {(simulate.__name__, m.__name__): summarise(m, runs[m]) for m in runs}
    show(f"{len(seeds)} simulated records of {N_TIMES} x {N_SENSORS}, each", columns)


def measured():
    for name, (file, fs, expected) in MEASURED.items():
        x, table = np.load(data_path(file)), {"expected": expected}
        for method in (SSI, FDD):
            found = method(fs).fit([x]).modes_.frequency
            table[method.__name__] = found[np.abs(found - np.c_[expected]).argmin(axis=1)]
            others = np.setdiff1d(found[found < 1.1 * expected[-1]], table[method.__name__])
            print(
                f"{name}, {method.__name__}: {len(found)} modes; others in range {others.round(2)}"
            )
        print(pd.DataFrame(table).round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-real", action="store_true")
    options = parser.parse_args()
    if not options.no_real:
        measured()
    simulated(range(options.first_seed, options.first_seed + options.seeds))
