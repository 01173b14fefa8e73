"""Draw this topic's scenes from its results."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pages.charts.scene import Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import ExperimentResult
from pages.plots import classification
from pages.plots.curves import (
    Curve,
    Labelling,
    assign_run_styles,
    build_loss_curves,
    build_pinned_curves,
    draw_curves_panel,
)
from pages.plots.histograms import draw_histograms
from pages.plots.layers import draw_layer_statistics
from pages.plots.normalisation import draw_modes
from pages.plots.scatter import add_sample_size_legend, sample_row_indices
from pages.plots.slices import draw_slice_panels
from pages.plots.timeline import Timeline

from .settings import Settings

_LOSS_PANEL_WIDTH = 0.32  # as a fraction of the scene's width
_MAX_NORM_ROW_COUNT = 200


def draw_scene(
    experiment: ExperimentResult[Settings], pinned: ExperimentResult[Settings] | None
) -> Scene:
    """Return the loss curves, including those of `pinned`, beside the selected view's panels."""
    results, view = experiment.run_results, _VIEWS[experiment.settings.view]
    timeline = Timeline.from_results(results, "steps", experiment.sweep_context)
    scene = timeline.create_scene(f"{view.description} Beside it, the loss by step.", results)
    curves = build_loss_curves(results, "steps")
    curves += build_pinned_curves(pinned, "steps", experiment.main_result)
    if experiment.settings.view == "modes" and len(curves) == 1:  # its panels include that loss
        draw_modes(scene, 0, timeline, experiment.main_result)
        return scene
    view.draw(scene, timeline, experiment)  # first, because a phone opens on the first panel
    title = f"{experiment.main_result.evaluation_split.capitalize()} loss"
    box = 0, 0, _LOSS_PANEL_WIDTH, 1
    has_legend = experiment.settings.view != "norm" or pinned is not None  # it shows the norm
    labelling: Labelling = "legend" if has_legend else "none"
    draw_curves_panel(scene, box, title, "Loss", timeline, curves, labelling=labelling)
    return scene


def _iterate_run_boxes(count: int) -> Iterator[Box]:
    """Yield `count` boxes in one row, to the right of the loss panel."""
    width = (1 - _LOSS_PANEL_WIDTH) / count
    for index in range(count):
        left = _LOSS_PANEL_WIDTH + index * width
        yield left, 0, left + width, 1


def _draw_layers(scene: Scene, timeline: Timeline, experiment: ExperimentResult[Settings]) -> None:
    draw_layer_statistics(scene, _LOSS_PANEL_WIDTH, timeline, experiment.run_results)


def _draw_histograms(
    scene: Scene, timeline: Timeline, experiment: ExperimentResult[Settings]
) -> None:
    results = experiment.run_results
    draw_histograms(scene, _LOSS_PANEL_WIDTH, timeline, results, [0] * len(results))


def _draw_modes(scene: Scene, timeline: Timeline, experiment: ExperimentResult[Settings]) -> None:
    draw_modes(scene, _LOSS_PANEL_WIDTH, timeline, experiment.main_result)


@np.errstate(all="ignore")
def _draw_regions(scene: Scene, timeline: Timeline, experiment: ExperimentResult[Settings]) -> None:
    """Draw each run's decision regions under the points."""
    data, results = experiment.data, experiment.run_results
    x, y = classification.build_feature_axes(data)
    aspect = classification.compute_aspect_ratio(x, y)
    for box, result in zip(_iterate_run_boxes(len(results)), results, strict=True):
        panel = scene.add_panel(box, result.label, x, y, aspect=aspect, grid=False)
        if scene.is_layout_pass:
            continue
        params = timeline.get_frame_params(result)
        maps = classification.compute_frame_logit_maps(result.model, params, panel)
        classification.draw_decision_regions(panel, maps, data.class_names, hard=False)
        classification.draw_class_points(panel, *classification.select_visible_points(data))
    classification.add_class_legend(scene, data)
    add_sample_size_legend(scene, data)


@np.errstate(all="ignore")
def _draw_gradient_norms(
    scene: Scene, timeline: Timeline, experiment: ExperimentResult[Settings]
) -> None:
    """Draw the norm of each run's gradient before clipping, and any threshold of clipping."""
    results, curves = experiment.run_results, []
    for result, style in zip(results, assign_run_styles(results), strict=True):
        problem = result.model.problem
        rows = sample_row_indices(problem.n_rows, _MAX_NORM_ROW_COUNT)
        sample = problem.replace_data(problem.x[rows].astype(float), problem.y[rows])
        gradients = [sample.loss_and_gradient(params)[1] for params in result.run.params]
        norms = np.linalg.norm(gradients, axis=-1)
        curves.append(Curve.from_result(result, norms, style, "steps"))
    threshold = experiment.settings.max_gradient_norm
    draw_curves_panel(
        scene,
        (_LOSS_PANEL_WIDTH, 0, 1, 1),
        "The gradient, before any clipping",
        "Gradient norm",
        timeline,
        curves,
        level=(threshold, "Clipping threshold") if threshold else None,
    )


def _draw_slices(scene: Scene, timeline: Timeline, experiment: ExperimentResult[Settings]) -> None:
    results = experiment.run_results
    draw_slice_panels(scene, _iterate_run_boxes(len(results)), timeline, results)


class _View(NamedTuple):
    description: str
    draw: Callable[[Scene, Timeline, ExperimentResult[Settings]], None]


_VIEWS = {
    "layers": _View(
        "The size of the gradient and the spread of activations in each layer.", _draw_layers
    ),
    "histograms": _View("Histograms of each layer's activations and gradients.", _draw_histograms),
    "regions": _View("Each network's decision regions.", _draw_regions),
    "norm": _View("The norm of the gradient by step.", _draw_gradient_norms),
    "modes": _View("Batch normalisation in training mode and in evaluation mode.", _draw_modes),
    "surface": _View("Each run's path on a slice of its loss surface.", _draw_slices),
}
