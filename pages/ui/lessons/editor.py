"""The lesson editor page: arrange, share and grade a lesson."""

from collections.abc import Callable, Mapping
from functools import partial

import streamlit as st

from data import Refusal
from pages.lessons import serialisation
from pages.lessons.model import MAX_TITLE_LENGTH, Lesson
from pages.lessons.serialisation import (
    LESSON_SIZE_LIMIT_MESSAGE,
    TopicRegistry,
    decode_lesson,
    encode_lesson,
    parse_lesson,
    parse_step_url,
)
from pages.settings import links
from pages.text.escaping import escape_markdown, truncate_text

from .. import url
from ..state.controls import ControlRegistry, build_option_parser
from ..state.session import Session
from ..streamlit_compat import DeltaGenerator
from . import add_step, class_tables, sharing, step_editor
from .draft import LessonDraft

_TAB_LABELS = ("Steps", "Hand out", "Answers", "Marks")


def render_lesson_editor(
    topics: TopicRegistry,
    built_in_lessons: Mapping[str, Lesson],
    pages_by_slug: Mapping[str, st.Page],
) -> None:
    """Apply pending edits to the session's draft, write it to the URL, and render the editor."""
    session = Session.get_current()
    draft, controls = session.draft, session.get_controls(serialisation.LESSON_EDITOR_SLUG)
    _load_draft_from_url(session, topics)
    controls.commit_changes()
    lesson = draft.lesson
    try:
        query, size_error = {serialisation.ENCODED_LESSON_FIELD: encode_lesson(lesson)}, ""
    except Refusal as refusal:
        query, size_error = {}, str(refusal)
    with st.container(key="scripts_of_page"):
        if query:
            url.write_query(query, just_arrived=session.rerun_count == 1)

    with st.container(key="heading", horizontal=True, vertical_alignment="center"):
        st.title("Your lesson", anchor=False, width="stretch")
        if lesson.steps:
            clear_button = controls.bind_button("clear", partial(draft.open_lesson, Lesson()))
            st.button(
                "Start a new lesson",
                help="The browser's Back brings this one back.",
                **clear_button,
            )
        if lesson.steps and query:
            with url.guard_links("open_lesson", is_inline=True):
                st.page_link(
                    pages_by_slug[serialisation.LESSON_SLUG],
                    label="**Open the lesson**",
                    icon=":material/play_circle:",
                    query_params=serialisation.build_lesson_query(lesson),
                )
    with st.container(key="earlier_drafts"):
        st.html('<div class="drafts"></div>')
        add_step.save_draft_in_browser(lists_others=True)
    with st.container(key="editor_notices"):
        _render_import_status(draft, controls)
        if size_error:
            st.error(size_error, icon=":material/block:")
    if lesson.steps:
        _render_title_controls(draft, controls)
        tab = controls.bind_ui_state("tab", _TAB_LABELS[0], build_option_parser(_TAB_LABELS))
        tabs = st.tabs(_TAB_LABELS, default=tab.initial_value, key=tab.key, on_change="rerun")
        with tabs[_TAB_LABELS.index(tab.value)]:
            if tab.value == "Steps":
                _render_import_controls(
                    draft,
                    controls,
                    topics,
                    built_in_lessons,
                    st.expander("Open or add", key="opening"),
                )
                _render_steps(draft, controls, pages_by_slug)
            elif query and tab.value == "Hand out":
                sharing.render_lesson_sharing_tab(lesson, controls)
            elif query and tab.value == "Answers":
                class_tables.render_answers_tab(draft, controls)
            elif query:
                class_tables.render_grades_tab(draft, controls, topics)
    else:
        st.markdown(
            "A lesson is a series of experiments in one link, and an assignment is a lesson that "
            "students hand in. On any page, set up an experiment and press **Add to lesson**. Or "
            "open a lesson below, to edit it or to mark it."
        )
        _render_import_controls(draft, controls, topics, built_in_lessons, st.container())
    if controls.commit_changes_on_resume():
        st.rerun()


def _load_draft_from_url(session: Session, topics: TopicRegistry) -> None:
    """Load the draft from the URL on Back or Forward within this page, or if it is empty.

    Back undoes an edit, but returning from another page must keep the steps added there.
    """
    is_undoing = url.is_history_navigation() and not session.is_new_page
    is_first_lesson = session.is_new_page and session.draft.lesson == Lesson()
    if (is_undoing or is_first_lesson) and (
        encoded := st.query_params.get(serialisation.ENCODED_LESSON_FIELD)
    ):
        _run_draft_action(
            session.draft, lambda: session.draft.open_lesson(decode_lesson(encoded, topics))
        )
    if is_first_lesson and (recovered := st.query_params.get("recover")):
        _run_draft_action(
            session.draft, lambda: session.draft.import_lesson(decode_lesson(recovered, topics))
        )
    session.is_new_page = False


