"""Scaling and windowing of vibration recordings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._base import COUNT, N_JOBS, SampleTransformer, map_parallel
from .._samples import Sample, object_array, require_rows

_FOLD, _CACHED_VALUES = 64, 2**17


class MinMaxWindower(SampleTransformer):
    """Scale each sensor to [-1, 1] and present each recording as windows.

    The range of a sensor is taken over all the training recordings, so differences in amplitude
    between them survive. Later values outside it are not clipped.

    Parameters
    ----------
    window : int, default=256
        Rows in a window.
    step : int, optional
        Rows between the starts of two windows; by default ``window``.
    n_jobs : int, optional
        Recordings handled at once.

    Attributes
    ----------
    data_min_, data_max_ : ndarray of shape (n_sensors,)

    Examples
    --------
    >>> import numpy as np
    >>> recording = np.random.default_rng(0).normal(size=(1000, 3))
    >>> windower = MinMaxWindower(256)
    >>> windows = windower.fit_transform([recording])
    >>> np.asarray(windows[0]).shape
    (3, 256, 3)
    >>> np.allclose(windower.inverse_transform(windows)[0], recording)
    True
    """

    _sample_kind = "recording"
    _parameter_constraints = {"window": [COUNT], "step": [COUNT, None], "n_jobs": N_JOBS}

    def __init__(
        self, window: int = 256, step: int | None = None, *, n_jobs: int | None = None
    ) -> None:
        self.window = window
        self.step = step
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find each sensor's range over the recordings ``X``."""
        recordings = self._fit_samples(X)
        require_rows(recordings, self.window, "one window")
        extremes = np.concatenate(map_parallel(_extremes, recordings, self.n_jobs))
        self.data_min_, self.data_max_ = extremes.min(axis=0), extremes.max(axis=0)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """One :class:`~shmkit.Windows` for each recording."""
        recordings = self._samples(X)
        require_rows(recordings, self.window, "one window")
        windowing = (int(self.window), int(self.step or self.window))

        def scale(recording: Sample) -> Any:
            scaled = _allocate(recording)
            for block, out, (origin, half_range, shift) in self._pieces(recording, scaled):
                np.subtract(block, origin, out=out)
                out /= half_range
                out -= shift
            of_vector = recording.of_vector or recording.came_as == "vector"
            cut = replace(recording, windowing=windowing, came_as="windows", of_vector=of_vector)
            return cut.like(scaled)

        return object_array(map_parallel(scale, recordings, self.n_jobs))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Whole recordings in their physical units, with the tail that fills no window."""
        recordings = self._samples(X)

        def restore(recording: Sample) -> Any:
            restored = _allocate(recording)
            for block, out, (origin, half_range, shift) in self._pieces(recording, restored):
                np.add(block, shift, out=out)
                out *= half_range
                out += origin
            if recording.windowing is not None:
                recording = replace(recording, windowing=None, came_as="table")
            if recording.of_vector:
                recording = replace(recording, came_as="vector")
            return recording.like(restored)

        return object_array(map_parallel(restore, recordings, self.n_jobs))

    def _pieces(self, recording: Sample, out: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Folded rows of a recording and of ``out``, with their origin, half range and shift.

        ``(x - origin) / half_range - shift`` is exactly ±1 at the extremes, and 0 if dead.
        """
        origin = self.data_min_.astype(out.dtype)
        half_range = (self.data_max_.astype(out.dtype) - origin) / 2
        live = half_range > 0
        scaling = np.array([origin, np.where(live, half_range, 1), live], out.dtype)
        tiled = np.tile(scaling, _FOLD)
        x = recording.values
        for block, result in zip(_folded(x, x), _folded(out, x), strict=True):
            yield block, result, tiled[:, : block.shape[1]]


def _by_column(x: np.ndarray) -> bool:
    """Whether each channel lies together in memory, as in a DataFrame."""
    return abs(x.strides[0]) < abs(x.strides[1])


def _allocate(recording: Sample) -> np.ndarray:
    out = recording.allocate()
    return out.reshape(out.shape[::-1]).T if _by_column(recording.values) else out


def _folded(x: np.ndarray, like: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks of ``x`` with many rows side by side, since NumPy is slow on narrow rows."""
    fold = 1 if _by_column(like) else _FOLD
    width, whole = fold * x.shape[1], len(x) // fold * fold
    step = max(8192, _CACHED_VALUES // width * fold)
    for start in range(0, whole, step):
        yield x[start : min(start + step, whole)].reshape(-1, width)
    if whole < len(x):
        yield x[whole:]


def _extremes(recording: Sample) -> np.ndarray:
    """Each sensor's least and greatest value."""
    least, greatest = np.tile(recording.values[0], (2, _FOLD))
    for block in _folded(recording.values, recording.values):
        columns = slice(block.shape[1])
        np.minimum(least[columns], block.min(axis=0), out=least[columns])
        np.maximum(greatest[columns], block.max(axis=0), out=greatest[columns])
    return np.array(
        [least.reshape(_FOLD, -1).min(axis=0), greatest.reshape(_FOLD, -1).max(axis=0)], float
    )
