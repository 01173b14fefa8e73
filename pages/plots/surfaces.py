"""Plot a loss over two parameters, as contours or in 3D, with the paths of runs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator

from engine.arrays import Array
from engine.formatting import format_number
from pages.charts.axes import Axis
from pages.charts.palette import MUTED_COLOUR, RED, Style
from pages.charts.raster import build_alpha_palette, compute_palette_indices, encode_indexed_png
from pages.charts.scene import Panel, Scene
from pages.charts.sweep_context import Box

from .curves import Curve, mark_divergence
from .descriptions import describe_path
from .timeline import Timeline

SurfaceFunction = Callable[[Array], Array]  # from (n, 2) points to n values

_CONTOUR_LEVEL_COUNT = 13
_IMAGE_SIZE_PIXELS, _SWEEP_IMAGE_SIZE_PIXELS = 300, 200
_SURFACE_COLOUR = "#5f8fa8"
_SURFACE_PALETTE = build_alpha_palette([_SURFACE_COLOUR, RED], max_opacity=0.42)
_MAX_CONTOUR_LENGTH = 55  # of all contours, in widths of their panel
_WIREFRAME_LINE_COUNT = 23
_MAX_VISIBLE_LOSS_RATIO = 300  # of a diverging run's loss to its initial loss
_ARROWHEAD_LENGTH = 0.035  # as a fraction of the panel


def sample_loss_grid(loss: SurfaceFunction, x: Axis, y: Axis, size: int) -> Array:
    """Return `loss` on a `size` × `size` grid, bottom row first. Overflowing values are NaN."""
    xs, ys = np.meshgrid(np.linspace(x.low, x.high, size), np.linspace(y.low, y.high, size))
    values = loss(np.column_stack([xs.ravel(), ys.ravel()])).reshape(size, size)
    return np.where(np.abs(values) < 1e150, values, np.nan)


def compute_contour_lines(
    field: Array, x: Axis, y: Axis, levels: Sequence[float] | Array
) -> tuple[Array, Array]:
    """Return the contours of `field` at `levels` as one polyline, with NaN at gaps."""
    rows, columns = field.shape
    xs, ys = np.linspace(x.low, x.high, columns), np.linspace(y.low, y.high, rows)
    generator = contour_generator(xs, ys, field, line_type="ChunkCombinedNan")
    gap = np.full((1, 2), np.nan)
    pieces = [gap]
    for ((points,),) in generator.multi_lines(levels):  # type: ignore[misc]
        pieces += [] if points is None else [points, gap]
    joined = np.concatenate(pieces)
    return joined[:, 0], joined[:, 1]


def _choose_contour_levels(values: Array) -> Array:
    """Return levels at quantiles of `values`, which gives readable contours on any surface."""
    defined = values[~np.isnan(values)]
    quantiles = np.linspace(0, 1, _CONTOUR_LEVEL_COUNT + 2)[1:-1] ** 2
    return np.unique(np.quantile(defined, quantiles)) if len(defined) else defined


class _Contours(NamedTuple):
    lines: tuple[Array, Array]
    image_url: str
    has_undefined: bool


def draw_contour_panel(
    scene: Scene,
    box: Box,
    title: str,
    x: Axis,
    y: Axis,
    loss: SurfaceFunction,
    is_filled: bool = True,
    levels: Array | None = None,
    grid_size: int = _IMAGE_SIZE_PIXELS,
) -> Panel:
    """Add and return a square contour plot of `loss`. `is_filled` also shades it by level.

    By default, the `levels` adapt to the surface. Fixed ones make two panels comparable. A smooth
    `loss` that is costly to evaluate can have a lower `grid_size`.
    """
    panel = scene.add_panel(box, title, x, y, aspect=1, grid=False)
    if scene.is_layout_pass:
        return panel
    coarse = sample_loss_grid(loss, panel.x, panel.y, 90)
    if levels is None:
        levels = _choose_contour_levels(coarse)
    if scene.sweep_context:  # most sweeps leave the surface as it is
        grid_size = min(grid_size, _SWEEP_IMAGE_SIZE_PIXELS)
        compute = partial(_compute_contours, panel, loss, levels, grid_size)
        contours = scene.sweep_context.get_or_compute((box, coarse.tobytes()), compute)
    else:
        contours = _compute_contours(panel, loss, levels, grid_size)
    if is_filled:
        panel.draw_image(contours.image_url)
    if is_filled and contours.has_undefined:
        scene.add_legend_entry("Striped: undefined", Style(RED, shape="square", opacity=0.5))
    panel.draw_line(*contours.lines, Style(MUTED_COLOUR, width=0.8, opacity=0.55))
    return panel


def _compute_contours(panel: Panel, loss: SurfaceFunction, levels: Array, pixels: int) -> _Contours:
    x, y = panel.x, panel.y
    fine = sample_loss_grid(loss, x, y, pixels)
    levels = _drop_fragmented_levels(levels, fine, x, y)
    depth = 1 - np.searchsorted(levels, fine) / max(len(levels), 1)
    undefined = np.isnan(fine)
    stripes = np.add.outer(np.arange(pixels), np.arange(pixels)) % 10 < 2
    image = encode_indexed_png(
        compute_palette_indices(undefined, np.where(undefined, stripes, depth)), _SURFACE_PALETTE
    )
    lines = compute_contour_lines(fine, x, y, levels)
    if (crowding := len(lines[0]) // (_MAX_CONTOUR_LENGTH * pixels)) > 0:
        lines = compute_contour_lines(fine, x, y, levels[:: 1 + crowding])
    return _Contours(lines, image, bool(undefined.any()))


def _drop_fragmented_levels(levels: Array, field: Array, x: Axis, y: Axis) -> Array:
    """Drop up to three of the lowest `levels` whose contours are sampling artefacts.

    The contour of a valley narrower than a grid cell breaks into fragments, whose number changes
    with the grid's resolution.
    """

    def is_contour_resolved(level: float) -> bool:
        grids = field, field[::2, ::2]
        fine, coarse = (
            np.isnan(compute_contour_lines(grid, x, y, [level])[0]).sum() for grid in grids
        )
        return bool(abs(fine - coarse) <= 1 + 0.1 * fine)

    return levels[
        next((i for i, level in enumerate(levels[:3]) if is_contour_resolved(level)), 3) :
    ]


def draw_3d_panel(
    scene: Scene, box: Box, title: str, x: Axis, y: Axis, loss: SurfaceFunction
) -> Panel:
    """Add and return a wireframe plot of `loss`.

    Heights are compressed logarithmically, so that one steep corner does not flatten the rest.
    """
    x, y, _ = scene.resolve_viewport(box, x, y)
    heights = sample_loss_grid(loss, x, y, 2 * _WIREFRAME_LINE_COUNT - 1)
    defined = heights[~np.isnan(heights)]
    low, middle, high = np.quantile(defined, [0, 0.5, 1]) if len(defined) else (0, 0, 0)
    height_scale = (middle - low) or 1.0

    @np.errstate(all="ignore")
    def compute_height(u: Array, v: Array) -> Array:
        values = loss(np.column_stack([x.low + u * (x.high - x.low), y.low + v * (y.high - y.low)]))
        top = np.log1p((high - low) / height_scale) or 1.0
        return np.asarray(np.log1p(np.maximum(values - low, 0) / height_scale) / top)

    panel = scene.add_panel(box, title, x, y, height_function=compute_height)
    if scene.is_layout_pass:
        return panel
    positions = np.append(np.linspace(0, 1, 2 * _WIREFRAME_LINE_COUNT - 1), np.nan)
    u, v = (
        grid.ravel() for grid in np.meshgrid(positions, np.linspace(0, 1, _WIREFRAME_LINE_COUNT))
    )
    for wires in ((u, v), (v, u)):
        panel.draw_3d_line(
            *wires, compute_height(*wires), Style(_SURFACE_COLOUR, width=0.9, opacity=0.75)
        )

    floor = np.array([[0, 1, 0], [0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1]], float)
    panel.draw_3d_line(floor[:, 0], floor[:, 1], floor[:, 2], Style(MUTED_COLOUR, width=1.4))
    for value, label in x.compute_ticks(4):
        panel.draw_label(
            float(x.normalise_values(value)), 0, label, z=0, dy=12, colour=MUTED_COLOUR
        )
    for value, label in y.compute_ticks(4):
        panel.draw_label(
            0, float(y.normalise_values(value)), label, z=0, dx=-14, dy=6, colour=MUTED_COLOUR
        )
    panel.draw_label(0.5, 0, x.title, z=0, dx=40, dy=34, bold=True)
    panel.draw_label(0, 0.5, y.title, z=0, dx=-40, dy=26, bold=True)
    panel.draw_halo_label(
        0, 1, f"Loss {format_number(high)}", z=1, dx=-16, dy=-12, align="left", bold=True
    )
    halfway = low + height_scale * np.expm1(np.log1p((high - low) / height_scale) / 2)
    panel.draw_halo_label(
        0, 1, format_number(halfway, 2), z=0.5, dx=5, align="left", colour=MUTED_COLOUR
    )
    return panel


def draw_path(
    panel: Panel, timeline: Timeline, curve: Curve, x: Array, y: Array, description: str = ""
) -> None:
    """Draw the parameter path (`x`, `y`) of the run whose loss is `curve`, with tooltips.

    `description` replaces that of the path's shape.
    """
    if panel.scene.is_layout_pass:
        return
    # Runs are drawn in reverse order, so that the main run is on top.
    panel.scene.observations.insert(0, description or describe_path(curve.label, np.c_[x, y]))
    style = curve.style.copy_with(width=1.1 if len(x) > 600 else 2.2)
    panel.draw_trail(x, y, timeline.find_first_frames(curve.x), style)
    record_indices = timeline.find_record_indices(curve.x)
    panel.draw_dots(x[:1], y[:1], Style(hollow=True, width=1.8, size=110))
    panel.draw_dots(
        x[record_indices, None], y[record_indices, None], style.copy_with(size=170, width=2)
    )
    panel.add_tooltips(
        x,
        y,
        lambda i: (
            f"{curve.format_record_label(timeline, i)}"
            f" · ({format_number(x[i], 4)}, {format_number(y[i], 4)})"
        ),
    )
    if curve.divergence_note:
        mark_divergence(panel, x, y, style, curve.divergence_note)


@np.errstate(all="ignore")
def draw_arrows(panel: Panel, tails: Array, vectors: Array, style: Style) -> None:
    """Draw one arrow per frame.

    `tails` is in data coordinates and `vectors` in fractions of the panel. Both are `(frames, 2)`.
    """
    length = np.hypot(*vectors.T)[:, None]
    back = -vectors / length * np.minimum(_ARROWHEAD_LENGTH, length / 2)
    side = back[:, ::-1] * [0.5, -0.5]
    shape = np.stack([0 * vectors, vectors, vectors + back + side, vectors, vectors + back - side])
    points = tails + shape * get_axis_spans(panel)
    panel.draw_line(points[..., 0].T, points[..., 1].T, style)


def get_axis_spans(panel: Panel) -> Array:
    """Return the lengths of the panel's x and y ranges."""
    return np.array([panel.x.high - panel.x.low, panel.y.high - panel.y.low])


