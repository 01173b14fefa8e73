"""Pin a run, to compare later runs with it."""

import streamlit as st

from pages.charts.scene import Playback
from pages.experiments.reports.comparison import build_comparison_rows
from pages.experiments.requests import ExperimentRequest
from pages.settings.field import NO_SWEEP, SharedSettings, copy_settings
from pages.settings.sources import USER_SOURCE
from pages.sweeps.planner import build_request_at_value

from ..state.page_state import PageState
from . import display

PIN_BUTTON = "pin"  # the player's button


def pin_displayed_run[S: SharedSettings](
    state: PageState[S], request: ExperimentRequest[S], playback: Playback, frame: int
) -> None:
    """Pin the run of `request`. In a sweep, that is the run at the value of `frame`."""
    settings = request.settings
    if swept := playback.swept_setting:
        settings = build_request_at_value(request, swept.values[frame]).settings
    settings = state.topic.schema.resolve_settings(copy_settings(settings, sweep=NO_SWEEP))
    table = request.user_table if settings.source == USER_SOURCE else None
    state.pinned_request = ExperimentRequest(state.topic, settings, table)


def render_unpin_button[S: SharedSettings](state: PageState[S]) -> None:
    """Render the button that removes the pinned run."""
    button = state.controls.bind_button("unpin", state.unpin_run)
    st.button("Unpin", icon=":material/keep_off:", **button)


def render_pinned_comparison[S: SharedSettings](state: PageState[S]) -> None:
    """Render a table of the differences between the pinned and the current run, and Unpin."""
    if state.pinned_request is None:
        return
    rows = build_comparison_rows(state.pinned_request.copy_without_results(), state.request)
    is_drawn = state.topic.supports_pinned_run(state.settings)
    if rows:
        display.render_table_from_rows(
            ("What differs", "Pinned", "Now"), rows, "The pinned run beside this one"
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        render_unpin_button(state)
        if not rows:
            st.caption(
                "Pinned. Now change a setting, and both runs are drawn."
                if is_drawn
                else "Pinned. Now change a setting, and a table compares both runs."
            )
        elif not is_drawn:
            st.caption("This picture does not draw the pinned run.")
