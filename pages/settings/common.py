"""Declarations of the settings that several topics share. Each topic chooses its own defaults.

A `declare_...` function returns a dataclass field. Its `applies` parameter is a predicate for when
the setting is applicable, and `group` is the location of its control.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from engine.activations import ACTIVATIONS
from engine.batches import SAMPLINGS
from engine.initialisations import INITIALISATIONS
from engine.optimizers import OPTIMIZERS, SCHEDULES, Adam, AdamW, FixedRate, Momentum

from .field import (
    BIAS_SOURCE_ID,
    OUTPUT_LAYER_ID,
    ControlGroup,
    InitialValue,
    PipelineStage,
    RateChange,
    RunOverride,
    SettingScope,
    SettingsPredicate,
    SharedSettings,
    TrainingMethod,
    declare_setting,
    has_learning_rate,
    is_always_applicable,
)
from .field_types import (
    BooleanField,
    ChoiceField,
    FieldType,
    LayersField,
    ListField,
    NumberField,
    RecordField,
    TextField,
    get_option_labels,
)
from .schema import OverrideField
from .sources import LESSON_SOURCE, USER_SOURCE, TableRequirements, build_source_field

LEARNING_RATE_FIELD = NumberField(1e-30, 1e6, slider_range=(1e-5, 10))
BATCH_SIZE_FIELD = NumberField(
    0, 100_000, slider_range=(1, 500), is_integer=True, zero_label="all", zero_is_largest=True
)
SEED_FIELD = NumberField(0, 999_999, step=1, is_integer=True, is_ordered=False)
COORDINATE_FIELD = NumberField(-9e15, 9e15, step=0.1, slider_range=(-5, 5))
WEIGHT_FIELD = NumberField(-1e6, 1e6)
OPTIMIZER_FIELD = ChoiceField(get_option_labels(OPTIMIZERS))
NETWORK_VIEWS = {
    "network": "Inside the network",
    "backprop": "Backpropagation",
    "histograms": "Histograms of each layer",
}


@dataclass(frozen=True)
class ComparisonRunsField(ListField):
    """A list of comparison runs, each a `TrainingMethod`."""

    has_batches: bool = True  # whether each run has a control for its batch size


def uses_lesson_data(settings: SharedSettings) -> bool:
    """Return whether the data source is the topic's generated data."""
    return settings.source == LESSON_SOURCE


def uses_table(settings: SharedSettings) -> bool:
    """Return whether the data source is a classic table or the user's table."""
    return not uses_lesson_data(settings)


def uses_batches(settings: SharedSettings) -> bool:
    """Return whether any run has a batch size and an optimizer that uses it."""
    return any(
        method.batch_size and has_learning_rate(method.optimizer) for method in settings.methods
    )


def has_data_split(settings: SharedSettings) -> bool:
    """Return whether there is a test set or a validation set."""
    return settings.test_share > 0 or settings.validation_share > 0


def build_optimizer_predicate(optimizer_class: type[FixedRate]) -> SettingsPredicate:
    """Return a predicate for whether any run's optimizer is a subclass of `optimizer_class`."""
    return lambda settings: any(
        issubclass(OPTIMIZERS[method.optimizer], optimizer_class) for method in settings.methods
    )


def uses_random_weights(settings: SharedSettings) -> bool:
    """Return whether the initialisation samples random weights."""
    return settings.initialisation in INITIALISATIONS and settings.initialisation != "zero"


def declare_view(
    options: Mapping[str, str], allows: Callable[[Any, str], bool] | None = None
) -> str:
    """Declare the chart to show. `allows(settings, option)` filters `options`."""
    field_type = ChoiceField(options, allows) if allows else ChoiceField(options)
    return declare_setting(
        next(iter(options)),
        "Picture",
        "What the player shows.",
        field_type,
        stage=PipelineStage.DISPLAY,
    )


def declare_backprop_step() -> int:
    """Declare the training step that the backpropagation view shows."""
    return declare_setting(
        1,
        "Step to show",
        "The update that backpropagation is played for. A number past the end means the last.",
        NumberField(1, 1_000_000, slider_range=(1, 10_000), is_integer=True),
        applies=lambda settings: settings.view == "backprop",
        stage=PipelineStage.STUDY,
        link_id="step",
    )


def declare_backprop_example() -> int:
    """Declare the example of the batch that the backpropagation view shows."""
    return declare_setting(
        1,
        "Example to show",
        "Which of that step's examples. A number past the end means the last.",
        NumberField(1, 100_000, step=1, slider_range=(1, 20), is_integer=True),
        applies=lambda settings: settings.view == "backprop",
        stage=PipelineStage.DISPLAY,
        link_id="example",
    )


