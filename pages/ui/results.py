"""The results below the chart: the summary, the advice and the figures."""

import streamlit as st

from pages.advice.service import get_advice, needs_candidate_runs
from pages.experiments import pipeline
from pages.experiments.errors import USER_ERRORS
from pages.experiments.topic import Preset
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import TaskStatus
from pages.settings.field import SharedSettings
from pages.sweeps.caption import describe_current_value
from pages.sweeps.planner import get_sweep_parameter

from .state.page_state import PageState
from .streamlit_compat import DeltaGenerator
from .widgets import pin
from .widgets.progress import describe_queue_position

_SEARCH_MESSAGE = ":material/science: Trying fixes…"


class AdviceBox:
    """A placeholder for advice. Candidate fixes are trained after the page is rendered."""

    def __init__[S: SharedSettings](self, state: PageState[S]) -> None:
        self._state, self._placeholder = state, st.container(key="advice_place").empty()
        self._is_pending = needs_candidate_runs(state.request)
        self._status_placeholder: DeltaGenerator | None = None
        self._queue_position = 0
        if not self._is_pending:
            self._render_advice()
        elif state.view_options.controls is None:  # with locked controls, there may be no advice
            box = self._placeholder.container(border=True, key="advice_pending")
            self._status_placeholder = box.markdown(_SEARCH_MESSAGE)

    def render_pending_advice(self) -> None:
        """Train the candidate fixes and render the advice, if the constructor deferred that."""
        if self._is_pending:
            self._state.release_results()  # the candidate fixes may queue for a long time
            with SCHEDULER.observe_status(self._render_status):
                self._render_advice()

    def _render_status(self, status: TaskStatus) -> None:
        """Add the search's queue position to its message, unless it is running or next."""
        position = status.queue_position if status.queue_position > 1 else 0
        if self._status_placeholder and position != self._queue_position:
            self._queue_position = position
            queue_text = describe_queue_position(position) if position else ""
            self._status_placeholder.markdown(f"{_SEARCH_MESSAGE} {queue_text}")

    def _render_advice(self) -> None:
        state = self._state
        try:
            advice = get_advice(state.request, state.view_options)
        except USER_ERRORS:  # such as WorkerLostError
            self._placeholder.caption("The page could not finish trying fixes for this run.")
            return
        if not advice:
            self._placeholder.empty()
            return
        fix = advice.fix
        with self._placeholder.container(
            border=True, horizontal=True, vertical_alignment="center", key="advice"
        ):
            st.markdown(f"{_describe_swept_value(state)} {advice.text}")
            if fix:
                changes = fix.changes
                button = state.controls.bind_button("fix", lambda: state.set_settings(**changes))
                st.button("Apply the fix", type="primary", **button)


def render_result_summary[S: SharedSettings](state: PageState[S]) -> AdviceBox:
    """Render the sentence on the run, the advice and the pinned run, and return the advice box.

    A sweep has its caption in place of that sentence.
    """
    with st.container(gap="xsmall", key="verdict"):
        with st.container(key="result"):
            if not state.view.is_sweep:
                st.markdown(pipeline.get_report(state.request).text)
        advice_box = AdviceBox(state)
    with st.container(key="pinned", gap="xsmall"):
        pin.render_pinned_comparison(state)
    return advice_box


def render_figures[S: SharedSettings](state: PageState[S]) -> None:
    """Render the headline metrics. In a sweep, they are those of the setting's own value."""
    report = pipeline.get_report(state.request)
    if note := _describe_swept_value(state):
        st.markdown(f"{note} {report.text}")
    with st.container(horizontal=True, key="figures"):
        for metric in report.headline_metrics:
            st.metric(metric.label, metric.text, width="content")


def _describe_swept_value[S: SharedSettings](state: PageState[S]) -> str:
    if not state.view.is_sweep:
        return ""
    return describe_current_value(get_sweep_parameter(state.request), state.settings)


def render_explanation[S: SharedSettings](state: PageState[S], preset: Preset[S] | None) -> None:
    """Render the explanation of `preset`, or else of the preset that the user has changed."""
    label = "Reveal the explanation"
    if preset is None and state.changed_preset_id and state.is_instructor_view:
        preset = state.topic.presets[state.changed_preset_id]
        label = "Reveal the explanation of the experiment before your change"
    if preset:
        with st.expander(label, icon=":material/lightbulb:", key=f"why.{preset.name}"):
            st.markdown(preset.explanation)
    else:
        st.caption("This run has no written explanation. The other tabs show its details.")
