"""Selectboxes, sliders, number inputs and toggles that are bound to a `ControlRegistry`."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import streamlit as st

from pages.settings.field import SharedSettings
from pages.settings.field_types import NumberField

from .. import browser, streamlit_compat
from ..state.controls import TEXT_INPUT_VARIANT, CommitCallback, build_option_parser
from ..state.page_state import PageState

_FOCUS_INPUT_SCRIPT = """
const selectInput = (retryCount) => {
  const input = document.querySelector('[role="dialog"] [data-testid="stNumberInput"] input');
  if (input) input.select();
  else if (retryCount) setTimeout(selectInput, 50, retryCount - 1);
};
setTimeout(selectInput, 50, 40);"""
INTEGER_PLACEHOLDER = "whole number"  # numbers.js identifies integer inputs by this text
_DECIMAL_COMMA_SCRIPT = Path(__file__).with_name("numbers.js").read_text(encoding="utf-8")
_MAX_SLIDER_STEP_COUNT = 1000
_ROUND_MANTISSAS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8)


def render_selectbox[S: SharedSettings](
    state: PageState[S],
    name: str,
    label: str,
    options: Mapping[Any, str],
    value: Any,
    commit: CommitCallback,
    help: str | None = None,
) -> None:
    """Render a selectbox of `options`, which maps values to labels. `commit` gets each change."""
    key = state.controls.bind_value(
        name, value, commit, build_option_parser(options), tuple(options.items())
    ).key
    index = list(options).index(value) if value in options else None
    st.selectbox(label, list(options), index, options.__getitem__, key=key, help=help)


def render_ui_state_selectbox[S: SharedSettings](
    state: PageState[S], name: str, label: str, options: Mapping[Any, str], **widget_options: Any
) -> Any:
    """Render a selectbox that is not a setting, and return its value.

    It resets to the first option if its value is no longer in `options`.
    """
    default = next(iter(options))
    control = state.controls.bind_ui_state(
        name,
        default,
        build_option_parser(options),
        tuple(options.items()),
        constrain=lambda value: value if value in options else default,
    )
    index = list(options).index(control.value)
    st.selectbox(
        label, list(options), index, options.__getitem__, key=control.key, **widget_options
    )
    return control.value


def render_ui_state_integer[S: SharedSettings](
    state: PageState[S], name: str, label: str, max_value: int, default: int = 1
) -> int:
    """Render an integer input from 1 to `max_value` that is not a setting. Return its value."""
    control = state.controls.bind_ui_state(
        name, default, constrain=lambda value: min(value, max_value)
    )
    st.number_input(
        label,
        1,
        max_value,
        control.value,
        key=control.key,
        placeholder=INTEGER_PLACEHOLDER,
        width=220,
    )
    return int(control.value)


def render_ui_state_toggle[S: SharedSettings](
    state: PageState[S], name: str, label: str, default: bool = False, help: str | None = None
) -> bool:
    """Render a toggle that is not a setting, and return its value."""
    control = state.controls.bind_ui_state(name, default)
    st.toggle(label, control.value, key=control.key, help=help)
    return bool(control.value)


def preload_cell_editors() -> None:
    """Preload the data editor's scripts. It loads them lazily, and drops keystrokes meanwhile."""
    urls = json.dumps(streamlit_compat.list_static_script_urls("*-overlay-editor.*.js"))
    browser.run_javascript(f"for (const url of {urls}) import(url);")


def enable_decimal_commas() -> None:
    """Install the script that lets number inputs accept a decimal comma."""
    browser.run_javascript(_DECIMAL_COMMA_SCRIPT)


def focus_dialog_input() -> None:
    """Focus the open dialog's number input, polling until it has been mounted."""
    browser.run_javascript(_FOCUS_INPUT_SCRIPT)