def declare_optimizer(
    default: str = "gd",
    applies: SettingsPredicate = is_always_applicable,
    group: ControlGroup = ControlGroup.MAIN,
    *,
    needs_learning_rate: bool = False,
) -> str:
    """Declare the main run's optimizer. `needs_learning_rate` omits the search optimizers."""
    help, field_type = "The rule that turns gradients into steps.", OPTIMIZER_FIELD
    if needs_learning_rate:
        options = field_type.options.items()
        field_type = ChoiceField(
            {name: label for name, label in options if has_learning_rate(name)}
        )
    else:
        help += " Some find their own step size."
    return declare_setting(default, "Optimizer", help, field_type, applies=applies, group=group)


def declare_learning_rate(
    default: float,
    applies: SettingsPredicate = is_always_applicable,
    group: ControlGroup = ControlGroup.MAIN,
) -> float:
    """Declare the learning rate, which applies only to optimizers that have one."""
    return declare_setting(
        default,
        "Learning rate",
        "The size of each step, as a multiple of the gradient.",
        LEARNING_RATE_FIELD,
        group=group,
        applies=lambda settings: applies(settings) and has_learning_rate(settings.optimizer),
        link_id="rate",
    )


def declare_step_count(
    default: int, slider_max: int, applies: SettingsPredicate = is_always_applicable
) -> int:
    """Declare the run's length in steps. The slider ends at `slider_max`."""
    field_type = NumberField(1, 1_000_000, slider_range=(1, slider_max), is_integer=True)
    return declare_setting(
        default, "Steps", "How many updates to make.", field_type, applies=applies, costly=True
    )


def declare_epoch_count(default: int, slider_max: int) -> int:
    """Declare the run's length in epochs. The slider ends at `slider_max`."""
    field_type = NumberField(1, 100_000, slider_range=(1, slider_max), is_integer=True)
    return declare_setting(
        default, "Epochs", "Passes through the training data.", field_type, costly=True
    )


def declare_batch_size(default: int = 0, group: ControlGroup = ControlGroup.TRAINING) -> int:
    """Declare the batch size, where 0 means the whole training set."""
    return declare_setting(
        default,
        "Batch size",
        "Examples for each update: one for SGD, a few for a mini-batch, or all for batch descent. "
        "In the box, 0 means all.",
        BATCH_SIZE_FIELD,
        group=group,
        applies=lambda settings: has_learning_rate(settings.optimizer),
        link_id="batch",
    )


def declare_sampling(default: str) -> str:
    """Declare how mini-batches are sampled, a key of `SAMPLINGS`."""
    field_type = ChoiceField(get_option_labels(SAMPLINGS))
    help = "How the examples of each batch are drawn."
    return _declare_training_setting(default, "Sampling", help, field_type, uses_batches)


def _declare_training_setting[T](
    default: T,
    label: str,
    help: str,
    field_type: FieldType,
    applies: SettingsPredicate = is_always_applicable,
    **details: Any,
) -> T:
    """Declare a setting in the Training group that a comparison run may override."""
    return declare_setting(
        default,
        label,
        help,
        field_type,
        group=ControlGroup.TRAINING,
        applies=applies,
        comparable=True,
        **details,
    )


def _declare_optimizer_option(
    default: float, label: str, help: str, field_type: NumberField, optimizer_class: type[FixedRate]
) -> float:
    """Declare a hyperparameter that applies if any run uses an `optimizer_class`."""
    return _declare_training_setting(
        default,
        label,
        help,
        field_type,
        build_optimizer_predicate(optimizer_class),
        before="schedule",
    )


