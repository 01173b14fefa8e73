"""Score a run's result on a scale that is the same for every task."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data.dataset import DataSplit
from engine.diagnosis.evidence import RunEvidence
from engine.diagnosis.runner import build_median_evidence
from engine.divergence import is_at_least_half
from engine.inspection import compute_confusion_matrices, compute_recalls
from pages.experiments.results import RunResult

# Thresholds on `Score.normalised_error`.
MAX_ACCEPTABLE_ERROR = 0.15  # a run that ends above it is worth fixing
TARGET_ERROR = 0.05
ERROR_TOLERANCE = 0.01
_MAX_USEFUL_ERROR = 0.7
_EXTREME_ERROR_FACTOR = 4
OVERFITTING_GAP_THRESHOLD = 0.1  # between the training points and unseen ones


class Score(NamedTuple):
    """The quality of a run. With several seeds, each field is the median."""

    metric_value: float  # the value in a fix button's label
    # The remaining fraction: of misclassified points for a classifier, of the variance for a fit,
    # and of the initial loss gap if the minimum loss is known.
    normalised_error: float
    loss: float

    def is_better_than(self, old: Score) -> bool:
        """Return whether the loss is below `old.loss` and the error is substantially lower."""
        gain = old.normalised_error - self.normalised_error
        return self.loss < old.loss and gain > min(TARGET_ERROR, old.normalised_error / 4)

    def generalises_better_than(self, old: Score) -> bool:
        """Return whether the loss fell by a quarter, without higher error or underfitting."""
        is_useful = self.normalised_error < _MAX_USEFUL_ERROR or self.reduces_extreme_error(old)
        return self.loss < 0.75 * old.loss and is_useful and not self.is_worse_than(old)

    def reduces_extreme_error(self, old: Score) -> bool:
        """Return whether `old` was far worse than guessing, and this loss is far lower."""
        return (
            old.normalised_error > _EXTREME_ERROR_FACTOR
            and self.loss < old.loss / _EXTREME_ERROR_FACTOR
        )

    def is_worse_than(self, old: Score) -> bool:
        """Return whether the error exceeds that of `old` by over half of `ERROR_TOLERANCE`."""
        return self.normalised_error > old.normalised_error + ERROR_TOLERANCE / 2

    def exceeds_noise(self, old: Score, point_count: int) -> bool:
        """Whether the loss is below `old.loss` by more than one standard error.

        The log of the ratio of two mean squared errors on n points has a standard error of
        about 2/√n.
        """
        return bool(self.loss * np.exp(2 / np.sqrt(point_count)) < old.loss)

    def meets_target(self, old: Score) -> bool:
        """Return whether this beats `old`, at least halves its error and meets `TARGET_ERROR`."""
        return self.is_better_than(old) and self.normalised_error <= min(
            TARGET_ERROR, old.normalised_error / 2
        )


FAILED_SCORE = Score(np.inf, np.inf, np.inf)


@dataclass(frozen=True)
class Scorer:
    """Scores a regression by its loss and a classifier by its accuracy, on the data `split`."""

    split: DataSplit

    @np.errstate(all="ignore")
    def score_result(self, result: RunResult, record: int = -1) -> Score:
        """Return the score at index `record`. A diverged run has an infinite error and loss."""
        displayed_result = result.with_mean_losses() if result.has_incomparable_sums else result
        loss = _compute_median(displayed_result.losses_by_split[self.split][record])
        if record and is_at_least_half(result.run.diverged):
            return FAILED_SCORE._replace(metric_value=loss)
        return Score(loss, _compute_median(self._compute_normalised_errors(result, record)), loss)

    def _compute_normalised_errors(self, result: RunResult, record: int) -> np.ndarray:
        problem = result.model.problems[self.split]
        if not problem.criterion.is_classification:
            variance = result.model.loss_unit * (problem.y.var() or np.mean(problem.y**2) or 1)
            point_count = 1 if problem.criterion.is_averaged else problem.n_rows
            return np.asarray(result.losses_by_split[self.split][record] / (variance * point_count))
        if problem.class_weights is None:
            return 1 - problem.accuracy(result.run.params[record])
        confusions = compute_confusion_matrices(problem, result.run.params[record])
        return np.array([1 - np.nanmean(compute_recalls(confusion)) for confusion in confusions])


@dataclass(frozen=True)
class KnownMinimumScorer(Scorer):
    """Scores a surface or a linear model by its loss in excess of `minimum_loss`."""

    minimum_loss: float
    initial_loss_gap: float

    def _compute_normalised_errors(self, result: RunResult, record: int) -> np.ndarray:
        return np.asarray((result.losses[record] - self.minimum_loss) / self.initial_loss_gap)


@dataclass(frozen=True)
class RecallScorer(Scorer):
    """Scores a classifier by its lowest recall, because loss and accuracy hide a rare class."""

    @np.errstate(all="ignore")
    def score_result(self, result: RunResult, record: int = -1) -> Score:
        """Return the score of the lowest per-class recall at index `record`."""
        confusions = compute_confusion_matrices(
            result.model.problems[self.split], result.run.params[record]
        )
        recall = _compute_median(
            np.array([np.nanmin(compute_recalls(confusion)) for confusion in confusions])
        )
        return Score(recall, 1 - recall, 1 - recall)


def build_run_evidence(result: RunResult) -> RunEvidence:
    """Return the diagnosis rules' evidence for the median seed of `result`."""
    return build_median_evidence(result.model.objective, result.run, result.model.loss_unit)


def has_residual_pattern(evidence: RunEvidence) -> bool:
    """Return whether the residuals in `evidence` have a pattern that noise does not explain."""
    return evidence.unlearned_fraction > TARGET_ERROR / 2


def _compute_median(values: np.ndarray) -> float:
    """Return the median of `values`, with NaN counted as infinity."""
    return float(np.median(np.where(np.isnan(values), np.inf, values)))
