"""The sampling rate behind a setting, or behind time stamps that were rounded when written."""

import numpy as np

from .._table._names import HERTZ, SECONDS, quantity

_RATE_NAMES = ("fs", "sr", "rate", "samplerate", "samplingrate", "samplingfrequency", "fsamp")
_STEP_NAMES = ("dt", "ts", "timestep", "deltat", "sampleinterval", "samplinginterval")
_JITTER = 0.05  # of a step: so little is taken for even
# Acquisition hardware divides a clock, so its rates have small prime factors.
_USUAL_RATES = np.unique(
    [2**a * 3**b * 5**c for a in range(25) for b in range(2) for c in range(9)]
).astype(float)


def stated_rate(name: str, unit: str, value: float) -> float | None:
    """The rate in Hz, if a setting such as ``"Sample rate"`` or ``"dt_ms"`` states it."""
    key, unit = quantity(name, unit)
    if key in _RATE_NAMES and unit in ("", *HERTZ) and 0 < value < np.inf:
        return value * HERTZ.get(unit, 1.0)
    if key in _STEP_NAMES and unit in ("", *SECONDS):
        return rate_of_step(value * SECONDS.get(unit, 1.0))
    return None


def rate_of_step(step: float) -> float | None:
    """The rate of a header's time step: 0.000977 s stands for 1024 Hz, not 1023.5."""
    if not 0 < step < np.inf:
        return None
    written = f"{step:.11e}".split("e")[0].rstrip("0")
    usual = _nearest_usual(1 / step)
    rounds_to_step = float(f"{1 / usual:.{len(written) - 2}e}") == float(f"{step:.11e}")
    return usual if rounds_to_step and abs(usual * step - 1) < 0.003 else float(f"{1 / step:.12g}")


def even_rate(time: np.ndarray, expected: float | None = None) -> float | None:
    """The simplest rate that explains the stamps, or ``None`` if they are not evenly spaced."""
    rows = np.arange(len(time), dtype=float)
    elapsed = time - time[0]
    centred = rows - rows[-1] / 2
    step = float(centred @ elapsed / (centred @ centred))
    if not step > 0:
        return None
    quantum = _quantum(time)
    # Where stamps are this coarse, a dropped row looks like the rounding of a slightly lower rate.
    # Many repeated stamps do not.
    could_hide_gaps = quantum > 0.51 * step and np.count_nonzero(np.diff(time) == 0) < 5

    def scatter(rate: float) -> float:
        return float(np.ptp(elapsed - rows / rate))

    def explains(rate: float) -> bool:
        quanta = 1 / (rate * quantum) if quantum else 0.0
        is_rounded = abs(quanta - round(quanta)) > 1e-6 * quanta
        rounding = quantum * (is_rounded and (rate == expected or not could_hide_gaps))
        return scatter(rate) <= rounding + _JITTER / rate

    if expected is not None and explains(expected):
        return expected
    candidates = [_nearest_usual(1 / step)]
    for digits in range(9):
        candidates += [float(f"{1 / step:.{digits}e}"), 1 / float(f"{step:.{digits}e}")]
    # The second term is the floats' own noise.
    as_good = 2 * scatter(1 / step) + 8 * np.spacing(np.abs(time).max())
    for rate in [*candidates, 1 / step]:
        if scatter(rate) <= as_good and explains(rate):
            return rate
    return None


def _nearest_usual(rate: float) -> float:
    return float(_USUAL_RATES[np.argmin(np.abs(_USUAL_RATES - rate))])


def _quantum(time: np.ndarray) -> float:
    """The last digit's worth in the latest stamps, which are the coarsest."""
    latest = time[-256:]
    offsets = latest - latest[0]
    quantum = 0.0
    for decimals in range(10):
        scaled = offsets * 10.0**decimals
        if np.abs(scaled - np.round(scaled)).max() < 1e-2 and scaled.max() > 0.5:
            quantum = 10.0**-decimals
            break
    as_float32 = latest.astype(np.float32)
    is_float32 = np.array_equal(latest, as_float32)
    return max(quantum, float(np.spacing(np.abs(as_float32).max()))) if is_float32 else quantum
