"""Check the views, the report and the fixes against independent computations."""

import re
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from data import Refusal
from engine.inspection import compute_hidden_values
from pages.advice.runner import CandidateRunner
from pages.advice.scoring import build_run_evidence
from pages.advice.search import compute_advice
from pages.charts.axes import Axis
from pages.experiments.results import execute_runs
from pages.plots.normalisation import (
    compute_mode_losses,
    normalise_first_unit,
    split_into_batches,
)
from pages.plots.slices import PathPlane
from pages.topics.deep_networks.settings import VIEWS
from pages.topics.deep_networks.topic import TOPIC
from tests.support.experiments import (
    build_url_report,
    build_url_scene,
    parse_formatted_number,
    train_from_url,
)

SMALL_URL = "deep_networks?depth=2&width=4&points=40&steps=30&batch=8"


def test_comparison_run_is_the_plain_network_trained_alone():
    _, comparison = train_from_url(
        f"{SMALL_URL}&normalisation=layer&residual=1&start=he&init_scale=2&clip=0.01"
    ).run_results
    alone = train_from_url(f"{SMALL_URL}&compare=none").main_result
    assert np.array_equal(comparison.run.params, alone.run.params)


def test_report_notes_identical_runs():
    assert "same settings" in build_url_report(SMALL_URL).text
    assert "same settings" not in build_url_report(f"{SMALL_URL}&residual=1").text


def test_batch_normalisation_refuses_one_training_point():
    experiment = train_from_url(f"{SMALL_URL}&normalisation=batch")
    data = experiment.data
    with pytest.raises(Refusal, match="two training points"):
        TOPIC.build_configs(experiment.settings, replace(data, x=data.x[:1], y=data.y[:1]))


def test_first_unit_matches_the_engine_in_both_modes():
    result = train_from_url(f"{SMALL_URL}&normalisation=batch&activation=linear").main_result
    problem, params = result.model.problem, result.run.final_params
    gamma, beta = (params[0, problem.network.parameter_names.index(f"{s}1[1]")] for s in "γβ")
    rows = split_into_batches(result)[0]
    _, training, evaluation = (values[-1, : len(rows)] for values in normalise_first_unit(result))
    batch = problem.replace_data(problem.x[rows], problem.y[rows])
    expected_training = compute_hidden_values(batch, params)[0][0][0, 0]
    expected_evaluation = problem.network.compute_layer_outputs(params, batch.x)[0][0, 0]
    assert gamma * training + beta == approx(expected_training, abs=1e-4)
    assert gamma * evaluation + beta == approx(expected_evaluation, abs=1e-4)


def test_modes_agree_once_running_statistics_reach_those_of_the_full_batch():
    url = "deep_networks?depth=2&points=200&batch=200&steps=150&rate=1e-9&normalisation=batch"
    training, evaluation = compute_mode_losses(train_from_url(url).main_result)
    assert training[0] != approx(evaluation[0], rel=0.005)
    assert training[-1] == approx(evaluation[-1], rel=0.002)


def test_slice_matches_the_network_and_the_best_projection():
    result = train_from_url(f"{SMALL_URL}&residual=1").main_result
    plane, problem = PathPlane.from_result(result), result.model.problem
    offsets = (result.run.params - result.run.final_params)[:, 0].astype(float)
    eigenvalues = np.linalg.eigvalsh(offsets @ offsets.T)
    assert np.sum(plane.coordinates**2) == approx(eigenvalues[-2:].sum(), rel=1e-4)
    grid = plane.compute_loss_grid(problem, Axis("", -1, 1), Axis("", -2, 2), 3)
    assert grid[1, 1] == approx(result.losses[-1, 0], rel=1e-5)
    bottom_right = result.run.final_params + np.array([1, -2]) @ plane.directions
    assert grid[0, 2] == approx(problem.loss(bottom_right)[0], rel=1e-5)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("query", ["optimizer=gd&rate=1e6", "steps=1", "start=zero&depth=1"])
def test_view_describes_degenerate_run(view, query):
    scene = build_url_scene(f"{SMALL_URL}&normalisation=batch&view={view}&{query}")
    assert scene.observations and not re.search(r"\bnan\b", " ".join(scene.observations))


@pytest.mark.parametrize(
    ("query", "fault", "expected_changes"),
    [
        (
            "depth=16&activation=sigmoid&rate=0.005&steps=700",
            "vanishing_gradients",
            {"normalisation": "batch"},
        ),
        ("depth=24&rate=0.003", "vanishing_gradients", {"initialisation": "he"}),
        (
            "depth=30&residual=1&optimizer=momentum&rate=0.05",
            "rate_too_high",
            {"max_gradient_norm": 1},
        ),
    ],
)
def test_fix_uses_a_cure_of_this_page(query, fault, expected_changes):
    advice = compute_advice(TOPIC, train_from_url(f"deep_networks?{query}"))
    assert (advice.finding.name, advice.fix.changes) == (fault, expected_changes)


def test_fix_never_selects_an_optimizer_that_the_page_lacks():
    experiment = train_from_url(SMALL_URL)
    runner = CandidateRunner(TOPIC, experiment, 0, execute_runs)
    candidates = runner.build_candidates([{"optimizer": "lbfgs"}, {"optimizer": "momentum"}])
    assert [candidate.changes for candidate in candidates] == [{"optimizer": "momentum"}]


def test_vanishing_gradient_advice_agrees_with_the_chart():
    url = "deep_networks?activation=sigmoid&start=he&steps=20&compare=none"
    message = compute_advice(TOPIC, train_from_url(url)).finding.message
    last, first = re.search(r"is (\S+) in the last layer and (\S+) in the first", message).groups()
    assert parse_formatted_number(first) < 1e-5 * parse_formatted_number(last)
    observations = " ".join(build_url_scene(url).observations)
    assert f"at the start, {first} in the first layer and {last} in the last" in observations


@pytest.mark.parametrize(("query", "expected"), [("", True), ("&clip=1", False)])
def test_diagnosis_applies_no_curvature_limit_to_clipped_steps(query, expected):
    result = train_from_url(f"{SMALL_URL}&optimizer=gd{query}").main_result
    assert build_run_evidence(result).is_step_proportional == expected
