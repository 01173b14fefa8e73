"""Declare this topic's settings."""

from dataclasses import dataclass

from data.generators.regression import CURVES
from engine.initialisations import INITIALISATIONS
from engine.losses import LOSSES
from engine.network import Network
from pages.settings import common
from pages.settings.common import (
    NETWORK_VIEWS,
    WEIGHT_FIELD,
    has_data_split,
    uses_batches,
    uses_lesson_data,
    uses_random_weights,
    uses_table,
)
from pages.settings.field import (
    ControlGroup,
    InitialValue,
    PipelineStage,
    RateChange,
    RunOverride,
    SettingScope,
    TrainingMethod,
    declare_setting,
)
from pages.settings.field_types import (
    BooleanField,
    ChoiceField,
    ListField,
    NumberField,
    get_option_labels,
)
from pages.settings.sources import TableRequirements

TABLE_REQUIREMENTS = TableRequirements()

MAX_EDITABLE_WEIGHT_COUNT = 200  # weights that fit in a table, and in a link

# fmt: off
PRESET_WEIGHTS = {
    "good": (10, -10, -5, -5,  -5, 0, 5, 10,  10, -5, 10, -5,  0),
    "rough": (5, -5, -5, -5,  0, 0, 0, 0,  5, -2, 5, -5,  0),
    "pretrained": (
        9.503515, -9.3569145, -5.625807, -8.388889,
        -4.7491217, -0.2195789, 2.8655014, 9.5591955,
        7.2226768, -2.3114116, 11.004925, -8.229728,
        -0.9190517,
    ),
}
# fmt: on


def build_network(settings: Settings) -> Network:
    """Return a network with one input, one output and the selected hidden layers."""
    return Network((1, *settings.hidden_sizes, 1), settings.activation)


def is_initialisation_valid(settings: Settings, initialisation: str) -> bool:
    """Return whether `initialisation` has the right number of weights for the network."""
    if initialisation == "edited":
        return len(settings.edited_weights) == build_network(settings).n_params
    return initialisation not in PRESET_WEIGHTS or settings.hidden_sizes == (4,)


def _has_random_initialisation(settings: Settings) -> bool:
    """Return whether the initial weights of any run depend on the seed."""
    initialisations = {
        settings.initialisation,
        *(
            override.value
            for override in settings.comparison_overrides
            if override.setting_name == "initialisation"
        ),
    }
    is_sampled = bool(initialisations & INITIALISATIONS.keys() - {"zero"})
    return is_sampled or ("spread" in initialisations and len(settings.hidden_sizes) > 1)


def _has_dropout(settings: Settings) -> bool:
    """Return whether the main run uses dropout, or a comparison run overrides it."""
    return settings.dropout > 0 or any(
        override.setting_name == "dropout" for override in settings.comparison_overrides
    )


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    hidden_sizes: tuple[int, ...] = common.declare_hidden_layers((4,), max_width=256, max_depth=10)
    activation: str = common.declare_activation("sigmoid")
    initialisation: str = declare_setting(
        "good",
        "Initialisation",
        "Good, Rough and Pretrained need one layer of 4 units. Spread gives each unit a part of "
        "the data.",
        ChoiceField(
            {
                "good": "Good",
                "rough": "Rough",
                "pretrained": "Pretrained",
                **get_option_labels(INITIALISATIONS),
                "spread": "Spread across the data",
                "edited": "Edited by hand",
            },
            is_initialisation_valid,
            fallback="spread",
        ),
        comparable=True,
        link_id="start",
    )
    init_scale: float = common.declare_init_scale()
    initial_values: tuple[InitialValue, ...] = common.declare_initial_values()
    edited_weights: tuple[float, ...] = declare_setting(
        (),
        "Edited weights",
        "β, in the order W₁, b₁, W₂, b₂ …",
        ListField(WEIGHT_FIELD, max_count=MAX_EDITABLE_WEIGHT_COUNT),
        group=ControlGroup.ELSEWHERE,
        set_with=("initialisation",),
        scope=SettingScope(("hidden_sizes",)),
        applies=lambda settings: settings.initialisation == "edited",
        link_id="weights",
    )
    optimizer: str = common.declare_optimizer("line_search")
    learning_rate: float = common.declare_learning_rate(0.01)
    steps: int = common.declare_step_count(10_000, 100_000)
    view: str = common.declare_view({"fit": "The fit", **NETWORK_VIEWS})
    backprop_step: int = common.declare_backprop_step()
    backprop_example: int = common.declare_backprop_example()
    seed_count: int = declare_setting(
        1,
        "Seeds",
        "Train from this many random initialisations. With a fixed learning rate, fifty take "
        "little longer than one.",
        NumberField(1, 50, step=1, is_integer=True),
        group=ControlGroup.NETWORK,
        applies=uses_random_weights,
        costly=True,
        link_id="starts",
    )
    loss: str = declare_setting(
        "sse",
        "Loss",
        "A sum grows with the number of points. With a mean, one learning rate suits any number.",
        ChoiceField({name: LOSSES[name].label for name in ("sse", "mse")}),
        group=ControlGroup.TRAINING,
    )
    batch_size: int = common.declare_batch_size()
    comparison_runs: tuple[TrainingMethod, ...] = common.declare_comparison_runs()
    comparison_overrides: tuple[RunOverride, ...] = common.declare_run_overrides()
    progress_axis: str = common.declare_progress_unit()
    sampling: str = common.declare_sampling("shuffle")
    schedule: str = common.declare_schedule()
    schedule_period: int = common.declare_restart_period("Length of the schedule, in steps")
    warmup_steps: int = common.declare_warmup()
    learning_rate_changes: tuple[RateChange, ...] = common.declare_rate_changes()
    l1: float = common.declare_l1()
    l2: float = common.declare_l2()
    dropout: float = common.declare_dropout()
    seed: int = common.declare_seed(
        applies=lambda settings: (
            _has_random_initialisation(settings) or uses_batches(settings) or _has_dropout(settings)
        )
    )
    source: str = common.declare_data_source(TABLE_REQUIREMENTS)
    columns: tuple[int, ...] = common.declare_columns()
    target_curve: str = common.declare_data_setting(
        "lesson",
        "Target",
        "The curve that the points come from.",
        ChoiceField(get_option_labels(CURVES)),
        applies=uses_lesson_data,
        link_id="target",
    )
    point_count: int = common.declare_point_count(21, min_count=2)
    noise: float = common.declare_noise(0.0)
    test_point_count: int = common.declare_data_setting(
        0,
        "Test points",
        "Further points from the same curve, to test on.",
        NumberField(0, 10_000, slider_range=(10, 1000), is_integer=True, zero_label="none"),
        applies=uses_lesson_data,
        link_id="held_out",
    )
    test_share: float = common.declare_test_fraction(0.0, uses_table)
    validation_share: float = common.declare_validation_fraction()
    patience: int = common.declare_patience("Early stopping: patience, in steps")
    standardise: bool = common.declare_standardise()
    data_seed: int = common.declare_data_seed(
        lambda settings: uses_lesson_data(settings) or has_data_split(settings)
    )
    show_unit_contributions: bool = declare_setting(
        False,
        "Each unit's share",
        "Draw what each unit of the last hidden layer adds to the fitted curve.",
        BooleanField(),
        applies=lambda settings: bool(settings.hidden_sizes) and settings.view == "fit",
        stage=PipelineStage.DISPLAY,
        link_id="shares",
    )
