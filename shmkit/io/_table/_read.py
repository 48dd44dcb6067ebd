"""Choose the reader of a table by its suffix."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .._files import ContentError, format_suffix, require
from ._column import Column, frame_columns
from ._delimited import parse_lines, read_delimited
from ._layout import TextOptions

EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TEXT = (".csv", ".tsv", ".txt", ".dat", ".asc")

_SIDE_SHEET = 0.25  # a sheet with less than this share of the fullest one's numbers holds notes


def read_table(
    path: Path, options: TextOptions, sheet: str | int | None = None, as_text: Sequence[Any] = ()
) -> list[Column]:
    """Read a table. Any file that is not Excel or Parquet by its suffix is taken for text."""
    if format_suffix(path) in PARQUET:
        require("pyarrow", "parquet")
        return frame_columns(pd.read_parquet(path, engine="pyarrow"))
    if format_suffix(path) in EXCEL:
        # Sheets have the same titles, units rows and gaps as text, so they take the same way.
        lines = ["\t".join(map(_spell, row)) + "\n" for row in _sheet_rows(path, sheet)]
        return parse_lines(lines, replace(options, separator="\t"), as_text, "row")
    return read_delimited(path, options, as_text)


def _sheet_rows(path: Path, sheet: str | int | None) -> list[list[Any]]:
    with require("python_calamine", "excel").CalamineWorkbook.from_path(str(path)) as workbook:
        names = workbook.sheet_names
        chosen = [name for n, name in enumerate(names) if sheet in (None, n, name)]
        if not chosen:
            raise ContentError(f"there is no sheet {sheet!r}. Its sheets are {names}.")
        opened = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in chosen)
        sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in opened}
    sizes = {
        name: sum(isinstance(cell, int | float) for row in rows for cell in row)
        for name, rows in sheets.items()
    }
    full = [name for name, size in sizes.items() if size >= _SIDE_SHEET * max(sizes.values())]
    if len(full) > 1 and any(sizes.values()):
        raise ContentError(f"the sheets {full} all hold data. Choose one with key={full[0]!r}.")
    return sheets[full[0]]


def _spell(cell: Any) -> str:
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        # The added zero keeps 1.234 from reading as thousands beside text with decimal commas.
        return repr(cell) + "0" * (repr(cell)[-4:-3] == "." and "e" not in repr(cell))
    if isinstance(cell, datetime.timedelta):
        return str(pd.Timedelta(cell))
    return " ".join(str(cell).replace('"', "").split())
