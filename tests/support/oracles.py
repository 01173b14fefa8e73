"""Reference implementations and random problems for testing the engine."""

import numpy as np
from hypothesis import settings

from engine import Network, Problem
from engine.losses import LOSSES, to_class_logits
from tests.support.sampling import select_count


def build_hypothesis_settings(example_count):
    """Return deterministic settings with `example_count` examples, capped unless exhaustive."""
    return settings(
        max_examples=select_count(min(example_count, 150), example_count),
        derandomize=True,
        database=None,
        deadline=None,
    )


def compute_numeric_gradient(loss, point, h=1e-6):
    """Return the gradient of the batched `loss` at `point` by central differences of size `h`."""
    offsets = h * np.eye(len(point))
    return (loss(point + offsets) - loss(point - offsets)) / (2 * h)


def make_random_problem(
    sizes=(2, 3, 1), activation="tanh", loss="mse", *, rows=20, bias=True, seed=0
):
    """Return a `Problem` with `rows` normally distributed examples and the layer `sizes`."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, sizes[0])), rng.normal(size=(rows, sizes[-1]))
    y = to_class_logits(y).argmax(axis=1) if LOSSES[loss].is_classification else y
    return Problem(Network(sizes, activation, bias), x, y, loss)
