"""Continue a run: train longer, or change the learning rate from a given frame."""

from functools import partial
from typing import Any

import streamlit as st

from engine.formatting import format_number
from pages.charts.scene import Playback
from pages.charts.signals import SeekCommand
from pages.settings.common import LEARNING_RATE_FIELD
from pages.settings.field import RateChange, SharedSettings
from pages.settings.field_types import ListField, NumberField

from ..state.displayed_charts import STALE_CLICK_MESSAGE
from ..state.page_state import PageState
from ..state.parts import LearningRateDialog
from ..widgets import inputs

_DIALOG_TEXT_TEMPLATES = {
    "steps": "The run stays as it is up to step {}, where its learning rate is {}.",
    "epochs": "The run stays as it is up to epoch {}, where its learning rate is {}.",
}
_CHANGE_LABEL_TEMPLATES = {"steps": "{} after step {}", "epochs": "{} after epoch {}"}


def get_continue_buttons[S: SharedSettings](
    state: PageState[S], playback: Playback
) -> dict[str, str]:
    """Return the labels of the player's applicable continue buttons, by button name."""
    applicable_settings, labels = (
        dict(state.topic.schema.iter_applicable_settings(state.settings)),
        {},
    )
    if playback.reached_step_limit and state.is_editable(state.topic.length_setting):
        labels["longer"] = "Train longer"
    if (
        playback.run_lengths
        and "learning_rate_changes" in applicable_settings
        and state.is_editable("learning_rate")
        and not _is_auxiliary_view(state)
    ):
        labels["new_rate"] = "Change learning rate"
    return labels


def _is_auxiliary_view[S: SharedSettings](state: PageState[S]) -> bool:
    return state.settings.view in state.topic.auxiliary_builders


def handle_continue_button[S: SharedSettings](
    state: PageState[S], button: str, playback: Playback, frame: int
) -> None:
    """Handle a click on the continue button `button` at `frame`. Ignore an inapplicable one."""
    if button not in get_continue_buttons(state, playback):
        return
    if button == "longer":
        _double_run_length(state, playback)
    elif playback.run_lengths[frame] > getattr(state.settings, state.topic.length_setting):
        # The run was shortened, and no longer reaches this frame.
        state.messages.toast = STALE_CLICK_MESSAGE
    else:
        state.dialog = LearningRateDialog(
            playback.run_lengths[frame], playback.frame_positions[frame]
        )


def _double_run_length[S: SharedSettings](
    state: PageState[S], playback: Playback, **changes: Any
) -> None:
    """Double the run length. Fix the schedule's period, so that earlier steps are unchanged."""
    settings, name = state.settings, state.topic.length_setting
    length, field_type = getattr(settings, name), state.topic.schema.settings[name].field_type
    assert isinstance(field_type, NumberField)
    if settings.schedule != "constant" and not settings.schedule_period:
        changes["schedule_period"] = length
    state.set_settings(**{name: field_type.clamp_value(2 * length)}, **changes)
    state.player.seek_command = SeekCommand(playback.frame_positions[-1], autoplay=True)
    if "schedule_period" in changes:
        state.messages.toast = "The learning-rate schedule has ended, so it begins again."


def render_learning_rate_dialog[S: SharedSettings](
    state: PageState[S], position: LearningRateDialog
) -> None:
    """Render the dialog that changes the learning rate from `position` on."""
    settings, schema = state.settings, state.topic.schema
    earlier_changes = sorted(
        change
        for change in settings.learning_rate_changes
        if change.start_position < position.length
    )
    current_rate = earlier_changes[-1].learning_rate if earlier_changes else settings.learning_rate
    length = getattr(settings, state.topic.length_setting)

    def apply_learning_rate(learning_rate: float) -> None:
        field_type = schema.settings["learning_rate_changes"].field_type
        assert isinstance(field_type, ListField)
        if position.length == 0:
            state.set_settings(learning_rate=learning_rate, learning_rate_changes=())
        elif len(earlier_changes) >= field_type.max_count:
            state.messages.toast = (
                f"The learning rate can be changed up to {field_type.max_count} times."
            )
            return
        else:
            state.set_settings(
                learning_rate_changes=(*earlier_changes, RateChange(position.length, learning_rate))
            )
        if position.length >= length and state.is_editable(state.topic.length_setting):
            _double_run_length(state, Playback(frame_positions=(position.player_position,)))
        state.player.seek_command = SeekCommand(position.player_position, autoplay=True)

    @st.dialog("Change the learning rate", on_dismiss=state.close_dialog)
    def render_learning_rate_form() -> None:
        st.write(
            _DIALOG_TEXT_TEMPLATES[state.topic.length_setting].format(
                f"{position.length:,}", format_number(current_rate)
            )
        )
        if position.length >= length:
            st.write("That is the end of the run, so it will train twice as long.")
        with st.form("new_rate", border=False):
            key = state.controls.get_widget_key(f"new_rate.{position.length}")
            learning_rate = st.number_input(
                "From here on",
                LEARNING_RATE_FIELD.low,
                LEARNING_RATE_FIELD.high,
                current_rate,
                current_rate / 10,
                "%g",
                key=key,
            )
            inputs.focus_dialog_input()
            if st.form_submit_button(
                "Continue", type="primary", key=state.controls.get_widget_key("use_rate")
            ):
                apply_learning_rate(learning_rate)
                state.close_dialog()
                st.rerun()

    render_learning_rate_form()


def render_learning_rate_changes[S: SharedSettings](state: PageState[S]) -> None:
    """Render a remove button for each scheduled learning rate change."""

    def remove_change(change: RateChange) -> None:
        state.change_settings(
            learning_rate_changes=tuple(
                other for other in state.settings.learning_rate_changes if other != change
            )
        )

    with st.container(key="rate_changes", gap=None):  # keeps the controls below mounted
        for change in sorted(set(state.settings.learning_rate_changes)):
            label = _CHANGE_LABEL_TEMPLATES[state.topic.length_setting].format(
                format_number(change.learning_rate), f"{change.start_position:,}"
            )
            button = state.controls.bind_button(
                f"rate_changes.{change.start_position}.{change.learning_rate}",
                partial(remove_change, change),
            )
            st.button(
                label,
                type="tertiary",
                icon=":material/close:",
                help="Remove this change.",
                **button,
            )
