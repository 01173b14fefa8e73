"""Compare the engine with the PyTorch results that record_torch.py records."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import Batches, EditedGradient, Network, Penalised, Problem, train
from engine.activations import ACTIVATIONS
from engine.initialisations import INITIALISATIONS
from engine.losses import LOSSES
from engine.normalisation import NORMALISATIONS
from engine.objective import unwrap_objective
from engine.optimizers import (
    SCHEDULES,
    Adam,
    AdamW,
    Combined,
    CosineDecay,
    GradientDescent,
    Momentum,
    RateChanges,
    Restarting,
    WarmUp,
)
from engine.optimizers.update_rules import FIXED_RATE

TORCH = json.loads(Path(__file__).with_name("torch_values.json").read_text())
GIVEN = SimpleNamespace(**TORCH["given"])
DEEP_GIVEN = SimpleNamespace(**TORCH["deep_given"])
NETWORK = Network((2, 3, 2), "tanh")
PROBLEM = Problem(NETWORK, GIVEN.x, GIVEN.y)


def assert_same_gradient(objective, recorded):
    start = np.array([GIVEN.start[: objective.n_params]])
    loss, gradient = objective.loss_and_gradient(start)
    assert_allclose([loss[0], *objective.loss(start)], recorded["loss"], 1e-13)
    assert_allclose(gradient[0], recorded["gradient"], 1e-11)


def assert_same_trajectory(objective, optimizer, recorded):
    start = GIVEN.start[: objective.n_params]
    run = train(objective, optimizer, start, GIVEN.steps, record=range(GIVEN.steps))
    losses = unwrap_objective(objective).loss(run.params[:-1, 0])
    assert_allclose(losses, recorded["losses"], rtol=0, atol=1e-9)
    assert_allclose(run.final_params[0], recorded["end"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("name", FIXED_RATE)
def test_optimizers_and_schedules(name, schedule):
    optimizer = FIXED_RATE[name](
        GIVEN.rate, schedule=SCHEDULES[schedule].build_schedule(GIVEN.steps)
    )
    assert_same_trajectory(PROBLEM, optimizer, TORCH["paths"][name][schedule])


@pytest.mark.parametrize(
    ("name", "schedule"),
    [
        ("warm_up", WarmUp(20)),
        ("restarts", Restarting(CosineDecay(30), 30)),
        ("changes", RateChanges(((10, 2.0), (40, 4.0)))),
        (
            "warm_exponential",
            Combined((WarmUp(20), SCHEDULES["exponential"].build_schedule(GIVEN.steps))),
        ),
    ],
)
def test_warm_up_restarts_and_changes(name, schedule):
    assert_same_trajectory(PROBLEM, Momentum(GIVEN.rate, schedule=schedule), TORCH["shaped"][name])


def test_adamw_options():
    optimizer = AdamW(GIVEN.rate, beta1=0.6, beta2=0.8, weight_decay=0.5)
    assert_same_trajectory(PROBLEM, optimizer, TORCH["adamw_with_options"])


def test_l2_matches_weight_decay_without_biases():
    penalised = Penalised(PROBLEM, NETWORK.is_weight, l2=GIVEN.l2)
    assert_same_trajectory(penalised, GradientDescent(GIVEN.rate), TORCH["weight_decay"])


def test_both_penalties():
    penalised = Penalised(PROBLEM, NETWORK.is_weight, GIVEN.l1, GIVEN.l2)
    assert_same_gradient(penalised, TORCH["penalised"])


@pytest.mark.parametrize(
    ("record_name", "name", "huber_delta"),
    [*((name, name, 1) for name in LOSSES), ("narrow_huber", "huber", 0.3)],
)
def test_losses(record_name, name, huber_delta):
    network = Network((2, 3, 1), "tanh") if LOSSES[name].is_binary else NETWORK
    y = GIVEN.labels if LOSSES[name].is_classification else GIVEN.y
    problem = Problem(network, GIVEN.x, y, name, huber_delta=huber_delta)
    assert_same_gradient(problem, TORCH["losses"][record_name])
    assert_same_trajectory(problem, Adam(GIVEN.rate), TORCH["loss_paths"][record_name])


class RecordedBatches(Batches):
    def iterate_rows(self, n_rows):
        return map(np.array, DEEP_GIVEN.batches)


def build_deep_problem(normalisation, residual):
    network = Network(DEEP_GIVEN.sizes, "tanh", normalisation=normalisation, residual=residual)
    return Problem(network, GIVEN.x, GIVEN.y)


def assert_same_deep_trajectory(objective, optimizer, recorded):
    layers = Network(DEEP_GIVEN.sizes).unpack(np.array(DEEP_GIVEN.start))
    start = unwrap_objective(objective).network.pack(layers)
    run = train(objective, optimizer, start, len(recorded["losses"]), RecordedBatches(3))
    assert_allclose(run.losses[1:, 0], recorded["losses"], rtol=0, atol=1e-7)
    assert_allclose(run.final_params[0], recorded["end"], rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", ["momentum", "adamw"])
@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize("normalisation", [None, *NORMALISATIONS])
def test_normalisation_and_residual_layers(normalisation, residual, name):
    problem = build_deep_problem(normalisation, residual)
    recorded = TORCH["deep_paths"][f"{normalisation or 'none'}/{residual}/{name}"]
    assert_same_deep_trajectory(problem, FIXED_RATE[name](GIVEN.rate), recorded)


def test_clipping_by_norm():
    clipped = EditedGradient(build_deep_problem("batch", True), "norm", DEEP_GIVEN.max_norm)
    assert_same_deep_trajectory(clipped, Momentum(GIVEN.rate), TORCH["clipped"])


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-10), (np.float32, 1e-6)])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name, dtype, error):
    values, slopes = ACTIVATIONS[name].evaluate_with_slope(np.array(GIVEN.z, dtype))
    assert_allclose(values, TORCH["activations"][name]["values"], error, error)
    assert_allclose(slopes, TORCH["activations"][name]["slopes"], error, error)


@pytest.mark.parametrize("name", INITIALISATIONS)
def test_initialisations(name):
    network, recorded = Network((50, 4000)), TORCH["starts"][name]
    ((w, b),) = network.unpack(network.initial(0, name)[0])
    assert_allclose(np.quantile(w, recorded["levels"]), recorded["weights"], 0.02)
    biases = recorded["default_biases"] if name == "pytorch" else 0
    assert_allclose(np.quantile(b, recorded["levels"]), biases, 0.12)
