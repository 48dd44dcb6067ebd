"""Covariance-driven subspace identification, weighted by canonical variates.

The *past* of a row is the ``horizon`` rows before it and its *future* is that row and the
following ones. Their covariance factors as observability times controllability, and one step
later as the same with the state matrix in between (Van Overschee and De Moor, 1996).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cholesky, solve_triangular

from ._bands import NOISE_FLOOR, Band
from ._modes import Modes

_MAX_STACK, _MAX_HORIZON, _MIN_HORIZON = 360, 160, 6
_ROWS_PER_DIMENSION = 20
_BLOCK_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class Realisation:
    """State-space models of every order at once: that of order n has the first n states."""

    covariance: np.ndarray  # of the past, the future and one more row, stacked
    n_windows: int  # behind that covariance
    fs: float
    axes: np.ndarray  # (n_components, n_outputs)
    correlations: np.ndarray  # canonical, between past and future
    from_past: np.ndarray  # (n_states, horizon * n_outputs)
    from_future: np.ndarray
    transition: np.ndarray  # A
    observation: np.ndarray  # C

    @property
    def horizon(self) -> int:
        return self.from_past.shape[1] // self.axes.shape[1]

    def significant_order(self) -> int:
        """The number of canonical correlations above any that white noise reaches."""
        chance = np.sqrt(self.horizon / self.n_windows) * (2 * np.sqrt(self.axes.shape[1]) + 2)
        return int(np.count_nonzero(self.correlations > chance))

    def poles(self, order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Oscillating eigenvalues of A, with their right (columns) and left (rows) vectors."""
        values, right = np.linalg.eig(self.transition[:order, :order])
        oscillating = values.imag > 0
        return values[oscillating], right[:, oscillating], np.linalg.inv(right)[oscillating]

    def modes(self, order: int) -> Modes:
        """The modes of one model order, with their standard errors."""
        values, right, left = self.poles(order)
        pole = np.log(values) * self.fs
        omega = np.abs(pole)
        # The error of a pole is circular in the complex plane: half is frequency, half decay.
        error = np.sqrt(self.eigenvalue_variance(values, right, left) / 2) * self.fs / abs(values)
        shapes = self.axes @ self.observation[:, :order] @ right
        return Modes(
            omega / (2 * np.pi), -pole.real / omega, shapes, error / (2 * np.pi), error / omega
        )

    def eigenvalue_variance(
        self, values: np.ndarray, right: np.ndarray, left: np.ndarray
    ) -> np.ndarray:
        """E|δλ|², to first order in the covariances' sampling error.

        δλ is the mean over time of e·s. Here s is the mode's state as read from the past, and e
        the error of predicting its state as read from the future, one step on. As e forgets
        everything after one horizon, the variance of that mean is a finite sum of lags.
        """
        step, stack = self.axes.shape[1], self.from_past.shape[1]
        state = np.pad(right.T @ self.from_past[: len(right)], [(0, 0), (0, step)])
        now = np.pad(left @ self.from_future[: len(right)], [(0, 0), (0, step)])
        error = np.roll(now, step, axis=1) - values[:, None] * now

        def autocovariance(filters: np.ndarray) -> np.ndarray:
            rows = self.covariance[: stack + step]
            against_all = filters.real @ rows + 1j * (filters.imag @ rows)
            shifted = sliding_window_view(against_all, stack + step, axis=1)[:, ::step]
            return (shifted @ filters.conj()[:, :, None])[:, :, 0]

        products = (autocovariance(error) * autocovariance(state)).real
        return np.abs(2 * products.sum(axis=1) - products[:, 0]) / self.n_windows


