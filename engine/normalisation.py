"""Batch and layer normalisation, forward and backward.

Both replace a hidden layer's z by γ ⊙ ẑ + β, where ẑ has mean 0 and variance 1. Batch normalisation
takes that mean over the examples, for each unit. Layer normalisation takes it over the units, for
each example. In evaluation, batch normalisation uses running statistics instead of the batch's.

As in `backprop.py`, arrays are `(runs, units, points)`, and results are written into `out`.
"""

import numpy as np

from .arrays import Array

NORMALISATIONS = {"batch": "Batch normalisation", "layer": "Layer normalisation"}
EPSILON, MOMENTUM = 1e-5, 0.1  # PyTorch's defaults


class Normaliser:
    """One layer's normalisation: its parameters, and what its backward pass needs."""

    mean: Array
    variance: Array

    def __init__(self, params: Array, gradients: Array, z: Array) -> None:
        """`params` holds γ, β and any running statistics, each as `(runs, units, 1)`.

        In `gradients`, the entries of the running statistics receive those of the batch.
        """
        self.gamma, self.beta, *self.running_statistics = params
        self.gamma_gradient, self.beta_gradient, *batch_statistics = gradients
        runs, units, points = z.shape
        self.is_over_batch = bool(batch_statistics)
        self.mean, self.variance = batch_statistics or np.empty((2, runs, 1, points), z.dtype)
        self.inverse_std = np.empty_like(self.variance)
        self.z_hat, self.product = np.empty_like(z), np.empty_like(z)
        self.point_count = np.array(points, z.dtype)
        # A product with a vector is faster than NumPy's sum or mean. Over the examples it is a
        # `vecdot`, because `matmul` would round differently in a stack of runs.
        self.ones = np.ones(points, z.dtype)
        self._weights = (
            self.ones / points if self.is_over_batch else np.full((1, units), 1 / units, z.dtype)
        )

    def average(self, values: Array, out: Array | None = None) -> Array:
        """Return the mean of `values` over the examples, or for layer normalisation the units."""
        mean: Array = (
            np.vecdot(values, self._weights, keepdims=True, out=out)
            if self.is_over_batch
            else np.matmul(self._weights, values, out=out)
        )
        return mean


def normalise(norm: Normaliser, z: Array, is_training: bool) -> None:
    """Replace z by γ ⊙ ẑ + β."""
    if norm.is_over_batch and not is_training:
        # μ and σ² are the running statistics
        mean, variance = norm.running_statistics
        centred = np.subtract(z, mean, out=norm.z_hat)
    else:
        # μ = mean(z)
        mean = norm.average(z, out=norm.mean)
        centred = np.subtract(z, mean, out=norm.z_hat)
        # σ² = mean((z − μ)²)
        variance = norm.average(np.square(centred, out=norm.product), out=norm.variance)
    # ẑ = (z − μ) / √(σ² + ε)
    np.power(variance + EPSILON, -0.5, out=norm.inverse_std)
    z_hat = np.multiply(centred, norm.inverse_std, out=norm.z_hat)
    # γ ⊙ ẑ + β
    np.multiply(z_hat, norm.gamma, out=z)
    z += norm.beta


def normalise_backward(norm: Normaliser, delta: Array) -> None:
    """Replace δ, the gradient at the output of `normalise` in training, by that at its input."""
    # ∂L/∂β = Σ δ over the examples
    np.vecdot(delta, norm.ones, out=norm.beta_gradient[..., 0])
    # ∂L/∂γ = Σ δ ⊙ ẑ over the examples
    np.vecdot(delta, norm.z_hat, out=norm.gamma_gradient[..., 0])
    # Each z also moves μ and σ², so with g = ∂L/∂ẑ = δ ⊙ γ,
    # ∂L/∂z = (g − mean(g) − ẑ ⊙ mean(g ⊙ ẑ)) / √(σ² + ε)
    if norm.is_over_batch:
        # γ is the same for all examples, so it factors out, and the means are the sums above / n
        g, factor = delta, norm.gamma * norm.inverse_std
        through_mean = norm.beta_gradient / norm.point_count
        through_variance = norm.gamma_gradient / norm.point_count
    else:
        g, factor = np.multiply(delta, norm.gamma, out=delta), norm.inverse_std
        through_mean = norm.average(g)
        through_variance = norm.average(np.multiply(g, norm.z_hat, out=norm.product))
    g -= through_mean
    g -= np.multiply(norm.z_hat, through_variance, out=norm.product)
    g *= factor


def update_running_statistics(running: Array, batch: Array, point_count: int) -> Array:
    """Return the new `running` means and variances, after a batch of `point_count` examples.

    Each row of `running` and of `batch` holds one run's means, and then its variances.
    """
    # The running variance takes the unbiased estimate, σ²·n / (n − 1)
    unbiased = batch.copy()
    unbiased[:, batch.shape[1] // 2 :] *= point_count / (point_count - 1)
    # running ← (1 − m)·running + m·batch
    return (1 - MOMENTUM) * running + MOMENTUM * unbiased
