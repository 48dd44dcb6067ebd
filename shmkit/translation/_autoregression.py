"""A state's cross-spectral matrix, in the compact form of a vector autoregression.

``x[n] = sum(coefficients[k - 1] @ x[n - k]) + root @ e[n]``, where ``e`` is white with unit
covariance. Unlike Welch's estimate it has no frequency grid, so it keeps a light damping.
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.linalg

from .._alignment import edge_taper

_BLOCK_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class Autoregression:
    coefficients: np.ndarray  # (order, n_channels, n_channels)
    root: np.ndarray  # symmetric square root of the innovations' covariance

    @property
    def order(self) -> int:
        return len(self.coefficients)

    def whitening_taps(self) -> np.ndarray:
        """The filter from ``x`` to ``e``."""
        identity = np.eye(len(self.root))[None]
        return np.linalg.inv(self.root) @ np.concatenate([identity, -self.coefficients])


def block_rows(n_channels: int) -> int:
    return max(4096, _BLOCK_VALUES // n_channels)


def channel_means(x: np.ndarray) -> np.ndarray:
    """Exact for a constant channel, which therefore stays silent."""
    step, first = block_rows(x.shape[1]), x[0].astype(np.float64)
    blocks = (x[start : start + step] - first for start in range(0, len(x), step))
    return first + sum(np.ones(len(block)) @ block for block in blocks) / len(x)


def lag_products(x: np.ndarray, mean: np.ndarray, max_lag: int) -> tuple[np.ndarray, float]:
    """``sum(x[n + k] x[n]')`` for k up to ``max_lag``, and the number of rows that it is worth.

    The ends are tapered, since an abrupt end leaks power from the peaks into the valleys.
    """
    n_times, n_channels = x.shape
    hop = scipy.fft.next_fast_len(max_lag, real=True)
    step = max(1, block_rows(n_channels) // hop) * hop
    # A hop of rows, padded to two, is correlated with itself and the hop that follows.
    shift = (-1.0) ** np.arange(hop + 1)[:, None, None]
    total = np.zeros((hop + 1, n_channels, n_channels), complex)
    weight = 0.0
    for start in range(0, n_times, step):
        rows = slice(start, start + step + hop)
        taper = edge_taper(n_times, min(n_times // 8, 64 * max_lag), rows)
        weight += np.sum(taper[:step] ** 2)
        n_hops = -(-min(step, n_times - start) // hop)
        block = np.zeros(((n_hops + 1) * hop, n_channels))
        np.subtract(x[rows], mean, out=block[: len(taper)])
        if taper.min() < 1:
            block[: len(taper)] *= taper[:, None]
        hops = scipy.fft.rfft(block.reshape(-1, hop, n_channels).swapaxes(0, 1), 2 * hop, axis=0)
        total += (hops[:, :-1] + shift * hops[:, 1:]).swapaxes(1, 2) @ hops[:, :-1].conj()
    return scipy.fft.irfft(total, axis=0)[: max_lag + 1], float(weight)


def block_toeplitz(covariances: np.ndarray) -> np.ndarray:
    """The covariance of ``x[0], ..., x[max_lag]`` side by side."""
    n_lags, n_channels = covariances.shape[:2]
    two_sided = np.concatenate([covariances[:0:-1].swapaxes(1, 2), covariances])
    blocks = two_sided[np.subtract.outer(np.arange(n_lags), np.arange(n_lags)) + n_lags - 1]
    return blocks.swapaxes(1, 2).reshape(n_lags * n_channels, -1)


def innovation_log_dets(covariances: np.ndarray) -> np.ndarray:
    """ln det of the innovations' covariance at each order from 0 up."""
    factor = scipy.linalg.cholesky(block_toeplitz(covariances), lower=True, check_finite=False)
    return 2 * np.log(np.diag(factor)).reshape(len(covariances), -1).sum(axis=1)


def yule_walker(covariances: np.ndarray) -> Autoregression:
    """The autoregression that has these autocovariances. It is always stable."""
    n_channels = covariances.shape[1]
    factor = scipy.linalg.cholesky(block_toeplitz(covariances), lower=True, check_finite=False)
    past, now = slice(None, -n_channels), slice(-n_channels, None)
    weights = scipy.linalg.solve_triangular(
        factor[past, past], factor[now, past].T, trans="T", lower=True, check_finite=False
    )
    coefficients = weights.reshape(-1, n_channels, n_channels)[::-1].swapaxes(1, 2)
    left, values, _ = np.linalg.svd(factor[now, now])
    return Autoregression(np.ascontiguousarray(coefficients), (left * values) @ left.T)
