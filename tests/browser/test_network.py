"""Interaction with the network diagram by mouse, touch and keyboard."""

import pytest
from playwright.sync_api import expect

from data.generators.shapes import SHAPES
from engine.formatting import format_number
from tests.support.browser_actions import get_browser_query
from tests.support.experiments import train_from_url

SMALL_NETWORK_URL = (
    "classifier_2d?shape=xor&hidden=2&activation=tanh&optimizer=adam&epochs=30&view=network"
)
EDGE_NAME = "Weight from x₁ to unit 1 of layer 1"


def get_readout(tab):
    """Locate the text that describes the hovered unit or edge."""
    return tab.chart.locator(".readout_marks")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_hover_is_client_side_and_tracks_frame(open_app, theme):
    tab = open_app(SMALL_NETWORK_URL, color_scheme=theme)
    mouse, initial_message_count = tab.page.mouse, tab.sent_message_count
    mouse.move(*tab.get_target_position("Output of unit 2 of layer 1"))
    expect(tab.chart.locator(".enlarged_marks image")).not_to_have_count(0)
    expect(tab.chart).not_to_contain_text("Training accuracy")
    mouse.move(*tab.get_target_position(EDGE_NAME))
    expect(tab.chart).to_contain_text("Training accuracy")
    weights = train_from_url(SMALL_NETWORK_URL).main_result.run.params[:, 0, 0]
    expect(get_readout(tab)).to_contain_text(f"{format_number(weights[-1])}, with gradient")
    tab.get_player_control("frame").fill("0")
    expect(get_readout(tab)).to_contain_text(f"{format_number(weights[0])}, with gradient")
    mouse.move(700, 20)
    expect(get_readout(tab)).to_have_text("")
    assert tab.sent_message_count == initial_message_count


def test_tap_selects_edge_and_second_tap_edits_it(open_app):
    tab = open_app(
        SMALL_NETWORK_URL, viewport={"width": 390, "height": 900}, has_touch=True, is_mobile=True
    )
    tap = tab.page.touchscreen.tap
    tab.chart.locator(".pager_marks path").tap()
    tap(*tab.get_target_position("Add a unit to layer 1"))  # this only reveals the buttons
    tap(*tab.get_target_position("Output of unit 1 of layer 1"))
    expect(get_readout(tab)).to_contain_text("Output of unit 1 of layer 1")
    tap(*tab.get_target_position(EDGE_NAME))
    expect(get_readout(tab)).to_contain_text(EDGE_NAME)
    tab.wait_until_idle()
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    tap(*tab.get_target_position(EDGE_NAME))
    tab.get_input("value.1.1.1").fill("1.5")
    tab.get_button("use_value").tap()
    tab.wait_until_idle()
    tap(*tab.get_target_position("Add a unit to layer 1"))
    tab.wait_until_idle()
    assert (get_browser_query(tab)["initial_values"], get_browser_query(tab)["hidden"]) == (
        "1:1:1:1.5",
        "3",
    )


def test_rapid_diagram_clicks_are_all_applied(open_app, high_latency_server):
    tab = open_app(SMALL_NETWORK_URL, high_latency_server)
    position = tab.get_target_position("Add a unit to layer 1")
    for _ in range(4):
        tab.page.mouse.click(*position)
        tab.page.wait_for_timeout(60)
    tab.wait_until_idle()
    for name in ("Add a hidden layer", "Remove a unit from layer 1"):
        tab.page.mouse.click(*tab.get_target_position(name))
        tab.wait_until_idle()
    assert get_browser_query(tab)["hidden"] == "5-6"


def test_click_is_applied_if_chart_changes_during_press(open_app, high_latency_server):
    tab = open_app(SMALL_NETWORK_URL, high_latency_server)
    x, y = tab.get_target_position("Add a unit to layer 1")
    slider = tab.get_slider("hidden.width")
    tab.page.mouse.move(x + 8, y + 8)  # inside the button, outside its plus sign
    slider.press("ArrowRight")
    tab.page.mouse.down()
    expect(tab.chart).to_contain_text("3 units")
    tab.page.mouse.up()
    expect(tab.chart).to_contain_text("4 units")


