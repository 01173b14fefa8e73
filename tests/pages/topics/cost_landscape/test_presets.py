"""Check each preset's explanation against its results."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from engine.basins import find_basins
from pages.topics import TOPICS
from tests.support.experiments import train_preset, train_sweep_by_value
from tests.support.measures import compute_final_scores, get_parameter_path
from tests.support.prose import check_preset

SLUG = "cost_landscape"
run_preset = partial(train_preset, SLUG)


def train_slopes(name, **changes):
    """Return the final slopes for squared error, absolute error and the Huber loss."""
    results = run_preset(name, **changes).auxiliary_results
    return [result.run.final_params[0, 0] for result in results]


class Checks:
    """One `check_<preset name>` per preset, which takes its result and a `PresetTextChecker`."""

    def check_gradient(experiment, checker):
        w = get_parameter_path(experiment.main_result)
        checker("No. Each step is the learning rate times the gradient, and the gradient shrinks")
        assert (np.diff(np.abs(np.diff(w))) < 0).all()
        assert (w[0] - w[1]) / experiment.settings.learning_rate == checker.read_rounded(
            "it starts at #"
        )
        assert w[checker("after # steps")] == checker.read_rounded("W is #")
        x, y = experiment.data.x[:, 0], experiment.data.y
        expected_gradients = checker("formula #·mean((W·x − y)·x)") * np.mean(
            (np.outer(w, x) - y) * x, axis=1
        )
        assert expected_gradients == approx(
            experiment.main_result.model.problem.loss_and_gradient(w[:, None])[1][:, 0]
        )

    def check_curve(experiment, checker):
        w, losses = get_parameter_path(experiment.main_result), experiment.main_result.losses[:, 0]
        checker("The loss is the mean square of the residuals")
        factor, best = checker("a parabola, (#)(W − #)²")
        assert losses == approx(factor * (w - best) ** 2)
        assert [losses[0], w[0]] == checker.read_rounded("It is # at W = #")
        assert losses[w == checker("zero at W = #")] == 0
        assert len(experiment.data.y) == checker("all # points")

    def check_by_hand(experiment, checker):
        w = get_parameter_path(experiment.main_result)
        fraction, rate, equivalent_rate = checker(
            "Yes. # the gradient at learning rate # is the true gradient at learning rate #"
        )
        assert (experiment.settings.learning_rate, fraction * rate) == (rate, equivalent_rate)
        assert w == approx(
            get_parameter_path(
                run_preset(
                    "by_hand", gradient_edit="none", learning_rate=equivalent_rate
                ).main_result
            )
        )
        best, factor = checker("W − # shrinks by a factor of #")
        assert (w[1:] - best) / (w[:-1] - best) == approx(factor)

    def check_optimizer(experiment, checker):
        w = get_parameter_path(experiment.main_result)
        assert np.argmax(np.abs(w - 1) < checker("within # of the answer")) == checker("#: W goes")
        assert list(w[:4]) == checker.read_rounded("W goes #, #, #, #")
        assert (w[1] - 1) / (w[0] - 1) == approx(checker("leaves a # of the distance"))
        one, rate, curvature, left = checker("because # − # × # = #")
        assert (rate, curvature) == (
            experiment.settings.learning_rate,
            approx(experiment.main_result.model.quadratic.hessian.item()),
        )
        assert one - rate * curvature == approx(left)
        assert experiment.main_result.model.quadratic.hessian.item() == approx(
            checker("The curvature here is #")
        )
        best = run_preset("optimizer", learning_rate=checker("so learning rate #"))
        assert get_parameter_path(best.main_result)[1] == approx(
            checker("reaches W = # in a single step"), abs=1e-14
        )

    def check_clip(experiment, checker):
        w = get_parameter_path(experiment.main_result)
        slopes = experiment.main_result.model.quadratic.loss_and_gradient(w[:-1, None])[1][:, 0]
        steep = slopes > checker("larger than #")
        assert steep.sum() > 10
        assert -np.diff(w)[steep] == approx(checker("the same length, #"))
        assert w[-1] == approx(checker("ends at W = #"))

    def check_too_fast(experiment, checker):
        distance, limit = (
            get_parameter_path(experiment.main_result) - 1,
            experiment.main_result.model.quadratic.max_stable_rate,
        )
        checker("Nowhere: it diverges")
        assert experiment.main_result.run.diverged[0]
        assert limit == approx(checker("Above #,"))
        assert limit == checker.read_rounded("which is about #")
        growth = 1 + checker("grows by a # each time, on alternate sides")
        assert distance[1:] / distance[:-1] == approx(-growth)

    def check_bias(experiment, checker):
        steps = checker("No. It drops to the valley floor within # steps")
        steep, gentle = experiment.main_result.model.quadratic.decompose_excess_loss(
            experiment.main_result.run.params[[0, steps], 0]
        ).T
        assert steep[1] < 1e-3 * steep[0]
        assert gentle[1] > 0.7 * gentle[0]

    def check_outlier(experiment, checker):
        residual, square = checker("Squared error, because a residual of # adds #")
        assert [square, checker("it adds only #")] == [residual**2, residual]
        checker("that line stays near the other points")
        checker("so its line stays near them too")
        for data_seed in range(5):
            squared, absolute, huber = train_slopes("outlier", data_seed=data_seed)
            assert squared < 0.4
            assert [absolute, huber] == approx([1, 1], abs=0.25)

    def check_huber(experiment, checker):
        assert experiment.settings.huber_delta == checker("With δ = # it lies between")
        large_delta = checker("With δ = # every residual is below δ, so it is the line of squared")
        small_delta = checker("With δ = # it is close to that of absolute error")
        for data_seed in range(5):
            squared, absolute, huber = train_slopes("huber", data_seed=data_seed)
            assert squared + 0.1 < huber < absolute - 0.1
            *_, huber = train_slopes("huber", data_seed=data_seed, huber_delta=large_delta)
            assert huber == approx(squared, abs=1e-6)
            *_, huber = train_slopes("huber", data_seed=data_seed, huber_delta=small_delta)
            assert huber == approx(absolute, abs=0.08)

    def check_absolute_error(experiment, checker):
        w = get_parameter_path(experiment.main_result)
        checker("No. This loss is a V")
        assert np.abs(np.diff(w)) == approx(checker("Every step has length #"))
        checker("crossing the minimum again and again")
        assert ((w[-10:] - 1) * (w[-11:-1] - 1) < 0).all()
        checker("With the Huber loss, which is round at the bottom, the steps shrink and W conv")
        w = get_parameter_path(run_preset("absolute_error", loss="huber").main_result)
        assert w[-2:] == approx(1, abs=1e-6)

    def check_ravine(experiment, checker):
        plain, momentum = compute_final_scores(experiment)
        assert experiment.settings.condition_number == checker("# times steeper")
        checker(
            "Momentum. The steep direction limits the learning rate, so gradient descent zigzags"
        )
        assert momentum < plain / 1000
        assert (np.diff(np.sign(get_parameter_path(experiment.main_result)[:, 1])) != 0).all()

    def check_rosenbrock(experiment, checker):
        minimum = checker("Gradient descent is still far from the minimum at (#, #)")
        plain, momentum, adam, lbfgs = (
            np.abs(get_parameter_path(result)[-1] - minimum).max()
            for result in experiment.run_results
        )
        checker("Momentum and Adam come close")
        assert lbfgs < 1e-6 < max(momentum, adam) < 0.02 < 0.5 < plain
        assert experiment.run_results[3].run.evaluations[0] < checker(
            "L-BFGS, in under # evaluations"
        )

    def check_saddle(experiment, checker):
        plain, momentum, rmsprop = (
            np.sum(np.abs(get_parameter_path(result)[:, 1]) < 0.5)
            for result in experiment.run_results
        )
        checker("RMSProp. It divides")
        checker("Momentum follows. Gradient descent is still at the saddle")
        assert rmsprop < momentum < plain == len(get_parameter_path(experiment.main_result))
        assert np.abs(get_parameter_path(experiment.main_result)[-1]).max() < 0.15

    def check_plateau(experiment, checker):
        assert np.linalg.norm(
            get_parameter_path(experiment.main_result)[-1]
            - get_parameter_path(experiment.main_result)[0]
        ) < checker("moves less than #")
        checker("Adam and AdaGrad do")
        assert max(compute_final_scores(experiment)[1:]) < 1e-4

    def check_rastrigin(experiment, checker):
        assert get_parameter_path(experiment.main_result)[-1] == approx(
            checker("close to (#, #)"), abs=0.05
        )
        assert compute_final_scores(experiment)[0] == checker.read_rounded("a loss near #")

    def check_basins(experiment, checker):
        (grid,) = experiment.auxiliary_results
        basins = find_basins(grid.model.objective, grid.run, 10)
        count, fraction = checker("has # minima"), checker("about a # of the starts")
        assert grid.model.objective.loss(basins.minima) == approx([0] * count, abs=1e-12)
        fractions = [np.mean(basins.basin_indices == i) for i in range(count)]
        assert fractions == approx([fraction] * count, abs=0.03)

    def check_schedule(experiment, checker):
        constant = run_preset("schedule", schedule="constant")
        checker("Yes. The noise in each step is multiplied by the learning rate, so it shrinks")
        assert (
            np.ptp(get_parameter_path(experiment.main_result)[-20:])
            < np.ptp(get_parameter_path(constant.main_result)[-20:]) / 20
        )
        assert get_parameter_path(experiment.main_result)[-1] == approx(1, abs=0.15)

    def check_formula(experiment, checker):
        left = run_preset("formula", x0=-0.2)
        assert get_parameter_path(experiment.main_result)[-1, 0] == checker.read_rounded(
            "No. It ends in the local minimum near x = #"
        )
        assert get_parameter_path(left.main_result)[-1, 0] == checker.read_rounded(
            "the lowest one lies near x = #"
        )
        assert compute_final_scores(left) < compute_final_scores(experiment)

    def check_rate_sweep(experiment, checker):
        zigzag, rounded_zigzag = (
            checker("Below #"),
            checker.read_rounded("which is about #, W stays"),
        )
        limit, rounded_limit = (
            checker("Above #, which"),
            checker.read_rounded("which is about #, each"),
        )
        assert (zigzag, limit) == (rounded_zigzag, rounded_limit)
        for rate, result in train_sweep_by_value(experiment).items():
            first, second = result.run.params[:2, 0, 0] - 1
            assert (first * second < 0) == (rate > zigzag)
            assert (abs(second) > abs(first)) == (rate > limit)

    def check_momentum_sweep(experiment, checker):
        losses = {
            beta: result.losses[-1, 0] for beta, result in train_sweep_by_value(experiment).items()
        }
        best = min(losses, key=losses.get)
        assert best == approx(checker("Up to about #"), abs=0.03)
        assert losses[best] < losses[0] / checker("over a # lower")
        assert losses[checker("At # it does worse")] > losses[0]
        for beta, result in train_sweep_by_value(experiment).items():
            assert beta <= best or result.run.params[:, 0, 0].max() > 0


@pytest.mark.parametrize("name", TOPICS[SLUG].presets)
def test_explanation_matches_results(name):
    check_preset(SLUG, name, getattr(Checks, f"check_{name}"))
