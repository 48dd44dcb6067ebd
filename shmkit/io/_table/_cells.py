"""Numbers as they are spelled in the cells of a table."""

import re
import unicodedata
from collections.abc import Iterable

MISSING = frozenset(
    spelling
    for word in ("", "NaN", "-NaN", "NA", "N/A", "#N/A", "<NA>", "Null", "None", "-", "--")
    for spelling in (word, word.lower(), word.upper())
)

# Loose on purpose: "(4.2)" or "4.2 mm" belongs to a column of numbers, and is reported there.
_NUMBER_LIKE = re.compile(
    r"[(<>]?[-+−–]?(?:\d{1,3}(?:[.,'’ \xa0\u202f]\d{3})+|\d+|(?=[.,]\d))(?:[.,]\d*)?"
    r"(?:[eEdD][-+−]?\d+)?[-)%]?(?: [^\W\d_][^\s,;]{0,7})?(?<!,)|(?i:[-+]?inf(?:inity)?)"
)
_CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?"
_DATE = (
    r"(?:\d{1,4}(?:[-/]\d\d?[-/]|\.\d\d?\.)\d{1,4}"
    r"|(?:\d\d?[- ][A-Za-z]{3,9}[- ]|(?:[A-Za-z]{3} )?[A-Za-z]{3,9} \d\d?,? )\d{2,4})"
)
_MOMENT = re.compile(
    rf"{_DATE}|(?:{_DATE}(?:T|,? +)|\d+(?: days? |[ :]))?{_CLOCK}"
    r"(?: ?(?:[AaPp][Mm]|Z|UTC|[-+][\d:]+))?"
)
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_FRACTION = {mark: re.compile(rf"[-+]?\d*[{mark}]\d*{_EXPONENT}") for mark in ".,"}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{other}'’ ]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TYPOGRAPHIC = str.maketrans("−–dD", "--ee")


def is_moment(cell: str) -> bool:
    """Whether a cell holds a date, a time of day or both."""
    return bool(_MOMENT.fullmatch(cell))


def is_number_like(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell))


def is_value(cell: str) -> bool:
    return is_number_like(cell) or is_moment(cell)


def plain_spelling(cell: str) -> str:
    """Replace typographic signs, wide digits and Fortran's exponent letter."""
    return unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHIC)


def reads_either_way(cell: str) -> bool:
    """Whether a cell, such as ``"1,234"``, is a number with either decimal mark."""
    return bool(_EITHER_WAY.fullmatch(cell))


def is_grouped(cell: str, mark: str) -> bool:
    """Whether a cell can only be a number with separators between its thousands."""
    return bool(_GROUPED[mark].fullmatch(cell)) and not reads_either_way(cell)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the cells prove to be in use."""
    marks: set[str] = set()
    for cell in cells:
        if not reads_either_way(cell):
            fitting = [m for m in ".," if _FRACTION[m].fullmatch(cell) or is_grouped(cell, m)]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks


def to_number(cell: str, mark: str) -> float:
    """Read a plainly spelled cell, or raise ValueError."""
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^-+\d{mark}]", "", cell)
    if "_" in cell or (mark == "," and "." in cell):
        raise ValueError(cell)
    return float(cell.replace(mark, "."))
