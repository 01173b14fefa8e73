"""Evaluation of the advice on one run of a family."""

from typing import Any, NamedTuple

import numpy as np

from data.dataset import DataSplit
from pages.experiments.results import ExperimentResult, RunResult
from tests.support.diagnosis_families.family import (
    HEALTHY,
    RunFamily,
    compute_result_advice,
    train_with_fix,
)

MAX_LOSS_RATIO = 0.9  # a fix must reduce the loss below this fraction of the baseline


class DiagnosisEvaluation(NamedTuple):
    """Whether the advice named the expected finding, and whether its fix lowered the loss."""

    finding_name: str  # the first finding, or HEALTHY
    is_correct: bool
    is_improved: bool


def _get_evaluation_losses(result: RunResult) -> np.ndarray:
    return result.losses_by_split.get(DataSplit.TEST, result.losses)


def _compute_final_loss(result: RunResult) -> float:
    """Return the median of the last three recorded losses, on the test set if there is one."""
    return float(np.median(_get_evaluation_losses(result)[-3:]))


def evaluate_diagnosis(family: RunFamily, experiment: ExperimentResult[Any]) -> DiagnosisEvaluation:
    """Compare the advice for `experiment` with the finding of `family`, and train its fix."""
    advice = compute_result_advice(experiment)
    finding_name = str(advice.finding.name) if advice else HEALTHY
    if finding_name != family.expected_finding or not (advice and advice.fix):
        return DiagnosisEvaluation(finding_name, finding_name == family.expected_finding, False)
    before, after = experiment.main_result, train_with_fix(experiment, advice.fix).main_result
    # Avoiding divergence is not enough: the fix must also improve on the initial loss.
    baseline_loss = min(
        _compute_final_loss(before), float(np.median(_get_evaluation_losses(before)[0]))
    )
    return DiagnosisEvaluation(
        finding_name,
        True,
        not after.run.diverged.any()
        and _compute_final_loss(after) < MAX_LOSS_RATIO * baseline_loss,
    )
