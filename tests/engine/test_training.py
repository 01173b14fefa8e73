"""The training loop: stacking, divergence, records and replay."""

from inspect import signature
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine import Batches, EditedGradient, Network, Penalised, Problem, replay, train, training
from engine.optimizers import (
    OPTIMIZERS,
    Adam,
    CosineDecay,
    GradientDescent,
    LineSearchDescent,
    Momentum,
)
from engine.optimizers.update_rules import FIXED_RATE
from engine.quadratic import Quadratic
from engine.surfaces import Surface
from engine.training import choose_record_steps
from tests.support.oracles import make_random_problem

PROBLEM = make_random_problem()
LINEAR = make_random_problem((2, 1))
BOWL = Surface("(x^2 + y^2)/2")  # each step multiplies the position by 1 − rate
OBJECTIVES = {
    "regression": PROBLEM,
    "classification": make_random_problem((2, 3, 3), "gelu", "cross_entropy"),
    "penalised": Penalised(PROBLEM, PROBLEM.network.is_weight, 0.001, 0.01),
    "edited": EditedGradient(PROBLEM, "scale", 0.9),
    "quadratic": Quadratic(LINEAR),
    "surface": Surface("(x - 1)^2 + 3*y^2 + sin(x*y)"),
}


def build_optimizer(name):
    return FIXED_RATE[name](0.02) if name in FIXED_RATE else OPTIMIZERS[name]()


def draw_starts(objective, runs=3):
    return np.random.default_rng(1).normal(size=(runs, objective.n_params))


def assert_same_final_state(stack, index, single_run):
    assert stack.stop_reasons[index] == single_run.stop_reasons[0]
    assert stack.stop_steps[index] == single_run.stop_steps[0]
    assert stack.evaluations[index] == single_run.evaluations[0]
    assert stack.examples[-1, index] == single_run.examples[-1, 0]
    assert_allclose(stack.final_params[index], single_run.final_params[0], 1e-9, 1e-12)
    assert_allclose(stack.final_loss[index], single_run.final_loss[0], 1e-9)


@pytest.mark.parametrize("objective_name", OBJECTIVES)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_stack_descends_and_matches_single_runs(name, objective_name):
    objective, optimizer = OBJECTIVES[objective_name], build_optimizer(name)
    starts = draw_starts(objective)
    stack = train(objective, optimizer, starts, 40)
    assert (stack.final_loss < stack.losses[0]).all()
    assert_allclose(stack.losses, [objective.loss(params) for params in stack.params], 1e-12)
    assert_array_equal(starts, draw_starts(objective))
    for index, start in enumerate(starts):
        assert_same_final_state(stack, index, train(objective, optimizer, start, 40))


@pytest.mark.parametrize("name", FIXED_RATE)
def test_start_broadcasts_over_rates(name):
    rates, start, batches = [0.001, 0.01, 0.03], draw_starts(PROBLEM, 1), Batches(6, 3, "shuffle")
    stack = train(PROBLEM, FIXED_RATE[name](rates), start, 30, batches)
    assert_allclose(stack.final_loss, PROBLEM.loss(stack.final_params))
    for index, rate in enumerate(rates):
        assert_same_final_state(
            stack, index, train(PROBLEM, FIXED_RATE[name](rate), start, 30, batches)
        )


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_max_evaluations_applies_per_run(name):
    starts, optimizer = draw_starts(PROBLEM, 5), build_optimizer(name)
    stack = train(PROBLEM, optimizer, starts, 1000, max_evaluations=60)
    assert ((stack.evaluations >= 60) & (stack.evaluations < 80)).all()
    for index, start in enumerate(starts):
        assert_same_final_state(
            stack, index, train(PROBLEM, optimizer, start, 1000, max_evaluations=60)
        )


