"""Mini-batch sampling strategies."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .arrays import Indices
from .registry import get_registry_entry


@dataclass(frozen=True)
class Sampling:
    """A sampling strategy. `draw_epoch(rng, n, size)` returns one epoch's batches."""

    label: str
    draw_epoch: Callable[[Generator, int, int], list[Indices]]


def split_into_batches(rows: Indices, size: int) -> list[Indices]:
    """Split `rows` into consecutive batches of `size`. The last may be smaller."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def sample_with_replacement(rng: Generator, n: int, size: int) -> list[Indices]:
    """Return one epoch of batches, drawn from `n` rows with replacement."""
    return list(rng.integers(n, size=(count_batches_per_epoch(n, size), size)))


def shuffle_rows(rng: Generator, n: int, size: int) -> list[Indices]:
    """Return a random permutation of `n` rows, split into batches of `size`."""
    return split_into_batches(rng.permutation(n), size)


def sample_distinct_rows(rng: Generator, n: int, size: int) -> list[Indices]:
    """Return one batch of `size` distinct rows out of `n`."""
    return [rng.choice(n, size, replace=False)]  # batches are independent, so one is enough


def shuffle_segments(rng: Generator, n: int, size: int) -> list[Indices]:
    """Return `n` rows as consecutive batches of `size`, in random order."""
    segments = split_into_batches(np.arange(n), size)
    return [segments[i] for i in rng.permutation(len(segments))]


SAMPLINGS = {
    "replacement": Sampling("With replacement", sample_with_replacement),
    "shuffle": Sampling("A fresh shuffle each epoch", shuffle_rows),
    "distinct": Sampling("Distinct points in each batch", sample_distinct_rows),
    "segments": Sampling("Fixed segments, shuffled", shuffle_segments),
}


def count_batches_per_epoch(n_rows: int, size: int) -> int:
    """Return the number of batches of `size` that cover `n_rows` rows."""
    return math.ceil(n_rows / size)


@dataclass(frozen=True)
class Batches:
    """Mini-batches of `size` examples, shared by all runs of a stack.

    When an epoch is cut into batches, the last one may be smaller.
    """

    size: int
    seed: int = 0
    sampling: str = "replacement"

    def __post_init__(self) -> None:
        if self.size < 1:
            raise ValueError(f"A batch needs at least one example, not {self.size}.")
        if not isinstance(self.size, int | np.integer):
            raise ValueError(f"A batch's size must be a whole number, not {self.size}.")
        get_registry_entry(SAMPLINGS, self.sampling, "sampling")

    def iterate_rows(self, n_rows: int) -> Iterator[Indices]:
        """Yield the row indices of each batch, indefinitely."""
        rng = np.random.default_rng(self.seed)
        while True:
            yield from SAMPLINGS[self.sampling].draw_epoch(rng, n_rows, min(self.size, n_rows))
