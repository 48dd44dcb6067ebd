"""The time grid, on which a cell holds any number of rows: none in a gap, many in a dense log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._lifetimes import Lifetimes

_CELLS_PER_LIFE = 100
_CELLS_PER_STATE = 8
_AUTO_MAX_CELLS = 1000
MAX_CELLS = 5000


class Specimens(NamedTuple):
    """Training histories laid end to end on the grid."""

    signal: np.ndarray  # (n_rows, n_channels)
    cell: np.ndarray  # of each row, counted from 0 over all specimens
    bounds: np.ndarray  # specimen s owns the cells from bounds[s] up to bounds[s + 1]
    failed: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def owner(self) -> np.ndarray:
        """The specimen of each row."""
        return np.searchsorted(self.bounds, self.cell, side="right") - 1

    def sum_by_cell(self, by_row: np.ndarray) -> np.ndarray:
        """From ``(n_states, n_rows)`` to ``(n_states, n_cells)``; an empty cell gets 0."""
        return np.array([np.bincount(self.cell, values, self.bounds[-1]) for values in by_row])


def choose_step(lifetimes: Lifetimes, n_states: int) -> float:
    """A step that resolves the sojourns, however densely the rows were logged."""
    typical = np.median(lifetimes.time[lifetimes.failed])
    step = typical / max(_CELLS_PER_LIFE, _CELLS_PER_STATE * n_states)
    return float(max(step, lifetimes.time.max() / _AUTO_MAX_CELLS))


def cell_of(time: np.ndarray, step: float) -> np.ndarray:
    """The nearest multiple of ``step``, from 1 up, as a float."""
    # The slack keeps a time on the edge of a cell on one side of it in any unit of time.
    return np.maximum(np.ceil(time / step - 0.5 - 1e-6), 1.0)


def lay_out(
    signals: Sequence[np.ndarray],
    times: Sequence[np.ndarray],
    lifetimes: Lifetimes,
    step: float,
    n_states: int,
) -> Specimens:
    """Place the rows. Cells between a history's last row and its lifetime stay empty."""
    lengths = cell_of(lifetimes.time, step)
    if lengths.max() > MAX_CELLS:
        raise ValueError(
            f"time_step={step:g} cuts the life of sample {lengths.argmax()} into "
            f"{lengths.max():g} steps; the limit is {MAX_CELLS}. Use a longer step, or 'auto'."
        )
    # Failure lies beyond every state, even for a specimen that broke at once.
    lengths = np.where(lifetimes.failed, np.maximum(lengths, n_states), lengths)
    bounds = np.r_[0, np.cumsum(lengths)].astype(np.int64)
    cells = [start + cell_of(time, step) - 1 for start, time in zip(bounds, times, strict=False)]
    return Specimens(
        np.concatenate(signals), np.concatenate(cells).astype(np.int64), bounds, lifetimes.failed
    )
