"""This topic's Streamlit page and its tabs."""

import re
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from engine.activations import ACTIVATIONS
from engine.arrays import Array
from engine.formatting import format_number, format_subscript
from engine.optimizers import Search
from engine.optimizers.search import TOLERANCE
from pages.experiments.reports import sentences
from pages.experiments.results import ExperimentResult, RunResult
from pages.settings.common import WEIGHT_FIELD
from pages.text.escaping import escape_markdown
from pages.ui.hooks import Tab, TopicPage
from pages.ui.state.page_state import PageState
from pages.ui.widgets import display, inputs

from .plots import get_network_labels
from .report import find_reference_result
from .settings import MAX_EDITABLE_WEIGHT_COUNT, Settings
from .topic import TOPIC

_REPORT_ROW_LABELS = {
    "stop": "Why it stopped",
    "loss": "Final training loss",
    "params_change": "Last change in β",
    "loss_change": "Last change in loss",
    "gradient": "Largest |gradient|",
    "steps": "Iterations",
    "evaluations": "Evaluations",
    "seconds": "Seconds",
}


def render_main_run_caption(experiment: ExperimentResult[Settings]) -> None:
    """Render captions that name the run and the seed, for a tab that shows only one."""
    settings, main_result = experiment.settings, experiment.main_result
    if len(experiment.run_results) > 1:
        st.caption(f"This is the main run, {main_result.label}.")
    if settings.seed_count > 1:
        seed = settings.seed + main_result.best_seed_index
        st.caption(f"This is seed {seed}, the bold fit in the picture.")


def render_report_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render each run's termination details, and the Optim.jl reference result if there is one."""
    cells_by_run = {result.label: _build_report_column(result) for result in experiment.run_results}
    if reference := find_reference_result(experiment.settings):
        cells_by_run["Optim.jl, as printed"] = {
            "loss": format_number(reference.loss, 7),
            "evaluations": f"{reference.evaluation_count:,}",
        }
    rows = [
        row for row in _REPORT_ROW_LABELS if any(row in cells for cells in cells_by_run.values())
    ]
    columns = {label: [cells.get(row, "") for row in rows] for label, cells in cells_by_run.items()}
    display.render_table(
        {"": [_REPORT_ROW_LABELS[row] for row in rows], **columns}, "How each run ended"
    )
    if reference and format_number(experiment.main_result.losses[-1, 0], 7) == format_number(
        reference.loss, 7
    ):
        st.caption("Julia's Optim.jl printed the same loss, to every digit.")
    elif reference:
        st.caption(f"Julia's Optim.jl printed a slightly different loss. {reference.note}")
    if experiment.settings.seed_count > 1:
        st.caption("Each column is the seed with the lowest training loss, which is drawn bold.")


@np.errstate(all="ignore")
def _build_report_column(result: RunResult) -> dict[str, str]:
    """Return the best seed's report cells, keyed like `_REPORT_ROW_LABELS`."""
    run, seed_index = result.run, result.best_seed_index
    params, losses = run.params[:, seed_index], result.losses[:, seed_index]
    gradient = np.abs(result.model.objective.loss_and_gradient(params[-1:])[1]).max()
    cells = {
        "stop": sentences.STOP_REASON_LABELS[run.stop_reasons[seed_index]],
        "loss": format_number(losses[-1], 7),
        "gradient": format_number(gradient),
        "steps": f"{run.stop_steps[seed_index]:,}",
        "evaluations": f"{run.evaluations[seed_index]:,}",
        "seconds": format_number(run.seconds, 2),
    }
    if isinstance(run.optimizer, Search) and gradient <= TOLERANCE:
        cells["gradient"] = (
            f"{format_number(gradient)} (≤ the tolerance, {format_number(TOLERANCE)})"
        )
    elif isinstance(run.optimizer, Search):
        cells["gradient"] = (
            f"{format_number(gradient)} (above the tolerance, {format_number(TOLERANCE)})"
        )
    if len(run.steps) > 1 and run.steps[-2] == run.stop_steps[seed_index] - 1:
        cells |= {
            "params_change": _format_last_change(params),
            "loss_change": _format_last_change(losses),
        }
    return cells


def _format_last_change(values: Array) -> str:
    """Format the largest absolute change between the last two records, and its relative size."""
    change = np.abs(values[-1] - values[-2]).max()
    relative = change / np.abs(values[-1]).max() if change else 0
    return f"{format_number(change)} (relative {format_number(relative)})"


