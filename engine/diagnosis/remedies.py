"""Choose the values of a remedy, from theory where possible."""

from dataclasses import replace

import numpy as np

from ..activations import ACTIVATIONS
from ..arrays import Array
from ..network import Network
from ..optimizers import FixedRate
from ..scaling import Scaling
from .context import DiagnosisContext
from .evidence import RunEvidence
from .finding import Remedy, round_down_to_one_digit, round_up_to_one_digit

QUADRATIC_LIMIT_FRACTION = 1 / 2  # of the limit: the steepest direction is then done in one step
SAFE_LIMIT_FRACTION = 1 / 4  # elsewhere, the curvature may grow along the way
TIME_CONSTANTS = 14  # an error shrinks a millionfold in this many
MIN_CURVATURE_RATIO = 1e-14  # of the steepest curvature: no more than rounding
MAX_REMEDY_STEP_COUNT = 20_000
STEPS_TO_MINIMUM = 20
MIN_DEEP_LAYER_COUNT = 3  # hidden layers
MIN_REMEDY_WIDTH = 16  # units in a layer
MIN_DECAY_STEP_COUNT = 1000  # for steps that do not shrink with the slope


def get_usual_rate(evidence: RunEvidence) -> float:
    """Return the typical learning rate of the run's optimizer."""
    optimizer = evidence.run.optimizer
    return optimizer.usual_rate if isinstance(optimizer, FixedRate) else FixedRate.usual_rate


def choose_safe_rate(evidence: RunEvidence, limit: float) -> float:
    """Return a learning rate well below `limit`. Momentum β scales steps by up to 1/(1 − β)."""
    if not (evidence.is_step_proportional and 0 < limit < np.inf):
        return get_usual_rate(evidence)
    limit_fraction = SAFE_LIMIT_FRACTION / (2 if evidence.run.batches else 1)
    return round_down_to_one_digit(
        limit * limit_fraction * np.sqrt(max(1 - evidence.momentum, 0.01)) / (1 + evidence.momentum)
    )


def extend_step_limit(evidence: RunEvidence, steps: float) -> int | None:
    """Return `steps` rounded up if it exceeds the run's step limit, else None."""
    return round_up_to_one_digit(steps) if steps > evidence.run.step_limit else None


def build_quadratic_remedy(evidence: RunEvidence, context: DiagnosisContext) -> Remedy:
    """Return the learning rate and step count that reach the minimum of `context.quadratic`."""
    assert context.quadratic
    if evidence.context.has_bounded_gradient:  # such steps do not shrink with the slope
        return Remedy(
            rate=choose_fixed_step_rate(evidence),
            schedule="cosine",
            steps=extend_step_limit(evidence, MIN_DECAY_STEP_COUNT),
        )
    curvatures = context.quadratic.curvatures
    min_curvature = evidence.scale_curvature(
        curvatures[curvatures >= MIN_CURVATURE_RATIO * curvatures[0]][-1]
    )
    limit = evidence.compute_rate_limit(context, evidence.initial_params)
    rate = round_down_to_one_digit(
        limit * (SAFE_LIMIT_FRACTION if evidence.is_noisy else QUADRATIC_LIMIT_FRACTION)
    )
    # The slowest error shrinks by this share a step. Momentum helps, until it is underdamped.
    damping = 1 - evidence.momentum
    decay_rate = min(
        np.divide(rate * min_curvature, damping), damping / 2 if evidence.momentum else 1
    )
    steps = TIME_CONSTANTS / max(decay_rate, 1 / MAX_REMEDY_STEP_COUNT**2)
    if evidence.is_noisy:  # only learning rate decay removes the noise, and it needs many steps
        steps = max(steps, MIN_DECAY_STEP_COUNT)
    if evidence.is_noisy or evidence.has_rate_decay:
        steps *= 2
    return Remedy(
        optimizer=None if evidence.is_step_proportional else "gd",
        rate=rate,
        schedule="cosine" if evidence.is_noisy else None,
        steps=extend_step_limit(evidence, min(steps, MAX_REMEDY_STEP_COUNT)),
    )


def standardise_context(context: DiagnosisContext) -> DiagnosisContext:
    """Return `context` with each column at mean 0 and deviation 1; uncentred without biases."""
    problem = context.problem

    def standardise(values: Array) -> Array:
        """Return `values` scaled to unit variance, and centred if the network has biases."""
        return Scaling.from_values(values, centre=problem.network.bias).transform(values)

    y = problem.y if problem.criterion.is_classification else standardise(problem.y)
    return DiagnosisContext(problem.replace_data(standardise(problem.x), y), None, 1.0)


def build_standardise_remedy(evidence: RunEvidence) -> Remedy:
    """Return a remedy that standardises the data, with a learning rate for the new curvature."""
    context = standardise_context(evidence.context)
    if not evidence.has_learning_rate:
        return Remedy(standardise=True)
    if context.quadratic:
        return replace(build_quadratic_remedy(evidence, context), standardise=True)
    return Remedy(
        standardise=True,
        rate=choose_safe_rate(
            evidence, evidence.compute_rate_limit(context, evidence.initial_params)
        ),
    )


def choose_initialisation(hidden: tuple[int, ...], activation: str) -> str:
    """Return "he" for a deep rectifier network, which halves the variance, else "glorot"."""
    is_rectifier = not (ACTIVATIONS[activation].can_saturate or activation == "linear")
    return "he" if is_rectifier and len(hidden) >= MIN_DEEP_LAYER_COUNT else "glorot"


def build_reinitialise_remedy(network: Network) -> Remedy:
    """Return a remedy that selects the initialisation suited to `network`."""
    return Remedy(start=choose_initialisation(network.hidden, network.activation))


def choose_fixed_step_rate(evidence: RunEvidence) -> float:
    """Return a learning rate at which fixed-length steps reach the minimum in a few dozen."""
    return round_down_to_one_digit(evidence.required_displacement / STEPS_TO_MINIMUM)


def widen_layers(hidden: tuple[int, ...]) -> tuple[int, ...]:
    """Return `hidden` with at least one layer, and at least `MIN_REMEDY_WIDTH` units in each."""
    return tuple(max(units, MIN_REMEDY_WIDTH) for units in hidden or (MIN_REMEDY_WIDTH,))
