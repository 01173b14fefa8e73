"""The scene graph: panels, and marks that may change from frame to frame.

Everything in a chart, including its axes, is sent as table rows. The chart's spec then stays the
same from run to run, and the browser updates the chart in place without rebuilding it.

A mark's coordinates are quantised to integers from 0 to COORDINATE_RESOLUTION across its panel, so
marks that differ by less than the browser can show have equal coordinates.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Array, Indices, Mask

from .axes import UNIT_AXIS, Axis
from .hit_target import HitTarget
from .palette import BACKGROUND_COLOUR, FOREGROUND_COLOUR, MUTED_COLOUR, Style
from .polylines import clip_polyline, is_in_unit_square, simplify_polyline
from .sweep_context import Box, SweepFrameContext, Viewport

# The narrowest chart, in pixels at the default font size: with panels in a row, and stacked.
MIN_ROW_WIDTH, _MIN_STACK_WIDTH_PIXELS = 900, 375
RIGHT_MARGIN = 20  # pixels, of a panel that has a y axis
COORDINATE_RESOLUTION = 2000
GAP = COORDINATE_RESOLUTION + 1  # as a coordinate: a break in a line
AXIS_WIDTH_PIXELS = 1
ALL_FRAMES = -1  # as the frame that a mark belongs to
ALWAYS_VISIBLE, NO_TARGET = -1, 0  # as a mark's focus. Those of targets count from 1.
_MIN_TOOLTIP_SPACING, _MAX_TOOLTIP_COUNT = 0.01, 150  # fraction of chart width; per line
_MIN_SIMPLIFIED_POINT_COUNT = 300  # for an animated line

Corners = tuple[float, float, float, float]  # x and y of one point, and then of the other
FULL_BOX: Box = (0, 0, 1, 1)
# A 1D array for a static mark, or one row per frame, of any length, for an animated mark.
MarkValues = ArrayLike | Sequence[Array]
# The kinds of mark that are hidden in a static chart.
HintType = Literal["click_hint", "drag_hint", "point_hint"]
MarkText = str | Sequence[str]
# Indexed by point. A function is called only for the points that get a tooltip.
TooltipTexts = Sequence[str] | Callable[[int], str]
Coordinates = tuple[Indices, ...]  # one array per frame, or a single array for a static mark


def _quantise(positions: Array) -> Indices:
    """Convert `positions` in [0, 1] to integers in [0, COORDINATE_RESOLUTION], and NaN to GAP."""
    clipped = np.minimum(np.maximum(positions, 0), 1)  # less overhead per call than np.clip
    return np.fmin(clipped * COORDINATE_RESOLUTION + 0.5, GAP).astype(np.intp)  # fmin ignores NaN


def _quantise_point(**positions: float) -> dict[str, Any]:
    """Return the `Mark` fields of one point. Scalar arithmetic is faster than `_quantise` here."""
    return {
        name: (
            np.array(
                [GAP if math.isnan(p) else int(min(max(p, 0), 1) * COORDINATE_RESOLUTION + 0.5)]
            ),
        )
        for name, p in positions.items()
    }


def _quantise_static(**positions: Array) -> dict[str, Any]:
    """Return the `Mark` fields for `positions` that are the same in every frame."""
    return {name: (_quantise(values),) for name, values in positions.items()}


def _list_frame_slices(frames: Sequence[Array]) -> list[slice]:
    """Return the slice of each of `frames` within their concatenation."""
    return [slice(*bounds) for bounds in pairwise(accumulate(map(len, frames), initial=0))]


def _concatenate_frames(xs: Sequence[Any], ys: Sequence[Any]) -> tuple[Array, Array, list[slice]]:
    """Return all frames' x and y, broadcast within each frame, and the slice of each frame."""
    frames = [(np.asarray(x), np.asarray(y)) for x, y in zip(xs, ys, strict=True)]
    x_frames, y_frames = zip(
        *(
            (x, y) if x.ndim == 1 and x.shape == y.shape else np.broadcast_arrays(x.ravel(), y)
            for x, y in frames
        ),
        strict=True,
    )
    return np.concatenate(x_frames), np.concatenate(y_frames), _list_frame_slices(x_frames)


def _to_text_tuple(text: MarkText) -> tuple[str, ...]:
    return (text,) if isinstance(text, str) else tuple(text)


