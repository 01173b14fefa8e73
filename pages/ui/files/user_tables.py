"""Upload, paste or edit a table, answer the reader's questions, and choose its columns."""

from functools import partial

import pandas as pd
import streamlit as st

from data import Refusal
from data.inference.questions import Question
from data.limits import MAX_CELL_COUNT, MAX_COLUMN_COUNT, MAX_FILE_BYTES, MAX_ROW_COUNT
from engine.formatting import format_count
from pages.experiments.settings_adapter import accepts_table
from pages.experiments.table_uploads import format_cells, read_cells
from pages.experiments.tables import Table, replace_target_column, select_default_columns
from pages.settings.field import Setting, SharedSettings
from pages.settings.field_types import ChoiceField
from pages.settings.sources import FEATURES_LABEL, USER_SOURCE
from pages.text.escaping import escape_markdown, truncate_text

from ..state.page_state import PageState
from ..state.parts import TableEditorDialog
from ..state.session import Session
from ..streamlit_compat import UploadedFile
from ..widgets import inputs
from . import uploads

_MAX_RADIO_COUNT = 3


def render_file_question[S: SharedSettings](state: PageState[S]) -> None:
    """Render the question that blocks the parsing of an uploaded file, if there is one."""
    table = state.loading.pending_table
    if not (table and table.pending_question):
        return
    question = table.pending_question

    def cancel_question() -> None:
        state.loading.pending_table = None

    with st.container(border=True, key="file_question"):
        table_name = escape_markdown(truncate_text(table.name, 60))
        st.markdown(f"**{table_name}:** {escape_markdown(question.text)}")
        with st.container(horizontal=True, gap="small"):
            for index, (answer, label) in enumerate(question.options):
                # The key has the table's token, so a double click cannot answer the next question.
                submit_answer = partial(_submit_answer, state, table.token, question.key, answer)
                button = state.controls.bind_button(f"answer.{table.token}.{index}", submit_answer)
                st.button(escape_markdown(label), type="primary", wrap=True, **button)
            st.button("Cancel", **state.controls.bind_button("cancel_question", cancel_question))


def render_parse_options[S: SharedSettings](state: PageState[S], table: Table) -> None:
    """Render a control for each assumed or answered parsing question of `table`."""
    questions: list[Question] = table.dataframe.attrs["questions"] if table.upload else []
    for question_index, question in enumerate(questions):
        options = dict(question.options)
        if len(options) > 1:
            submit_answer = partial(_submit_answer, state, table.token, question.key)
            control = state.controls.bind_value(
                f"reading.{question_index}", question.answer, submit_answer, variant=table.token
            )
            label, index = escape_markdown(question.text), list(options).index(str(question.answer))
            if len(options) > _MAX_RADIO_COUNT:  # a menu's entries are not Markdown
                st.selectbox(label, list(options), index, options.__getitem__, key=control.key)
            else:
                escaped = {answer: escape_markdown(text) for answer, text in options.items()}
                st.radio(label, list(options), index, escaped.__getitem__, key=control.key)


def _submit_answer[S: SharedSettings](
    state: PageState[S], token: str, key: str, answer: str
) -> None:
    """Parse the table with `token` again, with `answer` to the question `key`.

    It takes a token because a binding outlives the table, and must not keep it in memory.
    """
    for table in (state.loading.pending_table, state.settings_state.table):
        if table and table.upload and table.token == token:
            session_id = Session.get_current().session_id
            state.loading.read_task = uploads.submit_parse_answer(
                session_id, table.upload, key, answer
            )


_MAX_FILE_MEGABYTES = MAX_FILE_BYTES // 2**20
_MAX_EDITABLE_ROW_COUNT = 200
_STARTER_COLUMNS = {
    "x1": [1.0, 2.0, 3.0, 4.0],
    "x2": [2.0, 0.0, 3.0, 1.0],
    "y": [0.0, 0.0, 1.0, 1.0],
}


def submit_new_uploads[S: SharedSettings](session: Session, state: PageState[S]) -> None:
    """Start parsing the uploader's files that have not been submitted yet."""
    reported = st.session_state.get(state.controls.get_widget_key("upload")) or []
    # A file that was already read, or that predates a restart, is reported as an id only.
    files = [file for file in reported if isinstance(file, UploadedFile)]
    if new_files := [file for file in files if file.file_id not in state.loading.seen_file_ids]:
        previous = state.loading.read_task or state.settings_state.table
        state.loading.read_task = uploads.submit_uploaded_files(
            session.session_id, new_files, previous, st.context.locale or ""
        )
        state.loading.seen_file_ids |= {file.file_id for file in new_files}


