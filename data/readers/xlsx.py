"""Stream the rows of an .xlsx file, which is a zip archive of XML parts.

openpyxl finds the parts and works out each cell's value. Its own loop is not used, because even
in read-only mode it keeps objects for every row and every text of the workbook.
"""

import io
import re
from array import array
from collections.abc import Iterator
from typing import IO, Any, cast
from xml.etree.ElementTree import Element, XMLPullParser
from zipfile import ZipFile, ZipInfo

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils import range_boundaries
from openpyxl.worksheet._reader import CELL_TAG, COL_TAG, FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from ..errors import Refusal
from ..inference.rows import MAX_ROW_CELL_COUNT, PercentageCell, is_percent_format
from ..limits import MAX_CELL_COUNT, MEGABYTE, check_table_shape, check_text_size
from .sheets import UNSAVED_FORMULA, MergedRange, SheetRow

SHARED_TEXT_TAG = f"{{{SHEET_MAIN_NS}}}si"
TEXT_TAG = f"{{{SHEET_MAIN_NS}}}t"
STYLED_RUN_TAG = f"{{{SHEET_MAIN_NS}}}r"
EXCEL_MAX_COLUMN_COUNT = 2**14
BLOCK_BYTES = 2**14
MERGED_CELLS = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
MAX_MERGED_RANGE_COUNT = MAX_CELL_COUNT // 50

# Parsed XML takes tens of times its own size, so these bound how much is parsed at once.
MAX_PART_BYTES = MEGABYTE
MAX_ELEMENT_BYTES = MEGABYTE // 2  # Fits Excel's maximum cell length.
TOO_COMPLEX_MESSAGE = (
    "The workbook has too many styles, names or other details. "
    "Save the sheet as CSV, or copy its values to a new workbook."
)


class XlsxReader:
    """A `WorkbookReader` that streams the XML with bounded memory."""

    def __init__(self, content: bytes) -> None:
        self._archive = _SizeLimitedArchive(io.BytesIO(content))
        reader = ExcelReader(io.BytesIO(content), read_only=True, keep_links=False)
        reader.archive = self._archive
        reader.read_manifest()
        reader.read_workbook()
        apply_stylesheet(self._archive, reader.wb)  # Only its style tells a date from a number.
        self._workbook = reader.wb
        formats = BUILTIN_FORMATS | dict(
            enumerate(reader.wb._number_formats, BUILTIN_FORMATS_MAX_SIZE)
        )
        self._percent_styles = {
            str(index)
            for index, style in enumerate(reader.wb._cell_styles)
            if is_percent_format(formats.get(style.numFmtId, ""))
        }
        # Some programs that cannot calculate save 0 for every formula, and ask Excel to do it.
        self._is_uncalculated = b'fullCalcOnLoad="1"' in self._archive.read(
            reader.parser.workbook_part_name
        )

        self._shared_strings = _SharedStrings()
        if part := reader.package.find(SHARED_STRINGS):
            for element in _iterate_elements(
                self._archive.open(part.PartName[1:]), SHARED_TEXT_TAG
            ):
                if element.tag == SHARED_TEXT_TAG:
                    self._shared_strings.append(_extract_text(element))

        self._parts: dict[str, str] = {  # By the names of the visible sheets.
            sheet.name: link.target
            for sheet, link in reader.parser.find_sheets()
            if sheet.state == "visible"
            and link.target in reader.valid_files
            and "chartsheet" not in link.Type
        }
        self.sheet_names = list(self._parts)

    def list_merged_ranges(self, sheet: str) -> list[MergedRange]:
        """Return the merged ranges of `sheet`.

        They follow the cells in the XML. A byte search takes a tenth of the time of a second parse.
        """
        ranges: set[bytes] = set()
        with self._archive.open(self._parts[sheet]) as part:
            overlap = b""
            while block := part.read(MEGABYTE):
                ranges.update(MERGED_CELLS.findall(overlap + block))
                overlap = block[-100:]
                if len(ranges) > MAX_MERGED_RANGE_COUNT:
                    raise Refusal(TOO_COMPLEX_MESSAGE)
        corners = (range_boundaries(reference.decode()) for reference in ranges)
        return [MergedRange(left - 1, top, bottom) for left, top, _, bottom in corners]

    def iterate_rows(self, sheet: str) -> Iterator[SheetRow]:
        """Yield the rows of `sheet`, including hidden ones, with cached values for formulas."""
        parser = WorkSheetParser(
            None,
            self._shared_strings,
            data_only=True,
            epoch=self._workbook.epoch,
            date_formats=self._workbook._date_formats,
            timedelta_formats=self._workbook._timedelta_formats,
        )
        values: list[object] = []
        hidden_columns: set[int] = set()
        for element in _iterate_elements(self._archive.open(self._parts[sheet]), CELL_TAG):
            if element.tag == CELL_TAG:
                cell = parser.parse_cell(element)
                _set_cell(values, cell["column"], self._convert_cell(element, cell["value"]))
            elif element.tag == COL_TAG and _is_hidden(element):
                last = min(int(element.attrib["max"]), MAX_ROW_CELL_COUNT)
                hidden_columns.update(range(max(0, int(element.attrib["min"]) - 1), last))
            elif element.tag == ROW_TAG:  # A row ends after its cells.
                number, _ = parser.parse_row(element)
                parser.row_dimensions.clear()
                yield SheetRow(number, values, _is_hidden(element), hidden_columns)
                values = []

    def _convert_cell(self, cell: Element, cached_value: object) -> object:
        """Return the value of `cell`, marking percentages and formulas with no saved result."""
        is_blank = cached_value is None and cell.get("t") != "str"  # a formula may give empty text
        if (is_blank or (self._is_uncalculated and cached_value == 0)) and cell.find(
            FORMULA_TAG
        ) is not None:
            return UNSAVED_FORMULA
        if type(cached_value) in (int, float) and cell.get("s") in self._percent_styles:
            return PercentageCell(cast("float", cached_value))
        return cached_value


