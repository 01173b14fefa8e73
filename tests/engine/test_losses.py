"""Extreme values and invalid arguments of the losses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from engine import Network, Problem
from engine.inspection import compute_confusion_matrices
from engine.losses import MIN_VECTORISED_POINT_COUNT, log_sum_exp
from engine.samples import Samples

LINE = Network((1, 1), bias=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_binary_cross_entropy_is_finite_at_extreme_logits(dtype):
    problem = Problem(LINE, np.ones(1, dtype), [1], "binary_cross_entropy")
    losses, gradients = problem.loss_and_gradient(np.array([[-1e4], [30], [1e4]], dtype))
    assert_allclose(losses, [1e4, np.exp(-30), 0], 1e-5)
    assert_allclose(gradients[:, 0], [-1, -np.exp(-30), 0], 1e-5)


@pytest.mark.parametrize(
    "point_count", [MIN_VECTORISED_POINT_COUNT - 1, MIN_VECTORISED_POINT_COUNT]
)
@pytest.mark.parametrize("scale", [1, 1e4])
def test_log_sum_exp_matches_scipy(scale, point_count):
    logits = np.random.default_rng(0).normal(0, scale, (2, 3, point_count)).astype(np.float32)
    assert_allclose(log_sum_exp(logits), logsumexp(logits, axis=1, keepdims=True), 1e-6, 1e-6)


def test_binary_classifier_predicts_class_one_for_positive_logits():
    problem = Problem(LINE, [-1, 0, 1, 2, 3], [0, 1, 0, 1, 1], "binary_cross_entropy")
    params = np.ones((1, 1))
    assert_allclose(problem.accuracy(params), 3 / 5)
    assert_array_equal(compute_confusion_matrices(problem, params), [[[1, 1], [1, 2]]])


@pytest.mark.parametrize(("output_count", "labels"), [(1, [0, 2]), (1, [0, 0.5]), (2, [0, 1])])
def test_binary_loss_rejects_other_outputs_and_labels(output_count, labels):
    with pytest.raises(ValueError, match="one output, and labels 0 and 1"):
        Problem(Network((1, output_count)), [1, 2], labels, "binary_cross_entropy")


@pytest.mark.parametrize("delta", [0, -1, np.nan, np.inf])
def test_huber_delta_must_be_positive_and_finite(delta):
    with pytest.raises(ValueError, match="huber_delta"):
        Problem(LINE, [1], [1], "huber", huber_delta=delta)


def test_derived_problems_keep_huber_delta():
    problem = Problem(LINE, [1], [3], "huber", huber_delta=0.5)
    for derived in (problem.replace_data([1], [3]), Samples([problem])):
        assert_allclose(derived.loss(np.zeros((1, 1))), 0.5 * (3 - 0.25))
    with pytest.raises(ValueError, match="the same network, loss"):
        Samples([problem, Problem(LINE, [1], [3], "huber")])
