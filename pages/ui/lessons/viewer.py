"""The lesson viewer: each step's topic page, with step navigation and goals."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from data import Refusal
from pages.exports.html.pages import CLICKER_SCRIPT_PATH
from pages.lessons import serialisation
from pages.lessons.goals import measure_goal_quantities
from pages.lessons.grading import describe_locked_changes, find_changed_locked_settings
from pages.lessons.model import LessonStep
from pages.lessons.serialisation import (
    LESSON_SIZE_LIMIT_MESSAGE,
    TopicRegistry,
    encode_lesson,
    parse_lesson,
)
from pages.runtime.scheduler import SCHEDULER
from pages.settings.links import ViewOptions
from pages.text.escaping import escape_markdown, escape_markdown_lines, truncate_text

from .. import browser, course_menu, page, url
from ..hooks import TopicPage
from ..state.controls import ControlRegistry
from ..state.session import Session
from . import assignment, sharing
from .open_lesson import LessonState
from .saved_work import ProgressStore

_CLICKER_SCRIPT = "".join(
    script.read_text(encoding="utf-8")
    for script in (CLICKER_SCRIPT_PATH, Path(__file__).with_name("clicker_queue.js"))
)


def render_lesson_viewer(pages: Mapping[str, TopicPage[Any]]) -> None:
    """Render the current step of the lesson in the URL, or a file uploader if there is none."""
    session, topics = (
        Session.get_current(),
        {slug: topic_page.topic for slug, topic_page in pages.items()},
    )
    controls = session.get_controls(serialisation.LESSON_SLUG)
    if session.is_new_page or url.is_history_navigation() or not session.lesson_state:
        _load_lesson_from_url(session, topics)
    if not (lesson_state := session.lesson_state):
        _render_file_prompt(session, topics)
        return
    if store := session.progress_store:
        store.read_storage()
    with SCHEDULER.open_subtask():
        lesson_state.page_state.controls.commit_changes()  # before a Next click in the same rerun
        lesson_state.propagate_data_seed()
        lesson_state.page_state.release_results()
    controls.commit_changes()
    hooks = _ViewerHooks(lesson_state, controls, store)
    page.render_experiment_page(
        pages[lesson_state.current_step.topic.slug], lesson_state.page_state, lesson_hooks=hooks
    )
    if controls.commit_changes_on_resume():
        st.rerun()


def _load_lesson_from_url(session: Session, topics: TopicRegistry) -> None:
    """Load the lesson and its progress from the URL. Render an error if the query is invalid."""
    query = st.query_params.to_dict()
    try:
        progress = serialisation.parse_lesson_query(query, topics)
    except Refusal as refusal:
        session.lesson_state = None
        if query:
            st.container(key="heading").error(
                escape_markdown(str(refusal)), icon=":material/block:"
            )
    else:
        if not session.lesson_state or encode_lesson(session.lesson_state.lesson) != encode_lesson(
            progress.lesson
        ):
            session.lesson_state = LessonState(progress.lesson, session.downloads)
        session.lesson_state.load_progress(progress)
        store = session.progress_store
        if store and store.lesson_state is session.lesson_state and not session.is_new_page:
            store.record_history_navigation()
        else:
            _create_progress_store(session, session.lesson_state)
    session.is_new_page = False


def _create_progress_store(session: Session, lesson_state: LessonState) -> None:
    is_from_history = url.is_history_navigation()
    session.progress_store = (
        ProgressStore(lesson_state, is_from_history) if lesson_state.lesson.is_assignment else None
    )


def _render_file_prompt(session: Session, topics: TopicRegistry) -> None:
    st.title("Open a lesson", anchor=False)
    if file := st.file_uploader(
        "A lesson file",
        max_upload_size=1,
        key="lesson_file",
        help=LESSON_SIZE_LIMIT_MESSAGE,
        width=480,
    ):
        try:
            lesson = serialisation.require_lesson_steps(parse_lesson(file.getvalue(), topics))
        except Refusal as refusal:
            st.error(escape_markdown(str(refusal)), icon=":material/block:")
        else:
            session.lesson_state = LessonState(lesson, session.downloads)
            _create_progress_store(session, session.lesson_state)
            st.rerun()


@dataclass
class _ViewerHooks:
    """The viewer's implementation of `hooks.LessonHooks`."""

    lesson_state: LessonState
    controls: ControlRegistry
    progress_store: ProgressStore | None

    @property
    def title(self) -> str:
        return escape_markdown(self.lesson_state.lesson.name)

    @property
    def query(self) -> dict[str, str]:
        return self.lesson_state.query

    @property
    def has_explanation(self) -> bool:
        return self.lesson_state.lesson.is_assignment or bool(self.lesson_state.current_step.notes)

    def render_navigation(self) -> None:
        lesson_state, count = self.lesson_state, len(self.lesson_state.page_states)

        def go_to_adjacent_step(offset: int) -> None:
            lesson_state.go_to_step(lesson_state.step_index + offset)

        with st.container(width="content", key="reset_place"):  # so that Next keeps the focus
            if lesson_state.page_state.link != lesson_state.get_initial_link(
                lesson_state.step_index
            ):
                reset_button = self.controls.bind_button("reset", lesson_state.reset_step)
                st.button("Reset", help="Undo your changes to this step.", **reset_button)
        course_menu.render_previous_button(
            self.controls, partial(go_to_adjacent_step, -1), lesson_state.step_index == 0
        )
        if lesson_state.page_state.view_options.present:
            st.markdown(f"{lesson_state.step_index + 1}/{count}", width="content")
        else:
            self._render_step_selector()
        next_button = self.controls.bind_button("next", partial(go_to_adjacent_step, 1))
        st.button(
            "Next", type="primary", disabled=lesson_state.step_index == count - 1, **next_button
        )
        if lesson_state.lesson.is_assignment:
            assignment.render_submission_popover(lesson_state)

    def _render_step_selector(self) -> None:
        lesson_state, steps = self.lesson_state, self.lesson_state.lesson.steps
        labels = {
            index: f"{index + 1} · "
            + escape_markdown(truncate_text(step.question or step.topic.title, 70))
            for index, step in enumerate(steps)
        }
        label = f"Step {lesson_state.step_index + 1} of {len(steps)}"
        course_menu.render_menu(self.controls, "place", label, labels, lesson_state.go_to_step)

    def render_below_question(self) -> None:
        step = self.lesson_state.current_step
        if self.progress_store:
            self.progress_store.write_storage()
            with st.container(key="saved_work_notice"):
                assignment.render_saved_progress(self.progress_store, self.controls)
        if self.lesson_state.lesson.is_assignment and step.notes:
            st.markdown(escape_markdown_lines(step.notes))

    def render_above_chart(self) -> None:
        state = self.lesson_state.page_state
        page_info = {
            "stepIndex": self.lesson_state.step_index,
            "previous": self.controls.get_widget_key("previous"),
            "next": self.controls.get_widget_key("next"),
            "reveal": state.controls.get_widget_key("reveal") if state.is_result_hidden else None,
        }
        update_script = (
            f"(window.updateClickerQueue ??= createClickerQueue())({json.dumps(page_info)});"
        )
        browser.run_javascript(_CLICKER_SCRIPT + update_script)

    def render_below_chart(self) -> None:
        lesson_state, step, state = (
            self.lesson_state,
            self.lesson_state.current_step,
            self.lesson_state.page_state,
        )
        # A class shares a lecture's next step, but each student has other data in an assignment.
        if Session.get_current().is_alone or not lesson_state.lesson.is_assignment:
            lesson_state.prefetch_next_views()
        if changed := find_changed_locked_settings(step, state.link, state.settings_state.table):
            st.warning(
                describe_locked_changes(changed),
                icon=":material/flag:",
            )
        if step.goals and state.is_result_hidden:
            st.markdown(f"**Goal.** {' · '.join(goal.text for goal in step.goals)}")
        elif step.goals:
            measured = measure_goal_quantities(state.request)
            met = [goal.is_met_by(measured) for goal in step.goals]
            lines = [
                f"{':green[✓]' if is_met else ':red[✗]'} {goal.text} "
                f"(now {goal.format_measured_value(measured)})"
                for goal, is_met in zip(step.goals, met, strict=True)
            ]
            status = "Not counted" if changed else "Goal met" if all(met) else "Goal not met yet"
            st.container(border=True, key="goal").markdown(f"**{status}.** {' · '.join(lines)}")

    def render_below_summary(self) -> None:
        lesson_state, step = self.lesson_state, self.lesson_state.current_step
        if step.notes and not lesson_state.lesson.is_assignment:
            key = lesson_state.page_state.controls.get_widget_key("notes")
            with st.expander("Notes", icon=":material/lightbulb:", key=key):
                st.markdown(escape_markdown_lines(step.notes))

    def render_footer(self) -> None:
        lesson_state = self.lesson_state
        if self.progress_store and lesson_state.changes and not self.progress_store.has_resumed:
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                st.caption(
                    "On a shared computer, delete your work after you hand it in.", width="content"
                )
                assignment.render_clear_progress_button(
                    self.progress_store, self.controls, "start_again_at_foot"
                )
        if not lesson_state.lesson.is_assignment:
            standalone_step = LessonStep(
                lesson_state.current_step.topic,
                replace(lesson_state.page_state.link, view_options=ViewOptions()),
            )
            with st.container(horizontal=True):
                link = standalone_step.build_url(url.get_base_url())
                with url.guard_links("own_page", is_inline=True):
                    st.link_button("This step on its own page", link, icon=":material/open_in_new:")
                sharing.render_lesson_downloads(lesson_state.lesson, self.controls)
