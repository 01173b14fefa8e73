"""Compare the bias-variance decomposition with theory."""

import numpy as np
from pytest import approx

from engine import Network, Problem, train
from engine.bias_variance import decompose_error, measure_expected_error
from engine.optimizers import GradientDescent
from engine.samples import Samples


def test_linear_fit_matches_theoretical_decomposition():
    point_count, noise, network = 20, 0.3, Network((1, 1))
    x, rng = np.linspace(-1, 1, point_count)[:, None], np.random.default_rng(0)
    truth = x[:, 0] ** 2
    samples = Samples([Problem(network, x, rng.normal(truth, noise), "mse") for _ in range(2000)])
    run = train(samples, GradientDescent(0.5), np.zeros(2), 100, record=())
    fits = network.predict(run.final_params, x)[..., 0]

    decomposition = decompose_error(fits, truth, noise)
    assert decomposition.bias_squared == approx(truth.var(), rel=0.01)  # the best line is flat
    # The model has 2 parameters.
    assert decomposition.variance == approx(2 * noise**2 / point_count, rel=0.06)
    assert decomposition.total == approx(measure_expected_error(fits, truth, noise), rel=0.005)
