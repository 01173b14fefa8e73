"""The families that the rules were developed on, so accuracy measured on them is optimistic.

Each function's name seeds its runs, so renaming one changes the runs.
"""

from dataclasses import replace
from typing import Any

from numpy.random import Generator

from data.generators.regression import make_curve, make_saddle, make_three_points
from data.generators.shapes import make_shape
from pages.topics.activation_comparison.settings import Settings as Activations
from pages.topics.classifier_2d.settings import Settings as Classifier
from pages.topics.cost_landscape.settings import Settings as Landscape
from pages.topics.cost_landscape.settings import build_surface_settings
from pages.topics.deep_networks.settings import Settings as DeepNetworks
from pages.topics.gd_variants.settings import Settings as Variants
from pages.topics.mlp_fitting.settings import Settings as Fitting
from tests.support.diagnosis_families.family import (
    HEALTHY,
    RunFamily,
    SettingsAndData,
    compute_dataset_rate_limit,
    compute_max_dead_fraction,
    compute_training_accuracy,
    compute_unexplained_variance,
    draw_choice,
    draw_integer,
    draw_log_uniform,
    draw_seed,
    make_house_prices,
    make_linear_dataset,
)


def _draw_plane(rng: Generator, noise: float = 0.5) -> SettingsAndData:
    """Draw a linear regression with the learning rate at its stability limit."""
    x = rng.normal(rng.uniform(0, 1), 1, (draw_integer(rng, 40, 300), draw_integer(rng, 1, 4)))
    data = make_linear_dataset(rng, x, noise)
    return Variants(
        learning_rate=compute_dataset_rate_limit(data),
        steps=draw_integer(rng, 100, 400),
        seed=draw_seed(rng),
    ), data


def _draw_moons(rng: Generator, **changes: Any) -> SettingsAndData:
    data = make_shape(
        "moons", draw_integer(rng, 100, 300), 2, rng.uniform(0.05, 0.2), draw_seed(rng)
    )
    return replace(Classifier(hidden_sizes=(24,), epochs=500, seed=draw_seed(rng)), **changes), data


def _draw_saddle(rng: Generator, **changes: Any) -> SettingsAndData:
    defaults = Activations(activations=("relu",), seed_count=1, seed=draw_seed(rng))
    return replace(defaults, **changes), make_saddle(500, 0.1, draw_seed(rng))


def draw_plane_over_limit(rng: Generator) -> SettingsAndData:
    """Draw a full-batch linear regression with an unstable learning rate."""
    settings, data = _draw_plane(rng)
    return replace(
        settings, learning_rate=settings.learning_rate * draw_log_uniform(rng, 1.01, 50)
    ), data


def draw_plane_batches_over_limit(rng: Generator) -> SettingsAndData:
    """Draw a mini-batch linear regression with an unstable learning rate."""
    settings, data = _draw_plane(rng)
    return replace(
        settings,
        learning_rate=settings.learning_rate * draw_log_uniform(rng, 1.5, 10),
        batch_size=draw_choice(rng, 1, 4, 16),
    ), data


def draw_saddle_huge_rate(rng: Generator) -> SettingsAndData:
    """Draw a saddle regression with a learning rate from 0.5 to 10."""
    return _draw_saddle(
        rng,
        activations=(draw_choice(rng, "relu", "tanh"),),
        hidden_sizes=(12,),
        learning_rate=draw_log_uniform(rng, 0.5, 10),
    )


def draw_moons_huge_rate(rng: Generator) -> SettingsAndData:
    """Draw a moons classifier with a learning rate far too high for its optimizer."""
    optimizer, learning_rate = draw_choice(rng, ("gd", 40), ("momentum", 20), ("adam", 5))
    return _draw_moons(
        rng, optimizer=optimizer, learning_rate=learning_rate * draw_log_uniform(rng, 1, 10)
    )


def draw_plane_tiny_rate(rng: Generator) -> SettingsAndData:
    """Draw a linear regression with a learning rate of at most 0.001 of the stability limit."""
    settings, data = _draw_plane(rng)
    return replace(
        settings,
        learning_rate=settings.learning_rate * draw_log_uniform(rng, 1e-5, 1e-3),
        batch_size=draw_choice(rng, 0, 10),
    ), data


def draw_moons_tiny_rate(rng: Generator) -> SettingsAndData:
    """Draw a moons classifier with a learning rate of at most 5e-5."""
    return _draw_moons(
        rng,
        optimizer=draw_choice(rng, "gd", "momentum", "adam"),
        learning_rate=draw_log_uniform(rng, 1e-6, 5e-5),
    )


