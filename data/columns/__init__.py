"""Choose a table's feature and target columns, and turn them into arrays to train on."""

from .guessing import guess_columns, is_class_column
from .profiles import ColumnProfile, profile_columns
from .selection import DEFAULT_MAX_CLASS_COUNT, ColumnSelection, select_columns
from .summary import describe_prediction, describe_selection

__all__ = [
    "DEFAULT_MAX_CLASS_COUNT",
    "ColumnProfile",
    "ColumnSelection",
    "describe_prediction",
    "describe_selection",
    "guess_columns",
    "is_class_column",
    "profile_columns",
    "select_columns",
]
