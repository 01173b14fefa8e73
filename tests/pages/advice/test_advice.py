"""The advice names the cause, and its fix gives the result in its label."""

import re
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from data.generators.regression import make_curve
from data.generators.shapes import make_imbalanced_classes
from engine.formatting import format_number
from engine.inspection import compute_confusion_matrices, compute_recalls
from pages.advice import service
from pages.advice.search import compute_advice
from pages.experiments.cost_estimation import estimate_cost
from pages.experiments.results import execute_runs
from pages.runtime.config import get_budget
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority
from pages.settings.field import TrainingMethod
from pages.topics.activation_comparison.settings import Settings as Activations
from pages.topics.classifier_2d.settings import INPUT_FEATURES
from pages.topics.classifier_2d.settings import Settings as Classifier
from pages.topics.cost_landscape.settings import Settings as Landscape
from pages.topics.gd_variants.settings import Settings as Variants
from pages.topics.mlp_fitting.settings import Settings as Fitting
from tests.support import ordinary_runs
from tests.support.diagnosis_families.family import (
    build_dataset,
    compute_result_advice,
    compute_training_accuracy,
    compute_unexplained_variance,
    find_topic,
    make_house_prices,
    make_linear_dataset,
    train_with_fix,
)
from tests.support.experiments import (
    OVERFITTING_CLASSIFIER,
    OVERFITTING_CURVE_FIT,
    PRESET_SETTINGS,
    build_url_request,
    load_default_dataset,
    train_from_settings,
)

OUTLIER = build_dataset(np.array([1, 2, 3, 4, 35]), np.array([0, -1, -2, -3, -34]))
COUNTING = build_dataset(np.arange(200), 2 * np.arange(200))
HOUSES = make_house_prices(np.random.default_rng(1))
UNIT_GRID = np.linspace(0, 1, 50)
HALF_SINE = build_dataset(np.pi * UNIT_GRID, np.sin(np.pi * UNIT_GRID))
RANDOM_INIT_SETTINGS = Fitting(initialisation="pytorch", optimizer="gd", loss="mse", steps=1000)


def apply_advice(settings, data=None):
    """Return the advice for `settings`, and the experiment retrained with its fix."""
    experiment = train_from_settings(settings, data)
    advice = compute_result_advice(experiment)
    return advice, train_with_fix(experiment, advice.fix)


def get_final_losses(experiment):
    return np.array([np.median(result.evaluation_losses[-1]) for result in experiment.run_results])


@pytest.mark.parametrize(
    ("settings", "data", "name"),
    [
        (Variants(gradient_reduction="summed"), OUTLIER, "rate_too_high"),
        (Landscape(surface="line_bias"), OUTLIER, "rate_too_high"),
        (Variants(batch_size=1, learning_rate=0.001), COUNTING, "rate_too_high"),
        (Variants(learning_rate=0.01), HOUSES, "unscaled_features"),
        (Variants(learning_rate=0.0001), HOUSES, "unscaled_features"),
    ],
)
def test_fixed_linear_model_reaches_least_squares(settings, data, name):
    advice, fixed = apply_advice(settings, data)
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(data.y)), data.x]), data.y)[0]
    coefficients = fixed.main_result.model.compute_coefficients(fixed.main_result.run.final_params)[
        0
    ]
    assert advice.finding.name == name
    assert coefficients == approx(expected, rel=1e-4, abs=1e-4)
    assert compute_result_advice(fixed) is None


def test_fix_solves_xor_with_dead_units():
    advice, fixed = apply_advice(PRESET_SETTINGS["classifier_2d/dead"])
    assert advice.finding.name == "dead_units"
    assert compute_training_accuracy(fixed.main_result) == 1


@pytest.mark.parametrize("epochs", [200, 600])
def test_slow_spirals_run_gets_higher_rate_or_more_steps(epochs):
    settings = Classifier(
        shape="spirals",
        hidden_sizes=(8, 8),
        activation="tanh",
        features=tuple(INPUT_FEATURES),
        test_share=0.3,
        learning_rate=0.03,
        epochs=epochs,
    )
    advice, fixed = apply_advice(settings)
    assert advice.finding.name in ("rate_too_low", "too_few_steps")
    assert fixed.main_result.model.test.accuracy(fixed.main_result.run.final_params)[0] > 0.9


