"""Sentences about run results that all topics use in their reports."""

import math
from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from engine.divergence import is_at_least_half
from engine.formatting import format_count, format_number
from engine.optimizers import StopReason

from ..results import RunResult
from .metrics import Metric

STOP_REASON_LABELS = {
    StopReason.CONVERGED: "Converged",
    StopReason.STEP_LIMIT: "Step limit",
    StopReason.DIVERGED: "Diverged",
    StopReason.STALLED: "Stopped moving",
    StopReason.SEARCH_FAILED: "No better step found",
    StopReason.STOPPED_EARLY: "Stopped early",
}


def describe_unstable_runs(results: Sequence[RunResult]) -> list[str]:
    """Describe each run that diverged, or whose loss ends rising or far above its minimum."""
    sentences = []
    for result in results:
        name = f"**{result.label}**" if len(results) > 1 else "The run"
        if result.run.diverged.any():
            sentences.append(_describe_divergence(result, name))
        elif result.run.still_growing.mean() > 0.5:
            sentences.append(f"{name} ends with its loss **still rising**.")
        elif _ends_far_above_minimum(result):
            lowest = int(result.losses[:, 0].argmin())
            sentences.append(
                f"{name} ends **far above its lowest** training loss, which was "
                f"{format_number(result.losses[lowest, 0])} at step {result.run.steps[lowest]:,}."
            )
    return sentences


def describe_early_stopping(result: RunResult, unit: str) -> list[str]:
    """Return a sentence on early stopping's effect, if it was on. `unit` is "step" or "epoch"."""
    full_result, steps_per_epoch = result.before_rollback, result.config.steps_per_epoch
    if result.config.patience and not result.model.validation:
        return ["There are too few points for a validation set, so early stopping is off."]
    if not full_result or result.run.diverged.any():
        return []
    best, last = (
        int(np.median(item.run.stop_steps)) // steps_per_epoch for item in (result, full_result)
    )
    if result.config.run_count > 1:
        return [f"Early stopping kept each seed's best weights, typically from {unit} {best:,}."]
    if best == last:
        return ["The validation loss was lowest at the very end, so early stopping had no effect."]
    return [
        f"Training went on to {unit} {last:,}, and **early stopping** went back to {unit} "
        f"{best:,}, where the validation loss was lowest."
    ]


def _ends_far_above_minimum(result: RunResult) -> bool:
    """Return whether a single run ends far above its lowest loss, and above rounding level."""
    losses = result.run.losses[:, 0]
    is_high = losses[-1] > max(100 * losses.min(), 1e-3 * losses[0])
    return result.config.run_count == 1 and bool(losses.min() > 0 and is_high)


def _describe_divergence(result: RunResult, name: str) -> str:
    run, steps_per_epoch = result.run, result.config.steps_per_epoch
    first_step = int(run.stop_steps[run.diverged].min())
    step = (
        f"{first_step:,} (epoch {math.ceil(first_step / steps_per_epoch):,})"
        if steps_per_epoch > 1
        else f"{first_step:,}"
    )
    if (seed_count := len(run.stop_steps)) > 1:
        count = int(run.diverged.sum())
        return f"{name} **diverged** for {count} of {seed_count} seeds, first at step {step}."
    if not np.isfinite(run.losses[0, 0]):
        return f"{name} cannot begin: the loss is undefined at the start."
    if first_step == 0:
        return f"{name} cannot take a step: its first update gives an undefined or infinite value."
    if abs(run.final_loss[0]) < 1e3 * max(abs(run.losses[0, 0]), 1):
        return (
            f"{name} **diverged** at step {step}: one more step makes the loss undefined or "
            "infinite."
        )
    final_loss = format_number(result.losses[-1, 0])
    return f"{name} **diverged** at step {step}, where the loss reached {final_loss}."


def build_rate_limit_metric(results: Sequence[RunResult]) -> Metric:
    """Return the rate limit 2/λ, labelled so that it is not mistaken for another method's."""
    label = "Largest stable learning rate"
    if not all(result.config.is_plain_descent for result in results):
        label = "Learning-rate limit of batch gradient descent"
    return Metric("rate_limit", label, results[0].model.quadratic.max_stable_rate, 4)


