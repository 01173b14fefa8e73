"""The layout of a topic's page: header, chart, results and tabs."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st

from engine.formula import FormulaError
from pages.experiments import pipeline
from pages.experiments.errors import USER_ERRORS
from pages.experiments.topic import Preset
from pages.runtime.cache import CACHE
from pages.runtime.scheduler import SCHEDULER
from pages.settings.field import NO_SWEEP, SharedSettings
from pages.settings.sources import USER_SOURCE
from pages.sweeps.planner import get_sweep_range
from pages.sweeps.runner import get_chart_data
from pages.text.escaping import escape_markdown

from . import accessibility, header, player, results, sidebar, url
from .files import table_transfer, user_tables
from .files.table_transfer import TransferTarget
from .hooks import LessonHooks, Tab, TopicPage
from .results import AdviceBox
from .state.controls import build_option_parser
from .state.data_facts import DataFacts, SweepRange
from .state.page_state import PageState
from .state.session import Session
from .tabs import one_step, teachers
from .widgets import pin, slider_prefetch
from .widgets.progress import READING_FILE_MESSAGE, ProgressBar, show_progress

CSS_PATHS = Path(__file__).with_name("style.css"), Path(__file__).with_name("phone.css")
EXPLANATION_TAB_ID, FIGURES_TAB_ID = "explanation", "figures"
# These tabs come first. They need no run, unlike the others.
SUMMARY_TAB_LABELS = {EXPLANATION_TAB_ID: "Explanation", FIGURES_TAB_ID: "Figures"}


def get_page_tabs[S: SharedSettings](page: TopicPage[S]) -> list[Tab[S]]:
    """Return the tabs that show a run: the topic's, and then the shared ones."""
    return [
        *page.tabs,
        Tab("step", "One step", one_step.render_step_tab),
        Tab(
            "class",
            "For teachers",
            teachers.render_teachers_tab,
            lambda state: state.is_instructor_view,
        ),
    ]


def render_topic_page[S: SharedSettings](
    page: TopicPage[S], next_slug: str, transfer_target: TransferTarget | None = None
) -> None:
    """Render `page` with the current session's state. Reload the URL after Back or Forward.

    `next_slug` is the page that follows its course.
    """
    state = Session.get_current().get_page_state(page.topic)
    state.course.next_slug = next_slug
    if url.is_history_navigation():
        state.load_from_url()
    render_experiment_page(page, state, transfer_target)


def render_experiment_page[S: SharedSettings](
    page: TopicPage[S],
    state: PageState[S],
    transfer_target: TransferTarget | None = None,
    lesson_hooks: LessonHooks | None = None,
) -> None:
    """Apply pending input to `state`, render `page`, and release the results.

    `transfer_target` is the page to offer for a table that this one cannot fully use.
    `lesson_hooks` is given if the page is a lesson step.
    """
    session = Session.get_current()
    session.active_page_state = state
    try:
        with show_progress("page") as progress_bar, SCHEDULER.open_subtask():
            _process_pending_events(session, state, progress_bar)
            if session.redirect_slug is not None:
                return
            state.quiz.record_settings(state.settings)
            with st.container(key="scripts_of_page"):
                url.write_query(
                    lesson_hooks.query if lesson_hooks else state.query,
                    just_arrived=session.rerun_count == 1,
                )
            advice_box = _render_sections(page, state, transfer_target, lesson_hooks)
            if state.controls.commit_changes_on_resume():
                st.rerun()
        if advice_box:
            advice_box.render_pending_advice()
    finally:
        state.release_results()


def _process_pending_events[S: SharedSettings](
    session: Session, state: PageState[S], progress_bar: ProgressBar
) -> None:
    """Apply the events since the last rerun: widget changes, uploads and table transfers."""
    previous_task = state.loading.read_task
    state.controls.commit_changes()
    user_tables.submit_new_uploads(session, state)
    # Wait for a new read, to avoid rendering the old table. A rerun interrupts the wait.
    if (read_task := state.loading.read_task) and read_task is not previous_task:
        progress_bar.wait_for_any([read_task], READING_FILE_MESSAGE)
    user_tables.apply_parsed_table(session, state)
    table_transfer.apply_table_transfer(session, state)
    session.release_unused_tables()


