"""Draw this topic's scenes from its results."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from engine.formatting import format_percent
from engine.inspection import compute_confusion_matrices
from pages.charts.axes import Axis
from pages.charts.palette import GREEN, GUIDE_STYLE, PINNED_STYLE, RED, TEAL, VIOLET, Style
from pages.charts.scene import Scene
from pages.charts.sweep_context import Box
from pages.experiments.model import add_regularisation
from pages.experiments.results import ExperimentResult, RunResult
from pages.plots import classification, surfaces
from pages.plots.curves import Curve, build_split_curves, draw_curves_panel, draw_pinned_fit
from pages.plots.descriptions import describe_shape
from pages.plots.scatter import add_sample_size_legend
from pages.plots.timeline import Timeline

from . import model_panels
from .evaluation import compute_log_odds, compute_weight_norms, predict_with_line
from .settings import Settings
from .threshold_scene import draw_threshold_scene
from .training import has_two_parameters, is_binary

type Experiment = ExperimentResult[Settings]

_STYLES_BY_LOSS = {
    "binary_cross_entropy": Style(GREEN, shape="diamond"),
    "sigmoid_mse": Style(VIOLET, shape="square"),
}
_LINE_STYLE, _WEIGHT_STYLE = Style(RED, dashed=True, shape="M-1,0H1", hollow=True), Style(TEAL)
_CONTOUR_PROBABILITIES = 0.1, 0.9
_SURFACE_GRID_SIZE, _MAX_SURFACE_POINT_COUNT = 120, 100
_TWO_BOXES: tuple[Box, ...] = (0, 0, 0.54, 1), (0.54, 0, 1, 1)
_THREE_BOXES: tuple[Box, ...] = (0, 0, 0.38, 1), (0.38, 0, 0.69, 1), (0.69, 0, 1, 1)
_UNSUITABLE_DATA_CAPTIONS = {
    "losses": "The two loss surfaces need one feature and two classes.",
    "threshold": "A threshold needs two classes. With more, the most probable class is predicted.",
}


@np.errstate(all="ignore")
def draw_scene(experiment: Experiment, pinned: Experiment | None) -> Scene:
    """Return the scene of the selected view, with `pinned` drawn for comparison."""
    view, data, result = experiment.settings.view, experiment.data, experiment.main_result
    if view == "threshold" and is_binary(data):
        return draw_threshold_scene(experiment)
    timeline = Timeline.from_results(experiment.all_results, "steps", experiment.sweep_context)
    shows_surfaces = has_two_parameters(data) and view != "weights"
    description = (
        "The sigmoid on the points, beside the path on the loss surface over w and b."
        if shows_surfaces
        else "The classifier's predictions, beside curves of its training by step."
    )
    scene = timeline.create_scene(description, experiment.run_results)
    has_three_panels = view == "weights" or experiment.auxiliary_results
    model_box, *boxes = _THREE_BOXES if has_three_panels else _TWO_BOXES

    params = timeline.get_frame_params(result)
    if has_two_parameters(data):
        _draw_sigmoid_panel(scene, model_box, experiment, timeline, pinned)
    elif len(data.feature_names) == 2:
        _draw_regions_panel(scene, model_box, experiment, params)
    else:
        problem = result.model.problems[data.evaluation_split]
        confusions = compute_confusion_matrices(problem, params)
        classification.draw_confusion_panel(scene, model_box, data, confusions)

    if shows_surfaces:
        _draw_surface_panels(scene, boxes, experiment, timeline)
        return scene
    if view == "weights":
        _draw_weight_panel(scene, boxes[0], result, timeline, pinned)
    title, curves = (
        result.model.problem.criterion.label,
        build_split_curves(result, pinned, "steps"),
    )
    draw_curves_panel(scene, boxes[-1], title, "Loss", timeline, curves, labelling="ends")
    scene.caption = _UNSUITABLE_DATA_CAPTIONS.get(view, "")
    return scene


def _build_loss_curve(result: RunResult) -> Curve:
    """Return the training loss of a binary `result`, with its loss function's label and style."""
    problem = result.model.problem
    style = _STYLES_BY_LOSS[problem.loss_name]
    return Curve.from_result(result, result.losses, style, "steps", problem.criterion.label)


