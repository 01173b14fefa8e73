"""Compute this topic's metrics, and describe its results."""

import numpy as np

from engine.basins import UNCONVERGED_BASIN, find_basins
from engine.formatting import format_number
from engine.objective import unwrap_objective
from engine.optimizers import Scan
from engine.problem import Problem
from engine.quadratic import Quadratic
from pages.charts.palette import Style
from pages.experiments.reports.metrics import Metric, Report, RunMetrics, SweepMetric
from pages.experiments.reports.sentences import (
    build_rate_limit_metric,
    describe_budget_deviations,
    describe_loss_progress,
    describe_unstable_runs,
)
from pages.experiments.results import ExperimentResult, RunResult

from .settings import Settings, get_plot_bounds, is_regression_surface


def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return each run's final loss and parameters, with the exact solution for a regression."""
    settings, results = experiment.settings, experiment.run_results
    if settings.scan:
        return _build_scan_report(experiment)
    if settings.view == "losses":
        return _build_loss_comparison_report(experiment)
    sentences = [
        *describe_loss_progress(results, "loss"),
        *describe_budget_deviations(results, settings.progress_axis),
    ]
    if settings.view == "basins":
        sentences += _describe_basins(experiment)
    run_metrics = tuple(_build_run_metrics(result, settings) for result in results)
    shared_metrics: tuple[Metric, ...] = ()
    if is_regression_surface(settings):
        shared_metrics = _build_exact_solution_metrics(experiment.main_result)
        if settings.loss == "mse":  # only a quadratic has an exact limit
            shared_metrics += (build_rate_limit_metric(results),)
    return Report(" ".join(sentences), run_metrics, shared_metrics)


def _build_run_metrics(result: RunResult, settings: Settings) -> RunMetrics:
    """Return the final loss, the final parameters and the evaluation count."""
    model = result.model
    final_params = zip(
        model.parameter_names, model.unscale_params(result.run.final_params[0]), strict=True
    )
    return RunMetrics.from_result(
        result,
        Metric("loss", "Loss", result.losses[-1, 0], 4),
        *(Metric(name, name, value, 4) for name, value in final_params),
        Metric(
            "evaluations",
            "Evaluations",
            int(result.run.evaluations[0]),
            is_headline=not is_regression_surface(settings),
        ),
    )


def _build_exact_solution_metrics(result: RunResult) -> tuple[Metric, ...]:
    """Return a metric for each parameter at the minimum of the loss, in the data's units."""
    model = result.model
    exact_params = zip(
        model.custom_parameter_names,
        _zero_rounding_errors(model.unscale_params(model.minimum)),
        strict=True,
    )
    return tuple(Metric(name, f"Exact {name}", value, 4) for name, value in exact_params)


def find_best_slope(experiment: ExperimentResult[Settings]) -> tuple[float, float]:
    """Return the W with the lowest loss of those that a scan tries, and that loss."""
    settings, model = experiment.settings, experiment.main_result.model
    start = experiment.main_result.run.params[0]
    # The loss is convex, so the best slope is one of the two beside its minimum.
    steps = np.floor((model.minimum - start) / settings.scan_spacing) + np.array([[0], [1]])
    slopes = Scan(settings.scan_spacing).compute_value(start, steps.clip(0, settings.steps))
    losses = model.problem.loss(slopes)
    return model.unscale_params(slopes[losses.argmin()]).item(), losses.min().item()


def compute_sweep_metrics(experiment: ExperimentResult[Settings]) -> list[SweepMetric]:
    """Return the loss at a scan's best slope, not at its last one. Without a scan, return []."""
    if not experiment.settings.scan:
        return []
    _, loss = find_best_slope(experiment)
    return [SweepMetric("loss", "loss at the best W", loss, Style(), is_selection_metric=True)]


def _build_scan_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return the report of a scan: its best slope and that slope's loss."""
    main_result, (slope, loss) = experiment.main_result, find_best_slope(experiment)
    text = (
        f"Of {experiment.settings.steps + 1:,} slopes tried, W = {format_number(slope, 4)} has the "
        f"lowest loss, {format_number(loss, 4)}."
    )
    metrics = Metric("loss", "Loss", loss, 4), Metric("W", "W", slope, 4)
    return Report(
        text,
        (RunMetrics.from_result(main_result, *metrics),),
        _build_exact_solution_metrics(main_result),
    )


def _build_loss_comparison_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return the report of the view "losses": the slope that each loss leads to."""
    settings, data, results = experiment.settings, experiment.data, experiment.auxiliary_results
    exact_slopes = (result.model.unscale_params(result.model.minimum)[0] for result in results)
    sentences = [
        "The best slope is {} for **squared error**, {} for **absolute error** and {} for the "
        "**Huber loss**.".format(*(format_number(slope) for slope in exact_slopes))
    ]
    if settings.has_outlier:
        network = experiment.main_result.model.problem.network
        slope = Quadratic(Problem(network, data.x[:-1], data.y[:-1])).minimum[0]
        sentences.append(f"Without the outlier, it is {format_number(slope)} for squared error.")
    sentences += describe_unstable_runs(results)
    final_slopes = tuple(
        Metric(
            f"W_{result.model.problem.loss_name}",
            f"Final W: {result.label}",
            result.model.unscale_params(result.run.final_params[0])[0],
        )
        for result in results
    )
    run_metrics = tuple(_build_run_metrics(result, settings) for result in experiment.run_results)
    return Report(" ".join(sentences), run_metrics, final_slopes)


def _describe_basins(experiment: ExperimentResult[Settings]) -> list[str]:
    """Return sentences that count the basin map's minima, unconverged runs and diverged runs."""
    (grid_result,), ((left, right), _) = (
        experiment.auxiliary_results,
        get_plot_bounds(experiment.settings),
    )
    basins = find_basins(
        unwrap_objective(grid_result.model.objective), grid_result.run, right - left
    )
    minima_text = "1 minimum" if len(basins.minima) == 1 else f"{len(basins.minima)} minima"
    summary = (
        f"From {grid_result.config.run_count:,} starts, **{grid_result.label}** found "
        f"{minima_text}; "
        f"{np.sum(basins.basin_indices == UNCONVERGED_BASIN):,} had not converged by the end, and "
        f"{grid_result.run.diverged.sum():,} diverged."
    )
    if experiment.settings.gradient_edit == "noise":
        return [summary, "The runs of the map have no noise in their gradients."]
    return [summary]


def _zero_rounding_errors(values: np.ndarray) -> np.ndarray:
    """Return `values` with entries below 1e-14 of the largest magnitude set to 0, for display."""
    return np.where(np.abs(values) < 1e-14 * np.abs(values).max(), 0, values)
