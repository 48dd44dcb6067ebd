"""The channels of a table: which column is the time, and which are signals."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._files import ContentError
from .._table._cells import reads_either_way
from .._table._column import Column
from .._table._moments import find_time, join_date, to_seconds
from .._table._names import SECONDS, is_frequency, name_key, quantity, split_unit
from ._channel import Channel, not_a_recording
from ._rate import even_rate, stated_rate

_FINEST_SPECTRUM = 0.05  # a first column with smaller steps than this is seconds, not hertz
_CHANCE_ROWS = 10  # fewer values may rise by chance
# A title line such as "Sample rate: 200 Hz" or "dt [ms];5".
_SETTING = re.compile(
    r'\W*([^\d:=,;\t"]+?)[\s:=,;"]+(\d[\d.,]*?(?:[eE][-+]?\d+)?)[\s,;"]*([^\W\d]*)\W*'
)


def table_channels(
    columns: Sequence[Column],
    fs: float | None,
    chosen: Sequence[Any],
    time: str | int | None,
    time_unit: str | None,
    date_format: str | None,
) -> list[Channel]:
    times = find_time(columns, time)
    signals = [c for c in columns if c.kind == "number" and c not in times and not c.counts_rows]
    if not times and signals:
        for column in signals:
            leads = column is signals[0] and is_frequency(column.name, column.unit)
            if leads or is_frequency_axis(column.name, column.unit, column.values):
                raise not_a_recording(f"its column {column.label!r} is the frequency")
        is_chosen = {name_key(signals[0].name), name_key(signals[0].label)} & {
            *map(name_key, chosen)
        }
        if len(signals) > 1 and not is_chosen and _leads_as_time(signals, fs):
            times = [signals.pop(0)]
    if not times:
        return [Channel(c.name, c, c.unit) for c in signals]

    # Some loggers give each channel its own time column, under the same name.
    repeats = [c for c in times if time is None and _stem(c) == _stem(times[0])]
    if len(repeats) > 1:
        return _channels_with_own_times(columns, signals, repeats, time_unit, date_format)
    clock = join_date(times)
    seconds = to_seconds(clock, time_unit, date_format)
    if clock.kind == "moment":
        seconds -= seconds[0]
    elif not (clock.unit or time_unit) and (np.diff(seconds) == 1).all() and fs is not None:
        return [Channel(c.name, c, c.unit) for c in signals]  # sample numbers
    return [Channel(c.name, c, c.unit, time=seconds) for c in signals]


def rate_in_titles(columns: Sequence[Column]) -> float | None:
    """The sampling rate that a line above the table states."""
    for line in columns[0].origin.titles if columns else ():
        match = _SETTING.fullmatch(line)
        if (
            match
            and re.fullmatch(r"\d+([.,]\d+)?([eE].*)?", match[2])
            and not reads_either_way(match[2])
        ):
            name, unit = split_unit(match[1])
            if rate := stated_rate(name, match[3] or unit, float(match[2].replace(",", "."))):
                return rate
    return None


def rises(values: np.ndarray) -> bool:
    """Whether three or more numbers never fall, and end higher than they start."""
    is_series = values.ndim == 1 and len(values) > 2 and values.dtype.kind in "fiu"
    return is_series and bool(values[0] < values[-1] and (values[1:] >= values[:-1]).all())


def is_frequency_axis(name: Any, unit: str, values: np.ndarray) -> bool:
    return (name == "f" or is_frequency(name, unit)) and rises(values)


def _stem(column: Column) -> str:
    return name_key(column.label).rstrip("0123456789")


def _leads_as_time(signals: Sequence[Column], fs: float | None) -> bool:
    """Whether a first column that is not called the time is the time all the same.

    Taken for a channel, it would hide uneven steps or a wrong ``fs``. So doubt is an error.
    """
    first, others = signals[0], signals[1:]
    values = first.numbers()
    if not rises(values):
        return False
    rate = even_rate(values.astype(float), fs)
    if (fs is not None and rate == fs) or quantity(first.name, first.unit)[1] in SECONDS:
        return True
    if first.is_unnamed or first.label == "":
        # Frequencies rise evenly too, but magnitudes keep their sign.
        swings = any(np.nanmin(c.numbers()) < 0 < np.nanmax(c.numbers()) for c in others)
        if rate is not None and swings and ((rate == 1 and fs) or 1 / rate <= _FINEST_SPECTRUM):
            return True
    if fs is not None and (len(values) < _CHANCE_ROWS or all(rises(c.values) for c in others)):
        return False
    raise ContentError(
        f"its first column, {first.label!r}, rises from {values[0]:g} to {values[-1]:g}: it may "
        "be the time, a frequency or a channel. Pass time=0 if it is the time, or list it in "
        "channels=."
    )


def _channels_with_own_times(
    columns: Sequence[Column],
    signals: Sequence[Column],
    times: Sequence[Column],
    time_unit: str | None,
    date_format: str | None,
) -> list[Channel]:
    channels, clock = [], times[0]
    for column in columns:
        clock = column if column in times else clock
        if column in signals:
            # A slower channel ends early, and so does its time.
            n_rows = max((row + 1 for row, cell in enumerate(clock.text) if cell), default=0)
            seconds = to_seconds(clock.head(n_rows), time_unit, date_format)
            channels.append(Channel(column.name, column.head(n_rows), column.unit, time=seconds))
    return channels
