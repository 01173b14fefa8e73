"""Cost estimates, and the budget that limits them."""

import numpy as np
import pytest

from engine import Network, Problem
from engine.optimizers import Adam
from pages.experiments.cost_estimation import estimate_cost
from pages.experiments.model import Model
from pages.experiments.run_config import RunConfig
from pages.runtime.config import Cost, get_budget
from pages.topics.activation_comparison.settings import Settings as Activations
from pages.topics.classifier_2d.settings import Settings as Classifier
from pages.topics.cost_landscape.settings import Settings as Landscape
from pages.topics.mlp_fitting.settings import Settings as Fitting
from tests.support.diagnosis_families.family import find_topic
from tests.support.experiments import PRESET_SETTINGS, load_default_dataset, train_from_settings


@pytest.fixture(autouse=True)
def default_budget(monkeypatch):
    monkeypatch.delenv("DESCENT_LAB_SECONDS", raising=False)
    monkeypatch.delenv("DESCENT_LAB_MEGABYTES", raising=False)


def estimate_settings_cost(settings):
    data = load_default_dataset(settings)
    configs = find_topic(settings).build_configs(settings, data)
    if auxiliary_builder := find_topic(settings).auxiliary_builders.get(settings.view):
        configs += auxiliary_builder(settings, data)
    return estimate_cost(configs)


@pytest.mark.parametrize("name", PRESET_SETTINGS)
def test_presets_cost_less_than_half_the_budget(name):
    cost = estimate_settings_cost(PRESET_SETTINGS[name])
    assert 0 < cost.seconds < get_budget().seconds / 2
    assert 0 < cost.megabytes < get_budget().megabytes / 2


@pytest.mark.parametrize(
    "settings",
    [
        Landscape("himmelblau", view="basins", steps=1_000_000),
        Fitting(initialisation="he", seed_count=50, steps=1_000_000),
        Activations(hidden_sizes=(128,) * 10, seed_count=50),
        Classifier(point_count=100_000, epochs=100_000),
    ],
)
def test_long_runs_exceed_time_budget(settings):
    assert estimate_settings_cost(settings).seconds > get_budget().seconds


def test_large_simplex_exceeds_memory_budget():
    settings = Fitting((256, 256), initialisation="he", optimizer="nelder_mead", steps=1)
    assert estimate_settings_cost(settings).megabytes > get_budget().megabytes


def estimate_network_cost(sizes, **options):
    network = Network(sizes, **options)
    model = Model(Problem(network, np.zeros(500), np.zeros(500)), network.initial)
    return estimate_cost([RunConfig(model, Adam(), 1000, "Run", "adam")])


def test_estimate_counts_normalised_and_residual_layers():
    sizes = (1, *[16] * 10, 1)
    plain, residual = estimate_network_cost(sizes), estimate_network_cost(sizes, residual=True)
    assert residual.seconds > 1.1 * plain.seconds
    assert residual.megabytes > plain.megabytes
    assert estimate_network_cost(sizes, normalisation="layer").seconds > 1.5 * plain.seconds


def test_estimate_ignores_residual_option_between_unequal_widths():
    assert estimate_network_cost((1, 8, 4, 1), residual=True) == estimate_network_cost((1, 8, 4, 1))


def test_memory_estimate_covers_recorded_params():
    settings = Activations(hidden_sizes=(32, 32), epochs=2, point_count=50)
    recorded_bytes = sum(
        result.run.params.nbytes for result in train_from_settings(settings).run_results
    )
    assert recorded_bytes < estimate_settings_cost(settings).megabytes * 1e6


def test_environment_overrides_budget(monkeypatch):
    monkeypatch.setenv("DESCENT_LAB_SECONDS", "600")
    monkeypatch.setenv("DESCENT_LAB_MEGABYTES", "4000")
    assert get_budget() == Cost(600, 4000)
