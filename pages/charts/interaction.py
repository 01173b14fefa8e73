"""Vega signals for interaction with the picture: rotation, zoom, targets and clicks."""

from collections.abc import Sequence
from typing import Any

from .scene import NO_TARGET
from .signals import (
    CLICK_POSITION_EXPRESSION,
    IS_NEW_RUN,
    TIMER_EVENT,
    VIEW_SIGNALS,
    VegaSpec,
    build_button_signal,
    build_control_event,
    build_event_handlers,
)

DEFAULT_YAW, DEFAULT_PITCH = 1.05, 0.5
ALL_PANELS = -1  # as the index of the zoomed panel: none
REQUEST_SIGNAL = "request"  # the one signal that is reported to the server
# The values of the target signals while no target is selected.
IDLE_TARGET_STATE = {
    "hoveredId": 0,
    "crop": [0, 0, 1, 1],
    "focusId": NO_TARGET,
    "showsButtons": False,
    "cursorTarget": None,
    "cursorText": "",
}

_SLIDER_DEBOUNCE_MS = 400
_IS_ON_TARGET = "datum && isValid(datum.focusId)"
_MOUSE_MOVE, _MOUSE_LEAVE = (
    {"source": "view", "type": event, "filter": "event.pointerType == 'mouse'"}
    for event in ("pointermove", "pointerleave")
)


def _build_hit_test(box: str) -> str:
    """Return an expression for whether the pointer is inside the panel box `box`."""
    return (
        f"inrange(x(), [{box}[0], {box}[0] + {box}[2]])"
        f" && inrange(y(), [{box}[1], {box}[1] - {box}[3]])"
    )


def build_readout_expression(target: str, frame: str) -> str:
    """Return an expression for the readout of the row `target` at the index `frame`."""
    first, second = (f"split({target}.readoutSeries{i}, '|')[{frame}]" for i in range(2))
    return f"replace(replace({target}.readout, '{{0}}', {first}), '{{1}}', {second})"


def _build_view_signal(name: str, default: float, *handlers: tuple[Any, str]) -> VegaSpec:
    """Return one of `VIEW_SIGNALS`. For a new run it takes its saved value, or else `default`."""
    restored = f"savedView ? +savedView[{VIEW_SIGNALS.index(name)}] : {default}"
    restore = TIMER_EVENT, f"{IS_NEW_RUN} ? ({restored}) : {name}"
    return {"name": name, "value": default, "on": build_event_handlers(*handlers, restore)}


def build_rotation_signals(is_3d: bool, yaw: float, pitch: float) -> list[VegaSpec]:
    """Return signals that start at `yaw` and `pitch`, and follow a drag if `is_3d`."""
    if not is_3d:
        return [{"name": "yaw", "value": yaw}, {"name": "pitch", "value": pitch}]
    drag = "[pointerdown, window:pointerup] > window:pointermove"
    drag_start = f"{_build_hit_test('box0')} ? [x(), y(), yaw, pitch] : null"
    turn = "dragStart[2] + (x() - dragStart[0]) / 150"
    tilt = "clamp(dragStart[3] + (y() - dragStart[1]) / 150, 0, PI / 2)"
    return [
        {
            "name": "dragStart",
            "value": None,
            "on": build_event_handlers(("pointerdown", drag_start)),
        },
        _build_view_signal("yaw", yaw, (drag, f"dragStart ? {turn} : yaw")),
        _build_view_signal("pitch", pitch, (drag, f"dragStart ? {tilt} : pitch")),
    ]


def build_panel_signals(panel_count: int) -> list[VegaSpec]:
    """Return the signals that select a zoomed panel or, on a phone, a page of panels."""
    next_panel = build_control_event("next_panel")
    next_zoomed = f"!phone && zoomedPanel + 1 < {panel_count} ? zoomedPanel + 1 : {ALL_PANELS}"
    next_page = "phone ? (page + 1) % shared.pageCount : 0"
    return [
        {"name": "canSelectPanel", "value": panel_count > 1},
        _build_view_signal(
            "zoomedPanel",
            ALL_PANELS,
            ("@enlarger_marks:click", f"zoomedPanel < 0 ? datum.index : {ALL_PANELS}"),
            (next_panel, next_zoomed),
        ),
        _build_view_signal("page", 0, ("@pager_marks:click", next_page), (next_panel, next_page)),
    ]