def _is_animated(values: Any) -> bool:
    """Return whether `values` has one row per frame."""
    if isinstance(values, list):  # its frames may differ in length, which NumPy would refuse
        return bool(values) and np.ndim(values[0]) > 0
    return np.ndim(values) > 1


class TextStyle(NamedTuple):
    """The offset, rotation, alignment and font of a text mark."""

    dx: float = 0  # pixels
    dy: float = 0
    angle: float = 0  # degrees
    align: str = "center"
    font: float = 13  # size in pixels
    bold: bool = False


_DEFAULT_TEXT_STYLE = TextStyle()


@dataclass(frozen=True, eq=False, slots=True)
class Mark:
    """One element of a scene. Fields that its `kind` does not use keep their defaults."""

    kind: str
    panel: int
    style: Style
    focus: int = ALWAYS_VISIBLE
    frame: int = ALL_FRAMES
    us: Coordinates = ()
    vs: Coordinates = ()
    zs: Coordinates = ()  # heights, in a 3D panel
    u2s: Coordinates = ()  # segment ends, a band's upper bound, or a target's opposite corner
    v2s: Coordinates = ()
    texts: tuple[str, ...] = ()  # per frame; per point for "hover"; the URL for "image"
    text_style: TextStyle = _DEFAULT_TEXT_STYLE
    first_frames: Indices | None = None  # "trail": the frame at which each point appears
    weight_levels: Indices | None = None  # "edges": shape (edges, frames), from −50 to 50
    target: HitTarget | None = None
    is_zoomable: bool = False  # see `Panel.draw_image`


class SweptSetting(NamedTuple):
    """The setting that a sweep varies, and its value at each frame."""

    setting_name: str
    values: tuple[float, ...]
    current_value_frame: int  # the frame shown when the player is idle


class SliderSetting(NamedTuple):
    """A display setting that the player's slider changes. The frame positions are its values."""

    setting_name: str
    current_value_frame: int


@dataclass(frozen=True)
class Playback:
    """The meaning of a scene's frames, which determines how the player steps through them."""

    progress_unit: str = ""  # the player keeps its position across charts with the same unit
    frame_positions: tuple[float, ...] = (0,)  # of each frame, in `progress_unit`
    run_lengths: tuple[int, ...] = ()  # the main run's step or epoch count at each frame, if any
    reached_step_limit: bool = False  # whether a run would continue with a higher step limit
    has_explanations: bool = False  # whether frames have text to read, which slows playback
    slider_label: str = "Frame"  # a sweep's slider is always labelled "Sweep"
    swept_setting: SweptSetting | None = None  # if set, positions are x in the last panel, 0 to 1
    slider_setting: SliderSetting | None = None

    @property
    def idle_frame(self) -> int:
        """Return the index of the frame for the current settings: by default, the last."""
        setting = self.swept_setting or self.slider_setting
        return setting.current_value_frame if setting else len(self.frame_positions) - 1


