"""Convert the chosen columns of a table into feature and target arrays."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import Refusal, quote_text
from .profiles import ColumnType, profile_column
from .values import (
    convert_to_text,
    ensure_row_numbers,
    split_numbers_and_text,
    validate_numeric_column,
)

MAX_LABEL_COUNT = 50


class Feature(NamedTuple):
    """One encoded feature column."""

    name: str
    values: NDArray[Any]


def validate_feature_column(column: pd.Series) -> pd.Series:
    """Return `column` as numbers, dates or text, with NaN if missing, or raise `Refusal`."""
    if pd.api.types.is_numeric_dtype(column):
        return validate_numeric_column(column)
    profile, name = profile_column(column), quote_text(str(column.name))
    if profile.column_type == ColumnType.LABELS and profile.distinct_count > MAX_LABEL_COUNT:
        raise Refusal(
            f"{name} is text with {profile.distinct_count:,} different values, and a feature "
            f"may have {MAX_LABEL_COUNT}. Choose another column."
        )
    if profile.column_type == ColumnType.DATES:
        return column
    return (
        convert_to_text(column)
        if profile.column_type == ColumnType.LABELS
        else validate_numeric_column(column)
    )


def list_column_labels(column: pd.Series) -> list[str]:
    """Return the sorted labels of a text column, else []. The first is the one-hot baseline."""
    return sorted(column.dropna().unique()) if column.dtype == "str" else []


def encode_column(column: pd.Series) -> Iterator[Feature]:
    """Yield the features of a validated `column` that has no missing values."""
    if pd.api.types.is_datetime64_any_dtype(column):
        first = column.min().normalize()
        days = (column - first) / pd.Timedelta(days=1)
        yield Feature(f"{column.name} (days since {first.date()})", days.to_numpy())
    elif labels := list_column_labels(column):
        # Drop the first label: a full one-hot encoding is collinear with the intercept.
        for label in labels[1:] or labels:
            yield Feature(f"{column.name} = {label}", (column == label).to_numpy())
    else:
        yield Feature(str(column.name), column.to_numpy())


DEFAULT_MAX_CLASS_COUNT = 6  # a page may allow more
BLOCK_ROW_COUNT = 1_000
MIN_COPY_CORRELATION = 0.99


@dataclass(frozen=True)
class ColumnSelection:
    """The training arrays built from the selected columns."""

    x: NDArray[np.float64]  # (n, features)
    y: NDArray[np.float64] | NDArray[np.int64]  # (n,): values, or indices into class_names
    feature_names: tuple[str, ...]
    class_names: tuple[str, ...]  # Empty for regression.
    dropped_rows: list[int]  # Rows with a missing value in a selected column.
    incomplete_columns: tuple[str, ...]  # Selected columns with missing values.
    notes: tuple[str, ...]


def select_columns(
    frame: pd.DataFrame,
    features: Sequence[str],
    target: str,
    *,
    classify: bool,
    max_class_count: int = DEFAULT_MAX_CLASS_COUNT,
) -> ColumnSelection:
    """Encode `features` and `target` as arrays. Raise `Refusal` if they cannot be trained on."""
    if not features:
        raise Refusal("Choose at least one feature column.")
    if target in features:
        raise Refusal(f"{quote_text(str(target))} is the target, so it cannot also be a feature.")
    for name in (*features, target):
        if list(frame.columns).count(name) != 1:
            raise Refusal(f"The table needs exactly one column named {quote_text(str(name))}.")
    frame = ensure_row_numbers(frame)

    columns = [validate_feature_column(frame[name]) for name in features]
    targets = (
        _parse_class_labels(frame[target]) if classify else validate_numeric_column(frame[target])
    )
    incomplete = [column for column in (*columns, targets) if column.hasnans]
    is_complete = np.ones(len(frame), bool)
    for column in incomplete:
        is_complete &= column.notna().to_numpy()
    if is_complete.sum() < 2:
        raise Refusal(
            "Training needs at least 2 rows with a value in every chosen column, "
            f"and the table has {is_complete.sum()}."
        )

    labels = {str(column.name): list_column_labels(column[is_complete]) for column in columns}
    x = np.empty(
        (
            is_complete.sum(),
            sum(max(1, len(column_labels) - 1) for column_labels in labels.values()),
        )
    )
    names: list[str] = []
    for column in columns:  # One at a time, so that x is the only large copy.
        for feature in encode_column(column[is_complete]):
            x[:, len(names)] = feature.values
            names.append(feature.name)
    targets = targets[is_complete]
    y, class_names = (
        _encode_classes(targets, max_class_count) if classify else (targets.to_numpy(copy=True), ())
    )

    notes = _build_label_notes(labels) + _build_feature_notes(x, names)
    notes += [
        f"{quote_text(str(column.name))} counts days since {column[is_complete].min().date()}."
        for column in columns
        if pd.api.types.is_datetime64_any_dtype(column)
    ]
    if frame.shape[1] > 2:
        notes += _list_target_copies(x, names, y)
    notes += _build_similar_label_notes(class_names, "classes")
    if np.ptp(y) == 0:
        notes.append(f"The target {quote_text(str(target))} has the same value in every row.")
    dropped_rows, incomplete_names = (
        frame.index[~is_complete].tolist(),
        tuple(str(column.name) for column in incomplete),
    )
    return ColumnSelection(
        x, y, tuple(names), class_names, dropped_rows, incomplete_names, tuple(notes)
    )


def _parse_class_labels(column: pd.Series) -> pd.Series:
    """Return the labels as numbers if possible, so that 2 sorts before 10, or else as text."""
    numbers, text_cells = split_numbers_and_text(column)
    is_text = pd.api.types.is_bool_dtype(column) or len(text_cells) > 0
    # A single text cell among many numbers is reported as a typo. It is not a class.
    is_typo = len(text_cells) == 1 and numbers.count() >= 2 * DEFAULT_MAX_CLASS_COUNT
    return convert_to_text(column) if is_text and not is_typo else validate_numeric_column(column)


def _encode_classes(
    labels: pd.Series, max_class_count: int
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    codes, values = pd.factorize(labels, sort=True)
    name = quote_text(str(labels.name))
    if len(values) > max_class_count:
        raise Refusal(
            f"{name} has {len(values):,} different values, and a classifier here takes 2 to "
            f"{max_class_count} classes. Choose a column of class labels."
        )
    names = tuple(v if isinstance(v, str) else str(v).removesuffix(".0") for v in values)
    if len(names) == 1:
        raise Refusal(
            f"{name} has only one class, {quote_text(names[0])}, in the usable rows. "
            "A classifier needs at least two."
        )
    return codes.astype(np.int64), names


def _build_label_notes(labels: dict[str, list[str]]) -> list[str]:
    baselines = [
        quote_text(f"{name} = {column_labels[0]}")
        for name, column_labels in labels.items()
        if len(column_labels) > 1
    ]
    if not baselines:
        return []
    return [
        f"Each label is a 0/1 feature, measured against {', '.join(baselines)}.",
        *(
            note
            for column_labels in labels.values()
            for note in _build_similar_label_notes(column_labels, "labels")
        ),
    ]


def _build_similar_label_notes(labels: Sequence[str], noun: str) -> list[str]:
    by_normal_form = defaultdict(list)
    for label in labels:
        by_normal_form[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    return [
        f"{' and '.join(map(quote_text, variants))} count as different {noun}."
        for variants in by_normal_form.values()
        if len(variants) > 1
    ]


def _list_target_copies(
    x: NDArray[np.float64], features: Sequence[str], y: NDArray[Any]
) -> list[str]:
    """Return a note on the features that correlate almost perfectly with the target."""
    if len(y) < 10 or not np.ptp(y):
        return []
    with np.errstate(all="ignore"):  # a constant feature has no correlation
        correlations = [abs(np.corrcoef(column, y)[0, 1]) for column in x.T]
    return [
        f"{quote_text(name)} is nearly a copy of the target. If it is worked out from the target, "
        "leave it out."
        for name, correlation in zip(features, correlations, strict=True)
        if correlation >= MIN_COPY_CORRELATION
    ][:3]


def _build_feature_notes(x: NDArray[np.float64], features: Sequence[str]) -> list[str]:
    spread = np.ptp(x, axis=0)
    varies = spread > 0
    notes = [
        f"{quote_text(str(name))} has the same value in every row, so it tells the model nothing."
        for name, width in zip(features, spread, strict=True)
        if width == 0
    ]
    if varies.sum() > 1:
        mean = x.mean(axis=0)
        products = np.zeros((varies.sum(), varies.sum()))
        # Accumulate in blocks, to avoid a scaled copy of all of `x`.
        for start in range(0, len(x), BLOCK_ROW_COUNT):
            centred = x[start : start + BLOCK_ROW_COUNT] - mean
            scaled = centred[:, varies] / spread[varies]  # for scale invariance
            products += scaled.T @ scaled
        eigenvalues = np.linalg.eigvalsh(products)
        if eigenvalues[0] < 1e-12 * eigenvalues[-1]:
            notes.append(
                "The features are collinear: one can be worked out from the others, "
                "so many different weights fit equally well."
            )
    return notes
