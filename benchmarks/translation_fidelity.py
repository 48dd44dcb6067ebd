"""Fidelity and speed of a translator with default settings, on held-out recordings.

python benchmarks/translation_fidelity.py --translator StarGANTranslator --data frame qugs
"""

import argparse
import ast
import time

import numpy as np
import pandas as pd
from common import cpu_time, data_path, peak_memory, show
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shmkit
from shmkit import SSI, MinMaxWindower, SpectralFeatures, pair_modes, translate, translate_all
from shmkit.datasets import make_grandstand
from shmkit.metrics import mmsc, spectral_distance

# Joints, training rows and held-out rows of each state.
SIZES = {
    "small": (8, 16_384, 16_384),
    "medium": (30, 65_536, 32_768),
    "full": (30, 262_144, 65_536),
}
CLIP = 4096  # rows in one sample for the classifier


def fitted(options, recordings, states, fs):
    translator = getattr(shmkit, options.translator)(fs=fs, **options.set)
    if "random_state" in translator.get_params():
        translator.set_params(random_state=0)
    start, wall = time.process_time(), time.perf_counter()
    model = make_pipeline(MinMaxWindower(), translator).fit(recordings, states)
    spent, wall = time.process_time() - start, time.perf_counter() - wall
    print(f"\nFitted in {spent:.1f} s of processor time, {wall:.1f} s by the clock.", flush=True)
    return model


def modal_errors(true_modes, signals, fs):
    """Each true mode's errors in each signal, in per cent."""
    columns = {}
    for name, signal in signals.items():
        table = pair_modes(true_modes, SSI(fs).fit([signal])).dropna(subset="mode")
        for quantity in ("frequency", "damping"):
            columns[quantity, name] = table[f"{quantity}_difference"].abs().to_numpy()
    return pd.DataFrame(columns)


def modal_summary(errors):
    rows = {}
    for name in errors["frequency"]:
        frequency, damping = errors["frequency", name], errors["damping", name]
        rows[name] = {
            "found": frequency.notna().mean(),
            "frequency %: median": frequency.median(),
            "worst": frequency.max(),
            "within 0.2": (frequency.dropna() <= 0.2).mean(),
            "damping %: median": damping.median(),
            "worst ": damping.max(),
            "within 15": (damping.dropna() <= 15).mean(),
        }
    return pd.DataFrame(rows).T


