"""Detect rows that summarise other rows, mainly by value, so in any language."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import quote_text
from .questions import ParseContext
from .subtotals import find_subtotals

Values = NDArray[np.float64]

MAX_FOOTER_ROW_COUNT = 8  # such as a total, an average, a maximum and a count
SAMPLE_COLUMN_COUNT = 6
SUM_RELATIVE_TOLERANCE = 1e-3  # of a total, whose parts may have been rounded
MAX_MAGNITUDE = 1e100  # sums and squares of larger values could overflow
LEAVE_OUT, KEEP = "leave_out", "keep"
# A sum can be wrong or out of date. Then only its label can identify it.
_SUM_WORDS = (
    "(?:sub-?|grand )?totals?|sum|(?:sub)?totais|totale|soma|suma"
    "|(?:zwischen)?summe|gesamt(?:ergebnis)?|итого?|всего"
)
_SUM_CHARACTERS = "[合总總小][计計]|[합총소]계"
_MEAN_WORDS = "(?:class )?(?:average|avg|mean)|points possible|média|平均[值分]?|평균"
# For Arrow's RE2. A label such as "East Total" or "Total: East" has the word at either end.
SUM_LABEL = f"(?i)^(?:{_SUM_WORDS})(?:$|[ :])| (?:{_SUM_WORDS}):?$|(?:{_SUM_CHARACTERS}):?$"
WHOLE_SUM_LABEL = f"(?i)(?:{_SUM_WORDS}|{_SUM_CHARACTERS}):?"
MEAN_LABEL = f"(?i)(?:{_MEAN_WORDS}):?"


class _TotalRows(NamedTuple):
    """The indices of detected summary rows."""

    indices: list[int]
    is_certain: bool  # whether a chance match is implausible


class _MatchCounts(NamedTuple):
    """Counts of columns where a row equals a sum, a mean, another statistic, or is a number."""

    sums: int
    means: int
    others: int
    filled: int

    @property
    def is_total(self) -> bool:
        """Return whether there is a sum, and at least half of the cells are sums or means."""
        return self.sums > 0 and 2 * (self.sums + self.means) >= self.filled

    @property
    def is_statistic(self) -> bool:
        """Return whether the row is a total, an average or another statistic."""
        return self.is_total or self.is_average or self.others == self.filled

    @property
    def is_whole(self) -> bool:
        """Return whether every cell is a sum or a mean."""
        return self.sums + self.means >= self.filled

    @property
    def is_average(self) -> bool:
        """Return whether every cell is a mean."""
        return self.means == self.filled > 0


def drop_total_rows(
    frame: pd.DataFrame, numbers: list[Values], context: ParseContext
) -> pd.DataFrame:
    """Return `frame` without summary rows. Raise `Ambiguous` if the detection is uncertain.

    `numbers` holds the values of each numeric column, with NaN for text cells.
    """
    indices, is_certain = _find_totals(frame, numbers)
    if not indices:
        return frame

    first = frame.iloc[indices[0]]
    cells = quote_text(" ".join(f"{v:.10g}" if isinstance(v, float) else v for v in first.dropna()))
    rows = ", ".join(map(str, frame.index[indices[:5]])) + (" …" if len(indices) > 5 else "")
    more = f", with {len(indices) - 1} more," if len(indices) > 1 else ""
    answer = context.require_answer(
        "totals",
        f"Does row {first.name} ({cells}){more} sum up other rows?",
        {LEAVE_OUT: "Yes, leave it out", KEEP: "No, it is data"},
        LEAVE_OUT if is_certain else None,
    )
    if answer == KEEP:
        return frame
    context.notes.append(
        f"Row {rows} ({cells}) sums up other rows, so it is left out."
        if len(indices) == 1
        else f"Rows {rows} sum up other rows, so they are left out."
    )
    _fill_group_labels(frame, indices, context)
    return frame.drop(frame.index[indices])


def _fill_group_labels(
    frame: pd.DataFrame, total_indices: list[int], context: ParseContext
) -> None:
    """Forward-fill the leading columns that label each group only once, as a pivot table does."""
    is_total = np.isin(np.arange(len(frame)), total_indices)
    is_inside_group = ~is_total & ~np.r_[True, is_total[:-1]]
    for name, column in frame.items():
        is_sparse = is_inside_group.any() and column[is_inside_group].isna().all()
        if len(total_indices) < 2 or not is_sparse or pd.isna(column.iloc[0]):
            return
        frame[name] = column.ffill()
        context.notes.append(f"Each label in {quote_text(str(name))} applies to its whole group.")


def _find_totals(frame: pd.DataFrame, numbers: list[Values]) -> _TotalRows:
    """Return the rows that sum up others by their values, and any more that a label marks."""
    labelled = _find_labelled_rows(frame)
    if subtotals := find_subtotals(numbers[:SAMPLE_COLUMN_COUNT]):
        indices, is_certain = subtotals.indices, subtotals.is_certain
        is_certain |= subtotals.is_complete and set(indices) <= labelled
    else:
        indices, is_certain = (
            _find_trailing_totals(frame, numbers)
            or _find_leading_total(frame, numbers)
            or ([], True)
        )
    return _TotalRows(sorted({*indices, *labelled}), is_certain and labelled <= set(indices))


def _find_trailing_totals(frame: pd.DataFrame, numbers: list[Values]) -> _TotalRows | None:
    """Return the last rows if they summarise all the others, or None."""
    for end in range(max(2, len(frame) - MAX_FOOTER_ROW_COUNT), len(frame)):
        indices = list(range(end, len(frame)))
        if not _count_aggregate_matches(
            numbers[:SAMPLE_COLUMN_COUNT], end, slice(end)
        ).is_statistic:
            continue  # the common case, so this check must be fast
        matches = [_count_aggregate_matches(numbers, index, slice(end)) for index in indices]
        has_sum_or_mean = any(match.is_total or match.is_average for match in matches)
        if not (has_sum_or_mean and all(match.is_statistic for match in matches)):
            continue
        is_clear_match = end > 3 and any(match.is_whole for match in matches)
        if all(
            _has_distinct_format(frame, index, end, allow_missing=is_clear_match)
            for index in indices
        ):
            return _TotalRows(indices, is_certain=True)
        if end < 3 or _count_aggregate_matches(numbers, end - 1, slice(end - 1)).is_total:
            continue  # 1, 2, 3 and any column that doubles also end in their sum
        if any(match.sums > 1 for match in matches):
            return _TotalRows(indices, is_certain=end > 3)
        # With few rows, one sum or a mean matches by chance too often to ask about.
        if end > 4 and any(match.is_whole and (match.sums or match.means > 1) for match in matches):
            return _TotalRows(indices, is_certain=False)
    return None


def _find_leading_total(frame: pd.DataFrame, numbers: list[Values]) -> _TotalRows | None:
    is_total = len(frame) > 4 and _count_aggregate_matches(numbers, 0, slice(1, None)).sums > 1
    is_geometric = (
        _count_aggregate_matches(numbers, 1, slice(2, None)).is_total if is_total else False
    )
    return _TotalRows([0], is_certain=True) if is_total and not is_geometric else None


def _find_labelled_rows(frame: pd.DataFrame) -> set[int]:
    """Return the indices of the rows that a label calls totals, and of a footer below one."""
    row_count, indices = len(frame), set[int]()
    footer = range(max(3, row_count - MAX_FOOTER_ROW_COUNT), row_count)
    for column in (column for _, column in frame.iloc[:, :3].items() if column.dtype == "str"):
        sums = np.flatnonzero(column.str.contains(SUM_LABEL, na=False)).tolist()
        # One "Total Recall" among other rows is a name, and "Average" is often a rating.
        is_whole = column.iloc[sums].str.fullmatch(WHOLE_SUM_LABEL).any()
        if (is_whole or len(sums) > 1 or sums == [row_count - 1]) and 3 * len(
            sums
        ) <= 2 * row_count:
            indices.update(sums)
        means = np.flatnonzero(column.str.fullmatch(MEAN_LABEL, na=False)).tolist()
        if len(means) == 1 and (means[0] == 0 or means[0] in footer):
            indices.update(means)
    if indices and min(indices) in footer:
        return set(range(min(indices), row_count))
    return indices


def _has_distinct_format(frame: pd.DataFrame, index: int, end: int, allow_missing: bool) -> bool:
    """Return whether row `index` has text in a column that is numeric before row `end`.

    With `allow_missing`, a missing value in an otherwise complete column also counts.
    """
    for _, column in frame.items():
        others = column.iloc[max(0, end - 50) : end]
        if pd.isna(column.iloc[index]):
            if allow_missing and others.notna().all():
                return True
        elif column.dtype == "str" and len(others):
            cell_number, other_numbers = (
                pd.to_numeric(each, errors="coerce") for each in (column.iloc[index], others)
            )
            if pd.isna(cell_number) and other_numbers.notna().all():
                return True
    return False


def _count_aggregate_matches(
    numbers: list[Values], index: int, rows: slice | list[int]
) -> _MatchCounts:
    """Count the columns whose value at `index` is a sum or other statistic of `rows`."""
    sums = means = others = filled = 0
    for column in numbers:
        value, parts = column[index], column[rows]
        parts = parts[np.isfinite(parts)]
        # A column with fewer than two non-zero parts matches trivially, so skip it.
        if (
            np.isfinite(value)
            and np.count_nonzero(parts) > 1
            and np.abs(parts).max() < MAX_MAGNITUDE
        ):
            filled += 1
            sums += _is_sum_of_parts(value, parts)
            means += _is_mean(value, parts)
            others += _is_order_or_spread_statistic(value, parts)
    return _MatchCounts(sums, means, others, filled)


def _is_order_or_spread_statistic(value: float, parts: Values) -> bool:
    exact = parts.min(), parts.max(), np.median(parts), len(parts)
    spreads = parts.std(), parts.std(ddof=1), parts.var(), parts.var(ddof=1)
    return value in exact or any(abs(value - spread) <= 0.02 * spread for spread in spreads)


def _is_sum_of_parts(value: float, parts: Values) -> bool:
    total = parts.sum()
    if parts.min() >= 0 or parts.max() <= 0:
        return bool(abs(value - total) <= SUM_RELATIVE_TOLERANCE * abs(total))
    # Small whole numbers of both signs often add up to one of them by chance.
    is_precise = float(f"{value:.2g}") != value
    return is_precise and bool(abs(value - total) <= 1e-9 * np.abs(parts).sum())


def _is_mean(value: float, parts: Values) -> bool:
    """Return whether `value` is the mean of `parts`, rounded finely relative to their spread."""
    mean, spread = parts.mean(), parts.std()
    rounded = [round(mean, decimals) for decimals in range(7) if 10.0**-decimals < spread / 20]
    return bool(spread) and (
        value in rounded or bool(abs(value - mean) <= 1e-9 * spread and value % 1)
    )
