"""Check each preset's explanation against its results, for several data seeds."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from engine.activations import ACTIVATIONS
from engine.inspection import compute_gradient_rms, compute_hidden_values
from pages.plots.normalisation import compute_mode_losses, normalise_first_unit
from pages.plots.slices import PathPlane
from pages.plots.surfaces import fit_axes_to_points
from pages.topics import TOPICS
from tests.support.experiments import train_from_settings, train_preset, train_sweep_by_value
from tests.support.prose import PresetTextChecker

SLUG = "deep_networks"


def compute_accuracy(result):
    return result.model.problem.accuracy(result.run.final_params)[0]


def compute_initial_gradient_sizes(result):
    problem = result.model.problem
    sample = problem.replace_data(problem.x.astype(float), problem.y)
    return compute_gradient_rms(sample, result.run.params[0])[0]


def compute_initial_spreads(result):
    problem = result.model.problem
    sample = problem.replace_data(problem.x.astype(float), problem.y)
    layers = compute_hidden_values(sample, result.run.params[0])
    return np.array([a.std(axis=-1).mean() for a, _ in layers])


def train_variant(experiment, **changes):
    return train_from_settings(replace(experiment.settings, sweep="none", **changes))


def assert_only_main_run_learns(experiment, min_accuracy, plain_accuracy):
    main, plain = experiment.run_results
    assert compute_accuracy(main) > min_accuracy
    assert compute_accuracy(plain) == approx(plain_accuracy, abs=0.02)


class Checks:
    """One `check_<preset name>` per preset, which takes its result and a `PresetTextChecker`."""

    def check_vanishing(experiment, checker):
        relu, sigmoid = map(compute_initial_gradient_sizes, experiment.run_results)
        layer, factor = checker("the gradient in layer # is over # times smaller")
        assert sigmoid[layer - 1] * factor < sigmoid[-1]
        slopes = ACTIVATIONS["sigmoid"].evaluate_with_slope(np.linspace(-9, 9, 181))[1]
        assert slopes.max() == approx(checker("a slope of at most #"))
        assert relu[0] / relu[-1] == approx(checker("about a # arrives"), rel=0.5)
        assert compute_accuracy(experiment.main_result) > 0.9

    def check_initialisation(experiment, checker):
        assert_only_main_run_learns(experiment, checker("passes #"), checker("stays at #"))
        he, plain = map(compute_initial_spreads, experiment.run_results)
        checker("each layer shrinks the spread")
        assert (np.diff(plain) < 0).all() and he[-1] > he[0] / 100 > 1e4 * plain[-1]
        result = experiment.main_result
        layers = result.model.problem.network.unpack(result.run.params[0, 0])[1:-1]
        assert np.var([w for w, _ in layers]) == approx(
            checker("with variance #/n") / experiment.settings.width, rel=0.1
        )

    def check_batch_norm(experiment, checker):
        assert_only_main_run_learns(experiment, checker("passes #"), checker("stays at #"))
        _, training, _ = normalise_first_unit(experiment.main_result)
        assert [training.mean(), training.var()] == approx(
            checker("mean # and variance #"), abs=1e-3
        )
        checker("keep their spread in every layer, and the gradient reaches the first")
        spreads = compute_initial_spreads(experiment.main_result)
        gradient_sizes = compute_initial_gradient_sizes(experiment.main_result)
        assert spreads.min() > 0.8 * spreads.max() and gradient_sizes[0] > gradient_sizes[-1]

    def check_modes(experiment, checker):
        z, training, evaluation = (
            values[-1] for values in normalise_first_unit(experiment.main_result)
        )
        checker("the dots scatter")
        assert np.corrcoef(z, training)[0, 1] < 0.99 < np.corrcoef(z, evaluation)[0, 1]
        checker("the final loss is lower in evaluation mode")
        training_losses, evaluation_losses = compute_mode_losses(experiment.main_result)
        assert evaluation_losses[-1] < training_losses[-1]

    def check_batch_of_two(experiment, checker):
        batch, layer = experiment.run_results
        pairs = np.sort(normalise_first_unit(batch)[1][-1].reshape(-1, 2))
        assert np.isclose(pairs, checker("nearly every pair into # and #"), atol=0.05).mean() > 0.9
        assert compute_accuracy(batch) < checker("stays under #")
        assert compute_accuracy(layer) > checker("passes #")

    def check_residual(experiment, checker):
        assert_only_main_run_learns(experiment, checker("passes #"), checker("stays at #"))
        layer, factor = checker("layer # gets over # times as much")
        residual, plain = map(compute_initial_gradient_sizes, experiment.run_results)
        assert residual[layer - 1] > factor * plain[layer - 1]

    def check_surface(experiment, checker):
        def compute_slice(result):
            plane = PathPlane.from_result(result)
            axes = fit_axes_to_points(plane.coordinates, "xy")
            return plane.compute_loss_grid(result.model.problem, *axes, 15)

        residual, plain = map(compute_slice, experiment.run_results)
        guessing_loss = checker("its loss is near # on the whole slice")
        assert guessing_loss == round(np.log(2), 2) and plain == approx(guessing_loss, abs=0.03)
        assert residual.min() < checker("the loss is under #") < 1 < residual.max()
        shown_count, min_count = checker("only # of over # directions")
        assert shown_count == len(PathPlane.from_result(experiment.main_result).directions)
        assert experiment.main_result.model.problem.n_params > min_count

    def check_clipping(experiment, checker):
        clipped, unclipped = experiment.run_results
        norms = [
            np.linalg.norm(result.model.objective.loss_and_gradient(result.run.params[0])[1])
            for result in experiment.run_results
        ]
        assert norms[1] > checker("The norm starts above #, so the unclipped run diverges at once")
        assert unclipped.run.diverged[0] and unclipped.run.stop_steps[0] <= 3
        assert norms[0] == approx(checker("down to norm #"), rel=1e-4)
        assert compute_accuracy(clipped) > checker("passes #")

    def check_depth_sweep(experiment, checker):
        depth, loss = checker("With # layers, the plain network stays at the loss of guessing, #")
        shallowest, deepest = experiment.settings.sweep_range
        normalised, plain = train_variant(experiment, depth=depth).run_results
        assert depth == deepest and plain.losses[-1, 0] == approx(loss, abs=0.005)
        assert normalised.losses[-1, 0] < 0.8 * loss
        shallow = train_variant(experiment, depth=shallowest, steps=1).run_results[1]
        ratio = (
            compute_initial_gradient_sizes(shallow)[0] / compute_initial_gradient_sizes(plain)[0]
        )
        assert ratio ** (1 / (deepest - shallowest)) > checker("by more than #")

    def check_sigmoid_residual(experiment, checker):
        residual, plain = experiment.run_results
        sizes = compute_initial_gradient_sizes(residual)
        assert sizes[checker("reaches layer #") - 1] > sizes[-1] / 1000
        checker("the loss falls, but it ends higher than with batch normalisation alone")
        normalised = train_preset(SLUG, "batch_norm", data_seed=experiment.settings.data_seed)
        assert normalised.main_result.losses[-1] < residual.losses[-1] < plain.losses[-1]

    def check_scale(experiment, checker):
        spreads = compute_initial_spreads(experiment.main_result)
        assert spreads[-1] / spreads[0] < checker("under a # of the size")
        scale, min_ratio = checker("Set the scale to #, and they keep over a # of their size")
        spreads = compute_initial_spreads(train_variant(experiment, init_scale=scale).main_result)
        assert spreads[-1] / spreads[0] > min_ratio

    def check_scale_sweep(experiment, checker):
        small, max_ratio, default = checker(
            "At scale # the first layer's gradient starts under a # of what it is at scale #"
        )
        large, factor = checker("At # it starts over a # larger")
        results = train_sweep_by_value(experiment)
        results[default] = train_variant(experiment, init_scale=default).main_result
        small_size, default_size, large_size = (
            compute_initial_gradient_sizes(results[scale])[0] for scale in (small, default, large)
        )
        assert small_size / max_ratio < default_size < large_size / factor
        assert results[small].losses[-1] > 0.99 * np.log(2)
        assert results[large].run.diverged[0]


@pytest.mark.parametrize("data_seed", range(4))
@pytest.mark.parametrize("name", TOPICS[SLUG].presets)
def test_explanation_matches_results(name, data_seed):
    checker = PresetTextChecker(TOPICS[SLUG].presets[name])
    getattr(Checks, f"check_{name}")(train_preset(SLUG, name, data_seed=data_seed), checker)
    assert checker.list_unchecked_numbers() == []
