"""Vega signals for the player's controls: playback, its menu, narration and saved state."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .scene import Playback

# The handlers under `on` are outside Vega-Lite's schema, but its compiler passes them through. The
# controls are ordinary form inputs, so they work by keyboard and by touch.

VegaSpec = dict[str, Any]

TIMER_EVENT = {"type": "timer", "throttle": 8}


def build_control_event(control: str, event: str = "click") -> VegaSpec:
    """Return the event stream for `event` on the form input named `control`."""
    return {"source": "window", "type": event, "filter": f"event.target.name == '{control}'"}


def build_button_signal(control: str, label: str, value: str = "") -> VegaSpec:
    """Return a signal bound to a button, with the accessible name `label` and the text `value`.

    Vega names the input `control`, after its signal. `player.css` selects icons by name and value.
    """
    bind = {"input": "button", "name": label, "aria-label": label, "title": label}
    return {"name": control, "value": value, "bind": bind}


def build_event_handlers(*handlers: tuple[Any, str]) -> list[VegaSpec]:
    """Return a signal's `on` list from (events, update expression) pairs."""
    return [{"events": events, "update": update} for events, update in handlers]


def override_signals(spec: VegaSpec, **values: Any) -> VegaSpec:
    """Return a copy of `spec` in which the signals named in `values` are constants."""
    others = [signal for signal in spec["params"] if signal["name"] not in values]
    return spec | {
        "params": [*others, *({"name": name, "value": value} for name, value in values.items())]
    }


END_POSITION = 1e300  # a playback position after every frame
PLAYBACK_SPEEDS, EXPLANATION_SPEEDS = (1, 3, 10, 30, 60), (0.25, 0.5, 1, 2)  # frames per second
_IS_MOUSE_DRAG = "event.pointerType == 'mouse' && event.buttons == 1"
_INTRO_END_DELAY_MS = 700  # for which a sweep's intro stays on its last frame
_INTRO_SECONDS = 3.5
# The ids of hidden inputs in the page. They outlive a chart that is rebuilt.
REDUCED_MOTION_INPUT_ID = "reduced-motion"
NARRATION_OUTPUT_ID = "player-narration"  # of an <output>, which is a live region
# Polled on the timer, because an update triggered by another signal does not reach the slider.
IS_NEW_RUN = "run != shared.run"
# The signals that `interaction.py` restores from `savedView`, in its order.
VIEW_SIGNALS = ("yaw", "pitch", "zoomedPanel", "page")
_POSITION = "{frame: frame, run: run}"  # `run` is the id of the chart that `frame` indexes
# The position that a click on a button refers to. Pressing the button commits a typed value, whose
# chart can arrive before the release. `event.detail` is 0 for a click by keyboard.
CLICK_POSITION_EXPRESSION = (
    f"(event.detail && pressStart && pressStart.run != run ? pressStart : {_POSITION})"
)


def get_player_state_id(page: str) -> str:
    """Return the id of the hidden input that stores the player's state for `page`."""
    return f"player-state-{page}"


@dataclass(frozen=True)
class SeekCommand:
    """A position for the player to seek to. The player applies each `id` only once."""

    position: float = END_POSITION
    autoplay: bool = False
    is_intro: bool = False  # automatic playback: faster, and skipped under prefers-reduced-motion
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def to_columns(self, playback: Playback) -> dict[str, Any]:
        """Return the command as columns of the "panels" table.

        If `playback` has explanations, the command is replaced by an intro from the first frame.
        If it has a slider setting, there is no intro, since playback would change that setting.
        """
        command = (
            replace(self, position=0, autoplay=True, is_intro=True)
            if playback.has_explanations
            else self
        )
        idle_position = 0 if playback.has_explanations else END_POSITION
        if playback.slider_setting:
            command = SeekCommand(id=self.id)
        if playback.swept_setting or playback.slider_setting:
            idle_position = playback.frame_positions[playback.idle_frame]
        return {
            "seekId": f"{command.id}.{playback.progress_unit}",
            "idlePosition": float(idle_position),  # the position when nothing plays
            "idleFrame": playback.idle_frame,
            "seekPosition": float(
                idle_position if command.position == END_POSITION else command.position
            ),
            "seekPlays": command.autoplay,
            "seekIsIntro": command.is_intro,
        }


