"""Draw this topic's scenes from its results."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.arrays import Array
from engine.formatting import format_number, format_percent, format_subscript
from engine.optimizers import FixedRate
from pages.charts.axes import Axis
from pages.charts.palette import (
    BEST_MARKER_STYLE,
    BLUE,
    FOREGROUND_COLOUR,
    RED,
    TEXT_ONLY_STYLE,
    Style,
    get_series_style,
)
from pages.charts.raster import build_alpha_palette, compute_palette_indices, encode_indexed_png
from pages.charts.scene import Panel, Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import ExperimentResult, RunResult
from pages.plots.curves import Curve, build_loss_curves, build_pinned_curves, draw_curves_panel
from pages.plots.surfaces import (
    collect_path_points,
    draw_contour_panel,
    draw_path,
    fit_axes_to_points,
)
from pages.plots.timeline import Timeline

from .report import compute_no_intercept_loss, find_momentum_map_point, sample_batch_gradients
from .settings import Settings, can_draw_batch_steps
from .training import MAP_LEARNING_RATE_COUNT, MAP_MOMENTUM_COUNT, MAX_MAP_LEARNING_RATE_RATIO

_MAX_CLOUD_POINT_COUNT = 60


@np.errstate(all="ignore")
def draw_batch_steps(
    panel: Panel, timeline: Timeline, result: RunResult, param_indices: list[int]
) -> None:
    """Draw the steps that other batches would take, and the full gradient's step.

    `param_indices` selects the two parameters on the axes of `panel`.
    """
    config, params, learning_rates = (
        result.config,
        timeline.get_frame_params(result),
        _compute_next_learning_rates(result, timeline),
    )
    assert config.batches is not None
    max_sample_count = 1e9 // (config.batches.size * params.size)
    sample_count = int(np.clip(max_sample_count, 3, _MAX_CLOUD_POINT_COUNT))
    step_ends = (
        params[:, param_indices]
        - learning_rates * sample_batch_gradients(result, params, sample_count)[..., param_indices]
    )
    # A summed gradient is proportional to the row count, so scale the full one to the batch size.
    gradient_scale = (
        1
        if config.model.problem.criterion.is_averaged
        else config.batches.size / config.model.problem.n_rows
    )
    true_step = np.stack(
        [
            params,
            params
            - learning_rates * gradient_scale * config.model.quadratic.loss_and_gradient(params)[1],
        ]
    )
    batch_style, true_style = (
        Style(RED, size=26, opacity=0.6),
        Style(FOREGROUND_COLOUR, shape="diamond", size=90, width=2),
    )
    panel.draw_dots(step_ends[..., 0].T, step_ends[..., 1].T, batch_style)
    panel.draw_line(
        true_step[..., param_indices[0]].T, true_step[..., param_indices[1]].T, true_style
    )
    panel.draw_dots(
        true_step[1, :, param_indices[0], None], true_step[1, :, param_indices[1], None], true_style
    )
    panel.scene.add_legend_entry("Other batches' steps", batch_style)
    panel.scene.add_legend_entry("The true gradient's step", true_style)


def _compute_next_learning_rates(result: RunResult, timeline: Timeline) -> Array:
    """Return the learning rate of the step after each frame, as a column vector."""
    optimizer, steps = result.run.optimizer, result.run.steps[timeline.find_result_records(result)]
    assert isinstance(optimizer, FixedRate)
    factors = [optimizer.schedule(step) if optimizer.schedule else 1 for step in steps.tolist()]
    return np.outer(factors, np.asarray(optimizer.learning_rate, float))


LOSS_LABEL = "Mean squared error"


def draw_loss_panel(
    scene: Scene,
    box: Box,
    timeline: Timeline,
    experiment: ExperimentResult[Settings],
    pinned: ExperimentResult[Settings] | None,
) -> None:
    """Draw the loss curves on all the data, with a line at the minimum loss."""
    main_result, progress_unit = experiment.main_result, timeline.progress_unit
    curves = build_loss_curves(experiment.run_results, progress_unit) + build_pinned_curves(
        pinned, progress_unit, main_result
    )
    if experiment.settings.show_loss_without_intercept:
        no_intercept_losses = compute_no_intercept_loss(main_result)
        label = (
            f"{main_result.label} without θ₀" if len(experiment.run_results) > 1 else "Without θ₀"
        )
        curves.append(
            Curve.from_result(
                main_result,
                no_intercept_losses,
                get_series_style(4).copy_with(dashed=True),
                progress_unit,
                label,
            )
        )
    min_loss = main_result.model.quadratic.min_loss * main_result.model.loss_unit
    level = (min_loss, f"Least possible: {format_number(min_loss)}")
    draw_curves_panel(
        scene, box, f"{LOSS_LABEL}, on all the data", "Loss", timeline, curves, level=level
    )


def draw_theta_panel(
    scene: Scene, box: Box, timeline: Timeline, experiment: ExperimentResult[Settings], index: int
) -> None:
    """Draw coefficient `index` of each run over time, with a line at its exact value."""
    model, name = experiment.main_result.model, f"θ{format_subscript(index)}"
    curves = [
        replace(
            curve,
            values=result.model.compute_coefficients(result.run.params)[..., index],
            divergence_note="",
        )
        for result, curve in zip(
            experiment.run_results,
            build_loss_curves(experiment.run_results, timeline.progress_unit),
            strict=True,
        )
    ]
    exact = float(model.compute_coefficients(model.quadratic.minimum)[index])
    title, level = f"{name}: exact answer {format_number(exact, 4)}", (exact, "")
    draw_curves_panel(
        scene,
        box,
        title if timeline.has_started else name,
        name,
        timeline,
        curves,
        level=level,
        allows_log_axis=False,
        labelling="none",
    )


def draw_momentum_map(
    scene: Scene,
    timeline: Timeline,
    experiment: ExperimentResult[Settings],
    pinned: ExperimentResult[Settings] | None,
) -> None:
    """Draw a heat map of the loss over learning rate and momentum, beside the loss curves."""
    settings, (grid_result,), quadratic = (
        experiment.settings,
        experiment.auxiliary_results,
        experiment.main_result.model.quadratic,
    )
    max_stable_rate = quadratic.max_stable_rate
    x, y = (
        Axis("Learning rate η", 0, MAX_MAP_LEARNING_RATE_RATIO * max_stable_rate),
        Axis("Momentum β", 0, 1),
    )
    title = "Final loss of Momentum"
    panel = scene.add_panel((0, 0, 0.6, 1), title, x, y, grid=False, is_expandable=False)
    panel.draw_hint("click_hint", "Click to try one")
    with np.errstate(all="ignore"):
        excess_losses = (
            grid_result.run.losses[timeline.find_result_records(grid_result)] - quadratic.min_loss
        )
        decades = np.log10(np.maximum(excess_losses / excess_losses[0], 1e-30))
    has_grown = decades > 0
    strength = np.where(
        has_grown, decades / 3, decades / max(-8, min(-1, np.nanmin(decades, initial=0)))
    )
    palette_indices = compute_palette_indices(has_grown, strength).reshape(
        -1, MAP_MOMENTUM_COUNT, MAP_LEARNING_RATE_COUNT
    )
    palette = build_alpha_palette([BLUE, RED], max_opacity=0.7)
    panel.draw_image([encode_indexed_png(frame, palette, enlarge=3) for frame in palette_indices])
    if timeline.has_started:
        scene.observations.append(
            f"In {format_percent(has_grown[-1].mean())} of the map, the loss ends higher than it "
            f"began. The stability limit goes from learning rate {format_number(max_stable_rate)} "
            f"at β = 0 to {format_number(2 * max_stable_rate)} at β = 1."
        )
        panel.draw_line(
            [max_stable_rate, 2 * max_stable_rate], [0, 1], Style(FOREGROUND_COLOUR, dashed=True)
        )
        panel.draw_text(
            1.5 * max_stable_rate, 0.5, "ηλ = 2 + 2β", align="left", dx=22, bold=True, font=15
        )
    scene.add_legend_entry("Stronger blue: lower loss", Style(BLUE, shape="square"))
    scene.add_legend_entry("Red: higher than at the start", Style(RED, shape="square"))
    if map_point := find_momentum_map_point(settings, experiment.main_result.config):
        marker_style = Style(FOREGROUND_COLOUR, hollow=True, size=200)
        panel.draw_dots(*map_point, marker_style)
        scene.add_legend_entry(
            experiment.main_result.label if len(experiment.run_results) > 1 else "Your settings",
            marker_style,
        )
    else:
        scene.add_legend_entry("Your settings are not on this map", TEXT_ONLY_STYLE)
    draw_loss_panel(scene, (0.6, 0, 1, 1), timeline, experiment, pinned)


_MAX_TERM_COUNT = 5


def draw_scene(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> Scene:
    """Return the scene of the selected view, with `pinned` drawn for comparison."""
    settings = experiment.settings
    description, draw_view = _VIEWS[settings.view]
    progress_unit = "steps" if experiment.auxiliary_results else settings.progress_axis
    timeline = Timeline.from_results(
        experiment.auxiliary_results or experiment.run_results,
        progress_unit,
        experiment.sweep_context,
    )
    scene = timeline.create_scene(
        description, experiment.auxiliary_results or experiment.run_results
    )
    draw_view(scene, timeline, experiment, pinned)
    return scene


def _select_theta_indices(experiment: ExperimentResult[Settings]) -> list[int]:
    """Return the indices of the first two slopes, or of the only slope and the intercept."""
    return [1, 2] if experiment.data.x.shape[1] > 1 else [1, 0]


def _draw_paths_view(
    scene: Scene,
    timeline: Timeline,
    experiment: ExperimentResult[Settings],
    pinned: ExperimentResult[Settings] | None,
) -> None:
    """Draw each run's path on the loss contours, beside the loss and two coefficients."""
    settings, quadratic, theta_indices = (
        experiment.settings,
        experiment.main_result.model.quadratic,
        _select_theta_indices(experiment),
    )
    param_indices = [
        index - 1 for index in theta_indices
    ]  # the intercept comes last in a parameter vector

    def compute_excess_loss(points: Array) -> Array:
        offset = points - quadratic.minimum[param_indices]
        return np.asarray(
            np.vecdot(offset, offset @ quadratic.hessian[np.ix_(param_indices, param_indices)])
        )

    results, curves = (
        list(experiment.run_results),
        build_loss_curves(experiment.run_results, settings.progress_axis),
    )
    if (
        pinned
        and np.array_equal(pinned.data.x, experiment.data.x)
        and pinned.settings.standardise == settings.standardise
    ):
        results, curves = (
            [*results, *pinned.run_results],
            curves + build_pinned_curves(pinned, settings.progress_axis, experiment.main_result),
        )
    paths = [result.run.params[:, 0, param_indices] for result in results]
    names = [f"θ{format_subscript(i)}" for i in theta_indices]
    if settings.standardise:
        names = [f"{name}, standardised" for name in names]
    x, y = fit_axes_to_points(
        np.vstack([collect_path_points(curves, paths), quadratic.minimum[param_indices]]), names
    )
    title = (
        "A cut through the minimum ★" if quadratic.n_params > 2 else "Contours; ★ is the minimum"
    )
    panel = draw_contour_panel(scene, (0, 0, 0.42, 1), title, x, y, compute_excess_loss)
    panel.draw_dots(
        quadratic.minimum[param_indices[0]], quadratic.minimum[param_indices[1]], BEST_MARKER_STYLE
    )
    for curve, path in reversed(list(zip(curves, paths, strict=True))):
        draw_path(panel, timeline, curve, *path.T)

    draw_loss_panel(scene, (0.42, 0, 1, 0.56), timeline, experiment, pinned)
    draw_theta_panel(scene, (0.42, 0.56, 0.71, 1), timeline, experiment, theta_indices[0])
    draw_theta_panel(scene, (0.71, 0.56, 1, 1), timeline, experiment, theta_indices[1])
    if (
        settings.show_gradient_cloud
        and can_draw_batch_steps(settings)
        and experiment.main_result.config.batches
    ):
        draw_batch_steps(panel, timeline, experiment.main_result, param_indices)
        if len(experiment.run_results) > 1:
            scene.add_legend_entry(f"Cloud: {experiment.main_result.label}", TEXT_ONLY_STYLE)


