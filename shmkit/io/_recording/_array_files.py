"""Recordings in NumPy and MATLAB files, which hold named arrays and nothing about their roles."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._files import ContentError, require
from .._table._column import Column, Origin
from .._table._names import is_time, name_key
from ._channel import not_a_recording
from ._rate import stated_rate
from ._table_channels import is_frequency_axis, rises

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


def array_columns(
    arrays: dict[str, np.ndarray], key: str | int | None, time: str | int | None
) -> tuple[list[Column], float | None]:
    """A file's signals and their time as the columns of a table, and the rate that it states."""
    numeric = {name: np.squeeze(a) for name, a in arrays.items() if a.dtype.kind in "fiubcM"}
    series = {name: array for name, array in numeric.items() if array.size > 1}
    clock = {name: series.pop(name) for name in _time_variables(series, time)[:1]}
    for name, array in series.items():
        if not clock and key is None and is_frequency_axis(_last(name), "", array):
            raise not_a_recording(f"it holds the frequencies {name!r} and no time")
    signals = _signals(series, key, next(map(len, clock.values()), None))
    for name, array in signals.items():
        if array.dtype.kind == "c":
            raise not_a_recording(f"channel {name!r} holds complex numbers")
    names = _strings(arrays, _LABEL_NAMES, len(signals)) or list(signals)
    units = _strings(arrays, ("units", "unit"), len(signals)) or [""] * len(signals)
    origin = Origin(np.arange(max(map(len, (signals | clock).values()))), "row")
    columns = [
        Column(name, name, unit, values, origin)
        for name, unit, values in zip(names, units, signals.values(), strict=True)
    ]
    columns += [Column(name, _last(name), "", values, origin) for name, values in clock.items()]
    settings = {
        name: a.item() for name, a in numeric.items() if not a.ndim and a.dtype.kind in "fiu"
    }
    rates = (stated_rate(_last(name), "", value) for name, value in settings.items())
    return columns, next(filter(None, rates), None)


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _time_variables(series: dict[str, np.ndarray], time: str | int | None) -> list[str]:
    vectors = [name for name, array in series.items() if array.ndim == 1]
    if time is not None:
        return [name for name in vectors if time in (name, _last(name))]
    # A capital T that does not rise is a temperature.
    return [n for n in vectors if is_time(_last(n)) and (_last(n) != "T" or rises(series[n]))]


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
