"""Read Excel workbooks. Their libraries are imported lazily, to reduce start-up time."""

from itertools import islice

import pandas as pd

from ..errors import Refusal, quote_text
from ..inference.numerals import is_number_cell
from ..inference.questions import ParseContext
from ..inference.rows import TextRow, format_rows, normalise_rows
from ..inference.table import build_table
from .sheets import WorkbookReader, iterate_visible_rows
lazy from .xls import XlsReader
lazy from .xlsx import XlsxReader

# Excel 97 to 2003, and the bare Excel 2 sheet that some instruments still export.
XLS_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"\x09\x00\x04\x00")
MAX_SHEET_COUNT, SAMPLE_ROW_COUNT = 100, 40


def read_xlsx(content: bytes, context: ParseContext) -> pd.DataFrame:
    """Return the table on the data sheet of an .xlsx file."""
    return _read_workbook(XlsxReader(content), context)


def read_xls(content: bytes, context: ParseContext) -> pd.DataFrame:
    """Return the table on the data sheet of an .xls file."""
    return _read_workbook(XlsReader(content), context)


def _read_workbook(workbook: WorkbookReader, context: ParseContext) -> pd.DataFrame:
    name = _choose_sheet(workbook, context)
    rows = format_rows(iterate_visible_rows(workbook, name, context.notes))
    return build_table(normalise_rows(rows), None, context)


def _choose_sheet(workbook: WorkbookReader, context: ParseContext) -> str:
    if len(workbook.sheet_names) == 1:
        return workbook.sheet_names[0]
    if len(workbook.sheet_names) > MAX_SHEET_COUNT:
        raise Refusal(
            f"The workbook has more than {MAX_SHEET_COUNT} sheets. Keep the one you need."
        )
    previews, scores = {}, {}
    for name in workbook.sheet_names:
        values = ((row.number, row.values) for row in workbook.iterate_rows(name))
        if rows := list(islice(normalise_rows(format_rows(values)), SAMPLE_ROW_COUNT)):
            previews[name] = (
                f"{quote_text(name)}, which begins {quote_text(', '.join(rows[0].cells))}"
            )
            scores[name] = _score_sheet(rows)
    if not scores:
        raise Refusal("The workbook is empty.")
    best = [name for name, score in scores.items() if score == max(scores.values())]
    guess = best[0] if len(best) == 1 else None
    options = dict(sorted(previews.items(), key=lambda item: -scores[item[0]]))
    name = context.require_answer("sheet", "Which sheet holds the data?", options, guess)
    context.notes.append(
        f"Only the sheet {quote_text(name)} is read, of the workbook's {len(workbook.sheet_names)}."
    )
    return name


def _score_sheet(rows: list[TextRow]) -> int:
    """Return 2 for rows of several numbers, 1 for one number beside text, and 0 otherwise."""
    counts = [sum(map(is_number_cell, row.cells)) for row in rows if sum(map(bool, row.cells)) > 1]
    for min_count in (2, 1):
        if sum(count >= min_count for count in counts) >= max(2, len(rows) / 3):
            return min_count
    return 0
