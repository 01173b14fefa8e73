"""Record PyTorch's results in torch_values.json, so that the tests do not need PyTorch.

Run it as `python tests/engine/record_torch.py`. It does not import the engine.
"""

import json
from functools import partial
from itertools import pairwise
from pathlib import Path

import torch
from torch import nn, optim
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim import lr_scheduler

STEPS, RATE, L1, L2 = 100, 0.02, 0.03, 0.2
OPTIMIZERS = {
    "gd": optim.SGD,
    "momentum": partial(optim.SGD, momentum=0.9),
    "nesterov": partial(optim.SGD, momentum=0.9, nesterov=True),
    "adagrad": optim.Adagrad,
    "rmsprop": optim.RMSprop,
    "adam": optim.Adam,
    "adamw": optim.AdamW,
}
SCHEDULES = {
    "constant": partial(lr_scheduler.ConstantLR, factor=1),
    "step": partial(lr_scheduler.StepLR, step_size=STEPS // 4, gamma=0.3),
    "exponential": partial(lr_scheduler.ExponentialLR, gamma=0.01 ** (1 / STEPS)),
    "cosine": partial(lr_scheduler.CosineAnnealingLR, T_max=STEPS),
}
CUSTOM_SCHEDULES = {
    "warm_up": partial(lr_scheduler.LinearLR, start_factor=1 / 20, total_iters=19),
    "restarts": partial(lr_scheduler.CosineAnnealingWarmRestarts, T_0=30),
    "changes": partial(lr_scheduler.MultiStepLR, milestones=[10, 40], gamma=2),
    "warm_exponential": lambda optimizer: lr_scheduler.ChainedScheduler(
        [CUSTOM_SCHEDULES["warm_up"](optimizer), SCHEDULES["exponential"](optimizer)]
    ),
}
ACTIVATIONS = {
    "linear": nn.Identity,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "gelu": nn.GELU,
}
INITIALISATIONS = {
    "pytorch": lambda w: w,
    "glorot": nn.init.xavier_uniform_,
    "he": nn.init.kaiming_normal_,
    "zero": nn.init.zeros_,
    "small": partial(nn.init.normal_, std=0.01),
    "large": partial(nn.init.normal_, std=10),
}

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
X, Y, START = torch.randn(12, 2), torch.randn(12, 2), torch.randn(17)
LABELS = (X[:, 0] > X[:, 1]).long()
Z = torch.tensor([-40, -8.5, -5, -2.3, -0.7, -1e-4, 0, 1e-4, 0.33, 1, 3.1, 7.9, 40])
LOSSES = {
    "mse": lambda outputs: nn.MSELoss()(outputs, Y),
    "sse": lambda outputs: nn.MSELoss(reduction="sum")(outputs, Y),
    "cross_entropy": lambda outputs: nn.CrossEntropyLoss()(outputs, LABELS),
    "mae": lambda outputs: nn.L1Loss()(outputs, Y),
    "huber": lambda outputs: nn.HuberLoss()(outputs, Y),
    "narrow_huber": lambda outputs: nn.HuberLoss(delta=0.3)(outputs, Y),
}
BINARY_LOSSES = {
    "binary_cross_entropy": lambda logits: nn.BCEWithLogitsLoss()(logits[:, 0], LABELS.double()),
    "sigmoid_mse": lambda logits: nn.MSELoss()(logits[:, 0].sigmoid(), LABELS.double()),
}
DEEP_SIZES, DEEP_STEPS, MAX_NORM = (2, 2, 4, 4, 4, 2), 20, 2.5
DEEP_START = torch.randn(68) / 2
DEEP_BATCHES = [torch.randperm(12)[: 3 + step % 4] for step in range(DEEP_STEPS + 1)]
NORMALISATIONS = {"none": nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


def build_network(output_count=2):
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, output_count))
    vector_to_parameters(START.clone(), model.parameters())
    return model


def record_trajectory(model, optimizer, schedule="constant", loss_name="mse"):
    scheduler, losses = (SCHEDULES | CUSTOM_SCHEDULES)[schedule](optimizer), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = (LOSSES | BINARY_LOSSES)[loss_name](model(X))
        losses.append(loss.item())
        loss.backward()
        optimizer.step()
        scheduler.step()
    return {"losses": losses, "end": parameters_to_vector(model.parameters())}


def record_optimizer(name, schedule):
    model = build_network()
    return record_trajectory(model, OPTIMIZERS[name](model.parameters(), lr=RATE), schedule)


def record_adamw_with_options():
    model = build_network()
    return record_trajectory(
        model, optim.AdamW(model.parameters(), RATE, betas=(0.6, 0.8), weight_decay=0.5)
    )


def record_weight_decay():
    model = build_network()
    weights = {"params": [model[0].weight, model[2].weight], "weight_decay": L2}
    return record_trajectory(
        model, optim.SGD([weights, {"params": [model[0].bias, model[2].bias]}], lr=RATE)
    )


