"""Declare this topic's settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from data.generators.shapes import SHAPES, make_shape
from engine.arrays import Array
from engine.formatting import format_count
from pages.charts.palette import get_series_style
from pages.charts.raster import encode_data_url
from pages.settings import common
from pages.settings.common import COORDINATE_FIELD, NETWORK_VIEWS, has_data_split, uses_lesson_data
from pages.settings.field import (
    ControlGroup,
    InitialValue,
    PipelineStage,
    RateChange,
    declare_setting,
)
from pages.settings.field_types import (
    BooleanField,
    ChoiceField,
    ListField,
    NumberField,
    RecordField,
    SubsetField,
    get_option_labels,
)
from pages.settings.sources import TableRequirements

_THUMBNAIL_SIDE_PIXELS = 96


@cache
def build_shape_thumbnail(name: str) -> str:
    """Return the data URL of a small scatter plot of the shape `name`."""
    data = make_shape(name, points=160, noise=0.08)
    low, high = data.x.min(axis=0), data.x.max(axis=0)
    radius = 11 if len(data.y) < 20 else 3
    positions = 0.5 + (data.x - (low + high) / 2) / (high - low).max() * [1, -1] * (
        0.6 if radius > 3 else 0.9
    )
    image = Image.new("RGBA", (_THUMBNAIL_SIDE_PIXELS, _THUMBNAIL_SIDE_PIXELS))
    canvas = ImageDraw.Draw(image)
    for (x, y), label in zip(positions * _THUMBNAIL_SIDE_PIXELS, data.y, strict=True):
        canvas.ellipse(
            (x - radius, y - radius, x + radius, y + radius), get_series_style(label).colour
        )
    return encode_data_url(image.quantize(4))


TABLE_REQUIREMENTS = TableRequirements(
    min_feature_count=2, max_feature_count=2, is_classification=True
)

MAX_CLASS_COUNT, MAX_ADDED_POINT_COUNT = 6, 60


@dataclass(frozen=True)
class InputFeature:
    """A network input that is computed from the coordinates x1 and x2."""

    label: str
    code: str  # in Python, for exported scripts
    compute_values: Callable[[Array, Array], Array]


INPUT_FEATURES = {
    "x1": InputFeature("x₁", "x1", lambda x1, x2: x1),
    "x2": InputFeature("x₂", "x2", lambda x1, x2: x2),
    "x1_2": InputFeature("x₁²", "x1**2", lambda x1, x2: x1**2),
    "x2_2": InputFeature("x₂²", "x2**2", lambda x1, x2: x2**2),
    "x1x2": InputFeature("x₁x₂", "x1 * x2", lambda x1, x2: x1 * x2),
    "sin1": InputFeature("sin x₁", "np.sin(x1)", lambda x1, x2: np.sin(x1)),
    "sin2": InputFeature("sin x₂", "np.sin(x2)", lambda x1, x2: np.sin(x2)),
}
VIEWS = {"regions": "Decision regions", **NETWORK_VIEWS, "bend": "The last hidden layer's view"}


class AddedPoint(NamedTuple):
    """A training point that the user added by clicking. `label` is its class index."""

    x1: float
    x2: float
    label: int


class _PointListField(ListField):
    """A list field that displays only its point count."""

    def format_value(self, value: tuple[AddedPoint, ...]) -> str:
        return format_count(len(value), "point")


def _is_view_available(settings: Settings, view: str) -> bool:
    """Return whether `view` can be drawn. "bend" needs a last hidden layer of 2 units."""
    return view != "bend" or settings.hidden_sizes[-1:] == (2,)


def _uses_random_shape(settings: Settings) -> bool:
    """Return whether the data is a generated shape with randomly sampled points."""
    return uses_lesson_data(settings) and SHAPES[settings.shape].is_random


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    source: str = common.declare_data_source(TABLE_REQUIREMENTS)
    columns: tuple[int, ...] = common.declare_columns()
    shape: str = common.declare_data_setting(
        "moons",
        "Shape",
        "How the classes lie in the plane.",
        ChoiceField(get_option_labels(SHAPES), get_thumbnail_url=build_shape_thumbnail),
        group=ControlGroup.MAIN,
        applies=uses_lesson_data,
    )
    test_share: float = common.declare_test_fraction(0.0, group=ControlGroup.MAIN)
    hidden_sizes: tuple[int, ...] = common.declare_hidden_layers((100,), max_width=128, max_depth=6)
    activation: str = common.declare_activation("relu")
    optimizer: str = common.declare_optimizer()
    learning_rate: float = common.declare_learning_rate(0.07)
    epochs: int = common.declare_epoch_count(1000, 10_000)
    view: str = common.declare_view(VIEWS, _is_view_available)
    backprop_step: int = common.declare_backprop_step()
    backprop_example: int = common.declare_backprop_example()
    features: tuple[str, ...] = declare_setting(
        ("x1", "x2"),
        "Input features",
        "What the network is given. The right features can do a hidden layer's work.",
        SubsetField(
            ChoiceField(get_option_labels(INPUT_FEATURES)),
            max_count=len(INPUT_FEATURES),
            min_count=1,
        ),
        group=ControlGroup.NETWORK,
    )
    initialisation: str = common.declare_initialisation("glorot")
    init_scale: float = common.declare_init_scale()
    initial_values: tuple[InitialValue, ...] = common.declare_initial_values()
    batch_size: int = common.declare_batch_size()
    sampling: str = common.declare_sampling("shuffle")
    schedule: str = common.declare_schedule()
    schedule_period: int = common.declare_restart_period("Length of the schedule, in epochs")
    warmup_steps: int = common.declare_warmup()
    learning_rate_changes: tuple[RateChange, ...] = common.declare_rate_changes()
    l1: float = common.declare_l1()
    l2: float = common.declare_l2()
    dropout: float = common.declare_dropout()
    class_weights: bool = common.declare_class_weights()
    seed: int = common.declare_seed()
    class_count: int = common.declare_data_setting(
        2,
        "Classes",
        "How many classes to make.",
        NumberField(2, MAX_CLASS_COUNT, step=1, is_integer=True),
        applies=lambda settings: (
            uses_lesson_data(settings) and SHAPES[settings.shape].is_multiclass
        ),
        link_id="classes",
    )
    point_count: int = common.declare_point_count(200, min_count=12, applies=_uses_random_shape)
    noise: float = common.declare_noise(0.2, _uses_random_shape)
    validation_share: float = common.declare_validation_fraction()
    patience: int = common.declare_patience("Early stopping: patience, in epochs")
    standardise: bool = common.declare_standardise()
    data_seed: int = common.declare_data_seed(
        lambda settings: _uses_random_shape(settings) or has_data_split(settings)
    )
    added_points: tuple[AddedPoint, ...] = declare_setting(
        (),
        "Added points",
        "Training points put in by clicking.",
        _PointListField(
            RecordField(
                AddedPoint,
                (
                    COORDINATE_FIELD,
                    COORDINATE_FIELD,
                    NumberField(0, MAX_CLASS_COUNT - 1, is_integer=True),
                ),
            ),
            max_count=MAX_ADDED_POINT_COUNT,
        ),
        group=ControlGroup.ELSEWHERE,
        link_id="added",
    )
    show_hard_regions: bool = declare_setting(
        False,
        "Hard regions",
        "Colour by the winning class, not by its probability.",
        BooleanField(),
        group=ControlGroup.DISPLAY,
        stage=PipelineStage.DISPLAY,
        link_id="hard",
    )
    show_mistakes: bool = declare_setting(
        True,
        "Mark mistakes",
        "Draw a ring round each misclassified point.",
        BooleanField(),
        group=ControlGroup.DISPLAY,
        stage=PipelineStage.DISPLAY,
        link_id="mistakes",
    )
    probe_point: tuple[float, ...] = declare_setting(
        (),
        "Chosen point",
        "The point to classify.",
        ListField(COORDINATE_FIELD, max_count=2),
        group=ControlGroup.ELSEWHERE,
        stage=PipelineStage.DISPLAY,
        link_id="probe",
    )

    @property
    def input_ids(self) -> tuple[int, ...]:
        """Return each selected feature's 1-based position in `INPUT_FEATURES`."""
        return tuple(list(INPUT_FEATURES).index(name) + 1 for name in self.features)
