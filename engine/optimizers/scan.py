"""A grid scan, which evaluates the loss at evenly spaced parameter values to plot it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..batches import Batches
from ..objective import Objective
from .base import Optimizer, Step


@dataclass(frozen=True)
class Scan(Optimizer):
    """Adds `spacing` to the parameters at each step, regardless of the loss."""

    spacing: float

    label = "Every W in turn"
    formula = (r"W \leftarrow W + \text{spacing}", r"$θ_before \rightarrow $θ")
    uses_gradient = False
    can_diverge = False

    def compute_value(self, start: Array, step: int | np.ndarray) -> Array:
        """Return `start` + `step` × `spacing`, rounded to 12 decimal places."""
        return np.round(start + step * self.spacing, 12)  # so that −3 + 40 × 0.1 is 1

    def iterate_steps(
        self, objective: Objective, start: Array, batches: Batches | None, limit: int
    ) -> Iterator[Step]:
        """Yield the loss at `start` and at each of the next `limit` grid points."""
        for step in range(limit + 1):
            params = self.compute_value(start, step)
            yield Step(step, params, objective.loss(params), step + 1, {})
