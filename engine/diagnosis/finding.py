"""The result types of the diagnosis, and rounding for the numbers that it quotes."""

import math
from dataclasses import dataclass
from enum import StrEnum

from ..formatting import format_number


class Fault(StrEnum):
    """Fault names in priority order: a cause precedes its effects."""

    NOT_UPDATED = "not_updated"
    UNDEFINED_LOSS = "undefined_loss"
    UNDEFINED_GRADIENT = "undefined_gradient"
    UNSCALED_FEATURES = "unscaled_features"
    UNSCALED_TARGET = "unscaled_target"
    RATE_TOO_HIGH = "rate_too_high"
    BATCH_TOO_SMALL = "batch_too_small"
    SYMMETRIC_START = "symmetric_start"
    SATURATED_UNITS = "saturated_units"
    EXPLODING_GRADIENTS = "exploding_gradients"
    VANISHING_GRADIENTS = "vanishing_gradients"
    DEAD_UNITS = "dead_units"
    OVERFITTING = "overfitting"
    CLASS_IMBALANCE = "class_imbalance"
    RATE_TOO_LOW = "rate_too_low"
    UNDERFITTING = "underfitting"
    NOISE_FLOOR = "noise_floor"
    TOO_FEW_STEPS = "too_few_steps"
    STUCK = "stuck"
    NO_PATTERN = "no_pattern"
    NO_MINIMUM = "no_minimum"


@dataclass(frozen=True)
class Remedy:
    """Settings to change together. A field that is None is unchanged."""

    standardise: bool | None = None  # the features, and a network's target too
    hidden: tuple[int, ...] | None = None
    activation: str | None = None  # a key of ACTIVATIONS
    bias: bool | None = None
    normalisation: str | None = None  # a key of NORMALISATIONS
    start: str | None = None  # a key of INITIALISATIONS
    point: tuple[float, ...] | None = None  # the parameters to start from
    optimizer: str | None = None  # a key of OPTIMIZERS
    rate: float | None = None
    schedule: str | None = None  # a key of SCHEDULES
    l1: float | None = None
    l2: float | None = None
    steps: int | None = None
    class_weights: bool | None = None  # balanced ones


@dataclass(frozen=True)
class Finding:
    """A detected fault, its explanation for the user, and its remedies."""

    name: Fault
    message: str
    remedies: tuple[Remedy, ...]  # alternatives, the best first


def format_distinct_pair(a: float, b: float) -> tuple[str, str]:
    """Format `a` and `b` with enough digits to show which is larger."""
    digits = next((d for d in range(3, 9) if format_number(a, d) != format_number(b, d)), 3)
    return format_number(a, digits), format_number(b, digits)


def round_down_to_one_digit(value: float) -> float:
    """Round `value` down to one significant digit."""
    digit, exponent = f"{min(max(value, 1e-300), 1e300):.9e}".split("e")
    return float(f"{digit[0]}e{exponent}")


def round_up_to_one_digit(steps: float) -> int:
    """Round `steps` up to an integer with one significant digit."""
    unit = 10 ** (len(str(math.ceil(steps))) - 1)
    return int(math.ceil(steps / unit) * unit)
