"""Check the report and the scene against the results, at settings other than the presets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pages.experiments.results import execute_runs
from pages.topics import TOPICS
from pages.topics.gd_variants.settings import Settings
from pages.topics.gd_variants.training import build_momentum_map_configs
from tests.engine.test_quadratic import CURVATURES, DATA, DESIGN
from tests.support.experiments import (
    build_url_report,
    build_url_scene,
    decode_mark_positions,
    get_headline_metrics,
    list_legend_texts,
    train_from_settings,
    train_preset,
)


@pytest.mark.parametrize(
    "query", ["optimizer=adam", "optimizer=nesterov", "batch=5", "schedule=cosine", "rate=5"]
)
def test_map_marks_only_matching_run(query):
    url = f"gd_variants?view=map&steps=10&{query}"
    assert "Your settings" not in list_legend_texts(build_url_scene(url))
    assert "is not on the map" in build_url_report(url).text
    assert "Your settings" in list_legend_texts(
        build_url_scene("gd_variants?view=map&steps=10&optimizer=momentum")
    )


@pytest.mark.parametrize("optimizer", ["momentum", "nesterov", "adam", "rmsprop", "adagrad"])
def test_cloud_requires_gradient_descent(optimizer):
    scene = build_url_scene(f"gd_variants?batch=3&steps=12&cloud=1&optimizer={optimizer}")
    assert "Other batches' steps" not in list_legend_texts(scene)


def test_cloud_follows_learning_rate_schedule():
    scene = build_url_scene("gd_variants?batch=3&steps=12&rate=0.05&cloud=1&schedule=cosine")
    (cloud,) = (
        mark for mark in scene.marks if mark.kind == "moving_dots" and mark.style.size == 26
    )
    assert np.ptp(decode_mark_positions(cloud, "us", 0)) > 0.1
    assert np.ptp(decode_mark_positions(cloud, "us", -1)) == 0


@pytest.mark.parametrize("query", ["optimizer=adam", "batch=5", "schedule=cosine"])
def test_plain_descent_labels_are_qualified_for_other_runs(query):
    url = f"gd_variants?view=eigen&{query}"
    assert not any("ηλ" in text for text in list_legend_texts(build_url_scene(url)))
    assert any(label.endswith("of batch gradient descent") for label in get_headline_metrics(url))


def test_diverged_run_is_marked_and_excluded_from_axis_range():
    scene = TOPICS["gd_variants"].build_scene(train_preset("gd_variants", "summed"), None)
    assert scene.panels[1].y.high < 30
    assert any(mark.texts == ("diverged at step 4",) for mark in scene.marks)


def test_map_stable_region_matches_theory():
    (result,) = execute_runs(build_momentum_map_configs(Settings(steps=1000), DATA))
    optimizer = result.config.optimizer
    margin = 2 + 2 * optimizer.momentum - optimizer.learning_rate * CURVATURES[0]
    is_decisive = np.abs(margin) > 0.02  # near the boundary, divergence takes over 1000 steps
    assert is_decisive.mean() > 0.98
    assert_array_equal(result.run.diverged[is_decisive], margin[is_decisive] < 0)


def test_standardised_run_reports_unscaled_coefficients():
    result = train_from_settings(
        Settings(standardise=True, learning_rate=0.4, steps=200)
    ).main_result
    expected = np.linalg.lstsq(DESIGN, DATA.y)[0]
    assert_allclose(
        result.model.compute_coefficients(result.run.final_params)[0], np.roll(expected, 1)
    )
    assert_allclose(
        result.model.predict(result.run.final_params, DATA.x).ravel(), DESIGN @ expected
    )
