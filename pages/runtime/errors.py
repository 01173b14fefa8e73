"""Logging of unexpected exceptions, where they must not propagate."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

LOGGER = logging.getLogger("descent_lab")


@contextmanager
def log_exceptions(task_name: str) -> Iterator[None]:
    """Log and suppress any `Exception` that the block raises."""
    try:
        yield
    except Exception:
        LOGGER.exception("%s failed.", task_name)
