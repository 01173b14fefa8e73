"""The Altair layers that draw a `ChartData`, one or more per kind of mark."""

from collections.abc import Callable
from functools import cache
from typing import Any

import altair as alt
from altair import ExprRef as E

from . import layout
from .interaction import build_readout_expression
from .palette import BACKGROUND_COLOUR, NEGATIVE_COLOUR, POSITIVE_COLOUR
from .scene import ALWAYS_VISIBLE, COORDINATE_RESOLUTION

_TARGET_PIXEL_EXPRESSIONS = {
    "px": layout.build_pixel_x_expression("us"),
    "py": layout.build_pixel_y_expression("vs"),
    "px2": layout.build_pixel_x_expression("u2s"),
    "py2": layout.build_pixel_y_expression("v2s"),
}
_IS_HOVERED = "datum.id == hoveredId"


def _filter_and_position_targets(rows: alt.Chart, condition: str) -> alt.Chart:
    """Return the target `rows` that satisfy `condition`, with their corners in pixels."""
    positioned: alt.Chart = rows.transform_filter(condition).transform_calculate(
        **_TARGET_PIXEL_EXPRESSIONS
    )
    return positioned


def build_edge_target_layer(rows: alt.Chart, is_3d: bool) -> Any:
    """Return the layer of edge hit targets, which are invisible until hovered."""
    return (
        _filter_and_position_targets(rows, "datum.isEdge")
        .mark_rule(
            stroke=E("colours.foreground"),
            strokeWidth=E("9 * zoom"),
            strokeCap="round",
            opacity=E(f"{_IS_HOVERED} ? 0.3 : 0"),
            cursor=E("datum.action ? 'pointer' : 'default'"),
        )
        .encode(**layout.build_position_encoding(), x2="px2", y2="py2")
        .properties(name="edge_target")
    )


def build_box_target_layer(rows: alt.Chart, is_3d: bool) -> Any:
    """Return the layer of rectangular hit targets. Buttons and hovered boxes are outlined."""
    return (
        _filter_and_position_targets(rows, "!datum.isEdge")
        .mark_rect(
            fill="transparent",
            stroke=E(
                f"{_IS_HOVERED} ? colours.foreground"
                " : datum.buttonLabel ? colours.muted : 'transparent'"
            ),
            strokeWidth=E(f"{_IS_HOVERED} ? 2.5 : 1"),
            cornerRadius=E("datum.buttonLabel ? 5 : 0"),
            opacity=E("!datum.buttonLabel || showsButtons ? 1 : 0"),
            cursor=E("datum.action ? 'pointer' : 'default'"),
        )
        .encode(**layout.build_position_encoding(), x2="px2", y2="py2")
        .properties(name="box_target")
    )


def build_button_label_layer(rows: alt.Chart, is_3d: bool) -> Any:
    """Return the layer that draws the label of each button target."""
    return _filter_and_position_targets(rows, "datum.buttonLabel != ''").mark_text(
        text=E("datum.buttonLabel"),
        x=E("(datum.px + datum.px2) / 2"),
        y=E("(datum.py + datum.py2) / 2"),
        baseline="middle",
        fill=E("colours.foreground"),
        fontSize=E("15 * zoom"),
        fontWeight=600,
        opacity=E("showsButtons ? 1 : 0"),
        cursor="pointer",
    )


def build_readout_layer(rows: alt.Chart, is_3d: bool) -> Any:
    """Return the layer that shows the hovered target's name and readout under its panel."""
    readout = build_readout_expression("datum", layout.MARK_FRAME_EXPRESSION)
    return (
        rows.transform_filter(_IS_HOVERED)
        .mark_text(
            text=E(f"[datum.name, {readout}]"),
            x=E("boxes[datum.panel][0]"),
            y=E("boxes[datum.panel][1] + 16 * zoom"),
            align="left",
            lineHeight=E("18 * zoom"),
            fill=E("colours.foreground"),
            fontSize=E("15 * zoom"),
            fontWeight=600,
        )
        .properties(name="readout")
    )


