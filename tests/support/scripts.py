"""Export scripts, run them, and compare their output with the engine's results."""

import contextlib
import io
from dataclasses import replace

import numpy as np
import pytest

from engine.formatting import format_number
from pages.experiments.results import execute_runs
from pages.experiments.rounding import amplifies_rounding_errors
from pages.exports.scripts.printed_loss import get_script_final_loss
from pages.settings.schema import Schema
from pages.topics import TOPICS
from tests.support.diagnosis_families.family import find_topic

SHORT_RUN_SETTINGS = {
    "steps": 30,
    "epochs": 3,
    "seed_count": 2,
    "point_count": 40,
    "optimizer": "gd",
}


def build_short_settings(slug, **changes):
    """Return settings for a short run of the topic `slug`, ignoring `changes` that it lacks."""
    defaults = TOPICS[slug].schema.defaults
    topic_changes = {
        name: value
        for name, value in (SHORT_RUN_SETTINGS | changes).items()
        if name in vars(defaults)
    }
    return Schema(defaults).resolve_settings(replace(defaults, **topic_changes))


def export_script(experiment, index=0):
    """Return the script of the run at `index`."""
    return find_topic(experiment.settings).build_script(experiment, index)


def parse_script_summary(printed):
    """Return the printed lines of the form `final loss: 0.5`, as a dict by name."""
    assert printed.splitlines()[-1].startswith("final loss: ")
    return dict(line.split(": ") for line in printed.splitlines() if ": " in line)


def run_script(code):
    """Execute `code` in this process, and return its parsed output."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, np.errstate(all="ignore"):
        exec(code, {})
    return parse_script_summary(printed.getvalue())


def is_rounding_sensitive(result):
    """Return whether the run amplifies rounding errors."""
    return amplifies_rounding_errors(
        result.config.bind_train(), result.model.loss_unit, result.run.final_params[0]
    )


def assert_same_loss(printed, experiment, index=0):
    """Assert that the final loss in `printed` equals that of the run at `index`."""
    actual, expected = (
        float(printed["final loss"]),
        get_script_final_loss(experiment.run_results[index]),
    )
    assert format_number(actual) == format_number(expected)
    tolerance = 1e-3 if experiment.run_results[index].model.objective.dtype == np.float32 else 1e-4
    assert actual == pytest.approx(expected, tolerance, nan_ok=True)


def assert_script_matches_run(experiment, index=0):
    """Assert that the script prints the run's loss; after 3 steps if it is rounding-sensitive."""
    result, printed = experiment.run_results[index], run_script(export_script(experiment, index))
    if not is_rounding_sensitive(result):
        assert_same_loss(printed, experiment, index)
    elif float(printed["final loss"]) != pytest.approx(
        get_script_final_loss(experiment.run_results[index]), 1e-6, 1e-12
    ):
        # Libraries cannot agree on the end of such a run, but must agree on its first steps.
        truncated = retrain_with_step_count(experiment, index, 3)
        assert_same_loss(run_script(export_script(truncated)), truncated)


def retrain_with_step_count(experiment, index, step_count):
    """Return `experiment` with only the run at `index`, retrained for `step_count` steps."""
    config = replace(
        experiment.run_results[index].config, step_count=step_count, recorded_steps=None
    )
    return replace(experiment, run_results=execute_runs([config]))
