"""Setting declarations. One declaration defines a setting's control, link field and cache key."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

from engine.optimizers import OPTIMIZERS, FixedRate

from .field_types import ChoiceField, FieldType, NumberField, RangeField

SettingChanges = dict[str, Any]  # new values, by field name

# A predicate on one topic's settings. It may read only the settings that are declared earlier.
SettingsPredicate = Callable[[Any], bool]


def is_always_applicable(settings: object) -> bool:
    """Return True. This is the default `applies` predicate."""
    return True


class PipelineStage(IntEnum):
    """The first pipeline stage that a setting affects. Each stage is cached separately."""

    DATA = 1
    TRAINING = 2
    STUDY = 3  # the auxiliary runs that a view needs
    DISPLAY = 4


class ControlGroup(Enum):
    """The section of the page that contains a setting's control."""

    MAIN = auto()  # always visible; the following groups are expanders
    NETWORK = auto()
    TRAINING = auto()
    START = auto()
    GRADIENT = auto()
    COMPARE = auto()
    DATA = auto()
    DISPLAY = auto()
    SWEEP = auto()
    ELSEWHERE = auto()  # set in a tab, or by a click


@dataclass(frozen=True)
class SettingScope:
    """What a setting's value is specific to. `SettingsState` remembers one value for each scope."""

    setting_names: tuple[str, ...] = ()  # each combination of their values is a scope
    is_per_task: bool = False  # so is each data set, surface and task, which starts at the default


@dataclass(frozen=True)
class Setting:
    """The metadata of one field of a settings class."""

    label: str
    help: str
    field_type: FieldType
    group: ControlGroup = ControlGroup.MAIN
    applies: SettingsPredicate = is_always_applicable
    stage: PipelineStage = PipelineStage.TRAINING
    costly: bool = False  # increasing it increases a run's cost
    comparable: bool = False  # a comparison run may override it
    before: str = ""  # for an inherited setting: the name of the setting that it precedes
    set_with: tuple[str, ...] = ()  # settings whose controls, clicks or tabs can change it too
    needs_classes: bool = False  # it has no control if a table's target turns out to be a number
    scope: SettingScope | None = None
    # Its id in links, lessons and widget keys, which never changes. If it is not given, `Schema`
    # sets it to the field's name.
    link_id: str = ""


def declare_setting[T](
    default: T, label: str, help: str, field_type: FieldType, **details: Any
) -> T:
    """Declare a field of a settings class. `details` are further attributes of `Setting`."""
    return field(default=default, metadata={"setting": Setting(label, help, field_type, **details)})


class TrainingMethod(NamedTuple):
    """The optimizer, learning rate and batch size of the main run or of a comparison run."""

    optimizer: str
    learning_rate: float = 0.01
    batch_size: int = 0


class RunOverride(NamedTuple):
    """A setting in which one comparison run differs from the main run."""

    run_number: int  # counted from 1
    setting_name: str  # of the setting's field, not its link id
    value: Any


class RateChange(NamedTuple):
    """A new learning rate, and the position in the run from which it applies."""

    start_position: int  # in steps or epochs
    learning_rate: float


BIAS_SOURCE_ID = 0  # the `InitialValue.source` of a bias
OUTPUT_LAYER_ID = 0  # the `InitialValue.layer` of the output layer


class InitialValue(NamedTuple):
    """The manually set initial value of one weight or bias. Layers and units are 1-based."""

    layer: int  # a hidden layer, or OUTPUT_LAYER_ID, which is stable when layers are added
    unit: int
    source: int  # BIAS_SOURCE_ID, a unit of the previous layer, or in layer 1 one of `input_ids`
    value: float


def has_learning_rate(optimizer: str) -> bool:
    """Return whether the optimizer with the id `optimizer` has a learning rate."""
    return issubclass(OPTIMIZERS[optimizer], FixedRate)


NO_SWEEP = "none"


