"""Compute this topic's metrics, and describe its results."""

import numpy as np

from engine.arrays import Array
from engine.batches import Batches
from engine.formatting import format_number, format_subscript
from engine.optimizers import FixedRate
from pages.experiments.reports.metrics import Metric, Report, RunMetrics
from pages.experiments.reports.sentences import (
    build_rate_limit_metric,
    describe_budget_deviations,
    describe_loss_progress,
)
from pages.experiments.results import ExperimentResult, RunResult
from pages.experiments.run_config import RunConfig

from .settings import Settings
from .training import MAX_MAP_LEARNING_RATE_RATIO


def find_momentum_map_point(settings: Settings, config: RunConfig) -> tuple[float, float] | None:
    """Return the run's (learning rate, momentum), or None if the momentum map has no such run."""
    is_constant = isinstance(config.optimizer, FixedRate) and not config.optimizer.schedule
    matches_map_optimizer = (
        settings.optimizer in ("gd", "momentum") and is_constant and not config.batches
    )
    if (
        not matches_map_optimizer
        or settings.learning_rate
        > MAX_MAP_LEARNING_RATE_RATIO * config.model.quadratic.max_stable_rate
    ):
        return None
    return settings.learning_rate, settings.momentum if settings.optimizer == "momentum" else 0.0


def compute_no_intercept_loss(result: RunResult) -> Array:
    """Return the mean squared error at each record, with θ₀ omitted from the prediction."""
    model, params = result.model, np.array(result.run.params[:, 0])
    params[:, -1] -= model.compute_coefficients(params)[:, 0]
    return model.quadratic.loss(params) * model.loss_unit


def sample_batch_gradients(result: RunResult, params: Array, count: int) -> Array:
    """Return the gradients of `count` other batches at `params`: `(count, len(params), n)`."""
    problem, batches = result.model.problem, result.config.batches
    assert batches is not None
    batch_rows = Batches(batches.size, batches.seed + 1, batches.sampling).iterate_rows(
        problem.n_rows
    )
    return np.array([problem.loss_and_gradient(params, next(batch_rows))[1] for _ in range(count)])


def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return each run's metrics, with the minimum loss, condition number and rate limit."""
    settings, main_result, results = (
        experiment.settings,
        experiment.main_result,
        experiment.run_results,
    )
    sentences = [
        *describe_loss_progress(results, "loss"),
        *describe_budget_deviations(results, settings.progress_axis),
    ]
    if len(results) == 1:
        sentences += _describe_loss_fluctuation(main_result)
    if settings.view == "map" and not find_momentum_map_point(settings, main_result.config):
        max_rate = MAX_MAP_LEARNING_RATE_RATIO * main_result.model.quadratic.max_stable_rate
        sentences.append(
            f"**{main_result.label}** with your settings is not on the map, which shows "
            "Momentum with all the data in each step and no learning-rate schedule, up to a "
            f"learning rate of {format_number(max_rate)}."
        )
    quadratic = main_result.model.quadratic
    shared_metrics = (
        Metric("least", "Least possible", quadratic.min_loss * main_result.model.loss_unit, 4),
        Metric("condition", "Condition number", quadratic.condition_number),
        build_rate_limit_metric(results),
    )
    return Report(" ".join(sentences), tuple(map(_build_run_metrics, results)), shared_metrics)


def _build_run_metrics(result: RunResult) -> RunMetrics:
    """Return the final loss and the first three coefficients."""
    thetas = result.model.compute_coefficients(result.run.final_params[0])[:3]
    return RunMetrics.from_result(
        result,
        Metric("loss", "Loss", result.losses[-1, 0], 4),
        *(
            Metric(f"theta{i}", f"θ{format_subscript(i)}", theta, 4)
            for i, theta in enumerate(thetas)
        ),
    )


def _describe_loss_fluctuation(result: RunResult) -> list[str]:
    """Describe the minimum of a loss that rises again, or the late range of a mini-batch loss."""
    run, losses = result.run, result.losses[:, 0]
    if run.still_growing[0] and 0 < losses.argmin() < len(losses) - 1:
        return [
            f"Its lowest was {format_number(losses.min())}, at step {run.steps[losses.argmin()]:,}."
        ]
    if result.config.batches and not run.diverged[0]:
        late_losses = losses[run.steps >= 0.75 * run.steps[-1]]
        return [
            f"Over the last quarter it ranged from {format_number(late_losses.min())} to "
            f"{format_number(late_losses.max())}."
        ]
    return []
