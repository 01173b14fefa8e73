"""Find the header and the first row of data among a file's first rows."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise, zip_longest
from statistics import mode
from typing import NamedTuple

import numpy as np

from ..errors import quote_text
from .numerals import MISSING_AMONG_NUMBERS, is_number_cell, is_text_cell, strip_unit
from .questions import ParseContext
from .rows import LAYOUT_SAMPLE_ROW_COUNT, CommentFilter, TextRow

HEADER_YEAR_RANGE = range(1800, 2101)


def is_numeric_header(first: TextRow, below: list[TextRow]) -> bool | None:
    """Return whether the numbers in `first` are column names, or None if that is ambiguous."""
    indices = [index for index, cell in enumerate(first.cells) if is_number_cell(cell)]
    if not indices or not below:
        return False
    names = _parse_magnitudes(first, indices)
    values = np.array([_parse_magnitudes(row, indices) for row in below])
    has_text = any(map(is_text_cell, first.cells))
    is_evenly_spaced = _is_evenly_spaced(names) and not _is_evenly_spaced(values[0])
    is_outlier = len(below) > 2 and 2 * _find_outliers(names, values).sum() > len(indices)

    if (
        all(first.cells[index].isdigit() for index in indices)
        and np.isin(names, HEADER_YEAR_RANGE).all()
    ):
        are_years_below = np.isin(values, HEADER_YEAR_RANGE).mean() > 0.5
        if is_outlier or (len(names) > 1 and _is_series_of_years(names) and not are_years_below):
            return True
        if len(names) > 1 and (np.diff(names) == 1).all() and (np.diff(values) != 1).any():
            return None
    if len(names) > 1 and (np.diff(names) > 0).all():
        is_progression = is_evenly_spaced and len(names) >= (3 if has_text else 4)
        if is_outlier or is_progression:
            return None
    return False


def _parse_magnitudes(row: TextRow, indices: list[int]) -> np.ndarray:
    """Return approximate values of the cells at `indices`. The decimal mark is not yet known."""
    magnitudes = np.full(len(indices), np.nan)
    for i, index in enumerate(indices):
        try:
            magnitudes[i] = float(strip_unit(row.cells[index]).replace(",", "."))
        except IndexError, ValueError:
            continue
    return np.where(np.abs(magnitudes) < 1e100, magnitudes, np.nan)


def _is_evenly_spaced(values: np.ndarray) -> bool:
    return len(values) > 2 and len(set(np.diff(values))) == 1


def _is_series_of_years(years: np.ndarray) -> bool:
    gaps = np.diff(years)
    return bool((np.abs(gaps) <= 25).all() and ((gaps > 0).all() or (gaps < 0).all()))


def _find_outliers(names: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return, for each column, whether its name lies far outside the range of its values."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    margin = (high - low) * (1 + 10 / len(values))  # a few values say little about their range
    return np.asarray((names < low - margin) | (names > high + margin))


def join_header_rows(rows: list[TextRow]) -> tuple[list[TextRow], TextRow | None]:
    """Return a file's first `rows` with a two-row header joined, and the joined row or None."""
    for index, (upper, lower) in enumerate(pairwise(rows[:-1])):
        if not _has_no_numbers_except_years(upper) and sum(map(bool, upper.cells)) > 1:
            break  # the data has begun
        if _has_missing_marker(lower):
            if _count_non_empty_cells(upper) > 1:
                break  # `lower` is the first row of data
            continue
        is_above_data = not _has_no_numbers_except_years(rows[index + 2])
        is_adjacent = lower.line_number == upper.line_number + 1
        if (
            is_above_data
            and is_adjacent
            and _has_no_numbers_except_years(lower)
            and (names := _join_names(upper, lower))
        ):
            joined_row = TextRow(lower.line_number, names)
            return [*rows[:index], joined_row, *rows[index + 2 :]], joined_row
    return rows, None


def _has_missing_marker(row: TextRow) -> bool:
    """Return whether `row` has a marker such as NA. Empty cells are normal in a header."""
    return any(cell.lower() in MISSING_AMONG_NUMBERS for cell in row.cells if cell)


def _has_no_numbers_except_years(row: TextRow) -> bool:
    return all(
        cell.isdigit() and int(cell) in HEADER_YEAR_RANGE
        for cell in filter(is_number_cell, row.cells)
    )


