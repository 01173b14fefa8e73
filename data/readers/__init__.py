"""Parse the bytes of a user's file into a table, or raise `data.errors.Refusal`.

A table's index, named "row", holds the file's row numbers. `attrs["notes"]` lists what was skipped
or assumed, and `attrs["questions"]` lists the ambiguities and their answers.
"""

from ..inference.questions import Ambiguous, Question
from ..limits import MAX_CELL_COUNT, MAX_COLUMN_COUNT, MAX_FILE_BYTES, MAX_ROW_COUNT
from .files import estimate_read_megabytes, read_files, read_table

__all__ = [
    "MAX_CELL_COUNT",
    "MAX_COLUMN_COUNT",
    "MAX_FILE_BYTES",
    "MAX_ROW_COUNT",
    "Ambiguous",
    "Question",
    "estimate_read_megabytes",
    "read_files",
    "read_table",
]
