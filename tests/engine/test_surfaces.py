"""Formula surfaces and their basins."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen, rosen_der

from engine import train
from engine.basins import DIVERGED_BASIN, UNCONVERGED_BASIN, find_basins
from engine.optimizers import GradientDescent, Momentum
from engine.surfaces import NAMED_SURFACES, Surface

TYPED_ROSENBROCK = "100 * (y − x²)^2 + (1-x)**2"


def test_typed_rosenbrock_matches_scipy():
    points = np.random.default_rng(0).uniform(-2, 2, (50, 2))
    loss, gradient = Surface(TYPED_ROSENBROCK).loss_and_gradient(points)
    assert_allclose(loss, rosen(points.T), 1e-13)
    assert_allclose(gradient, [rosen_der(point) for point in points], 1e-11)


def test_typed_rosenbrock_matches_built_in():
    typed, built_in = (
        train(Surface(formula), Momentum(0.001), [-1.2, 1.0], 500)
        for formula in (TYPED_ROSENBROCK, NAMED_SURFACES["rosenbrock"].formula)
    )
    assert_allclose(typed.params, built_in.params)


def test_loss_is_nan_only_outside_domain():
    assert_array_equal(Surface("sqrt(x) + y").loss(np.array([[-1.0, 0], [4, 1]])), [np.nan, 3])


def test_saddle_point_is_unconverged():
    surface = Surface(NAMED_SURFACES["saddle"].formula)
    run = train(surface, GradientDescent(0.1), [[1, 0], [1, 1], [1, 50]], 200)
    assert find_basins(surface, run, span=4).basin_indices.tolist() == [
        UNCONVERGED_BASIN,
        0,
        DIVERGED_BASIN,
    ]
