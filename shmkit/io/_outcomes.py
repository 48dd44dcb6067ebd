"""Which specimens failed, from the event column of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._files import ContentError
from ._table._column import Column, find_column
from ._table._names import name_key

_FAILURE_NAMES = ("failed", "failure", "event")
_CENSORING_NAMES = ("censored", "iscensored", "suspended", "runout")  # where 1 means no failure
_SURVIVAL_NAMES = ("running", "survived", "alive", "intact", "ok")  # likewise, if asked for
_UNCLEAR_NAMES = ("censor", "cens", "censoring")  # in use both ways
_STATUS_NAMES = ("status", "outcome")
_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "wahr", "ja"], 1.0),
    **dict.fromkeys(["false", "no", "n", "falsch", "nein"], 0.0),
    "": np.nan,
}
_OUTCOMES = {
    **dict.fromkeys(["failed", "failure", "fail", "broken"], 1.0),
    **dict.fromkeys(["censored", "suspended", "runout", "running", "survived"], 0.0),
}


def read_outcomes(
    table: Sequence[Column], event: Any, specimens: Sequence[np.ndarray]
) -> tuple[Column | None, Sequence[bool | None]]:
    """The event column, and whether each specimen failed. ``specimens`` holds rows in time order.

    An event column that nobody named is still used: as a measurement it would give the outcome
    away, and running specimens would count as failures.
    """
    if event is not None:
        column = find_column(table, event, "event")
        return column, _outcomes(column, specimens)
    for column in table:
        key = name_key(column.name)
        if key in _FAILURE_NAMES + _CENSORING_NAMES or _holds_outcomes(column):
            try:
                return column, _outcomes(column, specimens)
            except ValueError:
                if key != "event":  # which may as well number the hits or mark an impact
                    raise
    for column in table:
        if name_key(column.name) in _STATUS_NAMES + _UNCLEAR_NAMES:
            _refuse_unclear(column, specimens)
    return None, [None] * len(specimens)


def _holds_outcomes(column: Column) -> bool:
    """Whether a cell says "failed", in a status column or among words such as "running"."""
    if column.kind != "text":
        return False
    meanings = {_OUTCOMES.get(name_key(cell)) for cell in set(column.text) if cell}
    return 1.0 in meanings and (None not in meanings or name_key(column.name) in _STATUS_NAMES)


def _refuse_unclear(column: Column, specimens: Sequence[np.ndarray]) -> None:
    """Refuse 0 and 1 that tell the specimens' ends apart, under a name that does not say how."""
    ends = [rows[-1] for rows in specimens]
    if column.kind == "number" and set(column.values[ends].tolist()) == {0, 1}:
        raise ContentError(
            f"column {column.label!r} seems to say which specimens failed, but not whether 1 is a "
            "failure. Rename it: to 'failed', to 'censored' or, if it is neither, to anything else."
        )


def _outcomes(column: Column, specimens: Sequence[np.ndarray]) -> list[bool]:
    if name_key(column.name) in _UNCLEAR_NAMES:
        _refuse_unclear(column, specimens)
    marks_censoring = name_key(column.name) in _CENSORING_NAMES + _SURVIVAL_NAMES
    marks = _marks(column, marks_censoring)
    outcomes = []
    for rows in specimens:
        filled = marks[rows][~np.isnan(marks[rows])]
        if not filled.size and (marks == 0).any():
            raise column.fault(rows[-1], "and so do all rows of that specimen. Fill in 1 or 0.")
        is_marked = bool(filled.any())
        if is_marked and not filled.all():
            early = rows[np.argmax(marks[rows] == 1)]
            if early != rows[-1]:
                raise column.fault(
                    early,
                    "but the specimen's history goes on. Mark all its rows or only the last, and "
                    "remove rows after a failure.",
                )
        outcomes.append(is_marked != marks_censoring)
    return outcomes


def _marks(column: Column, marks_censoring: bool) -> np.ndarray:
    """1 where a row is marked, 0 where it is not, and NaN where the cell is empty."""
    if column.kind == "number":
        marks = column.numbers()
    else:
        words = _FLAGS | {word: abs(mark - marks_censoring) for word, mark in _OUTCOMES.items()}
        words |= {"1": 1.0, "0": 0.0}
        meanings = {cell: words.get(name_key(cell), -1.0) for cell in set(column.text)}
        marks = np.array([meanings[cell] for cell in column.text])
    for row in np.flatnonzero((marks != 0) & (marks != 1) & ~np.isnan(marks))[:1]:
        raise column.fault(row, "but an event is 1 or 0, true or false, or failed or censored.")
    return marks
