"""Scripts reproduce the engine's layers, losses and clipping, whichever topic offers them."""

import numpy as np
import pytest

from data.generators import regression, shapes
from engine import Batches, Dropout, EditedGradient, Network, Penalised, Problem
from engine.optimizers import LBFGS, Adam, AdamW, GradientDescent, Momentum
from pages.experiments.model import Model
from pages.experiments.results import execute_runs
from pages.experiments.run_config import RunConfig
from pages.exports.scripts.numpy_script import build_numpy_script
from pages.exports.scripts.torch_script import RandomInitialisation, build_torch_script
from tests.support.scripts import run_script

MOONS = shapes.make_shape("moons", 40)
CURVE = regression.make_curve()
INITIALISATION = RandomInitialisation("pytorch", seed=3, scale=1.5)
SIZES = (2, 2, 5, 5, 2)  # the first and the third layer can be residual


def train_objective(objective, optimizer, validation=None, **options):
    """Return the result of 30 steps on `objective`, from `INITIALISATION`."""
    scheme, seed, scale, _ = INITIALISATION
    model = Model(objective, lambda: network.initial(seed, scheme, scale), validation=validation)
    network = model.problem.network
    (result,) = execute_runs([RunConfig(model, optimizer, 30, "Run", "gd", **options)])
    return result


def build_classifier(network, loss="cross_entropy", dtype=np.float64):
    return Problem(network, MOONS.x.astype(dtype), MOONS.y, loss)


def assert_torch_script_matches(result, initialisation=INITIALISATION, data=MOONS):
    printed = run_script(build_torch_script(data, result, initialisation))
    problem = result.model.problem
    tolerance = 1e-4 if problem.dtype == np.float32 else 1e-7
    assert float(printed["final loss"]) == pytest.approx(result.losses[-1, 0], tolerance)
    assert float(printed["training accuracy"]) == problem.accuracy(result.run.final_params)[0]


@pytest.mark.peers
@pytest.mark.parametrize("initialisation", [INITIALISATION, None])
@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize("normalisation", [None, "batch", "layer"])
def test_normalisation_and_residual_layers(normalisation, residual, initialisation):
    problem = build_classifier(Network(SIZES, "tanh", True, normalisation, residual))
    result = train_objective(problem, Momentum(0.02), batches=Batches(8))
    assert_torch_script_matches(result, initialisation)


@pytest.mark.peers
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("optimizer", [Adam(0.02), AdamW(0.02, weight_decay=0.5)])
def test_batch_normalisation_with_adam_in_float32(optimizer, bias):
    problem = build_classifier(Network((2, 5, 5, 2), "tanh", bias, "batch"), dtype=np.float32)
    assert_torch_script_matches(train_objective(problem, optimizer))


@pytest.mark.peers
def test_early_stopping_restores_running_statistics():
    data = MOONS.split(0, 0, 0.5)
    training, validation = (
        Problem(Network(SIZES, "tanh", normalisation="batch"), x, y, "cross_entropy")
        for x, y in data.splits.values()
    )
    result = train_objective(training, Adam(0.1), validation, patience=3)
    assert result.run.stop_reasons[0] == "stopped_early"
    assert_torch_script_matches(result, data=data)


@pytest.mark.peers
def test_search_with_layer_normalisation():
    problem = build_classifier(Network((2, 4, 2), "tanh", normalisation="layer"))
    objective = Penalised(problem, problem.network.is_weight, l2=0.1)
    assert_torch_script_matches(train_objective(objective, LBFGS(), max_evaluations=15))


@pytest.mark.peers
@pytest.mark.parametrize("edit", ["norm", "clip"])
def test_clipping_includes_regularisation(edit):
    network = Network(SIZES, "tanh", normalisation="batch", residual=True)
    penalised = Penalised(Dropout(build_classifier(network), 0.2), network.is_weight, 0.01, 0.1)
    result = train_objective(EditedGradient(penalised, edit, 0.05), GradientDescent(0.3))
    assert ("clip_grad_norm_" in build_torch_script(MOONS, result, None)) == (edit == "norm")
    assert_torch_script_matches(result)


@pytest.mark.peers
@pytest.mark.parametrize("initialisation", [INITIALISATION, None])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("loss", ["binary_cross_entropy", "sigmoid_mse"])
def test_binary_losses(loss, dtype, initialisation):
    problem = build_classifier(Network((2, 1)), loss, dtype)
    result = train_objective(problem, GradientDescent(0.5), batches=Batches(7))
    assert_torch_script_matches(result, initialisation)


@pytest.mark.parametrize("batches", [None, Batches(3)])
@pytest.mark.parametrize(("loss", "delta"), [("mae", 1), ("huber", 1), ("huber", 0.2)])
def test_numpy_script_with_robust_losses(loss, delta, batches):
    problem = Problem(Network((1, 1)), CURVE.x, CURVE.y, loss, huber_delta=delta)
    result = train_objective(problem, GradientDescent(0.01), batches=batches)
    printed = run_script(build_numpy_script(CURVE, result))
    assert float(printed["final loss"]) == pytest.approx(result.losses[-1, 0], 1e-10)
