"""Rules for underfitting and overfitting."""

import numpy as np

from ..formatting import format_count, format_number
from .context import subsample_problem
from .evidence import SIGNIFICANT_VARIANCE_SHARE, RunEvidence
from .finding import Fault, Finding, Remedy, round_down_to_one_digit
from .remedies import widen_layers

# Gained in the second half of the run: of the loss scale, and of what is still to be learned.
PLATEAU_LOSS_FRACTION, PLATEAU_UNLEARNED_FRACTION = 0.02, 0.06
DEEP_LINEAR_UNLEARNED_FRACTION = 0.02  # of the data's variance
MAX_BOTTLENECK_WIDTH = 2  # units
PENALTY_DIVISOR = 100

SCORED_RECORD_COUNT = 16
MIN_HELD_OUT_COUNT = 10  # points
MIN_HELD_OUT_LOSS_RATIO = 2  # times the training loss
MIN_REBOUND_FRACTION = 0.3  # of the best loss on the held-out points
MAX_MEMORISED_LOSS_FRACTION, MIN_HELD_OUT_LOSS_FRACTION = (
    0.02,
    0.5,
)  # of the loss scale, on the training and the held-out points
REMEDY_L2_FRACTION = 0.01  # of the loss scale

Limitation = tuple[str, Remedy]  # the cause of underfitting, and its remedy


