"""Group the runs on a surface by the minimum that each converges to."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from .arrays import Array, Indices, Mask
from .objective import Objective
from .run import Run

UNCONVERGED_BASIN, DIVERGED_BASIN = -1, -2


@dataclass(frozen=True)
class Basins:
    """The minima that a stack of runs reached, and the basin of each run."""

    minima: Array  # (minima, 2), in descending order of run count
    basin_indices: Indices  # per run: a row of `minima`, UNCONVERGED_BASIN or DIVERGED_BASIN


@np.errstate(all="ignore")
def find_basins(surface: Objective, run: Run, span: float) -> Basins:
    """Return the basin of each run. Tolerances are relative to `span`, the plotted width.

    A run has converged if the Hessian is positive definite and the Newton step is short. A small
    gradient is not sufficient: plateaus and saddle points have one too.
    """
    tolerance = span / 50
    final_params = run.final_params
    step, is_convex, is_singular = _compute_newton_step(surface, final_params, 1e-6 * span)
    is_near_minimum = is_convex & (np.hypot(*step.T) < tolerance)
    # At a kink or in a flat valley the Hessian is singular, so compare with neighbouring points.
    is_converged = (
        is_near_minimum | (is_singular & _is_local_minimum(surface, final_params, tolerance / 4))
    ) & ~run.diverged
    refined_points = final_params
    for _ in range(4):
        step, is_convex, _ = _compute_newton_step(surface, refined_points, 1e-6 * span)
        refined_points = np.where(is_convex[:, None], refined_points + step, refined_points)

    groups = []
    ungrouped = np.flatnonzero(is_converged & np.isfinite(refined_points).all(axis=1))
    while len(ungrouped):
        is_same_basin = (
            np.hypot(*(refined_points[ungrouped] - refined_points[ungrouped[0]]).T) < tolerance / 2
        )
        groups.append(ungrouped[is_same_basin])
        ungrouped = ungrouped[~is_same_basin]
    groups.sort(key=len, reverse=True)

    basin_indices = np.where(run.diverged, DIVERGED_BASIN, UNCONVERGED_BASIN)
    for index, group in enumerate(groups):
        basin_indices[group] = index
    minima = np.array([np.median(refined_points[group], axis=0) for group in groups])
    return Basins(minima.reshape(-1, 2), basin_indices)


def _is_local_minimum(surface: Objective, points: Array, distance: float) -> Mask:
    shifts = distance * np.array(list(product((-1, 0, 1), repeat=2)))
    loss_changes = np.array([surface.loss(points + shift) for shift in shifts]) - surface.loss(
        points
    )
    return np.asarray((loss_changes.min(axis=0) >= 0) & (loss_changes.max(axis=0) > 0))


def _compute_newton_step(surface: Objective, points: Array, h: float) -> tuple[Array, Mask, Mask]:
    """Return the Newton step, and whether the Hessian is positive definite, and singular."""

    def compute_gradient(shift: Array | float) -> Array:
        return surface.loss_and_gradient(points + shift)[1].T

    # The second derivatives, from differences of the gradient.
    dx, dy = h * np.eye(2)
    fxx, fxy = (compute_gradient(dx) - compute_gradient(-dx)) / (2 * h)
    _, fyy = (compute_gradient(dy) - compute_gradient(-dy)) / (2 * h)
    fx, fy = compute_gradient(0.0)
    determinant = fxx * fyy - fxy * fxy
    step = np.column_stack([fxy * fy - fyy * fx, fxy * fx - fxx * fy]) / determinant[:, None]
    is_singular = np.abs(determinant) <= 1e-9 * (fxx * fxx + fyy * fyy)
    return step, (fxx > 0) & (determinant > 0) & ~is_singular, is_singular
