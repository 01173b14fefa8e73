"""Input that arrives faster than the server responds, over a high-latency connection."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from pages.settings.field import ControlGroup
from tests.support.browser_actions import click_tick_crossing, get_browser_query
from tests.support.client import WebSocketClient
from tests.support.harness import find_free_port, start_server
from tests.support.slow_link import start_latency_proxy


def get_slider_text(tab, name):
    """Return the value that the slider `name` displays, without thousands separators."""
    return tab.get_slider(name).get_attribute("aria-valuetext").replace(",", "")


@pytest.mark.parametrize("seed", range(2))
def test_rapid_key_presses_each_add_a_layer(open_app, high_latency_server, seed):
    tab, rng = open_app("mlp_fitting?steps=200", high_latency_server), random.Random(seed)
    tab.get_slider("hidden.depth").focus()
    for _ in range(9):
        tab.page.keyboard.press("ArrowRight")
        tab.page.wait_for_timeout(rng.uniform(100, 400))
    tab.wait_until_idle()
    assert get_browser_query(tab)["hidden"] == "-".join("4" * 10)


def test_key_repeat_keeps_slider_and_run_in_sync(open_app, high_latency_server):
    tab = open_app("cost_landscape?steps=11", high_latency_server)
    tab.get_slider("steps").focus()
    for key, press_count in (("ArrowRight", 24), ("ArrowLeft", 3)):
        for _ in range(press_count):
            tab.page.keyboard.press(key)
            tab.page.wait_for_timeout(35)
    tab.wait_until_idle()
    assert get_slider_text(tab, "steps") == get_browser_query(tab)["steps"] == "800"  # 21 ticks up
    expect(tab.main).to_contain_text("in 800 steps")


def test_chart_is_restored_when_browser_cache_entry_expires(open_app, warm_server):
    with start_latency_proxy(warm_server, 1.5) as server:
        tab = open_app("cost_landscape?steps=11", server)
        initial_metrics, number_input = tab.get_metrics(), tab.get_input("steps.typed")
        number_input.fill("12")
        number_input.press("Enter")
        tab.wait_until_idle()
        for steps in ("13", "11"):  # the server responds to 13 before it receives 11
            number_input.fill(steps)
            number_input.press("Enter")
            tab.page.wait_for_timeout(900)
        tab.wait_until_idle()
        assert (get_browser_query(tab)["steps"], tab.get_metrics()) == ("11", initial_metrics)


def test_unchanged_chart_is_not_resent(open_app):
    tab = open_app("classifier_2d")
    initial_byte_count = tab.received_byte_count
    tab.open_tab("figures")
    assert tab.received_byte_count - initial_byte_count < initial_byte_count / 5


def test_slider_change_during_preset_load_is_applied(open_app, high_latency_server):
    tab = open_app("cost_landscape?v=1", high_latency_server)
    slider = tab.get_slider("steps")
    tab.open_preset_option("too_fast").click()
    slider.press("ArrowRight")
    tab.wait_until_idle()
    assert (get_browser_query(tab)["rate"], get_browser_query(tab)["steps"]) == ("0.25", "120")
    assert (get_slider_text(tab, "rate"), get_slider_text(tab, "steps")) == ("0.25", "120")


def test_uncommitted_formula_survives_chart_click(open_app, high_latency_server):
    tab = open_app("cost_landscape?surface=formula&x0=1&y0=1", high_latency_server)
    tab.get_input("formula").fill("x^2 + 3*y^2")
    click_tick_crossing(tab, "2", "−2", delay=100)
    assert get_browser_query(tab)["formula"] == "x^2 + 3*y^2"
    assert [float(get_browser_query(tab)[name]) for name in ("x0", "y0")] == pytest.approx(
        [2, -2], abs=0.08
    )


def test_weights_grid_accepts_consecutive_edits(open_app, high_latency_server):
    tab = open_app("mlp_fitting?steps=20", high_latency_server)
    tab.open_tab("weights")
    grid, keyboard = tab.main.locator(".dvn-scroller"), tab.page.keyboard
    grid.scroll_into_view_if_needed()
    grid.click(position={"x": grid.bounding_box()["width"] / 2, "y": 52})
    tab.wait_until_idle()
    for text in ("7.25", "1e-3", "ten", "-2"):
        keyboard.type(text, delay=200)
        keyboard.press("Enter")
        tab.wait_until_idle()
    assert get_browser_query(tab)["weights"].startswith("7.25,0.001,-5,-2,-5,0")
    expect(tab.main).to_contain_text("“ten” is not a number")
    assert open_app(tab.page.url, high_latency_server).get_metrics() == tab.get_metrics()


def test_double_click_removes_one_comparison_run(open_app, high_latency_server):
    tab = open_app("gd_variants?rivals=gd:0.001:0,gd:5e-05:0", high_latency_server)
    tab.expand_group(ControlGroup.COMPARE)
    tab.get_button("rivals.0.of_2.remove").dblclick(delay=60)
    tab.wait_until_idle()
    assert get_browser_query(tab)["rivals"] == "gd:5e-05:0"


def test_preset_clears_rejected_number(open_app):
    tab = open_app("gd_variants?rate=0.05")
    number_input = tab.get_input("rate.typed")
    number_input.fill("0")
    number_input.press("Enter")
    tab.choose_preset("stochastic")
    expect(number_input).to_have_value("0.05")


def test_full_batch_input_displays_all(open_app):
    tab = open_app("gd_variants?batch=0")

    def get_overlay_text():
        return tab.get_control("batch.typed").evaluate(
            "(box) => getComputedStyle(box, '::after').content"
        )

    assert get_overlay_text() == '"all"'
    for typed, expected in (("10", "none"), ("0", '"all"')):
        tab.get_input("batch.typed").fill(typed)
        tab.get_input("batch.typed").blur()
        tab.wait_until_idle()
        assert (get_browser_query(tab)["batch"], get_overlay_text()) == (typed, expected)


def test_copied_link_includes_uncommitted_question(open_app, high_latency_server):
    permissions = ["clipboard-read", "clipboard-write"]
    tab = open_app("cost_landscape?v=1", high_latency_server, permissions=permissions)
    tab.open_tab("class")
    tab.toggle_control("class_link.quiz")
    tab.get_input("class_link.ask").fill("Why & when? ")
    tab.page.locator(".st-key-guarded_class_link pre").hover()
    tab.page.locator(".st-key-guarded_class_link").get_by_role("button", name="Copy").click()
    tab.wait_until_idle()
    copied_query = parse_qs(urlsplit(tab.page.evaluate("navigator.clipboard.readText()")).query)
    assert (copied_query["ask"], copied_query["quiz"]) == (["Why & when?"], ["1"])


def test_first_change_after_server_restart_is_applied(open_app):
    port = find_free_port()
    with start_server(port=port) as server:
        tab = open_app("cost_landscape?surface=himmelblau", server, allow_disconnect=True)
        click_tick_crossing(tab, "2", "−4")
        tab.choose_preset("too_fast")  # gives the sliders new widget keys
        tab.get_slider("rate").press("ArrowLeft")
        tab.wait_until_idle()
    tab.page.wait_for_timeout(5000)  # until the click has expired
    with start_server(port=port):
        expect(tab.page.get_by_test_id("stApp")).to_have_attribute(
            "data-test-connection-state", "CONNECTED"
        )
        tab.get_slider("rate").press("ArrowLeft")
        tab.page.wait_for_url("**rate=0.15&**")
        tab.wait_until_idle()
        assert (get_slider_text(tab, "rate"), get_browser_query(tab)["x0"]) == ("0.15", "1.5")
        assert tab.get_metrics()["W"] == "1"


@pytest.mark.parametrize("menu", ["sweep", "optimizer"])
def test_stale_menu_option_is_ignored(warm_server, menu):
    async def get_chart_ids():
        client = await WebSocketClient.connect(warm_server)
        await client.open_page("gd_variants")
        await client.expand_group(ControlGroup.MAIN)
        before = client.chart_id
        await client.set_value(menu, "An entry that has been renamed")
        await client.socket.close()
        return before, client.chart_id

    with ThreadPoolExecutor(1) as executor:  # Playwright's event loop occupies this thread
        before, after = executor.submit(asyncio.run, get_chart_ids()).result()
    assert after == before
