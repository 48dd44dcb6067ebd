"""The default adaptation: a hidden *pace* that stretches or shortens all of a specimen's sojourns.

Every finished and running sojourn is evidence of the pace, and every later state inherits it. At
each change of state the pace may be drawn anew, now and then from beyond what training showed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gamma

from ._filter import Chain, make_chain, weibull_hazards
from ._sojourns import Sojourns

# The scatter between training specimens, as Gauss-Hermite nodes of ln(stretch).
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_PERSISTENCE = 0.9
# Of ln(stretch), over the number of specimens: a few lives fix neither the mean nor the scatter.
_SAMPLING_VARIANCE = 0.3
# Paces beyond training. What nobody foresaw is more often harm than relief.
_NOVEL_STRETCH = np.array([0.12, 0.25, 0.5, 1.8])
_NOVEL_WEIGHTS = np.array([0.35, 0.3, 0.25, 0.1])
_MAX_SHARPENING = 2.0


@dataclass(frozen=True)
class Paces:
    stretch: np.ndarray  # (K,) factors on the sojourns
    first: np.ndarray  # (K,) probabilities in the first state
    next: np.ndarray  # (K, K) from one state to the next; what a row lacks of 1 is failure
    sharpening: float  # factor on the Weibull shapes, since the pace explains part of the scatter


STEADY = Paces(np.ones(1), np.ones(1), np.ones((1, 1)), 1.0)


def default_change_prior(n_failures: int) -> float:
    """The fewer lives training saw, the likelier it is that the next is unlike them all."""
    return float(np.clip(5 / (n_failures + 1), 0.2, 0.4))


def fit_paces(durations: np.ndarray, sojourns: Sojourns, change: float) -> Paces:
    """From expected sojourns ``(n_specimens, n_states)``, and the prior of a change in a life."""
    n_specimens, n_states = durations.shape
    variance, sharpening = _split_scatter(durations, sojourns)
    variance += _SAMPLING_VARIANCE / n_specimens
    n_usual = len(_NODES)
    usual = np.r_[_NODE_WEIGHTS / _NODE_WEIGHTS.sum(), np.zeros(len(_NOVEL_STRETCH))]
    novel = np.r_[np.zeros(n_usual), _NOVEL_WEIGHTS]
    per_state = 1 - (1 - change) ** (1 / n_states)
    keep = np.eye(len(usual))
    keep[:n_usual] = _PERSISTENCE * keep[:n_usual] + (1 - _PERSISTENCE) * usual
    return Paces(
        np.r_[np.exp(np.sqrt(variance) * _NODES - variance / 2), _NOVEL_STRETCH],
        (1 - per_state) * usual + per_state * novel,
        ((1 - per_state) * keep + per_state * novel)
        * np.exp(-_early_failures(n_specimens, change) / n_states)[:, None],
        sharpening,
    )


def _early_failures(n_specimens: int, change: float) -> np.ndarray:
    """At each pace, the hazard over a whole life of failing short of the last state.

    One specimen in n + 1 fails at a lower level than all n before it. One that degrades faster
    than any of them has even less reason to last until their level.
    """
    haste = np.r_[np.zeros(len(_NODES)), np.maximum(-np.log(_NOVEL_STRETCH), 0)]
    return min(1 / (n_specimens + 1), change) + haste


def paced_chain(sojourns: Sojourns, paces: Paces, horizon: int) -> Chain:
    """The chain in which each state, at each pace, has its mean sojourn times the stretch."""
    shape = sojourns.shape * paces.sharpening
    scale = (sojourns.mean() / gamma(1 + 1 / shape))[:, None] * paces.stretch
    hazards = weibull_hazards(
        Sojourns(np.broadcast_to(shape[:, None], scale.shape), scale), horizon
    )
    return make_chain(hazards, paces.first, paces.next, horizon)


def _split_scatter(durations: np.ndarray, sojourns: Sojourns) -> tuple[float, float]:
    """The variance of ln(stretch), which a specimen's states share, and the sharpening left."""
    n_specimens, n_states = durations.shape
    if n_specimens < 2 or n_states < 2:
        return 0.0, 1.0
    covariance, mean = np.cov(durations.T), durations.mean(axis=0)
    shared = max(covariance.sum() - covariance.trace(), 0) / (mean.sum() ** 2 - (mean**2).sum())
    rest = (covariance.sum() - shared * mean.sum() ** 2) / sojourns.variance().sum()
    # A Weibull's scatter is about inversely proportional to its shape.
    sharpening = np.clip(rest, _MAX_SHARPENING**-2, 1) ** -0.5
    return float(np.log1p(shared)), float(sharpening)