def draw_saddle_tiny_rate(rng: Generator) -> SettingsAndData:
    """Draw a saddle regression with a learning rate of at most 2e-4."""
    return _draw_saddle(rng, hidden_sizes=(16,), learning_rate=draw_log_uniform(rng, 1e-6, 2e-4))


def draw_house_prices(rng: Generator) -> SettingsAndData:
    """Draw a linear regression on unscaled house prices."""
    return Variants(
        learning_rate=draw_log_uniform(rng, 1e-8, 0.1), optimizer=draw_choice(rng, "gd", "momentum")
    ), make_house_prices(rng)


def draw_moons_in_thousands(rng: Generator) -> SettingsAndData:
    """Draw a moons classifier with features scaled by 100 to 5,000."""
    settings, data = _draw_moons(rng, activation=draw_choice(rng, "relu", "tanh"))
    return settings, replace(data, x=(data.x + 3) * draw_log_uniform(rng, 100, 5000))


def draw_plane_single_examples(rng: Generator) -> SettingsAndData:
    """Draw a linear regression with a batch size of 1 and a high learning rate."""
    settings, data = _draw_plane(rng)
    learning_rate = rng.uniform(0.4, 0.6) / ((data.x**2).sum(axis=1).mean() + 1)
    return replace(settings, learning_rate=learning_rate, batch_size=1, steps=1500), data


def draw_line_with_added_noise(rng: Generator) -> SettingsAndData:
    """Draw a line fit with noise added to the gradient."""
    settings = Landscape(
        gradient_edit="noise",
        gradient_edit_amount=draw_log_uniform(rng, 3, 12),
        learning_rate=0.05,
        steps=300,
        seed=draw_seed(rng),
    )
    return settings, make_three_points()


def draw_moons_from_zero(rng: Generator) -> SettingsAndData:
    """Draw a moons classifier with zero initialisation."""
    return _draw_moons(
        rng, initialisation="zero", activation=draw_choice(rng, "relu", "tanh", "sigmoid")
    )


def draw_saddle_from_zero(rng: Generator) -> SettingsAndData:
    """Draw a saddle regression with zero initialisation."""
    return _draw_saddle(
        rng,
        initialisation="zero",
        hidden_sizes=(8,),
        activations=(draw_choice(rng, "relu", "sigmoid"),),
    )


def draw_four_xor_points(rng: Generator) -> SettingsAndData:
    """Draw a classifier with four hidden units for the four XOR points."""
    return Classifier(
        hidden_sizes=(4,), learning_rate=0.1, epochs=1000, seed=draw_seed(rng)
    ), make_shape("xor4")


def draw_narrow_deep_relu(rng: Generator) -> SettingsAndData:
    """Draw a saddle regression with three narrow ReLU layers."""
    return _draw_saddle(rng, hidden_sizes=(draw_integer(rng, 3, 4),) * 3)


def draw_saddle_large_start(rng: Generator) -> SettingsAndData:
    """Draw a tanh saddle regression with large initial weights."""
    return _draw_saddle(
        rng, activations=("tanh",), hidden_sizes=(8, 8), initialisation="large", learning_rate=0.01
    )


def draw_moons_large_start(rng: Generator) -> SettingsAndData:
    """Draw a tanh or sigmoid moons classifier with large initial weights."""
    return _draw_moons(
        rng,
        activation=draw_choice(rng, "tanh", "sigmoid"),
        hidden_sizes=(8, 8),
        initialisation="large",
        learning_rate=0.03,
    )


def draw_growing_activations(rng: Generator) -> SettingsAndData:
    """Draw a deep residual network whose initial weights are too large for it."""
    settings = DeepNetworks(
        depth=draw_integer(rng, 28, 30),
        residual=True,
        initialisation="he",
        comparison="none",
        seed=draw_seed(rng),
    )
    return settings, make_shape("spirals", 200, 2, 0.1, draw_seed(rng))


def draw_normalised_pairs(rng: Generator) -> SettingsAndData:
    """Draw a network with batch normalisation on batches of two."""
    settings = DeepNetworks(
        depth=draw_integer(rng, 3, 4),
        normalisation="batch",
        batch_size=2,
        learning_rate=0.003,
        steps=2000,
        standardise=True,
        comparison="none",
        seed=draw_seed(rng),
    )
    return settings, make_shape("spirals", 200, 2, 0.1, draw_seed(rng))


def draw_deep_sigmoid(rng: Generator) -> SettingsAndData:
    """Draw a saddle regression with five to nine sigmoid layers."""
    return _draw_saddle(
        rng, activations=("sigmoid",), hidden_sizes=(10,) * draw_integer(rng, 5, 9), epochs=10
    )


