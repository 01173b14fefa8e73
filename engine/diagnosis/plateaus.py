"""The fallback rule: the run has stopped improving at a high loss."""

from dataclasses import replace

import numpy as np

from ..formatting import format_number
from ..optimizers import Adam
from .evidence import RunEvidence
from .finding import Fault, Finding, Remedy
from .remedies import widen_layers

MIN_PROGRESS_FRACTION = 0.03  # of the remaining loss, gained late in the run
PATH_FRACTIONS = np.linspace(0, 0.3, 31)[:, None]  # shares of the way from the minimum to the start


def detect_plateau(evidence: RunEvidence) -> Finding | None:
    """Return a finding if a non-convex run is on a plateau or in a poor local minimum."""
    is_convex = evidence.context.sampled_problem and not evidence.context.network.hidden
    has_zero_step = (
        evidence.has_learning_rate and not evidence.learning_rate * evidence.context.gradient_factor
    )
    if is_convex or has_zero_step or not evidence.is_poor:
        return None
    remaining_loss = (
        evidence.unlearned_fraction * evidence.loss_scale
        if evidence.is_network
        else evidence.excess_loss
    )
    if not evidence.late_loss_change < MIN_PROGRESS_FRACTION * remaining_loss:
        return None
    final_text = evidence.format_recorded_loss(-1)
    if evidence.is_network:
        message = (
            f"The {evidence.loss_name} has almost stopped falling at {final_text}, but the "
            "residuals still follow a pattern. The run is on a plateau or in a poor minimum, "
            "unless the network is simply too small."
        )
        # More units, and an optimizer that does not slow down where the gradient is small.
        remedy = Remedy(hidden=widen_layers(evidence.context.network.hidden), optimizer="lbfgs")
        if evidence.has_learning_rate:
            remedy = replace(remedy, optimizer="adam", rate=Adam.usual_rate)
        return Finding(Fault.STUCK, message, (remedy,))
    if _is_gradient_towards_minimum(evidence):
        return None
    best_params, min_loss = evidence.best_known_point
    # The search is not exact, so its last digits would only mislead.
    min_loss = float(np.round(min_loss, 2 - int(np.log10(evidence.excess_loss)))) + 0.0
    coordinates = ", ".join(map(format_number, _round_point(evidence, best_params)))
    message = (
        f"The {evidence.loss_name} has almost stopped falling at {final_text}, though it is about "
        f"{evidence.format_loss(min_loss)} near ({coordinates}). Each step uses only the gradient "
        "at one point, so a flat region or a local minimum stops the run."
    )
    return Finding(Fault.STUCK, message, (Remedy(point=find_start_in_best_basin(evidence)),))


def _is_gradient_towards_minimum(evidence: RunEvidence) -> bool:
    """Return whether descent heads steeply for the best known point, which excludes a plateau."""
    gradient = evidence.context.base_objective.loss_and_gradient(evidence.final_params[None])[1][0]
    return bool(
        gradient @ (evidence.final_params - evidence.best_known_point.params)
        > evidence.excess_loss / 2
        and not evidence.is_noisy
    )


def find_start_in_best_basin(evidence: RunEvidence) -> tuple[float, ...]:
    """Return a point between the best known point and the old start, well before any ridge."""
    best_params, min_loss = evidence.best_known_point
    path = best_params + PATH_FRACTIONS * (evidence.initial_params - best_params)
    losses = evidence.context.loss(path)
    excess = evidence.excess_loss if np.isfinite(evidence.excess_loss) else evidence.loss_scale
    is_in_basin = (np.diff(losses) > 0) & (losses[1:] < min_loss + excess / 2)
    return _round_point(evidence, path[np.cumprod(is_in_basin).sum()])


def _round_point(evidence: RunEvidence, point: np.ndarray) -> tuple[float, ...]:
    decimals = 2 - int(np.log10(evidence.initial_scale))
    return tuple((np.round(point, decimals) + 0.0).tolist())
