"""Build this topic's run configs from its settings and data."""

from dataclasses import replace
from functools import partial

import numpy as np

from data.dataset import Dataset
from engine.arrays import Array
from engine.initialisations import INITIALISATIONS
from engine.spreading import build_evenly_spaced_params
from pages.experiments.model import (
    Model,
    apply_initial_values,
    build_regression_model,
    sample_initial_weights,
)
from pages.experiments.run_config import RunConfig, build_configs_by_steps

from .settings import PRESET_WEIGHTS, Settings, build_network


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return a config each for the main run and the comparison runs."""
    record_count = 100 if settings.seed_count == 1 else 50
    return build_configs_by_steps(
        settings,
        partial(_build_model, data=data),
        settings.steps,
        settings.progress_axis,
        record_count,
    )


def _build_model(settings: Settings, data: Dataset) -> Model:
    """Return a regression model of `data` with the selected initialisation."""
    model = build_regression_model(settings, data, build_network(settings), settings.loss)
    inputs = model.problem.x
    create_params = partial(
        _create_initial_weights, settings, float(inputs.min()), float(inputs.max())
    )
    return replace(model, create_initial_params=create_params, seed_count=settings.seed_count)


def _create_initial_weights(settings: Settings, min_input: float, max_input: float) -> Array:
    """Return the initial weights, one row per seed. "spread" covers `min_input` to `max_input`."""
    network = build_network(settings)
    if settings.initialisation in INITIALISATIONS:
        return sample_initial_weights(settings, network, settings.seed_count)
    if settings.initialisation == "spread":
        params = build_evenly_spaced_params(network, min_input, max_input, settings.seed)
    else:
        params = np.array(
            [PRESET_WEIGHTS.get(settings.initialisation, settings.edited_weights)], float
        )
    return apply_initial_values(settings, network, params)
