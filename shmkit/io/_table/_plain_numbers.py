"""A compiled parser for large files that hold nothing but numbers below their header.

It gives up at the first thing out of the ordinary, and the general reader takes over.
"""

from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit, uint64

from .._files import open_file
from ._layout import Layout

_CHUNK_BYTES = 2**19
_MAX_DIGITS = 19  # fit in 64 bits
_MAX_RUN = 24  # of digits, leading zeros included; a loop with a bound gets unrolled
_MAX_POWER = 200
_EXACT_POWER = 22  # up to here, a power of ten is a float without rounding
_POWERS = [Fraction(10) ** power for power in range(-_MAX_POWER, _MAX_POWER + 1)]
_POWER_HIGH = np.array([float(power) for power in _POWERS])
_POWER_LOW = np.array([float(power - Fraction(float(power))) for power in _POWERS])

_TAB, _LF, _CR, _SPACE, _PLUS, _MINUS, _ZERO, _E = b"\t\n\r +-0e"
_ONE = np.uint64(1)
# A minus is as likely as not. Any test for it would compile to a branch that is often mispredicted.
_SIGNS = np.where(np.arange(256) == _MINUS, -1.0, 1.0)

# Without reference counts, passing the text to a helper costs nothing.
_inlined = njit(cache=True, nogil=True, forceinline=True, _nrt=False, error_model="numpy")  # type: ignore[call-overload]


def read_plain_numbers(
    path: Path, layout: Layout, dtype: Any
) -> tuple[np.ndarray, np.ndarray] | None:
    """The first column, as float64 because it may be the time, and the others; or ``None``."""
    width = len(layout.value_columns)
    if layout.value_columns[-1] != width - 1 or ord(layout.separator) > 127:
        return None
    marks = ord(layout.separator), ord("." if layout.separator == "," else layout.decimal or ".")
    first, rest, n_rows = np.empty(0), np.empty((0, width - 1), dtype), 0
    with open_file(path, "rb") as file:
        if any(b"\r" in file.readline(_CHUNK_BYTES).rstrip(b"\r\n") for _ in range(layout.start)):
            return None
        if not layout.start and file.read(3) != b"\xef\xbb\xbf":
            file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            chunk += file.readline().rstrip(b"\n") + b"\n"
            text, position = np.frombuffer(chunk, np.uint8), 0
            while True:
                n_rows, position = _parse_rows(text, position, *marks, first, rest, n_rows)
                if n_rows < len(first) or position == len(text):
                    break
                expected = chunk.count(b"\n") * (path.stat().st_size // len(chunk) + 1)
                capacity = max(2 * n_rows, expected + expected // 8)
                first, rest = _grown(first, capacity), _grown(rest, capacity)
            if position < len(text) and (chunk[position:].strip() or file.read().strip()):
                return None
    return (first[:n_rows], rest[:n_rows]) if n_rows else None


def _grown(array: np.ndarray, capacity: int) -> np.ndarray:
    larger = np.empty((capacity, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@njit(cache=True, nogil=True)
def _parse_rows(
    text: np.ndarray,
    start: Any,
    separator: int,
    decimal: int,
    first: np.ndarray,
    rest: np.ndarray,
    row: int,
) -> tuple[int, int]:
    """Fill rows until the room, the text or the plain numbers end; return where that was.

    ``text`` ends in a line feed, which stops every loop. Unsigned indices spare numba its test
    for negative ones.
    """
    last_column = rest.shape[1]
    while start < len(text) and row < len(first):
        i = uint64(start)
        for column in range(last_column + 1):
            while text[i] == _SPACE:
                i += _ONE
            value, i = _number(text, i, decimal)
            if np.isnan(value):
                return row, start
            if column:
                rest[uint64(row), uint64(column - 1)] = value
            else:
                first[row] = value
            if column < last_column:
                while text[i] != separator and text[i] == _SPACE:
                    i += _ONE
                if text[i] != separator:
                    return row, start
                i += _ONE
        while text[i] == separator or text[i] == _SPACE or text[i] == _TAB or text[i] == _CR:
            i += _ONE
        if text[i] != _LF:
            return row, start
        row, start = row + 1, np.int64(i) + 1
    return row, start


@_inlined
def _number(text: np.ndarray, i: Any, decimal: int) -> tuple[float, Any]:
    """The number that starts at ``i``, or NaN, and where it ends."""
    sign, begin = _sign(text, i)
    mantissa, point = _digits(text, begin, uint64(0))
    fraction = end = point
    if text[point] == decimal:
        fraction += _ONE
        mantissa, end = _digits(text, fraction, mantissa)
    power = -np.int64(end - fraction)
    n_digits = np.int64(point - begin) - power
    is_valid = n_digits > 0
    if n_digits > _MAX_DIGITS:
        while text[begin] == _ZERO or text[begin] == decimal:
            n_digits -= text[begin] == _ZERO
            begin += _ONE
        is_valid = n_digits <= _MAX_DIGITS
    if text[end] | 32 == _E:
        exponent_sign, after_sign = _sign(text, end + _ONE)
        exponent, end = _digits(text, after_sign, uint64(0))
        is_valid &= 0 < np.int64(end - after_sign) <= 4
        power += np.int64(exponent_sign) * np.int64(exponent)
    if not is_valid or abs(power) > _MAX_POWER:
        return np.nan, end
    if mantissa < uint64(2**53) and -_EXACT_POWER <= power <= 0:
        return np.int64(mantissa) / _POWER_HIGH[uint64(_MAX_POWER - power)] * sign, end
    return _scale(mantissa, power) * sign, end


@_inlined
def _sign(text: np.ndarray, i: Any) -> tuple[float, Any]:
    return _SIGNS[text[i]], i + uint64((text[i] == _MINUS) | (text[i] == _PLUS))


@_inlined
def _digits(text: np.ndarray, i: Any, value: Any) -> tuple[Any, Any]:
    for _ in range(_MAX_RUN):
        digit = uint64(text[i] - _ZERO)
        if digit > uint64(9):
            break
        value = value * uint64(10) + digit
        i += _ONE
    return value, i


@njit(cache=True, nogil=True)
def _scale(mantissa: Any, power: Any) -> float:
    """mantissa × 10^power in double-double arithmetic (Dekker, 1971), so it is rounded once."""
    high = np.float64(mantissa)
    low = np.float64(np.int64(mantissa - np.uint64(high)))
    factor, factor_low = _POWER_HIGH[_MAX_POWER + power], _POWER_LOW[_MAX_POWER + power]
    product = high * factor
    (a, a_low), (b, b_low) = _halves(high), _halves(factor)
    error = ((a * b - product) + a * b_low + a_low * b) + a_low * b_low
    return product + (error + (high * factor_low + low * factor))


@njit(cache=True, nogil=True)
def _halves(value: float) -> tuple[float, float]:
    spread = value * (2.0**27 + 1)
    high = spread - (spread - value)
    return high, value - high