def _is_hidden(element: Element) -> bool:
    return element.get("hidden") in ("1", "true")


class _SizeLimitedArchive(ZipFile):
    def read(self, name: str | ZipInfo, pwd: bytes | None = None) -> bytes:
        """Return a part, up to `MAX_PART_BYTES`. openpyxl parses such parts, like styles, whole."""
        with self.open(name, pwd=pwd) as part:
            content = part.read(MAX_PART_BYTES + 1)
        if len(content) > MAX_PART_BYTES:
            raise Refusal(TOO_COMPLEX_MESSAGE)
        return content


class _SharedStrings:
    """The shared string table, stored in one contiguous buffer to save memory."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._starts = array("I", [0])

    def append(self, text: str) -> None:
        """Store `text` as the next shared string. Raise `Refusal` past the size limit."""
        self._buffer += text.encode()
        self._starts.append(len(self._buffer))
        check_text_size(len(self._buffer) + len(self._starts) * self._starts.itemsize)

    def __getitem__(self, number: int) -> str:
        return self._buffer[self._starts[number] : self._starts[number + 1]].decode()


def _extract_text(shared: Element) -> str:
    runs = [shared, *shared.findall(STYLED_RUN_TAG)]
    text = "".join(run.findtext(TEXT_TAG, "") for run in runs)
    return text.replace("x005F_", "")  # Excel writes some underscores as _x005F_.


def _set_cell(values: list[object], column: int, value: object) -> None:
    """Set `values[column - 1]`, padding with None. The file omits most empty cells."""
    if column > (EXCEL_MAX_COLUMN_COUNT if value in (None, "") else MAX_ROW_CELL_COUNT):
        check_table_shape(column_count=column)
    values.extend([None] * (column - len(values)))
    values[column - 1] = value


def _iterate_elements(part: IO[bytes], subtree_tag: str) -> Iterator[Element]:
    """Yield each element at its end tag, then discard it. Only `subtree_tag` keeps children."""
    parser: Any = XMLPullParser(events=("start", "end"))
    parents: list[Element] = []
    subtree = None  # The `subtree_tag` element that is being read.
    buffered_bytes = 0
    with part:
        while block := part.read(BLOCK_BYTES):
            buffered_bytes += len(block)
            if buffered_bytes > MAX_ELEMENT_BYTES:
                raise Refusal(TOO_COMPLEX_MESSAGE)
            parser.feed(block)
            for event, element in parser.read_events():
                if subtree is not None and element is not subtree:
                    continue
                if event == "start":
                    parents.append(element)
                    subtree = element if element.tag == subtree_tag else None
                else:
                    yield parents.pop()
                    if parents:
                        parents[-1].remove(element)
                    subtree, buffered_bytes = None, 0
    parser.close()  # Fails if the part is cut short.
