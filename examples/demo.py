"""Both workflows on simulated data, each beside its baseline. Figures go to ``output/``."""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

import shmkit
from shmkit import datasets, plot


def predict_remaining_life(ax):
    coupons = datasets.make_fatigue_campaign(random_state=0)
    model = make_pipeline(
        shmkit.AEStatFeatures(window=500),
        shmkit.PCAResidualQ(healthy=10_000),
        shmkit.AHSMMRegressor(),
    )
    print("\nRemaining life, in cycles: fitted on 11 simulated coupons, tested on 11 impacted ones")
    split = [(list(range(11)), list(range(11, 22)))]
    scores = shmkit.compare_models(
        {"AHSMM": model}, [*coupons.unimpacted, *coupons.impacted], cv=split
    )
    print(scores.round(2).to_string())

    rul = shmkit.predict_distribution(model.fit(coupons.unimpacted), [coupons.impacted[3]])[0]
    plot.rul(rul, coupons.impacted_lifetimes[3], events=coupons.impacts[3], unit="cycles", ax=ax)
    ax.set_title("Remaining life after two impacts (simulated)")


def translate_vibration(ax):
    frame = {"n_joints": 8, "n_times": 32_768}
    train = datasets.make_grandstand(**frame, states=[0, 3, 6], random_state=0)
    test = datasets.make_grandstand(**frame, states=[0, 3, 3, 6, 6], random_state=1)
    model = make_pipeline(
        shmkit.MinMaxWindower(256), shmkit.StarGANTranslator(fs=train.fs, random_state=0)
    )
    model.fit(train.recordings, train.states)
    print("\nNew recordings of a simulated frame, from healthy to a loose joint (dB and per cent)")
    report = shmkit.fidelity_report(model, test.recordings, test.states, band=train.band)
    columns = ["spectral_distance", "gap_closed", "frequency_error", "mac"]
    print(report[columns].round(3).to_string())

    healthy, damaged = test.recordings[:2]
    synthetic = shmkit.translate(model, [healthy], target=3)[0]
    plot.spectra(
        damaged, synthetic, healthy, fs=train.fs, sensor=2, band=train.band, unit="m/s²", ax=ax
    )
    ax.set_title("From healthy to a loose joint (simulated)")


if __name__ == "__main__":
    folder = Path("output")
    folder.mkdir(exist_ok=True)
    for workflow in (predict_remaining_life, translate_vibration):
        figure, ax = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
        workflow(ax)
        figure.savefig(file := folder / f"{workflow.__name__}.png", dpi=150)
        print(f"Saved {file}")
