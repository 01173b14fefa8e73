"""The search for a fix runs after the rest of the page has rendered."""

import re

from playwright.sync_api import expect
from pytest import approx

from tests.support.browser_actions import get_browser_query

SLOW_FIX_SEARCH_URL = "mlp_fitting?start=zero&steps=49000"


def test_page_renders_during_fix_search_and_fix_gives_predicted_loss(open_app):
    tab = open_app("mlp_fitting?steps=5")
    # Assert on message order, because each state's duration depends on the machine's speed.
    received = bytearray()
    tab.page.on("websocket", lambda websocket: websocket.on("framereceived", received.extend))
    tab.page.goto(f"{tab.server.url}/{SLOW_FIX_SEARCH_URL}")
    expect(tab.get_button("fix")).to_be_visible(timeout=120_000)
    markers = [b"mlp_fitting.player", b"Trying fixes", b"mlp_fitting.tab", b"mlp_fitting.fix"]
    assert sorted(markers, key=received.index) == markers

    predicted_loss = float(re.search(r"is then ([\d.]+),", tab.main.inner_text())[1])
    tab.get_button("fix").click()
    tab.wait_until_idle()
    assert get_browser_query(tab)["start"] == "good"
    assert float(tab.get_metrics()["Loss"]) == approx(predicted_loss, rel=0.01)
    expect(tab.main.locator(".st-key-advice, .st-key-advice_pending")).to_have_count(0)
