"""Losses and gradients of networks and objective wrappers."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.utils import compute_class_weight

from engine import EditedGradient, Network, Penalised, Problem
from engine.activations import ACTIVATIONS
from engine.losses import LOSSES, compute_balanced_weights, softmax
from tests.support.oracles import (
    build_hypothesis_settings,
    compute_numeric_gradient,
    make_random_problem,
)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@build_hypothesis_settings(12)
@given(
    inner=st.lists(st.integers(1, 5), min_size=1, max_size=4),
    outputs=st.integers(1, 3),
    rows=st.integers(1, 9),
    bias=st.booleans(),
    seed=st.integers(0, 999),
)
def test_gradients_match_finite_differences(activation, loss, inner, outputs, rows, bias, seed):
    sizes = (*inner, 1 if LOSSES[loss].is_binary else outputs + LOSSES[loss].is_classification)
    problem = make_random_problem(sizes, activation, loss, rows=rows, bias=bias, seed=seed)
    params = problem.network.initial([seed + 1, seed + 2])
    losses, gradients = problem.loss_and_gradient(params)
    assert_allclose(losses, problem.loss(params), 1e-12)
    for point, gradient in zip(params, gradients, strict=True):
        # A long step may straddle ReLU's kink, and a short one magnifies GELU's last digits.
        long, short = (compute_numeric_gradient(problem.loss, point, h) for h in (1e-4, 1e-7))
        nearer = np.where(abs(long - gradient) < abs(short - gradient), long, short)
        assert_allclose(gradient, nearer, 1e-5, 1e-6)


@pytest.mark.parametrize("loss", ["mse", "sse", "cross_entropy"])
@pytest.mark.parametrize("extra_rows", [-1, 0, 1, 700])
def test_tile_boundary_preserves_results(loss, extra_rows):
    sizes = (2, 200, 3)
    rows = make_random_problem(sizes).tile_point_count + extra_rows
    problem = make_random_problem(sizes, "tanh", loss, rows=rows)
    params = problem.network.initial(range(3))
    losses, gradients = problem.loss_and_gradient(params)

    (w1, b1), (w2, b2) = problem.network.unpack(params)
    outputs = np.tanh(problem.x @ w1.mT + b1[:, None]) @ w2.mT + b2[:, None]
    assert_allclose(problem.network.predict(params, problem.x), outputs, atol=1e-13)
    if loss == "cross_entropy":
        expected = (logsumexp(outputs, axis=2) - outputs[:, np.arange(rows), problem.y]).mean(
            axis=1
        )
    else:
        expected = (np.mean if loss == "mse" else np.sum)((outputs - problem.y) ** 2, axis=(1, 2))
    assert_allclose([losses, problem.loss(params)], [expected, expected], 1e-12)

    direction = np.random.default_rng(0).normal(size=problem.n_params)
    slopes = (
        problem.loss(params + 1e-6 * direction) - problem.loss(params - 1e-6 * direction)
    ) / 2e-6
    assert_allclose(gradients @ direction, slopes, 1e-6)


def test_run_axis_tiling_preserves_loss():
    problem = make_random_problem(rows=300)
    params = problem.network.initial(range(200))
    assert_allclose(problem.loss(params), [problem.loss(row)[0] for row in params], 1e-13)


@pytest.mark.parametrize("loss", LOSSES)
def test_batch_gradient_matches_row_subset(loss):
    sizes = (2, 3, 1 if LOSSES[loss].is_binary else 2)
    problem, rows = make_random_problem(sizes, loss=loss), np.array([7, 0, 7, 19])
    batch_problem = Problem(problem.network, problem.x[rows], problem.y[rows], loss)
    params = problem.network.initial(range(2))
    assert_allclose(
        problem.loss_and_gradient(params, rows)[1], batch_problem.loss_and_gradient(params)[1]
    )


def test_penalties_match_finite_differences():
    problem = make_random_problem()
    penalised = Penalised(problem, problem.network.is_weight, l1=0.1, l2=0.5)
    params = problem.network.initial(1)
    expected = compute_numeric_gradient(penalised.loss, params[0])
    assert_allclose(penalised.loss_and_gradient(params)[1][0], expected, 1e-6)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [("half", [4, -1]), ("clip", [3, -2]), ("scale", [24, -6]), ("sign", [1, -1])],
)
def test_edits_change_only_gradient(edit, expected):
    problem = Problem(Network((2, 1), bias=False), np.eye(2), [0, 0], "sse")
    loss, gradient = EditedGradient(problem, edit, 3).loss_and_gradient(np.array([[4.0, -1.0]]))
    assert (loss[0], gradient[0].tolist()) == (17, expected)


def test_noise_scale_and_rounding_invariance():
    problem = make_random_problem()
    params = problem.network.initial(range(300))
    noisy = EditedGradient(problem, "noise", 3)
    gradient = noisy.loss_and_gradient(params)[1]
    noise = gradient - problem.loss_and_gradient(params)[1]
    assert_allclose([noise.mean(), noise.std()], [0, 3], atol=0.15)
    assert_allclose(noisy.loss_and_gradient(params * (1 + 1e-15))[1], gradient)


def test_huge_logits_do_not_overflow():
    problem = Problem(Network((1, 2), bias=False), [1.0], [1], "cross_entropy")
    loss, gradient = problem.loss_and_gradient(np.array([[5000.0, -5000.0]]))
    assert (loss[0], gradient[0].tolist()) == (10_000, [1, -1])
    assert softmax(np.array([5000.0, -5000.0])).tolist() == [1, 0]


def test_parameter_order():
    network = Network((2, 2, 1))
    params = network.pack([([[1, 2], [3, 4]], [5, 6]), ([[7, 8]], [9])])
    assert params.tolist() == [list(range(1, 10))]
    assert network.parameter_names[1:6] == ["W1[1,2]", "W1[2,1]", "W1[2,2]", "b1[1]", "b1[2]"]
    assert_array_equal(network.pack(network.unpack(params[0])), params)
    assert network.predict(params, [[1, 0]]).item() == 7 * (1 + 5) + 8 * (3 + 6) + 9


def test_y_may_be_flat_or_a_column():
    column = make_random_problem()
    flat, params = Problem(column.network, column.x, column.y.ravel()), column.network.initial()
    assert flat.loss(params) == Problem(column.network, flat.x, flat.y[:, None]).loss(params)


def test_problem_is_picklable_and_thread_safe():
    problem = make_random_problem((2, 50, 1), rows=400)
    starts = problem.network.initial(range(200))[:, None]
    expected = [problem.loss_and_gradient(start)[1] for start in starts]
    copy = pickle.loads(pickle.dumps(problem))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal([g for _, g in pool.map(copy.loss_and_gradient, starts)], expected)


def test_class_weights_match_repeated_rows():
    unweighted = make_random_problem((2, 4, 3), loss="cross_entropy")
    weights, params = np.array([1, 2, 5]), unweighted.network.initial([0])
    weighted = Problem(unweighted.network, unweighted.x, unweighted.y, "cross_entropy", weights)
    rows = np.repeat(np.arange(unweighted.n_rows), weights[unweighted.y])
    repeated = Problem(unweighted.network, unweighted.x[rows], unweighted.y[rows], "cross_entropy")
    for actual, expected in zip(
        weighted.loss_and_gradient(params), repeated.loss_and_gradient(params), strict=True
    ):
        assert_allclose(actual * unweighted.n_rows, expected * repeated.n_rows)


def test_balanced_weights_match_sklearn():
    y = np.repeat([0, 1, 2], [90, 7, 3])
    expected = compute_class_weight("balanced", classes=np.arange(3), y=y)
    assert_allclose(compute_balanced_weights(y, 3), expected)
