"""The export time, load time and size of GIFs and HTML pages, and the latency of lesson steps."""

import io
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from PIL import Image
from playwright.sync_api import Browser

from benchmarks import memory
from benchmarks.browser_speed import open_browser_tab, time_repaint
from benchmarks.server_speed import LARGE_EXPERIMENT_URLS
from benchmarks.tables import format_milliseconds, print_table
from pages.charts.player import ViewState
from pages.exports.converter import export_chart_image, get_vega_bundle
from pages.exports.html.pages import build_experiment_html
from pages.lessons import serialisation
from pages.lessons.serialisation import parse_step_url
from pages.runtime.scheduler import SCHEDULER
from pages.sweeps.runner import get_chart_data
from pages.topics import TOPIC_SLUGS, TOPICS, load_builtin_lessons
from tests.support.harness import launch_browser, start_server

URLS = (
    *TOPIC_SLUGS,
    "classifier_2d?view=network&hidden=4-3&epochs=200&sweep=rate",
    *LARGE_EXPERIMENT_URLS,
)
_READING_SECONDS = 4  # time spent on each lesson step


def time_page_load(browser: Browser, html_path: Path) -> float:
    """Return the seconds from opening `html_path` offline until its legend is drawn."""
    with browser.new_context(viewport={"width": 800, "height": 600}, offline=True) as context:
        page = context.new_page()
        page.goto(html_path.as_uri(), wait_until="commit")
        draw_time = page.wait_for_function(
            "document.querySelector('.key_marks text') && performance.now()"
        )
        return float(draw_time.json_value()) / 1000


def measure_exports(browser: Browser, output_directory: Path) -> Iterator[list[object]]:
    """Yield a row of sizes, durations and memory for the HTML and GIF exports of each of `URLS`."""
    get_vega_bundle()  # built once per process, so exclude it from the timings
    for url in URLS:
        step = parse_step_url(url, TOPICS)
        chart_data = get_chart_data(step.build_chart_request())
        html_path = output_directory / "page.html"
        html_path.write_text(
            build_experiment_html(step, step.build_chart_request(), ""), encoding="utf-8"
        )
        load_seconds = median(time_page_load(browser, html_path) for _ in range(3))
        SCHEDULER.workers.stop_idle_workers()
        start_time = time.perf_counter()
        with memory.monitor_memory(os.getpid(), name_filter="python") as samples:
            gif = export_chart_image(chart_data, "gif", ViewState(0))
        seconds = time.perf_counter() - start_time
        frame_count = Image.open(io.BytesIO(gif)).n_frames  # type: ignore[attr-defined]
        sizes = (f"{size / 1e6:.1f} MB" for size in (html_path.stat().st_size, len(gif)))
        yield [
            f"`{url[:40]}`",
            next(sizes),
            format_milliseconds(load_seconds),
            frame_count,
            f"{seconds:.1f} s",
            next(sizes),
            f"{max(samples) - samples[0]:.0f} MB",
        ]


def measure_lesson_steps(browser: Browser) -> Iterator[list[object]]:
    """Yield a row of repaint latencies for clicker presses through each topic's demo lesson."""
    with start_server() as server:
        for slug in TOPIC_SLUGS:
            lesson = load_builtin_lessons()[f"{slug}_demo"]
            tab = open_browser_tab(browser, server)
            durations = []
            tab.open_url(serialisation.build_lesson_url(server.url, lesson))
            press_count = (
                len(lesson.steps) - 1 + sum(step.link.view_options.quiz for step in lesson.steps)
            )
            for _ in range(press_count):
                time.sleep(_READING_SECONDS)
                durations.append(time_repaint(tab, lambda: tab.page.keyboard.press("PageDown")))  # noqa: B023
            tab.page.context.close()
            yield [
                lesson.title,
                press_count,
                format_milliseconds(median(durations)),
                format_milliseconds(max(durations)),
            ]


def main() -> None:
    """Print the tables of exports and of lesson steps."""
    with launch_browser() as browser, tempfile.TemporaryDirectory() as output_directory:
        headings = ["Link", "HTML", "First picture", "GIF's frames", "Made in", "GIF", "Memory"]
        print_table("Files", headings, measure_exports(browser, Path(output_directory)))
        print_table(
            "Lessons, by clicker",
            ["Lesson", "Presses", "Median", "Slowest"],
            measure_lesson_steps(browser),
        )


if __name__ == "__main__":
    main()
