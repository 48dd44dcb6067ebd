"""
Mix in plain scikit-learn steps
===============================

*Can I keep my own scaler and my gradient boosting, and still get intervals?*
"""

# %%
# ``Rowwise`` applies any transformer to the rows of each specimen. ``ConformalRULRegressor`` feeds
# trailing windows to any regressor, and takes its intervals from specimens left out.
import matplotlib.pyplot as plt
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import RobustScaler

import shmkit
from shmkit import plot
from shmkit.datasets import make_fatigue_campaign
from shmkit.metrics import crps_scorer

coupons = make_fatigue_campaign(20, 0, random_state=0).unimpacted  # simulated
histories = shmkit.AEStatFeatures(window=2000, domains="time").fit_transform(coupons)
train, test = histories[:15], histories[15:]

boosting = HistGradientBoostingRegressor(max_iter=40, max_depth=3)
pipeline = Pipeline(
    [
        ("select", shmkit.HealthIndicatorSelector()),
        ("scale", shmkit.Rowwise(RobustScaler())),
        ("rul", shmkit.ConformalRULRegressor(boosting, cv=3, random_state=0)),
    ]
)

# %%
# A search reaches the parameters of every step. Its folds never split a specimen.
grid = {"select__k": [2, 8], "rul__estimator__learning_rate": [0.05, 0.2]}
search = GridSearchCV(pipeline, grid, scoring=crps_scorer, cv=3).fit(train)
print(search.best_params_)
print(f"CRPS on new coupons: {-search.score(test):,.0f} cycles")
print(f"By age alone: {-shmkit.LifetimeRegressor().fit(train).score(test):,.0f} cycles")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
plot.indicator_scores(train, top=6, ax=left)
rul = shmkit.predict_distribution(search, test[:1])[0]
plot.rul(rul, lifetime=rul.time[-1], unit="cycles", ax=right)
plt.show()
