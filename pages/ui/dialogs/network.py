"""Handle clicks on a network diagram, and render their keyboard-accessible equivalents."""

from collections.abc import Callable, Mapping

import streamlit as st

from engine.formatting import format_count, round_significant
from pages.experiments import pipeline
from pages.experiments.model import get_layer_id, get_parameter_index
from pages.experiments.results import ExperimentResult
from pages.plots.networks import NetworkLabels, get_unit_name
from pages.settings.common import WEIGHT_FIELD
from pages.settings.field import BIAS_SOURCE_ID, OUTPUT_LAYER_ID, InitialValue, SharedSettings
from pages.settings.field_types import LayersField, ListField
from pages.settings.schema import DEFAULT_LAYER_WIDTH

from ..state.page_state import PageState
from ..state.parts import InitialValueDialog
from ..widgets import inputs


def handle_diagram_action[S: SharedSettings](state: PageState[S], action: str) -> None:
    """Apply `action`, the string of a `HitTarget`, if the setting that it changes is editable."""
    match action.split(":"):
        case ["layers", change] if state.is_editable("hidden_sizes"):
            set_network_depth(state, len(state.settings.hidden_sizes) + int(change))
        case ["units", layer, change] if state.is_editable("hidden_sizes"):
            hidden_sizes, index = state.settings.hidden_sizes, int(layer) - 1
            if index < len(hidden_sizes):
                set_layer_width(state, index, hidden_sizes[index] + int(change))
        case ["value", layer, unit, source] if state.is_editable("initialisation"):
            state.dialog = InitialValueDialog(int(layer), int(unit), int(source))


def _get_layers_field[S: SharedSettings](state: PageState[S]) -> LayersField:
    field_type = state.topic.schema.settings["hidden_sizes"].field_type
    assert isinstance(field_type, LayersField)
    return field_type


def set_network_depth[S: SharedSettings](state: PageState[S], depth: int) -> None:
    """Set the hidden layer count to `depth`. A removed layer is restored with its old width."""
    hidden_sizes, max_depth = state.settings.hidden_sizes, _get_layers_field(state).max_count
    if not 0 <= depth <= max_depth:
        state.messages.toast = f"There can be 0 to {max_depth} hidden layers."
        return
    saved_widths = state.sidebar.layer_widths
    widths = state.sidebar.layer_widths = hidden_sizes + saved_widths[len(hidden_sizes) :]
    new_width = widths[-1] if widths else DEFAULT_LAYER_WIDTH
    state.change_settings(hidden_sizes=(widths + (new_width,) * depth)[:depth])


def set_layer_width[S: SharedSettings](state: PageState[S], layer: int, width: int) -> None:
    """Set the width of the hidden layer at index `layer`. Show a toast if it is out of range."""
    max_width = int(_get_layers_field(state).item_type.high)
    if not 1 <= width <= max_width:
        state.messages.toast = f"A layer can have 1 to {max_width} units."
        return
    state.change_settings(
        hidden_sizes=tuple(
            width if i == layer else old_width
            for i, old_width in enumerate(state.settings.hidden_sizes)
        )
    )


def render_initial_value_buttons[S: SharedSettings](state: PageState[S]) -> None:
    """Render the Set and Clear buttons, the keyboard equivalent of clicking an edge."""

    def open_dialog() -> None:
        state.dialog = InitialValueDialog(1, 1, state.settings.input_ids[0])

    with st.container(horizontal=True, gap="xsmall"):
        st.button("Set an initial value", **state.controls.bind_button("set_value", open_dialog))
        if count := len(state.settings.initial_values):
            clear = state.controls.bind_button(
                "clear_values", lambda: state.change_settings(initial_values=())
            )
            st.button(f"Clear {format_count(count, 'value')}", **clear)


