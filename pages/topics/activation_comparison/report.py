"""Compute this topic's metrics, and describe its results."""

from dataclasses import replace

import numpy as np

from data.dataset import DataSplit
from engine.arrays import Array
from engine.formatting import format_number
from pages.experiments.reports.metrics import Metric, Report, RunMetrics
from pages.experiments.reports.sentences import (
    compute_median_loss,
    compute_median_score,
    describe_loss_progress,
    find_tied_results,
    format_run_labels,
    rank_results,
)
from pages.experiments.results import ExperimentResult, RunResult

from .settings import Settings


def fit_least_squares_plane(result: RunResult) -> tuple[Array, float]:
    """Return the least-squares plane's coefficients, and its loss on the evaluation split."""
    model = replace(
        result.model, objective=result.model.problem.replace_hidden_layers((), "linear")
    )
    optimal_params = model.quadratic.minimum
    evaluation_problem = result.model.problems[result.evaluation_split].replace_hidden_layers(
        (), "linear"
    )
    return model.compute_coefficients(optimal_params), float(
        evaluation_problem.loss(optimal_params[None])[0] * model.loss_unit
    )


def compute_loss_percentiles(result: RunResult) -> np.ndarray:
    """Return the 10th, 50th and 90th percentiles over seeds of the final evaluation loss.

    NaN and infinite losses count as 1e300.
    """
    return np.percentile(
        np.nan_to_num(result.evaluation_losses[-1], nan=1e300, posinf=1e300), [10, 50, 90]
    )


@np.errstate(all="ignore")
def compute_late_fluctuation(result: RunResult) -> float:
    """Return the evaluation loss's fluctuation over the second half of the records.

    This is the mean absolute change between records minus the absolute mean change (the trend),
    as a median over seeds.
    """
    changes = np.diff(result.evaluation_losses[len(result.evaluation_losses) // 2 - 1 :], axis=0)
    if not len(changes):
        return 0.0
    return float(np.median(np.abs(changes).mean(axis=0) - np.abs(changes.mean(axis=0))))


def find_median_seed_index(result: RunResult) -> int:
    """Return the index of the seed with the median final evaluation loss."""
    return int(
        np.argsort(result.evaluation_losses[-1], kind="stable")[result.config.run_count // 2]
    )


def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return a report that ranks the networks, with the least-squares plane as a baseline."""
    settings, results = experiment.settings, experiment.run_results
    part = experiment.main_result.evaluation_split
    sentences = describe_loss_progress(
        results, f"median {part} loss" if settings.seed_count > 1 else f"{part} loss"
    )
    if settings.seed_count >= 5 and len(rank_results(results)) > 1:
        sentences.insert(1, _describe_best_pair(*rank_results(results)[:2]))
    if grid_results := rank_results(experiment.auxiliary_results):
        lowest_loss, best_results = (
            format_number(compute_median_score(grid_results[0])),
            find_tied_results(grid_results[0], grid_results),
        )
        sentences.append(
            f"In the grid, the lowest is {lowest_loss} ({format_run_labels(best_results)})."
        )
    if any(result.before_rollback for result in results):
        sentences.append(
            "With early stopping, each curve ends where its validation loss was lowest."
        )
    plane_metric = Metric(
        f"plane_{part}", "Best plane", fit_least_squares_plane(experiment.main_result)[1]
    )
    return Report(
        " ".join(sentences),
        tuple(map(_build_run_metrics, results)),
        (plane_metric,),
        uses_run_name_labels=True,
    )


def _build_run_metrics(result: RunResult) -> RunMetrics:
    """Return the median final loss on each split, with the evaluation split first."""

    def build_loss_metric(part: DataSplit) -> Metric:
        label = (
            f"Median {part} loss" if result.config.run_count > 1 else f"{part.capitalize()} loss"
        )
        return Metric(part, label, compute_median_loss(result.losses_by_split[part][-1]))

    return RunMetrics.from_result(
        result,
        *map(build_loss_metric, dict.fromkeys([result.evaluation_split, *result.losses_by_split])),
    )


def _describe_best_pair(first: RunResult, second: RunResult) -> str:
    """Compare the two best runs by wins per seed, or by fluctuation if they are within 1%."""
    if compute_median_score(first) > 0.99 * compute_median_score(second):
        return (
            f"Late in the run, {first.label} fluctuates by "
            f"{format_number(compute_late_fluctuation(first), 2)} "
            f"and {second.label} by {format_number(compute_late_fluctuation(second), 2)}."
        )
    win_count = int(np.sum(first.evaluation_losses[-1] < second.evaluation_losses[-1]))
    return (
        f"{first.label} beats the second best, {second.label}, on {win_count} of "
        f"{first.config.run_count} seeds."
    )
