"""Many sensors to one health indicator."""

from typing import Any, Self

import numpy as np
from scipy.ndimage import median_filter

from .._base import SampleTransformer
from .._lifetimes import as_lifetimes, require_failure
from .._samples import object_array
from ._conditions import find_conditions


class HealthIndexFusion(SampleTransformer):
    """Fuse many sensors into one health index that runs from about 0 (new) to 1 (failed)."""

    def fit(self, X: Any, y: Any = None) -> Self:
        histories = self._fit_samples(X)
        lifetimes = as_lifetimes(y, [history.time[-1] for history in histories])
        require_failure(lifetimes, "fit")
        progress = [h.time / max(h.time[-1], 1e-300) for h in histories]
        rows = np.vstack([history.values for history in histories], dtype=float)
        specimen = np.repeat(np.arange(len(histories)), [len(h) for h in histories])
        self.conditions_ = find_conditions(rows, specimen, np.concatenate(progress))
        label = self.conditions_.assign(rows)
        groups = [rows[label == k] for k in range(len(self.conditions_))]
        calm = [median_filter(group, (3, 1), mode="mirror") for group in groups]
        low, high = (np.array([end(g, axis=0) for g in calm]) for end in (np.min, np.max))
        self.bounds_ = np.array([2 * low - high, 2 * high - low])
        groups = [np.clip(g, *self.bounds_[:, k]) for k, g in enumerate(groups)]
        self.mean_ = np.array([group.mean(axis=0) for group in groups])
        self.scale_ = np.where(high > low, [group.std(axis=0) for group in groups], np.inf)
        noise, ends = [], []
        for history, u in zip(histories, progress, strict=True):
            z = self._standardise(history.values)
            degree = int(np.clip(len(u) // 3, 0, 5))
            basis = np.polynomial.legendre.legvander(2 * u - 1, degree)
            smooth = basis @ np.linalg.lstsq(basis, z)[0]
            noise.append((z - smooth).T @ (z - smooth) / len(z))
            ends.append([smooth[: max(1, len(z) // 10)].mean(axis=0), smooth[-1]])
        start, end = np.swapaxes(np.array(ends)[lifetimes.failed], 0, 1)
        rise, scatter = (end - start).mean(axis=0), end - end.mean(axis=0)
        cost = np.mean(noise, axis=0) + 5 * scatter.T @ scatter / len(end)
        ridge = len(rise) / len(end) * np.diag(cost) + 1e-9
        weights = np.linalg.solve(cost + np.diag(ridge), rise)
        self.coef_ = weights / max(weights @ rise, 1e-12)
        self.intercept_ = -start.mean(axis=0) @ self.coef_
        return self

    def transform(self, X: Any) -> np.ndarray:
        return object_array(
            h.like(
                (self._standardise(h.values) @ self.coef_ + self.intercept_)[:, None],
                ["health_index"],
            )
            for h in self._samples(X)
        )

    def _standardise(self, rows: np.ndarray) -> np.ndarray:
        label = self.conditions_.assign(rows)
        return (np.clip(rows, *self.bounds_[:, label]) - self.mean_[label]) / self.scale_[label]
