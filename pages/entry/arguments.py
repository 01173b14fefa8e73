"""Argument handling that the commands share: link validation and the table options."""

import argparse
import locale
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from data import Refusal
from data.errors import quote_text
from data.limits import MAX_FILE_BYTES
from pages.experiments.settings_adapter import TopicSettingsState
from pages.experiments.table_uploads import read_table_upload
from pages.experiments.tables import Table, TableUpload
from pages.experiments.topic import Topic
from pages.settings import links
from pages.settings.field import SharedSettings
from pages.settings.sources import LESSON_SOURCE, TABLE_MISMATCH_MESSAGE

STREAMLIT_QUERY_FIELDS = ("embed", "embed_options")  # of a link


def describe_unknown_fields(topic: Topic[Any], query: Mapping[str, str]) -> Iterator[str]:
    """Yield a message for each field of `query` that the page of `topic` would ignore."""
    known_fields = {
        *STREAMLIT_QUERY_FIELDS,
        *links.NON_SETTING_FIELDS,
        *topic.schema.names_by_link_id,
    }
    for name in sorted(query.keys() - known_fields):
        yield f"This page has no setting {quote_text(name)}."


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add --data, --target and --answer to `parser`."""
    parser.add_argument(
        "--data",
        type=_read_file_argument,
        action="append",
        metavar="FILE",
        help="a table to train on; give it twice for the .npy files of X and y",
    )
    parser.add_argument("--target", metavar="COLUMN", help="the name of the column to predict")
    parser.add_argument(
        "--answer",
        type=_parse_answer_argument,
        action="append",
        default=[],
        metavar="QUESTION=ANSWER",
        help="for a file that has two readings; the refusal says what to give",
    )


def read_table_argument(options: argparse.Namespace) -> Table | None:
    """Return the table in `options.data`, or None. Raise `Refusal` if it cannot be read as is."""
    if not options.data:
        return None
    files = [(path.name, content) for path, content in options.data]
    table = read_table_upload(
        TableUpload(files, locale.getdefaultlocale()[0] or "", dict(options.answer))
    )
    if question := table.pending_question:
        answer_options = (
            f"--answer {_quote_argument(f'{question.key}={answer}')} ({meaning})"
            for answer, meaning in question.options
        )
        raise Refusal(
            f"{quote_text(table.name)}: {question.text} Add {' or '.join(answer_options)}."
        )
    return table


def apply_table_arguments[S: SharedSettings](
    state: TopicSettingsState[S], table: Table | None, target: str | None
) -> list[str]:
    """Load `table` into `state`, select the `target` column, and return any notices.

    Raise `Refusal` if the link or `target` requires a table and there is none.
    """
    is_other_table = bool(table and state.is_awaiting_table and not state.matches_table(table))
    keeps_settings = state.is_awaiting_table and not is_other_table
    if table:
        state.load_table(table)
    if state.is_awaiting_table:
        raise Refusal("This link was made with someone's own data. Give the file with --data.")
    if target is not None and state.settings.source == LESSON_SOURCE:
        raise Refusal("--target names a column of a table. Give the table with --data.")
    if target is not None:
        state.select_target(target, keeps_settings)
    return [TABLE_MISMATCH_MESSAGE] if is_other_table else []


def _quote_argument(text: str) -> str:
    """Use double quotes, the only kind in cmd.exe, unless a POSIX shell would expand `text`."""
    if os.name != "nt" and set(text) & set('"$`\\!'):
        return shlex.quote(text)
    return '"{}"'.format(text.replace('"', '""'))


def _read_file_argument(name: str) -> tuple[Path, bytes]:
    try:
        with Path(name).open("rb") as file:
            return Path(name), file.read(MAX_FILE_BYTES + 1)  # enough to detect a larger file
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{name} cannot be opened: {error.strerror}.") from None


def _parse_answer_argument(text: str) -> tuple[str, str]:
    question, equals, answer = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"Write it as QUESTION=ANSWER, not {quote_text(text)}.")
    return question, answer
