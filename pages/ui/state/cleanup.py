"""The periodic tasks that free expired downloads, idle workers and disconnected sessions."""

from pages.runtime.errors import log_exceptions
from pages.runtime.scheduler import SCHEDULER

from ..files.served_files import SERVED_FILES
from .session import evict_expired_sessions

_INTERVAL_SECONDS = 5


def run_cleanup_tasks() -> None:
    """Run each cleanup task. One that raises is logged, and does not stop the others."""
    for task in (
        SERVED_FILES.delete_expired_files,
        evict_expired_sessions,
        SCHEDULER.release_idle_memory,
    ):
        with log_exceptions("Cleanup"):
            task()


def start_periodic_cleanup() -> None:
    """Call `run_cleanup_tasks` periodically from now on."""
    SCHEDULER.run_periodically(run_cleanup_tasks, _INTERVAL_SECONDS)