@dataclass(frozen=True, kw_only=True)
class TableSettings(SharedSettings):
    """The table fingerprint, which every topic inherits through `OptimizerSettings`."""

    table_id: str = declare_setting(
        "",
        "Table",
        "The fingerprint of the table that the columns are of.",
        TextField(8),
        group=ControlGroup.ELSEWHERE,
        applies=lambda settings: settings.source == USER_SOURCE and bool(settings.table_id),
        stage=PipelineStage.DATA,
        before="columns",
        set_with=("source",),
    )


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings(TableSettings):
    """Hyperparameters that every topic inherits. Each sets the optimizer field of the same name."""

    momentum: float = _declare_optimizer_option(
        0.9,
        "Momentum β",
        "The share of its velocity that a run keeps from one step to the next.",
        NumberField(0, 0.999, step=0.01, slider_range=(0, 0.99)),
        optimizer_class=Momentum,
    )
    beta1: float = _declare_optimizer_option(
        0.9,
        "Adam's β₁",
        "The share of its average gradient that Adam keeps from one step to the next.",
        NumberField(0, 0.9999, step=0.01, slider_range=(0, 0.99)),
        optimizer_class=Adam,
    )
    beta2: float = _declare_optimizer_option(
        0.999,
        "Adam's β₂",
        "The share of its average squared gradient that Adam keeps from one step to the next.",
        NumberField(0, 0.999999, step=0.001, slider_range=(0.5, 0.999)),
        optimizer_class=Adam,
    )
    weight_decay: float = _declare_optimizer_option(
        0.01,
        "Weight decay",
        "At each step, AdamW shrinks every parameter by this share times the learning rate.",
        NumberField(0, 1000, slider_range=(1e-4, 10), zero_label="off"),
        optimizer_class=AdamW,
    )


def declare_schedule(
    applies: SettingsPredicate = is_always_applicable, default: str = "constant"
) -> str:
    """Declare the learning-rate schedule, a key of `SCHEDULES`."""
    return _declare_training_setting(
        default,
        "Learning-rate schedule",
        "How the learning rate shrinks over the run.",
        ChoiceField(get_option_labels(SCHEDULES)),
        lambda settings: applies(settings) and build_optimizer_predicate(FixedRate)(settings),
    )


def declare_restart_period(label: str) -> int:
    """Declare the schedule's restart period, in the unit of the run's length: steps or epochs."""
    help = "The schedule takes this long, and then begins again. Train longer sets it."
    field_type = NumberField(
        0, 1_000_000, slider_range=(10, 10_000), is_integer=True, zero_label="the whole run"
    )
    return _declare_training_setting(
        0,
        label,
        help,
        field_type,
        lambda settings: settings.schedule != "constant",
        set_with=("steps", "epochs"),
        scope=SettingScope(is_per_task=True),
        link_id="restart",
    )


def declare_warmup(applies: SettingsPredicate = is_always_applicable) -> int:
    """Declare the number of learning-rate warm-up steps."""
    help = "The learning rate rises from near zero over this many steps."
    field_type = NumberField(
        0, 1_000_000, slider_range=(2, 1000), is_integer=True, zero_label="none"
    )
    return _declare_training_setting(
        0,
        "Warm-up steps",
        help,
        field_type,
        lambda settings: applies(settings) and build_optimizer_predicate(FixedRate)(settings),
        link_id="warmup",
    )


def declare_rate_changes(
    applies: SettingsPredicate = is_always_applicable,
) -> tuple[RateChange, ...]:
    """Declare the learning-rate changes that the user makes during the main run."""
    return declare_setting(
        (),
        "Changes of learning rate",
        "Pause the player, and choose Change learning rate under More.",
        ListField(
            RecordField(
                RateChange, (NumberField(1, 1_000_000, is_integer=True), LEARNING_RATE_FIELD)
            ),
            max_count=10,
        ),
        group=ControlGroup.ELSEWHERE,
        set_with=("learning_rate",),
        scope=SettingScope(is_per_task=True),
        applies=lambda settings: applies(settings) and has_learning_rate(settings.optimizer),
        link_id="rate_changes",
    )


def declare_comparison_runs(
    applies: SettingsPredicate = is_always_applicable, has_batches: bool = True
) -> tuple[TrainingMethod, ...]:
    """Declare the comparison runs. With `has_batches`, each has a batch size control."""
    return declare_setting(
        (),
        "Comparison runs",
        "Further runs on the same data. Each is like the main run, except as you say here.",
        ComparisonRunsField(
            RecordField(TrainingMethod, (OPTIMIZER_FIELD, LEARNING_RATE_FIELD, BATCH_SIZE_FIELD)),
            max_count=5,
            has_batches=has_batches,
        ),
        group=ControlGroup.COMPARE,
        applies=applies,
        costly=True,
        link_id="rivals",
    )


def declare_run_overrides() -> tuple[RunOverride, ...]:
    """Declare the comparison runs' overrides of the main run's settings."""
    return declare_setting(
        (),
        "Settings of comparison runs",
        "What else a comparison run does differently.",
        ListField(OverrideField(), max_count=40),
        group=ControlGroup.ELSEWHERE,
        set_with=("comparison_runs",),
        applies=lambda settings: bool(settings.comparison_runs),
        link_id="differences",
    )


PROGRESS_UNIT_LABELS = {"steps": "Steps", "examples": "Examples seen", "evaluations": "Evaluations"}


