"""Rules for features or targets whose scales suit no single learning rate."""

import numpy as np

from ..formatting import format_number
from ..scaling import Scaling
from .context import DiagnosisContext
from .evidence import ROUNDING_TOLERANCE, RunEvidence
from .finding import Fault, Finding
from .remedies import (
    MAX_REMEDY_STEP_COUNT,
    MIN_CURVATURE_RATIO,
    build_standardise_remedy,
    standardise_context,
)

# Ratios of the steepest curvature to the flattest.
HIGH_CONDITION_NUMBER, EXTREME_CONDITION_NUMBER = 300, 1e6
MIN_IMPROVEMENT_RATIO = 30  # standardising must divide the ratio by this
MIN_EXCESS_FRACTION = 1e-3  # of the loss scale
MIN_RELATIVE_EXCESS = 0.1  # of the minimum loss
MAX_DATA_SCALE, MIN_DATA_SCALE = 20, 0.02  # for a network, whose start expects inputs of about 1


def _compute_condition_number(context: DiagnosisContext) -> float:
    assert context.quadratic
    # Collinear features, or too few rows, leave directions that are flat at any scale.
    x = context.problem.x
    columns = Scaling.from_values(x, centre=context.network.bias).transform(x)
    rank = np.linalg.matrix_rank(columns, rtol=np.sqrt(MIN_CURVATURE_RATIO)) + context.network.bias
    max_curvature, min_curvature = context.quadratic.curvatures[[0, max(rank, 1) - 1]]
    return (
        float(max_curvature / max(min_curvature, MIN_CURVATURE_RATIO * max_curvature))
        if max_curvature
        else 1.0
    )


def is_ill_conditioned(context: DiagnosisContext) -> bool:
    """Return whether the condition number is high, and standardising would greatly reduce it."""
    condition_number = _compute_condition_number(context)
    if condition_number <= HIGH_CONDITION_NUMBER:
        return False
    return condition_number > MIN_IMPROVEMENT_RATIO * _compute_condition_number(
        standardise_context(context)
    )


def detect_unscaled_features(evidence: RunEvidence) -> Finding | None:
    """Return a finding if the scale of the features made the run diverge or converge slowly."""
    if not evidence.context.sampled_problem:
        return None
    effect = (
        _describe_quadratic_effect(evidence)
        if evidence.context.quadratic
        else _describe_network_effect(evidence)
    )
    if not effect:
        return None
    x = evidence.context.problem.x
    sizes = np.abs(x).max(axis=0)
    feature_index = np.where(x.std(axis=0) > 0, np.abs(np.log(sizes)), -1).argmax()
    low, high = x[:, feature_index].min(), x[:, feature_index].max()
    digits = 3 if high - low > sizes[feature_index] / 50 else 6
    feature = f"Feature {feature_index + 1}" if len(sizes) > 1 else "The feature"
    message = (
        f"{feature} runs from {format_number(low, digits)} to {format_number(high, digits)}. "
        f"{effect}"
    )
    return Finding(Fault.UNSCALED_FEATURES, message, (build_standardise_remedy(evidence),))


def detect_unscaled_target(evidence: RunEvidence) -> Finding | None:
    """Return a finding if a regression network failed on a target whose scale is far from 1."""
    if not evidence.is_network or evidence.context.problem.criterion.is_classification:
        return None
    y = evidence.context.problem.y
    is_unscaled = np.sqrt(np.mean(y * y)) > MAX_DATA_SCALE or 0 < y.std() < MIN_DATA_SCALE
    if not (is_unscaled and (evidence.has_diverged or evidence.is_poor)):
        return None
    message = (
        f"The target runs from {format_number(y.min(), 6)} to {format_number(y.max(), 6)}. But "
        "initial weights and usual learning rates are made for outputs of about 1."
    )
    return Finding(Fault.UNSCALED_TARGET, message, (build_standardise_remedy(evidence),))


def _describe_quadratic_effect(evidence: RunEvidence) -> str | None:
    context, quadratic = evidence.context, evidence.context.quadratic
    assert quadratic
    min_excess = MIN_EXCESS_FRACTION * evidence.loss_scale
    if not evidence.is_poor:
        # With little noise in the data, R² is near 1 even if the intercept is far from exact.
        above_minimum = max(
            MIN_RELATIVE_EXCESS * evidence.best_known_point.loss,
            ROUNDING_TOLERANCE * evidence.loss_scale,
        )
        min_excess = min(min_excess, above_minimum)
    if not (evidence.has_diverged or evidence.excess_loss > min_excess) or not is_ill_conditioned(
        context
    ):
        return None
    # The scales are the cause only if the best rate would have failed as well.
    steps = max(
        evidence.run.step_limit,
        MAX_REMEDY_STEP_COUNT if evidence.losses[-1] >= evidence.losses[0] else 0,
    )
    curvatures = quadratic.curvatures
    remaining_loss = quadratic.decompose_excess_loss(evidence.initial_params) @ (
        1 - curvatures / curvatures[0]
    ) ** (2 * steps)
    if (
        remaining_loss * context.sample_scale < min_excess
        and _compute_condition_number(context) < EXTREME_CONDITION_NUMBER
    ):
        return None
    # Past what rounding allows, the condition number is only known to be larger.
    ratio = format_number(_compute_condition_number(context), 2)
    if _compute_condition_number(context) > 0.99 / MIN_CURVATURE_RATIO:
        cause = (
            f"That makes the {evidence.loss_name} over {ratio} times more curved one way than "
            "another."
        )
    else:
        cause = (
            f"That makes the {evidence.loss_name} {ratio} times more curved one way than another."
        )
    return f"{cause} A step that is safe in the steep direction barely moves in the flat one."


def _describe_network_effect(evidence: RunEvidence) -> str | None:
    x = evidence.context.problem.x
    spreads = x.std(axis=0)
    too_large = np.sqrt(np.mean(x * x, axis=0)).max() > MAX_DATA_SCALE
    too_small = 0 < spreads.max() < MIN_DATA_SCALE
    if not (too_large or too_small) or not (evidence.has_diverged or evidence.is_poor):
        return None
    cause = "But initial weights and usual learning rates are made for inputs of about 1."
    if evidence.has_diverged:
        return f"{cause} The run diverged."
    return f"{cause} The run ended at a loss of {evidence.format_recorded_loss(-1)}."
