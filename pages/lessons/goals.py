"""The goals of a lesson step, such as a test accuracy of at least 95%, and their measurement."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from engine.formatting import format_number
from pages.experiments import pipeline
from pages.experiments.cost_estimation import estimate_cost
from pages.experiments.reports.scores import compute_final_metrics
from pages.experiments.requests import ExperimentRequest
from pages.experiments.results import ExperimentResult, RunResult
from pages.experiments.rounding import PerturbedObjective
from pages.runtime.cache import CACHE
from pages.settings.field import SharedSettings


class GoalQuantity(NamedTuple):
    """A quantity of a run that a goal can bound."""

    label: str
    is_fraction: bool = False

    def format_value(self, value: float, digits: int = 6) -> str:
        """Format `value` to `digits` significant digits, as a percentage if it is a fraction."""
        return (
            f"{format_number(100 * value, digits)}%"
            if self.is_fraction
            else format_number(value, digits)
        )


# Keyed by the ids that lesson files store, which must never change.
GOAL_QUANTITIES = {
    "test_accuracy": GoalQuantity("Test accuracy", is_fraction=True),
    "validation_accuracy": GoalQuantity("Validation accuracy", is_fraction=True),
    "accuracy": GoalQuantity("Training accuracy", is_fraction=True),
    "precision": GoalQuantity("Precision", is_fraction=True),
    "recall": GoalQuantity("Recall", is_fraction=True),
    "test_loss": GoalQuantity("Test loss"),
    "validation_loss": GoalQuantity("Validation loss"),
    "loss": GoalQuantity("Training loss"),
    "units": GoalQuantity("Hidden units"),
    "layers": GoalQuantity("Hidden layers"),
    "inputs": GoalQuantity("Input features"),
    "parameters": GoalQuantity("Parameters"),
    "steps": GoalQuantity("Steps"),
    "epochs": GoalQuantity("Epochs"),
}
GOAL_BOUNDS = {"at_least": "at least", "at_most": "at most"}
MAX_GOAL_VALUE = 1e15
_STABILITY_TOLERANCE = 0.01  # relative to a quantity, or to its goal if that is larger


@dataclass(frozen=True)
class Goal:
    """An inclusive lower or upper bound on one quantity."""

    quantity_id: str  # a key of GOAL_QUANTITIES
    bound: str  # a key of GOAL_BOUNDS
    value: float

    @property
    def text(self) -> str:
        """The goal as it is displayed, such as "Test accuracy: at least 95%"."""
        quantity = GOAL_QUANTITIES[self.quantity_id]
        return f"{quantity.label}: {GOAL_BOUNDS[self.bound]} {quantity.format_value(self.value)}"

    def is_met_by(self, measured: dict[str, float]) -> bool:
        """Return whether `measured` meets the bound. A missing or non-finite value does not."""
        value = measured.get(self.quantity_id, math.nan)
        if not math.isfinite(value):
            return False
        if math.isclose(value, self.value, rel_tol=1e-12):  # 57 of 60 is 95%, however it rounds
            return True
        return value > self.value if self.bound == "at_least" else value < self.value

    def is_unstable(self, measured: dict[str, float], perturbed: dict[str, float]) -> bool:
        """Return whether `perturbed` changes the verdict, or the quantity beyond the tolerance."""
        if self.is_met_by(measured) != self.is_met_by(perturbed):
            return True
        first, second = (values.get(self.quantity_id, math.nan) for values in (measured, perturbed))
        return abs(first - second) > _STABILITY_TOLERANCE * max(abs(first), abs(self.value))

    def format_measured_value(self, measured: dict[str, float]) -> str:
        """Format the quantity in `measured`, with enough digits to show a near miss as one."""
        if self.quantity_id not in measured:
            return "none"
        format_value, value = (
            GOAL_QUANTITIES[self.quantity_id].format_value,
            measured[self.quantity_id],
        )
        looks_met = format_value(value, 4) == format_value(self.value, 4) and not self.is_met_by(
            measured
        )
        return format_value(value, 12 if looks_met else 4)


def measure_goal_quantities[S: SharedSettings](request: ExperimentRequest[S]) -> dict[str, float]:
    """Return the main run's values by key of `GOAL_QUANTITIES`, without those that it lacks."""

    def compute_quantities(experiment: ExperimentResult[S]) -> dict[str, float]:
        main_result, length_setting = experiment.main_result, request.topic.length_setting
        quantities = compute_final_metrics(main_result) | {
            length_setting: getattr(request.settings, length_setting)
        }
        if main_result.model.has_data:
            network = main_result.model.problem.network
            input_count, *hidden, _ = network.sizes
            quantities |= {"units": sum(hidden), "layers": len(hidden), "inputs": input_count}
            quantities["parameters"] = network.layout.trained_count
        return quantities | request.topic.compute_goal_quantities(experiment)

    return CACHE.get_or_compute(
        ("goals", request.cache_key),
        partial(pipeline.process_experiment, request, compute_quantities),
    )


def measure_with_rounding_errors[S: SharedSettings](
    request: ExperimentRequest[S],
) -> dict[str, float]:
    """Return the goal quantities after retraining with rounding errors, as on another processor."""

    def compute_metrics() -> dict[str, float]:
        config = pipeline.get_experiment_result(request).main_result.config
        task = config.build_task(PerturbedObjective(config.model.objective))
        (output,) = pipeline.run_with_time_limit([task], estimate_cost([config]))
        return compute_final_metrics(RunResult.from_task_output(config, output))

    metrics = CACHE.get_or_compute(
        ("goals with rounding errors", request.cache_key), compute_metrics
    )
    return measure_goal_quantities(request) | metrics