def test_keyboard_reads_and_changes_diagram(open_app):
    tab = open_app(SMALL_NETWORK_URL)
    narration, keyboard = tab.page.locator("#player-narration"), tab.page.keyboard
    tab.get_player_control("menu").focus()
    for key in ("Tab", "Tab", "Enter", "Enter", "Enter"):
        keyboard.press(key)
    expect(narration).to_contain_text("Output of unit 1 of layer 1. From ")
    expect(tab.chart).not_to_contain_text("Training accuracy")  # the unit's map replaces it
    for _ in range(4):
        keyboard.press("Enter")
    weight = train_from_url(SMALL_NETWORK_URL).main_result.run.params[-1, 0, 0]
    expect(narration).to_contain_text(f"{EDGE_NAME}. {format_number(weight)}, with gradient")
    for key in ("Tab", "Tab", "Enter"):
        keyboard.press(key)
    expect(tab.get_input("value.1.1.1")).to_be_focused()
    keyboard.press("Escape")
    tab.wait_until_idle()
    tab.get_player_control("previous_target").press("Enter")
    expect(narration).to_contain_text("Add a hidden layer")
    for key in ("Tab", "Enter"):
        keyboard.press(key)
    tab.page.wait_for_url("**hidden=2-2&**")


def test_bias_is_editable_by_keyboard(open_app):
    tab = open_app("mlp_fitting?steps=20&view=network")
    keyboard = tab.page.keyboard
    tab.expand_group()
    tab.get_button("set_value").press("Enter")
    source = tab.page.get_by_role("dialog").get_by_role("combobox").nth(1)
    expect(tab.get_input("value.1.1.1")).to_be_focused()
    source.focus()
    keyboard.press("ControlOrMeta+a")
    keyboard.type("bias")
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    tab.get_input("value.1.1.0").fill("-3")
    keyboard.press("Enter")
    tab.wait_until_idle()
    assert get_browser_query(tab)["initial_values"] == "1:1:0:-3"


def test_playground_defaults_need_only_the_main_controls(open_app):
    tab = open_app("classifier_2d")
    tab.get_control("shape").get_by_role("img", name=SHAPES["circles"].label).click()
    tab.wait_until_idle()
    tab.page.mouse.click(*tab.get_target_position("Remove a unit from layer 2"))
    tab.get_input("test_share.typed").fill("0.5")
    tab.get_input("test_share.typed").press("Enter")
    tab.wait_until_idle()
    expected = {"shape": "circles", "hidden": "4-2", "activation": "tanh", "test_share": "0.5"}
    assert expected.items() <= get_browser_query(tab).items()


def test_backpropagation_plays_in_presenter_view(open_app):
    tab = open_app("mlp_fitting?optimizer=gd&steps=9&view=backprop&present=1")
    frame_texts = []
    for _ in range(8):
        frame_texts.append(tab.chart.text_content())
        tab.get_player_control("forward").click()
        tab.page.wait_for_timeout(100)
    stages = [
        "The inputs",
        "Forward, to layer 1",
        "Forward, to the output",
        "L = (z − y)²",
        "Back, from the loss",
        "Back, to layer 1",
        "Each weight's gradient",
        "The weights move",
    ]
    assert all(stage in text for stage, text in zip(stages, frame_texts, strict=True))
    assert "…" not in "".join(frame_texts)


def test_deep_network_buttons_do_not_overlap(open_app):
    tab = open_app("mlp_fitting?hidden=2-2-2-2-2-2-2-2-2-2&steps=5&view=network")
    tab.page.mouse.click(*tab.get_target_position("Add a unit to layer 4"))
    tab.wait_until_idle()
    tab.page.mouse.click(*tab.get_target_position("Remove a unit from layer 6"))
    tab.wait_until_idle()
    assert get_browser_query(tab)["hidden"] == "2-2-2-3-2-1-2-2-2-2"


def test_output_layer_value_survives_added_layer(open_app):
    tab = open_app(SMALL_NETWORK_URL)
    tab.page.mouse.click(*tab.get_target_position("Bias of B"))
    tab.get_input("value.0.2.0").fill("5")
    tab.get_button("use_value").click()
    tab.wait_until_idle()
    tab.page.mouse.click(*tab.get_target_position("Add a hidden layer"))
    tab.wait_until_idle()
    expect(tab.chart).to_contain_text("Set by hand")
    tab.get_player_control("frame").fill("0")
    tab.page.mouse.move(*tab.get_target_position("Bias of B"))
    expect(get_readout(tab)).to_contain_text("B5, with gradient")


@pytest.mark.parametrize("return_method", ["previous", "menu", "browser"])
def test_custom_settings_are_restored_after_next_preset(open_app, return_method):
    tab = open_app("classifier_2d")
    tab.get_control("shape").get_by_role("img", name=SHAPES["spirals"].label).click()
    tab.wait_until_idle()
    custom_query = get_browser_query(tab)
    tab.get_button("next").click()
    tab.wait_until_idle()
    assert get_browser_query(tab)["shape"] != "spirals"
    if return_method == "previous":
        tab.get_button("previous").click()
    elif return_method == "browser":
        tab.page.go_back()
    else:
        tab.get_button("preset").click()
        tab.page.get_by_role("menuitem", name="Back to your own settings").click()
    tab.wait_until_idle()
    assert get_browser_query(tab) == custom_query
