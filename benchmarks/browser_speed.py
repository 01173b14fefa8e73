"""Latencies measured in a real browser. `--first` measures only each topic's first preset."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median

from playwright.sync_api import Browser, Locator, ViewportSize

from benchmarks.server_speed import LARGE_EXPERIMENT_URLS, time_call
from benchmarks.tables import format_milliseconds, print_table
from pages.experiments import pipeline
from pages.experiments.requests import ExperimentRequest
from pages.experiments.results import execute_runs
from pages.runtime.memory import limit_blas_threads
from pages.settings import links
from pages.settings.field import ControlGroup, copy_settings
from pages.topics import TOPICS
from tests.support.harness import (
    STREAMLIT_COMMAND,
    AppServer,
    BrowserTab,
    launch_browser,
    start_server,
)

_BASELINE_APP_PATH = Path(__file__).with_name("floor") / "app.py"
_PAUSE_SECONDS = 0.6  # with the wait for an idle page, key presses are one second apart
_SLIDER_KEYS = "ArrowLeft", "ArrowRight"

# Measures the milliseconds from the next key or click until changed chart marks are painted.
REPAINT_TIMER_SCRIPT = """() => { window.repaint = new Promise((done, fail) => {
    setTimeout(() => fail(new Error('The chart did not change.')), 60000);
    let began;
    for (const type of ['keydown', 'click'])
        addEventListener(type, event => { began ??= event.timeStamp }, {capture: true, once: true});
    const isDrawn = ({target, type, attributeName, oldValue, addedNodes}) =>
        target.closest?.('[class*="_player"] svg.marks') && (type == 'childList'
            ? addedNodes.length : target.getAttribute(attributeName) != oldValue);
    const observer = new MutationObserver(changes => {
        if (!began || !changes.some(isDrawn)) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
    });
    observer.observe(document.body, {subtree: true, childList: true, attributeOldValue: true});
}) }"""

# Loops playback at full speed for two seconds, and returns the painted frames per second.
PLAYBACK_SCRIPT = """() => new Promise(done => {
    const input = name => document.querySelector(`[name=${name}]`);
    const began = performance.now();
    let shown = 0, last;
    const look = () => {
        const slider = input('frame'), elapsed = performance.now() - began;
        if (slider.value !== last) [last, shown] = [slider.value, shown + 1];
        if (elapsed > 2000) return done(1000 * shown / elapsed);
        if (slider.value === slider.max) input('play').click();
        requestAnimationFrame(look);
    };
    look();
})"""


def open_browser_tab(browser: Browser, server: AppServer) -> BrowserTab:
    """Return a blank tab for `server`, in a new browser context."""
    # Reduced motion disables autoplay, which would be measured as a repaint.
    viewport: ViewportSize = {"width": 1366, "height": 768}
    page = browser.new_context(viewport=viewport, reduced_motion="reduce").new_page()
    page.set_default_timeout(60_000)
    return BrowserTab(page, server)


def time_repaint(tab: BrowserTab, action: Callable[[], object]) -> float:
    """Return the seconds from the key or click that `action` sends until the chart repaints."""
    tab.page.evaluate(REPAINT_TIMER_SCRIPT)
    action()
    elapsed = float(tab.page.evaluate("window.repaint")) / 1000
    tab.wait_until_idle()
    return elapsed


def measure_frame_rate(tab: BrowserTab) -> str:
    """Return the formatted frame rate of playback. Raise if playback contacts the server."""
    speed = tab.open_player_menu_item("speed")
    if not speed.locator('[value="60"]').count():
        return "—"  # the backpropagation view has only slow speeds
    speed.select_option("60")
    tab.page.keyboard.press("Escape")
    tab.get_player_control("frame").press("End")  # a sweep opens at the current value
    initial_message_count = tab.sent_message_count
    frame_rate = tab.page.evaluate(PLAYBACK_SCRIPT)
    if tab.sent_message_count != initial_message_count:
        raise AssertionError("Playback sent a message to the server.")
    tab.get_player_control("frame").fill("0")
    return f"{frame_rate:.0f}"


def time_first_chart(tab: BrowserTab, path: str, start_time: float | None = None) -> float:
    """Open `path`, and return the seconds from `start_time`, or now, until a chart is drawn."""
    start_time = start_time or time.perf_counter()
    tab.page.goto(f"{tab.server.url}/{path}", wait_until="commit")
    tab.page.wait_for_function("document.querySelector('svg.marks .mark-line path')")
    elapsed = time.perf_counter() - start_time
    tab.wait_until_idle()
    return elapsed


def time_slider_steps(
    tab: BrowserTab, control: Locator, keys: tuple[str, str]
) -> tuple[float, float]:
    """Return the median repaint seconds of seven presses of each of `keys`.

    The first key moves `control` to new values, and the second back through cached ones.
    """
    control.focus()

    def time_key_press(key: str) -> float:
        time.sleep(_PAUSE_SECONDS)
        return time_repaint(tab, partial(tab.page.keyboard.press, key))

    new_seconds, cached_seconds = (median(time_key_press(key) for _ in range(7)) for key in keys)
    return new_seconds, cached_seconds


def time_typed_values(tab: BrowserTab, name: str) -> tuple[float, float]:
    """Return the median repaint and training seconds for five uncached values of `name`."""
    topic, durations, training_durations = TOPICS[tab.slug], [], []
    for factor in (1.011, 0.987, 1.023, 0.976, 1.034):
        default = getattr(topic.initial_settings, name)
        value = type(default)(round(default * factor, 6))
        tab.get_input(f"{topic.schema.get_link_id(name)}.typed").fill(str(value))
        durations.append(time_repaint(tab, partial(tab.page.keyboard.press, "Enter")))
        settings = copy_settings(topic.initial_settings, **{name: value})
        configs = topic.build_configs(
            settings, pipeline.get_dataset(ExperimentRequest(topic, settings))
        )
        training_durations.append(time_call(execute_runs, configs))
    return median(durations), median(training_durations)


def time_warm_first_chart(browser: Browser, server: AppServer, path: str) -> float:
    """Return the median seconds to the first chart in three loads with an empty browser cache."""
    durations = []
    for _ in range(3):
        tab = open_browser_tab(browser, server)
        durations.append(time_first_chart(tab, path))
        tab.page.context.close()
    return median(durations)


def time_baseline(browser: Browser, server: AppServer) -> tuple[float, float]:
    """Return the baseline app's seconds for a slider step and for its first chart."""
    tab = open_browser_tab(browser, server)
    time_first_chart(tab, "")
    step = mean(time_slider_steps(tab, tab.page.get_by_role("slider"), _SLIDER_KEYS))
    tab.page.context.close()
    return step, time_warm_first_chart(browser, server, "")


