"""A trained network's loss and, for a classifier, accuracy on each data split."""

import numpy as np

from data.dataset import DataSplit
from engine.formatting import format_count

from ..results import RunResult
from . import sentences
from .metrics import Metric


@np.errstate(all="ignore")
def compute_split_metrics(result: RunResult) -> list[Metric]:
    """Return the first seed's final loss, and a classifier's accuracy, on each data split."""
    metrics = []
    for split, problem in result.model.problems.items():
        name, loss = split.capitalize(), result.losses_by_split[split][-1, 0]
        key = f"{split}_{problem.loss_name}"  # different loss functions are not comparable
        if problem.class_weights is None:
            metrics.append(Metric(key, f"{name} loss", loss, 4))
        else:
            metrics.append(Metric(f"weighted_{key}", f"Weighted {split} loss", loss, 4))
        if problem.criterion.is_classification:
            accuracy = problem.accuracy(result.run.final_params)[0]
            metrics.append(
                Metric(f"{split}_accuracy", f"{name} accuracy", accuracy, is_fraction=True)
            )
    return metrics


@np.errstate(all="ignore")
def describe_correct_counts(result: RunResult) -> str:
    """Return a sentence that counts the correctly classified points in each data split."""
    *others, last = (
        f"{round(problem.accuracy(result.run.final_params)[0] * problem.n_rows):,} of "
        f"{problem.n_rows:,} {split} points"
        for split, problem in result.model.problems.items()
    )
    counts = f"{', '.join(others)} and {last}" if others else last
    epochs = format_count(round(result.compute_progress("epochs")[-1], 1), "epoch")
    return f"After {epochs}, the network gets {counts} right."


@np.errstate(all="ignore")  # the logits of a run that diverged may overflow
def compute_final_metrics(result: RunResult) -> dict[str, float]:
    """Return `loss`, `test_loss`, `accuracy` and so on, unrounded, as medians over the seeds."""

    def build_metric_key(split: DataSplit, quantity: str) -> str:
        return quantity if split == DataSplit.TRAINING else f"{split}_{quantity}"

    if result.has_incomparable_sums:
        result = result.with_mean_losses()
    values_by_key = {
        build_metric_key(split, "loss"): losses[-1]
        for split, losses in result.losses_by_split.items()
    }
    if result.model.has_data and result.model.problem.criterion.is_classification:
        for split, problem in result.model.problems.items():
            values_by_key[build_metric_key(split, "accuracy")] = problem.accuracy(
                result.run.final_params
            )
    return {
        name: sentences.compute_median_loss(seed_values)
        for name, seed_values in values_by_key.items()
    }
