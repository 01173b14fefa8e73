"""The buttons that add the current experiment to the session's lesson draft."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import streamlit as st

from data import Refusal
from pages.lessons import serialisation
from pages.lessons.model import LessonStep
from pages.lessons.serialisation import encode_lesson
from pages.settings.field import SharedSettings
from pages.settings.links import MAX_QUESTION_LENGTH

from .. import browser, url
from ..state.page_state import PageState
from ..state.session import Session

_DRAFTS_SCRIPT = Path(__file__).with_name("drafts.js").read_text(encoding="utf-8")


def render_lesson_buttons[S: SharedSettings](state: PageState[S]) -> None:
    """Render the buttons that append the experiment to the draft, and that open the editor."""
    session = Session.get_current()
    draft = session.draft

    def append_step() -> None:
        step = LessonStep(state.topic, state.shared_link)
        try:
            draft.add_steps([step.with_view_options(ask=step.question[:MAX_QUESTION_LENGTH])])
        except Refusal as refusal:
            state.messages.toast = str(refusal)
        else:
            count = len(draft.lesson.steps)
            state.messages.toast = f"Step {count} is in **Lessons**."

    def open_editor() -> None:
        session.redirect_slug = serialisation.LESSON_EDITOR_SLUG

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        button = state.controls.bind_button("add_step", append_step)
        st.button("Add to lesson", icon=":material/playlist_add:", **button)
        button = state.controls.bind_button("open_editor", open_editor)
        st.button("Lessons", icon=":material/edit_note:", **button)
        st.caption("A lesson is a series of experiments in one link. It can have goals and marks.")
    save_draft_in_browser()


def render_step_edit_banner[S: SharedSettings](state: PageState[S]) -> None:
    """Render the confirm and Cancel buttons, if a draft step is being edited on this page."""
    session = Session.get_current()
    draft = session.draft
    index = draft.find_step_index(draft.editing_step_id)
    if (
        index is None
        or draft.lesson.steps[index].topic is not state.topic
        or not state.is_instructor_view
    ):
        return

    def return_to_editor() -> None:
        draft.editing_step_id, session.redirect_slug = "", serialisation.LESSON_EDITOR_SLUG

    def replace_link(step: LessonStep[S]) -> LessonStep[S]:
        """Return `step` with the page's current link, keeping its view options."""
        return replace(step, link=replace(state.link, view_options=step.link.view_options))

    def save_step() -> None:
        draft.update_step(draft.editing_step_id, replace_link)
        return_to_editor()

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"You are changing **step {index + 1}** of your lesson.", width="content")
        st.button(
            f"Use for step {index + 1}",
            type="primary",
            **state.controls.bind_button("put_back", save_step),
        )
        st.button("Cancel", **state.controls.bind_button("cancel_step", return_to_editor))


def save_draft_in_browser(lists_others: bool = False) -> None:
    """Store the draft in the tab's session storage, since a reload starts a new session.

    With `lists_others`, also render recovery links for the drafts of earlier sessions.
    """
    session = Session.get_current()
    lesson, entry = session.draft.lesson, None
    with suppress(Refusal):
        entry = {"name": lesson.name, "steps": len(lesson.steps), "packed": encode_lesson(lesson)}
    if lesson.steps or lists_others:
        browser.call_js_function(
            _DRAFTS_SCRIPT,
            session.session_id,
            entry,
            lists_others,
            definitions=url.EMBED_OPTIONS_SCRIPT,
        )
