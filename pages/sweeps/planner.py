"""Choose a sweep's values and run configs within the time and memory budget."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from data.dataset import Dataset
from engine.formatting import format_number
from pages.experiments import pipeline
from pages.experiments.cost_estimation import (
    estimate_cost,
    estimate_cost_with_data,
    estimate_sweep_cost,
    limit_recorded_steps,
)
from pages.experiments.errors import USER_ERRORS, OverBudgetError
from pages.experiments.requests import ExperimentRequest
from pages.experiments.run_config import RunConfig
from pages.experiments.vectorisation import RunStack, RunStacker
from pages.runtime.cache import CACHE
from pages.runtime.config import Cost, get_budget
from pages.runtime.scheduler import SCHEDULER
from pages.settings.field import PipelineStage, SharedSettings, copy_settings
from pages.settings.schema import SweepParameter

from .values import (
    DEFAULT_SWEEP_VALUE_COUNT,
    compute_default_range,
    generate_sweep_values,
    include_current_value,
    subsample_indices,
)

SWEEP_TARGET_SECONDS = 3.1  # the estimated duration to aim for, unless `sweep_count` is set
MIN_AUTO_SWEEP_VALUE_COUNT, MIN_SWEEP_VALUE_COUNT = 6, 3
_MAX_RECORD_COUNT, _MAX_RECORDED_BYTES = 300, 4e6  # per run; per sweep


@dataclass(frozen=True, eq=False)
class SweepPoint[S: SharedSettings]:
    """The settings, dataset and run configs at one value of the swept setting."""

    value: float
    settings: S
    data: Dataset
    configs: Sequence[RunConfig]
    auxiliary_configs: Sequence[RunConfig]

    @property
    def all_configs(self) -> list[RunConfig]:
        """Return `configs` followed by `auxiliary_configs`."""
        return [*self.configs, *self.auxiliary_configs]


@dataclass(frozen=True, eq=False)
class SweepConfig[S: SharedSettings]:
    """A sweep's points, the vectorised stacks that train them, and the estimated cost."""

    points: list[SweepPoint[S]]
    stacks: list[RunStack]
    cost: Cost
    requested_count: int  # the number of values before any were dropped

    def find_unswept_configs(self) -> frozenset[RunConfig]:
        """Return the configs of the runs that are identical at every value, unless all runs are."""
        indices = {
            config: (value_index, run_index)
            for value_index, point in enumerate(self.points)
            for run_index, config in enumerate(point.configs)
        }
        config_counts = Counter(run_index for _, run_index in indices.values())
        unswept: set[RunConfig] = set()
        for identical in (member for stack in self.stacks for member in stack.config_groups):
            run_indices = {config: indices[config][1] for config in identical if config in indices}
            if len({indices[config][0] for config in run_indices}) < len(self.points):
                continue
            # A swept run can equal an unswept one at one value. If a topic then drops the
            # duplicate, later run indices shift and no index is constant.
            counts = Counter(run_indices.values())
            constant = {index for index in counts if counts[index] == config_counts[index]}
            unswept_indices = constant or counts.keys() - {0}
            unswept |= {config for config, index in run_indices.items() if index in unswept_indices}
        return frozenset(unswept if len(unswept) < len(indices) else ())


def get_sweep_parameter[S: SharedSettings](request: ExperimentRequest[S]) -> SweepParameter:
    """Return the parameter that `request.settings.sweep` names."""
    return request.topic.schema.sweep_parameters[request.settings.sweep]


def build_request_at_value[S: SharedSettings](
    request: ExperimentRequest[S], value: float
) -> ExperimentRequest[S]:
    """Return a copy of `request` with the swept setting at `value`."""
    settings = request.settings
    changed_settings = copy_settings(
        settings, **get_sweep_parameter(request).build_changes(value, settings)
    )
    return replace(request, settings=request.topic.schema.resolve_settings(changed_settings))


