"""The instructor's tables: the answer key for each student, and the grades."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from pages.experiments.errors import USER_ERRORS
from pages.exports import tables
from pages.exports.tables import encode_csv
from pages.lessons.grading import (
    MAX_STUDENT_COUNT,
    compute_answer_key,
    grade_submission,
    parse_submissions,
)
from pages.lessons.serialisation import TopicRegistry, encode_lesson
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority
from pages.settings.common import SEED_FIELD
from pages.text.escaping import escape_markdown, escape_markdown_lines

from .. import url
from ..state.controls import ControlRegistry
from ..state.session import Session
from ..widgets.inputs import INTEGER_PLACEHOLDER
from ..widgets.progress import show_progress
from .draft import LessonDraft
from .sharing import build_lesson_file_name


def render_answers_tab(draft: LessonDraft, controls: ControlRegistry) -> None:
    """Render the inputs for a range of data seeds and, on request, the answer key for each."""
    lesson, table = draft.lesson, Session.get_current().latest_table
    st.markdown(
        "Each student types their number into **Data seed**, or gets their own link from this "
        "table. It has the figures of every step, at your settings, on each student's data."
    )
    if not any(step.accepts_data_seed for step in lesson.steps):
        st.info(
            "No step shows **Data seed**, so all students have the same data and the same answers."
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bounds = []
        for name, label, default in (("first", "From student", 1), ("last", "To student", 30)):
            control = controls.bind_ui_state(name, default)
            st.number_input(
                label,
                0,
                int(SEED_FIELD.high),
                control.value,
                key=control.key,
                placeholder=INTEGER_PLACEHOLDER,
                width=160,
            )
            bounds.append(control.value)
        st.button(
            "Work out the answers",
            type="primary",
            **_bind_request_button(draft, controls, "answers", "first", "last"),
        )
    seeds = range(min(bounds), max(bounds) + 1)
    if draft.requested_inputs.get("answers") != tuple(bounds):
        return
    if len(seeds) > MAX_STUDENT_COUNT:
        st.error(f"Choose up to {MAX_STUDENT_COUNT} students at a time.", icon=":material/block:")
        return
    rows = _compute_rows(
        draft,
        "answers",
        seeds,
        lambda seed: compute_answer_key(lesson, seed, table),
    )
    if rows is not None:
        build_table = partial(tables.build_answers_table, lesson, rows, url.get_base_url())
        _render_class_table(draft, controls, "answers", build_table)


def render_grades_tab(draft: LessonDraft, controls: ControlRegistry, topics: TopicRegistry) -> None:
    """Render the input for submission links and, on request, their grades."""
    lesson, table = draft.lesson, Session.get_current().latest_table
    if not any(step.goals for step in lesson.steps):
        st.info("No step has a goal, so there is nothing to mark. Set one under **Steps**.")
        return
    control = controls.bind_ui_state("hand_ins", "")
    help = "Each run is made again from its link. The names and the marks are not stored."
    label = "The students' names and links, one student to a line"
    st.text_area(label, control.value, height=160, key=control.key, help=help)
    st.button("Mark", type="primary", **_bind_request_button(draft, controls, "marks", "hand_ins"))
    if draft.requested_inputs.get("marks") != (control.value,):
        return
    try:
        submissions = tuple(parse_submissions(control.value))
    except USER_ERRORS as refusal:
        st.error(str(refusal), icon=":material/block:")
        return
    rows = _compute_rows(
        draft,
        "marks",
        submissions,
        lambda submission: grade_submission(lesson, submission, topics, table),
    )
    if rows:
        _render_class_table(
            draft,
            controls,
            "marks",
            partial(tables.build_grades_table, lesson, rows, url.get_base_url()),
        )


def _bind_request_button(
    draft: LessonDraft, controls: ControlRegistry, name: str, *input_names: str
) -> dict[str, Any]:
    """Bind a button that requests the table `name`, until a widget in `input_names` changes."""

    def request_table() -> None:
        draft.requested_inputs[name] = tuple(
            controls.get_ui_state(input_name) for input_name in input_names
        )

    return controls.bind_button(name, request_table)


def _compute_rows[Item, Row](
    draft: LessonDraft,
    name: str,
    items: Sequence[Item],
    compute_row: Callable[[Item], Row],
) -> list[Row] | None:
    """Return a cached row for each of `items`. On a user error, render it and return None."""
    table = Session.get_current().latest_table
    cache_key: Hashable = (encode_lesson(draft.lesson), table and table.token, items)
    rows = draft.get_cached_rows(name, cache_key)
    with show_progress(name):
        try:
            while len(rows) < len(items):
                with SCHEDULER.open_subtask(len(rows), len(items), Priority.BULK):
                    rows.append(compute_row(items[len(rows)]))
        except USER_ERRORS as refusal:
            st.error(escape_markdown(str(refusal)), icon=":material/block:")
            return None
    return rows


def _render_class_table(
    draft: LessonDraft,
    controls: ControlRegistry,
    name: str,
    build_table: Callable[[bool], pd.DataFrame],
) -> None:
    """Render a table and its CSV button. `build_table` is passed True for the CSV version."""
    table, link_column = build_table(False), st.column_config.LinkColumn(display_text="Open")
    st.dataframe(
        table,
        "content",
        hide_index=True,
        key="class_table",
        column_config={"Link": link_column},
        alt=f"The {name}",
    )
    if "Flags" in table:  # a cell of the grid would cut them short
        flagged = table[table["Flags"] != ""]
        st.markdown(
            escape_markdown_lines(
                "\n".join(f"{row['Name']} – {row['Flags']}" for _, row in flagged.iterrows())
            )
        )
    downloads, file_name = (
        Session.get_current().downloads,
        build_lesson_file_name(draft.lesson, f"_{name}.csv"),
    )
    button = controls.bind_button(
        f"{name}.csv",
        lambda: downloads.start_download(file_name, lambda: encode_csv(build_table(True))),
    )
    st.button(f"{name.capitalize()} (CSV)", icon=":material/download:", **button)
