"""The numbers that both the scenes and the report need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from data.dataset import Dataset
from engine.arrays import Array, Indices
from engine.formatting import format_percent
from engine.metrics import ThresholdCounts, compute_average_precision, compute_roc_auc
from pages.experiments.results import ExperimentResult, RunResult

from .settings import Settings

RATIO_LABELS = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}


def compute_log_odds(probabilities: ArrayLike) -> Array:
    """Return log(p / (1 − p)), the inverse of the sigmoid."""
    p = np.asarray(probabilities, float)
    return np.asarray(np.log(p / (1 - p)))


def format_ratio(ratio: float) -> str:
    """Return `ratio` as a percentage, or "n/a" if it has no cases and so is NaN."""
    return "n/a" if np.isnan(ratio) else format_percent(ratio)


@dataclass(frozen=True)
class ScoredPoints:
    """The evaluation split of a binary problem, with the trained model's logit at each point."""

    x: Array
    labels: Indices
    logits: Array

    @staticmethod
    def from_experiment(experiment: ExperimentResult[Settings]) -> ScoredPoints:
        """Score the evaluation split with the main run's final parameters."""
        result, data = experiment.main_result, experiment.data
        x, labels = data.splits[data.evaluation_split]
        logits = result.model.predict(result.run.final_params, x)[0, :, 0]
        return ScoredPoints(x, labels, np.nan_to_num(logits).astype(float))

    def count_outcomes(self, thresholds: ArrayLike) -> ThresholdCounts:
        """Return the counts at each of `thresholds`, which are probabilities."""
        return ThresholdCounts.from_scores(self.logits, self.labels, compute_log_odds(thresholds))

    @cached_property
    def curve(self) -> ThresholdCounts:
        """The counts along the ROC and precision-recall curves."""
        return ThresholdCounts.at_every_score(self.logits, self.labels)

    @property
    def roc_auc(self) -> float:
        """The area under the ROC curve. It is NaN if a class has no points."""
        return compute_roc_auc(self.curve)

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve. It is NaN without positive points."""
        return compute_average_precision(self.curve)


def predict_with_line(data: Dataset, x: Array) -> Array:
    """Return, at each of `x`, the least-squares line through the training labels of `data`."""
    mean, label_mean = data.x.mean(), data.y.mean()
    (slope,), *_ = np.linalg.lstsq(data.x - mean, data.y - label_mean)
    return np.asarray(label_mean + slope * (x - mean))


@np.errstate(all="ignore")
def compute_weight_norms(result: RunResult) -> Array:
    """Return ‖w‖ at each record of `result`, without the biases."""
    weights = result.run.params[:, 0, result.model.problem.network.is_weight.astype(bool)]
    return np.asarray(np.linalg.norm(weights.astype(float), axis=1))
