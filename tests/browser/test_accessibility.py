"""What a screen reader gets: axe-core's rules, headings, descriptions and announcements."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from pages.entry import command
from pages.lessons.serialisation import serialise_lesson
from pages.topics import TOPICS
from tests.support.lessons import SAMPLE_ASSIGNMENT, SAMPLE_LECTURE, build_sample_lesson_url

AXE_PATH = Path(__file__).parent / "node_modules" / "axe-core" / "axe.min.js"
WCAG_TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]
LESSON_URL = build_sample_lesson_url(SAMPLE_ASSIGNMENT, {}, app="").lstrip("/")


def find_violations(page):
    """Return the HTML of each element of `page` that fails a rule of WCAG 2.1 AA, by rule."""
    page.evaluate(AXE_PATH.read_text(encoding="utf-8"))
    violations = page.evaluate(
        "async (tags) => (await axe.run({ runOnly: tags })).violations", WCAG_TAGS
    )
    return {rule["id"]: [node["html"] for node in rule["nodes"]] for rule in violations}


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize(
    "url", ["", *TOPICS, "lesson_editor", pytest.param(LESSON_URL, id="lesson")]
)
def test_page_has_no_axe_violation(open_app, url, theme):
    tab = open_app(url, color_scheme=theme)
    if url in TOPICS:
        tab.expand_group()
        tab.open_player_menu_item("speed")
    assert find_violations(tab.page) == {}


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_exported_page_has_no_axe_violation_and_announces_steps(browser, tmp_path, theme):
    (lesson_path := tmp_path / "lesson.json").write_bytes(serialise_lesson(SAMPLE_LECTURE))
    command.main(["export", str(lesson_path), str(page_path := tmp_path / "page.html")])
    with browser.new_context(color_scheme=theme, reduced_motion="reduce") as context:
        page = context.new_page()
        page.goto(page_path.as_uri())
        expect(page.get_by_role("img", name="W starts at")).to_be_attached()
        assert find_violations(page) == {}
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#announcer")).to_contain_text(page.locator("h1:visible").inner_text())
        page.evaluate("document.body.append(document.createElement('img'))")
        assert "image-alt" in find_violations(page)


def test_change_is_described_and_announced(open_app):
    tab = open_app("cost_landscape?v=1")
    headings = tab.page.get_by_role("heading").all_text_contents()
    assert headings == ["Settings", "Cost landscape", "Question", "Picture", "Result", "Details"]
    announcer = tab.page.locator("#announcer[aria-live=polite]")
    tab.choose_preset("too_fast")
    expect(tab.page.get_by_role("img", name="at each step, and moves farther")).to_be_attached()
    tab.get_input("rate.typed").fill("0.3")
    tab.page.keyboard.press("Enter")
    expect(announcer).to_contain_text("Learning rate too high. The learning rate 0.3 is")
    tab.get_button("fix").click()
    expect(announcer).to_contain_text("The loss fell from")
    tab.get_button("next").click()
    expect(announcer).to_contain_text(TOPICS["cost_landscape"].presets["rate_sweep"].question)


def test_keyboard_focus_survives_replaced_controls(open_app):
    tab = open_app("cost_landscape?v=1")
    tab.get_button("preset").press("Enter")
    tab.page.get_by_role("menuitem", name="A high learning rate").press("Enter")
    tab.wait_until_idle()
    expect(tab.get_button("preset")).to_be_focused()
    tab.get_button("fix").press("Enter")
    expect(tab.page.locator(".st-key-verdict")).to_be_focused()
    tab.get_player_control("menu").press("Space")
    tab.page.get_by_role("button", name="Download…").press("Enter")
    expect(tab.page.get_by_role("dialog")).to_be_visible()
    tab.page.keyboard.press("Escape")
    expect(tab.get_player_control("menu")).to_be_focused()


def test_sweep_value_and_backpropagation_stage_are_announced(open_app):
    tab = open_app("cost_landscape?steps=5&sweep=rate&sweep_range=0.02,0.22&sweep_count=11")
    narration = tab.page.locator("#player-narration[aria-live=polite]")
    tab.get_player_control("frame").press("End")
    expect(narration).to_contain_text("Learning rate = 0.22. W starts at 5. W crosses")
    tab.open_url("mlp_fitting?optimizer=gd&steps=9&view=backprop")
    expect(narration).to_be_empty()
    tab.get_player_control("frame").press("End")
    tab.get_player_control("frame").press("Home")
    expect(narration).to_contain_text("Stage 1 of 8: The inputs.")
    tab.get_player_control("forward").press("Enter")
    expect(narration).to_contain_text("Stage 2 of 8: Forward, to layer 1. z = Σ w·a + b")
