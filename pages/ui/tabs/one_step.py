"""The One step tab: one update, and one example's forward and backward pass, in numbers."""

import operator
from collections.abc import Sequence
from functools import partial

import numpy as np
import streamlit as st

from engine.arrays import Array
from engine.formatting import format_number
from engine.inspection import LayerTrace, trace_example
from engine.losses import sigmoid
from engine.objective import EditedGradient, Objective, Penalised, find_wrapper, unwrap_objective
from engine.optimizers import Step
from engine.problem import Problem
from engine.training import replay
from pages.experiments import pipeline
from pages.experiments.model import Model
from pages.experiments.reports.equations import format_optimizer_note, format_update_equations
from pages.experiments.results import ExperimentResult, RunResult
from pages.runtime.cache import CACHE
from pages.runtime.config import Cost
from pages.settings.field import SharedSettings
from pages.text.precision import find_affine_digits, find_operand_digits

from ..state.page_state import PageState
from ..widgets import display, inputs

_MIN_DIGIT_COUNT = 4  # a sum or a difference may need more
_FORWARD_HEADINGS = ("Unit", "Σ weight × input + bias", "z", "a = f(z)")
_BACKWARD_HEADINGS = ("Unit", "∂L/∂a", "× f′(z)", "= δ = ∂L/∂bias", "∂L/∂weights = δ × inputs")


def _format_vector(values: Array) -> str:
    """Return `values` to four significant digits, separated by commas."""
    return ", ".join(format_number(value, 4) for value in values)


def _format_operand(value: float, digits: int) -> str:
    """Format `value`, in parentheses if it is negative."""
    return f"({format_number(value, digits)})" if value < 0 else format_number(value, digits)


def _format_forward_cells(
    layer: LayerTrace, unit: int, bias: bool, result_digits: int
) -> list[str]:
    digits = find_affine_digits(
        layer.w[unit], layer.inputs, layer.b[unit], min_digits=result_digits
    )
    pairs = zip(layer.w[unit], layer.inputs, strict=True)
    terms = [f"{_format_operand(w, digits)}×{_format_operand(a, digits)}" for w, a in pairs]
    if bias:
        terms.append(_format_operand(layer.b[unit], digits))
    return [" + ".join(terms), *(format_number(v[unit], result_digits) for v in (layer.z, layer.a))]


def _format_backward_cells(layer: LayerTrace, unit: int) -> list[str]:
    chain = (
        format_number(values[unit], 4) for values in (layer.a_gradient, layer.slope, layer.delta)
    )
    return [*chain, _format_vector(layer.w_gradient[unit])]


@np.errstate(all="ignore")
def render_worked_example[S: SharedSettings](
    state: PageState[S], problem: Problem, before: Step, after: Step, objective: Objective
) -> None:
    """Render one example's forward and backward pass in the update from `before` to `after`."""
    st.subheader("One example, forward and back", anchor=False)
    rows = np.arange(problem.n_rows) if after.batch_indices is None else after.batch_indices
    label = f"Example, of the {len(rows):,} in this step"
    row = int(rows[inputs.render_ui_state_integer(state, "step.example", label, len(rows)) - 1])
    loss, layers = trace_example(problem, before.params, row)
    names = [*(f"Layer {depth}, unit" for depth in range(1, len(layers))), "Output"]
    named_layers = list(zip(names, layers, strict=True))

    x, y = _format_vector(layers[0].inputs), problem.y[row]
    output_digits, rule = _MIN_DIGIT_COUNT, problem.criterion.derivative
    if problem.criterion.is_binary:
        st.markdown(
            f"**Forward** from x = ({x}), whose label is y = {y}. The output z is a logit: the "
            f"probability of class 1 is σ(z) = {format_number(sigmoid(layers[-1].z)[0], 4)}. "
            "The sigmoid is part of the loss here, so in the tables a = z."
        )
    elif problem.criterion.is_classification:
        if problem.class_weights is not None:
            weight = format_number(problem.class_weights[y], 4)
            rule = f"({rule}) × the class's weight, which is {weight}"
        st.markdown(f"**Forward** from x = ({x}), whose target is output {y + 1}'s class.")
    else:
        output_digits = find_operand_digits(
            operator.sub, layers[-1].a[0], y, min_digits=_MIN_DIGIT_COUNT
        )
        st.markdown(
            f"**Forward** from x = ({x}), whose target is {format_number(y, output_digits)}."
        )

    layer_digits = [*[_MIN_DIGIT_COUNT] * (len(layers) - 1), output_digits]
    forward_rows = [
        [f"{name} {unit + 1}", *_format_forward_cells(layer, unit, problem.network.bias, digits)]
        for (name, layer), digits in zip(named_layers, layer_digits, strict=True)
        for unit in range(len(layer.z))
    ]
    display.render_table_from_rows(_FORWARD_HEADINGS, forward_rows, "The forward pass")

    hidden_rule = "; before it, ∂L/∂a = Σ weight × δ over the next layer" if len(layers) > 1 else ""
    st.markdown(
        f"**Back** from this example's loss, L = {format_number(loss, 4)}. "
        f"At the output ∂L/∂a = {rule}{hidden_rule}."
    )
    backward_rows = [
        [f"{name} {unit + 1}", *_format_backward_cells(layer, unit)]
        for name, layer in reversed(named_layers)
        for unit in range(len(layer.z))
    ]
    display.render_table_from_rows(_BACKWARD_HEADINGS, backward_rows, "The backward pass")
    if objective.is_random_in_training:
        st.caption("Here every unit is on. In the step itself, dropout switches some of them off.")
    elif problem.criterion.is_averaged:
        st.caption("The batch's gradient is the mean of these over its examples.")
    else:
        st.caption("The batch's gradient is the sum of these over its examples.")
    if find_wrapper(objective, Penalised):
        st.caption("The step's gradient g is the batch's gradient plus that of the regularisation.")