class TestDivergence:
    def test_only_diverged_runs_stop(self):
        run = train(BOWL, GradientDescent([0.1, 3, 11]), [2, 0], 50)
        assert run.stop_reasons == ("step_limit", "diverged", "diverged")
        assert run.stop_steps.tolist() == [50, 10, 4]  # 4¹⁰ and 100⁴ are the first above 10⁶
        assert_allclose(run.final_params[:, 0], [2 * 0.9**50, 2 * 2**10, 2 * 10**4])
        assert (run.losses[10:, 1] == run.final_loss[1]).all()

    @pytest.mark.parametrize("batches", [None, Batches(1), Batches(4, sampling="shuffle")])
    @pytest.mark.parametrize("loss", ["mse", "sse"])
    def test_divergence_step_matches_single_run(self, loss, batches):
        problem, rates = make_random_problem((2, 1), loss=loss), np.geomspace(0.01, 5, 40)
        stack = train(problem, GradientDescent(rates), np.ones(3), 60, batches)
        assert 0 < stack.diverged.sum() < len(rates)
        for index, rate in enumerate(rates):
            single_run = train(problem, GradientDescent(rate), np.ones(3), 60, batches)
            assert_same_final_state(stack, index, single_run)

    @pytest.mark.parametrize("batches", [None, Batches(5)])
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_overflow_leaves_only_finite_records(self, dtype, batches):
        problem = Problem(Network((2, 4, 4, 1)), PROBLEM.x.astype(dtype), 1e9 * PROBLEM.y)
        rates = GradientDescent([1e-20, 1e3, 1e30])
        run = train(problem, rates, problem.network.initial(), 20, batches)
        assert run.diverged.tolist() == [False, True, True]
        assert np.isfinite(run.params).all() and np.isfinite(run.losses).all()

    def test_leaving_domain_keeps_last_finite_state(self):
        run = train(Surface("x + 0*sqrt(x)"), GradientDescent(1), [2.5, 0], 10)
        assert (run.diverged[0], run.steps[-1], run.final_loss[0]) == (True, 2, 0.5)

    @pytest.mark.parametrize("name", OPTIMIZERS)
    def test_undefined_start_stops_at_step_zero(self, name):
        run = train(Surface("x - log(x) + y^2"), build_optimizer(name), [[-1, 1], [3, 1]], 20)
        assert run.diverged.tolist() == [True, False]
        assert run.stop_steps[0] == 0

    def test_near_zero_initial_loss_does_not_diverge(self):
        assert not train(BOWL, Adam(0.1), [1e-7, 0], 50).diverged[0]


class TestStillGrowing:
    def test_requires_increasing_loss(self):
        run = train(BOWL, GradientDescent([0, 0.5, 1.99, 2, 2.01, 4]), [1, 1], 100)
        assert run.still_growing.tolist() == [False, False, False, False, True, False]

    def test_ignores_batch_noise(self):
        runs = (
            train(LINEAR, GradientDescent(0.05), [3, 3, 3], 99, Batches(1, seed))
            for seed in range(20)
        )
        assert not any(run.still_growing[0] for run in runs)

    def test_false_for_zero_steps(self):
        assert not train(BOWL, GradientDescent(3), [1, 1], 0).still_growing[0]


class TestRecords:
    @pytest.mark.parametrize("last", [0, 1, 100, 101, 102, 50_000])
    def test_steps_are_dense_early(self, last):
        steps = training.choose_record_steps(last, 101)
        assert (steps[0], steps[-1], len(steps)) == (0, last, min(last + 1, 101))
        assert (np.diff(steps) > 0).all()
        assert (np.diff(steps[:3]) == 1).all()

    def test_record_includes_first_and_last_step(self):
        run = train(BOWL, GradientDescent(0.5), [1, 0], 9, record=[3, 5, 40])
        assert run.steps.tolist() == run.spent[:, 0].tolist() == [0, 3, 5, 9]
        assert_array_equal(run.params[:, 0, 0], 0.5**run.steps)

    def test_examples_count_the_short_last_batch(self):
        run = train(PROBLEM, Adam(), draw_starts(PROBLEM, 1), 4, Batches(8, sampling="shuffle"))
        assert run.examples[:, 0].tolist() == [0, 8, 16, 20, 28]

    def test_run_arrays_are_read_only(self):
        with pytest.raises(ValueError, match="read-only"):
            train(BOWL, Adam(), [1, 1], 3).params[0] = 0

    def test_progress_increases_and_can_cancel(self, monkeypatch):
        monkeypatch.setattr(training.time, "perf_counter", count().__next__)
        fractions = []

        def progress(fraction):
            fractions.append(fraction)
            if fraction == 0.3:
                raise InterruptedError

        with pytest.raises(InterruptedError):
            train(BOWL, Adam(), [1, 1], 10, progress=progress)
        assert fractions == [0.1, 0.2, 0.3]


