"""The layout on a phone: one panel, the strip of controls, and touch targets."""

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import get_browser_query
from tests.support.lessons import SAMPLE_ASSIGNMENT, build_sample_lesson_url

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
# Returns the visible controls of the page that are smaller than 24 pixels.
SMALL_TARGETS_SCRIPT = """() => {
    const controls = 'button, summary, .vega-bindings input, [data-testid=stNumberInput] input';
    const buttons = [...document.querySelectorAll('.box_target_marks path')].filter(
        (mark) => mark.__data__.datum.buttonLabel);
    const others = document.querySelectorAll(`${controls}, .pager_marks path`);
    return [...others, ...buttons].filter((element) => {
        const { width, height, right } = element.getBoundingClientRect();
        const isVisible = right > 0 && element.checkVisibility({ visibilityProperty: true });
        return isVisible && width && Math.min(width, height) < 23.9;
    }).map((element) => element.__data__?.datum.name ?? element.outerHTML);
}"""


def test_picture_and_featured_controls_share_screen(open_app):
    tab = open_app("cost_landscape", **PHONE)
    tab.choose_preset("ravine")
    for element in (tab.chart, tab.get_player_control("play"), tab.get_control("momentum")):
        expect(element).to_be_in_viewport(ratio=1)
    assert tab.get_player_control("play").bounding_box()["y"] < tab.sidebar.bounding_box()["y"]

    loss_title = tab.chart.get_by_text("Loss over time")
    expect(loss_title).not_to_be_in_viewport()
    tab.chart.locator(".pager_marks path").tap()
    expect(loss_title).to_be_in_viewport()
    tab.get_input("steps.typed").fill("30")  # in All settings; the chart is rebuilt
    tab.page.keyboard.press("Enter")
    expect(tab.chart).to_contain_text("Step 30")
    expect(loss_title).to_be_in_viewport()


def test_taps_reach_player_chart_and_navigation(open_app):
    tab = open_app("cost_landscape?v=1", **PHONE)
    tab.get_player_control("back").tap()
    expect(tab.chart).to_contain_text("Step 99")
    tab.chart.tap(position={"x": 120, "y": 150})
    tab.wait_until_idle()
    assert get_browser_query(tab)["x0"] != "5"
    tab.page.get_by_test_id("stExpandSidebarButton").tap()
    tab.sidebar.get_by_role("link", name="Descent Lab").tap()
    expect(tab.main.locator("h1")).to_have_text("Descent Lab")
    expect(tab.page.get_by_test_id("stExpandSidebarButton")).to_be_visible()  # the drawer closed


def test_landscape_has_controls_beside_picture(open_app):
    tab = open_app("cost_landscape?v=1", **PHONE | {"viewport": {"width": 740, "height": 390}})
    expect(tab.chart).to_be_in_viewport(ratio=0.8)
    expect(tab.get_control("rate")).to_be_in_viewport(ratio=1)


def test_only_thumb_of_listed_slider_takes_touches(open_app):
    tab = open_app("cost_landscape?v=1", **PHONE)
    track = tab.get_control("steps").get_by_role("group")
    track.scroll_into_view_if_needed()
    hit_script = """(element) => {
        const { x, y, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + 9, y + height / 2));
    }"""
    assert not track.evaluate(hit_script)
    assert track.get_by_test_id("stSliderThumbValue").locator("..").evaluate(hit_script)


@pytest.mark.parametrize(
    "url", ["classifier_2d", "mlp_fitting?hidden=2-2-2-2&steps=5&view=network"]
)
def test_touch_targets_have_24_pixels(open_app, url):
    tab = open_app(url, **PHONE)
    tab.chart.locator(".pager_marks path").tap()  # the diagram
    tab.wait_until_idle()
    assert tab.page.evaluate(SMALL_TARGETS_SCRIPT) == []


def test_quiz_controls_are_in_viewport(open_app):
    tab = open_app("activation_comparison?epochs=2&seeds=2&quiz=1&show=rate", **PHONE)
    for element in (tab.get_button("reveal"), tab.get_control("rate"), tab.main.locator("h1")):
        expect(element).to_be_in_viewport(ratio=1)


def test_step_menu_is_not_cut(open_app):
    url = build_sample_lesson_url(SAMPLE_ASSIGNMENT, {"1.rate": "0.107"}, app="").lstrip("/")
    label = open_app(url, **PHONE).get_button("place").get_by_text("Step 1 of")
    expect(label).to_be_in_viewport(ratio=1)
    assert label.evaluate("(label) => label.scrollWidth <= label.clientWidth")
