"""The highest learning rate that is stable, where theory gives it exactly."""

import numpy as np

from .diagnosis.curvature import compute_max_stable_rate
from .objective import Objective
from .optimizers import GradientDescent, Momentum, Nesterov, Optimizer
from .problem import Problem
from .quadratic import Quadratic, is_quadratic
from .surfaces import Surface

# Random directions at radii from 0.01 to 10⁴. A gradient linear at all of them counts as linear.
_PROBE_POINTS = np.geomspace(0.01, 1e4, 14)[:, None] * np.random.default_rng(0).normal(size=(14, 2))


def compute_exact_rate_limit(objective: Objective, optimizer: Optimizer) -> float | None:
    """Return the stability limit of full-batch descent or momentum on a convex quadratic.

    Return None for any other objective or optimizer, or if there is a schedule.
    """
    if not isinstance(optimizer, GradientDescent | Momentum) or optimizer.schedule:
        return None
    curvature = _find_constant_curvature(objective)
    if not curvature:
        return None
    momentum = float(optimizer.options.get("momentum", 0))
    return compute_max_stable_rate(curvature, momentum, isinstance(optimizer, Nesterov))


@np.errstate(all="ignore")
def _find_constant_curvature(objective: Objective) -> float | None:
    """Return the Hessian's largest eigenvalue, if it is constant and positive semidefinite."""
    if isinstance(objective, Problem) and is_quadratic(objective):
        return Quadratic(objective).max_curvature
    if not isinstance(objective, Surface):
        return None
    _, origin_gradient = objective.loss_and_gradient(np.zeros((1, 2)))
    hessian = objective.loss_and_gradient(np.eye(2))[1] - origin_gradient
    _, gradients = objective.loss_and_gradient(_PROBE_POINTS)
    is_linear = np.allclose(
        gradients, origin_gradient + _PROBE_POINTS @ hessian, rtol=1e-9, atol=1e-12
    )
    if not (is_linear and np.isfinite(hessian).all()):
        return None
    min_curvature, max_curvature = np.linalg.eigvalsh(hessian)
    return float(max_curvature) if min_curvature >= -1e-12 else None
