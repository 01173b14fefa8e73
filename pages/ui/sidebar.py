"""The sidebar: the controls that the experiment is about, and all others in expanders."""

from collections.abc import Iterable
from dataclasses import replace

import streamlit as st

from pages.settings.common import ComparisonRunsField
from pages.settings.field import ControlGroup, SharedSettings
from pages.settings.sources import USER_SOURCE

from . import accessibility
from .dialogs import network, training
from .files import user_tables
from .hooks import TopicPage
from .state.data_facts import DataFacts
from .state.page_state import PageState
from .streamlit_compat import DeltaGenerator
from .widgets import comparison_runs, setting_controls, sweep

_EXPANDER_LABELS = {
    ControlGroup.NETWORK: "Network",
    ControlGroup.TRAINING: "Training",
    ControlGroup.START: "Start",
    ControlGroup.GRADIENT: "Edit the gradient",
    ControlGroup.COMPARE: "Compare with",
    ControlGroup.DATA: "Data",
    ControlGroup.DISPLAY: "Display",
}


def render_sidebar[S: SharedSettings](
    page: TopicPage[S], state: PageState[S], facts: DataFacts
) -> None:
    """Render the controls of the applicable settings that the view options allow."""
    controls, view_options = _SidebarControls(state, facts), state.view_options
    featured_names = controls.list_featured_names()
    with st.sidebar:
        if featured_names:
            accessibility.render_hidden_heading("Settings")
        with st.container(key="featured"):
            controls.render(featured_names)
        if view_options.controls is None and not view_options.present:
            _render_all_settings(page, controls, featured_names)
            return
        controls.render_sweep_range()
        if state.settings.source == USER_SOURCE and not state.settings_state.is_awaiting_table:
            user_tables.render_table_input(state)


class _SidebarControls[S: SharedSettings]:
    """The controls of the settings that apply, and that the view options allow."""

    def __init__(self, state: PageState[S], facts: DataFacts) -> None:
        self.state, self.facts = state, facts
        self._settings = {
            name: setting
            for name, setting in state.topic.schema.iter_applicable_settings(state.settings)
            if setting.group not in (ControlGroup.ELSEWHERE, ControlGroup.SWEEP)
            and (facts.class_names != () or not setting.needs_classes)
        }
        if not state.is_result_hidden:
            sweep_setting = state.topic.schema.settings["sweep"]
            self._settings["sweep"] = replace(sweep_setting, group=ControlGroup.MAIN)

    def list_group_names(self, group: ControlGroup) -> list[str]:
        """Return the names of the settings in `group`."""
        return [name for name, setting in self._settings.items() if setting.group == group]

    def list_featured_names(self) -> list[str]:
        """Return the names of the settings whose controls are always in view.

        They are those of the last preset that was opened, so that they stay while they are used.
        """
        topic, view_options = self.state.topic, self.state.view_options
        if view_options.controls is not None:
            return [name for name in self._settings if name in view_options.controls]
        preset_names, fallback_names = (
            [name for name in names if name in self._settings]
            for names in (
                topic.presets[self.state.course.last_preset].controls,
                ("learning_rate", topic.length_setting),
            )
        )
        names = preset_names or fallback_names
        if view_options.present:
            return list(dict.fromkeys(names + self.list_group_names(ControlGroup.MAIN)))
        return names

    def render(self, names: Iterable[str]) -> None:
        """Render the control of each of `names`."""
        for name in names:
            state, setting = self.state, self._settings[name]
            if name == "source":
                user_tables.render_data_source_controls(state, setting)
            elif name == "sweep":
                sweep.render_sweep_selector(state)
            elif isinstance(setting.field_type, ComparisonRunsField):
                comparison_runs.render_comparison_controls(state, setting, setting.field_type)
            else:
                setting_controls.render_setting_control(state, name, setting)
            if name == "learning_rate":
                training.render_learning_rate_changes(state)

    def render_sweep_range(self) -> None:
        """Render the controls of the sweep's range, if there is a sweep."""
        with st.container(key="sweep_controls"):
            if self.facts.sweep_range:
                sweep.render_sweep_range_controls(self.state, self.facts.sweep_range)


def _render_all_settings[S: SharedSettings](
    page: TopicPage[S], controls: _SidebarControls[S], featured_names: list[str]
) -> None:
    """Render one expander with the other main controls, and an expander for each other group."""
    state = controls.state

    def open_expander(group: ControlGroup, label: str) -> tuple[DeltaGenerator, bool]:
        key = f"fold.{state.topic.slug}.{group.name}"
        expander = st.expander(label, key=key, on_change="rerun")
        return expander, _was_expander_opened(state, group, bool(expander.open))

    def list_other_names(group: ControlGroup) -> list[str]:
        return [name for name in controls.list_group_names(group) if name not in featured_names]

    all_settings, has_content = open_expander(ControlGroup.MAIN, "All settings")
    if not has_content:
        return
    with all_settings:
        # The container keeps the expanders mounted when the number of controls changes.
        with st.container():
            controls.render(list_other_names(ControlGroup.MAIN))
            controls.render_sweep_range()
            page.render_extra_controls(state, controls.facts)
            if page.get_network_labels and (
                state.settings.view == "network" or state.settings.initial_values
            ):
                network.render_initial_value_buttons(state)
        for group, label in _EXPANDER_LABELS.items():
            # The Data group always has the uploader.
            if not (list_other_names(group) or group == ControlGroup.DATA):
                continue
            expander, has_content = open_expander(group, label)
            if has_content:
                with expander:
                    # A page that awaits a table has the uploader in its main area.
                    if group == ControlGroup.DATA and not state.settings_state.is_awaiting_table:
                        user_tables.render_table_input(state)
                    controls.render(list_other_names(group))


def _was_expander_opened[S: SharedSettings](
    state: PageState[S], group: ControlGroup, is_open: bool
) -> bool:
    """Record `is_open`, and return whether the expander of `group` has ever been open.

    Its controls are not rendered until then, since each widget slows every rerun.
    """
    if is_open:
        state.sidebar.opened_groups.add(group)
    return group in state.sidebar.opened_groups
