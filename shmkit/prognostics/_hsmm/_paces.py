"""The default adaptation: a hidden *pace* that stretches or shortens all of a specimen's sojourns.

Every finished and running sojourn is evidence of the pace, and every later state inherits it. At
each change of state the pace may be drawn anew, now and then from beyond what training showed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gamma

from ._sojourns import Sojourns

# The scatter between training specimens, as Gauss-Hermite nodes of ln(stretch).
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_NOVEL_STRETCH = np.array([0.125, 0.25, 0.4, 0.63, 2.0])
_NOVEL_WEIGHTS = np.array([0.15, 0.25, 0.25, 0.2, 0.15])


@dataclass(frozen=True)
class Paces:
    stretch: np.ndarray  # (K,) factors on the sojourns
    first: np.ndarray  # (K,) probabilities in the first state
    next: np.ndarray  # (K, K) from one state to the next


STEADY = Paces(np.ones(1), np.ones(1), np.ones((1, 1)))


def make_paces(spread: float, persistence: float, change: float, n_states: int) -> Paces:
    """``change`` is the prior probability that a life meets a pace that training never saw."""
    n_usual = len(_NODES)
    usual = np.r_[_NODE_WEIGHTS / _NODE_WEIGHTS.sum(), np.zeros(len(_NOVEL_STRETCH))]
    novel = np.r_[np.zeros(n_usual), _NOVEL_WEIGHTS]
    per_state = 1 - (1 - change) ** (1 / n_states)
    keep = np.eye(len(usual))
    keep[:n_usual] = persistence * keep[:n_usual] + (1 - persistence) * usual
    return Paces(
        np.r_[np.exp(spread * _NODES - spread**2 / 2), _NOVEL_STRETCH],
        (1 - per_state) * usual + per_state * novel,
        (1 - per_state) * keep + per_state * novel,
    )


def shared_spread(durations: np.ndarray, sojourns: Sojourns) -> float:
    """The scatter of ln(stretch), from how sojourns ``(n_specimens, n_states)`` vary together."""
    n_specimens, n_states = durations.shape
    if n_specimens < 2 or n_states < 2:
        return 0.0
    covariance, mean = np.cov(durations.T), durations.mean(axis=0)
    between = (covariance.sum() - covariance.trace()) / (mean.sum() ** 2 - (mean**2).sum())
    return float(np.sqrt(np.log1p(max(between, 0.0))))


def at_each_pace(sojourns: Sojourns, spread: float, paces: Paces) -> Sojourns:
    """Sojourns ``(n_states, K)``, with the scatter that the pace explains taken out of each."""
    # The variance of the logarithm of a Weibull time is π² / 6α².
    variance = np.pi**2 / 6 / sojourns.shape**2
    shape = np.pi / np.sqrt(6 * np.maximum(variance - spread**2, variance / 4))
    scale = (sojourns.mean() / gamma(1 + 1 / shape))[:, None] * paces.stretch
    return Sojourns(np.broadcast_to(shape[:, None], scale.shape), scale)
