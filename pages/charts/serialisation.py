"""Serialise marks as the Arrow tables that the Vega layers read: one table per kind of mark.

Coordinates are packed into strings, with commas between points, bars between frames, and an empty
field for a gap in a line. Texts are separated by TEXT_SEPARATOR. Only the browser parses them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from engine.arrays import Indices

from .scene import GAP, Coordinates, Mark, TextStyle

TEXT_SEPARATOR = "\x1f"
_NUMERALS = np.array([*map(str, range(GAP)), ""], dtype=object)

# Vega copies every column to every point that it unpacks, so each kind has only those it uses.
_STROKE, _MARKER = (
    "colour width is_width_relative opacity dashed",
    "colour width opacity shape hollow",
)
_TEXT = "us vs texts colour dx dy align angle bold font"
_COLUMNS = {
    "image": "texts is_zoomable",
    "target": "id us vs u2s v2s name isEdge readout readoutSeries0 readoutSeries1 "
    "focusId action requiredSetting buttonLabel",
    "band": "id us vs v2s colour",
    "line": f"id us vs {_STROKE}",
    "trail": f"id us vs extras {_STROKE}",
    "edges": "us vs u2s v2s extras",
    "dots": f"us vs size {_MARKER}",
    **dict.fromkeys(("text", "click_hint", "drag_hint", "point_hint"), _TEXT),
    "key": f"texts lefts lines bold {_MARKER}",
    "hover": "us vs u2s v2s texts",
}


class LegendLayout(NamedTuple):
    """The legend's layout. The last axis of each array runs over the alternative layouts."""

    lefts: Indices  # each key's horizontal offset in pixels
    lines: Indices  # each key's line index
    line_counts: Indices


def pack_numbers(numbers: Iterable[float]) -> str:
    """Return `numbers` as a comma-separated string."""
    return ",".join(map(str, numbers))


def pack_legend_positions(layout: LegendLayout) -> dict[str, list[str]]:
    """Return the "lefts" and "lines" columns of the key table."""
    return {
        "lefts": list(map(pack_numbers, layout.lefts.tolist())),
        "lines": list(map(pack_numbers, layout.lines.tolist())),
    }


def _pack_coordinates(frames: Coordinates) -> str:
    return "|".join([",".join(_NUMERALS[frame].tolist()) for frame in frames])


def pack_texts(texts: Iterable[str]) -> str:
    """Return `texts` joined by `TEXT_SEPARATOR`, which is removed from each."""
    return TEXT_SEPARATOR.join([text.replace(TEXT_SEPARATOR, " ") for text in texts])


def _pack_extras(mark: Mark) -> str:
    """Pack a trail's `first_frames`, or the `weight_levels` of edges with a bar between edges."""
    values = mark.first_frames if mark.kind == "trail" else mark.weight_levels
    return "" if values is None else "|".join(map(pack_numbers, np.atleast_2d(values).tolist()))


def _pack_readout_series(mark: Mark, index: int) -> str:
    return "|".join(mark.target.readout_series[index]) if mark.target else ""


_COLUMN_GETTERS: dict[str, Callable[[Mark], Any]] = {
    **{name: attrgetter(name) for name in ("panel", "focus", "frame", "is_zoomable")},
    **{name: attrgetter(f"style.{name}") for name in f"size {_STROKE} {_MARKER}".split()},
    **{name: attrgetter(f"text_style.{name}") for name in TextStyle._fields},
    "name": attrgetter("target.name"),
    "readout": attrgetter("target.readout_template"),
    "action": attrgetter("target.action"),
    "requiredSetting": attrgetter("target.required_setting"),
    "buttonLabel": attrgetter("target.button_label"),
    "isEdge": attrgetter("target.is_edge"),
    "focusId": attrgetter("target.focus_id"),
    "readoutSeries0": lambda mark: _pack_readout_series(mark, 0),
    "readoutSeries1": lambda mark: _pack_readout_series(mark, 1),
    "us": lambda mark: _pack_coordinates(mark.us),
    "vs": lambda mark: _pack_coordinates(mark.vs),
    "zs": lambda mark: _pack_coordinates(mark.zs),
    "u2s": lambda mark: _pack_coordinates(mark.u2s),
    "v2s": lambda mark: _pack_coordinates(mark.v2s),
    "texts": lambda mark: pack_texts(mark.texts),
    "extras": _pack_extras,
}


def serialise_marks(
    marks: Sequence[Mark], key_layout: LegendLayout, *, is_3d: bool
) -> dict[str, pa.Table]:
    """Return a table for each kind in `marks`. With `is_3d`, each table has a "zs" column."""
    groups: dict[str, dict[int, Mark]] = defaultdict(dict)
    for mark_id, mark in enumerate(marks, start=1):
        groups[mark.kind][mark_id] = mark
    key_columns = pack_legend_positions(key_layout)
    tables = {}
    # Sorted, since Streamlit matches the tables of one rerun to the next by position.
    for kind, group in sorted(groups.items()):
        names = ["panel", "focus", "frame", *_COLUMNS[kind.removeprefix("moving_")].split()]
        if is_3d:
            names.append("zs")
        precomputed = {"id": list(group), **key_columns}
        tables[kind] = pa.table(
            {
                name: precomputed[name]
                if name in precomputed
                else list(map(_COLUMN_GETTERS[name], group.values()))
                for name in names
            }
        )
    return tables


def compress_table(table: pa.Table) -> bytes:
    """Return `table` as a Zstandard-compressed Arrow IPC stream."""
    sink = pa.BufferOutputStream()
    with (
        pa.CompressedOutputStream(sink, "zstd") as stream,
        pa.ipc.new_stream(stream, table.schema) as writer,
    ):
        writer.write_table(table)
    return bytes(sink.getvalue())


def decompress_table(content: bytes) -> pa.Table:
    """Invert `compress_table`."""
    with pa.CompressedInputStream(pa.BufferReader(content), "zstd") as stream:
        return pa.ipc.open_stream(stream.read()).read_all()
