"""Previous, a menu and Next: the navigation through a topic's presets, or a lesson's steps."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from pages.settings.field import SharedSettings

from .state.controls import ControlRegistry
from .state.page_state import PageState
from .state.session import Session

# Menu options, beside the preset ids.
_CUSTOM_SETTINGS_OPTION, _MORE_HEADING_OPTION = "own_settings", "more_experiments"


def render_previous_button(
    controls: ControlRegistry, action: Callable[[], None], is_disabled: bool
) -> None:
    """Render Previous. On a phone, `phone.css` reduces it to an arrow."""
    st.button("Previous", disabled=is_disabled, **controls.bind_button("previous", action))


def render_menu(
    controls: ControlRegistry,
    name: str,
    label: str,
    options: Mapping[Any, str],
    select: Callable[[Any], None],
) -> None:
    """Render a menu of `options`, by value. Unlike a selectbox's, its `label` wraps."""

    def select_option(option: Any) -> None:
        if option in options:  # Streamlit passes on any label, such as an earlier version's
            select(option)

    st.menu_button(
        label,
        list(options),
        format_func=options.__getitem__,
        width="stretch",
        wrap=True,
        **controls.bind_menu(name, select_option),
    )


def render_preset_navigation[S: SharedSettings](
    state: PageState[S], current_id: str | None
) -> None:
    """Render the menu of presets between Previous and Next. `current_id` is the open preset."""
    topic, course = state.topic, state.course
    preset_ids, last_ids = list(topic.presets), (list(topic.course)[-1], list(topic.presets)[-1])

    def open_adjacent_preset(offset: int) -> None:
        # Read the position at commit time, since several clicks may precede one render.
        preset_id = topic.find_matching_preset(state.settings) or course.last_preset
        if offset < 0 and state.changed_preset_id:
            state.open_preset(preset_id)
            course.replacing_preset_id = None  # so that Previous continues to the preceding preset
        elif offset < 0 and _follows_custom_settings(state):
            state.restore_custom_settings()
        elif offset > 0 and preset_id in last_ids:
            Session.get_current().open_course(course.next_slug)
        else:
            state.open_preset(preset_ids[max(preset_ids.index(preset_id) + offset, 0)])

    def select_preset(option: str) -> None:
        if option == _CUSTOM_SETTINGS_OPTION:
            state.restore_custom_settings()
        elif option == _MORE_HEADING_OPTION:
            state.open_preset(next(iter(topic.more_experiments)))
        else:
            state.open_preset(option)

    position_id = current_id or course.last_preset
    render_previous_button(
        state.controls,
        partial(open_adjacent_preset, -1),
        is_disabled=position_id == topic.first_preset_id
        and not (state.changed_preset_id or _follows_custom_settings(state)),
    )
    labels = _build_menu_labels(state)
    if course.custom_settings and current_id:
        labels = {_CUSTOM_SETTINGS_OPTION: "Back to your own settings", **labels}
    label = labels[current_id] if current_id else "Your own settings"
    if changed_id := state.changed_preset_id:
        label = f"{labels[changed_id]} (changed)"
    render_menu(state.controls, "preset", label, labels, select_preset)
    next_label = "Next"
    if position_id in last_ids:
        next_label = "Next topic" if course.next_slug else "Finish"
    next_button = state.controls.bind_button("next", partial(open_adjacent_preset, 1))
    st.button(next_label, type="primary", **next_button)


def _build_menu_labels[S: SharedSettings](state: PageState[S]) -> dict[str, str]:
    """Return the numbered presets of the course, and then a heading and the other presets."""
    course, others = state.topic.course, state.topic.more_experiments
    labels = {
        preset_id: f"{number}/{len(course)} · {preset.name}"
        for number, (preset_id, preset) in enumerate(course.items(), start=1)
    }
    if others:
        labels[_MORE_HEADING_OPTION] = "**More experiments**"
    return labels | {preset_id: preset.name for preset_id, preset in others.items()}


def _follows_custom_settings[S: SharedSettings](state: PageState[S]) -> bool:
    """Return whether the open preset is the one that replaced the user's custom settings."""
    return (
        state.course.replacing_preset_id is not None
        and state.topic.find_matching_preset(state.settings) == state.course.replacing_preset_id
    )
