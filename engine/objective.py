"""The objective interface, and wrappers that add a penalty or edit the gradient."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Indices, Mask
from .per_run import broadcast_run_counts, get_run_value, to_per_run
from .registry import get_registry_entry


class Objective(ABC):
    """A loss over parameters of shape `(runs, n_params)`, with one value for each run."""

    n_params: int
    n_rows = 0  # the examples that batches are drawn from; a formula has none
    dtype: np.dtype[np.floating] = np.dtype(np.float64)
    # Lower bound on the reference loss for divergence, for runs that start at zero loss.
    typical_loss = 1.0
    run_count = 1  # greater than 1 if its settings are per-run arrays
    is_random_in_training = False
    has_running_statistics = False  # parameters that `update_statistics` sets, not the optimizer

    @abstractmethod
    def loss_and_gradient(self, params: Array, rows: Indices | None = None) -> tuple[Array, Array]:
        """Return the loss and its gradient on `rows`, or on all rows if `rows` is None."""

    def loss(self, params: Array) -> Array:
        """Return each run's loss on all rows."""
        return self.loss_and_gradient(params)[0]

    def select_run(self, index: int) -> Objective:
        """Return the objective with the settings of run `index` only."""
        return self

    def to_training_mode(self) -> Objective:
        """Return the objective to train on from step 0: `self`, unless it is stochastic."""
        return self

    def update_statistics(self, before: Array, after: Array) -> None:
        """Complete the update from `before` to `after`, if there are running statistics."""
        raise NotImplementedError


class ObjectiveWrapper(Objective):
    """Base class for an objective that delegates to `inner`."""

    def __init__(self, inner: Objective) -> None:
        self.inner = inner
        self.n_params, self.n_rows = inner.n_params, inner.n_rows
        self.dtype, self.typical_loss, self.run_count = (
            inner.dtype,
            inner.typical_loss,
            inner.run_count,
        )
        self.is_random_in_training = inner.is_random_in_training
        self.has_running_statistics = inner.has_running_statistics

    def update_statistics(self, before: Array, after: Array) -> None:
        """Let `inner` update its running statistics."""
        self.inner.update_statistics(before, after)

    def loss(self, params: Array) -> Array:
        """Return the loss of `inner`."""
        return self.inner.loss(params)

    def select_run(self, index: int) -> Self:
        """Return a copy that wraps run `index` of `inner`."""
        selected = copy.copy(self)
        selected.inner, selected.run_count = self.inner.select_run(index), 1
        return selected

    def to_training_mode(self) -> Objective:
        """Return a copy that wraps `inner` in training mode."""
        training = copy.copy(self)
        training.inner = self.inner.to_training_mode()
        return training


def unwrap_objective(objective: Objective) -> Objective:
    """Return the innermost objective, without any penalty, dropout or gradient edit."""
    return (
        unwrap_objective(objective.inner) if isinstance(objective, ObjectiveWrapper) else objective
    )


def find_wrapper[W: ObjectiveWrapper](objective: Objective, wrapper_type: type[W]) -> W | None:
    """Return the outermost wrapper of `wrapper_type` in `objective`, or None."""
    if isinstance(objective, wrapper_type):
        return objective
    return (
        find_wrapper(objective.inner, wrapper_type)
        if isinstance(objective, ObjectiveWrapper)
        else None
    )


