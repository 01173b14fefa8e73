"""Build the tasks that render a chart as PNG or SVG, or as the frames of a GIF."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.metadata import distribution
from itertools import batched
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import ImageFont

from pages.charts import player
from pages.charts.chart_data import ChartData
from pages.charts.interaction import ALL_PANELS
from pages.charts.legend import count_wide_characters, layout_legend
from pages.charts.player import ViewState
from pages.charts.scene import ALL_FRAMES, ALWAYS_VISIBLE, NO_TARGET, Mark
from pages.charts.serialisation import pack_legend_positions, pack_numbers
from pages.charts.signals import VegaSpec, override_signals
from pages.runtime.worker_process import WorkerTask

ImageFormat = Literal["png", "svg", "gif"]
type DatasetRows = list[dict[str, Any]]

MAX_GIF_FRAME_COUNT = 40
_CHART_SIZE_PIXELS, _PANEL_SIZE_PIXELS = (1100, 480), (720, 540)
_LAST_FRAME_MILLISECONDS = 2000
# The converter frees no memory until it holds 1 GB, so each process draws a limited amount.
_MAX_POINTS_PER_WORKER = 45_000
_INTERACTIVE_LAYERS = ("hover", "enlarged", "enlarger")
# DejaVu Sans has every symbol that the app uses. The fallbacks, for SVG viewers, are narrower.
_FONT = "DejaVu Sans, Arial, sans-serif"
# By package, in the order of fallback. Matplotlib has DejaVu Sans. It must be last, because it also
# has a font with a placeholder glyph for every character. Neither package is imported.
_FONT_DIRECTORIES = {
    "noto-cjk-sans-jp-regular": "noto_cjk_sans_jp_regular",
    "matplotlib": "matplotlib/mpl-data/fonts/ttf",
}
_FONT_SCALE = 0.84  # which makes DejaVu Sans about as wide as the page's font
_LEGEND_FONT_SIZE = 14 * _FONT_SCALE
# The converter parses its own SVG, and aborts on a character that XML 1.0 forbids.
# U+001F is NEXT_TEXT, the separator that the chart splits its texts at.
_INVALID_XML = "[\x00-\x08\x0b\x0c\x0e-\x1e\ufffe\uffff]"


def _get_font_directory(package: str) -> Path:
    return Path(str(distribution(package).locate_file(_FONT_DIRECTORIES[package])))


@cache
def _load_font(bold: bool) -> ImageFont.FreeTypeFont:
    """Load DejaVu Sans at size 1000, because a small font's widths are rounded to pixels."""
    return ImageFont.truetype(
        _get_font_directory("matplotlib") / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"),
        1000,
    )


def _measure_legend_entry(entry: Mark, frames: Sequence[int]) -> float:
    """Return the maximum width in pixels of the text of `entry` over `frames`."""
    texts, font = entry.texts or ("",), _load_font(entry.text_style.bold)
    visible_texts = {
        re.sub(_INVALID_XML, "\ufffd", texts[min(frame, len(texts) - 1)]) for frame in frames
    }
    ems = (font.getlength(text) / 1000 + count_wide_characters(text) / 2 for text in visible_texts)
    return _LEGEND_FONT_SIZE * max(ems)


def _to_xml_safe_rows(table: pa.Table) -> DatasetRows:
    """Return the rows of `table`, with U+FFFD for each character that XML forbids."""
    for index, column in enumerate(table.columns):
        if pa.types.is_string(column.type):
            replaced = pc.replace_substring_regex(column, _INVALID_XML, "\ufffd")
            table = table.set_column(index, table.field(index), replaced)
    return cast("DatasetRows", table.to_pylist())


