"""Rules for the step size: too large, too small or too noisy."""

import math

from ..formatting import format_number
from .evidence import ROUNDING_TOLERANCE, SIGNIFICANT_VARIANCE_SHARE, RunEvidence
from .finding import Fault, Finding, Remedy, format_distinct_pair, round_down_to_one_digit
from .oscillation import measure_oscillation
from .remedies import (
    MAX_REMEDY_STEP_COUNT,
    MIN_DECAY_STEP_COUNT,
    build_quadratic_remedy,
    build_standardise_remedy,
    choose_fixed_step_rate,
    choose_safe_rate,
    extend_step_limit,
)
from .scales import is_ill_conditioned

MIN_RISE_FRACTION = 0.1  # of the loss scale, above the start
MIN_SPIKE_RATIO = 10  # times the loss scale
NEAR_LIMIT_FRACTION = 0.9  # of the limit
STABLE_LIMIT_FRACTION = 0.5  # of an estimated limit
MIN_RATE_DIVISOR = 5  # a rate that is too high is divided by at least this
MIN_UNLEARNED_FRACTION = 2 * SIGNIFICANT_VARIANCE_SHARE
MIN_RATE_MULTIPLIER = 2  # a new rate must be this many times the old to be worth a try


def detect_rate_too_high(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the steps overshoot, so that the loss diverges, rises or oscillates."""
    if not (
        evidence.has_learning_rate
        and evidence.learning_rate
        and (effect := _describe_overshoot(evidence))
    ):
        return None
    return Finding(
        Fault.RATE_TOO_HIGH,
        f"{_describe_high_rate(evidence)} {effect}",
        _build_lower_rate_remedies(evidence),
    )


def _is_caused_by_momentum(evidence: RunEvidence) -> bool:
    """Return whether the run oscillates at a learning rate that is stable without momentum too."""
    if not (evidence.momentum and evidence.is_step_proportional):
        return False
    if evidence.has_diverged or evidence.is_noisy:
        return False
    # The limit without momentum is at least the limit with it, divided by 1 + β.
    plain_limit = evidence.max_stable_rate / (1 + evidence.momentum)
    margin = STABLE_LIMIT_FRACTION if evidence.is_network else NEAR_LIMIT_FRACTION
    is_stable = evidence.learning_rate < margin * plain_limit < math.inf
    return is_stable and measure_oscillation(evidence) is not None


def _describe_high_rate(evidence: RunEvidence) -> str:
    rate, limit = format_distinct_pair(evidence.learning_rate, evidence.max_stable_rate)
    if _is_caused_by_momentum(evidence):
        return (
            f"The momentum β = {format_number(evidence.momentum, 6)} keeps carrying the run past "
            f"the minimum. The learning rate {rate} is below the limit of about {limit}, and "
            "is too high only with this much momentum."
        )
    if (
        evidence.is_step_proportional
        and evidence.is_rate_limit_exact
        and evidence.learning_rate > NEAR_LIMIT_FRACTION * evidence.max_stable_rate
    ):
        if rate == limit:
            return f"The learning rate {rate} is at this problem's limit of {limit}."
        if evidence.learning_rate > evidence.max_stable_rate:
            return f"The learning rate {rate} is above this problem's limit of {limit}."
        return f"The learning rate {rate} is just under this problem's limit of {limit}."
    is_above_estimate = (
        evidence.is_step_proportional and evidence.learning_rate > evidence.max_stable_rate
    )
    if is_above_estimate and evidence.run.batches:
        return (
            f"The learning rate {rate} is too high with batches of {evidence.batch_size:,}: the "
            f"curvature puts the limit near {limit}."
        )
    if is_above_estimate:
        return f"The learning rate {rate} is too high: the curvature puts the limit near {limit}."
    if evidence.run.batches:
        return f"The learning rate {rate} is too high here with batches of {evidence.batch_size:,}."
    return f"The learning rate {rate} is too high here."


def _describe_overshoot(evidence: RunEvidence) -> str | None:
    """Return a sentence on the effect of overshooting on this run, or None if there is none."""
    first, last = evidence.losses[[0, -1]]
    if evidence.has_diverged and last <= first:
        # A formula can also be unbounded below, or the run can leave its domain.
        if evidence.context.sampled_problem or (
            evidence.is_step_proportional and evidence.learning_rate > evidence.max_stable_rate
        ):
            return (
                f"Steps overshoot, and the {evidence.loss_name} could no longer be computed at "
                f"step {evidence.last_step + 1:,}."
            )
        return None
    if evidence.has_diverged or _has_loss_increased(evidence):
        return (
            f"Steps overshoot, and the {_get_objective_name(evidence)} rose from "
            f"{evidence.format_loss(first)} to {evidence.format_loss(last)} by step "
            f"{evidence.last_step:,}."
        )
    if (
        evidence.is_rate_limit_exact
        and evidence.is_step_proportional
        and not (evidence.has_rate_decay or evidence.is_noisy)
    ):
        return _describe_quadratic_overshoot(evidence)
    peak = int(evidence.losses.argmax())
    if (
        evidence.losses[peak] > first + MIN_SPIKE_RATIO * max(abs(first), evidence.loss_scale)
        and evidence.is_poor
    ):
        return (
            f"Steps overshoot, and the {evidence.loss_name} rose to "
            f"{evidence.format_recorded_loss(peak)} and came back only to "
            f"{evidence.format_recorded_loss(-1)}."
        )
    # Noise explains an oscillation, unless the run is unstable or worse than the baseline.
    if evidence.is_network:
        exceeds_noise = evidence.late_median_loss > (1 + MIN_RISE_FRACTION) * evidence.loss_scale
    else:
        exceeds_noise = (
            evidence.is_step_proportional and evidence.learning_rate > evidence.max_stable_rate
        )
    if (exceeds_noise or not evidence.is_noisy) and (oscillation := measure_oscillation(evidence)):
        typical_loss, reference_loss = map(
            evidence.format_loss, (oscillation.typical_loss, oscillation.reference_loss)
        )
        return (
            f"Steps overshoot, and the {evidence.loss_name} jumps around {typical_loss}, up from "
            f"{reference_loss} {oscillation.reference_location}."
        )
    return None


def _get_objective_name(evidence: RunEvidence) -> str:
    """Return the display name of the recorded loss, which includes any penalty."""
    return (
        f"{evidence.loss_name} with its regularisation"
        if evidence.context.is_penalised
        else evidence.loss_name
    )


def _has_loss_increased(evidence: RunEvidence) -> bool:
    margin = 1 if evidence.is_rate_limit_exact else STABLE_LIMIT_FRACTION
    if (
        evidence.context.quadratic
        and evidence.is_step_proportional
        and evidence.learning_rate < margin * evidence.max_stable_rate
    ):
        return False  # the run is stable, so any rise is momentum's swing or noise
    return bool(
        min(evidence.late_median_loss, evidence.losses[-1])
        > evidence.losses[0] + MIN_RISE_FRACTION * evidence.loss_scale
    )


def _describe_quadratic_overshoot(evidence: RunEvidence) -> str | None:
    """Describe overshooting from the exact limit, which applies even before the loss rises."""
    assert evidence.context.quadratic
    steepest, *others = evidence.context.quadratic.decompose_excess_loss(evidence.final_params)
    if (
        evidence.learning_rate > evidence.max_stable_rate * (1 + ROUNDING_TOLERANCE)
        and steepest > 0
        and evidence.max_displacement
    ):
        return (
            f"Steps overshoot, and the {evidence.loss_name}, now "
            f"{evidence.format_recorded_loss(-1)}, will grow without end."
        )
    if (
        evidence.learning_rate > NEAR_LIMIT_FRACTION * evidence.max_stable_rate
        and evidence.is_poor
        and steepest > sum(others)
    ):
        return (
            "Steps overshoot, and the run zigzags with its loss still at "
            f"{evidence.format_recorded_loss(-1)}."
        )
    return None


def _build_lower_rate_remedies(evidence: RunEvidence) -> tuple[Remedy, ...]:
    if evidence.context.quadratic and evidence.is_step_proportional:
        remedy = build_quadratic_remedy(evidence, evidence.context)
        steps = remedy.steps or evidence.run.step_limit
        is_too_slow = steps >= MAX_REMEDY_STEP_COUNT and is_ill_conditioned(evidence.context)
        return (build_standardise_remedy(evidence), remedy) if is_too_slow else (remedy,)
    rate = round_down_to_one_digit(evidence.learning_rate / MIN_RATE_DIVISOR)
    if evidence.is_network or evidence.is_step_proportional:
        return (Remedy(rate=min(rate, choose_safe_rate(evidence, evidence.max_stable_rate))),)
    # These steps keep their length however near the minimum is, unless the rate decays.
    rate = min(rate, choose_fixed_step_rate(evidence))
    return (
        Remedy(
            rate=rate, schedule="cosine", steps=extend_step_limit(evidence, MIN_DECAY_STEP_COUNT)
        ),
    )


def detect_noise_floor(evidence: RunEvidence) -> Finding | None:
    """Return a finding if gradient noise keeps the loss above that at the mean parameters."""
    # Learning rate decay is the remedy, and already lowers the noise floor.
    if evidence.has_rate_decay or not (
        evidence.has_learning_rate
        and evidence.is_noisy
        and (oscillation := measure_oscillation(evidence))
    ):
        return None
    typical_loss, reference_loss = map(
        evidence.format_loss, (oscillation.typical_loss, oscillation.reference_loss)
    )
    if evidence.run.batches:
        source = f"Batches of {evidence.batch_size:,} give noisy gradients."
    elif evidence.has_dropout:
        source = "Dropout gives noisy gradients."
    else:
        source = "The added noise gives noisy gradients."
    message = (
        f"The {evidence.loss_name} stays around {typical_loss}, though it is {reference_loss} at "
        f"the run's average position. {source} At the learning rate "
        f"{format_number(evidence.learning_rate)} the noise undoes as much as each step gains."
    )
    lower_rate_remedy = Remedy(
        rate=round_down_to_one_digit(evidence.learning_rate / MIN_RATE_DIVISOR),
        steps=MIN_RATE_DIVISOR * evidence.run.step_limit,
    )
    # Cosine decay halves the mean learning rate, so a network needs twice the steps.
    decay_remedy = Remedy(
        schedule="cosine", steps=2 * evidence.run.step_limit if evidence.is_network else None
    )
    return Finding(Fault.NOISE_FLOOR, message, (decay_remedy, lower_rate_remedy))


def detect_rate_too_low(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the loss is still high, and a much higher learning rate is stable."""
    is_far_from_minimum = (
        evidence.unlearned_fraction > MIN_UNLEARNED_FRACTION
        if evidence.is_network
        else evidence.is_poor
    )
    if not (is_far_from_minimum and evidence.has_short_steps):
        return None
    remedy = _build_higher_rate_remedy(evidence)
    if not remedy.rate or remedy.rate < MIN_RATE_MULTIPLIER * evidence.learning_rate:
        return None
    return Finding(
        Fault.RATE_TOO_LOW,
        f"{_describe_low_rate(evidence)} {_describe_progress(evidence)}",
        (remedy,),
    )


def _describe_low_rate(evidence: RunEvidence) -> str:
    rate = format_number(evidence.learning_rate)
    if not evidence.is_step_proportional:
        return (
            f"The learning rate {rate} has moved no parameter by more than "
            f"{format_number(evidence.max_displacement)}."
        )
    if evidence.is_rate_limit_exact:
        return (
            f"The learning rate {rate} is far below this problem's limit of "
            f"{format_number(evidence.max_stable_rate)}."
        )
    return (
        f"The learning rate {rate} is far too low. On this run's path, learning rates up to about "
        f"{format_number(evidence.max_stable_rate)} would be stable."
    )


def _describe_progress(evidence: RunEvidence) -> str:
    first, last = (
        evidence.format_loss(evidence.losses[0]),
        evidence.format_loss(evidence.losses[-1]),
    )
    if first == last:
        return (
            f"By step {evidence.last_step:,} the {_get_objective_name(evidence)} is still {first}."
        )
    return (
        f"By step {evidence.last_step:,} the {_get_objective_name(evidence)} has gone only from "
        f"{first} to {last}."
    )


def _build_higher_rate_remedy(evidence: RunEvidence) -> Remedy:
    if not (evidence.is_network or evidence.is_step_proportional):
        return Remedy(
            rate=choose_fixed_step_rate(evidence),
            steps=extend_step_limit(evidence, MIN_DECAY_STEP_COUNT),
        )
    if evidence.context.quadratic:
        return build_quadratic_remedy(evidence, evidence.context)
    return Remedy(rate=choose_safe_rate(evidence, evidence.max_stable_rate))
