"""Optimizers that take one gradient a step, and move by θ ← θ − η·d.

They differ only in how they make the direction d from the gradients so far: see `update_rules.py`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from itertools import repeat
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..batches import Batches
from ..objective import Objective
from ..per_run import to_per_run
from .base import Optimizer, Step
from .schedules import Schedule

State = dict[str, Array]  # what a rule carries from one step to the next, such as a velocity
UPDATE = r"\theta \leftarrow \theta - \eta\,d = $θ_before - ($η)($d) = $θ"


@dataclass(frozen=True)
class FixedRate(Optimizer):
    """Base class for update rules. Each setting is one value, or one per run."""

    learning_rate: ArrayLike
    schedule: Schedule | None = field(default=None, kw_only=True)

    # `rule(g, θ, state, t, **options)` returns the direction d for step t, and the new state.
    rule: ClassVar[Callable[..., tuple[Array, State]]]
    usual_rate: ClassVar[float] = 0.01  # for the diagnosis to suggest. A page has its own default.

    def iterate_steps(
        self, objective: Objective, start: Array, batches: Batches | None, limit: int
    ) -> Iterator[Step]:
        """Yield the start, and then the state after each of `limit` updates θ ← θ − η·d."""
        objective = objective.to_training_mode()
        options = {name: to_per_run(value) for name, value in self.options.items()}
        rule = type(self).rule
        initial_eta = eta = np.asarray(to_per_run(self.learning_rate), start.dtype)
        next_batch = batches.iterate_rows(objective.n_rows) if batches else repeat(None)

        theta, rows, examples = start, next(next_batch), 0
        loss, g = objective.loss_and_gradient(theta, rows)
        state: State = {}
        yield Step(0, theta, loss, evaluations=0, terms={})

        for t in range(1, limit + 1):
            if self.schedule:
                eta = initial_eta * self.schedule(t - 1)
            d, state = rule(g, theta, state, t, **options)
            theta_before, theta = theta, theta - eta * d
            if objective.has_running_statistics:
                objective.update_statistics(theta_before, theta)

            terms, rows_used = {**state, "g": g, "d": d, "η": eta}, rows
            if rows_used is not None:
                examples += len(rows_used)
            # The next step's gradient comes now, because this step's loss comes with it.
            rows = next(next_batch)
            loss, g = objective.loss_and_gradient(theta, rows)
            evaluations = t
            yield Step(t, theta, loss, evaluations, terms, rows_used, examples)

    @property
    def options(self) -> dict[str, Any]:
        """Return the keyword arguments of `rule`: all but the learning rate and the schedule."""
        shared_names = {shared_field.name for shared_field in fields(FixedRate)}
        return {name: value for name, value in vars(self).items() if name not in shared_names}

    @property
    def run_count(self) -> int:
        """Return the length of the longest setting."""
        return max(map(np.size, (self.learning_rate, *self.options.values())))

    def __post_init__(self) -> None:
        for name, setting in {"learning rate": self.learning_rate, **self.options}.items():
            values = np.asarray(setting, float)
            if not (values.size and np.isfinite(values).all() and (values >= 0).all()):
                raise ValueError(f"{self.label}: {name} must be a finite number, and not negative.")
            if values.size not in (1, self.run_count):
                raise ValueError(
                    f"{self.label}: {name} has {values.size} values, but another setting has "
                    f"{self.run_count}."
                )
