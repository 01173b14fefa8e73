"""Draw this topic's scenes from its results."""

from dataclasses import replace

import numpy as np

from engine.arrays import Array
from engine.formatting import format_number
from pages.charts.axes import Axis
from pages.charts.palette import (
    GUIDE_STYLE,
    POSITIVE_COLOUR,
    TEXT_ONLY_STYLE,
    Style,
    get_series_style,
)
from pages.charts.scene import NO_TARGET, Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import ExperimentResult, RunResult
from pages.plots.backprop import build_backprop_scene
from pages.plots.curves import (
    assign_pinned_styles,
    assign_run_styles,
    build_loss_curves,
    build_pinned_curves,
    build_split_curves,
    compute_loss_axis_decades,
    draw_curves_panel,
    draw_pinned_fit,
)
from pages.plots.descriptions import describe_shape, describe_unit_curve
from pages.plots.histograms import draw_histograms
from pages.plots.networks import NetworkDiagram, NetworkLabels
from pages.plots.scatter import add_point_legend, draw_data_points
from pages.plots.timeline import Timeline

from .settings import Settings

_UNIT_CURVE_POINT_COUNT, _THUMBNAIL_POINT_SLICE = 43, slice(None, None, 3)
_MAX_LEGEND_UNIT_COUNT = 6  # with more units, only their tooltips name them
_UNIT_CURVE_STYLE = Style(POSITIVE_COLOUR, width=3)


def get_network_labels(experiment: ExperimentResult[Settings]) -> NetworkLabels:
    """Return the network's input label (the feature) and output label (the target)."""
    return NetworkLabels(experiment.data.feature_names, [experiment.data.target_name])


@np.errstate(all="ignore")
def draw_network(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    params: Array,
    detail_panel: Panel,
) -> None:
    """Draw the network with each unit's output curve. Hovering shows it in `detail_panel`."""
    if scene.is_layout_pass:
        return
    main_result = experiment.main_result
    diagram = NetworkDiagram(scene, box, experiment, params, get_network_labels(experiment))
    xs = np.linspace(detail_panel.x.low, detail_panel.x.high, _UNIT_CURVE_POINT_COUNT)
    outputs = diagram.compute_unit_outputs(main_result.model.transform_inputs(xs[:, None]))
    outputs[-1] = main_result.model.y_scale.inverse_transform(outputs[-1])
    diagram.add_targets(outputs)
    diagram.describe_first_layer(outputs, lambda name, ys: describe_unit_curve(name, xs, ys))
    range_frames = (
        slice(1) if main_result.run.diverged[main_result.best_seed_index] else slice(-1, None)
    )
    for unit, values in zip(diagram.units, outputs, strict=True):
        y = Axis.from_values(
            "",
            np.append(values[0], values[range_frames])
            if unit.layer < len(diagram.visible_units) - 1
            else experiment.data.all_y,
            0.15,
        )
        left, bottom, right, top = unit.corners
        heights = y.normalise_values(values[:, _THUMBNAIL_POINT_SLICE]).clip(0, 1)
        box_xs = np.linspace(left, right, heights.shape[1])
        diagram.panel.draw_line(
            box_xs, bottom + (top - bottom) * heights, _UNIT_CURVE_STYLE.copy_with(width=1.8)
        )
        with scene.restrict_to_focus(unit.focus_id):
            panel = replace(detail_panel, y=y)
            panel.draw_title(unit.name)
            panel.draw_axes(grid=True)
            panel.draw_line(xs, values, _UNIT_CURVE_STYLE)


MAX_CONTRIBUTION_COUNT = 12