def draw_moons_small_start(rng: Generator) -> SettingsAndData:
    """Draw a deep tanh moons classifier with small initial weights."""
    return _draw_moons(
        rng, activation="tanh", hidden_sizes=(8,) * draw_integer(rng, 3, 5), initialisation="small"
    )


def draw_linear_on_saddle(rng: Generator) -> SettingsAndData:
    """Draw a linear model of the saddle."""
    return _draw_saddle(
        rng, activations=("linear",), hidden_sizes=draw_choice(rng, (), (4,)), learning_rate=0.01
    )


def draw_linear_on_circles(rng: Generator) -> SettingsAndData:
    """Draw a linear classifier for circles or XOR."""
    data = make_shape(
        draw_choice(rng, "circles", "xor"), draw_integer(rng, 100, 300), 2, 0.15, draw_seed(rng)
    )
    return Classifier(hidden_sizes=(), learning_rate=0.2, epochs=400, seed=draw_seed(rng)), data


def draw_crushing_penalty(rng: Generator) -> SettingsAndData:
    """Draw a moons classifier with an L2 penalty from 0.5 to 3."""
    return _draw_moons(rng, l2=draw_log_uniform(rng, 0.5, 3))


def draw_few_noisy_moons(rng: Generator) -> SettingsAndData:
    """Draw a large classifier for a small, noisy training set of moons."""
    data = make_shape("moons", 240, 2, 0.4, draw_seed(rng)).split(0.8, 0)
    return Classifier(
        hidden_sizes=(32, 32), optimizer="adam", learning_rate=0.01, epochs=600, seed=draw_seed(rng)
    ), data


def draw_few_noisy_sine_points(rng: Generator) -> SettingsAndData:
    """Draw a wide network for 12 noisy points of a sine."""
    settings = Fitting(
        hidden_sizes=(32,),
        activation="tanh",
        initialisation="large",
        optimizer="lbfgs",
        steps=400,
        seed=draw_seed(rng),
    )
    return settings, make_curve("sine", 12, 0.4, 200, draw_seed(rng))


def draw_egg_box(rng: Generator) -> SettingsAndData:
    """Draw a start far from the global minimum of the Rastrigin surface."""
    x0, y0 = rng.uniform(1.2, 3.8, 2) * rng.choice([-1, 1], 2)
    return replace(build_surface_settings("rastrigin"), x0=x0, y0=y0), make_three_points()


def draw_far_out_on_plateau(rng: Generator) -> SettingsAndData:
    """Draw a start on the flat region of the plateau surface."""
    x0, y0 = rng.uniform(2.8, 4, 2) * rng.choice([-1, 1], 2)
    return replace(build_surface_settings("plateau"), x0=x0, y0=y0), make_three_points()


def draw_lesson_curve_from_random(rng: Generator) -> SettingsAndData:
    """Draw a fit of the lesson's curve from random initial weights."""
    return Fitting(initialisation="pytorch", steps=500, seed=draw_seed(rng)), make_curve(
        points=draw_integer(rng, 21, 60)
    )


def draw_plane_good_rate(rng: Generator) -> SettingsAndData:
    """Draw a full-batch linear regression with a stable learning rate."""
    settings, data = _draw_plane(rng, draw_log_uniform(rng, 0.01, 5))
    return replace(settings, learning_rate=settings.learning_rate * rng.uniform(0.15, 0.85)), data


def draw_plane_mini_batches(rng: Generator) -> SettingsAndData:
    """Draw a mini-batch linear regression with a low learning rate."""
    settings, data = _draw_plane(rng)
    return replace(
        settings, learning_rate=settings.learning_rate * 0.08, batch_size=20, steps=800
    ), data


def draw_plane_any_search(rng: Generator) -> SettingsAndData:
    """Draw a linear regression with an optimizer that has no learning rate."""
    settings, data = _draw_plane(rng)
    return replace(
        settings, optimizer=draw_choice(rng, "line_search", "lbfgs", "nelder_mead"), steps=600
    ), data


def draw_moons_trained_well(rng: Generator) -> SettingsAndData:
    """Draw a moons classifier with a learning rate that suits its optimizer."""
    optimizer, learning_rate = draw_choice(rng, ("gd", 0.3), ("momentum", 0.05), ("adam", 0.01))
    return _draw_moons(
        rng,
        optimizer=optimizer,
        learning_rate=learning_rate,
        epochs=1000,
        activation=draw_choice(rng, "relu", "tanh"),
    )


