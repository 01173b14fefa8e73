"""Draw this topic's scenes from its results."""

import math
from dataclasses import dataclass, replace

import numpy as np

from data.generators.classics import DIGIT_SIDE_PIXELS
from engine.arrays import Array
from engine.bias_variance import decompose_error
from engine.formatting import format_number
from engine.inspection import compute_confusion_matrices
from pages.charts.axes import Axis
from pages.charts.palette import (
    BLUE,
    FOREGROUND_COLOUR,
    GREEN,
    GUIDE_STYLE,
    NEGATIVE_COLOUR,
    ORANGE,
    PINNED_STYLE,
    POSITIVE_COLOUR,
    RED,
    TEXT_ONLY_STYLE,
    Style,
)
from pages.charts.raster import build_alpha_palette, compute_palette_indices, encode_indexed_png
from pages.charts.scene import Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import ExperimentResult
from pages.plots import classification
from pages.plots.classification import (
    draw_confusion_panel,
    draw_recall_panel,
    format_frame_accuracies,
)
from pages.plots.curves import (
    SPLIT_STYLES,
    Curve,
    build_split_curves,
    compute_loss_axis_decades,
    draw_curves_panel,
    draw_pinned_fit,
)
from pages.plots.descriptions import describe_shape, list_values
from pages.plots.scatter import (
    add_point_legend,
    add_sample_size_legend,
    draw_data_points,
    get_visible_splits,
    sample_row_indices,
)
from pages.plots.timeline import Timeline

from .report import (
    ERROR_COMPONENTS,
    EVALUATION_POINTS,
    evaluate_true_curve,
    find_zero_weights,
    predict_sample_fits,
)
from .settings import Settings

_DRAWN_POINT_SLICE = slice(None, None, 3)  # of EVALUATION_POINTS
_SAMPLE_FIT_STYLE, _MEAN_FIT_STYLE = Style(ORANGE, width=1, opacity=0.45), Style(BLUE, width=3.5)