def build_zoomed_image_layer(rows: alt.Chart, is_3d: bool) -> Any:
    """Return the layer that scales an image so that the hovered box fills the first panel.

    `player.py` clips the layer to that panel.
    """
    x_scale, y_scale = "box0[2] / (crop[2] - crop[0])", "box0[3] / (crop[3] - crop[1])"
    return (
        rows.transform_filter("datum.is_zoomable && focusId > 0")
        .mark_image(
            x=E(f"box0[0] - crop[0] * {x_scale}"),
            y=E(f"box0[1] + crop[1] * {y_scale}"),
            width=E(f"{COORDINATE_RESOLUTION} * {x_scale}"),
            height=E(f"{COORDINATE_RESOLUTION} * {y_scale}"),
            align="left",
            baseline="bottom",
            aspect=False,
            opacity=E("datum.frame < 0 || datum.frame == frame ? 0.7 : 0"),
        )
        .encode(url="texts:N")
        .properties(name="enlarged")
    )


# Static and animated marks have separate layers, so a frame change redraws only animated marks.

_ESCAPED_TEXT_SEPARATOR = r"\u001f"
_COLOUR = "colours[datum.colour] || datum.colour"
_IS_OUTLINED = "datum.hollow || datum.shape == 'stroke'"
# These shapes look smaller than a circle of the same size.
_SHAPE_SIZE_FACTOR = "(test(regexp('triangle|diamond|cross'), datum.shape) ? 1.5 : 1)"
# SVG paths of four corners that point outwards or inwards.
_EXPAND_ICON_PATH = "M-1,-.3V-1H-.3M.3,-1H1V-.3M1,.3V1H.3M-.3,1H-1V.3"
_COLLAPSE_ICON_PATH = "M-1,-.3H-.3V-1M.3,-1V-.3H1M1,.3H.3V1M-.3,1V.3H-1"
_ENDPOINT_EXPRESSIONS = {
    "px2": f"datum.u2 ? {layout.build_pixel_x_expression('u2')} : datum.px + 0.01",
    "py2": f"datum.v2 ? {layout.build_pixel_y_expression('v2')} : datum.py",
}


def _build_marker_properties() -> dict[str, Any]:
    return {
        "shape": E("datum.shape"),
        "opacity": E("datum.opacity"),
        "fill": E(f"datum.hollow ? 'transparent' : {_COLOUR}"),
        "stroke": E(f"{_IS_OUTLINED} ? {_COLOUR} : colours.background"),
        "strokeWidth": E(f"{_IS_OUTLINED} ? datum.width : 0.8"),
    }


def _unpack_points(
    rows: alt.Chart, is_3d: bool, moving: bool = False, **extra_columns: str
) -> alt.Chart:
    """Unpack each row into one row per point. `extra_columns` maps columns to their separators."""
    separators = dict.fromkeys("uvz" if is_3d else "uv", ",") | extra_columns
    calculations = {}
    for name, separator in separators.items():
        packed = f"datum.{name}s"
        if moving:
            calculations[f"{name}Frames"] = f"split({packed}, '|')"
            packed = f"datum.{name}Frames[{layout.MARK_FRAME_EXPRESSION}] || ''"
        calculations[f"{name}List"] = f"split({packed}, '{separator}')"
    lists: list[Any] = [f"{name}List" for name in separators]
    points: alt.Chart = (
        rows.transform_calculate(**calculations)
        .transform_flatten(lists, list(separators))
        .transform_calculate(**layout.build_pixel_expressions(is_3d))
    )
    return points


def _build_line_layer(points: alt.Chart) -> Any:
    return points.mark_line(
        order=False,
        invalid="break-paths-show-domains",
        stroke=E(_COLOUR),
        strokeWidth=E("datum.width * (datum.is_width_relative ? boxes[datum.panel][3] : zoom)"),
        # Not [1, 0]: a browser would cut the line into dashes of one pixel, and paint each.
        strokeDash=E("datum.dashed ? [6, 4] : null"),
        strokeJoin="round",
        strokeOpacity=E("datum.opacity"),  # `opacity` would paint each line on a layer of its own
    ).encode(**layout.build_position_encoding(), detail="id:N")


def _build_trail_layer(rows: alt.Chart, is_3d: bool) -> Any:
    return _build_line_layer(
        _unpack_points(rows, is_3d, extra=",").transform_filter("datum.extra <= frame")
    )


