"""Compute this topic's metrics, and describe its results."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.arrays import Array, Indices, Mask
from engine.bias_variance import ErrorDecomposition, decompose_error, measure_expected_error
from engine.formatting import format_count, format_number
from engine.inspection import compute_confusion_matrices, compute_recalls
from pages.charts.palette import BLUE, FOREGROUND_COLOUR, MUTED_COLOUR, ORANGE, Style
from pages.experiments.reports.metrics import Metric, Report, RunMetrics, SweepMetric
from pages.experiments.reports.scores import compute_split_metrics, describe_correct_counts
from pages.experiments.reports.sentences import describe_early_stopping, describe_unstable_runs
from pages.experiments.results import ExperimentResult
from pages.text.escaping import escape_markdown

from .settings import Settings

EVALUATION_POINTS = ((np.arange(200) + 0.5) / 200)[:, None]  # evenly spaced x in (0, 1)
# A class is rare if the largest class has more than this many times its points.
_MIN_IMBALANCE_RATIO = 3
# Gradient steps on |w| cross zero and never stop on it, so a smaller weight counts as zero.
ZERO_WEIGHT_TOLERANCE = 0.001


class ErrorComponent(NamedTuple):
    """The label and the style of one term of the bias-variance decomposition."""

    label: str
    style: Style


# Keyed by attribute name in `ErrorDecomposition`.
ERROR_COMPONENTS = {
    "bias_squared": ErrorComponent("bias²", Style(BLUE, shape="square")),
    "variance": ErrorComponent("variance", Style(ORANGE, shape="triangle-up")),
    "noise": ErrorComponent("noise", Style(MUTED_COLOUR, dashed=True, hollow=True, width=1.5)),
    "total": ErrorComponent("expected loss", Style(FOREGROUND_COLOUR)),
}


def predict_sample_fits(
    experiment: ExperimentResult[Settings], records: Indices | list[int]
) -> Array:
    """Return each sample's predictions at `EVALUATION_POINTS`: `(records, samples, points)`."""
    (result,) = experiment.auxiliary_results
    return np.array(
        [
            result.model.predict(result.run.params[record], EVALUATION_POINTS)[..., 0]
            for record in records
        ]
    )


def evaluate_true_curve(experiment: ExperimentResult[Settings]) -> Array:
    """Return the noise-free target at `EVALUATION_POINTS`."""
    assert experiment.data.true_function
    return experiment.data.true_function(EVALUATION_POINTS)


def decompose_final_error(experiment: ExperimentResult[Settings]) -> ErrorDecomposition:
    """Return the final fits' expected loss, decomposed into bias², variance and noise."""
    return decompose_error(
        predict_sample_fits(experiment, [-1])[0],
        evaluate_true_curve(experiment),
        experiment.settings.noise,
    )


def compute_sweep_metrics(experiment: ExperimentResult[Settings]) -> list[SweepMetric]:
    """Return the error components as sweep metrics, or [] outside the bias-variance view."""
    if not experiment.auxiliary_results:
        return []
    decomposition = decompose_final_error(experiment)
    return [
        SweepMetric(
            key, label, getattr(decomposition, key), style, is_selection_metric=key == "total"
        )
        for key, (label, style) in ERROR_COMPONENTS.items()
    ]


def build_bias_variance_metrics(experiment: ExperimentResult[Settings]) -> list[Metric]:
    """Return the error components, their sum, and the loss measured on fresh points."""
    decomposition, (fits,) = (
        decompose_final_error(experiment),
        predict_sample_fits(experiment, [-1]),
    )
    measured_loss = measure_expected_error(
        fits, evaluate_true_curve(experiment), experiment.settings.noise
    )
    return [
        Metric("bias_squared", "Bias²", decomposition.bias_squared),
        Metric("variance", "Variance", decomposition.variance),
        Metric("noise", "Noise", decomposition.noise),
        Metric("expected_loss", "Their sum", decomposition.total),
        Metric("measured_loss", "Loss on fresh points", measured_loss),
    ]