def measure_initial_presets(browser: Browser, baseline_server: AppServer) -> Iterator[list[str]]:
    """Yield a row of latencies for each topic's initial settings, relative to the baseline app."""

    def format_with_ratio(elapsed: float, baseline: float) -> str:
        return f"{format_milliseconds(elapsed)}, {elapsed / baseline:.1f}×"

    for slug, topic in TOPICS.items():
        # Measured again for each page, because the machine's speed varies.
        baseline_step, baseline_first_chart = time_baseline(browser, baseline_server)
        name = (
            "learning_rate"
            if topic.schema.settings["learning_rate"].applies(topic.initial_settings)
            else topic.length_setting
        )
        path = links.build_query_url(
            slug, links.build_link_query(topic.schema, topic.initial_settings)
        )
        start_time = time.perf_counter()
        with start_server() as server:
            tab = open_browser_tab(browser, server)
            cold_seconds = time_first_chart(tab, path, start_time)
            size = tab.received_byte_count
            if (group := topic.schema.settings[name].group) != ControlGroup.MAIN:
                tab.expand_group(group)
            slider = tab.get_slider(topic.schema.get_link_id(name))
            new_seconds, cached_seconds = time_slider_steps(tab, slider, _SLIDER_KEYS)
            typed_seconds, training_seconds = time_typed_values(tab, name)
            frame_rate = measure_frame_rate(tab)
            tab.page.context.close()
            warm_seconds = time_warm_first_chart(browser, server, path)
        yield [
            topic.title,
            f"{format_milliseconds(baseline_step)}; {format_milliseconds(baseline_first_chart)}",
            format_with_ratio(new_seconds, baseline_step),
            format_with_ratio(cached_seconds, baseline_step),
            f"{format_with_ratio(typed_seconds - training_seconds, baseline_step)}"
            f" + {format_milliseconds(training_seconds)}",
            format_with_ratio(warm_seconds, baseline_first_chart),
            format_milliseconds(cold_seconds),
            frame_rate,
            f"{size / 1000:,.0f} kB",
        ]


def measure_other_presets(browser: Browser) -> Iterator[list[str]]:
    """Yield a row of latency, frame rate and size for each other preset and large experiment."""
    with start_server() as server:
        tab = open_browser_tab(browser, server)
        for slug, topic in TOPICS.items():
            tab.open_url(slug)
            for name, preset in list(topic.presets.items())[1:]:
                initial_byte_count = tab.received_byte_count
                elapsed = time_repaint(tab, tab.open_preset_option(name).click)
                size = f"{(tab.received_byte_count - initial_byte_count) / 1000:,.0f} kB"
                yield [
                    f"{topic.title}: {preset.name}",
                    format_milliseconds(elapsed),
                    measure_frame_rate(tab),
                    size,
                ]
        for url in LARGE_EXPERIMENT_URLS:
            initial_byte_count = tab.received_byte_count
            elapsed = time_first_chart(tab, url)
            size = f"{(tab.received_byte_count - initial_byte_count) / 1000:,.0f} kB"
            yield [f"`{url}`", format_milliseconds(elapsed), measure_frame_rate(tab), size]


def main() -> None:
    """Print the tables of browser latencies."""
    limit_blas_threads()
    with (
        launch_browser() as browser,
        start_server((*STREAMLIT_COMMAND[:-1], str(_BASELINE_APP_PATH))) as baseline_server,
    ):
        headings = [
            "Page",
            "Floor",
            "One step",
            "Seen before",
            "A jump + training",
            "First picture",
        ]
        headings += ["From process start", "Frames a second", "Sent"]
        print_table(
            "First experiments", headings, measure_initial_presets(browser, baseline_server)
        )
        if "--first" not in sys.argv:
            headings = ["Preset", "Until painted, uncached", "Frames a second", "Sent"]
            print_table(
                "Other presets, and large settings", headings, measure_other_presets(browser)
            )


if __name__ == "__main__":
    main()
