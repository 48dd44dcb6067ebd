"""The channels of a table: which column is the time, and which are signals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._channel import Channel, not_a_recording
from ._column import Column
from ._files import ContentError
from ._moments import find_time, join_date, to_seconds
from ._names import is_frequency, name_key
from ._rate import even_rate

_FINEST_SPECTRUM = 0.05  # a first column with smaller steps than this is seconds, not hertz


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
        first = signals[0]
        if is_frequency(first.name, first.unit) or (first.name == "f" and _rises(first)):
            raise not_a_recording(f"its first column is the frequency {first.label!r}")
        if len(signals) > 1 and first.name not in chosen and _is_unnamed_time(signals, fs):
            times = [signals.pop(0)]
    if not times:
        return [Channel(column.name, column, column.unit) for column in signals]

    # Some loggers give each channel its own time column, under the same name.
    repeats = [c for c in times if time is None and _stem(c) == _stem(times[0])]
    if len(repeats) > 1:
        return _channels_with_own_times(columns, signals, repeats, time_unit, date_format)
    clock = join_date(times)
    seconds = to_seconds(clock, time_unit, date_format)
    if clock.kind == "moment":
        seconds -= seconds[0]
    elif not (clock.unit or time_unit) and (np.diff(seconds) == 1).all() and fs is not None:
        return [Channel(column.name, column, column.unit) for column in signals]  # sample numbers
    return [Channel(c.name, c, c.unit, time=seconds, lines=c.origin.lines) for c in signals]


def _stem(column: Column) -> str:
    return name_key(column.label).rstrip("0123456789")


def _rises(column: Column) -> bool:
    return len(column.values) > 2 and bool((np.diff(column.numbers()) > 0).all())


def _is_unnamed_time(signals: Sequence[Column], fs: float | None) -> bool:
    """Whether a first column that is not called the time is the time all the same."""
    first = signals[0]
    values = first.numbers()
    if len(values) < 3 or not (np.diff(values) >= 0).all() or values[0] == values[-1]:
        return False
    rate = even_rate(values, fs)
    if fs is not None and rate == fs:
        return True
    if not (first.is_unnamed or first.label == ""):
        return False
    # Frequencies rise evenly too, but magnitudes keep their sign.
    swings = any(np.nanmin(c.numbers()) < 0 < np.nanmax(c.numbers()) for c in signals[1:])
    if rate is not None and ((rate == 1 and fs) or (1 / rate <= _FINEST_SPECTRUM and swings)):
        return True
    if len(values) < 10 and fs is not None:
        return False
    raise ContentError(
        f"the first column has no name and rises from {values[0]:g} to {values[-1]:g}: it may be "
        "the time, a frequency or a channel. Pass time=0 if it is the time, or list it in "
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
            channels.append(
                Channel(
                    column.name,
                    column.head(n_rows),
                    column.unit,
                    time=seconds,
                    lines=column.origin.lines,
                )
            )
    return channels