def build_playback_signals(
    last_frame: int, playback: Playback, page: str, button_labels: Mapping[str, str]
) -> list[VegaSpec]:
    """Return the signals of the play and step buttons, the frame slider and the menu.

    The menu has the speed, and a button for each of `button_labels`, which pauses playback.
    """
    speeds = EXPLANATION_SPEEDS if playback.has_explanations else PLAYBACK_SPEEDS
    default_speed = 0.5 if playback.has_explanations else 3 if playback.swept_setting else 10
    intro_speed = "speed" if playback.has_explanations else max(2, last_frame / _INTRO_SECONDS)
    # Allow 6 ms of tolerance, or a slightly early timer event would skip a display refresh.
    is_due = (
        f"playing && frame < {last_frame}"
        f" && now() - frameTime >= 1000 / (intro ? {intro_speed} : speed) - 6"
    )
    step_events = [
        *map(build_control_event, ("back", "forward")),
        build_control_event("frame", "input"),
    ]
    pause_events = [*step_events, *map(build_control_event, button_labels)]
    playing = build_event_handlers(
        (build_control_event("play"), f"frame >= {last_frame} || !playing"),
        (pause_events, "false"),
        (TIMER_EVENT, f"{IS_NEW_RUN} ? initialState.plays : playing"),
    )
    intro = build_event_handlers(
        (
            [*pause_events, build_control_event("play"), build_control_event("speed", "change")],
            "false",
        ),
        (TIMER_EVENT, f"{IS_NEW_RUN} ? initialState.intro : intro"),
    )
    frame = build_event_handlers(
        (
            TIMER_EVENT,
            f"{IS_NEW_RUN} ? {_build_frame_expression('initialState.position', last_frame)}"
            f" : {is_due} ? frame + 1 : frame",
        ),
        (build_control_event("play"), f"frame >= {last_frame} ? 0 : frame"),
        (build_control_event("back"), "max(frame - 1, 0)"),
        (build_control_event("forward"), f"min(frame + 1, {last_frame})"),
    )
    # After the slider is released, Vega skips its next update. Force a no-op update to absorb that.
    frame.append(
        {"events": build_control_event("frame", "change"), "update": "frame", "force": True}
    )
    if playback.swept_setting:
        _add_sweep_handlers(playing, intro, frame, last_frame)
    speed = build_event_handlers(
        (TIMER_EVENT, f"{IS_NEW_RUN} ? initialState.speed || speed : speed")
    )
    name = "Sweep" if playback.swept_setting else playback.slider_label
    slider = {"input": "range", "name": name, "min": 0, "max": last_frame, "step": 1}
    labels = [f"{frame_rate} frames/s" for frame_rate in speeds]
    speed_menu = {"input": "select", "name": "Speed", "options": speeds, "labels": labels}
    play_icon = f"playing && frame < {last_frame} ? 'pause' : 'play'"
    # Handlers of one event run in this order.
    return [
        *_build_persistence_signals(last_frame, page),
        build_button_signal("back", "Step back"),
        build_button_signal("play", "Play", "play")
        | {"on": build_event_handlers((TIMER_EVENT, play_icon))},
        build_button_signal("forward", "Step forward"),
        {"name": "playing", "value": False, "on": playing},
        {"name": "intro", "value": False, "on": intro},
        {"name": "frame", "value": last_frame, "bind": slider, "on": frame},
        _build_menu_signal(),
        {"name": "speed", "value": default_speed, "bind": speed_menu, "on": speed},
        *(build_button_signal(name, label, label) for name, label in button_labels.items()),
        *_build_narration_signals(step_events, playback),
        {"name": "run", "value": None, "on": build_event_handlers((TIMER_EVENT, "shared.run"))},
        {
            "name": "playedRun",  # the id of the last chart whose frame has changed
            "value": None,
            "on": build_event_handlers(({"signal": "frame"}, "run")),
        },
        {
            "name": "pressStart",
            "value": None,
            "on": build_event_handlers(("window:pointerdown", _POSITION)),
        },
        {
            "name": "frameTime",
            "value": 0,
            "on": build_event_handlers(([{"signal": "frame"}, {"signal": "run"}], "now()")),
        },
    ]


def _build_menu_signal() -> VegaSpec:
    """Return the checkbox that makes `player.css` show the controls that follow it."""
    closing_events = [
        {"source": "window", "type": "keydown", "filter": "event.key == 'Escape'"},
        {
            "source": "window",
            "type": "click",
            # Clicking a label sends a click to the label first, and then one to its input.
            "filter": "!event.target.control && !event.target.parentNode.control"
            " && event.target.tagName != 'OPTION' || event.target.type == 'button'",
        },
    ]
    return {
        "name": "menu",
        "value": False,
        "bind": {"input": "checkbox", "name": "More"},
        "on": build_event_handlers((closing_events, "false")),
    }


