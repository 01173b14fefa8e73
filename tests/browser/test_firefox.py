"""The player, links and downloads of the live app, in Firefox."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys

from tests.support.lessons import SAMPLE_ASSIGNMENT, build_sample_lesson_url, compute_line_loss
from tests.support.selenium_drivers import SeleniumTab, start_webdriver


@pytest.fixture(scope="module")
def download_directory(tmp_path_factory):
    """Return the directory in which Firefox saves downloads."""
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(download_directory):
    """Yield Firefox under Selenium."""
    with start_webdriver("firefox", download_directory) as browser:
        yield browser


@pytest.fixture
def open_tab(firefox, warm_server):
    """Return a function that opens a path of the app and waits until the page has rendered."""

    def open_tab(path):
        firefox.get(f"{warm_server.url}/{path}")
        tab = SeleniumTab(firefox, "body")
        tab.wait_for_element(".key_marks text")
        tab.wait_for_element('[role="tab"]')
        tab.wait_for_element('[data-test-script-state="notRunning"]')
        return tab

    return open_tab


def get_query(tab):
    """Return the query parameters of the tab's current URL."""
    return dict(parse_qsl(urlsplit(tab.browser.current_url).query, keep_blank_values=True))


def click_element(tab, selector):
    """Click the first visible element that matches `selector`, waiting until there is one."""

    def try_click():
        visible_elements = [
            element for element in tab.find_elements(selector) if element.is_displayed()
        ]
        return visible_elements and visible_elements[0].click() is None

    tab.wait_until(try_click)


def click_menu_item(tab, name):
    """Open the player's menu, and click its button `name`."""
    click_element(tab, "label:has([name=menu])")
    click_element(tab, f"[name={name}]")


def test_player_steps_and_plays(open_tab):
    tab = open_tab("cost_landscape?rate=0.05&steps=12")
    click_element(tab, "[name=back]")
    tab.wait_for_chart_text("Step 11")
    tab.wait_for_element("[name=frame]").send_keys(Keys.HOME, Keys.RIGHT)
    tab.wait_for_chart_text(f"Gradient descent: loss {compute_line_loss(0.05, 1):.3g}")
    click_element(tab, "[name=play]")
    tab.wait_for_chart_text("Step 12")


def test_sweep_slider_value_is_applied(open_tab):
    tab = open_tab("cost_landscape?rate=0.05&sweep=rate&sweep_range=0.02,0.2")
    tab.wait_for_element("[name=frame]").send_keys(Keys.END)
    tab.wait_for_chart_text("Learning rate = 0.2")
    click_menu_item(tab, "use_value")
    tab.wait_until(lambda: (get_query(tab)["rate"], get_query(tab)["sweep"]) == ("0.2", "none"))


def test_chart_click_sets_start(open_tab):
    tab = open_tab("cost_landscape?surface=ravine&x0=4&y0=2")
    panel = tab.wait_for_element("svg.marks image")
    ActionChains(tab.browser).move_to_element(panel).click().perform()
    tab.wait_until(
        lambda: abs(float(get_query(tab)["x0"])) + abs(float(get_query(tab)["y0"])) < 0.2
    )


def test_url_tracks_change_and_back_reverts_it(open_tab):
    tab = open_tab("cost_landscape?rate=0.05&steps=1")

    def wait_for_loss(rate):
        expected = f"to {compute_line_loss(rate, 1):.3g} in"
        tab.wait_until(lambda: expected in "".join(tab.get_texts(".st-key-result")))

    tab.wait_for_element('[class*="st-key-number_rate"] [type=range]').send_keys(Keys.RIGHT)
    wait_for_loss(0.06)
    tab.wait_until(lambda: get_query(tab)["rate"] == "0.06")
    tab.browser.back()
    wait_for_loss(0.05)


def test_lesson_link_opens_and_accepts_clicker_keys(open_tab):
    tab = open_tab(
        build_sample_lesson_url(SAMPLE_ASSIGNMENT, {"1.rate": "0.107"}, app="").lstrip("/")
    )
    assert "Goal met" in tab.get_texts(".st-key-goal")[0]
    tab.press_keys(Keys.PAGE_DOWN)
    tab.wait_for_chart_text("Epoch 500")


def test_png_and_csv_are_downloaded(open_tab, download_directory):
    tab = open_tab("cost_landscape?rate=0.05&steps=3")
    click_menu_item(tab, "download")
    click_element(tab, '[class*="-png"] button')
    image_path = download_directory / "cost_landscape_frame_3.png"
    tab.wait_until(
        lambda: (
            image_path.exists()
            and image_path.stat().st_size
            and not tab.find_elements("[role=dialog]")
        )
    )
    assert Image.open(image_path).width > 2000
    click_menu_item(tab, "download")
    click_element(tab, '[class*="history-csv"] button')
    csv_path = download_directory / "cost_landscape_history.csv"
    tab.wait_until(lambda: csv_path.exists() and csv_path.stat().st_size)
    assert len(csv_path.read_text().splitlines()) == 1 + 4
