"""Network introspection: unit activity, gradient norms and single-example traces."""

from dataclasses import dataclass

import numpy as np

from .activations import ACTIVATIONS
from .arrays import Array, Indices, Mask
from .backprop import backward, forward
from .losses import to_class_logits
from .network import Network
from .problem import Problem
from .workspace import Workspace

SATURATED_SLOPE_FRACTION = 0.05  # of the activation's steepest slope
MIN_SATURATED_POINT_FRACTION = 0.9  # of the points
MAX_CHUNK_VALUE_COUNT = 300_000  # runs × units × points in one pass


@dataclass(frozen=True)
class LayerActivity:
    """Statistics of one hidden layer over a data set. Every array is `(runs, units)`."""

    dead: Mask  # a ReLU unit that is inactive on every point
    saturated: Mask  # a sigmoid or tanh unit on its flat part for most points
    output_std: Array  # the standard deviation of the unit's output over the points


@np.errstate(all="ignore")
def measure_unit_activity(network: Network, params: Array, x: Array) -> list[LayerActivity]:
    """Return the activity of each hidden layer on the inputs `x`."""
    activation = ACTIVATIONS[network.activation]
    columns = network.to_input_columns(x)
    stack, n = network.to_param_stack(params, columns.dtype), columns.shape[1]
    saturated_slope = SATURATED_SLOPE_FRACTION * activation.evaluate_with_slope(np.zeros(1))[1][0]
    # For each layer, three sums over the points: of a, of a², and of the saturated points.
    sums = [np.zeros((3, len(stack), units)) for units in network.hidden]
    for runs, _, layers in network.forward_in_tiles(stack, columns):
        for layer, (total, squares, saturated_counts) in zip(layers.hidden, sums, strict=True):
            a = layer.a.astype(float, copy=False)
            total[runs] += a.sum(axis=-1)
            squares[runs] += np.vecdot(a, a)
            if activation.can_saturate:
                activation.slope(layer.flat.z, layer.flat.a, out=layer.flat.slope)
                saturated_counts[runs] += np.count_nonzero(layer.slope < saturated_slope, axis=-1)
    return [
        LayerActivity(
            dead=(total == 0) & activation.can_die,
            saturated=saturated_counts >= MIN_SATURATED_POINT_FRACTION * n,
            output_std=np.sqrt(np.maximum(squares / n - (total / n) ** 2, 0)),
        )
        for total, squares, saturated_counts in sums
    ]


def count_units(masks: list[Mask], runs: int) -> Array:
    """Return the number of units selected in each run, summed over the per-layer `masks`."""
    counts = np.zeros(runs)
    for mask in masks:
        counts += mask.sum(axis=1)
    return counts


def count_inactive_units(network: Network, params: Array, x: Array) -> tuple[Array, Array]:
    """Return the number of dead units and the number of saturated units in each run."""
    activation = ACTIVATIONS[network.activation]
    layers = (
        measure_unit_activity(network, params, x)
        if activation.can_die or activation.can_saturate
        else []
    )
    return (
        count_units([layer.dead for layer in layers], len(params)),
        count_units([layer.saturated for layer in layers], len(params)),
    )


@np.errstate(all="ignore")
def compute_gradient_rms(problem: Problem, params: Array) -> Array:
    """Return the root mean square of each layer's weight gradient, as `(runs, layers)`."""
    layers = problem.network.unpack(problem.loss_and_gradient(params)[1].astype(float))
    return np.column_stack([np.sqrt(np.mean(w * w, axis=(1, 2))) for w, _ in layers])


