"""Describe a column selection: the target, the features, and the excluded columns and rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..errors import quote_text
from .profiles import ColumnProfile
from .selection import ColumnSelection

MAX_LISTED_COUNT = 12


def describe_prediction(features: Sequence[str], target: str, row_count: int) -> str:
    """Return a sentence that names the target, the features and the row count."""
    predictors = _join_items([quote_text(name) for name in features])
    return f"Predicting {quote_text(target)} from {predictors}, with {row_count:,} rows."


def describe_selection(
    profiles: Mapping[str, ColumnProfile],
    features: Sequence[str],
    target: str,
    selection: ColumnSelection,
    default_reason: str,
) -> list[str]:
    """Return sentences on the prediction, the excluded columns and the dropped rows.

    `default_reason` is given for an unselected column that has no `exclusion_reason`.
    """
    sentences = [describe_prediction(features, target, len(selection.y))]

    by_reason = defaultdict(list)
    for name, profile in profiles.items():
        if name not in (*features, target):
            by_reason[profile.exclusion_reason or default_reason].append(quote_text(name))
    if reasons := [f"{_join_items(names)} ({reason})" for reason, names in by_reason.items()]:
        more = "; and others" if len(reasons) > MAX_LISTED_COUNT else ""
        sentences.append(f"Left out: {'; '.join(reasons[:MAX_LISTED_COUNT])}{more}.")

    if count := len(selection.dropped_rows):
        rows = "row" if count == 1 else "rows"
        column_list = _join_items([quote_text(name) for name in selection.incomplete_columns])
        row_list = _join_items([str(row) for row in selection.dropped_rows], max_count=5)
        sentences.append(
            f"{count:,} {rows} left out for missing values in {column_list}: {rows} {row_list}."
        )
    return sentences


def _join_items(items: Sequence[str], max_count: int = MAX_LISTED_COUNT) -> str:
    if len(items) > max_count + 1:
        items = [*items[:max_count], f"{len(items) - max_count:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
