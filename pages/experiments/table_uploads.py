"""Read users' uploads into tables, and account for the memory that those take."""

import os
from collections.abc import Iterable
from functools import partial

import pandas as pd

from data import Ambiguous, Refusal
from data.errors import FileRefusal, quote_text
from data.inference.questions import Question
from data.readers.files import estimate_read_megabytes, read_files
from engine.formatting import format_number
from pages.runtime.cache import CACHE
from pages.runtime.config import Cost
from pages.runtime.locking import run_exclusively
from pages.runtime.scheduler import SCHEDULER

from .tables import Table, TableUpload

_MAX_RETAINED_UPLOAD_MEGABYTES = 0.5  # a file this small is always kept for reparsing


def read_table_upload(upload: TableUpload) -> Table:
    """Parse `upload` into a table, which is empty if it has a `pending_question`.

    Raise `Refusal` if the files cannot be read.
    """
    cost = Cost(megabytes=sum(estimate_read_megabytes(content) for _, content in upload.files))
    try:
        frame = SCHEDULER.run_in_thread(
            partial(read_files, upload.files, upload.language, upload.answers), cost
        )
    except Ambiguous as ambiguous:
        return _create_pending_table(upload, ambiguous.question)
    except FileRefusal:
        raise
    except Refusal as refusal:
        names = " and ".join(quote_text(name) for name, _ in upload.files)
        raise Refusal(f"{names} could not be read. {refusal}") from None
    questions = frame.attrs["questions"]
    if unanswered := [question for question in questions if question.answer is None]:
        return _create_pending_table(upload, unanswered[0])

    is_ambiguous = any(
        question.key != "header" for question in questions
    )  # every file has that one
    may_be_reparsed = is_ambiguous or upload.answers or upload.is_single_array
    retains_upload = may_be_reparsed or upload.megabytes <= _MAX_RETAINED_UPLOAD_MEGABYTES
    # Equal answers give an equal token, so reverting an answer restores the table's settings.
    token = f"{upload.token}_{abs(hash(tuple(questions)))}"
    return Table(frame, token, upload.name, upload if retains_upload else None)


def format_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` as text for editing, with gaps as missing values."""
    text = frame.astype("str").reset_index(drop=True)
    numbers = frame.select_dtypes("number").columns
    text[numbers] = text[numbers].replace(r"\.0$", "", regex=True)
    return text


def read_cells(cells: pd.DataFrame, original: Table | None) -> Table:
    """Parse the edited text of `original` as a file's, keeping the answers about its rows."""
    # A fourth decimal shows the reader that a point is no thousands separator.
    cells = cells.replace(r"^(-?\d+\.\d{3})$", r"\g<1>0", regex=True)
    questions = original.dataframe.attrs.get("questions", ()) if original else ()
    answers = {
        question.key: question.answer
        for question in questions
        if question.key.startswith("missing:") and question.answer
    }
    content = cells.to_csv(sep="\t", index=False).encode()
    answers |= {"header": "yes", "totals": "keep"}
    return read_table_upload(TableUpload([("the edited table", content)], answers=answers))


def _create_pending_table(upload: TableUpload, question: Question) -> Table:
    return Table(pd.DataFrame(), name=upload.name, upload=upload, pending_question=question)


def merge_array_uploads(new: Table, previous: Table | None) -> Table:
    """Return one table from consecutive .npy uploads of X and y, or else `new` unchanged."""
    if not (previous and previous.upload and new.upload):
        return new
    are_arrays = previous.upload.is_single_array and new.upload.is_single_array
    if are_arrays and 1 in (new.dataframe.shape[1], previous.dataframe.shape[1]):
        return read_table_upload(TableUpload([*previous.upload.files, *new.upload.files]))
    return new


# Large tables may fill only part of the store, so that many small ones still fit.
_MAX_SMALL_TABLE_MEGABYTES = 2
_LARGE_TABLE_CAPACITY_FRACTION = 0.85


class TableStore:
    """Accounts for the memory of all sessions' tables, up to a capacity of `megabytes`."""

    def __init__(self, megabytes: float) -> None:
        self._megabytes = megabytes
        self._megabytes_by_table: dict[tuple[str, str], float] = {}  # by owner and token

    @run_exclusively
    def get_megabytes(self, owner: str) -> float:
        """Return the total size of the tables of `owner`."""
        return sum(
            size for (session, _), size in self._megabytes_by_table.items() if session == owner
        )

    @run_exclusively
    def get_excess_megabytes(self, table: Table) -> float:
        """Return the megabytes that must be freed for `table`: zero or less if it fits."""
        fraction = (
            1 if table.megabytes <= _MAX_SMALL_TABLE_MEGABYTES else _LARGE_TABLE_CAPACITY_FRACTION
        )
        return sum(self._megabytes_by_table.values()) + table.megabytes - fraction * self._megabytes

    @run_exclusively
    def add_table(self, owner: str, table: Table) -> None:
        """Register `table` for `owner`. Raise `Refusal` if it does not fit."""
        if self.get_excess_megabytes(table) > 0:
            raise Refusal(
                f"The table needs {format_number(table.megabytes, 2)} MB, and the server has no "
                f"room for it: all visitors' tables share {format_number(self._megabytes)} MB. "
                "Keep fewer rows or columns, or try again later."
            )
        self._megabytes_by_table[owner, table.token] = table.megabytes

    @run_exclusively
    def retain_tables(self, owner: str, tables: Iterable[Table]) -> None:
        """Unregister all of `owner`'s tables except `tables`, and evict their cached results."""
        retained_tokens = {table.token for table in tables}
        for table_owner, token in list(self._megabytes_by_table):
            if table_owner == owner and token not in retained_tokens:
                del self._megabytes_by_table[owner, token]
                CACHE.evict_matching(token)


TABLE_STORE = TableStore(float(os.environ.get("DESCENT_LAB_TABLE_MEGABYTES", 80)))
