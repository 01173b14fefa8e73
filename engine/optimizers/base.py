"""The optimizer interface: an iterator over successive parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar

from ..arrays import Array, Indices
from ..batches import Batches
from ..objective import Objective


class StopReason(StrEnum):
    """The reason why a run stopped."""

    CONVERGED = "converged"
    STEP_LIMIT = "step_limit"
    DIVERGED = "diverged"
    STALLED = "stalled"  # the parameters no longer change
    SEARCH_FAILED = "search_failed"
    STOPPED_EARLY = "stopped_early"  # the validation loss no longer fell


# The named quantities of one update, for showing it worked out.
UpdateTerms = Mapping[str, Any]


@dataclass(slots=True)
class Step:
    """The state of a stack of runs after an update."""

    number: int  # of updates so far
    params: Array
    loss: Array  # on the next update's batch, if there are batches
    evaluations: int | list[int]  # spent so far, by every run or by each
    terms: UpdateTerms
    batch_indices: Indices | None = None  # the batch that led here
    example_count: int = 0  # in all the batches so far
    stop_reasons: Mapping[int, StopReason] | None = None  # the runs that end here


class Optimizer(ABC):
    """Base class for optimizers, with the metadata that displays their update."""

    label: ClassVar[str]
    # The update, as lines of LaTeX. $name stands for a number of one step: an option, one of its
    # terms, θ, or the step's number, $step. $name_before is that quantity one step earlier.
    formula: ClassVar[tuple[str, ...]]
    remark: ClassVar[str] = ""  # a sentence on one step, which may name its terms too
    uses_gradient: ClassVar[bool] = True
    can_diverge: ClassVar[bool] = True  # False if its steps do not depend on the loss

    @property
    def options(self) -> dict[str, Any]:
        """Return the keyword arguments of the update rule or the algorithm."""
        return dict(vars(self))

    @property
    def run_count(self) -> int:
        """Return the number of runs that the settings define: above 1 if they are arrays."""
        return 1

    @abstractmethod
    def iterate_steps(
        self, objective: Objective, start: Array, batches: Batches | None, limit: int
    ) -> Iterator[Step]:
        """Yield the start, and then the state after each of up to `limit` updates."""
