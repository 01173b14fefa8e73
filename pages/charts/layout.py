"""Chart layout, as Vega expressions of the chart's width.

The chart is one layered view laid out in pixels, because concatenated views do not stretch to
their container.
"""

from typing import Any

import altair as alt

from .scene import COORDINATE_RESOLUTION, MIN_ROW_WIDTH, RIGHT_MARGIN

# Below this width, the player shows one page of panels at a time, and a static chart stacks the
# pages, unless the window is also short.
MAX_PHONE_WIDTH_PIXELS = 620
PAGER_WIDTH_PIXELS, PAGER_HEIGHT_PIXELS = 90, 26
_STACKED_PAGE_PIXELS = 250
LEGEND_WIDTHS = range(300, 1500, 40)
# Window height reserved for the text above the chart and the controls below it.
_RESERVED_PIXELS, _PRESENTATION_RESERVED_PIXELS, _ZOOMED_RESERVED_PIXELS = 365, 305, 215
_PHONE_RESERVED_PIXELS = 390  # also for the strip of controls


def build_layout_signals(panel_count: int, is_3d: bool) -> dict[str, str]:
    """Return the layout expressions by signal name.

    `boxes[i]` is the [left, bottom, width, height] of panel i, in pixels.
    """
    reserved_height = (
        f"(zoomedPanel >= 0 ? {_ZOOMED_RESERVED_PIXELS}"
        f" : shared.zoom > 1 ? {_PRESENTATION_RESERVED_PIXELS} : {_RESERVED_PIXELS})"
    )
    max_height = "(zoomedPanel < 0 ? 0.46 : 0.7) * shared.zoom * width"
    page_height = f"clamp(windowSize()[1] - {_PHONE_RESERVED_PIXELS}, 270, 420) * shared.pageScale"
    signals = {
        "shared": "data('panels')[0]",
        # Single-frame marks filter on this. It is constant outside a sweep, so no filter reruns.
        "sweepFrame": "shared.isSweep ? frame : -1",
        "phone": f"width < {MAX_PHONE_WIDTH_PIXELS} && {panel_count} > 1"
        " && windowSize()[1] > 0.75 * width",
        "isPaged": "phone && canSelectPanel",
        "hasPager": "isPaged && shared.pageCount > 1",
        "shownPage": "min(page, shared.pageCount - 1)",
        "maxZoom": f"zoomedPanel < 0 && {panel_count} > 1 ? max(width / {MIN_ROW_WIDTH}, 0.62) : 9",
        "zoom": "phone ? 0.95 : min(max(shared.zoom, min(width / 1150, 1.3)), maxZoom)",
        "typeScale": "1",  # exports override this, because their font is wider
        "dark": "luminance(background) < 0.4",
        "colours": "{foreground: dark ? '#f2f2f0' : '#1f2430', "
        "muted: dark ? '#aab0bb' : '#5b6270', background: background}",
        "legendLayout": f"isPaged ? {len(LEGEND_WIDTHS)} + shownPage"
        f" : clamp(floor((width / zoom - {LEGEND_WIDTHS.start}) / "
        f"{LEGEND_WIDTHS.step}), 0, {len(LEGEND_WIDTHS) - 1})",
        "legendTop": "hasPager ? 5 : 0",  # so that the second line is below the pager
        "legendHeight": "max(legendTop + zoom * 22 * split(shared.keyLines, ',')[legendLayout],"
        f" hasPager ? {PAGER_HEIGHT_PIXELS} : 0)",
        "availableHeight": f"clamp(min({max_height}, windowSize()[1] - {reserved_height}),"
        " 320, 1000)",
        "height": f"isPaged ? {page_height}"
        f" : phone ? legendHeight + {_STACKED_PAGE_PIXELS} * shared.pageCount"
        " : shared.fixedHeight || availableHeight",
        "unit": "(height - legendHeight) / (phone && !isPaged ? shared.pageCount : 1)",
    }
    for i in range(panel_count):
        panel = f"panel{i}"
        signals[panel] = f"data('panels')[{i}]"
        # The panel's box as fractions of the chart. Hidden panels are off screen.
        offset = f"(isPaged ? 0 : {panel}.page)"
        signals[f"fractions{i}"] = (
            f"isPaged && {panel}.page != shownPage"
            f" || !phone && zoomedPanel >= 0 && zoomedPanel != {i} ? [-9, 0, -8, 1]"
            f" : phone ? [{panel}.nx0, {panel}.ny0 + {offset}, {panel}.nx1, {panel}.ny1 + {offset}]"
            f" : zoomedPanel < 0 ? [{panel}.x0, {panel}.y0, {panel}.x1, {panel}.y1] : [0, 0, 1, 1]"
        )
        # The cell inside its margins, as [left, top, right, bottom].
        signals[f"cell{i}"] = (
            f"[fractions{i}[0] * width + {panel}.left * zoom,"
            f" legendHeight + fractions{i}[1] * unit + 26 * zoom,"
            f" fractions{i}[2] * width - ({panel}.left > 4 ? {RIGHT_MARGIN} : 6) * zoom,"
            f" legendHeight + fractions{i}[3] * unit - {panel}.bottom * zoom]"
        )
        box_width, box_height = f"(cell{i}[2] - cell{i}[0])", f"(cell{i}[3] - cell{i}[1])"
        signals[f"size{i}"] = (
            f"{panel}.aspect ? [min({box_width}, {box_height} * {panel}.aspect),"
            f" min({box_height}, {box_width} / {panel}.aspect)]"
            f" : [{box_width}, {box_height}]"
        )
        signals[f"box{i}"] = (
            f"[cell{i}[0] + ({box_width} - size{i}[0]) / 2, cell{i}[1] + size{i}[1],"
            f" size{i}[0], size{i}[1]]"
        )
    signals["boxes"] = f"[{', '.join(f'box{i}' for i in range(panel_count))}]"
    if is_3d:
        signals["turn"] = "[cos(yaw), sin(yaw), 0.55 * cos(pitch), sin(pitch)]"
        # Scale so that the base's diagonal and the labels fit at any rotation.
        box_width = "(box0[2] - 90 * zoom) / SQRT2"
        box_height = "(box0[3] - 44 * zoom) / (turn[2] + SQRT2 * turn[3])"
        signals["reach"] = f"min({box_width}, {box_height}) / {COORDINATE_RESOLUTION}"
    return signals


