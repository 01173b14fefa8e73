"""The curvature of the loss, and the learning rates which that allows."""

import numpy as np

from ..arrays import Array
from ..objective import Objective

POWER_STEPS = 10
FINITE_DIFFERENCE_STEP = 1e-7
OFFSET = 1e-4


def estimate_max_curvature(objective: Objective, params: Array) -> float:
    """Return the Hessian's spectral radius by power iteration, or 0 where it is undefined.

    The Hessian is never formed: H·v is a finite difference of the gradient along v.
    """
    draws: Array = np.random.default_rng(0).normal(size=(2, 1, len(params)))
    offset, v = draws[0], draws[1]
    # A start with zero biases can sit on a ReLU's kink, where the gradient jumps.
    point = params + OFFSET * offset
    gradient = objective.loss_and_gradient(point)[1]
    for _ in range(POWER_STEPS):
        perturbed = point + FINITE_DIFFERENCE_STEP * v / np.linalg.norm(v)
        v = (objective.loss_and_gradient(perturbed)[1] - gradient) / FINITE_DIFFERENCE_STEP
    return float(np.nan_to_num(np.linalg.norm(v), posinf=0))


def compute_max_stable_rate(
    curvature: float, momentum: float, nesterov: bool, scatter: float = 0.0
) -> float:
    """Return the stability limit on a quadratic: 2/λ, or 2(1 + β)/λ with momentum β.

    `scatter` is the extra curvature from mini-batch variance, which momentum amplifies.
    """
    stability_bound = 2 * (1 + momentum) / (1 + 2 * momentum if nesterov else 1)
    inverse_limit = curvature / stability_bound
    if scatter:
        inverse_limit += np.divide(scatter, 2 * (1 - momentum))
    return float(1 / inverse_limit) if inverse_limit > 0 else np.inf
