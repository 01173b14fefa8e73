"""The training loop."""

import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Indices
from .batches import Batches
from .early_stopping import EarlyStopping
from .history import History
from .objective import Objective
from .optimizers import FixedRate, Optimizer, Step
from .per_run import broadcast_run_counts
from .run import Run

DEFAULT_RECORD_COUNT = 101  # unless the caller chooses others
REPORT_SECONDS = 0.05


def choose_record_steps(last: int, count: int) -> Indices:
    """Return up to `count` steps from 0 to `last`: consecutive at first, then sparser."""
    if last < count:
        return np.arange(last + 1)
    position = np.arange(count)
    extra_steps = last - position[-1]
    return np.asarray(position + np.rint(extra_steps * (position / position[-1]) ** 3), int)


def train(
    objective: Objective,
    optimizer: Optimizer,
    start: ArrayLike,
    steps: int,
    batches: Batches | None = None,
    *,
    record: Iterable[int] | None = None,
    record_terms: Sequence[str] = (),
    max_evaluations: int | None = None,
    early_stopping: EarlyStopping | None = None,
    progress: Callable[[float], None] | None = None,
) -> Run:
    """Minimise `objective` from each row of `start`, for up to `steps` updates.

    `record` lists the steps to keep, by default about a hundred. The first and last are always
    kept. `record_terms` names quantities of the update rule to keep too, such as momentum's "v".
    With `early_stopping`, each run ends at its step with the lowest validation loss.
    `progress` is called periodically with the completed fraction, and may raise to cancel.
    """
    start_time = report_time = time.perf_counter()
    stack = _build_start_stack(objective, optimizer, start, steps, batches)
    record_steps = set(
        map(int, choose_record_steps(steps, DEFAULT_RECORD_COUNT) if record is None else record)
    )

    # Overflow is expected of a run that diverges, and `History` handles it.
    with np.errstate(all="ignore"):
        updates = optimizer.iterate_steps(objective, stack, batches, steps)
        previous = current = next(updates)
        history = History(
            objective, batches, current, record_terms, early_stopping, optimizer.can_diverge
        )
        while current.number < steps and history.has_active_runs:
            if current.number in record_steps:
                history.record_step(current)
            previous, current = current, next(updates)
            history.stop_diverged(previous, current)
            if early_stopping and current.number % early_stopping.every == 0:
                history.apply_early_stopping(previous, current)
            if current.stop_reasons:
                history.stop_finished(current)
            if max_evaluations:
                history.stop_over_budget(previous, current, max_evaluations)
            if (
                progress
                and current.number < steps
                and time.perf_counter() > report_time + REPORT_SECONDS
            ):
                report_time = time.perf_counter()
                progress(current.number / steps)
        history.record_final_step(previous, current)
        return history.build_run(optimizer, steps, seconds=time.perf_counter() - start_time)


def replay(
    objective: Objective,
    run: Run,
    step: int,
    index: int = 0,
    progress: Callable[[float], None] | None = None,
) -> tuple[Step, Step]:
    """Retrain run `index`, and return its state before and after update `step` (from 1).

    Raise `ValueError` if `step` is out of range, or the optimizer has per-run settings.
    """
    if not 1 <= step <= run.stop_steps[index]:
        raise ValueError(f"This run has updates 1 to {run.stop_steps[index]}, not {step}.")
    if run.optimizer.run_count > 1:
        raise ValueError("Replay needs an optimizer with one rate. Train that run alone first.")
    start = np.array(run.params[0, [index]])
    with np.errstate(all="ignore"):
        updates = run.optimizer.iterate_steps(
            objective.select_run(index), start, run.batches, run.step_limit
        )
        before = after = next(updates)
        for step_index in range(step):
            before, after = after, next(updates)
            if progress and step_index % 200 == 199:
                progress(step_index / step)
    return before, after


def _build_start_stack(
    objective: Objective,
    optimizer: Optimizer,
    start: ArrayLike,
    steps: int,
    batches: Batches | None,
) -> Array:
    """Validate the arguments of `train`, and return `start` broadcast to one row per run."""
    stack = np.atleast_2d(np.asarray(start, objective.dtype))
    if stack.ndim != 2 or stack.shape[1] != objective.n_params or not len(stack):
        raise ValueError(f"Expected a start of (runs, {objective.n_params}), not {stack.shape}.")
    if not np.isfinite(stack).all():
        raise ValueError("The start must hold finite numbers only.")
    # A single start or a single setting is broadcast. Otherwise their counts must be equal.
    run_count = broadcast_run_counts(optimizer.run_count, objective.run_count)
    if len(stack) > 1 and run_count > 1 and len(stack) != run_count:
        raise ValueError(f"There are {len(stack)} starts, but settings for {run_count} runs.")
    if not isinstance(steps, int | np.integer) or steps < 0:
        raise ValueError(f"steps must be a whole number from 0 up, not {steps}.")
    if objective.has_running_statistics and not isinstance(optimizer, FixedRate):
        raise ValueError("Batch normalisation needs an optimizer that has a learning rate.")
    if batches and not objective.n_rows:
        raise ValueError("This objective has no data to draw batches from.")
    return np.broadcast_to(stack, (max(len(stack), run_count), objective.n_params)).copy()
