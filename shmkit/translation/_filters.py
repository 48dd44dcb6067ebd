"""Filters between many channels. Taps are ``(n_taps, n_outputs, n_inputs)``."""

import numba
import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view


def lagged(x: np.ndarray, n_taps: int) -> np.ndarray:
    """A view whose row ``n`` is ``x[n], ..., x[n + n_taps - 1]`` side by side."""
    flat = np.ascontiguousarray(x).reshape(-1)
    return sliding_window_view(flat, n_taps * x.shape[1])[:: x.shape[1]]


def convolve(x: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """``sum(taps[k] @ x[n - k])`` at the rows ``n`` that have all their terms."""
    n_taps, n_outputs, n_inputs = taps.shape
    n_rows = len(x) - n_taps + 1
    if n_taps == 1 or n_rows * n_taps <= 2**14:
        weights = taps[::-1].transpose(0, 2, 1).reshape(-1, n_outputs)
        return np.ascontiguousarray(lagged(x, n_taps)) @ weights
    # Overlap-save, with one matrix product for each frequency.
    size = scipy.fft.next_fast_len(min(4 * n_taps, len(x)), real=True)
    step = size - n_taps + 1
    n_segments = -(-n_rows // step)
    padded = np.zeros(((n_segments - 1) * step + size, n_inputs), x.dtype)
    padded[: len(x)] = x
    segments = sliding_window_view(padded, size, axis=0)[::step].transpose(2, 0, 1)
    response = scipy.fft.rfft(taps, size, axis=0).swapaxes(1, 2)
    filtered = scipy.fft.irfft(scipy.fft.rfft(segments, axis=0) @ response, size, axis=0)
    return filtered[n_taps - 1 :].swapaxes(0, 1).reshape(-1, n_outputs)[:n_rows]


def recurse(drive: np.ndarray, coefficients: np.ndarray, past: np.ndarray) -> np.ndarray:
    """``y[n] = drive[n] + sum(coefficients[k - 1] @ y[n - k])``, after the rows ``past``."""
    order, n_channels = coefficients.shape[:2]
    y = np.concatenate([past[len(past) - order :], drive], dtype=np.float64)
    weights = np.ascontiguousarray(coefficients[::-1].transpose(1, 0, 2), np.float64)
    _recurse(y.reshape(-1), weights.reshape(n_channels, -1))
    return y[order:]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _recurse(y: np.ndarray, weights: np.ndarray) -> None:
    n_channels, width = weights.shape
    for now in range(width, len(y), n_channels):
        past = y[now - width : now]
        for channel in range(n_channels):
            row = weights[channel]
            total = 0.0
            for k in range(width):
                total += row[k] * past[k]
            y[now + channel] += total