def _has_sweep(settings: SweepSettings) -> bool:
    return settings.sweep != NO_SWEEP


@dataclass(frozen=True, kw_only=True)
class SweepSettings:
    """Every topic's sweep settings. `sweep` is `NO_SWEEP` or a key of `Schema.sweep_parameters`."""

    sweep: str = declare_setting(
        NO_SWEEP,
        "Sweep",
        "Train many values of one setting, and drag through them.",
        ChoiceField({NO_SWEEP: "No sweep"}, fallback=NO_SWEEP),
        group=ControlGroup.SWEEP,
        stage=PipelineStage.DISPLAY,
    )
    sweep_range: tuple[float, ...] = declare_setting(
        (),
        "Range of the sweep",
        "Its lowest and its highest value.",
        RangeField(NumberField(-9e15, 9e15)),
        scope=SettingScope(("sweep",), is_per_task=True),
        group=ControlGroup.SWEEP,
        applies=_has_sweep,
        stage=PipelineStage.DISPLAY,
    )
    sweep_count: int = declare_setting(
        0,
        "Values swept",
        "How many. With 0, about twenty, or fewer if each run is slow.",
        NumberField(0, 100, slider_range=(3, 100), is_integer=True, zero_label="auto"),
        group=ControlGroup.SWEEP,
        applies=_has_sweep,
        stage=PipelineStage.DISPLAY,
    )


class NetworkFeature:
    """A network's hidden layers, initial weights and regularisation. Default: a linear model."""

    hidden_sizes: tuple[int, ...] = ()
    initialisation: str = "pytorch"
    init_scale: float = 1.0
    initial_values: tuple[InitialValue, ...] = ()
    l1: float = 0.0
    l2: float = 0.0
    dropout: float = 0.0

    @property
    def input_ids(self) -> tuple[int, ...]:
        """Return a stable id for each input of the network, for `InitialValue.source`."""
        return (1,)


class MiniBatchFeature:
    """The size and sampling of mini-batches. Default: every step uses the whole training set."""

    batch_size: int = 0
    sampling: str = "replacement"


class ComparisonFeature:
    """Further runs on the same data, and their overrides of the main run's settings."""

    comparison_runs: tuple[TrainingMethod, ...] = ()
    comparison_overrides: tuple[RunOverride, ...] = ()


class ScheduleFeature:
    """How the learning rate changes during a run. Default: it is constant."""

    schedule: str = "constant"
    schedule_period: int = 0
    warmup_steps: int = 0
    learning_rate_changes: tuple[RateChange, ...] = ()


class DataSplitFeature:
    """The test and validation sets, and early stopping on the latter. Default: no split."""

    test_share: float = 0.0
    validation_share: float = 0.0
    patience: int = 0


class SharedSettings(
    SweepSettings,
    NetworkFeature,
    MiniBatchFeature,
    ComparisonFeature,
    ScheduleFeature,
    DataSplitFeature,
):
    """The settings that shared code may read. A topic's `Settings` descends from this class.

    Every topic declares the fields below that have no default. The `...Feature` base classes are
    optional: a topic enables one of their fields by declaring it, and otherwise inherits a default
    that has no effect. Any other setting reaches shared code through a `Topic` hook or an argument.
    """

    optimizer: str
    learning_rate: float
    seed: int
    source: str
    columns: tuple[int, ...]
    table_id: str
    standardise: bool
    data_seed: int
    view: str = ""  # a topic with only one view does not declare it

    @property
    def methods(self) -> list[TrainingMethod]:
        """Return the training method of the main run, followed by those of the comparison runs."""
        return [
            TrainingMethod(self.optimizer, self.learning_rate, self.batch_size),
            *self.comparison_runs,
        ]


def copy_settings[S: SharedSettings](settings: S, /, **changes: Any) -> S:
    """Return a copy of `settings` with `changes` applied."""
    return replace(settings, **changes)
