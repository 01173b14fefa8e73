"""Build a table from rows of text, and note what that skips or assumes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import Refusal, quote_text
from ..limits import check_table_shape
from .dates import convert_dates
from .decimal_separator import convert_columns
from .header import TableLayout, detect_table_layout
from .numerals import is_number_cell
from .questions import ParseContext
from .rows import CommentFilter, TextColumn, TextRow, gather_columns
from .totals import drop_total_rows

MAX_FOOTNOTE_COUNT = 10


def build_table(
    rows: Iterable[TextRow], separator: str | None, context: ParseContext
) -> pd.DataFrame:
    """Build a table in one pass over normalised `rows`. `separator` is None for a sheet."""
    comments = CommentFilter()
    stream = comments.filter_rows(rows)
    layout = detect_table_layout(stream, comments, separator, context)
    if not layout.first_data_rows:
        if layout.header or comments.count:
            raise Refusal("The file has no rows of data, only a header or comments.")
        raise Refusal("The file is empty.")

    footnotes: list[TextRow] = []
    body = _filter_footnotes(chain(layout.first_data_rows, stream), layout.column_count, footnotes)
    width_notes: list[str] = []
    if separator is not None:
        body = _check_row_widths(body, layout, separator, width_notes)
    index, columns = gather_columns(layout.header.cells if layout.header else [], body)
    layout.skipped_rows.extend(footnotes)
    context.notes += _build_layout_notes(layout, comments) + width_notes

    if layout.header and len(columns) > 1 and _is_row_index_column(columns[0]):
        del columns[0]
        context.notes.append(
            "The first column has no name and only numbers the rows, so it is left out."
        )
    check_table_shape(len(index), len(columns))

    text = _assign_unique_names(columns)
    del columns  # So that each column's text is freed once it is converted.
    converted, mixed_names = convert_columns(text, index, separator, context)
    return _finalise_table(pd.DataFrame(converted, index=index, copy=False), mixed_names, context)


def _finalise_table(
    frame: pd.DataFrame, mixed_names: list[str], context: ParseContext
) -> pd.DataFrame:
    """Drop total rows, and convert dates and the `mixed_names` columns that are now numeric.

    `mixed_names` lists numeric columns that are still text because of a cell such as "Total".
    """
    numbers = [
        (pd.to_numeric(column, errors="coerce") if name in mixed_names else column).to_numpy(float)
        for name, column in frame.items()
        if name in mixed_names or column.dtype != "str"
    ]
    frame = drop_total_rows(frame, numbers, context)
    for name in [name for name, dtype in frame.dtypes.items() if dtype == "str"]:
        column = frame[name]
        if name not in mixed_names:
            frame[name] = convert_dates(column, context)
        elif pd.to_numeric(column, errors="coerce").count() == column.count():
            frame[name] = column.astype("float64")  # Unlike to_numeric, it is exact.
    return frame


def _filter_footnotes(
    body: Iterable[TextRow], width: int, footnotes: list[TextRow]
) -> Iterator[TextRow]:
    """Yield the rows of `body`, but append trailing rows of one text cell to `footnotes`."""
    has_data = False
    for row in body:
        is_footnote = width > 1 and not any(row.cells[1:]) and not is_number_cell(row.cells[0])
        if has_data and is_footnote and len(footnotes) < MAX_FOOTNOTE_COUNT:
            footnotes.append(row)
            continue
        if footnotes:
            yield from footnotes
            footnotes.clear()
        has_data = True
        yield row


def _build_layout_notes(layout: TableLayout, comments: CommentFilter) -> list[str]:
    notes = []
    header_line = layout.header.line_number if layout.header else None
    skipped = layout.skipped_rows + [
        row for row in comments.first_comments if row.line_number != header_line
    ]
    if skipped:
        line, cells = min(skipped)
        skipped_comments = comments.count - 1 if layout.is_header_comment else comments.count
        more = len(layout.skipped_rows) + skipped_comments - 1
        notes.append(
            f"Row {line} ({quote_text(' '.join(cells))}) is not data and is skipped"
            + (f", with {more:,} more." if more else ".")
        )
    if layout.header is None:
        notes.append("No header was found, so the columns are numbered.")
    elif layout.is_header_comment:
        notes.append(f"The # line in row {layout.header.line_number} is read as column names.")
    elif layout.is_header_joined:
        lower_line = layout.header.line_number
        notes.append(f"Rows {lower_line - 1} and {lower_line} are joined into one header.")
    elif any(map(is_number_cell, layout.header.cells)):
        notes.append(
            f"Row {layout.header.line_number} is read as column names, though it has numbers."
        )
    return notes


def _check_row_widths(
    body: Iterable[TextRow], layout: TableLayout, separator: str, notes: list[str]
) -> Iterator[TextRow]:
    """Yield the rows. Raise `Refusal` if cells may be misaligned. Add a note for short rows."""
    width = len(layout.header.cells) if layout.header else layout.column_count
    expected = (
        f"the header in row {layout.header.line_number} has" if layout.header else "most rows have"
    )
    short_lines = []
    for row in body:
        line, cells = row
        if len(cells) != width and (separator == " " or any(cells[width:])):
            hint = {
                " ": "Write NA for a missing value, and put text with spaces in quotes.",
                ",": "If numbers have commas in them, put semicolons between the columns.",
            }.get(separator, "Look for an extra separator or a missing name.")
            raise Refusal(
                f"Row {line} has a different number of values ({len(cells)}) than "
                f"{expected} ({width}). {hint}"
            )
        if len(cells) < width:
            short_lines.append(line)
        yield row
    if short_lines:
        more = f", as do {len(short_lines) - 1:,} more" if len(short_lines) > 1 else ""
        notes.append(f"Row {short_lines[0]} ends early{more}. The last values count as missing.")


def _is_row_index_column(column: TextColumn) -> bool:
    if column.name not in ("", "Unnamed: 0"):
        return False
    all_digits = pc.all(pc.utf8_is_digit(column.cells)).as_py()
    return bool(all_digits) and len(column.cells.unique()) == len(column.cells)


def _assign_unique_names(columns: list[TextColumn]) -> dict[str, pa.ChunkedArray]:
    named: dict[str, pa.ChunkedArray] = {}
    repeats: Counter[str] = Counter()
    for position, column in enumerate(columns, start=1):
        name = base = " ".join(column.name.split()) or f"column {position}"
        while name in named:
            repeats[base] += 1
            name = f"{base} ({repeats[base] + 1})"
        named[name] = column.cells
    return named
