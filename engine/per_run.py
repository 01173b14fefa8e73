"""A setting that has one value for each run of a stack."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array


def to_per_run(setting: ArrayLike) -> float | PerRun:
    """Return a scalar `setting` as a float, or an array as a `(runs, 1)` column."""
    if np.ndim(setting) == 0:
        return float(np.asarray(setting))
    return np.asarray(setting, float).reshape(-1, 1).view(PerRun)


def get_run_value(setting: ArrayLike, index: int) -> float:
    """Return the value of `setting` for run `index`. A single value applies to all runs."""
    values = np.asarray(setting).ravel()
    return float(values[index if len(values) > 1 else 0])


def broadcast_run_counts(*counts: int) -> int:
    """Return the run count that `counts` broadcast to. Raise `ValueError` if they conflict."""
    distinct_counts = sorted({count for count in counts if count != 1})
    if len(distinct_counts) > 1 or 0 in distinct_counts:
        raise ValueError(f"Settings need one value, or one for each run, not {distinct_counts}.")
    return distinct_counts[0] if distinct_counts else 1


class PerRun(np.ndarray):
    """A per-run column that rounds like a Python float, so stacking changes no result.

    It stays float64 until it is combined with an array, and then takes that array's dtype. In
    float32, 1 − 0.999 would be wrong in its fifth digit.
    """

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        arrays = [operand for operand in inputs if type(operand) is np.ndarray]
        dtype = arrays[0].dtype if arrays else float
        operands = (
            np.asarray(operand, dtype) if isinstance(operand, PerRun) else operand
            for operand in inputs
        )
        result = getattr(ufunc, method)(*operands, **options)
        return result if arrays else result.view(PerRun)

    def __pow__(self, exponent: Any) -> Array:  # type: ignore[override]
        # NumPy's own power may differ from Python's in the last bit.
        powers = [value**exponent for value in self.ravel().tolist()]
        return np.array(powers).reshape(self.shape).view(PerRun)
