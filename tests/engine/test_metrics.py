"""Compare the metrics of a binary classifier with scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from engine.metrics import ThresholdCounts, compute_average_precision, compute_roc_auc

RNG = np.random.default_rng(0)
LABELS = (RNG.random(60) < 0.3).astype(int)
SCORES = RNG.random(60) * 0.7 + 0.3 * LABELS
TWO_CLASS_CASES = {
    "distinct": (SCORES, LABELS),
    "ties": (SCORES.round(1), LABELS),
    "constant": (np.full(60, 0.5), LABELS),
    "separated": (LABELS.astype(float), LABELS),
    "reversed": (1 - SCORES, LABELS),
    "float32": (SCORES.round(1).astype(np.float32), LABELS),
}
CASES = TWO_CLASS_CASES | {"negatives": (SCORES, 0 * LABELS), "positives": (SCORES, 0 * LABELS + 1)}


@pytest.mark.parametrize("name", CASES)
def test_metrics_at_thresholds(name):
    scores, labels = CASES[name]
    thresholds = np.array([-1, 0, 0.3, 0.5, scores[0], 1])
    counts = ThresholdCounts.from_scores(scores, labels, thresholds)
    for index, threshold in enumerate(thresholds):
        predictions = (scores > threshold).astype(int)
        expected_matrix = metrics.confusion_matrix(labels, predictions, labels=[0, 1])
        assert_array_equal(counts.confusion_matrices[index], expected_matrix)
        assert counts.accuracy[index] == pytest.approx(metrics.accuracy_score(labels, predictions))
        *expected, _ = metrics.precision_recall_fscore_support(
            labels, predictions, average="binary", zero_division=np.nan
        )
        assert_allclose([counts.precision[index], counts.recall[index], counts.f1[index]], expected)


@pytest.mark.parametrize("name", TWO_CLASS_CASES)
def test_curves_and_areas(name):
    scores, labels = TWO_CLASS_CASES[name]
    curve = ThresholdCounts.at_every_score(scores, labels)
    *expected_rates, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    assert_allclose([curve.false_positive_rate, curve.recall], expected_rates)
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    assert_allclose([curve.precision[1:], curve.recall[1:]], [precision[-2::-1], recall[-2::-1]])
    assert compute_roc_auc(curve) == pytest.approx(metrics.roc_auc_score(labels, scores))
    expected_precision = metrics.average_precision_score(labels, scores)
    assert compute_average_precision(curve) == pytest.approx(expected_precision)


def test_areas_with_one_class():
    negatives, positives = (
        ThresholdCounts.at_every_score(*CASES[name]) for name in ("negatives", "positives")
    )
    assert np.isnan([compute_roc_auc(negatives), compute_roc_auc(positives)]).all()
    assert compute_average_precision(positives) == pytest.approx(1)
    # Recall is undefined without positives. scikit-learn warns, and substitutes an area of 0.
    assert np.isnan(compute_average_precision(negatives))
