"""Editing, viewing and grading lessons through the UI."""

import time
from dataclasses import replace

import pytest

from pages.lessons import serialisation
from pages.runtime.cache import CACHE
from pages.settings import links
from pages.topics import TOPICS
from tests.support.app_driver import (
    click_player_button,
    click_widget,
    find_widget,
    get_app_query,
    get_page_metrics,
    get_page_settings,
    get_page_text,
    get_widget_key,
    has_widget,
    list_tab_ids,
    navigate_to_page,
    open_tab,
    rerun_app,
    set_widget_value,
)
from tests.support.lessons import (
    ASSIGNMENT_SOLUTION,
    SAMPLE_ASSIGNMENT,
    SAMPLE_LECTURE,
    build_sample_lesson_url,
)

EDITOR_SLUG = "lesson_editor"


def get_draft_lesson(app):
    return app.session_state["session"].draft.lesson


def open_editor_tab(app, label):
    app.session_state[get_widget_key(app, EDITOR_SLUG, "tab")] = label
    rerun_app(app)


def open_submission_popover(app):
    app.session_state["lesson.hand_in"] = True
    rerun_app(app)


def test_add_and_edit_steps_from_two_pages(open_page):
    app = open_page("cost_landscape", v="1")
    click_player_button(app, "cost_landscape", "pin")
    set_widget_value(app, "cost_landscape", "rate", 0.1)
    open_tab(app, "cost_landscape", "class")
    set_widget_value(app, "cost_landscape", "class_link.quiz", True)
    click_widget(app, "cost_landscape", "add_step")
    navigate_to_page(app, "gd_variants")
    open_tab(app, "gd_variants", "class")
    click_widget(app, "gd_variants", "add_step")
    navigate_to_page(app, EDITOR_SLUG)
    _, second = (step.id for step in get_draft_lesson(app).steps)
    find_widget(app, EDITOR_SLUG, f"{second}.notes").set_value("Typed just before it moved.")
    click_widget(app, EDITOR_SLUG, f"{second}.up")
    click_widget(app, EDITOR_SLUG, f"{second}.add_goal")
    set_widget_value(app, EDITOR_SLUG, f"{second}.goal0.value", 0.25)
    assert "for no work" in app.warning[0].value

    variants, line = get_draft_lesson(
        open_page(EDITOR_SLUG, **get_app_query(app))
    ).steps  # as after a reload
    assert variants.link.view_options.ask == next(iter(variants.topic.presets.values())).question
    assert variants.notes == "Typed just before it moved."
    assert [goal.text for goal in variants.goals] == ["Training loss: at most 0.25"]
    assert variants.link.view_options.allows_settings(
        "learning_rate"
    ) and not variants.link.view_options.allows_settings("source")
    assert (
        line.link.settings.learning_rate,
        line.link.pinned_settings.learning_rate,
        line.link.view_options.quiz,
    ) == (
        0.1,
        0.01,
        True,
    )


def test_import_requires_confirmation(open_page):
    app = open_page(EDITOR_SLUG, **serialisation.build_lesson_query(SAMPLE_LECTURE))
    set_widget_value(app, EDITOR_SLUG, "link", build_sample_lesson_url(SAMPLE_ASSIGNMENT)[:-40])
    assert "damaged" in app.error[0].value
    set_widget_value(app, EDITOR_SLUG, "link", build_sample_lesson_url(SAMPLE_ASSIGNMENT))
    assert get_draft_lesson(app) == SAMPLE_LECTURE and not app.error
    click_widget(app, EDITOR_SLUG, "append")
    assert get_draft_lesson(app).steps == SAMPLE_LECTURE.steps + SAMPLE_ASSIGNMENT.steps


