"""The pipeline's caching and memory use."""

import sys
import time
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from pages.charts.chart_data import ChartData
from pages.experiments import pipeline
from pages.experiments.cost_estimation import MAX_RECORDED_BYTES
from pages.experiments.errors import OverBudgetError
from pages.experiments.requests import ExperimentRequest
from pages.experiments.results import execute_runs
from pages.experiments.tables import Table
from pages.experiments.worker_tasks import run_tasks
from pages.runtime.config import Cost, get_budget
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority
from pages.runtime.worker_pool import WorkerPool
from pages.settings.field import ControlGroup
from pages.topics import TOPICS
from tests.support.experiments import build_url_request, train_from_url
from tests.support.scheduling import TIMEOUT_SECONDS, wait_until


@pytest.mark.parametrize(
    "url",
    [
        f"mlp_fitting?hidden={'-'.join(['256'] * 7)}&start=he&optimizer=adam&steps=30&shares=1",
        "classifier_2d?shape=blobs&classes=6&points=100000&hidden=8&epochs=60",
        "classifier_2d?points=600&hidden=128-128-128-128-128-2&epochs=20&view=bend&optimizer=lbfgs",
        f"activation_comparison?activations=relu&hidden={'-'.join(['128'] * 10)}&seeds=2&epochs=12&batch=0&view=layers",  # noqa: E501
    ],
    ids=["shares", "points", "bend", "layers"],
)
def test_rendering_large_run_has_bounded_memory(url):
    topic, experiment = build_url_request(url).topic, train_from_url(url)
    tracemalloc.start()
    try:
        ChartData.from_scene(topic.build_scene(experiment, None))
        topic.build_report(experiment)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 32e6


def test_peak_memory_does_not_scale_with_task_count():
    def measure_peak_bytes(count):
        urls = (f"classifier_2d?hidden=200&points=900&epochs=2&seed={i}" for i in range(count))
        requests = [build_url_request(url) for url in urls]
        tasks = [
            pipeline.build_configs_within_budget(request, request.topic.build_configs)[
                0
            ].build_task()
            for request in requests
        ]
        tracemalloc.start()
        try:
            run_tasks(tasks, lambda fraction: None)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_bytes(40) < 1.5 * measure_peak_bytes(5)


def test_record_limit_preserves_final_loss():
    topic = TOPICS["mlp_fitting"]
    large_settings = replace(
        topic.initial_settings,
        hidden_sizes=(256, 222),
        initialisation="he",
        optimizer="adam",
        steps=200,
    )
    experiment = pipeline.get_experiment_result(ExperimentRequest(topic, large_settings))
    (full_result,) = execute_runs(topic.build_configs(large_settings, experiment.data))
    assert (
        experiment.main_result.run.params.nbytes
        <= MAX_RECORDED_BYTES
        < full_result.run.params.nbytes / 4
    )
    assert experiment.main_result.run.steps[[0, -2, -1]].tolist() == [0, 199, 200]
    assert experiment.main_result.losses[-1] == pytest.approx(full_result.losses[-1])


def test_oversized_table_is_rejected_before_copying(monkeypatch):
    monkeypatch.setattr(pipeline, "build_table_dataset", None)
    table = Table(pd.DataFrame(np.zeros((100_000, 50))))
    settings = replace(
        TOPICS["gd_variants"].initial_settings, source="own", columns=tuple(range(50))
    )
    with pytest.raises(OverBudgetError, match="Features"):
        pipeline.get_experiment_result(ExperimentRequest(TOPICS["gd_variants"], settings, table))


def test_display_option_does_not_retrain():
    topic = TOPICS["classifier_2d"]
    first, shaded, faster = (
        pipeline.get_experiment_result(
            ExperimentRequest(topic, replace(topic.initial_settings, epochs=3, **changes))
        )
        for changes in (
            {},
            {"show_hard_regions": True, "view": "network", "probe_point": (0.0, 0.0)},
            {"learning_rate": 0.1},
        )
    )
    assert first.run_results is shaded.run_results is not faster.run_results


def test_tables_have_separate_cache_entries():
    topic = TOPICS["gd_variants"]
    settings = replace(topic.initial_settings, source="own", columns=(0, 1))
    for slope in (2, 3):
        table = Table(pd.DataFrame({"x": [1.0, 2, 3], "y": slope * np.array([1.0, 2, 3])}))
        experiment = pipeline.get_experiment_result(ExperimentRequest(topic, settings, table))
        assert experiment.main_result.model.quadratic.minimum[0] == pytest.approx(slope)


def test_worker_trains_without_importing_app():
    requests = [ExperimentRequest(topic, topic.initial_settings) for topic in TOPICS.values()]
    configs = [
        config
        for request in requests
        for config in request.topic.build_configs(request.settings, pipeline.get_dataset(request))
    ]
    task = partial(run_tasks, [replace(config, step_count=2).build_task() for config in configs])

    def run_and_list_modules(progress):
        task(progress)
        return set(sys.modules)

    pool = WorkerPool()
    (loaded,) = pool.run_tasks([run_and_list_modules], 0, lambda fraction: None)
    pool.stop_idle_workers()
    assert "engine.training" in loaded
    assert not loaded & {"pandas", "streamlit", "altair", "data", "pages.topics"}


@pytest.mark.parametrize("slug", TOPICS)
def test_dataset_cache_key_ignores_control_group(monkeypatch, slug):
    topic = TOPICS[slug]
    for name, setting in topic.schema.settings.items():
        monkeypatch.setitem(topic.schema.settings, name, replace(setting, group=ControlGroup.MAIN))
    first, second = (
        pipeline.get_dataset(
            ExperimentRequest(topic, replace(topic.initial_settings, data_seed=seed))
        )
        for seed in (41, 42)
    )
    assert not np.array_equal(first.x, second.x) or not np.array_equal(first.y, second.y)


def test_run_is_stopped_after_its_processor_time_limit(monkeypatch):
    monkeypatch.setattr(pipeline, "_MAX_BUDGET_MULTIPLE", 0.005)  # 0.1 s

    def sleep_then_spin(report, spin_count):
        time.sleep(0.3)  # as when other processes have the cores
        for _ in range(spin_count):
            report(0.5)

    pipeline.run_with_time_limit([partial(sleep_then_spin, spin_count=2)], Cost(0))
    with pytest.raises(OverBudgetError, match="far longer"):
        pipeline.run_with_time_limit([partial(sleep_then_spin, spin_count=10**9)], Cost(0))


def test_only_large_run_waits_for_memory_and_cached_results_do_not():
    small_request = build_url_request("mlp_fitting?steps=6")
    url = "mlp_fitting?hidden=256-222&start=he&optimizer=adam&steps=200&seed="
    pipeline.get_experiment_result(build_url_request(f"{url}91"))

    def submit(request):
        return SCHEDULER.submit(
            partial(pipeline.get_experiment_result, request), Priority.INTERACTIVE
        )

    with SCHEDULER.open_task(Priority.INTERACTIVE):
        SCHEDULER.run_in_thread(lambda: None, get_budget())
        large_task = submit(build_url_request(f"{url}92"))
        for request in (small_request, build_url_request(f"{url}91")):
            assert submit(request).future.result(TIMEOUT_SECONDS)
        wait_until(lambda: large_task.status.queue_position)
    assert large_task.future.result(TIMEOUT_SECONDS)
