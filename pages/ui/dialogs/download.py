"""The Download dialog: the picture, a web page, the script and the data, each built on request."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from engine.formatting import format_number
from pages.charts.chart_data import ChartData
from pages.charts.interaction import ALL_PANELS
from pages.charts.player import ViewState
from pages.experiments import pipeline
from pages.experiments.requests import ChartRequest, ExperimentRequest
from pages.experiments.results import ExperimentResult
from pages.exports.converter import export_chart_image
from pages.exports.files import list_export_files
from pages.exports.html.pages import USER_DATA_NOTICE, build_experiment_html
from pages.exports.images import ImageFormat
from pages.exports.scripts.printed_loss import get_script_final_loss, is_sensitive_to_rounding
from pages.lessons.model import LessonStep
from pages.runtime.cache import CACHE
from pages.settings.field import SharedSettings
from pages.settings.sources import USER_SOURCE
from pages.sweeps.runner import get_chart_data

from .. import url
from ..state.displayed_charts import STALE_CLICK_MESSAGE, DisplayedChart
from ..state.page_state import PageState

DOWNLOAD_BUTTON = "download"  # the player's button
_FORMAT_LABELS: dict[ImageFormat, str] = {
    "png": "This frame (PNG)",
    "svg": "This frame (SVG)",
    "gif": "Animation (GIF)",
}
_MAX_PREVIEW_ROW_COUNT = 1000
_ROUNDING_NOTICE = (
    "This run magnifies differences in rounding, so the script's loss may differ from that."
)


def render_download_dialog[S: SharedSettings](
    state: PageState[S], displayed: DisplayedChart[S], view_state: ViewState
) -> None:
    """Render the dialog for `displayed`, the clicked chart, which may not be the latest."""

    @st.dialog("Download", width="medium", on_dismiss=state.close_dialog)
    def render_download_form() -> None:
        # The dialog outlives the rerun, so it must not keep a reference to results or tables.
        view = displayed.restore_view(state.settings_state.table, state.pinned_request)
        if not view:
            state.close_dialog()
            state.messages.toast = STALE_CLICK_MESSAGE
            st.rerun()
        _render_picture_buttons(state, get_chart_data(view), view_state)
        _render_web_page_button(state, view, view_state)
        _render_file_buttons(state, view.request)

    render_download_form()


def _render_download_button[S: SharedSettings](
    state: PageState[S], name: str, label: str, file_name: str, build: Callable[[], bytes | str]
) -> None:
    """Render the button `name`. It starts the download, and closes the dialog."""
    if st.button(label, icon=":material/download:", key=state.controls.get_widget_key(name)):
        state.downloads.start_download(file_name, build)
        state.close_dialog()
        st.rerun()


def _render_picture_buttons[S: SharedSettings](
    state: PageState[S], chart_data: ChartData, view_state: ViewState
) -> None:
    options = {
        ALL_PANELS: "The whole picture",
        **{i: f"Panel {i + 1}: {name}" for i, name in enumerate(chart_data.panel_names)},
    }
    zoomed_panel = st.selectbox(
        "For slides: on white, without the controls",
        options,
        list(options).index(view_state.zoomed_panel) if view_state.zoomed_panel in options else 0,
        options.__getitem__,
        key=state.controls.get_widget_key("panel"),
    )
    stem = state.topic.slug + ("" if zoomed_panel == ALL_PANELS else f"_panel_{zoomed_panel + 1}")
    with st.container(horizontal=True, gap="xsmall"):
        for image_format, label in _FORMAT_LABELS.items():
            frame = 0 if image_format == "gif" else view_state.frame
            export_state = view_state._replace(zoomed_panel=zoomed_panel, frame=frame)
            build_image = partial(
                CACHE.get_or_compute,
                (chart_data.id, image_format, export_state),  # shared like the cached chart
                partial(export_chart_image, chart_data, image_format, export_state),
            )
            suffix = "" if image_format == "gif" else f"_frame_{frame}"
            file_name = f"{stem}{suffix}.{image_format}"
            _render_download_button(state, image_format, label, file_name, build_image)


def _render_web_page_button[S: SharedSettings](
    state: PageState[S], view: ChartRequest[S], view_state: ViewState
) -> None:
    st.markdown("**For a course page:** one file that plays with no server and no network")
    link = state.shared_link
    if view.request.settings != link.settings:  # a setting changed after the click
        link = replace(link, raw_settings=view.request.settings, settings=view.request.settings)
    build_html = partial(
        build_experiment_html,
        LessonStep(state.topic, link),
        view.copy_without_results(),
        url.get_base_url(),
        (view_state.yaw, view_state.pitch),
    )
    file_name = f"{state.topic.slug}.html"
    _render_download_button(state, "html", "Web page (HTML)", file_name, build_html)
    requests = filter(None, (view.request, view.pinned_request))
    if any(request.settings.source == USER_SOURCE for request in requests):
        st.caption(USER_DATA_NOTICE)


def _render_file_buttons[S: SharedSettings](
    state: PageState[S], request: ExperimentRequest[S]
) -> None:
    st.markdown("**For your own code:** a script that repeats the run, and its numbers")
    run_names, index = [run.name for run in pipeline.get_report(request).runs], 0
    if len(run_names) > 1:
        key = state.controls.get_widget_key("downloads.run")
        index = st.selectbox("Run", range(len(run_names)), 0, run_names.__getitem__, key=key)
    has_data = request.topic.schema.settings["source"].applies(request.settings)
    with st.container(horizontal=True, gap="xsmall"):
        for file in list_export_files(request, index, has_data):
            name = file.file_name
            _render_download_button(state, name, file.label, name, file.build_content)
    if st.toggle("Show the script", key=state.controls.get_widget_key("downloads.preview")):
        pipeline.process_experiment(request, partial(_render_script, request, index))
        if is_sensitive_to_rounding(request, index):  # last, because it trains
            st.markdown(_ROUNDING_NOTICE)


def _render_script[S: SharedSettings](
    request: ExperimentRequest[S], index: int, experiment: ExperimentResult[S]
) -> None:
    """Render the script of the run at `index`, unless its data is large, and what it prints."""
    if len(experiment.data.all_y) <= _MAX_PREVIEW_ROW_COUNT:
        st.code(request.topic.build_script(experiment, index), height=300)
    result = experiment.run_results[index]
    loss = format_number(get_script_final_loss(result), 4)
    sentences = [
        f"The script trains **{result.label}**, and prints a final training loss of **{loss}**."
    ]
    if result.config.run_count > 1:
        sentences.append(
            f"That is for the first of the {result.config.run_count} seeds. "
            "The page's figures are taken over all of them, so they differ."
        )
    if result.model.test:
        sentences.append("It prints the test loss on the line before.")
    st.markdown(" ".join(sentences))
