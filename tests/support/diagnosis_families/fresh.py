"""Held-out families, written after the rules were frozen. Replace them if a rule changes.

Each function's name seeds its runs, so renaming one changes the runs.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from data.dataset import Dataset
from data.generators.regression import make_curve, make_three_points
from data.generators.shapes import make_shape
from pages.topics.activation_comparison.settings import Settings as Activations
from pages.topics.classifier_2d.settings import Settings as Classifier
from pages.topics.cost_landscape.settings import Settings as Landscape
from pages.topics.gd_variants.settings import Settings as Variants
from pages.topics.mlp_fitting.settings import Settings as Fitting
from tests.support.diagnosis_families.family import (
    HEALTHY,
    RunFamily,
    SettingsAndData,
    build_dataset,
    compute_dataset_rate_limit,
    compute_max_dead_fraction,
    compute_training_accuracy,
    compute_unexplained_variance,
    draw_choice,
    draw_integer,
    draw_log_uniform,
    draw_seed,
    make_linear_dataset,
)


def _draw_skewed(rng: Generator, noise: float = 0.6) -> SettingsAndData:
    """Draw a regression on 2 to 6 skewed features, at the largest stable learning rate."""
    x = rng.gamma(3, 0.55, (draw_integer(rng, 60, 900), draw_integer(rng, 2, 6))) - 1.4
    data = make_linear_dataset(rng, x, noise)
    return Variants(
        learning_rate=compute_dataset_rate_limit(data),
        steps=draw_integer(rng, 120, 700),
        seed=draw_seed(rng),
    ), data


def _draw_cone(rng: Generator, **changes: Any) -> SettingsAndData:
    """Draw a regression of y = a·|x − c| + x₁/2, with one or four seeds."""
    x = rng.uniform(-2, 2, (draw_integer(rng, 350, 1000), 2))
    y = rng.uniform(1.5, 2.5) * np.linalg.norm(x - rng.uniform(-0.3, 0.3, 2), axis=1) + x[:, 0] / 2
    defaults = Activations(
        activations=("relu",),
        hidden_sizes=(18,),
        learning_rate=0.015,
        batch_size=12,
        epochs=22,
        seed_count=draw_choice(rng, 1, 4),
        seed=draw_seed(rng),
    )
    return replace(defaults, **changes), build_dataset(x, y - 2 + rng.normal(0, 0.1, len(y))).split(
        0.3, 3
    )


def _draw_stripe(rng: Generator, flip_probability: float = 0.0, **changes: Any) -> SettingsAndData:
    """Draw a classifier for a slanted band of one class, with `flip_probability` label noise."""
    x, angle = rng.uniform(-2, 2, (draw_integer(rng, 200, 450), 2)), rng.uniform(0, np.pi)
    y = (np.abs(x @ [np.cos(angle), np.sin(angle)]) < 0.9) ^ (rng.random(len(x)) < flip_probability)
    defaults = Classifier(hidden_sizes=(18,), learning_rate=0.25, epochs=550, seed=draw_seed(rng))
    return replace(defaults, **changes), Dataset(
        x, y.astype(int), ("x₁", "x₂"), "class", ("A", "B")
    )


def _draw_dip(rng: Generator, **changes: Any) -> SettingsAndData:
    """Draw a regression of a curve with one input and a smooth minimum near its centre."""
    x = rng.uniform(-2.5, 2.5, draw_integer(rng, 35, 140))
    y = 1 - 2 / (1 + (rng.uniform(1, 2) * (x - 0.2)) ** 2) + rng.normal(0, 0.08, len(x))
    defaults = Fitting(
        hidden_sizes=(9,),
        activation="tanh",
        initialisation="pytorch",
        optimizer="nesterov",
        learning_rate=0.02,
        steps=1100,
        loss="mse",
        seed=draw_seed(rng),
    )
    return replace(defaults, **changes), build_dataset(x, y)


def _draw_trough(rng: Generator, limit_fraction: float) -> SettingsAndData:
    """Draw a start on a·(x − y)² + (x + y − 1)², whose largest curvature is 4a.

    The learning rate is `limit_fraction` times the stability limit.
    """
    a = round(draw_log_uniform(rng, 1.2, 8), 2)
    x0, y0 = rng.uniform(1.5, 4), rng.uniform(-4, 0)
    settings = Landscape(
        surface="formula", formula=f"{a}*(x - y)^2 + (x + y - 1)^2", x0=x0, y0=y0, steps=180
    )
    return replace(settings, learning_rate=limit_fraction / (2 * a)), make_three_points()


def draw_skewed_over_limit(rng: Generator) -> SettingsAndData:
    """Draw a linear regression with an unstable learning rate."""
    settings, data = _draw_skewed(rng)
    return replace(
        settings,
        learning_rate=settings.learning_rate * draw_log_uniform(rng, 1.01, 300),
        batch_size=draw_choice(rng, 0, 0, 6),
    ), data


def draw_trough_over_limit(rng: Generator) -> SettingsAndData:
    """Draw a quadratic surface with an unstable learning rate."""
    return _draw_trough(rng, draw_log_uniform(rng, 1.01, 10))


def draw_cone_huge_rate(rng: Generator) -> SettingsAndData:
    """Draw a cone regression with a learning rate far too high for its optimizer."""
    optimizer, learning_rate = draw_choice(rng, ("gd", 0.8), ("momentum", 0.5), ("rmsprop", 1.5))
    return _draw_cone(
        rng,
        optimizer=optimizer,
        learning_rate=learning_rate * draw_log_uniform(rng, 1, 8),
        activations=(draw_choice(rng, "gelu", "tanh"),),
    )


def draw_skewed_tiny_rate(rng: Generator) -> SettingsAndData:
    """Draw a linear regression with a learning rate of at most 2e-4."""
    settings, data = _draw_skewed(rng)
    return replace(
        settings,
        optimizer=draw_choice(rng, "gd", "adagrad", "adam"),
        learning_rate=draw_log_uniform(rng, 1e-7, 2e-4),
        batch_size=draw_choice(rng, 0, 15),
    ), data


def draw_stripe_tiny_rate(rng: Generator) -> SettingsAndData:
    """Draw a stripe classifier with a learning rate of at most 1e-4."""
    return _draw_stripe(
        rng,
        optimizer=draw_choice(rng, "gd", "nesterov", "adam"),
        learning_rate=draw_log_uniform(rng, 1e-6, 1e-4),
    )


def draw_dip_tiny_rate(rng: Generator) -> SettingsAndData:
    """Draw a curve fit with a learning rate of at most 5e-4."""
    return _draw_dip(
        rng,
        optimizer="gd",
        learning_rate=draw_log_uniform(rng, 1e-6, 5e-4),
        activation=draw_choice(rng, "tanh", "leaky_relu"),
    )


def draw_used_cars(rng: Generator) -> SettingsAndData:
    """Draw a linear regression on unscaled mileage, age and engine size."""
    row_count = draw_integer(rng, 40, 600)
    x = np.column_stack(
        [
            rng.uniform(5e3, 2e5, row_count),
            rng.integers(1, 15, row_count),
            rng.uniform(1, 3, row_count),
        ]
    )
    return Variants(
        learning_rate=draw_log_uniform(rng, 1e-12, 0.1),
        optimizer=draw_choice(rng, "gd", "momentum"),
        steps=200,
    ), make_linear_dataset(rng, x, 0.7)


def draw_air_pressure(rng: Generator) -> SettingsAndData:
    """Draw a line fit on one feature with a large offset."""
    x = rng.normal(1013, 10, draw_integer(rng, 20, 150))
    settings = Landscape(
        surface="line_bias", x0=0.0, learning_rate=draw_log_uniform(rng, 1e-8, 0.1), steps=250
    )
    return settings, build_dataset(x, (x - 1000) * rng.uniform(0.3, 1) + rng.normal(0, 2, len(x)))


def draw_stripe_in_pixels(rng: Generator) -> SettingsAndData:
    """Draw a stripe classifier with features scaled by 60 to 1,000."""
    settings, data = _draw_stripe(rng, activation=draw_choice(rng, "relu", "tanh", "sigmoid"))
    return settings, replace(data, x=(data.x + 2) * draw_log_uniform(rng, 60, 1000))


def draw_skewed_in_ones_and_twos(rng: Generator) -> SettingsAndData:
    """Draw a linear regression with a batch size of 1 or 2 and a high learning rate."""
    settings, data = _draw_skewed(rng, draw_log_uniform(rng, 0.1, 2))
    batch_size = draw_integer(rng, 1, 2)
    learning_rate = batch_size * rng.uniform(0.25, 0.4) / ((data.x**2).sum(axis=1).mean() + 1)
    return replace(
        settings,
        learning_rate=learning_rate,
        batch_size=batch_size,
        steps=draw_integer(rng, 700, 2000),
    ), data


def draw_trough_with_added_noise(rng: Generator) -> SettingsAndData:
    """Draw a quadratic surface with noise added to the gradient."""
    settings, data = _draw_trough(rng, rng.uniform(0.15, 0.6))
    return replace(
        settings,
        gradient_edit="noise",
        gradient_edit_amount=draw_log_uniform(rng, 0.5, 5),
        steps=450,
        seed=draw_seed(rng),
    ), data


def draw_stripe_from_zero(rng: Generator) -> SettingsAndData:
    """Draw a stripe classifier with zero initialisation."""
    return _draw_stripe(
        rng,
        initialisation="zero",
        activation=draw_choice(rng, "relu", "sigmoid", "gelu"),
        epochs=250,
    )


def draw_cone_from_zero(rng: Generator) -> SettingsAndData:
    """Draw a cone regression with zero initialisation."""
    return _draw_cone(
        rng,
        initialisation="zero",
        hidden_sizes=draw_choice(rng, (14,), (10, 6)),
        activations=(draw_choice(rng, "sigmoid", "tanh", "leaky_relu"),),
    )


def draw_stripe_narrow_relu(rng: Generator) -> SettingsAndData:
    """Draw a deep, narrow stripe classifier."""
    return _draw_stripe(rng, hidden_sizes=draw_choice(rng, (3, 3, 3, 3), (4, 3, 3)), epochs=350)


def draw_cone_narrow_relu(rng: Generator) -> SettingsAndData:
    """Draw a cone regression with several narrow ReLU layers."""
    return _draw_cone(
        rng, hidden_sizes=draw_choice(rng, (4, 3, 3), (3, 3, 4, 4)), epochs=12, seed_count=1
    )


def draw_cone_large_start(rng: Generator) -> SettingsAndData:
    """Draw a tanh or sigmoid cone regression with large initial weights."""
    return _draw_cone(
        rng,
        initialisation="large",
        hidden_sizes=(7, 9),
        activations=(draw_choice(rng, "tanh", "sigmoid"),),
        learning_rate=0.008,
    )


def draw_stripe_large_start(rng: Generator) -> SettingsAndData:
    """Draw a tanh or sigmoid stripe classifier with large initial weights."""
    return _draw_stripe(
        rng,
        initialisation="large",
        hidden_sizes=(9, 5),
        activation=draw_choice(rng, "tanh", "sigmoid"),
        learning_rate=0.04,
        epochs=250,
    )


def draw_dip_deep_sigmoid(rng: Generator) -> SettingsAndData:
    """Draw a curve fit with four to nine sigmoid layers."""
    return _draw_dip(
        rng,
        activation="sigmoid",
        hidden_sizes=(draw_integer(rng, 5, 14),) * draw_integer(rng, 4, 9),
        steps=350,
    )


def draw_stripe_deep_small_start(rng: Generator) -> SettingsAndData:
    """Draw a deep stripe classifier with small initial weights."""
    return _draw_stripe(
        rng,
        initialisation="small",
        hidden_sizes=(14,) * draw_integer(rng, 3, 6),
        activation=draw_choice(rng, "tanh", "relu"),
        epochs=200,
    )


def draw_plane_through_cone(rng: Generator) -> SettingsAndData:
    """Draw a linear model of the cone."""
    return _draw_cone(rng, activations=("linear",), hidden_sizes=draw_choice(rng, (), (7,)))


def draw_line_through_stripe(rng: Generator) -> SettingsAndData:
    """Draw a linear classifier for the stripe."""
    return _draw_stripe(
        rng, hidden_sizes=(), optimizer=draw_choice(rng, "gd", "line_search"), epochs=250
    )


def draw_dip_heavy_penalty(rng: Generator) -> SettingsAndData:
    """Draw a curve fit with an L2 penalty from 0.4 to 4."""
    return _draw_dip(rng, l2=draw_log_uniform(rng, 0.4, 4))


def draw_flipped_labels_by_heart(rng: Generator) -> SettingsAndData:
    """Draw a large classifier for a small training set with label noise."""
    settings, data = _draw_stripe(
        rng,
        rng.uniform(0.1, 0.2),
        hidden_sizes=(36, 36),
        optimizer="adam",
        learning_rate=0.02,
        epochs=650,
    )
    return settings, data.split(0.7, 3)


def draw_noisy_step_by_heart(rng: Generator) -> SettingsAndData:
    """Draw a large network for a few noisy points of a step function."""
    settings = Fitting(
        hidden_sizes=(24, 12),
        activation="tanh",
        initialisation="he",
        optimizer="lbfgs",
        steps=700,
        standardise=True,
        seed=draw_seed(rng),
    )
    return settings, make_curve(
        "step", draw_integer(rng, 15, 28), rng.uniform(0.35, 0.7), 250, draw_seed(rng)
    )


def draw_rippled_bowl(rng: Generator) -> SettingsAndData:
    """Draw a start far from the global minimum of a surface with many local minima."""
    formula = f"(x^2 + y^2)/6 - {rng.uniform(1, 2):.2f}*(cos(2.5*x) + cos(2.5*y))"
    x0, y0 = rng.uniform(2, 5.5, 2) * rng.choice([-1, 1], 2)
    return Landscape(
        surface="formula",
        formula=formula,
        x0=x0,
        y0=y0,
        learning_rate=0.05,
        steps=draw_integer(rng, 60, 300),
        optimizer=draw_choice(rng, "gd", "adagrad"),
    ), make_three_points()


def draw_shallow_pit_beside_deep_one(rng: Generator) -> SettingsAndData:
    """Draw a start in the basin of the higher of two minima."""
    formula = f"-exp(-(x - 2)^2 - y^2) - {rng.uniform(1.5, 3):.2f}*exp(-(x + 2)^2 - y^2)"
    return Landscape(
        surface="formula",
        formula=formula,
        x0=rng.uniform(1.5, 3),
        y0=rng.uniform(-1, 1),
        learning_rate=0.15,
        steps=160,
    ), make_three_points()


def draw_spirals_with_few_units(rng: Generator) -> SettingsAndData:
    """Draw a spirals classifier with six sigmoid units."""
    data = make_shape("spirals", draw_integer(rng, 250, 450), 2, 0.1, draw_seed(rng))
    return Classifier(
        hidden_sizes=(6,), activation="sigmoid", learning_rate=0.2, epochs=900, seed=draw_seed(rng)
    ), data


def draw_skewed_good_rate(rng: Generator) -> SettingsAndData:
    """Draw a full-batch linear regression with a stable learning rate."""
    settings, data = _draw_skewed(rng, draw_log_uniform(rng, 0.01, 15))
    return replace(
        settings,
        optimizer=draw_choice(rng, "gd", "nesterov", "line_search"),
        learning_rate=settings.learning_rate * rng.uniform(0.08, 0.65),
    ), data


def draw_skewed_in_batches(rng: Generator) -> SettingsAndData:
    """Draw a mini-batch linear regression with a low learning rate."""
    settings, data = _draw_skewed(rng)
    return replace(
        settings,
        learning_rate=settings.learning_rate * rng.uniform(0.03, 0.1),
        batch_size=draw_choice(rng, 16, 40),
        schedule=draw_choice(rng, "constant", "cosine"),
        steps=900,
    ), data


def draw_slope_of_a_few_points(rng: Generator) -> SettingsAndData:
    """Draw a line fit on 6 to 40 points with a stable learning rate."""
    data = make_linear_dataset(
        rng, rng.normal(0.5, 1, (draw_integer(rng, 6, 40), 1)), draw_log_uniform(rng, 0.2, 6)
    )
    return Landscape(
        surface="line_bias", learning_rate=compute_dataset_rate_limit(data) * 0.4, steps=350
    ), data


def draw_trough_good_rate(rng: Generator) -> SettingsAndData:
    """Draw a quadratic surface with a stable learning rate."""
    settings, data = _draw_trough(rng, rng.uniform(0.15, 0.9))
    return replace(settings, optimizer=draw_choice(rng, "gd", "momentum", "nelder_mead")), data


def draw_stripe_trained_well(rng: Generator) -> SettingsAndData:
    """Draw a stripe classifier with a learning rate that suits its optimizer."""
    optimizer, learning_rate = draw_choice(rng, ("gd", 0.25), ("nesterov", 0.05), ("adam", 0.015))
    return _draw_stripe(
        rng,
        draw_choice(rng, 0.0, 0.1),
        optimizer=optimizer,
        learning_rate=learning_rate,
        activation=draw_choice(rng, "relu", "tanh", "gelu"),
    )


def draw_cone_trained_well(rng: Generator) -> SettingsAndData:
    """Draw a cone regression with enough units and epochs."""
    return _draw_cone(
        rng,
        activations=(draw_choice(rng, "relu", "leaky_relu", "tanh"),),
        hidden_sizes=draw_choice(rng, (18,), (12, 12)),
        epochs=35,
    )


def draw_dip_trained_well(rng: Generator) -> SettingsAndData:
    """Draw a curve fit with an optimizer that converges."""
    return _draw_dip(rng, optimizer=draw_choice(rng, "nesterov", "adam", "lbfgs"), steps=700)


def draw_blurred_rings_in_batches(rng: Generator) -> SettingsAndData:
    """Draw a mini-batch classifier for noisy circles."""
    data = make_shape(
        "circles", 900, draw_integer(rng, 2, 3), rng.uniform(0.3, 0.6), draw_seed(rng)
    ).split(0.3, 3)
    return Classifier(
        hidden_sizes=(20,),
        optimizer="momentum",
        learning_rate=0.02,
        batch_size=50,
        epochs=70,
        seed=draw_seed(rng),
    ), data


FAMILIES = (
    RunFamily("rate_too_high", draw_skewed_over_limit),
    RunFamily("rate_too_high", draw_trough_over_limit),
    RunFamily("rate_too_high", draw_cone_huge_rate),
    RunFamily("rate_too_low", draw_skewed_tiny_rate),
    RunFamily("rate_too_low", draw_stripe_tiny_rate),
    RunFamily("rate_too_low", draw_dip_tiny_rate),
    RunFamily("unscaled_features", draw_used_cars),
    RunFamily("unscaled_features", draw_air_pressure),
    RunFamily("unscaled_features", draw_stripe_in_pixels),
    RunFamily("noise_floor", draw_skewed_in_ones_and_twos),
    RunFamily("noise_floor", draw_trough_with_added_noise),
    RunFamily("symmetric_start", draw_stripe_from_zero),
    RunFamily("symmetric_start", draw_cone_from_zero),
    RunFamily(
        "dead_units",
        draw_stripe_narrow_relu,
        lambda result: (
            compute_training_accuracy(result) < 0.8 and compute_max_dead_fraction(result) >= 0.5
        ),
    ),
    RunFamily(
        "dead_units",
        draw_cone_narrow_relu,
        lambda result: (
            compute_unexplained_variance(result) > 0.25 and compute_max_dead_fraction(result) >= 0.5
        ),
    ),
    RunFamily(
        "saturated_units",
        draw_cone_large_start,
        lambda result: compute_unexplained_variance(result) > 0.3,
    ),
    RunFamily(
        "saturated_units",
        draw_stripe_large_start,
        lambda result: compute_training_accuracy(result) < 0.85,
    ),
    RunFamily("vanishing_gradients", draw_dip_deep_sigmoid),
    RunFamily("vanishing_gradients", draw_stripe_deep_small_start),
    RunFamily("underfitting", draw_plane_through_cone),
    RunFamily("underfitting", draw_line_through_stripe),
    RunFamily("underfitting", draw_dip_heavy_penalty),
    RunFamily("overfitting", draw_flipped_labels_by_heart),
    RunFamily("overfitting", draw_noisy_step_by_heart),
    RunFamily("stuck", draw_rippled_bowl),
    RunFamily("stuck", draw_shallow_pit_beside_deep_one),
    RunFamily(
        "stuck", draw_spirals_with_few_units, lambda result: compute_training_accuracy(result) < 0.7
    ),
    RunFamily(HEALTHY, draw_skewed_good_rate),
    RunFamily(HEALTHY, draw_skewed_in_batches),
    RunFamily(HEALTHY, draw_slope_of_a_few_points),
    RunFamily(HEALTHY, draw_trough_good_rate),
    RunFamily(HEALTHY, draw_stripe_trained_well),
    RunFamily(HEALTHY, draw_cone_trained_well),
    RunFamily(HEALTHY, draw_dip_trained_well),
    RunFamily(HEALTHY, draw_blurred_rings_in_batches),
)