def declare_progress_unit(
    applies: SettingsPredicate = is_always_applicable,
    has_examples: SettingsPredicate = is_always_applicable,
) -> str:
    """Declare the unit of the runs' common budget. `has_examples` enables the option "examples"."""
    return declare_setting(
        "steps",
        "Measure progress in",
        "Steps sets a budget for every run. The page names any run that gets more or less.",
        ChoiceField(
            PROGRESS_UNIT_LABELS,
            lambda settings, option: option != "examples" or has_examples(settings),
        ),
        group=ControlGroup.COMPARE,
        applies=applies,
        link_id="axis",
    )


def declare_hidden_layers(
    default: tuple[int, ...], max_width: int, max_depth: int
) -> tuple[int, ...]:
    """Declare the hidden layer sizes: at most `max_depth` layers of at most `max_width` units."""
    field_type = LayersField(
        NumberField(1, max_width, step=1, is_integer=True), max_count=max_depth
    )
    help = "Layers between the inputs and the output, and the units in each."
    return declare_setting(
        default, "Hidden layers", help, field_type, costly=True, comparable=True, link_id="hidden"
    )


def declare_activation(default: str, group: ControlGroup = ControlGroup.MAIN) -> str:
    """Declare the hidden units' activation, a key of `ACTIVATIONS`."""
    field_type = ChoiceField(get_option_labels(ACTIVATIONS))
    help = "The function that each hidden unit applies."
    return declare_setting(
        default,
        "Activation",
        help,
        field_type,
        group=group,
        applies=lambda settings: bool(settings.hidden_sizes),
        comparable=True,
    )


def declare_initialisation(default: str) -> str:
    """Declare the weight initialisation, a key of `INITIALISATIONS`."""
    field_type = ChoiceField(get_option_labels(INITIALISATIONS))
    help = "How the weights are drawn before training."
    return declare_setting(
        default,
        "Initialisation",
        help,
        field_type,
        group=ControlGroup.NETWORK,
        comparable=True,
        link_id="start",
    )


def declare_init_scale() -> float:
    """Declare the factor that multiplies the random initial weights."""
    return declare_setting(
        1.0,
        "Scale of initial weights",
        "The initialisation's random weights are multiplied by this.",
        NumberField(1e-6, 1e4, slider_range=(0.01, 100)),
        group=ControlGroup.NETWORK,
        applies=uses_random_weights,
        comparable=True,
    )


def declare_initial_values() -> tuple[InitialValue, ...]:
    """Declare the initial weights and biases that the user sets manually."""
    layer, unit, source = (
        NumberField(min_value, 1000, is_integer=True)
        for min_value in (OUTPUT_LAYER_ID, 1, BIAS_SOURCE_ID)
    )
    return declare_setting(
        (),
        "Initial values set by hand",
        "Click an edge or a bias in the diagram of the network.",
        ListField(RecordField(InitialValue, (layer, unit, source, WEIGHT_FIELD)), max_count=100),
        group=ControlGroup.ELSEWHERE,
        set_with=("initialisation",),
    )


def declare_seed(
    default: int = 0,
    applies: SettingsPredicate = is_always_applicable,
    group: ControlGroup = ControlGroup.TRAINING,
) -> int:
    """Declare the random seed for training."""
    help = "Fixes everything random in training, so that a run can be repeated."
    return declare_setting(
        default, "Seed", help, SEED_FIELD, group=group, applies=applies, comparable=True
    )


def _declare_regularisation(label: str, help: str, group: ControlGroup) -> float:
    field_type = NumberField(0, 1000, slider_range=(1e-6, 1), zero_label="off")
    return declare_setting(0.0, label, help, field_type, group=group, comparable=True)


def declare_l1() -> float:
    """Declare the strength of L1 regularisation."""
    help = "Adds this times Σ|w| to the loss, which drives weights to zero."
    return _declare_regularisation("L1 regularisation", help, ControlGroup.TRAINING)


def declare_l2(group: ControlGroup = ControlGroup.TRAINING) -> float:
    """Declare the strength of L2 regularisation."""
    help = "Adds this times ½Σw² to the loss, which keeps weights small."
    return _declare_regularisation("L2 regularisation", help, group)


def declare_dropout(group: ControlGroup = ControlGroup.TRAINING) -> float:
    """Declare the dropout probability of hidden units."""
    return declare_setting(
        0.0,
        "Dropout",
        "In training, each hidden unit is switched off with this probability, for each example.",
        NumberField(0, 0.95, step=0.05, slider_range=(0, 0.9), zero_label="off"),
        group=group,
        applies=lambda settings: (
            bool(settings.hidden_sizes) and has_learning_rate(settings.optimizer)
        ),
        comparable=True,
    )


