"""Estimates of time and memory before training, so that no request can stall a shared server."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from data.dataset import Dataset
from engine.network import Network
from engine.objective import EditedGradient, Objective, unwrap_objective
from engine.optimizers import LBFGS, NelderMead, Search
from engine.problem import Problem
from engine.surfaces import Surface
from engine.training import DEFAULT_RECORD_COUNT
from pages.runtime.config import Cost

from .run_config import RunConfig

# Rough costs in seconds on one ordinary core. `make bench` prints estimates beside real times.
NUMPY_CALL_SECONDS = 1e-6  # one NumPy call on a small array
ELEMENTWISE_SECONDS = 0.6e-9  # one elementwise operation on one float64
MULTIPLY_ADD_SECONDS = 0.05e-9  # one multiply-add inside a matrix product
RANDOM_NUMBER_SECONDS = 3e-9  # one of dropout's random numbers
EARLY_STOP_CHECK_SECONDS = 30 * NUMPY_CALL_SECONDS  # the overhead of one early stopping check
SWEEP_FRAME_SECONDS = 0.015  # rendering one value of a sweep
SWEEP_FRAME_POINT_COUNT = 15_000  # the grid points that one value's charts evaluate
# Elementwise operations per hidden unit. Other activations take 6.
ACTIVATION_OPERATION_COUNTS = {"sigmoid": 12, "tanh": 9, "leaky_relu": 8, "gelu": 70}
# What one hidden layer's normalisation, or its residual connection, adds to both passes.
NORMALISATION_CALL_COUNT, NORMALISATION_OPERATION_COUNT = 25, 14  # operations are per unit
RESIDUAL_CALL_COUNT, RESIDUAL_OPERATION_COUNT = 5, 4

MAX_RECORDED_BYTES = 10e6  # of parameters, for all the runs of one experiment
MIN_RECORD_COUNT = 12
# The data is copied as it is chosen, split, standardised, sent to a worker and solved exactly.
DATA_COPY_COUNT = 7
SWEEP_VALUE_COPY_COUNT = 3  # additional copies for each value of a sweep


def estimate_cost(configs: Sequence[RunConfig]) -> Cost:
    """Return the estimated time and memory to train and score `configs`, excluding the data."""
    return Cost(sum(map(_estimate_seconds, configs)), sum(map(_estimate_bytes, configs)) / 1e6)


def estimate_cost_with_data(data: Dataset, configs: Sequence[RunConfig]) -> Cost:
    """Return the estimated cost of `configs`, including the memory for `data`."""
    cost = estimate_cost(configs)
    return Cost(cost.seconds, cost.megabytes + estimate_data_megabytes(_count_cells(data)))


def estimate_sweep_cost(
    stacked_configs: Sequence[RunConfig], frames: Sequence[tuple[Dataset, Sequence[RunConfig]]]
) -> Cost:
    """Return the estimated cost of training and rendering a sweep.

    `frames` has the data and configs of each value, and `stacked_configs` those configs merged.
    """
    cost, cell_counts = estimate_cost(stacked_configs), [_count_cells(data) for data, _ in frames]
    parameter_count = sum(
        config.model.objective.n_params for _, configs in frames for config in configs
    )
    render_seconds = (
        len(frames) * SWEEP_FRAME_SECONDS
        + parameter_count * SWEEP_FRAME_POINT_COUNT * MULTIPLY_ADD_SECONDS
    )
    data_megabytes = (
        estimate_data_megabytes(max(cell_counts))
        + SWEEP_VALUE_COPY_COUNT * 8 * sum(cell_counts) / 1e6
    )
    return Cost(cost.seconds + render_seconds, cost.megabytes + data_megabytes)


def _count_cells(data: Dataset) -> int:
    return sum(x.size + y.size for x, y in data.splits.values())


def estimate_data_megabytes(cell_count: int) -> float:
    """Return the memory for all the copies of a data set of `cell_count` float64 values."""
    return DATA_COPY_COUNT * 8 * cell_count / 1e6


def limit_recorded_steps(
    configs: Sequence[RunConfig],
    max_bytes: float = MAX_RECORDED_BYTES,
    max_record_count: float = np.inf,
) -> list[RunConfig]:
    """Return `configs` with their recorded steps subsampled to fit in `max_bytes` in total.

    Each is also limited to `max_record_count`, but never to fewer than `MIN_RECORD_COUNT`. This
    reduces the number of frames, and does not affect the final result.
    """
    recorded_bytes = sum(
        _count_records(config) * config.run_count * _count_parameter_bytes(config)
        for config in configs
    )

    def subsample_records(config: RunConfig) -> RunConfig:
        count = max(
            MIN_RECORD_COUNT,
            int(min(_count_records(config) * max_bytes / recorded_bytes, max_record_count)),
        )
        if config.recorded_steps is None or count >= len(config.recorded_steps):
            return config
        # Keep the last two records, which are needed to report the last change.
        kept_indices = np.linspace(0, len(config.recorded_steps) - 2, count - 1).round().astype(int)
        return replace(config, recorded_steps=config.recorded_steps[[*kept_indices, -1]])

    return list(map(subsample_records, configs))


def _count_records(config: RunConfig) -> int:
    return DEFAULT_RECORD_COUNT if config.recorded_steps is None else len(config.recorded_steps)


def _count_parameter_bytes(config: RunConfig) -> int:
    return config.model.objective.n_params * config.model.objective.dtype.itemsize


def _estimate_seconds(config: RunConfig) -> float:
    """Return the estimated time to train and score `config`."""
    objective, n_params = config.model.objective, config.model.objective.n_params
    if isinstance(config.optimizer, Search):
        evaluations = config.max_evaluations or config.step_count * 2.5
        overhead = 10 * NUMPY_CALL_SECONDS
        if isinstance(config.optimizer, NelderMead):
            evaluations += n_params  # for its first simplex
            overhead += 20 * NUMPY_CALL_SECONDS + 3 * n_params**2 * ELEMENTWISE_SECONDS
        elif isinstance(config.optimizer, LBFGS):
            overhead += 60 * (NUMPY_CALL_SECONDS + n_params * ELEMENTWISE_SECONDS)
        evaluation_seconds = _estimate_evaluation_seconds(objective, 1, objective.n_rows)
        training = config.run_count * (
            evaluations * evaluation_seconds + config.step_count * overhead
        )
    else:
        point_count = config.batches.size if config.batches else objective.n_rows
        update = 10 * (NUMPY_CALL_SECONDS + config.run_count * n_params * ELEMENTWISE_SECONDS)
        training = config.step_count * (
            _estimate_evaluation_seconds(objective, config.run_count, point_count) + update
        )
    # Scoring and drawing pass each record through the data about once more.
    base_objective = unwrap_objective(objective)
    held_out_problems = filter(None, (config.model.validation, config.model.test))
    row_count = objective.n_rows + sum(problem.n_rows for problem in held_out_problems)
    scoring = (
        _estimate_evaluation_seconds(
            base_objective, config.run_count * _count_records(config), row_count
        )
        / 2
    )
    if early_stopping := config.early_stopping:
        check = (
            EARLY_STOP_CHECK_SECONDS
            + _estimate_evaluation_seconds(
                base_objective, config.run_count, early_stopping.validation.n_rows
            )
            / 2
        )
        scoring += config.step_count / early_stopping.every * check
    return training + scoring


def _estimate_evaluation_seconds(objective: Objective, run_count: int, point_count: int) -> float:
    """Return the estimated time of one loss and gradient evaluation."""
    inner = unwrap_objective(objective)
    edit_seconds = 30 * NUMPY_CALL_SECONDS if isinstance(objective, EditedGradient) else 0
    if isinstance(inner, Surface):
        return (
            inner.node_count * (NUMPY_CALL_SECONDS + 5 * run_count * ELEMENTWISE_SECONDS) / 2
            + edit_seconds
        )
    if not isinstance(inner, Problem):
        return 6 * NUMPY_CALL_SECONDS + run_count * inner.n_params * (
            20 * ELEMENTWISE_SECONDS + inner.n_params * MULTIPLY_ADD_SECONDS
        )
    network = inner.network
    operation_count = (
        sum(network.hidden) * ACTIVATION_OPERATION_COUNTS.get(network.activation, 6)
        + network.sizes[0]
    )
    operation_count += network.sizes[-1] * (60 if inner.criterion.is_classification else 4)
    per_point = (
        (operation_count * ELEMENTWISE_SECONDS + 3 * network.n_params * MULTIPLY_ADD_SECONDS)
        * inner.dtype.itemsize
        / 8
    )
    per_layer = (
        20 if network.activation == "gelu" else 7
    ) * NUMPY_CALL_SECONDS + 0.4 * run_count * NUMPY_CALL_SECONDS
    call_seconds = (
        (len(network.sizes) - 1) * per_layer * (1 + point_count // inner.tile_point_count)
    )
    if objective.is_random_in_training:
        call_seconds += (
            len(network.hidden) * 10 * NUMPY_CALL_SECONDS
            + sum(network.hidden) * point_count * RANDOM_NUMBER_SECONDS
        )
        per_point += 4 * sum(network.hidden) * ELEMENTWISE_SECONDS
    return (
        call_seconds
        + run_count * (point_count * per_point + 4 * network.n_params * ELEMENTWISE_SECONDS)
        + _estimate_layer_option_seconds(inner, run_count * point_count)
        + edit_seconds
    )


def _list_layer_option_widths(network: Network) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the widths of the normalised layers, and those of the residual layers."""
    normalised = network.hidden if network.normalisation else ()
    return normalised, tuple(compress(network.hidden, network.layout.is_residual))


