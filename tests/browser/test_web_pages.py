"""Exported pages, with no network, in Chromium and in Firefox."""

from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains, Keys

from pages.entry import command
from pages.lessons.serialisation import serialise_lesson
from tests.support.experiments import get_headline_metrics
from tests.support.lessons import SAMPLE_LECTURE, compute_line_loss
from tests.support.selenium_drivers import SeleniumTab, start_webdriver

INJECTION_TEXT = (
    "</script><img src=x onerror=document.title='run'> **b** [l](http://x.example) &amp;"
)
NETWORK_URL = "classifier_2d?view=network&hidden=4-3&epochs=40&test_share=0.3"


class ExportTab(SeleniumTab):
    """A tab that exports pages to `output_directory` and opens them from there."""

    def __init__(self, browser, output_directory):
        super().__init__(browser, ".sheet:not([hidden])")
        self.output_directory = output_directory

    def open_export(self, source, *options, iframe_style=None):
        """Export `source`, a link or a lesson file, and open it.

        If `iframe_style` is given, open it in a sandboxed iframe with that CSS.
        """
        page_path = self.output_directory / "page.html"
        command.main(["export", str(source), str(page_path), *map(str, options)])
        if iframe_style:
            page_path = self.output_directory / "course.html"
            attributes = f'sandbox="allow-scripts" style="border: 0; {iframe_style}"'
            page_path.write_text(f'<iframe src="page.html" {attributes}></iframe>')
        self.browser.get(page_path.as_uri())
        if iframe_style:
            self.browser.switch_to.frame(0)
        self.wait_for_element("svg.marks .key_marks text")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def selenium_browser(request):
    """Yield Chromium and then Firefox, under Selenium."""
    with start_webdriver(request.param) as browser:
        yield browser


@pytest.fixture
def tab(selenium_browser, tmp_path):
    """Return an `ExportTab` that writes to `tmp_path`."""
    return ExportTab(selenium_browser, tmp_path)


@pytest.mark.parametrize("size", [(800, 600), (360, 640), (640, 360), (1400, 790)], ids=str)
def test_page_fits_iframe_and_plays(tab, size):
    tab.open_export(NETWORK_URL, iframe_style="width: {}px; height: {}px".format(*size))
    tab.wait_for_chart_text("Epoch 40")
    script = """const play = document.querySelector('[name=play]').getBoundingClientRect();
        const page = document.documentElement;
        return [play.bottom <= innerHeight, page.scrollWidth <= page.clientWidth,
                document.querySelector('svg.marks').getBoundingClientRect().width / innerWidth]"""
    is_in_view, fits_width, width_fraction = tab.browser.execute_script(script)
    assert is_in_view and fits_width and width_fraction > 0.88
    metrics = dict(zip(tab.get_texts("dt"), tab.get_texts("dd"), strict=True))
    assert metrics == get_headline_metrics(NETWORK_URL)
    tab.wait_for_element("[name=play]").click()
    tab.wait_until(lambda: "Epoch 40" not in tab.get_texts("svg text"))
    tab.wait_for_chart_text("Epoch 40")


def test_unit_hover_works_and_server_controls_are_absent(tab):
    tab.open_export(NETWORK_URL)
    (unit, *_) = tab.find_elements(".box_target_marks > *")
    ActionChains(tab.browser).move_to_element(unit).perform()
    tab.wait_for_element(".readout_marks text")
    assert "+" not in tab.get_texts("svg text")
    assert not tab.find_elements("[name=download], [name=longer]")


def test_lesson_supports_clicker_quiz_pin_sweep_and_3d(tab, tmp_path):
    (tmp_path / "lesson.json").write_bytes(serialise_lesson(SAMPLE_LECTURE))
    tab.open_export(tmp_path / "lesson.json", iframe_style="width: 1000px; height: 700px")
    tab.wait_for_element("h1").click()
    assert (
        not tab.find_elements("[name=play]") and not tab.wait_for_element(".result").is_displayed()
    )
    tab.press_keys(Keys.PAGE_DOWN)
    tab.wait_for_element("[name=back]").click()
    tab.wait_for_chart_text(f"Pinned: loss {compute_line_loss(0.01, 2):.3g}")
    tab.press_keys(Keys.PAGE_DOWN)
    tab.wait_for_chart_text("Learning rate = 0.09")
    tab.wait_for_element("[name=frame]").send_keys(Keys.HOME)
    tab.wait_for_chart_text("Learning rate = 0.01")

    def get_wireframe_html():
        return tab.browser.execute_script(
            "return document.querySelector('svg .mark-line path').outerHTML"
        )

    before, chart = get_wireframe_html(), tab.wait_for_element("svg.marks")
    drag = ActionChains(tab.browser).move_to_element_with_offset(chart, -300, 0)
    drag.click_and_hold().move_by_offset(40, 0).move_by_offset(40, 10).release().perform()
    tab.wait_until(lambda: get_wireframe_html() != before)
    tab.press_keys(Keys.PAGE_UP)
    tab.wait_for_chart_text("Pinned")


@pytest.mark.parametrize(("scheme", "text_colour"), [("light", "#1f2430"), ("dark", "#f2f2f0")])
def test_page_follows_colour_scheme(tab, scheme, text_colour):
    tab.open_export(
        "cost_landscape", iframe_style=f"width: 800px; height: 600px; color-scheme: {scheme}"
    )
    assert tab.wait_for_element(".key_marks text").get_attribute("fill") == text_colour


def test_user_text_is_escaped(tab, tmp_path):
    step = replace(SAMPLE_LECTURE.steps[1], notes=INJECTION_TEXT).with_view_options(
        ask=INJECTION_TEXT
    )
    (tmp_path / "lesson.json").write_bytes(
        serialise_lesson(replace(SAMPLE_LECTURE, title=INJECTION_TEXT[:80], steps=(step,)))
    )
    tab.open_export(tmp_path / "lesson.json")
    assert tab.get_texts("h1") == tab.get_texts(".notes") == [INJECTION_TEXT]

    name = "</script><img src=x>**b**"
    rows = "".join(f"{i},{i % 7},{name if i < 15 else 'other'}\n" for i in range(30))
    (tmp_path / "t.csv").write_text(f"{name},b,kind\n{rows}")
    tab.open_export("generalisation", "--data", tmp_path / "t.csv", "--target", "kind")
    tab.wait_for_chart_text("</script>")
    assert name in tab.get_texts("footer")[0]
    assert not tab.find_elements("img") and tab.browser.title != "run"