def fit_axes_to_points(
    points: Array, names: Sequence[str], margin: float = 0.18
) -> tuple[Axis, Axis]:
    """Return axes that cover the `(n, 2)` `points`.

    The axes have equal spans, which preserves angles, unless the ranges differ 30-fold or more.
    """
    x, y = (
        Axis.from_values(name, values, margin) for name, values in zip(names, points.T, strict=True)
    )
    width, height = x.high - x.low, y.high - y.low
    if not 1 / 30 < width / height < 30:
        return x, y
    return x.with_span(max(width, height)), y.with_span(max(width, height))


def collect_path_points(curves: Sequence[Curve], paths: Sequence[Array]) -> Array:
    """Return the points that the viewport must cover: stable paths, and diverging paths' starts."""
    all_diverge = all(curve.diverging_mask.all() for curve in curves)
    segments = []
    for curve, path in zip(curves, paths, strict=True):
        if curve.diverging_mask.all():
            # If no run is stable, include the start of the divergence.
            losses = np.abs(curve.values[:, 0])
            limit = _MAX_VISIBLE_LOSS_RATIO * losses[0] if all_diverge else 0
            too_high = np.flatnonzero(~(losses <= limit))
            end = too_high[0] if len(too_high) else len(path)
            path = path[: max(1, end)]
        segments.append(path)
    return np.concatenate(segments)
