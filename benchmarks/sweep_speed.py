"""Sweeps: the speed-up from vectorisation in the engine, and the latency in a real browser."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from playwright.sync_api import Browser

from benchmarks.browser_speed import open_browser_tab, time_repaint
from benchmarks.server_speed import time_call
from benchmarks.tables import format_milliseconds, print_table
from pages.experiments.requests import ExperimentRequest
from pages.experiments.worker_tasks import run_tasks
from pages.settings import links
from pages.sweeps.planner import build_sweep_config
from pages.topics import TOPICS
from tests.support.harness import BrowserTab, launch_browser, start_server

VECTORISED_SWEEP_URLS = (
    "classifier_2d?hidden=4-2&optimizer=gd&batch=10&epochs=100&sweep=rate",
    "classifier_2d?hidden=4-3&optimizer=adam&epochs=2000&sweep=l2",
    "mlp_fitting?hidden=4&optimizer=momentum&rate=0.001&steps=5000&sweep=momentum",
    "mlp_fitting?hidden=8&start=he&optimizer=adam&steps=5000&sweep=seed",
)
# URLs that match no preset, each with the parameter to sweep.
UNTUNED_SWEEPS = (
    ("cost_landscape?surface=rosenbrock&optimizer=adam&rate=0.07&steps=900&view=3d", "beta1"),
    ("gd_variants?optimizer=rmsprop&rate=0.02&batch=7&steps=1500&source=diabetes", "batch"),
    ("mlp_fitting?hidden=12-12&activation=gelu&optimizer=adam&steps=800&points=90", "layers"),
    ("activation_comparison?hidden=9-9&seeds=3&epochs=12&view=histograms", "init_scale"),
    ("classifier_2d?shape=spirals&classes=3&points=900&hidden=20-20&optimizer=adam", "noise"),
    ("generalisation?task=digits&training_points=500&hidden=24&epochs=90&view=mistakes", "l2"),
)

# Drags the slider back and forth for two seconds, and returns the chart updates per second.
DRAG_SCRIPT = """() => new Promise(done => {
    const slider = document.querySelector('[name=frame]'), last = +slider.max;
    const words = () => document.querySelector('.key_marks').textContent;
    const began = performance.now();
    let moves = 0, shown = 0, before = words();
    const move = () => {
        const elapsed = performance.now() - began;
        if (words() !== before) [before, shown] = [words(), shown + 1];
        if (elapsed > 2000) return done(1000 * shown / elapsed);
        slider.value = Math.abs(moves++ % (2 * last) - last);
        slider.dispatchEvent(new Event('input', {bubbles: true}));
        requestAnimationFrame(move);
    };
    move();
})"""


class SweepTiming(NamedTuple):
    """The latency, frame rate while dragging, and transfer size of one sweep."""

    label: str
    value_count: int
    seconds: float
    frame_rate: float
    kilobytes: float


def measure_vectorisation() -> Iterator[list[str]]:
    """Yield a row that compares training one value with training 20 vectorised values."""
    for url in VECTORISED_SWEEP_URLS:
        _, slug, query = links.split_url(url)
        settings = links.parse_link_query(
            TOPICS[slug].schema, query | {"sweep_count": "20"}
        ).settings
        sweep = build_sweep_config(ExperimentRequest(TOPICS[slug], settings))
        single_tasks = [config.build_task() for config in sweep.points[10].configs]
        vectorised_tasks = [stack.merged_config.build_task() for stack in sweep.stacks]
        durations = [
            [
                time_call(run_tasks, tasks, lambda fraction: None)
                for tasks in (single_tasks, vectorised_tasks)
            ]
            for _ in range(5)
        ]
        single_seconds, vectorised_seconds = map(median, zip(*durations, strict=True))
        yield [
            f"`{url}`",
            format_milliseconds(single_seconds),
            format_milliseconds(vectorised_seconds),
            f"{vectorised_seconds / single_seconds:.1f}",
        ]


def time_sweep(tab: BrowserTab, name: str) -> SweepTiming:
    """Sweep the parameter `name` in `tab`, and return its timing."""
    label = TOPICS[tab.slug].schema.sweep_parameters[name].label
    menu = tab.get_control("sweep").get_by_role("combobox")
    menu.click()
    menu.fill(label)  # a long list renders only the visible options
    option = tab.page.get_by_role("option", name=label, exact=True)
    initial_byte_count = tab.received_byte_count
    elapsed = time_repaint(tab, option.click)
    byte_count = tab.received_byte_count - initial_byte_count
    initial_message_count = tab.sent_message_count
    frame_rate = tab.page.evaluate(DRAG_SCRIPT)
    if tab.sent_message_count != initial_message_count:
        raise AssertionError("Dragging sent a message to the server.")
    value_count = int(tab.get_player_control("frame").get_attribute("max") or 0) + 1
    return SweepTiming(label, value_count, elapsed, frame_rate, byte_count / 1000)


def build_row(title: str, timings: list[SweepTiming]) -> list[str]:
    """Return the table row that summarises `timings`."""
    slowest = max(timings, key=lambda timing: timing.seconds)
    value_counts = [timing.value_count for timing in timings]
    return [
        title,
        f"{min(value_counts)} to {max(value_counts)}",
        format_milliseconds(median(timing.seconds for timing in timings)),
        f"{format_milliseconds(slowest.seconds)}: {slowest.label}",
        f"{min(timing.frame_rate for timing in timings):.0f}",
        f"{max(timing.kilobytes for timing in timings):,.0f} kB",
    ]


def measure_browser_sweeps(browser: Browser) -> Iterator[list[str]]:
    """Yield a row for the sweeps of each topic's initial settings, and for `UNTUNED_SWEEPS`."""
    with start_server() as server:
        tab = open_browser_tab(browser, server)
        for slug, topic in TOPICS.items():
            tab.open_url(slug)
            names = [
                name
                for name, parameter in topic.schema.sweep_parameters.items()
                if parameter.is_applicable(topic.initial_settings)
            ]
            timings = [time_sweep(tab, name) for name in names]
            yield build_row(f"{topic.title}: {len(names)} settings", timings)
        for url, name in UNTUNED_SWEEPS:
            tab.open_url(url)
            yield build_row(f"`{url}`", [time_sweep(tab, name)])


def main() -> None:
    """Print the tables of vectorisation and of browser latency."""
    print_table(
        "Twenty values against one", ["Link", "One", "Twenty", "Times"], measure_vectorisation()
    )
    headings = ["Values", "Until painted, median", "Slowest", "Fewest frames a second", "Most sent"]
    with launch_browser() as browser:
        print_table("Sweeps", ["Experiment", *headings], measure_browser_sweeps(browser))


if __name__ == "__main__":
    main()
