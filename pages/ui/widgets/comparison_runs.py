"""The controls of the comparison runs."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from pages.settings.common import (
    BATCH_SIZE_FIELD,
    LEARNING_RATE_FIELD,
    OPTIMIZER_FIELD,
    ComparisonRunsField,
)
from pages.settings.field import (
    RunOverride,
    Setting,
    SharedSettings,
    TrainingMethod,
    has_learning_rate,
)
from pages.settings.field_types import ChoiceField

from ..state.page_state import PageState
from . import inputs, setting_controls


def render_comparison_controls[S: SharedSettings](
    state: PageState[S], setting: Setting, field_type: ComparisonRunsField
) -> None:
    """Render the controls of each comparison run, and a button that adds one."""
    methods, runs = (
        state.settings.comparison_runs,
        state.topic.schema.build_run_settings(state.settings),
    )
    st.caption(setting.help)
    for index, method in enumerate(methods):
        with st.container(border=True, gap="small"):
            _render_method_controls(state, index, method, field_type.has_batches)
            _render_override_controls(state, index + 1)
            if runs[index + 1] == runs[0]:
                st.caption(
                    "This run is the same as the main run, which hides it. Change a setting."
                )
    if len(methods) < field_type.max_count:
        add_button = state.controls.bind_button(
            "rivals.add", partial(_add_comparison_run, state, field_type.max_count)
        )
        st.button("Add a comparison run", icon=":material/add:", **add_button)


def _add_comparison_run[S: SharedSettings](state: PageState[S], max_count: int) -> None:
    """Append a copy of the main run's method, so that one change gives a fair comparison."""
    raw_settings = state.settings_state.raw_settings
    state.change_settings(
        comparison_runs=(*raw_settings.comparison_runs, raw_settings.methods[0])[:max_count]
    )


def _render_method_controls[S: SharedSettings](
    state: PageState[S], index: int, method: TrainingMethod, has_batches: bool
) -> None:
    """Render the optimizer, learning rate and batch size of the comparison run at `index`."""
    name, count = f"rivals.{index}", len(state.settings.comparison_runs)

    def set_method_field(field_name: str, value: Any) -> None:
        methods = list(state.settings_state.raw_settings.comparison_runs)
        if index < len(methods):
            methods[index] = methods[index]._replace(**{field_name: value})
        state.change_settings(comparison_runs=tuple(methods))

    def remove_run() -> None:
        raw_settings, run_number = state.settings_state.raw_settings, index + 1
        if len(raw_settings.comparison_runs) == count:  # otherwise it is a double click
            kept = [
                override
                for override in raw_settings.comparison_overrides
                if override.run_number != run_number
            ]
            renumbered = (
                override._replace(run_number=override.run_number - 1)
                if override.run_number > run_number
                else override
                for override in kept
            )
            state.change_settings(
                comparison_runs=(
                    *raw_settings.comparison_runs[:index],
                    *raw_settings.comparison_runs[run_number:],
                ),
                comparison_overrides=tuple(renumbered),
            )

    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", wrap=False):
        label = f"Run {index + 2}"  # the main run is the first
        inputs.render_selectbox(
            state,
            name,
            label,
            OPTIMIZER_FIELD.options,
            method.optimizer,
            partial(set_method_field, "optimizer"),
        )
        remove_button = state.controls.bind_button(f"{name}.of_{count}.remove", remove_run)
        st.button("Remove", type="tertiary", **remove_button)
    if has_learning_rate(method.optimizer):
        inputs.render_number_control(
            state,
            f"{name}.rate",
            "Learning rate",
            LEARNING_RATE_FIELD,
            method.learning_rate,
            partial(set_method_field, "learning_rate"),
        )
        if has_batches:
            commit = partial(set_method_field, "batch_size")
            inputs.render_number_control(
                state, f"{name}.batch", "Batch size", BATCH_SIZE_FIELD, method.batch_size, commit
            )


def _render_override_controls[S: SharedSettings](state: PageState[S], run_number: int) -> None:
    """Render the controls of the settings that the run `run_number` overrides."""
    schema, name = state.topic.schema, f"rivals.{run_number - 1}"
    run_settings = schema.build_run_settings(state.settings)[run_number]
    comparable = {
        key: override
        for key, override in schema.comparable_settings.items()
        if override.applies(run_settings)
    }
    overridden_names = [
        override.setting_name
        for override in state.settings.comparison_overrides
        if override.run_number == run_number
    ]
    shown_names = [key for key in comparable if key in overridden_names]

    def list_other_overrides(*keys: str) -> list[RunOverride]:
        overrides = state.settings_state.raw_settings.comparison_overrides
        return [
            override
            for override in overrides
            if override.run_number != run_number or override.setting_name not in keys
        ]

    def set_override_value(key: str, value: Any) -> None:
        state.change_settings(
            comparison_overrides=schema.sort_overrides(
                [*list_other_overrides(key), RunOverride(run_number, key, value)]
            )
        )

    def select_overrides(keys: list[str]) -> None:
        added = [
            RunOverride(run_number, key, getattr(run_settings, key))
            for key in keys
            if key not in shown_names
        ]
        kept = list_other_overrides(
            *(key for key in comparable if key not in keys or key not in shown_names)
        )
        state.change_settings(comparison_overrides=schema.sort_overrides([*kept, *added]))

    def sort_names(keys: list[str]) -> list[str]:
        return [key for key in comparable if key in keys]

    control = state.controls.bind_value(
        f"{name}.differs", shown_names, select_overrides, sort_names, tuple(comparable)
    )
    st.multiselect(
        "Also differs in",
        list(comparable),
        shown_names,
        lambda key: comparable[key].label,
        key=control.key,
        placeholder="Nothing else",
    )
    for key in shown_names:
        setting = comparable[key]
        if isinstance(field_type := setting.field_type, ChoiceField):
            options = {
                option: field_type.format_value(option)
                for option in field_type.get_allowed_options(run_settings)
            }
            setting = replace(setting, field_type=replace(field_type, options=options))
        commit = partial(set_override_value, key)
        control_id = f"{name}.{setting.link_id}"
        setting_controls.render_value_control(
            state, control_id, setting, getattr(run_settings, key), commit
        )