def _run_draft_action(draft: LessonDraft, action: Callable[[], None]) -> None:
    """Call `action`, and store the message of a `Refusal` in `draft.error_message`."""
    draft.error_message = ""
    try:
        action()
    except Refusal as refusal:
        draft.error_message = str(refusal)


def _render_title_controls(draft: LessonDraft, controls: ControlRegistry) -> None:
    lesson = draft.lesson
    with st.container(horizontal=True, vertical_alignment="bottom"):
        title = controls.bind_value(
            "title", lesson.title, lambda new: draft.update_lesson(title=new)
        )
        st.text_input("Title", lesson.title, MAX_TITLE_LENGTH, key=title.key, width=480)
        toggle = controls.bind_value(
            "assignment", lesson.is_assignment, lambda new: draft.update_lesson(is_assignment=new)
        )
        help = "Students see the notes as instructions, and get a link to hand in."
        st.toggle("It is an assignment", lesson.is_assignment, key=toggle.key, help=help)


def _render_steps(
    draft: LessonDraft, controls: ControlRegistry, pages_by_slug: Mapping[str, st.Page]
) -> None:
    steps = draft.lesson.steps
    selected_index = draft.find_step_index(draft.selected_step_id) or 0
    list_column, editor_column = st.columns([2, 3], gap="medium")
    for index, step in enumerate(steps):
        with list_column.container(
            horizontal=True, gap="xsmall", wrap=False, key=f"listed_{step.id}"
        ):
            summary = escape_markdown(truncate_text(step.question or step.topic.title, 70))
            st.button(
                f"{index + 1}\\. {summary}",
                type="primary" if index == selected_index else "secondary",
                width="stretch",
                **controls.bind_button(
                    f"{step.id}.select", partial(setattr, draft, "selected_step_id", step.id)
                ),
            )
            for name, label, action, is_disabled in (
                ("up", "↑", partial(draft.move_step, step.id, -1), index == 0),
                ("down", "↓", partial(draft.move_step, step.id, 1), index == len(steps) - 1),
                ("remove", "Remove", partial(draft.remove_step, step.id), False),
            ):
                st.button(
                    label, disabled=is_disabled, **controls.bind_button(f"{step.id}.{name}", action)
                )
    draft.selected_step_id = steps[selected_index].id
    with editor_column.container(border=True):
        step_editor.render_step_editor(draft, controls, selected_index, pages_by_slug)


def _render_import_controls(
    draft: LessonDraft,
    controls: ControlRegistry,
    topics: TopicRegistry,
    built_in_lessons: Mapping[str, Lesson],
    container: DeltaGenerator,
) -> None:
    """Render in `container` the inputs that import a built-in lesson, a link or a file."""

    def import_lesson(load_lesson: Callable[[], Lesson]) -> None:
        _run_draft_action(
            draft, lambda: draft.import_lesson(serialisation.require_lesson_steps(load_lesson()))
        )

    def import_link(text: str) -> None:
        _, slug, query = links.split_url(text)
        if slug in (serialisation.LESSON_SLUG, serialisation.LESSON_EDITOR_SLUG):
            import_lesson(lambda: serialisation.parse_lesson_query(query, topics).lesson)
        elif text.strip():
            _run_draft_action(draft, lambda: draft.add_steps([parse_step_url(text, topics)]))

    def import_built_in(name: str) -> None:
        # The round trip creates a copy with new step ids.
        import_lesson(lambda: decode_lesson(encode_lesson(built_in_lessons[name]), topics))

    with container, st.grid(3, min_column_width=260):
        selectbox_key = controls.bind_one_shot_input(
            "ready", import_built_in, build_option_parser(built_in_lessons)
        )
        st.selectbox(
            "A ready lesson",
            built_in_lessons,
            None,
            lambda name: built_in_lessons[name].name,
            key=selectbox_key,
        )
        link_key = controls.bind_one_shot_input("link", import_link)
        st.text_input("The link of a lesson or of an experiment", key=link_key)
        key = controls.bind_one_shot_input(
            "file", lambda file: import_lesson(lambda: parse_lesson(file.getvalue(), topics))
        )
        st.file_uploader(
            "A lesson file", max_upload_size=1, key=key, help=LESSON_SIZE_LIMIT_MESSAGE
        )


def _render_import_status(draft: LessonDraft, controls: ControlRegistry) -> None:
    """Render the last import's error, and the choice to append or open a pending lesson."""
    if draft.error_message:
        st.error(escape_markdown(draft.error_message), icon=":material/block:")
    if pending_lesson := draft.pending_lesson:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(f"What should be done with **{escape_markdown(pending_lesson.name)}**?")
            for name, label, action in (
                (
                    "append",
                    "Add its steps to yours",
                    partial(draft.add_steps, pending_lesson.steps),
                ),
                (
                    "replace",
                    "Open it in place of yours",
                    partial(draft.open_lesson, pending_lesson),
                ),
            ):
                st.button(
                    label, **controls.bind_button(name, partial(_run_draft_action, draft, action))
                )
