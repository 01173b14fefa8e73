"""Draw this topic's scenes from its results."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.activations import ACTIVATIONS
from engine.arrays import Array
from engine.formatting import format_count, format_number
from engine.inspection import count_inactive_units
from pages.charts.axes import Axis
from pages.charts.palette import BLUE, GUIDE_STYLE, TEXT_ONLY_STYLE, Style, assign_family_styles
from pages.charts.raster import (
    build_alpha_palette,
    compute_palette_indices,
    encode_indexed_png,
    encode_signed_png,
)
from pages.charts.scene import Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import ExperimentResult, RunResult
from pages.plots.curves import (
    Curve,
    assign_run_styles,
    build_loss_curves,
    build_pinned_curves,
    draw_curves_panel,
)
from pages.plots.descriptions import describe_shape, list_values
from pages.plots.histograms import draw_histograms
from pages.plots.layers import draw_layer_statistics
from pages.plots.scatter import sample_row_indices
from pages.plots.timeline import Timeline

from .report import find_median_seed_index
from .settings import Settings
from .training import GRID_DEPTHS, GRID_WIDTHS


def draw_activations_scene(names: Sequence[str]) -> Scene:
    """Return a scene of the activations in `names`, beside their derivatives."""
    scene = Scene("Each chosen activation function, beside its derivative.")
    z, x = np.linspace(-4, 4, 161), Axis("z", -4, 4)
    function_panel = scene.add_panel((0, 0, 0.5, 1), "The function", x, Axis("f(z)", -1.6, 3))
    derivative_panel = scene.add_panel(
        (0.5, 0, 1, 1), "Its derivative: the gradient let through", x, Axis("f′(z)", -0.2, 1.2)
    )
    for name, style in zip(names, assign_family_styles(names), strict=True):
        label, marker_slice = ACTIVATIONS[name].label, slice(10 + 4 * names.index(name), None, 35)
        for panel, values in zip(
            (function_panel, derivative_panel),
            ACTIVATIONS[name].evaluate_with_slope(z),
            strict=True,
        ):
            panel.draw_line(z, values, style)
            panel.draw_dots(z[marker_slice], values[marker_slice], style)
            tooltips = [
                f"{label} at {format_number(z_value)}: {format_number(value)}"
                for z_value, value in zip(z[::4], values[::4], strict=True)
            ]
            panel.add_tooltips(z[::4], values[::4], tooltips)
        scene.add_legend_entry(label, style)
    return scene


def draw_train_test_scene(experiment: ExperimentResult[Settings]) -> Scene:
    """Return a scene of the training losses, and of the evaluation losses if there are any."""
    timeline = Timeline.from_results(experiment.run_results, "epochs")
    scene = timeline.create_scene(
        "The loss on the training points and on unseen ones.", experiment.run_results
    )
    curves = build_loss_curves(experiment.run_results, "epochs")
    training_curves = [
        replace(curve, values=result.losses, discarded_tail=None)
        for curve, result in zip(curves, experiment.run_results, strict=True)
    ]
    quantity = "Mean squared error"
    draw_curves_panel(
        scene,
        (0, 0, 0.5, 1),
        "On the training points",
        quantity,
        timeline,
        training_curves,
        labelling="none",
    )
    if experiment.main_result.has_evaluation_set:
        title = f"On the {experiment.main_result.evaluation_split} points"
        draw_curves_panel(
            scene, (0.5, 0, 1, 1), title, quantity, timeline, curves, labelling="none"
        )
    for curve in curves:
        scene.add_legend_entry(curve.label, curve.style)
    return scene


MAX_THUMBNAIL_COUNT = 8
_SURFACE_HALF_WIDTH, _SURFACE_SIDE_PIXELS = 2.5, 32  # of a fitted surface's thumbnail


def draw_scene(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> Scene:
    """Return the loss curves, including those of `pinned`, beside the selected view's panels."""
    description, split, draw_view = _VIEWS[experiment.settings.view]
    timeline = Timeline.from_results(
        [*experiment.run_results, *experiment.auxiliary_results], "epochs", experiment.sweep_context
    )
    scene = timeline.create_scene(
        f"{description} Beside it, each network's loss by epoch.", experiment.run_results
    )
    curves = build_loss_curves(experiment.run_results, "epochs") + build_pinned_curves(
        pinned, "epochs", experiment.main_result
    )
    title = f"{experiment.main_result.evaluation_split.capitalize()} loss"
    if experiment.settings.seed_count > 1:
        is_narrow = split < 0.33 or experiment.sweep_context
        title += ", median" if is_narrow else ": median and 10–90%"
    if experiment.settings.view == "functions":  # the activations come first
        _draw_activations_panel(scene, (0, 0, split, 1), experiment.run_results)
        draw_curves_panel(scene, (split, 0, 1, 1), title, "Loss", timeline, curves)
    else:
        draw_curves_panel(scene, (0, 0, split, 1), title, "Loss", timeline, curves)
        draw_view(scene, split, timeline, experiment)
    return scene


