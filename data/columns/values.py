"""Convert a column from a file or the table editor to numbers or text."""

import numpy as np
import pandas as pd

from ..errors import Refusal, quote_text

MAX_VALUE_MAGNITUDE = 1e15  # Beyond this, float64 soon loses integer precision.


def ensure_row_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` indexed by the file's row numbers if it has them, or else from 1."""
    return frame if frame.index.name == "row" else frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def convert_to_text(column: pd.Series) -> pd.Series:
    """Return `column` as stripped strings, with NaN for empty cells."""
    text = column.astype("str").str.strip()
    return text.mask(text == "")


def split_numbers_and_text(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return `column` as floats with NaN for non-numbers, and its non-numeric cells."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype("float64"), column.iloc[:0]
    text = convert_to_text(column)
    codes, distinct = pd.factorize(text, use_na_sentinel=False)  # Parse each value once.
    is_number = pd.to_numeric(pd.Series(distinct), errors="coerce").notna().to_numpy()[codes]
    # Unlike to_numeric, astype round-trips exactly.
    return text.where(is_number).astype("float64"), text[~is_number].dropna()


def validate_numeric_column(column: pd.Series) -> pd.Series:
    """Return `column` as floats. Raise `Refusal` for the first non-numeric or oversized cell."""
    numbers, text_cells = split_numbers_and_text(column)
    name = quote_text(str(column.name))
    if len(text_cells) > numbers.count():
        raise Refusal(
            f"{name} holds values such as {quote_text(text_cells.iloc[0])}, which are not numbers. "
            "Remove any unit from the cells, or choose another column."
        )
    if len(text_cells):
        more = (
            f" The column has {len(text_cells) - 1:,} more like it." if len(text_cells) > 1 else ""
        )
        raise Refusal(
            f"Row {text_cells.index[0]} of {name} holds {quote_text(text_cells.iloc[0])}, "
            f"which is not a number.{more} Correct it, leave it empty, or choose another column."
        )
    oversized = numbers[numbers.abs() > MAX_VALUE_MAGNITUDE]
    if len(oversized):
        location, value = f"Row {oversized.index[0]} of {name}", oversized.iloc[0]
        if np.isinf(value):
            raise Refusal(f"{location} is infinite. Correct it or leave it empty.")
        raise Refusal(
            f"{location} holds {value:g}, which is too large to train on. "
            f"Use a larger unit, so that values stay within ±{MAX_VALUE_MAGNITUDE:g}."
        )
    return numbers
