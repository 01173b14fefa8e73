"""Convert charts to image files in a dedicated subprocess."""

from pages.charts.chart_data import ChartData
from pages.charts.player import ViewState
from pages.runtime.cache import CACHE
from pages.runtime.config import Cost
from pages.runtime.scheduler import SCHEDULER

from .gif import encode_gif
from .images import ImageFormat, build_conversion_tasks, get_gif_frame_durations

_CONVERSION_COST = Cost(seconds=1, megabytes=170)  # its process holds a JavaScript engine
_GIF_ENCODING_COST = Cost(seconds=1)


def export_chart_image(
    chart_data: ChartData,
    image_format: ImageFormat,
    view_state: ViewState,
) -> bytes:
    """Return the chart as a PNG or SVG of the frame in `view_state`, or as an animated GIF."""
    tasks = build_conversion_tasks(chart_data, image_format, view_state)
    if image_format != "gif":
        return SCHEDULER.run_in_disposable_worker(tasks[0], _CONVERSION_COST)[0]
    pngs, durations_ms = [], list(get_gif_frame_durations(chart_data).values())
    for index, task in enumerate(tasks):
        with SCHEDULER.open_subtask(index, len(tasks) + 1):
            pngs += SCHEDULER.run_in_disposable_worker(task, _CONVERSION_COST)
    with SCHEDULER.open_subtask(len(tasks), len(tasks) + 1):
        return SCHEDULER.run_in_workers(
            [lambda report_progress: encode_gif(pngs, durations_ms)], _GIF_ENCODING_COST
        )[0]


def get_vega_bundle() -> str:
    """Return the JavaScript of Vega, Vega-Lite and Vega-Embed, for a page that works offline."""

    def build_bundle(report_progress: object) -> str:
        import vl_convert

        return vl_convert.javascript_bundle()  # type: ignore[call-arg]

    with CACHE.pin_outputs():
        return CACHE.get_or_compute(
            "vega bundle",
            lambda: SCHEDULER.run_in_disposable_worker(build_bundle, _CONVERSION_COST),
        )
