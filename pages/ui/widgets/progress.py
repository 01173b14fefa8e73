"""A rerun as a task of the scheduler, and the display of its progress."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import streamlit as st

from engine.formatting import format_count
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import CancellationToken, Priority, Task, TaskStatus

from ..state.session import Session

READING_FILE_MESSAGE = "Reading your file…"
_DISPLAY_DELAY_SECONDS = 0.5


def open_rerun_task() -> AbstractContextManager[Task[Any]]:
    """Return a context that runs as an interactive task, which the next rerun cancels."""

    def poll_session() -> None:
        """Offer finished downloads. Raise `RerunException` if a rerun is pending."""
        # Any access to the session state raises if a rerun is pending.
        Session.get_current().downloads.deliver_files()

    return SCHEDULER.open_task(Priority.INTERACTIVE, CancellationToken(poll_session))


def describe_queue_position(position: int) -> str:
    """Return the message for a task at `position` in the queue, from 1."""
    if position == 1:
        return "Waiting for the server. You are next."
    return f"Waiting for the server, behind {format_count(position - 1, 'other')}."


class ProgressBar:
    """A bar that appears after a delay, with a task's progress or its position in the queue."""

    def __init__(self, name: str) -> None:
        self._placeholder = st.container(key=f"progress_{name}").empty()
        self._start_time = time.perf_counter()
        self._displayed: tuple[int, str] | None = None

    def render_status(self, status: TaskStatus, text: str | None = None) -> None:
        """Show `status`, with `text` unless it is queued. The default text suits an experiment."""
        text = text or ("Drawing…" if status.fraction == 1 else "Training…")
        if status.queue_position:
            text = describe_queue_position(status.queue_position)
        bar = int(100 * status.fraction), text
        is_long = time.perf_counter() - self._start_time > _DISPLAY_DELAY_SECONDS
        if is_long and bar != self._displayed:
            self._displayed = bar
            self._placeholder.progress(*bar)

    def wait_for_any(self, tasks: Sequence[Task[Any]], text: str) -> None:
        """Block until one of `tasks` is done, and show the progress of the first with `text`."""
        with SCHEDULER.observe_status(partial(self.render_status, text=text)):
            SCHEDULER.wait_for_tasks(tasks)

    def clear(self) -> None:
        """Remove the bar, if it is shown."""
        if self._displayed:
            self._placeholder.empty()
            self._displayed = None


@contextmanager
def show_progress(name: str) -> Iterator[ProgressBar]:
    """Show the current task's status on a new bar during the block."""
    progress_bar = ProgressBar(name)
    with SCHEDULER.observe_status(progress_bar.render_status):
        yield progress_bar
    progress_bar.clear()


def wait_for_files(session: Session) -> None:
    """Block until pending reads and downloads finish, and rerun when a read does.

    Call it after rendering, so that the page is usable meanwhile.
    """
    progress_bar = None
    while True:
        state = session.active_page_state
        read_task = state.loading.read_task if state else None
        if read_task and read_task.future.done():
            st.rerun()
        tasks: list[Task[Any]] = [*filter(None, [read_task]), *session.downloads.pending_tasks]
        session.downloads.deliver_files()
        if not tasks:
            break
        progress_bar = progress_bar or ProgressBar("files")
        progress_bar.wait_for_any(tasks, READING_FILE_MESSAGE if read_task else "Making your file…")
    if progress_bar:
        progress_bar.clear()
