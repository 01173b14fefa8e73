"""Invalid arguments to the engine, and the error message for each."""

import numpy as np
import pytest

from engine import Batches, EditedGradient, Network, Penalised, Problem, replay, train
from engine.optimizers import (
    LBFGS,
    Adam,
    CosineDecay,
    GradientDescent,
    Momentum,
    NelderMead,
    StepDecay,
)
from engine.quadratic import Quadratic
from engine.surfaces import Surface

NET, CLASSIFIER = Network((2, 3, 1)), Network((2, 2))
X, Y, START = np.ones((4, 2)), np.arange(4), NET.initial()
PROBLEM = Problem(NET, X, Y)

INVALID_CALLS = [
    ("inputs and outputs", lambda: Network((2,))),
    ("positive", lambda: Network((2, 0, 1))),
    ("whole", lambda: Network((2, 2.5, 1))),
    ("no activation called 'Relu'. Choose from: linear", lambda: Network((2, 1), "Relu")),
    ("no start called", lambda: NET.initial(0, "xavier")),
    ("at least one seed", lambda: NET.initial([])),
    ("2 layers, not 1", lambda: NET.pack([(np.ones((3, 2)), np.ones(3))])),
    (r"shape \(2, 2\), not \(4,\)", lambda: CLASSIFIER.pack([(np.ones(4), np.ones(2))])),
    ("needs 2 biases", lambda: CLASSIFIER.pack([(np.eye(2), None)])),
    ("no biases", lambda: Network((1, 1), bias=False).pack([([[1]], [1])])),
    (r"\(runs, 13\)", lambda: NET.predict(np.ones(12), X)),
    (r"\(runs, 13\)", lambda: PROBLEM.loss(np.ones((1, 12)))),
    (r"\(runs, 13\)", lambda: PROBLEM.loss_and_gradient(np.ones((1, 12)))),
    (r"x of shape \(n, 2\)", lambda: NET.predict(START, X.T)),
    ("no loss called", lambda: Problem(NET, X, Y, "hinge")),
    ("x has 4 rows", lambda: Problem(NET, X, Y[:3])),
    ("x has 0 rows", lambda: Problem(NET, X[:0], Y[:0])),
    ("does not fit 1 output", lambda: Problem(NET, X, X)),
    ("finite numbers", lambda: Problem(NET, X * np.nan, Y)),
    ("finite numbers", lambda: Problem(NET, X, [0, 1, np.inf, 3])),
    ("finite numbers", lambda: Problem(CLASSIFIER, X, list("abab"), "cross_entropy")),
    ("labels 0, 1, 2", lambda: Problem(CLASSIFIER, X, Y, "cross_entropy")),
    ("labels 0, 1, 2", lambda: Problem(CLASSIFIER, X, Y / 4, "cross_entropy")),
    ("an output for each class", lambda: Problem(NET, X, 0 * Y, "cross_entropy")),
    ("linear model", lambda: Quadratic(PROBLEM)),
    ("no edit called", lambda: EditedGradient(PROBLEM, "flip")),
    ("Regularisation", lambda: Penalised(PROBLEM, NET.is_weight, l2=-1)),
    ("at least one example", lambda: Batches(0)),
    ("whole", lambda: Batches(2.5)),
    ("no sampling called", lambda: Batches(2, sampling="random")),
    ("learning rate", lambda: GradientDescent(-0.1)),
    ("learning rate", lambda: Adam([0.1, np.nan])),
    ("learning rate", lambda: Adam([])),
    ("Momentum", lambda: Momentum(0.1, np.nan)),
    ("2 values, but another setting has 3", lambda: Momentum([0.1, 0.2], [0.1, 0.2, 0.3])),
    ("at least one step", lambda: StepDecay(0)),
    ("at least one step", lambda: CosineDecay(0)),
    (r"start of \(runs, 13\)", lambda: train(PROBLEM, Adam(), np.ones(3), 5)),
    ("finite numbers", lambda: train(PROBLEM, Adam(), START * np.nan, 5)),
    ("2 starts", lambda: train(PROBLEM, Adam([1, 2, 3]), NET.initial([0, 1]), 5)),
    ("steps must", lambda: train(PROBLEM, Adam(), START, -1)),
    ("steps must", lambda: train(PROBLEM, Adam(), START, 1e3)),
    ("no data", lambda: train(Surface("x"), Adam(), [0, 0], 5, Batches(2))),
    ("full batch", lambda: train(PROBLEM, LBFGS(), START, 5, Batches(2))),
    ("float64", lambda: train(Problem(NET, X.astype(np.float32), Y), NelderMead(), START, 5)),
    ("1 to 5, not 6", lambda: replay(PROBLEM, train(PROBLEM, Adam(), START, 5), 6)),
    ("one rate", lambda: replay(PROBLEM, train(PROBLEM, Adam([0.1, 0.2]), START, 5), 1)),
]


@pytest.mark.parametrize(
    ("pattern", "invalid_call"), INVALID_CALLS, ids=[pattern for pattern, _ in INVALID_CALLS]
)
def test_invalid_call_raises_value_error(pattern, invalid_call):
    with pytest.raises(ValueError, match=pattern):
        invalid_call()