def declare_class_weights(
    applies: SettingsPredicate = is_always_applicable, group: ControlGroup = ControlGroup.TRAINING
) -> bool:
    """Declare whether the loss is weighted to balance the classes."""
    help = "Weight the loss of each point so that every class counts equally, however rare it is."
    return declare_setting(
        False,
        "Class weights",
        help,
        BooleanField(),
        group=group,
        applies=applies,
        needs_classes=True,
    )


def declare_patience(label: str, group: ControlGroup = ControlGroup.DATA) -> int:
    """Declare early stopping's patience, in the unit of the run's length: steps or epochs."""
    return declare_setting(
        0,
        label,
        "Stop once the validation loss has had no new low for this long. Keep the best weights.",
        NumberField(0, 1_000_000, slider_range=(1, 1000), is_integer=True, zero_label="off"),
        group=group,
        applies=lambda settings: settings.validation_share > 0,
    )


def declare_data_setting[T](
    default: T, label: str, help: str, field_type: FieldType, **details: Any
) -> T:
    """Declare a setting of the data stage. Its control is in the Data group by default."""
    details.setdefault("group", ControlGroup.DATA)
    return declare_setting(default, label, help, field_type, stage=PipelineStage.DATA, **details)


def declare_data_source(
    requirements: TableRequirements, applies: SettingsPredicate = is_always_applicable
) -> str:
    """Declare the data source: generated data, the user's table, or a suitable classic table."""
    help = "The built-in data, a classic set, or a table of your own."
    return declare_data_setting(
        LESSON_SOURCE, "Data set", help, build_source_field(requirements), applies=applies
    )


def declare_columns() -> tuple[int, ...]:
    """Declare the indices of the table's feature columns, followed by that of its target."""
    # Stored as indices, so that links do not contain a user's column names.
    field_type = ListField(NumberField(0, 999, step=1, is_integer=True), max_count=1000)
    help = "The table's feature columns, and then its target."
    return declare_data_setting(
        (),
        "Columns",
        help,
        field_type,
        group=ControlGroup.ELSEWHERE,
        applies=uses_table,
        set_with=("source",),
    )


def declare_standardise(
    group: ControlGroup = ControlGroup.DATA,
    applies: SettingsPredicate = is_always_applicable,
    default: bool = False,
) -> bool:
    """Declare whether the columns are standardised for training."""
    help = "Train on columns shifted to mean 0 and scaled to spread 1. Results keep your units."
    return declare_setting(
        default, "Standardise", help, BooleanField(), group=group, applies=applies
    )


def declare_point_count(
    default: int, min_count: int, applies: SettingsPredicate = uses_lesson_data
) -> int:
    """Declare the number of generated points, which is at least `min_count`."""
    field_type = NumberField(min_count, 100_000, slider_range=(min_count, 5000), is_integer=True)
    help = "How many points to make."
    return declare_data_setting(
        default, "Points", help, field_type, applies=applies, costly=True, link_id="points"
    )


def declare_noise(default: float, applies: SettingsPredicate = uses_lesson_data) -> float:
    """Declare the standard deviation of the noise in generated points."""
    field_type = NumberField(0, 100, step=0.01, slider_range=(0, 1))
    help = "The standard deviation of the random error in each point."
    return declare_data_setting(default, "Noise", help, field_type, applies=applies)


def declare_test_fraction(
    default: float,
    applies: SettingsPredicate = is_always_applicable,
    group: ControlGroup = ControlGroup.DATA,
) -> float:
    """Declare the fraction of the points that forms the test set."""
    field_type = NumberField(0, 0.9, step=0.05, zero_label="none")
    help = "The share of the points that is kept out of training, as the test set."
    return declare_data_setting(
        default, "Test share", help, field_type, applies=applies, group=group
    )


def declare_validation_fraction(default: float = 0.0) -> float:
    """Declare the fraction of the points that forms the validation set."""
    field_type = NumberField(0, 0.9, step=0.05, slider_range=(0, 0.5), zero_label="none")
    help = (
        "The share of the points that is kept out of training, to choose settings and when to stop."
    )
    return declare_data_setting(default, "Validation share", help, field_type)


def declare_data_seed(applies: SettingsPredicate = is_always_applicable) -> int:
    """Declare the random seed for generating and splitting the data."""
    help = "Each number gives a different, repeatable set of data."
    return declare_data_setting(0, "Data seed", help, SEED_FIELD, applies=applies)
