"""
Follow a running test
=====================

*My coupon was hit by something that no training coupon saw. How does the forecast change as its
hits come in?*
"""

# %%
import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

import shmkit
from shmkit import plot
from shmkit.datasets import make_fatigue_campaign

coupons = make_fatigue_campaign(11, 4, random_state=0)  # simulated
model = make_pipeline(
    shmkit.AEStatFeatures(window=500),
    shmkit.PCAResidualQ(healthy=10_000),
    shmkit.AHSMMRegressor(),
).fit(coupons.unimpacted)
hits, life, impacts = coupons.impacted[3], coupons.impacted_lifetimes[3], coupons.impacts[3]

# %%
# There is no separate live mode. Predict on the hits so far, and read the last row.
for now in range(10_000, int(life), 10_000):
    latest = shmkit.predict_distribution(model, [hits.loc[:now]])[0][-1]
    (lower,), (upper,) = latest.interval(0.95)
    print(
        f"cycle {now:,}: {lower:,.0f} to {upper:,.0f} cycles left (truly {life - now:,.0f}); "
        f"{latest.reliability(10_000)[0]:.0%} to last 10,000 more"
    )

# %%
# No row depends on a later one, so a prediction on the whole history replays what was known at
# each time. The coupon runs through its damage states early, and the model shortens those ahead.
_, axes = plt.subplot_mosaic("aa;bc", figsize=(9, 6.5), layout="constrained")
rul = shmkit.predict_distribution(model, [hits])[0]
plot.rul(rul, life, events=impacts, unit="cycles", ax=axes["a"])
plot.damage_states(model, hits, unit="cycles", ax=axes["b"])
plot.sojourns(model, unit="cycles", ax=axes["c"])
plt.show()