def clip_features(recordings, fs):
    clips = [x[: len(x) // CLIP * CLIP].reshape(-1, CLIP, x.shape[1]) for x in recordings]
    labels = np.repeat(np.arange(len(clips)), [len(each) for each in clips])
    return SpectralFeatures(fs).fit_transform(np.concatenate(clips)), labels


def independent(options):
    n_joints, n_train, n_test = SIZES[options.size]
    train = make_grandstand(n_joints, n_train, random_state=0)
    model = fitted(options, train.recordings, train.states, train.fs)
    fs, band, states = train.fs, train.band, train.states.tolist()
    source = make_grandstand(n_joints, n_test, states=[0], random_state=1).recordings
    del train
    real, second = (make_grandstand(n_joints, n_test, random_state=seed) for seed in (2, 3))
    synthetic = [each[0] for each in translate_all(model, source).values()]

    def signals(state):
        names = ["copy", "translation", "second recording"]
        return dict(
            zip(names, [source[0], synthetic[state], second.recordings[state]], strict=True)
        )

    def distances(state):
        truth = real.recordings[state]
        pairs = signals(state).items()
        return {name: spectral_distance(x, truth, fs=fs, band=band) for name, x in pairs}

    table = pd.DataFrame([distances(state) for state in states[1:]])
    gap = table["copy"] - table["second recording"]
    table["gap closed"] = (table["copy"] - table["translation"]) / gap
    show("Independent excitation (simulated): dB", table.agg(["mean", "min", "max"]))

    sampled = states[1 :: max(1, n_joints // 6)]
    errors = pd.concat(modal_errors(real.modes[state], signals(state), fs) for state in sampled)
    show(f"True modes of states {sampled} as SSI finds them", modal_summary(errors))

    test = clip_features(real.recordings, fs)
    scores = {}
    for name, recordings in {"synthetic": synthetic, "real": second.recordings}.items():
        classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        scores[name] = classifier.fit(*clip_features(recordings, fs)).score(*test)
    show("Accuracy on real 4 s clips, by what the classifier was trained on", [scores])
    window_speed(model, source[0])


def long_modes(options):
    """The modal errors again, with held-out recordings as long as those of training."""
    n_joints, n_times, _ = SIZES[options.size]
    sampled = list(range(1, n_joints + 1, max(1, n_joints // 6)))
    train, new = (
        make_grandstand(n_joints, n_times, states=[0, *sampled], random_state=k) for k in (0, 1)
    )
    model = fitted(options, train.recordings, train.states, train.fs)
    errors = []
    for state, modes, second in zip(sampled, new.modes[1:], new.recordings[1:], strict=True):
        translation = translate(model, new.recordings[:1], target=state)[0]
        signals = {"translation": translation, "second recording": second}
        errors.append(modal_errors(modes, signals, new.fs))
    show(f"True modes of states {sampled} in {n_times} rows", modal_summary(pd.concat(errors)))


def window_speed(model, recording):
    window = [recording[:256]]
    times = {
        "source given": cpu_time(lambda: translate_all(model, window, source=0), 7),
        "source found": cpu_time(lambda: translate_all(model, window), 7),
    }
    show("One 256-row window to all states: ms of processor time", [pd.Series(times) * 1000])


def shared(options):
    n_joints, n_train, n_test = SIZES[options.size]
    train = make_grandstand(n_joints, n_train, excitation="shared", random_state=0)
    model = fitted(options, train.recordings, train.states, train.fs)
    del train
    rows = []
    for state in range(1, n_joints + 1):
        states = [0, state, state]
        test = make_grandstand(n_joints, n_test, states=states, excitation="shared", random_state=1)
        copy, truth, second = test.recordings
        translation = translate(model, [copy], target=state)[0]
        signals = {"copy": copy, "translation": translation, "second recording": second}
        rows.append({k: mmsc(x, truth, fs=test.fs, band=test.band) for k, x in signals.items()})
    show("Shared excitation (simulated): MMSC", pd.DataFrame(rows).agg(["mean", "min"]))
    window_speed(model, copy)


def measured(options, title, recordings, n_train, fs, band):
    model = fitted(options, [x[:n_train] for x in recordings.values()], list(recordings), fs)
    source, *targets = recordings
    copy, rows = recordings[source][n_train:], {}
    for target in targets:
        truth = recordings[target][n_train:]
        signals = {"copy": copy, "translation": translate(model, [copy], target=target)[0]}
        rows[f"{source} to {target}"] = {
            (label, name): metric(x, truth, fs=fs, band=band)
            for label, metric in {"dB": spectral_distance, "MMSC": mmsc}.items()
            for name, x in signals.items()
        }
    show(title, pd.DataFrame(rows).T)


def load_frame():
    """The six-storey frame's cases, over the stretch in which it is shaken."""
    return {
        k: np.load(data_path("six_storey_frame", f"Case{k}.npy"))[1200:25900] for k in (1, 2, 8)
    }


def frame(options):
    measured(options, "Six-storey frame (measured)", load_frame(), 16_000, 200, (0.5, 25))


def qugs(options):
    sound, damaged = (np.load(data_path("qugs_fragment", f"{k}damaged.npy")) for k in ("un", ""))
    aligned = {0: sound[:-11_621], 1: damaged[11_621:]}
    measured(options, "QUGS fragment (measured)", aligned, 10_000, 1024, (8, 500))


def memory(options):
    n_joints, n_train, _ = SIZES[options.size]
    data = make_grandstand(n_joints, n_train, random_state=0)
    peak = peak_memory(lambda: fitted(options, data.recordings, data.states, data.fs))
    share = 1 + peak / data.recordings.nbytes
    print(f"Peak memory of windowing and fitting, the data included: {share:.2f} times the data.")


def setting(text):
    name, value = text.split("=", 1)
    return name, ast.literal_eval(value)


if __name__ == "__main__":
    studies = {
        study.__name__: study for study in (independent, long_modes, shared, frame, qugs, memory)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--translator", default="SpectralTranslator")
    parser.add_argument("--data", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--size", choices=SIZES, default="full", help="of the simulated data")
    parser.add_argument("--set", nargs="*", type=setting, default=[], metavar="PARAMETER=VALUE")
    options = parser.parse_args()
    options.set = dict(options.set)
    for name in options.data:
        studies[name](options)
