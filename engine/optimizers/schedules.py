"""Schedules: what the learning rate is multiplied by at each step. They follow PyTorch's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar


def step_decay(step: int, every: int, factor: float) -> float:
    """Return `factor` to the power of the number of completed periods of `every` steps."""
    return factor ** (step // every)


def exponential_decay(step: int, factor: float) -> float:
    """Return `factor` to the power of `step`."""
    return factor**step


def cosine_decay(step: int, steps: int) -> float:
    """Return a half cosine from 1 down to 0 at `steps` (Loshchilov and Hutter, 2017)."""
    return (1 + math.cos(math.pi * step / steps)) / 2


def warm_up(step: int, steps: int) -> float:
    """Return a factor that rises linearly, and reaches 1 at update number `steps`."""
    return min(1, (step + 1) / steps)


def get_latest_factor(step: int, changes: tuple[tuple[int, float], ...]) -> float:
    """Return the factor of the last `(start_step, factor)` in `changes` reached, or 1."""
    factor = 1.0
    for start_step, new_factor in changes:
        if step >= start_step:
            factor = new_factor
    return factor


class Schedule:
    """A callable that maps a step to a learning rate factor, using `rule` and its fields."""

    rule: ClassVar[Callable[..., float]]

    @property
    def is_decaying(self) -> bool:
        """Return whether the learning rate decays gradually, which reduces gradient noise."""
        return True

    def get_undecayed_factor(self, step: int) -> float:
        """Return the factor at `step`, ignoring any gradual decay."""
        return 1.0 if self.is_decaying else self(step)

    def __call__(self, step: int) -> float:
        return type(self).rule(step, **vars(self))


def _validate_step_count(steps: int) -> None:
    if steps < 1:
        raise ValueError(f"A schedule needs at least one step, not {steps}.")


@dataclass(frozen=True)
class StepDecay(Schedule):
    """Multiplies the learning rate by `factor` once in `every` steps."""

    every: int
    factor: float = 0.1

    rule = staticmethod(step_decay)

    def __post_init__(self) -> None:
        _validate_step_count(self.every)


@dataclass(frozen=True)
class ExponentialDecay(Schedule):
    """Multiplies the learning rate by `factor` at each step."""

    factor: float

    rule = staticmethod(exponential_decay)


@dataclass(frozen=True)
class CosineDecay(Schedule):
    """Lowers the learning rate along a half cosine, to zero at `steps`."""

    steps: int

    rule = staticmethod(cosine_decay)

    def __post_init__(self) -> None:
        _validate_step_count(self.steps)


@dataclass(frozen=True)
class WarmUp(Schedule):
    """Raises the learning rate linearly over the first `steps` updates."""

    steps: int

    rule = staticmethod(warm_up)
    is_decaying = False

    def __post_init__(self) -> None:
        _validate_step_count(self.steps)


@dataclass(frozen=True)
class RateChanges(Schedule):
    """A piecewise constant factor, given as `(start_step, factor)` pairs."""

    changes: tuple[tuple[int, float], ...]  # in the order of their steps

    rule = staticmethod(get_latest_factor)
    is_decaying = False


@dataclass(frozen=True)
class Restarting(Schedule):
    """Restarts a decaying `schedule` once in `every` steps."""

    schedule: Schedule
    every: int

    def __post_init__(self) -> None:
        _validate_step_count(self.every)

    def __call__(self, step: int) -> float:
        return self.schedule(step % self.every)


@dataclass(frozen=True)
class Combined(Schedule):
    """The product of several schedules."""

    parts: tuple[Schedule, ...]

    def __call__(self, step: int) -> float:
        return math.prod(part(step) for part in self.parts)

    @property
    def is_decaying(self) -> bool:
        """Return whether any of `parts` decays."""
        return any(part.is_decaying for part in self.parts)

    def get_undecayed_factor(self, step: int) -> float:
        """Return the product of the undecayed factors of `parts` at `step`."""
        return math.prod(part.get_undecayed_factor(step) for part in self.parts)


@dataclass(frozen=True)
class ScheduleKind:
    """A schedule option: its label and its factory."""

    label: str
    build_schedule: Callable[[int], Schedule | None]  # takes the run's step count


SCHEDULES = {
    "constant": ScheduleKind("Constant", lambda _: None),
    "step": ScheduleKind("Step: ×0.3 each quarter", lambda n: StepDecay(math.ceil(n / 4), 0.3)),
    "exponential": ScheduleKind("Exponential, to 1%", lambda n: ExponentialDecay(0.01 ** (1 / n))),
    "cosine": ScheduleKind("Cosine, to zero", CosineDecay),
}
