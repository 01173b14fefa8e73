"""Check each preset's explanation against its results, on several data seeds."""

import numpy as np
import pytest
from pytest import approx

from engine.inspection import compute_confusion_matrices, compute_recalls
from pages.experiments.requests import ExperimentRequest
from pages.sweeps.runner import get_sweep_result
from pages.topics.generalisation.report import (
    decompose_final_error,
    find_zero_weights,
    predict_sample_fits,
)
from pages.topics.generalisation.topic import TOPIC
from tests.support.experiments import train_preset, train_sweep_by_value
from tests.support.prose import PresetTextChecker


def compute_training_accuracy(result):
    return result.model.problem.accuracy(result.run.final_params)[0]


def compute_validation_accuracy(result):
    return result.model.validation.accuracy(result.run.final_params)[0]


def compute_validation_recalls(result):
    return compute_recalls(
        compute_confusion_matrices(result.model.validation, result.run.final_params)[0]
    )


def collect_final_losses(results):
    """Return the final training losses and the final validation losses, in sweep order."""
    return np.transpose(
        [
            (result.losses[-1, 0], result.losses_by_split["validation"][-1, 0])
            for result in results.values()
        ]
    )


class Checks:
    """One `check_<preset name>` per preset, which takes its result and a `PresetTextChecker`."""

    def check_degree(experiment, checker):
        results = train_sweep_by_value(experiment)
        training, validation = collect_final_losses(results)
        assert len(experiment.data.y) == checker("# training points")
        assert list(results) == list(range(checker("Degree #, a line"), checker("degree # f") + 1))
        checker("One in the middle")
        assert 2 <= validation.argmin() <= 8
        checker("it underfits")
        assert training[0] > 2 * experiment.settings.noise**2
        checker("The training loss falls as the degree rises")
        assert (np.diff(training) < 0).all()
        assert validation[-1] > checker("over # times the lowest") * validation.min()

    def check_polynomial_l2(experiment, checker):
        results = train_sweep_by_value(experiment)
        _, validation = collect_final_losses(results)
        assert experiment.settings.degree == checker("The degree stays at #")
        checker("Yes. A curve that follows the noise needs large weights")
        weights = np.array([result.run.final_params[0, :-1] for result in results.values()])
        assert (np.diff(np.linalg.norm(weights, axis=1)) < 0).all()
        assert validation.min() < checker("to under #") < min(validation[[0, -1]])
        checker("With far more, the fit is flat")
        assert np.abs(weights[-1]).max() < 0.1

    def check_polynomial_l1(experiment, checker):
        weights = experiment.main_result.run.final_params[0, :-1]
        assert len(weights) == checker("polynomial's # weights")
        assert 2 <= np.sum(~find_zero_weights(weights)) <= checker("At most #.")
        with_l2 = train_preset(
            TOPIC.slug,
            "polynomial_l1",
            l1=0.0,
            l2=checker("set L2 to #"),
            data_seed=experiment.settings.data_seed,
        )
        is_zero = find_zero_weights(with_l2.main_result.run.final_params[0, :-1])
        assert is_zero.sum() <= checker("at most # ends at zero")

    def check_new_points(experiment, checker):
        result, noise = experiment.main_result, checker("both losses end near the #")
        assert len(experiment.data.y) == checker("# noisy points")
        assert noise == approx(experiment.settings.noise**2)
        checker("Nearly.")
        for losses in (result.losses, result.losses_by_split["validation"]):
            assert losses[-1, 0] == approx(noise, rel=0.25)

    def check_early_stop(experiment, checker):
        assert len(experiment.data.y) == checker("# noisy points")
        full_result, best_epoch = (
            experiment.main_result.before_rollback,
            experiment.main_result.run.stop_steps[0],
        )
        assert full_result.run.stop_steps[0] == best_epoch + checker("waits # epochs")
        checker("The training loss goes on falling, but the validation loss soon turns and rises")
        assert full_result.losses[-1, 0] < experiment.main_result.losses[-1, 0]
        assert (
            full_result.losses_by_split["validation"][-1, 0]
            > 1.1 * experiment.main_result.losses_by_split["validation"][-1, 0]
        )
        assert (
            experiment.main_result.losses_by_split["validation"][-1, 0]
            <= full_result.losses_by_split["validation"].min()
        )

    def check_overfit(experiment, checker):
        noise = checker("The noise alone makes a loss of #")
        assert experiment.settings.noise**2 == approx(noise)
        checker("The training loss ends well below that")
        assert (
            experiment.main_result.losses[-1, 0]
            < 0.7 * noise
            < noise
            < experiment.main_result.losses_by_split["validation"][-1, 0]
        )

    def check_random_labels(experiment, checker):
        assert len(experiment.data.y) == checker("Each of # digits")
        checker("every one of them")
        assert compute_training_accuracy(experiment.main_result) == 1
        assert compute_validation_accuracy(experiment.main_result) == approx(
            checker("about # right"), abs=0.06
        )

    def check_bias(experiment, checker):
        assert experiment.auxiliary_results[0].config.run_count == checker("# fresh samples")
        checker("One unit can only rise or only fall")
        slopes = np.diff(predict_sample_fits(experiment, [-1])[0])
        assert ((slopes >= 0).all(axis=1) | (slopes <= 0).all(axis=1)).all()
        checker("bias² is larger here than the variance")
        decomposition = decompose_final_error(experiment)
        assert decomposition.bias_squared > decomposition.variance

    def check_variance(experiment, checker):
        decomposition = decompose_final_error(experiment)
        assert (
            decomposition.variance
            > checker("the variance is over # times the bias²") * decomposition.bias_squared
        )

    def check_trade_off(experiment, checker):
        decompositions = [
            decompose_final_error(value_result)
            for value_result in get_sweep_result(
                ExperimentRequest(TOPIC, experiment.settings)
            ).experiment_results
        ]
        checker("Neither the smallest nor the largest")
        assert (
            0
            < np.argmin([decomposition.total for decomposition in decompositions])
            < len(decompositions) - 1
        )
        checker("bias² falls and the variance rises")
        assert decompositions[-1].bias_squared < decompositions[0].bias_squared / 2
        assert decompositions[-1].variance > 1.5 * decompositions[0].variance
        assert [decomposition.noise for decomposition in decompositions] == approx(
            [checker("stays at #")] * len(decompositions)
        )

    def check_l2(experiment, checker):
        results = train_sweep_by_value(experiment)
        training, validation = collect_final_losses(results)
        checker("A very weak one")
        assert list(results)[training.argmin()] < 1e-3
        checker("The validation loss is lowest in between")
        assert validation.min() < 0.9 * min(validation[0], validation[-1])
        checker("With too much, it is flat")
        strongest = results[max(results)]
        assert np.ptp(strongest.model.predict(strongest.run.final_params, experiment.data.x)) < 0.05

    def check_dropout(experiment, checker):
        checker("A fifth of the training labels")
        assert experiment.settings.label_noise == 1 / 5
        results = train_sweep_by_value(experiment)
        _, validation = collect_final_losses(results)
        assert min(results) == 0
        assert validation.min() < (1 - checker("the validation loss by over a #")) * validation[0]
        checker("With far more, too few")
        assert validation[-1] > 1.1 * validation.min()

    def check_more_data(experiment, checker):
        training, validation = collect_final_losses(train_sweep_by_value(experiment))
        noise = checker("near the # that the noise alone makes")
        assert experiment.settings.noise**2 == approx(noise)
        checker("No, it rises")
        assert training[0] < 0.7 * noise < noise < validation[0]
        assert [training[-1], validation[-1]] == approx([noise, noise], rel=0.25)

    def check_mistakes(experiment, checker):
        assert experiment.settings.hidden_sizes == (checker("# hidden units"),)
        assert 1 - compute_validation_accuracy(experiment.main_result) < checker("Fewer than #")
        assert 1 - compute_training_accuracy(experiment.main_result) < checker(
            "fewer than # of the training digits"
        )

    def check_confusion(experiment, checker):
        assert len(experiment.data.y) == checker("only # digits")
        recalls = compute_validation_recalls(experiment.main_result)
        assert np.sum(recalls > checker("a recall of over #")) >= 2
        assert recalls.min() < checker("the hardest has under #")

    def check_weights(experiment, checker):
        checker("The top left pixel has no ink in any digit")
        assert not experiment.data.all_x[:, 0].any()
        checker("takes its weights to zero")
        (weights, _), _ = experiment.main_result.model.problem.network.unpack(
            experiment.main_result.run.params[[0, -1], 0]
        )
        before, after = np.abs(weights[..., 0]).max(axis=1)
        assert after < before / 100

    def check_width(experiment, checker):
        results = train_sweep_by_value(experiment)
        _, validation = collect_final_losses(results)
        narrowest, widest = results[min(results)], results[max(results)]
        checker("The narrowest network underfits")
        assert compute_training_accuracy(narrowest) < 0.9
        digit_count = checker("With # digits")
        assert widest.model.objective.n_params > checker("over # parameters") * digit_count
        assert compute_training_accuracy(widest) == 1
        checker("among the lowest")
        assert validation[-1] < 1.3 * validation.min()

    def check_double_descent(experiment, checker):
        results = train_sweep_by_value(experiment)
        training, validation = collect_final_losses(results)
        checker("One in the middle, that can only just memorise the wrong labels")
        peak = validation.argmax()
        accuracies = [compute_training_accuracy(result) for result in results.values()]
        assert accuracies[0] < 0.8 < accuracies[peak]
        assert accuracies[-1] == 1
        assert training[peak] > 5 * training[-1]
        checker("has a peak, and falls again")
        assert max(validation[0], validation[-1]) < 0.8 * validation[peak]

    def check_rare(experiment, checker):
        assert np.mean(experiment.data.all_y == 1) == approx(1 / checker("One point in #"))
        assert compute_validation_accuracy(experiment.main_result) == approx(
            checker("common gives #"), abs=0.01
        )
        assert compute_validation_recalls(experiment.main_result)[1] < checker(
            "rare class is under #"
        )

    def check_class_weights(experiment, checker):
        common, rare = experiment.main_result.model.problem.class_weights
        assert rare / common == approx(checker("weighs # times as much"))
        assert compute_validation_accuracy(experiment.main_result) < checker("falls below #")
        assert compute_validation_recalls(experiment.main_result)[1] > checker(
            "more than # of the rare points"
        )


@pytest.mark.parametrize("data_seed", range(3))
@pytest.mark.parametrize("name", TOPIC.presets)
def test_explanation_matches_results(name, data_seed):
    checker = PresetTextChecker(TOPIC.presets[name])
    getattr(Checks, f"check_{name}")(train_preset(TOPIC.slug, name, data_seed=data_seed), checker)
    assert checker.list_unchecked_numbers() == []


@pytest.mark.parametrize("name", ["bias", "variance"])
def test_error_components_sum_to_measured_loss(name):
    experiment = train_preset(TOPIC.slug, name)
    (result,), rng = experiment.auxiliary_results, np.random.default_rng(7)
    x = rng.uniform(0, 1, (50_000, 1))
    y = rng.normal(experiment.data.true_function(x), experiment.settings.noise)
    loss = np.mean((result.model.predict(result.run.final_params, x)[..., 0] - y) ** 2)
    metrics = {
        metric.key: metric.value for metric in TOPIC.build_report(experiment).headline_metrics
    }
    assert metrics["bias_squared"] + metrics["variance"] + metrics["noise"] == approx(
        loss, rel=0.02
    )
    assert metrics["measured_loss"] == approx(loss, rel=0.02)