def _draw_eigenvalue_view(
    scene: Scene,
    timeline: Timeline,
    experiment: ExperimentResult[Settings],
    pinned: ExperimentResult[Settings] | None,
) -> None:
    """Draw the main run's excess loss as one term per eigenvalue, beside the loss and θ₁."""
    main_result = experiment.main_result
    quadratic = main_result.model.quadratic
    with np.errstate(all="ignore"):
        terms = (
            quadratic.decompose_excess_loss(main_result.run.params[:, 0])
            * main_result.model.loss_unit
        )
    # ηλ determines a term's growth or decay only under plain gradient descent.
    learning_rate = (
        experiment.settings.learning_rate if main_result.config.is_plain_descent else None
    )
    names = [
        f"ηλ = {format_number(learning_rate * curvature, 4)}"
        if learning_rate
        else f"λ = {format_number(curvature)}"
        for curvature in quadratic.curvatures
    ]
    if len(names) > _MAX_TERM_COUNT:
        separate_count = _MAX_TERM_COUNT - 1
        terms = np.column_stack([terms[:, :separate_count], terms[:, separate_count:].sum(axis=1)])
        names = [*names[:separate_count], "All smaller λ"]
    curves = [
        Curve.from_result(main_result, term, get_series_style(i + 1), timeline.progress_unit, name)
        for i, (name, term) in enumerate(zip(names, terms.T, strict=True))
    ]
    if len(experiment.run_results) > 1:
        scene.add_legend_entry(f"Terms: {main_result.label}", TEXT_ONLY_STYLE)
    title = "Excess loss, by curvature λ"
    draw_curves_panel(
        scene,
        (0, 0, 0.52, 1),
        title,
        "Term",
        timeline,
        curves,
        max_decade_count=4,
        labelling="ends",
    )
    draw_loss_panel(scene, (0.52, 0, 1, 0.56), timeline, experiment, pinned)
    draw_theta_panel(scene, (0.52, 0.56, 1, 1), timeline, experiment, 1)


class _View(NamedTuple):
    description: str
    draw: Callable[
        [Scene, Timeline, ExperimentResult[Settings], ExperimentResult[Settings] | None], None
    ]


_VIEWS = {
    "paths": _View(
        "Each run's path on the contours, with its loss and coefficients over time.",
        _draw_paths_view,
    ),
    "eigen": _View(
        "The loss over time, split into a term for each eigenvalue.", _draw_eigenvalue_view
    ),
    "map": _View("A map of the loss over learning rate and momentum.", draw_momentum_map),
}
