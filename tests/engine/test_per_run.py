"""Settings with a value for each run: every run of the stack equals that run alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from engine import Network, Penalised, Problem, diagnose, replay, train
from engine.optimizers import LBFGS, Adam, GradientDescent

NET = Network((2, 5, 1), "tanh")
X = np.random.default_rng(0).normal(size=(30, 2))
Y = X[:, 0] * X[:, 1]
START = NET.initial(3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_per_run_settings_are_bit_exact(dtype):
    problem = Problem(NET, X.astype(dtype), Y)
    l1, l2, beta1, beta2 = [0, 1e-3, 0], [0, 0.01, 0.3], [0.9, 0.5, 0.97], [0.999, 0.9, 0.9997]
    stack = train(Penalised(problem, NET.is_weight, l1, l2), Adam(0.1, beta1, beta2), START, 300)
    for run in range(3):
        objective = Penalised(problem, NET.is_weight, l1[run], l2[run])
        single_run = train(objective, Adam(0.1, beta1[run], beta2[run]), START, 300)
        assert_array_equal(stack.params[:, run], single_run.params[:, 0])
    assert stack.params.dtype == dtype


def test_search_replay_and_diagnose_use_per_run_penalty():
    problem = Problem(NET, X, Y)
    both = Penalised(problem, NET.is_weight, l2=[0.001, 0.1])
    second = Penalised(problem, NET.is_weight, l2=0.1)
    for optimizer in (LBFGS(), GradientDescent(0.1)):
        stack, single_run = (train(objective, optimizer, START, 20) for objective in (both, second))
        assert_array_equal(stack.final_params[1], single_run.final_params[0])
        assert_array_equal(replay(both, stack, 20, index=1)[1].params, single_run.final_params)
    strong = Penalised(problem, NET.is_weight, l2=[3, 5, 7])
    (finding,) = diagnose(strong, train(strong, GradientDescent(0.05), START, 500))
    assert finding.remedies[0].l2 < 7


def test_mismatched_setting_lengths_raise():
    penalised = Penalised(Problem(NET, X, Y), NET.is_weight, l2=[0.1, 0.2])
    with pytest.raises(ValueError, match=r"one for each run, not \[2, 3\]"):
        train(penalised, GradientDescent([0.1, 0.2, 0.3]), START, 5)