class TestReplay:
    @pytest.mark.parametrize("name", OPTIMIZERS)
    def test_replay_matches_records(self, name):
        run = train(PROBLEM, build_optimizer(name), draw_starts(PROBLEM), 12)
        for step in (1, 7, 12):
            before, after = replay(PROBLEM, run, step, index=2)
            assert_allclose([*before.params, *after.params], run.params[step - 1 : step + 1, 2])

    def test_terms_with_batches_noise_and_schedule(self):
        noisy, optimizer = EditedGradient(PROBLEM, "noise"), Momentum(0.1, schedule=CosineDecay(12))
        run = train(noisy, optimizer, draw_starts(PROBLEM, 1), 12, Batches(4))
        before, after = replay(noisy, run, 7)
        assert_array_equal(after.params, run.params[7])
        assert_allclose(after.terms["η"], 0.05)
        assert_array_equal(
            after.terms["g"], noisy.loss_and_gradient(before.params, after.batch_indices)[1]
        )
        assert_allclose(after.terms["v"], 0.9 * before.terms["v"] + after.terms["g"])
        assert_allclose(after.params, before.params - 0.05 * after.terms["d"])

    def test_replay_reports_line_search_step_size(self):
        run = train(Surface("2*x^2 + 2*y^2"), LineSearchDescent(), [1, 1], 5)
        assert replay(Surface("2*x^2 + 2*y^2"), run, 1)[1].terms["t"] == 0.25


def test_frames_are_dense_early():
    steps = choose_record_steps(50_000, 100)
    assert (steps[:3].tolist(), steps[-1], len(set(steps))) == ([0, 1, 2], 50_000, 100)
    assert np.median(steps) < 50_000 / 7


def test_run_repr():
    run = train(Surface("x^2 + y^2"), GradientDescent([0.25, 0.5, 2]), [1, 1], 10)
    assert repr(run).splitlines() == [
        "Run of Gradient descent",
        "  runs: 3, parameters: 2, batch size: all",
        "  steps: 10 of 10, records: 11",
        "  first loss: 2 to 2, middle 2",
        "  final loss: 0 to 9.566×10⁶, middle 1.907×10⁻⁶",  # 2 × 9⁷, and 2 / 4¹⁰
        "  stopped: step_limit (2), diverged (1)",
    ]


def test_recorded_velocity_matches_updates():
    rates = np.array([0.1, 30])
    run = train(Surface("x^2 + y^2"), Momentum(rates), [1, 2], 9, record_terms=["v"])
    velocities, stop = run.terms["v"], run.stop_steps[1]
    moves = -np.diff(run.params, axis=0) / rates[:, None]
    assert not velocities[0].any()
    assert_allclose(velocities[1:, 0], moves[:, 0])
    assert_allclose(velocities[1 : stop + 1, 1], moves[:stop, 1])
    assert stop < 9
    assert (velocities[stop:, 1] == velocities[stop, 1]).all()


@pytest.mark.parametrize("name", FIXED_RATE)
def test_update_rule_preserves_float32(name):
    optimizer, state = FIXED_RATE[name](0.1), {}
    rule, values = type(optimizer).rule, np.ones((1, 3), np.float32)
    options = {
        option: getattr(optimizer, option) for option in list(signature(rule).parameters)[4:]
    }
    for step in (1, 2):
        direction, state = rule(values, values, state, step, **options)
        # Otherwise an exported script mixes precisions, and PyTorch refuses it.
        assert direction.dtype == np.float32, "np.sqrt of a plain number gives a float64."
