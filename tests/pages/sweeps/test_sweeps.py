"""Sweep values, training, scenes and captions."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

from engine.formatting import format_number
from pages.charts.palette import MUTED_COLOUR
from pages.charts.scene import ALL_FRAMES
from pages.entry.report import build_report_record
from pages.experiments import pipeline, requests
from pages.experiments.errors import OverBudgetError
from pages.experiments.requests import ExperimentRequest
from pages.runtime.cache import Cache
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import CancellationToken, Priority, TaskCancelled
from pages.settings import links
from pages.settings.field import NO_SWEEP
from pages.sweeps import runner
from pages.sweeps.planner import build_sweep_config
from pages.sweeps.plot import build_sweep_scene
from pages.sweeps.runner import get_sweep_result
from pages.topics import TOPICS
from tests.engine.test_quadratic import CURVATURES
from tests.support.experiments import build_url_request, build_url_scene, train_from_url

# Short runs. Every setting of every page applies in at least one of them.
ADAM_QUERY = "optimizer=adamw&rate=0.05&schedule=cosine"
SHORT_RUN_URLS = [
    f"cost_landscape?surface=ravine&{ADAM_QUERY}&steps=20&edit=noise",
    "cost_landscape?surface=line_bias&optimizer=nesterov&steps=20&rivals=lbfgs:0.01:0",
    "cost_landscape?scan=1&steps=20",
    "cost_landscape?surface=line_bias&outlier=1&loss=huber&steps=20",
    f"gd_variants?{ADAM_QUERY}&batch=7&steps=20",
    "gd_variants?optimizer=momentum&rate=0.1&steps=40&rivals=gd:0.3:5&axis=examples",
    f"logistic_regression?{ADAM_QUERY}&steps=20&batch=7&view=losses",
    "logistic_regression?data=rare&optimizer=momentum&steps=20&test_share=0.3&view=threshold",
    f"mlp_fitting?{ADAM_QUERY}&start=he&starts=2&held_out=10&steps=20&batch=5&l1=0.001",
    "mlp_fitting?optimizer=momentum&source=diabetes&columns=2,10&validation_share=0.2&steps=9",
    "mlp_fitting?optimizer=lbfgs&steps=9",
    f"activation_comparison?{ADAM_QUERY}&activations=tanh,relu&seeds=2&points=60&epochs=2",
    "activation_comparison?optimizer=momentum&activations=relu&seeds=1&points=60&epochs=2"
    "&validation_share=0.2",
    f"deep_networks?{ADAM_QUERY}&depth=2&width=3&points=40&steps=6&batch=8&normalisation=batch",
    "deep_networks?optimizer=momentum&depth=2&width=3&points=40&steps=6&residual=1&clip=1",
    f"classifier_2d?{ADAM_QUERY}&shape=blobs&hidden=4-3&points=60&test_share=0.3&epochs=30&view=network",
    "classifier_2d?optimizer=momentum&hidden=3&points=60&epochs=9&batch=8&validation_share=0.2",
    f"generalisation?{ADAM_QUERY}&hidden=4-3&epochs=30&dropout=0.2&patience=3&batch=5",
    "generalisation?task=rare&optimizer=momentum&hidden=3&epochs=9&class_weights=1",
    "generalisation?hidden=&degree=4&epochs=9",
]


def generate_sweep_urls():
    """Yield a sweep URL for each setting of each page, and for each experiment's learning rate."""
    seen = set()
    for url in SHORT_RUN_URLS:
        request = build_url_request(url)
        for name, parameter in request.topic.schema.sweep_parameters.items():
            if parameter.is_applicable(request.settings) and (
                (request.topic, name) not in seen or name == "rate"
            ):
                seen.add((request.topic, name))
                yield f"{url}&sweep={name}"


SWEEP_URLS = list(generate_sweep_urls())


def run_sweep(url):
    return get_sweep_result(build_url_request(url))


def draw_sweep(url):
    return build_sweep_scene(run_sweep(url))


def test_sweep_urls_cover_every_sweep_parameter():
    covered = {
        (build_url_request(url).topic.slug, build_url_request(url).settings.sweep)
        for url in SWEEP_URLS
    }
    expected = {
        (slug, name) for slug, topic in TOPICS.items() for name in topic.schema.sweep_parameters
    }
    assert covered == expected, (
        f"Add URLs to SHORT_RUN_URLS in which these apply: {expected - covered}"
    )