def detect_underfitting(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the loss has plateaued, and the penalty or architecture limits it."""
    if not evidence.context.sampled_problem:
        return None
    # Hidden layers imply a nonlinear target, so a linear network gets a lower threshold.
    is_deep_linear = evidence.context.network.hidden and evidence.context.network.is_linear
    if not evidence.unlearned_fraction > (
        DEEP_LINEAR_UNLEARNED_FRACTION if is_deep_linear else SIGNIFICANT_VARIANCE_SHARE
    ):
        return None
    if evidence.context.quadratic:
        has_levelled_off = not evidence.is_poor
    else:
        small_change = (
            max(PLATEAU_LOSS_FRACTION, PLATEAU_UNLEARNED_FRACTION * evidence.unlearned_fraction)
            * evidence.loss_scale
        )
        has_levelled_off = evidence.late_loss_change < small_change
    if not has_levelled_off:
        return None
    by_penalty, by_architecture = (
        _find_penalty_limitation(evidence),
        _find_architecture_limitation(evidence),
    )
    # A linear model cannot fit a curve at any penalty, so its architecture comes first.
    limitation = (
        (by_architecture or by_penalty)
        if evidence.context.network.is_linear
        else (by_penalty or by_architecture)
    )
    if not limitation:
        return None
    cause, remedy = limitation
    effect = (
        f"The {evidence.loss_name} stops falling at {evidence.format_recorded_loss(-1)}, but the "
        "residuals still follow a pattern."
    )
    return Finding(Fault.UNDERFITTING, f"{effect} {cause}", (remedy,))


def _find_penalty_limitation(evidence: RunEvidence) -> Limitation | None:
    """Return a limitation if the penalty has shrunk the weights, or is much of the loss."""
    context = evidence.context
    if not context.is_penalised:
        return None
    penalty = evidence.losses[-1] - context.loss(evidence.final_params)[0]
    if not (
        evidence.has_collapsed_weights
        or (
            penalty > SIGNIFICANT_VARIANCE_SHARE * evidence.loss_scale
            and not evidence.has_short_steps
        )
    ):
        return None
    l1, l2 = (
        round_down_to_one_digit(coefficient / PENALTY_DIVISOR) if coefficient else None
        for coefficient in (context.l1, context.l2)
    )
    strength = format_number(max(context.l1, context.l2))
    cause = f"Regularisation of {strength} keeps the weights too small to fit it."
    return cause, Remedy(l1=l1, l2=l2)


def _find_architecture_limitation(evidence: RunEvidence) -> Limitation | None:
    context, network = evidence.context, evidence.context.network
    if context.measure_linear_pattern(evidence.residuals) > evidence.unlearned_fraction / 2:
        if context.quadratic and not network.bias:
            return "A line through the origin cannot follow it.", Remedy(bias=True)
        return None  # any model can learn a straight line, so the training is at fault
    if network.is_linear:
        cause = "A linear model cannot follow it."
        if network.hidden:
            cause = "Layers with no activation are one linear map, which cannot follow it."
        bias = None if network.bias else True
        return cause, Remedy(hidden=widen_layers(network.hidden), activation="relu", bias=bias)
    if not network.bias:
        return "Without biases, every unit's activation is centred on the origin.", Remedy(
            bias=True
        )
    if (min_width := min(network.hidden)) <= MAX_BOTTLENECK_WIDTH and not evidence.has_short_steps:
        cause = f"A hidden layer of {format_count(min_width, 'unit')} is too small to follow it."
        return cause, Remedy(hidden=widen_layers(network.hidden))
    return None


def detect_overfitting(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the held-out loss is far above the training loss."""
    context, held_out = evidence.context, evidence.context.held_out
    if not (context.sampled_problem and held_out) or held_out.n_rows < MIN_HELD_OUT_COUNT:
        return None
    # Sums over different numbers of points are compared as if there were equally many.
    row_ratio = context.objective.n_rows / held_out.n_rows if context.is_loss_summed else 1
    training_loss, held_out_loss = (
        context.loss(evidence.final_params)[0],
        float(held_out.loss(evidence.params[-1:])[0]) * row_ratio,
    )
    if not held_out_loss > max(
        MIN_HELD_OUT_LOSS_RATIO * training_loss, SIGNIFICANT_VARIANCE_SHARE * evidence.loss_scale
    ):
        return None
    records = np.unique(np.linspace(0, len(evidence.steps) - 1, SCORED_RECORD_COUNT).astype(int))
    # A sample of the points is enough to locate the minimum.
    scores = subsample_problem(held_out).loss(evidence.params[records].astype(float))
    scores *= held_out_loss / scores[-1]
    best_loss, best_record = float(scores.min()), records[scores.argmin()]
    step = int(evidence.steps[best_record])
    has_rebounded = held_out_loss - best_loss > max(
        MIN_REBOUND_FRACTION * best_loss, SIGNIFICANT_VARIANCE_SHARE * evidence.loss_scale
    )
    has_memorised = (
        training_loss < MAX_MEMORISED_LOSS_FRACTION * evidence.loss_scale
        and held_out_loss > MIN_HELD_OUT_LOSS_FRACTION * evidence.loss_scale
    )
    if not (has_rebounded or has_memorised) or evidence.losses[-1] > evidence.losses[best_record]:
        return None
    # As on the page, sums over different numbers of points are shown per point.
    display_factor = 1 / context.objective.n_rows if context.is_loss_summed else 1
    quantity = "loss per point" if context.is_loss_summed else "loss"
    training_text = (
        evidence.format_loss(training_loss * display_factor)
        if context.is_loss_summed
        else evidence.format_recorded_loss(-1)
    )
    sentences = [
        f"The training {quantity} is down to {training_text}, but the "
        f"{'test' if context.is_test else 'validation'} {quantity} is "
        f"{evidence.format_loss(held_out_loss * display_factor)}."
    ]
    if has_rebounded and not context.is_test:
        sentences.append("It was lower earlier in the run.")
    sentences.append("The model has learned its training data, and not the pattern that made it.")
    remedies = (
        Remedy(
            l2=round_down_to_one_digit(
                max(REMEDY_L2_FRACTION * evidence.loss_scale, 10 * context.l2)
            )
        ),
    )
    if has_rebounded and not context.is_test:
        return Finding(Fault.OVERFITTING, " ".join(sentences), (Remedy(steps=step), *remedies))
    return Finding(Fault.OVERFITTING, " ".join(sentences), remedies)
