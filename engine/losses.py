"""Loss functions, each beside its derivative.

Outputs are `(runs, outputs, points)` and targets `(outputs, points)`. A loss returns its sum over
the points, one value per run, and writes its gradient at the outputs into `delta`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arrays import Array, Indices

# `np.logaddexp` needs only one call, but has no vector instructions. The choice depends on the
# points and not on the runs, so that stacking changes no rounding.
MIN_VECTORISED_POINT_COUNT = 300


@dataclass(frozen=True)
class Loss:
    """A loss function and its metadata. `is_averaged` selects a mean instead of a sum."""

    label: str
    torch_code: str  # an expression for the equivalent criterion
    derivative: str  # of one example's loss by the last layer's output, which is a or the logit z
    compute_total: Callable[[Array, Array, Array], Array]
    is_averaged: bool
    is_classification: bool = False
    is_binary: bool = False  # a classifier with one output, the logit of class 1


def squared_error(outputs: Array, targets: Array, delta: Array) -> Array:
    """Return each run's sum of squared errors, and write its gradient into `delta`."""
    # L = Σ (ŷ − y)²
    errors = np.subtract(outputs, targets, out=delta)
    errors_by_run = errors.reshape(len(errors), -1)
    total: Array = np.vecdot(errors_by_run, errors_by_run)
    # δ = 2(ŷ − y)
    np.add(errors, errors, out=delta)
    return total


def absolute_error(outputs: Array, targets: Array, delta: Array) -> Array:
    """Return each run's sum of absolute errors, and write its gradient into `delta`."""
    # L = Σ |ŷ − y|
    errors = outputs - targets
    total: Array = np.abs(errors).sum(axis=(1, 2))
    # δ = sign(ŷ − y)
    np.sign(errors, out=delta)
    return total


def huber(outputs: Array, targets: Array, delta: Array, threshold: float = 1.0) -> Array:
    """Return each run's summed Huber loss, and write its gradient into `delta`."""
    errors = outputs - targets
    # δ = e = ŷ − y, limited to ±threshold
    np.clip(errors, -threshold, threshold, out=delta)
    # L = Σ δ·(e − δ/2), which is e²/2 up to the threshold, and a straight line beyond it
    total: Array = (delta * (errors - delta / 2)).sum(axis=(1, 2))
    return total


def binary_cross_entropy(logits: Array, labels: Array, delta: Array) -> Array:
    """Return each run's summed binary cross-entropy, and write its gradient into `delta`."""
    # L = −Σ (y·log p + (1 − y)·log(1 − p)) = Σ log(1 + e⁻ᵐ), where m is z if y = 1, and else −z
    signs = 2 * labels - 1
    margins = signs * logits
    total: Array = np.logaddexp(0, -margins).sum(axis=(1, 2))
    # δ = p − y, where p = σ(z). This form keeps its precision when p is near y.
    np.multiply(-signs, sigmoid(-margins), out=delta)
    return total


def sigmoid_squared_error(logits: Array, labels: Array, delta: Array) -> Array:
    """Return each run's summed squared error of σ(z), and write its gradient into `delta`."""
    # L = Σ (p − y)², where p = σ(z)
    p = sigmoid(logits)
    total = squared_error(p, labels, delta)
    # δ = 2(p − y)·p(1 − p)
    delta *= p * (1 - p)
    return total


def log_sum_exp(logits: Array) -> Array:
    """Return log Σ eᶻ over the outputs, as `(runs, 1, points)`, without overflow."""
    total: Array
    if logits.shape[-1] < MIN_VECTORISED_POINT_COUNT:
        total = np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return total
    # log Σ eᶻ = m + log Σ eᶻ⁻ᵐ, where m = max z
    largest = np.maximum.reduce(logits, axis=1, keepdims=True)
    total = largest + np.log(np.add.reduce(np.exp(logits - largest), axis=1, keepdims=True))
    return total


def cross_entropy(logits: Array, one_hot: Array, delta: Array) -> Array:
    """Return each run's summed softmax cross-entropy, and write its gradient into `delta`."""
    # log p = z − log Σ eᶻ, where p = softmax(z)
    log_p = np.subtract(logits, log_sum_exp(logits), out=delta)
    # L = −Σ y·log p
    total: Array = -log_p.reshape(len(log_p), -1).dot(one_hot.ravel())
    # δ = p − y
    p = np.exp(log_p, out=delta)
    np.subtract(p, one_hot, out=delta)
    return total


def weighted_cross_entropy(
    class_weights: Array, logits: Array, one_hot: Array, delta: Array
) -> Array:
    """Return `cross_entropy` with each point multiplied by its entry in `class_weights`."""
    # w is the weight of each point's class
    w = class_weights @ one_hot
    # log p = z − log Σ eᶻ
    log_p = np.subtract(logits, log_sum_exp(logits), out=delta)
    # L = −Σ w·y·log p
    total: Array = -log_p.reshape(len(log_p), -1).dot((w * one_hot).ravel())
    # δ = w·(p − y)
    np.multiply(w, np.exp(log_p) - one_hot, out=delta)
    return total


def compute_balanced_weights(labels: Indices, classes: int) -> Array:
    """Return class weights that give every class the same total, and average 1 per point."""
    counts = np.bincount(labels, minlength=classes)
    present_count = np.count_nonzero(counts)
    return np.asarray(
        np.where(counts > 0, len(labels) / (present_count * np.maximum(counts, 1)), 1.0)
    )


def sigmoid(logits: Array) -> Array:
    """Return 1 / (1 + e⁻ᶻ), without overflow."""
    small = np.exp(-np.abs(logits))
    probabilities: Array = np.where(logits > 0, 1, small) / (1 + small)
    return probabilities


def to_class_logits(outputs: Array) -> Array:
    """Return a logit per class along the last axis. A single output z becomes (0, z)."""
    if outputs.shape[-1] > 1:
        return outputs
    return np.concatenate([np.zeros_like(outputs), outputs], axis=-1)


def softmax(logits: Array) -> Array:
    """Return class probabilities along the last axis of `logits`."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: Array = exponentials / exponentials.sum(axis=-1, keepdims=True)
    return probabilities


LOSSES = {
    "mse": Loss("Mean squared error", "nn.MSELoss()", "2(a − y)", squared_error, is_averaged=True),
    "sse": Loss(
        "Sum of squared errors",
        'nn.MSELoss(reduction="sum")',
        "2(a − y)",
        squared_error,
        is_averaged=False,
    ),
    "mae": Loss(
        "Mean absolute error", "nn.L1Loss()", "sign(a − y)", absolute_error, is_averaged=True
    ),
    "huber": Loss("Huber loss", "nn.HuberLoss()", "a − y, clipped to ±1", huber, is_averaged=True),
    "binary_cross_entropy": Loss(
        "Cross-entropy",
        "nn.BCEWithLogitsLoss()",
        "σ(z) − y",
        binary_cross_entropy,
        is_averaged=True,
        is_classification=True,
        is_binary=True,
    ),
    "sigmoid_mse": Loss(
        "Squared error",
        "lambda z, y: (z.sigmoid() - y).square().mean()",
        "2(σ(z) − y) × σ(z) × (1 − σ(z))",
        sigmoid_squared_error,
        is_averaged=True,
        is_classification=True,
        is_binary=True,
    ),
    "cross_entropy": Loss(
        "Cross-entropy",
        "nn.CrossEntropyLoss()",
        "softmax(z) − one-hot",
        cross_entropy,
        is_averaged=True,
        is_classification=True,
    ),
}
