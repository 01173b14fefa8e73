"""Infer whether the mark in 1.234 or 1,234 is a decimal mark or a thousands separator."""

from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from ..errors import quote_text
from .missing import convert_accounting_dashes, find_marker_labels
from .numerals import OPPOSITE_SEPARATOR, CellMask, ParsedColumn, match_cells
from .questions import ParseContext

DECIMAL, THOUSANDS = "decimal", "thousands"


class _Inference(NamedTuple):
    """The inferred meaning of a mark: `DECIMAL`, `THOUSANDS` or None."""

    meaning: str | None  # None if ambiguous
    is_certain: bool = False


def convert_columns(
    text: dict[str, pa.ChunkedArray],
    line_numbers: pd.Index,
    separator: str | None,
    context: ParseContext,
) -> tuple[dict[str, Any], list[str]]:
    """Return the converted columns, and the names of numeric ones that a text cell keeps as text.

    Missing cells become NaN. `text` is emptied, so that each column is freed after conversion.
    """
    columns = [ParsedColumn.from_cells(name, text.pop(name)) for name in list(text)]
    convert_accounting_dashes(columns, context)
    resolver = _SeparatorResolver(
        [column for column in columns if column.is_mostly_numbers], line_numbers, separator, context
    )
    labels = find_marker_labels(columns, context)
    converted, mixed_names = {}, []
    while columns:
        column = columns.pop(0)
        pa.default_memory_pool().release_unused()  # Arrow's pool retains freed memory.
        if column.is_mostly_numbers:
            converted[column.name] = column.to_numbers(resolver.match_decimal_commas(column))
            if not (column.number_mask | column.missing_mask).all():
                mixed_names.append(column.name)
            if column.unit and not column.is_currency:
                context.notes.append(
                    f"{quote_text(column.name)} is in per cent: 12% is read as 12."
                )
        else:
            converted[column.name] = column.to_text(labels[column.name])
    return converted, mixed_names


class _SeparatorResolver:
    """Resolves ambiguous marks from evidence in the column and the table, or from an answer."""

    def __init__(
        self,
        columns: list[ParsedColumn],
        line_numbers: pd.Index,
        separator: str | None,
        context: ParseContext,
    ) -> None:
        self._line_numbers, self._separator, self._context = line_numbers, separator, context
        # The decimal marks and thousands separators that are unambiguous in some column.
        self._table_marks = {
            mark for column in columns for mark in column.find_decimal_separators()
        }
        self._table_separators = {
            mark for column in columns for mark in column.find_thousands_separators()
        }
        self._guessed: dict[tuple[str, str], str] = {}  # answers by (mark, guess)

    def match_decimal_commas(self, column: ParsedColumn) -> CellMask:
        """Return the mask of cells in `column` whose decimal mark is a comma."""
        with_comma = column.match_unambiguous(",")
        for mark in OPPOSITE_SEPARATOR:
            is_ambiguous = column.match_ambiguous(mark)
            if is_ambiguous.any() and (
                self._resolve_separator_role(column, mark, is_ambiguous) == DECIMAL
            ) == (mark == ","):
                with_comma = with_comma | is_ambiguous
        return with_comma

    def _resolve_separator_role(
        self, column: ParsedColumn, mark: str, is_ambiguous: CellMask
    ) -> str:
        """Return DECIMAL or THOUSANDS for `mark` in `column`, asking the user if uncertain."""
        guess, is_certain = self._infer_separator_role(column, mark, is_ambiguous)
        if guess and is_certain:
            return guess
        if guess and (mark, guess) in self._guessed:
            return self._guessed[mark, guess]

        first = int(is_ambiguous.argmax())
        cell, stripped = column.cells[first].as_py(), column.stripped_cells[first].as_py()
        values = {
            THOUSANDS: stripped.replace(mark, ""),
            DECIMAL: f"{float(stripped.replace(',', '.')):g}",
        }
        location = f"row {self._line_numbers[first]} of {quote_text(column.name)}"
        meaning = self._context.require_answer(
            f"number:{column.name}",
            f"What does {quote_text(cell)} mean, in {location}?",
            {
                THOUSANDS: f"{values[THOUSANDS]}, with a thousands separator",
                DECIMAL: f"{values[DECIMAL]}, with a decimal mark",
            },
            guess,
        )
        if guess:
            self._guessed[mark, guess] = meaning
        self._context.notes.append(
            f"In {location}, {quote_text(cell)} is read as {values[meaning]}."
        )
        return meaning

    def _infer_separator_role(
        self, column: ParsedColumn, mark: str, is_ambiguous: CellMask
    ) -> _Inference:
        other, column_marks = OPPOSITE_SEPARATOR[mark], column.find_decimal_separators()
        # A comma inside a comma-separated value is in quotes, as a spreadsheet writes "19,000".
        is_quoted = mark == "," == self._separator
        if column_marks == {mark}:
            return _Inference(DECIMAL, is_certain=True)
        if column_marks == {other}:
            if mark in column.find_thousands_separators():
                return _Inference(THOUSANDS, is_certain=True)
            return _Inference(THOUSANDS if is_quoted else None)
        if column_marks:
            return _Inference(None)
        if mark in self._table_separators:
            return _Inference(None if mark in self._table_marks else THOUSANDS)

        # A program writes either three decimals in every cell, or no trailing zeros.
        has_integers = (
            column.number_mask & ~is_ambiguous & ~match_cells(column.stripped_cells, "0")
        ).any()
        trailing_zero_count = sum(
            match_cells(column.stripped_cells, f".*{'0' * count}")[is_ambiguous].sum()
            for count in (1, 2, 3)
        )
        is_round = trailing_zero_count >= max(3, int(is_ambiguous.sum()))
        is_padded = has_integers and trailing_zero_count > 0
        if self._table_marks == {mark}:
            suspect = is_padded or column.is_currency or (is_quoted and is_round)
            return _Inference(None) if suspect else _Inference(DECIMAL, is_certain=True)
        if column.unit == "€":  # whose users mostly write a decimal comma, but not all
            return _Inference(None)
        if is_quoted:
            likely = column.is_currency or has_integers or is_round or self._table_marks == {other}
            return _Inference(THOUSANDS if likely and mark not in self._table_marks else None)
        if column.is_currency:
            return _Inference(THOUSANDS if mark == "," and self._separator != ";" else None)
        if has_integers:
            return _Inference(None)
        if mark == "." and self._separator == ",":
            return _Inference(DECIMAL, is_certain=not (self._table_marks or is_round))
        # Spreadsheets use semicolons as separators in locales with decimal commas.
        is_usual = (mark == ",") == (self._separator == ";")
        return _Inference(DECIMAL if is_usual and not (self._table_marks or is_round) else None)
