"""The properties of the data that the sidebar's controls depend on. The page computes them."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class SweepRange:
    """The first and last value of the active sweep."""

    displayed: tuple[float, float]
    # The range for the settings at commit time, which an earlier commit may have changed.
    get_current: Callable[[], tuple[float, float]]


@dataclass(frozen=True)
class DataFacts:
    """Data properties. A field is None if it does not apply, or if the data is invalid."""

    class_names: tuple[str, ...] | None  # empty if the target is a number
    sweep_range: SweepRange | None