def _build_export_spec(
    chart_data: ChartData, view_state: ViewState, frames: Sequence[int]
) -> VegaSpec:
    """Return the page's static spec, on white and with the legend laid out for the export font."""
    spec = player.build_static_spec(chart_data, view_state)
    tables = {
        table_name: _to_xml_safe_rows(table) for table_name, table in spec["datasets"].items()
    }
    tables["hover"] = []
    legend_entries = chart_data.keys
    if view_state.zoomed_panel != ALL_PANELS and "key" in tables:
        indices = [
            i for i, panels in enumerate(chart_data.key_panels) if view_state.zoomed_panel in panels
        ]
        legend_entries = tuple(legend_entries[index] for index in indices)
        tables["key"] = [tables["key"][index] for index in indices]
    for table_name in tables.keys() - {"panels", "key"}:  # hidden rows still cost rendering time
        tables[table_name] = [
            row
            for row in tables[table_name]
            if row["focus"] in (ALWAYS_VISIBLE, NO_TARGET)
            and view_state.zoomed_panel in (ALL_PANELS, row["panel"])
        ]
    legend_layout = layout_legend(legend_entries, partial(_measure_legend_entry, frames=frames))
    for name, column in pack_legend_positions(legend_layout).items():
        for row, value in zip(tables.get("key", []), column, strict=True):
            row[name] = value
    # The presenter view's large font would not fit the file's width.
    tables["panels"][0] |= {"keyLines": pack_numbers(legend_layout.line_counts), "zoom": 1}
    width, height = (
        _CHART_SIZE_PIXELS if view_state.zoomed_panel == ALL_PANELS else _PANEL_SIZE_PIXELS
    )
    return override_signals(spec, typeScale=_FONT_SCALE, availableHeight=height) | {
        "datasets": tables,
        "layer": [layer for layer in spec["layer"] if layer.get("name") not in _INTERACTIVE_LAYERS],
        "config": {**spec["config"], "font": _FONT},
        **{"width": width, "height": height, "background": "white", "padding": 10},
    }


def get_gif_frame_durations(chart_data: ChartData) -> dict[int, int]:
    """Return the duration in milliseconds of each GIF frame, by chart frame index in order."""
    playback, last_frame = chart_data.playback, chart_data.shape.frame_count - 1
    duration_ms = 2500 if playback.has_explanations else 400 if playback.swept_setting else 120
    frames = np.linspace(0, last_frame, MAX_GIF_FRAME_COUNT).round().astype(int).tolist()
    return dict.fromkeys(frames, duration_ms) | {last_frame: duration_ms + _LAST_FRAME_MILLISECONDS}


def build_conversion_tasks(
    chart_data: ChartData, image_format: ImageFormat, view_state: ViewState
) -> list[WorkerTask[list[bytes]]]:
    """Return tasks that render the frame in `view_state`, or a GIF's frames as PNG.

    Each task must run in a new worker process, to bound the converter's memory.
    """
    last_frame = chart_data.shape.frame_count - 1
    frames = (
        list(get_gif_frame_durations(chart_data))
        if image_format == "gif"
        else [min(view_state.frame, last_frame)]
    )
    spec = _build_export_spec(chart_data, view_state, frames)
    font_directories = [str(_get_font_directory(package)) for package in _FONT_DIRECTORIES]

    # Nested functions are pickled by value, so the worker does not import this module or the app.
    def build_frame_spec(frame: int) -> VegaSpec:
        tables = {
            table_name: [row for row in rows if row.get("frame", ALL_FRAMES) in (ALL_FRAMES, frame)]
            for table_name, rows in spec["datasets"].items()
        }
        signals = [
            signal | {"value": frame} if signal["name"] == "frame" else signal
            for signal in spec["params"]
        ]
        return spec | {"datasets": tables, "params": signals}

    def render_frames(frame_batch: Sequence[int], progress: Callable[[float], None]) -> list[bytes]:
        import vl_convert

        for directory in font_directories:
            vl_convert.register_font_directory(directory)
        if image_format == "svg":
            return [vl_convert.vegalite_to_svg(build_frame_spec(frame_batch[0])).encode()]
        if image_format == "png":
            return [vl_convert.vegalite_to_png(build_frame_spec(frame_batch[0]), scale=2)]
        pngs = []
        for frame in frame_batch:
            progress(frames.index(frame) / len(frames))
            pngs.append(vl_convert.vegalite_to_png(build_frame_spec(frame)))
        return pngs

    batch_size = max(
        1,
        _MAX_POINTS_PER_WORKER
        // _count_frame_points(chart_data, view_state.zoomed_panel, frames[-1]),
    )
    return [
        partial(render_frames, frame_batch)
        for frame_batch in batched(frames, batch_size, strict=False)
    ]


def _count_frame_points(chart_data: ChartData, zoomed_panel: int, frame: int) -> int:
    """Count the points drawn in `frame` of the panel `zoomed_panel`, plus one for each panel."""
    return chart_data.shape.panel_count + sum(
        count
        for (panel, mark_frame), count in chart_data.point_counts.items()
        if zoomed_panel in (ALL_PANELS, panel) and mark_frame in (ALL_FRAMES, frame)
    )
