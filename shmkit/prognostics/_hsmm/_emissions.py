"""What a damage state emits: a Gaussian for each channel, or now and then an outlier.

The Gaussian's mean is the state's own, plus a share of the offset with which the specimen started.
Without that share, a specimen that merely starts high would be taken for a damaged one.
"""

from dataclasses import dataclass

import numpy as np

OUTLIER_SHARE = 0.01
# In units of the signal's range, which is 1.
_MIN_VARIANCE = 0.005**2


@dataclass(frozen=True)
class Emissions:
    """Each ``(n_states, n_channels)``: level ~ N(mean + carry × starting offset, variance)."""

    means: np.ndarray
    carry: np.ndarray
    variances: np.ndarray

    def evaluate(self, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log density, and the chance of being no outlier, each ``(n_states, n_rows)``.

        Outliers are uniform over the range, which bounds what any one row can prove.
        """
        mean, carry = self.means, self.carry
        # The square of (level - mean - carry × offset), term by term.
        terms = [-2 * mean, 2 * mean * carry, np.ones_like(mean), -2 * carry, carry**2]
        constant = (mean**2 / self.variances + np.log(2 * np.pi * self.variances)).sum(axis=1)
        log_odds = np.hstack(terms / (-2 * self.variances)) @ statistics
        log_odds += (np.log(1 / OUTLIER_SHARE - 1) - constant / 2)[:, None]
        # Past ±40 the lesser term is below rounding, and exp would only overflow or be slow.
        odds = np.clip(log_odds, -40, 40)
        np.exp(odds, out=odds)
        total = 1 + odds
        odds /= total
        log_density = np.maximum(np.log(total, out=total), log_odds, out=total)
        log_density += np.log(OUTLIER_SHARE)
        return log_density, odds

    def residuals(self, state: int, level: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """How many standard deviations each ``(n_channels, n_rows)`` level is off in a state."""
        expected = self.means[state, :, None] + self.carry[state, :, None] * offset
        return (level - expected) / np.sqrt(self.variances[state, :, None])


def sufficient_statistics(signal: np.ndarray) -> np.ndarray:
    """All that emissions need of the levels and offsets: ``(5 * n_channels, n_rows)``."""
    level, offset = signal
    return np.vstack([level, offset, level**2, level * offset, offset**2])


def fit_emissions(statistics: np.ndarray, weights: np.ndarray) -> Emissions:
    """The M step, from the weight ``(n_states, n_rows)`` of each row in each state."""
    # A state that no row visits gets the signal's overall mean and variance.
    trace = 1e-9
    moments = weights @ statistics.T + trace * statistics.mean(axis=1)
    moments /= weights.sum(axis=1)[:, None] + trace
    level, offset, level_squared, product, offset_squared = np.hsplit(moments, 5)
    covariance, offset_variance = product - level * offset, offset_squared - offset**2
    carry = np.clip(covariance / np.maximum(offset_variance, 1e-12), 0, 1)
    variances = level_squared - level**2 - 2 * carry * covariance + carry**2 * offset_variance
    return Emissions(level - carry * offset, carry, np.maximum(variances, _MIN_VARIANCE))
