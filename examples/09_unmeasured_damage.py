"""
Train for damage that was never measured
========================================

*Nobody may loosen a bolt on my structure. Can I still train a locator for it?*
"""

# %%
# A model of the structure gives recordings of every state. The real structure is simulated too,
# with each mass and spring 8% off, and only its healthy recording is used for training.
import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shmkit
from shmkit import plot
from shmkit.datasets import make_grandstand

model = make_grandstand(12, 32_768, severity=0.07, random_state=0)
real = {"n_joints": 12, "severity": 0.07, "mismatch": 0.08}
healthy = make_grandstand(**real, n_times=32_768, states=[0], random_state=1).recordings

transfer = shmkit.TransferTranslator(fs=model.fs).fit(model.recordings, model.states)
transfer.adapt(healthy)

# %%
# ``augment`` translates the healthy recording to every state, and cuts labelled clips of 4 s.
training_sets = {
    "the model's recordings": shmkit.split_recordings(model.recordings, model.states, n_blocks=8),
    "transferred damage": shmkit.augment(transfer, healthy, length=4096),
}
damaged = make_grandstand(**real, n_times=16_384, random_state=2)  # for testing only
test = shmkit.split_recordings(damaged.recordings, damaged.states, n_blocks=4)
for name, (X, y) in training_sets.items():
    features = shmkit.SpectralFeatures(model.fs, band=model.band)
    locator = make_pipeline(features, StandardScaler(), LogisticRegression()).fit(X, y)
    print(f"Trained on {name}: {locator.score(*test):.0%} of real clips get the right state")

# %%
# The synthetic recording has the peaks of the real structure with joint 6 loose.
synthetic = shmkit.translate(transfer, healthy, target=6)[0]
signals = damaged.recordings[6], synthetic, healthy[0]
plot.spectra(*signals, fs=model.fs, sensor=5, band=(40, 180), unit="m/s²")
plt.show()
