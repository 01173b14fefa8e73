"""Declare this topic's settings."""

from dataclasses import dataclass
from typing import NamedTuple

from data.generators.shapes import SHAPES
from engine.normalisation import NORMALISATIONS
from pages.settings import common
from pages.settings.common import has_data_split, uses_lesson_data
from pages.settings.field import ControlGroup, RateChange, SettingChanges, declare_setting
from pages.settings.field_types import BooleanField, ChoiceField, NumberField, get_option_labels
from pages.settings.sources import TableRequirements

TABLE_REQUIREMENTS = TableRequirements(
    min_feature_count=2, max_feature_count=2, is_classification=True
)

MAX_DEPTH, MAX_WIDTH = 30, 32
NO_NORMALISATION = NO_COMPARISON = "none"

VIEWS = {
    "layers": "Gradients and activations by layer",
    "histograms": "Histograms of each layer",
    "regions": "Decision regions",
    "norm": "Gradient norm",
    "modes": "Training and evaluation mode",
    "surface": "A slice of the loss surface",
}


class Comparison(NamedTuple):
    """A second run, which has the main run's settings except for `changes`."""

    label: str
    changes: SettingChanges


COMPARISONS = {
    "plain": Comparison(
        "Plain network",
        {
            "normalisation": NO_NORMALISATION,
            "residual": False,
            "initialisation": "pytorch",
            "init_scale": 1.0,
            "max_gradient_norm": 0.0,
        },
    ),
    "sigmoid": Comparison("Sigmoid", {"activation": "sigmoid"}),
    "layer": Comparison(NORMALISATIONS["layer"], {"normalisation": "layer"}),
    "unclipped": Comparison("Unclipped", {"max_gradient_norm": 0.0}),
}


def _is_view_available(settings: Settings, view: str) -> bool:
    """Return whether `view` can be drawn. Only batch normalisation has two modes."""
    return view != "modes" or settings.normalisation == "batch"


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    depth: int = declare_setting(
        10,
        "Hidden layers",
        "The number of layers between the inputs and the output.",
        NumberField(1, MAX_DEPTH, slider_range=(1, MAX_DEPTH), step=1, is_integer=True),
        costly=True,
    )
    activation: str = common.declare_activation("relu")
    normalisation: str = declare_setting(
        NO_NORMALISATION,
        "Normalisation",
        "Before each activation, rescale z to mean 0 and variance 1. Batch normalisation does so "
        "over the examples of a batch, and layer normalisation over the units of a layer.",
        ChoiceField({NO_NORMALISATION: "None", **NORMALISATIONS}),
    )
    residual: bool = declare_setting(
        False,
        "Residual connections",
        "Each hidden layer after the first adds its input to its output.",
        BooleanField(),
    )
    view: str = common.declare_view(VIEWS, _is_view_available)
    width: int = declare_setting(
        16,
        "Units in each layer",
        "The width of every hidden layer.",
        NumberField(2, MAX_WIDTH, slider_range=(2, MAX_WIDTH), step=1, is_integer=True),
        group=ControlGroup.NETWORK,
        costly=True,
    )
    initialisation: str = common.declare_initialisation("pytorch")
    init_scale: float = common.declare_init_scale()
    optimizer: str = common.declare_optimizer(
        "adam", group=ControlGroup.TRAINING, needs_learning_rate=True
    )
    learning_rate: float = common.declare_learning_rate(0.01, group=ControlGroup.TRAINING)
    steps: int = common.declare_step_count(500, 5000)
    max_gradient_norm: float = declare_setting(
        0.0,
        "Clip the gradient's norm at",
        "A gradient with a larger norm is scaled down to this norm. It keeps its direction.",
        NumberField(0, 1e6, slider_range=(0.01, 1000), zero_label="off"),
        group=ControlGroup.TRAINING,
        link_id="clip",
    )
    batch_size: int = declare_setting(
        64,
        "Batch size",
        "Examples for each update, drawn with replacement. Batch normalisation needs at least two.",
        NumberField(2, 1000, slider_range=(2, 256), is_integer=True),
        group=ControlGroup.TRAINING,
        link_id="batch",
    )
    schedule: str = common.declare_schedule(default="cosine")
    schedule_period: int = common.declare_restart_period("Length of the schedule, in steps")
    warmup_steps: int = common.declare_warmup()
    learning_rate_changes: tuple[RateChange, ...] = common.declare_rate_changes()
    seed: int = common.declare_seed()
    comparison: str = declare_setting(
        "plain",
        "Comparison run",
        "A second run that differs only in this. A plain network has PyTorch's default "
        "initialisation, and no normalisation, residual connections or clipping.",
        ChoiceField({**get_option_labels(COMPARISONS), NO_COMPARISON: "None"}),
        group=ControlGroup.COMPARE,
        link_id="compare",
    )
    source: str = common.declare_data_source(TABLE_REQUIREMENTS)
    columns: tuple[int, ...] = common.declare_columns()
    shape: str = common.declare_data_setting(
        "spirals",
        "Shape",
        "How the two classes lie in the plane.",
        ChoiceField({name: shape.label for name, shape in SHAPES.items() if shape.is_random}),
        applies=uses_lesson_data,
    )
    point_count: int = common.declare_point_count(200, min_count=20)
    noise: float = common.declare_noise(0.1)
    test_share: float = common.declare_test_fraction(0.0)
    standardise: bool = common.declare_standardise()
    data_seed: int = common.declare_data_seed(
        lambda settings: uses_lesson_data(settings) or has_data_split(settings)
    )

    @property
    def hidden_sizes(self) -> tuple[int, ...]:  # type: ignore[override]
        """Return the number of units in each hidden layer."""
        return (self.width,) * self.depth
