"""Bias-variance decomposition of the expected squared error on new data."""

from typing import NamedTuple

import numpy as np

from .arrays import Array


class ErrorDecomposition(NamedTuple):
    """The three additive terms of the expected squared error."""

    bias_squared: float
    variance: float
    noise: float

    @property
    def total(self) -> float:
        """Return the expected mean squared error of one fit on a new point."""
        return self.bias_squared + self.variance + self.noise


@np.errstate(all="ignore")
def decompose_error(fits: Array, truth: Array, noise: float) -> ErrorDecomposition:
    """Return the squared bias, the variance and the noise variance of `fits`.

    `fits` is `(samples, points)`: the prediction of each sample's fit at each point. `truth` is
    the true value at each point, and `noise` is the standard deviation around it.
    """
    mean_fit = fits.mean(axis=0)
    return ErrorDecomposition(
        bias_squared=float(np.mean((mean_fit - truth) ** 2)),
        variance=float(np.mean((fits - mean_fit) ** 2)),
        noise=noise**2,
    )


@np.errstate(all="ignore")
def measure_expected_error(fits: Array, truth: Array, noise: float, draws: int = 100) -> float:
    """Estimate `decompose_error(...).total` by Monte Carlo, with `draws` targets per point."""
    rng = np.random.default_rng(0)
    errors = [np.mean((fit - rng.normal(truth, noise, (draws, len(truth)))) ** 2) for fit in fits]
    return float(np.mean(errors))