@pytest.mark.parametrize(
    ("settings", "data"),
    [
        (
            replace(RANDOM_INIT_SETTINGS, hidden_sizes=(10,), learning_rate=0.5, loss="sse"),
            HALF_SINE,
        ),
        (
            replace(RANDOM_INIT_SETTINGS, hidden_sizes=(10,), learning_rate=0.5, steps=300),
            HALF_SINE,
        ),
        (replace(RANDOM_INIT_SETTINGS, hidden_sizes=(6,), learning_rate=0.01), HALF_SINE),
        (Fitting(hidden_sizes=(40,), initialisation="he", steps=2000), make_curve()),
        (PRESET_SETTINGS["mlp_fitting/too_fast"], make_curve()),
    ],
)
def test_fix_improves_poor_fit(settings, data):
    assert not compute_unexplained_variance(train_from_settings(settings, data).main_result) < 0.15
    assert compute_unexplained_variance(apply_advice(settings, data)[1].main_result) < 0.05


def test_large_target_is_standardised():
    settings = replace(
        RANDOM_INIT_SETTINGS,
        hidden_sizes=(16,),
        activation="tanh",
        optimizer="adam",
        learning_rate=0.01,
    )
    advice, fixed = apply_advice(settings, build_dataset(UNIT_GRID, 200_000 + 50_000 * UNIT_GRID))
    assert advice.finding.name == "unscaled_target"
    assert advice.fix.changes == {"standardise": True}
    assert compute_unexplained_variance(fixed.main_result) < 0.01


def test_fix_raises_recall_of_rare_class():
    settings = Classifier(hidden_sizes=(8,), activation="tanh", epochs=300)
    advice, fixed = apply_advice(settings, make_imbalanced_classes(1000, 0.05, 1).split(0.3, 0))
    (confusion,) = compute_confusion_matrices(
        fixed.main_result.model.test, fixed.main_result.run.final_params
    )
    assert advice.finding.name == "class_imbalance"
    assert compute_recalls(confusion).min() > 0.5


@pytest.mark.parametrize("name", ["xor", "xor4"])
def test_short_run_gets_only_more_epochs(name):
    settings = Classifier(
        shape=name, hidden_sizes=(3,), activation="sigmoid", learning_rate=1.0, epochs=100
    )
    advice, fixed = apply_advice(settings)
    assert (advice.finding.name, list(advice.fix.changes)) == ("too_few_steps", ["epochs"])
    assert compute_training_accuracy(fixed.main_result) > 0.9


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam"])
def test_linear_layers_get_activation(optimizer):
    settings = replace(
        RANDOM_INIT_SETTINGS, activation="linear", optimizer=optimizer, learning_rate=0.05
    )
    data = build_dataset(10 * UNIT_GRID, (10 * UNIT_GRID) ** 2)
    advice, fixed = apply_advice(settings, data)
    assert "no activation" in advice.finding.message
    assert fixed.settings.activation != "linear"
    assert (
        compute_unexplained_variance(fixed.main_result)
        < compute_unexplained_variance(train_from_settings(settings, data).main_result) / 2
    )


@pytest.mark.parametrize("rate", [1e-9, 0.01])
@pytest.mark.parametrize("rows", [4, 60])
def test_rank_deficient_features_are_standardised(rows, rate):
    rng = np.random.default_rng(0)
    x = rng.normal(3, 1, (rows, 5)) * [1, 1, 1000, 0.1, 30]
    x[:, 1] = 500 * x[:, 0]
    data = make_linear_dataset(rng, x, 0.01)
    advice, fixed = apply_advice(Variants(learning_rate=rate), data)
    assert advice.finding.name == "unscaled_features"
    assert fixed.settings.standardise
    assert fixed.main_result.losses[-1, 0] < 1e-3 * data.y.var()


