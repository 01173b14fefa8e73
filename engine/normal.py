"""The standard normal distribution, which GELU needs."""

import math
from functools import cache

import numpy as np

from .arrays import Array

_MAX_ABS_Z, _KNOTS_PER_UNIT = 8, 1024  # of the table


def normal_pdf(z: Array) -> Array:
    """Return the standard normal density at `z`."""
    return np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


@cache
def _build_lookup_table(dtype: np.dtype[np.floating]) -> tuple[Array, Array]:
    knots = np.linspace(-_MAX_ABS_Z, _MAX_ABS_Z, 2 * _MAX_ABS_Z * _KNOTS_PER_UNIT + 1)
    cdf_values = np.array([math.erfc(-knot / math.sqrt(2)) / 2 for knot in knots])
    return cdf_values.astype(dtype), normal_pdf(knots).astype(dtype)


def normal_cdf(z: Array) -> Array:
    """Return Φ(z) to 10⁻¹¹, by a Taylor step from the nearest table entry: NumPy has no erf."""
    cdf_values, densities = _build_lookup_table(z.dtype)
    z = np.clip(z, -_MAX_ABS_Z, _MAX_ABS_Z)
    nearest = np.rint(z * _KNOTS_PER_UNIT)
    knot = nearest / _KNOTS_PER_UNIT
    index = nearest.astype(np.intp) + _MAX_ABS_Z * _KNOTS_PER_UNIT
    h = z - knot
    cdf_value, slope = cdf_values.take(index, mode="clip"), densities.take(index, mode="clip")
    return cdf_value + slope * h * (1 - knot * h / 2)
