"""The advice agrees with its own fix, with the next advice, and with the rest of the page."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from engine.diagnosis import Fault
from pages.advice.run_selection import DiagnosedRun
from pages.advice.service import get_advice
from pages.entry.report import build_report_record
from pages.experiments.requests import ExperimentRequest
from pages.exports.html.pages import build_html_section
from pages.lessons.model import LessonStep
from pages.settings import links
from pages.topics import TOPICS, load_builtin_lessons
from pages.topics.classifier_2d.settings import Settings as Classifier
from pages.topics.cost_landscape.settings import Settings as Landscape
from pages.topics.gd_variants.settings import Settings as Variants
from pages.topics.generalisation.settings import Settings as Generalisation
from pages.topics.mlp_fitting.settings import Settings as Fitting
from tests.support.app_driver import get_page_text, has_widget
from tests.support.diagnosis_families.family import (
    build_dataset,
    compute_result_advice,
    train_with_fix,
)
from tests.support.experiments import PRESET_SETTINGS, build_url_request, train_from_settings

LOGISTIC = Classifier(
    hidden_sizes=(), initialisation="zero", optimizer="gd", learning_rate=0.1, epochs=1000
)
RATE_FAULTS = (Fault.RATE_TOO_HIGH, Fault.RATE_TOO_LOW)


def create_classes(x, labels):
    return replace(build_dataset(x, labels), y=labels.astype(int), class_names=("no", "yes"))


def create_exam_scores(seed):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(30, 100, (100, 2))
    merit = scores.sum(axis=1) - (scores[:, 0] - scores[:, 1]) ** 2 / 100
    return create_classes(scores, merit + rng.normal(0, 6, 100) > 118)


def run_formula(formula, x0, y0, rate=0.05):
    return train_from_settings(
        Landscape(surface="formula", formula=formula, x0=x0, y0=y0, learning_rate=rate)
    )


def get_preset_advice(name):
    return get_advice(ExperimentRequest(TOPICS[name.partition("/")[0]], PRESET_SETTINGS[name]))


@pytest.mark.parametrize("seed", range(3))
def test_unscaled_logistic_regression_stays_linear(seed):
    experiment = train_from_settings(LOGISTIC, create_exam_scores(seed))
    advice = compute_result_advice(experiment)
    assert advice.finding.name == Fault.UNSCALED_FEATURES
    assert advice.fix.changes == {"standardise": True}
    assert train_with_fix(experiment, advice.fix).main_result.losses[-1, 0] < 0.4


def test_hidden_layer_is_added_only_with_finding_that_blames_linear_model():
    advice = compute_result_advice(
        train_from_settings(replace(PRESET_SETTINGS["classifier_2d/no_layer"], epochs=2))
    )
    assert advice.fix.changes["hidden_sizes"]
    assert advice.finding.name == Fault.UNDERFITTING
    assert "linear model" in advice.finding.message


def test_message_blames_dropout_when_fix_removes_it():
    x = np.linspace(0, 2 * np.pi, 60)
    settings = Fitting(
        hidden_sizes=(2,),
        activation="tanh",
        initialisation="glorot",
        optimizer="adam",
        learning_rate=0.03,
        steps=3000,
        dropout=0.5,
    )
    advice = compute_result_advice(train_from_settings(settings, build_dataset(x, np.sin(x))))
    assert list(advice.fix.changes) == ["dropout"]
    assert "Dropout" in advice.text
    assert "too small" not in advice.text


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (PRESET_SETTINGS["cost_landscape/formula"], "another start"),
        (PRESET_SETTINGS["mlp_fitting/too_fast"], "**Fix:** Use "),
        (PRESET_SETTINGS["classifier_2d/zero"], "initialisation. Set the learning rate to"),
        (replace(PRESET_SETTINGS["generalisation/overfit"], patience=1), "larger patience"),
    ],
)
def test_message_names_changed_settings(settings, expected):
    assert expected in compute_result_advice(train_from_settings(settings)).text


@pytest.mark.parametrize("seed", range(4))
def test_two_validation_points_do_not_justify_new_learning_rate(seed):
    x = np.column_stack([np.arange(8), np.arange(8) * 7 % 13])
    y = 100 + 9 * x[:, 0] + np.random.default_rng(seed).normal(0, 1, 8)
    settings = Generalisation(
        training_point_count=0, hidden_sizes=(32,), activation="relu", epochs=500, patience=50
    )
    advice = compute_result_advice(
        train_from_settings(settings, build_dataset(x, y).split(0.2, 0, 0.2))
    )
    assert advice.finding.name not in RATE_FAULTS
    assert advice.fix is None
    assert "only 2 validation points" in advice.text


def test_parity_gets_no_pattern_finding_and_no_fix():
    x = np.arange(1, 101)
    settings = Generalisation(
        training_point_count=0,
        hidden_sizes=(9,),
        activation="sigmoid",
        optimizer="gd",
        learning_rate=0.1,
        epochs=2000,
    )
    advice = compute_result_advice(
        train_from_settings(settings, create_classes(x, x % 2 == 0).split(0.2, 0, 0.2))
    )
    assert (advice.finding.name, advice.fix) == (Fault.NO_PATTERN, None)


def test_fix_is_rejected_if_fixed_run_has_opposite_fault(monkeypatch):
    """Every learning rate of 0.1 and above is made to look too high to the rules."""
    original = DiagnosedRun.finding.func

    def get_finding(diagnosed_run):
        finding = original(diagnosed_run)
        if diagnosed_run.evidence.learning_rate >= 0.1:
            return replace(slow_finding, name=Fault.RATE_TOO_HIGH)
        return finding

    experiment = train_from_settings(Landscape(learning_rate=0.0001))
    advice = compute_result_advice(experiment)
    slow_finding = advice.finding
    assert advice.fix.changes["learning_rate"] >= 0.1
    monkeypatch.setattr(DiagnosedRun, "finding", property(get_finding))
    assert compute_result_advice(experiment).fix.changes["learning_rate"] < 0.1


@pytest.mark.parametrize("noise", [0, 1])
def test_stalled_intercept_is_reported_despite_high_r_squared(noise):
    x = np.arange(400)
    y = 4 * x + 3 + np.random.default_rng(0).normal(0, noise, len(x))
    experiment = train_from_settings(Variants(learning_rate=1e-5, steps=100), build_dataset(x, y))
    advice = compute_result_advice(experiment)
    fixed = train_with_fix(experiment, advice.fix)
    assert advice.finding.name == Fault.UNSCALED_FEATURES
    coefficients = fixed.main_result.model.compute_coefficients(fixed.main_result.run.final_params)[
        0
    ]
    assert coefficients == approx(np.polyfit(x, y, 1)[::-1])
    assert compute_result_advice(fixed) is None


@pytest.mark.parametrize(
    ("formula", "start", "fault", "minimum"),
    [
        ("x - log(x) + y^2", (-2, 2), Fault.UNDEFINED_LOSS, 1),
        ("x - log(x) + y^2", (0, 2), Fault.UNDEFINED_LOSS, 1),
        ("x*log(x) + y^2", (-1, 1), Fault.UNDEFINED_LOSS, -1 / np.e),
        ("sqrt(x^2 + y^2) + (x - 3)^2", (0, 0), Fault.UNDEFINED_GRADIENT, 2.75),
    ],
)
def test_undefined_start_is_moved_into_domain(formula, start, fault, minimum):
    experiment = run_formula(formula, *start)
    advice = compute_result_advice(experiment)
    assert advice.finding.name == fault
    assert train_with_fix(experiment, advice.fix).main_result.losses[-1, 0] == approx(
        minimum, abs=0.01
    )


@pytest.mark.parametrize("x0", [0, 1])
def test_undefined_gradient_at_minimum_is_not_blamed_on_learning_rate(x0):
    advice = compute_result_advice(run_formula("sqrt(x^2 + y^2)", x0, 0, rate=0.5))
    assert (advice.finding.name, advice.fix, advice.attempts_summary) == (
        Fault.UNDEFINED_GRADIENT,
        None,
        "",
    )
    assert "(0, 0), and no lower point" in advice.text


def test_step_out_of_domain_is_blamed_on_learning_rate():
    assert (
        compute_result_advice(run_formula("x - log(x) + y^2", 4, 0, rate=6)).finding.name
        in RATE_FAULTS
    )


@pytest.mark.parametrize(
    "name",
    [
        "generalisation/trade_off",
        "generalisation/variance",
        "mlp_fitting/backprop",
    ],
)
def test_advice_does_not_compete_with_guided_explanation(name):
    assert get_preset_advice(name) is None


def test_backpropagation_view_still_reports_divergence():
    settings = replace(PRESET_SETTINGS["mlp_fitting/backprop"], learning_rate=3.0)
    assert (
        get_advice(ExperimentRequest(TOPICS["mlp_fitting"], settings)).finding.name
        == Fault.RATE_TOO_HIGH
    )


@pytest.mark.parametrize(
    ("sweep", "is_shown"), [("hidden", False), ("layers", False), ("l2", False), ("noise", True)]
)
def test_sweep_replaces_advice_on_swept_setting(sweep, is_shown):
    request = build_url_request(f"generalisation?patience=0&sweep={sweep}")
    assert request.settings.sweep == sweep
    assert bool(get_advice(request)) == is_shown


@pytest.mark.parametrize(
    ("query", "has_finding", "has_fix"),
    [
        ("rate=0.5&show=data_seed", False, False),
        ("rate=0.5&show=steps", False, False),
        ("rate=0.5&show=rate", True, False),
        ("rate=0.5&show=rate,steps", True, True),
        ("rate=0.01&steps=3000&rivals=gd:0.5:0&show=rate", False, False),
        ("rate=0.01&steps=3000&rivals=gd:0.5:0&show=rivals", True, True),
    ],
)
def test_page_report_and_export_omit_advice_on_locked_settings(
    open_page, query, has_finding, has_fix
):
    _, slug, fields = links.split_url(f"gd_variants?{query}")
    app = open_page(slug, **fields)
    assert ("Learning rate too high" in get_page_text(app)) == has_finding
    assert has_widget(app, slug, "fix") == has_fix

    record = build_report_record(f"{slug}?{query}", None, None)
    assert (bool(record.finding), bool(record.fixed_link)) == (has_finding, has_fix)

    step = LessonStep(TOPICS[slug], links.resolve_topic_query(TOPICS[slug], fields))
    assert bool(build_html_section(step, step.build_chart_request(), "").finding) == has_finding


def test_homework_does_not_warn_about_its_locked_learning_rate():
    step = load_builtin_lessons()["cost_landscape_homework"].steps[0]
    assert get_advice(step.build_chart_request().request).finding.name == Fault.RATE_TOO_LOW
    assert (
        get_advice(step.build_chart_request().request, view_options=step.link.view_options) is None
    )
