"""The page header: the title, the preset navigation, the question and any notices."""

from pathlib import Path

import streamlit as st

from pages.experiments.topic import Preset
from pages.settings.field import NO_SWEEP, SharedSettings
from pages.text.escaping import escape_markdown

from . import accessibility, course_menu
from .files import user_tables
from .hooks import LessonHooks
from .lessons import add_step
from .state.page_state import PageState


def render_header[S: SharedSettings](
    state: PageState[S],
    preset_id: str | None,
    preset: Preset[S] | None,
    lesson_hooks: LessonHooks | None,
) -> None:
    """Render the header. `preset_id` and `preset` are None if no preset matches the settings."""
    topic, view_options = state.topic, state.view_options
    question = escape_markdown(view_options.ask) or (preset.question if preset else "")
    question = question or (topic.question if lesson_hooks else "")
    if view_options.present:
        st.html(Path(__file__).with_name("presenter.css"))
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="course"):
            st.container(key="question").title(question or topic.question, anchor=False)
            if lesson_hooks:
                lesson_hooks.render_navigation()
    else:
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="course"):
            st.title(
                lesson_hooks.title if lesson_hooks else topic.title, anchor=False, width="content"
            )
            if lesson_hooks:
                lesson_hooks.render_navigation()
            # A restricted link has one experiment, and a preset's name could reveal a quiz answer.
            elif view_options.controls is None and not state.is_result_hidden:
                course_menu.render_preset_navigation(state, preset_id)
        fallback = (
            "What will happen?" if view_options.quiz else "Your own settings. What do you expect?"
        )
        has_slider = state.settings.sweep != NO_SWEEP and not state.is_result_hidden
        hint = " Drag **Sweep** to see." if has_slider else ""
        prefix = "" if lesson_hooks else "**Predict:** "  # a lesson's question may be a task
        accessibility.render_hidden_heading("Question")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.container(key="question").markdown(f"{prefix}{question or fallback}{hint}")
            user_tables.render_target_selector(state)
    if lesson_hooks:
        lesson_hooks.render_below_question()
    add_step.render_step_edit_banner(state)
    if state.is_result_hidden:
        reveal = state.controls.bind_button("reveal", state.quiz.reveal_answer)
        st.button("Reveal", type="primary", icon=":material/visibility:", **reveal)
    elif view_options.quiz:
        st.container(key="reveal_place")  # replaces the stale button before the rerun ends
    if lesson_hooks:
        lesson_hooks.render_above_chart()
    for notice in filter(None, (*state.messages.notices, state.messages.file_error)):
        st.warning(escape_markdown(notice), icon=":material/info:")
    user_tables.render_file_question(state)
    if state.messages.toast:
        # The key depends on the text, to restart the CSS animation. A toast would outlive the page.
        st.container(key=f"remark_{abs(hash(state.messages.toast))}").markdown(state.messages.toast)
        state.messages.toast = ""
