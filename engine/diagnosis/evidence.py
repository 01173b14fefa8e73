"""Lazily computed measurements of one run, for the diagnosis rules."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..formatting import format_number
from ..optimizers import FixedRate, GradientDescent, Momentum, Nesterov, StopReason
from ..per_run import get_run_value
from ..run import Run
from .context import DiagnosisContext
from .curvature import compute_max_stable_rate, estimate_max_curvature

# Fractions of the target variance or, on a surface, of the initial excess loss.
SIGNIFICANT_VARIANCE_SHARE = 0.1  # an unlearned pattern or a loss difference above it is a fault
MAX_EXCESS_FRACTION = 0.05  # an excess loss above it is poor
ROUNDING_TOLERANCE = 1e-9
MIN_PLATEAU_STEP_COUNT = 50  # steps; a shorter run is never considered to have plateaued
COLLAPSED_WEIGHT_RATIO = 0.5  # of the starting weights

LOW_RATE_FRACTION_QUADRATIC, LOW_RATE_FRACTION = 1 / 10, 1 / 50  # of the limit
MIN_DISPLACEMENT_FRACTION = 0.3  # of the required displacement
MIN_MEAN_DECAY_FACTOR = 0.2  # of the first rate: the lowest average that a schedule gives

SEARCH_POINTS, SEARCH_ROUNDS = 1000, 3
MIN_SEARCH_RADIUS = 4  # of the search, each way from zero
NEIGHBOUR_DISTANCE_RATIO, ESCAPE_DISTANCE_RATIO = 0.003, 2  # times the start's size
MAX_NEIGHBOUR_RISE_FRACTION = 0.25  # of the loss scale


class LossPoint(NamedTuple):
    """A parameter vector and its loss."""

    params: Array
    loss: float


class RunEvidence:
    """The records, settings and derived measurements of run `index` of a stack."""

    def __init__(self, context: DiagnosisContext, run: Run, index: int) -> None:
        self.context, self.run, self.loss_name = context, run, context.loss_name
        # A run that has stopped only repeats itself in the stack's later records.
        self.last_step = int(run.stop_steps[index])
        record_count = np.searchsorted(run.steps, self.last_step) + 1
        self.steps = np.minimum(run.steps[:record_count], self.last_step)
        self.params = run.params[:record_count, index]
        self.losses = run.losses[:record_count, index].astype(float)
        self.initial_params, self.final_params = (
            self.params[0].astype(float),
            self.params[-1].astype(float),
        )
        self.initial_scale = max(np.abs(self.initial_params).max(), 1)
        self.stop_reason = run.stop_reasons[index]
        self.has_diverged = bool(run.diverged[index])

        optimizer = run.optimizer
        self.has_learning_rate = isinstance(optimizer, FixedRate)
        self.learning_rate = self.momentum = 0.0
        self.has_rate_decay = False
        if isinstance(optimizer, FixedRate):
            self.learning_rate = get_run_value(optimizer.learning_rate, index)
            if optimizer.schedule:  # the rate to judge is the one that the run ended with
                self.learning_rate *= optimizer.schedule.get_undecayed_factor(self.last_step)
                self.has_rate_decay = optimizer.schedule.is_decaying
        if isinstance(optimizer, Momentum):
            self.momentum = get_run_value(optimizer.momentum, index)
        # Any model whose minimum cannot be computed counts as a network.
        self.is_network = (
            context.sampled_problem is not None
            and not context.quadratic
            and context.robust_minimum is None
        )
        # Only if the step is proportional to the gradient does the curvature limit the rate.
        self.is_step_proportional = (
            isinstance(run.optimizer, GradientDescent | Momentum)
            and not context.has_bounded_gradient
            and context.gradient_factor > 0
        )
        n_rows = context.objective.n_rows
        self.batch_size = min(run.batches.size, n_rows) if run.batches else n_rows
        self.has_dropout = context.objective.is_random_in_training
        self.is_noisy = (
            run.batches is not None or "noise" in context.gradient_edits or self.has_dropout
        )

    def format_loss(self, loss: float) -> str:
        """Format `loss` in display units."""
        return format_number(loss * self.context.loss_unit)

    def format_recorded_loss(self, record: int) -> str:
        """Format the loss at index `record` as it is displayed: without any penalty."""
        if self.context.is_penalised:
            return self.format_loss(self.context.loss(self.params[record])[0])
        return self.format_loss(self.losses[record])

    # Loss and trajectory

    def get_record_slice(self, since: float, until: float = 1.0) -> slice:
        """Return the records between the fractions `since` and `until` of the run; at least one."""
        first, last = np.searchsorted(self.steps, np.multiply([since, until], self.last_step))
        return slice(first, last + 1)

    @cached_property
    def late_median_loss(self) -> float:
        """Return the median loss over the last quarter of the run, which ignores outliers."""
        return float(np.median(self.losses[self.get_record_slice(0.75)]))

    @cached_property
    def loss_scale(self) -> float:
        """Return the reference loss difference that the thresholds are relative to."""
        if self.context.sampled_problem:
            return self.context.baseline_loss
        min_loss = self.best_known_point.loss
        # A run that starts at the minimum has no excess loss, so also use points 1 unit away.
        neighbour_losses = np.nan_to_num(
            self.context.loss(self.best_known_point.params + np.eye(len(self.initial_params))),
            posinf=0,
        )
        return max(
            self.initial_excess_loss, float(neighbour_losses.min() - min_loss), ROUNDING_TOLERANCE
        )

    @property
    def initial_excess_loss(self) -> float:
        """Return the initial loss minus the lowest known loss, or 0 if the former is undefined."""
        return (
            float(self.losses[0] - self.best_known_point.loss)
            if np.isfinite(self.losses[0])
            else 0.0
        )

    @cached_property
    def late_loss_change(self) -> float:
        """Return the absolute loss change late in the run, or 0 if the optimizer stopped itself."""
        if self.stop_reason not in (StopReason.STEP_LIMIT, StopReason.STOPPED_EARLY):
            return 0.0
        if self.last_step < MIN_PLATEAU_STEP_COUNT:
            return np.inf
        # A network can converge slowly, so it is compared over a longer interval than a surface.
        earlier = (
            self.get_record_slice(0.4, 0.5)
            if self.context.sampled_problem
            else self.get_record_slice(0.6, 0.7)
        )
        return float(abs(np.median(self.losses[earlier]) - self.late_median_loss))

    @cached_property
    def best_known_point(self) -> LossPoint:
        """Return the lowest known point: exact for linear regression, else from a random search."""
        if quadratic := self.context.quadratic:
            return LossPoint(quadratic.minimum, quadratic.min_loss * self.context.sample_scale)
        if (minimum := self.context.robust_minimum) is not None:
            return LossPoint(minimum, float(self.context.loss(minimum)[0]))
        best = self.params[np.argmin(self.losses)].astype(float)
        centre, radius = 0 * best, max(1.5 * self.initial_scale, MIN_SEARCH_RADIUS)
        rng = np.random.default_rng(0)
        for _ in range(SEARCH_ROUNDS):
            points = np.vstack(
                [best, centre + rng.uniform(-radius, radius, (SEARCH_POINTS, len(best)))]
            )
            losses = self.context.loss(points)
            centre = best = points[np.argmin(np.where(np.isfinite(losses), losses, np.inf))]
            radius /= 10
        return LossPoint(best, float(self.context.loss(best)[0]))

    @cached_property
    def has_no_minimum(self) -> bool:
        """Return whether a formula is unbounded below, or decreases to the edge of its domain."""
        if self.context.sampled_problem:
            return False
        point, min_loss = self.best_known_point
        if self._is_unbounded_below():
            return True
        if (
            self.has_diverged
            and self.last_step
            and np.abs(point).max() > ESCAPE_DISTANCE_RATIO * self.initial_scale
        ):
            return True
        offsets = NEIGHBOUR_DISTANCE_RATIO * self.initial_scale * np.eye(len(point))
        neighbour_losses = self.context.loss(point + np.vstack([offsets, -offsets]))
        return not np.all(
            neighbour_losses - min_loss < MAX_NEIGHBOUR_RISE_FRACTION * self.loss_scale
        )

    def _is_unbounded_below(self) -> bool:
        """Return whether the minimum on circles of growing radius decreases without converging."""
        angles = np.radians(np.arange(360))
        circle = np.column_stack([np.cos(angles), np.sin(angles)]).round(12)
        if len(self.initial_params) != circle.shape[1]:
            return False
        near, far, farthest = (
            np.fmin.reduce(self.context.loss(radius * self.initial_scale * circle))
            for radius in (1e3, 1e6, 1e9)
        )
        is_below_all = farthest < self.best_known_point.loss
        return bool(
            farthest == -np.inf or (is_below_all and far - farthest >= (near - far) / 2 > 0)
        )

    @cached_property
    def excess_loss(self) -> float:
        """Return the final loss minus the lowest known loss."""
        return float(self.context.loss(self.final_params)[0]) - self.best_known_point.loss

    @cached_property
    def residuals(self) -> Array:
        """Return the residuals at the final parameters, as `(points, outputs)`."""
        return self.context.compute_residuals(self.final_params)

    @cached_property
    def unlearned_fraction(self) -> float:
        """Return the fraction of the target variance that is learnable but not fitted."""
        return self.context.measure_residual_pattern(self.residuals)

    @cached_property
    def is_poor(self) -> bool:
        """Return whether the final loss is significantly above the attainable loss."""
        if self.is_network:
            return self.unlearned_fraction > SIGNIFICANT_VARIANCE_SHARE
        return self.excess_loss > MAX_EXCESS_FRACTION * self.initial_loss_gap

    @cached_property
    def initial_loss_gap(self) -> float:
        """Return the reference for `excess_loss`, where the lowest loss is known."""
        if not self.context.sampled_problem:
            return self.loss_scale
        min_loss = self.best_known_point.loss
        initial_gap = min(self.losses[0] - min_loss, self.loss_scale)
        return float(max(initial_gap, min_loss, ROUNDING_TOLERANCE * self.loss_scale))

    @cached_property
    def has_collapsed_weights(self) -> bool:
        """Return whether a penalty has shrunk the weights well below their initial scale."""
        if not self.context.is_penalised:
            return False
        return self._compute_weight_scale(self.final_params) < COLLAPSED_WEIGHT_RATIO * min(
            self._compute_weight_scale(self.initial_params), 1
        )

    def _compute_weight_scale(self, params: Array) -> float:
        """Return the RMS weight in units of 1/√inputs, the scale that preserves variance."""
        layers = self.context.network.unpack(params)
        return float(np.sqrt(np.mean([np.mean(w**2) * w.shape[1] for w, _ in layers])))

    @cached_property
    def max_displacement(self) -> float:
        """Return the largest absolute change of any parameter over the run."""
        return float(np.abs(self.final_params - self.initial_params).max())

    @cached_property
    def required_displacement(self) -> float:
        """Return the largest parameter change needed to reach the minimum; 1 for a network."""
        return (
            1.0
            if self.is_network
            else float(np.abs(self.best_known_point.params - self.initial_params).max())
        )

    # Stability limits

    @cached_property
    def max_stable_rate(self) -> float:
        """Return the stability limit: exact for a full-batch quadratic, else an estimate."""
        if self.context.quadratic:
            return self.compute_rate_limit(self.context, self.initial_params)
        points = [self.initial_params, self.params[np.argmin(self.losses)].astype(float)]
        if not (self.context.sampled_problem or self.has_no_minimum):
            points.append(self.best_known_point.params)
        return min(self.compute_rate_limit(self.context, point) for point in points)

    @cached_property
    def has_short_steps(self) -> bool:
        """Return whether the steps are far shorter than stability allows."""
        if (
            not (self.has_learning_rate and self.last_step and self.context.gradient_factor)
            or self.context.is_clipped
        ):
            return False
        if not self.is_step_proportional:  # the step length is about the learning rate
            return (
                max(self.max_displacement, self.learning_rate * self.last_step)
                < MIN_DISPLACEMENT_FRACTION * self.required_displacement
            )
        # Momentum β lengthens the steps 1/(1 − β) times, and raises the limit 1 + β times.
        effective_rate = np.divide(self.learning_rate * (1 + self.momentum), 1 - self.momentum)
        if quadratic := self.context.quadratic:
            # Each term shrinks as e^(−2ηλk). If that would leave little, noise is the fault.
            total_rate = (
                effective_rate
                * self.last_step
                * (MIN_MEAN_DECAY_FACTOR if self.has_rate_decay else 1)
            )
            decay_factors = np.exp(
                -2
                * total_rate
                * self.scale_curvature(1.0)
                * quadratic.curvatures
                / (1 + self.momentum)
            )
            remaining_loss = (
                quadratic.decompose_excess_loss(self.initial_params)
                @ decay_factors
                * self.context.sample_scale
            )
            return bool(
                effective_rate < LOW_RATE_FRACTION_QUADRATIC * self.max_stable_rate
                and remaining_loss > self.excess_loss / 4
            )
        return bool(effective_rate < LOW_RATE_FRACTION * self.max_stable_rate < np.inf)

    @property
    def is_rate_limit_exact(self) -> bool:
        """Return whether `max_stable_rate` is exact: a quadratic, unsampled and full-batch."""
        return bool(self.context.quadratic) and not (self.run.batches or self.context.is_sampled)

    def compute_rate_limit(self, context: DiagnosisContext, params: Array) -> float:
        """Return the stability limit of this run's optimizer at `params` on `context`."""
        scatter = 0.0
        if context.quadratic:
            curvature = context.quadratic.max_curvature
            if self.run.batches:
                # One example alone has curvature 2|x|², and the largest values dominate.
                example_curvatures = 2 * (
                    np.vecdot(context.problem.x, context.problem.x)
                    + context.network.layout.bias_row_count
                )
                weighted_curvature = (
                    np.vecdot(example_curvatures, example_curvatures)
                    / example_curvatures.sum()
                    * (len(example_curvatures) if context.is_loss_summed else 1)
                )
                scatter = max(weighted_curvature - curvature, 0) / self.batch_size
        else:
            curvature = estimate_max_curvature(context.base_objective, params)
        return compute_max_stable_rate(
            self.scale_curvature(curvature) + self.context.l2,
            self.momentum,
            isinstance(self.run.optimizer, Nesterov),
            self.scale_curvature(scatter),
        )

    def scale_curvature(self, curvature: float) -> float:
        """Return a sampled `curvature` scaled for the batch size and the gradient edits."""
        row_ratio = (
            self.batch_size / self.context.base_objective.n_rows
            if self.context.is_loss_summed
            else 1
        )
        return curvature * row_ratio * self.context.gradient_factor
