"""Sentences for a chart's text alternative, computed from the numbers that it draws."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engine.arrays import Array, Indices
from engine.formatting import format_number

_MIN_RELATIVE_CHANGE = 0.1  # a smaller rebound, peak or fluctuation is not mentioned
_MIN_REVERSAL_FRACTION = 0.25  # of the records, for a curve to fluctuate or a path to zigzag
_MIN_TURN_FRACTION = 0.03  # of a fit's range, for a peak or a valley
_MAX_LISTED_TURN_COUNT = 6
_MAX_LINE_THICKNESS = 0.01  # of points on one straight line, relative to its length
_MAX_STRAIGHT_BEND = (
    1e-3  # between a segment's slopes, relative to the largest: above float32 error
)
_MAX_CORNER_SAMPLE_COUNT = 6  # three adjacent corners
_DIRECTIONS = (
    *("right", "top right", "top", "top left"),
    *("left", "bottom left", "bottom", "bottom right"),
)


@np.errstate(all="ignore")
def describe_trend(label: str, values: Array, format_position: Callable[[int], str]) -> str:
    """Describe how `values` change. `format_position` names a record, as in "step 12"."""
    first, last = format_number(values[0]), format_number(values[-1])
    if len(values) == 1:
        return f"{label} starts at {first}."
    if not np.isfinite(values).all():
        return f"{label} starts at {first}, and becomes undefined or infinite."
    lowest, highest, late = int(values.argmin()), int(values.argmax()), values[len(values) // 2 :]
    if format_number(values[lowest]) == format_number(values[highest]):
        return f"{label} stays at {first}."

    rounding_level, late_low, late_high = map(
        float, (1e-9 * np.ptp(values), late.min(), late.max())
    )

    def is_clearly_above(high: float, low: float) -> bool:
        return bool(high - low > max(_MIN_RELATIVE_CHANGE * abs(low), rounding_level))

    reversal_count = np.count_nonzero(np.diff(np.diff(late) > 0))
    if reversal_count > max(2, _MIN_REVERSAL_FRACTION * len(late)) and is_clearly_above(
        late_high, late_low
    ):
        return (
            f"{label} goes from {first} to {last}. In the second half, it fluctuates between "
            f"{format_number(late_low)} and {format_number(late_high)}."
        )
    if is_clearly_above(min(values[0], values[-1]), values[lowest]):
        return (
            f"{label} falls from {first} to {format_number(values[lowest])} at "
            f"{format_position(lowest)}, and then rises to {last}."
        )
    if is_clearly_above(values[highest], max(values[0], values[-1])):
        return (
            f"{label} rises from {first} to {format_number(values[highest])} at "
            f"{format_position(highest)}, and then falls to {last}."
        )
    if first == last:
        return f"{label} stays near {first}."
    has_mostly_changed = np.abs(values - values[0]) >= 0.9 * abs(values[-1] - values[0])
    position = format_position(int(has_mostly_changed.argmax()))
    if values[-1] < values[0]:
        return f"{label} falls from {first} to {last}, with 90% of that by {position}."
    return f"{label} rises from {first} to {last}, with 90% of that by {position}."


# By how the parameter crosses the minimum, and by the sign of the change in its distance from it.
_APPROACH_TEMPLATES = {
    ("always", -1): "{name} crosses the minimum at each step, and moves closer.",
    ("always", 0): "{name} crosses the minimum at each step, and stays as far away.",
    ("always", 1): "{name} crosses the minimum at each step, and moves farther away.",
    ("sometimes", -1): "{name} crosses the minimum, and ends closer to it.",
    ("sometimes", 0): "{name} crosses the minimum, and ends as far from it as it began.",
    ("sometimes", 1): "{name} crosses the minimum, and ends farther from it.",
    ("never", -1): "{name} stays on one side of the minimum, and moves closer.",
    ("never", 0): "{name} stays on one side of the minimum, and gets no closer.",
    ("never", 1): "{name} stays on one side of the minimum, and moves farther away.",
}


def describe_approach(name: str, steps: Indices, values: Array, minimum: float) -> str:
    """Describe how a single parameter, with `values` at `steps`, moves relative to `minimum`."""
    start = f"{name} starts at {format_number(values[0])}."
    offsets = values - minimum
    if len(values) == 1 or not offsets[0]:
        return start
    # The sign of an offset at the level of rounding error means nothing.
    is_distinct = np.abs(offsets) > 1e-9 * abs(offsets[0])
    sides = np.sign(offsets[is_distinct]) * np.sign(offsets[0])
    crossing = "never" if (sides > 0).all() else "sometimes"
    if crossing != "never" and (sides == (-1) ** steps[is_distinct]).all():
        crossing = "always"
    change = int(np.sign(np.nan_to_num(round(abs(offsets[-1] / offsets[0]), 3) - 1, nan=1)))
    approach = _APPROACH_TEMPLATES[crossing, change].format(name=name)
    return f"{start} {approach} It ends at {format_number(values[-1])}."


def _format_point(point: Array) -> str:
    return f"({format_number(point[0])}, {format_number(point[1])})"


@np.errstate(all="ignore")
def describe_path(label: str, points: Array) -> str:
    """Describe the ends and the shape of the path through the `(n, 2)` `points`."""
    start, end = _format_point(points[0]), _format_point(points[-1])
    moves = np.diff(points, axis=0)
    lengths = np.hypot(*moves.T)
    if not lengths.any():
        return f"{label} is at {start}."
    visible_moves = moves[lengths > 0.001 * lengths.sum()]
    is_reversal = np.vecdot(visible_moves[1:], visible_moves[:-1]) < 0
    if is_reversal.sum() > max(2, _MIN_REVERSAL_FRACTION * len(is_reversal)):
        return f"{label} zigzags from {start} to {end}."
    if lengths.sum() < 1.02 * np.hypot(*(points[-1] - points[0])):
        return f"{label} goes almost straight from {start} to {end}."
    return f"{label} follows a curved path from {start} to {end}."


def _find_turning_points(values: Array) -> list[int]:
    """Return the indices of the peaks and valleys of `values`, ignoring small ones."""
    threshold, heights = _MIN_TURN_FRACTION * np.ptp(values), values.tolist()
    turns: list[int] = []
    extreme, direction = 0, 0.0
    for index, height in enumerate(heights):
        change = height - heights[extreme]
        if change * direction > 0:
            extreme = index
        elif abs(change) > threshold:
            turns += [extreme] if direction else []
            extreme, direction = index, change
    return turns


def _find_corners(xs: Array, ys: Array) -> Indices:
    """Return the indices next to the corners of a piecewise linear curve, and none of any other."""
    slopes = np.diff(ys) / np.diff(xs)
    bends = np.abs(np.diff(slopes))
    is_bent = bends > _MAX_STRAIGHT_BEND * np.abs(slopes).max()
    # A corner between two samples bends the curve at both. A smooth curve bends at most samples,
    # or, where it saturates, at a long run of them.
    has_long_bend = sliding_window_view(is_bent, _MAX_CORNER_SAMPLE_COUNT + 1).all(axis=1).any()
    return np.flatnonzero(is_bent & ~has_long_bend) + 1


@np.errstate(all="ignore")
def describe_unit_curve(label: str, xs: Array, ys: Array) -> str:
    """Describe a unit's output `ys`: its direction, and where its corner or steepest part is."""
    if not np.isfinite(ys).all() or not np.ptp(ys) or _find_turning_points(ys):
        return describe_shape(label, xs, ys)
    direction = "goes up" if ys[-1] > ys[0] else "goes down"
    change = f"{label} {direction} from {format_number(ys[0])} to {format_number(ys[-1])}"
    slopes = np.abs(np.diff(ys))
    if (corners := _find_corners(xs, ys)).size:
        return f"{change}, with a corner near x = {format_number(xs[corners[0]])}."
    if np.ptp(slopes) < _MIN_RELATIVE_CHANGE * slopes.max():
        return f"{change}, almost in a straight line."
    return f"{change}, most steeply near x = {format_number(xs[slopes.argmax()])}."


