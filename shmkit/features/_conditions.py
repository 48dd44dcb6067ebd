"""Find the operating conditions among a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

MAX_CONDITIONS = 32
# Levels of a column lie at least this share of its range apart.
_GAP = 0.02
_QUANTILE_STEP = 0.002
_SEARCHED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Conditions:
    """Operating points in the space of some columns; no columns means one condition."""

    columns: np.ndarray  # positions
    centres: np.ndarray  # (n_conditions, len(columns))
    tolerance: np.ndarray  # (len(columns),)

    def __len__(self) -> int:
        return len(self.centres)

    def assign(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest condition of each row, and whether most columns agree that it is that one."""
        settings, centres = rows[:, self.columns] / self.tolerance, self.centres / self.tolerance
        # The logarithm keeps one wild column from outvoting the others.
        label = np.argmin([np.log1p(np.abs(settings - c)).sum(axis=1) for c in centres], axis=0)
        n_off = (np.abs(settings - centres[label]) > 1).sum(axis=1)
        return label, 2 * n_off <= len(self.columns)


def find_conditions(rows: np.ndarray, specimen: np.ndarray, progress: np.ndarray) -> Conditions:
    """Choose columns whose levels are revisited throughout life and shift the other columns."""
    if len(rows) > _SEARCHED_ROWS:
        # Steps of the golden ratio cannot fall in with a duty cycle, as a fixed stride could.
        kept = np.unique((np.arange(_SEARCHED_ROWS) * (5**0.5 - 1) / 2 % 1 * len(rows)).astype(int))
        rows, specimen, progress = rows[kept], specimen[kept], progress[kept]
    label = np.zeros(len(rows), int)
    levels = {column: _levels(values) for column, values in enumerate(rows.T)}
    levels = {
        column: level
        for column, level in levels.items()
        if level.any() and _explained(rows[:, [column]], label, level)[0] > 0.9
    }
    chosen: list[int] = []
    while True:
        gains = {}
        for column, level in levels.items():
            finer = _combine(label, level)
            if label.max() < finer.max() < MAX_CONDITIONS and _recurs(finer, specimen, progress):
                others = np.delete(_explained(rows, label, finer), column)
                if np.mean(others[~np.isnan(others)].tolist() or 0) > 0.25:
                    gains[column] = np.nansum(others)
        if not gains:
            break
        chosen.append(max(gains, key=gains.__getitem__))
        label = _combine(label, levels[chosen[-1]])
    witnesses = np.flatnonzero(_explained(rows, np.zeros_like(label), label) > 0.99)
    return _describe(rows, np.union1d(chosen, witnesses).astype(int), label)


def given_conditions(rows: np.ndarray, columns: Sequence[int]) -> Conditions:
    """Every combination of the levels of ``columns`` that occurs."""
    label, stepped = np.zeros(len(rows), int), []
    for column in columns:
        if (level := _levels(rows[:, column])).any():
            label = _combine(label, level)
            stepped.append(column)
    if label.max() >= MAX_CONDITIONS:
        raise ValueError(
            f"The columns in conditions form {label.max() + 1} operating conditions, but at most "
            f"{MAX_CONDITIONS} can be told apart. Name fewer columns."
        )
    return _describe(rows, np.array(stepped, int), label)


def _describe(rows: np.ndarray, columns: np.ndarray, label: np.ndarray) -> Conditions:
    settings = rows[:, columns]
    centres = np.array([np.median(settings[label == k], axis=0) for k in range(label.max() + 1)])
    stray = np.quantile(np.abs(settings - centres[label]), 0.99, axis=0)
    return Conditions(columns, centres, np.maximum(4 * stray, _GAP * np.ptp(settings, axis=0)))


def _levels(values: np.ndarray) -> np.ndarray:
    """Number the groups that gaps split the values into; stray values join the nearest group."""
    stride = max(1, int(_QUANTILE_STEP * len(values)))
    coarse = np.sort(values)[stride // 2 :: stride]
    steps = np.diff(coarse)
    if not steps.size:
        return np.zeros(len(values), int)
    gaps = steps > max(_GAP * (coarse[-1] - coarse[0]), 10 * np.median(steps))
    groups = [group for group in np.split(coarse, np.flatnonzero(gaps) + 1) if len(group) > 4]
    return np.searchsorted([(low[-1] + high[0]) / 2 for low, high in pairwise(groups)], values)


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
    """The share of each column's spread within ``label`` that ``finer`` removes; NaN if none."""
    before, after = _spread(rows, label), _spread(rows, finer)
    varies = before > 1e-20 * np.einsum("ij,ij->j", rows, rows)
    return 1 - np.divide(after, before, where=varies, out=np.full_like(before, np.nan))


def _spread(rows: np.ndarray, label: np.ndarray) -> np.ndarray:
    member = np.eye(label.max() + 1)[label]
    deviation = rows - (member.T @ rows / member.sum(axis=0)[:, None])[label]
    return np.einsum("ij,ij->j", deviation, deviation)
