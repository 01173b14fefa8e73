"""The closed form of least squares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from data.generators import regression
from engine import Network, Problem, train
from engine.optimizers import GradientDescent
from engine.quadratic import Quadratic
from tests.support.oracles import make_random_problem

DATA = regression.make_plane()
DESIGN = np.column_stack([DATA.x, np.ones(100)])
PLANE = Problem(Network((2, 1)), DATA.x, DATA.y)
CURVATURES = 2 * np.linalg.svdvals(DESIGN) ** 2 / 100


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("loss", ["mse", "sse"])
def test_closed_form_matches_problem(loss, bias):
    problem = make_random_problem((3, 1), loss=loss, bias=bias)
    quadratic, params = Quadratic(problem), problem.network.initial(range(4))
    pairs = zip(quadratic.loss_and_gradient(params), problem.loss_and_gradient(params), strict=True)
    for closed, direct in pairs:
        assert_allclose(closed, direct, 1e-11)


def test_condition_number_and_max_stable_rate():
    quadratic = Quadratic(PLANE)
    assert_allclose(quadratic.condition_number, np.linalg.cond(DESIGN) ** 2)
    assert_allclose(quadratic.max_stable_rate, 2 / CURVATURES[0])


def test_excess_loss_decomposition():
    run = train(PLANE, GradientDescent(0.02), np.zeros(3), 20)
    terms = Quadratic(PLANE).decompose_excess_loss(run.params[:, 0])
    min_loss = np.linalg.lstsq(DESIGN, DATA.y)[1] / 100
    assert_allclose(terms.sum(axis=1), run.losses[:, 0] - min_loss)
    assert_allclose(terms, terms[0] * (1 - 0.02 * CURVATURES) ** (2 * run.steps[:, None]))


def test_collinear_columns_give_minimum_norm_solution():
    x = np.arange(5.0)[:, None] * [1, 2]
    quadratic = Quadratic(Problem(Network((2, 1)), x, 5 * x[:, 0] + 1))
    assert_allclose(quadratic.minimum, [1, 2, 1])
    assert quadratic.condition_number == np.inf


def test_minimum_with_extreme_column_scales():
    x = DATA.x * [1e-12, 1e12]
    assert_allclose(
        Quadratic(Problem(Network((2, 1)), x, DESIGN @ [1, 2, 3])).minimum, [1e12, 2e-12, 3]
    )


@pytest.mark.parametrize(("residual", "is_exact"), [(0, True), (1e-10, False)])
def test_exact_fit_has_zero_min_loss(residual, is_exact):
    x = np.array([0.1, 0.7, 1.3])
    quadratic = Quadratic(Problem(Network((1, 1)), x, 3 * x - 0.2 + [0, residual, 0]))
    assert (quadratic.min_loss == 0) == is_exact
