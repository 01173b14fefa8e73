"""Checks on every topic page under AppTest: presets, tabs, controls, fixes and budget errors."""

import re

import pytest

from engine.optimizers import OPTIMIZERS, Search
from pages.advice.service import get_advice
from pages.experiments import pipeline
from pages.experiments.requests import ExperimentRequest
from pages.settings import links
from pages.topics import TOPICS
from tests.support.app_driver import (
    click_player_button,
    click_widget,
    find_widget,
    get_page_metrics,
    get_page_settings,
    get_page_text,
    has_widget,
    list_tab_ids,
    open_tab,
)
from tests.support.sampling import IS_EXHAUSTIVE


def select_representative_presets(topic):
    """Yield the first preset with each view, task, surface, optimizer type and run count."""
    covered = set()
    for name, preset in topic.presets.items():
        values = vars(preset.settings)
        features = {(field, values.get(field)) for field in ("view", "task", "surface", "source")}
        features.add(("is_search", issubclass(OPTIMIZERS[preset.settings.optimizer], Search)))
        features.add(("has_comparison_runs", bool(preset.settings.comparison_runs)))
        if not features <= covered:
            covered |= features
            yield name


@pytest.mark.parametrize(
    ("slug", "name"), [(slug, name) for slug in TOPICS for name in TOPICS[slug].presets]
)
def test_preset_renders_every_tab(open_page, slug, name):
    topic = TOPICS[slug]
    preset = topic.presets[name]
    app = open_page(slug, **links.build_link_query(topic.schema, preset.settings))
    assert get_page_settings(app, slug) == preset.settings
    assert preset.explanation in get_page_text(app)
    assert_page_is_valid(app)
    results = pipeline.get_experiment_result(ExperimentRequest(topic, preset.settings)).run_results
    has_diverged = any(result.run.diverged.any() for result in results)
    if IS_EXHAUSTIVE or has_diverged or name in select_representative_presets(topic):
        for tab in list_tab_ids(app, slug):
            open_tab(app, slug, tab)
            assert_page_is_valid(app)


def assert_page_is_valid(app):
    """Assert that `app` shows no error, no unexpected warning, and no nan or inf."""
    assert not app.error
    assert all("your own computer" in warning.value for warning in app.warning)
    assert not re.search(r"\b(nan|inf)\b", get_page_text(app), re.IGNORECASE)


@pytest.mark.usefixtures("disable_advice")
@pytest.mark.parametrize("slug", TOPICS)
def test_every_menu_option_renders(open_page, slug):
    topic = TOPICS[slug]
    app = open_page(slug, steps="12", epochs="2", seeds="2")
    for name, setting in topic.schema.iter_applicable_settings(get_page_settings(app, slug)):
        for option in getattr(setting.field_type, "options", ()):
            app = open_page(slug, steps="12", epochs="2", seeds="2", **{setting.link_id: option})
            assert not app.error, (name, option)
            assert app.info if option == "own" else app.get("vega_lite_chart")


def test_inapplicable_control_is_hidden(open_page):
    def get_slider_keys(**query):
        return {slider.key for slider in open_page("gd_variants", **query).select_slider}

    hidden_keys = get_slider_keys(optimizer="gd") - get_slider_keys(optimizer="lbfgs")
    assert hidden_keys == {"gd_variants.rate", "gd_variants.batch", "gd_variants.warmup"}


def test_fix_button_stops_divergence(open_page):
    app = open_page("cost_landscape", rate="0.3")
    assert "diverged** at step 12" in get_page_text(app)
    assert "limit of 0.214" in get_page_text(app)
    click_widget(app, "cost_landscape", "fix")
    assert get_page_metrics(app)["W"] == "1"


def test_quiz_hides_result_until_revealed(open_page):
    app = open_page("cost_landscape", rate="0.3", quiz="1")
    assert "diverged" not in get_page_text(app)
    assert b"diverged" not in app.get("vega_lite_chart")[0].proto.SerializeToString()
    click_widget(app, "cost_landscape", "reveal")
    assert b"diverged" in app.get("vega_lite_chart")[0].proto.SerializeToString()


@pytest.mark.parametrize(
    ("slug", "query", "setting_label"),
    [
        ("mlp_fitting", {"steps": "1000000"}, "Steps"),
        ("classifier_2d", {"points": "100000", "hidden": "128-128"}, "Points"),
        ("classifier_2d", {"hidden": "128-128-128", "optimizer": "nelder_mead"}, "Hidden layers"),
        ("activation_comparison", {"epochs": "20000"}, "Epochs"),
        ("cost_landscape", {"surface": "saddle", "view": "basins", "steps": "200000"}, "Steps"),
    ],
)
def test_over_budget_error_names_setting_to_lower(open_page, slug, query, setting_label):
    assert f"“{setting_label}”" in open_page(slug, **query).error[0].value


def test_budget_is_read_from_environment(open_page, monkeypatch):
    monkeypatch.setenv("DESCENT_LAB_SECONDS", "0.001")
    assert "the limit is 0\\.001" in open_page("cost_landscape", steps="987").error[0].value
    monkeypatch.setenv("DESCENT_LAB_SECONDS", "100")
    assert not open_page("cost_landscape", steps="987").error


def test_internal_error_is_not_shown_as_user_error(open_page, monkeypatch, caplog):
    def raise_internal_error(*arguments, **options):
        raise ValueError("operands could not be broadcast")

    app = open_page("cost_landscape", v="1")
    monkeypatch.setattr(pipeline, "execute_runs", raise_internal_error)
    find_widget(app, "cost_landscape", "rate").set_value(0.0007).run()
    assert not app.error
    assert "could not be broadcast" in caplog.text
    assert "broadcast" not in app.exception[0].value


@pytest.mark.parametrize("slug", TOPICS)
def test_initial_settings_give_no_warning(open_page, slug):
    assert not open_page(slug).warning
    assert get_advice(ExperimentRequest(TOPICS[slug], TOPICS[slug].initial_settings)) is None


def test_presenter_view_has_pin_and_fix_buttons(open_page):
    app = open_page("cost_landscape", rate="0.3", present="1")
    click_player_button(app, "cost_landscape", "pin")
    click_widget(app, "cost_landscape", "fix")
    assert "0.3" in get_page_text(app).replace("\\", "") and not has_widget(
        app, "cost_landscape", "fix"
    )
