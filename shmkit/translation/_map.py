"""The closed-form map between states: whiten by the source's spectrum, colour by the target's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base import map_parallel
from ._autoregression import (
    Autoregression,
    block_rows,
    channel_means,
    innovation_log_dets,
    lag_products,
    yule_walker,
)
from ._filters import convolve, recurse


@dataclass(frozen=True, eq=False)
class SpectralMap:
    """A linear filter from any fitted state to any other. States are codes from 0 up."""

    models: list[Autoregression]  # of (x - mean) / scale, one for each state
    means: np.ndarray  # (n_states, n_channels)
    scale: np.ndarray  # (n_channels,)
    paired: bool

    def apply(
        self, x: np.ndarray, source: int, target: int, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Translate ``(n_times, n_channels)`` of any length, without seams, in bounded memory."""
        return self.apply_many(x, source, [target], None if out is None else [out])[0]

    def apply_many(
        self,
        x: np.ndarray,
        source: int,
        targets: Sequence[int],
        out: Sequence[np.ndarray] | None = None,
    ) -> Sequence[np.ndarray]:
        """As ``apply``, to several targets at once."""
        out = [np.empty(x.shape, x.dtype) for _ in targets] if out is None else out
        mean, order = channel_means(x), self.models[source].order
        taps = self.models[source].whitening_taps()
        head = (x[:order] - mean) / self.scale
        pasts = [head for _ in targets]
        for result in out:
            result[:order] = x[:order]
        step = block_rows(x.shape[1])
        for start in range(order, len(x), step):
            white = convolve((x[start - order : start + step] - mean) / self.scale, taps)
            for k, target in enumerate(targets):
                model = self.models[target]
                pasts[k] = recurse(white @ model.root, model.coefficients, pasts[k])
                offset = mean + self.means[target] - self.means[source]
                out[k][start : start + step] = pasts[k] * self.scale + offset
        return out

    def likeliest(self, x: np.ndarray) -> int:
        """The state under which ``x`` is likeliest."""
        x = (x[:4096] - channel_means(x)) / self.scale
        costs = [
            np.log(np.mean(convolve(x, model.whitening_taps()) ** 2) + 1e-300) / 2
            + np.linalg.slogdet(model.root)[1] / x.shape[1]
            for model in self.models
        ]
        return int(np.argmin(costs))


def fit_spectral_map(
    signals: Sequence[np.ndarray],
    codes: np.ndarray,
    *,
    baseline: int = 0,
    paired: bool | str = "auto",
    order: int | str = "auto",
    n_jobs: int | None = None,
) -> SpectralMap:
    """Fit the map to ``(n_times, n_channels)`` signals, given each one's state code."""
    codes = np.asarray(codes)
    n_channels = signals[0].shape[1]
    max_lag = max(2, min(32, min(map(len, signals)) // (4 * n_channels)))
    means = np.array(map_parallel(channel_means, signals, n_jobs))
    found = [lag_products(x, mean, max_lag) for x, mean in zip(signals, means, strict=True)]
    members = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    counts = np.array([sum(found[k][1] for k in group) for group in members])
    covariances = np.array([sum(found[k][0] for k in group) for group in members])
    covariances /= counts[:, None, None, None]
    scale = np.sqrt(np.diagonal(covariances[:, 0].mean(axis=0)))
    scale = np.where(scale > 0, scale, 1.0)
    covariances /= np.outer(scale, scale)
    covariances[:, 0] += 1e-6 * np.eye(n_channels)
    criterion = counts[baseline] * innovation_log_dets(covariances[baseline])
    best = max(1, int(np.argmin(criterion + 2 * n_channels**2 * np.arange(max_lag + 1))))
    models = [yule_walker(state[: best + 1]) for state in covariances]
    return SpectralMap(models, np.array([means[g].mean(axis=0) for g in members]), scale, False)
