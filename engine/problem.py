"""A network, data and a loss, as one objective."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .activations import ACTIVATIONS
from .arrays import Array, Indices
from .backprop import backward, forward
from .losses import LOSSES, huber, to_class_logits, weighted_cross_entropy
from .network import Network
from .normalisation import update_running_statistics
from .objective import Objective
from .registry import get_registry_entry
from .tiles import WorkspaceCache, compute_gradient_tile_size

# Given a point count, returns the next dropout mask of each hidden layer: `(units, points)`,
# or `(runs, units, points)`.
Masks = Callable[[int], Sequence[Array]]


class Problem(Objective):
    """Fit `network` to `x`, of shape `(n, inputs)`, and `y`, which holds values or labels.

    The arithmetic is float32 if `x` is, and float64 otherwise. With `class_weights`, each point's
    cross-entropy is multiplied by the weight of its class. `huber_delta` is the error at which the
    Huber loss turns from squared to linear.

    With batch normalisation, `loss` and `accuracy` are those of evaluation, with the running
    statistics. `loss_and_gradient` is that of training, with the statistics of its batch.
    """

    def __init__(
        self,
        network: Network,
        x: ArrayLike,
        y: ArrayLike,
        loss: str = "mse",
        class_weights: ArrayLike | None = None,
        *,
        huber_delta: float = 1.0,
    ) -> None:
        self.network, self.loss_name, self.huber_delta = network, loss, huber_delta
        self.criterion = get_registry_entry(LOSSES, loss, "loss")
        if not 0 < huber_delta < np.inf:
            raise ValueError(f"huber_delta must be a positive number, not {huber_delta}.")
        if loss == "huber":
            self.criterion = replace(
                self.criterion,
                torch_code=f"nn.HuberLoss(delta={huber_delta})",
                derivative=f"a − y, clipped to ±{huber_delta:g}",
                compute_total=partial(huber, threshold=huber_delta),
            )
        self._columns = network.to_input_columns(x)
        self.x = self._columns[: network.sizes[0]].T
        self.n_rows, self.dtype = len(self.x), self.x.dtype
        self.y = self._validate_targets(np.asarray(y))
        if self.criterion.is_classification:  # one-hot, or only its row for class 1
            classes = np.arange(self.class_count)[-network.sizes[-1] :]
            self.targets = (classes[:, None] == self.y).astype(self.dtype)
        else:
            self.targets = np.ascontiguousarray(self.y.reshape(self.n_rows, -1).T, self.dtype)
            squares = float(np.square(self.targets, dtype=float).sum())
            zero_prediction_loss = squares * self.get_reduction_factor(self.n_rows)
            self.typical_loss = zero_prediction_loss or 1.0
        self.class_weights = (
            None if class_weights is None else self._validate_class_weights(class_weights)
        )
        if self.class_weights is not None:
            weighted = partial(weighted_cross_entropy, self.class_weights)
            self.criterion = replace(self.criterion, compute_total=weighted)
        self._reduction_factors: dict[int, Array] = {}  # by the number of points
        self._set_network(network)

    def _set_network(self, network: Network) -> None:
        """Store `network`, and create the workspaces that depend on its layout."""
        self.network, self.n_params = network, network.n_params
        self.tile_point_count = compute_gradient_tile_size(network.layout)
        self.has_running_statistics = network.layout.trained_count < network.n_params
        self._batch_statistics: tuple[Array, int] | None = None  # and the size of that batch
        self._activation = ACTIVATIONS[network.activation]
        self._workspaces = WorkspaceCache(network.layout, self.dtype)
        self._dropout_workspaces = WorkspaceCache(network.layout, self.dtype, drops=True)

    def replace_hidden_layers(self, hidden: tuple[int, ...], activation: str) -> Problem:
        """Return a problem that shares this data, with new `hidden` sizes and `activation`."""
        inputs, *_, outputs = self.network.sizes
        problem = copy.copy(self)
        sizes = inputs, *hidden, outputs
        problem._set_network(replace(self.network, sizes=sizes, activation=activation))
        return problem

    def replace_data(self, x: ArrayLike, y: ArrayLike) -> Problem:
        """Return a problem with this network and loss, on `x` and `y`."""
        return Problem(
            self.network, x, y, self.loss_name, self.class_weights, huber_delta=self.huber_delta
        )

    @property
    def class_count(self) -> int:
        """The number of classes, if the loss is a classifier's."""
        return 2 if self.criterion.is_binary else self.network.sizes[-1]

    def _validate_targets(self, y: np.ndarray) -> np.ndarray:
        if y.ndim == 0 or len(y) != self.n_rows or not self.n_rows:
            raise ValueError(f"x has {self.n_rows} rows, but y has shape {y.shape}.")
        if y.dtype.kind not in "biuf" or not (np.isfinite(self.x).all() and np.isfinite(y).all()):
            raise ValueError("x and y must hold finite numbers only.")
        outputs = self.network.sizes[-1]
        if y.size != self.n_rows * (1 if self.criterion.is_classification else outputs):
            raise ValueError(f"y has shape {y.shape}, which does not fit {outputs} output(s).")
        y = y.ravel() if y.size == self.n_rows else y
        if not self.criterion.is_classification:
            return y.astype(self.dtype, copy=False)
        if self.criterion.is_binary:
            if outputs > 1 or not np.isin(y, (0, 1)).all():
                raise ValueError(f"{self.loss_name} needs one output, and labels 0 and 1.")
        elif outputs < 2 or not np.isin(y, range(outputs)).all():
            raise ValueError(
                "Cross-entropy needs an output for each class, and labels 0, 1, 2 … For one "
                "output, use binary_cross_entropy."
            )
        return y.astype(np.intp, copy=False)

    def _validate_class_weights(self, class_weights: ArrayLike) -> Array:
        weights = np.asarray(class_weights, self.dtype)
        if self.loss_name != "cross_entropy" or weights.shape != (self.class_count,):
            raise ValueError(
                "Class weights need softmax cross-entropy, and one number for each class."
            )
        if not (np.isfinite(weights).all() and (weights >= 0).all()):
            raise ValueError("A class weight must be a finite number, and not negative.")
        return weights

    def get_reduction_factor(self, points: int) -> float:
        """Return the factor on each point's loss. As in PyTorch, a mean covers all outputs."""
        if not self.criterion.is_averaged:
            return 1.0
        return 1 / (points if self.criterion.is_classification else points * self.network.sizes[-1])

    def loss(self, params: Array) -> Array:
        """Return each run's loss on all rows, using the forward pass only."""
        stack = self.network.to_param_stack(params, self.dtype)
        total = np.zeros(len(stack), self.dtype)
        tiles = self.network.forward_in_tiles(stack, self._columns, self._workspaces)
        for runs, points, layers in tiles:
            output = layers.output
            total[runs] += self.criterion.compute_total(
                output.z, self.targets[:, points], output.delta
            )
        return total * self.get_reduction_factor(self.n_rows)

    def loss_and_gradient(
        self, params: Array, rows: Indices | None = None, masks: Masks | None = None
    ) -> tuple[Array, Array]:
        """Return the loss and its gradient on `rows` (default: all), with dropout `masks`."""
        inputs, targets = self._columns, self.targets
        if rows is not None:
            inputs, targets = inputs.take(rows, -1), targets.take(rows, -1)
        if params.shape[1:] != (self.n_params,) or params.dtype != self.dtype:
            params = self.network.to_param_stack(params, self.dtype)
        point_count, tile_size = inputs.shape[-1], self.tile_point_count
        if point_count <= tile_size:
            loss, gradient = self._compute_tile_sums(params, inputs, targets, masks)
        else:
            loss, gradient = np.zeros(len(params), self.dtype), np.zeros_like(params)
            for start in range(0, point_count, tile_size):
                tile_slice = np.s_[..., start : start + tile_size]
                tile_loss, tile_gradient = self._compute_tile_sums(
                    params, inputs[tile_slice], targets[tile_slice], masks
                )
                loss += tile_loss
                gradient += tile_gradient
        if self.has_running_statistics:
            self._take_batch_statistics(gradient, point_count)
            # Subtracting the batch's mean cancels the bias before it. Its computed gradient is
            # only rounding error, which Adam would magnify into steps of full size in float32.
            gradient[:, self.network.layout.hidden_bias_indices] = 0
        if self.criterion.is_averaged:
            # Cache the factor as an array, to avoid a conversion at every step.
            if point_count not in self._reduction_factors:
                self._reduction_factors[point_count] = np.array(
                    self.get_reduction_factor(point_count), self.dtype
                )
            reduction_factor = self._reduction_factors[point_count]
            loss *= reduction_factor
            gradient *= reduction_factor
        return loss, gradient

    def _take_batch_statistics(self, gradient: Array, point_count: int) -> None:
        """Move the batch's statistics out of `gradient`, where the workspace has put them."""
        if point_count < 2:
            raise ValueError("Batch normalisation needs at least two examples in every batch.")
        statistics = gradient[:, self.network.layout.trained_count :]
        self._batch_statistics = statistics.copy(), point_count
        statistics[:] = 0

    def to_training_mode(self) -> Problem:
        """Return a copy if there are running statistics, so that threads do not share a batch's."""
        return copy.copy(self) if self.has_running_statistics else self

    def update_statistics(self, before: Array, after: Array) -> None:
        """Write into `after` the running statistics of `before`, updated with the last batch."""
        assert self._batch_statistics
        start = self.network.layout.trained_count
        after[:, start:] = update_running_statistics(before[:, start:], *self._batch_statistics)

    def _compute_tile_sums(
        self, params: Array, inputs: Array, targets: Array, masks: Masks | None
    ) -> tuple[Array, Array]:
        """Return the loss and its gradient, summed over one tile of points."""
        point_count = inputs.shape[-1]
        if masks is None:
            layers = self._workspaces.get_workspace(len(params), point_count)
        else:
            layers = self._dropout_workspaces.get_workspace(len(params), point_count)
            for layer, mask in zip(layers.hidden, masks(point_count), strict=True):
                layer.mask = mask
        layers.load_params(params)
        outputs = forward(layers, self._activation, inputs, is_training=True)
        loss = self.criterion.compute_total(outputs, targets, layers.output.delta)
        backward(layers, self._activation, inputs)
        return loss, layers.gather_gradient()

    def accuracy(self, params: Array) -> Array:
        """Return each run's fraction of points whose largest logit is that of their label."""
        stack = self.network.to_param_stack(params, self.dtype)
        correct_counts = np.zeros(len(stack))
        for runs, points, layers in self.network.forward_in_tiles(stack, self._columns):
            predictions = to_class_logits(layers.output.z.mT).argmax(axis=-1)
            correct_counts[runs] += np.sum(predictions == self.y[points], axis=1)
        return correct_counts / self.n_rows
