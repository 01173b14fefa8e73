"""Idiomatic JAX implementations of the workloads without normalisation or residual layers."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.engine_workloads import Workload
from engine.arrays import Array

# float32 stays float32. Only `make bench` installs JAX, so mypy may or may not see its types.
jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call, unused-ignore]


@partial(jax.jit, static_argnames=("activation", "is_classification", "step_count"))
def _train_jax(
    initial_layers: Any,
    x: Any,
    y: Any,
    batch_indices: Any,
    learning_rate: float,
    activation: str,
    is_classification: bool,
    step_count: int,
) -> Any:
    """Return the final losses of one compiled training loop, vectorised over the seeds."""
    activation_function = getattr(jax.nn, "identity" if activation == "linear" else activation)

    def loss(layers: Any, x: Any, y: Any) -> Any:
        for w, b in layers[:-1]:
            x = activation_function(x @ w.T + b)
        outputs = x @ layers[-1][0].T + layers[-1][1]
        if is_classification:
            one_hot = jax.nn.one_hot(y, outputs.shape[1], dtype=outputs.dtype)
            return -jnp.mean(jnp.sum(one_hot * jax.nn.log_softmax(outputs), axis=1))
        return jnp.mean((outputs - y) ** 2)

    def step(layers: Any, batch: Any) -> tuple[Any, None]:
        gradient = jax.grad(loss)(layers, *(batch or (x, y)))
        return jax.tree.map(lambda p, g: p - learning_rate * g, layers, gradient), None

    def train_one_seed(layers: Any) -> Any:
        batches = None if batch_indices is None else (x[batch_indices], y[batch_indices])
        return loss(jax.lax.scan(step, layers, batches, length=step_count)[0], x, y)

    if len(initial_layers[0][0]) == 1:  # a batch axis of one would only slow its products
        return train_one_seed(jax.tree.map(lambda p: p[0], initial_layers))[None]
    return jax.vmap(train_one_seed)(initial_layers)


def train_jax_cached(workload: Workload) -> Array:
    """Train with JAX, reusing any compiled code, and return the final losses."""
    arguments = (
        workload.layers,
        workload.x,
        workload.y,
        workload.batch_indices,
        workload.learning_rate,
    )
    return np.concatenate(
        [
            _train_jax(*arguments, name, workload.is_classification, workload.step_count)
            for name in workload.activations
        ]
    )


def train_jax_uncached(workload: Workload) -> Array:
    """Train with JAX after clearing only this function's compilation cache, as for a new shape."""
    _train_jax.clear_cache()  # type: ignore[attr-defined, unused-ignore]
    return train_jax_cached(workload)