def record_loss_and_gradient(name, l1=0, l2=0):
    model = build_network(1 if name in BINARY_LOSSES else 2)
    w = torch.cat([model[0].weight.flatten(), model[2].weight.flatten()])
    loss = (LOSSES | BINARY_LOSSES)[name](model(X)) + l1 * w.abs().sum() + l2 / 2 * w.square().sum()
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    return {"loss": loss, "gradient": torch.cat([g.flatten() for g in gradients])}


def record_loss_trajectory(name):
    model = build_network(1 if name in BINARY_LOSSES else 2)
    return record_trajectory(model, optim.Adam(model.parameters(), RATE), loss_name=name)


class DeepNetwork(nn.Module):
    def __init__(self, normalisation, is_residual):
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(DEEP_SIZES))
        self.norms = nn.ModuleList(map(NORMALISATIONS[normalisation], DEEP_SIZES[1:-1]))
        self.is_residual = is_residual
        vector_to_parameters(DEEP_START.clone(), self.linears.parameters())

    def forward(self, a):
        for linear, norm in zip(self.linears[:-1], self.norms, strict=True):
            u = norm(linear(a)).tanh()
            a = a + u if self.is_residual and a.shape == u.shape else u
        return self.linears[-1](a)

    def get_state_vector(self):
        """Return the weights and biases, and then any γ, β, running means and running variances."""
        names = "weight", "bias", "running_mean", "running_var"
        tensors = [
            getattr(norm, name) for name in names for norm in self.norms if hasattr(norm, name)
        ]
        return parameters_to_vector([*self.linears.parameters(), *tensors])


def record_deep_network(normalisation, is_residual, optimizer_name, max_norm=None):
    """Return the loss in evaluation mode after each mini-batch step, and the final state."""
    model, losses, norms = DeepNetwork(normalisation, is_residual), [], []
    optimizer = OPTIMIZERS[optimizer_name](model.parameters(), lr=RATE)
    for rows in DEEP_BATCHES[:DEEP_STEPS]:
        optimizer.zero_grad()
        nn.MSELoss()(model.train()(X[rows]), Y[rows]).backward()
        if max_norm:
            norms.append(nn.utils.clip_grad_norm_(model.parameters(), max_norm))
        optimizer.step()
        losses.append(LOSSES["mse"](model.eval()(X)))
    assert not max_norm or min(norms) < max_norm < max(norms), "Clip some steps, but not all."
    return {"losses": losses, "end": model.get_state_vector()}


def record_activation(module_class):
    z = Z.clone().requires_grad_()
    a = module_class()(z)
    return {"values": a, "slopes": torch.autograd.grad(a.sum(), z)[0]}


def record_initialisation(draw):
    """Return a large layer's quantiles, since NumPy and PyTorch draw different values."""
    layer, levels = nn.Linear(50, 4000), torch.tensor([0.02, 0.25, 0.75, 0.98])
    return {
        "levels": levels,
        "weights": draw(layer.weight).quantile(levels),
        "default_biases": layer.bias.quantile(levels),
    }


VALUES = {
    "torch": torch.__version__,
    "given": {"x": X, "y": Y, "labels": LABELS, "start": START, "z": Z}
    | {"steps": STEPS, "rate": RATE, "l1": L1, "l2": L2},
    "paths": {
        name: {schedule: record_optimizer(name, schedule) for schedule in SCHEDULES}
        for name in OPTIMIZERS
    },
    "weight_decay": record_weight_decay(),
    "shaped": {name: record_optimizer("momentum", name) for name in CUSTOM_SCHEDULES},
    "adamw_with_options": record_adamw_with_options(),
    "losses": {name: record_loss_and_gradient(name) for name in LOSSES | BINARY_LOSSES},
    "loss_paths": {name: record_loss_trajectory(name) for name in LOSSES | BINARY_LOSSES},
    "deep_given": {
        "sizes": DEEP_SIZES,
        "start": DEEP_START,
        "batches": DEEP_BATCHES,
        "max_norm": MAX_NORM,
    },
    "deep_paths": {
        f"{normalisation}/{is_residual}/{name}": record_deep_network(
            normalisation, is_residual, name
        )
        for normalisation in NORMALISATIONS
        for is_residual in (False, True)
        for name in ("momentum", "adamw")
    },
    "clipped": record_deep_network("batch", True, "momentum", MAX_NORM),
    "penalised": record_loss_and_gradient("mse", L1, L2),
    "activations": {
        name: record_activation(module_class) for name, module_class in ACTIVATIONS.items()
    },
    "starts": {name: record_initialisation(draw) for name, draw in INITIALISATIONS.items()},
}
text = json.dumps(VALUES, default=torch.Tensor.tolist)
Path(__file__).with_name("torch_values.json").write_text(text + "\n")
