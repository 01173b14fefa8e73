"""Least squares in closed form: the exact minimum and the Hessian."""

from functools import cached_property

import numpy as np

from .arrays import Array, Indices
from .objective import Objective
from .problem import Problem

_EXACT_FIT_TOLERANCE = 1e-14  # relative to the targets' norm; smaller residuals count as 0


def is_quadratic(objective: Objective) -> bool:
    """Return whether `objective` is a single-output linear model with squared error."""
    return (
        isinstance(objective, Problem)
        and objective.network.sizes[1:] == (1,)
        and objective.loss_name in ("mse", "sse")
    )


class Quadratic(Objective):
    """A linear model's squared error, rewritten as `min_loss` + ½(θ − θ*)ᵀH(θ − θ*).

    It equals the problem's loss everywhere, at a cost independent of the row count.
    """

    def __init__(self, problem: Problem) -> None:
        if not is_quadratic(problem):
            raise ValueError("Only a linear model with one output and squared error is quadratic.")
        design, y = build_design_matrix(problem), problem.y.astype(float)
        reduction_factor = 1 / problem.n_rows if problem.criterion.is_averaged else 1
        self.n_params, self.typical_loss = problem.n_params, problem.typical_loss
        self.hessian: Array = 2 * reduction_factor * design.T @ design
        self.minimum = solve_least_squares(design, y)
        min_loss = float(reduction_factor * np.sum((design @ self.minimum - y) ** 2))
        self.min_loss = (
            min_loss
            if min_loss > _EXACT_FIT_TOLERANCE**2 * reduction_factor * np.vecdot(y, y)
            else 0.0
        )

    def loss_and_gradient(self, params: Array, rows: Indices | None = None) -> tuple[Array, Array]:
        """Return the loss and its gradient on all the data. `rows` is ignored."""
        offset = params - self.minimum
        gradient = offset @ self.hessian
        return self.min_loss + np.vecdot(offset, gradient) / 2, gradient

    @cached_property
    def eigen(self) -> tuple[Array, Array]:
        """Return the Hessian's eigenvalues λ, largest first, and its eigenvectors as columns."""
        values, vectors = np.linalg.eigh(self.hessian)
        return np.maximum(values[::-1], 0), vectors[:, ::-1]

    @property
    def curvatures(self) -> Array:
        """Return the Hessian's eigenvalues, largest first."""
        return self.eigen[0]

    @property
    def max_curvature(self) -> float:
        """Return the Hessian's largest eigenvalue."""
        return float(self.curvatures[0])

    @property
    def max_stable_rate(self) -> float:
        """Return 2/λ, the learning rate above which full-batch gradient descent diverges."""
        max_curvature = self.max_curvature
        return 2 / max_curvature if max_curvature else np.inf

    @property
    def condition_number(self) -> float:
        """Return the largest eigenvalue over the smallest, or infinity if H is singular."""
        max_curvature, min_curvature = self.curvatures[[0, -1]]
        return (
            float(max_curvature / min_curvature)
            if min_curvature > 1e-15 * max_curvature
            else np.inf
        )

    def decompose_excess_loss(self, params: Array) -> Array:
        """Return the loss above `min_loss` along each eigenvector: ½λᵢ(vᵢ·(θ − θ*))²."""
        values, vectors = self.eigen
        return np.asarray(values * ((params - self.minimum) @ vectors) ** 2 / 2)


def build_design_matrix(problem: Problem) -> Array:
    """Return a linear model's inputs, followed by a column of ones if it has a bias."""
    design = np.ones((problem.n_rows, problem.n_params))
    design[:, : problem.x.shape[1]] = problem.x
    return design


def solve_least_squares(design: Array, y: Array) -> Array:
    """Return the θ that minimises ‖`design`·θ − `y`‖."""
    # Normalise the columns, or the rank cutoff would drop one with a much smaller scale.
    column_norms = np.linalg.norm(design, axis=0)
    column_norms[column_norms == 0] = 1
    solution, _, rank, _ = np.linalg.lstsq(design / column_norms, y)
    if rank == design.shape[1]:
        return np.asarray(solution / column_norms)
    return np.linalg.lstsq(design, y)[0]  # minimum-norm solution, as descent from 0 finds
