"""The ends of a translated recording must look like its middle."""

import numpy as np
import pytest

from shmkit import SpectralTranslator
from shmkit.datasets import make_grandstand


@pytest.mark.parametrize("n_rows", [256, 16_384])
@pytest.mark.parametrize("rattle", [False, True])
def test_no_transient_at_either_end(rattle, n_rows):
    # A rattling target has power where the source has almost none, so the map's gain is large
    # there, and it amplifies whatever is made up beyond the recording's ends.
    train = make_grandstand(6, 16_384, states=[0, 3], rattle=rattle, random_state=0)
    healthy, real = make_grandstand(
        6, 16_384, states=[0, 3], rattle=rattle, random_state=1
    ).recordings
    model = SpectralTranslator(fs=train.fs).fit(train.recordings, train.states)
    synthetic = model.transform([healthy[:n_rows]], target=3, source=0)[0]
    assert np.abs(synthetic).max() < 1.5 * np.abs(real).max()