def _build_band_layer(rows: alt.Chart, is_3d: bool) -> Any:
    return (
        _unpack_points(rows, is_3d, v2=",")
        .transform_calculate(py2=_ENDPOINT_EXPRESSIONS["py2"])
        .mark_area(order=False, orient="vertical", fill=E(_COLOUR), opacity=0.16)
        .encode(**layout.build_position_encoding(), y2="py2", detail="id:N")
    )


def _build_dots_layer(points: alt.Chart) -> Any:
    return points.mark_point(
        **_build_marker_properties(), size=E(f"datum.size * {_SHAPE_SIZE_FACTOR} * zoom * zoom")
    ).encode(**layout.build_position_encoding())


def _build_text_layer(rows: alt.Chart, is_3d: bool, text: str) -> Any:
    """Return a text layer. `text` is a Vega expression."""
    max_width = "(boxes[datum.panel][datum.angle ? 3 : 2] + 50)"
    may_overflow = (
        f"length({text} || '') * datum.font * zoom > {max_width}"  # measuring text is slow
    )
    return (
        rows.transform_calculate(
            u="datum.us", v="datum.vs", z="datum.zs", **layout.build_pixel_expressions(is_3d)
        )
        .transform_calculate(tx="datum.px + datum.dx * zoom", ty="datum.py + datum.dy * zoom")
        .mark_text(
            text=E(text),
            fill=E(_COLOUR),
            stroke=E(
                f"datum.colour == '{BACKGROUND_COLOUR}' ? colours.background : null"
            ),  # text halo
            strokeWidth=4,
            strokeJoin="round",
            fontSize=E("min(datum.font, phone ? 15 : 99) * zoom * typeScale"),
            fontWeight=E("datum.bold ? 600 : 400"),
            align=E("datum.align"),
            baseline="middle",
            angle=E("datum.angle"),
            limit=E(f"{may_overflow} ? {max_width} : 0"),
        )
        .encode(**layout.build_position_encoding("tx", "ty"))
    )


def _build_image_layer(rows: alt.Chart, is_3d: bool) -> Any:
    left, bottom, width, height = (E(f"boxes[datum.panel][{i}]") for i in range(4))
    # Loaded images stay in the DOM and are switched by opacity, because filtering flickers.
    opacity = E("datum.frame < 0 || datum.frame == frame ? 1 : 0")
    return rows.mark_image(
        x=left, y=bottom, width=width, height=height, align="left", baseline="bottom",
        aspect=False, opacity=opacity,
    ).encode(url="texts:N")  # fmt: skip


def _build_edges_layer(rows: alt.Chart, is_3d: bool) -> Any:
    weight = f"datum.weights[{layout.MARK_FRAME_EXPRESSION}]"
    return (
        _unpack_points(rows, is_3d, u2=",", v2=",", extra="|")
        .transform_calculate(**_ENDPOINT_EXPRESSIONS, weights="split(datum.extra, ',')")
        .mark_rule(
            opacity=0.8,
            stroke=E(f"{weight} < 0 ? '{NEGATIVE_COLOUR}' : '{POSITIVE_COLOUR}'"),
            strokeWidth=E(f"zoom * (0.15 + abs({weight}) / 11)"),
            strokeDash=E(f"{weight} < 0 ? [5, 2] : null"),
        )
        .encode(**layout.build_position_encoding(), x2="px2", y2="py2")
    )


def _build_tooltip_layer(rows: alt.Chart, is_3d: bool) -> Any:
    return (
        _unpack_points(rows, is_3d, u2=",", v2=",", text=_ESCAPED_TEXT_SEPARATOR)
        .transform_calculate(**_ENDPOINT_EXPRESSIONS)
        .mark_rule(stroke="transparent", strokeWidth=14, strokeCap="round")
        .encode(**layout.build_position_encoding(), x2="px2", y2="py2", tooltip="text:N")
        .properties(name="hover")
    )


_LEGEND_X = "zoom * split(datum.lefts, ',')[legendLayout]"
_LEGEND_Y = "legendTop + zoom * (10 + 22 * split(datum.lines, ',')[legendLayout])"
_LEGEND_TEXT = "datum.words[min(frame, length(datum.words) - 1)]"


def _unpack_legend_texts(rows: alt.Chart) -> alt.Chart:
    keys: alt.Chart = rows.transform_calculate(
        words=f"split(datum.texts, '{_ESCAPED_TEXT_SEPARATOR}')"
    )
    return keys


