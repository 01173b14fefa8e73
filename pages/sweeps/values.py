"""Choose the range and the values of a sweep."""

import numpy as np

from pages.settings.field_types import NumberField
from pages.settings.schema import SweepParameter

DEFAULT_SWEEP_VALUE_COUNT = 21
_RANGE_FACTOR = 30  # the default range extends this factor below and above the current value
_COSTLY_LOWER_FACTOR, _COSTLY_UPPER_FACTOR = 50, 3  # the same, if the setting increases cost
_MIN_LIMIT_RATIO, _MAX_LIMIT_RATIO = 0.01, 1.6  # as multiples of the stability limit
_MAX_LINEAR_RATIO = 12  # a range with a higher ratio of its ends is spaced logarithmically


def compute_default_range(
    parameter: SweepParameter, current_value: float, row_count: int, limit: float | None
) -> tuple[float, float]:
    """Return a (low, high) range around `current_value`.

    `row_count` is the size of the training set. `limit` is the largest stable value, if known.
    """
    field_type = parameter.field_type
    if not field_type.is_ordered:
        first = field_type.clamp_value(current_value - DEFAULT_SWEEP_VALUE_COUNT // 2)
        return first, field_type.clamp_value(first + DEFAULT_SWEEP_VALUE_COUNT - 1)
    low, high = field_type.slider_range or (field_type.low, field_type.high)
    if field_type.zero_is_largest:
        high = min(high, max(1, row_count // 2))
    elif parameter.setting.costly:
        # Extend the range above a small integer, such as a unit count.
        min_high = low + (DEFAULT_SWEEP_VALUE_COUNT + 10 if field_type.step is None else 6)
        low, high = (
            max(low, current_value / _COSTLY_LOWER_FACTOR),
            min(high, max(_COSTLY_UPPER_FACTOR * current_value, min_high)),
        )
    elif limit:
        low, high = _MIN_LIMIT_RATIO * limit, _MAX_LIMIT_RATIO * limit
    elif field_type.step is None and current_value:
        low, high = current_value / _RANGE_FACTOR, current_value * _RANGE_FACTOR
    if current_value or not field_type.zero_label:
        low, high = min(low, current_value), max(high, current_value)
    return _round_endpoint(field_type, low, current_value), _round_endpoint(
        field_type, high, current_value
    )


def _round_endpoint(field_type: NumberField, value: float, current_value: float) -> float:
    return (
        current_value
        if value == current_value
        else field_type.clamp_value(_round_significant(value, 2))
    )


def _round_significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def is_logarithmic_range(field_type: NumberField, low: float, high: float) -> bool:
    """Return whether values from `low` to `high` should be spaced logarithmically."""
    return field_type.step is None and 0 < _MAX_LINEAR_RATIO * low < high


def generate_sweep_values(
    field_type: NumberField, low: float, high: float, count: int
) -> list[float]:
    """Return up to `count` distinct, rounded values from `low` to `high`, in ascending order."""
    if (
        low == 0
        and field_type.step is None
        and field_type.slider_range
        and field_type.slider_range[0] < high
        and count > 2
    ):
        # 0 has no logarithm, so space the other values from the low end of the slider.
        return [
            low,
            *generate_sweep_values(field_type, field_type.slider_range[0], high, count - 1),
        ]
    is_log = is_logarithmic_range(field_type, low, high)
    exact = np.geomspace(low, high, count) if is_log else np.linspace(low, high, count)
    gaps = np.gradient(exact) if count > 1 else np.ones(1)
    interior_values = (
        _round_within_gap(field_type, *value_and_gap)
        for value_and_gap in zip(exact[1:-1], gaps[1:-1], strict=True)
    )
    return sorted({low, *interior_values, high})


def _round_within_gap(field_type: NumberField, value: float, gap: float) -> float:
    """Round `value` to the fewest significant digits that move it by at most `gap` / 4."""
    if abs(value) < 1e-9 * gap:
        return field_type.clamp_value(0)
    candidates = (_round_significant(value, digits) for digits in range(1, 16))
    rounded = next(
        (candidate for candidate in candidates if abs(candidate - value) <= gap / 4), value
    )
    return field_type.clamp_value(round(rounded) if field_type.is_integer else rounded)


def include_current_value(values: list[float], current_value: float) -> list[float]:
    """Return `values` with `current_value`, if in range, replacing the nearest interior value."""
    if current_value in values or not values[0] < current_value < values[-1]:
        return values
    nearest = min(values[1:-1], key=lambda value: abs(value - current_value), default=current_value)
    return sorted({*values} - {nearest} | {current_value})


def subsample_indices(count: int, sample_size: int, required_index: int) -> list[int]:
    """Return `sample_size` evenly spaced indices below `count`, including `required_index`."""
    indices = np.linspace(0, count - 1, sample_size).round().astype(int).tolist()
    if sample_size == 1:
        return [required_index]
    return [int(index) for index in include_current_value(indices, required_index)]
