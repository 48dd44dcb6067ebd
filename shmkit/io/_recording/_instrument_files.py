"""Recordings in TDMS, UFF and LVM files, each through its own library."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from .._files import ContentError, require
from .._table._delimited import read_lines
from .._table._names import SECONDS, is_frequency, is_time, tidy, unit_key
from ._channel import Channel, not_a_recording
from ._rate import rate_of_step

# Codes of UFF data set 58.
_UFF_TIME_FUNCTIONS = (0, 1)  # general, time response
_UFF_TIME_AXES = (0, 1, 17)  # unknown, general, time
_UFF_DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")


def read_tdms(path: Path, group: str | int | None) -> list[Channel]:
    tdms = require("nptdms", "tdms").TdmsFile.read(path)
    if tdms.file_status.incomplete_final_segment:
        raise ContentError("the file is truncated: its last segment is incomplete.")
    groups = [g for n, g in enumerate(tdms.groups()) if group in (None, n, g.name)]
    if not groups:
        raise ContentError(f"there is no group {group!r} in {[g.name for g in tdms.groups()]}.")
    groups = [g for g in groups if any(len(channel) for channel in g.channels())]
    names = [channel.name for g in groups for channel in g.channels()]
    needs_prefix = len(set(names)) < len(names)
    return [channel for g in groups for channel in _tdms_group(g, f"{g.name}/" * needs_prefix)]


def _tdms_group(group: Any, prefix: str) -> list[Channel]:
    filled = [channel for channel in group.channels() if len(channel)]
    clock = next((c for c in filled if c.dtype.kind == "M" or is_time(c.name)), None)
    signals = [c for c in filled if c is not clock and c.dtype.kind in "fiubc"]
    first_start = next((c.properties.get("wf_start_time") for c in signals), None)
    channels = []
    for signal in signals:
        about = signal.properties
        axis = about.get("wf_xname", ""), about.get("wf_xunit_string", "")
        if is_frequency(*axis):
            raise not_a_recording(f"channel {signal.name!r} runs over frequency")
        name, unit = prefix + signal.name, about.get("unit_string", "")
        step = about.get("wf_increment", 0) * SECONDS.get(unit_key(axis[1]), 1.0)
        # LabVIEW writes a step of 1 for data that have no timing.
        if clock is not None and step in (0, 1):
            channels.append(Channel(name, signal[:], unit, time=_tdms_seconds(clock)))
            continue
        start = about.get("wf_start_offset", 0.0)
        if first_start is not None and "wf_start_time" in about:
            start += (about["wf_start_time"] - first_start) / np.timedelta64(1, "s")
        channels.append(Channel(name, signal[:], unit, rate_of_step(step), start))
    return channels


def _tdms_seconds(clock: Any) -> np.ndarray:
    if clock.dtype.kind == "M":
        return (clock[:] - clock[0]) / np.timedelta64(1, "s")
    unit = unit_key(clock.properties.get("unit_string", ""))
    return clock[:].astype(np.float64) * SECONDS.get(unit, 1.0)


def read_uff(path: Path) -> list[Channel]:
    uff = require("pyuff", "uff").UFF(str(path))
    # pyuff passes over a last data set that was cut off.
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 256))
        closing = re.search(rb"    -1[\s\0\x1a]*\Z", file.read())
    if not closing:
        raise ContentError("the file is truncated or is not UFF: it does not end with a line -1.")
    sets = [uff.read_sets(n) for n, kind in enumerate(uff.get_set_types()) if kind == 58]
    if not sets:
        raise ContentError("it has no data set of type 58.")
    records = [
        record
        for record in sets
        if record["func_type"] in _UFF_TIME_FUNCTIONS
        and record["abscissa_spec_data_type"] in _UFF_TIME_AXES
        and not is_frequency(record["abscissa_axis_lab"], record["abscissa_axis_units_lab"])
    ]
    if not records:
        about = sets[0]
        raise not_a_recording(f"{about['id1']!r} is a function of type {about['func_type']}")
    titles = [record["id1"].strip() for record in records]
    has_titles = len(set(titles)) == len(titles) and not {"", "NONE"} & set(titles)
    return [
        _uff_channel(record, title if has_titles else _uff_point(record))
        for record, title in zip(records, titles, strict=True)
    ]


def _uff_point(record: dict[str, Any]) -> str:
    """A name such as ``"Deck 12+Z"``."""
    direction = record["rsp_dir"]
    point = f"{record['rsp_node']}{'-+'[direction > 0] * bool(direction)}"
    entity = record["rsp_ent_name"].strip().replace("NONE", "")
    return f"{entity} {point}{_UFF_DIRECTIONS[abs(direction)]}".strip()


def _uff_channel(record: dict[str, Any], name: str) -> Channel:
    n_times = record["num_pts"]
    if len(record["data"]) < n_times:
        raise ContentError(
            f"the file is truncated: {name!r} has {len(record['data'])} of its {n_times} values."
        )
    values = record["data"][:n_times]
    unit = record["ordinate_axis_units_lab"].strip().replace("NONE", "")
    scale = SECONDS.get(unit_key(record["abscissa_axis_units_lab"]), 1.0)
    if record["abscissa_spacing"] == 0:
        return Channel(name, values, unit, time=record["x"][:n_times] * scale)
    rate = rate_of_step(record["abscissa_inc"] * scale)
    return Channel(name, values, unit, rate, record["abscissa_min"] * scale)


def read_lvm(path: Path, encoding: str | None) -> list[Channel]:
    # lvm_read.read would unpickle a file that lies beside this one, and write one there.
    # LabVIEW writes in the machine's code page, which only a name or a unit can show.
    text = "".join(read_lines(path, encoding, errors="replace"))
    if not text.startswith("LabVIEW Measurement"):
        raise ContentError('it does not start with "LabVIEW Measurement", as an LVM file does.')
    # An empty line starts a segment, so those among the numbers must go.
    trimmed = re.sub(r"\n\s*\n(?=\t?[-+\d]|\Z)", "\n", (text + "\n").replace(" \n", "\n"))
    content = require("lvm_read", "lvm").read_str(trimmed)
    segments = [content[n] for n in range(content["Segments"])]
    if not segments:
        raise ContentError("the file is truncated: it has no data.")
    if not text.endswith("\n") and np.isnan(segments[-1]["data"][-1:]).any():
        raise ContentError("the file is truncated: its last row is incomplete.")
    parts = [_lvm_segment(segment, content.get("X_Columns", "One")) for segment in segments]
    if any([c.name for c in part] != [c.name for c in parts[0]] for part in parts):
        raise ContentError("its segments hold different channels.")
    return [_join_segments(pieces) for pieces in zip(*parts, strict=True)]


def _lvm_segment(segment: dict[str, Any], x_columns: str) -> list[Channel]:
    names, data = [tidy(name) for name in segment["Channel names"]], segment["data"]
    # Header fields stand in their channel's column, or with several X columns in the one before.
    offset = 0 if x_columns == "No" else 1
    channels, time = [], None
    for column, name in enumerate(names[: data.shape[1]]):
        if name == "X_Value":
            time = None if np.isnan(data[:, column]).all() else data[:, column]
            continue
        if name in ("Comment", "") or np.isnan(data[:, column]).all():
            continue

        def field(key: str, default: Any, position: int = column - offset) -> Any:
            return (segment.get(key, [])[position : position + 1] or [default])[0]

        if is_frequency(field("X_Dimension", "")):
            raise not_a_recording(f"channel {name!r} runs over frequency")
        n_times = np.flatnonzero(~np.isnan(data[:, column]))[-1] + 1
        step, start = field("Delta_X", 0.0), field("X0", 0.0)
        # As in TDMS, a step of 1 beside real stamps means that the data had no timing.
        rate = rate_of_step(step) if time is None or step != 1 else None
        stamps = None if time is None else time[:n_times]
        values = data[:n_times, column]
        channels.append(Channel(name, values, field("Y_Unit_Label", ""), rate, start, stamps))
    return channels


def _join_segments(pieces: tuple[Channel, ...]) -> Channel:
    """One channel from its segments; their stamps show whether they follow without a break."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    stamps = [
        p.start + np.arange(len(p.values())) / (p.rate or 1.0) if p.time is None else p.time
        for p in pieces
    ]
    values = np.concatenate([piece.values() for piece in pieces])
    return Channel(first.name, values, first.unit, first.rate, time=np.concatenate(stamps))
