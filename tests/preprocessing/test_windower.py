import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler

from shmkit import MinMaxWindower, split_recordings


def recordings(*lengths):
    rng = np.random.default_rng(0)
    return [rng.normal([5, -2, 0], [1, 30, 1e-4], (n, 3)) for n in lengths]


@pytest.mark.parametrize(("step", "order"), [(None, "C"), (7, "F"), (100, "C")])
def test_windows_are_slices_of_sklearns_scaling(step, order):
    *train, new = (np.asarray(x, order=order) for x in recordings(100_001, 470, 333))
    new = 3 * new  # outside the fitted range, and not to be clipped
    windower = MinMaxWindower(64, step).fit(train)
    scaled = MinMaxScaler((-1, 1)).fit(np.vstack(train)).transform(new)
    expected = [scaled[start : start + 64] for start in range(0, 333 - 63, step or 64)]
    windows = windower.transform([new])
    np.testing.assert_allclose(np.asarray(windows[0]), expected, atol=1e-12)
    np.testing.assert_allclose(windower.inverse_transform(windows)[0], new, atol=1e-12)


def test_a_plain_array_of_overlapping_windows_is_joined_again():
    (x,) = recordings(160)
    windower = MinMaxWindower(64, 16).fit([x])
    windows = np.asarray(windower.transform([x])[0])
    np.testing.assert_allclose(windower.inverse_transform([windows])[0], x)


def test_frames_series_and_dead_channels_come_back_as_they_were():
    frame = pd.DataFrame(recordings(100)[0], np.arange(100) / 8, list("abc")).assign(b=4.0)
    windower = MinMaxWindower(32)
    windows = windower.fit_transform([frame])
    assert not np.asarray(windows[0])[..., 1].any()
    pd.testing.assert_frame_equal(windower.inverse_transform(windows)[0], frame)
    restored = windower.inverse_transform(windower.fit_transform([frame["a"]]))[0]
    pd.testing.assert_series_equal(restored, frame["a"])


def test_a_recording_shorter_than_a_window_is_named():
    with pytest.raises(ValueError, match=r"Sample 1 has 20 rows.*one window \(32\)"):
        MinMaxWindower(32).fit(recordings(100, 20))


def test_stratified_folds_hold_out_the_same_stretch_of_every_recording():
    clock = np.arange(900.0)
    X = [np.column_stack([clock, np.full(900, k)]) for k in range(4)]
    blocks, labels = split_recordings(X, ["b", "a", "b", "a"], n_blocks=3)
    assert all(label == "ba"[int(x[0, 1]) % 2] for x, label in zip(blocks, labels, strict=True))
    for fold, (_, test) in enumerate(StratifiedKFold(3).split(blocks, labels)):
        assert sorted(x[0, 1] for x in blocks[test]) == [0, 1, 2, 3]
        assert all(np.array_equal(x[:, 0], clock[300 * fold :][:300]) for x in blocks[test])


def test_splitting_loses_no_row_and_keeps_the_index():
    frame = pd.DataFrame(recordings(101)[0], np.arange(101) / 4)
    pd.testing.assert_frame_equal(pd.concat(split_recordings([frame], [0], n_blocks=4)[0]), frame)
    with pytest.raises(ValueError, match="n_blocks must be"):
        split_recordings([frame], [0], n_blocks=0)
