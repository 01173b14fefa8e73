"""Two optimizers that pick a direction, and leave the step size to the line search."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .base import StopReason
from .line_search import Line, LossAndGradient, Point, SearchFailed
from .search import TOLERANCE, Iterate, Search

_UPDATE = r"\theta \leftarrow \theta + t\,d = $θ_before + ($t)($d) = $θ"


def line_search_descent(f: LossAndGradient, x: Array, limit: int) -> Iterator[Iterate]:
    """Yield iterates along −g. Each line search starts from the previous step size."""
    loss, g = f(x)
    yield Iterate(x, loss, {}, StopReason.CONVERGED if _is_gradient_negligible(g) else None)
    t = 1.0
    for _ in range(limit):
        point, iterate = _step_along(Line(f, x, loss, g, -g), t)
        yield iterate
        x, loss, g, t = point.x, point.loss, point.gradient, point.t


def lbfgs(f: LossAndGradient, x: Array, limit: int, memory: int) -> Iterator[Iterate]:
    """Yield iterates along −H⁻¹·g, with the Hessian H estimated from the last `memory` steps."""
    loss, g = f(x)
    yield Iterate(x, loss, {}, StopReason.CONVERGED if _is_gradient_negligible(g) else None)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=memory)
    for _ in range(limit):
        direction = -_divide_by_curvature(g, history) if history else -g / np.linalg.norm(g)
        point, iterate = _step_along(Line(f, x, loss, g, direction), 1.0, accept_first=True)
        yield iterate
        s, y = point.x - x, point.gradient - g
        if (sy := s.dot(y)) > 0:  # only positive curvature guarantees a descent direction
            history.append((s, y, sy))
        x, loss, g = point.x, point.loss, point.gradient


def _divide_by_curvature(g: Array, history: deque[tuple[Array, Array, float]]) -> Array:
    """Return H⁻¹·g by the two-loop recursion, from steps s and their gradient changes y."""
    alphas = []
    for s, y, sy in reversed(history):
        alphas.append(s.dot(g) / sy)
        g = g - alphas[-1] * y
    _, y, sy = history[-1]
    g = g * (sy / y.dot(y))
    for (s, y, sy), alpha in zip(history, reversed(alphas), strict=True):
        g = g + (alpha - y.dot(g) / sy) * s
    return np.asarray(g)


def _step_along(line: Line, initial_t: float, accept_first: bool = False) -> tuple[Point, Iterate]:
    """Run the line search, and return the accepted point and its iterate."""
    origin = line.origin
    try:
        point = line.search(initial_t, accept_first)
    except SearchFailed:
        return origin, Iterate(origin.x, origin.loss, {}, StopReason.SEARCH_FAILED)
    stop_reason = None
    if _is_gradient_negligible(point.gradient):
        stop_reason = StopReason.CONVERGED
    elif point.loss == origin.loss and np.array_equal(point.x, origin.x):
        stop_reason = StopReason.STALLED
    terms = {"g": origin.gradient, "d": line.direction, "t": point.t}
    return point, Iterate(point.x, point.loss, terms, stop_reason)


def _is_gradient_negligible(g: Array) -> bool:
    # Testing one entry first is ten times cheaper than the maximum, and usually decides.
    return abs(g.item(0)) <= TOLERANCE and bool(np.abs(g).max() <= TOLERANCE)


@dataclass(frozen=True)
class LineSearchDescent(Search):
    """Steepest descent, with the step size chosen by a line search."""

    label = "Line search"
    formula = ("d = -g", _UPDATE)
    remark = "The line search chose t."
    algorithm = staticmethod(line_search_descent)


@dataclass(frozen=True)
class LBFGS(Search):
    """Newton's direction, with curvature estimated from recent steps (Liu and Nocedal, 1989)."""

    memory: int = 10

    label = "L-BFGS"
    formula = (r"d = -H^{-1} g \quad \text{with } H \text{ estimated from recent steps}", _UPDATE)
    remark = LineSearchDescent.remark
    algorithm = staticmethod(lbfgs)