def build_target_signals() -> list[VegaSpec]:
    """Return the signals that track the target under the pointer or the keyboard's cursor.

    On touch, the first tap hovers. A sweep has separate targets in each frame.
    """

    def build_hover_signal(name: str, value_template: str) -> VegaSpec:
        default = str(IDLE_TARGET_STATE[name])
        pointed = f"{_IS_ON_TARGET} ? {value_template.format('datum')} : {default}"
        selected = f"cursorTarget ? {value_template.format('cursorTarget')} : {default}"
        handlers = build_event_handlers(
            (_MOUSE_MOVE, pointed),
            ("click", pointed),  # separate: in an event list, it would run before a request
            (_MOUSE_LEAVE, default),
            ([{"signal": "shared"}, {"signal": "cursorTarget"}], selected),
        )
        return {"name": name, "value": IDLE_TARGET_STATE[name], "on": handlers}

    frames = "pluck(data('target'), 'frame')"
    count = "length(frameTargets)"
    leaves_buttons = "!event.relatedTarget || !test(/_target$/, event.relatedTarget.name)"
    cursor = build_event_handlers(
        (build_control_event("next_target"), f"(cursorIndex + 1) % {count}"),
        (build_control_event("previous_target"), f"(cursorIndex > 0 ? cursorIndex : {count}) - 1"),
        ({"source": "window", "type": "focusout", "filter": leaves_buttons}, "-1"),
    )
    is_on_diagram = _build_hit_test("boxes[data('target')[0].panel]")
    shows_buttons = build_event_handlers(
        (_MOUSE_MOVE, is_on_diagram),
        ("click", is_on_diagram),
        (_MOUSE_LEAVE, "false"),
        ({"signal": "cursorIndex"}, "cursorIndex >= 0"),
    )
    readout = build_readout_expression("cursorTarget", "cursorTarget.frame < 0 ? frame : 0")
    return [
        {
            "name": "frameTargets",
            "expr": f"slice(data('target'), indexof({frames}, sweepFrame),"
            f" lastindexof({frames}, sweepFrame) + 1)",
        },
        {"name": "cursorIndex", "value": -1, "on": cursor},
        {"name": "cursorTarget", "expr": "frameTargets[cursorIndex] || null"},
        {"name": "cursorText", "expr": f"cursorTarget ? cursorTarget.name + '. ' + {readout} : ''"},
        {"name": "showsButtons", "value": False, "on": shows_buttons},
        build_hover_signal("hoveredId", "{0}.id"),
        build_hover_signal("crop", "[+{0}.us, +{0}.vs, +{0}.u2s, +{0}.v2s]"),
        build_hover_signal("focusId", "{0}.focusId"),
    ]


def build_keyboard_buttons(
    panel_count: int, has_targets: bool, has_actions: bool
) -> list[VegaSpec]:
    """Return the buttons that replace a pointer. `player.css` shows them only on focus."""
    buttons = [
        (panel_count > 1, "next_panel", "Show the next panel"),
        (has_targets, "next_target", "Next unit or weight"),
        (has_targets, "previous_target", "Previous unit or weight"),
        (has_actions, "use_target", "Change it"),
    ]
    return [build_button_signal(name, text, text) for applies, name, text in buttons if applies]


def build_request_signals(
    buttons: Sequence[str], accepts_clicks: bool, reports_slider: bool
) -> list[VegaSpec]:
    """Return the signals that report button presses, target actions and clicks to the server.

    Each request has a timestamp, so that a repeated request is still a change of value. With
    `reports_slider`, a frame other than the idle one is reported once, after a debounce delay.
    """
    clicks_action = (
        f"{_IS_ON_TARGET} && datum.action"
        " && (datum.buttonLabel ? showsButtons : datum.id == hoveredId)"
    )
    use_target, selects_action = (
        build_control_event("use_target"),
        "cursorTarget && cursorTarget.action",
    )
    # Streamlit may report only the last of several quick requests, so each lists the recent ones.
    append_action = "{} ? slice(actions, -600) + ';' + now() + ' ' + {}.action : actions".format
    actions = build_event_handlers(
        ("click", append_action(clicks_action, "datum")),
        (use_target, append_action(selects_action, "cursorTarget")),
    )
    view_state = "yaw: yaw, pitch: pitch, zoomedPanel: zoomedPanel, time: now()"
    handlers = [
        (
            build_control_event(name),
            f"merge({CLICK_POSITION_EXPRESSION}, {{button: '{name}', {view_state}}})",
        )
        for name in buttons
    ]
    if reports_slider:
        is_reported = (
            f"{REQUEST_SIGNAL} && {REQUEST_SIGNAL}.run == run && {REQUEST_SIGNAL}.frame == frame"
        )
        is_due = (
            f"!({IS_NEW_RUN}) && frame != shared.idleFrame && !({is_reported})"
            f" && now() - frameTime > {_SLIDER_DEBOUNCE_MS}"
        )
        slider_request = "{slider: true, frame: frame, run: run, time: now()}"
        handlers.append((TIMER_EVENT, f"{is_due} ? {slider_request} : {REQUEST_SIGNAL}"))
    # Include the displayed axis ranges, because the server may already have a newer chart.
    click_position = (
        "{u: (x() - box0[0]) / box0[2], v: (box0[1] - y()) / box0[3], time: now(),"
        " x: [panel0.xLow, panel0.xHigh], y: [panel0.yLow, panel0.yHigh]}"
    )
    panel_click = (
        f"!focusId && {_build_hit_test('box0')} ? {click_position} : {REQUEST_SIGNAL}"
        if accepts_clicks
        else REQUEST_SIGNAL
    )
    action_request = "{actions: actions, time: now()}"
    handlers_of_targets = [
        ("click", f"{clicks_action} ? {action_request} : {panel_click}"),
        (use_target, f"{selects_action} ? {action_request} : {REQUEST_SIGNAL}"),
    ]
    return [
        {"name": "actions", "value": "", "on": actions},
        {
            "name": REQUEST_SIGNAL,
            "value": None,
            "on": build_event_handlers(*handlers, *handlers_of_targets),
        },
    ]
