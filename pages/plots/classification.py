"""Draw a classifier's decision regions, confusion matrix and recalls."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from data.dataset import Dataset, DataSplit
from engine.arrays import Array, Indices
from engine.formatting import format_percent
from engine.inspection import compute_recalls
from engine.losses import to_class_logits
from pages.charts.axes import Axis
from pages.charts.palette import (
    BLUE,
    FOREGROUND_COLOUR,
    MUTED_COLOUR,
    RED,
    TEAL,
    Style,
    get_series_style,
)
from pages.charts.raster import build_alpha_palette, compute_palette_indices, encode_indexed_png
from pages.charts.scene import Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.model import Model
from pages.experiments.results import RunResult
from pages.text.escaping import truncate_text

from .descriptions import describe_regions, list_values
from .scatter import get_visible_splits, sample_row_indices
from .surfaces import compute_contour_lines

_CONFUSION_PALETTE = build_alpha_palette([BLUE, RED], max_opacity=0.6)
_MAX_COLOURED_CLASS_COUNT = 6  # with more classes, all recall bars have one colour


@np.errstate(all="ignore")
def format_frame_accuracies(result: RunResult, params: Array) -> list[str]:
    """Return, for each row of `params`, a label with the training and evaluation accuracies."""
    problems, split = result.model.problems, result.evaluation_split
    training = map(format_percent, problems[DataSplit.TRAINING].accuracy(params))
    if split == DataSplit.TRAINING:
        return [f"Training accuracy: {accuracy}" for accuracy in training]
    pairs = zip(training, map(format_percent, problems[split].accuracy(params)), strict=True)
    return [
        f"Accuracy: training {training_accuracy}, {split} {evaluation_accuracy}"
        for training_accuracy, evaluation_accuracy in pairs
    ]


def _strip_common_prefix(names: list[str]) -> list[str]:
    """Return `names` without the leading words that all of them share."""
    token_lists = [re.split(r"[ _-]", name) for name in names]
    while all(len(tokens) > 1 and tokens[0] == token_lists[0][0] for tokens in token_lists):
        token_lists = [tokens[1:] for tokens in token_lists]
    return [" ".join(tokens) for tokens in token_lists]


def _are_distinct(labels: Sequence[str]) -> bool:
    """Return whether no two of `labels` are equal."""
    return len(set(labels)) == len(labels)


def _truncate_names(names: Sequence[str], max_length: int) -> list[str]:
    if max(map(len, names)) > max_length:  # a shared prefix does not distinguish them
        names = _strip_common_prefix(list(names))
    return [
        truncate_text(name, max_length) if max_length > 2 else name[:max_length] for name in names
    ]


def _build_row_labels(names: Sequence[str], max_length: int, has_keys: bool = False) -> list[str]:
    """Return distinct labels, prefixed with A, B, … if `has_keys` or if abbreviations collide."""
    labels = _truncate_names(names, max_length)
    if not _are_distinct(labels):
        half = max_length // 2
        labels = [n if len(n) <= max_length else f"{n[:half]}…{n[-half:]}" for n in names]
    if has_keys or not _are_distinct(labels):
        return [f"{ascii_uppercase[index]}: {label}" for index, label in enumerate(labels)]
    return labels


def _build_class_axis(title: str, labels: Sequence[str]) -> Axis:
    return Axis(title, -0.5, len(labels) - 0.5, explicit_ticks=tuple(enumerate(labels)))


def _get_class_font_size(class_count: int) -> int:
    return 15 if class_count <= 6 else 12 if class_count <= 12 else 9


def draw_confusion_panel(scene: Scene, box: Box, data: Dataset, confusions: Indices) -> None:
    """Add a confusion matrix panel. `confusions` is `(frames, true class, predicted class)`."""
    class_count = len(data.class_names)
    columns = _truncate_names(data.class_names, max(2, 36 // class_count))
    has_keys = not _are_distinct(columns) or (class_count > 3 and "…" in "".join(columns))
    rows = _build_row_labels(data.class_names, 12, has_keys)
    x = _build_class_axis("Predicted class", ascii_uppercase[:class_count] if has_keys else columns)
    y = _build_class_axis("True class", rows[::-1])
    panel = scene.add_panel(box, f"Confusion matrix: {data.evaluation_split} set", x, y, grid=False)
    if scene.is_layout_pass:
        return
    # The square root makes a single misclassification visible.
    strengths = np.sqrt(confusions / np.maximum(confusions.sum(axis=-1, keepdims=True), 1))
    palette_indices = compute_palette_indices(1 - np.eye(class_count, dtype=int), strengths)[
        :, ::-1
    ]
    panel.draw_image(
        [
            encode_indexed_png(frame, _CONFUSION_PALETTE, enlarge=240 // class_count)
            for frame in palette_indices
        ]
    )
    font = _get_class_font_size(class_count)
    described = confusions[scene.playback.idle_frame]
    if (mistakes := described * (1 - np.eye(class_count, dtype=int))).any():
        true_name, predicted_name = (
            data.class_names[index] for index in divmod(int(mistakes.argmax()), class_count)
        )
        scene.observations.append(
            f"The most common mistake is to predict {predicted_name} for {true_name}: "
            f"{mistakes.max():,} of the {mistakes.sum():,} mistakes."
        )
    zero_text = "0" if class_count == 2 else ""  # zeros would crowd a larger matrix
    for true_class, predicted_class in np.argwhere(
        confusions.any(axis=0) | bool(zero_text)
    ).tolist():
        counts = [
            str(count or zero_text) for count in confusions[:, true_class, predicted_class].tolist()
        ]
        panel.draw_text(
            predicted_class,
            class_count - 1 - true_class,
            counts,
            font=font,
            bold=true_class == predicted_class,
        )


def draw_recall_panel(scene: Scene, box: Box, data: Dataset, confusions: Indices) -> None:
    """Add a panel with a bar for each class's recall. `confusions` has a matrix per frame."""
    class_count = len(data.class_names)
    x = Axis("Share predicted right", 0, 1, explicit_ticks=((0, "0"), (0.5, "50%"), (1, "100%")))
    y = _build_class_axis("", _build_row_labels(data.class_names, 8)[::-1])
    panel = scene.add_panel(box, "Recall", x, y, grid=False)
    if scene.is_layout_pass:
        return
    thickness, font = min(0.14, 0.7 / class_count), _get_class_font_size(class_count)
    recall_table = compute_recalls(confusions)
    final_recalls = ["none" if np.isnan(r) else format_percent(r) for r in recall_table[-1]]
    scene.observations.append(list_values("Recall by class", data.class_names, final_recalls))
    for index, recalls in enumerate(recall_table.T):
        height = class_count - 1 - index
        if np.isnan(recalls[0]):
            panel.draw_text(
                0, height, "no points", colour=MUTED_COLOUR, align="left", dx=5, font=font
            )
            continue
        colour = (
            get_series_style(index).colour if class_count <= _MAX_COLOURED_CLASS_COUNT else TEAL
        )
        bars = np.column_stack([np.zeros_like(recalls), recalls])
        panel.draw_line(bars, height, Style(colour, thickness, opacity=0.5, is_width_relative=True))
        labels = [format_percent(recall) for recall in recalls]
        panel.draw_text(
            0, height, labels, colour=FOREGROUND_COLOUR, align="left", dx=5, font=font, bold=True
        )


