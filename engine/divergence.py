"""Every criterion for divergence. Each `find_` function returns a mask over a `Run`'s runs.

- **Diverged** (`Run.diverged`): training stopped the run, because its loss was not finite or had
  grown by `DIVERGED_LOSS_RATIO`. Reports and the diagnosis use this.
- **Diverging** (`find_diverging_runs`): diverged, or at the step limit with a far higher loss that
  is still growing. Axis ranges and the advice use this.
- **Diverging past the limit** (`find_diverging_runs_by_limit`): the same question, decided by the
  exact stability limit where theory gives one. Sweeps use this.
"""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Mask
from .run import Run

# Ratios of a loss to the initial loss.
DIVERGED_LOSS_RATIO = 1e6
DIVERGING_LOSS_RATIO = 10
_LIMIT_TOLERANCE = 1e-9  # relative; a learning rate this close to its limit is not past it


def find_diverging_runs(run: Run) -> Mask:
    """Return the runs that diverged, or are still growing above `DIVERGING_LOSS_RATIO`."""
    is_high = np.abs(run.losses[-1]) > DIVERGING_LOSS_RATIO * np.abs(run.losses[0])
    return np.asarray(run.diverged | (run.still_growing & is_high))


def find_diverging_runs_by_limit(run: Run, is_past_limit: Mask) -> Mask:
    """Return the runs that diverged, or are past the limit and growing above their initial loss.

    A run within the limit is excluded however high its loss: momentum overshoots in stable runs.
    """
    is_growing = run.still_growing & (run.losses[-1] > run.losses[0])
    return np.asarray(run.diverged | (is_past_limit & is_growing))


def exceeds_rate_limit(learning_rate: ArrayLike, rate_limit: float) -> Mask:
    """Return whether each learning rate is above `rate_limit` by more than rounding error."""
    return np.asarray(np.asarray(learning_rate) > rate_limit * (1 + _LIMIT_TOLERANCE))


def is_at_least_half(mask: Mask) -> bool:
    """Return whether `mask` selects at least half of the runs, and so affects their median."""
    return bool(mask.mean() >= 0.5)
