"""Build this topic's data and run configs from its settings."""

from dataclasses import replace

import numpy as np

from data.dataset import Dataset
from data.generators.shapes import make_exam_results, make_imbalanced_classes, make_shape
from engine.network import Network
from pages.experiments.model import Model, build_classification_model
from pages.experiments.run_config import RunConfig, build_configs_by_steps

from .settings import Settings

_MAX_RECORD_COUNT = 201
_BLOB_PARAMETERS = {"overlapping": (2, 1.5), "separable": (2, 0.2), "three": (3, 0.7)}


def generate_dataset(settings: Settings) -> Dataset:
    """Return the built-in data that `settings.dataset` names."""
    if settings.dataset == "hours":
        return make_exam_results(settings.point_count, settings.data_seed)
    if settings.dataset == "rare":
        return make_imbalanced_classes(
            settings.point_count, settings.rare_share, settings.data_seed
        )
    class_count, noise = _BLOB_PARAMETERS[settings.dataset]
    return make_shape("blobs", settings.point_count, class_count, noise, settings.data_seed)


def is_binary(data: Dataset) -> bool:
    """Return whether `data` has two classes, so that the model has one logit and a sigmoid."""
    return len(data.class_names) == 2


def has_two_parameters(data: Dataset) -> bool:
    """Return whether the model for `data` is σ(w·x + b) with a single feature x."""
    return is_binary(data) and len(data.feature_names) == 1


def _build_model(settings: Settings, data: Dataset) -> Model:
    """Return logistic regression for two classes, and softmax regression for more."""
    output_count, loss = (
        (1, settings.loss) if is_binary(data) else (len(data.class_names), "cross_entropy")
    )
    network = Network((len(data.feature_names), output_count))
    start = np.where(network.is_weight, settings.initial_weight, settings.initial_bias)
    model = build_classification_model(settings, data, network, loss=loss)
    return replace(model, create_initial_params=lambda: np.array([start], float))


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return the single run's config."""
    return build_configs_by_steps(
        settings, lambda _: _build_model(settings, data), settings.steps, "steps", _MAX_RECORD_COUNT
    )


def build_squared_error_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return the main run's config with squared error as its loss, if the view can draw it."""
    if not has_two_parameters(data):
        return []
    return build_run_configs(replace(settings, loss="sigmoid_mse"), data)