def _draw_activations_panel(scene: Scene, box: Box, results: Sequence[RunResult]) -> None:
    """Draw each run's activation function in one panel."""
    z = np.linspace(-4, 4, 81)
    panel = scene.add_panel(box, "The activations", Axis("z", -4, 4), Axis("f(z)", -1.6, 3))
    styles: dict[str, Style] = {}  # of the first network with each activation
    for result, style in zip(results, assign_run_styles(results), strict=True):
        styles.setdefault(result.model.problem.network.activation, style)
    for index, (name, style) in enumerate(styles.items()):
        a, _ = ACTIVATIONS[name].evaluate_with_slope(z)
        panel.draw_line(z, a, style)
        markers = slice(5 + 3 * index, None, 24)
        panel.draw_dots(z[markers], a[markers], style)
        scene.observations.append(describe_shape(ACTIVATIONS[name].label, z, a))


def _predict_median_seed(result: RunResult, timeline: Timeline, x: Array) -> Array:
    """Return the median seed's predictions at `x`, for each frame."""
    records, frames = timeline.find_distinct_records(result)
    return result.model.predict(result.run.params[records, find_median_seed_index(result)], x)[
        frames
    ]


def _iterate_grid_boxes(left: float, count: int) -> Iterator[Box]:
    """Yield `count` boxes in at most 3 rows, filling the scene to the right of `left`."""
    row_count = min(3, math.ceil(count / 3))
    column_count = math.ceil(count / row_count)
    width = (1 - left) / column_count
    for index in range(count):
        row, column = divmod(index, column_count)
        yield (
            left + column * width,
            row / row_count,
            left + (column + 1) * width,
            (row + 1) / row_count,
        )


def _draw_fit_thumbnails(
    scene: Scene, left: float, timeline: Timeline, experiment: ExperimentResult[Settings]
) -> None:
    """Draw each network's fitted surface, or predicted against actual y without a true function."""
    data, results = experiment.data, experiment.run_results[:MAX_THUMBNAIL_COUNT]
    if len(results) < len(experiment.run_results):
        scene.add_legend_entry(
            f"Fits: only the first {len(results)} of {len(experiment.run_results)} networks",
            TEXT_ONLY_STYLE,
        )
    if experiment.settings.seed_count > 1:
        scene.add_legend_entry("Fits: the median seed", TEXT_ONLY_STYLE)
    if data.true_function is None:
        _draw_predicted_against_actual(scene, left, timeline, experiment)
        return
    coordinates = np.linspace(-_SURFACE_HALF_WIDTH, _SURFACE_HALF_WIDTH, _SURFACE_SIDE_PIXELS)
    points = np.column_stack([array.ravel() for array in np.meshgrid(coordinates, coordinates)])
    truth = data.true_function(points).reshape(_SURFACE_SIDE_PIXELS, _SURFACE_SIDE_PIXELS)
    x, y = (Axis(name, -_SURFACE_HALF_WIDTH, _SURFACE_HALF_WIDTH) for name in data.feature_names)
    boxes = _iterate_grid_boxes(left, len(results) + 1)

    def draw_thumbnail(title: str, surfaces: Array) -> None:
        panel = scene.add_panel(next(boxes), title, x, y, aspect=1, grid=False)
        strength = np.sign(surfaces) * np.sqrt(np.abs(surfaces) / np.abs(truth).max())
        images = [encode_signed_png(array) for array in strength]
        panel.draw_image(images if len(images) == len(timeline) else images[0])

    draw_thumbnail("The true y", truth[None])
    for result in results:
        fitted = _predict_median_seed(result, timeline, points)
        draw_thumbnail(result.label, fitted.reshape(-1, _SURFACE_SIDE_PIXELS, _SURFACE_SIDE_PIXELS))
    scene.add_legend_entry("Purple is positive, grey negative", TEXT_ONLY_STYLE)


def _draw_predicted_against_actual(
    scene: Scene, left: float, timeline: Timeline, experiment: ExperimentResult[Settings]
) -> None:
    """Draw a scatter plot of predicted against actual targets for each network."""
    data, results = experiment.data, experiment.run_results[:MAX_THUMBNAIL_COUNT]
    rows = sample_row_indices(len(data.y), 150)
    actual_axis = Axis.from_values(data.target_name, data.y)
    styles = assign_run_styles(experiment.run_results)[: len(results)]
    for box, result, style in zip(
        _iterate_grid_boxes(left, len(results)), results, styles, strict=True
    ):
        panel = scene.add_panel(
            box, result.label, actual_axis, replace(actual_axis, title="Predicted")
        )
        panel.draw_line(
            [actual_axis.low, actual_axis.high], [actual_axis.low, actual_axis.high], GUIDE_STYLE
        )
        predictions = _predict_median_seed(result, timeline, data.x[rows])
        panel.draw_dots(data.y[rows], predictions[..., 0], style.copy_with(size=22, opacity=0.7))
    if len(rows) < len(data.y):
        scene.add_legend_entry(
            f"{len(rows)} of {len(data.y):,} points drawn",
            GUIDE_STYLE.copy_with(shape="circle", hollow=False),
        )


