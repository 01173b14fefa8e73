"""Build this topic's run configs from its settings and data."""

from dataclasses import replace
from functools import partial
from itertools import product

from data.dataset import Dataset
from engine.activations import ACTIVATIONS
from engine.network import Network
from engine.optimizers import GradientDescent
from engine.training import choose_record_steps
from pages.experiments.model import (
    add_regularisation,
    build_regression_model,
    sample_initial_weights,
)
from pages.experiments.run_config import RunConfig, build_config_by_epochs

from .settings import Settings

GRID_WIDTHS, GRID_DEPTHS, MAX_GRID_SEED_COUNT = (2, 4, 8, 16), (1, 2, 3, 4), 7

Architecture = tuple[str, tuple[int, ...]]  # a network's activation and hidden layers


def list_architectures(settings: Settings) -> list[Architecture]:
    """Return each distinct pair of activation and hidden sizes.

    With no hidden layer, the activation is always "linear".
    """
    pairs = product(settings.activations, (settings.hidden_sizes, *settings.other_hidden_sizes))
    return list(dict.fromkeys((name if hidden else "linear", hidden) for name, hidden in pairs))


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return one run config per architecture."""
    return _build_architecture_configs(settings, data, list_architectures(settings))


def build_grid_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return a config per depth and width, in row-major order, for the last selected activation.

    Each has at most `MAX_GRID_SEED_COUNT` seeds.
    """
    architectures = [
        (settings.activations[-1], (width,) * depth)
        for depth in GRID_DEPTHS
        for width in GRID_WIDTHS
    ]
    return _build_architecture_configs(
        replace(settings, seed_count=min(settings.seed_count, MAX_GRID_SEED_COUNT)),
        data,
        architectures,
    )


def is_never_updated(settings: Settings, activation: str) -> bool:
    """Return whether the injected fault freezes the network that has `activation`.

    With `updates_wrong_parameters`, the optimizer holds only the linear model's parameters.
    """
    return settings.updates_wrong_parameters and activation != "linear"


def _build_architecture_configs(
    settings: Settings, data: Dataset, architectures: list[Architecture]
) -> list[RunConfig]:
    """Return a run config for each of `architectures`."""
    # All networks share this model's copy of the data.
    linear_model = build_regression_model(
        settings, data, Network((data.x.shape[1], 1), bias=settings.bias), "mse"
    )
    configs = []
    for activation, hidden in architectures:
        problem = linear_model.problem.replace_hidden_layers(hidden, activation)
        model = replace(
            linear_model,
            objective=add_regularisation(settings, problem),
            create_initial_params=partial(
                sample_initial_weights, settings, problem.network, settings.seed_count
            ),
            seed_count=settings.seed_count,
            validation=linear_model.validation
            and linear_model.validation.replace_hidden_layers(hidden, activation),
            test=linear_model.test and linear_model.test.replace_hidden_layers(hidden, activation),
        )
        config = build_config_by_epochs(
            settings, model, settings.epochs, choose_record_steps(settings.epochs, 41)
        )
        config = replace(
            config, label=_format_architecture(activation, hidden), style_family=activation
        )
        if is_never_updated(settings, activation):  # its gradients are computed, and never applied
            config = replace(config, optimizer=GradientDescent(0), is_diagnosable=False)
        configs.append(config)
    return configs


def _format_architecture(activation: str, hidden: tuple[int, ...]) -> str:
    """Return a run label, such as "ReLU 4-4" or "ReLU 10×16"."""
    if not hidden:
        return "Linear model"
    if len(hidden) > 3 and len(set(hidden)) == 1:
        return f"{ACTIVATIONS[activation].label} {len(hidden)}×{hidden[0]}"
    return f"{ACTIVATIONS[activation].label} {'-'.join(map(str, hidden))}"
