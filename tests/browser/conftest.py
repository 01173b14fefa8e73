"""Fixtures for the browser tests: one Chromium, one server, and a new context for each tab."""

import os

import pytest
from playwright.sync_api import expect

from tests.support.harness import (
    TIMEOUT_SECONDS,
    BrowserTab,
    find_browser,
    launch_browser,
    start_server,
)
from tests.support.slow_link import start_latency_proxy

expect.set_options(timeout=1000 * TIMEOUT_SECONDS)


@pytest.fixture(scope="session")
def browser():
    """Yield Chromium. If it is missing, fail in CI and skip the test elsewhere."""
    if not find_browser():
        message = "No Chromium or Chrome on PATH, so the browser tests cannot run."
        pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def warm_server(browser):
    """Yield the app server that the tests share."""
    with start_server() as server:
        yield server


@pytest.fixture(scope="session")
def high_latency_server(warm_server):
    """Yield `warm_server` behind a proxy that adds a round trip of 300 ms."""
    with start_latency_proxy(warm_server, 0.3) as server:
        yield server


@pytest.fixture
def open_app(browser, warm_server):
    """Yield a function that opens a URL in a new `BrowserTab`.

    A console error, an external request or a server traceback fails the test.
    """
    contexts, errors = [], []

    def open_tab(url, server=warm_server, allow_disconnect=False, cookies=(), **options):
        # With reduced motion, a preset opens on its last frame instead of playing.
        default_options = {"viewport": {"width": 1366, "height": 768}, "reduced_motion": "reduce"}
        context = browser.new_context(**{**default_options, **options})
        context.add_cookies(cookies)
        contexts.append(context)
        page = context.new_page()

        def on_console(message):
            # On a deep link, Streamlit probes the page's path first to find its base path.
            is_expected = allow_disconnect or "/_stcore/" in message.location["url"]
            if message.type == "error" and not is_expected:
                errors.append(message.text)

        def on_request(request):
            if not request.url.startswith((server.url, "data:", "blob:")):
                errors.append(f"outside request: {request.url}")

        page.on("console", on_console)
        page.on("request", on_request)
        page.on("pageerror", lambda error: errors.append(str(error)))
        tab = BrowserTab(page, server)
        tab.open_url(url)
        return tab

    log_offset = len(warm_server.log_path.read_text())
    yield open_tab
    for context in contexts:
        context.close()
    assert not errors
    assert "Traceback" not in warm_server.log_path.read_text()[log_offset:]
