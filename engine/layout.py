"""The index of each weight and bias in a network's parameter vector."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from .arrays import Array, Indices


@dataclass(frozen=True)
class ParameterLayout:
    """Maps the vector W₁, b₁, W₂, b₂ … to the per-layer [W | b] that backpropagation uses.

    With normalisation, all hidden units' γ follow, and then their β. With batch normalisation,
    their running means and running variances come last.
    """

    sizes: tuple[int, ...]
    bias: bool
    normalisation: str | None = None
    residual: bool = False

    @property
    def bias_row_count(self) -> int:
        """Return the number of rows of ones appended to a layer's input: 1 with biases, else 0."""
        return 1 if self.bias else 0

    @cached_property
    def is_residual(self) -> tuple[bool, ...]:
        """Return, for each layer, whether it has a residual connection. The last has none."""
        hidden = pairwise(self.sizes[:-1])
        return *(self.residual and n_in == n_out for n_in, n_out in hidden), False

    @cached_property
    def linear_count(self) -> int:
        """Return the total number of weights and biases."""
        return sum(n_out * (n_in + self.bias_row_count) for n_in, n_out in pairwise(self.sizes))

    @cached_property
    def initial_normalisation_values(self) -> Array:
        """Return the initial rows γ, β, running mean and running variance, of those that exist."""
        row_count = {None: 0, "layer": 2, "batch": 4}[self.normalisation]
        return np.repeat([[1.0], [0.0], [0.0], [1.0]], sum(self.sizes[1:-1]), axis=1)[:row_count]

    @cached_property
    def n_params(self) -> int:
        """Return the length of the vector."""
        return self.linear_count + self.initial_normalisation_values.size

    @cached_property
    def trained_count(self) -> int:
        """Return the number of entries before the running statistics, which are not trained."""
        return self.linear_count + self.initial_normalisation_values[:2].size

    @cached_property
    def layer_indices(self) -> tuple[Indices, ...]:
        """Return, for each layer, the vector index of each entry of its matrix [W | b]."""
        layers, offset = [], 0
        for n_in, n_out in pairwise(self.sizes):
            weights = offset + np.arange(n_out * n_in).reshape(n_out, n_in)
            biases = offset + weights.size + np.arange(n_out)
            layers.append(np.column_stack([weights, biases]) if self.bias else weights)
            offset += layers[-1].size
        return tuple(layers)

    @cached_property
    def hidden_bias_indices(self) -> Indices:
        """Return the vector index of each hidden unit's bias, if there are biases."""
        layers = self.layer_indices[:-1] if self.bias else ()
        return np.array([index for layer in layers for index in layer[:, -1]], np.intp)

    @cached_property
    def matrix_order(self) -> Indices:
        """Return the permutation from the vector to the concatenated, flattened matrices."""
        matrices = [layer.ravel() for layer in self.layer_indices]
        return np.concatenate([*matrices, np.arange(self.linear_count, self.n_params)])

    @cached_property
    def vector_order(self) -> Indices:
        """Return the inverse permutation of `matrix_order`."""
        return np.argsort(self.matrix_order)
