"""Render the chart player, and handle the requests that it sends."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

import streamlit as st

from pages.charts import player
from pages.charts.axes import Axis
from pages.charts.chart_data import ChartData
from pages.charts.interaction import REQUEST_SIGNAL
from pages.charts.player import PlayerOptions, ViewState
from pages.charts.scene import Playback
from pages.charts.signals import (
    NARRATION_OUTPUT_ID,
    REDUCED_MOTION_INPUT_ID,
    SeekCommand,
    get_player_state_id,
)
from pages.runtime.scheduler import SCHEDULER
from pages.settings.field import SharedSettings

from . import browser
from .dialogs import download, network, training
from .hooks import TopicPage
from .state.displayed_charts import (
    STALE_CLICK_MESSAGE,
    find_displayed_chart,
    record_displayed_chart,
)
from .state.page_state import PageState
from .state.parts import DownloadDialog, InitialValueDialog, LearningRateDialog
from .widgets import pin, sweep

_MAX_REQUEST_AGE_SECONDS = 5
# The pause after sending a new chart. Without it, the browser lays out the other elements first.
_RENDER_DELAY_SECONDS = 0.12
_STORAGE_SCRIPT_TEMPLATE = """
for (const id of {ids}) {{
  if (document.getElementById(id)) continue;
  document.body.append(Object.assign(document.createElement("input"), {{ type: "hidden", id }}));
}}
if (!document.getElementById({output_id})) {{
  const properties = {{ id: {output_id}, className: "visually-hidden", ariaLive: "polite" }};
  document.body.append(Object.assign(document.createElement("output"), properties));
}}
const prefersReducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;
document.getElementById({motion_id}).value = prefersReducedMotion ? "1" : "";"""


def _install_player_storage(slug: str) -> None:
    """Create the hidden elements that the player of the page `slug` binds to.

    Call it directly before the chart. Under load, the browser can mount a script that was sent
    earlier in the rerun after the chart.
    """
    ids = [REDUCED_MOTION_INPUT_ID, get_player_state_id(slug)]
    with st.container(key="scripts_of_player"):
        browser.run_javascript(
            _STORAGE_SCRIPT_TEMPLATE.format(
                ids=json.dumps(ids),
                motion_id=json.dumps(REDUCED_MOTION_INPUT_ID),
                output_id=json.dumps(NARRATION_OUTPUT_ID),
            )
        )


def render_player[S: SharedSettings](
    page: TopicPage[S], state: PageState[S], chart_data: ChartData, cache_key: tuple[Any, ...]
) -> None:
    """Render the player for `chart_data`, whose cache key is `cache_key`, and any open dialog."""
    playback = chart_data.playback
    record_displayed_chart(state.player.history, state.view, chart_data)

    def parse_request(reported: Any) -> Any:
        if request := reported["selection"].get(REQUEST_SIGNAL):
            return request
        raise ValueError("The chart selection contains no request.")

    def commit_request(request: Mapping[str, Any]) -> None:
        # The browser keeps reporting the last request, so a resumed session ignores an old one.
        if (
            not state.controls.is_resuming
            or abs(time.time() - request["time"] / 1000) < _MAX_REQUEST_AGE_SECONDS
        ):
            _dispatch_request(page, state, request)
        state.player.last_request = request

    control = state.controls.bind_value(
        "player", state.player.last_request, commit_request, parse_request
    )
    _seek_to_slider_setting(state, playback)
    options = PlayerOptions(
        state.topic.slug,
        state.player.seek_command,
        is_playable=not state.is_result_hidden,
        accepts_clicks=page.accepts_clicks(state),
        can_change_setting=state.is_editable,
        button_labels={
            **training.get_continue_buttons(state, playback),
            **sweep.get_sweep_buttons(state, playback.swept_setting),
            pin.PIN_BUTTON: "Pin this run",
            download.DOWNLOAD_BUTTON: "Download…",
        },
    )
    _install_player_storage(state.topic.slug)
    with st.container(key="solid_player" if chart_data.shape.is_3d else "flat_player"):
        st.vega_lite_chart(
            spec=player.build_player_spec(chart_data, options),
            width="stretch",
            key=control.key,
            on_select="rerun",
            alt="The picture",  # constant: its description is a mark of the chart
        )
    if cache_key != state.player.last_chart_key:
        state.player.last_chart_key = cache_key
        SCHEDULER.sleep(_RENDER_DELAY_SECONDS)
    match state.dialog:
        case DownloadDialog() as dialog:
            download.render_download_dialog(state, dialog.displayed_chart, dialog.view_state)
        case LearningRateDialog() as position:
            training.render_learning_rate_dialog(state, position)
        case InitialValueDialog() as weight if page.get_network_labels:
            network.render_initial_value_dialog(state, weight, page.get_network_labels)


def _seek_to_slider_setting[S: SharedSettings](state: PageState[S], playback: Playback) -> None:
    """Seek to the slider setting's value, unless the slider set it: it may still be moving."""
    value = playback.frame_positions[playback.idle_frame]
    if playback.slider_setting and value != state.player.slider_value:
        state.player.slider_value, state.player.seek_command = value, SeekCommand()


