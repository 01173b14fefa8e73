"""Seeded runs with typical settings on each page, and a score independent of the diagnosis.

Each sampler's name seeds its runs, so renaming one changes the runs.
"""

from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import Any
from zlib import crc32

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score, r2_score

from data.dataset import Dataset
from data.generators.classics import load_digits_dataset
from data.generators.regression import make_curve, make_plane, make_saddle, make_three_points
from data.generators.shapes import make_shape
from pages.experiments.results import ExperimentResult, RunResult
from pages.topics.activation_comparison.settings import Settings as Activations
from pages.topics.classifier_2d.settings import Settings as Classifier
from pages.topics.cost_landscape.settings import build_surface_settings
from pages.topics.gd_variants.settings import Settings as Variants
from pages.topics.generalisation.settings import Settings as Generalisation
from pages.topics.mlp_fitting.settings import Settings as Fitting
from tests.support.diagnosis_families.family import (
    SettingsAndData,
    build_dataset,
    draw_choice,
    draw_integer,
    draw_log_uniform,
    draw_seed,
    find_topic,
    make_linear_dataset,
    train_on_dataset,
)


def _draw_training_settings(rng: Generator) -> dict[str, Any]:
    learning_rate = float(f"{draw_log_uniform(rng, 0.001, 3):.2g}")
    return {
        "optimizer": draw_choice(rng, "gd", "momentum", "adam"),
        "learning_rate": learning_rate,
        "seed": draw_seed(rng),
    }


def _draw_network_settings(rng: Generator) -> dict[str, Any]:
    hidden = tuple(draw_integer(rng, 2, 16) for _ in range(draw_integer(rng, 1, 4)))
    activation = draw_choice(rng, "sigmoid", "tanh", "relu")
    return {"hidden_sizes": hidden, "activation": activation, **_draw_training_settings(rng)}


def _rescale_columns(rng: Generator, x: np.ndarray) -> np.ndarray:
    """Return `x` with a random scale and offset for each column, as in real measurements."""
    scales = np.array([draw_log_uniform(rng, 0.3, 300) for _ in range(x.shape[1])])
    return np.asarray((x + rng.uniform(0, 3, x.shape[1])) * scales)


def draw_cost_landscape(rng: Generator) -> SettingsAndData:
    """Draw a surface, an optimizer and a step count."""
    surface = draw_choice(rng, "line", "line_bias", "ravine", "rosenbrock", "himmelblau", "plateau")
    settings = replace(
        build_surface_settings(surface),
        steps=draw_choice(rng, 30, 100, 300),
        **_draw_training_settings(rng),
    )
    return settings, make_three_points(draw_integer(rng, 0, 99))


def draw_gd_variants(rng: Generator) -> SettingsAndData:
    """Draw a linear regression on the built-in plane or on unscaled features."""
    settings = Variants(
        batch_size=draw_choice(rng, 0, 0, 10, 32),
        steps=draw_choice(rng, 100, 500),
        **_draw_training_settings(rng),
    )
    if rng.random() < 0.5:
        return settings, make_plane(draw_integer(rng, 0, 99))
    x = _rescale_columns(
        rng, rng.normal(size=(draw_integer(rng, 40, 400), draw_integer(rng, 1, 5)))
    )
    return replace(settings, standardise=draw_choice(rng, False, True)), make_linear_dataset(
        rng, x, 0.3
    )


def draw_mlp_fitting(rng: Generator) -> SettingsAndData:
    """Draw a network to fit to a built-in curve or to an unscaled sine."""
    initialisation = draw_choice(rng, "pytorch", "glorot", "he")
    loss = draw_choice(rng, "sse", "mse")
    settings = Fitting(
        initialisation=initialisation,
        loss=loss,
        steps=draw_choice(rng, 300, 1000, 2000),
        **_draw_network_settings(rng),
    )
    if rng.random() < 0.7:
        name = draw_choice(rng, "lesson", "sine", "vee", "bump")
        return settings, make_curve(
            name, draw_choice(rng, 21, 50), draw_choice(rng, 0, 0.02), 200, draw_integer(rng, 0, 99)
        )
    x = rng.uniform(0, 1, (draw_integer(rng, 60, 300), 1))
    y = np.sin(rng.uniform(2, 7) * x) + rng.normal(0, 0.05, x.shape)
    data = build_dataset(_rescale_columns(rng, x), _rescale_columns(rng, y)[:, 0]).split(0.3, 0)
    return replace(settings, standardise=draw_choice(rng, False, True)), data