def apply_parsed_table[S: SharedSettings](session: Session, state: PageState[S]) -> None:
    """Load the result of a finished read. An unmodified page adopts the session's latest table."""
    if (latest_table := session.latest_table) and state.loading.offered_token != latest_table.token:
        if state.is_unmodified:
            if accepts_table(state.topic, latest_table):
                state.load_table(latest_table)
        elif (
            state.is_in_lesson
            and state.settings_state.is_awaiting_table
            and state.settings_state.matches_table(latest_table)
        ):
            state.load_table(latest_table)  # one upload serves every step on that table
        state.loading.offered_token = latest_table.token
    if state.loading.read_task:
        state.messages.file_error = ""
    if not (state.loading.read_task and state.loading.read_task.future.done()):
        return
    state.loading.pending_table = None
    try:
        table = state.loading.read_task.future.result()
    except Refusal as refusal:
        state.messages.file_error = str(refusal)
    except Exception:
        state.loading.read_task = None  # otherwise every rerun would raise it again
        raise
    else:
        if table.pending_question:
            state.loading.pending_table = table
        else:
            replaced = state.settings_state.table
            state.load_table(table, state.loading.keeps_settings)
            session.propagate_table(table, replaced)
            state.controls.reset_widget("pasted")
    state.controls.reset_widget("upload")  # empties the uploader
    state.loading.read_task = None
    state.loading.keeps_settings = False


def render_table_input[S: SharedSettings](state: PageState[S]) -> None:
    """Render the uploader, and the buttons that paste, edit, remove or adopt a table."""
    session, controls, user_table = (
        Session.get_current(),
        state.controls,
        state.settings_state.table,
    )

    def submit_paste() -> None:
        text = st.session_state.get(controls.get_widget_key("pasted"), "")
        state.loading.read_task = uploads.submit_pasted_text(session.session_id, text)
        controls.reset_widget("paste_box")  # which closes it

    def remove_tables() -> None:
        session.remove_tables()
        controls.reset_widget("pasted")

    def open_editor() -> None:
        state.dialog = TableEditorDialog()

    def load_latest_table() -> None:
        if session.latest_table:
            state.load_table(session.latest_table)

    st.file_uploader(
        "Upload your own",
        accept_multiple_files=True,
        max_upload_size=_MAX_FILE_MEGABYTES,
        key=controls.get_widget_key("upload"),
        help=f"CSV, text, Excel, NumPy or MATLAB, or a pair of X and y .npy files. "
        f"Up to {_MAX_FILE_MEGABYTES} MB, {MAX_ROW_COUNT:,} rows, {MAX_COLUMN_COUNT} columns "
        f"and {MAX_CELL_COUNT:,} cells. "
        "It stays in memory, for you alone.",
    )
    with st.container(horizontal=True, gap="xsmall"):
        with (
            st.popover(
                "Paste", icon=":material/content_paste:", key=controls.get_widget_key("paste_box")
            ),
            st.form("paste", border=False),
        ):
            label = "Cells from a spreadsheet"
            st.text_area(label, key=controls.get_widget_key("pasted"), height=200, width=420)
            st.form_submit_button(
                "Use these cells", type="primary", **controls.bind_button("paste", submit_paste)
            )
        edit_button = controls.bind_button("edit_table", open_editor)
        st.button("Edit", icon=":material/edit:", **edit_button)
        if user_table:
            st.button(
                "Remove your table" if len(session.tables) == 1 else "Remove your tables",
                icon=":material/delete:",
                **controls.bind_button("remove", remove_tables),
            )
        if (latest_table := session.latest_table) and latest_table != user_table:
            label = f"Use {escape_markdown(truncate_text(latest_table.name, 40))}"
            st.button(
                label,
                icon=":material/table:",
                **controls.bind_button("use_newest", load_latest_table),
            )
        if user_table:
            st.caption(
                f"Your table: {escape_markdown(truncate_text(user_table.name, 80))}",
                width="stretch",
            )
    if isinstance(state.dialog, TableEditorDialog):
        _render_table_editor(session, state)