def describe_budget_deviations(results: Sequence[RunResult], axis: str) -> list[str]:
    """Return a sentence for each compared run that exceeded the budget, or ended short of it."""
    if axis == "steps" or len(results) == 1:
        return []
    main_config = results[0].config
    budget = (
        main_config.step_count * main_config.batch_size
        if axis == "examples"
        else main_config.step_count
    )
    notes = []
    for result in results:
        name, config, used = result.label, result.config, int(result.compute_progress(axis)[-1])
        if used > budget:
            notes.append(
                f"**{name}** used {used:,} {axis} to finish its last step, more than the budget "
                f"of {budget:,}."
            )
        elif used == budget or StopReason.STEP_LIMIT not in result.run.stop_reasons:
            continue
        elif used < config.step_count * config.batch_size:
            notes.append(
                f"**{name}** used only {used:,} of the {budget:,} examples, because the last "
                "batch of each epoch is smaller."
            )
        else:
            notes.append(
                f"**{name}** used only {used:,} of the {budget:,} examples, because its batch "
                f"size does not divide {budget:,}."
            )
    return notes


def compute_median_loss(losses: Array) -> float:
    """Return the median of `losses`, treating NaN as infinity."""
    return float(np.median(np.nan_to_num(losses, nan=np.inf, posinf=np.inf)))


def compute_median_score(result: RunResult, record: int = -1) -> float:
    """Return the median over seeds of the evaluation loss at the index `record`."""
    return compute_median_loss(result.evaluation_losses[record])


def rank_results(results: Sequence[RunResult]) -> list[RunResult]:
    """Return the results in which fewer than half the seeds diverged, lowest score first."""
    return sorted(
        (result for result in results if not is_at_least_half(result.run.diverged)),
        key=compute_median_score,
    )


def find_tied_results(result: RunResult, results: Sequence[RunResult]) -> list[RunResult]:
    """Return the `results` whose formatted final score equals that of `result`."""
    return [
        other
        for other in results
        if format_number(compute_median_score(other)) == format_number(compute_median_score(result))
    ]


def format_run_labels(results: Sequence[RunResult]) -> str:
    """Return the labels of `results` in bold Markdown, joined by commas."""
    return ", ".join(f"**{result.label}**" for result in results)


def describe_loss_progress(results: Sequence[RunResult], quantity: str) -> list[str]:
    """Return sentences on a single run's change in loss, or on the best and worst of several.

    `quantity` is the name of the loss in the text.
    """
    finished = rank_results(results)
    if len(finished) > 1:
        return [
            _describe_ranking(finished, quantity, len(finished) == len(results)),
            *describe_unstable_runs(results),
        ]
    return [
        *(_describe_loss_change(result, quantity, len(results) > 1) for result in finished),
        *describe_unstable_runs(results),
    ]


def _describe_ranking(finished: Sequence[RunResult], quantity: str, all_finished: bool) -> str:
    lowest, highest = (
        format_number(compute_median_score(result)) for result in (finished[0], finished[-1])
    )
    if lowest == highest and all_finished:
        return f"All runs end with the same {quantity}, {lowest}."
    if lowest == highest:
        return f"The runs that did not diverge end with the same {quantity}, {lowest}."
    best, worst = (
        format_run_labels(find_tied_results(result, finished))
        for result in (finished[0], finished[-1])
    )
    if all_finished:
        return (
            f"The lowest final {quantity} is {lowest} ({best}), "
            f"and the highest is {highest} ({worst})."
        )
    return (
        f"Of the runs that did not diverge, the lowest final {quantity} is {lowest} ({best}), "
        f"and the highest is {highest} ({worst})."
    )


def _describe_loss_change(result: RunResult, quantity: str, has_others: bool) -> str:
    first, last = compute_median_score(result, 0), compute_median_score(result)
    subject = f"The {quantity} of **{result.label}**" if has_others else f"The {quantity}"
    length = _format_run_length(result)
    if format_number(first) == format_number(last):
        return f"{subject} was {format_number(last)} both before and after {length}."
    verb = "fell" if last < first else "rose"
    return f"{subject} {verb} from {format_number(first)} to {format_number(last)} in {length}."


def _format_run_length(result: RunResult) -> str:
    steps, steps_per_epoch = int(result.run.steps[-1]), result.config.steps_per_epoch
    return (
        format_count(steps / steps_per_epoch, "epoch")
        if steps_per_epoch > 1
        else format_count(steps, "step")
    )
