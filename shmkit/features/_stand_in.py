"""Estimate stuck columns from the live ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ._faults import without_spikes
from ._fusion_weights import Trends

_N_PAIRS = 100
# Live columns stand in if their estimate keeps this share of the index's rise, and has at most this
# many times its noise. A regressor would trust a noisier one as much as the index that it knows.
_MIN_RISE = 0.5
_MAX_NOISE = 3.0


@dataclass(frozen=True, eq=False)
class StandIn:
    """How the standardised columns vary together, and how they move over a life."""

    new: np.ndarray  # (n_columns,)
    ends: np.ndarray  # (n_specimens, n_columns): each specimen's rise, added to ``new``
    precision: np.ndarray  # (n_columns, n_columns)
    pairs: np.ndarray  # (2, n_pairs, n_columns): some neighbouring rows, which show the noise
    step: np.ndarray  # (n_columns,): no sound column jumps further

    @classmethod
    def fit(cls, tables: Sequence[np.ndarray], trends: Trends) -> Self:
        rows = np.vstack(tables)
        second = np.linspace(0, len(rows) - 1, _N_PAIRS).astype(int)
        second = second[~np.isin(second, np.cumsum([0, *map(len, tables)]))]
        pairs = rows[np.array([second - 1, second])]
        steps = np.vstack([np.diff(without_spikes(table), axis=0) for table in tables])
        rows -= rows.mean(axis=0)
        ridge = 1e-4 + rows.shape[1] / len(rows) / 10
        precision = np.linalg.inv(rows.T @ rows / len(rows) + ridge * np.eye(rows.shape[1]))
        new = trends.paths[:, 0].mean(axis=0)
        return cls(new, new + trends.rises, precision, pairs, 2 * np.abs(steps).max(0, initial=0))

    def gain(self, fuse: Callable[[np.ndarray], np.ndarray], stuck: np.ndarray) -> float | None:
        """What restores the index's rise after :meth:`fill`; ``None`` if too little is live.

        A best estimate shrinks, which would pass for a slower specimen.
        """
        probes, n = np.vstack([*self.pairs, self.ends]), self.pairs.shape[1]
        index = np.array([fuse(probes)[:, 0], fuse(self.fill(probes, stuck))[:, 0]])
        rise, kept = index[:, 2 * n :].mean(axis=1)
        noise, new_noise = np.linalg.norm(index[:, :n] - index[:, n : 2 * n], axis=1)
        is_enough = kept > _MIN_RISE * rise > 0 and new_noise * rise <= _MAX_NOISE * noise * kept
        return rise / kept if is_enough else None

    def fill(self, table: np.ndarray, stuck: np.ndarray) -> np.ndarray:
        """Replace the ``stuck`` columns by their best linear estimate from the others."""
        own, others = self.precision[stuck][:, stuck], self.precision[stuck][:, ~stuck]
        filled = table.copy()
        moves = (table - self.new)[:, ~stuck]
        filled[:, stuck] = self.new[stuck] - moves @ np.linalg.solve(own, others).T
        return filled
