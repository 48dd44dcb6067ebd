"""What a damage state emits: a Gaussian for each channel, or now and then an outlier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

OUTLIER_SHARE = 0.01
# In units of the signal's range, which is 1.
_MIN_VARIANCE = 0.005**2


@dataclass(frozen=True)
class Scaling:
    """Maps each channel's training range to [0, 1], and clips to it."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, signals: Sequence[np.ndarray]) -> "Scaling":
        # A running median of three keeps single spikes out of the range.
        steady = np.concatenate([_despiked(signal) for signal in signals])
        low, high = np.quantile(steady, [0.002, 0.998], axis=0, method="nearest")
        # A channel that varies only by rounding is dead.
        return cls(low, np.where(high - low > 1e-12 * np.abs(high), high, low))

    @property
    def span(self) -> np.ndarray:
        return self.high - self.low

    def apply(self, signal: np.ndarray) -> np.ndarray:
        """The live channels, scaled. A level past the range counts as the end of the range."""
        live = self.span > 0
        return (np.clip(signal, self.low, self.high) - self.low)[:, live] / self.span[live]


@dataclass(frozen=True)
class Emissions:
    """Means and variances of the scaled signal, each ``(n_states, n_channels)``."""

    means: np.ndarray
    variances: np.ndarray

    def evaluate(self, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log density, and the chance of being no outlier, each ``(n_states, n_rows)``.

        Outliers are uniform over the range, which bounds what any one row can prove.
        """
        precision = 1 / self.variances
        constant = (self.means**2 * precision + np.log(2 * np.pi * self.variances)).sum(axis=1)
        log_odds = np.c_[-precision / 2, self.means * precision] @ np.c_[signal**2, signal].T
        log_odds += (np.log(1 / OUTLIER_SHARE - 1) - constant / 2)[:, None]
        # Past ±40 the lesser term is below rounding, and exp would only overflow or be slow.
        odds = np.exp(np.clip(log_odds, -40, 40))
        total = 1 + odds
        log_density = np.maximum(np.log(total), log_odds) + np.log(OUTLIER_SHARE)
        return log_density, odds / total


def fit_emissions(signal: np.ndarray, weights: np.ndarray) -> Emissions:
    """The M step, from the weight ``(n_states, n_rows)`` of each row in each state."""
    # A state that no row visits gets the signal's overall mean and variance.
    trace = 1e-9
    powers = np.c_[signal, signal**2]
    moments = weights @ powers + trace * powers.mean(axis=0)
    means, squares = np.hsplit(moments / (weights.sum(axis=1)[:, None] + trace), 2)
    return Emissions(means, np.maximum(squares - means**2, _MIN_VARIANCE))


def _despiked(signal: np.ndarray) -> np.ndarray:
    if len(signal) < 3:
        return signal
    before, now, after = signal[:-2], signal[1:-1], signal[2:]
    return np.clip(now, np.minimum(before, after), np.maximum(before, after))
