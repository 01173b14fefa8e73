"""Lessons in the live app."""

import io
import re
from dataclasses import replace

import pytest
from PIL import Image
from playwright.sync_api import expect

from pages.lessons import serialisation
from pages.settings import links
from pages.topics import TOPICS, load_builtin_lessons
from tests.support.browser_actions import download_file, get_browser_query
from tests.support.lessons import (
    SAMPLE_ASSIGNMENT,
    SAMPLE_LECTURE,
    STORED_LESSON_DIRECTORY,
    build_sample_lesson_url,
)


def expect_question(tab, step):
    """Wait until the heading shows the question of `step`."""
    expect(tab.main.locator("h1")).to_have_text(step.question)


def click_button(tab, name):
    """Click the button labelled `name`, and wait until the page is idle."""
    tab.page.get_by_role("button", name=name).click()
    tab.wait_until_idle()


def test_url_in_notes_is_shown_exactly(open_app):
    notes = "Read https://example.org/a_b?c=1&d=2, `www.example.org` or ana@example.org: :smile:"
    lesson = replace(SAMPLE_ASSIGNMENT, steps=(replace(SAMPLE_ASSIGNMENT.steps[0], notes=notes),))
    tab = open_app(build_sample_lesson_url(lesson, app="").removeprefix("/"))
    paragraph = tab.main.locator("p", has_text="example")
    assert paragraph.inner_text() == notes
    expect(paragraph.locator("a")).to_have_count(0)


def test_clicker_steps_through_builtin_lesson(open_app):
    tab, lesson = open_app(""), load_builtin_lessons()["cost_landscape_demo"]
    tab.main.get_by_text(lesson.title).click()
    for step in lesson.steps:
        expect_question(tab, step)
        tab.wait_until_idle()
        if step.link.view_options.quiz:
            expect(tab.get_player_control("play")).to_have_count(0)
            tab.page.keyboard.press("PageDown")
        expect(tab.get_player_control("play")).to_be_in_viewport()
        assert ("Pinned" in tab.chart.text_content()) == bool(step.link.pinned_settings)
        tab.page.keyboard.press("PageDown")
    tab.page.keyboard.press("ArrowLeft")
    expect_question(tab, lesson.steps[-2])


@pytest.mark.parametrize("interval_milliseconds", [0, 150])
def test_rapid_clicker_presses_each_count_once(
    open_app, high_latency_server, interval_milliseconds
):
    lesson = load_builtin_lessons()["cost_landscape_demo"]
    tab = open_app(
        build_sample_lesson_url(lesson, app=high_latency_server.url), high_latency_server
    )
    quiz_count = sum(step.link.view_options.quiz for step in lesson.steps)
    keys_to_last_step = ["PageDown"] * (len(lesson.steps) - 1 + quiz_count)
    for key in ["PageUp", *keys_to_last_step, "PageDown", "PageUp", "PageUp"]:  # one past each end
        tab.page.keyboard.press(key)
        tab.page.wait_for_timeout(interval_milliseconds)
    tab.page.wait_for_url(lambda url: f"at={len(lesson.steps)}" in url)
    tab.wait_until_idle()
    expect_question(tab, lesson.steps[-3])
    expect(tab.get_player_control("play")).to_be_visible()  # it is a quiz, and stays revealed


def test_clicker_press_is_queued_behind_mouse_click(open_app, high_latency_server):
    lesson = load_builtin_lessons()["cost_landscape_demo"]
    tab = open_app(
        build_sample_lesson_url(lesson, {"at": "2"}, high_latency_server.url), high_latency_server
    )
    tab.get_button("next").click()  # to a quiz
    tab.page.keyboard.press("PageDown")
    expect_question(tab, lesson.steps[2])
    tab.wait_until_idle()
    expect_question(tab, lesson.steps[2])
    expect(tab.get_player_control("play")).to_be_visible()


def test_clicker_commits_typed_value_and_works_after_menu(open_app, warm_server):
    lesson = load_builtin_lessons()["cost_landscape_demo"]
    tab = open_app(build_sample_lesson_url(lesson, app=warm_server.url))
    tab.sidebar.get_by_role("spinbutton").first.fill("0.05")
    tab.page.keyboard.press("PageDown")
    expect_question(tab, lesson.steps[1])
    tab.wait_until_idle()
    assert get_browser_query(tab)["1.rate"] == "0.05"
    click_button(tab, "Previous")
    menu = tab.sidebar.get_by_role("combobox").first
    menu.click()
    tab.page.get_by_role("option", selected=True).click()
    expect(menu).to_be_focused()
    tab.page.keyboard.press("ArrowRight")
    expect_question(tab, lesson.steps[1])