def render_initial_value_dialog[S: SharedSettings](
    state: PageState[S],
    clicked: InitialValueDialog,
    get_labels: Callable[[ExperimentResult[S]], NetworkLabels],
) -> None:
    """Render the dialog that sets one initial weight, with the `clicked` edge preselected."""
    clicked_layer, clicked_unit, clicked_source = clicked.layer, clicked.unit, clicked.source

    @st.dialog("Set an initial value", on_dismiss=state.close_dialog)
    def render_initial_value_form() -> None:
        # The dialog outlives the rerun, so it must not keep a reference to results.
        experiment = pipeline.get_experiment_result(state.request.copy_without_results())
        main_result, labels = experiment.main_result, get_labels(experiment)
        network, input_ids = main_result.model.problem.network, state.settings.input_ids
        output_layer = len(network.sizes) - 1

        def render_selectbox(
            name: str, label: str, options: Mapping[int, str], default: int
        ) -> int:
            index = list(options).index(default) if default in options else 0
            key = state.controls.get_widget_key(
                f"{name}.{clicked_layer}.{clicked_unit}.{clicked_source}"
            )
            return int(st.selectbox(label, list(options), index, options.__getitem__, key=key))

        def get_unit_labels(layer: int) -> dict[int, str]:
            ids = input_ids if layer == 0 else range(1, network.sizes[layer] + 1)
            return {id: get_unit_name(labels, network, layer, unit) for unit, id in enumerate(ids)}

        layers = {number: f"Hidden layer {number}" for number in range(1, output_layer)} | {
            output_layer: "Output layer"
        }
        with st.container(horizontal=True):
            layer = render_selectbox(
                "value_layer",
                "Layer",
                layers,
                output_layer if clicked_layer == OUTPUT_LAYER_ID else clicked_layer,
            )
            sources = get_unit_labels(layer - 1) | {BIAS_SOURCE_ID: "the bias"}
            source = render_selectbox(f"value_source.{layer}", "From", sources, clicked_source)
            unit = render_selectbox(
                f"value_unit.{layer}", "To", get_unit_labels(layer), clicked_unit
            )
        source_position = (
            input_ids.index(source) + 1 if layer == 1 and source != BIAS_SOURCE_ID else source
        )
        initial_weight = main_result.run.params[
            0,
            main_result.best_seed_index,
            get_parameter_index(network, layer, unit, source_position),
        ]
        value = WEIGHT_FIELD.clamp_value(round_significant(initial_weight, 6))
        if _render_value_form(
            state, InitialValue(get_layer_id(network, layer), unit, source, value)
        ):
            state.close_dialog()
            st.rerun()

    render_initial_value_form()


def _render_value_form[S: SharedSettings](state: PageState[S], current: InitialValue) -> bool:
    """Render the form for the `current` value. Return whether the user set or cleared it."""
    field_type, initial_values = (
        state.topic.schema.settings["initial_values"].field_type,
        state.settings.initial_values,
    )
    assert isinstance(field_type, ListField)
    others = tuple(
        entry for entry in initial_values if entry._replace(value=current.value) != current
    )
    with st.form("initial_value", border=False):
        key = state.controls.get_widget_key(
            f"value.{current.layer}.{current.unit}.{current.source}"
        )
        value = st.number_input(
            "Initial value", WEIGHT_FIELD.low, WEIGHT_FIELD.high, current.value, 0.1, "%g", key=key
        )
        inputs.focus_dialog_input()
        with st.container(horizontal=True):
            is_set = st.form_submit_button(
                "Set", type="primary", key=state.controls.get_widget_key("use_value")
            )
            is_cleared = others != initial_values and st.form_submit_button(
                "Clear", key=state.controls.get_widget_key("clear_value")
            )
    if is_set and len(others) >= field_type.max_count:
        st.error(f"Up to {field_type.max_count} values can be set by hand.")
        return False
    if is_set or is_cleared:
        state.change_settings(
            initial_values=(*others, current._replace(value=value)) if is_set else others
        )
    return is_set or is_cleared
