"""Column names and units, as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

# The keys are units as ``unit_key`` spells them.
SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "usec", "micros", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hours"], 3600.0),
}
VOLTS = {"v": 1.0, "volts": 1.0, "mv": 1e-3, "uv": 1e-6}
HERTZ = {"hz": 1.0, "khz": 1e3, "rad/s": 1 / math.tau}

_TIME_WORDS = "time|zeit|temps|tiempo|tempo|tijd|timestamp|datetime|date|datum"
_TIME_NAME = re.compile(
    rf"(elapsed|relative|rel|absolute|abs|test|unix|utc|local|sample|arrival|hit)?({_TIME_WORDS})"
    r"(elapsed|utc|insec|inseconds|\d+)?|t|ts|seconds|secondselapsed|secs?|elapsed|xvalue"
)
_SYMBOL = (
    r"[numckg]?(?:m|s|g|n|v|a|pa|hz|j|w|l|vs|nm|rad|strain|ε|bar)|in|inch|ft|lbf?|[pk]si|kips?|gal"
    r"|°[cf]?|deg[cf]?|[cfk%]|db(?:ae)?|eu|aj|rpm|ue|volts?|newtons?|cycles?|days?|"
    + "|".join(SECONDS)
)
# A bare digit is a power in "mm2" and "m/s2", but "s2" and "a1" are sensors.
_UNIT = re.compile(
    rf"-|(?:{_SYMBOL})(?:\^?-\d|\^\d|(?<=m)[23]|\d(?=/))?(?:[/*·](?:{_SYMBOL})(?:\^?-?\d)?)*"
)
_BRACKETED = re.compile(r"(.*?)\s*(?:\[([^\[\]]*)\]|[(（]([^()（）]*)[)）])")
_SUFFIXED = re.compile(r"(.+?)(?: in |\s*/\s*|[_ ])([^\W\d_]+)")


def name_key(name: Any) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def tidy(text: str) -> str:
    """Text with single, plain spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def unit_key(unit: str) -> str:
    return unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u").replace(" ", "")


def is_unit(cell: str) -> bool:
    """Whether a header cell holds a unit and no name."""
    bracketed = _BRACKETED.fullmatch(cell)
    return bool(not bracketed[1] if bracketed else _UNIT.fullmatch(unit_key(cell)))


def split_unit(label: str) -> tuple[str, str]:
    """Split ``"Force [kN]"`` or ``"Force (kN)"``; ``"Force (left)"`` is all name."""
    match = _BRACKETED.fullmatch(label)
    if match and match[1]:
        unit = (match[3] if match[2] is None else match[2]).strip()
        if match[2] is not None or is_unit(unit) or _TIME_NAME.fullmatch(name_key(match[1])):
            return match[1], "" if unit == "-" else unit
    return label, ""


def quantity(name: Any, unit: str) -> tuple[str, str]:
    """The keys of a column's name and unit, also where the name ends in it: ``"time_ms"``."""
    match = _SUFFIXED.fullmatch(str(name))
    if match and unit_key(match[2]) in (*SECONDS, *VOLTS, *HERTZ, "db"):
        name, unit = match[1], unit or match[2]
    return name_key(name), unit_key(unit)


def is_time(name: Any, unit: str = "") -> bool:
    key, unit = quantity(name, unit)
    measures_something_else = unit not in SECONDS and is_unit(unit)
    return bool(_TIME_NAME.fullmatch(key)) and not measures_something_else


def is_frequency(name: Any, unit: str = "") -> bool:
    key, unit = quantity(name, unit)
    return unit in HERTZ or key in ("freq", "freqs", "frequency", "frequencies", "frequenz", "hz")


def make_unique(names: Iterable[Any]) -> list[Any]:
    """Number repeated names as pandas does: ``"acc"``, ``"acc.1"``."""
    unique: dict[Any, None] = {}
    for name in names:
        candidate, count = name, 0
        while candidate in unique:
            count += 1
            candidate = f"{name}.{count}"
        unique[candidate] = None
    return list(unique)


def natural_order(name: Any) -> list[Any]:
    """A sort key that puts ``"S2"`` before ``"S10"``."""
    parts = re.split(r"(\d+)", str(name).casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]
