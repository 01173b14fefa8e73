"""A sweep's caption and markers agree with its runs."""

import re

import pytest

from engine.formatting import format_number
from pages.charts.palette import BEST_MARKER_STYLE, DIVERGENCE_STYLE
from pages.charts.scene import COORDINATE_RESOLUTION
from pages.sweeps.plot import build_sweep_scene
from pages.sweeps.results import SweepSummary
from pages.sweeps.runner import get_sweep_result
from tests.support.experiments import (
    build_url_report,
    build_url_request,
    list_legend_texts,
    parse_formatted_number,
    train_from_url,
)

RAVINE_URL = "cost_landscape?surface=ravine"
MOMENTUM_SWEEP_URL = f"{RAVINE_URL}&optimizer=momentum&rate=0.12&y0=1&sweep=momentum"
TIED_SWEEP_URL = f"{RAVINE_URL}&optimizer=momentum&rate=0.12&sweep=momentum"


def run_sweep(url):
    sweep = get_sweep_result(build_url_request(url))
    return sweep, build_sweep_scene(sweep)


def count_markers(scene, legend_text):
    """Count the markers in the sweep's panel that have the style of a legend entry."""
    shapes = [m.style.shape for m in scene.marks if m.kind == "key" and m.texts == (legend_text,)]
    return sum(
        len(mark.us[0])
        for mark in scene.marks
        if (mark.kind, mark.panel) == ("dots", len(scene.panels) - 1) and mark.style.shape in shapes
    )


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (MOMENTUM_SWEEP_URL, "the smallest stable value is 0.2."),
        (f"{RAVINE_URL}&sweep=rate", "the largest stable value is 0.1."),
        (f"{RAVINE_URL}&sweep=rate&rivals=adam:0.1:0", "stable value for the main run is 0.1."),
    ],
)
def test_caption_names_the_stable_side_of_the_limit(url, expected):
    assert expected in run_sweep(url)[1].caption


def test_diverging_unswept_run_adds_no_crosses():
    sweep, scene = run_sweep(f"{MOMENTUM_SWEEP_URL}&rivals=gd:0.3:0")
    assert all(result.run_results[1].run.diverged[0] for result in sweep.experiment_results)
    count = int(re.search(r"At (\d+) of the 21 values, a swept run diverges", scene.caption)[1])
    assert count_markers(scene, "Diverged") == count == sum(v < 0.2 for v in sweep.values)
    assert "**Gradient descent** is not swept and diverges" in scene.caption


def test_unswept_run_is_not_best_when_every_swept_value_diverges():
    _, scene = run_sweep("cost_landscape?rivals=gd:0.1:0&sweep=rate&sweep_range=1,2")
    assert scene.caption.startswith("**Every value diverges.**")
    assert not any(mark.style.shape == BEST_MARKER_STYLE.shape for mark in scene.marks)


def test_unswept_main_run_is_not_ranked():
    sweep, scene = run_sweep(f"{RAVINE_URL}&rate=0.09&rivals=momentum:0.001:0&sweep=momentum")
    assert {entry.run_index for entry in SweepSummary.from_sweep(sweep).best_entries} == {1}
    assert "**Gradient descent** ends the same at every value" in scene.caption


def test_swept_run_that_always_diverges_is_not_called_unswept():
    _, scene = run_sweep(f"{MOMENTUM_SWEEP_URL}&rivals=momentum:5:0")
    assert "ends the same" not in scene.caption
    assert "At 21 of the 21 values, a swept run diverges" in scene.caption


@pytest.mark.parametrize(
    "url",
    [
        "cost_landscape?rivals=gd:0.1:0&sweep=rate&sweep_range=0.05,0.15",
        "activation_comparison?activations=tanh,relu&hidden=2&shapes=4&seeds=1&points=40&epochs=1"
        "&sweep=hidden&sweep_range=2,6",
    ],
)
def test_swept_run_may_equal_an_unswept_run_at_one_value(url):
    entries = SweepSummary.from_sweep(run_sweep(url)[0]).entries
    assert all(entry.is_swept for entry in entries if entry.run_index == 0)
    assert not any(
        entry.is_swept for entry in entries if entry.run_index == 1 and entry.frame_index == 0
    )


def test_tie_does_not_name_the_label_of_one_value():
    _, scene = run_sweep("cost_landscape?rivals=gd:0.001:0&sweep=rate&sweep_range=0.05,0.15")
    assert "All 21 values tie" in scene.caption
    assert "That run is" not in scene.caption


