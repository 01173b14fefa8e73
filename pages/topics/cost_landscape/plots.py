"""Draw this topic's scenes from its results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Array
from engine.basins import DIVERGED_BASIN, UNCONVERGED_BASIN, Basins, find_basins
from engine.formatting import format_number, format_percent
from engine.objective import unwrap_objective
from engine.optimizers import Adam, Momentum
from engine.problem import Problem
from engine.quadratic import is_quadratic
from engine.run import Run
from pages.charts.axes import Axis
from pages.charts.palette import (
    BEST_MARKER_STYLE,
    BLUE,
    FOREGROUND_COLOUR,
    GREEN,
    GUIDE_STYLE,
    MUTED_COLOUR,
    ORANGE,
    RED,
    TEXT_ONLY_STYLE,
    Style,
    get_series_style,
)
from pages.charts.raster import build_alpha_palette, compute_palette_indices, encode_indexed_png
from pages.charts.scene import Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.model import Model
from pages.experiments.results import ExperimentResult, RunResult
from pages.plots.curves import Curve, build_loss_curves, build_pinned_curves, draw_curves_panel
from pages.plots.descriptions import describe_approach, list_values
from pages.plots.scatter import draw_data_points, sample_row_indices
from pages.plots.surfaces import (
    SurfaceFunction,
    collect_path_points,
    draw_3d_panel,
    draw_arrows,
    draw_contour_panel,
    draw_path,
    fit_axes_to_points,
    get_axis_spans,
)
from pages.plots.timeline import Timeline

from .report import find_best_slope
from .settings import (
    OUTLIER_X_FIELD,
    OUTLIER_Y_FIELD,
    Settings,
    get_plot_bounds,
    is_regression_surface,
)
from .training import BASIN_GRID_SIZE

_MAX_ARROW_LENGTH_FRACTION = 0.22  # relative to the axis spans


@np.errstate(all="ignore")
def draw_gradient_and_momentum(
    panel: Panel, timeline: Timeline, result: RunResult, style: Style
) -> None:
    """Draw arrows for the negative gradient and the momentum term, at one scale in each frame."""
    records = timeline.find_result_records(result)
    params = result.run.params[records, 0]
    arrows = [-result.model.objective.loss_and_gradient(params)[1]]
    if (momentum_term := compute_momentum_term(result.run)) is not None:
        arrows.append(-momentum_term[records])
    relative_arrows = np.array(arrows) / get_axis_spans(panel)
    max_lengths = np.linalg.norm(relative_arrows, axis=-1).max(axis=0)[:, None]
    # The exponent 0.2 shrinks arrows slowly with the gradient, so that they stay visible.
    scale = (
        _MAX_ARROW_LENGTH_FRACTION
        * (max_lengths / np.nanmax(max_lengths, initial=1e-300)) ** 0.2
        / max_lengths
    )
    for vectors, arrow_style in zip(
        relative_arrows,
        (Style(FOREGROUND_COLOUR, width=2), style.copy_with(dashed=True)),
        strict=False,
    ):
        draw_arrows(panel, params, vectors * scale, arrow_style)


def compute_momentum_term(run: Run) -> Array | None:
    """Return what the velocity adds to the next gradient at each record, or None without one."""
    match run.optimizer:
        case Momentum(momentum=momentum):
            return float(np.asarray(momentum)) * run.terms["v"][:, 0]
        case Adam(beta1=beta1):
            decay = float(np.asarray(beta1))
            return decay / (1 - decay) * run.terms["m"][:, 0]
    return None


_BASIN_COLOUR_COUNT = 6


def draw_basin_scene(experiment: ExperimentResult[Settings]) -> Scene:
    """Return a map of initial points coloured by the minimum reached, beside sample paths."""
    settings, (grid_result,) = experiment.settings, experiment.auxiliary_results
    timeline = Timeline.from_results([grid_result], "steps", experiment.sweep_context)
    scene = timeline.create_scene(
        "A map of starts, coloured by the minimum that each leads to.", experiment.auxiliary_results
    )
    surface = unwrap_objective(grid_result.model.objective)
    x, y = (Axis(name, *ends) for name, ends in zip("xy", get_plot_bounds(settings), strict=True))
    basins = find_basins(surface, grid_result.run, x.high - x.low)

    title = "Where each start ends"
    panel = draw_contour_panel(scene, (0, 0, 0.5, 1), title, x, y, surface.loss, is_filled=False)
    panel.draw_hint("click_hint", "Click to try one")
    if len(experiment.run_results) > 1:
        scene.add_legend_entry(f"Only {grid_result.label} is drawn", TEXT_ONLY_STYLE)
    if not timeline.has_started:
        basins = Basins(basins.minima[:0], np.full_like(basins.basin_indices, UNCONVERGED_BASIN))
    ends = basins.basin_indices.reshape(BASIN_GRID_SIZE, BASIN_GRID_SIZE)
    colours = [*(get_series_style(i).colour for i in range(_BASIN_COLOUR_COUNT)), "#808080"]
    colour_indices = np.where(ends < 0, _BASIN_COLOUR_COUNT, ends % _BASIN_COLOUR_COUNT)
    strength = np.select([ends == UNCONVERGED_BASIN, ends == DIVERGED_BASIN], [0.0, 1.0], 0.75)
    panel.draw_image(
        encode_indexed_png(
            compute_palette_indices(colour_indices, strength),
            build_alpha_palette(colours),
            enlarge=4,
        )
    )
    (curve,) = build_loss_curves([experiment.main_result], "steps")
    draw_path(
        panel, timeline, replace(curve, style=Style()), *experiment.main_result.run.params[:, 0].T
    )

    sample_panel = draw_contour_panel(
        scene, (0.5, 0, 1, 1), "Some of the runs", x, y, surface.loss, False
    )
    sample_indices = np.arange(BASIN_GRID_SIZE**2).reshape(ends.shape)[4::8, 4::8].ravel()
    sample_params = timeline.get_frame_params(grid_result, sample_indices)
    for index in np.unique(colour_indices.ravel()[sample_indices]).tolist():
        group = sample_params[:, colour_indices.ravel()[sample_indices] == index]
        style = get_series_style(index).copy_with(colour=colours[index], size=45)
        sample_panel.draw_dots(group[..., 0], group[..., 1], style)
        paths = np.pad(group[::2], ((0, 1), (0, 0), (0, 0)), constant_values=np.nan).T
        sample_panel.draw_line(
            paths[0].ravel(), paths[1].ravel(), style.copy_with(width=1, opacity=0.5)
        )
    minima = basins.minima[:_BASIN_COLOUR_COUNT]
    labels = [f"({format_number(a)}, {format_number(b)})" for a, b in minima.round(4)]
    for index, (minimum_x, minimum_y) in enumerate(minima):
        panel.draw_dots(minimum_x, minimum_y, get_series_style(index).copy_with(size=200))
        scene.add_legend_entry(labels[index], get_series_style(index))
    if labels:
        shares = [format_percent(np.mean(ends == index)) for index in range(len(labels))]
        scene.observations.append(list_values("Share of the starts by minimum", labels, shares))
    if len(basins.minima) > _BASIN_COLOUR_COUNT:
        legend_text = (
            f"{_BASIN_COLOUR_COUNT} of {len(basins.minima)} minima are marked; colours repeat"
        )
        scene.add_legend_entry(legend_text, TEXT_ONLY_STYLE)
    if (ends == UNCONVERGED_BASIN).any():
        scene.add_legend_entry(
            "Blank: did not converge", Style(MUTED_COLOUR, shape="square", hollow=True, width=1)
        )
    if (ends == DIVERGED_BASIN).any():
        scene.add_legend_entry("Grey: diverged", Style("#808080", shape="square"))
    return scene


def draw_scene(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> Scene:
    """Return the scene of the selected view. By default, it has the paths on the loss surface."""
    settings = experiment.settings
    if settings.view == "basins":
        return draw_basin_scene(experiment)
    if settings.view == "losses":
        return draw_loss_comparison_scene(experiment)
    if settings.scan:
        return _draw_scan_scene(experiment)
    timeline = Timeline.from_results(
        experiment.run_results, settings.progress_axis, experiment.sweep_context
    )
    scene = timeline.create_scene(
        "The path of each run over the loss surface, beside the loss at each step.",
        experiment.run_results,
    )
    if pinned and pinned.settings.loss != settings.loss:
        scene.add_legend_entry("Pinned: not drawn, as its loss is of another kind", TEXT_ONLY_STYLE)
        pinned = None
    curves, pinned_curves = (
        build_loss_curves(experiment.run_results, settings.progress_axis),
        build_pinned_curves(pinned, settings.progress_axis, experiment.main_result),
    )
    runs = list(zip(experiment.run_results, curves, strict=True))
    if pinned and _get_surface_key(pinned) == _get_surface_key(experiment):
        runs += zip(pinned.run_results, pinned_curves, strict=True)

    split = 0.6 if settings.view == "3d" else 0.5
    if is_regression_surface(settings):
        split = 0.4
    draw_surface = _draw_slope_panel if settings.surface == "line" else _draw_surface_panel
    draw_surface(scene, (0, 0, split, 1), experiment, timeline, runs)
    if is_regression_surface(settings):
        split = 0.7
        _draw_fitted_line_panel(scene, (0.4, 0, split, 1), experiment, timeline, curves)
    draw_curves_panel(
        scene, (split, 0, 1, 1), "Loss over time", "Loss", timeline, curves + pinned_curves
    )
    return scene


def _draw_scan_scene(experiment: ExperimentResult[Settings]) -> Scene:
    """Return a scene whose slider sets W: the line with its residuals, beside the loss."""
    result = experiment.main_result
    timeline = Timeline.from_results([result], "steps", experiment.sweep_context)
    slopes = result.model.unscale_params(timeline.get_frame_params(result))[:, 0]
    losses = result.losses[timeline.find_result_records(result), 0]
    readouts = [
        f"W = {format_number(w)}: loss {format_number(loss, 5)}"
        for w, loss in zip(slopes, losses, strict=True)
    ]
    if experiment.settings.standardise:  # the loss panel's axis is in standardised units
        readouts = [
            f"{readout} (standardised W = {format_number(w)})"
            for readout, w in zip(readouts, timeline.get_frame_params(result)[:, 0], strict=True)
        ]
    scene = timeline.create_scene(
        "The line of each slope W on the data, beside its loss.", [result], readouts
    )
    scene.playback = replace(scene.playback, slider_label="Slope W")
    (curve,) = build_loss_curves([result], "steps")
    _draw_fitted_line_panel(scene, (0, 0, 0.5, 1), experiment, timeline, [curve])
    _draw_slope_panel(scene, (0.5, 0, 1, 1), experiment, timeline, [(result, curve)])
    if experiment.sweep_context:
        slope, loss = find_best_slope(experiment)
        scene.add_legend_entry(
            f"Best W = {format_number(slope)}: loss {format_number(loss, 5)}", TEXT_ONLY_STYLE
        )
    return scene


ResultCurvePairs = Sequence[tuple[RunResult, Curve]]


def _get_surface_key(experiment: ExperimentResult[Settings]) -> tuple[object, ...]:
    """Return a key that is equal for experiments on the same loss surface."""
    settings = experiment.settings
    return (
        settings.surface,
        settings.formula,
        settings.condition_number,
        settings.standardise,
        settings.loss == "huber" and settings.huber_delta,
        experiment.data.x.tobytes(),
        experiment.data.y.tobytes(),
    )


def _get_weight_labels(experiment: ExperimentResult[Settings]) -> list[str]:
    """Return the axis labels of the slope and the bias."""
    if experiment.settings.standardise:
        return ["Slope W, standardised", "Bias b, standardised"]
    return ["Slope W", "Bias b"]


def _collect_run_points(runs: ResultCurvePairs) -> Array:
    """Return the points on the paths of `runs` that determine the axis ranges."""
    return collect_path_points(
        [curve for _, curve in runs], [result.run.params[:, 0] for result, _ in runs]
    )


def _draw_slope_panel(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    timeline: Timeline,
    runs: ResultCurvePairs,
) -> None:
    """Draw the loss against the slope W, with each run's path and visited points."""
    model, is_scan = experiment.main_result.model, experiment.settings.scan
    best_slope = model.minimum[0]
    compute_loss = model.quadratic.loss if is_quadratic(model.problem) else model.problem.loss
    half_width = (
        max(np.abs(_collect_run_points(runs) - best_slope).max(), abs(best_slope) / 2) or 1.0
    )
    x = Axis.from_values(
        _get_weight_labels(experiment)[0], [best_slope - half_width, best_slope + half_width]
    )
    y = Axis.from_values("Loss", np.append(compute_loss(np.array([[x.low], [x.high]])), 0), 0.04)
    panel = scene.add_panel(box, "The loss of each slope", x, y)
    if not is_scan:
        panel.draw_hint("click_hint", "Click to set the start")
        slopes = np.union1d(np.linspace(panel.x.low, panel.x.high, 81), best_slope)
        panel.draw_line(slopes, compute_loss(slopes[:, None]), Style(MUTED_COLOUR, width=2))
    if experiment.sweep_context and not is_scan and len(experiment.run_results) == 1:
        offsets = experiment.main_result.run.params[:, 0, 0] - best_slope
        scene.add_legend_entry(_describe_crossings(offsets), TEXT_ONLY_STYLE)
    for result, curve in reversed(runs):
        w, loss = result.run.params[:, 0, 0], result.losses[:, 0]
        name = "W" if len(runs) == 1 else f"W of {curve.label}"
        description = (
            f"W goes from {format_number(w[0])} to {format_number(w[-1])}. The loss starts at "
            f"{format_number(loss[0])}, and is lowest at W = {format_number(w[loss.argmin()])}."
            if is_scan
            else describe_approach(name, result.run.steps, w, best_slope)
        )
        draw_path(panel, timeline, curve, w, loss, description)
        visited = [slice(i + 1) for i in np.minimum(timeline.find_record_indices(curve.x), 100)]
        panel.draw_dots(
            [w[prefix] for prefix in visited],
            [loss[prefix] for prefix in visited],
            curve.style.copy_with(size=40),
        )


