"""Filters between many channels. Taps are ``(n_taps, n_outputs, n_inputs)``."""

import numba
import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

_BLOCK_VALUES = 2**18


def block_rows(n_channels: int) -> int:
    """Rows that are filtered at a time, so that memory does not grow with a recording."""
    return max(4096, _BLOCK_VALUES // n_channels)


def read_padded(x: np.ndarray, start: int, stop: int, offset: np.ndarray) -> np.ndarray:
    """``x[start:stop] - offset`` in double precision, with zeros beyond the ends of ``x``."""
    rows = np.zeros((stop - start, x.shape[1]))
    first, last = max(start, 0), min(stop, len(x))
    if first < last:
        np.subtract(x[first:last], offset, out=rows[first - start : last - start])
    return rows


def centred_taps(response: np.ndarray, reach: int) -> np.ndarray:
    """The taps from lag ``-reach`` to ``reach`` of a response on an even FFT's frequencies."""
    return scipy.fft.irfft(response, axis=0)[np.arange(-reach, reach + 1)]


def refine(response: np.ndarray, n_fft: int) -> np.ndarray:
    """The same response on the frequencies of a longer FFT."""
    reach = len(response) - 1
    taps = np.zeros((n_fft, *response.shape[1:]))
    taps[np.arange(-reach, reach + 1)] = centred_taps(response, reach)
    taps[[-reach, reach]] /= 2
    return scipy.fft.rfft(taps, axis=0)


def convolve_each(x: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """As ``convolve``, with one filter ``(n_taps, n_channels)`` for each channel."""
    size = scipy.fft.next_fast_len(len(x), real=True)
    spectrum = scipy.fft.rfft(x.T, size) * scipy.fft.rfft(taps.T, size)
    return scipy.fft.irfft(spectrum, size).T[len(taps) - 1 : len(x)]


def lagged(x: np.ndarray, n_taps: int) -> np.ndarray:
    """A view whose row ``n`` is ``x[n], ..., x[n + n_taps - 1]`` side by side."""
    flat = np.ascontiguousarray(x).reshape(-1)
    return sliding_window_view(flat, n_taps * x.shape[1])[:: x.shape[1]]


def convolve(x: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """``sum(taps[k] @ x[n - k])`` at the rows ``n`` that have all their terms."""
    n_taps, n_outputs, n_inputs = taps.shape
    n_rows = len(x) - n_taps + 1
    if n_taps == 1 or n_rows * n_taps <= 2**16:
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
