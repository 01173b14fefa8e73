"""Interaction with a sweep's slider, panel and buttons."""

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import get_browser_query

RATE_SWEEP_URL = "cost_landscape?rate=0.05&steps=1&sweep=rate&sweep_range=0.02,0.22&sweep_count=21"


def get_sweep_slider(tab):
    """Locate the player's slider over the swept values."""
    return tab.page.get_by_role("slider", name="Sweep", exact=True)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_chart_updates_during_slider_drag(open_app, theme):
    tab = open_app(RATE_SWEEP_URL, color_scheme=theme)
    expect(tab.chart).to_contain_text("Learning rate = 0.05")
    box = get_sweep_slider(tab).bounding_box()
    mouse = tab.page.mouse
    initial_message_count = tab.sent_message_count
    centre_y = box["y"] + box["height"] / 2
    mouse.move(box["x"] + 2, centre_y)
    mouse.down()
    expect(tab.chart).to_contain_text("Learning rate = 0.02")
    mouse.move(box["x"] + box["width"] / 2, centre_y, steps=5)
    expect(tab.chart).to_contain_text("Learning rate = 0.12")
    expect(tab.chart).to_contain_text("Gradient descent: 1.08")  # (14/3)(4(1 − 28η/3))²
    mouse.up()
    tab.page.get_by_role("button", name="Play", exact=True).click()
    expect(get_sweep_slider(tab)).to_have_value("20")
    expect(tab.chart).to_contain_text("Learning rate = 0.22")
    assert tab.sent_message_count == initial_message_count


def test_panel_tap_seeks_and_use_value_applies_it(open_app):
    tab = open_app(RATE_SWEEP_URL, has_touch=True)
    tick = tab.chart.get_by_text("0.2", exact=True).last.bounding_box()
    tab.page.touchscreen.tap(tick["x"] + tick["width"] / 2, tick["y"] - 60)
    expect(tab.chart).to_contain_text("Learning rate = 0.2")
    tab.open_player_menu_item("use_value").click()
    tab.wait_until_idle()
    assert (get_browser_query(tab)["rate"], get_browser_query(tab)["sweep"]) == ("0.2", "none")
    assert tab.get_metrics()["W"] == "−2.467"
    tab.page.go_back()
    expect(get_sweep_slider(tab)).to_be_visible()


def test_sweep_selection_and_range_are_kept_in_url(open_app):
    tab = open_app("classifier_2d")
    tab.select_option("sweep", "Units")
    tab.get_input("sweep_range.hidden.1.typed").fill("8")
    tab.page.keyboard.press("Enter")
    tab.wait_until_idle()
    get_sweep_slider(tab).press("End")
    expect(tab.chart).to_contain_text("Units = 8-6")
    tab.get_slider("rate").press("ArrowLeft")
    tab.wait_until_idle()
    expect(tab.chart).to_contain_text("Units = 8-6")  # the frame index is unchanged
    tab.page.mouse.move(*tab.get_target_position("Output of unit 8 of layer 1"))
    expect(tab.chart).not_to_contain_text("Accuracy")
    expect(get_sweep_slider(open_app(tab.page.url))).to_have_attribute("max", "7")
    tab.select_option("sweep", "Noise")
    assert get_browser_query(tab)["sweep_range"] == ""


def test_sweep_preset_autoplays_and_returns_to_current_value(open_app):
    tab = open_app("cost_landscape?v=1", reduced_motion="no-preference")
    tab.open_preset_option("rate_sweep").click()
    for frame in (12, 22, 8):
        tab.page.wait_for_function(
            "frame => document.querySelector('[name=frame]')?.value == frame", arg=frame
        )
    tab.page.wait_for_timeout(600)
    assert tab.get_frame_index() == 8


def test_long_sweep_shows_progress_and_is_cancelled_by_change(open_app):
    tab = open_app("mlp_fitting?steps=20&sweep=noise&sweep_count=20")
    tab.get_input("steps.typed").fill("15000")
    tab.page.keyboard.press("Enter")
    expect(tab.page.get_by_text("Training…")).to_be_in_viewport()
    tab.open_preset_option("too_fast").click()
    expect(tab.chart).to_contain_text("diverged at step 5")


def test_quiz_hides_sweep_until_revealed(open_app):
    tab = open_app(f"{RATE_SWEEP_URL}&quiz=1&show=steps")
    expect(tab.main).not_to_contain_text("lowest")
    tab.get_button("reveal").click()
    expect(get_sweep_slider(tab)).to_be_visible()
    # the link has no learning rate control
    expect(tab.get_player_control("use_value")).to_have_count(0)


def click_while_range_changes(open_app, button):
    """At β = 0.7, type a new range and hold `button` until the chart updates. Return the tab."""
    tab = open_app("cost_landscape?surface=ravine&optimizer=momentum&sweep=momentum")
    get_sweep_slider(tab).fill("14")
    expect(tab.chart).to_contain_text("= 0.7")
    range_input = tab.get_input("sweep_range.momentum.1.typed")
    menu_item = tab.open_player_menu_item(button)
    range_input.fill("0.75")
    menu_item.hover()
    tab.page.mouse.down()
    expect(tab.chart).to_contain_text("= 0.75")
    tab.page.mouse.up()
    return tab


def test_use_value_applies_value_at_mouse_down(open_app):
    tab = click_while_range_changes(open_app, "use_value")
    expect(get_sweep_slider(tab)).to_have_count(0)
    tab.wait_until_idle()
    assert get_browser_query(tab)["momentum"] == "0.7"


def test_pin_uses_value_at_mouse_down(open_app):
    tab = click_while_range_changes(open_app, "pin")
    expect(tab.get_button("unpin")).to_be_visible()
    assert "momentum=0.7&" in get_browser_query(tab)["pin"]