@np.errstate(all="ignore")
def compute_training_mode_losses(problem: Problem, params: Array) -> Array:
    """Return each run's loss, with all the rows of `problem` as one batch in training mode."""
    if not problem.has_running_statistics:
        return problem.loss(params)
    # A batch cannot be split into tiles, so bound the memory by splitting the runs.
    chunk_size = max(1, MAX_CHUNK_VALUE_COUNT // (problem.n_rows * sum(problem.network.sizes)))
    return np.concatenate(
        [
            problem.loss_and_gradient(params[start : start + chunk_size])[0]
            for start in range(0, len(params), chunk_size)
        ]
    )


def collapse_linear_layers(network: Network, params: Array) -> tuple[Array, Array]:
    """Return the `(w, b)` of the affine map that equals the layers without activations."""
    (w, b), *later_layers = network.unpack(params)
    for next_w, next_b in later_layers:
        w, b = next_w @ w, np.matvec(next_w, b) + next_b
    return w, b


@dataclass(frozen=True)
class LayerTrace:
    """One layer's forward and backward values for one example."""

    inputs: Array
    w: Array
    b: Array
    z: Array  # w·inputs + b
    a: Array  # f(z); in the last layer, z itself
    a_gradient: Array  # ∂loss/∂a
    slope: Array  # f′(z)
    delta: Array  # ∂loss/∂z, which is also ∂loss/∂b

    @property
    def w_gradient(self) -> Array:
        """Return ∂loss/∂w, the outer product of `delta` and `inputs`."""
        return np.outer(self.delta, self.inputs)


@np.errstate(all="ignore")
def trace_example(problem: Problem, params: Array, row: int) -> tuple[float, list[LayerTrace]]:
    """Return the loss on example `row`, and each layer's forward and backward values."""
    network, activation = problem.network, ACTIVATIONS[problem.network.activation]
    if not network.is_plain:
        raise ValueError("An example can be traced only without normalisation and residuals.")
    x, stack = (
        network.to_input_columns(problem.x[[row]]),
        network.to_param_stack(params, problem.dtype),
    )
    layers = Workspace(network.layout, runs=1, points=1, dtype=problem.dtype, keep_all=True)
    layers.load_params(stack)
    outputs, reduction_factor = (
        forward(layers, activation, x),
        problem.get_reduction_factor(points=1),
    )
    total = problem.criterion.compute_total(outputs, problem.targets[:, [row]], layers.output.delta)
    layers.output.delta *= reduction_factor
    backward(layers, activation, x)

    *hidden_weights, (output_w, output_b) = network.unpack(stack[0])
    traces, inputs = [], problem.x[row]
    for layer, (w, b) in zip(layers.hidden, hidden_weights, strict=True):
        values = layer.flat
        traces.append(
            LayerTrace(
                inputs, w, b, values.z, values.a, values.a_gradient, values.slope, values.delta
            )
        )
        inputs = values.a
    z, delta = outputs.ravel(), layers.output.delta.ravel()
    traces.append(LayerTrace(inputs, output_w, output_b, z, z, delta, np.ones_like(z), delta))
    return reduction_factor * total.item(), traces


@np.errstate(all="ignore")
def compute_hidden_values(problem: Problem, params: Array) -> list[tuple[Array, Array]]:
    """Return each hidden layer's outputs and ∂loss/∂z, in training mode and with a summed loss.

    Both are `(runs, units, points)`.
    """
    network, activation = problem.network, ACTIVATIONS[problem.network.activation]
    x, stack = network.to_input_columns(problem.x), network.to_param_stack(params, problem.dtype)
    layers = Workspace(network.layout, len(stack), problem.n_rows, problem.dtype, keep_all=True)
    layers.load_params(stack)
    problem.criterion.compute_total(
        forward(layers, activation, x, is_training=True), problem.targets, layers.output.delta
    )
    backward(layers, activation, x)
    return [(layer.passed_on, layer.delta) for layer in layers.hidden]


@np.errstate(all="ignore")
def compute_confusion_matrices(problem: Problem, params: Array) -> Indices:
    """Return the point counts as `(runs, true class, predicted class)`."""
    class_count, stack = (
        problem.class_count,
        problem.network.to_param_stack(params, problem.dtype),
    )
    predictions = (
        to_class_logits(problem.network.predict(row, problem.x)[0]).argmax(axis=-1) for row in stack
    )
    counts = [
        np.bincount(problem.y * class_count + prediction, minlength=class_count**2)
        for prediction in predictions
    ]
    return np.reshape(counts, (-1, class_count, class_count))


@np.errstate(all="ignore")
def compute_recalls(confusion: Indices) -> Array:
    """Return the recall of each class, or NaN for a class with no points."""
    return np.asarray(np.diagonal(confusion, axis1=-2, axis2=-1) / confusion.sum(axis=-1))
