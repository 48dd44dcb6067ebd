"""Filling in dead sensors from the live ones."""

from typing import Any, Self

import numpy as np

from .._base import COUNT, N_JOBS, StrOptions, map_parallel
from .._samples import Sample, check_finite, object_array, require_rows
from ..metrics._fidelity import live_channels
from ._autoregression import add_noise_floor, autocovariances, lag_limit, pooled_scale
from ._base import RecordingTransformer
from ._map import LEAST_ROWS, check_size, mean_offset
from ._wiener import fit_wiener, prediction_errors


class SensorReconstructor(RecordingTransformer):
    """Fill in missing sensors from the past and future samples of the others.

    It learns a Wiener filter from complete recordings of the same structure.

    Parameters
    ----------
    missing : column or list of columns
        Positions, or names if the training recordings have them. An integer is a name if a
        column has it for its name. In ``transform`` these columns may hold anything, NaN included.
    fs : float, default=1.0
        Sampling rate in Hz. The default leaves it unstated; a time index then supplies it.
    reach : "auto" or int, default="auto"
        Rows that the filter looks back and ahead; by default as many as lower the error.
    n_jobs : int, optional
        Recordings handled at once.

    Attributes
    ----------
    missing_ : ndarray of int
        Positions of the missing columns.
    explained_variance_ratio_ : ndarray of shape (n_missing,)
        The share of each that the others are expected to explain in a like recording.
    reach_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from shmkit.datasets import make_grandstand
    >>> complete, truth = make_grandstand(8, states=[0, 0], random_state=0).recordings
    >>> broken = truth.copy()
    >>> broken[:, 3] = np.nan
    >>> filled = SensorReconstructor(missing=[3]).fit([complete]).transform([broken])[0]
    >>> print(f"{np.corrcoef(filled[:, 3], truth[:, 3])[0, 1]:.2f}")
    1.00
    """

    _parameter_constraints = {
        **RecordingTransformer._parameter_constraints,
        "missing": "no_validation",
        "reach": [COUNT, StrOptions({"auto"})],
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        missing: Any = None,
        fs: float = 1.0,
        *,
        reach: int | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.missing = missing
        self.fs = fs
        self.reach = reach
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from complete recordings, of one state or of several. ``y`` is ignored."""
        recordings = self._fit_samples(X)
        require_rows(recordings, *LEAST_ROWS)
        missing, rate = self._missing_positions(), self._rate(recordings)
        signals = [recording.values for recording in recordings]
        check_size(signals)
        inputs = _live_inputs(recordings, missing)
        reach = None if isinstance(self.reach, str) else self.reach
        max_lag = lag_limit([signals], None if reach is None else 2 * reach, f"reach={reach}")
        covariances, n_rows = autocovariances(signals, max(2, max_lag // 2 * 2), self.n_jobs)
        variances = np.diag(covariances[0]).copy()
        scale = pooled_scale(variances[None])
        covariances /= np.outer(scale, scale)
        add_noise_floor(covariances)
        errors = prediction_errors(covariances, inputs, missing, n_rows)
        reach = reach or 1 + int(np.argmin(np.log(errors[1:]).sum(axis=1)))

        self.missing_, self.reach_, self.fs_ = missing, reach, rate
        self.explained_variance_ratio_ = np.maximum(1 - errors[reach], 0)
        self.mean_, self.scale_ = mean_offset(signals), scale
        self.covariances_ = covariances[: 2 * reach + 1].copy()
        self.filter_ = fit_wiener(covariances, inputs, missing, reach)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The recordings at their full width, with the missing columns filled in.

        Any other sensor that has gone constant since ``fit`` is left as it is, and is not used.
        """
        recordings = self._samples(X, finite=False)
        filled = map_parallel(self._fill, recordings, self.n_jobs)
        return object_array(x.like(values) for x, values in zip(recordings, filled, strict=True))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean R² of the missing columns, on complete recordings."""

        def squares(recording: Sample) -> np.ndarray:
            truth = recording.values[:, self.missing_].astype(float)
            error = self._fill(recording)[:, self.missing_] - truth
            return len(truth) * np.array([error.var(axis=0), truth.var(axis=0)])

        error, spread = np.sum(map_parallel(squares, self._samples(X), self.n_jobs), axis=0)
        if not spread.all():
            raise ValueError("A missing column is constant in X, so there is no truth to score by.")
        return float(np.mean(1 - error / spread))

    def _fill(self, recording: Sample) -> np.ndarray:
        check_finite(recording, skip=self.missing_)
        filled = recording.allocate()
        for rows in recording.blocks():
            filled[rows] = recording.values[rows]
            filled[rows, self.missing_] = 0
        wiener = self.filter_
        inputs = wiener.inputs[live_channels(filled)[wiener.inputs]]
        if not inputs.size:
            raise ValueError(f"{recording.name} has no live sensor to fill the missing ones from.")
        if len(inputs) < len(wiener.inputs):
            wiener = fit_wiener(self.covariances_, inputs, self.missing_, self.reach_)
        scale, mean = self.scale_[self.missing_], self.mean_[self.missing_]
        for rows, block in wiener.apply(filled, self.scale_):
            filled[rows, self.missing_] = block * scale + mean
        return filled

    def _missing_positions(self) -> np.ndarray:
        wanted = [] if self.missing is None else np.array(self.missing, object, ndmin=1).tolist()
        names = getattr(self, "feature_names_in_", np.array([])).tolist()
        width, positions = self.n_features_in_, []
        for column in wanted:
            is_position = isinstance(column, int | np.integer) and -width <= column < width
            if isinstance(column, bool) or not (column in names or is_position):
                choices = f" or a name among {names[:8]}" if names else ""
                raise ValueError(
                    f"missing holds {column!r}, but each entry must be a position below "
                    f"{width}{choices}."
                )
            positions.append(names.index(column) if column in names else column % width)
        if not positions:
            raise ValueError("Name the columns to fill in, such as missing=[2, 7].")
        return np.array(list(dict.fromkeys(positions)))


def _live_inputs(recordings: list[Sample], missing: np.ndarray) -> np.ndarray:
    """The columns to fill from, once it is clear that the recordings are complete."""
    live = np.array([live_channels(recording.values) for recording in recordings])
    for position, channel in np.argwhere(live.any(axis=0) & ~live).tolist():
        recording = recordings[position]
        raise ValueError(
            f"{recording.name}, column {recording.column_name(channel)!r} is constant, though it "
            "is live in other recordings. Fit on complete recordings only."
        )
    inputs = np.setdiff1d(np.flatnonzero(live[0]), missing)
    if not inputs.size:
        raise ValueError("Every column is missing or constant: none is left to fill them from.")
    return inputs
