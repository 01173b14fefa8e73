"""Server-side time for every preset, for large experiments, and for tables of growing size."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.tables import format_milliseconds, print_table
from data import read_table
from pages.advice.service import get_advice
from pages.experiments import pipeline
from pages.experiments.cost_estimation import estimate_cost
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.settings_adapter import create_settings_state
from pages.experiments.tables import Table
from pages.runtime.cache import CACHE
from pages.settings import links
from pages.topics import TOPICS

# Settings far from any preset, which nothing was tuned for.
LARGE_EXPERIMENT_URLS = (
    "cost_landscape?surface=rastrigin&view=basins&optimizer=adam&rate=0.3&steps=1500",
    "gd_variants?batch=3&steps=40000&rivals=adam:0.01:7,nesterov:0.002:20",
    "mlp_fitting?hidden=96-96-96&activation=gelu&start=he&optimizer=adam&steps=700&points=300&shares=1",
    "activation_comparison?hidden=48-48-48-48&rate=0.005&epochs=8&seeds=4&view=layers",
    "classifier_2d?shape=spirals&classes=5&points=3000&hidden=128-128-128-128-128-128&epochs=60&view=network",
    "generalisation?task=digits&training_points=0&hidden=200-100&epochs=40&batch=64&dropout=0.3&view=weights",
)


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall-clock seconds of `function(*arguments)`."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def compute_page_outputs(request: ExperimentRequest[Any]) -> None:
    """Compute the chart data, the report and the advice for `request`."""
    pipeline.get_run_chart_data(ChartRequest(request))
    pipeline.get_report(request)
    get_advice(request)


def time_stages(request: ExperimentRequest[Any]) -> list[str]:
    """Return the formatted training time, its estimate, and the time of the page's outputs.

    The measured times are medians of three uncached passes.
    """
    passes = []
    for _ in range(3):
        CACHE.clear()
        request = request.copy_without_results()
        passes.append(
            [
                time_call(stage, request)
                for stage in (pipeline.get_experiment_result, compute_page_outputs)
            ]
        )
    training_seconds, output_seconds = np.median(passes, axis=0)
    result = pipeline.get_experiment_result(request)
    estimated_seconds = estimate_cost(
        [run_result.config for run_result in (*result.run_results, *result.auxiliary_results)]
    ).seconds
    return [
        format_milliseconds(training_seconds),
        format_milliseconds(estimated_seconds),
        format_milliseconds(output_seconds),
    ]


def measure_presets() -> Iterator[list[str]]:
    """Yield a row of stage times for each preset."""
    for topic in TOPICS.values():
        for preset in topic.presets.values():
            yield [
                f"{topic.title}: {preset.name}",
                *time_stages(ExperimentRequest(topic, preset.settings)),
            ]


def measure_large_experiments() -> Iterator[list[str]]:
    """Yield a row of stage times for each of `LARGE_EXPERIMENT_URLS`."""
    for url in LARGE_EXPERIMENT_URLS:
        _, slug, query = links.split_url(url)
        settings = links.parse_link_query(TOPICS[slug].schema, query).settings
        yield [f"`{url}`", *time_stages(ExperimentRequest(TOPICS[slug], settings))]


def measure_table_sizes() -> Iterator[list[str]]:
    """Yield the time to read a table, and to compute each page on it, for three row counts.

    Each page uses its settings for the largest table, so only the row count varies.
    """
    rng = np.random.default_rng(0)
    x = rng.normal([50, 3, 0], [20, 1, 5], (100_000, 3)).round(4)
    full_table = pd.DataFrame(x, columns=["a", "b", "c"]).assign(
        kind=np.where(x[:, 0] > 17 * x[:, 1], "high", "low"),
        value=(x @ [2, -7, 1] + rng.normal(0, 9, len(x))).round(4),
    )
    settings_by_slug = {}
    for slug, topic in TOPICS.items():
        settings_state = create_settings_state(topic)
        settings_state.load_table(Table(full_table))
        settings_by_slug[slug] = settings_state.settings
    for row_count in (1000, 10_000, 100_000):
        content = full_table.head(row_count).to_csv(index=False).encode()
        read_seconds = float(
            np.median([time_call(read_table, content, "table.csv") for _ in range(5)])
        )
        table = Table(read_table(content, "table.csv"))
        requests = (
            ExperimentRequest(TOPICS[slug], settings, table)
            for slug, settings in settings_by_slug.items()
        )
        times = [time_call(compute_page_outputs, request) for request in requests]
        yield [
            f"{row_count:,}",
            format_milliseconds(read_seconds),
            *map(format_milliseconds, times),
        ]


def main() -> None:
    """Print the tables of server-side times."""
    headings = ["Training", "Its estimate", "Drawing and diagnosis"]
    print_table("Each preset, uncached", ["Preset", *headings], measure_presets())
    print_table("Large settings", ["Link", *headings], measure_large_experiments())
    titles = [topic.title for topic in TOPICS.values()]
    print_table("A table of growing size", ["Rows", "Reading CSV", *titles], measure_table_sizes())


if __name__ == "__main__":
    main()
