"""Check each preset's explanation against its results."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from engine.training import replay
from pages.experiments.backpropagation import compute_backprop_trace
from pages.topics import TOPICS
from pages.topics.mlp_fitting.plots import compute_unit_contributions
from tests.support.experiments import train_preset, train_sweep_by_value
from tests.support.measures import compute_final_scores, compute_mean_inactive_units
from tests.support.prose import check_preset

SLUG = "mlp_fitting"
run_preset = partial(train_preset, SLUG)


def compute_final_contributions(experiment):
    return compute_unit_contributions(
        experiment.main_result, experiment.main_result.run.final_params, experiment.data.x
    )[0]


class Checks:
    """One `check_<preset name>` per preset, which takes its result and a `PresetTextChecker`."""

    def check_good(experiment, checker):
        assert compute_final_scores(experiment)[0] == checker.read_rounded("Yes, to a loss near #")

    def check_inside(experiment, checker):
        assert compute_final_scores(experiment)[0] < checker("Yes, to a loss under #")
        checker("The output weights start at zero, and grow with opposite signs")
        (first, _), (last, _) = (
            experiment.main_result.model.problem.network.unpack(
                experiment.main_result.run.params[i, 0]
            )[-1]
            for i in (0, -1)
        )
        assert not first.any()
        assert last.min() < 0 < last.max()

    def check_backprop(experiment, checker):
        trace = compute_backprop_trace(experiment, experiment.settings.backprop_example)
        assert trace.batch_size == checker("With # example in the batch")
        checker("Against its gradient")
        gradients = [(np.outer(layer.delta, layer.inputs), layer.delta) for layer in trace.layers]
        gradient = experiment.main_result.model.problem.network.pack(gradients)[0]
        assert trace.params_after - trace.params_before == approx(
            -experiment.settings.learning_rate * gradient
        )

    def check_three(experiment, checker):
        spread, glorot, zero = compute_final_scores(experiment)
        assert checker("spread across the data, by more than #") * spread < glorot
        checker("From zero they all stay alike, and do worst")
        assert glorot < zero

    def check_rough(experiment, checker):
        assert [
            experiment.main_result.run.steps[-1],
            *compute_final_scores(experiment),
        ] == checker.read_rounded("After # steps the loss is #")
        assert (
            compute_final_scores(experiment)[0]
            > checker("over a # times that of the good")
            * compute_final_scores(run_preset("good"))[0]
        )
        checker("together on the left")
        (w, b), _ = experiment.main_result.model.problem.network.unpack(
            experiment.main_result.run.final_params[0]
        )
        assert (-b / w[:, 0] < 0.2).all()

    def check_zero(experiment, checker):
        assert len(np.unique(compute_final_contributions(experiment), axis=0)) == checker(
            "#. Identical units"
        )
        assert len(compute_final_contributions(experiment)) == checker("drawn # times over")
        assert compute_final_scores(experiment)[0] == checker.read_rounded("stays at #")

    def check_nelder_mead(experiment, checker):
        checker("The units come to differ")
        assert np.ptp(compute_final_contributions(experiment), axis=0).max() > 0.1
        assert compute_final_scores(experiment)[0] == checker.read_rounded("the loss reaches #")

    def check_pretrained(experiment, checker):
        checker("Each unit's share is far larger than the curve itself")
        assert (
            np.abs(compute_final_contributions(experiment)).max(axis=1).min()
            > np.abs(experiment.data.y).max()
        )
        assert (
            np.abs(compute_final_contributions(experiment)).max()
            > 10 * np.abs(experiment.data.y).max()
        )
        assert experiment.main_result.losses[0, 0] == checker.read_rounded(
            "The loss is # before the first step"
        )

    def check_too_fast(experiment, checker):
        assert experiment.main_result.run.diverged[0]
        assert experiment.main_result.run.stop_steps[0] <= checker("It diverges within # steps")
        assert len(experiment.data.y) == checker("a sum over # points")
        line_search_result = run_preset("good").main_result
        steps = [
            replay(line_search_result.model.objective, line_search_result.run, k)[1].terms["t"]
            for k in (1, 2, 3)
        ]
        assert np.median(steps) < checker("a fixed learning rate of #") / 3

    def check_fifty(experiment, checker):
        losses = experiment.main_result.losses[-1]
        assert len(losses) == checker("# random initialisations")
        assert losses.min() < 0.01
        assert np.median(losses) > max(0.1, checker("over # times as high") * losses.min())

    def check_methods(experiment, checker):
        best, second = sorted(experiment.run_results, key=lambda result: result.losses[-1, 0])[:2]
        assert (
            checker(f"{best.label}, by more than a #") * best.losses[-1, 0] < second.losses[-1, 0]
        )

    def check_relu(experiment, checker):
        xs = np.linspace(0, 1, 2001)[:, None]
        second_differences = np.diff(
            experiment.main_result.model.predict(
                experiment.main_result.run.final_params, xs
            ).ravel(),
            2,
        )
        max_corner_count = checker("# ReLU units") * checker("Each unit adds # corner")
        assert (
            3 <= np.count_nonzero(np.abs(second_differences) > 1e-9) <= 2 * max_corner_count
        )  # two differences each
        checker("some add nothing at all")
        assert (
            compute_mean_inactive_units(experiment.main_result)
            == np.count_nonzero(~compute_final_contributions(experiment).any(axis=1))
            > 0
        )

    def check_units_sweep(experiment, checker):
        min_units, high, low = (
            checker("#. With fewer"),
            checker("stays above #"),
            checker("it is under #"),
        )
        assert min_units == checker("From # on")
        for unit_count, result in train_sweep_by_value(experiment).items():
            assert (
                result.losses[-1, 0] > high
                if unit_count < min_units
                else result.losses[-1, 0] < low
            )


@pytest.mark.parametrize("name", TOPICS[SLUG].presets)
def test_explanation_matches_results(name):
    check_preset(SLUG, name, getattr(Checks, f"check_{name}"))
