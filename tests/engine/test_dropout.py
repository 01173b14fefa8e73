"""Dropout, against finite differences, its definition and PyTorch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ttest_ind

from data.generators.classics import load_digits_dataset
from engine import Batches, Dropout, Network, Problem, train
from engine.activations import ACTIVATIONS
from engine.optimizers import LBFGS, Adam
from tests.support.oracles import compute_numeric_gradient, make_random_problem


@pytest.mark.parametrize("loss", ["mse", "cross_entropy"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_masked_gradient_matches_finite_differences(activation, loss):
    problem = make_random_problem((2, 5, 4, 3), activation, loss)
    dropout, params = Dropout(problem, 0.4, seed=3), problem.network.initial([1])

    def evaluate_first_pass(params):
        """Evaluate with fixed masks: `to_training_mode` reseeds the generators."""
        return dropout.to_training_mode().loss_and_gradient(params)

    numerical = compute_numeric_gradient(lambda stack: evaluate_first_pass(stack)[0], params[0])
    assert_allclose(evaluate_first_pass(params)[1][0], numerical, 1e-4, 1e-6)
    assert abs(numerical - problem.loss_and_gradient(params)[1][0]).max() > 0.01


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_dropout_is_unbiased_and_training_only(rate):
    # The output is the one hidden unit, which is 1. Its mask has variance rate / (1 − rate).
    problem = Problem(Network((1, 1, 1), "relu"), np.ones((200_000, 1)), np.ones(200_000), "mse")
    dropout, params = Dropout(problem, rate), np.array([[1.0, 0, 1, 0]])
    (loss,), ((*_, output_bias_gradient),) = dropout.to_training_mode().loss_and_gradient(params)
    assert loss == pytest.approx(rate / (1 - rate), rel=0.03)
    assert output_bias_gradient == pytest.approx(0, abs=0.03)
    assert dropout.loss(params) == dropout.loss_and_gradient(params)[0] == 0


def test_stacked_rates_match_single_runs():
    problem, rates = make_random_problem((2, 6, 4, 1)), [0, 0.2, 0.6]

    def train_objective(objective):
        return train(objective, Adam(0.02), problem.network.initial([0]), 30, Batches(7))

    stack = train_objective(Dropout(problem, rates)).final_params
    assert_allclose(
        stack, [train_objective(Dropout(problem, rate)).final_params[0] for rate in rates]
    )
    assert_allclose(stack[0], train_objective(problem).final_params[0])


def test_recorded_loss_excludes_dropout():
    problem = make_random_problem((2, 6, 1))
    run = train(Dropout(problem, 0.5), Adam(0.02), problem.network.initial([0]), 20)
    assert_array_equal(run.losses[:, 0], [problem.loss(params)[0] for params in run.params])


@pytest.mark.parametrize("rate", [-0.1, 1, np.nan, [0.2, 1.5]])
def test_invalid_rate_raises(rate):
    with pytest.raises(ValueError, match="dropout rate"):
        Dropout(make_random_problem(), rate)


def test_search_rejects_dropout():
    problem = make_random_problem()
    with pytest.raises(ValueError, match=r"(?i)dropout"):
        train(Dropout(problem, 0.5), LBFGS(), problem.network.initial([0]), 5)


@pytest.mark.peers
def test_loss_distribution_matches_torch():
    import torch
    from torch import nn

    data = load_digits_dataset().split(0.3, 0).limit_training_points(200, 0).add_label_noise(0.2, 0)
    network, steps = Network((64, 32, 10), "relu"), 200
    training_problem, test_problem = (
        Problem(network, x, y, "cross_entropy") for x, y in data.splits.values()
    )
    (x, y), (x_test, y_test) = (
        (torch.tensor(x).float(), torch.tensor(y)) for x, y in data.splits.values()
    )

    def compute_engine_loss(rate, seed):
        run = train(
            Dropout(training_problem, rate, seed), Adam(0.01), network.initial([seed]), steps
        )
        return test_problem.loss(run.final_params)[0]

    def compute_torch_loss(rate, seed):
        torch.manual_seed(seed)
        model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Dropout(rate), nn.Linear(32, 10))
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(steps):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
        return nn.functional.cross_entropy(model.eval()(x_test), y_test).item()

    seeds = range(30)
    torch_losses = [compute_torch_loss(0.5, seed) for seed in seeds]
    assert ttest_ind([compute_engine_loss(0.5, seed) for seed in seeds], torch_losses).pvalue > 0.01
    # Control: 30 seeds are enough to detect a different rate.
    assert (
        ttest_ind([compute_engine_loss(0.25, seed) for seed in seeds], torch_losses).pvalue < 0.01
    )