def _build_legend_marker_layer(rows: alt.Chart, is_3d: bool) -> Any:
    size = E("130 * zoom * zoom")
    properties: dict[str, Any] = _build_marker_properties() | {
        "opacity": E(f"{_LEGEND_TEXT} ? datum.opacity : 0")
    }
    return _unpack_legend_texts(rows).mark_point(
        **properties, x=E(f"{_LEGEND_X} + 9 * zoom"), y=E(_LEGEND_Y), size=size
    )


def _build_legend_text_layer(rows: alt.Chart, is_3d: bool) -> Any:
    return (
        _unpack_legend_texts(rows)
        .mark_text(
            text=E(_LEGEND_TEXT),
            x=E(f"{_LEGEND_X} + (datum.bold ? 2 : 20 * zoom)"),
            y=E(_LEGEND_Y),
            align="left",
            baseline="middle",
            fill=E("colours.foreground"),
            fontSize=E("14 * zoom * typeScale"),
            fontWeight=E("datum.bold ? 700 : 400"),
        )
        .properties(name="key")
    )


# In z-order, from back to front.
_LAYERS: tuple[tuple[str, Callable[[alt.Chart, bool], Any]], ...] = (
    ("image", _build_image_layer),
    ("image", build_zoomed_image_layer),
    ("band", _build_band_layer),
    ("line", lambda rows, is_3d: _build_line_layer(_unpack_points(rows, is_3d))),
    ("edges", _build_edges_layer),
    ("trail", _build_trail_layer),
    ("dots", lambda rows, is_3d: _build_dots_layer(_unpack_points(rows, is_3d))),
    (
        "moving_line",
        lambda rows, is_3d: _build_line_layer(_unpack_points(rows, is_3d, moving=True)),
    ),
    (
        "moving_dots",
        lambda rows, is_3d: _build_dots_layer(_unpack_points(rows, is_3d, moving=True)),
    ),
    ("text", lambda rows, is_3d: _build_text_layer(rows, is_3d, "datum.texts")),
    (
        "moving_text",
        lambda rows, is_3d: _build_text_layer(
            rows,
            is_3d,
            f"split(datum.texts, '{_ESCAPED_TEXT_SEPARATOR}')[{layout.MARK_FRAME_EXPRESSION}]",
        ),
    ),
    ("click_hint", lambda rows, is_3d: _build_text_layer(rows, is_3d, "datum.texts")),
    (
        "point_hint",
        lambda rows, is_3d: _build_text_layer(rows, is_3d, "hoveredId ? '' : datum.texts"),
    ),
    ("drag_hint", lambda rows, is_3d: _build_text_layer(rows, is_3d, "datum.texts")),
    ("key", _build_legend_marker_layer),
    ("key", _build_legend_text_layer),
    ("hover", _build_tooltip_layer),
    ("target", build_edge_target_layer),
    ("target", build_box_target_layer),
    ("target", build_button_label_layer),
    ("target", build_readout_layer),
)


_FRAME_INDEPENDENT_KINDS = ("line", "dots", "text", "key", "image")
_KEYED_KINDS = ("moving_dots", "moving_text", "edges", "hover", "target")


@cache
def _build_layer(index: int, is_3d: bool) -> Any:
    """Return the Altair layer for entry `index` of `_LAYERS`, with its row filters."""
    kind, build = _LAYERS[index]
    in_focus = f"datum.focus == {ALWAYS_VISIBLE} || datum.focus == focusId"
    rows = alt.Chart(alt.NamedData(kind)).transform_filter(in_focus)
    if kind not in _FRAME_INDEPENDENT_KINDS:
        rows = rows.transform_filter("datum.frame < 0 || datum.frame == sweepFrame")
    if kind == "image":  # each takes Vega about 2 ms to load, so most wait until the player is used
        rows = rows.transform_filter(
            "datum.frame < 0 || playedRun == shared.run || abs(datum.frame - frame) <= 1"
        )
    layer = build(rows, is_3d)
    return _add_element_keys(layer) if kind in _KEYED_KINDS else layer