def _join_names(upper: TextRow, lower: TextRow) -> list[str] | None:
    """Return the joined names, or None if `upper` is a title or `lower` is a row of units."""
    tops, bottoms = zip(*zip_longest(upper.cells, lower.cells, fillvalue=""), strict=True)
    groups: list[str] = list(accumulate(tops, lambda group, cell: cell or group))
    spanned = [group for group, bottom in zip(groups, bottoms, strict=True) if group and bottom]
    names = list(filter(None, bottoms))
    is_spanning = len(set(spanned)) < len(spanned) and sum(map(bool, tops)) > 1
    # Unlike a title or metadata, it aligns with `lower` or disambiguates duplicate names.
    is_aligned = "" in (tops[0], bottoms[0]) or tops[0] == bottoms[0] or all(tops)
    if not (is_spanning and (is_aligned or len(set(names)) < len(names))):
        return None
    return [
        " ".join(dict.fromkeys(filter(None, (group if bottom else top, bottom))))
        for group, top, bottom in zip(groups, tops, bottoms, strict=True)
    ]


class TableLayout(NamedTuple):
    """The header, first data rows and skipped rows at the start of a file."""

    header: TextRow | None
    first_data_rows: list[TextRow]
    skipped_rows: list[TextRow]  # Excludes comments.
    column_count: int
    is_header_comment: bool = False
    is_header_joined: bool = False  # with the row above it


