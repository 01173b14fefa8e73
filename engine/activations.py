"""Activation functions, each beside its derivative.

`apply(z, out)` writes a = f(z). `slope(z, a, out)` writes f′(z), and `out` may be `z` itself.
Both write into an array that the caller owns: training calls them many thousands of times, and
a fresh array each time costs more than the arithmetic.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from . import normal
from .arrays import Array

LEAK = 0.01  # PyTorch's default
# Preallocated, since on a small array converting 0.5 takes as long as multiplying by it.
_DTYPES = np.dtype(np.float32), np.dtype(np.float64)
_ZERO: dict[np.dtype, Array] = {dtype: np.array(0, dtype) for dtype in _DTYPES}
_HALF: dict[np.dtype, Array] = {dtype: np.array(0.5, dtype) for dtype in _DTYPES}
_ONE: dict[np.dtype, Array] = {dtype: np.array(1, dtype) for dtype in _DTYPES}


class Function(Protocol):
    """A callable that writes a = f(z) into `out`."""

    def __call__(self, z: Array, /, out: Array) -> object: ...


class Slope(Protocol):
    """A callable that writes f′(z) into `out`, given `z` and `a` = f(z)."""

    def __call__(self, z: Array, a: Array, out: Array) -> object: ...


@dataclass(frozen=True)
class Activation:
    """An activation function, its derivative and its display metadata."""

    label: str
    formula: str  # LaTeX
    torch_name: str  # the class in torch.nn
    apply: Function
    slope: Slope
    # Whether the function flattens at both ends, or only below zero.
    can_saturate: bool = False
    can_die: bool = False

    def evaluate_with_slope(self, z: Array) -> tuple[Array, Array]:
        """Return f(z) and f′(z) as new arrays."""
        a, slope = np.empty_like(z), np.empty_like(z)
        self.apply(z, out=a)
        self.slope(z, a, out=slope)
        return a, slope


def _apply_linear(z: Array, out: Array) -> None:
    out[...] = z


def _compute_linear_slope(z: Array, a: Array, out: Array) -> None:
    out.fill(1)


def _apply_sigmoid(z: Array, out: Array) -> None:
    # 1 / (1 + e⁻ᶻ) = ½ + ½·tanh(z/2), and this form cannot overflow.
    half = _HALF[z.dtype]
    np.multiply(z, half, out=out)
    np.tanh(out, out=out)
    out *= half
    out += half


def _compute_sigmoid_slope(z: Array, a: Array, out: Array) -> None:
    # a(1 − a) = a − a²
    a_squared = np.square(a, out=out)
    np.subtract(a, a_squared, out=out)


def _compute_tanh_slope(z: Array, a: Array, out: Array) -> None:
    # 1 − a²
    a_squared = np.square(a, out=out)
    np.subtract(_ONE[a.dtype], a_squared, out=out)


def _apply_relu(z: Array, out: Array) -> None:
    # Against an array of zeros NumPy uses vector instructions; against the number 0 it does not.
    out.fill(0)
    np.maximum(z, out, out=out)


def _compute_relu_slope(z: Array, a: Array, out: Array) -> None:
    out[...] = a > _ZERO[a.dtype]


def _apply_leaky_relu(z: Array, out: Array) -> None:
    leaked = np.multiply(z, LEAK, out=out)
    np.maximum(z, leaked, out=out)


def _compute_leaky_relu_slope(z: Array, a: Array, out: Array) -> None:
    # 1 above zero, and LEAK below
    out[...] = a > _ZERO[a.dtype]
    out *= 1 - LEAK
    out += LEAK


def _apply_gelu(z: Array, out: Array) -> None:
    # z·Φ(z)
    np.multiply(z, normal.normal_cdf(z), out=out)


def _compute_gelu_slope(z: Array, a: Array, out: Array) -> None:
    # Φ(z) + z·Φ′(z)
    np.add(normal.normal_cdf(z), z * normal.normal_pdf(z), out=out)


ACTIVATIONS = {
    "linear": Activation("Linear", "z", "Identity", _apply_linear, _compute_linear_slope),
    "sigmoid": Activation(
        "Sigmoid",
        r"1 / (1 + e^{-z})",
        "Sigmoid",
        _apply_sigmoid,
        _compute_sigmoid_slope,
        can_saturate=True,
    ),
    "tanh": Activation("Tanh", r"\tanh z", "Tanh", np.tanh, _compute_tanh_slope, can_saturate=True),
    "relu": Activation(
        "ReLU", r"\max(0, z)", "ReLU", _apply_relu, _compute_relu_slope, can_die=True
    ),
    "leaky_relu": Activation(
        "Leaky ReLU", r"\max(0.01z, z)", "LeakyReLU", _apply_leaky_relu, _compute_leaky_relu_slope
    ),
    "gelu": Activation("GELU", r"z \, \Phi(z)", "GELU", _apply_gelu, _compute_gelu_slope),
}
