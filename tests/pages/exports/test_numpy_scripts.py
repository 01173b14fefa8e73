"""NumPy scripts embed the engine's rules. These tests need no PyTorch, so `make test` runs them."""

import pytest

from engine.batches import SAMPLINGS
from engine.optimizers import OPTIMIZERS, SCHEDULES
from tests.support.experiments import train_from_settings
from tests.support.lion import retrain_with_lion
from tests.support.scripts import (
    assert_same_loss,
    assert_script_matches_run,
    build_short_settings,
    export_script,
    run_script,
)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_script_matches_run_for_each_optimizer(name):
    assert_script_matches_run(
        train_from_settings(build_short_settings("gd_variants", optimizer=name, batch_size=7))
    )


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_script_matches_run_for_each_schedule_and_sampling(schedule, sampling):
    changes = {"optimizer": "momentum", "batch_size": 7, "schedule": schedule, "sampling": sampling}
    assert_script_matches_run(train_from_settings(build_short_settings("gd_variants", **changes)))


def test_new_update_rule_is_exported():
    experiment = retrain_with_lion(train_from_settings(build_short_settings("gd_variants")))
    assert "np.sign(blend)" in export_script(experiment)
    assert_same_loss(run_script(export_script(experiment)), experiment)


@pytest.mark.parametrize("slug", ["gd_variants", "cost_landscape"])
def test_script_prints_theta_in_user_units(slug):
    experiment = train_from_settings(build_short_settings(slug, standardise=True))
    expected = experiment.main_result.model.unscale_params(experiment.main_result.run.final_params)[
        0
    ]
    printed = run_script(export_script(experiment))["theta"]
    assert list(map(float, printed.strip("[]").split())) == pytest.approx(expected, rel=1e-5)
