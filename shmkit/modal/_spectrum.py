"""One cross-spectral matrix over all bands, and what it shows of a candidate mode."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import prev_fast_len

from .._spectra import count_segments, cross_spectral_matrix, frequencies
from ._bands import NOISE_FLOOR, Band
from ._modes import Modes

_SEGMENT, _OVERLAP = 2048, 0.5
_HANN_EFFICIENCY = 0.947  # share of the record's information that half-overlapped segments keep
_MIN_AVERAGES = 8
_MIN_RISE = 0.3  # of a peak's log power above its flanks, beyond chance


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Welch estimates, finer at low frequencies. Every field has one entry to a line."""

    frequency: np.ndarray
    matrix: np.ndarray  # (n_lines, n_components, n_components)
    spacing: np.ndarray  # Hz, the inverse of the segments' duration
    averages: np.ndarray  # independent periodograms that a line is worth

    def lines(self, low: float, high: float) -> slice:
        """The lines from ``low`` to ``high``, or else the nearest one."""
        first, last = np.searchsorted(self.frequency, [low, high])
        if first == last:
            first = np.abs(self.frequency - (low + high) / 2).argmin()
        return slice(first, max(last, first + 1))

    def resolution(self, frequency: float) -> float:
        return float(self.spacing[self.lines(frequency, frequency)][0])

    def through(self, weights: np.ndarray, lines: slice) -> np.ndarray:
        """The power spectrum of ``weightsᴴ x``."""
        matrices = self.matrix[lines]
        products = np.outer(weights.conj(), weights).ravel()
        return np.abs((matrices.reshape(len(matrices), -1) @ products).real)

    def merged(self, starts: np.ndarray) -> "Spectrum":
        """Runs of neighbouring lines, which begin at ``starts``, each averaged into one."""
        counts = np.diff(starts, append=len(self.frequency))
        matrix = self.matrix[starts]
        for offset in range(1, counts.max()):  # many times faster than np.add.reduceat
            longer = np.flatnonzero(counts > offset)
            matrix[longer] += self.matrix[starts[longer] + offset]
        matrix *= 1 / counts[:, None, None]
        frequency, spacing, averages = (
            np.add.reduceat(values, starts)
            for values in (self.frequency, self.spacing, self.averages)
        )
        return Spectrum(frequency / counts, matrix, spacing, averages)

    def coarsened(self, relative_spacing: float) -> "Spectrum":
        """Lines merged wherever they are closer than this fraction of their frequency."""
        cells = np.floor(np.log(self.frequency) / relative_spacing)
        return self.merged(np.unique(cells, return_index=True)[1])

    def singular_values(self) -> np.ndarray:
        """``(n_lines, n_components)``, the largest first."""
        return np.abs(np.linalg.eigvalsh(self.matrix)[:, ::-1])


def join_spectra(bands: list[Band]) -> Spectrum:
    """Each band's lines, down to the band beyond which segments would be too few to average."""
    lengths = [_segment_length(bands[0])]
    for band, above in zip(bands[1:], bands, strict=False):
        if _segment_length(band) / band.fs < 1.5 * lengths[-1] / above.fs:
            break
        lengths.append(_segment_length(band))
    parts = []
    for level, (band, nperseg) in enumerate(zip(bands, lengths, strict=False)):
        frequency, spacing = frequencies(nperseg, band.fs), band.fs / nperseg
        # Removing each segment's mean spoils the first two lines.
        low = band.low if level + 1 < len(lengths) else 1.5 * spacing
        kept = slice(*np.searchsorted(frequency, [low, band.high * (1 - 1e-9)]))
        signals = [signal for signal in band.signals if len(signal) >= nperseg]
        counts = np.array([count_segments(len(signal), nperseg, _OVERLAP) for signal in signals])
        matrix = NOISE_FLOOR * 2 / bands[0].fs * np.eye(signals[0].shape[1])
        for signal, share in zip(signals, counts / counts.sum(), strict=True):
            matrix = (
                matrix + share * cross_spectral_matrix(signal, nperseg, _OVERLAP, band.fs)[kept]
            )
        averages = _HANN_EFFICIENCY * (1 - _OVERLAP) * counts.sum()
        ones = np.ones(len(matrix))
        parts.append((frequency[kept], matrix, spacing * ones, averages * ones))
    return Spectrum(*(np.concatenate(field[::-1]) for field in zip(*parts, strict=True)))


def _segment_length(band: Band) -> int:
    longest = min(_SEGMENT, band.typical_length, max(band.n_rows // _MIN_AVERAGES, 16))
    return 2 * prev_fast_len(longest // 2, real=True)


def modal_filters(modes: Modes) -> np.ndarray:
    """For each mode, weights that pass its shape and cancel those of the modes around it."""
    shapes = modes.shapes / np.linalg.norm(modes.shapes, axis=0)
    width = np.abs(modes.damping) * modes.frequency
    filters = np.empty(shapes.shape, complex)
    for m, frequency in enumerate(modes.frequency):
        reach = 6 * width[m] + width + 0.01 * frequency
        nearness = 1 / (1 + ((modes.frequency - frequency) / reach) ** 2)
        others = (shapes * nearness) @ shapes.conj().T + 0.01 * np.eye(len(shapes))
        weights = np.linalg.solve(others, shapes[:, m])
        filters[:, m] = weights / np.vdot(weights, shapes[:, m]).real
    return filters


def is_peak(spectrum: Spectrum, weights: np.ndarray, frequency: float, width: float) -> bool:
    """Whether the filtered spectrum falls away on both sides of a mode of this half-width."""
    width = max(width, spectrum.resolution(frequency))

    def log_power(near: float, far: float) -> tuple[float, float]:
        lines = spectrum.lines(*sorted([frequency + near * width, frequency + far * width]))
        return np.log(spectrum.through(weights, lines).mean()), 1 / spectrum.averages[lines].sum()

    top, top_variance = log_power(-1, 1)

    def falls(side: int) -> bool:
        flanks = (log_power(side * near, side * 2 * near) for near in (2, 4, 8))
        return any(
            top - flank > _MIN_RISE + 2 * np.sqrt(top_variance + variance)
            for flank, variance in flanks
        )

    return falls(-1) and falls(1)


def peak_share(spectrum: Spectrum, weights: np.ndarray, frequency: float, width: float) -> float:
    """A mode's share of the power of all channels, between its half-power points."""
    lines = spectrum.lines(frequency - width, frequency + width)
    total = np.einsum("fii->", spectrum.matrix[lines]).real
    return float(spectrum.through(weights, lines).sum() / total)