@pytest.mark.parametrize("url", SWEEP_URLS, ids=lambda url: f"{url[:10]}-{url.rpartition('=')[2]}")
def test_sweep_results_match_standalone_runs(url):
    request, result = build_url_request(url), run_sweep(f"{url}&sweep_count=6")
    assert len(result.values) >= 4
    for value, experiment in zip(result.values, result.experiment_results, strict=True):
        assert result.parameter.get_value(experiment.settings) == value
        link = links.build_link_query(
            request.topic.schema, replace(experiment.settings, sweep=NO_SWEEP)
        )
        standalone = train_from_url(links.build_query_url(request.topic.slug, link))
        for actual, expected in zip(experiment.run_results, standalone.run_results, strict=True):
            # A matrix product may round its last bit differently in a stack.
            assert_allclose(actual.run.final_params, expected.run.final_params, rtol=1e-12)
            assert_array_equal(actual.run.stop_steps, expected.run.stop_steps)
            assert_array_equal(actual.run.evaluations, expected.run.evaluations)
            assert actual.run.stop_reasons == expected.run.stop_reasons
            kept = np.isin(expected.run.steps, actual.run.steps)  # a sweep records less
            assert_allclose(actual.losses, expected.losses[kept], rtol=1e-6)
            assert_allclose(actual.evaluation_losses, expected.evaluation_losses[kept], rtol=1e-6)
    assert build_sweep_scene(result).frame_count == len(result.values)


@pytest.mark.parametrize("name", ["rate", "beta1", "beta2", "l1", "l2", "init_scale", "seed"])
def test_vectorisable_parameter_trains_in_one_stack(name):
    request = build_url_request(f"classifier_2d?hidden=4&optimizer=adam&epochs=9&sweep={name}")
    config = build_sweep_config(request)
    assert [stack.merged_config.run_count for stack in config.stacks] == [21]


def test_unswept_comparison_run_is_trained_once():
    request = build_url_request("mlp_fitting?optimizer=gd&steps=9&rivals=lbfgs:0.01:0&sweep=rate")
    assert [stack.merged_config.run_count for stack in build_sweep_config(request).stacks] == [
        21,
        1,
    ]


def generate_view_urls():
    for slug, topic in TOPICS.items():
        base = next((url for url in SHORT_RUN_URLS if url.startswith(slug)), f"{slug}?v=1")
        base = base.replace("4-3", "4-2").replace("&edit=noise", "")
        view_setting = topic.schema.settings.get("view")
        for view in view_setting.field_type.options if view_setting else [""]:
            if view in ("mistakes", "weights"):
                base += "&task=digits&batch=0"
            for name in (
                "rate",
                "layers" if "layers" in topic.schema.sweep_parameters else "steps",
            ):
                yield f"{base}&view={view}&sweep={name}&sweep_count=3"
    yield "cost_landscape?outlier=1&steps=9&view=losses&sweep=outlier_y&sweep_count=3"
    yield "generalisation?hidden=&epochs=9&view=coefficients&sweep=degree&sweep_count=3"


@pytest.mark.parametrize(
    "url", list(generate_view_urls()), ids=lambda url: f"{url[:10]}-{url.rpartition('view=')[2]}"
)
def test_every_view_can_be_swept_within_its_width(url):
    scene = draw_sweep(url)
    assert all(panel.box[2] <= 0.7 + 1e-9 for panel in scene.panels[:-1])
    assert {mark.frame for mark in scene.marks} >= {0, 1, 2}


@pytest.mark.parametrize(
    "url",
    [
        "cost_landscape?surface=line_bias&steps=30&sweep=rate",
        "gd_variants?steps=30&sweep=data_seed",
        "mlp_fitting?steps=30&sweep=noise",
        "classifier_2d?hidden=3&epochs=9&sweep=noise",
        "activation_comparison?seeds=2&points=50&epochs=2&view=layers&sweep=init_scale",
    ],
)
def test_axes_are_fixed_across_frames(url):
    """A tick that moved between frames would be tagged with a single frame."""
    ticks = [
        mark
        for mark in draw_sweep(url).marks
        if mark.text_style.dy == 13 or mark.text_style.dx == -6
    ]
    ticks = [mark for mark in ticks if mark.style.colour == MUTED_COLOUR]
    assert len(ticks) > 10
    assert {mark.frame for mark in ticks} == {ALL_FRAMES}


