"""Declare this topic's settings."""

from collections.abc import Mapping
from dataclasses import dataclass

from data.limits import MAX_COLUMN_COUNT
from pages.settings import common
from pages.settings.common import uses_batches, uses_lesson_data
from pages.settings.field import (
    ControlGroup,
    PipelineStage,
    RateChange,
    RunOverride,
    TrainingMethod,
    declare_setting,
)
from pages.settings.field_types import BooleanField, ChoiceField
from pages.settings.sources import TableRequirements

TABLE_REQUIREMENTS = TableRequirements(max_feature_count=MAX_COLUMN_COUNT)


VIEWS = {
    "paths": "Paths on the contours",
    "eigen": "The loss by eigenvalue",
    "map": "Learning rate against momentum",
}


def migrate_query(query: Mapping[str, str]) -> Mapping[str, str]:
    """Return `query` with the first release's `view=sweep` as a sweep of 100 learning rates."""
    if query.get("view") == "sweep":
        return {"sweep": "rate", "sweep_count": "100", **query, "view": "paths"}
    return query


def can_draw_batch_steps(settings: Settings) -> bool:
    """Return whether the paths view shows mini-batch gradient descent.

    Other optimizers mix in earlier gradients, so their steps do not follow the batch gradient.
    """
    return settings.view == "paths" and settings.optimizer == "gd" and settings.batch_size > 0


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    optimizer: str = common.declare_optimizer()
    learning_rate: float = common.declare_learning_rate(0.01)
    batch_size: int = common.declare_batch_size(group=ControlGroup.MAIN)
    steps: int = common.declare_step_count(100, 10_000)
    gradient_reduction: str = declare_setting(
        "averaged",
        "Gradient of a batch",
        "The formula averages. A sum is a common mistake: it multiplies each step by the batch "
        "size.",
        ChoiceField({"averaged": "Averaged", "summed": "Summed"}),
        comparable=True,
        link_id="gradient",
    )
    view: str = common.declare_view(VIEWS)
    comparison_runs: tuple[TrainingMethod, ...] = common.declare_comparison_runs()
    comparison_overrides: tuple[RunOverride, ...] = common.declare_run_overrides()
    progress_axis: str = common.declare_progress_unit()
    sampling: str = common.declare_sampling("replacement")
    schedule: str = common.declare_schedule()
    schedule_period: int = common.declare_restart_period("Length of the schedule, in steps")
    warmup_steps: int = common.declare_warmup()
    learning_rate_changes: tuple[RateChange, ...] = common.declare_rate_changes()
    seed: int = common.declare_seed(applies=uses_batches)
    source: str = common.declare_data_source(TABLE_REQUIREMENTS)
    columns: tuple[int, ...] = common.declare_columns()
    standardise: bool = common.declare_standardise()
    data_seed: int = common.declare_data_seed(uses_lesson_data)
    show_gradient_cloud: bool = declare_setting(
        False,
        "Cloud of batch gradients",
        "Where other batches would have stepped, round the step of the true gradient.",
        BooleanField(),
        group=ControlGroup.DISPLAY,
        applies=can_draw_batch_steps,
        stage=PipelineStage.DISPLAY,
        link_id="cloud",
    )
    show_loss_without_intercept: bool = declare_setting(
        False,
        "Also plot the loss without θ₀",
        "A common mistake: the plotted loss is then not the one that is minimised.",
        BooleanField(),
        group=ControlGroup.DISPLAY,
        applies=lambda settings: settings.view == "paths",
        stage=PipelineStage.DISPLAY,
        link_id="forget_intercept",
    )
