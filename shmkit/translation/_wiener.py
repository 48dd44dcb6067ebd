"""The two-sided Wiener filter from some channels to others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ._autoregression import as_taps, block_toeplitz, yule_walker
from ._filters import convolve, read_padded, recurse
from ._state_filter import row_blocks


@dataclass(frozen=True, eq=False)
class WienerFilter:
    taps: np.ndarray  # (2 * reach + 1, n_outputs, n_inputs), centred on lag 0
    forward: np.ndarray  # autoregressions of the inputs, which continue them past their ends
    backward: np.ndarray

    def apply(
        self, x: np.ndarray, offset: np.ndarray, inputs: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of rows and their outputs, from the columns ``inputs`` of ``x - offset``."""
        reach, order = len(self.taps) // 2, len(self.forward)

        def read(start: int, stop: int) -> np.ndarray:
            return read_padded(x, start, stop, offset)[:, inputs]

        # The taps cancel each other, so an abrupt end would show as a spike.
        silence = np.zeros((reach, len(inputs)))
        before = recurse(silence, self.backward, read(0, order)[::-1])[::-1]
        after = recurse(silence, self.forward, read(len(x) - order, len(x)))
        for rows in row_blocks(0, len(x), x.shape[1]):
            inside = read(max(rows.start - reach, 0), min(rows.stop + reach, len(x)))
            ahead = max(rows.stop + reach - len(x), 0)
            yield (
                rows,
                convolve(np.vstack([before[rows.start :], inside, after[:ahead]]), self.taps),
            )


def fit_wiener(
    covariances: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, reach: int, scale: np.ndarray
) -> WienerFilter:
    """The least-squares filter for ``x``, given the autocovariances of ``x / scale``."""
    factor, projections = _regression(covariances, inputs, outputs, np.arange(-reach, reach + 1))
    weights = scipy.linalg.solve_triangular(factor, projections, trans="T", lower=True)
    own = covariances[: reach + 1, inputs[:, None], inputs]
    units = np.outer(scale, 1 / scale[inputs])
    forward, backward = (yule_walker(c).coefficients * units[inputs] for c in (own, own.mT))
    return WienerFilter(as_taps(weights, len(inputs)) * units[outputs], forward, backward)


def prediction_errors(
    covariances: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, n_rows: float
) -> np.ndarray:
    """Akaike's final prediction error of each output at each reach from 0, as a share of it."""
    lags = np.arange(len(covariances)) - len(covariances) // 2
    # With the nearest lags first, one factorisation holds the regressions of every reach.
    projections = _regression(covariances, inputs, outputs, lags[np.argsort(np.abs(lags))])[1]
    counts = np.arange(1, len(lags) + 1, 2) * len(inputs)
    explained = np.cumsum(projections**2, axis=0)[counts - 1] / np.diag(covariances[0])[outputs]
    return (1 - explained) * ((n_rows + counts) / np.maximum(n_rows - counts, 1))[:, None]


def _regression(
    covariances: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, lags: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Cholesky factor of the inputs at these lags, and the outputs' projections on it."""
    n_channels, reach = covariances.shape[1], len(lags) // 2
    matrix = block_toeplitz(covariances[: len(lags)])
    regressors = ((lags[:, None] + reach) * n_channels + inputs).ravel()
    factor = scipy.linalg.cholesky(matrix[np.ix_(regressors, regressors)], lower=True)
    cross = matrix[np.ix_(regressors, reach * n_channels + outputs)]
    return factor, scipy.linalg.solve_triangular(factor, cross, lower=True)
