"""Read the rows of an .xls file, the format of Excel before 2007."""

import io
from collections import Counter
from collections.abc import Iterator
from typing import Any

import xlrd  # type: ignore[import-untyped]

from ..inference.rows import PercentageCell, is_percent_format
from .sheets import UNSAVED_FORMULA, MergedRange, SheetRow


class XlsReader:
    """A `WorkbookReader` that uses xlrd, and keeps one sheet in memory."""

    def __init__(self, content: bytes) -> None:
        # xlrd holds a whole sheet at once, so it must load only the one that is read.
        self._workbook = xlrd.open_workbook(
            file_contents=content,
            on_demand=True,
            ragged_rows=True,
            formatting_info=True,  # required for merged cells and hidden rows
            logfile=io.StringIO(),
        )
        # The public visibility attribute would load every sheet.
        states = zip(self._workbook.sheet_names(), self._workbook._sheet_visibility, strict=False)
        self.sheet_names: list[str] = [name for name, is_hidden in states if not is_hidden]
        self._percent_styles = {
            style.xf_index
            for style in self._workbook.xf_list
            if is_percent_format(self._workbook.format_map[style.format_key].format_str or "")
        }

    def list_merged_ranges(self, sheet: str) -> list[MergedRange]:
        """Return the merged ranges of `sheet`."""
        areas = self._load_sheet(sheet).merged_cells
        return [MergedRange(left, top + 1, below) for top, below, left, _ in areas]

    def iterate_rows(self, sheet: str) -> Iterator[SheetRow]:
        """Yield the rows of `sheet`, including hidden ones."""
        cells = self._load_sheet(sheet)
        hidden_columns = {index for index, info in cells.colinfo_map.items() if info.hidden}
        uncalculated = _find_uncalculated_columns(cells)
        for index, row in enumerate(cells.get_rows()):
            is_hidden = index in cells.rowinfo_map and bool(cells.rowinfo_map[index].hidden)
            values = [
                self._convert_cell(cell, column in uncalculated) for column, cell in enumerate(row)
            ]
            yield SheetRow(index + 1, values, is_hidden, hidden_columns)

    def _load_sheet(self, name: str) -> Any:
        for other in self.sheet_names:
            if other != name:
                self._workbook.unload_sheet(other)
        return self._workbook.sheet_by_name(name)

    def _convert_cell(self, cell: Any, is_uncalculated: bool) -> object:
        """Return the typed value of `cell`. xlrd stores errors, dates and booleans as numbers."""
        match cell.ctype:
            case xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code[cell.value]
            case xlrd.XL_CELL_DATE:
                timestamp = xlrd.xldate_as_datetime(cell.value, self._workbook.datemode)
                return timestamp.time() if cell.value < 1 else timestamp
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
            case xlrd.XL_CELL_NUMBER if cell.xf_index in self._percent_styles:
                return PercentageCell(cell.value)
            case xlrd.XL_CELL_TEXT if is_uncalculated and not cell.value:
                return UNSAVED_FORMULA
        return cell.value


def _find_uncalculated_columns(sheet: Any) -> set[int]:
    """Return the columns that hold only a name and empty text, as unsaved formulas read."""
    empty_counts: Counter[int] = Counter()
    filled_counts: Counter[int] = Counter()
    for index in range(sheet.nrows):
        values = sheet.row_values(index)
        if any(value != "" for value in values):
            for column, cell_type in enumerate(sheet.row_types(index)):
                filled_counts[column] += values[column] != ""
                empty_counts[column] += cell_type == xlrd.XL_CELL_TEXT and not values[column]
    return {column for column in +empty_counts if filled_counts[column] <= 1}