_MAX_PARAMETER_ROW_COUNT = 16
_MAX_TRACED_PARAMETER_COUNT = 80


def render_step_tab[S: SharedSettings](
    state: PageState[S], experiment: ExperimentResult[S]
) -> None:
    """Render the equations and the parameter table of the selected update of the selected run."""
    with st.container(horizontal=True):
        index = display.render_run_selector(state, experiment, "step.trial")
        result = experiment.run_results[index]
        last_step = int(result.run.stop_steps[0])
        if not last_step:
            st.write("This run stopped before its first update.")
            return
        step = inputs.render_ui_state_integer(
            state, "step.number", f"Step, up to {last_step:,}", last_step
        )
        names = _get_trained_parameter_names(result.model)
        before, after = _replay_step(state, result, index, step)
        changes = np.abs(after.params - before.params)[0, : len(names)]
        indices_by_change = np.argsort(-changes, kind="stable")
        shown_indices = sorted(indices_by_change[:_MAX_PARAMETER_ROW_COUNT].tolist())
        options = {i: names[i] for i in shown_indices}
        selected_index = inputs.render_ui_state_selectbox(
            state, "step.parameter", "Parameter", options, width=180
        )

    st.latex(format_update_equations(result.run.optimizer, before, after, selected_index))
    st.caption(_build_caption(result, after, len(names) > _MAX_PARAMETER_ROW_COUNT))
    # A quantity with one value for all parameters, such as η, is in the equations alone.
    terms = {name: term for name, term in after.terms.items() if np.ndim(term) > 0}
    columns = {"θ before": before.params, **terms, "θ after": after.params}
    cells = {"Parameter": [f"`{names[i]}`" for i in shown_indices]}
    for heading, values in columns.items():
        cells[heading] = [format_number(value, 6) for value in np.ravel(values)[shown_indices]]
    display.render_table(cells, "This update, parameter by parameter")

    problem = unwrap_objective(result.model.objective)
    if not isinstance(problem, Problem) or not problem.network.is_plain:
        return
    if problem.n_params <= _MAX_TRACED_PARAMETER_COUNT:
        render_worked_example(state, problem, before, after, result.model.objective)
    else:
        st.caption(
            f"With up to {_MAX_TRACED_PARAMETER_COUNT} parameters, "
            "both passes are shown here value by value."
        )


def _get_trained_parameter_names(model: Model) -> Sequence[str]:
    """Return the parameter names without the running statistics, which no update rule sets."""
    trained_count = model.problem.network.layout.trained_count if model.has_data else None
    return model.parameter_names[:trained_count]


def _replay_step[S: SharedSettings](
    state: PageState[S], result: RunResult, index: int, step: int
) -> tuple[Step, Step]:
    """Return the optimizer states before and after update `step` of run `index`, cached."""
    task = partial(replay, result.model.objective, result.run, step, 0)
    seconds = result.run.seconds * step / result.run.steps[-1]
    key = "replay", state.request.cache_key, index, step
    return CACHE.get_or_compute(key, lambda: pipeline.run_with_time_limit([task], Cost(seconds))[0])


def _build_caption(result: RunResult, after: Step, is_truncated: bool) -> str:
    optimizer, sentences = result.run.optimizer, []
    if after.terms and optimizer.uses_gradient:
        sentences += _describe_gradient(result.model.objective, after)
    if after.terms and optimizer.remark:
        sentences.append(format_optimizer_note(optimizer, after))
    if result.config.run_count > 1:
        sentences.append("This is the first of the seeds.")
    if result.model.x_scale.is_standardising:
        sentences.append("The numbers are in standardised units.")
    if is_truncated:
        sentences.append(f"The {_MAX_PARAMETER_ROW_COUNT} parameters that moved most are listed.")
    return " ".join(sentences)


def _describe_gradient(objective: Objective, after: Step) -> list[str]:
    if after.batch_indices is None:
        sentences = ["g is the gradient of the loss, and d the direction made of it."]
    else:
        sentences = [
            f"g is the gradient of the loss on a batch of {len(after.batch_indices)}, "
            "and d the direction made of it."
        ]
    if find_wrapper(objective, Penalised):
        sentences.append("g includes the regularisation.")
    if objective.is_random_in_training:
        sentences.append("g was found with dropout.")
    if objective.has_running_statistics:
        sentences.append("g was found with the batch's statistics, not the running statistics.")
    if isinstance(objective, EditedGradient):
        is_clipped = objective.edit == "norm"
        sentences.append(
            "g is shown after clipping." if is_clipped else "g is shown after your edit."
        )
    return sentences
