"""Record a stack of runs, and apply the stop conditions to each run.

The optimizer keeps updating the whole stack. The records of a stopped run repeat its last state.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array, Indices, Mask
from .batches import Batches
from .divergence import DIVERGED_LOSS_RATIO
from .early_stopping import BestStepTracker, EarlyStopping
from .objective import Objective
from .optimizers import Optimizer, Step, StopReason
from .run import Run


@dataclass
class Snapshot:
    """The state of a stack at one step. Every array has one entry per run."""

    step: int
    params: Array
    loss: Array  # on all the data
    evaluations: Indices
    examples: Indices
    terms: dict[str, Array]

    def copy_from(self, other: Snapshot, run_mask: Mask) -> None:
        """Overwrite the runs selected by `run_mask` with their state in `other`."""
        self.params[run_mask] = other.params[run_mask]
        self.loss[run_mask] = other.loss[run_mask]
        self.evaluations[run_mask] = other.evaluations[run_mask]
        self.examples[run_mask] = other.examples[run_mask]
        for name, values in self.terms.items():
            values[run_mask] = other.terms[name][run_mask]


class History:
    """The records and the stop state of a stack of runs during `train`."""

    def __init__(
        self,
        objective: Objective,
        batches: Batches | None,
        initial: Step,
        terms: Sequence[str],
        early_stopping: EarlyStopping | None = None,
        can_diverge: bool = True,
    ) -> None:
        self._objective, self._batches, self._terms = objective, batches, terms
        self._run_count = len(initial.params)
        self._is_active = np.ones(self._run_count, dtype=bool)
        self.has_active_runs = True
        self._stop_reasons = np.full(self._run_count, StopReason.STEP_LIMIT, dtype=object)
        self._stop_steps = np.zeros(self._run_count, dtype=int)
        self._stop_snapshot = self._take_snapshot(initial)  # the last state of each stopped run

        self._best_tracker = early_stopping and BestStepTracker(early_stopping, initial)
        self._best_snapshot = self._take_snapshot(initial, needs_loss=False)

        first = self._take_snapshot(initial)
        self._records = [first]
        max_loss = DIVERGED_LOSS_RATIO * np.maximum(np.abs(first.loss), objective.typical_loss)
        if not can_diverge:
            max_loss = np.full_like(max_loss, np.inf)
        self._max_loss = np.minimum(max_loss, np.finfo(max_loss.dtype).max)
        self._smallest_max_loss = float(self._max_loss.min())
        self._stop_runs(~np.isfinite(first.loss), StopReason.DIVERGED, first)
        self.stop_finished(initial)

    def record_step(self, current: Step) -> None:
        """Append a record of `current`, unless it is step 0."""
        if current.number > 0:  # the start is always recorded
            self._append_record(self._take_snapshot(current))

    def stop_diverged(self, previous: Step, current: Step) -> None:
        """Stop the runs whose loss is not finite or exceeds the divergence threshold."""
        # Fast path: no single loss exceeds the Euclidean norm of the losses.
        if math.sqrt(current.loss.dot(current.loss)) <= self._smallest_max_loss:
            return
        in_range = np.abs(current.loss) <= self._max_loss  # False for NaN
        self._check_divergence(~in_range, previous, current)

    def stop_finished(self, current: Step) -> None:
        """Stop the runs for which the optimizer reports a stop reason."""
        for run, reason in (current.stop_reasons or {}).items():
            self._stop_runs(np.arange(self._run_count) == run, reason, self._take_snapshot(current))

    def stop_over_budget(self, previous: Step, current: Step, max_evaluations: int) -> None:
        """Stop the runs that have used at least `max_evaluations` evaluations."""
        over_budget = np.greater_equal(current.evaluations, max_evaluations) & self._is_active
        if over_budget.any():
            self._check_divergence(over_budget, previous, current)
            self._stop_runs(over_budget, StopReason.STEP_LIMIT, self._take_snapshot(current))

    def apply_early_stopping(self, previous: Step, current: Step) -> None:
        """Save each run's best state, and stop the runs whose patience is exceeded."""
        assert self._best_tracker
        if (is_best := self._best_tracker.update_best(current, self._is_active)).any():
            self._best_snapshot.copy_from(self._take_snapshot(current, needs_loss=False), is_best)
        is_exhausted = self._best_tracker.is_patience_exceeded(current) & self._is_active
        if is_exhausted.any():
            self._check_divergence(is_exhausted, previous, current)
            self._stop_runs(is_exhausted, StopReason.STOPPED_EARLY, self._take_snapshot(current))

    def record_final_step(self, previous: Step, current: Step) -> None:
        """Check the active runs for divergence, and record the last step that any run took."""
        if current.number > 0:
            self._check_divergence(self._is_active, previous, current)
        self._stop_steps[self._is_active] = current.number
        last_step = int(self._stop_steps.max())
        if last_step > self._records[-1].step:
            last = self._take_snapshot(current)
            last.step = last_step
            self._append_record(last)

    def build_run(self, optimizer: Optimizer, step_limit: int, seconds: float) -> Run:
        """Return the records as a `Run`. Early stopping truncates each run at its best step."""

        def build_run_from_records(records: list[Snapshot], stop_steps: Indices) -> Run:
            return Run(
                steps=np.array([record.step for record in records]),
                params=np.array([record.params for record in records]),
                losses=np.array([record.loss for record in records]),
                spent=np.array([record.evaluations for record in records]),
                examples=np.array([record.examples for record in records]),
                terms={
                    name: np.array([record.terms[name] for record in records])
                    for name in self._terms
                },
                stop_steps=stop_steps,
                stop_reasons=tuple(self._stop_reasons),
                seconds=seconds,
                optimizer=optimizer,
                batches=self._batches,
                step_limit=step_limit,
            )

        full_run = build_run_from_records(self._records, self._stop_steps)
        if not self._best_tracker:
            return full_run
        is_restored = (self._best_tracker.best_steps > 0) & ~full_run.diverged
        best_steps = np.where(is_restored, self._best_tracker.best_steps, self._stop_steps)
        restored_run = build_run_from_records(
            self._truncate_records(best_steps, is_restored), best_steps
        )
        return replace(restored_run, before_going_back=full_run)

    def _truncate_records(self, last_steps: Indices, is_restored: Mask) -> list[Snapshot]:
        """Return the records as if each run in `is_restored` had stopped at its best step."""
        last = copy.deepcopy(self._records[-1])
        last.step = int(last_steps.max())
        self._best_snapshot.loss = self._objective.loss(self._best_snapshot.params)
        last.copy_from(self._best_snapshot, is_restored)
        records = [copy.deepcopy(record) for record in self._records if record.step < last.step]
        for record in records:
            record.copy_from(last, is_restored & (last_steps <= record.step))
        return [*records, last]

    def _check_divergence(self, candidates: Mask, previous: Step, current: Step) -> None:
        """Stop the `candidates` that diverged on the full data: one batch can be an outlier."""
        candidates = candidates & self._is_active
        if not np.count_nonzero(candidates):
            return
        snapshot = self._take_snapshot(current)
        is_finite = np.isfinite(snapshot.loss) & np.isfinite(snapshot.params).all(axis=1)
        if (undefined := candidates & ~is_finite).any():  # these keep their last finite state
            self._stop_runs(undefined, StopReason.DIVERGED, self._take_snapshot(previous))
        self._stop_runs(
            candidates & (np.abs(snapshot.loss) > self._max_loss), StopReason.DIVERGED, snapshot
        )

    def _stop_runs(self, run_mask: Mask, reason: StopReason, snapshot: Snapshot) -> None:
        """Freeze the active runs in `run_mask` at `snapshot`, and record `reason`."""
        run_mask = run_mask & self._is_active
        self._stop_snapshot.copy_from(snapshot, run_mask)
        self._stop_reasons[run_mask] = reason
        self._stop_steps[run_mask] = snapshot.step
        self._is_active[run_mask] = False
        self.has_active_runs = bool(self._is_active.any())

    def _append_record(self, snapshot: Snapshot) -> None:
        if np.count_nonzero(self._is_active) < self._run_count:
            snapshot.copy_from(self._stop_snapshot, ~self._is_active)
        self._records.append(snapshot)

    def _take_snapshot(self, step: Step, needs_loss: bool = True) -> Snapshot:
        evaluations = np.full(self._run_count, step.evaluations)
        # The optimizer's own loss may be that of one batch, or of the network in training mode.
        objective = self._objective
        is_step_loss_exact = not (
            self._batches or objective.is_random_in_training or objective.has_running_statistics
        )
        loss = (
            step.loss.copy()
            if is_step_loss_exact or not needs_loss
            else self._objective.loss(step.params)
        )
        if self._batches:
            examples = np.full(self._run_count, step.example_count)
        else:
            examples = evaluations * self._objective.n_rows
        # A quantity of the update rule is zero until the first update.
        terms = {name: np.zeros_like(step.params) + step.terms.get(name, 0) for name in self._terms}
        return Snapshot(step.number, step.params.copy(), loss, evaluations, examples, terms)
