"""The sweep controls, and the action that applies a swept value."""

from functools import partial

import streamlit as st

from pages.charts.scene import SweptSetting
from pages.settings.field import NO_SWEEP, SharedSettings, copy_settings
from pages.settings.field_types import ChoiceField

from ..state.data_facts import SweepRange
from ..state.displayed_charts import STALE_CLICK_MESSAGE
from ..state.page_state import PageState
from . import inputs, setting_controls

USE_VALUE_BUTTON = "use_value"  # the player's button


def render_sweep_selector[S: SharedSettings](state: PageState[S]) -> None:
    """Render the selectbox of the setting to sweep."""
    setting = state.topic.schema.settings["sweep"]
    field_type = setting.field_type
    assert isinstance(field_type, ChoiceField)
    options = {
        name: field_type.format_value(name)
        for name in field_type.get_allowed_options(state.settings)
    }
    inputs.render_selectbox(
        state,
        "sweep",
        "Setting to sweep",
        options,
        state.settings.sweep,
        lambda name: state.change_settings(sweep=name),
        setting.help,
    )


def render_sweep_range_controls[S: SharedSettings](
    state: PageState[S], sweep_range: SweepRange
) -> None:
    """Render the inputs for the sweep's bounds and value count, where they are editable."""
    settings, bounds = state.settings, sweep_range.displayed
    parameter = state.topic.schema.sweep_parameters[settings.sweep]

    def set_range_bound(bound_index: int, value: float) -> None:
        low, high = sweep_range.get_current() if state.settings.sweep == settings.sweep else bounds
        state.change_settings(sweep_range=(value, high) if bound_index == 0 else (low, value))

    with st.container(border=True, gap="xsmall"):
        st.markdown(f"**Sweep: {parameter.label}**")
        if state.is_editable("sweep_range"):
            with st.grid(2, min_column_width=70, gap="xsmall"):
                for bound_index, label in enumerate(("From", "To")):
                    name = f"sweep_range.{settings.sweep}.{bound_index}"
                    inputs.render_number_input(
                        state,
                        name,
                        label,
                        parameter.field_type,
                        bounds[bound_index],
                        partial(set_range_bound, bound_index),
                    )
            if settings.sweep_range:
                reset_button = state.controls.bind_button(
                    "usual_range", lambda: state.change_settings(sweep_range=())
                )
                st.button("Use the usual range", width="stretch", **reset_button)
        if state.is_editable("sweep_count"):
            setting_controls.render_setting_control(
                state, "sweep_count", state.topic.schema.settings["sweep_count"]
            )


def get_sweep_buttons[S: SharedSettings](
    state: PageState[S], swept_setting: SweptSetting | None
) -> dict[str, str]:
    """Return the player's Use this value button if `swept_setting` is editable, by name."""
    if swept_setting and state.is_editable(
        state.topic.schema.sweep_parameters[swept_setting.setting_name].setting_name
    ):
        return {USE_VALUE_BUTTON: "Use this value"}
    return {}


def apply_swept_value[S: SharedSettings](
    state: PageState[S], swept_setting: SweptSetting, frame: int
) -> None:
    """Give the swept setting its value at `frame`, and end the sweep if the link allows that."""
    schema, settings, value = state.topic.schema, state.settings, swept_setting.values[frame]
    if not get_sweep_buttons(state, swept_setting):
        return
    parameter = schema.sweep_parameters[swept_setting.setting_name]
    if settings.sweep != swept_setting.setting_name:
        # If the value is already applied, this is the second click of a double click.
        if not (parameter.is_applicable(settings) and parameter.get_value(settings) == value):
            state.messages.toast = STALE_CLICK_MESSAGE
        return
    new_settings = schema.resolve_settings(
        copy_settings(settings, **parameter.build_changes(value, settings))
    )
    if state.is_editable("sweep"):
        new_settings = copy_settings(new_settings, sweep=NO_SWEEP)
    state.change_settings(**schema.diff_settings(settings, new_settings))
    # This value may re-enable a stored raw value, which must not replace the one that was shown.
    if corrections := schema.diff_settings(state.settings, new_settings):
        state.set_settings(**corrections)
