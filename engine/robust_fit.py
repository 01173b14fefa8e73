"""The minimum of a linear model's absolute error or Huber loss, which has no closed form."""

import numpy as np

from .arrays import Array
from .objective import Objective
from .problem import Problem
from .quadratic import build_design_matrix, solve_least_squares

_MAX_ITERATION_COUNT = 200
_MIN_RESIDUAL_FRACTION = 1e-12  # of the targets' range; it keeps the weight 1/|e| finite
_STEP_FACTORS = 2.0 ** np.arange(12)[:, None]


def is_robust_regression(objective: Objective) -> bool:
    """Return whether `objective` is a single-output linear model with the loss "mae" or "huber"."""
    return (
        isinstance(objective, Problem)
        and objective.network.sizes[1:] == (1,)
        and objective.loss_name in ("mae", "huber")
    )


def find_robust_minimum(problem: Problem) -> Array:
    """Return parameters that minimise `problem`, by iteratively reweighted least squares.

    `problem` must satisfy `is_robust_regression`.
    """
    design, y = build_design_matrix(problem), problem.y.astype(float)
    threshold = _MIN_RESIDUAL_FRACTION * (np.ptp(y) or 1)
    if problem.loss_name == "huber":
        threshold = problem.huber_delta
    params = previous_params = solve_least_squares(design, y)
    loss = problem.loss(params[None])[0]
    for _ in range(_MAX_ITERATION_COUNT):
        # With weights 1 / max(|e|, threshold), squared error has the direction of the gradient.
        row_scales = np.maximum(np.abs(design @ params - y), threshold) ** -0.5
        solution = solve_least_squares(design * row_scales[:, None], y * row_scales)
        # Plain iterations converge slowly, so extrapolate the last step and the last two steps.
        candidates = np.vstack(
            [start + _STEP_FACTORS * (solution - start) for start in (params, previous_params)]
        )
        losses = problem.loss(candidates)
        if not losses.min() < loss:
            break
        previous_params, params, loss = params, candidates[losses.argmin()], losses.min()
    return params
