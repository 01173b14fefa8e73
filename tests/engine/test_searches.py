"""Search optimizers, compared with SciPy and on degenerate surfaces."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from engine import Penalised, train
from engine.optimizers import LBFGS, LineSearchDescent, NelderMead
from engine.surfaces import NAMED_SURFACES, Surface
from tests.support.oracles import make_random_problem

SEARCHES = [LineSearchDescent(), LBFGS(), NelderMead()]
LOGISTIC = make_random_problem((6, 3), loss="cross_entropy", rows=60)
CASES = {
    "rosenbrock": (Surface(NAMED_SURFACES["rosenbrock"].formula), [-1.2, 1]),
    "himmelblau": (Surface(NAMED_SURFACES["himmelblau"].formula), [2.5, 2.5]),
    "ravine": (Surface("(x^2 + 1000*y^2)/2"), [-4.5, 2]),
    "least squares": (make_random_problem((20, 1), rows=40), np.zeros(21)),
    "logistic": (Penalised(LOGISTIC, np.ones(21, bool), l2=0.01), np.zeros(21)),
}


@pytest.mark.parametrize("case", CASES)
def test_lbfgs_matches_scipy(case):
    objective, start = CASES[case]

    def evaluate_point(x):
        return tuple(value[0] for value in objective.loss_and_gradient(x[None]))

    expected = minimize(
        evaluate_point, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-8, "ftol": 0}
    )
    run = train(objective, LBFGS(), start, 1000)
    assert run.stop_reasons[0] == "converged"
    assert_allclose(run.final_params[0], expected.x, atol=1e-5)
    assert run.evaluations[0] <= 1.5 * expected.nfev + 5


def test_nelder_mead_matches_scipy():
    objective, start = make_random_problem(), np.linspace(-1, 2, 13)
    simplex = np.vstack([start, start + np.diag(0.5 * start + 0.025)])
    options = {"initial_simplex": simplex, "adaptive": True, "maxiter": 200}
    expected = minimize(
        lambda x: objective.loss(x)[0], start, method="Nelder-Mead", options=options
    )
    run = train(objective, NelderMead(), start, 200, record=[199])  # SciPy counts from one
    assert_allclose(run.params[1, 0], expected.x, atol=1e-9)
    assert run.spent[1, 0] == expected.nfev


@pytest.mark.parametrize("search", SEARCHES)
class TestEverySearch:
    def test_works_with_one_parameter(self, search):
        problem = make_random_problem((1, 1), bias=False)
        run = train(problem, search, [5.0], 500)
        assert run.stop_reasons[0] == "converged"
        assert_allclose(run.final_params[0], np.linalg.lstsq(problem.x, problem.y)[0], atol=1e-3)

    def test_backtracks_from_undefined_region(self, search):
        run = train(Surface("10*(x - log(x)) + y^2"), search, [9, 1], 500)
        assert_allclose(run.final_params[0], [1, 0], atol=1e-3)

    def test_undefined_start_reports_nan(self, search):
        run = train(Surface("log(x)"), search, [-1, 1], 500)
        assert run.diverged[0] and np.isnan(run.final_loss[0])

    def test_converges_in_place_on_constant_surface(self, search):
        run = train(Surface("3"), search, [1, 2], 500)
        assert (run.stop_reasons[0], run.final_params.tolist()) == ("converged", [[1, 2]])

    def test_unbounded_surface_diverges(self, search):
        run = train(Surface("x + y"), search, [1, 2], 500)
        assert run.diverged[0] and np.isfinite(run.losses).all()

    def test_terminates_at_kink(self, search):
        run = train(Surface("abs(x - 0.3) + 2*abs(y)"), search, [1, 2], 5000)
        assert run.stop_reasons[0] in ("converged", "stalled", "search_failed")
        assert run.final_loss[0] < run.losses[0, 0]

    def test_loss_never_increases(self, search):
        run = train(Surface(NAMED_SURFACES["rastrigin"].formula), search, [-3.3, 2.6], 100)
        assert (np.diff(run.losses[:, 0]) <= 1e-6 * run.losses[:-1, 0]).all()
