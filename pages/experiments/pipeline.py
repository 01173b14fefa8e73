"""The pipeline from settings to output: data set → run configs → results → chart data and report.

Each stage is cached by its own inputs, so a display option never causes retraining. Data sets and
results are intermediate values: a page that finds its outputs in the cache needs neither.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from data import Refusal
from data.dataset import Dataset
from engine.formatting import format_number
from pages.charts.chart_data import ChartData
from pages.runtime.cache import CACHE
from pages.runtime.config import Cost, get_budget
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.worker_process import WorkerTask
from pages.settings.field import PipelineStage, SharedSettings
from pages.settings.sources import FEATURES_LABEL, USER_SOURCE

from .cost_estimation import estimate_cost_with_data, estimate_data_megabytes, limit_recorded_steps
from .errors import USER_ERRORS, OverBudgetError, build_budget_error
from .reports.metrics import Report
from .requests import ChartRequest, ExperimentRequest
from .results import ExperimentResult, RunResult, execute_runs
from .run_config import RunConfig
from .tables import build_table_dataset
from .topic import ConfigBuilder
from .worker_tasks import limit_processor_time

_MAX_BUDGET_MULTIPLE = 5  # an underestimated run is stopped at this multiple of the budget


class DataSummary(NamedTuple):
    """What a page shows of a data set."""

    class_names: tuple[str, ...]  # empty if the target is a number
    notes: tuple[str, ...]


def get_dataset[S: SharedSettings](request: ExperimentRequest[S]) -> Dataset:
    """Return the cached, split data set for `request`, loading or generating it on a miss.

    Raise `Refusal` for a missing or unsuitable table, and `OverBudgetError` for too large a one.
    """
    topic, table = request.topic, request.table
    # Only this stage's settings are passed on, so the cache key covers every input.
    settings = topic.schema.restrict_to_stage(PipelineStage.DATA, request.settings)

    def prepare_dataset(data: Dataset) -> Dataset:
        data = data.split(
            settings.test_share,
            settings.data_seed,
            settings.validation_share,
            topic.stratifies_test_set,
        )
        return topic.transform_training_set(settings, data).add_missing_class_notes()

    def load_dataset() -> Dataset:
        if table is None and settings.source == USER_SOURCE:
            raise Refusal("This run needs a table of your own, and none is loaded.")
        if table is None:
            return prepare_dataset(topic.generate_dataset(settings))
        if not table.matches_columns(settings.table_id, settings.columns):
            raise Refusal("This run was set up on a table with other columns. Load that table.")
        cell_count = len(table.dataframe) * (table.count_features(settings.columns[:-1]) + 1)
        megabytes, max_megabytes = estimate_data_megabytes(cell_count), get_budget().megabytes
        if megabytes > max_megabytes:
            raise OverBudgetError(
                f"These columns would need about {format_number(megabytes, 2)} MB, and the limit "
                f"is {format_number(max_megabytes)}. Choose fewer “{FEATURES_LABEL}”."
            )
        requirements = topic.table_requirements.with_target_type(topic.get_target_type(settings))
        return SCHEDULER.run_in_thread(
            lambda: prepare_dataset(build_table_dataset(table, settings.columns, requirements)),
            Cost(megabytes=megabytes),
        )

    return request.get_intermediate(
        request.build_stage_key("data", PipelineStage.DATA), load_dataset
    )


def get_data_summary[S: SharedSettings](request: ExperimentRequest[S]) -> DataSummary:
    """Return the cached summary of the data set for `request`. Raise as `get_dataset` does."""

    def summarise_dataset() -> DataSummary:
        data = get_dataset(request)
        return DataSummary(tuple(data.class_names), tuple(data.notes))

    key = request.build_stage_key("data summary", PipelineStage.DATA)
    return CACHE.get_or_compute(key, summarise_dataset)


def get_experiment_result[S: SharedSettings](request: ExperimentRequest[S]) -> ExperimentResult[S]:
    """Return the cached results for `request`, training on a miss.

    Raise `OverBudgetError` if the estimated cost exceeds the budget.
    """
    topic, settings, data = request.topic, request.settings, get_dataset(request)

    def get_run_results(
        name: str, config_builder: ConfigBuilder[S], stage: PipelineStage
    ) -> tuple[RunResult, ...]:
        def train_runs() -> tuple[RunResult, ...]:
            configs = SCHEDULER.run_in_thread(
                partial(build_configs_within_budget, request, config_builder),
                estimate_cost_with_data(data, []),
            )
            return train_configs(data, configs)

        return request.get_intermediate(request.build_stage_key(name, stage), train_runs)

    auxiliary_results = (
        get_run_results(settings.view, topic.auxiliary_builders[settings.view], PipelineStage.STUDY)
        if settings.view in topic.auxiliary_builders
        else ()
    )
    run_results = get_run_results("run_results", topic.build_configs, PipelineStage.TRAINING)
    return ExperimentResult(settings, data, run_results, auxiliary_results)


def process_experiment[S: SharedSettings, T](
    request: ExperimentRequest[S], process: Callable[[ExperimentResult[S]], T]
) -> T:
    """Return `process` of the results for `request`, scheduled with the memory that they need."""
    experiment = get_experiment_result(request)
    configs = [result.config for result in experiment.all_results]
    cost = estimate_cost_with_data(experiment.data, configs)
    return SCHEDULER.run_in_thread(partial(process, experiment), cost)


def get_pinned_result[S: SharedSettings](
    chart_request: ChartRequest[S],
) -> ExperimentResult[S] | None:
    """Return the pinned experiment's results, or None. Raise `Refusal` if it cannot be run."""
    try:
        return (
            get_experiment_result(chart_request.pinned_request)
            if chart_request.pinned_request
            else None
        )
    except USER_ERRORS as error:
        raise Refusal(f"The pinned run cannot be made. {error}") from None


