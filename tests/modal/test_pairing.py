import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from shmkit import SSI, Modes, pair_modes


def test_a_row_of_the_papers_table_7():
    real, synthetic = (Modes([76.0], [zeta], [[1], [2]]) for zeta in (0.01444, 0.05))
    row = pair_modes(real, synthetic).iloc[0]
    assert row["frequency_difference"] == 0
    assert row["damping_difference"] == pytest.approx(246.2, abs=0.1)


def test_crossed_modes_follow_their_shapes_and_strays_are_shown():
    reference = Modes([10, 10.2, 30], [0.01, np.nan, 0.03], np.eye(4)[:, :3])
    other = Modes([9.9, 10.1, 20], 0.02, 1j * np.eye(4)[:, [1, 0, 3]])
    table = pair_modes(reference, other)
    assert table["mode"].fillna(0).tolist() == [1, 2, 0, 3]
    assert table["other_mode"].fillna(0).tolist() == [2, 1, 3, 0]
    assert table["paired"].tolist() == [True, True, False, False]
    np.testing.assert_allclose(table["damping_difference"], [100, np.nan, np.nan, np.nan])


def test_one_sensor_pairs_by_frequency():
    reference, other = Modes([10, 10.6], 0.01, [[1, 1]]), Modes([10.6, 11.4], 0.01, [[1, 1]])
    paired = pair_modes(reference, other).query("paired")
    assert paired[["frequency", "other_frequency"]].to_numpy().tolist() == [[10.6, 10.6]]


def test_empty_sets():
    some = Modes([10, 20], 0.01, np.eye(2))
    for sets in [(some, some[:0]), (some[:0], some), (some[:0], some[:0])]:
        table = pair_modes(*sets)
        assert len(table) == sum(map(len, sets))
        assert not table["paired"].any()


def test_bad_input_is_named():
    some = Modes([10, 20], 0.01, np.eye(2))
    with pytest.raises(TypeError, match="other must be Modes"):
        pair_modes(some, [10, 20])
    with pytest.raises(NotFittedError):
        pair_modes(SSI(100), some)
    with pytest.raises(ValueError, match="2 sensors"):
        pair_modes(some, Modes([10], 0.01, np.ones((3, 1))))
    with pytest.raises(ValueError, match="shapes of shape"):
        Modes([10, 20], 0.01, np.ones((2, 3)))
