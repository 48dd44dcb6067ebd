"""
Make the most of a few seconds of damage
========================================

*I have a long healthy record, but two seconds of each damaged state. Can I train a classifier?*
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shmkit
from shmkit.datasets import make_grandstand

frame = {"n_joints": 12, "severity": 0.1}  # simulated
healthy = make_grandstand(**frame, n_times=32_768, states=[0], random_state=0)
damaged = make_grandstand(**frame, n_times=2048, states=range(1, 13), random_state=1)
X, y = [*healthy.recordings, *damaged.recordings], np.arange(13)

later = make_grandstand(**frame, n_times=16_384, random_state=2)
test = shmkit.split_recordings(later.recordings, later.states, n_blocks=16)

# %%
# ``TransferTranslator`` learns each state as a small change from the healthy one, which takes
# little data. ``augment`` then applies each change to the whole healthy record. The classifier
# reads clips of one second, which overlap so that the real data are used in full.
translator = shmkit.TransferTranslator(fs=healthy.fs).fit(X, y)
clips, labels = shmkit.augment(translator, X, y, length=1024, step=256)
n_real = sum((len(x) - 1024) // 256 + 1 for x in X)  # the real clips come first

errors = {}
for name, used in {"Real clips alone": slice(n_real), "With translations": slice(None)}.items():
    classifier = make_pipeline(
        shmkit.SpectralFeatures(healthy.fs, band=healthy.band),
        StandardScaler(),
        LogisticRegression(class_weight="balanced"),
    ).fit(clips[used], labels[used])
    errors[name] = 100 * (1 - classifier.score(*test))
    print(f"{name}: {errors[name]:.0f}% of new clips get the wrong state")

_, ax = plt.subplots(figsize=(6, 2), layout="constrained")
ax.bar_label(ax.barh(list(errors), list(errors.values()), color="#0072B2"), fmt="%.0f%%", padding=3)
ax.set(xlabel="Error on new recordings (%)", ylim=(1.6, -0.6))
ax.margins(x=0.1)
plt.show()
