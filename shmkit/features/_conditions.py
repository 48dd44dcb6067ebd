"""Find the operating conditions among a table's columns."""

from dataclasses import dataclass

import numpy as np

_MAX_CONDITIONS = 32
# Levels of a column lie at least this share of its range apart.
_GAP = 0.02
_MIN_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class Conditions:
    """Operating points in the space of some columns; no columns means one condition."""

    columns: np.ndarray  # positions
    centres: np.ndarray  # (n_conditions, len(columns))
    scale: np.ndarray  # (len(columns),)

    def __len__(self) -> int:
        return len(self.centres)

    def assign(self, rows: np.ndarray) -> np.ndarray:
        """The nearest condition of each row."""
        settings = rows[:, self.columns]
        distance = [np.abs((settings - centre) / self.scale).sum(axis=1) for centre in self.centres]
        return np.argmin(distance, axis=0)


def find_conditions(rows: np.ndarray, specimen: np.ndarray, progress: np.ndarray) -> Conditions:
    """Choose columns whose levels are revisited throughout life and shift the other columns."""
    levels = {column: _levels(values) for column, values in enumerate(rows.T)}
    levels = {column: level for column, level in levels.items() if level.any()}
    label, chosen = np.zeros(len(rows), int), []
    while True:
        gains = {}
        for column, level in levels.items():
            finer = _combine(label, level)
            if label.max() < finer.max() < _MAX_CONDITIONS and _recurs(finer, specimen, progress):
                gains[column] = np.delete(_explained(rows, label, finer), column)
        gains = {column: gain for column, gain in gains.items() if gain.max(initial=0) > 0.5}
        if not gains:
            break
        chosen.append(max(gains, key=lambda column: gains[column].sum()))
        label = _combine(label, levels.pop(chosen[-1]))
    settings = rows[:, chosen]
    centres = np.array([np.median(settings[label == k], axis=0) for k in range(label.max() + 1)])
    return Conditions(np.array(chosen, int), centres, np.ptp(centres, axis=0))


def _levels(values: np.ndarray) -> np.ndarray:
    """Number the groups that gaps split the values into; stray values join the nearest group."""
    ordered = np.sort(values)
    stride = max(1, int(_MIN_SHARE * len(values)))
    coarse = ordered[stride // 2 :: stride]
    steps = np.diff(coarse)
    gaps = steps > max(_GAP * (coarse[-1] - coarse[0]), 10 * np.median(steps) if steps.size else 0)
    groups = [group for group in np.split(coarse, np.flatnonzero(gaps) + 1) if len(group) > 2]
    cuts = [(low[-1] + high[0]) / 2 for low, high in zip(groups, groups[1:], strict=False)]
    return np.searchsorted(cuts, values)


def _combine(label: np.ndarray, level: np.ndarray) -> np.ndarray:
    pair = label * (level.max() + 1) + level
    return (np.cumsum(np.bincount(pair) > 0) - 1)[pair]


def _recurs(label: np.ndarray, specimen: np.ndarray, progress: np.ndarray) -> bool:
    """Whether several specimens share each level, and the levels say nothing about age."""
    seen = np.zeros((label.max() + 1, specimen.max() + 1), bool)
    seen[label, specimen] = True
    shared = seen.sum(axis=1).min() >= min(3, seen.shape[1])
    return bool(shared and _explained(progress[:, None], np.zeros_like(label), label)[0] < 0.1)


def _explained(rows: np.ndarray, label: np.ndarray, finer: np.ndarray) -> np.ndarray:
    """The share of each column's spread within ``label`` that ``finer`` removes."""
    before, after = _spread(rows, label), _spread(rows, finer)
    varies = before > 1e-9 * _spread(rows, np.zeros_like(label)) + 1e-20 * (rows**2).sum(axis=0)
    return np.where(varies, 1 - after / np.where(varies, before, 1), 0)


def _spread(rows: np.ndarray, label: np.ndarray) -> np.ndarray:
    member = np.eye(label.max() + 1)[label]
    means = member.T @ rows / member.sum(axis=0)[:, None]
    return ((rows - means[label]) ** 2).sum(axis=0)
