"""The minimum of absolute error and of the Huber loss, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares, linprog

from engine.network import Network
from engine.problem import Problem
from engine.robust_fit import find_robust_minimum


@pytest.fixture(
    params=[(n, bias, seed) for n in (3, 12, 400) for bias in (0, 1) for seed in (0, 1)]
)
def line_data(request):
    """Return a network, its design matrix, and targets with heavy-tailed noise."""
    row_count, has_bias, seed = request.param
    rng = np.random.default_rng(seed)
    x = rng.normal(30 * seed, 2, row_count)
    y = x + (0.3 + 50 * seed) * rng.standard_t(2, row_count)
    design = np.column_stack([x, np.ones(row_count)])[:, : 1 + has_bias]
    return Network((1, 1), bias=bool(has_bias)), design, y


def test_absolute_error_minimum_matches_linear_program(line_data):
    network, design, y = line_data
    dual = linprog(-y, A_eq=design.T, b_eq=np.zeros(network.n_params), bounds=(-1, 1))
    minimum = find_robust_minimum(Problem(network, design[:, :1], y, "mae"))
    assert_allclose(minimum, -dual.eqlin.marginals, rtol=1e-6)


@pytest.mark.parametrize("delta", [0.5, 20])
def test_huber_minimum_matches_scipy(line_data, delta):
    network, design, y = line_data
    expected = least_squares(
        lambda params: design @ params - y,
        np.zeros(network.n_params),
        lambda params: design,
        loss="huber",
        f_scale=delta,
        ftol=1e-15,
        xtol=1e-15,
        gtol=1e-15,
        max_nfev=10_000,
    ).x
    minimum = find_robust_minimum(Problem(network, design[:, :1], y, "huber", huber_delta=delta))
    assert_allclose(minimum, expected, rtol=1e-4)


@pytest.mark.parametrize("loss", ["mae", "huber"])
@pytest.mark.parametrize(("x", "y"), [([1, 2, 3], [2, 4, 6]), ([1, 2], [5, 5]), ([0, 0], [0, 0])])
def test_exact_fit_has_zero_loss(loss, x, y):
    problem = Problem(Network((1, 1)), np.c_[x].astype(float), y, loss)
    assert problem.loss(find_robust_minimum(problem)[None]) < 1e-12
