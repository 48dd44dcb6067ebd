"""Columns of times, whether numbers, clock readings or dates, as seconds."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ._column import Column, find_column
from ._names import SECONDS, is_time, quantity

_DAY = 86_400.0
_UNIX_TIME = (1e9, 4e9)  # seconds; the years 2001 to 2096
_CLOCK = re.compile(r"(?:(\d+)(?: days? |[ :])(?=\d+:\d+:))?(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d),?(.*)")


def find_time(columns: Sequence[Column], wanted: str | int | None) -> list[Column]:
    """The column that holds the time, followed by any others that look as if they did."""
    found = [c for c in columns if c.kind == "moment" or (c.kind == "number" and _is_time(c))]
    # A named number of seconds is finer than a date beside it, and a clock finer than a date.
    found.sort(key=lambda c: (c.kind != "number", c.kind == "moment" and ":" not in _first(c)))
    if wanted is not None:
        chosen = find_column(columns, wanted, "time")
        found = [chosen, *(column for column in found if column is not chosen)]
    return found


def join_date(times: Sequence[Column]) -> Column:
    """The first of the time columns, with the date added if another column holds that."""
    moments = [c for c in times if c.kind == "moment" and c.values.dtype == object]
    clocks = [c for c in moments if re.match(r"\d+:", _first(c))]
    dates = [c for c in moments if ":" not in _first(c)]
    if not (clocks and dates and times[0] in (clocks[0], dates[0])):
        return times[0]
    cells = [" ".join(p) if all(p) else "" for p in zip(dates[0].text, clocks[0].text, strict=True)]
    return replace(times[0], values=np.array(cells, dtype=object))


def to_seconds(column: Column, unit: str | None, date_format: str | None) -> np.ndarray:
    """Seconds of rows that follow one another. Dates and Unix times count from the earliest."""
    if column.kind != "number" or date_format:
        return moments_to_seconds(column, date_format, consecutive=True)
    unit = quantity(column.name, unit or column.unit)[1]
    if (seconds := unix_to_seconds(column, unit)) is not None:
        return seconds
    scale = SECONDS.get(unit)
    if unit and scale is None:
        raise column.fault(
            0,
            f"in {unit!r}, which is not a known unit of time. State its unit as s, ms, us, ns, min "
            "or h (time_unit= for a recording, units= for hits), or pick another with time=.",
        )
    scale = scale or 1.0
    numbers = complete_numbers(column).astype(np.float64)
    return numbers * scale if scale >= 1 else numbers / round(1 / scale)


def unix_to_seconds(column: Column, unit: str) -> np.ndarray | None:
    """Seconds since the earliest, if the numbers are Unix times in seconds or in finer units."""
    numbers = column.values if column.values.dtype.kind == "i" else complete_numbers(column)
    for per_second in (1, 1e3, 1e6, 1e9):
        is_unix_time = _UNIX_TIME[0] < numbers.min() / per_second < _UNIX_TIME[1]
        if is_unix_time and SECONDS.get(unit) in (None, 1 / per_second):
            return (numbers - numbers.min()) / per_second
    return None


def complete_numbers(column: Column) -> np.ndarray:
    numbers = column.numbers()
    for row in np.flatnonzero(~np.isfinite(numbers))[:1]:
        raise column.fault(row, "but every row needs a time. Fill it in or remove the row.")
    return numbers


def moments_to_seconds(column: Column, date_format: str | None, consecutive: bool) -> np.ndarray:
    """Dates as seconds since the earliest, and durations or clock readings as seconds.

    ``consecutive`` rows come from one unbroken run, so a clock that jumps back passed midnight.
    """
    if column.values.dtype.kind in "mM":
        return _elapsed(column, pd.Index(column.values))
    if date_format:
        dates = pd.to_datetime(column.text, format=date_format, errors="coerce", utc=True)
        return _elapsed(column, dates)
    if _CLOCK.fullmatch(_first(column)):
        seconds = _clock_seconds(column)
        if consecutive:
            seconds += _DAY * np.cumsum(np.diff(seconds, prepend=seconds[0]) < -_DAY / 2)
        return seconds
    if _NUMERIC_DATE.fullmatch(_first(column)):
        return _day_or_month_first(column, consecutive)
    return _elapsed(column, _parse_dates(column.text))


def holds_durations(column: Column) -> bool:
    """Whether a column of moments counts from a zero of its own, as dates do not."""
    return column.values.dtype.kind == "m" or bool(_CLOCK.fullmatch(_first(column)))


def _is_time(column: Column) -> bool:
    if not is_time(column.name, column.unit):
        return False
    # A lone T may as well be a temperature.
    is_lone_t = quantity(column.name, column.unit) == ("t", "")
    return not is_lone_t or bool(np.mean(np.diff(column.numbers(), prepend=-np.inf) < 0) < 0.05)


def _first(column: Column) -> str:
    if column.values.dtype != object:
        return str(column.values[0])
    return next((cell for cell in column.text if cell), "")


def _clock_seconds(column: Column) -> np.ndarray:
    seconds = np.empty(len(column.values))
    for row, cell in enumerate(column.text):
        match = _CLOCK.fullmatch(cell)
        if match is None:
            raise column.fault(row, "which is not a time like 08:36:24.5. Correct it.")
        days, hours, minutes, rest = match.groups("0")
        if match[2] is None and rest.isdigit():
            raise column.fault(
                row, 'which may be hours or minutes. Pass date_format="%H:%M" or "%M:%S".'
            )
        whole = (int(days) * 24 + int(hours)) * 3600 + int(minutes) * 60
        seconds[row] = whole + float(rest.replace(",", "."))
    return seconds


def _day_or_month_first(column: Column, consecutive: bool) -> np.ndarray:
    """Read dates like 03/04/2024 both ways, and accept them if that makes no difference."""
    matches = [_NUMERIC_DATE.fullmatch(cell) for cell in column.text]

    def read(day: int, month: int) -> np.ndarray:
        cells = [
            f"{'20' * (len(m[4]) == 2)}{m[4]}-{m[month]:0>2}-{m[day]:0>2}{m[5]}"
            if m and int(m[month]) <= 12
            else ""
            for m in matches
        ]
        return _elapsed(column, _parse_dates(cells))

    dates = [match for match in matches if match]
    if dates[0][2] == "." or any(int(match[1]) > 12 for match in dates):
        return read(day=1, month=3)
    if any(int(match[3]) > 12 for match in dates):
        return read(day=3, month=1)
    day_first, month_first = read(day=1, month=3), read(day=3, month=1)
    shorter = min(day_first, month_first, key=np.max)
    if np.array_equal(day_first, month_first) or (consecutive and shorter.max() < _DAY):
        return shorter
    raise column.fault(
        int(np.argmax(day_first != month_first)),
        "which may start with the day or the month. Say which with date_format=, such as "
        '"%d/%m/%Y %H:%M:%S".',
    )


def _parse_dates(cells: list[str]) -> pd.DatetimeIndex:
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if dates.hasnans:
        cells = [re.sub(r"(?<=:\d\d),", ".", cell) for cell in cells]
        dates = pd.to_datetime(cells, format="mixed", errors="coerce", utc=True)
    return dates


def _elapsed(column: Column, moments: pd.Index) -> np.ndarray:
    for row in np.flatnonzero(moments.isna())[:1]:
        raise column.fault(
            row, "which is not a date like 2024-01-31 08:36:24. Correct it, or pass date_format=."
        )
    if isinstance(moments, pd.DatetimeIndex):
        moments = moments - moments.min()
    return np.array(moments / pd.Timedelta(seconds=1))