def draw_overlapping_blobs(rng: Generator) -> SettingsAndData:
    """Draw a classifier for blobs whose overlap limits the accuracy."""
    data = make_shape(
        "blobs", 600, draw_integer(rng, 2, 5), rng.uniform(0.3, 1.5), draw_seed(rng)
    ).split(0.3, 0)
    return Classifier(
        hidden_sizes=draw_choice(rng, (), (8,)), learning_rate=0.2, epochs=300, seed=draw_seed(rng)
    ), data


def draw_saddle_wide(rng: Generator) -> SettingsAndData:
    """Draw a saddle regression with one wide ReLU layer."""
    return _draw_saddle(
        rng, hidden_sizes=(draw_integer(rng, 16, 48),), learning_rate=0.01, epochs=30
    )


def draw_noisy_sine_fitted(rng: Generator) -> SettingsAndData:
    """Draw a small network for a noisy sine with enough training points."""
    settings = Fitting(
        hidden_sizes=(8,),
        activation="tanh",
        initialisation="pytorch",
        optimizer="adam",
        learning_rate=0.02,
        steps=1000,
        standardise=True,
        seed=draw_seed(rng),
    )
    return settings, make_curve(
        "sine", draw_integer(rng, 40, 150), rng.uniform(0, 0.6), 100, draw_seed(rng)
    )


def draw_four_equal_minima(rng: Generator) -> SettingsAndData:
    """Draw a start on Himmelblau's surface, whose four minima are all global."""
    x0, y0 = rng.uniform(-4, 4, 2)
    return replace(
        build_surface_settings("himmelblau"), steps=200, x0=x0, y0=y0
    ), make_three_points()


FAMILIES = (
    RunFamily("rate_too_high", draw_plane_over_limit),
    RunFamily("rate_too_high", draw_plane_batches_over_limit),
    RunFamily("rate_too_high", draw_saddle_huge_rate),
    RunFamily(
        "rate_too_high",
        draw_moons_huge_rate,
        lambda result: compute_training_accuracy(result) < 0.8,
    ),
    RunFamily("rate_too_low", draw_plane_tiny_rate),
    RunFamily("rate_too_low", draw_moons_tiny_rate),
    RunFamily("rate_too_low", draw_saddle_tiny_rate),
    RunFamily("unscaled_features", draw_house_prices),
    RunFamily("unscaled_features", draw_moons_in_thousands),
    RunFamily("noise_floor", draw_plane_single_examples),
    RunFamily("noise_floor", draw_line_with_added_noise),
    RunFamily("symmetric_start", draw_moons_from_zero),
    RunFamily("symmetric_start", draw_saddle_from_zero),
    RunFamily(
        "dead_units",
        draw_four_xor_points,
        lambda result: (
            compute_training_accuracy(result) < 1 and compute_max_dead_fraction(result) > 0
        ),
    ),
    RunFamily(
        "dead_units",
        draw_narrow_deep_relu,
        lambda result: (
            compute_unexplained_variance(result) > 0.3 and compute_max_dead_fraction(result) >= 0.5
        ),
    ),
    RunFamily("saturated_units", draw_saddle_large_start),
    RunFamily(
        "saturated_units",
        draw_moons_large_start,
        lambda result: compute_training_accuracy(result) < 0.9,
    ),
    RunFamily("batch_too_small", draw_normalised_pairs),
    RunFamily("exploding_gradients", draw_growing_activations),
    RunFamily("vanishing_gradients", draw_deep_sigmoid),
    RunFamily("vanishing_gradients", draw_moons_small_start),
    RunFamily("underfitting", draw_linear_on_saddle),
    RunFamily("underfitting", draw_linear_on_circles),
    RunFamily("underfitting", draw_crushing_penalty),
    RunFamily("overfitting", draw_few_noisy_moons),
    RunFamily(
        "overfitting",
        draw_few_noisy_sine_points,
        lambda result: result.evaluation_losses[-1, 0] > 2 * result.evaluation_losses.min(),
    ),
    RunFamily("stuck", draw_egg_box),
    RunFamily("stuck", draw_far_out_on_plateau),
    RunFamily(
        "stuck",
        draw_lesson_curve_from_random,
        lambda result: compute_unexplained_variance(result) > 0.4,
    ),
    RunFamily(HEALTHY, draw_plane_good_rate),
    RunFamily(HEALTHY, draw_plane_mini_batches),
    RunFamily(HEALTHY, draw_plane_any_search),
    RunFamily(HEALTHY, draw_moons_trained_well),
    RunFamily(HEALTHY, draw_overlapping_blobs),
    RunFamily(HEALTHY, draw_saddle_wide),
    RunFamily(HEALTHY, draw_noisy_sine_fitted),
    RunFamily(HEALTHY, draw_four_equal_minima),
)