def get_second_half[T](sample: Sequence[T]) -> Sequence[T]:
    """Return the second half of `sample`, which is unlikely to contain titles or headers."""
    return sample[len(sample) // 2 :]


def detect_table_layout(
    stream: Iterator[TextRow], comments: CommentFilter, separator: str | None, context: ParseContext
) -> TableLayout:
    """Consume the first rows of the comment-free `stream`, and return the layout.

    The remaining rows are data. Raise `Ambiguous` if the first row may be a header or data.
    """
    layout = _detect_text_header(stream, comments, separator)
    if not layout.first_data_rows:
        return layout
    first, *below = layout.first_data_rows
    are_names = is_numeric_header(first, below)
    # A title above a header of years can be mistaken for the header.
    if layout.header is None or (are_names and len(below) > 1):
        skipped = [*layout.skipped_rows, *filter(None, [layout.header])]
        with_header = TableLayout(first, below, skipped, layout.column_count)
    else:
        with_header, are_names = layout, True

    row = with_header.header
    assert row
    answer = context.require_answer(
        "header",
        f"Is row {row.line_number} ({quote_text(', '.join(row.cells))}) a header?",
        {"yes": "Yes, it names the columns", "no": "No, it is data"},
        {True: "yes", False: "no", None: None}[are_names],
    )
    if answer == "yes":
        return with_header
    if row is first or layout.is_header_comment:
        return (
            layout
            if row is first
            else TableLayout(None, layout.first_data_rows, [], layout.column_count)
        )
    return TableLayout(
        None, [row, *layout.first_data_rows], layout.skipped_rows, layout.column_count
    )


def _detect_text_header(
    stream: Iterator[TextRow], comments: CommentFilter, separator: str | None
) -> TableLayout:
    """Return the layout, taking as the header a row of text above numeric columns."""
    rows = []
    comment_above = {}
    for row in islice(stream, LAYOUT_SAMPLE_ROW_COUNT + 1):  # one row of lookahead
        rows.append(row)
        comment_above[row.line_number] = comments.last_comment

    joined_row = None
    if separator != " ":  # spaces do not show which column a name is above
        rows, joined_row = join_header_rows(rows)
    sample = get_second_half(
        [row for row in rows[:LAYOUT_SAMPLE_ROW_COUNT] if any(map(is_number_cell, row.cells))]
    )
    if not sample:
        header = rows[0] if rows else None
        return TableLayout(header, rows[1:], [], len(header.cells) if header else 0)

    shape = _RowShape(sample, separator)
    start = next(
        (i for i, row in enumerate(rows[:LAYOUT_SAMPLE_ROW_COUNT]) if shape.is_data_row(row)), 0
    )
    if _is_pandas_header(rows[start : start + 2]):
        return TableLayout(rows[start], rows[start + 1 :], rows[:start], shape.width)

    above = rows[:start]
    lines = {row.line_number for row in rows[: start + 1]}
    header = max(
        filter(shape.may_be_header, above),
        key=lambda row: (
            shape.has_same_width(row),
            _count_distinct_texts(row),
            row.line_number + 1 in lines,
        ),
        default=None,
    )
    # Keep data rows with a stray text cell, so that it is reported. Skip titles and units.
    below_header = [row for row in above if header is None or row.line_number > header.line_number]
    body = [row for row in below_header if shape.may_be_data(row, header)] + rows[start:]
    skipped = [row for row in above if row != header and row not in body[:start]]

    last_comment = comment_above[body[0].line_number]
    if header is None and last_comment:  # numpy.savetxt writes its header as a comment.
        names = _strip_comment_marker(last_comment, separator)
        if shape.has_same_width(names) and shape.may_be_header(names):
            return TableLayout(names, body, skipped, shape.width, is_header_comment=True)
    is_joined = header is not None and header is joined_row
    return TableLayout(header, body, skipped, shape.width, is_header_joined=is_joined)


class _RowShape:
    """The width and the numeric columns of data rows, inferred from a sample."""

    def __init__(self, sample: Sequence[TextRow], separator: str | None) -> None:
        self.separator = separator
        lengths = [len(row.cells) for row in sample]
        # A sheet's rows end at their last value; lines of text should all be as wide.
        self.width = max(lengths) if separator is None else mode(lengths)
        self.min_value_count = min(2, max(_count_non_empty_cells(row) for row in sample))
        self.number_columns = [
            index
            for index in range(self.width)
            if _is_numeric_column([row.cells[index] for row in sample if index < len(row.cells)])
        ]

    def has_same_width(self, row: TextRow) -> bool:
        return len(row.cells) == self.width

    def is_data_row(self, row: TextRow) -> bool:
        numbers, texts = self._split_numbers_and_text(row)
        return bool(numbers) and not texts and _count_non_empty_cells(row) >= self.min_value_count

    def may_be_data(self, row: TextRow, header: TextRow | None) -> bool:
        """Return whether `row` could be a data row, under `header` if there is one."""
        numbers, texts = self._split_numbers_and_text(row)
        if header is None:
            return bool(numbers) and (self.has_same_width(row) or self.separator != " ")
        has_only_labels = not texts and any(map(is_text_cell, row.cells))
        return bool(numbers) or has_only_labels

    def may_be_header(self, row: TextRow) -> bool:
        numbers, texts = self._split_numbers_and_text(row)
        filled = [index for index, cell in enumerate(row.cells) if cell]
        if len(filled) < 2 and filled != self.number_columns[-1:]:
            return False  # A title.
        if self.separator == " " and not self.has_same_width(row):
            # Spaces split a title too, into any number of words.
            return False
        # Numbered columns, as in "0, 1, target", are names too.
        return len(texts) > len(numbers) or (bool(texts) and _is_zero_based_range(numbers))

    def _split_numbers_and_text(self, row: TextRow) -> tuple[list[str], list[str]]:
        cells = [row.cells[index] for index in self.number_columns if index < len(row.cells)]
        if _is_column_numbering(row):
            return [], cells[:1]
        return list(filter(is_number_cell, cells)), list(filter(is_text_cell, cells))


def _is_column_numbering(row: TextRow) -> bool:
    """Return whether `row` is (1), (2), …, which are not negative amounts."""
    cells = list(filter(None, row.cells))
    return len(cells) > 1 and cells == [f"({number})" for number in range(1, len(cells) + 1)]


def _strip_comment_marker(row: TextRow, separator: str | None) -> TextRow:
    first = row.cells[0].lstrip("# ")
    return TextRow(row.line_number, ([first] if first or separator != " " else []) + row.cells[1:])


def _count_non_empty_cells(row: TextRow) -> int:
    return sum(map(bool, row.cells))


def _count_distinct_texts(row: TextRow) -> int:
    return len(set(filter(is_text_cell, row.cells)))


def _is_numeric_column(cells: list[str]) -> bool:
    return sum(map(is_number_cell, cells)) >= max(1, sum(map(is_text_cell, cells)))


def _is_zero_based_range(cells: list[str]) -> bool:
    return len(cells) > 1 and cells == [str(position) for position in range(len(cells))]


def _is_pandas_header(rows: list[TextRow]) -> bool:
    """Return whether the first of two rows is pandas' default header: 0, 1, 2, …."""
    if len(rows) < 2:
        return False
    first, second = (row.cells for row in rows)
    if first[:2] == ["", "0"]:
        return _is_zero_based_range(first[1:])
    # Above whole numbers, or as just "0, 1", it is as likely to be data.
    above_decimals = any(is_number_cell(cell) and "." in cell for cell in second)
    return first[:3] == ["0", "1", "2"] and _is_zero_based_range(first) and above_decimals
