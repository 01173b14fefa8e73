"""Dropout: in training, hidden units are zeroed at random, independently for each example."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Indices
from .objective import ObjectiveWrapper
from .per_run import broadcast_run_counts, get_run_value
from .problem import Problem


class Dropout(ObjectiveWrapper):
    """Drop each hidden unit with probability `rate`: one value, or one per run.

    Kept units are scaled by 1 / (1 − rate), which preserves their expected output. Outside
    training mode, the loss and the gradient are those of `inner`.
    """

    inner: Problem

    def __init__(self, inner: Problem, rate: ArrayLike, seed: int = 0) -> None:
        if not isinstance(inner, Problem):
            raise ValueError("Dropout must wrap a Problem directly, inside any Penalised.")
        if not all(0 <= value < 1 for value in np.ravel(rate)):
            raise ValueError("A dropout rate must be at least 0, and below 1.")
        super().__init__(inner)
        self.seed, self.is_random_in_training = seed, True
        self.run_count = broadcast_run_counts(np.size(rate), inner.run_count)
        self._set_rate(rate)
        self._rngs: list[np.random.Generator] | None = None  # in training, one for each layer

    def _set_rate(self, rate: ArrayLike) -> None:
        self.rate, run_rates = rate, np.reshape(rate, (-1, 1, 1))
        self._threshold = run_rates.astype(np.float32)
        self._scale: Array = (1 / (1 - run_rates)).astype(self.dtype)

    def select_run(self, index: int) -> Self:
        """Return a copy with the dropout rate of run `index`."""
        selected = super().select_run(index)
        selected._set_rate(get_run_value(self.rate, index))
        return selected

    def to_training_mode(self) -> Self:
        """Return a copy that applies dropout, with newly seeded random generators."""
        training, layers = copy.copy(self), range(len(self.inner.network.hidden))
        training.inner = self.inner.to_training_mode()
        training._rngs = [np.random.default_rng([self.seed, layer + 1]) for layer in layers]
        return training

    def loss_and_gradient(self, params: Array, rows: Indices | None = None) -> tuple[Array, Array]:
        """Return the loss and its gradient on `rows`, with new masks if in training mode."""
        masks = None if self._rngs is None else self._draw_masks
        return self.inner.loss_and_gradient(params, rows, masks)

    def _draw_masks(self, point_count: int) -> list[Array]:
        """Return a mask per hidden layer. Runs share the draws, so stacking changes no result."""
        layers = zip(self._rngs or (), self.inner.network.hidden, strict=True)
        # Draw in point-major order, so that the masks do not depend on the tile size.
        draws = (rng.random((point_count, unit_count), np.float32).T for rng, unit_count in layers)
        return [np.multiply(draw >= self._threshold, self._scale, order="C") for draw in draws]
