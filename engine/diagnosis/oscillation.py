"""Distinguish an oscillating run from one whose loss is still decreasing."""

from typing import NamedTuple

import numpy as np

from ..optimizers import GradientDescent
from .evidence import RunEvidence

MIN_STEP_COUNT = 20
AVERAGED_RECORD_COUNT = 7  # where a loss is costly to compute
# Oscillation counts once it adds this share to the loss underneath ...
MIN_RELATIVE_EXCESS = 0.2
# ... and this share of the loss scale. A network's loss always fluctuates, so its share is largest.
MIN_NOISE_FRACTION, MIN_OVERSHOOT_FRACTION, MIN_NETWORK_FRACTION = 1e-6, 0.01, 0.05


class Oscillation(NamedTuple):
    """The typical loss of an oscillating run, and a lower loss to compare it with."""

    typical_loss: float  # the loss that the run oscillates round
    reference_loss: float  # a lower loss on or near the trajectory; not the minimum
    reference_location: str  # where `reference_loss` was measured, as a phrase for the message


def measure_oscillation(evidence: RunEvidence) -> Oscillation | None:
    """Return the run's oscillation if it raises the loss significantly, else None."""
    if evidence.last_step < MIN_STEP_COUNT:
        return None
    min_fraction = MIN_NOISE_FRACTION if evidence.is_noisy else MIN_OVERSHOOT_FRACTION
    if evidence.is_network:
        min_fraction = MIN_NETWORK_FRACTION
    measures = (
        (_compare_with_average,)
        if evidence.is_noisy
        else (_compare_with_earlier_best, _compare_with_half_step)
    )
    for measure in measures:
        if oscillation := measure(evidence):
            excess = oscillation.typical_loss - oscillation.reference_loss
            if excess > max(
                MIN_RELATIVE_EXCESS * abs(oscillation.reference_loss),
                min_fraction * evidence.loss_scale,
            ):
                return oscillation
    return None


def _compare_with_average(evidence: RunEvidence) -> Oscillation:
    """Compare recent losses with the loss at the mean parameters, where noise cancels.

    A run that is still descending has a lower loss than its mean parameters.
    """
    # With a decaying learning rate, the run converges only in its last steps.
    recent = evidence.params[evidence.get_record_slice(0.95 if evidence.has_rate_decay else 0.75)]
    if evidence.is_network:
        recent = recent[:: -max(1, len(recent) // AVERAGED_RECORD_COUNT)]
    average = evidence.params[evidence.get_record_slice(0.5)].mean(axis=0)
    return Oscillation(
        float(np.median(evidence.context.loss(recent))),
        float(evidence.context.loss(average)[0]),
        "at the run's average position",
    )


def _compare_with_earlier_best(evidence: RunEvidence) -> Oscillation | None:
    """Compare the late loss with the earlier minimum. Return None if the amplitude decays."""
    earlier, recent = (
        evidence.losses[evidence.get_record_slice(0.5, 0.75)],
        evidence.losses[evidence.get_record_slice(0.75)],
    )
    min_loss = float(evidence.losses[: evidence.get_record_slice(0.75).start + 1].min())
    is_damped = evidence.has_rate_decay or recent.max() - min_loss < (earlier.max() - min_loss) / 2
    if is_damped:
        return None
    return Oscillation(evidence.late_median_loss, min_loss, "earlier in the run")


def _compare_with_half_step(evidence: RunEvidence) -> Oscillation | None:
    """Compare with the loss half a step ahead: sparse records can miss a period-2 cycle."""
    context = evidence.context
    is_plain_descent = isinstance(evidence.run.optimizer, GradientDescent)
    if not is_plain_descent or evidence.has_rate_decay or context.is_penalised:
        return None
    objective, factor = (
        (context.objective, 1.0)
        if context.gradient_edits
        else (context.base_objective, context.sample_scale)
    )
    step = (
        evidence.learning_rate
        * factor
        * objective.loss_and_gradient(evidence.final_params[None])[1]
    )
    current_loss, half_step_loss, next_loss = context.loss(
        evidence.final_params - np.array([[0], [0.5], [1]]) * step
    )
    return Oscillation(min(current_loss, next_loss), half_step_loss, "half a step further on")
