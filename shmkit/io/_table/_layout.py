"""How delimited text is laid out: its separator, its header and where its data begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, takewhile

from .._files import ContentError
from ._cells import MISSING, decimal_marks, is_moment, is_value
from ._names import is_time, is_unit, tidy

SPACES = " "  # as a separator: any run of white space
NO_SEPARATOR = "\x1f"  # one column

HEAD_LINES = 2000  # the layout is read from these

_PROBE_LINES = 12
_PROBE_COLUMNS = 16
_UNSPLIT = re.compile(r"[-+\d.eE]*\d[\s;|,]+[-+.\d][-+\d.eE\s;|,]*")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")


@dataclass(frozen=True)
class TextOptions:
    """What a user may state about a table in place of having it found."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ","; got {self.decimal!r}.')
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(f"separator must be one character; got {self.separator!r}.")
        if not isinstance(self.skip_rows, int) or self.skip_rows < 0:
            raise ValueError(f"skip_rows must be a count of lines; got {self.skip_rows!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"encoding={self.encoding!r} is not a known encoding.") from None


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str | None  # None if no number shows it
    start: int  # the number of lines above the data
    labels: list[str | int]  # one for each column; its position if there is no header
    units: list[str]
    value_columns: list[int]  # those with numbers or times, not words
    titles: tuple[str, ...] = ()  # the lines above the data


def split_line(line: str, separator: str) -> list[str]:
    if '"' in line:
        line = line.strip().replace("\t", " ") if separator == SPACES else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == SPACES else separator)
    return [cell.strip() for cell in cells]


def find_layout(lines: list[str], options: TextOptions) -> Layout:
    """Read the layout from a file's first lines."""
    filled = [n for n in range(options.skip_rows, len(lines)) if lines[n].strip(' \t\r\n,;|"')]
    # Titles and headers come first, so the last lines with digits show what the data look like.
    with_digits = (lines[n] for n in reversed(filled) if re.search(r"\d", lines[n]))
    probe = list(islice(with_digits, _PROBE_LINES))[::-1]
    separator = options.separator or _find_separator(probe)
    if separator == "," and not options.separator:
        separator = _settle_lone_comma(lines, filled, options.decimal)
    rows = [split_line(line, separator) for line in probe]
    value_columns = _value_columns(rows)
    start = _first_data_line(lines, filled, separator, value_columns)
    first = split_line(lines[start], separator)
    above = [n for n in filled if n < start]
    if not above and _is_numbering(first, rows):
        above, start = [start], next(n for n in filled if n > start)
    top = filled[len(above) : len(above) + _PROBE_LINES]
    rows = [split_line(lines[n], separator) for n in top] + rows[-len(top) :]
    width = max(len(first), max(Counter(map(len, rows)).items(), key=lambda item: item[1])[0])
    header = {n: _header_cells(lines[n], separator, width) for n in above}
    labels, units = _names_and_units(header, value_columns, width, separator)
    decimal = options.decimal or _find_decimal(rows, separator)
    titles = tuple(lines[n] for n in above)
    return Layout(separator, decimal, start, labels, units, value_columns, titles)


def _find_separator(probe: list[str]) -> str:
    def values_found(separator: str) -> int:
        rows = (split_line(line, separator)[:_PROBE_COLUMNS] for line in probe)
        return sum(
            sum(map(is_value, row))
            for row in rows
            if (len(row) > 1 or separator == NO_SEPARATOR)
            and not any(_UNSPLIT.fullmatch(cell) and not is_value(cell) for cell in row)
        )

    found = {mark: values_found(mark) for mark in ("\t", ";", ",", "|", NO_SEPARATOR, SPACES)}
    # Spaces also stand inside titles, labels and date-times, so they must win clearly.
    found[SPACES] = (
        found[SPACES] * 2 // 3 if any(found[mark] for mark in "\t;,|") else found[SPACES]
    )
    return max(found, key=found.__getitem__)


def _settle_lone_comma(lines: list[str], filled: list[int], decimal: str | None) -> str:
    """Lines such as ``12,5`` are one column with decimal commas or two of whole numbers."""
    data = [*takewhile(lambda n: _DECIMAL_COMMA.fullmatch(lines[n].strip()), filled[::-1])][::-1]
    above = filled[: len(filled) - len(data)]
    if (
        decimal == "."
        or not data
        or any(map(is_value, lines[above[-1]].split(",") if above else ()))
    ):
        return ","
    if decimal == "," or any(re.search(r",0\d", lines[n]) for n in data[:50] if not above):
        return NO_SEPARATOR
    if above:
        return "," if "," in lines[above[-1]] else NO_SEPARATOR
    raise ContentError(
        f"line {data[0] + 1} holds {lines[data[0]].strip()!r}, which may be one number or two. "
        'Pass decimal="," for one, or separator="," for two.'
    )


def _value_columns(rows: list[list[str]]) -> list[int]:
    counted = [[j for j, cell in enumerate(row) if is_value(cell)] for row in rows]
    counted = [columns for columns in counted if columns]
    if not counted:
        raise ContentError("there are no rows of numbers in it.")
    # In a short file, lines of export details may outnumber the data; they hold fewer values.
    most = max(map(len, counted))
    counted = [columns for columns in counted if 2 * len(columns) > most]
    tally = Counter(j for columns in counted for j in columns)
    return sorted(j for j, count in tally.items() if 2 * count >= len(counted))


