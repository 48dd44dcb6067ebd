"""Peaks of the first singular value, and the modes under each."""

from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks

from ._criteria import half_widths
from ._modes import Modes
from ._spectrum import Spectrum

_PROMINENCE = 5.0  # standard errors of the log spectrum
_MIN_PROMINENCE = 0.3
_WINDOW = 13  # lines within which a peak must rise
_COARSEST = 0.1  # spacing of the lines, as a fraction of their frequency
_REACH = 4.0  # half-widths around a peak in which its modes are looked for
_MAX_VECTORS = 10
_LEAKAGE = 5e-3  # singular values this far below the first may be made by the window
_LAGS = np.array([0.0, 2.5, 3.5])  # in 1 / (2π reach); the taper's own correlation ends by 2.5


class Peak(NamedTuple):
    frequency: float
    width: float  # to the half-power points


def pick_peaks(spectrum: Spectrum, largest: np.ndarray) -> list[Peak]:
    """Peaks of the ``largest`` singular value that chance does not explain.

    Narrow peaks show in the spectrum as it is, and wide ones once its lines are averaged.
    """
    peaks: list[Peak] = []
    while len(largest) >= 3 and np.min(spectrum.spacing / spectrum.frequency) < _COARSEST:
        level = np.log(largest)
        threshold = np.maximum(_PROMINENCE / np.sqrt(spectrum.averages), _MIN_PROMINENCE)
        known = np.array([peak.frequency for peak in peaks])
        for line in find_peaks(level, prominence=threshold, wlen=_WINDOW, plateau_size=(1, 2))[0]:
            peak = _measure(spectrum, level, line)
            if not np.any(np.abs(known - peak.frequency) < peak.width + spectrum.spacing[line]):
                peaks.append(peak)
        starts = np.arange(0, len(largest), 2)
        spectrum = spectrum.without_matrix().merged(starts)
        largest = np.add.reduceat(largest, starts) / np.diff(starts, append=len(largest))
    return peaks


def _measure(spectrum: Spectrum, level: np.ndarray, line: int) -> Peak:
    """The top of a parabola through three lines, and the nearer half-power point."""
    before, top, after = level[line - 1 : line + 2]
    shift = (before - after) / (2 * (before - 2 * top + after))
    frequency = float(np.interp(line + shift, np.arange(len(level)), spectrum.frequency))
    distance = np.abs(spectrum.frequency[level < top - np.log(2)] - frequency)
    spacing = spectrum.spacing[line]
    return Peak(
        frequency, np.clip(distance.min(initial=np.inf) - spacing / 2, spacing / 2, 4 * spacing)
    )


def modes_under(spectrum: Spectrum, peak: Peak, others: np.ndarray) -> Modes:
    """A first guess at the modes nearer to this peak than to those at ``others`` Hz."""
    width = max(peak.width, spectrum.resolution(peak.frequency))
    reaches = [min(_REACH * width, peak.frequency / 4)]
    # Where there is room, a longer stretch may show a wide mode under the narrow one.
    room = np.abs(others - peak.frequency).min(initial=peak.frequency) / 4
    if room > 1.5 * reaches[0]:
        reaches.append(min(room, 3 * reaches[0]))

    def ours(reach: float) -> Modes:
        found = separate(spectrum, peak.frequency, reach)
        distance = np.abs(found.frequency - peak.frequency)
        elsewhere = np.abs(found.frequency[:, None] - others).min(axis=1, initial=np.inf)
        is_ours = distance < np.minimum(2 * _REACH * width, elsewhere + half_widths(found) / 2)
        explains_peak = np.any(is_ours & (distance < np.maximum(2 * width, 2 * half_widths(found))))
        return found[is_ours & explains_peak]

    if len(found := max(map(ours, reaches), key=len)):
        return found
    top = spectrum.lines(peak.frequency - peak.width, peak.frequency + peak.width)
    shape = np.linalg.eigh(spectrum.matrix[top].sum(axis=0))[1][:, -1:]
    return Modes([peak.frequency], peak.width / peak.frequency, shape)


def separate(spectrum: Spectrum, centre: float, reach: float) -> Modes:
    """The modes in a stretch of spectrum, from the decay of its first singular vectors.

    Singular vectors are orthogonal and blend modes that overlap. But the stretch's correlation is
    Φ exp(Λτ) G whatever the forces G, so the eigenvectors of its ratio at two lags are the Φ.
    """
    lines = spectrum.lines(centre - 3.5 * reach, centre + 3.5 * reach)
    offset = (spectrum.frequency[lines] - centre) / reach
    taper = np.exp(-(offset**2) / 2) * spectrum.spacing[lines]
    kernels = taper * np.exp(1j * np.outer(_LAGS, offset))
    correlations = np.tensordot(kernels, spectrum.matrix[lines], 1)
    power, vectors = np.linalg.eigh(correlations[0])
    power, vectors = (
        np.abs(power[-_MAX_VECTORS:]) + _LEAKAGE * power[-1],
        vectors[:, -_MAX_VECTORS:],
    )
    whiten = vectors / np.sqrt(power)
    early, late = whiten.conj().T @ correlations[1:] @ whiten

    u, coherence, vh = np.linalg.svd(early)
    error = np.sqrt(np.sum(taper**2 / spectrum.averages[lines])) / taper.sum()
    chance = np.exp(-(_LAGS[1] ** 2) / 2) + (2 * np.sqrt(len(power)) + 1) * error
    rank = np.count_nonzero(coherence > chance)
    u, v = u[:, :rank], vh[:rank].conj().T
    ratios, mixing = np.linalg.eig(u.conj().T @ late @ v / coherence[:rank])
    poles = np.log(ratios) * reach / (_LAGS[2] - _LAGS[1])
    frequency, width = centre + poles.imag, np.maximum(-poles.real, reach / 40)
    return Modes(frequency, width / frequency, (vectors * np.sqrt(power)) @ u @ mixing)
