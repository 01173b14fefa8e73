"""Build this topic's run configs from its settings and data."""

import math
from dataclasses import replace

import numpy as np

from data.dataset import Dataset
from engine.arrays import Array, Indices
from engine.network import Network
from engine.training import choose_record_steps
from pages.experiments.model import build_classification_model
from pages.experiments.run_config import RunConfig, build_config_by_epochs

from .settings import INPUT_FEATURES, Settings

LOG_INTERVAL_EPOCHS = 100


def append_added_points(settings: Settings, data: Dataset) -> Dataset:
    """Return `data` with the added points after its training points, skipping unknown classes."""
    added = np.reshape(
        [point for point in settings.added_points if point.label < len(data.class_names)], (-1, 3)
    )
    x, y = np.vstack([data.x, added[:, :2]]), np.append(data.y, added[:, 2]).astype(int)
    return replace(data, x=x, y=y)


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return the single run's config, which records every logged epoch."""
    data = append_added_points(settings, data)
    network = Network(
        (len(settings.features), *settings.hidden_sizes, len(data.class_names)), settings.activation
    )

    def compute_features(points: Array) -> Array:
        return np.column_stack(
            [INPUT_FEATURES[name].compute_values(*points.T) for name in settings.features]
        )

    model = build_classification_model(
        settings, data, network, compute_features, balance_classes=settings.class_weights
    )
    recorded_epochs = np.union1d(
        choose_record_steps(settings.epochs, 40), get_logged_epochs(settings)
    )
    return [build_config_by_epochs(settings, model, settings.epochs, recorded_epochs)]


def get_logged_epochs(settings: Settings) -> Indices:
    """Return the Log tab's epochs: multiples of `LOG_INTERVAL_EPOCHS`, at most 21 of them."""
    interval = LOG_INTERVAL_EPOCHS * math.ceil(settings.epochs / (20 * LOG_INTERVAL_EPOCHS))
    return np.arange(0, settings.epochs + 1, interval)
