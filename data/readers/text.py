"""Read CSV, TSV and text with spaces between its columns."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from ..errors import Refusal
from ..inference.header import get_second_half
from ..inference.numerals import is_number_cell, is_text_cell
from ..inference.questions import ParseContext
from ..inference.rows import LAYOUT_SAMPLE_ROW_COUNT, TextRow, normalise_rows
from ..inference.table import build_table
from ..limits import check_table_shape
from .decoding import choose_encoding
from .formats import find_format_reader

# Commas and spaces come last, because they also occur inside values.
SEPARATORS = "\t;|,， "
# Splitting allocates a Python string per cell, so these limit how much is split at once.
MAX_SAMPLE_LENGTH = 1_000_000
MAX_ROW_SEPARATOR_COUNT = 100_000


def read_text_table(content: bytes, language: str, context: ParseContext) -> pd.DataFrame:
    """Decode `content`, detect its format or separator, and return its table."""
    encoding = choose_encoding(content, language, context)
    sample = _read_sample(_iterate_lines(content, encoding))
    if read_format := find_format_reader(sample):
        return read_format("".join(_iterate_lines(content, encoding)), context)
    separator = _find_separator(sample)
    return build_table(
        normalise_rows(_split_rows(_iterate_lines(content, encoding), separator)),
        separator,
        context,
    )


def _iterate_lines(content: bytes, encoding: str) -> Iterator[str]:
    # Unlike splitlines, this breaks only where an editor does, and decodes a little at a time.
    lines = io.TextIOWrapper(io.BytesIO(content), encoding, newline=None)
    yield lines.readline().lstrip("\ufeff")
    yield from lines


def _read_sample(lines: Iterable[str]) -> str:
    """Return the first lines as one string, without blank lines and comments."""
    sample = []
    remaining_length = MAX_SAMPLE_LENGTH
    for line in lines:
        if line.strip() and not line.startswith("#"):
            sample.append(line[:remaining_length])
            remaining_length -= len(line)
            if len(sample) == LAYOUT_SAMPLE_ROW_COUNT or remaining_length <= 0:
                break
    return "".join(sample)


def _find_separator(text: str) -> str:
    """Return the first of `SEPARATORS` that at least half the data lines have outside quotes."""
    # Whatever is in quotes is one value, and a no-break space is part of one.
    sample = re.sub('"[^"]*"|[\u00a0\u202f]', "0", text).split("\n")
    lines = [line.strip(" ") for line in sample if line]
    data = get_second_half([line for line in lines if re.search(r"\d", line)] or lines)
    common = [
        separator
        for separator in SEPARATORS
        if 2 * sum(separator in line for line in data) >= len(data)
    ]
    if common[:1] == [","] and " " in common:
        # "1,5 2,5" has spaces between its columns, and "1, 5" has not.
        words_with_comma = (word for line in lines for word in line.split() if "," in word)
        are_decimals = (
            is_number_cell(word) and re.search(r"\d,", word) for word in words_with_comma
        )
        return " " if all(are_decimals) else ","
    if common[:1] == ["\t"] and _is_aligned_by_spaces(lines, data):
        return " "
    return common[0] if common else ","


def _is_aligned_by_spaces(lines: list[str], data: Sequence[str]) -> bool:
    """Return whether columns are separated by any whitespace, and not by exactly one tab."""
    widths = {len(line.split()) for line in data}
    tab_counts = {line.count("\t") for line in data}
    if len(widths) > 1:
        return False
    if len(tab_counts) > 1:
        return any("\t\t" in line for line in data)  # which would otherwise be missing values
    # A header with a name for each tab shows that a cell such as a phone number is one value.
    names = [
        line
        for line in lines[:3]
        if line.count("\t") in tab_counts and is_text_cell(line.split("\t")[0])
    ]
    if any(len(line.split()) not in widths for line in names):
        return False
    return all(any(map(_has_multiple_numbers, line.split("\t"))) for line in data)


def _has_multiple_numbers(cell: str) -> bool:
    tokens = cell.split()
    is_padded = "  " in cell.strip()
    numbers = [token for token in tokens if not is_text_cell(token)]
    return (
        len(numbers) > 1 and not is_number_cell(cell.strip()) and (is_padded or numbers == tokens)
    )


def _split_rows(lines: Iterable[str], separator: str) -> Iterator[TextRow]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    separator_count = 0

    def iterate_checked_lines() -> Iterator[str]:
        nonlocal separator_count  # With quotes, one row can span many lines.
        for line in lines:
            separator_count += line.count(separator)
            if separator_count > MAX_ROW_SEPARATOR_COUNT:
                check_table_shape(column_count=separator_count)
            yield line

    # Without strict, one stray quotation mark would merge all the rows below it.
    reader = csv.reader(
        iterate_checked_lines(), delimiter=separator, skipinitialspace=True, strict=True
    )
    line_number = 1
    try:
        for cells in reader:
            if cells:
                yield TextRow(line_number, cells)
            line_number = reader.line_num + 1
            separator_count = 0
    except csv.Error as error:
        raise Refusal(
            f'Row {line_number} has a quotation mark (") out of place, or a value that is far too '
            "long. Correct or remove it."
        ) from error