FINAL_GRID_SIZE, FRAME_GRID_SIZE, _SWEEP_GRID_SIZE = 400, 48, 120
MISCLASSIFIED_STYLE = Style(FOREGROUND_COLOUR, hollow=True, width=1.4, size=190, opacity=0.75)
BOUNDARY_STYLE = Style(FOREGROUND_COLOUR, width=1.8, opacity=0.85)
_MAX_ASPECT_RATIO, _MAX_SPAN_RATIO = 1.3, 3  # of the panel; between the two features' ranges
_MARGIN_FRACTION = 0.08  # of the data's range, which on the lesson's moons is about 0.3


def build_feature_axes(data: Dataset) -> tuple[Axis, Axis]:
    """Return axes for the first two features, with equal scales if their ranges are similar."""
    points = data.all_x
    x, y = (Axis.from_values(data.feature_names[i], points[:, i], _MARGIN_FRACTION) for i in (0, 1))
    width, height = x.high - x.low, y.high - y.low
    if max(width / height, height / width) > _MAX_SPAN_RATIO:  # the features have different units
        return x, y
    return x.with_span(max(width, height)), y.with_span(max(height, width / _MAX_ASPECT_RATIO))


def compute_aspect_ratio(x: Axis, y: Axis) -> float:
    """Return the aspect ratio that gives `x` and `y` equal scales, or 1 if it would be extreme."""
    ratio = (x.high - x.low) / (y.high - y.low)
    return ratio if 1 / _MAX_SPAN_RATIO <= ratio <= _MAX_SPAN_RATIO else 1


def build_grid_points(x: Axis, y: Axis, grid_size: int) -> Array:
    """Return the `(grid_size², 2)` points of a grid that spans both axes, bottom row first."""
    xs, ys = np.meshgrid(
        np.linspace(x.low, x.high, grid_size), np.linspace(y.low, y.high, grid_size)
    )
    return np.column_stack([xs.ravel(), ys.ravel()])


def compute_logit_maps(model: Model, params: Array, x: Axis, y: Axis, grid_size: int) -> Array:
    """Return the logits on a grid, with shape `(len(params), classes, grid_size, grid_size)`."""
    logits = to_class_logits(model.compute_outputs(params, build_grid_points(x, y, grid_size)))
    return np.nan_to_num(logits.swapaxes(1, 2).reshape(len(params), -1, grid_size, grid_size))


@np.errstate(all="ignore")
def compute_frame_logit_maps(model: Model, params: Array, panel: Panel) -> list[Array]:
    """Return a logit map per row of `params`: fine for the last frame, and coarse for the rest."""
    x, y = panel.x, panel.y
    final_grid_size = FINAL_GRID_SIZE if model.objective.n_params < 10_000 else FINAL_GRID_SIZE // 2
    if panel.scene.sweep_context:
        final_grid_size = _SWEEP_GRID_SIZE
    coarse_maps = (
        list(compute_logit_maps(model, params[:-1], x, y, FRAME_GRID_SIZE))
        if len(params) > 1
        else []
    )
    return [*coarse_maps, *compute_logit_maps(model, params[-1:], x, y, final_grid_size)]


