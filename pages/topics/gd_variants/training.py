"""Build this topic's run configs from its settings and data."""

from dataclasses import replace
from functools import partial

import numpy as np

from data.dataset import Dataset
from engine.network import Network
from engine.optimizers import Momentum
from engine.problem import Problem
from engine.scaling import Scaling
from engine.training import choose_record_steps
from pages.experiments.model import Model
from pages.experiments.run_config import RunConfig, build_configs_by_steps

from .settings import Settings

MAP_LEARNING_RATE_COUNT, MAP_MOMENTUM_COUNT = 88, 50
MAX_MAP_LEARNING_RATE_RATIO = 2.2  # the map's highest learning rate, in multiples of 2/λ


def build_linear_model(settings: Settings, data: Dataset) -> Model:
    """Return a linear regression model of `data`, with its parameters initialised to zero."""
    network, is_summed = Network((data.x.shape[1], 1)), settings.gradient_reduction == "summed"
    x_scale = Scaling.from_values(data.x, settings.standardise)
    return Model(
        Problem(network, x_scale.transform(data.x), data.y, "sse" if is_summed else "mse"),
        lambda: np.zeros((1, network.n_params)),
        x_scale=x_scale,
        custom_parameter_names=(*(f"θ{i}" for i in range(1, network.n_params)), "θ0"),
        loss_unit=1 / len(data.y) if is_summed else 1.0,  # the displayed loss is always the mean
    )


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return a config each for the main run and the comparison runs."""
    # Subsampled records would hide SGD's loss spikes, so record densely for small datasets.
    record_count = 2001 if data.x.size <= 5000 else 201
    return build_configs_by_steps(
        settings,
        partial(build_linear_model, data=data),
        settings.steps,
        settings.progress_axis,
        record_count,
    )


def build_momentum_map_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return one config with a run at the centre of each cell of the momentum map.

    Columns have learning rates up to 4.4/λ, and rows have momenta up to 1.
    """
    model = build_linear_model(settings, data)
    learning_rates, momenta = np.meshgrid(
        MAX_MAP_LEARNING_RATE_RATIO
        * model.quadratic.max_stable_rate
        * (np.arange(MAP_LEARNING_RATE_COUNT) + 0.5)
        / MAP_LEARNING_RATE_COUNT,
        (np.arange(MAP_MOMENTUM_COUNT) + 0.5) / MAP_MOMENTUM_COUNT,
    )
    feature_count = model.problem.x.shape[1]
    config = RunConfig(
        replace(model, objective=model.quadratic),  # step cost is independent of the row count
        Momentum(learning_rates.ravel(), momenta.ravel()),
        settings.steps,
        Momentum.label,
        "momentum",
        recorded_steps=choose_record_steps(settings.steps, 50 if feature_count <= 10 else 8),
    )
    return [config]