def test_submission_link_contains_all_steps(open_page):
    app = open_page("lesson", **serialisation.build_lesson_query(SAMPLE_ASSIGNMENT))
    assert "Goal not met" in get_page_text(app)
    assert "In class" not in [tab.label for tab in app.tabs]
    assert "class" not in list_tab_ids(app, "cost_landscape")
    find_widget(app, "step", "rate.typed").set_value(0.107)
    click_widget(app, "lesson", "next")
    click_widget(app, "lesson", "previous")
    assert "Goal met" in get_page_text(app)
    set_widget_value(app, "step", "data_seed.typed", 7)
    click_widget(app, "lesson", "next")
    assert get_page_settings(app, "step").data_seed == 7
    open_submission_popover(app)
    (link,) = (element.value for element in app.code if "lesson?" in element.value)
    submission = serialisation.parse_lesson_query(links.split_url(link)[2], TOPICS)
    assert links.split_url(link)[2] == get_app_query(app)
    assert (submission.step_index, submission.links[0].settings.learning_rate) == (1, 0.107)
    click_widget(app, "lesson", "previous")
    click_widget(app, "lesson", "reset")
    assert (
        get_page_settings(app, "step").learning_rate,
        get_page_settings(app, "step").data_seed,
    ) == (0.01, 7)
    assert not has_widget(app, "lesson", "reset")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"1.data_seed": "7"}, "- Step 1 is not started.\n- Step 2 is not started."),
        ({"1.rate": "0.02"}, "- Step 1 does not meet its goal.\n- Step 2 is not started."),
        (ASSIGNMENT_SOLUTION | {"2.hidden": "9"}, "- Step 2 does not meet its goal."),
        (
            ASSIGNMENT_SOLUTION | {"2.epochs": "9"},
            "- Step 2 does not count, because a fixed setting was changed.",
        ),
        (ASSIGNMENT_SOLUTION, None),
    ],
)
def test_submission_popover_lists_unfinished_steps(open_page, changes, expected):
    app = open_page("lesson", **serialisation.build_lesson_query(SAMPLE_ASSIGNMENT), **changes)
    open_submission_popover(app)
    assert [element.value for element in app.warning] == ([expected] if expected else [])
    assert ("Data seed is still 0" in get_page_text(app)) == ("1.data_seed" not in changes)
    assert ("Every goal is met" in get_page_text(app)) == (expected is None)


def test_changed_locked_setting_shows_warning(open_page):
    app = open_page(
        "lesson", **serialisation.build_lesson_query(SAMPLE_ASSIGNMENT), **{"1.x0": "1"}
    )
    assert "fixed were changed: “Start" in get_page_text(app)
    assert "Goal met" not in get_page_text(app)


def test_restricted_link_hides_instructor_controls(open_page):
    app = open_page("cost_landscape", show="rate")
    assert "In class" not in [tab.label for tab in app.tabs]
    assert "class" not in list_tab_ids(app, "cost_landscape")


def test_answer_key_matches_student_metrics(open_page):
    app = open_page(EDITOR_SLUG, **serialisation.build_lesson_query(SAMPLE_ASSIGNMENT))
    open_editor_tab(app, "Answers")
    find_widget(app, EDITOR_SLUG, "first").set_value(205)
    find_widget(app, EDITOR_SLUG, "last").set_value(207)
    click_widget(app, EDITOR_SLUG, "answers")
    answers = app.dataframe[0].value.set_index(["Data seed", "Step"])
    assert answers.xs(1, level="Step")["W"].nunique() == 3
    for step in (1, 2):
        row = answers.loc[206, step]
        student_metrics = get_page_metrics(open_page("lesson", **links.split_url(row["Link"])[2]))
        assert row[list(student_metrics)].to_dict() == student_metrics
    set_widget_value(app, EDITOR_SLUG, "last", 208)
    assert not app.dataframe


def test_pasted_links_are_graded(open_page):
    app = open_page(EDITOR_SLUG, **serialisation.build_lesson_query(SAMPLE_ASSIGNMENT))
    open_editor_tab(app, "Marks")
    solved_url = build_sample_lesson_url(SAMPLE_ASSIGNMENT, ASSIGNMENT_SOLUTION)
    partial_url = build_sample_lesson_url(SAMPLE_ASSIGNMENT, {"1.rate": "0.107"})
    pasted = f"One {solved_url}\nTwo {partial_url}"
    find_widget(app, EDITOR_SLUG, "hand_ins").set_value(pasted)
    click_widget(app, EDITOR_SLUG, "marks")
    assert app.dataframe[0].value.set_index("Name")["Mark"].to_dict() == {"One": 2, "Two": 1}


def test_next_step_and_quiz_answer_are_prefetched(open_page):
    CACHE.clear()
    session = open_page("lesson", **serialisation.build_lesson_query(SAMPLE_LECTURE)).session_state[
        "session"
    ]
    quiz, next_view = (state.view for state in session.lesson_state.page_states)
    deadline = time.monotonic() + 60
    while next_view.cache_key not in CACHE and time.monotonic() < deadline:
        time.sleep(0.05)
    assert next_view.cache_key in CACHE and replace(quiz, is_quiz=False).cache_key in CACHE


def test_truncated_link_shows_error(open_page):
    app = open_page("lesson", steps=serialisation.build_lesson_query(SAMPLE_LECTURE)["steps"][:-9])
    assert "damaged" in app.error[0].value