def _estimate_layer_option_seconds(problem: Problem, point_count: int) -> float:
    """Return the time that normalisation and residual connections add to one evaluation."""
    normalised, residual = _list_layer_option_widths(problem.network)
    call_count = len(normalised) * NORMALISATION_CALL_COUNT + len(residual) * RESIDUAL_CALL_COUNT
    operation_count = point_count * (
        sum(normalised) * NORMALISATION_OPERATION_COUNT + sum(residual) * RESIDUAL_OPERATION_COUNT
    )
    operation_seconds = ELEMENTWISE_SECONDS * problem.dtype.itemsize / 8
    return call_count * NUMPY_CALL_SECONDS + operation_count * operation_seconds


def _estimate_bytes(config: RunConfig) -> float:
    """Return the estimated peak memory of training `config`."""
    objective = config.model.objective
    # The records exist twice while they are gathered, and the optimizer holds a few more copies.
    copy_count = 2 * _count_records(config) + 10
    if config.early_stopping:  # both the full run and the run up to its best step are kept
        copy_count += 2 * _count_records(config)
    if isinstance(config.optimizer, NelderMead):
        copy_count += 2 * objective.n_params
    per_run = copy_count * (objective.n_params + 4)
    if isinstance(inner := unwrap_objective(objective), Problem):
        point_count = config.batches.size if config.batches else inner.n_rows
        # A unit has up to three buffers. Normalisation and a residual connection each add two.
        option_unit_count = sum(map(sum, _list_layer_option_widths(inner.network)))
        buffer_count = 3 * sum(inner.network.sizes[1:]) + 2 * option_unit_count
        per_run += buffer_count * min(inner.tile_point_count, point_count)
    return config.run_count * per_run * objective.dtype.itemsize
