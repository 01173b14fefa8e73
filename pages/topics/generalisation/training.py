"""Build this topic's data and run configs from its settings."""

from dataclasses import replace
from functools import partial

import numpy as np

from data.dataset import Dataset
from data.generators.classics import load_digits_dataset
from data.generators.regression import make_curve_sample
from data.generators.shapes import make_imbalanced_classes
from engine.arrays import Array
from engine.network import Network
from engine.problem import Problem
from engine.samples import Samples
from engine.training import choose_record_steps
from pages.experiments.model import (
    add_regularisation,
    build_classification_model,
    build_regression_model,
)
from pages.experiments.run_config import RunConfig, build_config_by_epochs
from pages.settings.field import SettingChanges

from .settings import Settings

SAMPLE_COUNT = 20


def expand_polynomial(x: Array, degree: int) -> Array:
    """Return the Legendre polynomials of degrees 1 to `degree`, at the column `x` in [0, 1]."""
    return np.polynomial.legendre.legvander(2 * x[:, 0] - 1, degree)[:, 1:]


def build_polynomial_code(degree: int) -> list[str]:
    """Return the lines of a script that apply `expand_polynomial` to x, if `degree` is over 1."""
    code = [
        "# Legendre polynomials give the same fits as the powers of x, but train faster.",
        f"x = np.polynomial.legendre.legvander(2 * x[:, 0] - 1, {degree})[:, 1:]",
    ]
    return code if degree > 1 else []


def build_run_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return the single run's config: classification if `data` has classes, else regression."""
    expand = partial(expand_polynomial, degree=settings.degree) if settings.degree > 1 else None
    input_count = settings.degree if expand else data.x.shape[1]
    network = Network(
        (input_count, *settings.hidden_sizes, len(data.class_names) or 1), settings.activation
    )
    if data.class_names:
        model = build_classification_model(
            settings, data, network, balance_classes=settings.class_weights
        )
    else:
        model = build_regression_model(settings, data, network, "mse", expand)
    recorded_epochs = choose_record_steps(settings.epochs, 60)
    if settings.patience:  # record the first epochs, so that an early stop still has frames
        recorded_epochs = np.union1d(recorded_epochs, np.arange(min(settings.epochs, 30)))
    return [build_config_by_epochs(settings, model, settings.epochs, recorded_epochs)]


def build_bias_variance_configs(settings: Settings, data: Dataset) -> list[RunConfig]:
    """Return one config that repeats the main run on `SAMPLE_COUNT` fresh samples.

    Every sample uses the same initial weights.
    """
    (main_config,) = build_run_configs(settings, data)
    model = main_config.model

    def build_sample_problem(sample_number: int) -> Problem:
        sample = make_curve_sample(
            settings.target_curve, len(data.y), settings.noise, [settings.data_seed, sample_number]
        )
        x, y = model.transform_inputs(sample.x), model.y_scale.transform(sample.y)
        return Problem(model.problem.network, x, y)

    samples = Samples(
        [build_sample_problem(sample_number) for sample_number in range(1, SAMPLE_COUNT + 1)]
    )
    samples_model = replace(
        model,
        objective=add_regularisation(settings, samples),
        create_initial_params=lambda: model.create_initial_params().repeat(SAMPLE_COUNT, axis=0),
        seed_count=SAMPLE_COUNT,
        test=None,
    )
    return [
        build_config_by_epochs(
            settings, samples_model, settings.epochs, choose_record_steps(settings.epochs, 30)
        )
    ]


_CURVE_POINT_COUNT, _RARE_TASK_POINT_COUNT = 1000, 2000  # before they are split

# The settings applied when the dataset changes, before a task's or a table's overrides.
_BASE_SETTINGS: SettingChanges = {
    "training_point_count": 0,
    "hidden_sizes": (32,),
    "activation": "relu",
    "optimizer": "adam",
    "learning_rate": 0.01,
    "batch_size": 0,
    "epochs": 200,
    "label_noise": 0.0,
    "patience": 0,
    "l2": 0.0,
    "dropout": 0.0,
    "class_weights": False,
    "standardise": False,
}
SETTINGS_BY_TASK: dict[str, SettingChanges] = {
    "curve": _BASE_SETTINGS
    | {
        "training_point_count": 16,
        "hidden_sizes": (32, 32),
        "activation": "tanh",
        "epochs": 1000,
        "standardise": True,
    },
    "digits": _BASE_SETTINGS | {"epochs": 150},
    "rare": _BASE_SETTINGS
    | {"hidden_sizes": (8,), "activation": "tanh", "learning_rate": 0.03, "epochs": 150},
}


def build_task_dataset(settings: Settings) -> Dataset:
    """Return the built-in dataset of `settings.task`, before it is split."""
    if settings.task == "digits":
        return load_digits_dataset()
    if settings.task == "rare":
        return make_imbalanced_classes(
            _RARE_TASK_POINT_COUNT, settings.rare_share, settings.data_seed
        )
    return make_curve_sample(
        settings.target_curve, _CURVE_POINT_COUNT, settings.noise, settings.data_seed
    )


def transform_training_set(settings: Settings, data: Dataset) -> Dataset:
    """Return `data` with its training set subsampled, and then with label noise added to it."""
    data = data.limit_training_points(settings.training_point_count, settings.data_seed)
    return data.add_label_noise(settings.label_noise, settings.data_seed)


def suggest_table_settings(settings: Settings, data: Dataset) -> SettingChanges:
    """Return settings with a batch size, epoch count and patience for the row count of `data`."""
    row_count = len(data.all_y)
    batch_size, epochs, patience = (0, 500, 50) if row_count <= 2000 else (256, 20, 4)
    if 2000 < row_count <= 20_000:
        batch_size, epochs, patience = 128, 60, 10
    training = {
        "batch_size": batch_size,
        "epochs": epochs,
        "patience": patience,
        "standardise": True,
    }
    return _BASE_SETTINGS | training
