"""The line search: how far to go along a given direction."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite, nan

from ..arrays import Array

LossAndGradient = Callable[[Array], tuple[float, Array]]

DECREASE = 0.1  # Wolfe's conditions: the loss must fall enough,
CURVATURE = 0.9  # and the slope must flatten enough
LOSS_TOLERANCE = 1e-6  # how far above φ(0) a point still counts as low
MAX_ROUNDS = 50


class SearchFailed(Exception):
    """The line search found no acceptable step size."""

    pass


@dataclass(slots=True)
class Point:
    """The loss, slope and gradient at step size `t` along a line."""

    t: float
    loss: float
    slope: float  # NaN where the loss is not finite: such a point is neither rising nor low
    x: Array
    gradient: Array


class Line:
    """The line search of Hager and Zhang (2005), from x along a direction d.

    φ(t) is the loss at x + t·d, and φ′(t) its slope along d.
    """

    def __init__(
        self, f: LossAndGradient, x: Array, loss: float, gradient: Array, direction: Array
    ) -> None:
        self.f, self.direction = f, direction
        self.origin = Point(0.0, loss, float(gradient.dot(direction)), x, gradient)
        self.ceiling = loss + LOSS_TOLERANCE * abs(loss)

    def search(self, initial_t: float, accept_first: bool = False) -> Point:
        """Return a point that meets the Wolfe conditions, or raise `SearchFailed`.

        With `accept_first`, `initial_t` is tested before a minimum is bracketed.
        """
        b = self._backtrack_to_finite(initial_t)
        if accept_first and self._meets_wolfe_conditions(b):
            return b

        a = self.origin
        for _ in range(MAX_ROUNDS):
            if b.slope >= 0 or not b.loss <= self.ceiling:
                break
            a, b = b, self._evaluate_step_length(5 * b.t)
        else:
            return a  # the loss is unbounded below
        if not b.slope >= 0:
            a, b = self._bisect(self.origin, b)

        # The slope now changes sign between a and b. Narrow the bracket around its zero.
        for _ in range(MAX_ROUNDS):
            c = self._evaluate_step_length(_compute_secant_root(a, b))
            if self._meets_wolfe_conditions(c):
                return c
            left, right = self._narrow_bracket(a, b, c)
            if c is left or c is right:
                t = _compute_secant_root(a if c is left else b, c)
                if left.t <= t <= right.t:
                    c = self._evaluate_step_length(t)
                    if self._meets_wolfe_conditions(c):
                        return c
                    left, right = self._narrow_bracket(left, right, c)
            if right.t - left.t >= 0.66 * (b.t - a.t):
                left, right = self._narrow_bracket(
                    left, right, self._evaluate_midpoint(left, right)
                )
            a, b = left, right
        raise SearchFailed

    def _evaluate_step_length(self, t: float) -> Point:
        x = self.origin.x + t * self.direction
        loss, gradient = self.f(x)
        slope = float(gradient.dot(self.direction))
        if not isfinite(loss + slope):
            loss = slope = nan
        return Point(t, loss, slope, x, gradient)

    def _backtrack_to_finite(self, t: float) -> Point:
        for _ in range(MAX_ROUNDS):
            point = self._evaluate_step_length(t)
            if isfinite(point.loss):
                return point
            t *= 0.1
        raise SearchFailed

    def _meets_wolfe_conditions(self, c: Point) -> bool:
        origin = self.origin
        has_decreased = c.loss - origin.loss <= DECREASE * c.t * origin.slope
        # Near a minimum, rounding hides the decrease, and the slope is the better test.
        is_nearly_flat = c.loss <= self.ceiling and c.slope <= (2 * DECREASE - 1) * origin.slope
        return c.slope >= CURVATURE * origin.slope and (has_decreased or is_nearly_flat)

    def _narrow_bracket(self, a: Point, b: Point, c: Point) -> tuple[Point, Point]:
        if c.slope >= 0:
            return a, c
        return (c, b) if c.loss <= self.ceiling else self._bisect(a, c)

    def _bisect(self, a: Point, b: Point) -> tuple[Point, Point]:
        """Return a bracket before the local maximum between a and b. b is high yet descending."""
        while not (middle := self._evaluate_midpoint(a, b)).slope >= 0:
            a, b = (middle, b) if middle.loss <= self.ceiling else (a, middle)
        return a, middle

    def _evaluate_midpoint(self, a: Point, b: Point) -> Point:
        t = (a.t + b.t) / 2
        if not a.t < t < b.t:
            raise SearchFailed
        return self._evaluate_step_length(t)


def _compute_secant_root(a: Point, b: Point) -> float:
    """Return the t at which the linear interpolation of the two slopes is zero."""
    if a.slope == b.slope:
        return (a.t + b.t) / 2
    return (a.t * b.slope - b.t * a.slope) / (b.slope - a.slope)
