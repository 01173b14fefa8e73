"""Train a sweep and draw it, caching each stage."""

from functools import partial

from pages.charts.chart_data import ChartData
from pages.experiments import pipeline
from pages.experiments.cost_estimation import estimate_cost
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.results import ExperimentResult, RunResult
from pages.experiments.run_config import RunConfig
from pages.experiments.vectorisation import RunStack
from pages.experiments.worker_tasks import run_tasks
from pages.runtime.cache import CACHE
from pages.runtime.config import Cost
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority
from pages.settings.field import PipelineStage, SharedSettings

from .planner import SweepConfig, build_request_at_value, build_sweep_config, get_sweep_parameter
from .plot import build_sweep_scene
from .results import StabilityLimit, SweepResult

_MIN_PARALLEL_SECONDS = 0.5


def get_chart_data[S: SharedSettings](chart_request: ChartRequest[S]) -> ChartData:
    """Return the chart data of the sweep if `chart_request` has one, or else of the single run."""
    return (get_sweep_chart_data if chart_request.is_sweep else pipeline.get_run_chart_data)(
        chart_request
    )


def get_sweep_chart_data[S: SharedSettings](chart_request: ChartRequest[S]) -> ChartData:
    """Return the cached chart data of a sweep, training and drawing it on a miss."""

    def build_chart_data() -> ChartData:
        sweep = get_sweep_result(chart_request.request)
        pinned = pipeline.get_pinned_result(chart_request)
        scene = SCHEDULER.run_in_thread(
            partial(build_sweep_scene, sweep, pinned, SCHEDULER.checkpoint), sweep.cost
        )
        return ChartData.from_scene(scene, zoom=chart_request.zoom)

    return CACHE.get_or_compute_in_background(
        chart_request.cache_key,
        build_chart_data,
        Priority.BULK,
        partial(pipeline.estimate_request_cost, chart_request.request),
    )


def get_sweep_result[S: SharedSettings](request: ExperimentRequest[S]) -> SweepResult[S]:
    """Return the sweep for `request`, training on a cache miss.

    Raise `OverBudgetError` if even the minimum number of values exceeds the budget.
    """
    settings, schema, parameter = (
        request.settings,
        request.topic.schema,
        get_sweep_parameter(request),
    )

    def train() -> tuple[SweepConfig[S], dict[RunConfig, RunResult], StabilityLimit | None]:
        sweep_config = build_sweep_config(request)
        limit = _find_stability_limit(
            request, sweep_config.points[0].value, sweep_config.points[-1].value
        )
        return sweep_config, _train_stacks(sweep_config.stacks, sweep_config.cost), limit

    # The cache key omits display settings, which are reapplied to each result below.
    auxiliary_view = settings.view if settings.view in request.topic.auxiliary_builders else ""
    training_key = (
        schema.restrict_to_stage(PipelineStage.STUDY, settings),
        auxiliary_view,
        settings.sweep,
        settings.sweep_range,
        settings.sweep_count,
    )
    sweep_config, results, limit = request.get_intermediate(
        ("sweep", request.topic.slug, request.table_token, training_key), train
    )
    experiments = [
        ExperimentResult(
            build_request_at_value(request, point.value).settings,
            point.data,
            tuple(results[config] for config in point.configs),
            tuple(results[config] for config in point.auxiliary_configs),
        )
        for point in sweep_config.points
    ]
    values = [point.value for point in sweep_config.points]
    current_value, unswept = parameter.get_value(settings), sweep_config.find_unswept_configs()
    return SweepResult(
        request.topic,
        parameter,
        current_value,
        values,
        experiments,
        sweep_config.requested_count,
        limit,
        unswept,
        sweep_config.cost,
    )


def _train_stacks(stacks: list[RunStack], cost: Cost) -> dict[RunConfig, RunResult]:
    """Train `stacks` on one or two workers, and return the result of each original config."""
    configs = {stack: stack.merged_config for stack in stacks}
    seconds = {stack: estimate_cost([config]).seconds for stack, config in configs.items()}
    # A second worker helps only if no other task needs it. It changes no result.
    is_parallel = (
        len(stacks) > 1
        and sum(seconds.values()) > _MIN_PARALLEL_SECONDS
        and SCHEDULER.has_idle_workers
    )
    partitions: list[list[RunStack]] = [[], []] if is_parallel else [[]]
    for stack in sorted(stacks, key=seconds.__getitem__, reverse=True):
        min(partitions, key=lambda partition: sum(map(seconds.__getitem__, partition))).append(
            stack
        )
    tasks = [
        partial(run_tasks, [configs[stack].build_task() for stack in partition])
        for partition in partitions
    ]
    outputs = pipeline.run_with_time_limit(tasks, Cost(sum(seconds.values()), cost.megabytes))
    results: dict[RunConfig, RunResult] = {}
    for partition, partition_outputs in zip(partitions, outputs, strict=True):
        for stack, output in zip(partition, partition_outputs, strict=True):
            results |= stack.split_results(RunResult.from_task_output(configs[stack], output))
    return results


def _find_stability_limit[S: SharedSettings](
    request: ExperimentRequest[S], low: float, high: float
) -> StabilityLimit | None:
    """Return the value in [`low`, `high`] at which the main run's learning rate meets its limit.

    The root is found by false position. Return None for an integer setting, or if no root is
    bracketed.
    """

    def compute_rate_excess_over_limit(value: float) -> float | None:
        value_request = build_request_at_value(request, value)
        main, *_ = request.topic.build_configs(
            value_request.settings, pipeline.get_dataset(value_request)
        )
        return (
            value_request.settings.learning_rate / limit - 1
            if (limit := main.max_stable_rate)
            else None
        )

    if get_sweep_parameter(request).field_type.is_integer:
        return None
    low_excess, high_excess = (
        compute_rate_excess_over_limit(low),
        compute_rate_excess_over_limit(high),
    )
    if low_excess is None or high_excess is None or low_excess * high_excess >= 0:
        return None
    for _ in range(50):
        middle = low - low_excess * (high - low) / (high_excess - low_excess)
        middle_excess = compute_rate_excess_over_limit(middle)
        if middle_excess is None or abs(middle_excess) < 1e-7:
            break
        if middle_excess * low_excess > 0:
            low, low_excess = middle, middle_excess
        else:
            high, high_excess = middle, middle_excess
    return StabilityLimit(middle, is_upper=high_excess > 0)
