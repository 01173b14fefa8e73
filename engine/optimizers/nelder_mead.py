"""The simplex method of Nelder and Mead (1965), with the coefficients of Gao and Han (2012)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isnan

import numpy as np

from ..arrays import Array
from .base import StopReason
from .search import TOLERANCE, Iterate, Search

Loss = Callable[[Array], float]


def nelder_mead(compute_loss: Loss, x: Array, limit: int) -> Iterator[Iterate]:
    """Yield the best point after each update of the worst of a simplex's n + 1 vertices."""

    def f(x: Array) -> float:
        """Return the loss at `x`, or infinity where it is undefined."""
        loss = compute_loss(x)
        return np.inf if isnan(loss) else loss  # an undefined loss is worse than any other

    simplex = np.tile(x, (len(x) + 1, 1))
    np.fill_diagonal(simplex[1:], 1.5 * x + 0.025)
    losses = np.array([compute_loss(vertex) for vertex in simplex])
    yield Iterate(x, losses[0], {})
    losses[np.isnan(losses)] = np.inf  # as in f, but only once the start's true loss is reported

    order = losses.argsort(kind="stable")  # of equal vertices, the last is the worst
    for iteration in range(1, limit + 1):
        terms = _update_simplex(f, simplex, losses, order)
        order = losses.argsort(kind="stable")
        x, loss = simplex[order[0]].copy(), float(losses[order[0]])
        deviations = losses - losses.sum() / len(losses)
        converged = deviations.dot(deviations) / len(losses) <= TOLERANCE**2
        if converged or iteration == limit:
            centre = _compute_centroid(simplex, order)
            if (centre_loss := f(centre)) < loss:
                x, loss = centre, centre_loss
        yield Iterate(x, loss, terms, StopReason.CONVERGED if converged else None)


def _compute_centroid(simplex: Array, order: np.ndarray) -> Array:
    """Return the mean of all vertices but the worst."""
    centre: Array = np.delete(simplex, order[-1], axis=0).sum(axis=0) / simplex.shape[1]
    return centre


def _update_simplex(f: Loss, simplex: Array, losses: Array, order: np.ndarray) -> dict[str, object]:
    """Apply one iteration to `simplex` and `losses` in place, and return its terms."""
    n = max(simplex.shape[1], 2)  # with n = 1 the coefficients would shrink the simplex to a point
    best, second_worst, worst = order[0], order[-2], order[-1]
    c = _compute_centroid(simplex, order)
    r = c + (c - simplex[worst])
    r_loss = f(r)
    terms = {"worst": simplex[worst].copy(), "c": c, "r": r}

    move, vertex, loss = "reflect", r, r_loss
    if r_loss < losses[best]:
        expanded = c + (1 + 2 / n) * (r - c)
        if (expanded_loss := f(expanded)) < r_loss:
            move, vertex, loss = "expand", expanded, expanded_loss
    elif not r_loss < losses[second_worst]:
        side = 1 if r_loss < losses[worst] else -1
        move, vertex = "contract", c + side * (0.75 - 1 / (2 * n)) * (r - c)
        loss = f(vertex)
        if not loss < min(r_loss, losses[worst]):
            for i in order[1:]:
                simplex[i] = simplex[best] + (1 - 1 / n) * (simplex[i] - simplex[best])
                losses[i] = f(simplex[i])
            return {**terms, "move": "shrink"}
    simplex[worst], losses[worst] = vertex, loss
    return {**terms, "move": move}


@dataclass(frozen=True)
class NelderMead(Search):
    """Derivative-free search that reflects the worst of n + 1 vertices through the others."""

    label = "Nelder-Mead"
    formula = (
        r"r = c + (c - \text{worst}) \quad c \text{ is the centre of the other vertices}",
        "r = $c + ($c - ($worst)) = $r",
    )
    remark = "Having tried r, the simplex chose to $move. θ is its best vertex."
    algorithm = staticmethod(nelder_mead)
    uses_gradient = False
