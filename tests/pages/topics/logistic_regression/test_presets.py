"""Check each preset's explanation against its results, for several data seeds."""

from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, precision_score, recall_score

from pages.advice.service import get_advice
from pages.experiments.requests import ExperimentRequest
from pages.topics import TOPICS
from tests.support.experiments import train_preset
from tests.support.prose import PresetTextChecker

SLUG = "logistic_regression"
TOPIC = TOPICS[SLUG]


def get_final_params(experiment):
    return experiment.main_result.run.final_params[0]


def compute_accuracy(result):
    return result.model.problem.accuracy(result.run.final_params)[0]


def compute_test_score(score_function, experiment, threshold):
    *weights, bias = get_final_params(experiment)
    is_positive = expit(experiment.data.x_test @ weights + bias) > threshold
    return score_function(experiment.data.y_test, is_positive)


def compute_weight_norm(experiment):
    return np.linalg.norm(get_final_params(experiment)[:-1])


class Checks:
    """One `check_<preset name>` per preset. `train(**changes)` trains it on one data seed."""

    def check_sigmoid(train, checker):
        experiment = train()
        (weight, bias), data = get_final_params(experiment), experiment.data
        assert expit(0) == checker("it crosses # at x = −b/w")
        assert -bias / weight == approx(checker("at about # hours"), abs=0.5)
        p = expit(weight * data.x[:, 0] + bias)
        expected = -np.log(np.where(data.y, p, 1 - p)).mean()
        assert experiment.main_result.losses[-1, 0] == approx(expected, rel=1e-5)

    def check_line(train, checker):
        data = train().data
        line = np.polyval(np.polyfit(data.x[:, 0], data.y, 1), [data.x.min(), data.x.max()])
        assert line[0] < checker("goes below #") and line[1] > checker("and above #")
        assert checker("stays between # and #") == [expit(-np.inf), expit(np.inf)]

    def check_wrong_start(train, checker):
        cross_entropy, squared_error = train().all_results
        assert compute_accuracy(cross_entropy) > checker("ends with over #")
        assert compute_accuracy(squared_error) < checker("squared error with under #")
        assert squared_error.losses[-1, 0] == approx(squared_error.losses[0, 0], rel=0.05)
        checker("multiplies that by 2p(1 − p)")
        start, x, y = cross_entropy.run.params[0], cross_entropy.model.problem.x, train().data.y
        p = expit(start[0, 0] * x[:, 0] + start[0, 1])
        for result, factor in ((cross_entropy, 1), (squared_error, 2 * p * (1 - p))):
            _, gradient = result.model.problem.loss_and_gradient(start)
            assert gradient[0, 1] == approx(np.mean((p - y) * factor), abs=1e-6)

    def check_plane(train, checker):
        scene = TOPIC.build_scene(train(), None)
        assert "The decision boundary is a straight line." in " ".join(scene.observations)
        label = "Probability {:.0%} and {:.0%}".format(*checker("the dashed lines mark # and #"))
        assert any(mark.texts == (label,) for mark in scene.marks)
        optimum = train(optimizer="lbfgs").main_result
        assert optimum.losses[-1, 0] > checker("the loss stops above #")
        assert compute_accuracy(optimum) < 1

    def check_separable(train, checker):
        short, medium, long = (train(steps=steps) for steps in (100, 1000, 10_000))
        assert compute_accuracy(short.main_result) == 1
        assert (np.diff([*map(compute_weight_norm, (short, medium, long))]) > 1).all()
        assert (np.diff(long.main_result.losses[:, 0]) < 0).all()
        assert checker("Set L2 regularisation to #") == TOPIC.presets["l2"].settings.l2

    def check_softmax(train, checker):
        experiment = train()
        ((weights, biases),) = experiment.main_result.model.problem.network.unpack(
            get_final_params(experiment)
        )
        assert len(biases) == checker("# straight lines that meet at one point")
        meeting_point = np.linalg.solve(weights[1:] - weights[0], biases[0] - biases[1:])
        assert np.abs(meeting_point).max() < 1
        probabilities = softmax(weights @ meeting_point + biases)
        assert probabilities == approx([checker("add up to #") / 3] * 3, abs=1e-4)

    def check_threshold(train, checker):
        experiment, thresholds = train(), checker("From a threshold of # to #")
        precisions, recalls = (
            [compute_test_score(score, experiment, threshold) for threshold in thresholds]
            for score in (precision_score, recall_score)
        )
        assert precisions[1] > precisions[0] and recalls[1] < recalls[0]

    def check_rare(train, checker):
        experiment, threshold = train(), checker("Drag the threshold to #")
        assert 1 - experiment.data.y_test.mean() == approx(checker("has an accuracy of # too"))
        accuracy = compute_test_score(accuracy_score, experiment, 0.5)
        assert accuracy == approx(checker("an accuracy of about #"), abs=0.01)
        assert compute_test_score(recall_score, experiment, 0.5) < checker("it finds under #")
        assert compute_test_score(recall_score, experiment, threshold) > checker("finds over #")
        assert compute_test_score(accuracy_score, experiment, threshold) < accuracy
        assert compute_test_score(precision_score, experiment, threshold) < 0.2

    def check_l2(train, checker):
        experiment = train()
        norm = compute_weight_norm(experiment)
        assert compute_weight_norm(train(steps=3000)) == approx(norm, rel=0.01)
        assert norm < 0.6 * compute_weight_norm(train(l2=0.0))
        assert compute_accuracy(experiment.main_result) == 1

    def check_near_start(train, checker):
        first, second = map(compute_accuracy, train().all_results)
        assert min(first, second) > 0.7
        assert abs(first - second) < checker("end within # of each other")


@pytest.mark.parametrize("data_seed", range(6))
@pytest.mark.parametrize("name", TOPIC.presets)
def test_explanation_matches_results(name, data_seed):
    checker, train = (
        PresetTextChecker(TOPIC.presets[name]),
        partial(train_preset, SLUG, name, data_seed=data_seed),
    )
    getattr(Checks, f"check_{name}")(train, checker)
    assert checker.list_unchecked_numbers() == []


@pytest.mark.parametrize("name", TOPIC.presets)
def test_preset_gets_no_advice(name):
    settings = TOPIC.schema.resolve_settings(TOPIC.presets[name].settings)
    assert get_advice(ExperimentRequest(TOPIC, settings)) is None
