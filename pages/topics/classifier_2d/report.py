"""Compute this topic's metrics, and describe its results."""

import numpy as np

from engine.formatting import format_number, format_percent
from engine.losses import softmax
from pages.experiments.reports.metrics import Report, RunMetrics
from pages.experiments.reports.scores import compute_split_metrics, describe_correct_counts
from pages.experiments.reports.sentences import describe_early_stopping, describe_unstable_runs
from pages.experiments.results import ExperimentResult
from pages.text.escaping import escape_markdown

from .settings import Settings


@np.errstate(all="ignore")
def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return the losses and accuracies, and the prediction at the probe point if one is set."""
    main_result = experiment.main_result
    sentences = [
        describe_correct_counts(main_result),
        *describe_early_stopping(main_result, "epoch"),
        *describe_unstable_runs([main_result]),
    ]
    if len(experiment.settings.probe_point) == 2:
        sentences.append(_describe_probe_point(experiment))
    return Report(
        " ".join(sentences),
        (RunMetrics.from_result(main_result, *compute_split_metrics(main_result)),),
    )


def _describe_probe_point(experiment: ExperimentResult[Settings]) -> str:
    """Return a sentence with the predicted class of the probe point, and its probability."""
    main_result, point = experiment.main_result, experiment.settings.probe_point
    logits = main_result.model.predict(main_result.run.final_params, np.array([point]))[0, 0]
    probabilities = softmax(np.nan_to_num(logits))
    class_name = escape_markdown(experiment.data.class_names[probabilities.argmax()])
    coordinates = ", ".join(format_number(value, 4) for value in point)
    probability = format_percent(probabilities.max())
    return f"It puts ({coordinates}) in class **{class_name}**, with probability {probability}."
