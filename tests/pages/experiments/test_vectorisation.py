"""Merged configs give the results of the same configs trained one at a time."""

import numpy as np
from numpy.testing import assert_allclose

from engine import Dropout, EditedGradient, Network, Problem
from engine.optimizers import GradientDescent
from pages.experiments.model import Model
from pages.experiments.results import execute_runs
from pages.experiments.run_config import RunConfig
from pages.experiments.vectorisation import RunStacker

NETWORK, X = Network((1, 4, 1), "tanh"), np.linspace(-2, 2, 9)


def build_config(objective, learning_rate=0.1):
    model = Model(objective, NETWORK.initial)
    return RunConfig(model, GradientDescent(learning_rate), 10, "Run", "gd")


def assert_merging_preserves_results(configs, expected_stack_count):
    stacks, results = RunStacker(configs).build_stacks(configs), {}
    assert len(stacks) == expected_stack_count
    for stack in stacks:
        results |= stack.split_results(*execute_runs([stack.merged_config]))
    for config, expected in zip(configs, execute_runs(configs), strict=True):
        assert_allclose(results[config].run.final_params, expected.run.final_params)


def test_different_huber_deltas_are_not_merged():
    problems = (Problem(NETWORK, X, X**2, "huber", huber_delta=delta) for delta in (0.1, 1, 1))
    assert_merging_preserves_results(list(map(build_config, problems)), 2)


def test_merging_keeps_clipping_around_dropout():
    clipped = EditedGradient(Dropout(Problem(NETWORK, X, X**2), 0.2), "norm", 0.1)
    assert_merging_preserves_results([build_config(clipped, rate) for rate in (0.1, 0.2)], 1)
