"""Recordings in NumPy and MATLAB files, which hold named arrays and nothing about their roles."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ._channel import Channel, not_a_recording
from ._files import ContentError, require
from ._names import SECONDS, is_frequency, is_time, name_key, quantity
from ._rate import even_rate, rate_of_step

_RATE_NAMES = ("fs", "sr", "rate", "samplerate", "samplingrate", "samplingfrequency", "fsamp")
_STEP_NAMES = ("dt", "ts", "timestep", "deltat")
_LABEL_NAMES = ("channels", "channelnames", "names", "labels", "columns", "sensors")
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def read_numpy(path: Path) -> dict[str, np.ndarray]:
    content = np.load(path, allow_pickle=False)
    if isinstance(content, np.ndarray):
        names = content.dtype.names
        return {name: content[name] for name in names} if names else {"": content}
    with content:
        return dict(content)


def read_matlab(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        start = file.read(520)
    if _HDF5_SIGNATURE in (start[:8], start[512:]):
        with require("h5py", "matlab").File(path, "r") as file:
            return dict(_hdf5_arrays(file, ""))
    from scipy.io import loadmat

    return dict(_struct_arrays(loadmat(path, simplify_cells=True), ""))


def array_channels(
    arrays: dict[str, np.ndarray],
    key: str | int | None,
    fs: float | None,
    time: str | int | None,
    time_unit: str | None,
) -> list[Channel]:
    """Find the signals, and their time or rate, names and units, among a file's arrays."""
    numeric = {name: np.squeeze(a) for name, a in arrays.items() if a.dtype.kind in "fiubc"}
    series = {name: array for name, array in numeric.items() if array.size > 1}
    time_name = _time_variable(series, time)
    stamps = None if time_name is None else series.pop(time_name)
    for name, array in series.items():
        is_axis = is_frequency(_last(name)) or _last(name) == "f"
        if is_axis and stamps is None and key is None and _is_rising(array) and len(series) > 1:
            raise not_a_recording(f"it holds the frequencies {name!r} and no time")
    signals = _signals(series, key, None if stamps is None else len(stamps))
    names = _strings(arrays, _LABEL_NAMES, len(signals)) or list(signals)
    units = _strings(arrays, ("units", "unit"), len(signals)) or [""] * len(signals)
    columns = list(zip(names, signals.values(), units, strict=True))
    if isinstance(time, int):
        if not 0 <= time < len(columns):
            raise ContentError(f"time={time} is not one of its {len(columns)} columns.")
        stamps = columns.pop(time)[1]
    elif stamps is None and fs and len(columns) > 1 and _is_time_at(columns[0][1], fs):
        stamps = columns.pop(0)[1]
    if stamps is not None:
        unit = quantity(_last(time_name or ""), time_unit or "")[1]
        stamps = stamps.astype(np.float64) * SECONDS.get(unit, 1.0)
    rate = _stated_rate(numeric)
    return [Channel(name, values, unit, rate, time=stamps) for name, values, unit in columns]


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _is_rising(array: np.ndarray) -> bool:
    return array.ndim == 1 and array.dtype.kind in "fiu" and bool((np.diff(array) > 0).all())


def _is_time_at(values: np.ndarray, fs: float) -> bool:
    return len(values) > 2 and _is_rising(values) and even_rate(values.astype(float), fs) == fs


def _time_variable(series: dict[str, np.ndarray], time: str | int | None) -> str | None:
    if isinstance(time, str) and time not in series:
        raise ContentError(f"there is no variable {time!r} for time=. It has {list(series)}.")
    if time is not None:
        return time if isinstance(time, str) else None
    named = [name for name, array in series.items() if array.ndim == 1 and is_time(_last(name))]
    # A capital T that does not rise is a temperature.
    return next((name for name in named if _last(name) != "T" or _is_rising(series[name])), None)


def _signals(
    series: dict[str, np.ndarray], key: str | int | None, n_times: int | None
) -> dict[Any, np.ndarray]:
    """The columns of the one long matrix, or else the long vectors."""
    shapes = {name: array.shape for name, array in series.items()}
    if key is not None:
        series = {n: array for n, array in series.items() if key in (n, n.partition(".")[0])}
    if not series:
        lacking = "array of numbers" if key is None else f"variable {key!r}"
        raise ContentError(f"there is no {lacking} in it. It has {shapes}.")
    # Short arrays beside the signals are settings, such as positions or sensitivities.
    longest = max(max(array.shape) for array in series.values())
    series = {name: array for name, array in series.items() if 20 * max(array.shape) > longest}
    if all(array.ndim == 1 for array in series.values()):
        return {name or 0: array for name, array in series.items()}
    if len(series) > 1:
        raise ContentError(f"it holds several arrays, {shapes}. Choose one with key=.")
    (matrix,) = series.values()
    if matrix.ndim > 2:
        raise ContentError(f"it holds an array of shape {matrix.shape}; a recording has two axes.")
    time_is_first = len(matrix) == (n_times if n_times in matrix.shape else longest)
    return dict(enumerate(matrix.T if time_is_first else matrix))


def _stated_rate(numeric: dict[str, np.ndarray]) -> float | None:
    for name, array in numeric.items():
        key = quantity(_last(name), "")[0]
        if array.size == 1 and key in _RATE_NAMES + _STEP_NAMES and 0 < array.item() < np.inf:
            return float(array.item()) if key in _RATE_NAMES else rate_of_step(array.item())
    return None


def _strings(arrays: dict[str, np.ndarray], keys: tuple[str, ...], count: int) -> list[Any]:
    for name, array in arrays.items():
        if name_key(_last(name)) in keys and array.dtype.kind in "USO":
            strings = [str(item).strip() for item in np.ravel(array.astype(str))]
            if len(strings) == count or (len(strings) == 1 and "units" in keys):
                return strings * (count // len(strings))
    return []


def _struct_arrays(struct: dict[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _struct_arrays(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            array = np.asarray(value)
            if array.dtype != object or all(map(pd.api.types.is_scalar, array.flat)):
                yield prefix + name, array


def _hdf5_arrays(group: Any, prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    """MATLAB v7.3 stores arrays transposed, text as 16-bit codes and cells as references."""

    def is_text(item: Any) -> bool:
        return item.attrs.get("MATLAB_class") in (b"char", "char")

    def texts(item: Any) -> list[str]:
        return ["".join(map(chr, codes)) for codes in np.atleast_2d(item[()].T)]

    for name, item in group.items():
        if name.startswith("#") or item.attrs.get("MATLAB_empty"):
            continue
        if hasattr(item, "items"):
            yield from _hdf5_arrays(item, f"{prefix}{name}.")
        elif is_text(item):
            yield prefix + name, np.array(texts(item))
        elif item.attrs.get("MATLAB_class") in (b"cell", "cell"):
            cells = [group.file[reference] for reference in item[()].flat]
            if all(map(is_text, cells)):
                yield prefix + name, np.array([texts(cell)[0] for cell in cells])
        elif item.dtype.names == ("real", "imag"):
            yield prefix + name, (item["real"] + 1j * item["imag"]).T
        else:
            yield prefix + name, np.asarray(item[()]).T
