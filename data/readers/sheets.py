"""Iterate over a sheet as displayed: fill merged cells, and skip hidden rows and columns."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol

from ..errors import Refusal, quote_text

UNSAVED_FORMULA = object()  # sentinel for a formula with no cached value


class SheetRow(NamedTuple):
    """A row's 1-based number, cell values and visibility."""

    number: int
    values: list[object]
    is_hidden: bool
    hidden_columns: Collection[int]


class MergedRange(NamedTuple):
    """The first column of a merged range. Filling the others would make a title a header."""

    column: int
    top: int
    bottom: int


class WorkbookReader(Protocol):
    """The interface shared by the .xls and .xlsx readers."""

    sheet_names: list[str]  # the visible ones

    def list_merged_ranges(self, sheet: str) -> list[MergedRange]:
        """Return the merged ranges of `sheet`."""

    def iterate_rows(self, sheet: str) -> Iterator[SheetRow]:
        """Yield the rows of `sheet`, including hidden ones."""


def iterate_visible_rows(
    workbook: WorkbookReader, sheet: str, notes: list[str]
) -> Iterator[tuple[int, list[object]]]:
    """Yield each visible row's number and values. Append to `notes` after the last row."""
    hidden_rows, hidden_columns = [], set()
    for row in _fill_merged_cells(workbook.iterate_rows(sheet), workbook.list_merged_ranges(sheet)):
        if row.is_hidden:
            if any(value not in (None, "") for value in row.values):
                hidden_rows.append(row.number)
            continue
        values = row.values
        if row.hidden_columns:
            hidden = {i for i, value in enumerate(values) if i in row.hidden_columns}
            hidden_columns |= {i for i in hidden if values[i] not in (None, "")}
            values = [value for i, value in enumerate(values) if i not in hidden]
        if UNSAVED_FORMULA in values:
            raise Refusal(
                f"Row {row.number} of the sheet {quote_text(sheet)} has a formula with no saved "
                "value. Open the file in a spreadsheet program, and save it again."
            )
        yield row.number, values
    if hidden_rows:
        count, first = len(hidden_rows), hidden_rows[0]
        notes.append(f"Hidden rows are left out: {count:,} in all, from row {first}.")
    if hidden_columns:
        notes.append(f"Hidden columns are left out: {len(hidden_columns)} in all.")


def _fill_merged_cells(rows: Iterator[SheetRow], merges: list[MergedRange]) -> Iterator[SheetRow]:
    """Copy each merged cell's value, which is stored only in its first row, to its other rows."""
    pending = sorted((m for m in merges if m.bottom > m.top), key=lambda m: m.top, reverse=True)
    active: dict[int, tuple[object, int]] = {}  # by column: the value, and its last row
    for row in rows:
        values = row.values
        if active and any(value not in (None, "") for value in values):
            active = {i: entry for i, entry in active.items() if entry[1] >= row.number}
            for column, (value, _) in active.items():
                values.extend([None] * (column + 1 - len(values)))
                values[column] = value
        while pending and pending[-1].top <= row.number:
            merge = pending.pop()
            if merge.top == row.number and merge.column < len(values):
                active[merge.column] = values[merge.column], merge.bottom
        yield row
