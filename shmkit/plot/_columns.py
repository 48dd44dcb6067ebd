"""Which channel of a sample to draw, and what to call it."""

from numbers import Integral
from typing import Any

from .._samples import Sample


def find_channel(sample: Sample, column: Any) -> int:
    """The position of a column given by name or position; ``None`` is the only column."""
    names = [sample.column_name(channel) for channel in range(sample.n_channels)]
    if column in names:
        return names.index(column)
    if column is None and len(names) == 1:
        return 0
    if isinstance(column, Integral) and 0 <= int(column) < len(names):
        return int(column)
    fault = "Choose one of them." if column is None else f"{column!r} is none of them."
    raise ValueError(f"{sample.name} has {len(names)} columns, starting {names[:8]}. {fault}")


def channel_name(sample: Sample, channel: int, unnamed: str) -> str:
    return unnamed if sample.columns is None else str(sample.column_name(channel))


def channel_unit(sample: Sample, channel: int) -> str | None:
    """The unit that the file gave the channel."""
    return sample.attrs.get("units", {}).get(sample.column_name(channel))
