"""Axis ranges, ticks, and conversion between data values and normalised positions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Array
from engine.formatting import format_number

MAX_AXIS_MAGNITUDE = 1e150  # beyond this, differences of values could overflow
_CHARACTER_WIDTH_PIXELS, _LABEL_GAP_PIXELS = 6.5, 4  # of tick labels

type Tick = tuple[float, str]


class MagnitudeRange(NamedTuple):
    """The quantity and the unpadded data range that `Axis.from_magnitudes` was called with."""

    quantity: str
    minimum: float
    maximum: float


@dataclass(frozen=True)
class Axis:
    """A linear or logarithmic axis from `low` to `high`."""

    title: str
    low: float
    high: float
    is_log: bool = False
    has_integer_ticks: bool = False  # restricts the computed ticks to integers
    explicit_ticks: tuple[tuple[float, str], ...] | None = None  # (value, label) pairs
    magnitude_range: MagnitudeRange | None = None

    @staticmethod
    def from_values(title: str, values: ArrayLike, margin: float = 0.06) -> Axis:
        """Return a linear axis that covers the finite `values`, padded by the fraction `margin`."""
        finite = _select_finite_values(values)
        low, high = float(finite.min()), float(finite.max())
        magnitude = max(abs(low), abs(high))
        is_one_value = high - low <= 1e-9 * magnitude
        padding = (0.1 * magnitude or 1.0) if is_one_value else margin * (high - low)
        return Axis(title, low - padding, high + padding)

    @staticmethod
    def from_magnitudes(title: str, values: ArrayLike, decades: int = 12) -> Axis:
        """Return an axis for non-negative `values`, such as losses.

        It is logarithmic if they span a factor of 30 or more, and otherwise linear from zero. A
        logarithmic axis extends at most `decades` powers of ten below the first value.
        """
        finite = _select_finite_values(values)
        positive = finite[finite > 0]
        if finite.min() < 0 or not len(positive):
            return Axis.from_values(title, finite)
        high = float(positive.max())
        if high < 30 * positive.min():
            return Axis(
                title,
                0,
                1.08 * high,
                magnitude_range=MagnitudeRange(title, float(positive.min()), high),
            )
        low = max(float(positive.min()), min(high, float(positive[0])) / 10**decades)
        padding = (high / low) ** 0.04
        return Axis(
            f"{title} (log scale)",
            low / padding,
            high * padding,
            is_log=True,
            magnitude_range=MagnitudeRange(title, low, high),
        )

    @property
    def quantity(self) -> str:
        """The title, without the note on a logarithmic scale that `from_magnitudes` adds."""
        return self.magnitude_range.quantity if self.magnitude_range else self.title

    def expand_to_cover(self, others: Sequence[Axis]) -> Axis:
        """Return an axis with this title that covers `others`, or `self` if ticks are explicit."""
        if self.explicit_ticks is not None:
            return self
        title = self.quantity
        ranges = [axis.magnitude_range for axis in others if axis.magnitude_range]
        if len(ranges) == len(others):
            return Axis.from_magnitudes(
                title,
                [max(bounds.maximum for bounds in ranges), *(bounds.minimum for bounds in ranges)],
            )
        low, high = min(axis.low for axis in others), max(axis.high for axis in others)
        return Axis(title, low, high, all(axis.is_log for axis in others), self.has_integer_ticks)

    def with_span(self, span: float) -> Axis:
        """Return a linear axis of length `span` with the same midpoint."""
        middle = (self.low + self.high) / 2
        return Axis(self.title, middle - span / 2, middle + span / 2)

    @np.errstate(all="ignore")
    def normalise_values(self, values: ArrayLike) -> Array:
        """Map `values` so that `low` is 0 and `high` is 1. A log axis clamps lower values to 0."""
        # Less overhead per call than np.clip.
        bounded = np.minimum(np.asarray(values, float), MAX_AXIS_MAGNITUDE)
        bounded = np.maximum(bounded, -MAX_AXIS_MAGNITUDE)
        if self.is_log:
            span = math.log(self.high / self.low)
            return np.asarray(np.log(np.maximum(bounded, self.low) / self.low) / span)
        return np.asarray((bounded - self.low) / (self.high - self.low))

    def denormalise_position(self, position: float) -> float:
        """Return the value at the normalised `position` on a linear axis.

        The result is rounded to the precision of a click, which keeps URLs short.
        """
        decimals = 3 - math.ceil(math.log10(self.high - self.low) - 1e-9)
        return round(self.low + position * (self.high - self.low), decimals)

    def compute_ticks(self, max_count: int = 6) -> list[Tick]:
        """Return the explicit ticks, or up to about `max_count` ticks at round values."""
        if self.explicit_ticks is not None:
            return list(self.explicit_ticks)
        if self.is_log:
            first, last = math.ceil(math.log10(self.low)), math.floor(math.log10(self.high))
            stride = max(1, math.ceil((last - first + 1) / max_count))
            powers = [10.0**p for p in range(first - 1, last + 1) if p % stride == 0]
            values = [m * p for p in powers for m in ((1, 3) if last - first < 2 else (1,))]
            return [(v, format_number(v)) for v in values if self.low <= v <= self.high]
        min_step = (self.high - self.low) / max_count
        power = 10.0 ** math.floor(math.log10(min_step))
        step = next(m * power for m in (1, 2, 5, 10) if m * power >= min_step)
        if self.has_integer_ticks:
            step = max(step, 1)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        digits = 1 + math.ceil(math.log10(max(abs(self.low), abs(self.high), step) / step + 1))
        return [(k * step, format_number(k * step, digits)) for k in multiples]

    def fit_ticks(self, ticks: list[Tick], pixel_width: float) -> list[Tick]:
        """Return `ticks`, abbreviated and then subsampled until no horizontal labels overlap.

        Explicit ticks are categories, so all of them are kept.
        """
        if self.explicit_ticks is not None or not self._has_overlapping_labels(ticks, pixel_width):
            return ticks
        ticks = [(value, _abbreviate_label(value, label)) for value, label in ticks]
        subsets = (ticks[::stride] for stride in range(1, len(ticks) + 1))
        return next(
            subset for subset in subsets if not self._has_overlapping_labels(subset, pixel_width)
        )

    def _has_overlapping_labels(self, ticks: list[Tick], pixel_width: float) -> bool:
        distances = np.diff(self.normalise_values([value for value, _ in ticks])) * pixel_width
        lengths = np.array([len(left + right) / 2 for (_, left), (_, right) in pairwise(ticks)])
        return bool((distances < _CHARACTER_WIDTH_PIXELS * lengths + _LABEL_GAP_PIXELS).any())


UNIT_AXIS = Axis("", 0, 1, explicit_ticks=())


def _abbreviate_label(value: float, label: str) -> str:
    """Return a form such as 200k or 1.5M for `value`, if it is shorter than `label`."""
    unit, suffix = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k")
    return (
        min(label, format_number(value / unit, 12) + suffix, key=len)
        if abs(value) >= 1e3
        else label
    )


def _select_finite_values(values: ArrayLike) -> Array:
    """Return the finite `values`, limited to a safe magnitude, or [0, 1] if there are none."""
    flat = np.ravel(np.asarray(values, float))
    finite = np.clip(flat[np.isfinite(flat)], -MAX_AXIS_MAGNITUDE, MAX_AXIS_MAGNITUDE)
    finite[np.abs(finite) < 1 / MAX_AXIS_MAGNITUDE] = 0
    return finite if len(finite) else np.array([0.0, 1.0])
