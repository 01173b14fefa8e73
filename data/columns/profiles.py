"""Profile each column's type, and any reason to exclude it from training."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import pandas as pd

from ..errors import quote_text
from . import names
from .values import MAX_VALUE_MAGNITUDE, convert_to_text, ensure_row_numbers, split_numbers_and_text

MAX_DEFAULT_LABEL_COUNT = 20  # in a column that is selected by default
MAX_MEAN_LABEL_LENGTH = 30  # characters
MAX_TYPO_SHARE = 0.02  # of text cells in a numeric column
MAX_ID_CORRELATION = 0.6  # with any other column
NUMBER_WITH_UNIT_PATTERN = r"[^\w\s]?\d[\d.,]* ?\D{1,8}"  # such as $120K or 70 kg
SPLIT_FLAG_REASON = "marks training and test rows"
SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}


class ColumnType(Enum):
    """The type of a column's values."""

    NUMBERS = auto()
    LABELS = auto()
    DATES = auto()


@dataclass(frozen=True)
class ColumnProfile:
    """A column's type, distinct value count and suitability for training."""

    column_type: ColumnType
    distinct_count: int
    exclusion_reason: str = ""  # why it is not selected by default
    is_correctable: bool = False  # the cause is a few bad cells or a unit
    has_text_cells: bool = False  # among its numbers
    is_identifier: bool = False  # an id, a counter or a flag, which is never the guessed target

    @property
    def feature_count(self) -> int:
        """Return the number of features after one-hot encoding."""
        return max(1, self.distinct_count - 1) if self.column_type == ColumnType.LABELS else 1


def profile_columns(frame: pd.DataFrame) -> dict[str, ColumnProfile]:
    """Return the profile of each column by name, using correlations to detect identifiers."""
    frame = ensure_row_numbers(frame)
    profiles = {str(name): profile_column(column) for name, column in frame.items()}
    usable_names = [
        name
        for name, profile in profiles.items()
        if profile.column_type == ColumnType.NUMBERS and not profile.exclusion_reason
    ]
    for name in usable_names:
        if _is_row_identifier(frame, name, usable_names):
            profiles[name] = replace(profiles[name], exclusion_reason="an id", is_identifier=True)
    return profiles


def profile_column(column: pd.Series) -> ColumnProfile:
    """Return the profile of `column`, without reference to other columns."""
    if pd.api.types.is_datetime64_any_dtype(column):
        profile, filled_count = ColumnProfile(ColumnType.DATES, column.nunique()), column.count()
    else:
        numbers, text_cells = split_numbers_and_text(column)
        is_text = len(text_cells) > numbers.count() or _are_labels(numbers, text_cells)
        profile = (
            _profile_text(convert_to_text(column))
            if is_text
            else _profile_numbers(numbers, text_cells)
        )
        filled_count = numbers.count() + len(text_cells)

    if role := _describe_identifier(str(column.name), profile):
        return replace(profile, exclusion_reason=role, is_correctable=False, is_identifier=True)
    if 2 * filled_count < len(column):
        return replace(profile, exclusion_reason="mostly missing", is_correctable=False)
    if profile.distinct_count < 2 and not profile.exclusion_reason:
        return replace(profile, exclusion_reason="the same in every row")
    return profile


def _describe_identifier(name: str, profile: ColumnProfile) -> str:
    """Return what kind of id or flag the column's `name` says that it is, or ""."""
    if names.is_id_name(name) or (
        names.is_site_name(name) and profile.column_type == ColumnType.NUMBERS
    ):
        return "an id or a code"
    if names.is_split_flag_name(name) and profile.distinct_count <= (
        10 if "fold" in name.lower() else 3
    ):
        return SPLIT_FLAG_REASON
    return (
        "a quality flag"
        if names.is_quality_flag_name(name) and profile.distinct_count <= 10
        else ""
    )


