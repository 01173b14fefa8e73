"""Check the report and the scene against the results, at settings other than the presets."""

import numpy as np
import pytest
from pytest import approx

from engine.formatting import format_number
from pages.exports.tables import build_history_table
from tests.support.app_driver import get_page_metrics, get_page_text, open_tab, set_widget_value
from tests.support.experiments import (
    build_url_comparison,
    build_url_report,
    build_url_scene,
    decode_mark_positions,
    get_headline_metrics,
    list_legend_texts,
    parse_final_readouts,
    parse_formatted_number,
    train_from_url,
)

MULTI_SEED_URL = "mlp_fitting?start=he&starts=9&optimizer=adam&rate=0.05&steps=300&shares=1"


def test_summed_loss_is_also_shown_per_point():
    url = "mlp_fitting?held_out=200"
    metrics, experiment = get_headline_metrics(url), train_from_url(url)
    predictions = experiment.main_result.model.predict(
        experiment.main_result.run.final_params, experiment.data.x_test
    ).ravel()
    test_loss = np.mean((predictions - experiment.data.y_test) ** 2)
    assert parse_formatted_number(metrics["Test loss per point"]) == approx(test_loss, rel=1e-3)
    assert parse_formatted_number(metrics["Training loss per point"]) == approx(test_loss, rel=0.1)
    default_loss = get_headline_metrics("mlp_fitting")["Loss"]
    assert metrics["Training loss, summed over 21 points"] == default_loss
    assert f"to {format_number(test_loss)} in" in build_url_report(url).text

    scene = build_url_scene(url)
    assert parse_final_readouts(scene)["Test loss"] == format_number(test_loss)
    assert scene.panels[1].y.low < test_loss
    assert build_history_table(experiment)["test_loss"].iloc[-1] == approx(200 * test_loss)


@pytest.mark.parametrize("other", ["points=200", "loss=mse"])
def test_pinned_summed_loss_is_compared_per_point(other):
    pinned_url, current_url = "mlp_fitting?steps=50", f"mlp_fitting?steps=50&{other}"
    per_point = train_from_url(pinned_url).main_result.losses[-1, 0] / 21
    assert parse_final_readouts(build_url_scene(current_url, pinned_url))[
        "Pinned"
    ] == format_number(per_point)
    losses = [
        row[:2] for row in build_url_comparison(pinned_url, current_url) if "loss" in row[0].lower()
    ]
    assert losses == [("Training loss per point", format_number(per_point, 4))]


def test_multi_seed_metrics_include_diverged_seeds():
    url = "mlp_fitting?start=large&starts=20&optimizer=gd&rate=0.03&steps=60"
    main_result, report = train_from_url(url).main_result, build_url_report(url)
    assert 0 < main_result.run.diverged.sum() < 10
    assert get_headline_metrics(url)["Worst loss"] == format_number(main_result.losses[-1].max())
    assert f"to {get_headline_metrics(url)['Median loss']} in" in report.text


def test_contributions_use_best_seed():
    main_result, scene = train_from_url(MULTI_SEED_URL).main_result, build_url_scene(MULTI_SEED_URL)
    seed_index = main_result.losses[-1].argmin()
    assert seed_index != 0
    panel = scene.panels[1]
    contribution_marks = [
        mark for mark in scene.marks if (mark.kind, mark.panel) == ("moving_line", 1)
    ]
    total = sum(decode_mark_positions(mark, "vs") for mark in contribution_marks) * (
        panel.y.high - panel.y.low
    )
    xs = np.linspace(panel.x.low, panel.x.high, len(total))[:, None]
    fit = main_result.model.predict(main_result.run.final_params[[seed_index]], xs).ravel()
    assert total - total[0] == approx(fit - fit[0], abs=0.01)
    assert any(text.endswith(f"seed {seed_index}") for text in list_legend_texts(scene))


def test_pinned_fit_uses_best_seed():
    main_result, scene = (
        train_from_url(MULTI_SEED_URL).main_result,
        build_url_scene("mlp_fitting?steps=5", MULTI_SEED_URL),
    )
    dashed = [
        mark
        for mark in scene.marks
        if (mark.kind, mark.panel, mark.style.dashed) == ("line", 0, True)
    ]
    _, line = dashed  # the first is the true curve
    x, y = scene.panels[0].x, scene.panels[0].y
    xs = x.low + decode_mark_positions(line, "us")[:, None] * (x.high - x.low)
    fit = main_result.model.predict(
        main_result.run.final_params[[main_result.losses[-1].argmin()]], xs
    ).ravel()
    assert decode_mark_positions(line, "vs") == approx(y.normalise_values(fit), abs=0.005)


def test_report_tab_shows_reference_loss(open_page):
    app = open_page("mlp_fitting", start="zero", optimizer="nelder_mead")
    assert get_page_metrics(app)["Loss"] == "0.117"
    open_tab(app, "mlp_fitting", "report")
    assert "['Final training loss', '0.1169737', '0.1169737']" in get_page_text(app)
    app = open_page("mlp_fitting", steps="10")
    open_tab(app, "mlp_fitting", "report")
    assert "Optim.jl" not in get_page_text(app)


@pytest.mark.parametrize(("units", "loss"), [(5, 1e-3), (6, 1e-3), (16, 1e-4)])
def test_wider_network_falls_back_to_spread_initialisation(open_page, units, loss):
    app = open_page("mlp_fitting")
    set_widget_value(app, "mlp_fitting", "hidden.width.typed", units)
    assert parse_formatted_number(get_page_metrics(app)["Loss"]) < loss
    set_widget_value(app, "mlp_fitting", "steps", 20)  # clears the transient message only
    assert (
        "“Good” cannot be used with this network, so “Spread across the data” is used"
        in get_page_text(app)
    )
