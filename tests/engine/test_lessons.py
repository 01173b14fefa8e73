"""Compare the five lessons, run through the public API, with published or verified values."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from data.generators import regression, shapes
from engine import Batches, EditedGradient, Network, Problem, train
from engine.inspection import count_units, measure_unit_activity
from engine.optimizers import GradientDescent, LineSearchDescent, NelderMead
from pages.topics.mlp_fitting.settings import PRESET_WEIGHTS


class TestCostLandscape:
    problem = Problem(Network((1, 1), bias=False), [1, 2, 3], [1, 2, 3])

    def train_weights(self, rate, steps, objective=problem):
        return train(objective, GradientDescent(rate), [5.0], steps).params[:, 0, 0]

    def test_cost_curve(self):
        w = np.arange(-30, 50)[:, None] / 10
        costs = self.problem.loss(w)
        assert_allclose(costs, 14 / 3 * (w[:, 0] - 1) ** 2, 1e-13)
        assert (f"{costs[0]:.3f}", costs[40]) == ("74.667", 0)

    def test_halved_gradient_equals_halved_rate(self):
        w = self.train_weights(0.1, 21, EditedGradient(self.problem, "half"))
        assert_allclose(w - 1, 4 * (8 / 15) ** np.arange(22), 1e-9)
        assert_allclose(w, self.train_weights(0.05, 21))

    def test_gradient_descent_trajectory(self):
        assert self.train_weights(0.1, 100)[:4].round(6).tolist() == [
            5,
            1.266667,
            1.017778,
            1.001185,
        ]

    def test_initial_gradient_and_final_weight(self):
        assert f"{self.problem.loss_and_gradient(np.array([[5.0]]))[1].item():.4f}" == "37.3333"
        assert f"{self.train_weights(0.01, 100)[-1]:.6f}" == "1.000222"

    def test_curvature_sets_optimal_and_max_rate(self):
        assert self.train_weights(3 / 28, 1)[-1] == approx(1, abs=1e-14)
        rates = GradientDescent(3 / 14 * np.array([0.99, 1.01]))
        assert train(self.problem, rates, [5.0], 1000).diverged.tolist() == [False, True]


class TestVariants:
    data = regression.make_plane()
    design = np.column_stack([data.x, np.ones(100)])
    best = np.linalg.lstsq(design, data.y)[0]
    min_loss = np.mean((design @ best - data.y) ** 2)

    def train_plane(self, loss, rate, steps, batches=None):
        problem = Problem(Network((2, 1)), self.data.x, self.data.y, loss)
        optimizer = GradientDescent(rate)
        return train(problem, optimizer, np.zeros(3), steps, batches, record=range(steps))

    @pytest.mark.parametrize("rate", [0.01, 0.001, 0.00005])
    @pytest.mark.parametrize(("loss", "reduction_factor"), [("mse", 0.01), ("sse", 1)])
    def test_batch_descent_follows_the_closed_form(self, loss, reduction_factor, rate):
        run = self.train_plane(loss, rate, 100)
        iteration_matrix = np.eye(3) - rate * 2 * reduction_factor * self.design.T @ self.design
        exact = [
            self.best - np.linalg.matrix_power(iteration_matrix, k) @ self.best for k in run.steps
        ]
        assert_allclose(run.params[:, 0], exact, 1e-9, 1e-12)
        assert run.diverged[0] == (loss == "sse" and rate == 0.01)

    def test_summed_loss_falls_then_grows(self):
        run = self.train_plane("sse", 0.001, 100)
        errors = run.losses[:, 0] / 100
        assert [f"{error:.3g}" for error in errors[[0, 35, 100]]] == ["13.9", "0.125", "0.178"]
        assert errors.argmin() == 35
        assert run.still_growing[0]

    def test_mini_batches_reduce_loss_noise(self):
        single, ten = (
            self.train_plane("mse", 0.05, 2000, Batches(1)),
            self.train_plane("mse", 0.05, 200, Batches(10)),
        )
        assert single.examples[-1] == ten.examples[-1] == 2000
        assert single.losses[1000:].max() > 10 * self.min_loss
        assert np.median(ten.losses[150:]) < 1.3 * self.min_loss
        assert np.median(ten.losses[150:]) < np.median(single.losses[1000:])

    def test_summed_mini_batches_diverge(self):
        assert self.train_plane("sse", 0.05, 200, Batches(10)).diverged[0]


class TestCurveFitting:
    network, data = Network((1, 4, 1), "sigmoid"), regression.make_curve()
    problem = Problem(network, data.x, data.y, "sse")

    def format_max_gradient(self, run):
        return f"{np.abs(self.problem.loss_and_gradient(run.final_params)[1]).max():.2e}"

    def test_initial_values_match_published(self):
        rough, pretrained = PRESET_WEIGHTS["rough"], PRESET_WEIGHTS["pretrained"]
        expected = [4.953150043530006, 4.999682214919084, 4.999997858684411]
        assert_allclose(self.network.predict(rough, [1, 2, 3]).ravel(), expected, 1e-12)
        assert_allclose(self.problem.loss(rough), 332.26994551159055, 1e-12)
        assert_allclose(self.network.predict(pretrained, [1]), 0.6157228257632175, 1e-12)
        assert f"{self.problem.loss(pretrained)[0]:.8f}" == "0.00070427"

    def test_line_search_from_the_rough_start(self):
        run = train(self.problem, LineSearchDescent(), PRESET_WEIGHTS["rough"], 50_000)
        assert (f"{run.final_loss[0]:.7f}", run.evaluations[0]) == ("0.4490264", 125_002)
        assert (self.format_max_gradient(run), run.stop_reasons[0]) == ("9.05e-04", "step_limit")
        expected = [5.4545515, -5.6387139, -9.0900982, -6.4190364, 0.8848413, -0.7706953, 1.0057507]
        expected += [-0.5153291, 2.5671944, -2.1304190, 4.7413495, -5.2550364, -2.3752153]
        assert_allclose(run.final_params[0], expected, rtol=0, atol=1e-7)

    def test_line_search_from_zero_keeps_the_units_identical(self):
        run = train(self.problem, LineSearchDescent(), np.zeros(13), 50_000)
        assert (f"{run.final_loss[0]:.7f}", run.evaluations[0]) == ("0.5606501", 125_167)
        assert self.format_max_gradient(run) == "2.12e-03"
        assert not np.ptp(run.final_params[0, :12].reshape(3, 4), axis=1).any()

    def test_nelder_mead_from_zero_breaks_the_symmetry(self):
        run = train(self.problem, NelderMead(), np.zeros(13), 10_000)
        assert (f"{run.final_loss[0]:.7f}", run.evaluations[0]) == ("0.1169737", 14_040)
        assert np.ptp(run.final_params[0, :4]) > 1

    def test_line_search_from_the_good_start(self):
        # Optim.jl prints 0.002965339, because one of its trial steps overflows. Ours does not.
        run = train(self.problem, LineSearchDescent(), PRESET_WEIGHTS["good"], 10_000)
        assert (f"{run.final_loss[0]:.6f}", run.evaluations[0]) == ("0.003249", 25_110)
        assert self.format_max_gradient(run) == "3.48e-03"


@cache
def load_saddle_split():
    return regression.make_saddle().split(0.3, 0)


@cache
def evaluate_architecture(activation, *hidden, bias=True):
    """Return the median test error and the mean number of dead units over 20 seeds."""
    data, network = load_saddle_split(), Network((2, *hidden, 1), activation, bias)
    start, batches = network.initial(range(929, 949)), Batches(10, 929, "shuffle")
    problem = Problem(network, data.x, data.y)
    final_params = train(
        problem, GradientDescent(0.03), start, 1400, batches, record=()
    ).final_params
    dead = count_units(
        [layer.dead for layer in measure_unit_activity(network, final_params, data.x)], 20
    )
    return np.median(Problem(network, data.x_test, data.y_test).loss(final_params)), dead.mean()


class TestActivations:
    @pytest.mark.parametrize("hidden", [(), (4,)])
    def test_linear_layers_end_at_the_least_squares_error(self, hidden):
        data = load_saddle_split()
        *w, b = np.linalg.lstsq(np.column_stack([data.x, np.ones(700)]), data.y)[0]
        min_loss = np.mean((data.x_test @ w + b - data.y_test) ** 2)
        assert evaluate_architecture("linear", *hidden)[0] == approx(min_loss, rel=0.1)

    @pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
    def test_nonlinear_activation_outperforms_linear(self, activation):
        assert evaluate_architecture(activation, 4)[0] < evaluate_architecture("linear", 4)[0] / 2

    def test_width_lowers_error_and_depth_adds_dead_units(self):
        narrow, wide, deep = (
            evaluate_architecture("relu", 4),
            evaluate_architecture("relu", 16),
            evaluate_architecture("relu", 4, 4, 4),
        )
        assert 5 * wide[0] < narrow[0] < deep[0]
        assert deep[1] > narrow[1] + 2

    @pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
    def test_relu_outperforms_without_biases(self, activation):
        assert (
            evaluate_architecture("relu", 4, bias=False)[0]
            < evaluate_architecture(activation, 4, bias=False)[0] / 2
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_classifier_matches_torch_ranges(dtype):
    data, network = shapes.make_shape(), Network((2, 100, 2), "relu")
    problem = Problem(network, data.x.astype(dtype), data.y, "cross_entropy")
    run = train(problem, GradientDescent(0.07), network.initial(range(5), "glorot"), 1000)
    assert run.final_params.dtype == dtype
    assert_allclose(run.final_loss, 0.24, atol=0.035)  # PyTorch: 0.22 to 0.26
    assert_allclose(problem.accuracy(run.final_params), 0.91, atol=0.04)  # 0.885 to 0.93
