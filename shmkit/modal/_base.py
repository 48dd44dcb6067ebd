"""What FDD and SSI share: preparing the recordings, and judging candidate modes."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.utils.validation import check_is_fitted

from .._base import POSITIVE, Interval, SampleEstimator
from .._samples import require_rows
from .._spectra import check_band
from ..metrics._mac import mac
from ._bands import MIN_ROWS, Band, principal_components, split_into_bands
from ._modes import Modes
from ._spectrum import Spectrum, is_peak, join_spectra, modal_filters, peak_share

ACCEPTED = ""
PLOT_SPACING = 0.004  # of the singular values' lines, as a fraction of their frequency
_MAX_CHANNELS = 8192
_MIN_DECAY = 0.5  # time constants in the whole record; a steady tone has none
_MAX_DAMPING_ERROR = 0.5  # relative
_PICK_TOLERANCE = 0.05


class ModalIdentifier(SampleEstimator):
    """Finds the modes of one state. A subclass proposes candidates, which are judged here."""

    _sample_kind = "recording"
    _parameter_constraints = {
        "fs": [POSITIVE],
        "band": ["array-like", None],
        "frequencies": ["array-like", None],
        "max_damping": [Interval(Real, 0, 1, closed="right")],
        "min_share": [Interval(Real, 0, 1, closed="left")],
    }
    fs: float
    band: Any
    frequencies: Any
    max_damping: float
    min_share: float

    def fit(self, X: Any, y: Any = None) -> Self:
        """Identify the modes from one or more recordings of the same state. ``y`` is ignored."""
        samples = self._fit_samples(X)
        require_rows(samples, MIN_ROWS, "modal analysis needs")
        if self.n_features_in_ > _MAX_CHANNELS:
            raise ValueError(
                f"X has {self.n_features_in_} channels; modal analysis takes {_MAX_CHANNELS}."
            )
        (low, high), wanted = check_band(self.band, self.fs), self._wanted_frequencies()
        signals, to_sensors = principal_components(samples)
        if to_sensors.size == 0:
            raise ValueError("Every channel of X is constant: there is no vibration to analyse.")
        bands = list(split_into_bands(samples, signals, self.fs))
        spectrum = join_spectra(bands)
        coarse = spectrum.coarsened(PLOT_SPACING)
        self.spectrum_frequencies_ = coarse.frequency
        self.singular_values_ = coarse.singular_values()

        candidates, reasons = self._propose(bands, spectrum, wanted)
        duration = bands[0].n_rows / self.fs
        reasons = self._judge(candidates, reasons, spectrum, duration)
        reject(reasons, (candidates.frequency < low) | (candidates.frequency > high), "out of band")
        if wanted.size:
            reasons = pick_frequencies(candidates, reasons, wanted)

        shapes = to_sensors @ candidates.shapes
        shapes /= shapes[np.abs(shapes).argmax(axis=0), np.arange(len(candidates))]
        self.candidates_ = replace(candidates, shapes=shapes)
        self.reasons_ = reasons.astype(str)
        self.modes_ = hide_unknown_damping(self.candidates_[reasons == ACCEPTED], duration)
        return self

    @property
    def rejected_(self) -> pd.DataFrame:
        """The candidates that are not in ``modes_``, each with the first criterion it failed."""
        check_is_fitted(self)
        table = self.candidates_.to_frame().assign(reason=self.reasons_)
        return table[self.reasons_ != ACCEPTED].rename_axis("candidate")

    def _propose(
        self, bands: list[Band], spectrum: Spectrum, wanted: np.ndarray
    ) -> tuple[Modes, np.ndarray]:
        """Candidates, and in an object array the method's own reason against each, if any."""
        raise NotImplementedError

    def _judge(
        self, candidates: Modes, reasons: np.ndarray, spectrum: Spectrum, duration: float
    ) -> np.ndarray:
        width = candidates.damping * candidates.frequency
        reject(reasons, candidates.damping > self.max_damping, "high damping")
        reject(reasons, is_steady(candidates, duration), "no decay")
        reject(
            reasons, repeats(candidates, reasons == ACCEPTED, candidates.frequency_std), "repeat"
        )
        standing = np.flatnonzero(reasons == ACCEPTED)
        for m, weights in zip(standing, modal_filters(candidates[standing]).T, strict=True):
            peak = (spectrum, weights, candidates.frequency[m], width[m])
            if not is_peak(*peak):
                reasons[m] = "no peak"
            elif peak_share(*peak) < self.min_share:
                reasons[m] = "weak"
        return reasons

    def _wanted_frequencies(self) -> np.ndarray:
        if self.frequencies is None:
            return np.empty(0)
        wanted = np.asarray(self.frequencies)
        is_list = wanted.ndim == 1 and wanted.size and wanted.dtype.kind in "fiu"
        if not (is_list and np.all((wanted > 0) & (wanted < self.fs / 2))):
            raise ValueError(
                f"frequencies must list numbers between 0 and fs/2 = {self.fs / 2:g} Hz; got "
                f"{self.frequencies!r}."
            )
        return wanted.astype(float)


def reject(reasons: np.ndarray, failed: np.ndarray, reason: str) -> None:
    reasons[failed & (reasons == ACCEPTED)] = reason


def is_steady(modes: Modes, duration: float) -> np.ndarray:
    """Whether each rings on through the whole record, as a machine's tone does, or even grows."""
    return 2 * np.pi * modes.frequency * modes.damping * duration < _MIN_DECAY


def repeats(modes: Modes, eligible: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Whether each has the shape of one of lower ``rank``, and lies within its half-width."""
    width = np.abs(modes.damping) * modes.frequency + np.nan_to_num(modes.frequency_std)
    apart = np.abs(modes.frequency - modes.frequency[:, None])
    alike = (apart < (width + width[:, None]) / 2) & (mac(modes, modes) > 0.8)
    kept = np.zeros(len(modes), bool)
    for m in np.argsort(rank, kind="stable"):
        kept[m] = eligible[m] and not (alike[m] & kept).any()
    return eligible & ~kept


def pick_frequencies(candidates: Modes, reasons: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Accept one candidate near each wanted frequency: a rejected one only for want of another."""
    distance = np.abs(candidates.frequency / wanted[:, None] - 1) / _PICK_TOLERANCE
    cost = np.where(distance <= 1, distance + (reasons != ACCEPTED), 1e3)
    asked, picked = linear_sum_assignment(cost)
    near = distance[asked, picked] <= 1
    unmet = np.delete(wanted, asked[near])
    if unmet.size:
        message = f"No mode was found within {_PICK_TOLERANCE:.0%} of {unmet.tolist()} Hz."
        warnings.warn(message, stacklevel=3)
    reasons = np.where(reasons == ACCEPTED, "not asked for", reasons)
    reasons[picked[near]] = ACCEPTED
    return reasons


def hide_unknown_damping(modes: Modes, duration: float) -> Modes:
    """NaN in place of any damping ratio that the record cannot support."""
    known = (modes.damping_std <= _MAX_DAMPING_ERROR * modes.damping) & ~is_steady(modes, duration)
    damping, error = np.where(known, [modes.damping, modes.damping_std], np.nan)
    return replace(modes, damping=damping, damping_std=error)