@np.errstate(all="ignore")
def describe_unit_map(label: str, values: Array) -> str:
    """Describe the direction in which `values` grow. They are a square grid, bottom row first."""
    values = values.reshape(math.isqrt(values.size), -1)
    up, right = (np.diff(values, axis=axis).mean() for axis in (0, 1))
    if not np.hypot(up, right) * len(values) > _MIN_RELATIVE_CHANGE * np.ptp(values):
        return f"{label} grows in no one direction."
    octant = round(float(np.arctan2(up, right)) / (np.pi / 4))
    return f"{label} grows towards the {_DIRECTIONS[octant]}."


@np.errstate(all="ignore")
def describe_shape(label: str, xs: Array, ys: Array) -> str:
    """Describe the curve (`xs`, `ys`) by its ends, and by its peaks and valleys."""
    if not np.isfinite(ys).all():
        return f"{label} is undefined or infinite."
    ys = np.where(np.abs(ys) < 1e-9 * np.ptp(ys), 0, ys)  # as in sin(2π)
    points, turns = np.column_stack([xs, ys]), _find_turning_points(ys)
    start, end = _format_point(points[0]), _format_point(points[-1])
    if format_number(ys.min()) == format_number(ys.max()):
        return f"{label} is level, at {format_number(ys[0])}."
    if _find_corners(xs, ys).size:
        label += " is made of straight segments. It"
    if not turns:
        return f"{label} goes from {start} to {end}, with no peak or valley."
    if len(turns) > _MAX_LISTED_TURN_COUNT:
        return f"{label} goes from {start} to {end}, with {len(turns)} peaks and valleys."
    turn_list = ", ".join(map(_format_point, points[turns]))
    return f"{label} goes from {start} to {end}, with a peak or a valley at: {turn_list}."


def describe_regions(logits: Array, boundary: Array, class_names: Sequence[str]) -> str:
    """Describe decision regions. `logits` is `(classes, rows, columns)`, bottom row first.

    `boundary` holds the `(n, 2)` points of the decision boundary, normalised to the panel.
    """
    points = boundary[~np.isnan(boundary).any(axis=1)]
    near, middle, far = (round(fraction * (logits.shape[-1] - 1)) for fraction in (0.2, 0.5, 0.8))
    rows, columns = [far, far, middle, near, near], [near, far, middle, near, far]
    names = [class_names[index] for index in logits[:, rows, columns].argmax(axis=0)]
    if len(points) < 2:
        return "There is no decision boundary in the picture."
    length, thickness = np.linalg.svdvals(points - points.mean(axis=0))
    shape = (
        "The decision boundary is a straight line."
        if thickness < _MAX_LINE_THICKNESS * length
        else "The decision boundary is not a single straight line."
    )
    if len(class_names) == 2:  # with more classes, `boundary` holds some parts twice
        side_count = np.nansum(np.hypot(*np.diff(boundary, axis=0).T))
        shape += f" It is {side_count:.1f} times as long as the picture's side."
    return (
        "{} The predicted class is {} at the top left, {} at the top right, {} in the centre, "
        "{} at the bottom left and {} at the bottom right."
    ).format(shape, *names)


def list_values(title: str, labels: Sequence[str], texts: Sequence[str]) -> str:
    """Return a sentence that gives the item of `texts` for each of `labels`."""
    return f"{title}: {'; '.join(f'{a}, {b}' for a, b in zip(labels, texts, strict=True))}."
