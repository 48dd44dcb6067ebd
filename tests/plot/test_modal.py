import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from shmkit import FDD, SSI, plot
from shmkit.datasets import make_grandstand
from shmkit.metrics import mac

NOT_A_FORMULA = r"$\frac$ _x"


@pytest.fixture(scope="module")
def frame():
    return make_grandstand(4, 16384, states=[0], random_state=0)


@pytest.fixture(scope="module")
def ssi(frame):
    return SSI(1024).fit(frame.recordings)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata()


def test_singular_values_mark_each_mode_above_its_peak(frame, ax):
    fdd = FDD(1024).fit(frame.recordings)
    assert plot.singular_values(fdd, n_values=9, ax=ax) is ax
    marks, curve = drawn(ax, "Mode"), drawn(ax, "Value 1")
    np.testing.assert_allclose(marks[:, 0], frame.modes[0].frequency, rtol=0.02)
    assert np.all(marks[:, 1] > np.interp(marks[:, 0], *curve.T))
    assert ax.get_xlabel() == "Frequency (Hz)"


def test_stabilisation_draws_every_pole_of_the_band_once(ssi, ax):
    assert plot.stabilisation(ssi, band=(50, 100), ax=ax) is ax
    frequency = ssi.stabilisation_["frequency"]
    kept, rejected = drawn(ax, "Pole of a mode"), drawn(ax, "Rejected pole")
    assert len(kept) + len(rejected) == np.sum((frequency >= 50) & (frequency <= 100))
    assert np.abs(kept[:, :1] - ssi.modes_.frequency).min(axis=1).max() < 1


@pytest.mark.parametrize("function", [plot.singular_values, plot.stabilisation])
def test_noise_without_modes_is_drawn(function, ax):
    function(SSI(100).fit(np.random.default_rng(0).normal(size=(1, 2000, 1))), ax=ax)
    assert ax.get_xlim() == (0, 50)


def test_mac_matrix(frame, ssi, ax):
    assert plot.mac_matrix(frame.modes[0][:3], ssi, names=(NOT_A_FORMULA, "SSI"), ax=ax) is ax
    np.testing.assert_allclose(ax.images[0].get_array(), mac(frame.modes[0][:3], ssi.modes_))
    assert ax.get_ylabel().startswith(NOT_A_FORMULA)


def test_damage_scores(frame, ax):
    scores = pd.Series([0.1, 0.2, 0.9, 0.0], [NOT_A_FORMULA, "b", "c", "d"])
    assert plot.damage_scores(scores, frame.coordinates, frame.connectivity, damaged=1, ax=ax) is ax
    assert np.array_equal(drawn(ax, "Highest score")[0], frame.coordinates[2])
    assert np.array_equal(drawn(ax, "True damage")[0], frame.coordinates[1])
    assert [text.get_text() for text in ax.texts] == scores.index.tolist()


def test_bad_input_is_named(frame, ssi):
    with pytest.raises(TypeError, match="fitted SSI; got FDD"):
        plot.stabilisation(FDD(1024))
    with pytest.raises(ValueError, match="no modes"):
        plot.mac_matrix(ssi.modes_[:0])
    with pytest.raises(ValueError, match="one recording's"):
        plot.damage_scores(np.ones((2, 4)), frame.coordinates)
    with pytest.raises(ValueError, match="connectivity"):
        plot.damage_scores(np.ones(4), frame.coordinates, [[0, 4]])
