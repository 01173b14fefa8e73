"""Score how well columns predict each other, by linear regression on a sample of rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .profiles import ColumnProfile, ColumnType
from .values import MAX_VALUE_MAGNITUDE, convert_to_text, split_numbers_and_text

SAMPLE_ROW_COUNT = 1_000
MAX_FEATURE_COUNT = 300  # in one fit
RIDGE_PENALTY = 1e-9  # keeps collinear columns solvable

Matrix = NDArray[np.float64]


class LinearFitScorer:
    """Computes adjusted R² between a table's columns, and caches their encodings."""

    def __init__(self, frame: pd.DataFrame, profiles: Mapping[str, ColumnProfile]) -> None:
        self._rows = (
            frame.sample(SAMPLE_ROW_COUNT, random_state=0)
            if len(frame) > SAMPLE_ROW_COUNT
            else frame
        )
        self._profiles = profiles
        self._matrices: dict[tuple[str, bool], Matrix] = {}

    def compute_r2(self, target: str, predictors: Sequence[str], classify: bool = False) -> float:
        """Return the adjusted R² of `target`. If `classify`, average over its one-hot columns."""
        x, y = (
            self._build_design_matrix(predictors),
            self._encode_column(target, as_labels=classify),
        )
        residuals = y - x @ np.linalg.solve(x.T @ x + RIDGE_PENALTY * np.eye(x.shape[1]), x.T @ y)
        return self._compute_adjusted_r2(float((residuals**2).sum(axis=0).mean()), x.shape[1])

    def compute_r2_by_column(
        self, numbers: Sequence[str], labels: Sequence[str]
    ) -> dict[str, float]:
        """Return the R² of each column in `numbers` given all others, from one matrix inverse."""
        x = self._build_design_matrix([*numbers, *labels])
        inverse = np.linalg.inv(x.T @ x + RIDGE_PENALTY * np.eye(x.shape[1]))
        nonzero_counts = np.count_nonzero(x, axis=0)
        return {
            name: self._compute_adjusted_r2(1 / inverse[i, i], x.shape[1] - 1)
            if nonzero_counts[i]
            else 0
            for i, name in enumerate(numbers)
        }

    def _compute_adjusted_r2(self, unexplained: float, feature_count: int) -> float:
        degrees_of_freedom = len(self._rows) - 1 - feature_count
        return (
            max(0, 1 - unexplained * (len(self._rows) - 1) / degrees_of_freedom)
            if degrees_of_freedom > 1
            else 0
        )

    def _build_design_matrix(self, names: Sequence[str]) -> Matrix:
        widths = np.cumsum([self._profiles[name].feature_count for name in names])
        included = [
            name for name, end in zip(names, widths, strict=True) if end <= MAX_FEATURE_COUNT
        ]
        return np.hstack([np.empty((len(self._rows), 0)), *map(self._encode_column, included)])

    def _encode_column(self, name: str, as_labels: bool = False) -> Matrix:
        """Return column `name` as centred, unit-norm columns. Missing values become the mean."""
        if (name, as_labels) not in self._matrices:
            column, column_type = self._rows[name], self._profiles[name].column_type
            if as_labels or column_type == ColumnType.LABELS:
                codes, labels = pd.factorize(convert_to_text(column))
                values = (codes[:, None] == np.arange(1, max(2, len(labels)))).astype(float)
            else:
                is_date = column_type == ColumnType.DATES
                numbers = column.rank() if is_date else split_numbers_and_text(column)[0]
                numbers = numbers.where(numbers.abs() <= MAX_VALUE_MAGNITUDE)
                values = numbers.fillna(numbers.mean()).fillna(0).to_numpy(float)[:, None]
            centred = values - values.mean(axis=0)
            norms = np.linalg.norm(centred, axis=0)
            self._matrices[name, as_labels] = centred / np.where(norms > 0, norms, 1)
        return self._matrices[name, as_labels]
