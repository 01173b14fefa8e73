"""Check each preset's explanation against its results."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from engine.formatting import format_number
from pages.topics import TOPICS
from pages.topics.gd_variants.report import compute_no_intercept_loss, sample_batch_gradients
from tests.support.experiments import train_preset, train_sweep_by_value
from tests.support.measures import get_parameter_path
from tests.support.prose import check_preset

SLUG = "gd_variants"
run_preset = partial(train_preset, SLUG)


def compute_late_loss_ratios(result):
    """Return the losses in the last quarter of the steps, divided by the minimum loss."""
    losses = result.losses[result.run.steps > 0.75 * result.run.steps[-1], 0]
    return losses / result.model.quadratic.min_loss


def index_by_learning_rate(experiment):
    return {result.config.optimizer.learning_rate: result for result in experiment.run_results}


class Checks:
    """One `check_<preset name>` per preset, which takes its result and a `PresetTextChecker`."""

    def check_exact(experiment, checker):
        digits = checker("Yes, to # digits, and the loss falls at every step")
        assert format_number(experiment.main_result.losses[-1, 0], digits) == format_number(
            experiment.main_result.model.quadratic.min_loss, digits
        )
        assert (np.diff(experiment.main_result.losses[:, 0]) < 0).all()

    def check_batch(experiment, checker):
        assert len(experiment.run_results) == checker(
            "All # are stable, and the loss falls at every step"
        )
        assert all((np.diff(result.losses[:, 0]) < 0).all() for result in experiment.run_results)
        assert all(compute_late_loss_ratios(result)[-1] > 2 for result in experiment.run_results)
        rates = checker(
            "Learning rate # gets most of the way, # only a little of it, and # barely moves"
        )
        fast, slow, slowest = (
            index_by_learning_rate(experiment)[rate].losses[-1, 0]
            / experiment.main_result.losses[0, 0]
            for rate in rates
        )
        assert fast < 0.1 < 0.7 < slow < 0.98 < slowest

    def check_stochastic(experiment, checker):
        assert [experiment.settings.steps, experiment.settings.batch_size] == checker(
            "Each of # updates sees # random point"
        )
        checker("No. It falls quickly, and then stays above the least loss, with large jumps")
        assert np.median(compute_late_loss_ratios(experiment.main_result)) > 1.3
        assert compute_late_loss_ratios(experiment.main_result).max() > 10

    def check_stochastic_short(experiment, checker):
        longer = run_preset("stochastic")
        assert (
            experiment.settings.steps == checker("With # as many updates") * longer.settings.steps
        )
        checker("It is about as good")
        assert np.median(compute_late_loss_ratios(experiment.main_result)) == approx(
            np.median(compute_late_loss_ratios(longer.main_result)), rel=0.15
        )
        early = experiment.main_result.losses[
            experiment.main_result.run.steps // checker("After a few # updates") == 4, 0
        ]
        assert (
            np.median(early)
            < 1.3
            * np.median(compute_late_loss_ratios(experiment.main_result))
            * experiment.main_result.model.quadratic.min_loss
        )

    def check_mini_batch(experiment, checker):
        better, worse = sorted(experiment.run_results, key=lambda result: result.losses[-1, 0])
        assert checker("# at a time. Averaging # gradients") == [better.config.batch_size] * 2
        assert better.run.examples[-1] == worse.run.examples[-1] == checker("see # examples")
        assert better.config.step_count == approx(
            checker("a # of the updates") * worse.config.step_count
        )
        assert (
            np.median(compute_late_loss_ratios(better))
            < 1.1
            < np.median(compute_late_loss_ratios(worse))
        )

    def check_summed(experiment, checker):
        rates = checker("Learning rate # now diverges, # is slow, and # is just above")
        diverging, slow, marginal = (index_by_learning_rate(experiment)[rate] for rate in rates)
        assert diverging.run.diverged[0]
        assert 1 < rates[2] / marginal.model.quadratic.max_stable_rate < 1.01
        averaged = run_preset(
            "batch", learning_rate=checker("Every step is # times larger") * rates[1]
        )
        assert get_parameter_path(slow) == approx(get_parameter_path(averaged.main_result))

    def check_summed_mini_batch(experiment, checker):
        size, rate, ratio = checker(
            "Summing # gradients is averaging them at learning rate #, # times"
        )
        averaged = run_preset(
            "summed_mini_batch", gradient_reduction="averaged", learning_rate=rate
        ).main_result
        assert experiment.settings.batch_size == size
        assert experiment.main_result.run.diverged[0]
        assert experiment.main_result.run.stop_steps[0] <= checker("diverges within # steps")
        assert get_parameter_path(experiment.main_result)[:4] == approx(
            get_parameter_path(averaged)[:4]
        )
        assert rate / averaged.model.quadratic.max_stable_rate == approx(ratio, abs=0.1)

    def check_creep(experiment, checker):
        losses, quadratic = (
            experiment.main_result.losses[:, 0],
            experiment.main_result.model.quadratic,
        )
        products = experiment.settings.learning_rate * quadratic.curvatures
        first, second = quadratic.decompose_excess_loss(
            get_parameter_path(experiment.main_result)[:2]
        )
        assert second / first == approx((checker("multiplied by (# − ηλ)²") - products) ** 2)
        assert products[0] == checker.read_rounded("ηλ = #")
        observed = [losses[0], losses.min(), losses.argmin(), losses[-1]]
        assert observed == checker.read_rounded("goes from # to # at step #, and back to #")
        checker("θ zigzags")
        assert (
            np.diff(np.sign(np.diff(get_parameter_path(experiment.main_result)[-30:, 0]))) != 0
        ).all()

    def check_wrong_error(experiment, checker):
        no_intercept_losses = compute_no_intercept_loss(experiment.main_result)
        checker("The true loss falls at every step")
        assert (np.diff(experiment.main_result.losses[:, 0]) < 0).all()
        checker("The rising curve forgets θ₀")
        assert no_intercept_losses[-1] > 1.5 * no_intercept_losses.min()

    def check_cloud(experiment, checker):
        params = experiment.main_result.run.params[:, 0]
        true_gradients = experiment.main_result.model.quadratic.loss_and_gradient(params)[1]
        lengths = np.linalg.norm(true_gradients, axis=1, keepdims=True)
        relative_errors = (
            sample_batch_gradients(experiment.main_result, params, 3000) - true_gradients
        ) / lengths
        checker("the mean of the batch gradients is the true gradient")
        assert np.abs(relative_errors.mean(axis=0)).max() < 0.1
        assert experiment.settings.batch_size == checker(
            "batch of #, though, typically misses it by as much as"
        )
        assert 0.7 < np.median(np.linalg.norm(relative_errors, axis=-1)) < 1.5

    def check_schedule(experiment, checker):
        assert compute_late_loss_ratios(experiment.main_result)[-1] < 1 + checker(
            "Yes, within # of the least loss"
        )

    def check_standardised(experiment, checker):
        before, after = (
            other.main_result.model.quadratic for other in (run_preset("batch"), experiment)
        )
        conditions = [before.condition_number, after.condition_number]
        assert conditions == checker.read_rounded("drops from about # to #")
        assert experiment.settings.learning_rate / before.max_stable_rate == checker.read_rounded(
            "a learning rate # times the old limit"
        )
        assert experiment.main_result.losses[checker("Fewer than #") - 1, 0] == approx(
            after.min_loss
        )

    def check_sweep(experiment, checker):
        limit = checker("almost to #/λ") / experiment.main_result.model.quadratic.max_curvature
        runs = {
            rate / limit: result.run for rate, result in train_sweep_by_value(experiment).items()
        }
        assert 0.9 < min(runs, key=lambda rate: runs[rate].final_loss[0]) < 1
        assert all(
            (run.diverged | run.still_growing)[0] == (rate > 1) for rate, run in runs.items()
        )

    def check_map(experiment, checker):
        grid, steepest = (
            experiment.auxiliary_results[0].run,
            experiment.main_result.model.quadratic.max_curvature,
        )
        rates, momenta = grid.optimizer.learning_rate, grid.optimizer.momentum
        plain, per_momentum = checker("stable while ηλ < # + #β")
        margin = plain + per_momentum * momenta - rates * steepest
        assert grid.diverged[margin < -0.2].all()
        assert not grid.diverged[margin > 0].any()
        factor, momentum = checker("nearly # as β nears #")
        assert plain + per_momentum * momentum == factor * plain
        checker("This run converges, where gradient descent would diverge")
        assert compute_late_loss_ratios(experiment.main_result)[-1] < 1.001
        assert run_preset("map", optimizer="gd").main_result.run.diverged[0]

    def check_batch_sweep(experiment, checker):
        excess = {
            size: compute_late_loss_ratios(result) - 1
            for size, result in train_sweep_by_value(experiment).items()
        }
        small, factor = checker("a batch of # is typically over #")
        assert np.median(excess[small]) > factor * np.median(excess[checker("than a batch of #")])
        assert (np.diff(excess[0]) <= 0).all()


@pytest.mark.parametrize("name", TOPICS[SLUG].presets)
def test_explanation_matches_results(name):
    check_preset(SLUG, name, getattr(Checks, f"check_{name}"))