def test_step_changes_survive_navigation_and_reload(open_app, warm_server):
    tab = open_app(build_sample_lesson_url(SAMPLE_ASSIGNMENT, app=warm_server.url))
    slider = tab.sidebar.get_by_role("slider").first
    slider.press("ArrowRight")  # handled by the slider
    slider.press("PageDown")  # handled by the clicker script
    expect(tab.main).to_contain_text("Hidden units: at most 6")
    tab.wait_until_idle()
    assert (get_browser_query(tab)["at"], get_browser_query(tab)["1.rate"]) == ("2", "0.012")
    tab.page.reload()
    expect(tab.main).to_contain_text("Hidden units: at most 6")
    click_button(tab, "Previous")
    expect(tab.sidebar.get_by_role("spinbutton").first).to_have_value("0.012")
    tab.page.go_back()
    expect(tab.main).to_contain_text("Hidden units: at most 6")


def test_lesson_opens_from_file(open_app):
    tab = open_app("lesson")
    tab.page.locator("input[type=file]").set_input_files(STORED_LESSON_DIRECTORY / "lecture.json")
    expect_question(tab, SAMPLE_LECTURE.steps[0])


def test_editor_recovers_lesson_after_reload_and_back_undoes_edit(open_app):
    tab = open_app("cost_landscape?v=1")
    tab.open_tab("class")
    click_button(tab, "Add to lesson")
    tab.open_url("gd_variants")  # a new session, as after a reload
    tab.open_tab("class")
    click_button(tab, "Add to lesson")
    click_button(tab, "Lessons")
    tab.main.get_by_role("link", name="Recover").click()
    click_button(tab, "Add its steps to yours")
    expect(tab.main.get_by_role("link", name="Recover")).to_have_count(0)
    remove_buttons = tab.main.get_by_role("button", name="Remove")
    expect(remove_buttons).to_have_count(2)
    tab.wait_until_idle()
    remove_buttons.first.click()
    expect(remove_buttons).to_have_count(1)
    tab.wait_until_idle()
    tab.page.go_back()
    expect(remove_buttons).to_have_count(2)


def test_gif_export_shows_progress_and_downloads(open_app):
    tab = open_app("cost_landscape?steps=20")
    tab.open_player_menu_item("download").click()
    tab.select_option("panel", "Panel 3: Loss over time")
    with tab.page.expect_download(timeout=90_000) as download:
        tab.get_button("gif").click()
        expect(tab.page.get_by_role("progressbar")).to_have_attribute(
            "aria-valuenow", re.compile("^[1-9]")
        )
    assert download.value.suggested_filename == "cost_landscape_panel_3.gif"
    assert Image.open(io.BytesIO(download.value.path().read_bytes())).n_frames == 21


def test_downloaded_page_matches_app_metrics_and_legend(open_app, browser, tmp_path):
    tab = open_app("classifier_2d?epochs=30&test_share=0.3&hidden=5&pin=rate%3D0.5")
    (tmp_path / "page.html").write_bytes(download_file(tab, "html"))
    with browser.new_context(offline=True, reduced_motion="reduce") as context:
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        legend_selector = ".key_marks text"
        expect(page.locator(legend_selector)).to_have_text(
            tab.chart.locator(legend_selector).all_text_contents()
        )
        page_metrics = zip(
            *(page.locator(tag).all_text_contents() for tag in ("dt", "dd")), strict=True
        )
        assert dict(page_metrics) == tab.get_metrics() != {}
        cells = tab.main.locator(".st-key-pinned td").all_inner_texts()
        assert page.locator("td").all_inner_texts() == [cell.strip() for cell in cells] != []
        assert (
            open_app(page.locator("footer a").get_attribute("href")).get_metrics()
            == tab.get_metrics()
        )


def test_step_experiment_is_edited_on_topic_page(open_app):
    tab = open_app(
        links.build_query_url("lesson_editor", serialisation.build_lesson_query(SAMPLE_ASSIGNMENT))
    )
    click_button(tab, "Change the experiment")
    tab.get_slider("rate").press("ArrowRight")
    click_button(tab, "Use for step 1")
    tab.page.wait_for_url("**/lesson_editor?steps=*")
    edited_step, other_step = serialisation.parse_lesson_query(
        get_browser_query(tab), TOPICS
    ).lesson.steps
    assert edited_step == replace(
        SAMPLE_ASSIGNMENT.steps[0], link=SAMPLE_ASSIGNMENT.steps[0].build_link({"rate": "0.012"})
    )
    assert other_step == SAMPLE_ASSIGNMENT.steps[1]


def test_open_lesson_link_includes_uncommitted_note(open_app, high_latency_server):
    tab = open_app(
        links.build_query_url("lesson_editor", serialisation.build_lesson_query(SAMPLE_ASSIGNMENT)),
        high_latency_server,
    )
    tab.main.get_by_role("textbox", name="Instructions").fill("Typed at the last moment.")
    tab.main.get_by_role("link", name="Open the lesson").click()
    tab.page.wait_for_url("**/lesson?*")
    expect(tab.main.get_by_role("paragraph").filter(has_text="last moment")).to_be_visible()
