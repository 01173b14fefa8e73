"""Check each preset's explanation against its results."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from engine.inspection import compute_confusion_matrices
from pages.experiments.backpropagation import compute_backprop_trace
from pages.topics import TOPICS
from tests.support.experiments import train_preset
from tests.support.measures import compute_final_scores, compute_mean_inactive_units
from tests.support.prose import PresetTextChecker, check_preset

SLUG = "classifier_2d"
run_preset = partial(train_preset, SLUG)


def compute_training_accuracy(experiment):
    return experiment.main_result.model.problem.accuracy(experiment.main_result.run.final_params)[0]


def compute_test_accuracy(experiment):
    return experiment.main_result.model.test.accuracy(experiment.main_result.run.final_params)[0]


class Checks:
    """One `check_<preset name>` per preset, which takes its result and a `PresetTextChecker`."""

    def check_moons(experiment, checker):
        linear_experiment = run_preset("moons", hidden_sizes=(), optimizer="lbfgs")
        early_index = list(experiment.main_result.run.steps).index(
            checker("A straight decision boundary comes within the first # epochs")
        )
        assert experiment.main_result.losses[early_index, 0] == approx(
            compute_final_scores(linear_experiment)[0], rel=0.15
        )
        correct_count, total = checker(
            "About # points in # are right, and the loss is still falling"
        )
        assert compute_training_accuracy(experiment) == approx(correct_count / total, abs=0.03)
        assert experiment.main_result.losses[-1, 0] < experiment.main_result.losses[-2, 0] - 0.001

    def check_inside(experiment, checker):
        assert compute_test_accuracy(experiment) > checker("Over # of the test points end up right")

    def check_backprop(experiment, checker):
        trace = compute_backprop_trace(experiment, experiment.settings.backprop_example)
        true_class, deltas = (
            experiment.main_result.model.problem.y[trace.row_index],
            trace.layers[-1].delta,
        )
        checker("That of the point's true class")
        assert deltas[true_class] < 0
        checker("just as large, and positive")
        assert deltas[1 - true_class] == approx(-deltas[true_class], rel=1e-5)

    def check_no_layer(experiment, checker):
        checker("No better than guessing")
        assert 0.3 < compute_training_accuracy(experiment) < 0.7
        assert compute_final_scores(experiment) == approx([np.log(2)], abs=0.01)

    def check_squares(experiment, checker):
        assert compute_test_accuracy(experiment) > checker("over # of the test points are right")
        checker("The thickest edges come from the two squares")
        ((w, _),) = experiment.main_result.model.problem.network.unpack(
            experiment.main_result.run.final_params[0]
        )
        assert np.abs(w[:, 2:]).min() > np.abs(w[:, :2]).max()

    def check_spiral(experiment, checker):
        assert compute_test_accuracy(experiment) > checker("over # of the test points are right")

    def check_six(experiment, checker):
        class_count = checker("# blobs")
        checker("Neighbours only")
        for problem in (experiment.main_result.model.problem, experiment.main_result.model.test):
            actual, predicted = compute_confusion_matrices(
                problem, experiment.main_result.run.final_params
            )[0].nonzero()
            assert {0} < set((actual - predicted) % class_count) <= {0, 1, class_count - 1}

    def check_bend(experiment, checker):
        assert experiment.settings.hidden_sizes[-1] == checker("The last one has # units")
        checker("one straight line splits them")
        assert compute_training_accuracy(experiment) == 1

    def check_dead(experiment, checker):
        assert compute_mean_inactive_units(experiment.main_result) == checker("# units die")
        assert compute_training_accuracy(experiment) == checker("The accuracy stays at #")
        checker("Many other seeds succeed")
        assert (
            sum(compute_training_accuracy(run_preset("dead", seed=seed)) == 1 for seed in range(10))
            >= 5
        )

    def check_zero(experiment, checker):
        checker("no weight ever moves")
        assert not experiment.main_result.run.final_params[
            0, experiment.main_result.model.problem.network.is_weight
        ].any()
        assert experiment.main_result.losses == approx(np.log(checker("stays at ln #")))
        assert compute_final_scores(experiment)[0] == checker.read_rounded(
            "= #, the loss of a guess"
        )


@pytest.mark.parametrize("name", TOPICS[SLUG].presets)
def test_explanation_matches_results(name):
    check_preset(SLUG, name, getattr(Checks, f"check_{name}"))


@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("name", ["spiral", "squares"])
def test_stated_accuracy_holds_for_other_seeds(name, seed):
    min_accuracy = PresetTextChecker(TOPICS[SLUG].presets[name])("over # of the test points")
    assert compute_test_accuracy(run_preset(name, seed=seed, data_seed=seed)) >= min_accuracy