def _draw_sigmoid_panel(
    scene: Scene, box: Box, experiment: Experiment, timeline: Timeline, pinned: Experiment | None
) -> None:
    """Draw each run's sigmoid on the points of one feature, and any straight line."""
    data, show_line = experiment.data, experiment.settings.show_line
    x = Axis.from_values(data.feature_names[0], data.all_x)
    panel = model_panels.add_probability_panel(
        scene, box, "p = σ(w·x + b)", data, x, margin=0.3 if show_line else 0.08
    )
    points, labels, is_evaluation = classification.select_visible_points(data)
    model_panels.draw_labels(panel, points[:, 0], labels, is_evaluation)
    classification.add_class_legend(scene, data)
    add_sample_size_legend(scene, data)
    grid = model_panels.sample_axis(panel.x)
    for result in experiment.all_results:
        curve, params = _build_loss_curve(result), timeline.get_frame_params(result)
        probabilities = model_panels.compute_probabilities(result.model, params, grid)
        panel.draw_line(grid, probabilities, curve.style)
        accuracies = map(format_percent, result.model.problem.accuracy(params))
        name = curve.label if experiment.auxiliary_results else "Logistic regression"
        readouts = [f"{name}: training accuracy {accuracy}" for accuracy in accuracies]
        scene.add_legend_entry(
            readouts, curve.style.copy_with(shape=_LINE_STYLE.shape, hollow=True)
        )
        scene.narrations.append([f"{readout}." for readout in readouts])
        scene.observations.append(describe_shape(f"{name}: the sigmoid", grid, probabilities[-1]))
    if show_line and timeline.has_started:
        line = predict_with_line(data, grid)
        panel.draw_line(grid, line, _LINE_STYLE)
        scene.add_legend_entry("Linear regression", _LINE_STYLE)
        scene.observations.append(describe_shape("The straight line", grid, line))
    if pinned and is_binary(pinned.data) and pinned.data.feature_names == data.feature_names:
        model, params = pinned.main_result.model, pinned.main_result.run.final_params
        (probabilities,) = model_panels.compute_probabilities(model, params, grid)
        draw_pinned_fit(panel, grid, probabilities, PINNED_STYLE)


def _draw_surface_panels(
    scene: Scene, boxes: Sequence[Box], experiment: Experiment, timeline: Timeline
) -> None:
    """Draw each run's path on its own objective over w and b. The panels have the same axes."""
    settings, results = experiment.settings, experiment.all_results
    curves = list(map(_build_loss_curve, results))
    paths = [result.run.params[:, 0].astype(float) for result in results]
    # The unit square keeps the slopes in view around a run that has not moved.
    points = np.vstack([surfaces.collect_path_points(curves, paths), [[-1, -1], [1, 1]]])
    suffix = ", for standardised x" if settings.standardise else ""
    x, y = surfaces.fit_axes_to_points(points, (f"Weight w{suffix}", "Bias b"))
    for box, result, curve, path in zip(boxes, results, curves, paths, strict=True):
        problem = result.model.problem
        rows = _select_quantile_rows(problem.x[:, 0], problem.y)
        objective = add_regularisation(
            settings, problem.replace_data(problem.x[rows], problem.y[rows])
        )
        title = f"{curve.label}, regularised" if settings.l1 or settings.l2 else curve.label
        panel = surfaces.draw_contour_panel(
            scene, box, title, x, y, objective.loss, grid_size=_SURFACE_GRID_SIZE
        )
        surfaces.draw_path(panel, timeline, curve, path[:, 0], path[:, 1])
    if len(rows) < problem.n_rows:
        scene.caption = f"The surface is estimated from {len(rows)} of the training points."


def _select_quantile_rows(x: Array, labels: Array) -> np.ndarray:
    """Return a limited number of row indices, at evenly spaced quantiles of `x` in each class."""
    count = min(len(x), _MAX_SURFACE_POINT_COUNT)
    return np.lexsort((x, labels))[(2 * np.arange(count) + 1) * len(x) // (2 * count)]


def _draw_regions_panel(scene: Scene, box: Box, experiment: Experiment, params: Array) -> None:
    """Draw the probabilities and the decision boundary for each row of `params`."""
    data, result = experiment.data, experiment.main_result
    title = classification.format_frame_accuracies(result, params)
    panel = model_panels.add_feature_panel(scene, box, title, data)
    if scene.is_layout_pass:
        return
    maps = classification.compute_frame_logit_maps(result.model, params, panel)
    classification.draw_decision_regions(panel, maps, data.class_names, hard=False)
    classification.draw_class_points(panel, *classification.select_visible_points(data))
    classification.add_class_legend(scene, data)
    add_sample_size_legend(scene, data)
    if is_binary(data):
        coefficients = result.model.compute_coefficients(params)
        for logit in compute_log_odds(_CONTOUR_PROBABILITIES):
            panel.draw_line(
                *model_panels.compute_logit_lines(panel, coefficients, logit), GUIDE_STYLE
            )
        label = "Probability {:.0%} and {:.0%}".format(*_CONTOUR_PROBABILITIES)
        scene.add_legend_entry(label, GUIDE_STYLE)


def _draw_weight_panel(
    scene: Scene, box: Box, result: RunResult, timeline: Timeline, pinned: Experiment | None
) -> None:
    """Draw ‖w‖ by step, for `result` and for `pinned`."""
    runs = [(result, _WEIGHT_STYLE, "‖w‖")]
    if pinned:
        runs.append((pinned.main_result, PINNED_STYLE, "Pinned ‖w‖"))
    curves = [
        Curve.from_result(run, compute_weight_norms(run), style, "steps", label)
        for run, style, label in runs
    ]
    draw_curves_panel(
        scene,
        box,
        "Size of the weights",
        "‖w‖",
        timeline,
        curves,
        allows_log_axis=False,
        labelling="ends",
    )
