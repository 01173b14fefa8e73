"""Idiomatic PyTorch and scikit-learn implementations of each workload."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from benchmarks.engine_workloads import Workload
from engine.activations import ACTIVATIONS
from engine.arrays import Array

_TORCH_NORMALISATIONS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class _Residual(nn.Sequential):
    def forward(self, a: Tensor) -> Tensor:
        return a + cast(Tensor, super().forward(a))  # type: ignore[no-untyped-call]


def _build_torch_models(workload: Workload, activation: str) -> list[nn.Module]:
    models: list[nn.Module] = []
    for seed_index in range(len(workload.seeds)):
        modules: list[nn.Module] = []
        for number, (w, b) in enumerate(workload.layers, start=1):
            _, output_count, input_count = w.shape
            layer = nn.Linear(input_count, output_count)
            layer.weight.data = torch.tensor(w[seed_index]).contiguous()
            layer.bias.data = torch.tensor(b[seed_index]).contiguous()
            block: list[nn.Module] = [layer]
            if number < len(workload.layers):
                if workload.normalisation:
                    block.append(_TORCH_NORMALISATIONS[workload.normalisation](output_count))
                block.append(getattr(nn, ACTIVATIONS[activation].torch_name)())
                if workload.residual and input_count == output_count:
                    block = [_Residual(*block)]
            modules += block
        models.append(nn.Sequential(*modules))
    return models


def _train_torch(
    workload: Workload,
    model: nn.Module,
    params: Iterable[Tensor],
    loss: Callable[[Tensor, Tensor], Tensor],
) -> Array:
    x, y = torch.from_numpy(workload.x), torch.from_numpy(workload.y)
    batches: Iterable[tuple[Tensor, Tensor]] = [(x, y)] * workload.step_count
    if workload.batch_indices is not None:  # one gather is faster than one per step
        batch_indices = torch.from_numpy(workload.batch_indices)
        batches = zip(x[batch_indices], y[batch_indices], strict=True)
    optimizer = torch.optim.SGD(params, lr=workload.learning_rate)
    for batch in batches:
        optimizer.zero_grad()
        losses = loss(*batch)
        torch.autograd.backward(losses.sum() if losses.ndim else losses)
        optimizer.step()
    model.eval()
    with torch.no_grad():
        return np.array(loss(x, y).numpy(), float, ndmin=1)


def _compute_torch_loss(
    workload: Workload, model: Callable[[Tensor], Tensor], x: Tensor, y: Tensor
) -> Tensor:
    criterion = (
        nn.functional.cross_entropy if workload.is_classification else nn.functional.mse_loss
    )
    return criterion(model(x), y)


def train_torch_eager(workload: Workload) -> Array:
    """Train one PyTorch model at a time, and return the final losses."""
    models = [
        model for name in workload.activations for model in _build_torch_models(workload, name)
    ]
    return np.concatenate(
        [
            _train_torch(
                workload, model, model.parameters(), partial(_compute_torch_loss, workload, model)
            )
            for model in models
        ]
    )


def train_torch_vmap(workload: Workload) -> Array:
    """Train all seeds of each network with `vmap`, and return the final losses.

    The runs share no weights, so one backward pass on the summed losses gives every gradient.
    """

    def train_ensemble(models: list[nn.Module]) -> Array:
        stacked, _ = stack_module_state(models)

        def loss(params: dict[str, Tensor], x: Tensor, y: Tensor) -> Tensor:
            return _compute_torch_loss(workload, partial(functional_call, models[0], params), x, y)

        losses = partial(vmap(loss, in_dims=(0, None, None)), stacked)
        return _train_torch(workload, models[0], stacked.values(), losses)

    return np.concatenate(
        [train_ensemble(_build_torch_models(workload, name)) for name in workload.activations]
    )


def train_sklearn(workload: Workload) -> Array:
    """Train scikit-learn's `MLPClassifier`, and return the final loss."""

    class MatchingMLPClassifier(MLPClassifier):  # type: ignore[misc]
        """Overrides the random initialisation, and the single output for two classes."""

        def _initialize(self, *arguments: Any) -> None:
            super()._initialize(*arguments)
            self.out_activation_ = "softmax"
            self.coefs_ = [w[0].T.copy() for w, _ in workload.layers]
            self.intercepts_ = [b[0].copy() for _, b in workload.layers]

    model = MatchingMLPClassifier(
        workload.sizes[1:-1],
        *workload.activations,
        solver="sgd",
        alpha=0,
        batch_size=len(workload.x),
        learning_rate_init=workload.learning_rate,
        momentum=0,
        nesterovs_momentum=False,
        shuffle=False,
        max_iter=workload.step_count,
        n_iter_no_change=workload.step_count,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(workload.x, np.eye(workload.sizes[-1], dtype=int)[workload.y])
    return np.array([log_loss(workload.y, model.predict_proba(workload.x))])
