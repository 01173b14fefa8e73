"""The For teachers tab: a shareable link with its view options, and the way into lessons."""

from dataclasses import replace
from typing import Any

import streamlit as st

from pages.experiments.results import ExperimentResult
from pages.lessons.model import LessonStep
from pages.settings.field import SharedSettings
from pages.settings.links import MAX_QUESTION_LENGTH
from pages.settings.sources import USER_SOURCE

from .. import url
from ..lessons import add_step
from ..state.page_state import PageState
from ..widgets.view_options import render_view_options

_WIDGET_NAME_PREFIX = "class_link"


def render_teachers_tab[S: SharedSettings](
    state: PageState[S], experiment: ExperimentResult[S]
) -> None:
    """Render the lesson buttons, the view option controls and the resulting link."""

    def update_options(**changes: Any) -> None:
        state.draft_view_options = replace(
            state.draft_view_options or state.view_options, **changes
        )

    view_options = state.draft_view_options = state.draft_view_options or state.view_options
    add_step.render_lesson_buttons(state)
    st.subheader("A link to this experiment, as it stands now", anchor=False)
    render_view_options(
        state.controls, _WIDGET_NAME_PREFIX, state.topic, view_options, update_options
    )
    control = state.controls.bind_value(
        "class_link.ask", view_options.ask, lambda new: update_options(ask=new)
    )
    st.text_input(
        "A question of your own, if you like",
        view_options.ask,
        MAX_QUESTION_LENGTH,
        key=control.key,
    )
    step = LessonStep(state.topic, state.shared_link)
    link = step.build_url(url.get_base_url())
    with url.guard_links("class_link"):
        st.code(link, language=None, wrap_lines=True)
        st.link_button("Open the link", link, icon=":material/open_in_new:")
    url.render_local_url_warning(link)
    if state.settings.source == USER_SOURCE:
        st.caption(
            "Your data cannot travel in a link. Hand out the file too, for students to load."
        )
