"""Declare this topic's settings."""

from dataclasses import dataclass

from data.generators.regression import CURVES
from data.limits import MAX_COLUMN_COUNT
from pages.settings import common
from pages.settings.common import uses_lesson_data, uses_table
from pages.settings.field import ControlGroup, RateChange, declare_setting
from pages.settings.field_types import ChoiceField, NumberField, get_option_labels
from pages.settings.sources import TARGET_TYPE_LABELS, TableRequirements

TABLE_REQUIREMENTS = TableRequirements(
    max_feature_count=MAX_COLUMN_COUNT, is_classification=None, max_class_count=20
)

TASKS = {"curve": "A noisy curve", "digits": "Handwritten digits", "rare": "A rare class"}
VIEWS = {
    "fit": "The fit",
    "samples": "Bias and variance",
    "coefficients": "The polynomial's weights",
    "mistakes": "Mistakes",
    "weights": "The first layer's weights",
}
_REQUIRED_TASK_BY_VIEW = {"samples": "curve", "mistakes": "digits", "weights": "digits"}


def has_task(settings: Settings, task: str) -> bool:
    """Return whether the data is the built-in dataset of `task`."""
    return uses_lesson_data(settings) and settings.task == task


def is_polynomial(settings: Settings) -> bool:
    """Return whether the model is a polynomial in x: a fit to the curve, with no hidden layer."""
    return has_task(settings, "curve") and not settings.hidden_sizes


def _is_view_available(settings: Settings, view: str) -> bool:
    """Return whether the selected task and model are ones that `view` can draw."""
    if view == "coefficients":
        return is_polynomial(settings)
    return view not in _REQUIRED_TASK_BY_VIEW or has_task(settings, _REQUIRED_TASK_BY_VIEW[view])


def _may_have_classes(settings: Settings) -> bool:
    """Return whether the target can be categorical, judging by `settings` alone."""
    return (
        settings.task != "curve" if uses_lesson_data(settings) else settings.target_kind != "number"
    )


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    source: str = common.declare_data_source(TABLE_REQUIREMENTS)
    columns: tuple[int, ...] = common.declare_columns()
    target_kind: str = common.declare_data_setting(
        "auto",
        "Take the target as",
        "Labels, and a few whole numbers that each come many times, suggest classes.",
        ChoiceField(TARGET_TYPE_LABELS),
        applies=uses_table,
    )
    task: str = common.declare_data_setting(
        "curve",
        "Task",
        "What the network is to learn.",
        ChoiceField(TASKS),
        group=ControlGroup.MAIN,
        applies=uses_lesson_data,
    )
    view: str = common.declare_view(VIEWS, _is_view_available)
    training_point_count: int = common.declare_data_setting(
        16,
        "Training points",
        "Train on only so many. The validation and test sets stay the same. "
        "In the box, 0 means all.",
        NumberField(
            0,
            100_000,
            slider_range=(5, 1000),
            is_integer=True,
            zero_label="all",
            zero_is_largest=True,
        ),
        group=ControlGroup.MAIN,
        costly=True,
        link_id="training_points",
    )
    hidden_sizes: tuple[int, ...] = common.declare_hidden_layers(
        (32, 32), max_width=256, max_depth=6
    )
    degree: int = declare_setting(
        1,
        "Polynomial degree",
        "The highest power of x in the fit: 1 is a line, and 2 a parabola. Above 1, the inputs "
        "are Legendre polynomials, which give the same fits as the powers of x, but train faster.",
        NumberField(1, 20, step=1, slider_range=(1, 15), is_integer=True),
        applies=is_polynomial,
    )
    activation: str = common.declare_activation("tanh", ControlGroup.NETWORK)
    initialisation: str = common.declare_initialisation("glorot")
    init_scale: float = common.declare_init_scale()
    optimizer: str = common.declare_optimizer("adam", group=ControlGroup.TRAINING)
    learning_rate: float = common.declare_learning_rate(0.01, group=ControlGroup.TRAINING)
    epochs: int = common.declare_epoch_count(1000, 10_000)
    batch_size: int = common.declare_batch_size()
    sampling: str = common.declare_sampling("shuffle")
    schedule: str = common.declare_schedule()
    schedule_period: int = common.declare_restart_period("Length of the schedule, in epochs")
    warmup_steps: int = common.declare_warmup()
    learning_rate_changes: tuple[RateChange, ...] = common.declare_rate_changes()
    target_curve: str = common.declare_data_setting(
        "sine",
        "Curve",
        "The curve that the points come from.",
        ChoiceField(get_option_labels(CURVES)),
        applies=lambda settings: has_task(settings, "curve"),
        link_id="target",
    )
    noise: float = common.declare_noise(0.4, lambda settings: has_task(settings, "curve"))
    rare_share: float = common.declare_data_setting(
        0.05,
        "Share of the rare class",
        "Of all the points.",
        NumberField(0.01, 0.5, step=0.01),
        applies=lambda settings: has_task(settings, "rare"),
    )
    label_noise: float = common.declare_data_setting(
        0.0,
        "Label noise",
        "This share of the training labels is drawn again at random. The other sets stay true.",
        NumberField(0, 1, step=0.05, zero_label="none"),
        applies=_may_have_classes,
        needs_classes=True,
    )
    validation_share: float = common.declare_validation_fraction(0.2)
    test_share: float = common.declare_test_fraction(0.2)
    patience: int = common.declare_patience(
        "Early stopping: patience, in epochs", ControlGroup.MAIN
    )
    l1: float = common.declare_l1()
    l2: float = common.declare_l2(ControlGroup.MAIN)
    dropout: float = common.declare_dropout(ControlGroup.MAIN)
    class_weights: bool = common.declare_class_weights(_may_have_classes, ControlGroup.MAIN)
    seed: int = common.declare_seed()
    standardise: bool = common.declare_standardise(default=True)
    data_seed: int = common.declare_data_seed()
