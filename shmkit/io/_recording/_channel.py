"""A channel as a file holds it, before it joins others in a recording."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._files import ContentError
from .._table._column import Column


@dataclass(frozen=True, eq=False)
class Channel:
    name: Any
    data: np.ndarray | Column  # a table's column is converted only if it is chosen
    unit: str = ""
    rate: float | None = None  # Hz, where the file states it
    start: float = 0.0  # s, with ``rate``
    time: np.ndarray | None = None  # s, where the file stamps each row

    @property
    def label(self) -> Any:
        return self.data.label if isinstance(self.data, Column) else self.name

    def place(self, row: int) -> str:
        """Where a row stands in the file."""
        return self.data.origin.locate(row) if isinstance(self.data, Column) else f"row {row}"

    def values(self) -> np.ndarray:
        values = self.data.numbers() if isinstance(self.data, Column) else self.data
        if values.dtype.kind == "c":
            raise not_a_recording(f"channel {self.name!r} holds complex numbers")
        return values


def not_a_recording(evidence: str) -> ContentError:
    return ContentError(f"{evidence}, so this is a spectrum or the like, not a recording in time.")
