"""Declare this topic's settings."""

from dataclasses import dataclass

from data.limits import MAX_COLUMN_COUNT
from engine.activations import ACTIVATIONS
from pages.settings import common
from pages.settings.common import uses_lesson_data
from pages.settings.field import ControlGroup, RateChange, declare_setting
from pages.settings.field_types import (
    BooleanField,
    ChoiceField,
    LayersField,
    ListField,
    NumberField,
    SubsetField,
    get_option_labels,
)
from pages.settings.sources import TableRequirements

TABLE_REQUIREMENTS = TableRequirements(max_feature_count=MAX_COLUMN_COUNT)

MAX_LAYER_WIDTH, MAX_HIDDEN_LAYER_COUNT = 128, 10

VIEWS = {
    "fits": "Losses and fitted surfaces",
    "functions": "Activations and losses",
    "layers": "Gradients and activations by layer",
    "histograms": "Histograms of each layer",
    "units": "Dead and saturated units",
    "grid": "Depth against width",
}


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    activations: tuple[str, ...] = declare_setting(
        ("linear", "sigmoid", "tanh", "relu"),
        "Activations",
        "One network for each. Linear means no activation at all.",
        SubsetField(
            ChoiceField(get_option_labels(ACTIVATIONS)), max_count=len(ACTIVATIONS), min_count=1
        ),
        costly=True,
    )
    hidden_sizes: tuple[int, ...] = common.declare_hidden_layers(
        (4,), MAX_LAYER_WIDTH, MAX_HIDDEN_LAYER_COUNT
    )
    optimizer: str = common.declare_optimizer(group=ControlGroup.TRAINING)
    learning_rate: float = common.declare_learning_rate(0.03)
    epochs: int = common.declare_epoch_count(20, 500)
    view: str = common.declare_view(VIEWS)
    other_hidden_sizes: tuple[tuple[int, ...], ...] = declare_setting(
        (),
        "Other shapes",
        "More networks, such as: 16, 4-4, none. The last has no hidden layer.",
        ListField(
            LayersField(
                NumberField(1, MAX_LAYER_WIDTH, is_integer=True), max_count=MAX_HIDDEN_LAYER_COUNT
            ),
            max_count=3,
        ),
        group=ControlGroup.NETWORK,
        costly=True,
        link_id="shapes",
    )
    bias: bool = declare_setting(
        True, "Biases", "Give each unit a bias.", BooleanField(), group=ControlGroup.NETWORK
    )
    initialisation: str = common.declare_initialisation("pytorch")
    init_scale: float = common.declare_init_scale()
    seed_count: int = declare_setting(
        20,
        "Seeds",
        "Train each network from this many random initialisations.",
        NumberField(1, 50, step=1, is_integer=True),
        group=ControlGroup.NETWORK,
        costly=True,
        link_id="seeds",
    )
    batch_size: int = common.declare_batch_size(10)
    sampling: str = common.declare_sampling("shuffle")
    schedule: str = common.declare_schedule()
    schedule_period: int = common.declare_restart_period("Length of the schedule, in epochs")
    warmup_steps: int = common.declare_warmup()
    learning_rate_changes: tuple[RateChange, ...] = common.declare_rate_changes()
    l1: float = common.declare_l1()
    l2: float = common.declare_l2()
    dropout: float = common.declare_dropout()
    seed: int = common.declare_seed(929)
    updates_wrong_parameters: bool = declare_setting(
        False,
        "Plant a bug",
        "A common mistake: the optimizer is always given the linear model's parameters.",
        BooleanField(),
        group=ControlGroup.TRAINING,
        link_id="wrong_parameters",
    )
    source: str = common.declare_data_source(TABLE_REQUIREMENTS)
    columns: tuple[int, ...] = common.declare_columns()
    point_count: int = common.declare_point_count(1000, min_count=10)
    noise: float = common.declare_noise(0.01, uses_lesson_data)
    test_share: float = common.declare_test_fraction(0.3)
    validation_share: float = common.declare_validation_fraction()
    patience: int = common.declare_patience("Early stopping: patience, in epochs")
    standardise: bool = common.declare_standardise()
    data_seed: int = common.declare_data_seed()