def test_shared_viewport_has_equal_scales_and_covers_all_points():
    url = "classifier_2d?hidden=3&epochs=2&sweep=noise"
    panel, noisiest = draw_sweep(url).panels[0], run_sweep(url).experiment_results[-1].data.x
    x, y = panel.x, panel.y
    assert (x.high - x.low) / (y.high - y.low) == approx(panel.aspect_ratio)
    assert ([x.low, y.low] < noisiest).all()
    assert (noisiest < [x.high, y.high]).all()


def test_sweep_frame_title_matches_standalone_last_frame():
    url = "classifier_2d?hidden=3&epochs=30&test_share=0.3"
    scene = draw_sweep(f"{url}&sweep=rate&sweep_range=0.1,0.5&sweep_count=5")
    titles = [text for mark in scene.marks for text in mark.texts if "Accuracy" in text]
    for title, rate in zip(titles, (0.1, 0.2, 0.3, 0.4, 0.5), strict=True):
        standalone = build_url_scene(f"{url}&rate={rate}").marks
        assert any(len(mark.texts) > 1 and mark.texts[-1] == title for mark in standalone)


@pytest.mark.parametrize(
    ("url", "limit"),
    [
        ("gd_variants?sweep=rate", 2 / CURVATURES[0]),
        ("gd_variants?optimizer=momentum&momentum=0.5&sweep=rate", 3 / CURVATURES[0]),
        ("cost_landscape?surface=ravine&optimizer=nesterov&momentum=0.5&sweep=rate", 1.5 / 20),
        ("cost_landscape?surface=ravine&optimizer=momentum&rate=0.15&sweep=momentum", 0.5),
        ("cost_landscape?surface=ravine&rate=0.04&sweep=condition", 50),
    ],
)
def test_runs_diverge_only_past_stability_limit(url, limit):
    result = run_sweep(f"{url}&steps=1500&y0=1")
    assert result.stability_limit.value == approx(limit, rel=1e-5)
    sides = {
        (value > limit, bool(experiment.main_result.run.diverged[0]))
        for value, experiment in zip(result.values, result.experiment_results, strict=True)
        if abs(value / limit - 1) > 0.02
    }
    assert sides == {
        (True, result.stability_limit.is_upper),
        (False, not result.stability_limit.is_upper),
    }


@pytest.mark.parametrize(
    "query", ["batch=5", "optimizer=adam", "schedule=cosine", "sweep_range=0.001,0.01"]
)
def test_stability_limit_is_none_if_undefined_or_out_of_range(query):
    assert run_sweep(f"gd_variants?steps=5&sweep=rate&{query}").stability_limit is None
    assert run_sweep("cost_landscape?surface=rosenbrock&steps=5&sweep=rate").stability_limit is None


def test_caption_reports_best_value_or_tie():
    one_step = "cost_landscape?steps=1&sweep=rate&sweep_range=0.02,0.2&sweep_count=10"
    assert (
        "**Learning rate = 0.1** has the lowest final loss, 0.3319." in draw_sweep(one_step).caption
    )
    url = "gd_variants?view=sweep&standardise=1"
    losses = [
        format_number(experiment.main_result.losses[-1, 0], 4)
        for experiment in run_sweep(url).experiment_results
    ]
    count = int(re.search(r"(\d+) values from .* tie", draw_sweep(url).caption)[1])
    assert count == losses.count("0.109") > 10
    assert "Every value diverges" in draw_sweep("cost_landscape?sweep=rate&sweep_range=1,2").caption


def test_unswept_comparison_run_is_not_ranked():
    caption = draw_sweep("gd_variants?steps=5&rivals=lbfgs:0.01:0&sweep=rate").caption
    assert "has the lowest final loss" in caption
    assert "**L-BFGS** ends the same at every value" in caption