def _render_table_editor[S: SharedSettings](session: Session, state: PageState[S]) -> None:
    @st.dialog("Edit a small table", on_dismiss=state.close_dialog)
    def render_table_editor_form() -> None:
        user_table = state.settings_state.table
        is_editable = (
            user_table is not None and len(user_table.dataframe) <= _MAX_EDITABLE_ROW_COUNT
        )
        if user_table and not is_editable:
            st.caption(
                f"Your table has over {_MAX_EDITABLE_ROW_COUNT} rows, "
                "so this starts a new one in its place."
            )
        # As text, because a column of numbers rejects a decimal comma without a message.
        cells = format_cells(
            user_table.dataframe if user_table and is_editable else pd.DataFrame(_STARTER_COLUMNS)
        )
        inputs.preload_cell_editors()
        edited = st.data_editor(cells, num_rows="dynamic", alt="The table to train on")
        if st.button(
            "Use this table", type="primary", key=state.controls.get_widget_key("use_table")
        ):
            state.loading.keeps_settings = is_editable
            state.loading.read_task = uploads.submit_table_read(
                session.session_id, lambda: read_cells(edited, user_table)
            )
            state.close_dialog()
            st.rerun()

    render_table_editor_form()


def render_data_source_controls[S: SharedSettings](state: PageState[S], setting: Setting) -> None:
    """Render the data source selectbox and, for a table, its feature selector and preview."""
    field_type, source = setting.field_type, state.settings.source
    assert isinstance(field_type, ChoiceField)
    has_user_table = state.settings_state.table is not None or source == USER_SOURCE
    options = {
        name: label
        for name, label in field_type.options.items()
        if name != USER_SOURCE or has_user_table
    }
    inputs.render_selectbox(
        state,
        "source",
        setting.label,
        options,
        source,
        lambda new: state.change_settings(source=new),
        setting.help,
    )
    if table := state.request.table:
        _render_feature_selector(state, table)


def render_target_selector[S: SharedSettings](state: PageState[S]) -> None:
    """Render the selectbox of the target column, if the run uses a table."""
    if (table := state.request.table) and state.is_editable("source"):
        label = "Class" if state.topic.table_requirements.is_classification else "Target"
        target, names = _get_columns(state, table)[-1], _get_column_names(table)
        commit = partial(_set_columns, state, table.token, None)
        with st.container(key="target_menu"):
            inputs.render_selectbox(state, "target_of_table", label, names, target, commit)


def _get_column_names(table: Table) -> dict[int, str]:
    return {index: str(name) for index, name in enumerate(table.dataframe.columns)}


def _set_columns[S: SharedSettings](
    state: PageState[S], token: str, features: list[int] | None, target: int | None = None
) -> None:
    """Change the `features`, or else the `target`. A control must not keep the table itself."""
    table = state.request.table
    if table is None or table.token != token:
        return  # a stale event for a table that is no longer in use
    columns = _get_columns(state, table)
    if target is None:
        state.change_settings(columns=(*(features or ()), columns[-1]))
    else:
        state.change_settings(
            columns=replace_target_column(table, state.topic.table_requirements, columns, target)
        )


def _render_feature_selector[S: SharedSettings](state: PageState[S], table: Table) -> None:
    """Render the feature selector, a preview of `table` and its parse options."""
    requirements, names = state.topic.table_requirements, _get_column_names(table)
    features = _get_columns(state, table)[:-1][: requirements.max_feature_count]
    commit = partial(_set_columns, state, table.token)
    if requirements.max_feature_count == 1:
        first_feature = next(iter(features), None)
        inputs.render_selectbox(
            state, "feature", "Feature", names, first_feature, lambda new: commit([new])
        )
    else:
        control = state.controls.bind_value(
            "features_of_table", features, commit, variant=table.token
        )
        st.multiselect(
            FEATURES_LABEL,
            names,
            features,
            names.__getitem__,
            key=control.key,
            max_selections=requirements.max_feature_count,
        )
    preview = table.dataframe.head(5)
    date_columns = {
        str(name): st.column_config.DateColumn() for name in preview.select_dtypes("datetime")
    }
    st.dataframe(
        preview, hide_index=True, column_config=date_columns, alt="The first rows of the table"
    )
    st.caption(f"{len(preview)} of {format_count(len(table.dataframe), 'row')}.")
    render_parse_options(state, table)


def _get_columns[S: SharedSettings](state: PageState[S], table: Table) -> list[int]:
    """Return the indices of the features and then the target: as selected, or the defaults."""
    if selected := [index for index in state.settings.columns if index < table.dataframe.shape[1]]:
        return selected
    try:
        return list(select_default_columns(table, state.topic.table_requirements))
    except Refusal:
        return [table.dataframe.shape[1] - 1]
