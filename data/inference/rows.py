"""Normalise rows of text one at a time, and gather them into compact columns."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import Refusal
from ..limits import (
    MAX_COLUMN_COUNT,
    MAX_ROW_COUNT,
    check_cell_count,
    check_table_shape,
    check_text_size,
)
from .numerals import is_number_cell

LAYOUT_SAMPLE_ROW_COUNT = 200  # The first rows, from which the separator and the layout are found.
MAX_ROW_CELL_COUNT = MAX_COLUMN_COUNT + 1  # An index column does not count.
EXCEL_MAX_ROW_COUNT = 2**20

# Full-width digits, the typographic minus, and the spaces that spreadsheets put in thousands.
ASCII_TRANSLATION = str.maketrans("０１２３４５６７８９．－−\u00a0\u202f\u2009", "0123456789.--   ")


class TextRow(NamedTuple):
    """The cells of one row, as strings."""

    line_number: int  # As an editor or a spreadsheet numbers it.
    cells: list[str]


class PercentageCell(NamedTuple):
    """A sheet's number that is formatted as a percentage: 0.12 is shown as 12%."""

    fraction: float


def is_percent_format(number_format: str) -> bool:
    """Return whether an Excel number format has a % sign that is not literal text."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)


def format_rows(sheet: Iterable[tuple[int, Sequence[object]]]) -> Iterator[TextRow]:
    """Convert numbered rows of typed values to text, so that all formats are parsed alike."""
    cell_count = text_size = 0
    for number, values in sheet:
        # A tiny file can place cells far apart, and every blank between them costs time.
        cell_count += len(values)
        if number > EXCEL_MAX_ROW_COUNT or cell_count > MAX_ROW_COUNT * MAX_COLUMN_COUNT:
            raise Refusal("The sheet spans too many cells. Copy the table to a new workbook.")
        cells = [_format_cell(value) for value in values]
        text_size += len("".join(cells).encode())
        check_text_size(text_size)
        yield TextRow(number, cells)


def _format_cell(value: object) -> str:
    if isinstance(value, PercentageCell):
        return f"{_format_cell(float(Decimal(str(value.fraction)) * 100))}%"
    text = "" if value is None else str(value)
    # A number cell is never in doubt: a fourth decimal keeps 1.234 from looking like thousands.
    return f"{text}0" if isinstance(value, float) and re.search(r"\.\d{3}$", text) else text


def normalise_rows(rows: Iterable[TextRow]) -> Iterator[TextRow]:
    """Normalise cells and skip blank rows. Raise `Refusal` once a size limit is exceeded."""
    count = 0
    for line, cells in rows:
        if len(cells) > MAX_ROW_CELL_COUNT:
            if any(cells[MAX_ROW_CELL_COUNT:]):
                check_table_shape(column_count=len(cells))
            cells = cells[:MAX_ROW_CELL_COUNT]
        cells = [cell.strip() if cell.isascii() else _normalise_cell(cell) for cell in cells]
        if any(cells):
            count += 1
            if count > MAX_ROW_COUNT + LAYOUT_SAMPLE_ROW_COUNT:
                check_table_shape(row_count=count)
            yield TextRow(line, cells)


class CommentFilter:
    """Removes comments from a stream of rows. Keeps their count, the first two and the last."""

    def __init__(self) -> None:
        self.count = 0
        # A note cites the first, unless that one is the header.
        self.first_comments: list[TextRow] = []
        self.last_comment: TextRow | None = None

    def filter_rows(self, rows: Iterable[TextRow]) -> Iterator[TextRow]:
        """Yield the `rows` that are not comments."""
        for row in rows:
            if _is_comment(row):
                self.count += 1
                self.last_comment = row
                if self.count <= 2:
                    self.first_comments.append(row)
            else:
                yield row


def _normalise_cell(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).translate(ASCII_TRANSLATION).strip()


def _is_comment(row: TextRow) -> bool:
    """Return whether `row` is a # line or a code fence. Data may start with #N/A or #3."""
    first = row.cells[0]
    if not first.startswith(("#", "```")):
        return False
    return re.match(r"#[^\s#]", first) is None or not any(map(is_number_cell, row.cells))


# A Python string takes about 60 bytes more than its text, and a cell of an Arrow array takes 4.
# So only one chunk of rows at a time is held as Python strings.
CHUNK_ROW_COUNT = 500
BLANK_CHUNK = pa.array([""] * CHUNK_ROW_COUNT)  # Every empty chunk is a view of this.


@dataclass(frozen=True)
class TextColumn:
    """A column's header text and unparsed cells."""

    name: str  # As the header has it, so it may be empty or repeated.
    cells: pa.ChunkedArray


def gather_columns(header: list[str], body: Iterator[TextRow]) -> tuple[pd.Index, list[TextColumn]]:
    """Return the row numbers, and each column that has a name or a value. Pad short rows."""
    lines = []
    chunks = []
    row_count = 0
    used_indices = {index for index, name in enumerate(header) if name}
    while rows := list(islice(body, CHUNK_ROW_COUNT)):
        lines.append(np.array([row.line_number for row in rows], dtype=np.int64))
        chunks.append(_build_column_chunks(rows))
        row_count += len(rows)
        used_indices.update(chunks[-1])
        check_table_shape(row_count=row_count)
        check_cell_count(
            row_count * (len(used_indices) - 1)
        )  # One column may turn out to be an index.

    blanks = [BLANK_CHUNK[: len(chunk_lines)] for chunk_lines in lines]
    columns = []
    for index in sorted(used_indices):
        name = header[index] if index < len(header) else ""
        column_chunks = [
            chunk.get(index, blank) for chunk, blank in zip(chunks, blanks, strict=True)
        ]
        columns.append(TextColumn(name, pa.chunked_array(column_chunks)))
    return pd.Index(np.concatenate(lines), name="row"), columns


def _build_column_chunks(rows: list[TextRow]) -> dict[int, pa.Array]:
    """Return the cells of `rows` by column index, omitting empty columns."""
    column_chunks = zip_longest(*(row.cells for row in rows), fillvalue="")
    return {
        index: pa.array(cells, pa.string())
        for index, cells in enumerate(column_chunks)
        if any(cells)
    }
