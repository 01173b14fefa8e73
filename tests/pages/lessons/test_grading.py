"""Goals, grading and the answers table."""

import io
from dataclasses import replace
from urllib.parse import quote

import pandas as pd
import pytest

from pages.experiments.settings_adapter import create_settings_state
from pages.exports.tables import build_answers_table, build_grades_table, encode_csv
from pages.lessons.goals import Goal, measure_goal_quantities
from pages.lessons.grading import (
    Submission,
    compute_answer_key,
    find_changed_locked_settings,
    grade_submission,
    parse_submissions,
)
from pages.lessons.model import Lesson
from pages.lessons.serialisation import parse_step_url
from pages.topics import TOPICS
from tests.support.experiments import build_url_request, parse_formatted_number
from tests.support.lessons import (
    ASSIGNMENT_SOLUTION,
    SAMPLE_ASSIGNMENT,
    SAMPLE_LECTURE,
    build_sample_lesson_url,
    compute_line_loss,
)

SOLUTION_URL = build_sample_lesson_url(
    SAMPLE_ASSIGNMENT, ASSIGNMENT_SOLUTION | {"2.features": "x1,x2"}
)


def grade_sample_url(url, name="A"):
    return grade_submission(SAMPLE_ASSIGNMENT, Submission(name, url), TOPICS, None)


def test_goal_quantities_match_run():
    quantities = measure_goal_quantities(
        build_url_request("classifier_2d?hidden=5-3&features=x1,x2,x1x2&epochs=7")
    )
    counts = [quantities[name] for name in ("units", "layers", "inputs", "parameters", "epochs")]
    assert counts == [8, 2, 3, 4 * 5 + 6 * 3 + 4 * 2, 7]
    assert "test_accuracy" not in quantities


def test_goal_bound_is_inclusive_and_near_miss_is_visible():
    goal = Goal("test_accuracy", "at_least", 0.95)
    assert goal.is_met_by({"test_accuracy": 1 - 3 / 60})
    assert not goal.is_met_by({"test_accuracy": 0.949996})
    assert goal.format_measured_value({"test_accuracy": 0.949996}) == "94.9996%"
    for measured in ({}, {"loss": float("nan")}, {"loss": -float("inf")}):
        assert not Goal("loss", "at_most", 1).is_met_by(measured)


def test_valid_solution_passes():
    solved, untouched = (
        grade_sample_url(SOLUTION_URL),
        grade_sample_url(build_sample_lesson_url(SAMPLE_ASSIGNMENT)),
    )
    assert (solved.passed_steps, solved.flags, untouched.passed_steps, untouched.flags) == (
        {0, 1},
        [],
        set(),
        [],
    )
    assert solved.measurements[0]["loss"] == pytest.approx(compute_line_loss(0.107, 3))


@pytest.mark.parametrize(
    ("change", "passed", "flag"),
    [
        ({"2.hidden": "4-3"}, {0}, ""),
        ({"2.view": "network", "2.probe": "0,0", "1.pin": "rate=9"}, {0, 1}, ""),
        ({"1.rate_changes": "2:0.107"}, {0, 1}, ""),
        ({"1.x0": "1"}, {1}, "were changed: “Start"),
        ({"2.noise": "0", "2.show": "noise"}, {0}, "were changed: “Noise”"),
        ({"2.added": "0:0:1"}, {0}, "Added points"),
        ({"1.steps": "three"}, {1}, "“three” cannot be used"),
        ({"2.hidden": "128-128-128-128-128-128", "2.points": "100000"}, {0}, "would need"),
    ],
)
def test_only_locked_settings_are_flagged(change, passed, flag):
    result = grade_sample_url(
        build_sample_lesson_url(SAMPLE_ASSIGNMENT, ASSIGNMENT_SOLUTION | change)
    )
    assert result.passed_steps == passed
    assert flag in " ".join(result.flags) and bool(result.flags) == bool(flag)


def test_edited_assignment_in_link_does_not_affect_grade():
    line, ring = SAMPLE_ASSIGNMENT.steps
    easy_goal = replace(ring, goals=(Goal("units", "at_most", 99),))
    easy_start = replace(line, link=line.build_link({"x0": "1"})).with_view_options(controls=None)
    result = grade_sample_url(
        build_sample_lesson_url(replace(SAMPLE_ASSIGNMENT, steps=(easy_start, easy_goal)))
    )
    assert not result.passed_steps
    assert "another version" in result.flags[0] and "Start" in result.flags[1]


