"""Run-to-failure histories from a long table."""

from os import PathLike

import numpy as np
import pandas as pd

from .._lifetimes import Lifetimes
from .._samples import object_array


def read_histories(
    path_or_frame: str | PathLike[str] | pd.DataFrame,
    unit: str = "unit",
    time: str = "time",
    event: str | None = None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Split a long table into one history per specimen, and return ``X, y``."""
    table = path_or_frame if isinstance(path_or_frame, pd.DataFrame) else pd.read_csv(path_or_frame)
    histories, failed = [], []
    for name, rows in table.groupby(unit, sort=True):
        history = rows.drop(columns=unit).set_index(time).sort_index()
        history.index = history.index.astype(float)
        if history.index.has_duplicates:
            raise ValueError(f"Specimen {name!r} has repeated times.")
        if event is not None:
            failed.append(bool(history.pop(event).iloc[-1]))
        histories.append(history.astype(float))
    if event is None:
        return object_array(histories), None
    ends = np.array([history.index[-1] for history in histories])
    return object_array(histories), Lifetimes(ends, np.array(failed)).to_y()