@pytest.mark.parametrize("formula", ["x^3 - 3*x + y^2", "x + y^2", "log(x) + y^2", "y^2 - x^2"])
def test_unbounded_surface_reports_no_minimum(formula):
    advice = compute_result_advice(
        train_from_settings(Landscape(surface="formula", formula=formula, x0=2, learning_rate=0.05))
    )
    assert (advice.finding.name, advice.fix) == ("no_minimum", None)


@pytest.mark.parametrize("formula", ["(x - 5000)^2 + y^2", "-1/(1 + x^2) + y^2", "abs(x) + y^4"])
def test_bounded_surface_does_not_report_no_minimum(formula):
    advice = compute_result_advice(
        train_from_settings(Landscape(surface="formula", formula=formula, x0=2, learning_rate=0.05))
    )
    assert not advice or advice.finding.name != "no_minimum"


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("activation_comparison/bug", "not_updated"),
        ("deep_networks/batch_of_two", "batch_too_small"),
        ("gd_variants/summed", "rate_too_high"),
    ],
)
def test_fix_degrades_no_run(name, fault):
    advice, fixed = apply_advice(PRESET_SETTINGS[name])
    before, after = (
        get_final_losses(train_from_settings(PRESET_SETTINGS[name])),
        get_final_losses(fixed),
    )
    assert advice.finding.name == fault
    assert (after <= 1.01 * before).all()
    assert (after < before / 2).any()


def test_fix_text_has_action_and_losses():
    advice = compute_result_advice(train_from_settings(Landscape(learning_rate=0.22, steps=20)))
    initial_loss = 14 / 3 * 4**2
    before = format_number(initial_loss * (1 - 0.22 * 28 / 3) ** 40)
    assert advice.run_label == ""
    assert advice.fix.text.startswith("Set the learning rate to 0.1. The loss is then ")
    assert advice.text.endswith(f", not {before}.")
    assert advice.fix.changes == {"learning_rate": 0.1}


@pytest.mark.parametrize(
    "page", ordinary_runs.PAGE_SAMPLERS[:-1], ids=ordinary_runs.get_sampler_slug
)
def test_fix_improves_random_runs_and_matches_label(page):
    fix_count = 0
    for index in range(8):
        experiment = ordinary_runs.train_random_run(page, 0, index)
        advice = compute_result_advice(experiment)
        if advice and advice.fix:
            fixed, fix_count = train_with_fix(experiment, advice.fix), fix_count + 1
            main = (
                fixed.main_result.with_mean_losses()
                if fixed.main_result.has_incomparable_sums
                else fixed.main_result
            )
            if "cross-validated" not in advice.fix.text:
                assert f" is then {format_number(np.median(main.losses[-1]))}, " in advice.fix.text
            before, after = (
                ordinary_runs.score_run_quality(run.main_result, run.data)
                for run in (experiment, fixed)
            )
            assert after > before
    assert fix_count >= 2


def test_fix_changes_rate_of_comparison_run():
    advice = compute_result_advice(
        train_from_settings(
            Landscape(comparison_runs=(TrainingMethod("gd", 0.05), TrainingMethod("gd", 0.3)))
        )
    )
    assert advice.run_label == "Learning rate 0.3"
    assert advice.fix.changes == {
        "comparison_runs": (TrainingMethod("gd", 0.05), TrainingMethod("gd", 0.1))
    }


def test_fix_replaces_only_faulty_network():
    settings = Activations(
        activations=("tanh",), hidden_sizes=(12,), other_hidden_sizes=((),), seed_count=1
    )
    advice, fixed = apply_advice(settings)
    assert advice.run_label == "Linear model"
    assert [result.label for result in fixed.run_results] == ["Tanh 12", "Tanh 16"]


def test_no_fix_if_topic_lacks_setting():
    x = np.linspace(-2, 2, 50)
    advice = compute_result_advice(
        train_from_settings(Variants(learning_rate=0.2), build_dataset(x, x**2))
    )
    assert (advice.finding.name, advice.fix) == ("underfitting", None)


def test_failed_search_reports_attempts():
    advice = compute_result_advice(
        train_from_settings(PRESET_SETTINGS["generalisation/random_labels"])
    )
    assert (advice.finding.name, advice.fix) == ("overfitting", None)
    assert re.search(r"tried \d+ other runs.*L2 regularisation · Dropout", advice.attempts_summary)