def _build_narration_signals(step_events: list[VegaSpec], playback: Playback) -> list[VegaSpec]:
    """Return the signals that write the frame's text, or the keyboard's target, to a live region.

    Playback is too fast to be spoken, unless its frames are explanations. An intro is silent,
    because it would give the answer before the question has been heard.
    """
    is_stepping = build_event_handlers(
        (step_events, "true"), ([build_control_event("play"), {"signal": "shared"}], "false")
    )
    frame_text = r"split(data('description')[0].narrations, '\u001f')[frame]"
    is_spoken = "(isStepping || playing && !intro)" if playback.has_explanations else "isStepping"
    return [
        {"name": "isStepping", "value": False, "on": is_stepping},
        {"name": "spokenText", "expr": f"cursorText || {is_spoken} && {frame_text} || ''"},
        {
            "name": "narration",
            "value": "",
            "bind": {"element": f"#{NARRATION_OUTPUT_ID}"},
            "on": build_event_handlers((TIMER_EVENT, "spokenText")),
        },
    ]


def _add_sweep_handlers(
    playing: list[VegaSpec], intro: list[VegaSpec], frame: list[VegaSpec], last_frame: int
) -> None:
    """Append a sweep's handlers to the lists `playing`, `intro` and `frame`.

    An intro ends at the setting's current value, and a click or drag in the last panel seeks.
    """
    has_ended = f"intro && frame == {last_frame} && now() - frameTime > {_INTRO_END_DELAY_MS}"
    playing += build_event_handlers((TIMER_EVENT, f"playing && !({has_ended})"))
    frame += build_event_handlers(
        (
            TIMER_EVENT,
            f"{has_ended} ? {_build_frame_expression('shared.idlePosition', last_frame)} : frame",
        )
    )

    box = "peek(boxes)"
    u, v = f"(x() - {box}[0]) / {box}[2]", f"({box}[1] - y()) / {box}[3]"
    is_inside = f"inrange({u}, [0, 1]) && inrange({v}, [0, 1])"
    passed_midpoints = (
        f"(2 * {u} > +framePositions[{i}] + +framePositions[{i + 1}])" for i in range(last_frame)
    )
    nearest = " + ".join(["0", *passed_midpoints])
    # A touch drag scrolls the page, so touch seeks only by tapping.
    drag_event = {"source": "view", "type": "pointermove", "filter": _IS_MOUSE_DRAG}
    for events in ("click", drag_event):
        playing += build_event_handlers((events, f"playing && !({is_inside})"))
        intro += build_event_handlers((events, f"intro && !({is_inside})"))
        frame += build_event_handlers((events, f"{is_inside} ? {nearest} : frame"))


def _build_persistence_signals(last_frame: int, page: str) -> list[VegaSpec]:
    """Return the signals that preserve the player's state when the chart is rebuilt.

    `initialState` applies to new data. It is the saved state, unless the seek command is new too.
    `savedView` holds `VIEW_SIGNALS`, unless the panels differ or a new preset has opened.
    """
    position = f"frame < {last_frame} ? framePositions[frame] : {END_POSITION}"
    serialised_state = (
        f"join([shared.seekId, {position}, playing && frame < {last_frame}, intro, speed,"
        f" length(boxes), {', '.join(VIEW_SIGNALS)}], '|')"
    )
    changes = [{"signal": name} for name in ("frame", "playing", "speed", "run", *VIEW_SIGNALS)]
    keeps_view = (
        "savedFields[5] == length(data('panels'))"
        " && (savedFields[0] == shared.seekId || !shared.seekIsIntro)"
    )
    saved_state = (
        "{position: +savedFields[1], plays: savedFields[2] == 'true',"
        " intro: savedFields[3] == 'true', speed: +savedFields[4]}"
    )
    command_state = (
        "{position: shared.seekPosition, plays: shared.seekPlays, intro: shared.seekIsIntro}"
    )
    idle_state = "{position: shared.idlePosition, plays: false, intro: false}"
    new_state = f"reducedMotion && shared.seekIsIntro ? {idle_state} : {command_state}"
    return [
        {
            "name": "savedState",
            "value": "",
            "bind": {"element": f"#{get_player_state_id(page)}"},
            "on": build_event_handlers(
                (changes, f"run == shared.run ? {serialised_state} : savedState")
            ),
        },
        {"name": "reducedMotion", "value": "", "bind": {"element": f"#{REDUCED_MOTION_INPUT_ID}"}},
        {"name": "framePositions", "expr": "split(shared.framePositions, ',')"},
        {"name": "savedFields", "expr": "split(savedState, '|')"},
        {"name": "savedView", "expr": f"{keeps_view} ? slice(savedFields, 6) : null"},
        {
            "name": "initialState",
            "expr": f"savedFields[0] == shared.seekId ? {saved_state} : {new_state}",
        },
    ]


def _build_frame_expression(position: str, last_frame: int) -> str:
    """Return an expression for the last frame at or before `position`.

    The search is unrolled, because Vega expressions have no loops.
    """
    reached = (f"(+framePositions[{frame}] <= {position})" for frame in range(1, last_frame + 1))
    return f"({' + '.join(['0', *reached])})"