def _handle_slider[S: SharedSettings](state: PageState[S], request: Mapping[str, Any]) -> None:
    """Give the slider setting its value at the reported frame. Ignore a stale request."""
    displayed = find_displayed_chart(state.player.history, request.get("run"))
    if not (displayed and (slider := displayed.playback.slider_setting)):
        return
    values, frame = displayed.playback.frame_positions, int(request["frame"])
    if state.is_editable(slider.setting_name) and 0 <= frame < len(values):
        state.player.slider_value = values[frame]
        state.change_settings(**{slider.setting_name: values[frame]})


def _dispatch_request[S: SharedSettings](
    page: TopicPage[S], state: PageState[S], request: Mapping[str, Any]
) -> None:
    """Route `request` to the handler of diagram actions, buttons, the slider or chart clicks."""
    if "actions" in request:
        for action in _iter_new_actions(state, request):
            network.handle_diagram_action(state, action)
    elif "button" in request:
        _handle_button(state, request)
    elif "slider" in request:
        _handle_slider(state, request)
    elif page.accepts_clicks(state):
        x, y = (Axis("", *request[name]) for name in "xy")
        page.on_click(
            state, x.denormalise_position(request["u"]), y.denormalise_position(request["v"])
        )


def _handle_button[S: SharedSettings](state: PageState[S], request: Mapping[str, Any]) -> None:
    """Handle a player button. Resolve the frame index in the chart that was clicked."""
    displayed, frame = (
        find_displayed_chart(state.player.history, request.get("run")),
        int(request["frame"]),
    )
    view = displayed and displayed.restore_view(state.settings_state.table, state.pinned_request)
    if not (displayed and view and 0 <= frame < len(displayed.playback.frame_positions)):
        state.messages.toast = STALE_CLICK_MESSAGE
        return
    swept_setting = displayed.playback.swept_setting
    match request["button"]:
        case download.DOWNLOAD_BUTTON:
            view_state = ViewState(
                frame, float(request["yaw"]), float(request["pitch"]), int(request["zoomedPanel"])
            )
            state.dialog = DownloadDialog(displayed, view_state)
        case sweep.USE_VALUE_BUTTON if swept_setting:
            sweep.apply_swept_value(state, swept_setting, frame)
        case pin.PIN_BUTTON:
            pin.pin_displayed_run(state, view.request, displayed.playback, frame)
        case button:
            training.handle_continue_button(state, button, displayed.playback, frame)


def _iter_new_actions[S: SharedSettings](
    state: PageState[S], request: Mapping[str, Any]
) -> Iterator[str]:
    """Yield the unhandled actions of `request`, and record the timestamp of each.

    Its "actions" is a ";"-separated list of "timestamp action". The first may be truncated.
    """
    min_timestamp = request["time"] - 1000 * _MAX_REQUEST_AGE_SECONDS
    for entry in request["actions"].split(";")[1:]:
        timestamp, _, action = entry.partition(" ")
        if float(timestamp) > (state.player.last_action_time or min_timestamp):
            yield action
            state.player.last_action_time = float(timestamp)
