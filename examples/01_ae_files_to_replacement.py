"""
From AE files to a replacement date
===================================

*I have the hit files of eleven coupons that were fatigued to failure, and of one that is still on
the rig. When must it come off?*
"""

# %%
# Simulated hits stand in for your files. ``read_hits`` takes Vallen ``.pridb``, Mistras ``.DTA``
# and AEwin exports in the same way.
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline

import shmkit
from shmkit import plot
from shmkit.datasets import make_fatigue_campaign
from shmkit.io import read_hits

LOAD_FREQUENCY = 5  # Hz

coupons = make_fatigue_campaign(12, 0, hits_per_life=5000, random_state=0).unimpacted
coupons[-1] = coupons[-1].loc[:60_000]
with tempfile.TemporaryDirectory() as folder:
    for number, hits in enumerate(coupons):
        table = hits.set_axis(pd.Index(hits.index / LOAD_FREQUENCY, name="time [s]"))
        table = table.rename(columns={"rise_time": "rise time [s]", "duration": "duration [s]"})
        table.to_csv(Path(folder, f"coupon_{number:02}.csv"))

    files = sorted(Path(folder).glob("*.csv"))
    *failed, running = [read_hits(file, load_frequency=LOAD_FREQUENCY) for file in files]

# %%
# Hits become statistics of each 1,000 cycles, then one health indicator, then a distribution of the
# remaining life. With no ``y``, each training file ends in failure.
model = make_pipeline(
    shmkit.AEStatFeatures(window=1000),
    shmkit.HealthIndexFusion(),
    shmkit.StackedRULRegressor(),
).fit(failed)
rul = shmkit.predict_distribution(model, [running])[0]
print(rul[-1].to_frame().round())

# %%
# Two ways to decide: by the risk that you accept, or by what a failure costs.
now = pd.Timestamp("2030-03-01 08:00")
for rule, cycle in {
    "90% reliability": shmkit.latest_replacement(rul, reliability=0.9)[-1],
    "a failure costs 10 replacements": shmkit.cheapest_replacement(rul, cost_ratio=10)[-1],
}.items():
    due = now + pd.Timedelta(seconds=(cycle - rul.time[-1]) / LOAD_FREQUENCY)
    print(f"{rule}: replace by cycle {cycle:,.0f}, which is {due:%d %B, %H:%M}")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
indicators = model[:-1].transform([*failed, running])
plot.histories(indicators, groups=["Failed"] * 11 + ["Running"], unit="cycles", ax=left)
plot.reliability(rul, at=[20_000, 40_000, 60_000], unit="cycles", ax=right)
plt.show()