def render_maths_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render the model and loss formulas, with sample outputs before and after training."""
    settings, main_result = experiment.settings, experiment.main_result
    formula = "x"
    for layer in range(1, len(settings.hidden_sizes) + 1):
        formula = rf"f(W_{{{layer}}}\,{formula} + b_{{{layer}}})"
    output_layer, reduction = (
        len(settings.hidden_sizes) + 1,
        r"\sum" if settings.loss == "sse" else r"\operatorname{mean}",
    )
    activation = (
        rf"\qquad f(z) = {ACTIVATIONS[settings.activation].formula}"
        if settings.hidden_sizes
        else ""
    )
    st.latex(rf"m(x) = W_{{{output_layer}}}\,{formula} + b_{{{output_layer}}} {activation}")
    st.latex(rf"\text{{loss}} = {reduction} \big(m(x) - y\big)^2")
    xs = np.array([[1.0], [2.0], [3.0]])
    columns = {"": ["m(1)", "m(2)", "m(3)", "Training loss"]}
    seed_index = main_result.best_seed_index
    for label, record in (("At the start", 0), ("At the end", -1)):
        outputs = main_result.model.predict(
            main_result.run.params[record, [seed_index]], xs
        ).ravel()
        columns[label] = [
            format_number(value, 14) for value in (*outputs, main_result.losses[record, seed_index])
        ]
    display.render_table(columns, "The model's values at 1, 2 and 3")
    render_main_run_caption(experiment)


# A comma as in 1,000 is ambiguous, so it does not match and the parser rejects it.
_DECIMAL_COMMA_PATTERN = re.compile(r",(?!\d{3}$)|(?<=^0),|(?<=^-0),")


def render_weights_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render the weights as an editable vector and by layer, unless there are too many."""
    main_result = experiment.main_result
    network, (initial_params, final_params) = (
        main_result.model.problem.network,
        main_result.run.params[[0, -1], main_result.best_seed_index],
    )
    if network.n_params > MAX_EDITABLE_WEIGHT_COUNT:
        st.write(
            f"This network has {network.n_params:,} weights. Up to {MAX_EDITABLE_WEIGHT_COUNT} "
            "can be edited here; Download, under More, has them all."
        )
        return
    render_main_run_caption(experiment)
    vector_column, layer_column = st.columns(2)
    with vector_column:
        _render_weight_editor(
            state,
            network.parameter_names,
            tuple(initial_params.tolist()),
            tuple(final_params.tolist()),
        )
    with layer_column:
        st.markdown("**As layers,** at the end.")
        for layer, (w, b) in enumerate(network.unpack(final_params), start=1):
            columns = {
                f"W{format_subscript(layer)}": [
                    ", ".join(format_number(value, 5) for value in row) for row in w
                ]
            }
            columns[f"b{format_subscript(layer)}"] = [format_number(value, 5) for value in b]
            display.render_table(columns, f"The weights and biases of layer {layer}")


def _render_weight_editor(
    state: PageState[Settings],
    names: list[str],
    initial_params: tuple[float, ...],
    final_params: tuple[float, ...],
) -> None:
    """Render a table of `initial_params`, editable unless locked, beside `final_params`."""

    def parse_edits(edits: Any) -> tuple[tuple[float, ...], list[str]]:
        """Return `initial_params` with the valid edits applied, and an error per invalid edit."""
        values, messages = list(initial_params), []
        for row, cells in edits["edited_rows"].items():
            text = cells.get("Start") or ""
            try:
                values[int(row)] = WEIGHT_FIELD.parse_text(
                    _DECIMAL_COMMA_PATTERN.sub(".", text.replace("−", "-"))
                )
            except ValueError:
                messages.append(
                    f"“{escape_markdown(text[:40])}” is not a number from "
                    f"{format_number(WEIGHT_FIELD.low)} to {format_number(WEIGHT_FIELD.high)}, so "
                    f"{escape_markdown(names[int(row)])} has not changed."
                )
        return tuple(values), messages

    def set_initial_weights(values: tuple[float, ...]) -> None:
        state.change_settings(initialisation="edited", edited_weights=values, initial_values=())

    is_editable = state.is_editable("initialisation")
    st.markdown(
        "**As one vector β.** Edit any initial value." if is_editable else "**As one vector β.**"
    )
    error_container = st.container()  # above the table, whose bottom may be outside the viewport
    binding = state.controls.bind_value(
        "weights", initial_params, set_initial_weights, parse=lambda edits: parse_edits(edits)[0]
    )
    # Use text cells, because a numeric column discards input with an exponent, such as 1e-3.
    cells = {
        "Start": [f"{value:.8g}" for value in initial_params],
        "End": [format_number(value, 8) for value in final_params],
    }
    inputs.preload_cell_editors()
    st.data_editor(
        pd.DataFrame({"β": names, **cells}),
        disabled=("β", "End") if is_editable else True,
        hide_index=True,
        key=binding.key,
        alt="The initial and final weights",
    )
    with error_container:
        for message in parse_edits(st.session_state[binding.key])[1]:
            st.error(message)
    if is_editable and np.abs(final_params).max() <= WEIGHT_FIELD.high:
        st.button(
            "Use the final weights as initial weights",
            **state.controls.bind_button(
                "start_from_end", lambda: set_initial_weights(final_params)
            ),
        )


PAGE = TopicPage(
    TOPIC,
    tabs=(
        Tab("report", "Report", render_report_tab),
        Tab("weights", "Weights", render_weights_tab),
        Tab("maths", "Maths", render_maths_tab),
    ),
    get_network_labels=get_network_labels,
)
