"""Compare early stopping with a scan of the full run's validation losses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import Batches, EarlyStopping, Network, Problem, train
from engine.optimizers import LBFGS, Adam, GradientDescent

NETWORK = Network((1, 16, 1), "tanh")


def make_noisy_sine(point_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (point_count, 1))
    return Problem(NETWORK, x, np.sin(2 * x[:, 0]) + rng.normal(0, 0.4, point_count), "mse")


TRAINING, VALIDATION = make_noisy_sine(12, 0), make_noisy_sine(100, 1)


def find_best_and_last_step(losses, patience, every):
    best = every
    for step in range(every, len(losses), every):
        if losses[step] < losses[best]:
            best = step
        if step - best >= patience * every:
            break
    return best, step


@pytest.mark.parametrize(("patience", "every"), [(1, 1), (5, 3), (40, 1), (10_000, 1)])
@pytest.mark.parametrize(
    ("optimizer", "batches"), [(Adam(0.03), None), (Adam(0.03), Batches(4)), (LBFGS(), None)]
)
def test_run_ends_at_best_step_within_patience(optimizer, batches, patience, every):
    starts, early_stopping = NETWORK.initial(range(3)), EarlyStopping(VALIDATION, patience, every)
    full_run = train(TRAINING, optimizer, starts, 300, batches, record=range(300))
    stopped = train(TRAINING, optimizer, starts, 300, batches, early_stopping=early_stopping)
    for index in range(3):
        step, last = find_best_and_last_step(
            VALIDATION.loss(full_run.params[:, index]), patience, every
        )
        assert stopped.stop_steps[index] == step
        assert_allclose(stopped.final_params[index], full_run.params[step, index])
        assert stopped.losses[-1, index] == pytest.approx(full_run.losses[step, index])
        assert (stopped.stop_reasons[index] == "stopped_early") == (last - step >= patience * every)


def test_improving_run_reaches_step_limit():
    early_stopping = EarlyStopping(TRAINING, 1)
    run = train(
        TRAINING, GradientDescent(0.001), NETWORK.initial([0]), 50, early_stopping=early_stopping
    )
    assert (run.stop_steps[0], run.stop_reasons[0]) == (50, "step_limit")


@pytest.mark.parametrize("patience", [0, -1, 1.5])
def test_invalid_patience_raises(patience):
    with pytest.raises(ValueError, match="patience"):
        EarlyStopping(VALIDATION, patience)