class Penalised(ObjectiveWrapper):
    """Adds l1·Σ|w| + ½·l2·Σw² over the parameters marked in `weights`.

    Each strength is one number, or one for each run.
    """

    def __init__(
        self, inner: Objective, weights: Mask, l1: ArrayLike = 0.0, l2: ArrayLike = 0.0
    ) -> None:
        super().__init__(inner)
        if not all(strength >= 0 for strength in np.append(l1, l2)):
            raise ValueError("Regularisation must be zero or more.")
        self.run_count = broadcast_run_counts(np.size(l1), np.size(l2), inner.run_count)
        self.l1, self.l2 = to_per_run(l1), to_per_run(l2)
        self._mask = weights.astype(inner.dtype)

    def select_run(self, index: int) -> Self:
        """Return a copy with the `l1` and `l2` of run `index`."""
        selected = super().select_run(index)
        selected.l1, selected.l2 = get_run_value(self.l1, index), get_run_value(self.l2, index)
        return selected

    def _compute_penalty(self, params: Array) -> tuple[Array, Array]:
        """Return the penalty and its gradient."""
        w = params * self._mask
        l1_gradient, l2_gradient = self.l1 * np.sign(w), self.l2 * w
        return np.vecdot(w, l1_gradient + l2_gradient / 2), l1_gradient + l2_gradient

    def loss(self, params: Array) -> Array:
        """Return the loss of `inner` plus the penalty."""
        return self.inner.loss(params) + self._compute_penalty(params)[0]

    def loss_and_gradient(self, params: Array, rows: Indices | None = None) -> tuple[Array, Array]:
        """Return the loss and the gradient of `inner` on `rows`, plus those of the penalty."""
        loss, gradient = self.inner.loss_and_gradient(params, rows)
        penalty, penalty_gradient = self._compute_penalty(params)
        return loss + penalty, gradient + penalty_gradient


@dataclass(frozen=True)
class Edit:
    """A change to the gradient: `apply(gradient, amount, noise)`, where noise() is N(0, 1)."""

    label: str
    code: str  # in Python, for exported scripts
    apply: Callable[[Array, float, Callable[[], Array]], Array]
    takes_amount: bool = True
    is_random: bool = False
    factor: Callable[[float], float] = lambda amount: 1.0  # what it multiplies the gradient by


GRADIENT_EDITS = {
    "half": Edit(
        "Leave out the factor 2",
        "g / 2",
        lambda g, *_: g / 2,
        takes_amount=False,
        factor=lambda _: 0.5,
    ),
    "clip": Edit("Clip", "np.clip(g, -AMOUNT, AMOUNT)", lambda g, a, _: np.clip(g, -a, a)),
    "norm": Edit(
        "Clip its norm",
        "g * min(1, AMOUNT / (np.linalg.norm(g) + 1e-6))",  # as PyTorch's clip_grad_norm_
        lambda g, a, _: g * np.minimum(1, a / (np.sqrt(np.vecdot(g, g))[:, None] + 1e-6)),
    ),
    "scale": Edit("Scale", "AMOUNT * g", lambda g, a, _: a * g, factor=lambda a: a),
    "sign": Edit("Sign only", "np.sign(g)", lambda g, *_: np.sign(g), takes_amount=False),
    "noise": Edit(
        "Add noise",
        "g + AMOUNT * noise(theta)",
        lambda g, a, noise: g + a * noise(),
        is_random=True,
    ),
}


class EditedGradient(ObjectiveWrapper):
    """Applies `GRADIENT_EDITS[edit]` to the gradient of `inner`. The loss is unchanged."""

    def __init__(self, inner: Objective, edit: str, amount: float = 1.0, seed: int = 0) -> None:
        super().__init__(inner)
        get_registry_entry(GRADIENT_EDITS, edit, "edit")
        self.edit, self.amount, self.seed = edit, amount, seed

    def loss_and_gradient(self, params: Array, rows: Indices | None = None) -> tuple[Array, Array]:
        """Return the loss of `inner` on `rows`, and its edited gradient."""
        loss, gradient = self.inner.loss_and_gradient(params, rows)
        return loss, GRADIENT_EDITS[self.edit].apply(
            gradient, self.amount, lambda: self._draw_noise(params)
        )

    def _draw_noise(self, params: Array) -> Array:
        """Return standard normal noise that is a deterministic function of `params`."""
        # Seed with `params`, so that a replayed step gets the same noise. Round to float32
        # first, or a rounding difference would change the noise and the trajectory.
        positions = np.ascontiguousarray(params, np.float32).view(np.uint32)
        rngs = (np.random.default_rng([self.seed, *position]) for position in positions)
        return np.array([rng.normal(size=self.n_params) for rng in rngs], self.dtype)
