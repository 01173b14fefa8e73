"""Preallocated buffers for `backprop.py`, laid out for cache efficiency."""

import numpy as np

from .arrays import Array
from .layout import ParameterLayout
from .normalisation import Normaliser

CACHE_LINE_BYTES = 64  # bytes


class Layer:
    """One layer's buffers, with one matrix per run. Values are `(runs, units, points)`."""

    is_residual = False
    passed_gradient: Array  # of a hidden layer: the gradient at what it passes on

    def __init__(self, w: Array, w_gradient: Array, n_inputs: int, z: Array, delta: Array) -> None:
        self.w, self.w_gradient = w, w_gradient
        self.w_transposed = w[:, :, :n_inputs].mT  # without b: no gradient flows back to the ones
        self.z, self.delta = z, delta


class FlatValues:
    """A hidden layer's values, each as one row in the order units, runs, points."""

    def __init__(self, a: Array, keep_all: bool, is_residual: bool) -> None:
        self.a = a
        self.z = _allocate_aligned(a.size, a.dtype)
        # Training has no more use for z and a once it has the slope, nor for ∂L/∂a once it has δ.
        # Sharing their memory keeps more of a layer in the processor's cache.
        self.delta = np.empty_like(a) if keep_all else a
        self.slope = np.empty_like(a) if keep_all else self.z
        self.a_gradient = np.empty_like(a) if keep_all or is_residual else self.delta


class HiddenLayer(Layer):
    """A layer with buffers for its activations, their slopes and a dropout mask."""

    mask: Array | None = None  # dropout's, for the next pass
    norm: Normaliser | None = None

    def __init__(
        self,
        w: Array,
        w_gradient: Array,
        n_inputs: int,
        bias_row_count: int,
        points: int,
        *,
        keep_all: bool,
        drops: bool,
        is_residual: bool,
    ) -> None:
        runs, units, _ = w.shape
        self.is_residual = is_residual

        def view_by_run(row: Array) -> Array:
            """Return a `(runs, units, points)` view of the flat buffer `row`."""
            return row.reshape(len(row) // (runs * points), runs, points).swapaxes(0, 1)

        # With units first, the ones come after all of a, and do not break it into pieces.
        n_values = units * runs * points
        a_and_ones = _allocate_aligned((units + bias_row_count) * runs * points, w.dtype)
        a_and_ones[n_values:] = 1
        passed_on = a_and_ones[:n_values]
        # If a is not what is passed on, it is kept apart, because its slope needs it.
        a = _allocate_aligned(n_values, w.dtype) if drops or is_residual else passed_on
        self.flat = FlatValues(a, keep_all, is_residual)

        super().__init__(
            w, w_gradient, n_inputs, view_by_run(self.flat.z), view_by_run(self.flat.delta)
        )
        self.a, self.passed_on = view_by_run(self.flat.a), view_by_run(passed_on)
        self.slope = view_by_run(self.flat.slope)
        self.a_gradient = view_by_run(self.flat.a_gradient)
        self.passed_gradient = (
            np.empty_like(self.a_gradient) if drops and is_residual else self.a_gradient
        )
        self.a_and_ones = view_by_run(a_and_ones)
        self.a_and_ones_transposed = self.a_and_ones.mT


class Workspace:
    """The buffers for a pass of `points` examples through `runs` networks.

    With `keep_all`, no buffers share memory, so all can be read after the pass. With `drops`,
    each hidden layer's `mask` must be set before a pass.
    """

    def __init__(
        self,
        layout: ParameterLayout,
        runs: int,
        points: int,
        dtype: np.dtype,
        *,
        keep_all: bool = False,
        drops: bool = False,
    ) -> None:
        self._to_matrices, self._to_vector = layout.matrix_order, layout.vector_order
        self._params, self._gradient = np.empty((2, runs, layout.n_params), dtype)
        weights, gradients = (
            _split_matrices(self._params, layout),
            _split_matrices(self._gradient, layout),
        )
        *hidden, output = zip(weights, gradients, layout.sizes[:-1], strict=True)
        self.hidden = [
            HiddenLayer(
                w,
                w_gradient,
                n_inputs,
                layout.bias_row_count,
                points,
                keep_all=keep_all,
                drops=drops,
                is_residual=layout.is_residual[index],
            )
            for index, (w, w_gradient, n_inputs) in enumerate(hidden)
        ]
        if layout.normalisation:
            params, gradients = (
                _split_normalisation(stack, layout) for stack in (self._params, self._gradient)
            )
            for layer, values, value_gradients in zip(self.hidden, params, gradients, strict=True):
                layer.norm = Normaliser(values, value_gradients, layer.z)
        z, delta = np.empty((2, runs, layout.sizes[-1], points), dtype)
        self.output = Layer(*output, z, delta)

    def load_params(self, params: Array) -> None:
        """Fill every layer's W from `(runs, n_params)`."""
        # "clip" skips the check of the indices, for which NumPy would make a copy.
        params.take(self._to_matrices, 1, self._params, "clip")

    def gather_gradient(self) -> Array:
        """Return every layer's ∂L/∂W as a new `(runs, n_params)` array."""
        gradient: Array = self._gradient.take(self._to_vector, 1)
        return gradient


def _allocate_aligned(size: int, dtype: np.dtype) -> Array:
    """Return an empty array aligned to a cache line, where vector instructions run fastest."""
    n_bytes = size * dtype.itemsize
    memory = np.empty(n_bytes + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + n_bytes].view(dtype)


def _split_matrices(stack: Array, layout: ParameterLayout) -> list[Array]:
    """Return views of `stack` as one `(runs, outputs, inputs)` array per layer."""
    matrices, start = [], 0
    for layer in layout.layer_indices:
        end = start + layer.size
        matrices.append(stack[:, start:end].reshape(len(stack), *layer.shape))
        start = end
    return matrices


def _split_normalisation(stack: Array, layout: ParameterLayout) -> list[Array]:
    """Return views of the entries after the matrices, as `(rows, runs, units, 1)` per layer."""
    rows = stack[:, layout.linear_count :].reshape(
        len(stack), *layout.initial_normalisation_values.shape, 1
    )
    return np.split(rows.swapaxes(0, 1), np.cumsum(layout.sizes[1:-1]), axis=2)[:-1]