@pytest.mark.parametrize("seconds", [0.1, 1])
def test_search_and_fix_stay_within_budget(monkeypatch, seconds):
    monkeypatch.setenv("DESCENT_LAB_SECONDS", str(seconds))
    experiment, costs = (
        train_from_settings(replace(RANDOM_INIT_SETTINGS, learning_rate=0.01, steps=200)),
        [],
    )

    def train(configs):
        costs.append(estimate_cost(configs).seconds)
        return execute_runs(configs)

    advice = compute_advice(find_topic(experiment.settings), experiment, train)
    assert 0 < sum(costs) <= get_budget().seconds
    if advice.fix:
        assert (
            estimate_cost([train_with_fix(experiment, advice.fix).main_result.config]).seconds
            <= seconds / 4
        )


@pytest.mark.parametrize(
    "settings",
    [
        Landscape(),
        Landscape(scan=True),
        Variants(),
        Variants(learning_rate=0.05, batch_size=10, steps=200),
        PRESET_SETTINGS["cost_landscape/schedule"],
        PRESET_SETTINGS["mlp_fitting/good"],
        Activations(activations=("sigmoid", "tanh", "relu")),
        Classifier(),
        Classifier(shape="blobs", noise=1.5, hidden_sizes=(8,), learning_rate=0.2),
    ],
)
def test_healthy_runs_train_no_candidates(settings):
    experiment = train_from_settings(settings)
    assert (
        compute_advice(find_topic(settings), experiment, lambda configs: pytest.fail("It trained."))
        is None
    )


@pytest.mark.parametrize(
    "settings",
    [
        OVERFITTING_CLASSIFIER,
        OVERFITTING_CURVE_FIT,
        PRESET_SETTINGS["generalisation/overfit"],
        replace(PRESET_SETTINGS["generalisation/overfit"], validation_share=0),
        replace(PRESET_SETTINGS["classifier_2d/no_layer"], epochs=100),
    ],
)
def test_fix_is_independent_of_test_set(settings):
    data = load_default_dataset(settings)
    shuffled = replace(data, y_test=np.random.default_rng(0).permutation(data.y_test))
    advice, other = (
        compute_result_advice(train_from_settings(settings, dataset))
        for dataset in (data, shuffled)
    )
    assert advice.fix == other.fix is not None


@pytest.mark.parametrize(
    ("settings", "name", "changed"),
    [
        (replace(PRESET_SETTINGS["mlp_fitting/relu"], dropout=0.8), "underfitting", "dropout"),
        (
            replace(PRESET_SETTINGS["generalisation/overfit"], patience=1),
            "too_few_steps",
            "patience",
        ),
        (replace(PRESET_SETTINGS["classifier_2d/inside"], epochs=2), "too_few_steps", "epochs"),
    ],
)
def test_fix_changes_only_faulty_setting(settings, name, changed):
    advice = compute_result_advice(train_from_settings(settings))
    assert (advice.finding.name, list(advice.fix.changes)) == (name, [changed])


def test_validation_set_reveals_slow_run_on_noisy_data():
    advice = compute_result_advice(
        train_from_settings(replace(PRESET_SETTINGS["generalisation/overfit"], learning_rate=1e-5))
    )
    assert advice.finding.name in ("rate_too_low", "too_few_steps")


def test_lower_shared_rate_degrades_no_run():
    settings = Activations(learning_rate=0.3, seed_count=5)
    advice, fixed = apply_advice(settings)
    assert advice.finding.name == "rate_too_high"
    before, after = (
        [np.median(result.losses[-1]) for result in experiment.run_results]
        for experiment in (train_from_settings(settings), fixed)
    )
    assert (np.array(after) < 1.05 * np.array(before)).all()


def test_rerun_searches_for_fix_in_the_background(monkeypatch):
    priorities = []
    monkeypatch.setattr(
        service, "compute_advice", lambda *_: priorities.append(SCHEDULER.current_task.priority)
    )
    with SCHEDULER.open_task(Priority.INTERACTIVE):
        service.get_advice(build_url_request("cost_landscape?rate=0.31415"))
    assert priorities == [Priority.ADVICE]
