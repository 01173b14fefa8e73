"""Build the Vega-Lite spec of a `ChartData`: static, or with a client-side player."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

import pyarrow as pa

from . import interaction, layers
from .chart_data import ChartData
from .interaction import ALL_PANELS, DEFAULT_PITCH, DEFAULT_YAW, IDLE_TARGET_STATE, REQUEST_SIGNAL
from .scene import HintType
from .signals import SeekCommand, VegaSpec, build_playback_signals

PLAYER_CSS_PATH = Path(__file__).with_name("player.css")

type Rotation = tuple[float, float]  # of a 3D view: yaw and pitch, in radians
DEFAULT_ROTATION = DEFAULT_YAW, DEFAULT_PITCH


class ViewState(NamedTuple):
    """The player's frame, its 3D rotation in radians, and the index of the zoomed panel."""

    frame: int
    yaw: float = DEFAULT_YAW
    pitch: float = DEFAULT_PITCH
    zoomed_panel: int = ALL_PANELS


@dataclass(frozen=True)
class PlayerOptions:
    """The controls and interactions that are enabled in one session's player."""

    page: str = ""
    seek_command: SeekCommand = field(default_factory=SeekCommand)
    is_playable: bool = True
    accepts_clicks: bool = False  # on the first panel
    can_change_setting: Callable[[str], bool] = lambda setting: True
    button_labels: Mapping[str, str] = field(default_factory=dict)  # the menu's, by their names
    rotation: Rotation = DEFAULT_ROTATION  # at the start


def build_static_spec(chart_data: ChartData, view_state: ViewState) -> VegaSpec:
    """Return a spec fixed at `view_state`, without controls, hit targets or hints."""
    signals = _build_constants(
        frame=view_state.frame,
        yaw=view_state.yaw,
        pitch=view_state.pitch,
        zoomedPanel=view_state.zoomed_panel,
        page=0,
        canSelectPanel=False,
        playedRun=None,
        **IDLE_TARGET_STATE,
    )
    hidden = {"target", "description", *get_args(HintType)}
    tables = {kind: table for kind, table in chart_data.read_tables().items() if kind not in hidden}
    return _assemble_spec(chart_data, tables, signals)


def build_player_spec(chart_data: ChartData, options: PlayerOptions) -> VegaSpec:
    """Return an interactive spec with the controls that `options` enables."""
    shape, tables = chart_data.shape, chart_data.read_tables()
    for name, value in options.seek_command.to_columns(chart_data.playback).items():
        tables["panels"] = tables["panels"].append_column(
            name, pa.array([value] * shape.panel_count)
        )
    if "target" in tables:
        tables["target"] = _filter_targets(tables["target"], options.can_change_setting)
    if not options.accepts_clicks:
        tables.pop("click_hint", None)

    buttons = options.button_labels if options.is_playable else {}
    has_targets = "target" in tables
    slider = chart_data.playback.slider_setting if options.is_playable else None
    reports_slider = slider is not None and options.can_change_setting(slider.setting_name)
    # Request signals come first: they must read the hovered target before a click changes it.
    signals = [
        *interaction.build_request_signals(list(buttons), options.accepts_clicks, reports_slider),
        *(
            interaction.build_target_signals()
            if has_targets
            else _build_constants(**IDLE_TARGET_STATE)
        ),
        *interaction.build_rotation_signals(shape.is_3d, *options.rotation),
        *interaction.build_panel_signals(shape.panel_count),
    ]
    if options.is_playable:
        has_actions = has_targets and any(tables["target"]["action"].to_pylist())
        signals += build_playback_signals(
            shape.frame_count - 1, chart_data.playback, options.page, buttons
        )
        signals += interaction.build_keyboard_buttons(shape.panel_count, has_targets, has_actions)
    else:
        signals += _build_constants(frame=0, playedRun=None, savedView=None)
        signals.append({"name": "run", "expr": "shared.run"})
    # Streamlit reports any signal that it finds declared as a selection. Vega-Lite never looks
    # under `spec` in a layered chart, so to it `request` stays a plain signal that we can set.
    return _assemble_spec(chart_data, tables, signals) | {
        "spec": {"params": [{"name": REQUEST_SIGNAL, "select": "point"}]}
    }


def _build_constants(**values: Any) -> list[VegaSpec]:
    return [{"name": name, "value": value} for name, value in values.items()]


def _filter_targets(targets: pa.Table, can_change_setting: Callable[[str], bool]) -> pa.Table:
    """Remove the buttons, and clear the actions, whose setting fails `can_change_setting`."""
    locked_settings = {
        name
        for name in targets["requiredSetting"].unique().to_pylist()
        if name and not can_change_setting(name)
    }
    if not locked_settings:
        return targets
    rows = [
        row
        for row in targets.to_pylist()
        if not (row["buttonLabel"] and row["requiredSetting"] in locked_settings)
    ]
    rows = [
        row | {"action": ""} if row["requiredSetting"] in locked_settings else row for row in rows
    ]
    return pa.Table.from_pylist(rows, targets.schema)


def _assemble_spec(
    chart_data: ChartData, tables: dict[str, pa.Table], signals: list[VegaSpec]
) -> VegaSpec:
    shape = chart_data.shape
    chart = layers.build_base_spec(frozenset(tables), shape.panel_count, shape.is_3d)
    return {
        **chart,
        "layer": [
            _clip_to_first_panel(layer) if layer.get("name") == "enlarged" else layer
            for layer in chart["layer"]
        ],
        "params": [*chart["params"], *signals],
        "datasets": tables,
    }


def _clip_to_first_panel(layer: VegaSpec) -> VegaSpec:
    """Return `layer` with a clip path around the first panel.

    Vega-Lite's schema does not allow clip paths, but its compiler passes them through.
    """
    path = "'M' + box0[0] + ',' + box0[1] + 'v' + -box0[3] + 'h' + box0[2] + 'v' + box0[3] + 'Z'"
    return {**layer, "mark": {**layer["mark"], "clip": {"path": {"signal": path}}}}