def draw_bias_variance_scene(experiment: ExperimentResult[Settings]) -> Scene:
    """Return a scene of the fits to all samples, beside the components of their expected loss."""
    (result,), true_values = experiment.auxiliary_results, evaluate_true_curve(experiment)
    timeline = Timeline.from_results([result], "epochs", experiment.sweep_context)
    description = "Fits to many samples, and their mean, beside the parts of their expected loss."
    scene = timeline.create_scene(description, [result])
    records, frames = timeline.find_distinct_records(result)
    fits = predict_sample_fits(experiment, records)

    y = Axis.from_values(experiment.data.target_name, true_values, 0.6)
    title = f"Fits to {result.config.run_count} fresh samples"
    # A sweep plots the error components in its own panel.
    box = (0, 0, 1 if experiment.sweep_context else 0.56, 1)
    panel = scene.add_panel(box, title, Axis("x", 0, 1), y)
    xs, drawn_fits = EVALUATION_POINTS[_DRAWN_POINT_SLICE, 0], fits[frames][..., _DRAWN_POINT_SLICE]
    nan_separated_fits = np.pad(drawn_fits, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    panel.draw_line(
        np.tile(np.append(xs, np.nan), result.config.run_count),
        nan_separated_fits.reshape(len(drawn_fits), -1),
        _SAMPLE_FIT_STYLE,
    )
    panel.draw_line(xs, drawn_fits.mean(axis=1), _MEAN_FIT_STYLE)
    panel.draw_line(
        EVALUATION_POINTS[:, 0],
        true_values,
        GUIDE_STYLE.copy_with(colour=FOREGROUND_COLOUR, width=2),
    )
    scene.observations += [
        describe_shape("The true curve", EVALUATION_POINTS[:, 0], true_values),
        describe_shape("The mean of the fits", xs, drawn_fits[-1].mean(axis=0)),
    ]
    scene.add_legend_entry("Their mean", _MEAN_FIT_STYLE.copy_with(shape="stroke"))
    scene.add_legend_entry("The true curve", GUIDE_STYLE.copy_with(colour=FOREGROUND_COLOUR))
    if experiment.sweep_context:
        return scene

    decompositions = [
        decompose_error(record_fits, true_values, experiment.settings.noise) for record_fits in fits
    ]
    epochs, diverging_mask = (
        result.compute_progress("epochs")[records],
        np.array([result.diverging_mask.any()]),
    )
    curves = [
        Curve(
            label.capitalize(),
            style,
            epochs,
            np.c_[[getattr(decomposition, key) for decomposition in decompositions]],
            diverging_mask,
        )
        for key, (label, style) in ERROR_COMPONENTS.items()
    ]
    title = "Expected loss = bias² + variance + noise"
    draw_curves_panel(
        scene,
        (0.56, 0, 1, 1),
        title,
        "Loss",
        timeline,
        curves,
        max_decade_count=3,
        labelling="ends",
    )
    return scene


# Entry 0 is transparent, for the gaps. The rest go from white to black, in both themes.
_DIGIT_PALETTE = bytes(4) + bytes(
    part for grey in range(245, 0, -15) for part in (grey, grey, grey, 255)
)
_WEIGHT_PALETTE = build_alpha_palette([NEGATIVE_COLOUR, POSITIVE_COLOUR], max_opacity=0.95)
_SMALL_GRID_IMAGE_COUNT, _MAX_MISTAKE_COUNT, _MAX_UNIT_COUNT = 10, 24, 32
_UPSCALE_FACTOR = 6  # image pixels per digit pixel, since browsers blur upscaled images


@dataclass(frozen=True)
class _ImageGrid:
    """A grid of digit-sized images, indexed from the top left. `gap_below` is in pixels."""

    count: int
    columns: int
    gap_below: int

    @property
    def width(self) -> int:
        """Return the grid's width in pixels."""
        return self.columns * (DIGIT_SIDE_PIXELS + 1)

    @property
    def height(self) -> int:
        """Return the grid's height in pixels, including the gaps for captions."""
        return math.ceil(self.count / self.columns) * (DIGIT_SIDE_PIXELS + self.gap_below)

    def get_corner(self, index: int) -> tuple[int, int]:
        """Return the left and bottom coordinates of image `index`."""
        row, column = divmod(index, self.columns)
        return column * (DIGIT_SIDE_PIXELS + 1), self.height - row * (
            DIGIT_SIDE_PIXELS + self.gap_below
        ) - DIGIT_SIDE_PIXELS

    def add_panel(self, scene: Scene, box: Box, title: str | list[str]) -> Panel:
        """Add an unframed panel with the grid's aspect ratio to `scene`, and return it."""
        x, y = (
            Axis("", 0, self.width, explicit_ticks=()),
            Axis("", 0, self.height, explicit_ticks=()),
        )
        aspect = self.width / self.height
        return scene.add_panel(box, title, x, y, aspect=aspect, framed=False, is_expandable=False)

    def encode_image(self, palette_indices: np.ndarray, palette: bytes) -> str:
        """Return the grid as a PNG data URL. `palette_indices` has one row per image."""
        canvas = np.zeros((self.height, self.width), np.uint8)
        for index, pixels in enumerate(palette_indices):
            left, bottom = self.get_corner(index)
            canvas[bottom : bottom + DIGIT_SIDE_PIXELS, left : left + DIGIT_SIDE_PIXELS] = (
                pixels.reshape(DIGIT_SIDE_PIXELS, DIGIT_SIDE_PIXELS)[::-1]
            )
        return encode_indexed_png(canvas, palette, _UPSCALE_FACTOR)


@np.errstate(all="ignore")
def draw_misclassified_panel(
    scene: Scene, box: Box, experiment: ExperimentResult[Settings], params: Array
) -> None:
    """Draw the evaluation split's misclassified digits, for each frame of `params`."""
    data, part = experiment.data, experiment.data.evaluation_split
    x, y = data.splits[part]
    predictions = experiment.main_result.model.compute_outputs(params, x).argmax(axis=-1)
    misclassified_rows = [np.flatnonzero(predicted != y) for predicted in predictions]
    titles = [f"{len(rows):,} of {len(y):,} {part} digits are wrong" for rows in misclassified_rows]
    grid = _ImageGrid(_MAX_MISTAKE_COUNT, columns=8, gap_below=4)
    if len(misclassified_rows[-1]) <= _SMALL_GRID_IMAGE_COUNT and not experiment.sweep_context:
        grid = _ImageGrid(_SMALL_GRID_IMAGE_COUNT, columns=5, gap_below=3)
    panel = grid.add_panel(scene, box, titles)
    if scene.is_layout_pass:
        return
    shown_rows = [rows[: grid.count] for rows in misclassified_rows]
    mistakes = "".join(
        f" One {y[row]} is read as {predictions[-1, row]}." for row in shown_rows[-1]
    )
    scene.observations.append(f"{titles[-1]}.{mistakes}")
    panel.draw_image(
        [grid.encode_image(1 + np.rint(16 * x[rows]), _DIGIT_PALETTE) for rows in shown_rows]
    )
    for index in range(max(map(len, shown_rows))):
        captions = [
            f"{y[rows[index]]} → {predicted[rows[index]]}" if index < len(rows) else ""
            for rows, predicted in zip(shown_rows, predictions, strict=True)
        ]
        left, bottom = grid.get_corner(index)
        panel.draw_text(left + DIGIT_SIDE_PIXELS / 2, bottom - 1.7, captions, font=15, bold=True)
    scene.add_legend_entry(
        f"True class → predicted class, for up to {grid.count} mistakes", TEXT_ONLY_STYLE
    )


@np.errstate(all="ignore")
def draw_weights_panel(
    scene: Scene, box: Box, experiment: ExperimentResult[Settings], params: Array
) -> None:
    """Draw each first-layer unit's weights as an image, for each frame of `params`."""
    network = experiment.main_result.model.problem.network
    (weights, _), *_ = network.unpack(params)
    unit_count = weights.shape[1]
    units_by_norm = np.argsort(-np.linalg.norm(weights[-1], axis=1), kind="stable")
    shown_units = np.sort(units_by_norm[:_MAX_UNIT_COUNT])
    if not network.hidden:
        title, grid = (
            "The weights of each digit's output",
            _ImageGrid(unit_count, columns=5, gap_below=3),
        )
    else:
        title = "Each unit's weights, as an image"
        if unit_count > _MAX_UNIT_COUNT:
            title = f"The {_MAX_UNIT_COUNT} of {unit_count} units with the largest weights"
        grid = _ImageGrid(_MAX_UNIT_COUNT, columns=8, gap_below=1)
    panel = grid.add_panel(scene, box, title)
    if scene.is_layout_pass:
        return
    shown_weights = weights[:, shown_units]
    # All units share one scale, so that weights which L2 shrank to zero appear blank.
    strengths = np.abs(shown_weights) / np.percentile(
        np.abs(shown_weights), 99, axis=(1, 2), keepdims=True
    )
    panel.draw_image(
        [
            grid.encode_image(frame, _WEIGHT_PALETTE)
            for frame in compute_palette_indices(shown_weights > 0, strengths)
        ]
    )
    for digit in range(unit_count if not network.hidden else 0):
        left, bottom = grid.get_corner(digit)
        panel.draw_text(left + DIGIT_SIDE_PIXELS / 2, bottom - 1.3, str(digit), font=16, bold=True)
    scene.add_legend_entry("Purple: a positive weight. Grey: a negative one", TEXT_ONLY_STYLE)


_FIT_STYLE = Style(BLUE, width=3.2)
_LAST_FIT_STYLE = Style(RED, width=1.5, opacity=0.7)
_WEIGHT_STYLE = Style(GREEN, width=3, size=60)
_ZERO_WEIGHT_STYLE = _WEIGHT_STYLE.copy_with(width=1.5, hollow=True)
_MAX_REGION_CLASS_COUNT = 6


def draw_scene(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> Scene:
    """Return the scene of the selected view, with `pinned` drawn for comparison."""
    settings, main_result, data = experiment.settings, experiment.main_result, experiment.data
    if settings.view == "samples":
        return draw_bias_variance_scene(experiment)
    timeline = Timeline.from_results([main_result], "epochs", experiment.sweep_context)
    params = timeline.get_frame_params(main_result)
    scene = timeline.create_scene(
        "What the model has learned, beside its loss by epoch.", [main_result]
    )
    if data.class_names:
        scene.add_legend_entry(format_frame_accuracies(main_result, params), TEXT_ONLY_STYLE)

    split = 0.72 if experiment.sweep_context else 0.62 if data.class_names else 0.56
    box = (0, 0, split, 1)
    if pinned and pinned.main_result.model.problem.loss_name != main_result.model.problem.loss_name:
        scene.add_legend_entry("Pinned: not drawn, as its loss is of another kind", TEXT_ONLY_STYLE)
        pinned = None
    if settings.view == "mistakes":
        draw_misclassified_panel(scene, box, experiment, params)
    elif settings.view == "weights":
        draw_weights_panel(scene, box, experiment, params)
    elif settings.view == "coefficients":
        split = 0.72
        _draw_coefficients_panel(scene, (0, 0, split / 2, 1), experiment, params)
        _draw_fit_panel(scene, (split / 2, 0, split, 1), experiment, params, pinned)
    elif data.class_names:
        _draw_classification_panels(scene, split, experiment, params)
    elif data.x.shape[1] == 1:
        _draw_fit_panel(scene, box, experiment, params, pinned)
    else:
        _draw_predicted_against_true(scene, box, experiment, params)

    title, curves = (
        "Weighted loss" if settings.class_weights else "Loss",
        build_split_curves(main_result, pinned, "epochs"),
    )
    decades = compute_loss_axis_decades([main_result])
    draw_curves_panel(
        scene,
        (split, 0, 1, 1),
        title,
        "Loss",
        timeline,
        curves,
        max_decade_count=decades,
        labelling="ends",
    )
    return scene


def _draw_fit_panel(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    params: Array,
    pinned: ExperimentResult[Settings] | None,
) -> None:
    """Draw the fitted curve over the data, with any true, pinned and pre-rollback curves."""
    data, main_result = experiment.data, experiment.main_result
    x = Axis.from_values(data.feature_names[0], data.all_x, 0.02)
    panel = scene.add_panel(box, "The fit", x, Axis.from_values(data.target_name, data.all_y, 0.15))
    xs = np.linspace(data.all_x.min(), data.all_x.max(), 161)

    def predict_curve(source: ExperimentResult[Settings], weights: Array) -> Array:
        return source.main_result.model.predict(weights, xs[:, None])[..., 0]

    draw_data_points(panel, data)
    add_point_legend(scene, data)
    if data.true_function:
        true_values = data.true_function(xs[:, None])
        panel.draw_line(xs, true_values, GUIDE_STYLE)
        scene.observations.append(describe_shape("The true curve", xs, true_values))
        scene.add_legend_entry("The true curve", GUIDE_STYLE)
    if pinned and pinned.data.feature_names == data.feature_names and not pinned.data.class_names:
        draw_pinned_fit(
            panel, xs, predict_curve(pinned, pinned.main_result.run.final_params)[0], PINNED_STYLE
        )
    if (full_result := main_result.before_rollback) and full_result.run.steps[
        -1
    ] > main_result.run.steps[-1]:
        panel.draw_line(
            xs, predict_curve(experiment, full_result.run.final_params)[0], _LAST_FIT_STYLE
        )
        last_epoch = full_result.compute_progress("epochs")[-1]
        scene.add_legend_entry(
            f"The fit at epoch {last_epoch:,.0f}", _LAST_FIT_STYLE.copy_with(shape="stroke")
        )
    fits = predict_curve(experiment, params)
    panel.draw_line(xs, fits, _FIT_STYLE)
    scene.observations.append(describe_shape("The fit", xs, fits[-1]))
    scene.add_legend_entry("The fit", _FIT_STYLE.copy_with(shape="stroke"))


def _draw_coefficients_panel(
    scene: Scene, box: Box, experiment: ExperimentResult[Settings], params: Array
) -> None:
    """Draw a bar for each weight of a polynomial, or a ring at zero, for each frame of `params`."""
    weights = params[:, :-1]  # the bias is last
    degrees, is_zero = np.arange(1, weights.shape[1] + 1), find_zero_weights(weights)
    shown_weights = weights[0] if experiment.main_result.diverging_mask[0] else weights[[0, -1]]
    x = Axis("Legendre polynomial, by degree", 0.3, len(degrees) + 0.7, has_integer_ticks=True)
    y = Axis.from_values("Weight", np.append(shown_weights, 0))
    titles = [f"{count} of {len(degrees)} weights at zero" for count in is_zero.sum(axis=1)]
    panel = scene.add_panel(box, titles, x, y)
    bars = np.stack(np.broadcast_arrays(0, weights, np.nan), axis=-1).reshape(len(weights), -1)
    panel.draw_line(degrees.repeat(3), bars, _WEIGHT_STYLE)
    panel.draw_dots(degrees, np.where(is_zero, np.nan, weights), _WEIGHT_STYLE)
    panel.draw_dots(degrees, np.where(is_zero, 0, np.nan), _ZERO_WEIGHT_STYLE)
    weight_texts = [format_number(weight) for weight in np.where(is_zero, 0, weights)[-1]]
    scene.observations.append(
        list_values("Weight by degree", list(map(str, degrees)), weight_texts)
    )


def _draw_predicted_against_true(
    scene: Scene, box: Box, experiment: ExperimentResult[Settings], params: Array
) -> None:
    """Draw a scatter plot of predicted against true targets, for each visible split."""
    data = experiment.data
    true_axis = Axis.from_values(data.target_name, data.all_y)
    panel = scene.add_panel(
        box, "Predicted against true values", true_axis, replace(true_axis, title="Predicted")
    )
    panel.draw_line([true_axis.low, true_axis.high], [true_axis.low, true_axis.high], GUIDE_STYLE)
    for part, (x, y) in get_visible_splits(data).items():
        rows = sample_row_indices(len(y), 150)
        predicted = experiment.main_result.model.predict(params, x[rows])[..., 0]
        panel.draw_dots(
            y[rows], predicted, SPLIT_STYLES[part].copy_with(size=30, opacity=0.65, width=1.3)
        )
        if len(rows) < len(y):
            scene.add_legend_entry(
                f"{len(rows)} of {len(y):,} {part} points drawn", TEXT_ONLY_STYLE
            )


def _draw_classification_panels(
    scene: Scene, right: float, experiment: ExperimentResult[Settings], params: Array
) -> None:
    """Draw the decision regions or the confusion matrix, and the recalls, up to `right`."""
    data, model = experiment.data, experiment.main_result.model
    confusions = compute_confusion_matrices(model.problems[data.evaluation_split], params)
    middle = 0.66 * right
    if data.x.shape[1] == 2 and len(data.class_names) <= _MAX_REGION_CLASS_COUNT:
        _draw_regions_panel(scene, (0, 0, middle, 1), experiment, params)
    else:
        draw_confusion_panel(scene, (0, 0, middle, 1), data, confusions)
    draw_recall_panel(scene, (middle, 0, right, 1), data, confusions)


def _draw_regions_panel(
    scene: Scene, box: Box, experiment: ExperimentResult[Settings], params: Array
) -> None:
    """Draw the decision regions for each frame of `params`, under the data points."""
    data = experiment.data
    x, y = classification.build_feature_axes(data)
    panel = scene.add_panel(
        box, "Decision regions", x, y, aspect=classification.compute_aspect_ratio(x, y), grid=False
    )
    if scene.is_layout_pass:
        return
    classification.draw_decision_regions(
        panel,
        classification.compute_frame_logit_maps(experiment.main_result.model, params, panel),
        data.class_names,
        hard=False,
    )
    classification.draw_class_points(panel, *classification.select_visible_points(data))
    classification.add_class_legend(scene, data)
    add_sample_size_legend(scene, data)
