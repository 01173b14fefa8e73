"""Early stopping: train until the validation loss stops falling, and keep the best weights."""

from dataclasses import dataclass

import numpy as np

from .arrays import Mask
from .objective import Objective
from .optimizers import Step


@dataclass(frozen=True)
class EarlyStopping:
    """Early stopping settings. The `validation` loss is evaluated once in `every` steps.

    A run stops after `patience` consecutive evaluations without a new minimum.
    """

    validation: Objective
    patience: int
    every: int = 1

    def __post_init__(self) -> None:
        for name, value in (("patience", self.patience), ("every", self.every)):
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{name} must be a whole number from 1 up, not {value}.")


class BestStepTracker:
    """Tracks the step with the lowest validation loss, for each run of a stack."""

    def __init__(self, early_stopping: EarlyStopping, initial: Step) -> None:
        self._early_stopping, run_count = early_stopping, len(initial.params)
        self._min_loss = np.full(run_count, np.inf)
        self.best_steps = np.zeros(run_count, int)  # 0 until a run has been checked

    def update_best(self, current: Step, is_active: Mask) -> Mask:
        """Evaluate the validation loss, and return the mask of active runs at a new minimum."""
        loss = self._early_stopping.validation.loss(current.params)
        is_best = is_active & (loss < self._min_loss)
        self._min_loss[is_best] = loss[is_best]
        self.best_steps[is_best] = current.number
        return np.asarray(is_best)

    def is_patience_exceeded(self, current: Step) -> Mask:
        """Return the mask of runs with no improvement in the last `patience` evaluations."""
        return np.asarray(
            current.number - self.best_steps
            >= self._early_stopping.patience * self._early_stopping.every
        )
