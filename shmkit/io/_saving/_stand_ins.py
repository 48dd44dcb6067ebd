"""Plain stand-ins for objects that skops would refuse, corrupt, or restore by running code."""

import copy
import datetime
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..._samples import object_array


class StandIn:
    """Saved as the call ``StandIn(kind, *parts)``, which returns the object that it stood for.

    This class's name and the kinds are part of the file format.
    """

    call: tuple[Any, ...]

    def __new__(cls, kind: str, *parts: Any) -> Any:
        return _BUILDERS[kind](*parts)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return StandIn, self.call


def with_stand_ins(model: Any) -> Any:
    """A copy of ``model`` that skops can save. It shares the arrays of numbers."""
    copies: dict[int, tuple[Any, Any]] = {}  # holding the originals keeps their ids unique

    def convert(item: Any) -> Any:
        if id(item) not in copies:
            copies[id(item)] = item, _convert(item, convert)
        return copies[id(item)][1]

    return convert(model)


def _convert(item: Any, convert: Callable[[Any], Any]) -> Any:
    if call := _describe(item):
        stand_in = object.__new__(StandIn)
        stand_in.call = convert(call)
        return stand_in
    if isinstance(item, np.ma.MaskedArray):
        return np.ma.MaskedArray(convert(item.data), item.mask)
    if isinstance(item, np.ndarray):
        return object_array(map(convert, item)) if item.dtype == object else np.asarray(item)
    if isinstance(item, tuple) and hasattr(item, "_fields"):
        return type(item)(*map(convert, item))
    if type(item) in (list, tuple, set):
        return type(item)(map(convert, item))
    if isinstance(item, dict):
        twin = copy.copy(item)
        twin.update({key: convert(value) for key, value in item.items()})
        return twin
    if isinstance(item, partial):
        return partial(item.func, *convert(item.args), **convert(item.keywords))
    if isinstance(item, type | FunctionType):
        if "<" in item.__qualname__:
            raise TypeError(f"{item.__qualname__} is not defined at the top level of a module")
        return item
    _refuse_unsupported(item)
    if not getattr(item, "__dict__", None) or (callable(item) and hasattr(item, "__name__")):
        return item
    twin = copy.copy(item)
    if twin is not item:
        vars(twin).update({name: convert(value) for name, value in vars(item).items()})
    return twin


def _refuse_unsupported(item: Any) -> None:
    """skops would save these without their content."""
    kind = type(item)
    convertible = kind.__module__.partition(".")[0] not in ("torch", "pandas")
    if not convertible or isinstance(item, ModuleType) or "<" in kind.__qualname__:
        raise TypeError(f"objects of type {kind.__module__}.{kind.__qualname__} are not supported")


def _describe(item: Any) -> tuple[Any, ...] | None:
    """The kind and the parts of an object that needs a stand-in."""
    match item:
        # skops writes keys as JSON text, which turns False into True and refuses tuples.
        case dict() if type(item) is dict and any(type(key) is not str for key in item):
            return "dict", list(item.items())
        case np.ndarray() if item.dtype == object and item.ndim != 1 and not np.ma.isMA(item):
            return "objects", item.ravel(), item.shape
        case deque():
            return "deque", list(item), item.maxlen
        case frozenset():
            return "frozenset", list(item)
        case range():
            return "range", item.start, item.stop, item.step
        case complex() if type(item) is complex:
            return "complex", item.real, item.imag
        case PurePath():
            return "path", item.as_posix()
        case datetime.timedelta():
            return "duration", pd.Timedelta(item).to_timedelta64(), isinstance(item, pd.Timedelta)
        case pd.Timestamp():
            return "timestamp", item.isoformat()
        case pd.DataFrame():
            columns = [_plain_values(item.iloc[:, j]) for j in range(item.shape[1])]
            return "frame", columns, item.index, item.columns
        case pd.Series():
            return "series", _plain_values(item), item.index, item.name
        case pd.MultiIndex():
            return "multi-index", [item.get_level_values(n) for n in range(item.nlevels)]
        case pd.RangeIndex():
            return "index", range(item.start, item.stop, item.step), item.name
        case pd.Index():
            return "index", _plain_values(item), item.name
        case pd.Categorical():
            return "categorical", item.codes, item.categories, item.ordered
        case pd.api.extensions.ExtensionArray():
            return "extension", item.to_numpy(object, na_value=None), str(item.dtype)
        # A randomized search holds these, and SciPy restores one by executing text in its state.
        case stats.distributions.rv_frozen():
            name = type(item.dist).__name__.removesuffix("_gen")
            if type(getattr(stats, name, None)) is not type(item.dist):
                raise TypeError(f"the distribution {name} is not one of scipy.stats")
            return "distribution", name, item.args, item.kwds
    return None


def _plain_values(values: pd.Series | pd.Index) -> Any:
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _build_frame(columns: list[Any], index: pd.Index, names: pd.Index) -> pd.DataFrame:
    series = {j: pd.Series(column, dtype=column.dtype) for j, column in enumerate(columns)}
    frame = pd.DataFrame(series, index=range(len(index)))
    return frame.set_axis(index).set_axis(names, axis="columns")


def _build_distribution(name: str, args: tuple[Any, ...], kwds: dict[str, Any]) -> Any:
    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"{name!r} is not a distribution")
    return family(*args, **kwds)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "dict": dict,
    "objects": np.reshape,
    "deque": deque,
    "frozenset": frozenset,
    "range": range,
    "complex": complex,
    "path": Path,
    "duration": lambda value, is_pandas: (
        pd.Timedelta(value) if is_pandas else pd.Timedelta(value).to_pytimedelta()
    ),
    "timestamp": pd.Timestamp,
    "frame": _build_frame,
    "series": lambda values, index, name: pd.Series(values, index, values.dtype, name),
    "multi-index": pd.MultiIndex.from_arrays,
    "index": lambda values, name: pd.Index(
        values, getattr(values, "dtype", None), name=name, tupleize_cols=False
    ),
    "categorical": pd.Categorical.from_codes,
    "extension": pd.array,
    "distribution": _build_distribution,
}
