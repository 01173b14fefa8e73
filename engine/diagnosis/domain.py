"""Runs that stop at a point where a formula's loss or gradient is undefined."""

import numpy as np

from ..formatting import format_number
from .evidence import RunEvidence
from .finding import Fault, Finding, Remedy
from .plateaus import find_start_in_best_basin


def find_undefined_point(evidence: RunEvidence) -> Finding | None:
    """Return a finding if no step can be computed at the final point, at any learning rate."""
    if evidence.context.sampled_problem or not evidence.has_diverged:
        return None
    point = ", ".join(map(format_number, evidence.final_params))
    if not np.isfinite(evidence.losses[0]):
        message = f"The loss is undefined or infinite at the start, ({point}). Start elsewhere."
        return Finding(Fault.UNDEFINED_LOSS, message, _build_start_point_remedies(evidence))

    gradient = evidence.context.base_objective.loss_and_gradient(evidence.final_params[None])[1]
    # A gradient also overflows in a run that explodes or falls into a pole.
    has_overflowed = evidence.losses[-1] > evidence.losses[0] or (
        evidence.last_step and evidence.has_no_minimum
    )
    if np.isfinite(gradient).all() or has_overflowed:
        return None
    if evidence.excess_loss <= 0:
        message = (
            f"The run is at ({point}), and no lower point was found. The gradient is undefined "
            "there, so no step can be computed."
        )
        return Finding(Fault.UNDEFINED_GRADIENT, message, ())
    message = (
        f"The gradient is undefined at ({point}), so no step can be computed. Start elsewhere."
    )
    return Finding(Fault.UNDEFINED_GRADIENT, message, _build_start_point_remedies(evidence))


def _build_start_point_remedies(evidence: RunEvidence) -> tuple[Remedy, ...]:
    return () if evidence.has_no_minimum else (Remedy(point=find_start_in_best_basin(evidence)),)