def _render_sections[S: SharedSettings](
    page: TopicPage[S],
    state: PageState[S],
    transfer_target: TransferTarget | None,
    lesson_hooks: LessonHooks | None,
) -> AdviceBox | None:
    """Render all sections. Return the advice box, or None if no results are shown."""
    topic, view = state.topic, state.view
    preset_id = topic.find_matching_preset(state.settings)
    preset = topic.presets.get(preset_id or "")
    # Send a cached chart before the sidebar. On a cache miss, send the sidebar first.
    if not (is_cached := view.cache_key in CACHE):
        sidebar.render_sidebar(page, state, _collect_data_facts(state))

    with st.container(key="heading", gap="xsmall"):
        header.render_header(state, preset_id, preset, lesson_hooks)
    if state.settings_state.is_awaiting_table:
        _render_table_prompt(state)
        return None
    chart_data = None
    try:
        chart_data = get_chart_data(view)
        accessibility.render_hidden_heading("Picture")
        player.render_player(page, state, chart_data, view.cache_key)
        if not state.is_result_hidden:
            accessibility.render_hidden_heading("Result")
        with st.container(key="caption"):
            if chart_data.caption:
                st.markdown(chart_data.caption)
            if lesson_hooks:
                lesson_hooks.render_below_chart()
        if is_cached:
            sidebar.render_sidebar(page, state, _collect_data_facts(state))
        advice_box = _render_below_chart(page, state, preset, transfer_target, lesson_hooks)
        slider_prefetch.prefetch_adjacent_values(state)
        return advice_box
    except USER_ERRORS as error:
        # Hide the error if a newer file is being read, has a question or was rejected.
        if not (
            state.loading.read_task or state.loading.pending_table or state.messages.file_error
        ):
            _render_user_error(error)
        if state.pinned_request and chart_data is None:  # the pinned run may be the cause
            pin.render_unpin_button(state)
        if transfer_target and chart_data is None:
            table_transfer.render_table_transfer(state, transfer_target)
        return None


def _collect_data_facts[S: SharedSettings](state: PageState[S]) -> DataFacts:
    """Compute only the facts that the sidebar uses. Rendering the chart reports user errors."""
    class_names = sweep_range = None
    is_classification = state.topic.table_requirements.is_classification
    if is_classification or (is_classification is None and state.request.table):
        with suppress(*USER_ERRORS):
            class_names = pipeline.get_data_summary(state.request).class_names
    shows_sweep = state.settings.sweep != NO_SWEEP and not state.is_result_hidden
    is_range_editable = state.is_editable("sweep_range") or state.is_editable("sweep_count")
    if shows_sweep and is_range_editable and not state.settings_state.is_awaiting_table:
        with suppress(*USER_ERRORS):
            displayed = get_sweep_range(state.request)
            sweep_range = SweepRange(displayed, lambda: get_sweep_range(state.request))
    return DataFacts(class_names, sweep_range)


def _render_table_prompt[S: SharedSettings](state: PageState[S]) -> None:
    st.info(
        "This run is on a table that was loaded or pasted, which cannot travel in a link. "
        "Load or paste the same table here to see it.",
        icon=":material/table:",
    )
    user_tables.render_table_input(state)


def _render_below_chart[S: SharedSettings](
    page: TopicPage[S],
    state: PageState[S],
    preset: Preset[S] | None,
    transfer_target: TransferTarget | None,
    lesson_hooks: LessonHooks | None,
) -> AdviceBox | None:
    advice_box = None if state.is_result_hidden else results.render_result_summary(state)
    with st.container(key="data_notes"):
        _render_data_notes(state)
        if transfer_target:
            table_transfer.render_table_transfer(state, transfer_target)
    if state.is_result_hidden:
        return None
    if lesson_hooks:
        lesson_hooks.render_below_summary()
        preset = None if lesson_hooks.has_explanation else preset
    if not state.view_options.present:
        _render_tabs(page, state, preset)
    elif state.view_options.quiz and preset:
        st.markdown(preset.explanation)
    if lesson_hooks:
        lesson_hooks.render_footer()
    return advice_box


def _render_data_notes[S: SharedSettings](state: PageState[S]) -> None:
    notes = list(pipeline.get_data_summary(state.request).notes)
    if state.settings.source == USER_SOURCE and not state.view_options.present:
        notes.append("Your data cannot travel in a link, so keep a copy: a reload asks for it.")
    if notes:
        st.caption(escape_markdown(" ".join(notes)))


def _render_user_error(error: Exception) -> None:
    if isinstance(error, FormulaError):
        st.error(f"{escape_markdown(error.reason)}.", icon=":material/edit:")
        st.code(error.caret_text, language=None)
    else:
        st.error(escape_markdown(str(error)), icon=":material/block:")


def _render_tabs[S: SharedSettings](
    page: TopicPage[S], state: PageState[S], preset: Preset[S] | None
) -> None:
    """Render the bar of the applicable tabs, and the content of the selected one only."""
    tabs = {tab.id: tab for tab in get_page_tabs(page) if tab.applies(state)}
    labels = SUMMARY_TAB_LABELS | {tab.id: tab.label for tab in tabs.values()}
    ids_by_label = {label: tab_id for tab_id, label in labels.items()}  # Streamlit reports a label
    control = state.controls.bind_ui_state(
        "tab",
        EXPLANATION_TAB_ID,
        parse=lambda label: ids_by_label[build_option_parser(ids_by_label)(label)],
        variant=tuple(labels),
        constrain=lambda tab_id: tab_id if tab_id in labels else EXPLANATION_TAB_ID,
    )
    accessibility.render_hidden_heading("Details")
    containers = st.tabs(
        list(ids_by_label),
        default=labels[control.initial_value],
        key=control.key,
        on_change="rerun",
    )
    with containers[list(labels).index(control.value)]:
        if tab := tabs.get(control.value):
            pipeline.process_experiment(state.request, partial(tab.render_content, state))
        elif control.value == FIGURES_TAB_ID:
            results.render_figures(state)
        else:
            results.render_explanation(state, preset)
