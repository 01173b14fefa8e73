"""The control for each field type."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from pages.settings.field import Setting, SharedSettings, copy_settings
from pages.settings.field_types import (
    BooleanField,
    ChoiceField,
    LayersField,
    NumberField,
    SubsetField,
)
from pages.text.escaping import escape_markdown

from ..dialogs import network
from ..state.controls import TEXT_INPUT_VARIANT, CommitCallback, ControlBinding
from ..state.page_state import PageState
from . import inputs


def render_setting_control[S: SharedSettings](
    state: PageState[S], name: str, setting: Setting
) -> None:
    """Render the control of the field `name`. Its widgets are keyed by the setting's link id."""
    field_type, value = setting.field_type, getattr(state.settings, name)

    def commit(new: Any) -> None:
        """Change the setting `name` to `new`."""
        state.change_settings(**{name: new})

    match field_type:
        case ChoiceField():
            if len(options := _get_selectable_options(state, name, field_type)) > 1:
                render_value_control(
                    state,
                    setting.link_id,
                    replace(setting, field_type=replace(field_type, options=options)),
                    value,
                    commit,
                )
            _render_fallback_notice(state, name, field_type)
        case SubsetField():
            _render_subset_pills(state, setting.link_id, setting, field_type, value, commit)
        case LayersField():
            _render_layer_controls(state, setting.link_id, setting, field_type, value)
        case _:
            render_value_control(state, setting.link_id, setting, value, commit)


def render_value_control[S: SharedSettings](
    state: PageState[S], name: str, setting: Setting, value: Any, commit: CommitCallback
) -> None:
    """Render the widget for the field type of `setting`, showing `value` and calling `commit`."""
    field_type, label, help = setting.field_type, setting.label, setting.help
    match field_type:
        case BooleanField():
            st.toggle(
                label, value, help=help, key=state.controls.bind_value(name, value, commit).key
            )
        case ChoiceField(get_thumbnail_url=None):
            inputs.render_selectbox(state, name, label, field_type.options, value, commit, help)
        case ChoiceField():
            _render_thumbnail_pills(state, name, setting, field_type, value, commit)
        case NumberField():
            inputs.render_number_control(state, name, label, field_type, value, commit, help)
        case _:
            _render_text_input(state, name, setting, value, commit)


def _render_fallback_notice[S: SharedSettings](
    state: PageState[S], name: str, field_type: ChoiceField
) -> None:
    """Render a caption while a fallback replaces the user's value of the setting `name`."""
    raw_value, resolved_value = (
        getattr(state.settings_state.raw_settings, name),
        getattr(state.settings, name),
    )
    if field_type.fallback:
        with st.container(key=f"note_{name}"):  # keeps the controls below mounted
            if raw_value != resolved_value:
                old, new = (
                    field_type.format_value(raw_value),
                    field_type.format_value(resolved_value),
                )
                st.caption(f"“{old}” cannot be used with this network, so “{new}” is used.")


def _render_thumbnail_pills[S: SharedSettings](
    state: PageState[S],
    name: str,
    setting: Setting,
    field_type: ChoiceField,
    value: str,
    commit: CommitCallback,
) -> None:
    def format_thumbnail(option: str) -> str:
        assert field_type.get_thumbnail_url
        label = field_type.format_value(option)
        return f'![{label}]({field_type.get_thumbnail_url(option)} "{label}")'

    with st.container(key=f"thumbnails_{name}"):
        st.pills(
            setting.label,
            list(field_type.options),
            default=value,
            required=True,
            format_func=format_thumbnail,
            key=state.controls.bind_value(name, value, commit).key,
            help=setting.help,
            wrap=True,
        )


def _get_selectable_options[S: SharedSettings](
    state: PageState[S], name: str, field_type: ChoiceField
) -> dict[str, str]:
    """Return the options that would take effect if selected, given the raw settings."""
    resolve_settings = state.topic.schema.resolve_settings
    return {
        option: label
        for option, label in field_type.options.items()
        if field_type.is_option_allowed(state.settings, option)
        or getattr(
            resolve_settings(copy_settings(state.settings_state.raw_settings, **{name: option})),
            name,
        )
        == option
    }


def _render_subset_pills[S: SharedSettings](
    state: PageState[S],
    name: str,
    setting: Setting,
    field_type: SubsetField,
    value: tuple[str, ...],
    commit: CommitCallback,
) -> None:
    options = list(field_type.item_type.options)

    def sort_options(selected: list[str]) -> tuple[str, ...]:
        # A link can list them in another order, which matters to the run, and so is kept.
        order = pills.initial_value if set(selected) <= set(pills.initial_value) else options
        return tuple(option for option in order if option in selected)

    def commit_selection(selected: tuple[str, ...]) -> None:
        if len(selected) < field_type.min_count:
            state.messages.toast = f"{setting.label}: keep at least one."
        else:
            commit(selected)

    pills: ControlBinding = state.controls.bind_value(
        name, value, commit_selection, parse=sort_options
    )
    st.pills(
        setting.label,
        options,
        selection_mode="multi",
        default=list(value),
        format_func=field_type.item_type.format_value,
        key=pills.key,
        help=setting.help,
        wrap=True,
    )


def _render_layer_controls[S: SharedSettings](
    state: PageState[S],
    name: str,
    setting: Setting,
    field_type: LayersField,
    value: tuple[int, ...],
) -> None:
    set_depth = partial(network.set_network_depth, state)
    set_width = partial(network.set_layer_width, state)
    depth_field = NumberField(0, field_type.max_count, step=1, is_integer=True)
    inputs.render_number_control(
        state, f"{name}.depth", setting.label, depth_field, len(value), set_depth, setting.help
    )
    # The container keeps the controls below mounted, so that they keep the focus.
    with st.container():
        if len(value) == 1:
            width_field = replace(field_type.item_type, step=None)
            help = "How many units the hidden layer has."
            inputs.render_number_control(
                state, f"{name}.width", "Units", width_field, value[0], partial(set_width, 0), help
            )
            return
        with st.grid(3, min_column_width=70, gap="xsmall"):
            for layer, width in enumerate(value):
                commit, label = partial(set_width, layer), f"Layer {layer + 1}"
                inputs.render_number_input(
                    state, f"{name}.{layer}", label, field_type.item_type, width, commit
                )


def _render_text_input[S: SharedSettings](
    state: PageState[S], name: str, setting: Setting, value: Any, commit: CommitCallback
) -> None:
    """Render a text input. Text that fails to parse stays in it, with an error below."""
    field_type = setting.field_type
    key = state.controls.bind_value(
        name, value, commit, field_type.parse_text, TEXT_INPUT_VARIANT
    ).key
    text = st.text_input(
        setting.label, field_type.serialise_value(value), key=key, help=setting.help
    )
    try:
        field_type.parse_text(text or "")
    except ValueError as error:
        st.error(f"{setting.label}: {escape_markdown(str(error))} {setting.help}")
