"""Parse localised numbers: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234,5, $1,234 or 12%."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MISSING = {"", "na", "n/a", "#n/a", "#n/d", "nan", "<na>", "null", "?"}
# Among words these can be labels, such as the classes "+" and "-".
MISSING_AMONG_NUMBERS = MISSING | {"-", "--", "–", "—", ".", "none"}

OPPOSITE_SEPARATOR = {".": ",", ",": "."}
GROUPING_CHARACTERS = " '’"  # these can only separate thousands

CellMask = NDArray[np.bool_]  # One element per cell of a column.


def _build_number_pattern(decimal: str) -> str:
    # One number uses one separator throughout. India groups all but its last digits in twos.
    groupings = [
        f"[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+"
        for separator in OPPOSITE_SEPARATOR[decimal] + GROUPING_CHARACTERS
    ]
    if decimal == ".":
        groupings.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")
    whole = "|".join([*groupings, "[0-9]+"])
    digits = f"(?:{whole})(?:[{decimal}][0-9]+|[.])?|[{decimal}][0-9]+"
    return f"[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|[iI][nN][fF](?:inity|INITY)?)"


PATTERNS = {mark: _build_number_pattern(mark) for mark in OPPOSITE_SEPARATOR}
NUMBER = re.compile("|".join(PATTERNS.values()))

SIGNS = "$¢£¥€₩₹₽₺₫₪₱฿￥￦元円원"
CODES = "USD|EUR|GBP|BRL|CNY|KRW|JPY|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|MXN|ZAR"
ABBREVIATIONS = r"(?:kr|Rs|Fr|руб|грн|лв)\.?|zł|Kč|Ft|lei|Rp|RM|TL"
CURRENCY = f"[A-Z]{{0,2}}[{SIGNS}]|{CODES}|{ABBREVIATIONS}"  # as in R$ and US$
UNIT = f"{CURRENCY}|[%％]"
# Substitutions that strip a unit. Accounting formats use a dash for 0, and brackets for a minus.
UNIT_SUBSTITUTIONS = (
    (rf"^(?:{CURRENCY}) *-$|^- *(?:{CURRENCY})$", "0"),
    (rf"^([+(-]?)(?:{CURRENCY}) *", r"\1"),
    (rf" ?(?:{UNIT})(\)?)$", r"\1"),
    (r"^\( *([0-9.,][^()]*?) *\)$", r"-\1"),
)
_UNIT_OR_BRACKET = rf"[({SIGNS}%％]|{CODES}|{ABBREVIATIONS}"
_search_unit_or_bracket = re.compile(_UNIT_OR_BRACKET).search


def strip_unit(cell: str) -> str:
    """Return `cell` without a currency or per cent sign, with accounting brackets as a minus."""
    if _search_unit_or_bracket(cell):
        for pattern, replacement in UNIT_SUBSTITUTIONS:
            cell = re.sub(pattern, replacement, cell)
    return cell


def is_number_cell(cell: str) -> bool:
    """Return whether `cell` is a number in any supported format."""
    return NUMBER.fullmatch(strip_unit(cell)) is not None


def is_text_cell(cell: str) -> bool:
    """Return whether `cell` is neither a number nor a missing-value marker."""
    return cell.lower() not in MISSING_AMONG_NUMBERS and not is_number_cell(cell)


def match_cells(cells: pa.Array, pattern: str, ignore_case: bool = False) -> CellMask:
    """Return the mask of `cells` that fully match `pattern`."""
    matches = pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=ignore_case)
    return np.asarray(matches)


def _match_markers(cells: pa.Array, markers: set[str]) -> CellMask:
    # Unlike making the cells lower case, a pattern needs no copy of the text.
    return match_cells(cells, "|".join(map(re.escape, markers)), ignore_case=True)


@dataclass(frozen=True)
class ParsedColumn:
    """A column's cells, and which of them are numbers under each decimal mark."""

    name: str
    cells: pa.Array
    stripped_cells: pa.Array  # without the column's unit
    unit: str
    masks_by_separator: dict[str, CellMask]
    missing_mask: CellMask

    @staticmethod
    def from_cells(name: str, chunks: pa.ChunkedArray) -> ParsedColumn:
        """Strip the unit from the cells in `chunks`, and classify each cell."""
        cells = chunks.combine_chunks()
        unit, stripped = _strip_column_unit(cells)
        masks = {mark: match_cells(stripped, pattern) for mark, pattern in PATTERNS.items()}
        return ParsedColumn(
            name, cells, stripped, unit, masks, _match_markers(cells, MISSING_AMONG_NUMBERS)
        )

    @property
    def number_mask(self) -> CellMask:
        """Return the mask of cells that are numbers under either decimal mark."""
        return self.masks_by_separator["."] | self.masks_by_separator[","]

    @property
    def is_mostly_numbers(self) -> bool:
        """Return whether at least half of the non-missing cells are numbers."""
        return bool(2 * self.number_mask.sum() >= (~self.missing_mask).sum())

    @property
    def is_currency(self) -> bool:
        """Return whether the column's unit is a currency."""
        return re.fullmatch(CURRENCY, self.unit) is not None

    def match_unambiguous(self, mark: str) -> CellMask:
        """Return the mask of cells that are numbers only if `mark` is the decimal mark."""
        return self.masks_by_separator[mark] & ~self.masks_by_separator[OPPOSITE_SEPARATOR[mark]]

    def find_decimal_separators(self) -> set[str]:
        """Return the decimal marks that are unambiguous in some cell, such as 0.5 or 1.234,5."""
        return {mark for mark in OPPOSITE_SEPARATOR if self.match_unambiguous(mark).any()}

    def find_thousands_separators(self) -> set[str]:
        """Return the thousands separators that are unambiguous in some cell, such as 1.234,5."""
        return {
            other
            for mark, other in OPPOSITE_SEPARATOR.items()
            if (
                self.match_unambiguous(mark) & match_cells(self.stripped_cells, f".*[{other}].*")
            ).any()
        }

    def match_ambiguous(self, mark: str) -> CellMask:
        """Return the mask of cells like 1.234, where `mark` may be decimal or group thousands."""
        return match_cells(self.stripped_cells, f"[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}")

    def to_numbers(self, with_comma: CellMask) -> Any:
        """Return floats, or strings if a cell is not numeric. `with_comma` masks decimal commas."""
        normalised = _remove_characters(self.stripped_cells, f",{GROUPING_CHARACTERS}")
        if with_comma.any():
            swapped = pc.replace_substring(
                _remove_characters(self.stripped_cells, f".{GROUPING_CHARACTERS}"), ",", "."
            )
            normalised = pc.if_else(with_comma, swapped, normalised)
        if not (self.number_mask | self.missing_mask).all():
            # A column with a non-numeric cell stays text, so that the cell can be reported.
            return _convert_to_strings(
                pc.if_else(self.number_mask, normalised, self.cells), self.missing_mask
            )
        numbers = _mask_missing(normalised, self.missing_mask).cast(pa.float64())
        return numbers.to_numpy(zero_copy_only=False, writable=True)

    def to_text(self, labels: Collection[str] = ()) -> Any:
        """Return the cells as strings, with NaN for missing-value markers not in `labels`."""
        is_label = np.asarray(pc.is_in(self.cells, pa.array(labels, self.cells.type)))
        return _convert_to_strings(self.cells, _match_markers(self.cells, MISSING) & ~is_label)

    def list_missing_markers(self) -> list[str]:
        """Return the distinct cells that look like missing-value markers, but for empty ones."""
        is_marker = (
            self.missing_mask if self.is_mostly_numbers else _match_markers(self.cells, MISSING)
        )
        return [cell for cell in self.cells.filter(is_marker).unique().to_pylist() if cell]