def draw_scene(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> Scene:
    """Return the scene of the selected view, with `pinned` drawn for comparison."""
    if experiment.settings.view == "backprop":
        return build_backprop_scene(
            experiment, get_network_labels(experiment), experiment.settings.backprop_example
        )
    quantity = "Loss"
    if _has_incomparable_losses(experiment, pinned):
        quantity = "Loss per point"
        experiment, pinned = experiment.with_mean_losses(), pinned and pinned.with_mean_losses()
    settings, main_result = experiment.settings, experiment.main_result
    has_multiple_seeds = settings.seed_count > 1
    timeline = Timeline.from_results(
        experiment.run_results,
        settings.progress_axis,
        experiment.sweep_context,
        frames=80 if settings.view == "fit" and not has_multiple_seeds else 41,
    )
    scene = timeline.create_scene(
        "The fitted curve over the data points, beside the loss over time.", experiment.run_results
    )

    if settings.view == "fit":
        _draw_fit_view(scene, quantity, experiment, timeline, pinned)
    elif settings.view == "network":
        with scene.restrict_to_focus(NO_TARGET):  # a hovered unit's curve replaces the fit
            fit_panel = _draw_fit_panel(scene, (0.39, 0, 0.71, 1), experiment, timeline, pinned)
        draw_network(
            scene,
            (0, 0, 0.39, 1),
            experiment,
            timeline.get_frame_params(main_result, main_result.best_seed_index),
            fit_panel,
        )
        _draw_loss_panel(scene, (0.71, 0, 1, 1), quantity, experiment, timeline, pinned)
    else:
        _draw_fit_panel(scene, (0, 0, 0.3, 0.55), experiment, timeline, pinned)
        _draw_loss_panel(scene, (0, 0.55, 0.3, 1), quantity, experiment, timeline, pinned)
        draw_histograms(
            scene,
            0.3,
            timeline,
            experiment.run_results,
            [result.best_seed_index for result in experiment.run_results],
        )
    if settings.view == "network" and (has_multiple_seeds or settings.comparison_runs):
        scene.add_legend_entry(
            f"Diagram: {main_result.label}, bold fit"
            if has_multiple_seeds
            else f"Diagram: {main_result.label}",
            TEXT_ONLY_STYLE,
        )
    if experiment.data.true_function:
        scene.add_legend_entry("The true curve", GUIDE_STYLE)
    add_point_legend(scene, experiment.data)
    return scene


def _draw_fit_view(
    scene: Scene,
    quantity: str,
    experiment: ExperimentResult[Settings],
    timeline: Timeline,
    pinned: ExperimentResult[Settings] | None,
) -> None:
    """Draw the fit and the loss, with the unit contributions and per-seed losses if they apply."""
    settings = experiment.settings
    split = 0.4 if settings.show_unit_contributions else 0.56
    fit_panel = _draw_fit_panel(scene, (0, 0, split, 1), experiment, timeline, pinned)
    if settings.show_unit_contributions:
        _draw_contributions_panel(scene, (split, 0, 0.72, 1), experiment, timeline, fit_panel.x)
        split = 0.72
    _draw_loss_panel(
        scene,
        (split, 0, 1, 0.6 if settings.seed_count > 1 else 1),
        quantity,
        experiment,
        timeline,
        pinned,
    )
    if settings.seed_count > 1:
        _draw_seed_losses_panel(scene, (split, 0.6, 1, 1), quantity, experiment, timeline)


def _has_incomparable_losses(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> bool:
    """Return whether the losses to be drawn together are sums over different point counts.

    A mean counts as a sum over one point.
    """
    if experiment.main_result.has_incomparable_sums:
        return True
    experiments = [experiment, pinned] if pinned else [experiment]
    return (
        len({len(other.data.y) if other.settings.loss == "sse" else 1 for other in experiments}) > 1
    )


def _draw_loss_panel(
    scene: Scene,
    box: Box,
    quantity: str,
    experiment: ExperimentResult[Settings],
    timeline: Timeline,
    pinned: ExperimentResult[Settings] | None,
) -> None:
    """Draw the loss of each run, or of each split if a single run has an evaluation set."""
    settings, main_result = experiment.settings, experiment.main_result
    curves, title = build_loss_curves(experiment.run_results, settings.progress_axis), "Loss"
    if has_split_curves := main_result.has_evaluation_set and len(curves) == 1:
        curves = build_split_curves(main_result, pinned, settings.progress_axis)
    else:
        curves += build_pinned_curves(pinned, settings.progress_axis, main_result)
        title = (
            f"{main_result.evaluation_split.capitalize()} loss"
            if main_result.has_evaluation_set
            else "Loss"
        )
    title = f"{title}: median and 10–90%" if settings.seed_count > 1 else f"{title} over time"
    decades = compute_loss_axis_decades(experiment.run_results)
    draw_curves_panel(
        scene,
        box,
        title,
        quantity,
        timeline,
        curves,
        max_decade_count=decades,
        labelling="ends" if has_split_curves else "legend",
    )


def _predict_frame_fits(result: RunResult, timeline: Timeline, xs: Array) -> Array:
    """Return the predictions at `xs`: `(frames, seeds, points)`.

    Each distinct record is evaluated once, since a large network has few records.
    """
    records, frames = timeline.find_distinct_records(result)
    fits = [result.model.predict(result.run.params[record], xs[:, None]) for record in records]
    return np.array(fits)[frames, ..., 0]


def _get_data_key(experiment: ExperimentResult[Settings]) -> tuple[object, ...]:
    """Return a key that is equal for experiments whose fitted curves are comparable."""
    return experiment.settings.target_curve, experiment.data.feature_names


def _draw_fit_panel(
    scene: Scene,
    box: Box,
    experiment: ExperimentResult[Settings],
    timeline: Timeline,
    pinned: ExperimentResult[Settings] | None,
) -> Panel:
    """Draw each run's fitted curve over the data, with its best seed in bold; return the panel."""
    data, has_multiple_seeds = experiment.data, experiment.settings.seed_count > 1
    x = Axis.from_values(data.feature_names[0], data.all_x, 0.03)
    xs = np.linspace(data.all_x.min(), data.all_x.max(), 41 if has_multiple_seeds else 101)
    y = Axis.from_values(data.target_name, data.all_y, 0.25)
    panel = scene.add_panel(
        box,
        "All fits; bold has the lowest training loss" if has_multiple_seeds else "The fit",
        x,
        y,
    )
    if has_multiple_seeds and len(experiment.run_results) > 1:
        scene.add_legend_entry(f"Thin fits: only {experiment.main_result.label}", TEXT_ONLY_STYLE)
    if data.true_function:
        true_curve_xs = np.linspace(xs[0], xs[-1], 101)
        true_values = data.true_function(true_curve_xs[:, None])
        panel.draw_line(true_curve_xs, true_values, GUIDE_STYLE)
        scene.observations.append(describe_shape("The true curve", true_curve_xs, true_values))
    draw_data_points(panel, data)
    if pinned and _get_data_key(pinned) == _get_data_key(experiment):
        for result, style in zip(pinned.run_results, assign_pinned_styles(pinned), strict=True):
            fitted = result.model.predict(
                result.run.params[-1, [result.best_seed_index]], xs[:, None]
            )
            run_name = result.label if len(pinned.run_results) > 1 else ""
            draw_pinned_fit(panel, xs, fitted[0, :, 0], style, run_name)

    for result, style in reversed(
        list(zip(experiment.run_results, assign_run_styles(experiment.run_results), strict=True))
    ):
        fits = _predict_frame_fits(result, timeline, xs)
        if has_multiple_seeds and result is experiment.main_result:
            nan_separated_fits = np.pad(fits, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
            tiled_xs = np.tile(np.append(xs, np.nan), result.config.run_count)
            panel.draw_line(
                tiled_xs,
                nan_separated_fits.reshape(len(fits), -1),
                style.copy_with(width=1, opacity=0.4),
            )
        best_fit = fits[:, result.best_seed_index]
        panel.draw_line(xs, best_fit, style.copy_with(width=3.2))
        subject = "The fit of the best seed" if has_multiple_seeds else "The fit"
        scene.observations.append(describe_shape(f"{subject} of {result.label}", xs, best_fit[-1]))
        if result is experiment.main_result:
            is_visible = (best_fit > panel.y.low) & (best_fit < panel.y.high)
            off_chart_text = "The curve is off this chart"
            if len(experiment.run_results) > 1:
                off_chart_text = f"The curve of {result.label} is off this chart"
            labels = ["" if row.any() else off_chart_text for row in is_visible]
            panel.draw_label(0.5, 0.93, labels, bold=True, font=15)
    return panel


@np.errstate(all="ignore")
def compute_unit_contributions(result: RunResult, params: Array, x: Array) -> Array:
    """Return each last-hidden-layer unit's contribution to the output: `(runs, units, points)`."""
    network, inputs = result.model.problem.network, result.model.transform_inputs(x)
    output_weight_indices = network.layer_indices[-1][0, : network.hidden[-1]]
    # Process one run at a time, because a forward pass stores every layer's outputs.
    contributions = [
        row[output_weight_indices, None] * network.compute_layer_outputs(row, inputs)[-2][0]
        for row in params
    ]
    return np.asarray(np.array(contributions) * result.model.y_scale.spread)


def _draw_contributions_panel(
    scene: Scene, box: Box, experiment: ExperimentResult[Settings], timeline: Timeline, x: Axis
) -> None:
    """Draw the largest unit contributions of the main run's best seed."""
    settings, result, seed_index = (
        experiment.settings,
        experiment.main_result,
        experiment.main_result.best_seed_index,
    )
    if settings.seed_count > 1:
        scene.add_legend_entry(
            f"Shares: the bold fit of {result.label}, seed {settings.seed + seed_index}",
            TEXT_ONLY_STYLE,
        )
    elif len(experiment.run_results) > 1:
        scene.add_legend_entry(f"Shares: {result.label}", TEXT_ONLY_STYLE)
    xs = np.linspace(x.low, x.high, 61)
    contributions = compute_unit_contributions(
        result, result.run.params[:, seed_index], xs[:, None]
    )
    unit_count = contributions.shape[1]
    shown_units = np.sort(
        np.argsort(-np.ptp(contributions[-1], axis=1), kind="stable")[:MAX_CONTRIBUTION_COUNT]
    )
    range_values = contributions[:1] if result.run.diverged[seed_index] else contributions
    title = (
        "Each unit's share"
        if unit_count <= MAX_CONTRIBUTION_COUNT
        else f"The {MAX_CONTRIBUTION_COUNT} largest of {unit_count} shares"
    )
    panel = scene.add_panel(
        box, title, x, Axis.from_values("Added to the output", range_values[:, shown_units])
    )
    for index, unit in enumerate(shown_units):
        style = get_series_style(index + 1)
        if len(shown_units) <= _MAX_LEGEND_UNIT_COUNT:
            scene.add_legend_entry(f"Unit {unit + 1}", style)
        contribution = contributions[timeline.find_result_records(result), unit]
        panel.draw_line(xs, contribution, style.copy_with(width=2))
        scene.observations.append(
            describe_unit_curve(f"The share of unit {unit + 1}", xs, contribution[-1])
        )
        # Stagger the markers, to distinguish units whose curves coincide.
        marker_index = int((index + 0.5) / len(shown_units) * len(xs))
        panel.draw_dots(
            xs[marker_index], contribution[:, marker_index, None], style.copy_with(size=110)
        )
        tooltips = [
            f"Unit {unit + 1} adds {format_number(value)}" for value in contribution[-1, ::4]
        ]
        panel.add_tooltips(xs[::4], contribution[-1, ::4], tooltips)


def _draw_seed_losses_panel(
    scene: Scene,
    box: Box,
    quantity: str,
    experiment: ExperimentResult[Settings],
    timeline: Timeline,
) -> None:
    """Draw a strip plot of each seed's evaluation loss."""
    final_losses = np.concatenate(
        [result.evaluation_losses[-1][~result.run.diverged] for result in experiment.run_results]
    )
    x = Axis.from_magnitudes(
        quantity, np.append(final_losses, np.median(experiment.main_result.evaluation_losses[0]))
    )
    main_result = experiment.main_result
    title = (
        f"Each seed's {main_result.evaluation_split} loss"
        if main_result.has_evaluation_set
        else "Each seed's loss"
    )
    panel = scene.add_panel(box, title, x, Axis("", 0, 1, explicit_ticks=()))
    for result, style in zip(
        experiment.run_results, assign_run_styles(experiment.run_results), strict=True
    ):
        heights = np.linspace(0.1, 0.9, result.config.run_count)
        losses = result.evaluation_losses[timeline.find_result_records(result)]
        panel.draw_dots(losses, heights, style.copy_with(size=45, opacity=0.8))
        first_seed = experiment.settings.seed
        tooltips = [
            f"Seed {first_seed + i} ends at {format_number(loss)}"
            for i, loss in enumerate(losses[-1])
        ]
        panel.add_tooltips(losses[-1], heights, tooltips, joined=False)
