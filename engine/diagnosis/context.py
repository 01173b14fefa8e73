"""State that the runs of a stack share: the unwrapped objective, and a sample of its data."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..losses import softmax, to_class_logits
from ..network import Network
from ..objective import (
    GRADIENT_EDITS,
    EditedGradient,
    Objective,
    ObjectiveWrapper,
    Penalised,
    unwrap_objective,
)
from ..problem import Problem
from ..quadratic import Quadratic, is_quadratic
from ..robust_fit import find_robust_minimum, is_robust_regression

# Bounds on the work, in rows times parameters. A linear model is cheap, and worth having exactly.
MAX_NETWORK_COST, MAX_LINEAR_COST = 2_000_000, 400_000
MIN_ROW_COUNT, MAX_ROW_COUNT = 200, 1000
NEIGHBOUR_ROWS, NEIGHBOUR_COUNT = 300, 2
MIN_Z_SCORE = 2.5  # standard errors
MIN_NONLINEAR_Z_SCORE = 2.0  # a nonlinear model absorbs chance patterns, so less is needed
MAX_UNTESTABLE_POINT_COUNT = 8  # points


def subsample_problem(problem: Problem) -> Problem:
    """Return `problem` in float64, on a deterministic sample of its rows if it has many."""
    if is_quadratic(problem):
        max_count = max(MAX_ROW_COUNT, MAX_LINEAR_COST // problem.n_params)
    else:
        max_count = int(np.clip(MAX_NETWORK_COST // problem.n_params, MIN_ROW_COUNT, MAX_ROW_COUNT))
    rows = draw_row_subset(problem.n_rows, max_count)
    return problem.replace_data(problem.x[rows].astype(float), problem.y[rows])


def draw_row_subset(n_rows: int, max_count: int) -> Indices:
    """Return all row indices, or a deterministic random sample of `max_count` of them."""
    if n_rows <= max_count:
        return np.arange(n_rows)
    return np.random.default_rng(0).choice(n_rows, max_count, replace=False)


class Neighbourhoods(NamedTuple):
    """A sample of rows with their nearest neighbours, for tests on the residuals."""

    rows: Indices  # a sample
    neighbours: Indices  # the nearest of each, within the sample
    linear_basis: Array  # a basis of the linear functions on the sample


class DiagnosisContext:
    """An objective's base problem, penalties and gradient edits, with any held-out data."""

    def __init__(
        self,
        objective: Objective,
        held_out: Problem | None,
        loss_unit: float,
        is_test: bool = False,
    ) -> None:
        self.objective, self.loss_unit = objective, loss_unit
        self.held_out, self.is_test = held_out, is_test
        # Beside another loss, a bare "loss" would be ambiguous.
        self.loss_name = "training loss" if held_out else "loss"
        unwrapped = unwrap_objective(objective)
        self.sampled_problem = (
            subsample_problem(unwrapped) if isinstance(unwrapped, Problem) else None
        )
        self.base_objective = self.sampled_problem or unwrapped
        self.is_sampled = self.base_objective.n_rows < unwrapped.n_rows
        self.is_loss_summed = (
            self.sampled_problem is not None and not self.sampled_problem.criterion.is_averaged
        )
        # A sum over the sample is smaller than the sum over all rows by this factor.
        self.sample_scale = (
            unwrapped.n_rows / self.base_objective.n_rows if self.is_loss_summed else 1.0
        )

        self.l1 = self.l2 = 0.0
        self.gradient_factor = 1.0  # what the edits multiply the gradient by
        self.gradient_edits: set[str] = set()
        while isinstance(objective, ObjectiveWrapper):
            if isinstance(objective, Penalised):
                self.l1, self.l2 = self.l1 + float(objective.l1), self.l2 + float(objective.l2)
            elif isinstance(objective, EditedGradient):
                self.gradient_edits.add(objective.edit)
                self.gradient_factor *= GRADIENT_EDITS[objective.edit].factor(objective.amount)
            objective = objective.inner
        self.is_clipped = bool(self.gradient_edits & {"clip", "norm"})
        self.has_bounded_gradient = self.is_clipped or "sign" in self.gradient_edits
        self.is_penalised = bool(self.l1 or self.l2)

    @property
    def problem(self) -> Problem:
        """Return `sampled_problem`, which must not be None."""
        assert self.sampled_problem is not None
        return self.sampled_problem

    @property
    def network(self) -> Network:
        """Return the network of `problem`."""
        return self.problem.network

    @cached_property
    def quadratic(self) -> Quadratic | None:
        """Return the closed form of unpenalised least squares, else None."""
        if self.is_penalised or not is_quadratic(self.base_objective):
            return None
        overflows = not np.isfinite(
            np.square(self.problem.x).sum() + self.base_objective.typical_loss
        )
        return None if overflows else Quadratic(self.problem)

    @cached_property
    def robust_minimum(self) -> Array | None:
        """Return the minimum of unpenalised linear regression with a robust loss, else None."""
        if self.is_penalised or not is_robust_regression(self.base_objective):
            return None
        return find_robust_minimum(self.problem)

    def loss(self, params: Array) -> Array:
        """Return the loss without any penalty, for each row of `params`."""
        return (self.quadratic or self.base_objective).loss(
            np.atleast_2d(params).astype(float)
        ) * self.sample_scale

    @cached_property
    def target_variance(self) -> float:
        """Return the mean squared error of predicting the mean target, or the class priors."""
        targets = self.problem.targets
        deviations = (targets - self._average_target[:, None]) * self._point_weights
        return float(np.square(deviations).mean() or np.square(targets).mean() or 1)

    @cached_property
    def _point_weights(self) -> Array:
        """The class weight of each training point, or ones."""
        weights = self.problem.class_weights
        return np.ones(self.problem.n_rows) if weights is None else weights[self.problem.y]

    @property
    def _average_target(self) -> Array:
        """The weighted mean of the training targets."""
        return np.asarray(self.problem.targets @ self._point_weights / self._point_weights.sum())

    @cached_property
    def baseline_loss(self) -> float:
        """Return the loss of predicting the mean target, which is the scale for other losses."""
        targets = self.problem.targets
        if self.problem.loss_name.endswith("cross_entropy"):
            shares = self._average_target
            if self.problem.criterion.is_binary:
                shares = np.append(shares, 1 - shares)
            return float(-np.sum(shares * np.log(shares, where=shares > 0, out=0 * shares)) or 1)
        if self.problem.loss_name in ("mae", "huber"):
            predictions = np.broadcast_to(self._average_target[:, None], (1, *targets.shape))
            total = self.problem.criterion.compute_total(predictions, targets, predictions.copy())
            return float(total[0] / targets.size or 1)
        return self.target_variance * (
            targets.size * self.sample_scale if self.is_loss_summed else 1
        )

    @cached_property
    def _neighbourhoods(self) -> Neighbourhoods:
        """A sample of rows, with each one's nearest neighbours in standardised inputs."""
        rows = draw_row_subset(self.problem.n_rows, NEIGHBOUR_ROWS)
        x = self.problem.x[rows]
        x = np.nan_to_num((x - x.mean(axis=0)) / x.std(axis=0), posinf=0, neginf=0)
        distances = x @ (-2 * x.T)
        distances += np.vecdot(x, x)  # squared, but for a constant in each row
        nearest = [np.arange(len(x))]
        for _ in range(NEIGHBOUR_COUNT):
            distances[nearest[0], nearest[-1]] = np.inf
            nearest.append(distances.argmin(axis=1))
        linear_basis = np.linalg.qr(np.column_stack([np.ones(len(x)), x]))[0]
        return Neighbourhoods(rows, np.array(nearest[1:]), linear_basis)

    def compute_residuals(self, params: Array) -> Array:
        """Return prediction − target as `(points, outputs)`. Classifiers use probabilities."""
        problem, rows = self.problem, self._neighbourhoods.rows
        outputs = self.network.predict(params, problem.x[rows])[0]
        if problem.criterion.is_classification:
            outputs = softmax(to_class_logits(outputs))[:, -outputs.shape[1] :]
        return np.asarray((outputs - problem.targets.T[rows]) * self._point_weights[rows, None])

    def measure_linear_pattern(self, residuals: Array) -> float:
        """Return the fraction of the target variance that a linear fit to `residuals` explains."""
        linear_basis = self._neighbourhoods.linear_basis
        n, term_count = linear_basis.shape
        chance_fraction = (term_count + 2 * MIN_Z_SCORE * np.sqrt(term_count)) / n
        explained = np.sum((linear_basis.T @ residuals) ** 2)
        if not explained > chance_fraction * np.sum(residuals**2):
            return 0.0
        return float(explained / residuals.size / self.target_variance)

    def measure_residual_pattern(self, residuals: Array) -> float:
        """Return the fraction of the target variance in `residuals` that is still learnable.

        Noise is independent between points, so the estimate is the covariance of each residual
        with those of its nearest neighbours.
        """
        n = len(residuals)
        if n <= MAX_UNTESTABLE_POINT_COUNT:
            # Too few points for a test, but a few labels or values can be memorised.
            is_learnable = self.problem.criterion.is_classification or self.network.n_params >= n
            is_distinct = len(np.unique(self.problem.x, axis=0)) == n
            return (
                float(np.mean(residuals**2) / self.target_variance)
                if is_learnable and is_distinct
                else 0.0
            )
        # Signed square roots keep one outlier from dominating the correlation.
        roots, neighbours = (
            np.sign(residuals) * np.sqrt(np.abs(residuals)),
            self._neighbourhoods.neighbours,
        )
        min_z_score = MIN_Z_SCORE if self.network.is_linear else MIN_NONLINEAR_Z_SCORE
        is_correlated = np.mean(roots * roots[neighbours]) > min_z_score * np.mean(
            roots**2
        ) / np.sqrt(n)
        covariance = float(np.mean(residuals * residuals[neighbours])) if is_correlated else 0.0
        return max(covariance / self.target_variance, self.measure_linear_pattern(residuals))