def _describe_crossings(offsets: Array) -> str:
    """Return whether W zigzags, given its `offsets` from the minimum at each record."""
    sides = np.sign(offsets[np.abs(offsets) > 1e-9 * abs(offsets[0])])  # above rounding error
    match np.count_nonzero(np.diff(sides)):
        case 0:
            return "W does not cross the minimum"
        case 1:
            return "W crosses the minimum"
    return "W zigzags across the minimum"


def _select_contour_loss(scene: Scene, model: Model) -> SurfaceFunction:
    """Return a line's loss, on a sample of the rows if a grid on all of them would be slow."""
    problem = model.problem
    if is_quadratic(problem):
        return model.quadratic.loss
    rows = sample_row_indices(problem.n_rows)
    if len(rows) < problem.n_rows:
        scene.add_legend_entry("The surface is that of the points drawn", TEXT_ONLY_STYLE)
    return problem.replace_data(problem.x[rows], problem.y[rows]).loss


def _draw_surface_panel(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    timeline: Timeline,
    runs: ResultCurvePairs,
) -> None:
    """Draw a two-parameter loss as contours or in 3D, with each run's path."""
    settings, model = experiment.settings, experiment.main_result.model
    if is_regression_surface(settings):
        loss, minimum = _select_contour_loss(scene, model), model.minimum
        x, y = fit_axes_to_points(
            np.vstack([_collect_run_points(runs), minimum]), _get_weight_labels(experiment), 0.3
        )
    else:
        loss = unwrap_objective(model.objective).loss
        stable_runs = [(result, curve) for result, curve in runs if not curve.diverging_mask.all()]
        initial_params = experiment.main_result.run.params[0]
        points = np.vstack(
            [
                np.transpose(get_plot_bounds(settings)),
                initial_params,
                _collect_run_points(stable_runs) if stable_runs else initial_params,
            ]
        )
        x, y = fit_axes_to_points(points, "xy", margin=0)
    if settings.view == "3d":
        panel = draw_3d_panel(scene, box, "The loss surface", x, y, loss)
        panel.draw_hint("drag_hint", "Drag to turn it")
    else:
        panel = draw_contour_panel(scene, box, "Stronger colour is lower loss", x, y, loss)
        panel.draw_hint("click_hint", "Click to set the start")
    if is_regression_surface(settings):
        panel.draw_dots(minimum[0], minimum[1], BEST_MARKER_STYLE)
    for result, curve in reversed(runs):
        draw_path(panel, timeline, curve, *result.run.params[:, 0].T)
    if settings.show_arrows:
        for result, curve in runs[: len(experiment.run_results)]:
            draw_gradient_and_momentum(panel, timeline, result, curve.style)
        scene.add_legend_entry("−Gradient", Style(FOREGROUND_COLOUR, shape="stroke"))
        if any(compute_momentum_term(result.run) is not None for result in experiment.run_results):
            scene.add_legend_entry(
                "Momentum term", GUIDE_STYLE.copy_with(colour=FOREGROUND_COLOUR, width=2.5)
            )


