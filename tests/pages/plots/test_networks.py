"""The network diagram, the backpropagation view and the histograms match the run's values."""

import numpy as np
import pytest
from pytest import approx

from data.generators.shapes import SHAPES
from engine.problem import Problem
from engine.training import replay
from pages.charts.palette import NEGATIVE_COLOUR, POSITIVE_COLOUR, get_series_style
from pages.experiments.backpropagation import compute_backprop_trace
from pages.plots.backprop import build_backprop_stages
from pages.plots.networks import NetworkLabels
from pages.topics.classifier_2d.settings import MAX_CLASS_COUNT
from tests.support.experiments import (
    build_url_scene,
    decode_mark_positions,
    parse_formatted_number,
    train_from_url,
)
from tests.support.oracles import compute_numeric_gradient

SMALL_NETWORK_URL = "mlp_fitting?hidden=3-2&activation=tanh&start=he&optimizer=gd&rate=0.01&steps=9"


def get_hit_targets(url):
    return {
        mark.target.name: mark.target
        for mark in build_url_scene(url).marks
        if mark.kind == "target"
    }


def test_edge_readout_has_weight_and_gradient_per_frame():
    main, hit_targets = (
        train_from_url(SMALL_NETWORK_URL).main_result,
        get_hit_targets(f"{SMALL_NETWORK_URL}&view=network"),
    )
    names = main.model.parameter_names
    for name, parameter in (
        ("Weight from unit 3 of layer 1 to unit 1 of layer 2", "W2[1,3]"),
        ("Weight from x to unit 2 of layer 1", "W1[2,1]"),
        ("Bias of y", "b3[1]"),
    ):
        i, path = names.index(parameter), main.run.params[:, 0]
        weights, gradients = (
            [*map(parse_formatted_number, texts)] for texts in hit_targets[name].readout_series
        )
        assert weights == approx(path[:, i], rel=5e-3)
        expected = [
            compute_numeric_gradient(main.model.objective.loss, params)[i] for params in path
        ]
        assert gradients == approx(expected, rel=6e-3)


def test_wide_layer_shows_most_influential_units():
    url = "mlp_fitting?hidden=30&start=small&initial_values=1:23:1:9,0:1:23:5"
    url += "&optimizer=gd&steps=1&view=network"
    units = [name for name in get_hit_targets(url) if name.startswith("Output of unit")]
    assert len(units) == 8 and "Output of unit 23 of layer 1" in units
    assert {"The 8 most influential units of a wide layer", "8 of 30"} <= {
        text for mark in build_url_scene(url).marks for text in mark.texts
    }


def test_class_colours_differ_from_sign_colours():
    assert not {POSITIVE_COLOUR, NEGATIVE_COLOUR} & {
        get_series_style(index).colour for index in range(MAX_CLASS_COUNT)
    }


@pytest.mark.parametrize("shape", SHAPES)
def test_decision_region_axes_have_equal_scales(shape):
    panel = build_url_scene(f"classifier_2d?shape={shape}&hidden=2&epochs=1").panels[0]
    assert (panel.x.high - panel.x.low) / (panel.y.high - panel.y.low) == approx(panel.aspect_ratio)


@pytest.mark.parametrize("query", ["step=1", "step=5&batch=4&example=3", "step=99&optimizer=adam"])
def test_backprop_trace_matches_replayed_step(query):
    result = train_from_url(f"{SMALL_NETWORK_URL}&view=backprop&{query}")
    trace, main = (
        compute_backprop_trace(result, result.settings.backprop_example),
        result.main_result,
    )
    before, after = replay(main.model.objective, main.run, min(result.settings.backprop_step, 9))
    assert (trace.params_before == before.params[0]).all() and (
        trace.params_after == after.params[0]
    ).all()
    assert trace.row_index == (after.batch_indices[2] if "batch" in query else 0)
    problem = main.model.problem
    single_example = Problem(
        problem.network, problem.x[[trace.row_index]], problem.y[[trace.row_index]]
    )
    gradient = problem.network.pack([(layer.w_gradient, layer.delta) for layer in trace.layers])
    assert gradient[0] == approx(
        compute_numeric_gradient(single_example.loss, trace.params_before), abs=1e-6
    )


def test_stage_terms_sum_to_total():
    result = train_from_url(
        "mlp_fitting?hidden=9-2&activation=tanh&start=pytorch&optimizer=gd&steps=3&step=2&example=8&view=backprop"
    )
    stages = build_backprop_stages(
        result.main_result.model.problem,
        compute_backprop_trace(result, result.settings.backprop_example),
        NetworkLabels(["x"], ["y"]),
        [0, 4, 1, 0],
    )
    *terms, bias, total, _ = next(
        stage for stage in stages if stage.heading == "Forward, to layer 2"
    ).calculation_lines[1:]

    def evaluate_term(text):
        factors = text.removeprefix("+ ").partition(" from ")[0].split(" × ")
        return np.prod([parse_formatted_number(factor.strip("()")) for factor in factors])

    bias, z = bias.removesuffix(", the bias"), total.removeprefix("z = ")
    assert "4 smaller terms" in terms[-1]
    assert sum(map(evaluate_term, [*terms, bias])) == approx(parse_formatted_number(z), abs=5e-3)
    assert [stage.value_column_count for stage in stages[:5]] == [1, 2, 3, 4, 4]
    assert [stage.delta_column_count for stage in stages[5:]] == [1, 2, 3, 3, 3]


def test_step_after_run_end_shows_message():
    scene = build_url_scene("mlp_fitting?optimizer=gd&rate=0.1&steps=100&view=backprop&step=50")
    assert "The run stopped at step 5" in scene.marks[0].texts[0]


def test_changing_backprop_step_reuses_cached_runs():
    first, second = (
        train_from_url(f"{SMALL_NETWORK_URL}&view=backprop&step={step}") for step in (2, 3)
    )
    assert first.run_results is second.run_results


def test_histograms_show_vanishing_gradient():
    scene = build_url_scene(
        "activation_comparison?activations=sigmoid&hidden=8-8-8-8&seeds=1&epochs=1&view=histograms"
    )
    peaks = []
    for panel in scene.panels:
        if panel.x.title == "Size of ∂L/∂z":
            (line,) = (m for m in scene.marks if (m.kind, m.panel) == ("moving_line", panel.index))
            peak_position = decode_mark_positions(line, "us", 0)[
                decode_mark_positions(line, "vs", 0).argmax()
            ]
            peaks.append(panel.x.low * (panel.x.high / panel.x.low) ** peak_position)
    assert len(peaks) == 4
    assert (np.divide(peaks[1:], peaks[:-1]) > 2).all()  # a sigmoid's slope is at most ¼
