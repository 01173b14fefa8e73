"""The predicted loss of a script, and its sensitivity to rounding. These tests need no PyTorch."""

from dataclasses import replace
from functools import partial

import cloudpickle
import pytest

from engine import training
from pages.experiments.rounding import amplifies_rounding_errors
from pages.exports.scripts.printed_loss import get_script_final_loss
from pages.settings.field import copy_settings
from pages.topics.cost_landscape.settings import Settings as Landscape
from pages.topics.mlp_fitting.settings import Settings as Fitting
from tests.support.experiments import OVERFITTING_CURVE_FIT, PRESET_SETTINGS, train_from_settings


def build_sensitivity_task(settings, index=0):
    result = train_from_settings(settings).run_results[index]
    return partial(
        amplifies_rounding_errors,
        result.config.bind_train(),
        result.model.loss_unit,
        result.run.final_params[0],
    )


def test_printed_loss_is_unregularised_training_loss_of_first_seed():
    settings = Fitting(
        initialisation="he",
        seed_count=3,
        optimizer="adam",
        steps=20,
        l2=0.1,
        test_point_count=9,
        standardise=True,
    )
    experiment = train_from_settings(settings)
    data, result = experiment.data, experiment.main_result
    errors = result.model.predict(result.run.final_params[0], data.x).ravel() - data.y
    assert get_script_final_loss(result) == pytest.approx(errors @ errors)


@pytest.mark.parametrize(
    ("name", "index", "expected"),
    [
        ("mlp_fitting/pretrained", 0, False),
        ("mlp_fitting/too_fast", 0, False),  # it diverges, but in the same way each time
        ("mlp_fitting/fifty", 0, False),
        ("mlp_fitting/methods", 1, True),  # L-BFGS in a long, bent valley
    ],
)
def test_rounding_sensitivity_of_presets(name, index, expected):
    assert build_sensitivity_task(PRESET_SETTINGS[name], index)() is expected


def test_run_is_sensitive_if_other_paths_end_within_one_percent():
    assert build_sensitivity_task(copy_settings(OVERFITTING_CURVE_FIT, l2=0.001), 0)()


@pytest.mark.parametrize(("loss", "expected"), [("1.125", True), ("1.124", False)])
def test_loss_at_rounding_boundary_is_sensitive(loss, expected):
    settings = Landscape(surface="formula", formula=f"{loss} + x - 5", learning_rate=1e-30)
    assert build_sensitivity_task(settings)() is expected


def test_rmsprop_amplifies_rounding_in_zero_gradient():
    # From zero weights, the gradient is the mean of the standardised targets.
    settings = Fitting(
        initialisation="zero", standardise=True, optimizer="rmsprop", learning_rate=0.1, steps=300
    )
    assert build_sensitivity_task(settings)()


def test_undefined_initial_loss_is_not_sensitive():
    assert not build_sensitivity_task(Landscape(surface="formula", formula="log(-x)"))()


def test_sensitivity_task_pickles_and_reports_progress(monkeypatch):
    monkeypatch.setattr(training, "REPORT_SECONDS", -1)
    pickled_task = cloudpickle.dumps(
        build_sensitivity_task(replace(PRESET_SETTINGS["mlp_fitting/good"], steps=4))
    )
    fractions = []
    assert cloudpickle.loads(pickled_task)(fractions.append) is False
    assert fractions == [0.25, 0.5, 0.75]


def test_zero_loss_is_sensitive():
    assert build_sensitivity_task(Landscape(learning_rate=3 / 28, steps=5))()
