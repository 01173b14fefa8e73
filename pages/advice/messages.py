"""The text that describes a fix, and the fixes that were tried."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from data.dataset import DataSplit
from engine.activations import ACTIVATIONS
from engine.diagnosis.fit import MIN_HELD_OUT_COUNT
from engine.formatting import format_count, format_number, format_percent
from engine.initialisations import INITIALISATIONS
from engine.optimizers import OPTIMIZERS
from pages.settings.field import SettingChanges, SharedSettings
from pages.settings.field_types import get_option_labels
from pages.settings.schema import Schema

from .run_selection import DiagnosedRun
from .scoring import RecallScorer, Score, Scorer

_MAX_LISTED_LAYER_COUNT = 4

# The instruction for each changed setting, in display order.
_ACTIONS: dict[str, Callable[[Any], str]] = {
    "standardise": lambda _: "Standardise",
    "hidden_sizes": lambda hidden: (
        f"Use {hidden[0]} units in each hidden layer"
        if len(hidden) > _MAX_LISTED_LAYER_COUNT and len(set(hidden)) == 1
        else f"Use {'-'.join(map(str, hidden))} hidden units"
    ),
    "activation": lambda name: f"Switch to {ACTIVATIONS[name].label}",
    "bias": lambda _: "Add biases",
    "normalisation": lambda name: f"Use {name} normalisation",
    "residual": lambda _: "Add residual connections",
    "initialisation": lambda name: (
        "Use PyTorch's default initialisation"
        if name == "pytorch"
        else f"Use the {get_option_labels(INITIALISATIONS).get(name, name)} initialisation"
    ),
    "init_scale": lambda _: "Set the scale of initial weights to 1",
    "initial_values": lambda _: "Clear the initial values set by hand",
    "point": lambda point: f"Start at ({', '.join(map(format_number, point))})",
    "optimizer": lambda name: f"Use {_get_optimizer_name(name)}",
    "learning_rate": lambda rate: f"Set the learning rate to {format_number(rate)}",
    "learning_rate_changes": lambda _: "Remove the changes of learning rate",
    "schedule": lambda _: "Use a cosine schedule",
    "max_gradient_norm": lambda norm: f"Clip the gradient's norm at {format_number(norm)}",
    "l1": lambda l1: f"Set L1 regularisation to {format_number(l1)}",
    "l2": lambda l2: f"Set L2 regularisation to {format_number(l2)}",
    "dropout": lambda rate: f"Set dropout to {format_number(rate)}",
    "class_weights": lambda _: "Use class weights",
    "patience": lambda patience: f"Stop early, with a patience of {patience:,}",
    "steps": lambda steps: f"Run {format_count(steps, 'step')}",
    "epochs": lambda epochs: f"Run {format_count(epochs, 'epoch')}",
}


def _get_optimizer_name(optimizer: str) -> str:
    return "gradient descent" if optimizer == "gd" else OPTIMIZERS[optimizer].label


def describe_fix_action(changes: SettingChanges) -> str:
    """Return an instruction for each of `changes`, as sentences."""
    actions = {
        name: describe(changes[name]) for name, describe in _ACTIONS.items() if name in changes
    }
    if "optimizer" in changes and "learning_rate" in changes:
        actions["optimizer"] += f" at {format_number(changes['learning_rate'])}"
        del actions["learning_rate"]
    return " ".join(f"{action}." for action in actions.values())


def describe_fix_result(
    diagnosed_run: DiagnosedRun, scorer: Scorer, before: Score, after: Score
) -> str:
    """Return a sentence with the metric before and after a fix."""
    if isinstance(scorer, RecallScorer):
        old, new = format_percent(before.metric_value), format_percent(after.metric_value)
        return f"The lowest {scorer.split} recall is then {new}, not {old}."
    quantity = f"{scorer.split} loss" if diagnosed_run.result.has_evaluation_set else "loss"
    if scorer.split == DataSplit.VALIDATION and not diagnosed_run.result.model.validation:
        quantity = "cross-validated loss"
    if diagnosed_run.result.has_incomparable_sums:
        quantity = f"{quantity} per point"
    old, new = format_number(before.metric_value), format_number(after.metric_value)
    if math.isnan(diagnosed_run.result.losses[0, 0]):
        return f"The {quantity} is then {new}."
    return f"The {quantity} is then {new}, not {old}."


def describe_accuracy_change(scorer: Scorer, before: Score, after: Score) -> str:
    """Return a sentence with a classifier's accuracy before and after a fix."""
    old, new = (format_percent(1 - score.normalised_error) for score in (before, after))
    return f"The {scorer.split} accuracy is then {new}, not {old}."


def describe_failed_candidates[S: SharedSettings](
    schema: Schema[S], old: S, candidate_settings: Sequence[S]
) -> str:
    """Return a summary of how many candidates failed, and which settings they varied."""
    if not candidate_settings:
        return "No fix could be tried with this page's settings and limits."
    names = {name for new in candidate_settings for name in schema.diff_settings(old, new)}
    changed = " · ".join(
        setting.label for name, setting in schema.iter_applicable_settings(old) if name in names
    )
    run_count_text = format_count(len(candidate_settings), "other run")
    return f"The page tried {run_count_text}, and found no fix. It varied: {changed}."


def describe_small_validation_set(point_count: int) -> str:
    """Return a sentence if `point_count` validation points are too few to show a gain."""
    if point_count >= MIN_HELD_OUT_COUNT:
        return ""
    return f"With only {format_count(point_count, 'validation point')}, a gain may be only noise."