def _draw_median_seed_histograms(
    scene: Scene, left: float, timeline: Timeline, experiment: ExperimentResult[Settings]
) -> None:
    """Draw the layer histograms of each network's median seed."""
    if experiment.settings.seed_count > 1:
        scene.add_legend_entry("Each network's median seed", TEXT_ONLY_STYLE)
    draw_histograms(
        scene,
        left,
        timeline,
        experiment.run_results,
        [find_median_seed_index(result) for result in experiment.run_results],
    )


def _draw_inactive_unit_counts(
    scene: Scene, left: float, timeline: Timeline, experiment: ExperimentResult[Settings]
) -> None:
    """Draw the mean counts of saturated and dead units by epoch."""
    dead: list[Curve] = []
    saturated: list[Curve] = []
    for result, curve in zip(
        experiment.run_results, build_loss_curves(experiment.run_results, "epochs"), strict=True
    ):
        record_count, run_count, param_count = result.run.params.shape
        problem = result.model.problem
        counts = count_inactive_units(
            problem.network, result.run.params.reshape(-1, param_count), problem.x
        )
        for curves, count in zip((dead, saturated), counts, strict=True):
            means = count.reshape(record_count, run_count).mean(axis=1, keepdims=True)
            curves.append(Curve(curve.label, curve.style, curve.x, means, np.array([False])))
    activations = [
        ACTIVATIONS[result.model.problem.network.activation] for result in experiment.run_results
    ]
    panels = {}
    if can_saturate := any(activation.can_saturate for activation in activations):
        panels["Saturated units", "Flat at 90% of points: mean of the seeds"] = saturated
    if any(activation.can_die for activation in activations) or not can_saturate:
        panels["Dead units", "Off at every point: mean of the seeds"] = dead
    for box, ((quantity, title), curves) in zip(
        _iterate_grid_boxes(left, len(panels)), panels.items(), strict=True
    ):
        max_count = max(1.0, *(float(curve.values.max()) for curve in curves))
        axis = Axis(quantity, -0.04 * max_count, 1.1 * max_count)
        draw_curves_panel(scene, box, title, axis, timeline, curves, labelling="none")


def _draw_depth_width_grid(
    scene: Scene, left: float, timeline: Timeline, experiment: ExperimentResult[Settings]
) -> None:
    """Draw a heat map of the median loss over network width and depth."""

    def build_size_axis(name: str, sizes: tuple[int, ...]) -> Axis:
        return Axis(name, -0.5, len(sizes) - 0.5, explicit_ticks=tuple(enumerate(map(str, sizes))))

    x, y = (
        build_size_axis("Units in each layer", GRID_WIDTHS),
        build_size_axis("Hidden layers", GRID_DEPTHS),
    )
    activation = ACTIVATIONS[experiment.settings.activations[-1]].label
    seeds_text = format_count(experiment.auxiliary_results[0].config.run_count, "seed")
    title = f"{activation}: median loss of {seeds_text}. Stronger blue is lower"
    panel = scene.add_panel((left, 0, 1, 1), title, x, y, grid=False)
    curves = build_loss_curves(experiment.auxiliary_results, "epochs")
    losses = np.array(
        [curve.compute_quantiles()[1][timeline.find_record_indices(curve.x)] for curve in curves]
    )
    scale = Axis("", max(losses.min(), 1e-12) / 1.01, max(losses[:, 0].max(), 2e-12), is_log=True)
    palette_indices = compute_palette_indices(0, 1 - scale.normalise_values(losses.T)).reshape(
        -1, len(GRID_DEPTHS), len(GRID_WIDTHS)
    )
    panel.draw_image(
        [
            encode_indexed_png(frame, build_alpha_palette([BLUE], 0.6), enlarge=40)
            for frame in palette_indices
        ]
    )
    scene.observations.append(
        list_values(
            "Loss in the grid",
            [curve.label for curve in curves],
            [format_number(loss) for loss in losses[:, -1]],
        )
    )
    for index, values in enumerate(losses):
        row, column = divmod(index, len(GRID_WIDTHS))
        panel.draw_text(column, row, [format_number(value) for value in values], font=17, bold=True)


class _View(NamedTuple):
    description: str
    left: float  # left edge of the view's panels, as a fraction of the scene width
    draw: Callable[[Scene, float, Timeline, ExperimentResult[Settings]], None]


_VIEWS = {
    "functions": _View("Each network's activation function.", 0.45, lambda *arguments: None),
    "fits": _View("What each network has fitted, for its median seed.", 0.42, _draw_fit_thumbnails),
    "layers": _View(
        "The size of the gradient and the spread of activations in each layer.",
        0.36,
        lambda scene, left, timeline, experiment: draw_layer_statistics(
            scene, left, timeline, experiment.run_results
        ),
    ),
    "histograms": _View(
        "Histograms of each layer's activations and gradients.", 0.3, _draw_median_seed_histograms
    ),
    "units": _View(
        "The number of dead and of saturated units by epoch.", 0.38, _draw_inactive_unit_counts
    ),
    "grid": _View("A grid of losses over depth and width.", 0.42, _draw_depth_width_grid),
}
