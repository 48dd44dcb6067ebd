"""
Check synthetic data by its modes
=================================

*Does my synthetic recording of a damaged structure vibrate like the real one?*

Translate a healthy recording, identify its modes, and pair them with those of a real recording of
the damaged state. The untranslated copy shows what doing nothing would score.
"""

import matplotlib.pyplot as plt
import pandas as pd

from shmkit import SSI, SpectralTranslator, pair_modes, plot, translate
from shmkit.datasets import make_grandstand

# %%
# A simulated frame of eight joints, healthy (state 0) and with joint 3 loose. The translator never
# sees the test recordings.
train, test = (
    make_grandstand(8, 131_072, states=[0, 3], noise=0.02, random_state=seed) for seed in (0, 1)
)
healthy, damaged = test.recordings
translator = SpectralTranslator(fs=train.fs).fit(train.recordings, train.states)
synthetic = translate(translator, [healthy], target=3)[0]

# %%
# ``SSI`` needs only the sampling rate. A mode is a column of poles that stays put as the order of
# the model grows.
real, translated, copy = (SSI(test.fs).fit([x]) for x in (damaged, synthetic, healthy))
plot.stabilisation(real)

# %%
# The singular values of the synthetic recording, with the modes that were found in it.
plot.singular_values(translated)

# %%
# Pair the modes. Differences are in per cent of the real values.
columns = ["frequency", "frequency_difference", "damping", "damping_difference", "mac"]
print(pair_modes(real, translated)[columns].round(3))

# %%
# The copy misses the real frequencies and shapes by far more. Damping hardly changes with this
# damage, and is the hardest thing for a translation to keep. The row of the simulator's truth shows
# the real recording's own errors.
errors = {
    name: pair_modes(real, other)[["frequency_difference", "damping_difference", "mac"]]
    .abs()
    .mean()
    for name, other in [("translation", translated), ("copy", copy), ("truth", test.modes[1])]
}
print(pd.DataFrame(errors).T.round(3))

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
plot.mac_matrix(real, translated, names=("Real", "Synthetic"), ax=left)
plot.mac_matrix(real, copy, names=("Real", "Untranslated copy"), ax=right)
plt.show()