def describe_bias_variance(experiment: ExperimentResult[Settings]) -> list[str]:
    """Return sentences that compare bias² with the variance, or count the diverged runs."""
    (result,), decomposition = experiment.auxiliary_results, decompose_final_error(experiment)
    sample_count, point_count = result.config.run_count, len(experiment.data.y)
    if diverged_count := int(result.run.diverged.sum()):
        return [f"The run **diverged** on {diverged_count} of the {sample_count} samples."]
    bias, variance = (
        format_number(decomposition.bias_squared),
        format_number(decomposition.variance),
    )
    if decomposition.bias_squared > decomposition.variance:
        comparison = f"**bias²** ({bias}) adds more to the loss than the variance ({variance})"
    else:
        comparison = f"the **variance** ({variance}) adds more to the loss than bias² ({bias})"
    return [
        f"Over {sample_count} samples of {point_count:,} points, {comparison}.",
        *describe_early_stopping(result, "epoch"),
    ]


def find_zero_weights(weights: Array) -> Mask:
    """Return a mask of the `weights` that are within `ZERO_WEIGHT_TOLERANCE` of zero."""
    return np.abs(weights) < ZERO_WEIGHT_TOLERANCE


def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return the metrics of each split, preceded by bias and variance in that view."""
    main_result, metrics = experiment.main_result, compute_split_metrics(experiment.main_result)
    if experiment.auxiliary_results:
        metrics = build_bias_variance_metrics(experiment) + [
            replace(metric, is_headline=False) for metric in metrics
        ]
        return Report(
            " ".join(describe_bias_variance(experiment)),
            (RunMetrics.from_result(main_result, *metrics),),
        )
    if experiment.data.class_names:
        recall_sentences, lowest_recall = _summarise_recall(experiment)
        sentences, metrics = (
            [describe_correct_counts(main_result), *recall_sentences],
            [*metrics, lowest_recall],
        )
    else:
        sentences = [_describe_final_losses(experiment)]
    if experiment.settings.view == "coefficients":
        is_zero = find_zero_weights(main_result.run.final_params[0, :-1])
        count = int(is_zero.sum())
        sentences.append(
            f"Weights within {ZERO_WEIGHT_TOLERANCE} of zero: **{count} of {is_zero.size}**."
        )
        metrics = [*metrics, Metric("zero_weights", "Weights at zero", count)]
    sentences += [
        *describe_early_stopping(main_result, "epoch"),
        *describe_unstable_runs([main_result]),
    ]
    return Report(" ".join(sentences), (RunMetrics.from_result(main_result, *metrics),))


def _describe_final_losses(experiment: ExperimentResult[Settings]) -> str:
    """Return a sentence with the final training loss, and the evaluation loss if there is one."""
    main_result = experiment.main_result
    epochs = format_count(round(main_result.compute_progress("epochs")[-1], 1), "epoch")
    training_loss, points = (
        format_number(main_result.losses[-1, 0]),
        format_count(len(experiment.data.y), "training point"),
    )
    if not main_result.has_evaluation_set:
        return (
            f"After {epochs}, the loss is {training_loss} on {points}. "
            "No others are set aside to test on."
        )
    evaluation_loss = format_number(main_result.evaluation_losses[-1, 0])
    return (
        f"After {epochs}, the loss is {training_loss} on {points}, and {evaluation_loss} on the "
        f"{main_result.evaluation_split} set."
    )


def _summarise_recall(experiment: ExperimentResult[Settings]) -> tuple[list[str], Metric]:
    """Return sentences on the worst class and on any rare class, and the lowest recall metric."""
    main_result, part = experiment.main_result, experiment.main_result.evaluation_split
    (confusion,) = compute_confusion_matrices(
        main_result.model.problems[part], main_result.run.final_params
    )
    recalls, class_sizes = compute_recalls(confusion), confusion.sum(axis=1)
    worst_class, rarest_class = int(np.nanargmin(recalls)), int(class_sizes.argmin())
    described_classes = {worst_class} if recalls[worst_class] < 1 else set()
    if 0 < class_sizes[rarest_class] < class_sizes.max() / _MIN_IMBALANCE_RATIO:
        described_classes.add(rarest_class)
    sentences = [
        f"Of class **{escape_markdown(experiment.data.class_names[index])}**, it finds "
        f"{confusion[index, index]:,} of {format_count(class_sizes[index], f'{part} point')}."
        for index in sorted(described_classes, key=class_sizes.__getitem__)
    ]
    lowest_recall = Metric(
        f"lowest_{part}_recall",
        f"Lowest {part} recall",
        float(recalls[worst_class]),
        is_fraction=True,
    )
    return sentences, lowest_recall
