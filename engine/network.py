"""A fully connected network: its shape, its parameters and its outputs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from .activations import ACTIVATIONS
from .arrays import Array, Indices, Mask
from .backprop import forward
from .initialisations import INITIALISATIONS
from .layout import ParameterLayout
from .normalisation import NORMALISATIONS
from .registry import get_registry_entry
from .tiles import WorkspaceCache
from .workspace import Workspace


@dataclass(frozen=True)
class Network:
    """Layers of `sizes` units, inputs first. The last layer has no activation.

    A network holds no weights. They are passed in as `(runs, n_params)`, each row in the order
    W₁, b₁, W₂, b₂ …, with W as `(outputs, inputs)`. With no hidden layer it is a linear model.

    Each hidden layer computes u = f(norm(W·a + b)), where `normalisation` is None, "batch" or
    "layer". It passes on a + u if `residual` and the widths are equal, and else u. Normalisation
    adds entries to the end of each row: see `ParameterLayout`. Outputs are those of evaluation.
    """

    sizes: tuple[int, ...]
    activation: str = "relu"
    bias: bool = True
    normalisation: str | None = None
    residual: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", tuple(self.sizes))
        if len(self.sizes) < 2 or min(self.sizes) < 1:
            raise ValueError(f"sizes needs inputs and outputs, all positive, not {self.sizes}.")
        if not all(isinstance(size, int | np.integer) for size in self.sizes):
            raise ValueError(f"sizes must be whole numbers, not {self.sizes}.")
        get_registry_entry(ACTIVATIONS, self.activation, "activation")
        if self.normalisation is not None:
            get_registry_entry(NORMALISATIONS, self.normalisation, "normalisation")

    @property
    def hidden(self) -> tuple[int, ...]:
        """Return the number of units in each hidden layer."""
        return self.sizes[1:-1]

    @property
    def is_linear(self) -> bool:
        """Return whether the outputs are an affine function of the inputs."""
        return not self.hidden or (self.activation == "linear" and self.is_plain)

    @property
    def is_plain(self) -> bool:
        """Return whether the network has neither normalisation nor residual connections."""
        return not (self.normalisation or self.residual)

    @cached_property
    def layout(self) -> ParameterLayout:
        """Return the layout of the parameter vector."""
        return ParameterLayout(
            self.sizes, self.bias, self.normalisation if self.hidden else None, self.residual
        )

    @property
    def n_params(self) -> int:
        """Return the length of a row of parameters, including any running statistics."""
        return self.layout.n_params

    @property
    def layer_indices(self) -> tuple[Indices, ...]:
        """Return, for each layer, the vector index of each entry of its matrix [W | b]."""
        return self.layout.layer_indices

    @cached_property
    def is_weight(self) -> Mask:
        """Return a mask over the parameters: True for the entries of each W."""
        mask = np.arange(self.n_params) < self.layout.linear_count
        if self.bias:
            for layer in self.layer_indices:
                mask[layer[:, -1]] = False
        return mask

    @property
    def parameter_names(self) -> list[str]:
        """Return each parameter's name. W1[2,1] is layer 1's weight into unit 2 from input 1."""
        names = []
        for layer, (n_in, n_out) in enumerate(pairwise(self.sizes), start=1):
            units = range(1, n_out + 1)
            names += [f"W{layer}[{i},{j}]" for i in units for j in range(1, n_in + 1)]
            names += [f"b{layer}[{i}]" for i in units if self.bias]
        symbols = ("γ", "β", "mean", "variance")[: len(self.layout.initial_normalisation_values)]
        return names + [
            f"{symbol}{layer}[{unit}]"
            for symbol in symbols
            for layer, width in enumerate(self.hidden, start=1)
            for unit in range(1, width + 1)
        ]

    def initial(
        self, seeds: Iterable[int] | int = 0, scheme: str = "pytorch", scale: float = 1
    ) -> Array:
        """Return initial parameters, one row per seed.

        `scheme` is a key of `INITIALISATIONS`, and `scale` multiplies the weights and biases.
        """
        initialisation = get_registry_entry(INITIALISATIONS, scheme, "start")
        count = self.layout.linear_count
        bounds = np.empty(count)
        for layer, (n_in, n_out) in zip(self.layer_indices, pairwise(self.sizes), strict=True):
            bounds[layer] = initialisation.bound(n_in, n_out)
        if not initialisation.has_random_biases:
            bounds[~self.is_weight[:count]] = 0

        def draw_params(seed: int) -> Array:
            rng = np.random.default_rng(seed)
            if initialisation.is_normal:
                return rng.normal(size=count)
            return rng.uniform(-1, 1, count)

        draws = [draw_params(seed) for seed in (seeds if isinstance(seeds, Iterable) else [seeds])]
        if not draws:
            raise ValueError("A start needs at least one seed.")
        # Adding zero turns −0 into 0.
        return self._append_normalisation(scale * (np.array(draws) * bounds) + 0.0)

    def _append_normalisation(self, stack: Array) -> Array:
        """Return the weights and biases in `stack`, followed by any normalisation's start."""
        values = self.layout.initial_normalisation_values.ravel()
        return np.hstack([stack, np.broadcast_to(values, (len(stack), len(values)))])

    def pack(self, layers: Sequence[tuple[ArrayLike, ArrayLike | None]]) -> Array:
        """Return `(1, n_params)` parameters from a `(w, b)` pair for each layer."""
        if len(layers) != len(self.layer_indices):
            raise ValueError(
                f"This network has {len(self.layer_indices)} layers, not {len(layers)}."
            )
        parts = []
        for (w, b), (n_in, n_out) in zip(layers, pairwise(self.sizes), strict=True):
            if np.shape(w) != (n_out, n_in):
                raise ValueError(f"Expected weights of shape {(n_out, n_in)}, not {np.shape(w)}.")
            parts.append(np.ravel(w))
            if self.bias:
                if b is None or np.size(b) != n_out:
                    raise ValueError(f"A layer of {n_out} units needs {n_out} biases.")
                parts.append(np.ravel(b))
            elif b is not None and np.any(b):
                raise ValueError("This network has no biases: pass None for them.")
        return self._append_normalisation(np.concatenate(parts, dtype=np.float64)[None])

    def unpack(self, params: Array) -> list[tuple[Array, Array]]:
        """Return each layer's `(w, b)`, keeping any leading axes. Without biases, b is zero."""
        matrices = [params[..., layer] for layer in self.layer_indices]
        if self.bias:
            return [(matrix[..., :-1], matrix[..., -1]) for matrix in matrices]
        return [(matrix, np.zeros_like(matrix[..., 0])) for matrix in matrices]

    def predict(self, params: ArrayLike, x: ArrayLike) -> Array:
        """Return the outputs as `(runs, n, outputs)`. For a classifier they are logits."""
        columns = self.to_input_columns(x)
        stack = self.to_param_stack(params, columns.dtype)
        outputs = np.empty((len(stack), self.sizes[-1], columns.shape[1]), columns.dtype)
        for runs, points, layers in self.forward_in_tiles(stack, columns):
            outputs[runs, :, points] = layers.output.z
        return outputs.swapaxes(1, 2)

    def compute_layer_outputs(self, params: ArrayLike, x: ArrayLike) -> list[Array]:
        """Return each hidden layer's activations and then the outputs, as `(runs, units, n)`."""
        columns = self.to_input_columns(x)
        stack = self.to_param_stack(params, columns.dtype)
        layers = Workspace(self.layout, len(stack), columns.shape[1], columns.dtype)
        layers.load_params(stack)
        outputs = forward(layers, ACTIVATIONS[self.activation], columns)
        return [*(layer.a for layer in layers.hidden), outputs]

    def forward_in_tiles(
        self, stack: Array, columns: Array, workspaces: WorkspaceCache | None = None
    ) -> Iterator[tuple[slice, slice, Workspace]]:
        """Run the forward pass per tile, and yield its run slice, point slice and workspace."""
        workspaces = workspaces or WorkspaceCache(self.layout, columns.dtype)
        for runs, points, layers in workspaces.iterate_tiles(len(stack), columns.shape[1]):
            layers.load_params(stack[runs])
            forward(layers, ACTIVATIONS[self.activation], columns[:, points])
            yield runs, points, layers

    def to_input_columns(self, x: ArrayLike) -> Array:
        """Transpose `(n, inputs)` examples to columns, and append a row of ones for biases."""
        rows = np.asarray(x)
        n_inputs = self.sizes[0]
        if rows.ndim == 1 and n_inputs == 1:
            rows = rows[:, None]
        if rows.ndim != 2 or rows.shape[1] != n_inputs:
            raise ValueError(f"Expected x of shape (n, {n_inputs}), not {rows.shape}.")
        dtype = np.float32 if rows.dtype == np.float32 else np.float64
        columns = np.ones((n_inputs + self.layout.bias_row_count, len(rows)), dtype)
        columns[:n_inputs] = rows.T
        return columns

    def to_param_stack(self, params: ArrayLike, dtype: np.dtype[np.floating]) -> Array:
        """Return `params` as `(runs, n_params)`. Raise `ValueError` for any other shape."""
        stack = np.atleast_2d(np.asarray(params, dtype))
        if stack.ndim != 2 or stack.shape[1] != self.n_params:
            raise ValueError(f"Expected parameters as (runs, {self.n_params}), not {stack.shape}.")
        return stack
