"""The stabilisation diagram, and its clustering into modes."""

from dataclasses import dataclass

import numpy as np

from ..metrics._mac import mac
from ._modes import Modes, join_modes
from ._subspace import Realisation

_ORDERS_BELOW, _ORDERS_ABOVE = 6, 8
_MIN_MAC = 0.9


@dataclass(frozen=True, eq=False)
class Diagram:
    """Poles of many model orders. Those of one cluster stand for the same mode."""

    poles: Modes
    order: np.ndarray
    cluster: np.ndarray  # each pole's representative, as a position in ``poles``
    stability: np.ndarray  # share of the sufficient orders that have a pole in its cluster
    is_significant: np.ndarray  # whether its cluster needs no state that could be chance


def model_orders(significant: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Even orders below the significant one, and from there up."""
    first = min((significant + 1) // 2, largest // 2)
    below = np.linspace(1, first, _ORDERS_BELOW, endpoint=False).astype(int)
    above = np.linspace(first, largest // 2, _ORDERS_ABOVE).astype(int)
    return 2 * np.setdiff1d(below, above), 2 * np.unique(above)


def stabilise(model: Realisation, low: float, high: float) -> Diagram | None:
    """The clustered poles from ``low`` to ``high`` Hz, unless the band holds only noise."""
    significant = model.significant_order
    if significant < 2:
        return None
    below, sufficient = model_orders(significant, len(model.transition))
    orders = np.append(below, sufficient)
    found = [model.modes(order, low, high) for order in orders]
    poles, positions = join_modes(found)
    order = np.repeat(orders, [len(modes) for modes in found])[positions]
    counts = order >= sufficient[0]
    cluster = cluster_poles(pole_distances(poles), order, counts)
    stability = np.bincount(cluster, counts)[cluster] / len(sufficient)
    is_significant = np.bincount(cluster, order <= sufficient[0] + 2)[cluster] > 0
    return Diagram(poles, order, cluster, stability, is_significant)


def pole_distances(poles: Modes) -> np.ndarray:
    """Below 1 for two estimates of one mode: alike in shape, frequency and damping."""
    width = poles.damping * poles.frequency
    position = poles.frequency + 1j * width
    tolerance = 0.4 * np.abs(width) + np.minimum(poles.frequency_std, 0.01 * poles.frequency)
    tolerance += 1e-6 * poles.frequency
    apart = np.abs(position - position[:, None]) / np.minimum(tolerance, tolerance[:, None])
    return np.maximum(apart, (1 - mac(poles, poles)) / (1 - _MIN_MAC))


def cluster_poles(distance: np.ndarray, order: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each pole's representative. The most central poles gather their neighbours first.

    A cluster takes one pole of each order, so two close modes of one model are never merged.
    """
    centrality = np.maximum(1 - distance, 0) @ counts * counts
    cluster = np.full(len(order), -1)
    for centre in np.argsort(-centrality, kind="stable"):
        if cluster[centre] < 0:
            near = np.flatnonzero((distance[centre] < 1) & (cluster < 0))
            near = near[np.argsort(distance[centre, near])]
            cluster[near[np.unique(order[near], return_index=True)[1]]] = centre
            cluster[centre] = centre
    return cluster