def render_number_control[S: SharedSettings](
    state: PageState[S],
    name: str,
    label: str,
    field_type: NumberField,
    value: float,
    commit: CommitCallback,
    help: str | None = None,
) -> None:
    """Render a slider over the usual range, and a number input for any valid value.

    The slider is omitted if it would have too many steps.
    """
    low, high = field_type.slider_range or (field_type.low, field_type.high)
    if field_type.step is not None and (high - low) / field_type.step > _MAX_SLIDER_STEP_COUNT:
        render_number_input(state, name, label, field_type, value, commit, help)
        return
    key_suffix = "_or_all" if field_type.zero_is_largest else ""  # style.css selects on it
    with st.container(key=f"number_{name}{key_suffix}", gap=None):
        _render_slider(state, name, label, field_type, value, commit, help)
        render_number_input(state, name, label, field_type, value, commit, is_labelled=False)


def render_number_input[S: SharedSettings](
    state: PageState[S],
    name: str,
    label: str,
    field_type: NumberField,
    value: float,
    commit: CommitCallback,
    help: str | None = None,
    is_labelled: bool = True,
) -> None:
    """Render a number input with the bounds of `field_type`. `commit` gets each change."""
    cast = int if field_type.is_integer else float
    slider_low, _ = field_type.slider_range or (field_type.low, field_type.high)
    st.number_input(
        label,
        cast(field_type.low),
        cast(field_type.high),
        cast(value),
        cast(_get_input_step(field_type, value or slider_low)),
        "%d" if field_type.is_integer else "%g",
        key=state.controls.bind_value(
            f"{name}.typed", cast(value), commit, variant=TEXT_INPUT_VARIANT
        ).key,
        help=help,
        placeholder=INTEGER_PLACEHOLDER if field_type.is_integer else None,
        label_visibility="visible" if is_labelled else "collapsed",
    )


def _render_slider[S: SharedSettings](
    state: PageState[S],
    name: str,
    label: str,
    field_type: NumberField,
    value: float,
    commit: CommitCallback,
    help: str | None,
) -> None:
    """Render a linear slider if `field_type` has a step, and otherwise a logarithmic one."""
    cast = int if field_type.is_integer else float
    value = cast(value)
    low, high = field_type.slider_range or (field_type.low, field_type.high)
    if field_type.step is None:
        control = state.controls.bind_value(name, value, commit)
        # The initial value stays an option, so that a move can be undone. It replaces any
        # option with the same label, since the slider identifies options by label.
        options = {
            field_type.format_value(option): option
            for option in (*_list_round_values(field_type, low, high), control.initial_value)
        }
        sorted_options = sorted(options.values(), key=field_type.get_sort_key)
        st.select_slider(
            label, sorted_options, value, field_type.format_value, key=control.key, help=help
        )
        return

    def parse_value(reported: float) -> float:
        return value if reported == value else cast(round(reported, 10))

    control = state.controls.bind_value(name, value, commit, parse_value)
    bounds = cast(min(low, control.initial_value)), cast(max(high, control.initial_value))
    st.slider(
        label,
        *bounds,
        value,
        cast(field_type.step),
        "%d" if field_type.is_integer else "%g",
        key=control.key,
        help=help,
    )


def get_adjacent_slider_values(field_type: NumberField, value: float) -> list[float]:
    """Return the values that are one slider step below and above `value`, where they exist."""
    low, high = field_type.slider_range or (field_type.low, field_type.high)
    if field_type.step is not None:
        steps = (round(value + change, 10) for change in (-field_type.step, field_type.step))
        return [
            field_type.clamp_value(candidate) for candidate in steps if low <= candidate <= high
        ]
    values = sorted(
        {*_list_round_values(field_type, low, high), value}, key=field_type.get_sort_key
    )
    index = values.index(value)
    return values[max(index - 1, 0) : index] + values[index + 1 : index + 2]


def _get_input_step(field_type: NumberField, magnitude: float) -> float:
    if field_type.step:
        return field_type.step
    return 1 if field_type.is_integer else 10.0 ** math.floor(math.log10(magnitude))


def _list_round_values(field_type: NumberField, low: float, high: float) -> list[float]:
    """Return round values from `low` to `high`, roughly evenly spaced on a log scale."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    candidates = [float(f"{mantissa}e{power}") for power in powers for mantissa in _ROUND_MANTISSAS]
    values = [*(value for value in candidates if low <= value < high), high]
    if field_type.zero_label:
        values.append(0.0)
    return (
        [int(v) for v in values if v % 1 == 0]
        if field_type.is_integer
        else list(map(float, values))
    )
