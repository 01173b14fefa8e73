"""Metrics of a binary classifier's scores, at one threshold and over all of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Indices


def _divide_or_nan(numerators: Indices, denominators: Indices) -> Array:
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.nan))


@dataclass(frozen=True)
class ThresholdCounts:
    """The outcomes at each of several thresholds. A ratio with no cases is NaN."""

    true_positives: Indices
    false_positives: Indices
    false_negatives: Indices
    true_negatives: Indices

    @staticmethod
    def from_scores(scores: Array, labels: Indices, thresholds: ArrayLike) -> ThresholdCounts:
        """Predict class 1 where the score is above the threshold, and count against `labels`."""
        negatives, positives = (np.sort(scores[labels == label]) for label in (0, 1))
        true_negatives, false_negatives = (
            np.searchsorted(sorted_scores, np.atleast_1d(thresholds), side="right")
            for sorted_scores in (negatives, positives)
        )
        return ThresholdCounts(
            len(positives) - false_negatives,
            len(negatives) - true_negatives,
            false_negatives,
            true_negatives,
        )

    @staticmethod
    def at_every_score(scores: Array, labels: Indices) -> ThresholdCounts:
        """Return the counts along the ROC curve: from no predicted positive, to all."""
        thresholds = np.concatenate([np.unique(scores)[::-1], [-np.inf]])
        return ThresholdCounts.from_scores(scores, labels, thresholds)

    @property
    def confusion_matrices(self) -> Indices:
        """The counts as `(thresholds, true class, predicted class)`."""
        cells = self.true_negatives, self.false_positives, self.false_negatives, self.true_positives
        return np.stack(cells, axis=1).reshape(-1, 2, 2)

    @property
    def accuracy(self) -> Array:
        """(TP + TN) / all."""
        correct = self.true_positives + self.true_negatives
        return _divide_or_nan(correct, correct + self.false_positives + self.false_negatives)

    @property
    def precision(self) -> Array:
        """TP / (TP + FP)."""
        return _divide_or_nan(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> Array:
        """TP / (TP + FN), which is also the true positive rate."""
        return _divide_or_nan(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def false_positive_rate(self) -> Array:
        """FP / (FP + TN)."""
        return _divide_or_nan(self.false_positives, self.false_positives + self.true_negatives)

    @property
    def f1(self) -> Array:
        """2·TP / (2·TP + FP + FN), the harmonic mean of precision and recall."""
        doubled = 2 * self.true_positives
        return _divide_or_nan(doubled, doubled + self.false_positives + self.false_negatives)


def compute_roc_auc(curve: ThresholdCounts) -> float:
    """Return the area under the ROC curve. `curve` is from `ThresholdCounts.at_every_score`."""
    return float(np.trapezoid(curve.recall, curve.false_positive_rate))


def compute_average_precision(curve: ThresholdCounts) -> float:
    """Return the area under the precision-recall curve, as steps: Σ precision · Δrecall."""
    return float(np.diff(curve.recall) @ curve.precision[1:])
