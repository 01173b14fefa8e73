"""A real server on loopback and a real browser, for the benchmarks and the browser tests."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, WebSocket, sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from pages.settings import links
from pages.settings.field import ControlGroup
from pages.topics import TOPICS
from pages.ui.page import FIGURES_TAB_ID, SUMMARY_TAB_LABELS, get_page_tabs

PROJECT_ROOT = Path(__file__).parents[2]
STREAMLIT_COMMAND = (
    sys.executable,
    "-m",
    "streamlit",
    "run",
    str(PROJECT_ROOT / "streamlit_app.py"),
)
# The headless shell is preferred: it loads a page with a quarter less processor time.
BROWSERS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
)
TIMEOUT_SECONDS = 90  # long enough for a heavily loaded machine


@dataclass(frozen=True)
class AppServer:
    """A running app server. `round_trip_seconds` is the latency that a proxy adds, if any."""

    url: str
    pid: int
    log_path: Path
    round_trip_seconds: float = 0

    @property
    def port(self) -> int:
        """The TCP port of `url`."""
        return int(self.url.rpartition(":")[2])


@contextmanager
def start_server(
    command: Sequence[str] = STREAMLIT_COMMAND,
    working_directory: Path = PROJECT_ROOT,
    port: int = 0,
    precomputes: bool = False,
) -> Iterator[AppServer]:
    """Run `command`, yield the server once it listens, and kill it on exit.

    The server is cold: no page has been opened. If `port` is 0, a free port is used. Unless it
    `precomputes` the presets, it is idle between requests.
    Raise `RuntimeError` if it exits or does not listen within `TIMEOUT_SECONDS`.
    """
    port = port or find_free_port()
    options = [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    with (
        tempfile.TemporaryDirectory() as log_directory,
        (log_path := Path(log_directory, "log")).open("w") as file,
    ):
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        environment["DESCENT_LAB_PRECOMPUTE"] = str(int(precomputes))
        process = subprocess.Popen(
            [*command, *options], cwd=working_directory, env=environment, stdout=file, stderr=file
        )
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start:\n{log_path.read_text()}")
                time.sleep(0.02)
            yield AppServer(f"http://127.0.0.1:{port}", process.pid, log_path)
        finally:
            process.kill()
            process.wait()


def find_free_port() -> int:
    """Return a TCP port that is currently unused on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    """Return whether a server accepts connections on `port` of loopback."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def find_browser() -> str | None:
    """Return the path of the first Chromium or Chrome on PATH, or None."""
    return next(filter(None, map(shutil.which, BROWSERS)), None)


@contextmanager
def launch_browser() -> Iterator[Browser]:
    """Yield a headless Chromium under Playwright, and close it on exit."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=["--disable-gpu"])
        yield browser
        browser.close()


