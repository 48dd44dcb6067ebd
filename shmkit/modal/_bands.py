"""Recordings of one state, seen at a ladder of sampling rates.

Each band has a quarter of the rate of the one before and answers for two octaves, so every mode
is analysed at a rate that suits it, however oversampled the record is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import erf

from .._samples import Sample

MIN_ROWS = 64
# Added to the scaled signals' spectra as white noise, 70 dB down, to cover rounding and aliasing.
NOISE_FLOOR = 1e-7
FACTOR = 4
FLAT_TO = 0.35  # of a band's rate: its filter leaves the spectrum below this as it was
_MAX_COMPONENTS = 64
_STRETCHES = 128
_TAPS, _OUTPUTS_PER_PRODUCT = 128, 32


@dataclass(frozen=True, eq=False)
class Projected:
    """``(values - offset) @ weights``, worked out only for the rows that are asked for."""

    values: np.ndarray
    offset: np.ndarray
    weights: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), self.weights.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> np.ndarray:
        centred = self.values[rows] - self.offset.astype(self.dtype)
        return (self.weights.T.astype(self.dtype) @ centred.T).T


@dataclass(frozen=True, eq=False)
class Band:
    """The recordings at one rate, and the frequencies that they answer for."""

    signals: list[Any]  # each (n_times, n_components), to be read by slices of rows
    fs: float
    low: float
    high: float

    @property
    def n_rows(self) -> int:
        return sum(len(signal) for signal in self.signals)

    @property
    def typical_length(self) -> int:
        """Half of all rows lie in signals at least this long."""
        lengths = np.sort([len(signal) for signal in self.signals])
        return int(lengths[np.searchsorted(lengths.cumsum(), self.n_rows / 2)])

    @cached_property
    def effective_share(self) -> float:
        """The share of the rows that count in an average, where a few loud stretches dominate."""
        rows = int(np.clip(self.n_rows // _STRETCHES, 16, 2**14))
        steps = (
            np.diff(signal[start : start + rows], axis=0)
            for signal in self.signals
            for start in range(0, len(signal), rows)
        )
        energy = np.array([np.einsum("ij,ij->", block, block) for block in steps], float)
        energy += NOISE_FLOOR
        # The slow beating of a steady, lightly damped response accounts for the 0.5.
        return float(1 / max(1, np.mean(energy**2) / energy.mean() ** 2 - 0.5))


def principal_components(samples: list[Sample]) -> tuple[list[Projected], np.ndarray]:
    """Well-scaled signals, and the ``(n_sensors, n_components)`` map from them to the sensors.

    Channels are scaled by their steps from row to row, which neither units nor drift can sway.
    Dead and repeated channels drop out.
    """
    n_channels = samples[0].n_channels
    covariance, offsets = np.zeros((n_channels, n_channels)), []
    for sample in samples:
        total = np.zeros(n_channels)
        for rows in sample.blocks():
            block = sample.values[rows].astype(float)
            steps = np.diff(block, axis=0)
            covariance += steps.T @ steps
            total += np.ones(len(block)) @ block
        offsets.append(total / len(sample))
    covariance /= sum(len(sample) for sample in samples)
    scale = np.sqrt(np.diag(covariance))
    gain = np.divide(1, scale, out=np.zeros(n_channels), where=scale > 0)
    power, axes = np.linalg.eigh(covariance * gain * gain[:, None])
    axes = axes[:, power > 1e-10][:, ::-1][:, :_MAX_COMPONENTS]
    signals = [
        Projected(sample.values, offset, gain[:, None] * axes)
        for sample, offset in zip(samples, offsets, strict=True)
    ]
    return signals, scale[:, None] * axes


def split_into_bands(samples: list[Sample], signals: list[Any], fs: float) -> Iterator[Band]:
    """Bands from the full rate down, for as long as enough rows remain."""
    high = fs / 2
    while True:
        band = Band(signals, fs, FLAT_TO * fs / FACTOR, high)
        if _decimated_length(band.typical_length) < MIN_ROWS:
            yield Band(signals, fs, 0.0, high)
            return
        yield band
        signals = [decimate(*pair) for pair in zip(signals, samples, strict=True)]
        fs, high = fs / FACTOR, band.low


def decimate(signal: Any, origin: Sample) -> np.ndarray:
    """Every fourth row of the low-passed signal; on disk if the recording ``origin`` is."""
    n_rows = _decimated_length(len(signal))
    if n_rows == 0:
        return np.empty((0, signal.shape[1]), signal.dtype)
    result = origin.take_rows(slice(n_rows)).allocate()[:, : signal.shape[1]]
    low_pass = _low_pass().astype(signal.dtype)
    per_block = 128 * _OUTPUTS_PER_PRODUCT
    for first in range(0, n_rows, per_block):
        block = signal[FACTOR * first : FACTOR * (first + per_block) + _TAPS]
        for start in range(0, min(per_block, n_rows - first), _OUTPUTS_PER_PRODUCT):
            rows = block[FACTOR * start :][: low_pass.shape[1]]
            out = result[first + start :][:_OUTPUTS_PER_PRODUCT]
            out[:] = low_pass[: len(out), : len(rows)] @ rows
    return result


def _decimated_length(n_rows: int) -> int:
    return max(0, (n_rows - _TAPS) // FACTOR + 1)


@cache
def _low_pass() -> np.ndarray:
    """The filter as a matrix from rows to decimated rows.

    Its power and that of its alias add up to one, so white noise stays white and a model spends
    none of its order on the filter.
    """
    frequency = np.fft.rfftfreq(4096, 1 / FACTOR)
    gain = np.cos(np.pi / 4 * (1 + erf((frequency - 0.5) / 0.045)))
    taps = np.roll(np.fft.irfft(gain), _TAPS // 2)[:_TAPS] * np.kaiser(_TAPS + 1, 3)[:-1]
    span = FACTOR * (_OUTPUTS_PER_PRODUCT - 1) + 1
    return toeplitz(np.eye(span)[0] * taps[0], np.pad(taps, (0, span - 1)))[::FACTOR].copy()
