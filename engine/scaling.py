"""Column standardisation and its inverse."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array


@dataclass(frozen=True)
class Scaling:
    """Maps a value to (value − mean) / spread. The default changes nothing."""

    mean: Array | float = 0.0
    spread: Array | float = 1.0
    is_standardising: bool = False

    @staticmethod
    def from_values(values: Array, standardise: bool = True, centre: bool = True) -> Scaling:
        """Fit a scaling to the columns of `values`, or return the identity if not `standardise`.

        Without `centre` it only scales: a model with no bias could not undo a shift.
        """
        if not standardise:
            return Scaling()
        mean = values.mean(axis=0) if centre else np.zeros(values.shape[1:])
        spread = np.sqrt(np.mean((values - mean) ** 2, axis=0))
        # Rounding gives a constant column a tiny spread, which must not be scaled up to 1.
        varies = spread > 1e-14 * np.abs(mean)
        return Scaling(
            mean, np.where(varies, spread, np.maximum(np.abs(mean), 1)), is_standardising=True
        )

    def transform(self, values: Array) -> Array:
        """Return (values − mean) / spread."""
        return (values - self.mean) / self.spread

    def inverse_transform(self, values: Array) -> Array:
        """Return standardised `values` in their original units."""
        return values * self.spread + self.mean
