"""A scene serialised for the browser: one table of panels, and one table per kind of mark."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from .legend import estimate_entry_width, find_legend_panels, layout_legend
from .scene import ALWAYS_VISIBLE, FULL_BOX, NO_TARGET, Mark, Playback, Scene
from .serialisation import (
    compress_table,
    decompress_table,
    pack_numbers,
    pack_texts,
    serialise_marks,
)
from .sweep_context import Box

_EXPLANATION_PAGE_SCALE = 1.35  # the height of a phone's page with both a diagram and its text


@dataclass(frozen=True)
class ChartShape:
    """The properties of a scene that determine the structure of its Vega-Lite spec."""

    panel_count: int
    frame_count: int
    is_3d: bool  # whether the first panel is in 3D


@dataclass(frozen=True, eq=False)
class ChartData:
    """A serialised scene: its Arrow tables, and the metadata that the player and exports need."""

    id: str  # unique; the player's requests carry it
    description: str
    shape: ChartShape
    playback: Playback
    compressed_tables: dict[str, bytes]  # far smaller in the cache than `pa.Table` objects
    caption: str
    panel_names: tuple[str, ...]
    keys: tuple[Mark, ...]  # the legend entries, one per row of the "key" table
    key_panels: tuple[frozenset[int], ...]  # for each of `keys`, the panels that it explains
    point_counts: Counter[tuple[int, int]]  # of the visible marks, by their `panel` and `frame`

    def read_tables(self) -> dict[str, pa.Table]:
        """Return the Arrow tables by name: "panels", and each kind of mark."""
        return {name: decompress_table(content) for name, content in self.compressed_tables.items()}

    @staticmethod
    def from_scene(scene: Scene, *, height: int = 0, zoom: float = 1) -> ChartData:
        """Serialise `scene`. `height` is in pixels; with 0, the chart fits the browser window."""
        keys = tuple(mark for mark in scene.marks if mark.kind == "key")
        key_panels = find_legend_panels(keys, scene.marks, len(scene.panels))
        chart_id, placements = uuid.uuid4().hex, _place_panels_on_pages(scene)
        key_pages = [{placements[index].page for index in panels} for panels in key_panels]
        key_layout = layout_legend(keys, estimate_entry_width, key_pages, placements[-1].page + 1)
        shared_columns = {
            "run": chart_id,
            "fixedHeight": height,
            "zoom": float(zoom),
            "pageCount": placements[-1].page + 1,
            "pageScale": _EXPLANATION_PAGE_SCALE if scene.playback.has_explanations else 1.0,
            "isSweep": scene.playback.swept_setting is not None,
            "keyLines": pack_numbers(key_layout.line_counts),
            "framePositions": pack_numbers(scene.playback.frame_positions),
        }
        panels = [
            {
                **dict(zip(("x0", "y0", "x1", "y1"), map(float, panel.box), strict=True)),
                **dict(zip(("nx0", "ny0", "nx1", "ny1"), map(float, box), strict=True)),
                **{"xLow": float(panel.x.low), "xHigh": float(panel.x.high)},
                **{"yLow": float(panel.y.low), "yHigh": float(panel.y.high)},
                **{"index": panel.index, "left": panel.left_margin, "bottom": panel.bottom_margin},
                **{"aspect": float(panel.aspect_ratio), "page": page, **shared_columns},
            }
            for panel, (page, box) in zip(scene.panels, placements, strict=True)
        ]
        first_panel = scene.panels[0]
        mark_tables = serialise_marks(
            scene.marks, key_layout, is_3d=bool(first_panel.height_function)
        )
        shape = ChartShape(len(panels), scene.frame_count, bool(first_panel.height_function))
        description = " ".join([scene.description, *scene.observations])
        narrations = (" ".join(texts) for texts in zip(*scene.narrations, strict=True))
        tables = {
            "panels": pa.Table.from_pylist(panels),
            "description": pa.table(
                {"text": [description], "narrations": [pack_texts(narrations)]}
            ),
            **mark_tables,
        }
        panel_names = tuple(panel.name for panel in scene.panels)
        return ChartData(
            chart_id,
            description,
            shape,
            scene.playback,
            {name: compress_table(table) for name, table in tables.items()},
            scene.caption,
            panel_names,
            keys,
            tuple(key_panels),
            _count_points(scene.marks),
        )


def _count_points(marks: Sequence[Mark]) -> Counter[tuple[int, int]]:
    """Count the last-frame points of the `marks` that are visible when no target is hovered."""
    counts: Counter[tuple[int, int]] = Counter()
    for mark in marks:
        if mark.kind != "hover" and mark.focus in (ALWAYS_VISIBLE, NO_TARGET):
            counts[mark.panel, mark.frame] += max(1, len(mark.us[-1]) if mark.us else 0)
    return counts


class _Placement(NamedTuple):
    page: int
    box: Box  # within the page


def _place_panels_on_pages(scene: Scene) -> list[_Placement]:
    """Return the phone layout: a page for each panel, or for each two small ones.

    An explanation's panels share one page, because they are read together.
    """
    count = len(scene.panels)
    if scene.playback.has_explanations:
        return [_Placement(0, (0, i / count, 1, (i + 1) / count)) for i in range(count)]
    placements: list[_Placement] = []
    is_half_empty = False
    for panel in scene.panels:
        left, top, right, bottom = panel.box
        is_small = bottom - top <= 0.5 and right - left < 0.26
        page = placements[-1].page if placements else -1
        if is_small and is_half_empty:
            placements[-1:] = _Placement(page, (0, 0, 0.5, 1)), _Placement(page, (0.5, 0, 1, 1))
        else:
            placements.append(_Placement(page + 1, FULL_BOX))
        is_half_empty = is_small and not is_half_empty
    return placements