# The current index into a mark's frames. It is 0 for a mark that belongs to a single frame.
MARK_FRAME_EXPRESSION = "datum.frame < 0 ? frame : 0"


def build_pixel_x_expression(u: str) -> str:
    """Return the expression that converts the quantised column `u` to an x in pixels."""
    return f"boxes[datum.panel][0] + datum.{u} * boxes[datum.panel][2] / {COORDINATE_RESOLUTION}"


def build_pixel_y_expression(v: str) -> str:
    """Return the expression that converts the quantised column `v` to a y in pixels."""
    return f"boxes[datum.panel][1] - datum.{v} * boxes[datum.panel][3] / {COORDINATE_RESOLUTION}"


def build_pixel_expressions(is_3d: bool) -> dict[str, str]:
    """Return the expressions of `px` and `py`, from a row's u, v and, if `is_3d`, z.

    A missing coordinate gives null, which breaks a line.
    """
    x, y = build_pixel_x_expression("u"), build_pixel_y_expression("v")
    if is_3d:
        u, v, z = (f"(datum.{name} - {COORDINATE_RESOLUTION / 2})" for name in "uvz")
        rotated_x, depth = f"({u} * turn[0] - {v} * turn[1])", f"({u} * turn[1] + {v} * turn[0])"
        projected_y = f"({z} * turn[2] + {depth} * turn[3])"
        x = f"datum.zs ? box0[0] + box0[2] / 2 + reach * {rotated_x} : {x}"
        y = f"datum.zs ? (datum.z ? box0[1] - box0[3] / 2 - reach * {projected_y} : null) : {y}"
    return {"px": f"datum.u ? ({x}) : null", "py": f"datum.v ? ({y}) : null"}


def build_position_encoding(x: str = "px", y: str = "py") -> dict[str, Any]:
    """Return Altair encodings that use the columns `x` and `y` as pixel positions."""
    # Without a scale, Vega-Lite does not break lines at null values.
    identity_scale = alt.Scale(domain=[0, 1], range=[0, 1])
    return {
        "x": alt.X(f"{x}:Q", scale=identity_scale, axis=None),
        "y": alt.Y(f"{y}:Q", scale=identity_scale, axis=None),
    }