def get_run_chart_data[S: SharedSettings](chart_request: ChartRequest[S]) -> ChartData:
    """Return the cached chart data of a single experiment, building it on a miss."""
    request = chart_request.request

    def build_chart_data(experiment: ExperimentResult[S]) -> ChartData:
        pinned = get_pinned_result(chart_request)
        if chart_request.is_quiz:  # even the axes would reveal the result
            experiment, pinned = experiment.truncate_to_initial_state(), None
        scene = request.topic.build_scene(experiment, pinned)
        return ChartData.from_scene(scene, zoom=chart_request.zoom)

    return CACHE.get_or_compute(
        chart_request.cache_key, partial(process_experiment, request, build_chart_data)
    )


def get_report[S: SharedSettings](request: ExperimentRequest[S]) -> Report:
    """Return the cached report. It is separate from the chart data, which can be shown first."""
    return CACHE.get_or_compute(
        ("report", request.cache_key),
        partial(process_experiment, request, request.topic.build_report),
    )


def train_configs(data: Dataset, configs: Sequence[RunConfig]) -> tuple[RunResult, ...]:
    """Train `configs`, which are runs on `data`, through the scheduler."""
    cost = estimate_cost_with_data(data, configs)
    return execute_runs(configs, lambda task: run_with_time_limit([task], cost)[0])


def run_with_time_limit[T](tasks: Sequence[WorkerTask[T]], cost: Cost) -> list[T]:
    """Return the results of `tasks`, run in parallel at a total `cost`.

    Raise `OverBudgetError` if one takes `_MAX_BUDGET_MULTIPLE` times the budget in processor time.
    """
    max_seconds = _MAX_BUDGET_MULTIPLE * get_budget().seconds
    try:
        return SCHEDULER.run_in_workers(
            [partial(limit_processor_time, task, max_seconds) for task in tasks], cost
        )
    except TimeoutError:
        raise OverBudgetError("This run took far longer than expected. Make it shorter.") from None


def estimate_request_cost[S: SharedSettings](request: ExperimentRequest[S]) -> Cost:
    """Return the estimated cost of the main and comparison runs of `request`, with their data."""
    request = request.copy_without_results()  # so that a caller who then queues holds no data
    configs = build_configs_within_budget(request, request.topic.build_configs)
    return estimate_cost_with_data(get_dataset(request), configs)


def build_configs_within_budget[S: SharedSettings](
    request: ExperimentRequest[S], config_builder: ConfigBuilder[S]
) -> list[RunConfig]:
    """Return the configs from `config_builder`. Raise `OverBudgetError` if they cost too much."""

    def build_and_estimate(request: ExperimentRequest[S]) -> tuple[list[RunConfig], Cost]:
        data = get_dataset(request)
        configs = limit_recorded_steps(config_builder(request.settings, data))
        return configs, estimate_cost_with_data(data, configs)

    def estimate_settings_cost(settings: S) -> Cost:
        return build_and_estimate(replace(request, settings=settings))[1]

    configs, cost = build_and_estimate(request)
    if cost.compute_budget_fraction(get_budget()) > 1:
        raise build_budget_error(
            request.topic, request.settings, get_dataset(request), cost, estimate_settings_cost
        )
    return configs