def test_side_effects_of_unlocked_setting_are_not_flagged():
    step = parse_step_url("cost_landscape?surface=ravine&x0=-4&show=surface", TOPICS)
    state = create_settings_state(step.topic)
    state.replace_settings(step.link.raw_settings)
    for surface in ("saddle", "rosenbrock", "line", "ravine"):
        state.apply_changes({"surface": surface})
        link = replace(step.link, raw_settings=state.raw_settings, settings=state.settings)
        assert find_changed_locked_settings(step, link) == []
    assert find_changed_locked_settings(step, step.build_link({"surface": "saddle", "x0": "0.123"}))


@pytest.mark.parametrize(
    "line",
    [
        "Ana Núñez\t{}",
        "Ana Núñez,{}",
        '"Ana Núñez";"{}"\r\n',
        "Ana Núñez: <{}>",
        "{},Ana Núñez",
        "\n  Ana Núñez \n\n{}.",
        "| Ana Núñez | {} |",
        "Name\tLink\nAna Núñez\t{}\t\t",
    ],
)
def test_parse_submissions_accepts_pasted_formats(line):
    assert parse_submissions(line.format(SOLUTION_URL)) == [Submission("Ana Núñez", SOLUTION_URL)]


def test_invalid_rows_are_isolated_and_names_are_escaped():
    pasted = (
        f"=1+1 {SOLUTION_URL}\nB {SOLUTION_URL[:-30]}\nC\n"
        f"D {build_sample_lesson_url(SAMPLE_LECTURE)}\nE gd_variants?rate=1\nF {SOLUTION_URL}"
    )
    rows = [grade_sample_url(url, name) for name, url in parse_submissions(pasted)]
    file = encode_csv(
        build_grades_table(SAMPLE_ASSIGNMENT, rows, "http://ours", for_spreadsheet=True)
    )
    table = pd.read_csv(io.BytesIO(file), keep_default_na=False)
    assert table["Name"].tolist() == ["'=1+1", *"BCDEF"]
    assert table["Mark"].tolist() == [2, 0, 0, 0, 0, 2]
    causes = ("damaged", "no link", "another assignment", "Hand in")
    assert all(cause in flags for cause, flags in zip(causes, table["Flags"][1:5], strict=True))
    assert table["Link"][0].startswith("http://ours/lesson?")


def test_answers_csv_has_displayed_metrics_as_numbers():
    rows = [compute_answer_key(SAMPLE_ASSIGNMENT, seed, None) for seed in (0, 41)]
    displayed = build_answers_table(SAMPLE_ASSIGNMENT, rows, "", for_spreadsheet=False)
    saved = pd.read_csv(
        io.BytesIO(encode_csv(build_answers_table(SAMPLE_ASSIGNMENT, rows, "", True)))
    )
    assert saved[["Data seed", "Step"]].to_numpy().tolist() == [[0, 1], [0, 2], [41, 1], [41, 2]]
    assert saved["Loss"][0] == pytest.approx(compute_line_loss(0.01, 3), rel=1e-3)
    for label, row_indices in (("W", [0, 2]), ("Test loss", [1, 3])):
        assert saved[label][row_indices].tolist() == [
            parse_formatted_number(text) for text in displayed[label][row_indices]
        ]
    assert grade_sample_url(saved["Link"][2]).data_seeds == {41}


def test_wrapped_and_escaped_urls_are_decoded():
    wrapped = f"https://safe.example/?url={quote(SOLUTION_URL, safe='')}&data=05%7C02&reserved=0"
    pasted = f"A {wrapped}\nA {SOLUTION_URL.replace('&', '&amp;')} {SOLUTION_URL}"
    assert parse_submissions(pasted) == [Submission("A", SOLUTION_URL)] * 3
    table = build_grades_table(
        SAMPLE_ASSIGNMENT, [grade_sample_url(SOLUTION_URL)] * 2, "", for_spreadsheet=False
    )
    assert "more than one link" in table["Flags"][0] and table["Mark"].tolist() == [2, 2]