def _first_data_line(lines: list[str], filled: list[int], separator: str, wanted: list[int]) -> int:
    def cells(n: int) -> list[str]:
        row = split_line(lines[n], separator)
        return [row[j] if j < len(row) else "" for j in wanted]

    complete = (i for i, n in enumerate(filled) if all(map(is_value, cells(n))))
    position = next(complete, len(filled) - 1)
    # A flawed row right above the first flawless one is data too: it must not pass for a header.
    while position > 0 and _is_flawed_data(cells(filled[position - 1])):
        position -= 1
    return filled[position]


def _is_flawed_data(cells: list[str]) -> bool:
    if len(cells) == 1:
        return cells[0] in MISSING - {"-", ""} or bool(re.match(r"[-+]?\d*[.,]\d", cells[0]))
    if not any(map(is_value, cells)):
        return all(cell in MISSING for cell in cells) and any(cell.strip("-") for cell in cells)
    if cells[0] in MISSING:
        return not _counts_up(cells[1:])
    return is_value(cells[0]) or (
        bool(re.search(r"\d", cells[0])) and all(map(is_value, cells[1:]))
    )


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(j + first) for j in range(len(cells))] for first in (0, 1))


def _is_numbering(first: list[str], rows: list[list[str]]) -> bool:
    """Whether a first line such as ``0,1,2`` numbers the columns of fractions below it."""
    cells = first[1:] if first[0] == "" else first
    fractional = [all(re.search("[.,]", cell) for cell in row[-len(cells) :]) for row in rows[1:]]
    return len(cells) > 1 and _counts_up(cells) and 2 * sum(fractional) > len(fractional)


def _header_cells(line: str, separator: str, width: int) -> list[str]:
    line = re.sub(r"^\s*[#%]+ *(?=[^\s,;|])", "", line)
    if separator != SPACES or '"' in line:
        return split_line(line, separator)
    # Names may hold single spaces, and a unit in brackets stays with its name.
    splits = (re.split(gap, line.strip()) for gap in (r"\s{2,}|\t", r"\s+(?![\s\[(])", r"\s+"))
    return next((cells for cells in splits if len(cells) == width), [])


def _names_and_units(
    header: dict[int, list[str]], value_columns: list[int], width: int, separator: str
) -> tuple[list[str | int], list[str]]:
    """Tell the row of names and the row of units from titles, group names and export details."""

    def named(row: list[str]) -> int:
        return sum(bool(row[j]) for j in value_columns if j < len(row))

    def rank(n: int) -> tuple[int, ...]:
        cells = [cell for cell in header[n] if cell]
        has_values = any(map(is_value, cells)) and not _counts_up(cells[1:])
        unique = len(set(cells)) == len(cells)
        has_time = any(map(is_time, cells))
        return not _is_units_row(cells), named(header[n]), not has_values, unique, has_time, n

    candidates = [
        n
        for n, row in header.items()
        if len(row) > value_columns[-1] and 2 * named(row) + (not row[0]) > len(value_columns)
    ]
    if not candidates:
        _refuse_short_header(header, width, separator)
        return list(range(width)), [""] * width
    best = max(candidates, key=rank)
    below = [row for n, row in header.items() if n > best and not any(map(is_moment, row))]
    units = next((row for row in below if _is_units_row([cell for cell in row if cell])), None)
    if units is None:
        units = next((row for row in below if not any(map(is_value, row))), [])
    width = max(width, len(header[best]))
    units = [re.sub(r"^[\[(](.*)[\])]$", r"\1", unit) for unit in units]
    units = ["" if re.fullmatch(r"-|units?:?", unit, re.I) else unit for unit in units]
    labels: list[str | int] = [*map(tidy, header[best]), *[""] * width]
    return labels[:width], (units + [""] * width)[:width]


def _is_units_row(cells: list[str]) -> bool:
    units = sum(is_unit(cell) or cell.lower() in ("unit", "units") for cell in cells)
    return 2 * units > len(cells) and not any(is_time(c) and not is_unit(c) for c in cells)


def _refuse_short_header(header: dict[int, list[str]], width: int, separator: str) -> None:
    for n, row in list(header.items())[-1:]:
        if separator != SPACES and 1 < len(row) < width and not any(map(is_value, row)):
            raise ContentError(
                f"line {n + 1} has {len(row)} names, {row}, but the data have {width} fields. If "
                "decimal commas split the numbers, export with another separator. If the line is "
                f"not the header, pass skip_rows={n + 1}."
            )


def _find_decimal(rows: list[list[str]], separator: str) -> str | None:
    cells = [cell for row in rows for cell in row[:_PROBE_COLUMNS] if "." in cell or "," in cell]
    marks = decimal_marks(cells)
    if len(marks) == 1:
        return marks.pop()
    # Semicolons separate fields because the comma is taken.
    has_commas = any("," in cell and is_value(cell) for cell in cells)
    return "," if separator == ";" and has_commas and not marks else None
