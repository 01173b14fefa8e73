"""Test surfaces in two variables, each defined by a formula in the syntax that users type."""

import ast
from dataclasses import dataclass

import numpy as np

from . import formula
from .arrays import Array, Indices
from .objective import Objective


class Surface(Objective):
    """A formula in x and y as an objective. Where it is undefined, its loss is NaN."""

    n_params = 2

    def __init__(self, text: str) -> None:
        self.text = text
        tree = formula.parse_formula(text)
        self.trees = (
            tree,
            formula.differentiate_formula(tree, "x"),
            formula.differentiate_formula(tree, "y"),
        )
        self.node_count = sum(
            isinstance(node, ast.expr) for t in self.trees for node in ast.walk(t)
        )
        self._evaluate_loss, self._evaluate_x_derivative, self._evaluate_y_derivative = map(
            formula.build_formula_function, self.trees
        )

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Surface, (self.text,)  # a long formula's trees are too deep for pickle

    @np.errstate(all="ignore")
    def loss(self, params: Array) -> Array:
        """Return the formula's value at each `(x, y)` row of `params`."""
        return np.full(len(params), self._evaluate_loss(*np.transpose(params)), self.dtype)

    @np.errstate(all="ignore")
    def loss_and_gradient(self, params: Array, rows: Indices | None = None) -> tuple[Array, Array]:
        """Return the formula's value and gradient at each row of `params`. `rows` is ignored."""
        x, y = params.T
        loss, gradient = np.empty(len(params)), np.empty(params.shape)
        loss[:] = self._evaluate_loss(x, y)
        gradient[:, 0], gradient[:, 1] = (
            self._evaluate_x_derivative(x, y),
            self._evaluate_y_derivative(x, y),
        )
        return loss, gradient


@dataclass(frozen=True)
class NamedSurface:
    """A built-in formula with its default plot range, start point and learning rate."""

    label: str
    formula: str  # may mention {condition}
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    start: tuple[float, float]
    learning_rate: float


NAMED_SURFACES = {
    "ravine": NamedSurface(
        "Ravine", "(x^2 + {condition}*y^2)/2", (-5, 5), (-5, 5), (-4.5, 2), 0.03
    ),
    "rosenbrock": NamedSurface(
        "Rosenbrock's valley", "(1 - x)^2 + 100*(y - x^2)^2", (-2, 2), (-1, 3), (-1.2, 1), 0.001
    ),
    "himmelblau": NamedSurface(
        "Himmelblau's four minima",
        "(x^2 + y - 11)^2 + (x + y^2 - 7)^2",
        (-5, 5),
        (-5, 5),
        (-0.5, -0.5),
        0.005,
    ),
    "rastrigin": NamedSurface(
        "Rastrigin's many minima",
        "20 + x^2 - 10*cos(2*pi*x) + y^2 - 10*cos(2*pi*y)",
        (-4, 4),
        (-4, 4),
        (-3.3, 2.6),
        0.002,
    ),
    # A minimum on either side of the saddle gives the runs that escape somewhere to go.
    "saddle": NamedSurface("Saddle", "(x^2 + (y^2 - 2)^2)/2", (-2, 2), (-2, 2), (-1.8, 1e-6), 0.03),
    "plateau": NamedSurface("Plateau", "1 - exp(-(x^2 + y^2)/2)", (-4, 4), (-4, 4), (-3, 2.2), 0.1),
}
