"""Comparison runs: their budgets, frames, metric labels and overrides."""

import numpy as np
import pytest
from pytest import approx

from pages.advice.service import get_advice
from pages.experiments import pipeline
from pages.experiments.requests import ChartRequest
from pages.plots.timeline import Timeline
from tests.support.experiments import (
    build_url_report,
    build_url_request,
    build_url_scene,
    get_headline_metrics,
    parse_formatted_number,
    train_from_url,
)

UNEQUAL_BATCHES_URL = (
    "gd_variants?batch=1&steps=150&rate=0.05&axis=examples&rivals=gd:0.05:10,gd:0.05:0"
)


def test_report_names_all_tied_runs():
    text = build_url_report("gd_variants?standardise=1&rate=0.3&rivals=gd:0.5:0,gd:0.001:0").text
    assert "(**Learning rate 0.3**, **Learning rate 0.5**)" in text.replace(
        "0.5**, **Learning rate 0.3", "0.3**, **Learning rate 0.5"
    )


def test_runs_stay_within_example_budget():
    assert [
        result.run.examples[-1, 0] for result in train_from_url(UNEQUAL_BATCHES_URL).run_results
    ] == [
        150,
        150,
        100,
    ]
    assert (
        "**Batch of 100** used only 100 of the 150 examples"
        in build_url_report(UNEQUAL_BATCHES_URL).text
    )
    assert build_url_report(UNEQUAL_BATCHES_URL).text.count(" used ") == 1


@pytest.mark.parametrize(
    ("query", "sentence"),
    [
        ("batch=1&steps=30&axis=examples&rivals=gd:0.01:0", "used 100 examples to finish"),
        (
            "batch=30&steps=8&axis=examples&sampling=shuffle&rivals=gd:0.01:10",
            "only 200 of the 240",
        ),
        ("steps=2&axis=evaluations&rivals=nelder_mead:0.01:0", "more than the budget of 2."),
    ],
)
def test_report_describes_budget_deviation(query, sentence):
    assert sentence in build_url_report(f"gd_variants?{query}").text


def test_timeline_merges_frames_of_all_runs():
    assert build_url_scene(UNEQUAL_BATCHES_URL).frame_count == 101
    results = train_from_url(
        "gd_variants?batch=1&steps=30&axis=examples&rivals=gd:0.01:0"
    ).run_results
    assert Timeline.from_results(results, "examples").frame_positions.tolist() == [*range(31), 100]


def test_quiz_with_search_optimizer_has_one_frame():
    chart_request = ChartRequest(
        build_url_request("gd_variants?axis=evaluations&rivals=lbfgs:0.01:0"), is_quiz=True
    )
    assert pipeline.get_run_chart_data(chart_request).shape.frame_count == 1


@pytest.mark.parametrize("slug", ["cost_landscape", "gd_variants", "mlp_fitting"])
def test_metric_labels_include_run_name(slug):
    url = f"{slug}?optimizer=gd&rate=0.001&steps=9&rivals=adam:0.01:0,adam:0.01:0"
    report, results = build_url_report(url), train_from_url(url).run_results
    assert len({result.label for result in results}) == 3
    labels = [metric.label for metric in report.all_metrics.values()]
    for result in results:
        assert parse_formatted_number(get_headline_metrics(url)[f"Loss: {result.label}"]) == approx(
            result.losses[-1, 0], 1e-3
        )
        assert sum(label.endswith(f": {result.label}") for label in labels) >= 3


@pytest.mark.parametrize(
    ("page", "name", "value"),
    [
        ("cost_landscape?surface=ravine&optimizer=momentum", "momentum", "0.5"),
        ("cost_landscape?surface=ravine&optimizer=gd", "x0", "-2"),
        ("gd_variants?optimizer=adam&batch=0", "beta2", "0.9"),
        ("gd_variants?optimizer=gd", "warmup", "5"),
        ("gd_variants?optimizer=gd&rate=0.01&steps=3", "gradient", "summed"),
        ("mlp_fitting?optimizer=gd&seed=4", "start", "he"),
        ("mlp_fitting?optimizer=gd&start=he", "init_scale", "3"),
        ("mlp_fitting?optimizer=gd&start=spread", "hidden", "7-2"),
        ("mlp_fitting?optimizer=gd", "l2", "0.1"),
    ],
)
def test_override_matches_standalone_run_and_sets_label(page, name, value):
    page, optimizer = f"{page}&steps=20", build_url_request(page).settings.optimizer
    schema = build_url_request(page).topic.schema
    experiment = train_from_url(f"{page}&rivals={optimizer}:0.01:0&differences=1:{name}:{value}")
    for result, standalone_url in zip(
        experiment.run_results, (page, f"{page}&{name}={value}"), strict=True
    ):
        assert np.array_equal(
            result.run.params, train_from_url(standalone_url).main_result.run.params
        )
        assert result.label.startswith(schema.settings[schema.names_by_link_id[name]].label)


def test_fix_changes_comparison_run_override():
    url = "mlp_fitting?start=spread&steps=300&rivals=line_search:0.01:0&differences=1:start:zero"
    advice = get_advice(build_url_request(url))
    assert advice.finding.name == "symmetric_start"
    assert "initialisation" not in advice.fix.changes
    assert advice.fix.changes["comparison_overrides"][0].value != "zero"
