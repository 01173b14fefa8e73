"""The built-in lessons quote their runs' metrics correctly, and their goals are achievable."""

import json
import re
from pathlib import Path

import pytest

from engine.formatting import format_number
from pages.experiments import pipeline
from pages.experiments.requests import ExperimentRequest
from pages.lessons import serialisation
from pages.lessons.goals import measure_goal_quantities, measure_with_rounding_errors
from pages.lessons.grading import Submission, grade_submission
from pages.lessons.serialisation import serialise_lesson
from pages.settings.field import ControlGroup
from pages.topics import TOPICS, load_builtin_lessons
from tests.support.lessons import STORED_LESSON_DIRECTORY, build_sample_lesson_url

TOPICS_DIRECTORY = Path(__file__).parents[3] / "pages" / "topics"
BUILTIN_LESSONS = load_builtin_lessons()
STORED_SUBMISSIONS = json.loads(
    (STORED_LESSON_DIRECTORY / "homework_submissions.json").read_bytes()
)
# The solutions listed in docs/teaching.md.
SOLUTIONS = {
    "cost_landscape": {"2.optimizer": "momentum", "2.momentum": "0.45"},
    "gd_variants": {"4.schedule": "cosine"},
    "logistic_regression": {"3.standardise": "1", "3.rate": "2", "4.threshold": "0.05"},
    "mlp_fitting": {"4.l2": "0.003"},
    "activation_comparison": {"3.hidden": "12"},
    "deep_networks": {"2.residual": "1", "3.clip": "1"},
    "classifier_2d": {"1.features": "x1,x2,x1x2", "2.hidden": "4", "2.activation": "tanh"},
    "generalisation": {"5.patience": "50", "5.dropout": "0.5", "5.l2": "0.001"},
}
# Bounds and intermediate values in the notes, which the preset tests check.
NON_METRIC_NUMBERS = {
    "cost_landscape": "0.01 37.3333 4.62667 0.02 0.1 0.11 0.22",
    "gd_variants": "0.01 0.00005",
    "logistic_regression": "0.5 0.9 0.05 0.01",
    "mlp_fitting": "0.01 0.0001 0.1 0.15 0.3",
    "activation_comparison": "0.1 5.5",
    "deep_networks": "",
    "classifier_2d": "0.486 0.39",
    "generalisation": "0.2",
}


@pytest.mark.parametrize("slug", TOPICS)
def test_demo_notes_match_metrics(slug):
    for step in BUILTIN_LESSONS[f"{slug}_demo"].steps:
        chart_request, allowed_numbers = (
            step.build_chart_request(),
            set(NON_METRIC_NUMBERS[slug].split()),
        )
        for request in filter(None, (chart_request.request, chart_request.pinned_request)):
            for metric in pipeline.get_report(request).all_metrics.values():
                if not isinstance(metric.value, str):
                    value = metric.value * (100 if metric.is_fraction else 1)
                    allowed_numbers |= {
                        format_number(value, digits).partition("×")[0] for digits in range(1, 5)
                    }
        assert set(re.findall(r"\d+\.\d+", step.notes)) <= allowed_numbers, step.notes


@pytest.mark.parametrize("slug", TOPICS)
def test_homework_goals_start_unmet_and_are_achievable(slug):
    lesson = BUILTIN_LESSONS[f"{slug}_homework"]
    initial_grade, solved_grade = (
        grade_submission(
            lesson,
            Submission("", build_sample_lesson_url(lesson, changes)),
            TOPICS,
            None,
        )
        for changes in ({}, SOLUTIONS[slug])
    )
    assert lesson.is_assignment and lesson.steps[0].accepts_data_seed
    assert not initial_grade.passed_steps and not initial_grade.flags and not solved_grade.flags
    assert (
        solved_grade.passed_steps
        == {i for i, step in enumerate(lesson.steps) if step.goals}
        != set()
    )


@pytest.mark.parametrize("slug", TOPICS)
def test_homework_losses_are_insensitive_to_rounding(slug):
    for step in BUILTIN_LESSONS[f"{slug}_homework"].steps:
        request = ExperimentRequest(step.topic, step.link.settings)
        expected, perturbed = (
            measure_goal_quantities(request),
            measure_with_rounding_errors(request),
        )
        for name in {"loss"} | expected.keys() & {"validation_loss", "test_loss"}:
            assert perturbed[name] == pytest.approx(expected[name], rel=0.005), step.question


@pytest.mark.parametrize("slug", STORED_SUBMISSIONS)
def test_submission_to_earlier_homework_version_passes(slug):
    lesson, submission = (
        BUILTIN_LESSONS[f"{slug}_homework"],
        Submission("", STORED_SUBMISSIONS[slug]),
    )
    result = grade_submission(lesson, submission, TOPICS, None)
    assert result.passed_steps == {len(lesson.steps) - 1}
    assert "were changed" not in " ".join(result.flags)


@pytest.mark.parametrize("name", BUILTIN_LESSONS)
def test_builtin_lesson_file_is_canonical(name):
    lesson, (slug, _, lesson_type) = BUILTIN_LESSONS[name], name.rpartition("_")
    path = TOPICS_DIRECTORY / slug / f"{lesson_type}.json"
    assert path.read_bytes() == serialise_lesson(lesson)
    assert len(serialisation.build_lesson_url("https://descent-lab.streamlit.app", lesson)) < 2500
    for step in lesson.steps:
        settings = step.topic.schema.settings
        assert all(
            settings[setting_name].group != ControlGroup.ELSEWHERE
            for setting_name in step.link.view_options.controls or ()
        )
