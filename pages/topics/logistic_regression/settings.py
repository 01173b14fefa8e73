"""Declare this topic's settings."""

from dataclasses import dataclass

from data.limits import MAX_COLUMN_COUNT
from engine.losses import LOSSES
from pages.settings import common
from pages.settings.common import has_data_split, uses_batches, uses_lesson_data
from pages.settings.field import ControlGroup, PipelineStage, RateChange, declare_setting
from pages.settings.field_types import BooleanField, ChoiceField, NumberField
from pages.settings.sources import TableRequirements

TABLE_REQUIREMENTS = TableRequirements(max_feature_count=MAX_COLUMN_COUNT, is_classification=True)
DATASETS = {
    "hours": "One feature: hours studied",
    "overlapping": "Two features",
    "separable": "Separable classes",
    "three": "Three classes",
    "rare": "A rare class",
}
VIEWS = {
    "fit": "The model and its loss",
    "weights": "Size of the weights",
    "losses": "Cross-entropy and squared error",
    "threshold": "Decision threshold",
}
BINARY_LOSSES = {name: loss.label for name, loss in LOSSES.items() if loss.is_binary}
_INITIAL_VALUE_FIELD = NumberField(-1000, 1000, step=0.5, slider_range=(-15, 15))


def _has_one_feature_column(settings: Settings) -> bool:
    return settings.dataset == "hours" if uses_lesson_data(settings) else len(settings.columns) == 2


def _has_three_generated_classes(settings: Settings) -> bool:
    return uses_lesson_data(settings) and settings.dataset == "three"


def _is_view_available(settings: Settings, view: str) -> bool:
    """Return whether `view` suits the data. A table's class count is known only to the scene."""
    if view == "losses":
        return _has_one_feature_column(settings)
    return view != "threshold" or not _has_three_generated_classes(settings)


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    source: str = common.declare_data_source(TABLE_REQUIREMENTS)
    columns: tuple[int, ...] = common.declare_columns()
    dataset: str = common.declare_data_setting(
        "hours",
        "Classes to separate",
        "Which built-in points to classify.",
        ChoiceField(DATASETS),
        group=ControlGroup.MAIN,
        applies=uses_lesson_data,
        link_id="data",
    )
    view: str = common.declare_view(VIEWS, _is_view_available)
    threshold: float = declare_setting(
        0.5,
        "Threshold",
        "A point is predicted positive if its probability is above this. "
        "The slider under the picture sets it too.",
        NumberField(0.01, 0.99, step=0.01),
        applies=lambda settings: settings.view == "threshold",
        stage=PipelineStage.DISPLAY,
    )
    optimizer: str = common.declare_optimizer()
    learning_rate: float = common.declare_learning_rate(0.5)
    steps: int = common.declare_step_count(1000, 10_000)
    loss: str = declare_setting(
        "binary_cross_entropy",
        "Loss",
        "How the predicted probability is compared with the label, which is 0 or 1.",
        ChoiceField(BINARY_LOSSES),
        group=ControlGroup.TRAINING,
        applies=lambda settings: (
            uses_lesson_data(settings)
            and not _has_three_generated_classes(settings)
            and settings.view != "losses"
        ),
    )
    initial_weight: float = declare_setting(
        0.0,
        "Initial w",
        "The weight before training.",
        _INITIAL_VALUE_FIELD,
        group=ControlGroup.START,
        applies=_has_one_feature_column,
        link_id="w0",
    )
    initial_bias: float = declare_setting(
        0.0,
        "Initial b",
        "The bias before training.",
        _INITIAL_VALUE_FIELD,
        group=ControlGroup.START,
        applies=_has_one_feature_column,
        link_id="b0",
    )
    batch_size: int = common.declare_batch_size()
    sampling: str = common.declare_sampling("shuffle")
    schedule: str = common.declare_schedule()
    schedule_period: int = common.declare_restart_period("Length of the schedule, in steps")
    learning_rate_changes: tuple[RateChange, ...] = common.declare_rate_changes()
    l1: float = common.declare_l1()
    l2: float = common.declare_l2()
    seed: int = common.declare_seed(applies=uses_batches)
    point_count: int = common.declare_point_count(100, min_count=20)
    rare_share: float = common.declare_data_setting(
        0.05,
        "Share of the rare class",
        "The share of the points that is in the rare class.",
        NumberField(0.01, 0.5, step=0.01),
        applies=lambda settings: uses_lesson_data(settings) and settings.dataset == "rare",
    )
    test_share: float = common.declare_test_fraction(0.0)
    standardise: bool = common.declare_standardise()
    data_seed: int = common.declare_data_seed(
        lambda settings: uses_lesson_data(settings) or has_data_split(settings)
    )
    show_line: bool = declare_setting(
        False,
        "Linear regression",
        "Also fit a straight line to the labels 0 and 1, by least squares.",
        BooleanField(),
        group=ControlGroup.DISPLAY,
        applies=lambda settings: _has_one_feature_column(settings) and settings.view == "fit",
        stage=PipelineStage.DISPLAY,
        link_id="line",
    )
