"""`diagnose` on runs made by a plain call of `train`."""

import re

import numpy as np
import pytest

from data.generators.regression import make_saddle
from engine import Batches, EditedGradient, Network, Penalised, Problem, diagnose, train
from engine.diagnosis.curvature import estimate_max_curvature
from engine.diagnosis.finding import (
    format_distinct_pair,
    round_down_to_one_digit,
    round_up_to_one_digit,
)
from engine.optimizers import (
    OPTIMIZERS,
    FixedRate,
    GradientDescent,
    Momentum,
    Nesterov,
    RateChanges,
)
from engine.surfaces import Surface
from tests.support.diagnosis_families.family import make_house_prices

LINE = Problem(Network((1, 1), bias=False), [1.0, 2, 3], [1.0, 2, 3])  # curvature 28/3
RAVINE = Surface("(x^2 + 20*y^2)/2")  # largest curvature 20, minimum 0


def train_and_diagnose(objective, optimizer, start, steps=100, batches=None, **options):
    return diagnose(objective, train(objective, optimizer, start, steps, batches), **options)


def get_finding_names(*args, **options):
    return [finding.name for finding in train_and_diagnose(*args, **options)]


@pytest.mark.parametrize(
    ("objective", "optimizer_class", "limit"),
    [
        (LINE, GradientDescent, 3 / 14),
        (LINE, Momentum, 1.9 * 3 / 14),
        (LINE, Nesterov, 1.9 / 2.8 * 3 / 14),
        (EditedGradient(LINE, "half"), GradientDescent, 3 / 7),
        (EditedGradient(LINE, "scale", 10), GradientDescent, 3 / 140),
    ],
)
def test_quoted_limit_matches_divergence(objective, optimizer_class, limit):
    assert not train(objective, optimizer_class(0.99 * limit), [5], 2000).diverged[0]
    assert get_finding_names(objective, optimizer_class(0.99 * limit), [5], 2000) == []
    assert train(objective, optimizer_class(1.01 * limit), [5], 2000).diverged[0]
    (finding,) = train_and_diagnose(objective, optimizer_class(1.01 * limit), [5], 2000)
    assert f"above this problem's limit of {limit:.3g}." in finding.message


def test_rate_at_limit_is_reported():
    (finding,) = train_and_diagnose(LINE, GradientDescent(3 / 14), [5])
    assert "is at this problem's limit" in finding.message


@pytest.mark.parametrize("rate", [0.01, 0.06])
def test_oscillation_at_stable_rate_names_momentum(rate):
    assert get_finding_names(RAVINE, GradientDescent(rate), [5, 2]) == []
    run = train(RAVINE, Momentum(rate, 0.999), [5, 2], 100)
    (finding,) = diagnose(RAVINE, run)
    assert "momentum β = 0.999" in finding.message
    assert f"{rate} is below the limit of about 0.2," in finding.message
    assert f"up from {run.losses[:76].min():.3g} earlier in the run" in finding.message
    assert "possible" not in finding.message


@pytest.mark.parametrize("optimizer", [GradientDescent(0.1), Momentum(0.19), Momentum(0.3)])
def test_unstable_rate_does_not_name_momentum(optimizer):
    (finding,) = train_and_diagnose(RAVINE, optimizer, [5, 2])
    assert finding.name == "rate_too_high"
    assert "momentum" not in finding.message
    assert "possible" not in finding.message


def test_start_at_minimum_has_no_finding():
    assert get_finding_names(LINE, GradientDescent(0.3), [1]) == []


@pytest.mark.parametrize("edit", ["clip", "sign"])
def test_fixed_length_steps_quote_no_limit(edit):
    (finding,) = train_and_diagnose(EditedGradient(LINE, edit), GradientDescent(3), [5.5])
    assert finding.name == "rate_too_high"
    assert "limit" not in finding.message


def test_curvature_estimate_matches_max_eigenvalue():
    surface = Surface("x^2 + 10*y^2 + x*y")
    expected = np.linalg.eigvalsh([[2, 1], [1, 20]])[-1]
    assert estimate_max_curvature(surface, np.ones(2)) == pytest.approx(expected, rel=1e-4)


def test_quoted_losses_use_loss_unit():
    (finding,) = train_and_diagnose(LINE, GradientDescent(1e-5), [5], loss_unit=3)
    assert "from 224 to" in finding.message