@dataclass
class Scene:
    """A mutable collection of panels and marks that share one sequence of frames."""

    description: str  # of what is drawn; the text alternative starts with it
    playback: Playback = Playback()
    panels: list[Panel] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    sweep_context: SweepFrameContext | None = None
    caption: str = ""  # Markdown, shown under the player
    # The rest of the text alternative: sentences on what this run does.
    observations: list[str] = field(default_factory=list)
    # What a screen reader says at a frame. Each item has one text per frame.
    narrations: list[Sequence[str]] = field(default_factory=list)
    _focus: int = ALWAYS_VISIBLE

    @property
    def is_layout_pass(self) -> bool:
        """Return whether only the panels' viewports are needed, so that marks can be skipped."""
        return self.sweep_context is not None and self.sweep_context.is_layout_pass

    def resolve_viewport(self, box: Box, x: Axis, y: Axis, aspect: float = 0) -> Viewport:
        """Return the viewport for a panel at `box`. In a sweep it may be wider than `x` and `y`."""
        requested = Viewport(x, y, aspect)
        return (
            self.sweep_context.resolve_viewport(box, requested) if self.sweep_context else requested
        )

    @property
    def frame_count(self) -> int:
        """Return the number of frames."""
        return len(self.playback.frame_positions)

    @contextmanager
    def restrict_to_focus(self, focus: int) -> Iterator[None]:
        """Show the marks added in this context only while a target with `focus` is hovered."""
        previous_focus, self._focus = self._focus, focus
        yield
        self._focus = previous_focus

    def add_panel(
        self,
        box: Box,
        title: MarkText,
        x: Axis = UNIT_AXIS,
        y: Axis = UNIT_AXIS,
        *,
        aspect: float = 0,
        grid: bool = True,
        framed: bool = True,
        is_expandable: bool = True,
        height_function: Callable[[Array, Array], Array] | None = None,
    ) -> Panel:
        """Add a panel at `box` and return it. Clicks and drags act on the scene's first panel.

        `aspect` fixes the ratio of width to height. `framed` draws the axes. `height_function`
        makes the panel 3D. In a sweep, `x` and `y` are widened if `is_expandable` is true, so
        callers must draw with the returned panel's axes.
        """
        if self.sweep_context:
            x, y, aspect = (
                self.resolve_viewport(box, x, y, aspect) if is_expandable else (x, y, aspect)
            )
            box = self.sweep_context.scale_box(box)
        panel = Panel(self, len(self.panels), box, x, y, aspect, height_function)
        self.panels.append(panel)
        panel.draw_title(title)
        if framed and not height_function and not self.is_layout_pass:
            panel.draw_axes(grid)
        return panel

    def add_legend_entry(self, text: MarkText, style: Style | None = None) -> None:
        """Add an entry to the legend above the panels. Without `style`, it is a bold heading."""
        texts, text_style = _to_text_tuple(text), TextStyle(bold=style is None)
        with self.restrict_to_focus(ALWAYS_VISIBLE):
            self.add_mark("key", 0, style or Style(opacity=0), texts=texts, text_style=text_style)

    def has_legend_entry(self, style: Style) -> bool:
        """Return whether the legend has an entry with `style`."""
        return any(mark.kind == "key" and mark.style == style for mark in self.marks)

    def extract_panel(self, index: int) -> Scene:
        """Return a scene with only the last frame of panel `index`, without title or legend."""
        panel = replace(self.panels[index], box=FULL_BOX, aspect_ratio=0)
        marks = [
            replace(mark, panel=0)
            for mark in self.marks
            if mark.panel == index
            and mark.kind not in ("key", "hover", "target")
            and mark.focus in (ALWAYS_VISIBLE, NO_TARGET)
            and mark.frame in (ALL_FRAMES, self.frame_count - 1)
            and not mark.text_style.bold
        ]
        return Scene(self.description, self.playback, [panel], marks)

    def add_mark(self, kind: str, panel: int, style: Style, **fields: Any) -> None:
        """Append a `Mark` with the current focus to the panel whose index is `panel`."""
        self.marks.append(Mark(kind, panel, style, self._focus, **fields))