def _add_element_keys(layer: Any) -> Any:
    """Key the rows of `layer`, so that Vega updates SVG elements instead of recreating them.

    A target with an action is keyed by name, so it also keeps its element when the data is
    replaced. A click is lost if the element changes between pointerdown and pointerup.
    """
    numbered = layer.transform_window(slot="row_number()")
    keyed = numbered.transform_calculate(slot="datum.action ? datum.name : datum.slot")
    return keyed.encode(key="slot:O")


@cache
def _build_zoom_button_layers() -> list[Any]:
    """Return the layers of each panel's zoom button: an icon and an invisible click area."""
    panels, box = alt.Chart(alt.NamedData("panels")), "boxes[datum.index]"
    # At the bottom right, beside the x axis's title, where no other text is.
    corner: dict[str, Any] = {
        "x": E(f"{box}[0] + {box}[2] + (datum.left > 4 ? 6 : -9) * zoom"),
        "y": E(f"{box}[1] + (datum.bottom - 15) * zoom"),
    }
    is_shown = "canSelectPanel && !phone"
    icon = panels.mark_point(
        **corner,
        shape=E(f"zoomedPanel < 0 ? '{_EXPAND_ICON_PATH}' : '{_COLLAPSE_ICON_PATH}'"),
        size=E("130 * zoom * zoom"),
        stroke=E("colours.muted"),
        strokeWidth=1.4,
        opacity=E(f"{is_shown} ? 1 : 0"),
    )
    size = E(f"{is_shown} ? 576 * max(zoom * zoom, 1) : 0")
    square = panels.mark_square(**corner, size=size, opacity=0, cursor="pointer")
    return [icon, square.properties(name="enlarger")]


@cache
def _build_pager_layers() -> list[Any]:
    """Return the layers of the button that shows a phone's next page of panels."""
    row = alt.Chart(alt.NamedData("description"))
    width, height = layout.PAGER_WIDTH_PIXELS, layout.PAGER_HEIGHT_PIXELS
    left = f"(hasPager ? width - {width} : -9 * width)"
    label = row.mark_text(
        text=E("'Panel ' + (shownPage + 1) + '/' + shared.pageCount + ' ›'"),
        x=E(f"{left} + {width / 2}"),
        y=height / 2,
        baseline="middle",
        fill=E("colours.foreground"),
        fontSize=14,
    )
    button = row.mark_rect(
        x=E(left),
        x2=E(f"{left} + {width - 1}"),
        y=0.5,
        y2=height - 1,
        fill="transparent",
        stroke=E("colours.muted"),
        strokeWidth=1,
        cornerRadius=8,
        cursor="pointer",
    )
    return [label, button.properties(name="pager")]


@cache
def _build_description_layer() -> Any:
    """Return an invisible mark whose accessible name is the chart's text alternative.

    The text is data, because Streamlit rebuilds a chart whose `alt` changes.
    """
    return alt.Chart(alt.NamedData("description")).mark_rect(
        x=0, x2=E("width"), y=0, y2=E("height"), fill=None, stroke=None,
        aria=True, ariaRole="img", ariaRoleDescription="picture", description=E("datum.text"),
    )  # fmt: skip


@cache
def build_base_spec(kinds: frozenset[str], panel_count: int, is_3d: bool) -> dict[str, Any]:
    """Return the spec for the mark `kinds`, without data or the signals that `player.py` adds.

    Altair takes about 20 ms per layer, so layers are cached. Schema validation is left to a test.
    """
    layers = [_build_layer(i, is_3d) for i, (kind, _) in enumerate(_LAYERS) if kind in kinds]
    layers += _build_zoom_button_layers()
    if "description" in kinds:
        layers += [*_build_pager_layers(), _build_description_layer()]
    spec = alt.LayerChart(layer=layers).to_dict(validate=False)
    return {
        **spec,
        "params": [
            {"name": name, "expr": expression}
            for name, expression in layout.build_layout_signals(panel_count, is_3d).items()
        ],
        "autosize": {"type": "none"},
        "padding": dict.fromkeys(("left", "top", "right", "bottom"), 0),  # Streamlit needs a dict
        # Streamlit's theme would give every mark a tooltip. Only the description is accessible.
        "config": {"mark": {"tooltip": None, "aria": False}, "view": {"stroke": None}},
        # Above 2,000 marks Streamlit would pick a canvas, where touch does not work.
        "usermeta": {"embedOptions": {"renderer": "svg"}},
    }
