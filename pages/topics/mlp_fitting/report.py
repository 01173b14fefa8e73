"""Compute this topic's metrics, and describe its results."""

from dataclasses import dataclass, replace

import numpy as np

from data.dataset import DataSplit
from engine.arrays import Array
from pages.experiments.reports.metrics import Metric, Report, RunMetrics
from pages.experiments.reports.sentences import (
    STOP_REASON_LABELS,
    compute_median_loss,
    describe_budget_deviations,
    describe_early_stopping,
    describe_loss_progress,
)
from pages.experiments.results import ExperimentResult, RunResult
from pages.settings.field import PipelineStage
from pages.settings.schema import get_schema

from .presets import PRESETS
from .settings import Settings


@dataclass(frozen=True)
class ReferenceResult:
    """The result that Julia's Optim.jl printed for the same initial weights and optimizer."""

    loss: float
    evaluation_count: int
    note: str = ""


REFERENCE_RESULTS = {
    "rough": ReferenceResult(0.4490264, 125_002),
    "zero": ReferenceResult(0.5606501, 125_167),
    "nelder_mead": ReferenceResult(0.1169737, 14_040),
    "good": ReferenceResult(
        0.002965339,
        25_160,
        "Optim.jl's figure comes out only if one trial step overflows in the sigmoid's "
        "derivative. Ours does not overflow, so the two runs differ from there on.",
    ),
}


_SCHEMA = get_schema(Settings())


def find_reference_result(settings: Settings) -> ReferenceResult | None:
    """Return Optim.jl's result if `settings` train like a reference preset, or else None."""
    training_settings = _SCHEMA.restrict_to_stage(PipelineStage.TRAINING, settings)
    for name, reference in REFERENCE_RESULTS.items():
        if (
            _SCHEMA.restrict_to_stage(PipelineStage.TRAINING, PRESETS[name].settings)
            == training_settings
        ):
            return reference
    return None


def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return each run's losses, evaluation count and stop reason."""
    settings, main_result = experiment.settings, experiment.main_result
    quantity = f"{main_result.evaluation_split} loss" if main_result.has_evaluation_set else "loss"
    results = experiment.run_results
    if main_result.has_incomparable_sums:
        quantity, results = (
            f"{main_result.evaluation_split} loss per point",
            experiment.with_mean_losses().run_results,
        )
    sentences = describe_loss_progress(
        results, f"median {quantity}" if settings.seed_count > 1 else quantity
    )
    if len(results) == 1:
        sentences += describe_early_stopping(main_result, "step")
    sentences += describe_budget_deviations(results, settings.progress_axis)
    run_metrics = tuple(
        RunMetrics.from_result(
            result, *_build_loss_metrics(result, settings), *_build_termination_metrics(result)
        )
        for result in experiment.run_results
    )
    return Report(" ".join(sentences), run_metrics)


def _build_loss_metrics(result: RunResult, settings: Settings) -> list[Metric]:
    """Return the run's loss metrics.

    A summed loss is comparable only at an equal point count, so its mean is included too.
    """

    def build_metric(key: str, losses: Array, digits: int, label: str, median_label: str) -> Metric:
        return Metric(
            key,
            label if settings.seed_count == 1 else median_label,
            compute_median_loss(losses[-1]),
            digits,
        )

    mean_result, row_count = result.with_mean_losses(), result.model.problem.n_rows
    key = f"sum_of_{row_count}" if settings.loss == "sse" else "training"
    per_point_metric = build_metric(
        "training",
        mean_result.losses,
        4,
        "Training loss per point",
        "Median training loss per point",
    )
    if not result.has_evaluation_set:
        only_loss = build_metric(
            key, result.losses, 4 if settings.seed_count == 1 else 3, "Loss", "Median loss"
        )
        metrics = [replace(only_loss, is_only_loss=True)]
        if settings.seed_count > 1:
            final_losses = np.nan_to_num(result.losses[-1], nan=np.inf, posinf=np.inf)
            metrics.append(Metric(f"best_{key}", "Best loss", final_losses.min()))
            metrics.append(Metric(f"worst_{key}", "Worst loss", final_losses.max()))
        if settings.loss == "sse":
            metrics.append(replace(per_point_metric, is_headline=False))
        return metrics
    held_out_losses = [
        (part, part_losses)
        for part, part_losses in mean_result.losses_by_split.items()
        if part != DataSplit.TRAINING
    ]
    if settings.loss == "sse":
        return [
            *(
                build_metric(
                    part,
                    part_losses,
                    4,
                    f"{part.capitalize()} loss per point",
                    f"Median {part} loss per point",
                )
                for part, part_losses in held_out_losses
            ),
            per_point_metric,
            build_metric(
                key,
                result.losses,
                4,
                f"Training loss, summed over {row_count:,} points",
                f"Median training loss, summed over {row_count:,} points",
            ),
        ]
    return [
        *(
            build_metric(part, part_losses, 4, f"{part.capitalize()} loss", f"Median {part} loss")
            for part, part_losses in held_out_losses
        ),
        build_metric("training", mean_result.losses, 4, "Training loss", "Median training loss"),
    ]


def _build_termination_metrics(result: RunResult) -> list[Metric]:
    """Return the evaluation count and stop reason, or the maximum count for several seeds."""
    run = result.run
    if result.config.run_count > 1:
        return [Metric("evaluations", "Most evaluations of one seed", int(run.evaluations.max()))]
    return [
        Metric("evaluations", "Evaluations", int(run.evaluations[0])),
        Metric("stop", "Why it stopped", STOP_REASON_LABELS[run.stop_reasons[0]]),
    ]