def realise(band: Band) -> Realisation:
    """Identify one band, with as long a horizon as its rows support."""
    stack = min(_MAX_STACK, max(band.n_rows // _ROWS_PER_DIMENSION, _MIN_HORIZON))
    n_outputs = min(band.signals[0].shape[1], stack // _MIN_HORIZON)
    horizon = min(stack // n_outputs, _MAX_HORIZON, band.typical_length // 8)
    window, stack = 2 * horizon + 1, horizon * n_outputs
    signals = [signal for signal in band.signals if len(signal) > window]
    n_windows = sum(len(signal) - window + 1 for signal in signals)
    blocks: Any = sum(window_products(signal, window) for signal in signals) / n_windows

    steps = blocks[0, 0] + blocks[1, 1] - blocks[0, 1] - blocks[1, 0]
    axes = np.linalg.eigh(steps)[1][:, -n_outputs:]
    covariance = (axes.T @ blocks @ axes).swapaxes(1, 2).reshape(window * n_outputs, -1)
    past, future = slice(stack), slice(stack, 2 * stack)
    next_future = slice(stack + n_outputs, None)

    whiten_past = whitener(covariance[past, past])
    whiten_future = whitener(covariance[future, future])
    u, correlations, vt = np.linalg.svd(whiten_future @ covariance[future, past] @ whiten_past.T)
    balance = 1 / np.sqrt(correlations + 1e-12)[:, None]
    from_past, from_future = balance * vt @ whiten_past, balance * u.T @ whiten_future
    return Realisation(
        covariance,
        n_windows,
        band.fs,
        axes,
        correlations,
        from_past,
        from_future,
        transition=from_future @ covariance[next_future, past] @ from_past.T,
        observation=covariance[future, past][:n_outputs] @ from_past.T,
    )


def whitener(covariance: np.ndarray) -> np.ndarray:
    """W with W (Σ + c I) Wᵀ = I.

    Without c, the stop band of an anti-alias filter would be the most predictable thing in the
    record, and every channel's copy of that filter would come before the first mode.
    """
    power = np.linalg.eigvalsh(covariance)
    loading = NOISE_FLOOR + 1e-13 * power[-1] + abs(np.median(power)) / 2
    identity = np.eye(len(power))
    factor = cholesky(covariance + loading * identity, lower=True)
    return solve_triangular(factor, identity, lower=True)


def window_products(signal: Any, window: int) -> np.ndarray:
    """``[a, b]`` is the sum of x[t + a] x[t + b]ᵀ over every whole window of the signal.

    Unlike a Toeplitz estimate, this is not disturbed by the ends of a drifting or decaying record.
    """
    n_windows = len(signal) - window + 1
    lagged = _lagged_products(signal, window, n_windows)
    head, tail = (
        signal[rows].astype(float) for rows in (slice(window - 1), slice(n_windows, None))
    )
    blocks = np.empty((window, *lagged.shape))
    blocks[:, 0], blocks[0] = lagged, lagged.swapaxes(1, 2)
    for a in range(window - 1):
        gained = tail[a, :, None] * tail[:, None] - head[a, :, None] * head[:, None]
        blocks[a + 1, 1:] = blocks[a, :-1] + gained
    return blocks


def _lagged_products(signal: Any, n_lags: int, n_terms: int) -> np.ndarray:
    """``[k]`` is the sum of x[t + k] x[t]ᵀ over t < n_terms, by overlap-save."""
    n_fft, n_channels = 2 ** int(np.ceil(np.log2(5 * n_lags))), signal.shape[1]
    hop = n_fft - n_lags + 1
    per_block = hop * max(1, _BLOCK_VALUES // (n_fft * n_channels))
    total = np.zeros((n_fft // 2 + 1, n_channels, n_channels), complex)
    for first in range(0, n_terms, per_block):
        count = min(per_block, n_terms - first)
        padded = np.zeros((-(-count // hop) * hop + n_lags - 1, n_channels))
        padded[: count + n_lags - 1] = signal[first : first + count + n_lags - 1]
        segments = sliding_window_view(padded, n_fft, axis=0)[::hop].transpose(2, 0, 1)
        later = scipy.fft.rfft(segments, axis=0)
        padded[count:] = 0
        total += later.swapaxes(1, 2) @ scipy.fft.rfft(segments[:hop], n_fft, axis=0).conj()
    return scipy.fft.irfft(total, axis=0)[:n_lags]