def get_sweep_range[S: SharedSettings](request: ExperimentRequest[S]) -> tuple[float, float]:
    """Return `sweep_range`, clamped but not sorted, or a default range if it is not set."""
    settings, parameter = request.settings, get_sweep_parameter(request)
    if settings.sweep_range:
        first, second = map(parameter.field_type.clamp_value, settings.sweep_range)
        return first, second

    def compute_range() -> tuple[float, float]:
        main, *_ = pipeline.build_configs_within_budget(request, request.topic.build_configs)
        limit = main.max_stable_rate if parameter.setting_name == "learning_rate" else None
        return compute_default_range(
            parameter, parameter.get_value(settings), _count_training_rows(request), limit
        )

    key = request.build_stage_key("range", PipelineStage.TRAINING), settings.sweep
    return CACHE.get_or_compute(key, compute_range)


def build_sweep_config[S: SharedSettings](request: ExperimentRequest[S]) -> SweepConfig[S]:
    """Return the config with the most values that fits the budget and the target duration.

    Raise `OverBudgetError` if no value can be run, or if MIN_SWEEP_VALUE_COUNT values exceed the
    budget.
    """
    settings, parameter = request.settings, get_sweep_parameter(request)
    # Check the single experiment first, because its OverBudgetError is more specific.
    pipeline.build_configs_within_budget(request, request.topic.build_configs)
    current_value, values = parameter.get_value(settings), _choose_values(request)
    requested_count = len(values)
    # Each value may need its own dataset, so apply the memory limit before building any config.
    data = pipeline.get_dataset(request)
    while (
        len(values) > MIN_SWEEP_VALUE_COUNT
        and _estimate_data_megabytes(data, len(values)) > get_budget().megabytes / 2
    ):
        values = [
            values[i]
            for i in subsample_indices(
                len(values), len(values) - 1, _find_nearest_index(values, current_value)
            )
        ]
    points = SCHEDULER.run_in_thread(
        lambda: list(_build_points(request, values)),
        Cost(megabytes=_estimate_data_megabytes(data, len(values))),
    )
    if not (settings.sweep_count or settings.sweep_range):
        points = _drop_slow_points(points, current_value)
    if not points:
        raise OverBudgetError(
            f"No value of “{parameter.label}” in this range can be run. Change the range."
        )

    points = _limit_records(points)
    stacker = RunStacker([config for point in points for config in point.all_configs])
    nearest = _find_nearest_index([point.value for point in points], current_value)
    for count in range(len(points), min(MIN_SWEEP_VALUE_COUNT, len(points)) - 1, -1):
        selected_points = [points[i] for i in subsample_indices(len(points), count, nearest)]
        stacks = stacker.build_stacks(
            [config for point in selected_points for config in point.all_configs]
        )
        plot_inputs = [(point.data, point.configs) for point in selected_points]
        cost = estimate_sweep_cost([stack.merged_config for stack in stacks], plot_inputs)
        meets_target = (
            cost.seconds <= SWEEP_TARGET_SECONDS
            or count <= MIN_AUTO_SWEEP_VALUE_COUNT
            or settings.sweep_count
        )
        if meets_target and cost.compute_budget_fraction(get_budget()) <= 1:
            return SweepConfig(selected_points, stacks, cost, requested_count)
    raise OverBudgetError(
        f"Even {len(selected_points)} values of “{parameter.label}” would need about "
        f"{format_number(cost.seconds, 2)} seconds and {format_number(cost.megabytes, 2)} MB. "
        f"The limits are {format_number(get_budget().seconds)} seconds and "
        f"{format_number(get_budget().megabytes)} MB. Make the run shorter, or the range smaller."
    )


