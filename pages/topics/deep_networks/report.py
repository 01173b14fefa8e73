"""Compute this topic's metrics, and describe its results."""

from dataclasses import replace

import numpy as np

from engine.formatting import format_percent
from pages.experiments.reports.metrics import Report, RunMetrics
from pages.experiments.reports.scores import compute_split_metrics
from pages.experiments.reports.sentences import describe_unstable_runs
from pages.experiments.results import ExperimentResult, RunResult

from .settings import Settings
from .training import list_run_settings


def build_report(experiment: ExperimentResult[Settings]) -> Report:
    """Return each run's accuracy as a sentence, and its losses and accuracies as metrics."""
    results = experiment.run_results
    sentences = [_describe_accuracy(result) for result in results if not result.run.diverged.any()]
    sentences += describe_unstable_runs(results)
    if experiment.settings in list_run_settings(experiment.settings)[1:]:
        sentences.append("The two runs have the same settings, so their curves coincide.")
    return Report(" ".join(sentences), tuple(map(_build_run_metrics, results)))


@np.errstate(all="ignore")
def _describe_accuracy(result: RunResult) -> str:
    split = result.evaluation_split
    accuracy = result.model.problems[split].accuracy(result.run.final_params)[0]
    return f"**{result.label}** ends with a {split} accuracy of {format_percent(accuracy)}."


def _build_run_metrics(result: RunResult) -> RunMetrics:
    """Return the losses as headline metrics. The accuracy is already in the report's text."""
    metrics = compute_split_metrics(result)
    return RunMetrics.from_result(
        result, *(replace(metric, is_headline=not metric.is_fraction) for metric in metrics)
    )