class BrowserTab:
    """A Playwright page on the app. Controls are located by their ids, not by their labels."""

    def __init__(self, page: Page, server: AppServer) -> None:
        self.page, self.server = page, server
        self.sidebar = page.get_by_test_id("stSidebar")
        self.main = page.get_by_test_id("stMain")
        self.chart = page.locator('[class*="st-key-"][class*="_player"] svg.marks')
        self.sent_message_count = self.received_byte_count = 0
        self._is_rerun_pending = False  # requested, and not yet started by the server
        page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page.on("websocket", self._reset_pending_rerun)
        page.on("websocket", lambda websocket: websocket.on("framesent", self._count_sent))
        page.on("websocket", lambda websocket: websocket.on("framereceived", self._count_received))

    def _reset_pending_rerun(self, websocket: WebSocket) -> None:
        self._is_rerun_pending = False

    def _count_sent(self, payload: bytes | str) -> None:
        self.sent_message_count += 1
        if isinstance(payload, bytes) and BackMsg.FromString(payload).HasField("rerun_script"):
            self._is_rerun_pending = True

    def _count_received(self, payload: bytes | str) -> None:
        self.received_byte_count += len(payload)
        if isinstance(payload, bytes) and ForwardMsg.FromString(payload).HasField("new_session"):
            self._is_rerun_pending = False

    def open_url(self, url: str) -> None:
        """Load `url`, absolute or relative to the server, and wait until the page is idle."""
        self.page.goto(url if "://" in url else f"{self.server.url}/{url}")
        self.main.locator("h1").first.wait_for()
        self.wait_until_idle()

    def wait_until_idle(self) -> None:
        """Wait until every requested rerun has finished and the page has rendered it."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            self._wait_until_page_is_idle()
            if not self._is_rerun_pending:
                return
            if time.monotonic() > deadline:
                raise TimeoutError(f"The server started no rerun in {TIMEOUT_SECONDS} s.")

    def _wait_until_page_is_idle(self) -> None:
        """Wait for a period without DOM changes, which must exceed the widgets' debounce delay."""
        self.page.wait_for_function(
            """(quiet) => {
                const app = document.querySelector('[data-testid="stApp"]');
                const loading = '[data-testid="stSkeleton"], .stVegaLiteChart:not(:has(svg))';
                const busy = app.dataset.testScriptState !== 'notRunning'
                    || app.querySelector(loading);
                const state = busy ? Math.random() : app.innerHTML.length;
                if (window.lastState !== state) window.since = Date.now();
                window.lastState = state;
                if (Date.now() - window.since < quiet) return false;
                window.lastState = null;
                return true;
            }""",
            arg=400 + 1000 * self.server.round_trip_seconds,
            polling=50,
        )

    @property
    def slug(self) -> str:
        """The slug of the current page."""
        return links.split_url(self.page.url)[1]

    def get_control(self, name: str) -> Locator:
        """Locate the control with the id `name`. For a setting, open All settings if necessary."""
        css_class = "st-key-" + re.sub(r"[^\w-]", "-", f"{self.slug}.{name}")
        control = self.page.locator(f'[class~="{css_class}"], [class*="{css_class}--"]')
        topic = TOPICS.get(self.slug)
        if (
            topic
            and name.partition(".")[0] in topic.schema.names_by_link_id
            and not control.count()
        ):
            self.expand_group()
        return control

    def get_slider(self, name: str) -> Locator:
        """Locate the slider of the control `name`."""
        return self.get_control(name).get_by_role("slider")

    def get_input(self, name: str) -> Locator:
        """Locate the input or text area of the control `name`."""
        return self.get_control(name).locator("input, textarea")

    def get_button(self, name: str) -> Locator:
        """Locate the first visible button of the control `name`."""
        return self.get_control(name).locator("button:visible").first

    def toggle_control(self, name: str) -> None:
        """Click the checkbox or toggle `name`, without waiting for the rerun."""
        self.get_control(name).locator("label").first.click()

    def get_player_control(self, name: str) -> Locator:
        """Locate a control of the player, such as play, back, forward, frame or menu."""
        return self.page.locator(f'.vega-bindings [name="{name}"]')

    def open_player_menu_item(self, name: str) -> Locator:
        """Open the player's menu, and locate its control `name`, such as speed, pin or download."""
        self.get_player_control("menu").check()
        return self.get_player_control(name)

    def open_preset_option(self, name: str) -> Locator:
        """Open the preset menu, and locate the option for the preset `name`."""
        self.get_button("preset").click()
        label_pattern = re.compile(f"(^|· ){re.escape(TOPICS[self.slug].presets[name].name)}$")
        return self.page.get_by_role("menuitem", name=label_pattern)

    def choose_preset(self, name: str) -> None:
        """Select the preset `name`, and wait until the page is idle."""
        self.open_preset_option(name).click()
        self.wait_until_idle()

    def expand_group(self, group: ControlGroup = ControlGroup.MAIN) -> None:
        """Open All settings and the expander of `group` in it, unless they are open or absent."""
        for name in dict.fromkeys((ControlGroup.MAIN.name, group.name)):
            details = self.sidebar.locator(f'[class*="st-key-fold-"][class*="-{name}"] details')
            if details.count() and details.first.get_attribute("open") is None:
                details.locator("summary").first.click()
                self.wait_until_idle()

    def select_option(self, name: str, option: str) -> None:
        """Select the option labelled `option` in the menu `name`, and wait for the rerun."""
        combobox = self.get_control(name).get_by_role("combobox")
        combobox.scroll_into_view_if_needed()
        self.wait_until_idle()  # scrolling closes an open dropdown
        combobox.click()
        self.page.get_by_role("option", name=option, exact=True).click()
        self.wait_until_idle()

    def get_tab(self, name: str) -> Locator:
        """Locate the topic page's tab with the id `name`."""
        tabs = get_page_tabs(import_module(f"pages.topics.{self.slug}.page").PAGE)
        label = (SUMMARY_TAB_LABELS | {tab.id: tab.label for tab in tabs})[name]
        return self.get_control("tab").get_by_role("tab", name=label, exact=True)

    def open_tab(self, name: str) -> None:
        """Click the topic page's tab with the id `name`, and wait until the page is idle."""
        self.get_tab(name).click()
        self.wait_until_idle()

    def navigate_to_page(self, slug: str) -> None:
        """Click the navigation link to the page `slug`, without waiting for the rerun."""
        self.page.locator(f'a[href$="/{slug}"]:visible').first.click()

    def get_target_position(self, name: str) -> tuple[float, float]:
        """Return the viewport coordinates of the network diagram's unit, edge or button `name`."""
        self.chart.scroll_into_view_if_needed()
        x, y = self.chart.evaluate(
            """(chart, name) => {
                const marks = chart.querySelectorAll('[class*="_target_marks"] > *');
                const box = [...marks].find((mark) => mark.__data__.datum.name == name)
                    .getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2];
            }""",
            name,
        )
        return x, y

    def get_metrics(self) -> dict[str, str]:
        """Open the Figures tab, and return the displayed value of each metric by its label."""
        figures_tab = self.main.get_by_role("tab", name=SUMMARY_TAB_LABELS[FIGURES_TAB_ID])
        if figures_tab.count() and figures_tab.get_attribute("aria-selected") != "true":
            figures_tab.click()
            self.wait_until_idle()
        cards = (
            text.split("\n") for text in self.main.get_by_test_id("stMetric").all_inner_texts()
        )
        return {lines[0]: lines[-1] for lines in cards}

    def get_frame_index(self) -> int:
        """Return the index of the player's current frame."""
        return int(self.get_player_control("frame").input_value())
