"""Unit activity, gradient norms and single-example traces."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import Network, Problem
from engine.inspection import (
    collapse_linear_layers,
    compute_gradient_rms,
    count_units,
    measure_unit_activity,
    trace_example,
)
from tests.support.oracles import compute_numeric_gradient, make_random_problem

X = np.linspace(-1, 1, 101)


def measure_single_layer(activation, w, b):
    network = Network((1, len(w), 1), activation)
    params = network.pack([(np.transpose([w]), b), (np.ones((1, len(w))), [0])])
    return measure_unit_activity(network, params, X)[0]


def test_dead_unit_is_inactive_on_all_points():
    layer = measure_single_layer("relu", [1, 1, 1, 0], [0, -0.99, -1, 0])
    assert layer.dead.tolist() == [[False, False, True, True]]
    assert count_units([layer.dead, layer.dead], runs=1).tolist() == [4]
    assert not measure_single_layer("leaky_relu", [1, 0], [-2, 0]).dead.any()


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_saturated_unit_is_flat_on_most_points(activation):
    layer = measure_single_layer(activation, [1, 1, 500, 5], [0, 10, 0, 0])
    assert layer.saturated.tolist() == [[False, True, True, False]]


def test_output_std_across_tiles():
    problem = make_random_problem((2, 150, 60, 1), rows=1100)
    params, a = problem.network.initial(range(3)), problem.x
    layers = zip(
        measure_unit_activity(problem.network, params, a),
        problem.network.unpack(params),
        strict=False,
    )
    for layer, (w, b) in layers:
        a = np.tanh(a @ w.mT + b[:, None])
        assert_allclose(layer.output_std, a.std(axis=1), 1e-8)


def test_gradient_rms_per_layer():
    problem = make_random_problem((2, 3, 1))
    params = problem.network.initial()
    g = compute_numeric_gradient(problem.loss, params[0])
    expected = np.sqrt([np.mean(g[:6] ** 2), np.mean(g[9:12] ** 2)])
    assert_allclose(compute_gradient_rms(problem, params)[0], expected, 1e-6)


def test_collapse_linear_layers():
    problem = make_random_problem((2, 4, 3, 2), "linear")
    params = problem.network.initial(range(3))
    w, b = collapse_linear_layers(problem.network, params)
    assert_allclose(problem.x @ w.mT + b[:, None], problem.network.predict(params, problem.x))


def test_trace_matches_manual_calculation():
    network = Network((1, 2, 1), "relu")
    params = network.pack([([[3], [-1]], [1, 0]), ([[2, 5]], [-4])])
    loss, (hidden, last) = trace_example(Problem(network, [9, 2], [0, 7]), params, row=1)
    assert (hidden.z.tolist(), hidden.a.tolist(), last.z.tolist()) == ([7, -2], [7, 0], [10])
    assert (loss, last.delta.tolist(), last.w_gradient.tolist()) == (9, [6], [[42, 0]])
    assert (hidden.a_gradient.tolist(), hidden.slope.tolist()) == ([12, 30], [1, 0])
    assert hidden.w_gradient.tolist() == [[24], [0]]


@pytest.mark.parametrize("loss", ["mse", "sse", "cross_entropy"])
def test_trace_matches_single_row_gradient(loss):
    problem = make_random_problem((2, 3, 4, 2), "gelu", loss)
    params = problem.network.initial()
    traced, layers = trace_example(problem, params, row=5)
    expected, gradient = problem.loss_and_gradient(params, np.array([5]))
    assert_allclose(traced, expected[0])
    assert_allclose(problem.network.pack([(x.w_gradient, x.delta) for x in layers]), gradient)
