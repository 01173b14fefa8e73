"""The server's limits, configurable by environment variables. See docs/hosting.md."""

import os
from dataclasses import dataclass

WORKER_COUNT = max(2, int(os.environ.get("DESCENT_LAB_WORKERS", 3)))
CACHE_MEGABYTES = float(os.environ.get("DESCENT_LAB_CACHE_MEGABYTES", 30))
IS_PRECOMPUTE_ENABLED = os.environ.get("DESCENT_LAB_PRECOMPUTE") != "0"


@dataclass(frozen=True)
class Cost:
    """An amount of processor time and memory."""

    seconds: float = 0
    megabytes: float = 0

    def compute_budget_fraction(self, budget: Cost) -> float:
        """Return the larger of the time and the memory, as a fraction of `budget`."""
        return max(self.seconds / budget.seconds, self.megabytes / budget.megabytes)


def get_budget() -> Cost:
    """Return the maximum cost of one request. The longest lesson needs 20% of the default time."""
    return Cost(
        float(os.environ.get("DESCENT_LAB_SECONDS", 20)),
        float(os.environ.get("DESCENT_LAB_MEGABYTES", 130)),
    )
