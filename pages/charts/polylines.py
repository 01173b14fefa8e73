"""Polyline clipping and simplification. Vega can clip only to the whole chart, not a panel."""

import numpy as np

from engine.arrays import Array, Indices, Mask

_EDGE_TOLERANCE = 1e-6
_SIMPLIFY_TOLERANCE = 8e-4  # as a fraction of a panel; less than one pixel


def is_in_unit_square(u: Array, v: Array) -> Mask:
    """Return a mask of the points (`u`, `v`) in the unit square, allowing for rounding error."""
    return np.asarray(
        (np.abs(u - 0.5) <= 0.5 + _EDGE_TOLERANCE) & (np.abs(v - 0.5) <= 0.5 + _EDGE_TOLERANCE)
    )


@np.errstate(all="ignore")
def clip_polyline(u: Array, v: Array) -> tuple[Array, Array, Indices]:
    """Clip a polyline to the unit square with the Liang-Barsky algorithm.

    Return the clipped `u` and `v`, with NaN between the visible parts, and for each output point
    the index of the input point that ends its segment.
    """
    if (is_in_unit_square(u, v) | np.isnan(u + v)).all():
        return u, v, np.arange(len(u))
    points = np.column_stack([u, v])
    start, delta = points[:-1], np.diff(points, axis=0)
    delta[delta == 0] = 1e-300  # avoids 0 / 0 for a segment along an edge
    at_edges = np.array([(-_EDGE_TOLERANCE - start) / delta, (1 + _EDGE_TOLERANCE - start) / delta])
    enter = np.maximum(at_edges.min(axis=0).max(axis=1), 0)
    leave = np.minimum(at_edges.max(axis=0).min(axis=1), 1)

    visible = enter <= leave
    continues = np.zeros_like(visible)
    continues[:-1] = visible[:-1] & (leave[:-1] == 1) & visible[1:]
    # Each segment yields its start, its end and a gap. The start and gap are kept only at a break.
    fractions = np.column_stack([enter, leave, np.full_like(enter, np.nan)])
    keep = np.column_stack([visible & ~np.roll(continues, 1), visible, visible & ~continues])
    clipped = np.clip(start[:, None] + fractions[..., None] * delta[:, None], 0, 1)[keep]
    return clipped[:, 0], clipped[:, 1], keep.nonzero()[0] + 1


def simplify_polyline(u: Array, v: Array) -> tuple[Array, Array]:
    """Return `u` and `v` without the points that lie on the segment between their neighbours."""
    points = u + 1j * v
    for _ in range(4):
        before, middle, after = points[:-2:2], points[1:-1:2], points[2::2]
        with np.errstate(all="ignore"):
            fraction = np.clip(((middle - before) / (after - before)).real, 0, 1)
        is_redundant = np.abs(before + fraction * (after - before) - middle) < _SIMPLIFY_TOLERANCE
        points = np.delete(points, 2 * np.flatnonzero(is_redundant) + 1)
    return points.real, points.imag