def draw_activation_comparison(rng: Generator) -> SettingsAndData:
    """Draw a network with one activation, to fit to the saddle."""
    network_settings = _draw_network_settings(rng)
    settings = Activations(
        activations=(network_settings.pop("activation"),),
        seed_count=draw_choice(rng, 1, 5),
        **network_settings,
    )
    return settings, make_saddle(500, 0.01, draw_seed(rng)).split(0.3, 0)


def draw_classifier_2d(rng: Generator) -> SettingsAndData:
    """Draw a classifier for a built-in shape, which is sometimes unscaled."""
    settings = Classifier(epochs=draw_choice(rng, 100, 300, 1000), **_draw_network_settings(rng))
    name = draw_choice(rng, "moons", "circles", "xor", "blobs", "spirals")
    data = make_shape(
        name, draw_choice(rng, 200, 300), 2, draw_choice(rng, 0.1, 0.15), draw_seed(rng)
    )
    if rng.random() < 0.25:
        settings = replace(settings, standardise=draw_choice(rng, False, True))
        data = replace(data, x=_rescale_columns(rng, data.x))
    return settings, data.split(0.3, 0, stratify_test=False)


def draw_generalisation(rng: Generator) -> SettingsAndData:
    """Draw a network for the digits or for a nonlinear regression."""
    settings = Generalisation(
        training_point_count=0, epochs=draw_choice(rng, 100, 300), **_draw_network_settings(rng)
    )
    if rng.random() < 0.5:
        return replace(settings, task="digits", standardise=False), load_digits_dataset().split(
            0.2, draw_seed(rng), 0.2
        )
    x = rng.normal(size=(draw_integer(rng, 300, 800), draw_integer(rng, 3, 12)))
    y = x[:, 0] * x[:, 1] + np.abs(x[:, 2]) + x.sum(axis=1) / 2 + rng.normal(0, 0.2, len(x))
    return settings, build_dataset(_rescale_columns(rng, x), y).split(0.2, 0, 0.2)


PAGE_SAMPLERS = (
    draw_cost_landscape,
    draw_gd_variants,
    draw_mlp_fitting,
    draw_activation_comparison,
    draw_classifier_2d,
    draw_generalisation,
)


@np.errstate(all="ignore")
def score_run_quality(result: RunResult, data: Dataset) -> float:
    """Return the median test accuracy or R², or −inf if at least half of the seeds diverged.

    Without a test set, return the fraction of the gap to the minimum loss that was closed.
    """
    if result.run.diverged.mean() >= 0.5:
        return -np.inf
    if len(data.y_test):
        predicted = result.model.predict(result.run.final_params, data.x_test)
        bounded = np.nan_to_num(predicted.astype(float), nan=1e100).clip(-1e100, 1e100)
        if data.class_names:
            return float(median(accuracy_score(data.y_test, p.argmax(axis=1)) for p in bounded))
        return float(median(r2_score(data.y_test, predictions) for predictions in bounded))
    initial_loss, final_loss = result.losses[[0, -1], 0]
    if not result.model.has_data:  # every surface has a minimum of 0
        return float(1 - final_loss / initial_loss)
    regression = LinearRegression(fit_intercept=result.model.problem.network.bias).fit(
        data.x, data.y
    )
    min_loss = np.mean((regression.predict(data.x) - data.y) ** 2)
    return float(1 - (final_loss - min_loss) / max(data.y.var(), min_loss))


def get_sampler_slug(sampler: Callable[[Generator], SettingsAndData]) -> str:
    """Return the slug of the page whose settings `sampler` draws."""
    return sampler.__name__.removeprefix("draw_")


def train_random_run(
    sampler: Callable[[Generator], SettingsAndData], sample_seed: int, index: int
) -> ExperimentResult[Any]:
    """Train the run that `sampler` draws for `sample_seed` and `index`."""
    settings, data = sampler(
        np.random.default_rng([crc32(get_sampler_slug(sampler).encode()), sample_seed, index])
    )
    return train_on_dataset(find_topic(settings).schema.resolve_settings(settings), data)
