"""Check the report and the scene against the results, at settings other than the presets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine.basins import find_basins
from engine.surfaces import NAMED_SURFACES, Surface
from pages.advice.service import get_advice
from pages.experiments import pipeline
from pages.experiments.results import execute_runs
from pages.sweeps.plot import build_sweep_scene
from pages.sweeps.runner import get_sweep_result
from pages.topics.cost_landscape.report import find_best_slope
from pages.topics.cost_landscape.settings import (
    LINE_LOSSES,
    Settings,
    build_surface_settings,
    get_surface_formula,
)
from pages.topics.cost_landscape.training import build_basin_configs
from tests.support.app_driver import (
    click_chart,
    get_page_metrics,
    get_page_settings,
    get_page_text,
    open_tab,
)
from tests.support.experiments import (
    build_url_request,
    build_url_scene,
    list_legend_texts,
    train_from_settings,
    train_from_url,
)
from tests.support.oracles import compute_numeric_gradient


def test_long_scan_pairs_slope_with_loss():
    scene = build_url_scene("cost_landscape?scan=1&x0=-3&spacing=0.01&steps=400")
    assert "W = 1: loss 0" in list_legend_texts(scene)


def test_scan_begins_with_line_and_slope_slider():
    scene = build_url_scene("cost_landscape?scan=1&x0=-3&steps=79&loss=mae")
    assert (scene.panels[0].name, scene.playback.slider_label) == (
        "The line on the data",
        "Slope W",
    )
    assert "W = 4.9: loss 7.8" in list_legend_texts(scene)


@pytest.mark.parametrize("loss", LINE_LOSSES)
@pytest.mark.parametrize("x0", [-9, -1.23, 4])
def test_best_slope_has_lowest_scanned_loss(loss, x0):
    experiment = train_from_url(f"cost_landscape?scan=1&outlier=1&steps=40&x0={x0}&loss={loss}")
    result = experiment.main_result
    best = result.losses.argmin()
    assert_allclose(
        find_best_slope(experiment), [result.run.params[best, 0, 0], result.losses.min()]
    )


@pytest.mark.parametrize("loss", LINE_LOSSES)
def test_only_squared_error_has_rate_limit(open_page, loss):
    app = open_page("cost_landscape", loss=loss, outlier="1", rate="0.05", steps="300")
    assert ("Largest stable learning rate" in get_page_metrics(app)) == (loss == "mse")
    open_tab(app, "cost_landscape", "maths")
    assert ("curvature" in get_page_text(app)) == (loss == "mse")


@pytest.mark.parametrize("loss", LINE_LOSSES)
def test_converged_run_has_exact_parameters_and_no_advice(loss):
    request = build_url_request(
        f"cost_landscape?surface=line_bias&outlier=1&standardise=1&loss={loss}"
        "&rate=0.2&steps=2000&schedule=cosine"
    )
    metrics = pipeline.get_report(request).all_metrics
    for name in "Wb":
        assert metrics[0, name].value == pytest.approx(metrics[None, name].value, abs=1e-3)
    assert get_advice(request) is None


def test_loss_comparison_reports_slopes_with_and_without_outlier():
    request = build_url_request(
        "cost_landscape?surface=line_bias&outlier=1&view=losses&standardise=1"
    )
    data, text = pipeline.get_dataset(request), pipeline.get_report(request).text
    x, y = data.x[:, 0], data.y
    assert f"is {np.polyfit(x, y, 1)[0]:.3g} for **squared error**" in text
    assert f"Without the outlier, it is {np.polyfit(x[:-1], y[:-1], 1)[0]:.3g} " in text


@pytest.mark.parametrize(
    ("rate", "expected"),
    [(0.1, "W does not cross the minimum"), (0.11, "W zigzags across the minimum")],
)
def test_sweep_legend_says_whether_slope_zigzags(rate, expected):
    url = f"cost_landscape?steps=12&rate={rate}&sweep=rate&sweep_range=0.1,0.11&sweep_count=3"
    scene = build_sweep_scene(get_sweep_result(build_url_request(url)))
    frame = scene.playback.swept_setting.current_value_frame
    assert expected in [
        mark.texts[frame] for mark in scene.marks if len(mark.texts) == scene.frame_count
    ]


def test_click_moves_outlier_and_keeps_start(open_page):
    app = open_page("cost_landscape", surface="line_bias", view="losses", outlier="1")
    click_chart(app, "cost_landscape", -1.52, 6.04)
    settings = get_page_settings(app, "cost_landscape")
    assert (settings.outlier_x, settings.outlier_y, settings.x0) == (-1.5, 6, 5)


def test_formula_error_marks_position(open_page):
    app = open_page("cost_landscape", surface="formula", formula="x + 2y")
    assert "multiply" in app.error[0].value
    assert app.code[0].value == "x + 2y\n     ^"


def test_undefined_initial_loss_renders_chart(open_page):
    app = open_page("cost_landscape", surface="formula", formula="log(x) + y^2", x0="-1")
    assert "undefined at the start" in get_page_text(app)
    assert app.get("vega_lite_chart")


def test_table_shows_unscaled_coefficients(open_page):
    app = open_page(
        "cost_landscape", source="diabetes", surface="line_bias", standardise="1", rate="0.1"
    )
    open_tab(app, "cost_landscape", "table")
    last_row = app.main.dataframe[-1].value.iloc[-1]
    assert [last_row["W"], last_row["b"]] == ["10.23313", "−117.7734"]
    assert [get_page_metrics(app)["W"], get_page_metrics(app)["b"]] == ["10.23", "−117.8"]


@pytest.mark.parametrize(
    ("query", "sentence"),
    [
        ({"scan": "1", "steps": "5000", "x0": "-3", "spacing": "0.001"}, "W = 1 has the lowest"),
        (
            {"surface": "formula", "formula": "abs(x)+abs(y)", "view": "basins", "steps": "600"},
            "1 minimum; 0 had",
        ),
    ],
)
def test_report_text_at_extreme_settings(open_page, query, sentence):
    assert sentence in get_page_text(open_page("cost_landscape", **query))


def test_max_length_formula_runs_in_worker(open_page):
    app = open_page("cost_landscape", surface="formula", formula="x*y*" * 47 + "x", steps="1000")
    assert not app.error
    assert app.get("vega_lite_chart")


@pytest.mark.parametrize("name", NAMED_SURFACES)
def test_surface_gradient_and_suggested_rate(name):
    result = train_from_settings(build_surface_settings(name)).main_result
    surface, initial_params = result.model.objective, result.run.params[0]
    expected = compute_numeric_gradient(surface.loss, initial_params[0])
    assert_allclose(surface.loss_and_gradient(initial_params)[1][0], expected, 1e-6, 1e-8)
    assert result.losses[-1, 0] < result.losses[0, 0]


def test_ravine_condition_number():
    surface = Surface(get_surface_formula(Settings("ravine", condition_number=1e6)))
    assert_array_equal(surface.loss_and_gradient(np.ones((1, 2)))[1], [[1, 1e6]])


def test_basin_map_finds_himmelblau_minima():
    (result,) = execute_runs(build_basin_configs(build_surface_settings("himmelblau"), None))
    basins = find_basins(result.model.objective, result.run, span=10)
    expected_minima = [(-3.779310, -3.283186), (-2.805118, 3.131312), (3, 2), (3.584428, -1.848126)]
    assert_allclose(sorted(basins.minima.tolist()), expected_minima, atol=2e-6)
    is_converged = basins.basin_indices >= 0
    assert is_converged.mean() > 0.99
    final_params = result.run.final_params[is_converged]
    assert_allclose(final_params, basins.minima[basins.basin_indices[is_converged]], atol=0.25)


def test_undefined_initial_gradient_is_not_divergence():
    text = pipeline.get_report(
        build_url_request("cost_landscape?surface=formula&formula=sqrt(x^2%2By^2)&x0=0&y0=0")
    ).text
    assert "cannot take a step" in text and "diverged" not in text