def test_stack_reports_majority_fault():
    (finding,) = train_and_diagnose(LINE, GradientDescent([0.1, 0.3, 0.5]), [5])
    assert "2 of 3 runs" in finding.message
    assert get_finding_names(LINE, GradientDescent([0.05, 0.1, 0.5]), [5]) == []


@pytest.mark.parametrize("rate", [0.01, 0.0001])
def test_unscaled_features_precede_rate_finding(rate):
    data = make_house_prices(np.random.default_rng(0))
    problem = Problem(Network((2, 1)), data.x, data.y)
    fault_names = get_finding_names(problem, GradientDescent(rate), np.zeros(3))
    assert fault_names == ["unscaled_features", "rate_too_high"]


def test_noise_is_not_underfitting():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    assert get_finding_names(Problem(Network((1, 1)), x, y), GradientDescent(0.1), [1, 1]) == []


@pytest.mark.parametrize("formula", ["log(x) + y^2", "-exp(x) + y^2"])
def test_unbounded_formula_quotes_no_limit(formula):
    run = train(Surface(formula), GradientDescent(0.1), [1, 1], 200)
    assert run.diverged[0]
    assert all("this problem's limit" not in f.message for f in diagnose(Surface(formula), run))


@pytest.mark.parametrize(
    "formula",
    ["log(x) + y^2", "-exp(x) + y^2", "log(x*y)", "sqrt(x) + y^2", "tan(x*y)", "-x^3 + y^2"],
)
def test_formula_without_minimum_has_no_finding(formula):
    assert get_finding_names(Surface(formula), GradientDescent(0.1), [2.5, 3], 200) == []


@pytest.mark.parametrize(
    ("formula", "rate"), [("x - log(x) + y^2/100", 20), ("sqrt(x) + y^2", 1.2)]
)
def test_overshoot_detected_near_domain_boundary(formula, rate):
    assert get_finding_names(Surface(formula), GradientDescent(rate), [2.5, 3]) == ["rate_too_high"]


def test_short_steps_on_cone_are_not_plateau():
    assert "stuck" not in get_finding_names(
        Surface("sqrt(x^2 + y^2)"), GradientDescent(0.001), [2.5, 3]
    )


@pytest.mark.parametrize("rate", [1e4, 1e300])
def test_divergence_in_the_first_step(rate):
    (finding,) = train_and_diagnose(LINE, GradientDescent(rate), [5])
    assert finding.name == "rate_too_high"
    assert "step 1." in finding.message


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("scale", [0, 1e-12, 1, 1e100, 1e200])
def test_messages_contain_no_nan_or_inf(name, scale):
    data, optimizer_class = make_saddle(30), OPTIMIZERS[name]
    has_rate = issubclass(optimizer_class, FixedRate)
    for sizes, steps in [((2, 1), 0), ((2, 1), 30), ((2, 3, 3, 1), 1), ((2, 3, 1), 30)]:
        network = Network(sizes)
        problem = Problem(network, data.x * scale, data.y)
        for objective in (problem, Penalised(problem, network.is_weight, 0.1, 0.1)):
            optimizer, batches = (
                (optimizer_class(0.5), Batches(4)) if has_rate else (optimizer_class(), None)
            )
            start = network.initial(range(2))
            results = train_and_diagnose(
                objective, optimizer, start, steps, batches, held_out=problem
            )
            assert not any(re.search(r"\b(nan|inf)\b", finding.message) for finding in results)
            assert all(finding.remedies for finding in results)


def test_large_dataset_is_subsampled(monkeypatch):
    data, network = make_saddle(100_000), Network((2, 8, 1))
    problem = Problem(network, data.x, data.y)
    run = train(problem, GradientDescent(1e-6), network.initial(), 50, Batches(10), record=[25])
    monkeypatch.setattr(problem, "loss", None)
    monkeypatch.setattr(problem, "loss_and_gradient", None)
    assert [finding.name for finding in diagnose(problem, run)] == ["rate_too_low"]


def test_format_and_round_helpers():
    assert format_distinct_pair(0.2143, 0.2141) == ("0.2143", "0.2141")
    assert (
        round_down_to_one_digit(0.3),
        round_down_to_one_digit(0.0799),
        round_up_to_one_digit(6101),
    ) == (0.3, 0.07, 7000)


def test_diagnosis_uses_rate_after_change():
    optimizer = GradientDescent(0.01, schedule=RateChanges(((5, 30.0),)))
    (finding,) = train_and_diagnose(LINE, optimizer, [5])
    assert "The learning rate 0.3 is above" in finding.message