def _strip_column_unit(cells: pa.Array) -> tuple[str, pa.Array]:
    """Return the column's unit and the stripped cells. Cells in mixed units are unchanged."""
    if not np.asarray(pc.match_substring_regex(cells, _UNIT_OR_BRACKET)).any():
        return "", cells
    has_unit = np.asarray(pc.match_substring_regex(cells, UNIT))
    stripped = cells
    for pattern, replacement in UNIT_SUBSTITUTIONS:
        stripped = pc.replace_substring_regex(stripped, pattern, replacement)
    is_numeral = match_cells(stripped, NUMBER.pattern)
    amounts = cells.filter(has_unit & is_numeral)
    units = pc.extract_regex(amounts, f"(?P<unit>{UNIT})").field("unit").unique().to_pylist()
    if len(units) != 1:
        return "", cells if units else stripped
    # A currency is often written only once, but 0.15 beside 12% may be either 0.15% or 15%.
    if units[0] in "%％" and (is_numeral & ~has_unit & ~match_cells(cells, "0")).any():
        return "", cells
    return units[0], stripped


def _convert_to_strings(cells: pa.Array, missing: CellMask) -> Any:
    return pd.array(_mask_missing(cells, missing), dtype="str")


def _mask_missing(cells: pa.Array, missing: CellMask) -> pa.Array:
    return pc.if_else(missing, None, cells) if missing.any() else cells


def _remove_characters(cells: pa.Array, characters: str) -> pa.Array:
    for character in characters:
        cells = pc.replace_substring(cells, character, "")
    return cells