@dataclass
class Panel:
    """A plot area of a scene. Methods take data coordinates (x, y) or normalised ones (u, v)."""

    scene: Scene = field(repr=False)
    index: int
    box: Box
    x: Axis
    y: Axis
    aspect_ratio: float
    # Height from 0 to 1 at each position. With it, whatever is drawn lies on a 3D surface.
    height_function: Callable[[Array, Array], Array] | None
    name: str = ""  # the title in the last frame
    annotation_positions: list[tuple[float, float]] = field(default_factory=list)  # (u, v)

    def draw_title(self, text: MarkText) -> None:
        """Draw `text` above the panel, and store it as `name` unless it depends on hover."""
        if self.scene._focus in (ALWAYS_VISIBLE, NO_TARGET):
            self.name = text if isinstance(text, str) else text[-1]
        self.draw_label(0, 1, text, dy=-12, align="left", bold=True, font=14)

    def draw_line(self, x: MarkValues, y: MarkValues, style: Style) -> None:
        """Draw a clipped polyline, which is animated if `x` or `y` has a row per frame."""
        is_animated = _is_animated(x) or _is_animated(y)

        def clip_line(u: Array, v: Array, is_inside: Mask) -> tuple[Array, Array]:
            if not is_inside.all():
                u, v, _ = clip_polyline(u, v)
            # Simplifying short animated lines costs more than it saves. 3D lines need every point.
            return (
                (u, v)
                if self.height_function or (is_animated and len(u) < _MIN_SIMPLIFIED_POINT_COUNT)
                else simplify_polyline(u, v)
            )

        self._draw_frames("line", x, y, style, clip_line)

    def draw_dots(self, x: MarkValues, y: MarkValues, style: Style) -> None:
        """Draw a marker at each point inside the panel. `x` and `y` may have a row per frame."""
        self._draw_frames("dots", x, y, style, lambda u, v, is_inside: (u[is_inside], v[is_inside]))

    def draw_trail(self, x: ArrayLike, y: ArrayLike, first_frames: Indices, style: Style) -> None:
        """Draw a line that grows during playback, over a faint copy of the whole line.

        `first_frames` is the frame at which each point appears. In a sweep, the line is static.
        """
        if self.scene.sweep_context:
            self.draw_line(x, y, style)
            return
        self.draw_line(x, y, style.copy_with(opacity=0.22, width=min(style.width, 1.5)))
        u, v, source = clip_polyline(*self._normalise_points(x, y))
        coordinates = self._quantise_frames([(u, v)])
        self._add_panel_mark("trail", style, **coordinates, first_frames=first_frames[source])

    def draw_band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, style: Style) -> None:
        """Fill the area between `low` and `high` along `x`."""
        coordinates = self._quantise_frames([self._normalise_points(x, low)])
        self._add_panel_mark(
            "band", style, **coordinates, **_quantise_static(v2s=self.y.normalise_values(high))
        )

    def add_tooltips(
        self, x: ArrayLike, y: ArrayLike, tooltips: TooltipTexts, joined: bool = True
    ) -> None:
        """Add a tooltip at each point and, if `joined`, along the segment to the next point."""
        if self.scene.sweep_context:  # tooltips would slow a sweep's playback
            return
        u, v = self._normalise_points(x, y)
        indices = np.flatnonzero(is_in_unit_square(u, v))
        # constant within each run of visible points
        section_ids = np.cumsum(~is_in_unit_square(u, v))
        if joined and len(indices):
            indices = indices[self._subsample_tooltip_points(u[indices], v[indices])]
        following = np.append(indices[1:], indices[-1:])
        ends = np.where(
            (section_ids[following] == section_ids[indices]) & joined, following, indices
        )
        texts = tuple(tooltips(i) if callable(tooltips) else tooltips[i] for i in indices.tolist())
        self._add_panel_mark(
            "hover", Style(), **self._quantise_segments(u, v, indices, ends), texts=texts
        )

    def _subsample_tooltip_points(self, u: Array, v: Array) -> Indices:
        """Return the indices of points far enough apart to hover, always including the last."""
        left, top, right, bottom = self.box
        steps = np.hypot(np.diff(u) * (right - left), np.diff(v) * (bottom - top) / 3)
        distances = np.append(0, steps.cumsum())
        spacing = max(_MIN_TOOLTIP_SPACING, distances[-1] / _MAX_TOOLTIP_COUNT)
        return np.union1d(np.unique(distances // spacing, return_index=True)[1], [len(u) - 1])

    def draw_edges(self, x: ArrayLike, y: ArrayLike, pairs: Indices, weights: Array) -> None:
        """Draw an edge per row of index `pairs`. `weights` is `(edges, frames)`, in [−1, 1]."""
        levels = np.rint(np.nan_to_num(weights).clip(-1, 1) * 50).astype(np.intp)
        segments = self._quantise_segments(*self._normalise_points(x, y), *pairs.T)
        self._add_panel_mark("edges", Style(), **segments, weight_levels=levels)

    def add_hit_target(self, corners: Corners, target: HitTarget) -> None:
        """Add `target` as a box, or as an edge, between the two points in `corners`."""
        x0, y0, x1, y1 = corners
        us, vs = (
            self.x.normalise_values([x0, x1]).tolist(),
            self.y.normalise_values([y0, y1]).tolist(),
        )
        ends = _quantise_point(us=us[0], u2s=us[1], vs=vs[0], v2s=vs[1])
        self._add_panel_mark("target", Style(), **ends, target=target)

    def draw_image(self, urls: MarkText, is_zoomable: bool = False) -> None:
        """Draw an image over the whole panel. `urls` is one URL, or one per frame.

        If `is_zoomable` is true, the part under a hovered box is scaled to fill the first panel.
        """
        for frame, url in [(ALL_FRAMES, urls)] if isinstance(urls, str) else enumerate(urls):
            self._add_panel_mark(
                "image", Style(), texts=(url,), frame=frame, is_zoomable=is_zoomable
            )

    def draw_text(self, x: float, y: float, text: MarkText, **text_options: Any) -> None:
        """Draw `text` at the data point (`x`, `y`), if it is inside the panel. See `draw_label`."""
        u, v = self._normalise_points(x, y)
        if is_in_unit_square(u, v).all():
            self.draw_label(u[0], v[0], text, **text_options)

    def draw_label(
        self,
        u: float,
        v: float,
        text: MarkText,
        *,
        colour: str = FOREGROUND_COLOUR,
        z: float | None = None,
        **text_options: Any,
    ) -> None:
        """Draw `text` at normalised (`u`, `v`). `text_options` are `TextStyle` fields."""
        kind = "text" if isinstance(text, str) else "moving_text"
        point = _quantise_point(us=u, vs=v) if z is None else _quantise_point(us=u, vs=v, zs=z)
        if text:
            texts, text_style = _to_text_tuple(text), TextStyle(**text_options)
            self._add_panel_mark(kind, Style(colour), **point, texts=texts, text_style=text_style)

    def draw_halo_label(
        self, u: float, v: float, text: str, colour: str = FOREGROUND_COLOUR, **text_options: Any
    ) -> None:
        """Draw a label with a background-coloured outline, which keeps it legible over lines."""
        for layer_colour in (BACKGROUND_COLOUR, colour):
            self.draw_label(u, v, text, colour=layer_colour, **text_options)

    def draw_annotation(self, u: float, v: float, text: str, colour: str) -> None:
        """Draw bold `text` beside (`u`, `v`), or stack it on an annotation at a similar height."""
        nearby = [position for position in self.annotation_positions if abs(position[1] - v) < 0.2]
        if nearby:
            u, v = nearby[0]
        self.annotation_positions.append((u, v))
        x_direction, y_direction = -1 if u > 0.6 else 1, 1 if v > 0.5 else -1
        align = "right" if x_direction < 0 else "left"
        self.draw_halo_label(
            u,
            v,
            text,
            colour,
            bold=True,
            align=align,
            dx=12 * x_direction,
            dy=y_direction * (13 + 17 * len(nearby)),
        )

    def draw_hint(self, kind: HintType, text: str) -> None:
        """Draw an interaction hint in the panel's bottom right corner, or centred below it."""
        if kind == "click_hint" and self.scene.sweep_context:  # its panels are too narrow
            return
        point, text_style = _quantise_point(us=1, vs=0), TextStyle(-4, -10, align="right", font=12)
        if kind == "point_hint":  # a diagram fills its panel
            point, text_style = _quantise_point(us=0.5, vs=0), TextStyle(dy=20, font=12)
        elif self.height_function:  # clear of the zoom button
            text_style = text_style._replace(dx=-28)
        self._add_panel_mark(
            kind, Style(MUTED_COLOUR), **point, texts=(text,), text_style=text_style
        )

    def draw_marker(self, u: float, v: float, style: Style) -> None:
        """Draw a marker at the normalised position (`u`, `v`)."""
        self._add_panel_mark("dots", style, **_quantise_point(us=u, vs=v))

    def draw_3d_line(self, u: Array, v: Array, z: Array, style: Style) -> None:
        """Draw a line in a 3D panel, at normalised width `u`, depth `v` and height `z`."""
        self._add_panel_mark("line", style, **_quantise_static(us=u, vs=v, zs=z))

    def draw_axes(self, grid: bool) -> None:
        """Draw the outline, tick labels and axis titles, with grid lines if `grid`, else ticks."""
        left, top, right, bottom = self.box
        is_narrow = right - left < 0.35 or max(abs(self.x.low), abs(self.x.high)) >= 1e5
        x_ticks = self.x.compute_ticks(4 if is_narrow else 7)
        if right - left < 0.18:  # labels at the ends would overlap the next panel's
            x_ticks = [tick for tick in x_ticks if 0.08 < self.x.normalise_values(tick[0]) < 0.92]
        cell_width = min(MIN_ROW_WIDTH * (right - left), _MIN_STACK_WIDTH_PIXELS)
        x_ticks = self.x.fit_ticks(x_ticks, cell_width - self.left_margin - RIGHT_MARGIN)
        y_ticks = self.y.compute_ticks(4 if bottom - top < 0.6 else 7)
        lines = []
        for value, label in x_ticks:
            u = float(self.x.normalise_values(value))
            self.draw_label(u, 0, label, colour=MUTED_COLOUR, dy=13)
            lines += [(u, 0.0), (u, 1.0 if grid else 0.015), (np.nan, np.nan)]
        for value, label in y_ticks:
            v = float(self.y.normalise_values(value))
            self.draw_label(0, v, label, colour=MUTED_COLOUR, dx=-6, align="right")
            lines += [(0.0, v), (1.0 if grid else 0.015, v), (np.nan, np.nan)]
        self.draw_label(0.5, 0, self.x.title, dy=31)
        self.draw_label(0, 0.5, self.y.title, dx=12 - self.left_margin, angle=270)
        outline = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)]
        for points, opacity in ((lines, 0.16 if grid else 0.7), (outline, 0.5)):
            if points:
                u, v = np.array(points).T
                style = Style(MUTED_COLOUR, AXIS_WIDTH_PIXELS, opacity=opacity)
                self._add_panel_mark("line", style, **_quantise_static(us=u, vs=v))

    @property
    def left_margin(self) -> int:
        """Return the width of the y axis in pixels. A minimum keeps panels from shifting often."""
        max_length = max(
            (len(label) + label.count("m") for _, label in self.y.compute_ticks(7)), default=0
        )
        if self.height_function or not (max_length or self.y.title):
            return 4
        return max(max_length, 3) * 7 + (28 if self.y.title else 10)

    @property
    def bottom_margin(self) -> int:
        """Return the height of the x axis in pixels."""
        if self.x.title and not self.height_function:
            return 48  # with room for a subscript
        return 24 if self.x.explicit_ticks else 6

    def _normalise_points(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        u, v = np.broadcast_arrays(
            np.atleast_1d(self.x.normalise_values(x)), self.y.normalise_values(y)
        )
        return u, v

    def _draw_frames(
        self,
        kind: str,
        x: Any,
        y: Any,
        style: Style,
        clip: Callable[[Array, Array, Mask], tuple[Array, Array]],
    ) -> None:
        """Add a static or animated mark of `kind`, applying `clip` to the points of each frame.

        `clip` receives `u`, `v`, and a mask of the points that are inside the panel or are gaps.
        """
        if self.scene.is_layout_pass:
            return
        is_animated = _is_animated(x) or _is_animated(y)
        frame_count = self.scene.frame_count if is_animated else 1
        xs, ys = (values if _is_animated(values) else [values] * frame_count for values in (x, y))
        if self.scene.sweep_context:  # only its last frame is shown
            xs, ys = xs[-1:], ys[-1:]
        # All frames are normalised together, since a NumPy call costs more than a frame's points.
        flat_x, flat_y, slices = _concatenate_frames(xs, ys)
        u, v = self._normalise_points(flat_x, flat_y)
        is_inside = is_in_unit_square(u, v) | (np.isnan(u + v) & (kind == "line"))
        frames = (clip(u[frame], v[frame], is_inside[frame]) for frame in slices)
        self._add_panel_mark(
            f"moving_{kind}" if is_animated else kind, style, **self._quantise_frames(frames)
        )

    def _quantise_frames(self, frames: Iterable[tuple[Array, Array]]) -> dict[str, Any]:
        us, vs = zip(*frames, strict=True)
        columns = {"us": us, "vs": vs}
        if self.height_function:
            columns["zs"] = tuple(map(self.height_function, us, vs, strict=True))
        slices = _list_frame_slices(us)
        quantised = {name: _quantise(np.concatenate(values)) for name, values in columns.items()}
        return {name: tuple(flat[frame] for frame in slices) for name, flat in quantised.items()}

    def _quantise_segments(
        self, u: Array, v: Array, starts: Indices, ends: Indices
    ) -> dict[str, Any]:
        coordinates = self._quantise_frames([(u[starts], v[starts])])
        if self.height_function:  # points only: a row has one height
            return coordinates
        return coordinates | _quantise_static(u2s=u[ends], v2s=v[ends])

    def _add_panel_mark(self, kind: str, style: Style, **fields: Any) -> None:
        self.scene.add_mark(kind, self.index, style, **fields)
