"""One column of a user's table, which becomes numbers only if a reader needs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._files import ContentError
from . import _cells
from ._names import make_unique, name_key, quantity, split_unit

_COUNTER_NAMES = ("", "index", "unnamed0", "n", "no", "nr", "row", "sample", "samples", "record")
_PROBE_ROWS = 200


@dataclass(frozen=True)
class Origin:
    """What the columns of one table share."""

    lines: np.ndarray  # where each row stands in the source
    place: str = "line"
    decimal: str | None = None  # the decimal mark of the table as a whole, if it shows one
    decimal_is_stated: bool = False
    titles: tuple[str, ...] = ()  # the lines above the data

    def locate(self, row: int) -> str:
        return f"{self.place} {self.lines[row]}"


@dataclass(frozen=True, eq=False)
class Column:
    label: Any  # as the header has it; the position where there is no header
    name: Any  # the label without its unit
    unit: str
    values: np.ndarray  # numbers, date-times, durations, or objects that count as text
    origin: Origin = field(repr=False)

    @cached_property
    def text(self) -> list[str]:
        """The cells without padding; a missing one is empty."""
        codes, distinct = pd.factorize(self.values.astype(object))  # -1 where missing
        stripped = [str(cell).strip() for cell in distinct.tolist()]
        texts = ["" if cell in _cells.MISSING else cell for cell in stripped]
        return np.array([*texts, ""], dtype=object)[codes].tolist()

    @cached_property
    def kind(self) -> str:
        """``"number"``, ``"moment"`` (dates and clock times), ``"text"`` or ``"empty"``."""
        if self.values.dtype.kind in "mM":
            return "moment"
        if self.values.dtype.kind in "fiub":
            is_empty = pd.isna(self.values[0]) and pd.isna(self.values).all()
            return "empty" if is_empty else "number"
        filled = [cell for cell in self.text if cell]
        probe = filled[:: len(filled) // _PROBE_ROWS + 1]
        if not probe:
            return "empty"
        if 2 * sum(map(_cells.is_moment, probe)) > len(probe):
            return "moment"
        # A channel with many bad cells must be reported, and not left out as text.
        return "number" if 5 * sum(map(_cells.is_number_like, probe)) >= len(probe) else "text"

    @property
    def is_unnamed(self) -> bool:
        return isinstance(self.label, int)

    @property
    def counts_rows(self) -> bool:
        """Whether this is the row counter that loggers and ``DataFrame.to_csv`` add."""
        return (
            name_key(self.name) in _COUNTER_NAMES
            and self.values.dtype.kind in "fiu"
            and bool((np.diff(self.values) == 1).all())
        )

    def head(self, n_rows: int) -> "Column":
        return replace(self, values=self.values[:n_rows])

    def fault(self, row: int, problem: str) -> ContentError:
        """The error for one cell, with its line, column and value."""
        cell = self.text[row] if self.values.dtype == object else self.values[row]
        shown = "nothing" if pd.isna(cell) or cell == "" else repr(str(cell))
        where = f"{self.origin.locate(row)}, column {self.label!r}"
        return ContentError(f"{where} holds {shown}, {problem}")

    def numbers(self) -> np.ndarray:
        """The column as floats, with NaN for missing cells."""
        if self.values.dtype.kind in "fiub":
            return self.values if self.values.dtype.kind == "f" else self.values.astype(float)
        cells = [_cells.plain_spelling(cell) for cell in self.text]
        mark = self._decimal_mark(cells)
        numbers = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                numbers[row] = _cells.to_number(cell, mark) if cell else np.nan
            except ValueError:
                example = f"-1234{mark}5"
                raise self.fault(
                    row, f"which is not a number like {example}. Correct it or leave it empty."
                ) from None
        return numbers

    def _decimal_mark(self, cells: list[str]) -> str:
        if self.origin.decimal_is_stated:
            return self.origin.decimal or "."
        own = _cells.decimal_marks(cells)
        mark = own.copy().pop() if len(own) == 1 else self.origin.decimal
        # "1,234" is a thousand only where the table's mark is known, and the column does not
        # write its other numbers without grouping.
        settled = mark and (not own or any(_cells.is_grouped(cell, mark) for cell in cells))
        for row, cell in enumerate(() if settled else cells):
            if _cells.reads_either_way(cell) and (mark or ".") not in cell:
                raise self.fault(
                    row,
                    "whose mark may stand before decimals or between thousands. Say which is the "
                    'decimal mark with decimal="," or decimal=".".',
                )
        return mark or "."


def make_columns(
    labels: Sequence[Any], units: Sequence[str], values: Sequence[np.ndarray], origin: Origin
) -> list[Column]:
    """Columns with their units split from their names."""
    parts = [split_unit(label) if isinstance(label, str) else (label, "") for label in labels]
    names = [name for name, _ in parts]
    # "Strain [left]" and "Strain [right]" need their brackets to stay apart.
    names = [
        label if names.count(name) > list(labels).count(label) else name
        for label, name in zip(labels, names, strict=True)
    ]
    return [
        Column(label, name, unit or own_unit, cells, origin)
        for label, name, (_, own_unit), unit, cells in zip(
            labels, make_unique(names), parts, units, values, strict=True
        )
    ]


def frame_columns(frame: pd.DataFrame, keep_labels: bool = False) -> list[Column]:
    """The columns of a DataFrame, after its index if that is more than a row count."""
    if frame.empty:
        raise ContentError("the table is empty.")
    series = [frame.iloc[:, position] for position in range(frame.shape[1])]
    for level, name in reversed(list(enumerate(frame.index.names))):
        index = frame.index.get_level_values(level)
        name = "time" if name is None and index.dtype.kind in "fmM" else name
        if name is not None and name not in frame.columns:
            series.insert(0, pd.Series(index, name=name))
    labels = [column.name for column in series]
    units = frame.attrs.get("units")
    units = [str(units.get(label, "")) if isinstance(units, dict) else "" for label in labels]
    origin = Origin(np.arange(len(frame)), "row")
    columns = make_columns(labels, units, [_to_array(column) for column in series], origin)
    if keep_labels:
        return [replace(c, name=n) for c, n in zip(columns, make_unique(labels), strict=True)]
    return columns


def find_column(columns: Sequence[Any], wanted: Any, role: str) -> Any:
    """The column or channel of this name, in any letter case, or else at this position."""
    key = name_key(wanted)
    for matches in (
        lambda column: wanted in (column.name, column.label),
        lambda column: key in (name_key(column.name), name_key(column.label)),
        lambda column: key == quantity(split_unit(str(column.label))[0], "")[0],
    ):
        found = [column for column in columns if matches(column)]
        if found:
            return found[0]
        if isinstance(wanted, int | np.integer) and 0 <= wanted < len(columns):
            return columns[int(wanted)]
    names = [column.label for column in columns]
    more = " and more" * (len(names) > 30)
    raise ContentError(f"there is no column {wanted!r} for {role}=. It has {names[:30]}{more}.")


def as_list(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | int) else list(names)


def _to_array(series: pd.Series) -> np.ndarray:
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    if series.dtype.kind == "c":
        raise ContentError(f"column {series.name!r} holds complex numbers, as a spectrum does.")
    if series.dtype.kind in "fiub" and not isinstance(series.dtype, np.dtype):
        return series.to_numpy(float, na_value=np.nan)
    return series.infer_objects().to_numpy()
