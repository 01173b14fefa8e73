"""Draw a linear classifier on its data: as a sigmoid, or as lines in the plane of two features."""

import numpy as np

from data.dataset import Dataset
from engine.arrays import Array, Indices, Mask
from engine.losses import sigmoid
from pages.charts.axes import Axis
from pages.charts.scene import MarkText, Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.model import Model
from pages.plots import classification
from pages.plots.surfaces import get_axis_spans
from pages.text.escaping import truncate_text

_CURVE_POINT_COUNT = 121


def add_probability_panel(
    scene: Scene, box: Box, title: MarkText, data: Dataset, x: Axis, margin: float = 0.08
) -> Panel:
    """Add a panel of the positive class's probability against `x`, with `margin` around 0 to 1."""
    y = Axis(
        f"Probability of {truncate_text(data.class_names[1], 16)}",
        -margin,
        1 + margin,
        explicit_ticks=((0, "0"), (0.5, "0.5"), (1, "1")),
    )
    return scene.add_panel(box, title, x, y)


def draw_labels(panel: Panel, x: Array, labels: Indices, is_evaluation: Mask) -> None:
    """Draw a point at each of `x`, at the height of its label."""
    classification.draw_class_points(panel, np.c_[x, labels], labels, is_evaluation)


def sample_axis(axis: Axis) -> Array:
    """Return evenly spaced values that span `axis`."""
    return np.linspace(axis.low, axis.high, _CURVE_POINT_COUNT)


def compute_probabilities(model: Model, params: Array, x: Array) -> Array:
    """Return `(len(params), len(x))` probabilities, for a binary `model` of one feature."""
    return sigmoid(model.predict(params, x[:, None])[..., 0])


@np.errstate(all="ignore")
def compute_logit_lines(
    panel: Panel, coefficients: Array, logits: Array | float
) -> tuple[Array, Array]:
    """Return the `(frames, 2)` x and y of the ends of each line b + w·x = logit across `panel`.

    `coefficients` is `(frames or 1, 3)`, and holds b and then w. A line is NaN where w is zero.
    """
    spans = get_axis_spans(panel)
    centre = np.array([panel.x.low, panel.y.low]) + spans / 2
    bias, weights = coefficients[:, 0], coefficients[:, 1:]
    # In fractions of the panel, a line's direction and its distance from the centre are isotropic.
    slope = np.linalg.norm(weights * spans, axis=1)
    normal = weights * spans / slope[:, None]
    midpoint = ((logits - bias - weights @ centre) / slope)[:, None] * normal
    direction = normal[:, ::-1] * [1, -1]
    ends = centre + spans * np.stack([midpoint - direction, midpoint + direction], axis=1)
    return ends[..., 0], ends[..., 1]


def add_feature_panel(scene: Scene, box: Box, title: MarkText, data: Dataset) -> Panel:
    """Add a panel whose axes are the two features of `data`."""
    x, y = classification.build_feature_axes(data)
    aspect = classification.compute_aspect_ratio(x, y)
    return scene.add_panel(box, title, x, y, aspect=aspect, grid=False)
