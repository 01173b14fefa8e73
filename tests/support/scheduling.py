"""Wait for conditions, and for the app's background tasks."""

import time
from collections.abc import Callable

from pages.ui.state import prefetch

TIMEOUT_SECONDS = 60


def wait_until(condition: Callable[[], object]) -> None:
    """Poll until `condition()` is true. Raise `TimeoutError` after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition was not met in {TIMEOUT_SECONDS} s.")
        time.sleep(0.005)


def wait_for_prefetches() -> None:
    """Wait until every submitted prefetch has finished or has been cancelled."""
    wait_until(lambda: not prefetch.PENDING_PREFETCHES)
