"""The result of `train`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array, Indices, Mask
from .batches import Batches
from .formatting import format_number
from .optimizers import Optimizer, StopReason


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A stack of runs at each recorded step. One that has stopped repeats its last state."""

    steps: Indices  # (records,)
    params: Array  # (records, runs, n_params)
    losses: Array  # (records, runs), on all the data
    spent: Indices  # (records, runs): evaluations so far
    examples: Indices  # (records, runs): examples seen so far
    terms: Mapping[str, Array]  # those that `train` was asked to record, shaped like `params`
    stop_steps: Indices  # (runs,)
    stop_reasons: tuple[StopReason, ...]
    seconds: float
    # With the objective and `params[0]`, these are enough to replay any step.
    optimizer: Optimizer
    batches: Batches | None
    step_limit: int
    # With early stopping: the full run, before each run was restored to its best step.
    before_going_back: Run | None = None

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.terms.values()):
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __repr__(self) -> str:
        records, runs, n_params = self.params.shape
        batch_size = f"{self.batches.size:,}" if self.batches else "all"
        stop_counts = Counter(self.stop_reasons).most_common()
        return "\n".join(
            [
                f"Run of {self.optimizer.label}",
                f"  runs: {runs:,}, parameters: {n_params:,}, batch size: {batch_size}",
                f"  steps: {self.steps[-1]:,} of {self.step_limit:,}, records: {records:,}",
                f"  first loss: {_format_loss_summary(self.losses[0])}",
                f"  final loss: {_format_loss_summary(self.losses[-1])}",
                f"  stopped: {', '.join(f'{reason} ({count:,})' for reason, count in stop_counts)}",
            ]
        )

    def select_runs(self, runs: slice, optimizer: Optimizer) -> Run:
        """Return the slice `runs` of the stack, as if `optimizer` had trained only those."""
        last_step = self.stop_steps[runs].max()
        record_slice = slice(np.searchsorted(self.steps, last_step) + 1)
        return replace(
            self,
            steps=np.minimum(self.steps[record_slice], last_step),
            params=self.params[record_slice, runs],
            losses=self.losses[record_slice, runs],
            spent=self.spent[record_slice, runs],
            examples=self.examples[record_slice, runs],
            terms={name: values[record_slice, runs] for name, values in self.terms.items()},
            stop_steps=self.stop_steps[runs],
            stop_reasons=self.stop_reasons[runs],
            optimizer=optimizer,
            before_going_back=None,
        )

    @property
    def final_params(self) -> Array:
        """Return a copy of the last recorded parameters, `(runs, n_params)`."""
        return np.array(self.params[-1])

    @property
    def final_loss(self) -> Array:
        """Return a copy of each run's last recorded loss."""
        return np.array(self.losses[-1])

    @property
    def evaluations(self) -> Indices:
        """Return each run's total number of objective evaluations."""
        return np.array(self.spent[-1])

    @property
    def diverged(self) -> Mask:
        """Return the mask of runs stopped for divergence. See `engine.divergence`."""
        return np.array([reason == StopReason.DIVERGED for reason in self.stop_reasons])

    @property
    def still_growing(self) -> Mask:
        """Return the mask of runs that reached the step limit with an increasing loss."""
        window = max(1, len(self.steps) // 10)
        late, earlier = self.losses[-window:], self.losses[-2 * window : -window]
        if not (len(earlier) and self.optimizer.can_diverge):
            return np.zeros(len(self.stop_reasons), dtype=bool)
        tolerance = 1e4 * np.finfo(self.losses.dtype).eps * np.abs(self.losses[0])
        stays_higher = late.min(axis=0) > earlier.max(axis=0)
        growing = stays_higher & (late[-1] - earlier[0] > tolerance)
        if self.batches:  # batch noise alone causes short increases
            growing &= self.losses[-1] > self.losses[0]
        return np.asarray(growing & (np.array(self.stop_reasons) == StopReason.STEP_LIMIT))


def _format_loss_summary(losses: Array) -> str:
    if len(losses) == 1:
        return format_number(losses[0], 4)
    ranked = np.sort(losses)  # NaN sorts last
    lowest, middle, highest = (format_number(loss, 4) for loss in ranked[[0, len(ranked) // 2, -1]])
    return f"{lowest} to {highest}, middle {middle}"