def _are_labels(numbers: pd.Series, text_cells: pd.Series) -> bool:
    """Return whether a mixed column is categorical, such as 0, 1, 2 and 3+, and has no typo."""
    is_common = len(text_cells) >= max(3, 0.05 * len(numbers), 3 * text_cells.nunique())
    return is_common and numbers.nunique() + text_cells.nunique() <= min(10, len(numbers) / 3)


def _profile_numbers(numbers: pd.Series, text_cells: pd.Series) -> ColumnProfile:
    distinct_count = numbers.nunique() + text_cells.nunique()
    if len(text_cells):
        example = f"row {text_cells.index[0]} holds {quote_text(text_cells.iloc[0], 20)}"
        is_typo = len(text_cells) <= max(1, MAX_TYPO_SHARE * len(numbers))
        reason = example if is_typo else f"partly text: {example}"
        return ColumnProfile(
            ColumnType.NUMBERS, distinct_count, reason, is_typo, has_text_cells=True
        )
    if (is_huge := numbers.abs() > MAX_VALUE_MAGNITUDE).any():
        reason = f"row {is_huge.idxmax()} is too large"
        return ColumnProfile(
            ColumnType.NUMBERS, distinct_count, reason, is_correctable=not is_huge.all()
        )
    # A counter may still be a feature, such as a day's number.
    return ColumnProfile(ColumnType.NUMBERS, distinct_count, is_identifier=_is_row_counter(numbers))


def _is_row_counter(numbers: pd.Series) -> bool:
    """Return whether `numbers` go up by 1 from row to row, but for rows that were left out."""
    steps = np.diff(numbers)
    return len(steps) > 3 and bool((steps >= 1).all() and (steps == 1).mean() >= 0.9)


def _profile_text(text: pd.Series) -> ColumnProfile:
    labels = pd.Series(text.dropna().unique())
    reason = ""
    if labels.str.len().mean() > MAX_MEAN_LABEL_LENGTH or labels.str.count(" ").mean() > 3:
        reason = "free text"
    elif len(labels) > 2 and len(labels) == text.count():
        reason = "text that differs in every row"
    elif len(labels) > min(MAX_DEFAULT_LABEL_COUNT, max(2, text.count() / 2)):
        reason = f"text with {len(labels):,} different values"
    elif set(labels.str.lower()) <= SPLIT_NAMES:
        return ColumnProfile(ColumnType.LABELS, len(labels), SPLIT_FLAG_REASON, is_identifier=True)
    if reason and labels.str.fullmatch(NUMBER_WITH_UNIT_PATTERN).mean() > 0.8:
        reason = f"numbers with a unit, such as {quote_text(labels[0], 20)}"
        return ColumnProfile(ColumnType.NUMBERS, len(labels), reason, is_correctable=True)
    return ColumnProfile(ColumnType.LABELS, len(labels), reason)


def _is_row_identifier(frame: pd.DataFrame, name: str, usable_names: list[str]) -> bool:
    """Return whether column `name` is a counter or a long code, uncorrelated with the others."""
    values = split_numbers_and_text(frame[name])[0]
    is_usual_target = name == frame.columns[-1] and not names.is_counter_name(name)
    if is_usual_target or names.is_quantity_name(name) or names.is_outcome_name(name):
        return False
    is_consecutive = bool((np.diff(values) == 1).all())
    if not (is_consecutive or _is_long_code(values)):
        return False
    if names.is_counter_name(name) or len(values) < 4:
        return True
    others = (split_numbers_and_text(frame[other])[0] for other in usable_names if other != name)
    with np.errstate(all="ignore"):  # Two columns may have too few rows in common.
        return not any(abs(values.corr(other)) >= MAX_ID_CORRELATION for other in others)


def _is_long_code(values: pd.Series) -> bool:
    """Return whether `values` are unique, unrounded integers of equal length, like student ids."""
    if len(values) < 8 or not values.min() >= 100_000 or not (values % 1 == 0).all():
        return False
    is_one_length = len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    return is_one_length and values.is_unique and bool((values % 10 != 0).mean() > 0.5)