def test_short_run_marks_and_excludes_values_past_the_limit():
    sweep, scene = run_sweep(f"{RAVINE_URL}&steps=3&y0=0.01&sweep=rate&sweep_range=0.02,0.14")
    losses = [result.main_result.losses[-1, 0] for result in sweep.experiment_results]
    assert losses[-1] == min(losses)
    unstable_count = sum(value > 0.1 for value in sweep.values)
    assert count_markers(scene, "Unstable in theory") == unstable_count > 0
    assert f"At {unstable_count} of the 21 values, a run is past its stability" in scene.caption
    assert scene.caption.startswith("Of the stable values")
    assert all(
        sweep.values[entry.frame_index] <= 0.1
        for entry in SweepSummary.from_sweep(sweep).best_entries
    )


def test_no_value_is_best_when_all_are_past_the_limit():
    _, scene = run_sweep(f"{RAVINE_URL}&steps=3&y0=0.01&rate=0.12&sweep=steps")
    assert scene.caption.startswith("**No value is stable.**")


def test_overshoot_of_stable_momentum_is_not_divergence():
    sweep, scene = run_sweep(
        "cost_landscape?optimizer=momentum&rate=0.38&steps=2&sweep=momentum&sweep_range=0.8,0.95"
    )
    assert all(
        result.main_result.config.max_stable_rate > 0.38 for result in sweep.experiment_results
    )
    assert all(result.main_result.run.still_growing[0] for result in sweep.experiment_results)
    assert "diverge" not in scene.caption


def test_tie_bounds_the_loss_of_every_tied_value():
    sweep, scene = run_sweep("cost_landscape?sweep=rate")
    summary = SweepSummary.from_sweep(sweep)
    losses = [summary.get_score(entry) for entry in summary.best_entries]
    assert min(losses) == 0 < max(losses)
    bound = re.search(r"tie\*\*: each has a final loss of at most (\S+)\.", scene.caption)[1]
    assert parse_formatted_number(bound) == pytest.approx(max(losses), rel=1e-3, abs=0)


def test_every_tied_value_is_marked_as_lowest():
    _, scene = run_sweep(TIED_SWEEP_URL)
    assert re.match(r"\*\*4 values .* tie\*\*", scene.caption)
    assert count_markers(scene, "Lowest") == 4


@pytest.mark.parametrize(("width", "height"), [(180, 200), (240, 380)])
def test_cutoff_label_does_not_overlap_markers(width, height):
    """`width` and `height` are the size of the sweep panel in pixels."""
    _, scene = run_sweep(TIED_SWEEP_URL)
    marks = [mark for mark in scene.marks if mark.panel == len(scene.panels) - 1]
    label = next(mark for mark in marks if mark.texts == ("cut off below here",))
    markers = [mark for mark in marks if mark.kind == "dots" and mark.style.shape[0] == "M"]
    assert len(markers) == 2  # the boxed crosses and the stars
    half_width, half_height, marker_radius = 55, 6, 6
    anchor = label.us[0].item() / COORDINATE_RESOLUTION * width + label.text_style.dx
    centre = anchor + (half_width if label.text_style.align == "left" else -half_width)
    for mark in markers:
        x_distances = abs(mark.us[0] / COORDINATE_RESOLUTION * width - centre)
        y_distances = abs(mark.vs[0] / COORDINATE_RESOLUTION * height + label.text_style.dy)
        assert all(
            (x_distances > half_width + marker_radius) | (y_distances > half_height + marker_radius)
        )


def test_scan_sweep_ranks_by_best_slope_and_never_diverges():
    scan = "cost_landscape?scan=1&x0=-3&steps=20"
    sweep, scene = run_sweep(f"{scan}&sweep=spacing&sweep_range=0.01,1000000&sweep_count=9")
    assert "diverge" not in " ".join([scene.caption, *list_legend_texts(scene)]).lower()
    assert not any(mark.style.shape == DIVERGENCE_STYLE.shape for mark in scene.marks)
    for value, entry in zip(sweep.values, SweepSummary.from_sweep(sweep).entries, strict=True):
        expected = build_url_report(f"{scan}&spacing={value}").runs[0].metrics[0].text
        assert format_number(entry.get_metric_value("loss"), 4) == expected


def test_scan_tries_every_slope_however_large_the_loss():
    main = train_from_url("cost_landscape?scan=1&spacing=1000000&steps=20").main_result
    assert main.run.steps[-1] == 20
    assert not main.diverging_mask.any()