_MAX_RESIDUAL_COUNT = 30
_OUTLIER_STYLE = Style(RED, size=260, width=2, hollow=True)
_LOSS_STYLES = {
    "mse": Style(BLUE),
    "mae": Style(ORANGE, shape="triangle-up"),
    "huber": Style(GREEN, shape="square", dashed=True),
}


def _draw_points(panel: Panel, experiment: ExperimentResult[Settings]) -> None:
    """Draw the data points, with a ring and a label on any outlier."""
    settings = experiment.settings
    draw_data_points(panel, experiment.data)
    if settings.has_outlier:
        panel.draw_dots(settings.outlier_x, settings.outlier_y, _OUTLIER_STYLE)
        panel.draw_text(settings.outlier_x, settings.outlier_y, "Outlier", dy=-18, font=12)


def _predict_frames(result: RunResult, timeline: Timeline, x: Array) -> Array:
    """Return the line's values at the points `x`, with shape `(frames, points)`."""
    return result.model.predict(timeline.get_frame_params(result), x.reshape(-1, 1))[..., 0]


def _draw_fitted_line_panel(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    timeline: Timeline,
    curves: list[Curve],
) -> None:
    """Draw each run's line over the data, with residuals for up to `_MAX_RESIDUAL_COUNT` points."""
    data, main_result = experiment.data, experiment.main_result
    includes_origin = experiment.settings.surface == "line" or len(data.y) <= 3
    x = Axis.from_values(data.feature_names[0], np.append(data.x, 0) if includes_origin else data.x)
    # Include the first and last fitted lines in the y range, up to 7 data ranges on each side.
    lines = main_result.model.predict(
        main_result.run.params[[0, 0 if curves[0].diverging_mask[0] else -1], 0],
        np.array([[x.low], [x.high]]),
    )
    max_margin = 7 * (np.ptp(data.y) or 1)
    lines = lines.clip(data.y.min() - max_margin, data.y.max() + max_margin)
    y = Axis.from_values(data.target_name, np.append(data.y, lines))
    panel = scene.add_panel(box, "The line on the data", x, y)
    _draw_points(panel, experiment)
    x_limits = np.array([panel.x.low, panel.x.high])
    for result, curve in zip(experiment.run_results, curves, strict=True):
        panel.draw_line(x_limits, _predict_frames(result, timeline, x_limits), curve.style)
    if len(data.y) <= _MAX_RESIDUAL_COUNT:
        fitted = _predict_frames(main_result, timeline, data.x)
        residual_segments = np.stack(np.broadcast_arrays(data.y, fitted, np.nan), axis=-1)
        panel.draw_line(
            data.x.repeat(3), residual_segments.reshape(len(timeline), -1), Style(RED, width=1.5)
        )
        label = (
            f"Residuals of {main_result.label}" if len(experiment.run_results) > 1 else "Residuals"
        )
        scene.add_legend_entry(label, Style(RED, shape="M0,-1V1", hollow=True, width=1.5))