@pytest.mark.parametrize(
    ("query", "sentence", "is_expected"),
    [
        ("sweep=noise", "scored on other points", True),
        ("sweep=training_points", "scored on other points", False),
        ("sweep=rate&sweep_range=0.1,0.2", "outside this range", True),
        ("sweep=rate&sweep_range=0.1,0.001", "outside this range", False),
        ("sweep=rate&sweep_range=0.1,0.1", "only one value", True),
    ],
)
def test_caption_states_caveats(query, sentence, is_expected):
    assert (
        sentence in draw_sweep(f"generalisation?hidden=2&epochs=2&{query}").caption
    ) == is_expected


def test_summed_losses_are_compared_per_point():
    assert "loss per point" in draw_sweep("mlp_fitting?steps=5&sweep=points").caption


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("sweep=rate&sweep_range=0.3,0.1&sweep_count=3", [0.1, 0.2, 0.3]),
        ("sweep=rate&sweep_range=0.001,1&sweep_count=4&rate=0.02", [0.001, 0.02, 0.1, 1]),
        ("sweep=rate&sweep_range=0.1,0.1", [0.1]),
        ("sweep=hidden&sweep_range=-5,3", [1, 2, 3]),
        ("sweep=batch&sweep_range=50,0&sweep_count=3", [50, 100, 0]),
        ("sweep=l2&sweep_range=0,0.01&sweep_count=4", [0, 1e-6, 1e-4, 0.01]),
    ],
)
def test_custom_range_values(query, values):
    url = f"classifier_2d?hidden=2&epochs=2&{query}"
    assert run_sweep(url).values == values
    assert draw_sweep(url).frame_count == len(values)


def test_slow_sweep_drops_values_but_keeps_current_value():
    slow_request = build_url_request("mlp_fitting?noise=0.37&sweep=noise")
    values = [point.value for point in build_sweep_config(slow_request).points]
    assert 3 < len(values) < 10
    assert {0, 0.37, 1} <= set(values)
    request = ExperimentRequest(slow_request.topic, replace(slow_request.settings, sweep_count=20))
    assert len(build_sweep_config(request).points) == 20


def test_budget_applies_to_total_sweep_cost(monkeypatch):
    monkeypatch.setenv("DESCENT_LAB_SECONDS", "1")
    request = build_url_request("mlp_fitting?sweep=noise")
    pipeline.build_configs_within_budget(request, request.topic.build_configs)
    with pytest.raises(OverBudgetError, match="Even 3 values of “Noise”"):
        build_sweep_config(request)


def test_sweep_reports_progress_and_can_be_cancelled():
    with pytest.raises(TaskCancelled), SCHEDULER.open_task(Priority.BULK) as task:
        task.token = CancellationToken(lambda: task.fraction)
        get_sweep_result(build_url_request("mlp_fitting?steps=9000&sweep=l2"))
    assert 0 < task.fraction < 1


def test_display_setting_reuses_cached_sweep():
    url = "classifier_2d?hidden=2&epochs=3&sweep=rate"
    first, second = run_sweep(url), run_sweep(f"{url}&hard=1&view=network")
    assert first.experiment_results[0].main_result is second.experiment_results[0].main_result
    assert second.experiment_results[0].settings.show_hard_regions


def test_report_has_loss_per_value():
    record = build_report_record(
        "cost_landscape?steps=1&sweep=rate&sweep_range=0.1,0.2&sweep_count=2", None, None
    )
    assert [row["value"] for row in record.sweep] == [0.1, 0.2]
    expected = [14 / 3 * (4 * (1 - rate * 28 / 3)) ** 2 for rate in (0.1, 0.2)]
    assert [row["loss"] for row in record.sweep] == approx(expected)


def test_sweep_result_does_not_depend_on_idle_workers(monkeypatch):
    def train_sweep(has_idle_workers):
        monkeypatch.setattr(type(SCHEDULER), "has_idle_workers", has_idle_workers)
        monkeypatch.setattr(requests, "CACHE", Cache(50))
        sweep = run_sweep("mlp_fitting?steps=2500&sweep=noise&sweep_count=4")
        return sweep.values, [
            point.main_result.losses.tolist() for point in sweep.experiment_results
        ]

    monkeypatch.setattr(runner, "_MIN_PARALLEL_SECONDS", 0)
    assert train_sweep(has_idle_workers=True) == train_sweep(has_idle_workers=False)
