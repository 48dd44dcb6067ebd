"""
Fill in dead sensors
====================

*Five of my thirty sensors have failed. Can the others stand in for them?*
"""

# %%
# The reconstructor learns from a recording made while every sensor worked.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import shmkit
from shmkit.datasets import make_grandstand
from shmkit.metrics import mmsc

data = make_grandstand(30, 16_384, states=[0, 0, 12], random_state=0)  # simulated
time = pd.Index(np.arange(16_384) / data.fs, name="time")
names = [f"joint {k}" for k in range(1, 31)]
complete, healthy, damaged = (pd.DataFrame(x, time, names) for x in data.recordings)

dead = ["joint 3", "joint 8", "joint 12", "joint 19", "joint 27"]
reconstructor = shmkit.SensorReconstructor(missing=dead).fit([complete])

# %%
# The dead columns may hold anything. The filling describes the structure as it was in training,
# so it is less exact once a joint has come loose.
figure, axes = plt.subplots(2, sharex=True, sharey=True, figsize=(7, 4), layout="constrained")
for ax, (state, truth) in zip(
    axes, {"Healthy": healthy, "Joint 12 loose": damaged}.items(), strict=True
):
    broken = truth.assign(**dict.fromkeys(dead, np.nan))
    filled = reconstructor.transform([broken])[0]
    coherence = mmsc(filled[dead], truth[dead], fs=data.fs, band=data.band)
    print(f"{state}: MMSC {coherence:.3f}, R² {reconstructor.score([truth]):.3f}")
    ax.plot(truth.loc[1:1.1, "joint 12"], color="black", label="Measured")
    ax.plot(filled.loc[1:1.1, "joint 12"], "--", color="#D55E00", label="Filled in")
    ax.set(title=state, ylabel="Joint 12 (m/s²)")
axes[1].set_xlabel("Time (s)")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
plt.show()
