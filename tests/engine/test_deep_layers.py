"""Normalisation and residual layers, together with the engine's other features."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine import Batches, Dropout, Network, Penalised, Problem, diagnose, replay, train
from engine.activations import ACTIVATIONS
from engine.inspection import compute_hidden_values
from engine.optimizers import LBFGS, Adam, GradientDescent
from engine.samples import Samples
from tests.support.oracles import compute_numeric_gradient

SIZES = (3, 3, 5, 5, 2)
LAYER_OPTIONS = [(None, True), ("batch", False), ("batch", True), ("layer", False), ("layer", True)]


def build_problem(normalisation, residual=False, activation="tanh", bias=True, row_count=9):
    rng = np.random.default_rng(0)
    network = Network(SIZES, activation, bias, normalisation, residual)
    return Problem(network, rng.normal(size=(row_count, 3)), rng.normal(size=(row_count, 2)))


@pytest.mark.parametrize("dropout_rate", [0, 0.3])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("normalisation", "residual"), LAYER_OPTIONS)
def test_gradients_match_finite_differences(
    normalisation, residual, activation, bias, dropout_rate
):
    problem = build_problem(normalisation, residual, activation, bias)
    objective = Dropout(problem, dropout_rate) if dropout_rate else problem
    params = np.random.default_rng(1).normal(0.2, 0.6, (1, problem.n_params))

    def compute_training_loss(stack):
        return objective.to_training_mode().loss_and_gradient(stack)[0]

    _, gradient = objective.to_training_mode().loss_and_gradient(params)
    expected = compute_numeric_gradient(compute_training_loss, params[0], 1e-6)
    assert_allclose(gradient[0], expected, 1e-4, 1e-6)


@pytest.mark.parametrize(("normalisation", "residual"), LAYER_OPTIONS)
def test_stacked_runs_equal_single_runs(normalisation, residual):
    problem, rates = build_problem(normalisation, residual), [0.01, 0.02, 0.05]
    starts = problem.network.initial(range(3))
    stack = train(problem, Adam(rates), starts, 20, Batches(4))
    for index, rate in enumerate(rates):
        run = train(problem, Adam(rate), starts[index], 20, Batches(4))
        assert_allclose(stack.final_params[index], run.final_params[0], 1e-9, 1e-12)


def test_batch_statistics_cover_more_rows_than_one_tile():
    problem = build_problem("batch", row_count=2 * build_problem(None).tile_point_count + 1)
    start = problem.network.initial()
    (w, b), *_ = problem.network.unpack(start[0])
    z = problem.x @ w.T + b
    final_params = train(problem, GradientDescent(0.1), start, 1).final_params[0]
    means, variances = final_params[problem.network.layout.trained_count :].reshape(2, -1)
    assert_allclose(means[:3], 0.1 * z.mean(axis=0))
    assert_allclose(variances[:3], 0.9 + 0.1 * z.var(axis=0, ddof=1))


@pytest.mark.parametrize("normalisation", ["batch", "layer"])
def test_prediction_is_independent_of_other_rows(normalisation):
    problem = build_problem(normalisation, residual=True)
    params = train(problem, Adam(0.05), problem.network.initial(), 10).final_params
    outputs = problem.network.predict(params, problem.x)
    assert_allclose(problem.network.predict(params, problem.x[:1]), outputs[:, :1])


def test_backward_pass_does_not_overwrite_hidden_values():
    problem = build_problem(None)
    params = problem.network.initial(range(2))
    *expected, _ = problem.network.compute_layer_outputs(params, problem.x)
    for (outputs, _), a in zip(compute_hidden_values(problem, params), expected, strict=True):
        assert_array_equal(outputs, a)


def test_replay_reproduces_running_statistics_after_pickling():
    problem = build_problem("batch")
    objective = Penalised(Dropout(problem, 0.2), problem.network.is_weight, l2=0.1)
    run = train(objective, Adam(0.05), problem.network.initial(), 10, Batches(4))
    _, after = replay(pickle.loads(pickle.dumps(objective)), run, 10)
    assert_array_equal(after.params, run.final_params)


@pytest.mark.parametrize(("normalisation", "residual"), LAYER_OPTIONS)
def test_diagnosis_finds_high_learning_rate(normalisation, residual):
    problem = build_problem(normalisation, residual, "relu")
    run = train(problem, GradientDescent(50), problem.network.initial(), 100)
    assert diagnose(problem, run)[0].name == "rate_too_high"


def test_scale_and_penalty_exclude_normalisation_parameters():
    network, plain = Network(SIZES, normalisation="batch"), Network(SIZES)
    expected = network.pack(plain.unpack(3 * plain.initial(7)[0]))
    assert_array_equal(network.initial(7, scale=3), expected)
    names = np.array(network.parameter_names)
    assert_array_equal(network.is_weight, np.strings.startswith(names, "W"))


def test_batch_normalisation_rejects_unsupported_training():
    problem = build_problem("batch")
    start = problem.network.initial()
    with pytest.raises(ValueError, match="at least two examples"):
        train(problem, Adam(), start, 5, Batches(4, sampling="shuffle"))  # 9 = 4 + 4 + 1
    with pytest.raises(ValueError, match="has a learning rate"):
        train(problem, LBFGS(), start, 5)
    with pytest.raises(ValueError, match="no batch normalisation"):
        Samples([problem, problem])