def draw_loss_comparison_scene(experiment: ExperimentResult[Settings]) -> Scene:
    """Return a scene of the line that each loss trains, beside each loss of one residual."""
    settings, data, results = experiment.settings, experiment.data, experiment.auxiliary_results
    timeline = Timeline.from_results(results, settings.progress_axis, experiment.sweep_context)
    scene = timeline.create_scene(
        "The line that each of three losses trains, beside each loss of one residual.", results
    )
    if len(experiment.run_results) > 1:
        scene.add_legend_entry(f"Only {experiment.main_result.label} is drawn", TEXT_ONLY_STYLE)
    x_values, y_values = data.x, data.y
    if settings.has_outlier:  # the axes stay fixed while the outlier moves
        x_values = np.append(x_values, OUTLIER_X_FIELD.slider_range or ())
        y_values = np.append(y_values, OUTLIER_Y_FIELD.slider_range or ())
    panel = scene.add_panel(
        (0, 0, 0.7, 1),
        "The line for each loss",
        Axis.from_values(data.feature_names[0], x_values),
        Axis.from_values(data.target_name, y_values),
    )
    panel.draw_hint("click_hint", "Click to move the outlier")
    x_limits, line_texts = np.array([panel.x.low, panel.x.high]), []
    marker_x = np.linspace(panel.x.low, panel.x.high, 2 * len(results) + 2)[1:-1].reshape(2, -1).T
    for result, x in zip(results, marker_x, strict=True):
        style = _LOSS_STYLES[result.model.problem.loss_name]
        panel.draw_line(x_limits, _predict_frames(result, timeline, x_limits), style)
        panel.draw_dots(x, _predict_frames(result, timeline, x), style.copy_with(size=45))
        scene.add_legend_entry(result.label, style)
        intercept, slope = result.model.compute_coefficients(result.run.final_params[0])
        line_texts.append(f"slope {format_number(slope)} and bias {format_number(intercept)}")
    _draw_points(panel, experiment)
    labels = [result.label for result in results]
    scene.observations.append(list_values("The line for each loss", labels, line_texts))
    _draw_residual_loss_panel(scene, (0.7, 0, 1, 1), [result.model.problem for result in results])
    return scene


def _draw_residual_loss_panel(scene: Scene, box: Box, problems: list[Problem]) -> None:
    """Draw the loss of each of `problems` against a single residual, to well beyond Huber's δ."""
    residuals = np.linspace(-3, 3, 61) * max(problems[0].huber_delta, 1)
    outputs = residuals[:, None, None]  # one run for each residual, with a target of 0
    losses = [
        problem.criterion.compute_total(outputs, np.zeros((1, 1)), np.empty_like(outputs))
        for problem in problems
    ]
    x, y = Axis.from_values("Residual", residuals), Axis.from_values("Loss", losses)
    panel = scene.add_panel(box, "The loss of one point", x, y)
    for problem, values in zip(problems, losses, strict=True):
        style = _LOSS_STYLES[problem.loss_name]
        panel.draw_line(residuals, values, style)
        panel.draw_dots(residuals[[0, -1]], values[[0, -1]], style.copy_with(size=45))
    end_losses = [format_number(values[-1]) for values in losses]
    labels = [problem.criterion.label for problem in problems]
    title = f"The loss of a residual of {format_number(residuals[-1])}"
    scene.observations.append(list_values(title, labels, end_losses))
