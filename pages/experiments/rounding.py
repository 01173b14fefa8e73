"""Sensitivity of a run to rounding, which differs between libraries and between processors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from engine.arrays import Array, Indices
from engine.formatting import format_number
from engine.objective import Objective, ObjectiveWrapper, unwrap_objective
from engine.problem import Problem
from engine.run import Run

# Relative errors, several times those of real rounding.
ROUNDING_ERRORS = {"float32": 5e-7, "float64": 4e-15}
GELU_ROUNDING_ERROR = 1e-11  # the engine takes GELU from a table
ROUNDING_SAFETY_FACTOR = 10  # one perturbed run only approximates the range of the loss
FINAL_PARAMS_TOLERANCE = 1e-3  # the maximum relative distance between runs on the same trajectory


class PerturbedObjective(ObjectiveWrapper):
    """The same objective, with errors in the last digits of every evaluation."""

    def __init__(self, inner: Objective) -> None:
        super().__init__(inner)
        self.relative_error = ROUNDING_ERRORS[self.dtype.name]
        problem = unwrap_objective(inner)
        if isinstance(problem, Problem) and problem.network.activation == "gelu":
            self.relative_error = max(self.relative_error, GELU_ROUNDING_ERROR)
        self.rng = np.random.default_rng(0)

    def loss_and_gradient(self, params: Array, rows: Indices | None = None) -> tuple[Array, Array]:
        """Return the loss and gradient at slightly scaled `params`, with noise in the gradient."""
        # One factor for all the parameters keeps ties, which Nelder-Mead meets in any library.
        loss, gradient = self.inner.loss_and_gradient(params * (1 + self.relative_error), rows)
        # Large terms cancel in a gradient, so its error does not shrink with it: the loss stands
        # in for their size. An entry of exactly zero, as of a dead unit, is zero in any library.
        noise_scale = (
            self.relative_error * max(np.abs(gradient).max(), np.abs(loss).max()) * (gradient != 0)
        )
        noise = noise_scale * self.rng.uniform(-1, 1, gradient.shape)
        return loss, gradient + noise.astype(self.dtype)


@np.errstate(all="ignore")
def amplifies_rounding_errors(
    train: partial[Run],
    loss_unit: float,
    final_params: Array,
    progress: Callable[[float], None] | None = None,
) -> bool:
    """Return whether different rounding can change the displayed digits of the final loss.

    `train` comes from `RunConfig.bind_train`, and `final_params` is where its first run ended. That
    run is repeated on a `PerturbedObjective`.
    """
    objective, start = PerturbedObjective(train.keywords["objective"]), train.keywords["start"][:1]
    run = train(objective=objective, start=start, record=[0], progress=progress)
    (perturbed_params,) = run.final_params

    # Trajectories that have separated can end at a similar loss only by chance.
    if (
        np.abs(perturbed_params - final_params).max()
        > FINAL_PARAMS_TOLERANCE * np.abs(final_params).max()
    ):
        return True

    # Rounding error dominates a loss near zero, so the last evaluation is perturbed too.
    candidate_params = [
        final_params,
        perturbed_params * (1 - objective.relative_error),
        perturbed_params * (1 + objective.relative_error),
    ]
    losses = unwrap_objective(objective).loss(np.array(candidate_params)).astype(float) * loss_unit
    if np.isfinite(losses).all():
        uncertainty = ROUNDING_SAFETY_FACTOR * np.ptp(losses)
        losses = losses[0] + np.array([-uncertainty, 0, uncertainty])
    return len({format_number(loss) for loss in losses}) > 1
