"""Plot a network's loss on the plane that best fits its path through parameter space."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.arrays import Array
from engine.formatting import format_number, format_percent
from engine.inspection import compute_training_mode_losses
from engine.problem import Problem
from pages.charts.axes import Axis
from pages.charts.palette import TEXT_ONLY_STYLE
from pages.charts.scene import Scene
from pages.charts.sweep_context import Box
from pages.experiments.results import RunResult

from .curves import Curve, build_loss_curves
from .scatter import sample_row_indices
from .surfaces import draw_contour_panel, draw_path, fit_axes_to_points
from .timeline import Timeline

_GRID_SIZE, _SWEEP_GRID_SIZE = 25, 11
_MAX_ROW_COUNT = 200
# Adaptive levels would draw a plateau's tiny ripples like a valley, so all slices share these.
_CONTOUR_RATIO = 3
_LOG_LEVELS = np.arange(-6, 7) * np.log(_CONTOUR_RATIO)
_MIN_LOSS = 1e-12  # so that every loss has a logarithm


@dataclass(frozen=True)
class PathPlane:
    """The plane through the end of a path, along the first two principal components of the path."""

    origin: Array  # (n_params,)
    directions: Array  # (2, n_params), orthonormal; zero where the path has no such component
    coordinates: Array  # (records, 2): the path, projected on the plane
    explained_fraction: float  # of the path's squared distances from `origin`

    @staticmethod
    def from_result(result: RunResult) -> PathPlane:
        """Return the plane of the first seed's path. That of a diverged run ends at its start."""
        params = result.run.params[:, 0].astype(float)
        if result.run.diverged[0]:
            params = np.broadcast_to(params[0], params.shape)
        offsets = params - params[-1]
        offsets[:, result.model.problem.network.layout.trained_count :] = 0  # running statistics
        _, sizes, components = np.linalg.svd(offsets, full_matrices=False)
        directions = np.zeros((2, params.shape[1]))
        count = np.count_nonzero(sizes[:2] > 1e-9 * sizes[0])
        directions[:count] = components[:count]
        # The sign of a component is arbitrary, so put the start at the top left.
        directions *= np.where(directions @ offsets[0] * [-1, 1] < 0, -1, 1)[:, None]
        fraction = np.sum(sizes[:2] ** 2) / np.sum(sizes**2) if count else 1.0
        return PathPlane(params[-1], directions, offsets @ directions.T, float(fraction))

    def compute_loss_grid(self, problem: Problem, x: Axis, y: Axis, size: int) -> Array:
        """Return the loss of `problem` at `size` × `size` points of the plane, bottom row first."""
        first, second = self.directions
        row = self.origin + np.outer(np.linspace(x.low, x.high, size), first)
        return np.array(
            [
                compute_training_mode_losses(problem, row + offset * second)
                for offset in np.linspace(y.low, y.high, size)
            ]
        )


def draw_slice_panels(
    scene: Scene, boxes: Iterable[Box], timeline: Timeline, results: Sequence[RunResult]
) -> None:
    """Draw the path of each of `results` on a slice of its own loss surface, in one of `boxes`."""
    for box, result, curve in zip(
        boxes, results, build_loss_curves(results, timeline.progress_unit), strict=True
    ):
        _draw_slice_panel(scene, box, timeline, result, curve)
    scene.add_legend_entry(
        f"Each contour: {_CONTOUR_RATIO} times the loss of the last", TEXT_ONLY_STYLE
    )


@np.errstate(all="ignore")
def _draw_slice_panel(
    scene: Scene, box: Box, timeline: Timeline, result: RunResult, curve: Curve
) -> None:
    """Draw the training loss on the plane of the path of `result`, whose loss is `curve`."""
    plane, problem = PathPlane.from_result(result), result.model.problem
    x, y = fit_axes_to_points(plane.coordinates, ("First direction", "Second direction"))
    if scene.is_layout_pass or not plane.directions.any():
        title = f"{result.label}: diverged" if result.run.diverged[0] else result.label
        scene.add_panel(box, title, x, y, aspect=1, grid=False)
        return
    x, y, _ = scene.resolve_viewport(box, x, y)
    rows = sample_row_indices(problem.n_rows, _MAX_ROW_COUNT)
    losses = plane.compute_loss_grid(
        problem.replace_data(problem.x[rows], problem.y[rows]),
        x,
        y,
        _SWEEP_GRID_SIZE if scene.sweep_context else _GRID_SIZE,
    )
    log_losses = np.log(np.maximum(losses, _MIN_LOSS, dtype=float))
    panel = draw_contour_panel(
        scene,
        box,
        result.label,
        x,
        y,
        partial(_interpolate_grid, log_losses, x, y),
        levels=_LOG_LEVELS,
    )
    draw_path(panel, timeline, curve, *plane.coordinates.T)
    low, high = format_number(losses.min()), format_number(losses.max())
    panel.draw_halo_label(0, 0, f"Loss {low} to {high}", align="left", dx=6, dy=-11)
    scene.observations.append(
        f"On the slice of {result.label}, the loss ranges from {low} to {high}. The slice holds "
        f"{format_percent(plane.explained_fraction)} of the path's variation."
    )


def _interpolate_grid(grid: Array, x: Axis, y: Axis, points: Array) -> Array:
    """Return the bilinear interpolation at `points` of the square `grid`, which spans both axes."""
    last = len(grid) - 1
    u, v = x.normalise_values(points[:, 0]) * last, y.normalise_values(points[:, 1]) * last
    column, row = (position.astype(int).clip(0, last - 1) for position in (u, v))
    u, v = u - column, v - row
    lower = (1 - u) * grid[row, column] + u * grid[row, column + 1]
    upper = (1 - u) * grid[row + 1, column] + u * grid[row + 1, column + 1]
    return np.asarray((1 - v) * lower + v * upper)