@np.errstate(all="ignore")
def draw_decision_regions(
    panel: Panel, maps: Sequence[Array], class_names: Sequence[str], hard: bool
) -> None:
    """Draw the predicted class and the decision boundary from each frame's logits in `maps`.

    Opacity shows the prediction's confidence, unless `hard` is true.
    """
    class_count = len(maps[0])
    palette = build_alpha_palette(
        [get_series_style(i).colour for i in range(class_count)], max_opacity=0.34
    )
    images = []
    for logits in maps:
        if hard and logits.shape[-1] == FRAME_GRID_SIZE:
            logits = _upsample_bilinear(logits, 3)  # hard edges would look jagged
        max_logits = logits.max(axis=0)
        predicted_class = np.zeros(max_logits.shape, np.uint8)
        for index in range(
            1, class_count
        ):  # argmax along the first axis takes several times as long
            predicted_class[logits[index] == max_logits] = index
        probability = 1 / np.exp(logits - max_logits).sum(axis=0)
        confidence = (probability - 1 / class_count) / (1 - 1 / class_count)
        images.append(
            encode_indexed_png(
                compute_palette_indices(
                    predicted_class, 0.7 * (confidence > 0) if hard else confidence
                ),
                palette,
            )
        )
    panel.draw_image(images)
    xs, ys = zip(
        *(compute_decision_boundary(logits, panel.x, panel.y) for logits in maps), strict=True
    )
    panel.draw_line(list(xs), list(ys), BOUNDARY_STYLE)
    boundary = np.c_[panel.x.normalise_values(xs[-1]), panel.y.normalise_values(ys[-1])]
    description = describe_regions(maps[-1], boundary, class_names)
    panel.scene.observations.append(f"{panel.name}. {description}")


@np.errstate(all="ignore")
def compute_decision_boundary(logits: Array, x: Axis, y: Axis) -> tuple[Array, Array]:
    """Return the polyline on which the two largest `logits` are equal, with NaN at gaps."""
    stride = 3 if logits.shape[-1] == FINAL_GRID_SIZE else 1  # 399 divides by 3, so edges are kept
    logits = logits[:, ::stride, ::stride].astype(float)
    margins = (logits[i] - np.delete(logits, i, axis=0).max(axis=0) for i in range(1, len(logits)))
    xs, ys = zip(*(compute_contour_lines(margin, x, y, [0.0]) for margin in margins), strict=True)
    return np.concatenate(xs), np.concatenate(ys)


def _upsample_bilinear(maps: Array, factor: int) -> Array:
    grid_size = maps.shape[-1]
    positions = np.linspace(0, grid_size - 1, grid_size * factor)
    weights = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(grid_size))).astype(
        maps.dtype
    )
    return np.asarray(weights @ maps @ weights.T)


def select_visible_points(
    data: Dataset, added_count: int = 0
) -> tuple[Array, np.ndarray, np.ndarray]:
    """Return a sample of points to draw, their classes, and a mask of the evaluation points.

    The last `added_count` training points were added by the user, and are always included.
    """
    first_added = len(data.y) - added_count
    rows = np.append(sample_row_indices(first_added), np.arange(first_added, len(data.y)))
    x, y = data.x[rows], data.y[rows]
    for split, points in get_visible_splits(data).items():
        if split != DataSplit.TRAINING:
            sampled_rows = sample_row_indices(len(points.y))
            x, y = np.vstack([x, points.x[sampled_rows]]), np.append(y, points.y[sampled_rows])
    return x, y, np.arange(len(y)) >= len(rows)


def add_class_legend(scene: Scene, data: Dataset) -> None:
    """Add a legend entry for each class, and one for evaluation points if there are any."""
    for index, name in enumerate(data.class_names):
        scene.add_legend_entry(name[:24], get_series_style(index))
    if data.evaluation_split != DataSplit.TRAINING:
        hollow = Style(MUTED_COLOUR, hollow=True, width=1.5, shape="triangle-up")
        scene.add_legend_entry(f"Hollow: {data.evaluation_split}", hollow)


def draw_class_points(
    panel: Panel, points: Array, classes: np.ndarray, is_evaluation: np.ndarray
) -> None:
    """Draw `points` in their classes' styles, hollow where `is_evaluation` is true.

    `points` is `(n, 2)`, or `(frames, n, 2)` if they are animated.
    """
    size = 52 if len(classes) <= 300 else 30
    if len(classes) < 20:
        size = 160
    for index in np.unique(classes):
        for is_hollow in np.unique(is_evaluation):
            group = points[..., (classes == index) & (is_evaluation == is_hollow), :]
            style = get_series_style(index).copy_with(size=size, hollow=bool(is_hollow), width=1.5)
            panel.draw_dots(group[..., 0], group[..., 1], style)
