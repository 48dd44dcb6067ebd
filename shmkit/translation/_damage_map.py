"""The map between states that differ by a change in the equation of motion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma, polygamma

from .._base import map_parallel
from .._spectra import count_segments, power_spectra
from ._autoregression import (
    NOISE_FLOOR,
    ROWS_PER_REGRESSOR,
    Autoregression,
    add_noise_floor,
    as_taps,
    autocovariances,
    pooled_scale,
)
from ._filters import equaliser_taps
from ._map import SpectralMap, mean_offset
from ._motion import Moments, fit_changes, fit_equation, simplest_order, stabilise
from ._state_filter import StateFilter

# Limits on the instruments: their lags, and those times the channels.
_LEAST_LAGS, _MOST_LAGS, _MOST_INSTRUMENTS = 4, 64, 512
# States that decide the order, and rows that are compared for the equaliser.
_JURY, _COMPARED_ROWS = 4, 2**16
# Standard deviations by which spectra must differ for the equaliser to act.
_SIGNIFICANT = 3.0


@dataclass(frozen=True, eq=False)
class DamageMap:
    """A state is the healthy equation plus a change, and an equaliser for what that leaves."""

    reference: np.ndarray  # weights of the structure that the changes were learned on
    weights: np.ndarray  # of the structure that is translated for
    changes: np.ndarray  # (n_states, *weights.shape)
    repairs: np.ndarray  # likewise: what makes each state's equation stable, mostly zero
    equalisers: list[np.ndarray | None]
    means: np.ndarray  # (n_states, n_channels)
    scale: np.ndarray  # (n_channels,)
    live: np.ndarray

    @property
    def order(self) -> int:
        return len(self.weights) // len(self.scale)

    def apply(self, x: np.ndarray, source: int, target: int, out: np.ndarray) -> np.ndarray:
        """Find the forces by the source's equation, and solve the target's for them."""

        def state(code: int) -> StateFilter:
            # Both sides get the target's repair, so that their difference stays the change.
            taps = as_taps(self.weights + self.changes[code] + self.repairs[target], x.shape[1])
            model = Autoregression(taps, np.eye(x.shape[1]))
            return StateFilter(model, self.scale * self.live, equaliser=self.equalisers[code])

        pair = SpectralMap([state(source), state(target)], self.means[[source, target]], self.scale)
        return pair.apply(x, 0, int(target != source), out)

    def adapted(self, healthy: list[np.ndarray], n_jobs: int | None) -> "DamageMap":
        """The same changes, on the structure that these recordings are of."""
        n_past = max(_count_instruments([healthy]), self.order)
        covariances, n_rows = autocovariances(healthy, n_past + self.order, n_jobs)
        moments = _moments(covariances, n_rows, self.scale, n_past)
        return self.with_weights(fit_changes(self.reference, [moments])[0][0])

    def with_weights(self, weights: np.ndarray) -> "DamageMap":
        repairs = np.array([stabilise(state) - state for state in weights + self.changes])
        return replace(self, weights=weights, repairs=repairs)


def fit_damage_map(groups: list[list[np.ndarray]], baseline: int, n_jobs: int | None) -> DamageMap:
    """Fit the map to each state's signals."""
    n_past = _count_instruments(groups)
    max_lag = n_past + max(2, n_past // 2)
    estimates = map_parallel(lambda group: autocovariances(group, max_lag), groups, n_jobs)
    variances = np.array([np.diag(covariances[0]) for covariances, _ in estimates])
    scale = pooled_scale(variances)
    damaged = map_parallel(lambda each: _moments(*each, scale, n_past), estimates, n_jobs)
    healthy = damaged.pop(baseline)

    jury = damaged[:: -(-len(damaged) // _JURY)]
    reference = fit_equation(healthy, simplest_order(healthy, jury))
    weights, _ = fit_changes(reference, damaged)
    weights.insert(baseline, reference)
    changes = np.array(weights) - reference
    means = np.array(map_parallel(mean_offset, groups, n_jobs))
    live, unequalised = variances.any(axis=0), [None] * len(groups)
    plain = DamageMap(reference, reference, changes, 0 * changes, unequalised, means, scale, live)
    plain = plain.with_weights(reference)
    x = max(groups[baseline], key=len)[:_COMPARED_ROWS]

    def equaliser(code: int) -> np.ndarray | None:
        if code == baseline:
            return None
        made = plain.apply(x, baseline, code, np.empty(x.shape, x.dtype))
        return significant_equaliser(made, max(groups[code], key=len)[:_COMPARED_ROWS])

    return replace(plain, equalisers=map_parallel(equaliser, range(len(groups)), n_jobs))


def significant_equaliser(made: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Per sensor, the part of the ratio of two spectra that their scatter does not explain."""
    nperseg = 2 ** int(np.log2(np.clip(min(len(made), len(wanted)) // 16, 8, 512)))
    averages = np.array([count_segments(len(x), nperseg, 0.5) for x in (made, wanted)])
    spectra = np.array([power_spectra(x, nperseg, 0.5) for x in (made, wanted)])
    spectra += NOISE_FLOOR * spectra.mean(axis=(0, 1)) + np.finfo(float).tiny
    levels = np.log(spectra) + (np.log(averages) - digamma(averages))[:, None, None]
    ratio, threshold = levels[1] - levels[0], _SIGNIFICANT**2 * polygamma(1, averages).sum()
    return equaliser_taps(np.exp(ratio * (1 - threshold / np.maximum(ratio**2, threshold)) / 2))


def _count_instruments(groups: list[list[np.ndarray]]) -> int:
    n_channels = groups[0][0].shape[1]
    fewest = min(sum(map(len, group)) for group in groups)
    most = min(_MOST_INSTRUMENTS, fewest // (2 * ROWS_PER_REGRESSOR))
    return int(np.clip(most // n_channels, _LEAST_LAGS, _MOST_LAGS))


def _moments(covariances: np.ndarray, n_rows: float, scale: np.ndarray, n_past: int) -> Moments:
    covariances = covariances / np.outer(scale, scale)
    add_noise_floor(covariances)
    return Moments.of(covariances, n_rows, n_past)
