"""
Search the network's loss weights
=================================

*I have one recording of each damage state. How do I choose the weights λ?*
"""

# %%
# A simulated frame whose loose bolts rattle. The shaker plays the same signal in every state, which
# MMSC needs; without that, score by spectral distance alone.
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline

import shmkit
from shmkit import plot
from shmkit.datasets import make_grandstand
from shmkit.metrics import mmsc_scorer, spectral_scorer

data = make_grandstand(4, 8192, states=[0, 2, 3], rattle=True, excitation="shared", random_state=0)

# %%
# Cut each recording in two, so that a fold holds out the same stretch of every state. By default
# the network is dropped wherever it does not beat its closed-form start, and then all weights tie:
# ``keep_best=False`` shows their effect.
gan = shmkit.StarGANTranslator(
    fs=data.fs, max_epochs=2, batch_size=16, keep_best=False, random_state=0
)
search = GridSearchCV(
    Pipeline([("window", shmkit.MinMaxWindower(256)), ("gan", gan)]),
    {"gan__lambda_freq": [1, 15], "gan__lambda_cycle": [1, 10]},
    scoring={"mmsc": mmsc_scorer, "spectral": spectral_scorer},
    refit="spectral",
    cv=StratifiedKFold(2),
    n_jobs=2,
)
search.fit(*shmkit.split_recordings(data.recordings, data.states, n_blocks=2))
print(pd.DataFrame(search.cv_results_).filter(regex="param_|mean_test").round(3).to_string())

# %%
_, axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
plot.sensitivity(search, ax=axes[0, 0])
plot.all_states(search, data.recordings[0], fs=data.fs, sensor=1, unit="m/s²", ax=axes[0, 1])
plot.losses(search, ax=axes[1, 0])
plot.lambdas(search, ax=axes[1, 1])
plt.show()
