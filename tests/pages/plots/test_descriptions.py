"""A chart's text alternative follows from its run's numbers."""

import numpy as np
import pytest

from pages.charts.chart_data import ChartData
from pages.experiments import pipeline
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.plots.descriptions import (
    describe_path,
    describe_shape,
    describe_trend,
    describe_unit_curve,
    describe_unit_map,
)
from pages.topics import TOPICS
from tests.support.experiments import build_url_scene

XOR_URL = "classifier_2d?shape=xor&hidden=8&optimizer=adam&rate=0.03&epochs=200"


def describe_url(url):
    return ChartData.from_scene(build_url_scene(url)).description


@pytest.mark.parametrize("step_count", [7, 2001])  # the second has fewer records than steps
@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        (0.999, "W stays on one side of the minimum, and moves closer."),
        (-0.999, "W crosses the minimum at each step, and moves closer."),
        (-1, "W crosses the minimum at each step, and stays as far away."),
        (-1.001, "W crosses the minimum at each step, and moves farther away."),
    ],
)
def test_approach_matches_closed_form(factor, expected, step_count):
    """Each step multiplies W − 1 by `factor`, which is 1 − 28η/3."""
    url = f"cost_landscape?rate={(1 - factor) * 3 / 28!r}&steps={step_count}"
    assert expected in describe_url(url)


def test_irregular_crossing_is_not_called_regular():
    description = describe_url("cost_landscape?optimizer=momentum&rate=0.02")
    assert "W crosses the minimum, and ends closer to it." in description


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([3], "Loss starts at 3."),
        ([3, 3, 3], "Loss stays at 3."),
        ([11, 5, 1.5, 1], "Loss falls from 11 to 1, with 90% of that by step 2."),
        ([1, 2, 4], "Loss rises from 1 to 4, with 90% of that by step 2."),
        ([9, 1, 2, 3], "Loss falls from 9 to 1 at step 1, and then rises to 3."),
        ([2, 9, 3, 1], "Loss rises from 2 to 9 at step 1, and then falls to 1."),
        (
            [9, *[1, 2] * 8],
            "Loss goes from 9 to 2. In the second half, it fluctuates between 1 and 2.",
        ),
        ([1, np.inf], "Loss starts at 1, and becomes undefined or infinite."),
    ],
)
def test_trend_description(values, expected):
    assert describe_trend("Loss", np.array(values, float), "step {}".format) == expected


def test_shape_lists_turning_points_of_sine_wave():
    xs = np.linspace(0, 1, 101)
    ys = 2 + np.sin(2 * np.pi * xs) + 0.001 * (-1) ** np.arange(101)
    assert describe_shape("It", xs, ys.round(2)).endswith("(0.24, 3), (0.74, 1).")
    assert describe_shape("It", xs, xs).endswith("with no peak or valley.")


def test_path_description():
    t = np.linspace(0, 1, 21)
    assert "almost straight from (0, 0) to (1, 2)" in describe_path("It", np.c_[t, 2 * t])
    assert "curved path" in describe_path("It", np.c_[np.cos(3 * t), np.sin(3 * t)])
    assert "zigzags" in describe_path("It", np.c_[t, (-1) ** np.arange(21)])


def test_regions_description():
    assert "is a straight line" in describe_url("classifier_2d?hidden=none&epochs=50")
    description = describe_url(XOR_URL)  # opposite corners share a class
    assert "not a single straight line" in description
    assert "B at the top left, A at the top right" in description
    assert "A at the bottom left and B at the bottom right" in description


@pytest.mark.parametrize("slug", TOPICS)
def test_quiz_description_has_no_outcome(slug):
    topic = TOPICS[slug]
    for preset in topic.course.values():
        request = ExperimentRequest(topic, topic.schema.resolve_settings(preset.settings))
        description = pipeline.get_run_chart_data(ChartRequest(request, is_quiz=True)).description
        for outcome in ("falls", "rises", "diverges", "crosses", "zigzags", "fluctuates"):
            assert outcome not in description, preset.name


def test_only_piecewise_linear_curve_has_straight_segments():
    xs = np.linspace(-1, 1, 101)
    assert "straight segments" in describe_shape("It", xs, np.abs(xs - 0.123))
    for ys in (xs, xs**2, np.tanh(20 * xs), np.sin(9 * xs)):
        assert "straight segments" not in describe_shape("It", xs, ys)
    assert "(1, 0)" in describe_shape("It", xs, np.sin(np.pi * xs))


def test_unit_curve_description():
    xs = np.linspace(0, 1, 101)
    description = describe_unit_curve("It", xs, np.maximum(0, xs - 0.5))
    assert description == "It goes up from 0 to 0.5, with a corner near x = 0.5."
    description = describe_unit_curve("It", xs, np.tanh(9 * (0.304 - xs)))
    assert description.startswith("It goes down") and description.endswith("steeply near x = 0.3.")
    assert describe_unit_curve("It", xs, xs).endswith("almost in a straight line.")


def test_unit_map_description():
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.linspace(-1, 1, 9)] * 2))
    assert describe_unit_map("It", np.tanh(y - x)) == "It grows towards the top left."
    assert describe_unit_map("It", -y) == "It grows towards the bottom."
    assert describe_unit_map("It", x**2 + y**2) == "It grows in no one direction."


def test_description_of_several_seeds_names_best_seed_and_median():
    description = describe_url("mlp_fitting?optimizer=adam&steps=20&starts=5&start=he")
    assert "The fit of the best seed" in description
    assert "as the median of 5 runs" in description
    assert "Those runs end between" in description
