"""Optimizers that choose their own steps.

Each run of such a method takes its own branches, so it is written for one run, on plain vectors,
and lifted over the run axis here. Each algorithm is a plain function that knows nothing of
objectives or of its class, because an exported script carries it word for word.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..arrays import Array
from ..batches import Batches
from ..objective import Objective
from .base import Optimizer, Step, StopReason, UpdateTerms

TOLERANCE = 1e-8


class Iterate(NamedTuple):
    """The state of one run after an iteration of a search."""

    x: Array
    loss: float
    terms: UpdateTerms  # that led here
    stop: StopReason | None = None


class CountedObjective:
    """Adapts an objective to a single parameter vector, and counts the evaluations."""

    def __init__(self, objective: Objective) -> None:
        self._evaluate = objective.loss_and_gradient
        self.evaluations = 0

    def loss_and_gradient(self, x: Array) -> tuple[float, Array]:
        """Return the loss and its gradient at `x`, and count one evaluation."""
        self.evaluations += 1
        loss, gradient = self._evaluate(x[None])
        return loss.item(), gradient[0]

    def loss(self, x: Array) -> float:
        """Return the loss at `x`, and count one evaluation."""
        self.evaluations += 1
        loss, _ = self._evaluate(x[None])
        return loss.item()


@dataclass(frozen=True)
class Search(Optimizer):
    """Base class for optimizers that apply `algorithm` to each run separately."""

    # `algorithm(f, x, limit, **options)` yields the start, and then up to `limit` iterates.
    # f(x) returns the loss, and beside it the gradient if the search uses one.
    algorithm: ClassVar[Callable[..., Iterator[Iterate]]]

    def _start_algorithm(
        self, objective: CountedObjective, x: Array, limit: int
    ) -> Iterator[Iterate]:
        """Return the search's generator of iterates from `x`, for at most `limit` steps."""
        f = objective.loss_and_gradient if self.uses_gradient else objective.loss
        return type(self).algorithm(f, x, limit, **self.options)

    def iterate_steps(
        self, objective: Objective, start: Array, batches: Batches | None, limit: int
    ) -> Iterator[Step]:
        """Yield the start, and then the state after each of up to `limit` iterations.

        Raise `ValueError` for mini-batches, dropout or a dtype other than float64.
        """
        if batches is not None:
            raise ValueError(f"{self.label} compares losses, so it needs the full batch.")
        if objective.is_random_in_training:
            raise ValueError(f"{self.label} compares losses, so it cannot train with dropout.")
        if objective.dtype != np.float64:
            raise ValueError(f"{self.label} compares losses finely, so it needs float64 data.")
        run_objectives = [CountedObjective(objective.select_run(run)) for run in range(len(start))]
        active_runs = {
            run: self._start_algorithm(run_objectives[run], x, limit) for run, x in enumerate(start)
        }
        params, losses = start, np.empty(len(start))
        for number in range(limit + 1):
            params, losses = params.copy(), losses.copy()  # do not mutate earlier steps
            stop_reasons = {}
            for run, iterates in active_runs.items():
                params[run], losses[run], terms, stop_reason = next(iterates)
                if stop_reason:
                    stop_reasons[run] = stop_reason
            evaluations = [run_objective.evaluations for run_objective in run_objectives]
            yield Step(number, params, losses, evaluations, terms, stop_reasons=stop_reasons)
            for run in stop_reasons:
                del active_runs[run]
            if not active_runs:
                return
