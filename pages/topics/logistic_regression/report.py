"""Compute this topic's metrics, and describe its results."""

import numpy as np

from engine.formatting import format_count, format_number
from pages.experiments.reports.metrics import Metric, Report, RunMetrics
from pages.experiments.reports.scores import compute_split_metrics
from pages.experiments.reports.sentences import describe_loss_progress, describe_unstable_runs
from pages.experiments.results import ExperimentResult, RunResult
from pages.text.escaping import escape_markdown

from .evaluation import (
    RATIO_LABELS,
    ScoredPoints,
    compute_weight_norms,
    format_ratio,
    predict_with_line,
)
from .settings import Settings
from .training import has_two_parameters, is_binary


@np.errstate(all="ignore")
def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return the losses and accuracies, and sentences on what the selected view is about."""
    settings, data, result = experiment.settings, experiment.data, experiment.main_result
    norm = Metric("weight_norm", "Size of the weights ‖w‖", compute_weight_norms(result)[-1])
    metrics = [*compute_split_metrics(result), norm]
    if settings.view == "threshold" and is_binary(data):
        points = ScoredPoints.from_experiment(experiment)
        # The accuracies of `metrics` are those at a threshold of 0.5.
        metrics = [metric for metric in metrics if not metric.is_fraction]
        metrics += _compute_threshold_metrics(experiment, points)
        sentences = [*_describe_outcomes(experiment, points), *describe_unstable_runs([result])]
    elif experiment.auxiliary_results:
        sentences = list(map(_describe_loss_function, experiment.all_results))
    else:
        sentences = describe_loss_progress([result], f"{result.evaluation_split} loss")
        if settings.view == "weights":
            sentences.append(_describe_weight_norms(result))
        elif has_two_parameters(data) and not result.run.diverged.any():
            sentences += _describe_sigmoid(experiment)
        elif len(data.feature_names) != 2:  # with two, the panel's title has the accuracy
            split = result.evaluation_split
            (accuracy,) = result.model.problems[split].accuracy(result.run.final_params)
            sentences.append(f"The {split} accuracy is {format_ratio(accuracy)}.")
    return Report(" ".join(sentences), (RunMetrics.from_result(result, *metrics),))


def compute_goal_quantities(experiment: ExperimentResult[Settings]) -> dict[str, float]:
    """Return the evaluation split's precision and recall at the threshold, for two classes."""
    if not is_binary(experiment.data):
        return {}
    counts = ScoredPoints.from_experiment(experiment).count_outcomes(experiment.settings.threshold)
    return {"precision": float(counts.precision[0]), "recall": float(counts.recall[0])}


def _compute_threshold_metrics(
    experiment: ExperimentResult[Settings], points: ScoredPoints
) -> list[Metric]:
    """Return the ratios at the current threshold, and the areas under the two curves."""
    split, counts = (
        experiment.data.evaluation_split,
        points.count_outcomes(experiment.settings.threshold),
    )
    ratios = [(name, label, getattr(counts, name)[0], True) for name, label in RATIO_LABELS.items()]
    areas = [
        ("roc_auc", "ROC AUC", points.roc_auc, False),
        ("average_precision", "Precision-recall AUC", points.average_precision, False),
    ]
    return [
        Metric(
            f"{split}_{name}",
            f"{label} ({split} set)",
            "n/a" if np.isnan(value) else value,
            is_fraction=is_fraction,
        )
        for name, label, value, is_fraction in (*ratios, *areas)
    ]


def _describe_outcomes(experiment: ExperimentResult[Settings], points: ScoredPoints) -> list[str]:
    """Return sentences on the outcomes at the current threshold, and on the majority baseline."""
    data, threshold = experiment.data, experiment.settings.threshold
    counts, class_counts = points.count_outcomes(threshold), np.bincount(points.labels, minlength=2)
    false_positives = format_count(int(counts.false_positives[0]), "false positive")
    names = list(map(escape_markdown, data.class_names))
    return [
        f"At a threshold of {format_number(threshold)}, the model finds "
        f"{counts.true_positives[0]:,} of the {class_counts[1]:,} {data.evaluation_split} points "
        f"of class **{names[1]}**, with {false_positives}.",
        f"Always predicting **{names[class_counts.argmax()]}** would have an accuracy of "
        f"{format_ratio(class_counts.max() / class_counts.sum())}.",
    ]


def _describe_loss_function(result: RunResult) -> str:
    problem = result.model.problem
    if result.run.diverged.any():
        return f"**{problem.criterion.label}** diverged at step {result.run.stop_steps[0]:,}."
    first, last = map(format_number, result.losses[[0, -1], 0])
    accuracy = format_ratio(problem.accuracy(result.run.final_params)[0])
    return (
        f"**{problem.criterion.label}** went from {first} to {last}, "
        f"and its training accuracy is {accuracy}."
    )


def _describe_weight_norms(result: RunResult) -> str:
    steps, norms = result.run.steps, compute_weight_norms(result)
    middle = int(np.searchsorted(steps, steps[-1] // 2, side="right")) - 1
    return (
        f"The size of the weights, ‖w‖, was {format_number(norms[middle])} at step "
        f"{steps[middle]:,}, and is {format_number(norms[-1])} at the end."
    )


def _describe_sigmoid(experiment: ExperimentResult[Settings]) -> list[str]:
    """Return sentences on the decision boundary of one feature, and on any straight line."""
    data, result, sentences = experiment.data, experiment.main_result, []
    bias, weight = result.model.compute_coefficients(result.run.final_params)[0]
    if np.isfinite(boundary := -bias / weight):
        sentences.append(
            f"The probability of **{escape_markdown(data.class_names[1])}** is 0.5 where "
            f"{escape_markdown(data.feature_names[0])} is {format_number(boundary)}."
        )
    if experiment.settings.show_line:
        line = predict_with_line(data, data.x)
        sentences.append(
            f"On the training points, linear regression predicts from "
            f"{format_number(line.min(), 2)} to {format_number(line.max(), 2)}."
        )
    return sentences
