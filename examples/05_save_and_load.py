"""
Save a model and load it elsewhere
==================================

*I fitted a model on my workstation. How do I take it to the test rig's computer?*
"""

# %%
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

import shmkit
from shmkit import plot
from shmkit.datasets import make_fatigue_campaign

*failed, running = make_fatigue_campaign(12, 0, random_state=1).unimpacted  # simulated
running = running.loc[:60_000]
model = make_pipeline(
    shmkit.AEStatFeatures(window=500),
    shmkit.PCAResidualQ(healthy=10_000),
    shmkit.AHSMMRegressor(),
).fit(failed)

# %%
# One file holds the whole pipeline. Unlike a pickle, it runs no code when it loads, and later
# releases of shmkit will open it. Name any steps of your own: ``load(file, trusted=[MyStep])``.
with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "coupon_model.shm")
    shmkit.save(model, file)
    print(f"{file.name}: {file.stat().st_size / 1000:.0f} kB")
    loaded = shmkit.load(file)

before, after = (shmkit.predict_distribution(each, [running])[0] for each in (model, loaded))
print("Identical predictions:", before.to_frame().equals(after.to_frame()))

plot.rul(after, unit="cycles")
plt.show()
