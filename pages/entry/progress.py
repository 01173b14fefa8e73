"""Run a command as a task of the scheduler, with its progress on the standard error stream."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pages.runtime.memory import limit_blas_threads
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority, TaskStatus

_TERMINAL_INTERVAL_SECONDS, _LOG_INTERVAL_SECONDS = 0.5, 5


@contextmanager
def open_command_task(label: str, is_terminal_only: bool = False) -> Iterator[None]:
    """Run the block as a task, and periodically print `label` with its completed percentage.

    A terminal has one line that is rewritten. Any other stream gets a new line now and then,
    unless `is_terminal_only` is true.
    """
    limit_blas_threads()  # as in the app, so that rounding is identical
    is_terminal = sys.stderr.isatty()
    interval_seconds = _TERMINAL_INTERVAL_SECONDS if is_terminal else _LOG_INTERVAL_SECONDS
    start_time = last_print_time = time.monotonic()
    line, fraction = "", 0.0

    def print_status(status: TaskStatus) -> None:
        """Print the highest percentage so far, if the interval has passed."""
        nonlocal last_print_time, line, fraction
        # A subtask can train several times, and each training counts from 0.
        fraction = min(max(fraction, status.fraction), 0.99)
        is_due = (now := time.monotonic()) - last_print_time >= interval_seconds
        if is_due and (is_terminal or not is_terminal_only):
            last_print_time = now
            line = f"{label}: {fraction:4.0%}, {now - start_time:.0f} s"
            print(line, end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)

    try:
        with SCHEDULER.open_task(Priority.FILES), SCHEDULER.observe_status(print_status):
            yield
    finally:
        if is_terminal and line:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)
