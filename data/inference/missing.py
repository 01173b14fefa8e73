"""Cells that may be either a value or a marker of a missing one, such as NA and −999."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import quote_text
from .numerals import CURRENCY, ParsedColumn, match_cells
from .questions import ParseContext

_POSSIBLE_LABELS = {"NA", "Na", "Nan", "NAN"}  # North America, sodium, a name
# A negative amount in brackets, or a zero such as "$ -".
_ACCOUNTING_CELL = rf"(?:{CURRENCY})? *\(.*[0-9].*\)|(?:{CURRENCY}) *-|- *(?:{CURRENCY})"
_NINES = re.compile(r"-?9+(\.9+)?")
_MAX_MAGNITUDE = 1e100  # squares of larger values could overflow
_MIN_ORDINARY_ZERO_SHARE = 1 / 3  # of a column's values; from this share on, 0 is not a code


def convert_accounting_dashes(columns: list[ParsedColumn], context: ParseContext) -> None:
    """In a table with accounting formats, ask whether "-" is 0, and if so update `columns`."""
    numeric = {index: column for index, column in enumerate(columns) if column.is_mostly_numbers}
    dashed = {
        index: column for index, column in numeric.items() if "-" in column.list_missing_markers()
    }
    if not dashed or not any(
        (match_cells(column.cells, _ACCOUNTING_CELL) & column.number_mask).any()
        for column in numeric.values()
    ):
        return
    names = [column.name for column in dashed.values()]
    if not _ask_if_missing("-", names, context, value_text="0"):
        for index, column in dashed.items():
            cells = pc.replace_substring_regex(column.cells, "^-$", "0")
            columns[index] = ParsedColumn.from_cells(column.name, pa.chunked_array([cells]))


def find_marker_labels(
    columns: Sequence[ParsedColumn], context: ParseContext
) -> dict[str, list[str]]:
    """Return, by column name, the markers that are labels there. Ask where that is possible."""
    markers = {column.name: column.list_missing_markers() for column in columns}
    among_numbers = {
        m for column in columns if column.is_mostly_numbers for m in markers[column.name]
    }
    labels: dict[str, list[str]] = {column.name: [] for column in columns}
    for marker in sorted(_POSSIBLE_LABELS):
        names = [
            column.name
            for column in columns
            if marker in markers[column.name]
            and _may_contain_label(column, marker in among_numbers)
        ]
        if names and not _ask_if_missing(marker, names, context):
            for name in names:
                labels[name].append(marker)
    missing = dict.fromkeys(m for name in markers for m in markers[name] if m not in labels[name])
    if missing:
        context.notes.append(f"Read as missing: {', '.join(map(quote_text, missing))}.")
    return labels


def _may_contain_label(column: ParsedColumn, marks_missing_numbers: bool) -> bool:
    """In a file that uses the marker among numbers, it can be a label only among short codes."""
    pattern = "[A-Z]{2,5}" if marks_missing_numbers else r"\D.*"
    is_similar = match_cells(column.cells, pattern)[~column.missing_mask]
    return not column.is_mostly_numbers and bool(is_similar.mean() > 0.9)


def mask_missing_codes(frame: pd.DataFrame, context: ParseContext) -> None:
    """Ask about each number that looks like a code, and replace it with NaN if it is one."""
    columns = {
        str(name): column.to_numpy() for name, column in frame.items() if column.dtype == float
    }
    extremes = {name: _get_min_and_max(values) for name, values in columns.items()}
    codes = {code for name in columns for code in extremes[name] if _is_code(columns[name], code)}
    for code in sorted(codes):
        # 0 is an ordinary extreme, so it is a code only in the columns where it looks like one.
        names = [n for n in columns if code in extremes[n] and (code or _is_code(columns[n], code))]
        if _ask_if_missing(f"{code:.10g}", names, context):
            for name in names:
                frame[name] = frame[name].mask(frame[name] == code)
            context.notes.append(f"In {_describe_columns(names)}, {code:.10g} is read as missing.")


def _get_min_and_max(values: NDArray[np.float64]) -> set[float]:
    return {float(np.fmin.reduce(values)), float(np.fmax.reduce(values))}


def _is_code(values: NDArray[np.float64], extreme: float) -> bool:
    """Return whether `extreme` is repeated, or is all nines, and is far from the other values."""
    is_nines = _NINES.fullmatch(f"{extreme:.10g}") is not None
    count = np.count_nonzero(values == extreme)
    if extreme == 0 and count / np.count_nonzero(~np.isnan(values)) >= _MIN_ORDINARY_ZERO_SHARE:
        return False  # a zero-inflated column, such as capital gains
    is_repeated = count > 1
    if not (is_repeated or (is_nines and abs(extreme) >= 999)):
        return False
    others = values[(values != extreme) & (np.abs(values) < _MAX_MAGNITUDE)]
    if len(others) < 4 or not np.ptp(others) or not abs(extreme) < _MAX_MAGNITUDE:
        return False
    gap = np.abs(others - extreme).min()
    if is_repeated and (is_nines or extreme < 0 <= others.min()):
        return bool(gap > 2 * others.std() and gap > 3 * np.diff(np.unique(others)).max())
    return bool(gap > 3 * np.ptp(others))


def _ask_if_missing(
    text: str, column_names: list[str], context: ParseContext, value_text: str = "a value"
) -> bool:
    options = {"missing": "Yes, the value is missing", "value": f"No, it is {value_text}"}
    question = f"Does {quote_text(text)} in {_describe_columns(column_names)} mark a missing value?"
    return context.require_answer(f"missing:{text}", question, options, None) == "missing"


def _describe_columns(names: list[str]) -> str:
    listed = ", ".join(map(quote_text, names[:3]))
    return listed if len(names) <= 3 else f"{listed} and {len(names) - 3} more"