def test_steps_are_paired_after_reorder_reword_or_removal():
    line, ring = SAMPLE_ASSIGNMENT.steps
    for steps in ((ring.with_view_options(ask="New words"), line), (ring,)):
        edited = replace(SAMPLE_ASSIGNMENT, steps=steps)
        result = grade_submission(edited, Submission("A", SOLUTION_URL), TOPICS, None)
        assert result.passed_steps == set(range(len(steps)))


def edit_step(lesson, index, **query):
    steps = list(lesson.steps)
    steps[index] = replace(steps[index], link=steps[index].build_link(query))
    return replace(lesson, steps=tuple(steps))


def grade_with_flags(lesson, url):
    result = grade_submission(lesson, Submission("A", url), TOPICS, None)
    return result, " ".join(result.flags)


def test_teacher_edit_is_not_attributed_to_student():
    result, flags = grade_with_flags(edit_step(SAMPLE_ASSIGNMENT, 0, x0="9"), SOLUTION_URL)
    assert result.passed_steps == {0, 1}
    assert result.measurements[0]["loss"] == pytest.approx(
        4 * compute_line_loss(0.107, 3), rel=1e-3, abs=0
    )
    assert "differs from yours in these settings: “Start" in flags and "were changed" not in flags


def test_goal_met_only_on_submitted_version_is_reported():
    result, flags = grade_with_flags(edit_step(SAMPLE_ASSIGNMENT, 1, epochs="1"), SOLUTION_URL)
    assert result.passed_steps == {0}
    assert "The goal is met with the values in this link" in flags and "were changed" not in flags


def test_control_withdrawn_after_handing_out_is_not_attributed_to_student():
    line, ring = SAMPLE_ASSIGNMENT.steps
    _, flags = grade_with_flags(
        replace(SAMPLE_ASSIGNMENT, steps=(line.with_view_options(controls=()), ring)), SOLUTION_URL
    )
    assert "“Learning rate”" in flags and "were changed" not in flags


def test_student_edit_is_flagged_beside_teacher_edit():
    url = build_sample_lesson_url(SAMPLE_ASSIGNMENT, ASSIGNMENT_SOLUTION | {"2.noise": "0"})
    result, flags = grade_with_flags(edit_step(SAMPLE_ASSIGNMENT, 1, epochs="400"), url)
    assert result.passed_steps == {0}
    assert "were changed: “Noise”." in flags and "these settings: “Epochs”." in flags


def test_step_is_paired_after_both_question_and_setting_change():
    line, ring = edit_step(SAMPLE_ASSIGNMENT, 0, x0="9").steps
    edited = replace(SAMPLE_ASSIGNMENT, steps=(line.with_view_options(ask="New words"), ring))
    assert grade_with_flags(edited, SOLUTION_URL)[0].passed_steps == {0, 1}


def test_run_sensitive_to_rounding_is_flagged_and_keeps_its_mark():
    step = parse_step_url(
        "mlp_fitting?hidden=32-32&activation=tanh&start=he&optimizer=lbfgs&steps=1000&loss=mse"
        "&seed=4&target=sine&points=24&noise=0.3&held_out=200&validation_share=0.5&data_seed=1",
        TOPICS,
    )
    lesson = Lesson(steps=(replace(step, goals=(Goal("validation_loss", "at_least", 0.5),)),))
    result, flags = grade_with_flags(lesson, build_sample_lesson_url(lesson))
    assert result.passed_steps == {0} and "sensitive to rounding" in flags


@pytest.mark.parametrize(
    ("loss", "perturbed_loss", "expected"),
    [(0.999, 1.001, True), (5, 6, True), (0.5, 0.501, False), (1e-20, 1e-12, False)],
)
def test_instability_is_relative_to_goal(loss, perturbed_loss, expected):
    goal = Goal("loss", "at_most", 1)
    assert goal.is_unstable({"loss": loss}, {"loss": perturbed_loss}) is expected


def test_grades_csv_escapes_formulas_in_flags():
    rows = [grade_sample_url(build_sample_lesson_url(SAMPLE_ASSIGNMENT, {"1.steps": ";=1+1;"}))]
    content = encode_csv(build_grades_table(SAMPLE_ASSIGNMENT, rows, "", for_spreadsheet=True))
    assert b";'=1+1;" in content and b";=" not in content