def _choose_values[S: SharedSettings](request: ExperimentRequest[S]) -> list[float]:
    """Return the sorted values to sweep, before any are dropped to meet the budget."""
    settings, parameter = request.settings, get_sweep_parameter(request)
    count = max(2, settings.sweep_count or DEFAULT_SWEEP_VALUE_COUNT)
    low, high = sorted(get_sweep_range(request), key=parameter.field_type.get_sort_key)
    # Include zero as a baseline if it has a special meaning, such as "off".
    adds_zero = (
        bool(parameter.field_type.zero_label)
        and not settings.sweep_range
        and low > 0
        and count > MIN_SWEEP_VALUE_COUNT
    )
    if high < low:  # `high` is 0, which means all training points
        high, adds_zero = max(low, _count_training_rows(request) // 2), True
    values = include_current_value(
        generate_sweep_values(parameter.field_type, low, high, count - adds_zero),
        parameter.get_value(settings),
    )
    if adds_zero:
        values.append(parameter.field_type.clamp_value(0))
    return sorted(values, key=parameter.field_type.get_sort_key)


def _count_training_rows[S: SharedSettings](request: ExperimentRequest[S]) -> int:
    """Return the training row count, with a swept setting for which 0 means "all" set to 0."""
    is_all_at_zero = get_sweep_parameter(request).field_type.zero_is_largest
    return len(
        pipeline.get_dataset(build_request_at_value(request, 0) if is_all_at_zero else request).y
    )


def _find_nearest_index(values: Sequence[float], current_value: float) -> int:
    return int(np.abs(np.subtract(values, current_value)).argmin())


def _estimate_data_megabytes(data: Dataset, count: int) -> float:
    return estimate_sweep_cost([], [(data, [])] * count).megabytes


def _build_points[S: SharedSettings](
    request: ExperimentRequest[S], values: Sequence[float]
) -> Iterator[SweepPoint[S]]:
    """Yield a point for each of `values`, except those that are invalid or over budget alone."""
    topic = request.topic
    for value in values:
        SCHEDULER.checkpoint()
        value_request = build_request_at_value(request, value)
        settings = value_request.settings
        with suppress(*USER_ERRORS):
            is_same_data = get_sweep_parameter(request).setting.stage > PipelineStage.DATA
            data = pipeline.get_dataset(request if is_same_data else value_request)
            auxiliary_configs = (
                topic.auxiliary_builders[settings.view](settings, data)
                if settings.view in topic.auxiliary_builders
                else []
            )
            point = SweepPoint(
                value, settings, data, topic.build_configs(settings, data), auxiliary_configs
            )
            if (
                estimate_cost_with_data(
                    data, limit_recorded_steps(point.all_configs)
                ).compute_budget_fraction(get_budget())
                <= 1
            ):
                yield point


def _drop_slow_points[S: SharedSettings](
    points: list[SweepPoint[S]], current_value: float
) -> list[SweepPoint[S]]:
    """Drop points, such as batch size 1 in a default range, that would dominate the duration."""
    seconds = [estimate_cost(point.all_configs).seconds for point in points]
    if not seconds:
        return points
    current_seconds = seconds[_find_nearest_index([point.value for point in points], current_value)]
    max_seconds = max(SWEEP_TARGET_SECONDS / 4, 2 * current_seconds)
    return [
        point
        for point, point_seconds in zip(points, seconds, strict=True)
        if point_seconds <= max_seconds
    ]


def _limit_records[S: SharedSettings](points: list[SweepPoint[S]]) -> list[SweepPoint[S]]:
    """Return `points` with configs that record few enough steps for the sweep's limits."""
    configs = [config for point in points for config in point.all_configs]
    limited_configs = dict(
        zip(
            configs,
            limit_recorded_steps(configs, _MAX_RECORDED_BYTES, _MAX_RECORD_COUNT),
            strict=True,
        )
    )
    return [
        replace(
            point,
            configs=[limited_configs[config] for config in point.configs],
            auxiliary_configs=[limited_configs[config] for config in point.auxiliary_configs],
        )
        for point in points
    ]
