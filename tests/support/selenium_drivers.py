"""Chromium and Firefox under Selenium, since Playwright cannot drive a stock Firefox."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.harness import TIMEOUT_SECONDS, find_browser

DISCARD_PORT = 9  # used as the proxy on loopback, so that every external request fails


@contextmanager
def start_webdriver(name, download_directory=""):
    """Yield a headless "chromium" or "firefox" that can reach only loopback.

    If the browser or its driver is missing, fail in CI and skip the test elsewhere.
    """
    browser_path = find_browser() if name == "chromium" else shutil.which(name)
    driver_path = shutil.which("chromedriver" if name == "chromium" else "geckodriver")
    if not (browser_path and driver_path):
        message = f"No {name} with its driver on PATH."
        pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)
    if name == "chromium":
        options, driver_class, service_class = (
            webdriver.ChromeOptions(),
            webdriver.Chrome,
            webdriver.ChromeService,
        )
        flags = [
            "--disable-gpu",
            "--force-prefers-reduced-motion",
            f"--proxy-server=127.0.0.1:{DISCARD_PORT}",
        ]
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    else:
        options, driver_class, service_class = (
            webdriver.FirefoxOptions(),
            webdriver.Firefox,
            webdriver.FirefoxService,
        )
        flags = []
        options.set_preference("ui.prefersReducedMotion", 1)
        options.set_preference("browser.download.folderList", 2)  # use browser.download.dir
        options.set_preference("browser.download.dir", str(download_directory))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        proxy = f"127.0.0.1:{DISCARD_PORT}"
        options.proxy = webdriver.Proxy(
            {"proxyType": "manual", "httpProxy": proxy, "sslProxy": proxy}
        )
    options.binary_location = os.path.realpath(browser_path)
    for flag in ("--headless", *flags):
        options.add_argument(flag)
    with driver_class(options=options, service=service_class(driver_path)) as browser:
        browser.set_window_size(1500, 1100)
        yield browser


class SeleniumTab:
    """A Selenium page on which every CSS selector is relative to the selector `scope`."""

    def __init__(self, browser, scope):
        self.browser, self.scope = browser, scope

    def find_elements(self, selector):
        """Return the elements that match `selector`, without waiting."""
        return self.browser.find_elements("css selector", f"{self.scope} {selector}")

    def wait_until(self, condition):
        """Poll `condition` and return its first truthy result, or raise `TimeoutException`."""
        return WebDriverWait(
            self.browser, TIMEOUT_SECONDS, 0.05, [StaleElementReferenceException]
        ).until(lambda _: condition())

    def wait_for_element(self, selector):
        """Wait for an element that matches `selector`, and return the first."""
        return self.wait_until(lambda: self.find_elements(selector))[0]

    def get_texts(self, selector):
        """Return the text content of each element that matches `selector`."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        )
        return self.browser.execute_script(script, f"{self.scope} {selector}")

    def wait_for_chart_text(self, expected_text):
        """Wait until a text mark of the chart contains `expected_text`."""
        self.wait_until(lambda: any(expected_text in text for text in self.get_texts("svg text")))

    def press_keys(self, *keys):
        """Send `keys` to the focused element."""
        ActionChains(self.browser).send_keys(*keys).perform()
