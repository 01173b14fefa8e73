"""Check each preset's explanation against its results."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from pages.experiments.reports.sentences import compute_median_score
from pages.topics import TOPICS
from pages.topics.activation_comparison.report import (
    compute_late_fluctuation,
    compute_loss_percentiles,
    fit_least_squares_plane,
)
from tests.support.experiments import train_preset
from tests.support.measures import compute_final_scores, compute_mean_inactive_units
from tests.support.prose import check_preset

SLUG = "activation_comparison"
run_preset = partial(train_preset, SLUG)


def compute_plane_loss(experiment):
    return fit_least_squares_plane(experiment.main_result)[1]


def index_by_hidden_sizes(experiment):
    return {result.model.problem.network.hidden: result for result in experiment.run_results}


class Checks:
    """One `check_<preset name>` per preset, which takes its result and a `PresetTextChecker`."""

    def check_three(experiment, checker):
        _, tanh, relu = experiment.run_results
        checker("No. Tanh has the lowest median loss")
        assert min(experiment.run_results, key=compute_median_score) is tanh
        assert np.mean(relu.evaluation_losses[-1] < tanh.evaluation_losses[-1]) >= checker(
            "from at least a # of the seeds"
        )

    def check_four(experiment, checker):
        linear, sigmoid, tanh, relu = compute_final_scores(experiment)
        checker("Every activation beats none, but tanh has the lowest median loss")
        assert tanh < min(sigmoid, relu) <= max(sigmoid, relu) < linear
        checker("ReLU varies the most from seed to seed. Its best seeds do beat tanh's")
        ranges = np.array([compute_loss_percentiles(result) for result in experiment.run_results])
        assert (ranges[:, 2] - ranges[:, 0]).argmax() == ranges[:, 0].argmin() == 3

    def check_linear(experiment, checker):
        checker("stays near that of the best possible plane")
        assert compute_final_scores(experiment) == approx(
            [compute_plane_loss(experiment)], rel=0.03
        )
        checker("hardly better than always guessing the mean")
        assert compute_plane_loss(experiment) == approx(experiment.data.y_test.var(), rel=0.05)

    def check_stacked(experiment, checker):
        checker("both networks end at the same loss")
        assert compute_final_scores(experiment)[0] == approx(
            compute_final_scores(experiment)[1], rel=0.01
        )
        checker(
            "The loss of the deeper one fluctuates less from epoch to epoch, but a lower learning "
            "rate would do"
        )
        stacked, single, slow = map(
            compute_late_fluctuation,
            (*experiment.run_results, run_preset("stacked", learning_rate=0.005).run_results[1]),
        )
        assert max(stacked, slow) < single / 2
        assert (
            compute_late_fluctuation(
                run_preset("stacked", batch_size=0, test_share=0.0).main_result
            )
            == 0
        )

    def check_no_bias(experiment, checker):
        _, sigmoid, tanh, relu = np.array(compute_final_scores(experiment)) / compute_plane_loss(
            experiment
        )
        checker("Only ReLU")
        checker("Both do little better than a plane")
        assert relu < 0.4 < 0.85 < min(sigmoid, tanh)

    def check_more_units(experiment, checker):
        unit_count, gain = checker("# units cut the loss about #")
        narrow, wide, deep = (
            index_by_hidden_sizes(experiment)[sizes] for sizes in ((4,), (unit_count,), (4, 4, 4))
        )
        assert 0.7 * gain < compute_median_score(narrow) / compute_median_score(wide) < 1.5 * gain
        assert compute_median_score(deep) > compute_median_score(narrow)
        fraction = checker("In 4-4-4 nearly # the units die")
        assert 0.75 * fraction < compute_mean_inactive_units(deep) / 12 < fraction

    def check_bug(experiment, checker):
        is_updated = [
            bool((np.ptp(result.run.params, axis=0) > 0).any()) for result in experiment.run_results
        ]
        assert is_updated == [True] + [False] * checker("The other # compute gradients")

    def check_epochs(experiment, checker):
        short_epochs, network_count, long_epochs = checker(
            "After # true epochs sigmoid has by far the highest loss of the #, and after # it"
        )
        assert (len(experiment.run_results), experiment.settings.epochs) == (
            network_count,
            long_epochs,
        )
        sigmoid, *others = compute_final_scores(run_preset("epochs", epochs=short_epochs))
        assert sigmoid > 1.5 * max(others)
        assert compute_final_scores(experiment)[0] < 1.1 * min(compute_final_scores(experiment)[1:])

    def check_dying(experiment, checker):
        relu, leaky = experiment.run_results
        assert (
            0
            < checker("training more than # their number") * compute_mean_inactive_units(relu, 0)
            < compute_mean_inactive_units(relu)
        )
        checker("it never dies")
        assert compute_mean_inactive_units(leaky) == 0

    def check_saturated(experiment, checker):
        checker("Most units are saturated")
        assert (
            compute_mean_inactive_units(experiment.main_result)
            > sum(experiment.settings.hidden_sizes) / 2
        )
        checker("several times higher than from PyTorch's default")
        assert (
            compute_final_scores(experiment)[0]
            > 4 * compute_final_scores(run_preset("saturated", initialisation="pytorch"))[0]
        )

    def check_grid(experiment, checker):
        assert len(experiment.auxiliary_results) == checker("# ReLU networks")
        checker("The widest and shallowest")
        _, widest, shallowest, _ = checker("from # to # units wide and # to # layers deep")
        best = min(experiment.auxiliary_results, key=compute_median_score)
        assert best.model.problem.network.hidden == (widest,) * shallowest
        checker("every added layer is a new place for units to die")
        assert (
            np.diff(
                [
                    compute_mean_inactive_units(result)
                    for result in experiment.auxiliary_results[3::4]
                ]
            )
            > 0
        ).all()


@pytest.mark.parametrize("name", TOPICS[SLUG].presets)
def test_explanation_matches_results(name):
    check_preset(SLUG, name, getattr(Checks, f"check_{name}"))
