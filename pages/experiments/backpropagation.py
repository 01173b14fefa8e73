"""The forward and backward pass of one example in one step, for the backpropagation diagram."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from engine.arrays import Array, Indices
from engine.inspection import LayerTrace, trace_example
from engine.losses import softmax
from engine.objective import Objective, Penalised, find_wrapper
from engine.optimizers import FixedRate
from pages.settings.field import SharedSettings

from .results import ExperimentResult
from .run_config import RunConfig


@dataclass(frozen=True)
class BackpropTrace:
    """The activations, gradients and parameter update of one example in one training step."""

    step: int
    example_number: int  # of the example within its batch, from 1
    batch_size: int
    row_index: int
    loss: float
    layers: list[LayerTrace]
    params_before: Array  # the parameter vector before the step
    params_after: Array
    update_terms: Mapping[str, Array]  # of a fixed-rate optimizer's update
    batch_gradient: Array  # of the batch's loss, without regularisation
    penalty_gradients: Mapping[str, Array]  # by "L1" or "L2", for those that are on


def build_backprop_configs(step: int, main_config: RunConfig) -> list[RunConfig]:
    """Return a config that repeats `main_config` up to `step`, recording before and after it."""
    step_count = min(step, main_config.step_count)
    terms = ("g", "d", "η") if isinstance(main_config.optimizer, FixedRate) else ()
    return [
        replace(
            main_config,
            step_count=step_count,
            recorded_steps=np.array([step_count - 1]),
            record_terms=terms,
            patience=0,
        )
    ]


def compute_backprop_trace[S: SharedSettings](
    experiment: ExperimentResult[S], example_number: int
) -> BackpropTrace | None:
    """Return the trace of an example, or None if the run stopped before the selected step.

    `example_number` is 1-based, and clamped to the batch size. A quiz has only the initial state,
    so its parameters before and after the step are equal.
    """
    (result,), seed_index = experiment.auxiliary_results, experiment.main_result.best_seed_index
    run, problem, step = result.run, result.model.problem, result.config.step_count
    if experiment.main_result.run.stop_steps[seed_index] < step and len(run.steps) > 1:
        return None
    before, after = (
        min(len(run.steps) - 1, int(np.searchsorted(run.steps, k))) for k in (step - 1, step)
    )
    rows: Indices = np.arange(problem.n_rows)
    if run.batches:
        rows = next(islice(run.batches.iterate_rows(problem.n_rows), step - 1, None))
    number = min(example_number, len(rows))
    row = int(rows[number - 1])
    loss, layers = trace_example(problem, run.params[before, seed_index], row)
    label = problem.y[row]
    if problem.criterion.is_classification and (probability := softmax(layers[-1].z)[label]) > 0.5:
        # Near a loss of 0, the engine's float32 log-sum-exp differs from −ln of the printed p.
        class_weight = 1 if problem.class_weights is None else problem.class_weights[label]
        loss = float(-class_weight * np.log(float(probability)))
    terms = {name: values[after, seed_index] for name, values in run.terms.items()}
    params = run.params[before, seed_index], run.params[after, seed_index]
    objective = result.model.objective
    penalties = _compute_penalty_gradients(objective, problem.network.is_weight * params[0])
    if objective.is_random_in_training and terms:  # only the run has its dropout masks
        batch_gradient = terms["g"] - sum(penalties.values())
    else:
        batch_gradient = problem.loss_and_gradient(params[0][None], rows)[1][0]
    return BackpropTrace(
        step, number, len(rows), row, loss, layers, *params, terms, batch_gradient, penalties
    )


def _compute_penalty_gradients(objective: Objective, weights: Array) -> dict[str, Array]:
    """Return each active penalty's gradient. `weights` is the parameters with biases set to 0."""
    penalised = find_wrapper(objective, Penalised)
    if penalised is None:
        return {}
    factors = {"L1": (penalised.l1, np.sign(weights)), "L2": (penalised.l2, weights)}
    return {name: strength * factor for name, (strength, factor) in factors.items() if strength}
